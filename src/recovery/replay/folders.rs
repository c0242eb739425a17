//! What the replayed records did to the folders of databases, and to the sizes of the files there.

use std::sync::Arc;

use foldhash::HashMap;

use crate::{
    base::{
        dialect::Dialect,
        types::{BlockNumber, Fork, Locator, Lsn, LsnRange, Oid},
    },
    datadir::layout::{FolderKey, database_path},
    format::{
        filenode_map, vm,
        wal::{
            data::{RecordData, storage::TruncatedForks, transaction::Ending},
            record::WalRecord,
        },
    },
    source::Source,
};

const ALL_FORKS: [Fork; 4] = [Fork::Main, Fork::Fsm, Fork::Vm, Fork::Init];

/// Whether the last record about a file or a folder made it or removed it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Presence {
    #[default]
    AsOnDisk,
    Created,
    Removed,
}

/// One fork that records have changed.
#[derive(Clone, Default)]
pub struct ReplayedFork {
    pub presence: Presence,
    /// It has at least this many blocks, because records name them.
    pub min_blocks: BlockNumber,
    /// Whether any number of its blocks may be unused, as in a hash index.
    pub skips_blocks: bool,
    /// Each truncation's LSN, and the blocks that it kept. Each kept more than the one before,
    /// because a truncation makes the earlier ones that kept no less meaningless.
    cuts: Vec<(Lsn, BlockNumber)>,
}

impl ReplayedFork {
    fn cut(&mut self, lsn: Lsn, kept: BlockNumber) {
        self.cuts.retain(|&(_, earlier)| earlier < kept);
        self.cuts.push((lsn, kept));
        self.min_blocks = self.min_blocks.min(kept);
    }

    /// How many blocks of the files on disk were never cut off.
    pub fn blocks_kept_on_disk(&self) -> BlockNumber {
        self.cuts.first().map_or(BlockNumber::MAX, |&(_, kept)| kept)
    }

    /// When the block was last cut off. Earlier records about it no longer count.
    pub fn last_cut_of(&self, block: BlockNumber) -> Lsn {
        let count = self.cuts.partition_point(|&(_, kept)| kept <= block);
        count.checked_sub(1).map_or(Lsn(0), |last| self.cuts[last].0)
    }
}

/// The folder of one database in one tablespace.
#[derive(Clone)]
pub struct ReplayedFolder {
    pub presence: Presence,
    /// The folder on disk that has the files from before the replay. It is another folder if this
    /// one is a copy, and `None` if those files were removed.
    pub on_disk: Option<FolderKey>,
    /// Which folder's records apply to this folder, in which parts of the WAL.
    pub history: Vec<(FolderKey, LsnRange)>,
    pub forks: HashMap<(Oid, Fork), ReplayedFork>,
    /// `pg_filenode.map` and `PG_VERSION`, if records wrote them.
    pub small_files: HashMap<&'static str, Arc<[u8]>>,
}

impl ReplayedFolder {
    /// A folder to which only the records after `start_lsn` apply.
    pub fn since(key: FolderKey, start_lsn: Lsn) -> Self {
        Self {
            presence: Presence::AsOnDisk,
            on_disk: Some(key),
            history: vec![(key, LsnRange { start_lsn, end_lsn: Lsn(u64::MAX) })],
            forks: HashMap::default(),
            small_files: HashMap::default(),
        }
    }
}

/// The folders and tablespaces that records have changed.
pub struct ReplayedFolders {
    pub folders: HashMap<FolderKey, ReplayedFolder>,
    pub tablespaces: HashMap<Oid, Presence>,
    /// Whether a folder that a record copied is whole on disk. In a backup, it may not be.
    has_whole_copies: bool,
}

impl ReplayedFolders {
    /// `has_whole_copies` is false for a base backup.
    pub fn new(has_whole_copies: bool) -> Self {
        Self { folders: HashMap::default(), tablespaces: HashMap::default(), has_whole_copies }
    }

    fn folder(&mut self, key: FolderKey) -> &mut ReplayedFolder {
        self.folders.entry(key).or_insert_with(|| ReplayedFolder::since(key, Lsn(0)))
    }

    fn fork(&mut self, file: Locator, fork: Fork) -> &mut ReplayedFork {
        let folder = self.folder((file.reltablespace, file.reldatabase));
        folder.forks.entry((file.relfilenode, fork)).or_default()
    }

