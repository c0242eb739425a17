//! The old and the new tuple of each change, in the order of the commits.
//!
//! That order is enough to know what a line pointer holds. A transaction changes only tuples that it or an
//! earlier commit wrote, and the line pointer of a tuple that it deletes is not used again before it
//! commits. So the tuples of the changes and of the images are remembered until a change ends them.
//! [`TupleFinder`] is needed only for the tuples of a page whose image came too early.

use std::{hint, io};

use super::{
    commits::Commit,
    page_tuples::PageTuples,
    remembered::RememberedTuples,
    tuple_change::{TupleChange, UNLOGGED_LEN},
};
use crate::{
    base::{
        finding::{Defect, defect},
        scratch::scratch_failure,
        types::{Locator, Lsn, LsnRange, Tid},
    },
    recovery::{TupleFinder, WalPast},
};

/// The finder's pages get this share of `--memory`.
const FINDER_SHARE: u64 = 32;

/// A short tuple, or why it is unknown.
pub type FoundTuple<'a> = Result<&'a [u8], Defect>;

/// Finds the tuples of the chosen commits' changes. It must get all of a table's changes, in order.
pub struct ChangedTuples<'a> {
    past: &'a WalPast,
    finder: TupleFinder<'a>,
    remembered: RememberedTuples,
    /// The `Commit::generation` of the remembered tuples.
    generation: u64,
    /// The old and the new tuple of the last change.
    buffers: [Vec<u8>; 2],
}

impl<'a> ChangedTuples<'a> {
    /// `memory` is from `--memory`.
    pub fn new(past: &'a WalPast, memory: u64) -> Self {
        Self {
            past,
            finder: TupleFinder::new(past, memory / FINDER_SHARE),
            remembered: RememberedTuples::new(memory),
            generation: 0,
            buffers: Default::default(),
        }
    }

    /// Remembers the tuples of an image, if its table's changes are wanted.
    pub fn add_image(&mut self, generation: u64, image: PageTuples) {
        if generation == self.generation && self.remembered.is_wanted(image.file) {
            self.remembered.set_all(image).unwrap_or_else(|_| self.remembered.clear());
        }
    }

    /// Says which old tuples will soon be asked for. Only for speed.
    pub fn expect(&self, tuples: &[(Locator, Tid)]) {
        self.remembered.expect(tuples);
        for &(file, tid) in tuples {
            hint::black_box(self.past.ended.may_have(file, tid));
        }
    }

    /// Must be called when a file's changes are about to be left out, and after the file was emptied.
    pub fn forget(&mut self, file: Locator) {
        self.remembered.forget(file);
    }

    /// The old and the new tuple of `change`, if it has them.
    #[inline]
    pub fn find(&mut self, commit: &Commit, change: &TupleChange) -> [Option<FoundTuple<'_>>; 2] {
        if self.generation != commit.generation {
            self.generation = commit.generation;
            self.remembered.clear();
        }
        self.buffers.iter_mut().for_each(Vec::clear);
        let old = change.old.map(|tid| self.find_old(commit, change, tid));
        let new = change.new.map(|tid| self.find_new(commit, change, tid));
        let [old_tuple, new_tuple] = &self.buffers;
        [old.map(|old| old.map(|()| &old_tuple[..])), new.map(|new| new.map(|()| &new_tuple[..]))]
    }

    #[inline]
    fn find_old(&mut self, commit: &Commit, change: &TupleChange, tid: Tid) -> Result<(), Defect> {
        if self
            .remembered
            .take(change.file, tid, &mut self.buffers[0])
            .map_err(|error| self.fail(error))?
        {
            return Ok(());
        }
        let Some(pointer) = change.zheap_undo else {
            let lsns = LsnRange { start_lsn: change.lsn, end_lsn: commit.lsn };
            self.load_page(change.file, tid, lsns).map_err(|error| self.fail(error))?;
            return ask(&mut self.finder, change, tid, lsns, &mut self.buffers[0]);
        };
        // The change itself may overwrite the tuple.
        let before = LsnRange { start_lsn: Lsn(change.lsn.0 - 1), end_lsn: change.lsn };
        ask(&mut self.finder, change, tid, before, &mut self.buffers[0]).or_else(|defect| {
            self.buffers[0] = self.past.tuple_in_undo(pointer, (commit.xid, tid)).ok_or(defect)?;
            Ok(())
        })
    }

    #[inline]
    fn find_new(&mut self, commit: &Commit, change: &TupleChange, tid: Tid) -> Result<(), Defect> {
        let [old, new] = &mut self.buffers;
        let found = match change
            .logged
            .and_then(|logged| logged.push_whole(old, change.unlogged_len(), new))
        {
            Some(()) => Ok(()),
            None => {
                let end_lsn =
                    if change.zheap_undo.is_some() { Lsn(change.lsn.0 + 1) } else { commit.lsn };
                ask(&mut self.finder, change, tid, LsnRange { start_lsn: change.lsn, end_lsn }, new)
            }
        };
        if self.past.ended.may_have(change.file, tid) {
            self.remembered.set(change.file, tid, new).map_err(|error| self.fail(error))?;
        }
        found
    }

    /// Remembers the tuples that are on the heap page of `tid`, apart from `tid` itself.
    fn load_page(&mut self, file: Locator, tid: Tid, lsns: LsnRange) -> io::Result<()> {
        let is_needed = |tid| self.past.ended.may_have(file, tid);
        // The rows that a TRUNCATE removed come page by page, and the finder keeps the page.
        if is_needed(tid)
            && self.remembered.has_room()
            && let Ok(tuples) = self.finder.all_of(file, tid.block, lsns)
        {
            for (lp, tuple) in
                tuples.filter(|&(lp, _)| lp != tid.lp && is_needed(Tid { lp, ..tid }))
            {
                self.remembered.set(
                    file,
                    Tid { lp, ..tid },
                    &tuple[UNLOGGED_LEN.min(tuple.len())..],
                )?;
            }
        }
        Ok(())
    }

    #[cold]
    fn fail(&mut self, error: io::Error) -> Defect {
        self.remembered.clear();
        self.buffers[0].clear();
        Defect::from_io(&scratch_failure(&error))
    }
}

fn ask(
    finder: &mut TupleFinder,
    change: &TupleChange,
    tid: Tid,
    lsns: LsnRange,
    out: &mut Vec<u8>,
) -> Result<(), Defect> {
    let unknown =
        || defect!(RowsMissing, "neither the WAL nor the disk has the row version {tid} any more");
    let tuple = finder.find(change.file, tid, lsns)?;
    out.extend_from_slice(
        tuple.and_then(|tuple| tuple.get(change.unlogged_len()..)).ok_or_else(unknown)?,
    );
    Ok(())
}
