//! Joins runs of records, and tells what was lost between them from the natural end of the WAL.
//!
//! Each record names the start of the one before. Where that link holds nothing is missing, whatever
//! lies between the two.

use serde::Serialize;

use super::{
    Wal,
    cursor::{Doubt, Fault, Overhead, Run},
};
use crate::{
    finding::{Code, Defect, Finding, Findings, defect},
    format::wal::page::PAGE_LEN,
    types::{Lsn, LsnRange, Size},
};

/// WAL that could not be read.
#[derive(Clone, Debug, Serialize)]
pub struct Gap {
    #[serde(flatten)]
    pub lsns: LsnRange,
    pub code: Code,
    pub cause: String,
    pub path: String,
}

/// What a scan got through.
#[derive(Default)]
pub struct Coverage {
    /// From the start of the first record to the end of the last. `None` when there was none.
    pub extent: Option<LsnRange>,
    pub overhead: Overhead,
    /// Within the extent.
    pub lost_size: u64,
    /// Whether the WAL reaches the end of the range.
    pub is_at_limit: bool,
    /// Where the last record starts.
    last: Option<Lsn>,
    /// The first since that record.
    fault: Option<Fault>,
    /// The gaps so far. The latest is held back, since what follows it decides what it is.
    findings: Findings,
    latest: Option<Gap>,
}

impl Coverage {
    /// To go on where this ended, once more has been written.
    pub fn resumed(self) -> Self {
        Self { fault: None, ..self }
    }

    pub(super) fn add_fault(&mut self, fault: Fault) {
        // Another thread may have met the remains of a switched segment.
        if self.fault.is_none() && self.extent.is_none_or(|extent| fault.at >= extent.end_lsn) {
            self.fault = Some(fault);
        }
    }

    /// `start` is that of the scan. Gives the gap before the run.
    pub(super) fn add_run(&mut self, run: Run, start: Lsn, wal: &Wal) -> Option<&Gap> {
        let has_gap = self.meet(&run, start, wal);
        match self.extent {
            Some(extent) if has_gap => {
                self.lost_size += run.extent.start_lsn.0.saturating_sub(extent.end_lsn.0)
            }
            Some(extent) => {
                self.overhead += Overhead::between(extent.end_lsn, run.extent.start_lsn)
            }
            None => {}
        }
        self.overhead += run.overhead;
        self.extent.get_or_insert(run.extent).end_lsn = run.extent.end_lsn;
        self.last = Some(run.last);
        self.latest.as_ref().filter(|_| has_gap)
    }

    /// Notes the gap before a run, if there is one.
    pub(super) fn meet(&mut self, run: &Run, start: Lsn, wal: &Wal) -> bool {
        let lsns = LsnRange {
            start_lsn: self.extent.map_or(start, |extent| extent.end_lsn),
            end_lsn: run.extent.start_lsn,
        };
        let is_linked = self.last.map_or(run.previous < start, |last| run.previous == last);
        match self.fault.take().filter(|fault| fault.place >= start || !is_linked) {
            None if is_linked => return false,
            Some(fault) => self.add_gap(lsns, fault.place, fault.defect, wal),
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

    pub(super) fn has_fault(&self) -> bool {
        self.fault.is_some()
    }

    fn add_gap(&mut self, lsns: LsnRange, place: Lsn, defect: Defect, wal: &Wal) {
        let gap = Gap {
            lsns,
            code: defect.code(),
            cause: defect.message().into(),
            path: wal.path_of(place),
        };
        if let Some(earlier) = self.latest.replace(gap) {
            self.findings.extend(wal.judge(earlier));
        }
    }

    /// Reports the gaps. `is_open_ended` says that the scan went on to the end of the files.
    pub fn report(&mut self, wal: &Wal, start: Lsn, is_open_ended: bool) {
        let end = self.extent.map_or(start, |extent| extent.end_lsn);
        let is_past_checkpoint = |lsn| wal.checkpoint.is_none_or(|checkpoint| lsn > checkpoint);
        let may_be_torn = |lsn| {
            (wal.activity.is_unsettled() || wal.request.is_followed) && is_past_checkpoint(lsn)
        };
        // A server writes its last page whole, with holes for the records that are not yet copied in.
        let is_on_last_page =
            |lsn: Lsn| lsn.0 / PAGE_LEN as u64 == self.last.unwrap_or(lsn).0 / PAGE_LEN as u64;
        if let Some(gap) = self.latest.take_if(|gap| {
            is_open_ended && may_be_torn(gap.lsns.start_lsn) && is_on_last_page(gap.lsns.start_lsn)
        }) {
            wal.journal.note(format!(
                "The last page was being written, and lacks the records from {}.",
                gap.lsns
            ));
        }
        let owed = wal
            .checkpoint
            .filter(|_| is_open_ended && wal.request.paths.is_empty() && !is_past_checkpoint(end));
        match (self.fault.take(), owed) {
            (fault, Some(checkpoint)) => {
                let (place, defect) = fault.map_or_else(
                    || (end, defect!(WalSegmentMissing, "the segment is missing")),
                    |fault| (fault.place, fault.defect),
                );
                let cause = format_args!(
                    "{}, and pg_control has a checkpoint at {checkpoint}",
                    defect.message()
                );
                let end_lsn = checkpoint.max(wal.end_of_segment(end));
                self.add_gap(
                    LsnRange { start_lsn: end, end_lsn },
                    place,
                    Defect::new(defect.code(), cause),
                    wal,
                );
            }
            (Some(Fault { place, defect, doubt, .. }), None) => {
                let is_written = self.last.is_some_and(|last| doubt == Doubt::Follows(last));
                let is_partial =
                    wal.segment_at(place).is_some_and(|segment| segment.file.is_partial);
                if is_written && (may_be_torn(end) || is_partial) {
                    wal.journal.note(format!(
                        "The WAL ends in a record that was being written: {}.",
                        defect.message()
                    ));
                } else if is_written || doubt == Doubt::Damaged {
                    self.add_gap(
                        LsnRange { start_lsn: end, end_lsn: wal.end_of_segment(place) },
                        place,
                        defect,
                        wal,
                    );
                }
            }
            (None, None) => {}
        }
        self.findings.extend(self.latest.take().and_then(|gap| wal.judge(gap)));
        wal.journal.report_all(std::mem::take(&mut self.findings));
    }
}

impl Wal {
    fn end_of_segment(&self, lsn: Lsn) -> Lsn {
        Lsn((lsn.0 + 1).next_multiple_of(self.writer.segment_len))
    }

    /// `None`, with a note, for a gap that is no damage.
    fn judge(&self, gap: Gap) -> Option<Finding> {
        let Gap { lsns, code, cause, path } = gap;
        let is_after_recycled =
            self.segment_near(Lsn(lsns.start_lsn.0.saturating_sub(1))).is_recycled;
        let excuse = match code {
            Code::WalSegmentMissing if is_after_recycled => "has been overwritten",
            Code::FileMissing if self.is_being_written() => "was removed by the server meanwhile",
            _ => {
                let message = format_args!("{cause}; {lsns} ({}) is lost", Size(lsns.len()));
                return Some(Finding {
                    lsns: Some(lsns),
                    ..Defect::new(code, message).in_file(path)
                });
            }
        };
        self.journal.note(format!("The WAL from {lsns} {excuse}."));
        None
    }
}
