//! Joins runs of records, and decides whether a fault is lost WAL or just the end of the WAL.
//!
//! Each record's `xl_prev` points at the record before it. Where that link holds, nothing is missing,
//! whatever lies between the two records.

use serde::Serialize;

use super::{
    Wal, WalOverhead,
    run::{RecordRun, WalFault, WalFaultKind},
};
use crate::{
    base::{
        finding::{Code, Defect, Finding, Findings, defect},
        types::{Lsn, LsnRange, Size},
    },
    datadir::Trust,
    format::{control::ControlFile, wal::page::PAGE_LEN},
};

const READ_REMOVED_WAL: &str = "Nothing is damaged. To get these records, read them from the WAL archive. Next time, copy pg_wal and read the copy.";
const REPLACE_UNREADABLE_WAL: &str = "Take the segment from the WAL archive or from a standby. If the file is whole there, check this disk and the kernel's log.";

/// WAL that could not be read.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct WalGap {
    #[serde(flatten)]
    pub lsns: LsnRange,
    pub code: Code,
    pub cause: String,
    pub path: String,
}

/// Which part of the WAL a scan has read, and where the gaps are.
#[derive(Default)]
pub struct WalCoverage {
    /// From the start of the first record to the end of the last. `None` when there was none.
    pub extent: Option<LsnRange>,
    pub overhead: WalOverhead,
    /// The bytes within the extent that could not be read.
    pub lost_size: u64,
    /// Whether the WAL reaches the end of the range.
    pub is_at_limit: bool,
    /// Where the last record starts.
    last: Option<Lsn>,
    /// The first fault since the last record.
    fault: Option<WalFault>,
    /// The first later fault that cannot be the normal end of the WAL.
    damage: Option<WalFault>,
    /// Where each gap ends.
    pub gap_ends: Vec<Lsn>,
    /// Where the last page lacks records that a running server had not yet copied into it.
    pub hole: Option<Lsn>,
    /// The findings for all the gaps but the latest.
    findings: Findings,
    /// The latest gap. It is held back, because what follows it decides whether it is damage.
    latest: Option<WalGap>,
    /// Whether the latest gap begins with zeros, and not with a damaged record.
    is_latest_blank: bool,
}

impl WalCoverage {
    /// Prepares to scan on from where this scan ended, after the server has written more.
    pub fn resumed(self) -> Self {
        Self { fault: None, damage: None, ..self }
    }

    /// Remembers a fault. Whether it is a gap or the end of the WAL is decided later.
    pub(super) fn add_fault(&mut self, fault: WalFault) {
        // Another thread may have read the unused rest of a segment after a switch.
        if self.extent.is_some_and(|extent| fault.at < extent.end_lsn) {
            return;
        }
        if self.fault.is_none() {
            self.fault = Some(fault);
        } else if fault.kind == WalFaultKind::Damaged {
            self.damage.get_or_insert(fault);
        }
    }

    /// Appends a run, and returns the gap before it, if there is one. `start` is where the scan
    /// began.
    pub(super) fn add_run(&mut self, run: RecordRun, start: Lsn, wal: &Wal) -> Option<&WalGap> {
        let has_gap = self.note_gap_before(&run, start, wal);
        match self.extent {
            Some(extent) if has_gap => {
                self.lost_size += run.extent.start_lsn.0.saturating_sub(extent.end_lsn.0)
            }
            Some(extent) => {
                self.overhead += WalOverhead::between(extent.end_lsn, run.extent.start_lsn)
            }
            None => {}
        }
        self.overhead += run.overhead;
        self.extent.get_or_insert(run.extent).end_lsn = run.extent.end_lsn;
        self.last = Some(run.last);
        self.latest.as_ref().filter(|_| has_gap)
    }

