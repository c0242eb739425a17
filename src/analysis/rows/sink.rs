//! Prints one thread's row versions in an output format, and collects the output in batches.

use std::mem;

use super::options::{OnDamage, RowsOptions};
use crate::{
    access::shared::rows::{
        DirectWriter, RowOutput, RowReadCounts, RowValues, RowVersion, VersionOrigin,
        WantedVersions,
    },
    base::{
        finding::{Code, Defect, Finding, Findings},
        pipeline::OutputSink,
        types::{BlockNumber, Identity, Quoted, Tid},
    },
    cluster::{Faults, Gaps, RowState},
    datum::Columns,
};

/// One row version with its values, ready to be printed.
pub struct OutputRow<'a> {
    /// The table that stores the row, which may be a partition.
    pub relation: &'a Identity,
    pub version: RowVersion,
    pub values: &'a RowValues<'a>,
}

/// An output format for rows, such as CSV or JSON.
pub trait RowFormat: Sync {
    /// Appends one row to `sink`.
    fn row(&self, row: &OutputRow, sink: &mut RowSink);

    /// A fast path that appends the same bytes as `row`, straight from the tuple. Returns false,
    /// and appends nothing, if the row needs `row`.
    fn direct_row(&self, _: &mut DirectWriter, _: Columns, _out: &mut Vec<u8>) -> bool {
        false
    }
}

/// What accompanies a batch of printed rows to the thread that writes them.
#[derive(Default)]
pub struct RowBatchInfo {
    /// Only with a limit: for each row that ends in this batch, the offset of its end and where the
    /// row was found. A large row may span several batches.
    pub(super) ends: Vec<(usize, VersionOrigin)>,
    pub(super) counts: RowReadCounts,
    pub(super) findings: Findings,
    pub(super) gaps: Gaps,
}

impl RowBatchInfo {
    /// Counts only the first `rows` rows, and returns the offset at which they end.
    pub(super) fn keep_first_rows(&mut self, rows: u64) -> usize {
        self.ends.truncate(rows as usize);
        (self.counts.rows, self.counts.carved_rows, self.counts.rows_from_wal) = (0, 0, 0);
        self.ends.iter().for_each(|&(_, origin)| self.counts.add_row(origin));
        self.ends.last().map_or(0, |&(end, _)| end)
    }
}

/// Where one thread's printed rows go.
pub type RowSink<'a> = OutputSink<'a, RowBatchInfo>;

/// Prints one thread's rows in a format.
pub(super) struct RowWriter<'a, F> {
    pub relation: &'a Identity,
    pub options: &'a RowsOptions,
    pub format: &'a F,
    pub direct: Option<DirectWriter<'a>>,
    pub values: RowValues<'a>,
    pub sink: RowSink<'a>,
}

impl<F: RowFormat> RowOutput for RowWriter<'_, F> {
    fn write(
        &mut self,
        version: &RowVersion,
        columns: &Columns,
        block: BlockNumber,
        faults: &Faults,
    ) {
        let is_direct = match &mut self.direct {
            Some(direct) => self.format.direct_row(direct, *columns, self.sink.bytes()),
            None => false,
        };
        if is_direct || self.write_values(*version, *columns, block, faults) {
            let (end, info) = (self.sink.bytes().len(), self.sink.info());
            info.counts.add_row(version.origin);
            if self.options.limit.is_some() {
                info.ends.push((end, version.origin));
            }
            self.sink.flush_if_full();
        }
    }

    fn counts(&mut self) -> &mut RowReadCounts {
        &mut self.sink.info().counts
    }
}

impl<F: RowFormat> RowWriter<'_, F> {
    /// Prints a row through the slow path. Returns false if `--on-damage skip` leaves it out.
    #[inline(never)]
    fn write_values(
        &mut self,
        version: RowVersion,
        columns: Columns,
        block: BlockNumber,
        faults: &Faults,
    ) -> bool {
        self.values.read_version(columns, Some(version.state), &mut || self.sink.wait_for_turn());
        if !self.values.defects.is_empty() {
            self.report(version, block, faults);
        }
        self.sink.info().counts.damaged_rows += u64::from(self.values.has_unread);
        if self.values.has_unread && self.options.on_damage == OnDamage::Skip {
            return false;
        }
        self.format.row(
            &OutputRow { relation: self.relation, version, values: &self.values },
            &mut self.sink,
        );
        self.values.clear();
        true
    }

    #[cold]
    fn report(&mut self, version: RowVersion, block: BlockNumber, faults: &Faults) {
        for (nth, defect) in mem::take(&mut self.values.defects) {
            // The snapshot sees this row even if it is dead now, so a missing value is an error.
            let state = if matches!(self.options.wanted, WantedVersions::AsOf(_)) {
                RowState::Live
            } else {
                version.state
            };
            let mut finding =
                finding_for_value(defect, nth, (version.ctid, state), block, &self.values, faults);
            // Do not suggest options that were already given.
            if finding.code == Code::ToastChunkMissing
                && self.options.carves
                && self.options.from_wal
            {
                finding.file_argument = None;
            }
            self.sink.info().findings.push(finding);
        }
    }
}

/// Turns a defect in attribute `nth` (from 0) into a finding that names the column and the row. The
/// finding is only a warning if such a defect is normal for a row in this `state`.
pub fn finding_for_value(
    defect: Defect,
    nth: usize,
    (ctid, state): (Option<Tid>, RowState),
    block: BlockNumber,
    values: &RowValues,
    faults: &Faults,
) -> Finding {
    let column = match values.schema.attributes.get(nth) {
        None => String::new(),
        // `--columns` gives this name to a column that has only a type.
        Some(attribute) if attribute.name == format!("column{}", nth + 1) => {
            format!("column {} of ", nth + 1)
        }
        Some(attribute) => format!("column {} of ", Quoted(&attribute.name)),
    };
    let row = ctid.map_or("a row found in free space".into(), |ctid| format!("row {ctid}"));
    let defect = Defect::new(defect.code(), format_args!("{column}{row}: {}", defect.message()));
    let is_expected = match defect.code() {
        // VACUUM may remove a dead row's chunks before the row itself.
        Code::ToastChunkMissing => state.is_dead(),
        // The aborted transaction may have changed the table's columns.
        Code::RowMalformed | Code::ValueInvalid => state == RowState::Aborted,
        _ => false,
    };
    let mut finding = Finding {
        attnum: Some(nth + 1),
        ..faults.place(block, defect).at_lp(ctid.map(|ctid| ctid.lp))
    };
    // Without catalogs, the types come from the user, and wrong types look like damage.
    if finding.relation.oid.is_none() && finding.code != Code::ToastChunkMissing {
        finding.next_step = format!("First check that --columns has the right types in the right order. If it does, the row is damaged. {}", finding.next_step).into();
    }
    if is_expected { finding.downgraded() } else { finding }
}
