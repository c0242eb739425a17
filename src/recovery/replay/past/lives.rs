//! When each file and each database's folder was created, truncated and removed.

use std::{fmt, sync::Arc};

use foldhash::HashMap;

use crate::{
    base::types::{BlockNumber, Fork, Locator, Lsn, Oid, TimestampTz, Xid},
    datadir::layout::FolderKey,
    format::wal::{
        data::{
            RecordData,
            storage::TruncatedForks,
            transaction::{Ending, end_time},
        },
        record::WalRecord,
    },
};

/// The record that removed a file: the commit of a DROP, a TRUNCATE or a rewrite.
#[derive(Clone, Copy, Debug)]
pub struct RemovingCommit {
    pub xid: Xid,
    pub time: Option<TimestampTz>,
    pub end_lsn: Lsn,
}

impl fmt::Display for RemovingCommit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "xid {}", self.xid)?;
        self.time.and_then(TimestampTz::time).map_or(Ok(()), |time| write!(f, " at {time}"))
    }
}

/// Something that happened to a whole file or folder.
#[derive(Clone, Copy)]
pub enum LifeEvent {
    /// It is not logged if the relation is unlogged, so that no record has its pages.
    Created {
        is_logged: bool,
    },
    /// The folder was made as a copy of this one. No record has the copied pages.
    Copied(FolderKey),
    /// The main fork was cut to this many blocks.
    Truncated(BlockNumber),
    Removed(RemovingCommit),
}

impl LifeEvent {
    /// Whether nothing that the block held before the event is there after it.
    pub fn empties(self, fork: Fork, block: BlockNumber) -> bool {
        match self {
            Self::Truncated(kept) => fork == Fork::Main && kept <= block,
            _ => true,
        }
    }

    /// Whether the file exists after the event. `None` if the event does not change that.
    pub fn leaves_file(self) -> Option<bool> {
        match self {
            Self::Created { .. } | Self::Copied(_) => Some(true),
            Self::Removed(_) => Some(false),
            Self::Truncated(_) => None,
        }
    }
}

/// What the WAL has of one relation file.
#[derive(Default)]
pub struct FileLife {
    pub events: Vec<(Lsn, LifeEvent)>,
    /// For each fork that records change: the first such record, and one more than the highest block.
    pub forks: Vec<(Fork, Lsn, BlockNumber)>,
}

/// What the WAL has of one database's folder in one tablespace.
#[derive(Default)]
pub struct FolderLife {
    pub events: Vec<(Lsn, LifeEvent)>,
    /// Each new `pg_filenode.map`, with the transaction that wrote it.
    pub maps: Vec<(Lsn, Xid, Arc<[u8]>)>,
    pub files: HashMap<Oid, FileLife>,
}

/// The folders that the WAL mentions.
#[derive(Default)]
pub struct FolderLives(pub HashMap<FolderKey, FolderLife>);

/// Whether something exists at `at`, by its `events`. `None` if they do not tell.
pub fn exists_at(events: &[(Lsn, LifeEvent)], at: Lsn) -> Option<bool> {
    let (before, after) = events.split_at(events.partition_point(|(lsn, _)| *lsn < at));
    let leaves_file = |(_, event): &(Lsn, LifeEvent)| event.leaves_file();
    before.iter().rev().find_map(leaves_file).or_else(|| Some(!after.iter().find_map(leaves_file)?))
}

impl FolderLives {
    /// What the WAL has of a file. `None` if nothing.
    pub fn file(&self, file: Locator) -> Option<&FileLife> {
        self.0.get(&(file.reltablespace, file.reldatabase))?.files.get(&file.relfilenode)
    }

    fn file_mut(&mut self, file: Locator) -> &mut FileLife {
        let folder = self.0.entry((file.reltablespace, file.reldatabase)).or_default();
        folder.files.entry(file.relfilenode).or_default()
    }

    /// Notes that records from `first` on name blocks of a fork, up to `block_count`.
    pub fn add_blocks(&mut self, file: Locator, fork: Fork, first: Lsn, block_count: BlockNumber) {
        let forks = &mut self.file_mut(file).forks;
        match forks.iter_mut().find(|(known, ..)| *known == fork) {
            Some((.., count)) => *count = block_count.max(*count),
            None => forks.push((fork, first, block_count)),
        }
    }

    /// Adds a record that is about files or folders. Any other is ignored.
    pub fn add(&mut self, record: &WalRecord, data: &RecordData) {
        let (lsn, xid) = (record.start, record.header.xl_xid);
        let removed = |xid| {
            LifeEvent::Removed(RemovingCommit { xid, time: end_time(record), end_lsn: record.end })
        };
        let mut of_folder = |key, event| self.0.entry(key).or_default().events.push((lsn, event));
        match data {
            RecordData::StorageCreate(create) => {
                let fork = u8::try_from(create.fork_num).ok().and_then(Fork::from_number);
                if let Some(fork @ (Fork::Main | Fork::Init)) = fork {
                    let created = LifeEvent::Created { is_logged: fork == Fork::Main };
                    self.file_mut(create.rlocator).events.push((lsn, created));
                }
            }
            RecordData::StorageTruncate(cut) if cut.flags.contains(TruncatedForks::HEAP) => {
                self.file_mut(cut.rlocator).events.push((lsn, LifeEvent::Truncated(cut.blkno)))
            }
            RecordData::Commit(_) | RecordData::Abort(_) => {
                if let Some(Ending { xid, dropped, .. }) = Ending::of(record) {
                    dropped
                        .iter()
                        .for_each(|file| self.file_mut(file).events.push((lsn, removed(xid))));
                }
            }
            RecordData::RelMapUpdate(map) => {
                let folder = self.0.entry((map.tsid, map.dbid)).or_default();
                folder.maps.push((lsn, xid, map.data.into()));
            }
            RecordData::DatabaseWalLog(create) => of_folder(
                (create.tablespace_id, create.db_id),
                LifeEvent::Created { is_logged: true },
            ),
            RecordData::DatabaseFileCopy(copy) => {
                let source = (copy.src_tablespace_id, copy.src_db_id);
                of_folder((copy.tablespace_id, copy.db_id), LifeEvent::Copied(source))
            }
            RecordData::DatabaseDrop(drop) => {
                let tablespaces = drop.tablespace_ids.unwrap_or_default().iter();
                for tablespace in tablespaces.chain(drop.tablespace_id) {
                    of_folder((tablespace, drop.db_id), removed(xid));
                }
            }
            _ => {}
        }
    }
}
