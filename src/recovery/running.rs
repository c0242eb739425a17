//! What the WAL tells of the transactions that were open at the last checkpoint.

use std::{collections::HashMap, convert::Infallible, ops::ControlFlow};

use crate::{
    base::{
        progress::Progress,
        types::{Lsn, LsnRange, Oid, Xid},
    },
    format::wal::{
        data::standby::XlRunningXacts,
        kind::{RecordKind, StandbyOp},
        record::WalRecord,
    },
    wal::{Wal, WalCoverage},
};

/// How far before the checkpoint record to search. The list of running transactions is written just
/// before that record, but other sessions write in between.
const SEARCHED_LEN: u64 = 4 << 20;

impl Wal {
    /// The top-level transactions that were running at a checkpoint. Empty if the WAL has no list
    /// of them.
    pub fn running_at(&self, redo: Lsn, checkpoint: Lsn) -> Vec<Xid> {
        let start_lsn = redo.max(Lsn(checkpoint.0.saturating_sub(SEARCHED_LEN)));
        let (range, mut xids) = (LsnRange { start_lsn, end_lsn: checkpoint }, Vec::new());
        let is_list = |record: &WalRecord| {
            record.record_type.kind == RecordKind::Standby(StandbyOp::RunningXacts)
        };
        let ControlFlow::Continue(()) = self.each_in_order::<Infallible>(
            range,
            &mut WalCoverage::default(),
            &(),
            is_list,
            |record| {
                let running = XlRunningXacts::read(&mut record.main_data());
                xids = running.map(|running| running.xids).unwrap_or_default().iter().collect();
                ControlFlow::Continue(())
            },
        );
        xids
    }

    /// The database of each transaction that wrote to one. `tops` maps each xid of interest to its
    /// top-level transaction.
    pub fn databases_of(
        &self,
        tops: &HashMap<Xid, Xid>,
        progress: &dyn Progress,
    ) -> HashMap<Xid, Oid> {
        let tops: foldhash::HashMap<_, _> = tops.iter().collect();
        let writer = |record: &WalRecord| {
            let mut blocks = record.blocks().iter().filter(|block| !block.locator.is_undo());
            let top = **tops.get(&record.header.xl_xid)?;
            Some((top, blocks.find_map(|block| block.locator.reldatabase.valid())?))
        };
        let mut found = HashMap::new();
        progress.begin("Looking for open transactions", self.len_within(self.extent()));
        let _ = self.each_in_order(
            self.extent(),
            &mut WalCoverage::default(),
            progress,
            |record| writer(record).is_some(),
            |record| {
                found.extend(writer(record));
                if tops.values().all(|top| found.contains_key(*top)) {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            },
        );
        found
    }
}
