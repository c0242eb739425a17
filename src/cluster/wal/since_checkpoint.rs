//! What recovery would learn from the WAL after the last checkpoint, short of changing any page.

use std::{mem, ops::ControlFlow};

use super::{Visitor, Wal};
use crate::{
    cluster::{Cluster, Input, transactions::Outcomes},
    format::{
        twophase::TwoPhaseState,
        wal::{
            data::transaction::Ending,
            kind::{Kind, Transaction},
            record::Record,
        },
    },
    types::LsnRange,
};

impl Visitor for Outcomes {
    type Batch = Self;

    fn visit(&mut self, record: &Record) -> ControlFlow<()> {
        if let Some(ending) = Ending::of(record) {
            let ended = if ending.is_commit { &mut self.committed } else { &mut self.aborted };
            ended.extend(ending.xids());
        } else if record.record_type.kind == Kind::Transaction(Transaction::Prepare) {
            let state = TwoPhaseState::read_start(&mut record.main_data(), record.dialect);
            let xids = state.into_iter().flat_map(|state| [vec![state.xid], state.subxacts]);
            self.prepared.extend(xids.flatten());
        }
        ControlFlow::Continue(())
    }

    fn take(&mut self) -> Self {
        mem::take(self)
    }
}

/// `None` without any such WAL.
pub fn outcomes(cluster: &Cluster, input: &Input) -> Option<Outcomes> {
    let wal = Wal::quietly_of(cluster, input)?;
    let range = LsnRange { start_lsn: cluster.context.redo?, ..wal.extent() };
    let mut all = Outcomes::default();
    input.progress.begin("Looking for commits", wal.len_within(range));
    let mut coverage = wal.fold(range, input.progress, Outcomes::default, |batch| all.merge(batch));
    coverage.report(&wal, range, true);
    all.is_complete = coverage.is_unbroken() && wal.journal.take_findings().is_empty();
    coverage.extent.map(|_| all)
}
