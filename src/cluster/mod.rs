//! What the files mean together: the cluster, its catalogs, relations and transactions.

mod activity;
mod backup;
mod catalog;
mod context;
mod error;
pub mod folder;
mod fork;
mod holders;
mod identify;
mod input;
mod locate;
mod lone;
mod maps;
mod missing_rows;
mod pages;
mod postmaster;
mod relation;
pub mod saving;
mod select;
mod served;
mod transactions;
mod undo;
mod visibility;
pub mod wal;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

pub use activity::{Activity, Unfinished};
pub use backup::TablespaceMapping;
pub use catalog::{
    Catalog, Column, Database, DatabaseEntry, Strategy, Stray, StrayReason, Tablespace,
    prefetch_catalogs,
};
pub use context::{ChecksumVerdict, Checksums, Context, FARTHEST_AHEAD};
pub use error::JobError;
pub use fork::ForkFiles;
pub use holders::{Hold, Holder, HolderKind, Holders, Session, Sighting};
pub use input::Input;
pub use maps::MapCursor;
pub use missing_rows::{Effort, Gaps};
pub use pages::{Block, Faults, PageReader};
pub use relation::{
    Absence, Engine, IndexFacts, KeyFacts, Kind, Persistence, Relation, Statistics, StoredFile,
    TableOptions,
};
pub use select::{Pattern, Selected, Selection};
pub use served::{Served, Via, holders_now};
pub use transactions::{StatusReader, XidStatus};
pub use undo::{ChainEnd, Transaction, Undo, UndoLog, UndoReader};
pub use visibility::{RowState, heap_row_state, heap_updater, inserter_status};

use self::{
    catalog::SharedCatalogs,
    context::LazyUndo,
    postmaster::Postmaster,
    transactions::Transactions,
    undo::Surroundings,
    wal::{Home, OwnWal},
};
use crate::{
    base::{dialect::Dialect, types::Oid},
    format::{backup::BackupLabel, control::ControlFile, twophase::TwoPhaseState},
    source::Source,
};

pub struct Cluster {
    /// As the user gave it.
    pub path: PathBuf,
    pub dialect: Dialect,
    /// `None` when it is missing or unreadable. Its CRC may have failed.
    pub control: Option<ControlFile>,
    pub backup: Option<BackupLabel>,
    pub context: Arc<Context>,
    pub shared: SharedCatalogs,
}

impl Cluster {
    /// Opens a data directory, a backup, or an archive of either. No database is read yet.
    pub fn open(path: &Path, input: &Input) -> Result<Self, JobError> {
        Self::of_files(locate::open(path, input)?, path, input)
    }

    fn of_files(source: Arc<dyn Source>, path: &Path, input: &Input) -> Result<Self, JobError> {
        let journal = &input.journal;
        let backup = backup::label(&*source);
        if backup.is_some_and(|label| label.is_incremental) {
            return Err(JobError::Incremental { path: source.describe("") });
        }
        let (dialect, control) = identify::identify(&*source, journal)?;
        let start = backup.and_then(|label| label.start);
        let sound = control.clone().filter(|control| control.crc.is_ok());
        let trusted = sound.map(|control| control.replayed_from(start));
        let trusted = trusted.as_ref();
        let postmaster = Postmaster::of(&*source);
        let activity = Activity::detect(trusted, backup.is_some(), postmaster);
        let is_in_use = postmaster == Postmaster::Running;
        let redo = trusted.map(|control| control.checkpoint.redo).or(start);
        let needs_backup_end = !is_in_use && backup.is_some_and(|label| !label.is_from_standby);
        let home = Home {
            dialect,
            control: trusted.cloned(),
            activity,
            is_in_use,
            redo,
            needs_backup_end,
        };
        let wal = Arc::new(OwnWal::new(&source, home, input.reads_rows));
        if input.reads_rows && activity.is_unsettled() {
            wal.outcomes(input.progress);
        }
        let transactions = Transactions::open(&source, dialect, trusted, activity, &wal, input);
        let checksums = match trusted {
            Some(control) if control.data_checksum_version == 0 => Checksums::Off,
            Some(_) => Checksums::On,
            None => Checksums::sample(&*source, "global/1262", 0),
        };
        let around =
            Surroundings { source: source.clone(), journal: journal.clone(), activity, checksums };
        let checkpoint = trusted.map(|control| control.checkpoint);
        let open_undo = move || Arc::new(Undo::open(around, dialect, checkpoint));
        let context = Arc::new(Context {
            checksums,
            zheap_slots: trusted.and_then(|control| Some(control.zheap_page_trans_slots? as usize)),
            undo: dialect.is_zheap().then(|| Arc::new(LazyUndo::new(Box::new(open_undo)))),
            redo,
            is_in_use,
            segment_blocks: trusted
                .map_or(context::SEGMENT_BLOCKS, |control| control.relseg_size.max(1)),
            is_lone: false,
            is_buffered: false,
            dialect: Some(dialect),
            activity,
            transactions: Arc::new(transactions),
            journal: journal.clone(),
            source,
            wal,
        });
        let shared = SharedCatalogs::read(&context, dialect);
        Ok(Self { path: path.into(), dialect, control, backup, context, shared })
    }

    /// `pg_control`, if its CRC is valid. Use the `control` field only for display.
    pub fn sound_control(&self) -> Option<&ControlFile> {
        self.control.as_ref().filter(|control| control.crc.is_ok())
    }

    pub fn database(&self, oid: Oid) -> Option<&DatabaseEntry> {
        self.shared.databases.iter().find(|database| database.oid == oid)
    }

    pub fn gid_of(&self, state: &TwoPhaseState) -> String {
        let encoding = self.database(state.database).and_then(|database| database.encoding);
        encoding.unwrap_or_default().decode(&state.gid)
    }

    /// `None` unless it is read through its server.
    pub fn via(&self) -> Option<Via> {
        let via = if self.context.is_buffered { Via::Pageinspect } else { Via::Files };
        self.context.source.server().map(|_| via)
    }

    /// For what only the files have: `what` is WAL or undo.
    pub fn require_files(&self, what: &'static str) -> Result<(), JobError> {
        match self.context.is_buffered {
            false => Ok(()),
            true => Err(JobError::NeedsFiles(what)),
        }
    }

    /// The data directory as the user would look for it.
    pub fn location(&self) -> String {
        self.context.source.describe("")
    }
}
