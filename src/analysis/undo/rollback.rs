//! Finding out which undo records a rollback has undone.
//!
//! A full rollback is marked in the transaction's first record. A rollback to a savepoint leaves no
//! mark in the log. It only rewinds the pages' transaction slots, so that no chain reaches the
//! undone records any more. The chains of a page are walked once, when the first record of that
//! page is met.

use std::{collections::HashMap, ops::ControlFlow};

use fixedbitset::FixedBitSet;

use super::UndoScope;
use crate::{
    access::zheap::slots::{PageSlots, TpdState},
    base::types::{BlockNumber, Fork, Oid, UndoPtr, Xid},
    cluster::{
        Block, ChainEnd, Engine, Faults, ForkFiles, PageReader, UndoReader, UndoTransaction,
    },
    format::{
        zheap,
        zheap::undo::{MIN_RECORD_LEN, UndoRecordHeader},
    },
    source::ForkSegment,
};

/// The most undo for which chains are walked. One bit is kept for every `MIN_RECORD_LEN` bytes, so
/// this much undo takes 200 MB of memory.
const MAX_UNDO_LEN: u64 = 64 << 30;

/// A table's database and OID.
type TableKey = (Oid, Oid);

/// How far a page's chains could be walked. That decides what they prove about a record that they
/// do not reach.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ChainState {
    /// Every chain was walked back to its start.
    Complete,
    /// Some chains end in discarded undo. A record of a later xid can lie behind that end.
    Partial,
    /// The page or one of its chains is unreadable or out of date.
    Unusable,
}

/// The [`ChainState`] of each block of a table whose chains have been walked.
#[derive(Default)]
struct WalkedBlocks {
    done: FixedBitSet,
    complete: FixedBitSet,
    partial: FixedBitSet,
}

/// Tells which records were undone, by checking whether their pages' chains still reach them.
pub struct RollbackDetector<'a> {
    scope: &'a UndoScope,
    forks: &'a HashMap<TableKey, ForkFiles<'a>>,
    undo: UndoReader<'a>,
    /// For each log, a bit for every record that some chain reaches. See `bit_of`.
    reached: HashMap<u32, FixedBitSet>,
    walked: HashMap<TableKey, WalkedBlocks>,
    /// The readers of the table that was used last.
    open: Option<(TableKey, PageReader<'a>, PageSlots<'a>)>,
    /// The arguments and the result of the last call of `page_has_xid`.
    last_answer: Option<((TableKey, BlockNumber, Xid), bool)>,
}