    /// Notes that records name blocks of a fork, up to `block_count`.
    pub fn extend(
        &mut self,
        file: Locator,
        fork: Fork,
        block_count: BlockNumber,
        skips_blocks: bool,
    ) {
        let state = self.fork(file, fork);
        state.skips_blocks |= skips_blocks;
        state.min_blocks = state.min_blocks.max(block_count);
        // No record creates a map, so this may be the map of a file whose number was used before.
        if state.presence == Presence::Removed && block_count > 0 {
            state.presence = Presence::Created;
        }
    }

    /// Applies a record that is about files or folders. Any other is ignored.
    pub fn apply(&mut self, record: &WalRecord, data: &RecordData, disk: &dyn Source) {
        let lsn = record.start;
        match data {
            RecordData::StorageCreate(create) => {
                let fork = u8::try_from(create.fork_num).ok().and_then(Fork::from_number);
                self.fork(create.rlocator, fork.unwrap_or(Fork::Main)).presence = Presence::Created;
            }
            // The free space map is not logged, so it is left as it is.
            RecordData::StorageTruncate(truncate) => {
                let forks = [
                    (TruncatedForks::HEAP, Fork::Main, truncate.blkno),
                    (TruncatedForks::VM, Fork::Vm, truncate.blkno.div_ceil(vm::SLOTS)),
                ];
                for (_, fork, kept) in forks.into_iter().filter(|of| truncate.flags.contains(of.0))
                {
                    self.fork(truncate.rlocator, fork).cut(lsn, kept);
                }
            }
            RecordData::Commit(_) | RecordData::Abort(_) => {
                for file in Ending::of(record).into_iter().flat_map(|ending| ending.dropped) {
                    for fork in ALL_FORKS {
                        let state = self.fork(file, fork);
                        state.cut(lsn, 0);
                        state.presence = Presence::Removed;
                    }
                }
            }
            RecordData::RelMapUpdate(map) => {
                let folder = self.folder((map.tsid, map.dbid));
                folder.small_files.insert(filenode_map::NAME, map.data.into());
            }
            RecordData::DatabaseWalLog(create) => {
                let folder = self.folder((create.tablespace_id, create.db_id));
                let version = format!("{}\n", record.dialect.major());
                folder.small_files.insert("PG_VERSION", version.as_bytes().into());
                folder.presence = Presence::Created;
            }
            RecordData::DatabaseFileCopy(copy) => {
                let source = (copy.src_tablespace_id, copy.src_db_id);
                self.copy(source, (copy.tablespace_id, copy.db_id), lsn, disk, record.dialect)
            }
            RecordData::DatabaseDrop(drop) => {
                let tablespaces = drop.tablespace_ids.unwrap_or_default().iter();
                for key in tablespaces.chain(drop.tablespace_id).map(|oid| (oid, drop.db_id)) {
                    let (presence, on_disk) = (Presence::Removed, None);
                    let empty =
                        ReplayedFolder { presence, on_disk, ..ReplayedFolder::since(key, lsn) };
                    self.folders.insert(key, empty);
                }
            }
            RecordData::TablespaceCreate(create) => {
                self.tablespaces.insert(create.ts_id, Presence::Created);
            }
            RecordData::TablespaceDrop(drop) => {
                self.tablespaces.insert(drop.ts_id, Presence::Removed);
            }
            _ => {}
        }
    }

    /// Makes `target` a copy of `source` as it is at `lsn`. No record has the copied pages.
    fn copy(
        &mut self,
        source: FolderKey,
        target: FolderKey,
        lsn: Lsn,
        disk: &dyn Source,
        dialect: Dialect,
    ) {
        let is_on_disk = |key| disk.exists(&database_path(key, dialect));
        let (own, mut copy) = (ReplayedFolder::since(target, lsn), self.folder(source).clone());
        let has_source = copy.presence == Presence::Created || copy.on_disk.is_some_and(is_on_disk);
        let folder = if is_on_disk(target) && self.has_whole_copies || !has_source {
            own
        } else {
            copy.history.iter_mut().for_each(|(_, lsns)| lsns.end_lsn = lsns.end_lsn.min(lsn));
            copy.history.extend(own.history);
            ReplayedFolder { presence: Presence::Created, ..copy }
        };
        self.folders.insert(target, folder);
    }
}
