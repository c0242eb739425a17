//! Outcomes that `pg_xact` has lost, from the hint bits on other rows of the same transactions.

use std::{
    collections::HashSet,
    sync::{Mutex, MutexGuard},
};

use super::{Outcomes, XidStatus};
use crate::{
    base::types::{Fork, Xid},
    cluster::{Block, ForkFiles, PageReader, Relation, catalog::Folder},
    format::{
        heap::{Infomask, TupleHeader},
        tuples_in,
    },
};

/// How much is read of the other tables in a folder, the smallest first.
const MAX_NEIGHBOURS_LEN: u64 = 1 << 30;

#[derive(Default)]
pub struct Hints(Mutex<Found>);

#[derive(Default)]
struct Found {
    outcomes: Outcomes,
    /// The paths of the relations and of the folders that have been read.
    read: HashSet<String>,
}

impl Hints {
    /// Reads `table`, and if that does not tell, the tables beside it. None is read twice.
    pub fn outcome_of(&self, xid: Xid, table: &Relation) -> Option<XidStatus> {
        let mut found = self.found();
        if found.outcomes.of(xid).is_none() && found.is_unread(table.path.as_deref()?) {
            ForkFiles::quietly(table, Fork::Main).iter().for_each(|fork| found.read_fork(fork));
        }
        if found.outcomes.of(xid).is_none() {
            found.read_neighbours(table);
        }
        let Outcomes { committed, aborted, .. } = &found.outcomes;
        found.outcomes.of(xid).filter(|_| committed.contains(xid) != aborted.contains(xid))
    }

    fn found(&self) -> MutexGuard<'_, Found> {
        self.0.lock().expect("no holder panics")
    }
}

impl Found {
    fn is_unread(&mut self, path: &str) -> bool {
        !self.read.contains(path) && self.read.insert(path.into())
    }

    /// A transaction writes to only one database.
    fn read_neighbours(&mut self, table: &Relation) -> Option<()> {
        let (context, (path, _)) = (&table.context, table.path.as_deref()?.rsplit_once('/')?);
        let folder = self.is_unread(path).then(|| Folder::list(context, path.into()).ok())??;
        let relations: Vec<_> =
            folder.relations.keys().map(|&stem| folder.relation(context, stem)).collect();
        let mut forks: Vec<_> =
            relations.iter().filter_map(|other| ForkFiles::quietly(other, Fork::Main)).collect();
        forks.sort_by_key(|fork| fork.len);
        let mut len = 0;
        forks.retain(|fork| {
            len += fork.len;
            len <= MAX_NEIGHBOURS_LEN
        });
        forks.sort_by_cached_key(ForkFiles::stream_position);
        for fork in &forks {
            if fork.relation.path.as_deref().is_some_and(|path| self.is_unread(path)) {
                self.read_fork(fork);
            }
        }
        Some(())
    }

    fn read_fork(&mut self, fork: &ForkFiles) {
        let mut pages = PageReader::new(fork, 0..fork.block_count());
        for block in fork.blocks() {
            let Block::Sound(page) = pages.peek(block) else { continue };
            // Only heap pages have no special space.
            if !page.special().is_empty() {
                return;
            }
            tuples_in(&page)
                .filter_map(|(_, tuple)| TupleHeader::of(tuple))
                .for_each(|h| self.add(&h));
        }
    }

    fn add(&mut self, header: &TupleHeader) {
        let has = |flags| header.t_infomask.intersects(flags);
        let Outcomes { committed, aborted, .. } = &mut self.outcomes;
        // A frozen xmin may be from before a wraparound, or from a COPY FREEZE that never committed.
        if !header.is_frozen() && !has(Infomask::HEAP_MOVED_OFF | Infomask::HEAP_MOVED_IN) {
            committed
                .extend(has(Infomask::HEAP_XMIN_COMMITTED).then_some(header.t_xmin).into_iter());
            aborted.extend(has(Infomask::HEAP_XMIN_INVALID).then_some(header.t_xmin).into_iter());
        }
        // A locker is marked invalid however it ended.
        if !header.xmax_only_locks() && !has(Infomask::HEAP_XMAX_IS_MULTI) {
            committed
                .extend(has(Infomask::HEAP_XMAX_COMMITTED).then_some(header.t_xmax).into_iter());
            aborted.extend(
                header.t_xmax.valid().filter(|_| has(Infomask::HEAP_XMAX_INVALID)).into_iter(),
            );
        }
    }
}
