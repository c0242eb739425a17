//! Where one thread's rows go: into values, through a format, and on in batches.

use std::{mem, sync::mpsc};

use super::{OnDamage, Options, Tally};
use crate::{
    base::{
        finding::{Code, Defect, Finding, Findings},
        pipeline::{BATCH_LEN, Outlet, Spares, emptied},
        types::{BlockNumber, Identity, Quoted, Tid},
    },
    cluster::{Faults, Gaps, RowState, StatusReader},
    datum::Columns,
    table::{Direct, Origin, Values, Version, Wanted},
};

pub struct Row<'a> {
    /// The table that it lies in, which may be a partition.
    pub relation: &'a Identity,
    pub version: Version,
    pub values: &'a Values<'a>,
}

pub trait Format: Sync {
    fn row(&self, row: &Row, sink: &mut Sink);

    /// Appends what `row` would without reading the values first, or else nothing.
    fn direct_row(&self, _: &mut Direct, _: Columns, _out: &mut Vec<u8>) -> bool {
        false
    }
}

#[derive(Default)]
pub(super) struct Batch {
    pub bytes: Vec<u8>,
    /// Where each row ends, and where it was found. One may be spread over several batches.
    pub ends: Vec<(usize, Origin)>,
    pub tally: Tally,
    pub findings: Findings,
    pub gaps: Gaps,
    /// Its sender waits until this is dropped.
    turn: Option<mpsc::Sender<()>>,
}

impl Batch {
    pub fn emptied(self) -> Self {
        Self { bytes: emptied(self.bytes), ends: emptied(self.ends), ..Self::default() }
    }
}

pub struct Sink<'a> {
    pub(super) batch: Batch,
    spares: &'a Spares<Batch>,
    outlet: Option<Outlet<Batch>>,
    has_turn: bool,
}

impl<'a> Sink<'a> {
    pub(super) fn new(spares: &'a Spares<Batch>) -> Self {
        Self { batch: spares.take(), spares, outlet: None, has_turn: false }
    }

    #[inline(always)]
    pub fn bytes(&mut self) -> &mut Vec<u8> {
        &mut self.batch.bytes
    }

    /// To be called often enough that the bytes do not pile up.
    #[inline(always)]
    pub fn relieve(&mut self) {
        if self.batch.bytes.len() >= BATCH_LEN {
            self.send();
        }
    }

    pub(super) fn open(&mut self, outlet: Outlet<Batch>) {
        (self.outlet, self.has_turn) = (Some(outlet), false);
    }

    pub(super) fn is_open(&self) -> bool {
        self.outlet.is_some()
    }

    pub(super) fn close(&mut self) {
        self.send();
        self.outlet = None;
    }

    fn send(&mut self) {
        let batch = mem::replace(&mut self.batch, self.spares.take());
        self.outlet.take_if(|outlet| outlet.send(batch).is_err());
    }

    /// Only the thread whose output is being written fetches large values, so one row of them is in
    /// memory at a time.
    fn wait_for_turn(&mut self) -> bool {
        if !mem::replace(&mut self.has_turn, true) {
            let (turn, dropped) = mpsc::channel();
            self.batch.turn = Some(turn);
            self.send();
            dropped.recv().ok();
        }
        self.is_open()
    }
}

/// One thread's means to turn versions into output.
pub(super) struct Emitter<'a, F> {
    pub relation: &'a Identity,
    pub options: &'a Options,
    pub format: &'a F,
    pub statuses: StatusReader<'a>,
    pub direct: Option<Direct<'a>>,
    pub values: Values<'a>,
    pub faults: Faults<'a>,
    pub sink: Sink<'a>,
    pub block: BlockNumber,
}

impl<F: Format> Emitter<'_, F> {
    #[inline(always)]
    pub fn tally(&mut self) -> &mut Tally {
        &mut self.sink.batch.tally
    }

    /// Prints the version if it is wanted.
    #[inline(always)]
    pub fn offer<'t>(
        &mut self,
        version: Version,
        columns: impl FnOnce() -> Result<Columns<'t>, Defect>,
    ) {
        self.tally().unknown_versions += u64::from(version.state == RowState::Unknown);
        if self.options.wanted.takes(&version, &mut self.statuses) {
            match columns() {
                Ok(columns) => self.emit(version, columns),
                Err(defect) => {
                    self.faults.report(self.block, version.ctid.map(|ctid| ctid.lp), defect)
                }
            }
        }
    }

    #[inline(always)]
    fn emit(&mut self, version: Version, columns: Columns) {
        let is_direct = match &mut self.direct {
            Some(direct) => self.format.direct_row(direct, columns, self.sink.bytes()),
            None => false,
        };
        if is_direct || self.write_values(version, columns) {
            let Batch { bytes, ends, .. } = &mut self.sink.batch;
            ends.push((bytes.len(), version.origin));
            self.sink.relieve();
        }
    }

    /// False if the row is skipped.
    #[inline(never)]
    fn write_values(&mut self, version: Version, columns: Columns) -> bool {
        self.values.read_version(columns, Some(version.state), &mut || self.sink.wait_for_turn());
        if !self.values.defects.is_empty() {
            self.report(version);
        }
        if self.values.has_unread && self.options.on_damage == OnDamage::Skip {
            return false;
        }
        self.format
            .row(&Row { relation: self.relation, version, values: &self.values }, &mut self.sink);
        self.values.clear();
        true
    }

    #[cold]
    fn report(&mut self, version: Version) {
        for (nth, defect) in mem::take(&mut self.values.defects) {
            // A snapshot that sees a dead row needs it whole.
            let state = if matches!(self.options.wanted, Wanted::AsOf(_)) {
                RowState::Live
            } else {
                version.state
            };
            let mut finding = value_finding(
                defect,
                nth,
                (version.ctid, state),
                self.block,
                &self.values,
                &self.faults,
            );
            if finding.code == Code::ToastChunkMissing
                && self.options.carves
                && self.options.from_wal
            {
                finding.file_argument = None;
            }
            self.sink.batch.findings.push(finding);
        }
    }
}

pub fn value_finding(
    defect: Defect,
    nth: usize,
    (ctid, state): (Option<Tid>, RowState),
    block: BlockNumber,
    values: &Values,
    faults: &Faults,
) -> Finding {
    let column = values
        .schema
        .attributes
        .get(nth)
        .map_or(String::new(), |attribute| format!("column {} of ", Quoted(&attribute.name)));
    let row = ctid.map_or("a carved row".into(), |ctid| format!("row {ctid}"));
    let defect = Defect::new(defect.code(), format_args!("{column}{row}: {}", defect.message()));
    let is_expected = match defect.code() {
        // VACUUM may remove a dead row's chunks before the row itself.
        Code::ToastChunkMissing => state.is_dead(),
        // Its transaction may have given the table other columns than it has now.
        Code::RowMalformed | Code::ValueInvalid => state == RowState::Aborted,
        _ => false,
    };
    let finding = Finding {
        attnum: Some(nth + 1),
        ..faults.place(block, defect).at_lp(ctid.map(|ctid| ctid.lp))
    };
    if is_expected { finding.downgraded() } else { finding }
}