    /// Notes the gap between the last record and `run`, and returns whether there is one.
    pub(super) fn note_gap_before(&mut self, run: &RecordRun, start: Lsn, wal: &Wal) -> bool {
        let lsns = LsnRange {
            start_lsn: self.extent.map_or(start, |extent| extent.end_lsn),
            end_lsn: run.extent.start_lsn,
        };
        self.damage = None;
        let is_linked = self.last.map_or(run.previous < start, |last| run.previous == last);
        match self.fault.take().filter(|fault| fault.place >= start || !is_linked) {
            None if is_linked => return false,
            Some(fault) => {
                self.add_gap(lsns, fault.place, fault.defect, wal);
                self.is_latest_blank =
                    matches!(fault.kind, WalFaultKind::Unwritten | WalFaultKind::Follows(Lsn(0)));
            }
            None => {
                let (next, previous) = (lsns.end_lsn, run.previous);
                let defect = defect!(
                    WalRecordDamaged,
                    "the record at {next} follows one at {previous}, which is not there"
                );
                self.add_gap(lsns, next, defect, wal);
            }
        }
        true
    }

    /// Whether no record is missing. Call it after [`Self::report`]. Records can be missing without
    /// a finding, as when a server removes a segment after it was listed.
    pub fn is_unbroken(&self) -> bool {
        self.gap_ends.len() == usize::from(self.hole.is_some())
    }

    /// Whether a fault has been found since the last record.
    pub(super) fn has_fault(&self) -> bool {
        self.fault.is_some()
    }

    fn add_gap(&mut self, lsns: LsnRange, place: Lsn, defect: Defect, wal: &Wal) {
        let gap = WalGap {
            lsns,
            code: defect.code(),
            cause: defect.message().into(),
            path: wal.path_of(place),
        };
        self.gap_ends.push(lsns.end_lsn);
        self.is_latest_blank = false;
        if let Some(earlier) = self.latest.replace(gap) {
            self.findings.extend(wal.finding_for(earlier));
        }
    }

    /// Reports the gaps to the journal. `range` is what was asked for. `is_whole` says that the
    /// scan was not stopped early.
    pub fn report(&mut self, wal: &Wal, range: LsnRange, is_whole: bool) {
        let is_open_ended = is_whole && range.end_lsn >= wal.extent().end_lsn;
        let end = self.extent.map_or(range.within(wal.extent()).start_lsn, |extent| extent.end_lsn);
        // A server writes its last page whole, with holes for the records that are not yet copied in.
        let last_page = self.last.map(|last| last.0 / PAGE_LEN as u64);
        let is_hole = |gap: &mut WalGap| {
            wal.may_be_torn(gap.lsns.start_lsn)
                && (self.is_latest_blank || wal.is_being_written())
                && Some(gap.lsns.start_lsn.0 / PAGE_LEN as u64) == last_page
        };
        if let Some(gap) = self.latest.take_if(|gap| is_open_ended && is_hole(gap)) {
            self.hole = Some(gap.lsns.start_lsn);
            wal.journal.note(format!(
                "The server was still writing the last page of WAL, so the records from {} are not there yet.",
                gap.lsns
            ));
        }
        let required = wal
            .applicable_control()
            .filter(|_| is_open_ended)
            .and_then(|control| unreached_lsn(control, end));
        self.check_end(end, required, wal);

        let first = wal.extent().start_lsn;
        if let Some(redo) = wal
            .applicable_control()
            .map(|control| control.checkpoint.redo)
            .filter(|&redo| redo < first && range.start_lsn < first)
        {
            let defect = defect!(
                WalSegmentMissing,
                "the segment is missing, and pg_control has recovery start at {redo}"
            );
            self.add_gap(LsnRange { start_lsn: redo, end_lsn: first }, redo, defect, wal);
        }
        self.findings.extend(self.latest.take().and_then(|gap| wal.finding_for(gap)));
        wal.journal.report_all(std::mem::take(&mut self.findings));
    }

