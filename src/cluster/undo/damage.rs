//! Reporting undo that cannot be read, and telling damage from undo that is just not on disk.

use std::ops::Range;

use super::{Undo, UndoLog};
use crate::{
    base::{
        finding::{Code, Defect, defect},
        types::UndoPtr,
    },
    cluster::Persistence,
    format::zheap::undo_log::{self, UndoSegmentName},
};

/// Each defect is reported once, but a badly damaged log could have millions.
const MAX_FINDINGS: usize = 1000;

impl Undo {
    /// Whether the cluster was copied without its undo folders.
    fn is_left_out(&self) -> bool {
        self.logs.values().all(|log| log.segments.is_empty())
            && self.logs.values().any(|log| !self.source.exists(&log.folder))
    }

    /// Why the bytes at `offset` may be unwritten or gone although nothing is damaged. `None` if
    /// they must be there.
    pub(super) fn harmless_cause(&self, log: &UndoLog, offset: u64) -> Option<&'static str> {
        if !self.trust.may_yet_change() {
            None
        } else if log.persistence().is_some_and(|persistence| persistence != Persistence::Permanent)
        {
            Some("a checkpoint does not write the undo of unlogged and temporary tables")
        } else if self.trust.is_consistent() {
            None
        } else if self.trust.is_rewound() {
            Some(
                "the server discarded it after the target, and the WAL does not go back far enough to have it",
            )
        } else if log.meta.is_none_or(|meta| offset >= meta.insert) {
            Some("it was written after the last checkpoint")
        } else if self.trust.is_being_written() {
            Some("the running server may have discarded it after the last checkpoint")
        } else {
            None
        }
    }

    /// Reports a defect in a log, once for each place. If the cause may be harmless, the journal
    /// gets a note instead.
    pub(super) fn report(&self, log: &UndoLog, offset: u64, defect: Defect) {
        if let Some(harmless_cause) =
            self.harmless_cause(log, offset).filter(|_| defect.code() != Code::PermissionDenied)
        {
            return self.journal.note(format!(
                "Part of undo log {} cannot be read, because {harmless_cause}.",
                log.number
            ));
        }
        let mut reported = self.reported.lock().expect("no holder panics");
        let is_of_file = matches!(defect.code(), Code::UndoSegmentMissing | Code::PermissionDenied);
        let place =
            if is_of_file { UndoSegmentName::holding(log.number, offset).start } else { offset };
        if reported.len() < MAX_FINDINGS
            && reported.insert((defect.code(), UndoPtr::new(log.number, place)))
        {
            let finding = defect.in_file(self.source.describe(&log.path_at(offset)));
            let finding =
                if is_of_file { finding } else { finding.at_block(undo_log::block_of(offset)) };
            // Without a checkpoint, the bytes in question may not be undo at all.
            self.journal.report(if log.meta.is_none() { finding.downgraded() } else { finding });
        }
    }

    /// Reports each run of segments that the valid part of a log lacks.
    pub fn report_gaps(&self, log: &UndoLog) {
        let Range { start: mut offset, end } = log.extent();
        for segment in &log.segments {
            if offset < end.min(undo_log::start_of(segment.blocks.start)) {
                self.report_missing(log, offset);
            }
            offset = offset.max(undo_log::start_of(segment.blocks.end));
        }
        if offset < end {
            self.report_missing(log, offset);
        }
    }

    /// Reports that no segment file holds `offset`. If undo was not copied, or that part may have
    /// been discarded, the journal gets a note instead.
    pub(super) fn report_missing(&self, log: &UndoLog, offset: u64) {
        if self.is_left_out() {
            return self.journal.note(format!(
                "{} is missing, so everything that needs undo is reported as unknown.",
                self.source.describe(&log.folder)
            ));
        }
        // A log has segments beyond the checkpoint's end pointer only if it grew after the
        // checkpoint.
        let has_grown = log
            .meta
            .zip(log.segments.last())
            .is_some_and(|(meta, last)| last.blocks.start >= undo_log::block_of(meta.end));
        let is_leading = log
            .segments
            .first()
            .is_some_and(|first| undo_log::block_of(offset) < first.blocks.start);
        if log.meta.is_none() || has_grown && is_leading && self.trust.is_behind_wal() {
            return self
                .journal
                .note(format!("The older part of undo log {} has been discarded.", log.number));
        }
        let pointer = UndoPtr::new(log.number, offset);
        self.report(
            log,
            offset,
            defect!(
                UndoSegmentMissing,
                "the segment is missing or too short, so the undo from {pointer} cannot be read"
            ),
        );
    }
}