impl<'a> RollbackDetector<'a> {
    /// Opens the main fork of every zheap table, for [`Self::new`]. Opens none if there is more
    /// undo than `MAX_UNDO_LEN`.
    pub fn open_tables(scope: &'a UndoScope) -> HashMap<TableKey, ForkFiles<'a>> {
        let retained: u64 = scope
            .undo
            .logs
            .values()
            .filter_map(|log| log.meta)
            .map(|meta| meta.retained_len())
            .fold(0, u64::saturating_add);
        let tables = scope
            .tables
            .iter()
            .filter(|(_, table)| table.engine == Some(Engine::Zheap) && retained <= MAX_UNDO_LEN);
        let forks: HashMap<_, _> = tables
            .filter_map(|(&key, table)| Some((key, ForkFiles::open(table, Fork::Main)?)))
            .collect();
        ForkFiles::allow_random_access_to_all(forks.values());
        forks
    }

    /// `forks` comes from [`Self::open_tables`]. No page is read yet.
    pub fn new(scope: &'a UndoScope, forks: &'a HashMap<TableKey, ForkFiles<'a>>) -> Self {
        Self {
            scope,
            forks,
            undo: scope.undo.reader(),
            reached: HashMap::new(),
            walked: HashMap::new(),
            open: None,
            last_answer: None,
        }
    }

    /// Whether a rollback has undone the record at `pointer`. `None` if that cannot be proved
    /// either way.
    pub fn is_undone(
        &mut self,
        pointer: UndoPtr,
        head: &UndoRecordHeader,
        transaction: &UndoTransaction,
    ) -> Option<bool> {
        let header = transaction.header?;
        if header.is_rolled_back() {
            return Some(true);
        }
        let (key, block) = ((header.urec_dbid, head.urec_reloid), head.urec_block);
        let fork = self
            .forks
            .get(&key)
            .filter(|fork| ForkSegment::holding(&fork.segments, block).is_some())?;
        let chains = self.walk_once(key, block);
        let bit = self.scope.bit_of(pointer)?;
        if self.reached.get(&pointer.log()).is_some_and(|bits| bits.contains(bit)) {
            return Some(false);
        }
        // A record can also be unreached for other reasons: a slot is cleared once every snapshot
        // sees its transaction, and a rewritten table starts without chains.
        let may_be_frozen = self
            .scope
            .undo
            .oldest_with_undo
            .is_none_or(|oldest| head.urec_xid.precedes(oldest.xid()));
        let may_be_rewritten = fork.relation.filenode != fork.relation.identity.oid;
        let is_proven = match chains {
            ChainState::Unusable => false,
            ChainState::Complete if !may_be_frozen && !may_be_rewritten => true,
            ChainState::Complete | ChainState::Partial => {
                self.page_has_xid(key, block, head.urec_xid)
            }
        };
        is_proven.then_some(true)
    }

    fn walk_once(&mut self, key: TableKey, block: BlockNumber) -> ChainState {
        let bit = block as usize;
        if !self.walked.entry(key).or_default().done.contains(bit) {
            let (scope, mut reached) = (self.scope, std::mem::take(&mut self.reached));
            let chains = self.walk(key, block, |pointer, _| {
                if let Some(pointer) = pointer
                    && let Some(bit) = scope.bit_of(pointer)
                {
                    reached.entry(pointer.log()).or_default().grow_and_insert(bit);
                }
            });
            self.reached = reached;
            let walked = self.walked.entry(key).or_default();
            walked.done.grow_and_insert(bit);
            match chains {
                ChainState::Complete => walked.complete.grow_and_insert(bit),
                ChainState::Partial => walked.partial.grow_and_insert(bit),
                ChainState::Unusable => {}
            }
        }
        match &self.walked[&key] {
            walked if walked.complete.contains(bit) => ChainState::Complete,
            walked if walked.partial.contains(bit) => ChainState::Partial,
            _ => ChainState::Unusable,
        }
    }

    /// Whether `xid` holds a slot of the page, or has a record in one of its chains. If so, the
    /// chains reach all its records for that page that were not undone.
    fn page_has_xid(&mut self, key: TableKey, block: BlockNumber, xid: Xid) -> bool {
        if let Some((_, answer)) =
            self.last_answer.filter(|(question, _)| *question == (key, block, xid))
        {
            return answer;
        }
        let mut answer = false;
        self.walk(key, block, |_, other| answer |= other == xid);
        self.last_answer.insert(((key, block, xid), answer)).1
    }

    /// Visits the xid of each slot of a page (with no pointer), and the xid of each record in the
    /// slot's chain.
    fn walk(
        &mut self,
        key: TableKey,
        block: BlockNumber,
        mut visit: impl FnMut(Option<UndoPtr>, Xid),
    ) -> ChainState {
        let fork = &self.forks[&key];
        let (_, pages, slots) = match &mut self.open {
            Some(open) if open.0 == key => open,
            other => other.insert((key, PageReader::new(fork, 0..0), PageSlots::new(fork))),
        };
        let mut faults = Faults::new(fork);
        let mut chains = ChainState::Unusable;
        if let Block::Sound(page) = pages.read(block, &mut faults)
            && zheap::slots_of(&page).is_some()
        {
            slots.load(block, &page);
            let is_current = fork.relation.staleness().is_none()
                && slots.tpd.is_none_or(|link| link.state != TpdState::Unreadable);
            chains = if is_current { ChainState::Complete } else { ChainState::Unusable };
            for slot in &slots.slots {
                visit(None, slot.info.fxid.xid());
                let end = self.undo.walk_chain(slot.info.urec_ptr, block, |pointer, record| {
                    visit(Some(pointer), record.head.urec_xid);
                    ControlFlow::Continue(())
                });
                match end {
                    ChainEnd::Start | ChainEnd::Stopped => {}
                    ChainEnd::Discarded if chains == ChainState::Unusable => {}
                    ChainEnd::Discarded => chains = ChainState::Partial,
                    ChainEnd::Lost => chains = ChainState::Unusable,
                    ChainEnd::Broken(defect) => {
                        faults.report(block, None, defect);
                        chains = ChainState::Unusable;
                    }
                }
            }
        }
        faults.submit();
        chains
    }
}

impl UndoScope {
    /// The bit for a record, counted from its log's discard pointer. `None` outside the valid part
    /// of the log.
    fn bit_of(&self, pointer: UndoPtr) -> Option<usize> {
        let meta = self
            .undo
            .logs
            .get(&pointer.log())?
            .meta
            .filter(|meta| (meta.discard..meta.insert).contains(&pointer.offset()))?;
        Some((pointer.offset() - meta.discard) as usize / MIN_RECORD_LEN)
    }
}