    /// Decides whether what follows the last record is damage. `required` is a record that
    /// `pg_control` says must still come.
    fn check_end(&mut self, end: Lsn, required: Option<(&str, Lsn)>, wal: &Wal) {
        let is_written = |fault: &WalFault| {
            self.last.is_some_and(|last| fault.kind == WalFaultKind::Follows(last))
        };
        let is_partial = |fault: &WalFault| {
            wal.segment_at(fault.place).is_some_and(|segment| segment.file.is_partial)
        };
        let fault = match (self.fault.take(), self.damage.take()) {
            (first, _) if required.is_some() => first,
            (Some(torn), None)
                if is_written(&torn) && (wal.may_be_torn(end) || is_partial(&torn)) =>
            {
                let cause = torn.defect.message();
                return wal
                    .journal
                    .note(format!("The WAL ends in a record that was being written: {cause}."));
            }
            (first, later) => first
                .filter(|fault| is_written(fault) || fault.kind == WalFaultKind::Damaged)
                .or(later),
        };
        let (place, mut defect) = match fault {
            Some(fault) => (fault.place, fault.defect),
            None if required.is_some() => {
                (end, defect!(WalSegmentMissing, "the segment is missing"))
            }
            None => return,
        };
        let mut end_lsn = wal.end_of_segment(place);
        if let Some((what, lsn)) = required {
            defect = Defect::new(
                defect.code(),
                format_args!("{}, and pg_control has {what} at {lsn}", defect.message()),
            );
            end_lsn = end_lsn.max(lsn);
        }
        self.add_gap(LsnRange { start_lsn: end, end_lsn }, place, defect, wal);
    }
}

/// The checkpoint or the minimum recovery point of `pg_control`, if WAL that stops at `end` does
/// not reach it.
fn unreached_lsn(control: &ControlFile, end: Lsn) -> Option<(&'static str, Lsn)> {
    match control {
        _ if end <= control.check_point => Some(("a checkpoint", control.check_point)),
        _ if end < control.min_recovery_point => {
            Some(("the minimum recovery point", control.min_recovery_point))
        }
        _ => None,
    }
}

impl Wal {
    /// Whether the server may have been in the middle of writing at `lsn`.
    fn may_be_torn(&self, lsn: Lsn) -> bool {
        (self.trust.is_some_and(Trust::may_yet_change) || self.request.is_followed)
            && self.control.as_ref().is_none_or(|control| unreached_lsn(control, lsn).is_none())
    }

    fn end_of_segment(&self, lsn: Lsn) -> Lsn {
        Lsn((lsn.0 + 1).next_multiple_of(self.writer.segment_len))
    }

    /// Whether a segment in or just before `lsns` has been removed or recycled since it was listed. Depending on the moment,
    /// that shows as a missing file, a short file, or pages of newer WAL.
    fn has_lost_file_near(&self, lsns: LsnRange) -> bool {
        let near = LsnRange { start_lsn: Lsn(lsns.start_lsn.0.saturating_sub(1)), ..lsns };
        let mut segments = self.segments.iter();
        segments.any(|segment| segment.extent.within(near).len() > 0 && segment.file.is_removed())
    }

    /// The finding for a gap. If the gap is not damage, it writes a note and returns `None`.
    fn finding_for(&self, gap: WalGap) -> Option<Finding> {
        let WalGap { lsns, code, cause, path } = gap;
        let is_after_recycled =
            self.segment_near(Lsn(lsns.start_lsn.0.saturating_sub(1))).is_recycled;
        let finding = |defect: Defect| Finding { lsns: Some(lsns), ..defect.in_file(path) };
        let explanation = match code {
            Code::WalSegmentMissing if is_after_recycled => "has been overwritten",
            _ if self.is_being_written() && self.has_lost_file_near(lsns) => {
                // Without its oldest segments, the WAL only starts later.
                if self.request.shows_records && lsns.start_lsn > self.extent().start_lsn {
                    let defect = defect!(
                        WalSegmentMissing,
                        "the records from {lsns} are left out: the segment was removed by the server while it was being read"
                    );
                    return Some(finding(defect).with_next_step(READ_REMOVED_WAL));
                }
                "was removed by the server while it was being read"
            }
            _ => {
                let message = format_args!("{cause}; {lsns} ({}) is lost", Size(lsns.len()));
                let lost = finding(Defect::new(code, message));
                return Some(match code {
                    Code::ReadFailed => lost.with_next_step(REPLACE_UNREADABLE_WAL),
                    _ => lost,
                });
            }
        };
        self.journal.note(format!("The WAL from {lsns} {explanation}."));
        None
    }
}
