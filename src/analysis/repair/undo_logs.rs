//! The undo logs of a zheap cluster's copy.

use std::{convert::Infallible, ops::ControlFlow};

use foldhash::{HashMap, HashSet};

use super::{
    clues::RecordedOutcomes,
    report::{RepairAction, RepairStep},
    state::Repair,
};
use crate::{
    base::types::{Count, Lsn, Oid, UndoPtr, Xid},
    cluster::{Undo, UndoLog},
    format::{
        page::{BLOCK_SIZE, edit::set_checksum},
        zheap::{
            undo::{RELOID_PLACE, UndoRecordHeader},
            undo_log::{self, CHECKPOINT_FOLDER, SEGMENT_LEN, UndoLogMeta},
        },
    },
    source::{Source, join},
};

impl Repair<'_> {
    /// A zheap server needs the state of its undo logs at the checkpoint, and each segment up to a log's end.
    pub(super) fn write_undo_state(&self, redo: Lsn) {
        let (Some(undo), files) = (self.original.cluster.logs.undo(), &self.copy.files) else {
            return;
        };
        let discarded = UndoLogMeta { status: 3, ..UndoLogMeta::empty(Oid(0), 0) };
        let last = undo.logs.values().filter(|log| log.meta.is_some()).map(|log| log.number).max();
        let mut metas = Vec::new();
        for log in last.into_iter().flat_map(|last| 0..=last).map(|number| undo.logs.get(&number)) {
            let meta = metas.push_mut(log.and_then(|log| log.meta).unwrap_or(discarded));
            let starts = (meta.discard / SEGMENT_LEN..meta.end / SEGMENT_LEN)
                .map(|nth| nth * SEGMENT_LEN)
                .filter(|&start| start >= meta.insert);
            let unwritten = starts
                .filter_map(|start| Some(log?.path_at(start)))
                .filter(|path| !files.exists(path));
            unwritten.for_each(|path| files.set_len(&path, SEGMENT_LEN));
        }
        files.remove(CHECKPOINT_FOLDER);
        files.write(
            &join(CHECKPOINT_FOLDER, &undo_log::checkpoint_name(redo)),
            &undo_log::write_checkpoint(&metas),
        );
    }

    /// Keeps the fork's rollback from undoing a change twice, which can remove another transaction's row. The rollback
    /// ignores a record that names no table.
    pub(super) fn hide_applied_undo(&mut self) {
        let cluster = &self.original.cluster;
        let Some(undo) = cluster.logs.undo() else { return };
        let mut outcomes = RecordedOutcomes {
            logs: cluster.logs.transactions.reader(),
            distrusted_pages: &self.distrusted_status_pages,
        };
        let mut count = 0;
        for log in undo.logs.values() {
            visit_applied_twice(
                undo,
                log,
                &mut |xid| outcomes.has_committed(xid) == Some(true),
                &mut |pointer| {
                    RELOID_PLACE.for_each(|at| {
                        self.clear_undo_byte(log, undo_log::advance(pointer.offset(), at))
                    });
                    count += 1;
                },
            );
        }
        let description = format!(
            "Hid {} that a rollback to a savepoint has applied, and that the fork would apply again.",
            Count(count, "undo record")
        );
        self.plan.steps.extend(
            (count > 0).then(|| RepairStep::at(RepairAction::LeaveOut, "base/undo", description)),
        );
    }

    fn clear_undo_byte(&self, log: &UndoLog, offset: u64) {
        let (block, mut page) = (undo_log::block_of(offset), [0; BLOCK_SIZE]);
        let (path, start) = (log.path_at(offset), offset - offset % BLOCK_SIZE as u64);
        if let Ok(BLOCK_SIZE) = self
            .copy
            .files
            .open(&path)
            .and_then(|file| file.read_at(&mut page, start % SEGMENT_LEN))
        {
            page[(offset - start) as usize] = 0;
            self.copy.has_checksums.then(|| set_checksum(&mut page, block));
            self.copy.files.write_at(&path, &page, start % SEGMENT_LEN);
        }
    }
}

/// Visits the records that `zheap_undo_actions` fails to skip. After a rollback to a savepoint, the next record for a
/// page links past the records that were applied. The fork skips those only if that link is the lower pointer.
fn visit_applied_twice(
    undo: &Undo,
    log: &UndoLog,
    has_committed: &mut dyn FnMut(Xid) -> bool,
    visit: &mut dyn FnMut(UndoPtr),
) {
    let page_of = |head: &UndoRecordHeader| (head.urec_xid, head.urec_reloid, head.urec_block);
    let (mut seen, mut restarts) = (HashSet::default(), HashMap::default());
    let _ = undo.stream::<Infallible>(log, |pointer, record, _| {
        let head = &record.head;
        if !has_committed(head.urec_xid)
            && !seen.insert(page_of(head))
            && head.urec_blkprev > pointer
        {
            restarts.insert(page_of(head), pointer);
        }
        ControlFlow::Continue(())
    });
    if !restarts.is_empty() {
        let _ = undo.stream::<Infallible>(log, |pointer, record, _| {
            if record.head.urec_reloid != Oid(0)
                && restarts.get(&page_of(&record.head)).is_some_and(|&restart| pointer < restart)
            {
                visit(pointer);
            }
            ControlFlow::Continue(())
        });
    }
}
