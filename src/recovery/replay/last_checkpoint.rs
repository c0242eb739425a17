//! Finding the checkpoint to start from in the WAL, for a cluster whose `pg_control` is lost.

use std::{convert::Infallible, ops::ControlFlow};

use super::{options::ReplayOptions, timelines::TimelineChoice};
use crate::{
    base::types::Lsn,
    datadir::DataDirectory,
    format::{
        control::Checkpoint,
        wal::{
            kind::{RecordKind, XlogOp},
            page::WalIdentity,
            record::WalRecord,
        },
    },
    source::SourceOptions,
    wal::{Wal, WalCoverage},
};

/// A checkpoint record whose redo point the WAL still has.
pub struct FoundCheckpoint {
    pub checkpoint: Checkpoint,
    /// Where the record starts, and its main data.
    pub start: Lsn,
    pub main_data: Vec<u8>,
    /// Whether it is a shutdown checkpoint, and the last record.
    pub is_clean_end: bool,
    pub writer: WalIdentity,
}

impl FoundCheckpoint {
    /// Searches the WAL of `disk`, and that which `options` name.
    pub fn of(
        disk: &DataDirectory,
        options: &ReplayOptions,
        sources: SourceOptions,
    ) -> Option<Self> {
        let choice = TimelineChoice::new(disk, options, sources).ok()?;
        Self::in_wal(disk, &choice.open(choice.otherwise, false).ok()?, sources)
    }

    /// The last checkpoint in `wal`, or the one that `backup_label` names.
    pub(super) fn in_wal(disk: &DataDirectory, wal: &Wal, sources: SourceOptions) -> Option<Self> {
        let is_checkpoint = |record: &WalRecord| {
            matches!(
                record.record_type.kind,
                RecordKind::Xlog(XlogOp::CheckpointOnline | XlogOp::CheckpointShutdown)
            )
        };
        // A standby may not have reached the checkpoints that it has received.
        let takes_first = disk.source.exists("standby.signal");
        let (mut found, mut coverage) = (None::<(Self, Lsn)>, WalCoverage::default());
        sources.progress.begin("Looking for a checkpoint", wal.len_within(wal.extent()));
        let ControlFlow::Continue(()) = wal.each_in_order::<Infallible>(
            wal.extent(),
            &mut coverage,
            sources.progress,
            is_checkpoint,
            |record| {
                let usable =
                    Checkpoint::read(&mut record.main_data(), record.dialect).ok().filter(|one| {
                        one.redo >= wal.extent().start_lsn
                            && disk.trust.redo().is_none_or(|start| start == one.redo)
                            && !(takes_first && found.is_some())
                    });
                if let Some(checkpoint) = usable {
                    let (start, main_data) =
                        (record.start, record.main_data().remaining().to_vec());
                    found = Some((
                        Self {
                            checkpoint,
                            start,
                            main_data,
                            is_clean_end: false,
                            writer: wal.writer,
                        },
                        record.end,
                    ));
                }
                ControlFlow::Continue(())
            },
        );
        wal.journal.take_findings();
        let (found, end) = found?;
        let is_last = coverage.extent?.end_lsn == end;
        Some(Self { is_clean_end: is_last && found.checkpoint.redo == found.start, ..found })
    }
}
