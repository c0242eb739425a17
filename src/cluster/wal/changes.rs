//! Which pages the WAL has changed since the redo point. On disk they may be old, new or torn.

use std::{mem, ops::ControlFlow};

use foldhash::{HashMap, HashSet};

use super::{Visitor, Wal};
use crate::{
    cluster::{Cluster, Input, Relation},
    finding::Finding,
    format::wal::{
        data::{cluster, storage, transaction::Ending},
        kind::{Database, Kind, Xlog},
        record::Record,
    },
    progress::Progress,
    types::{BlockNumber, DatabaseKey, Fork, Lsn, LsnRange, Oid, Xid},
};

/// By its path, which even a relation without a name has.
fn key_of_relation(relation: &Relation) -> Option<DatabaseKey> {
    let folder = relation.path.as_deref()?.rsplit('/').nth(1)?;
    Some((Oid(folder.parse().unwrap_or(0)), relation.filenode?))
}

#[derive(Default)]
struct Changed {
    /// A bit for each of 64 blocks.
    blocks: HashMap<(DatabaseKey, u8, u32), u64>,
    /// The blocks from this one on were cut off; all, if the file was made or dropped.
    tails: HashMap<DatabaseKey, BlockNumber>,
    /// Made or dropped.
    databases: HashSet<Oid>,
    oldest_xid: Option<Xid>,
    ends_backup: bool,
}

impl Changed {
    fn cut(&mut self, key: DatabaseKey, first: BlockNumber) {
        self.tails.entry(key).and_modify(|tail| *tail = first.min(*tail)).or_insert(first);
    }

    fn meet(&mut self, xid: Xid) {
        if xid.is_normal() {
            self.oldest_xid = Some(self.oldest_xid.map_or(xid, |oldest| oldest.older(xid)));
        }
    }

    fn merge(&mut self, later: Self) {
        later
            .blocks
            .into_iter()
            .for_each(|(key, bits)| *self.blocks.entry(key).or_default() |= bits);
        later.tails.into_iter().for_each(|(key, first)| self.cut(key, first));
        self.databases.extend(later.databases);
        later.oldest_xid.into_iter().for_each(|xid| self.meet(xid));
        self.ends_backup |= later.ends_backup;
    }
}

impl Visitor for Changed {
    type Batch = Self;

    fn visit(&mut self, record: &Record) -> ControlFlow<()> {
        self.meet(record.header.xl_xid);
        for page in record.blocks() {
            let key = (page.locator.key(), page.fork as u8, page.block / u64::BITS);
            *self.blocks.entry(key).or_default() |= 1 << (page.block % u64::BITS);
        }
        match record.record_type.kind {
            Kind::Storage(op) => {
                if let Ok((locator, kept)) = storage::read(op, &mut record.main_data()) {
                    self.cut(locator.key(), kept.unwrap_or(0));
                }
            }
            Kind::Database(
                Database::Create | Database::CreateFileCopy | Database::CreateWalLog,
            )
            | Kind::Database(Database::Drop | Database::OldDrop) => {
                self.databases.extend(cluster::read_database(&mut record.main_data()).ok());
            }
            Kind::Xlog(Xlog::BackupEnd) => self.ends_backup = true,
            _ => {
                if let Some(ending) = Ending::of(record) {
                    self.meet(ending.xid);
                    ending.dropped.into_iter().for_each(|locator| self.cut(locator.key(), 0));
                }
            }
        }
        ControlFlow::Continue(())
    }

    fn take(&mut self) -> Self {
        mem::take(self)
    }
}

pub struct Changes {
    wal: Wal,
    redo: Lsn,
    /// Where to go on reading.
    read_to: Option<Lsn>,
    changed: Changed,
    is_unbroken: bool,
    needs_backup_end: bool,
    /// What is wrong with this WAL.
    pub findings: Vec<Finding>,
}

impl Changes {
    /// `None` without any WAL. None is read yet.
    pub fn open(cluster: &Cluster, input: &Input) -> Option<Self> {
        Some(Self {
            redo: cluster.context.redo?,
            wal: Wal::quietly_of(cluster, input)?,
            read_to: None,
            changed: Changed::default(),
            is_unbroken: true,
            needs_backup_end: cluster.backup.is_some_and(|label| !label.is_from_standby)
                && !cluster.context.is_in_use,
            findings: Vec::new(),
        })
    }

    /// Reads it once, or beside a server whatever is new. A server logs a change before it
    /// writes the page, so this then knows the cause of all that was seen in the files before.
    pub fn catch_up(&mut self, progress: &dyn Progress) {
        if self.read_to.is_some() && !self.wal.is_in_use {
            return;
        }
        let end_lsn = self.end();
        let range = LsnRange { start_lsn: self.read_to.unwrap_or(self.redo), end_lsn };
        progress.begin("Reading the WAL", self.wal.len_within(range));
        let mut coverage =
            self.wal.fold(range, progress, Changed::default, |batch| self.changed.merge(batch));
        coverage.report(&self.wal, range, true);
        self.findings.extend(self.wal.journal.take_findings());
        self.is_unbroken &= coverage.is_unbroken();
        let end = coverage.extent.map_or(range.start_lsn, |extent| extent.end_lsn);
        self.read_to = Some(coverage.hole.unwrap_or(end));
    }

    /// Where the WAL's files end now.
    pub fn end(&mut self) -> Lsn {
        if self.wal.is_in_use {
            self.wal.refresh().ok();
        }
        self.wal.end_of_files()
    }

    /// Whether it is all the WAL that recovery would replay.
    pub fn is_complete(&self) -> bool {
        self.findings.is_empty()
            && self.is_unbroken
            && self.read_to.is_some_and(|end| end > self.redo)
            && (self.changed.ends_backup || !self.needs_backup_end)
    }

    /// That of any transaction which has written WAL since.
    pub fn oldest_xid(&self) -> Option<Xid> {
        self.changed.oldest_xid
    }

    /// Whether its file was made, emptied or dropped.
    pub fn has_replaced(&self, relation: &Relation) -> bool {
        key_of_relation(relation).is_some_and(|key| {
            self.changed.tails.get(&key) == Some(&0) || self.changed.databases.contains(&key.0)
        })
    }

    pub fn has_changed(&self, relation: &Relation, fork: Fork, block: BlockNumber) -> bool {
        let Changed { blocks, tails, databases, .. } = &self.changed;
        key_of_relation(relation).is_some_and(|key| {
            let bits = blocks.get(&(key, fork as u8, block / u64::BITS)).unwrap_or(&0);
            bits >> (block % u64::BITS) & 1 == 1
                || tails.get(&key).is_some_and(|&first| block >= first || fork != Fork::Main)
                || databases.contains(&key.0)
        })
    }
}
