//! Passes over all the undo that is kept: to count each table's bytes, or only to find damage.

use std::{convert::Infallible, ops::ControlFlow};

use super::{Undo, UndoLog};
use crate::{
    base::{parallel, progress::Progress},
    recovery::UndoByTable,
};

impl Undo {
    /// The bytes of undo that each table has. `None` unless all the undo is accounted for.
    pub fn bytes_by_table(&self, progress: &dyn Progress) -> Option<UndoByTable> {
        let counted = self.each_log(progress, |log| self.count(log));
        let mut total = self.has_checkpoint.then(UndoByTable::new)?;
        for bytes in counted {
            bytes?.into_iter().for_each(|(table, len)| *total.entry(table).or_default() += len);
        }
        Some(total)
    }

    /// Reads every record, and reports those that are damaged.
    pub fn verify_records(&self, progress: &dyn Progress) {
        self.each_log(progress, |log| {
            self.stream::<Infallible>(log, |_, _, _| ControlFlow::Continue(()))
        });
    }

    fn count(&self, log: &UndoLog) -> Option<UndoByTable> {
        let written = log.written.clone().filter(|written| log.extent().contains(&written.start));
        let (end, mut bytes) = written.map_or((log.extent().end, UndoByTable::new()), |written| {
            (written.start, written.bytes_by_table)
        });
        let ControlFlow::Continue(is_whole) =
            self.stream_until::<Infallible>(log, end, |_, record, transaction| {
                let table = (transaction.database().unwrap_or_default(), record.head.urec_reloid);
                *bytes.entry(table).or_default() += record.head.len as u64;
                ControlFlow::Continue(())
            });
        is_whole.then_some(bytes)
    }

    /// Calls `read` in parallel for each log whose pointers are known.
    fn each_log<T: Send>(
        &self,
        progress: &dyn Progress,
        read: impl Fn(&UndoLog) -> T + Sync,
    ) -> Vec<T> {
        let retained = |log: &UndoLog| log.extent().end.saturating_sub(log.extent().start);
        let logs = || self.logs.values().filter(|log| log.meta.is_some());
        progress.begin("Reading undo", logs().map(retained).sum());
        parallel::map(logs(), |log| {
            let result = read(log);
            progress.advance(retained(log));
            result
        })
    }
}
