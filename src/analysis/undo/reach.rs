//! Which undo records a rollback has undone.
//!
//! A full rollback says so in the transaction's first record. A rollback to a savepoint leaves no
//! mark in the log: it only rewinds the slots, so that no chain reaches the records that it undid.
//! Each page's chains are walked once, when the first record of that page comes by.

use std::{collections::HashMap, ops::ControlFlow};

use fixedbitset::FixedBitSet;

use super::Subject;
use crate::access::zheap::slots::PageSlots;
use crate::access::zheap::slots::TpdState;
use crate::base::types::BlockNumber;
use crate::base::types::Fork;
use crate::base::types::Oid;
use crate::base::types::UndoPtr;
use crate::base::types::Xid;
use crate::cluster::Block;
use crate::cluster::ChainEnd;
use crate::cluster::Engine;
use crate::cluster::Faults;
use crate::cluster::ForkFiles;
use crate::cluster::PageReader;
use crate::cluster::Transaction;
use crate::cluster::UndoReader;
use crate::format::zheap;
use crate::format::zheap::undo::Head;
use crate::format::zheap::undo::MIN_RECORD_LEN;
use crate::source::Segment;

/// A bit stands for the shortest record, so this much undo takes 200 MB.
const MOST_UNDO: u64 = 64 << 30;

type TableKey = (Oid, Oid);

/// What a page's chains can prove about a record that they do not reach.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Proof {
    /// They are whole, back to their starts.
    Whole,
    /// Some end in discarded undo, behind which a record of a later xid can lie.
    Partial,
    Nothing,
}

/// By block.
#[derive(Default)]
struct Walked {
    done: FixedBitSet,
    whole: FixedBitSet,
    partial: FixedBitSet,
}

pub struct Reach<'a> {
    subject: &'a Subject,
    forks: &'a HashMap<TableKey, ForkFiles<'a>>,
    undo: UndoReader<'a>,
    /// By log, from its discard pointer.
    reached: HashMap<u32, FixedBitSet>,
    walked: HashMap<TableKey, Walked>,
    /// The readers of the table last met.
    open: Option<(TableKey, PageReader<'a>, PageSlots<'a>)>,
    /// The last answer of `has_trace`.
    traced: Option<((TableKey, BlockNumber, Xid), bool)>,
}

impl<'a> Reach<'a> {
    pub fn open_tables(subject: &'a Subject) -> HashMap<TableKey, ForkFiles<'a>> {
        let retained: u64 = subject
            .undo
            .logs
            .values()
            .filter_map(|log| log.meta)
            .map(|meta| meta.retained_len())
            .fold(0, u64::saturating_add);
        let tables = subject
            .tables
            .iter()
            .filter(|(_, table)| table.engine == Some(Engine::Zheap) && retained <= MOST_UNDO);
        let forks: HashMap<_, _> = tables
            .filter_map(|(&key, table)| Some((key, ForkFiles::open(table, Fork::Main)?)))
            .collect();
        ForkFiles::prefetch(forks.values());
        forks
    }

    pub fn new(subject: &'a Subject, forks: &'a HashMap<TableKey, ForkFiles<'a>>) -> Self {
        Self {
            subject,
            forks,
            undo: subject.undo.reader(),
            reached: HashMap::new(),
            walked: HashMap::new(),
            open: None,
            traced: None,
        }
    }

    pub fn is_undone(
        &mut self,
        pointer: UndoPtr,
        head: &Head,
        transaction: &Transaction,
    ) -> Option<bool> {
        let header = transaction.header?;
        if header.is_rolled_back() {
            return Some(true);
        }
        let (key, block) = ((header.urec_dbid, head.urec_reloid), head.urec_block);
        let fork = self
            .forks
            .get(&key)
            .filter(|fork| Segment::holding(&fork.segments, block).is_some())?;
        let proof = self.walk_once(key, block);
        let bit = self.subject.bit_of(pointer)?;
        if self.reached.get(&pointer.log()).is_some_and(|bits| bits.contains(bit)) {
            return Some(false);
        }
        // A slot is cleared once all see its transaction, and a new file has no history.
        let may_be_frozen = self
            .subject
            .undo
            .oldest_with_undo
            .is_none_or(|oldest| head.urec_xid.precedes(oldest.xid()));
        let may_be_rewritten = fork.relation.filenode != fork.relation.identity.oid;
        let is_proven = match proof {
            Proof::Nothing => false,
            Proof::Whole if !may_be_frozen && !may_be_rewritten => true,
            Proof::Whole | Proof::Partial => self.has_trace(key, block, head.urec_xid),
        };
        is_proven.then_some(true)
    }

    fn walk_once(&mut self, key: TableKey, block: BlockNumber) -> Proof {
        let bit = block as usize;
        if !self.walked.entry(key).or_default().done.contains(bit) {
            let (subject, mut reached) = (self.subject, std::mem::take(&mut self.reached));
            let proof = self.walk(key, block, |pointer, _| {
                if let Some(bit) = pointer.and_then(|pointer| subject.bit_of(pointer)) {
                    reached
                        .entry(pointer.unwrap_or_default().log())
                        .or_default()
                        .grow_and_insert(bit);
                }
            });
            self.reached = reached;
            let walked = self.walked.entry(key).or_default();
            walked.done.grow_and_insert(bit);
            match proof {
                Proof::Whole => walked.whole.grow_and_insert(bit),
                Proof::Partial => walked.partial.grow_and_insert(bit),
                Proof::Nothing => {}
            }
        }
        match &self.walked[&key] {
            walked if walked.whole.contains(bit) => Proof::Whole,
            walked if walked.partial.contains(bit) => Proof::Partial,
            _ => Proof::Nothing,
        }
    }

    /// Whether a transaction holds a slot of the page or is in one of its chains. It then has all
    /// its records there that were not undone.
    fn has_trace(&mut self, key: TableKey, block: BlockNumber, xid: Xid) -> bool {
        if let Some((_, answer)) =
            self.traced.filter(|(question, _)| *question == (key, block, xid))
        {
            return answer;
        }
        let mut answer = false;
        self.walk(key, block, |_, met| answer |= met == xid);
        self.traced.insert(((key, block, xid), answer)).1
    }

    /// Visits the xid of each slot, without a pointer, and of each record in its chain.
    fn walk(
        &mut self,
        key: TableKey,
        block: BlockNumber,
        mut visit: impl FnMut(Option<UndoPtr>, Xid),
    ) -> Proof {
        let fork = &self.forks[&key];
        let (_, pages, slots) = match &mut self.open {
            Some(open) if open.0 == key => open,
            other => other.insert((key, PageReader::new(fork, 0..0), PageSlots::new(fork))),
        };
        let mut faults = Faults::new(fork);
        let mut proof = Proof::Nothing;
        if let Block::Sound(page) = pages.read(block, &mut faults)
            && zheap::slots_of(&page).is_some()
        {
            slots.load(block, &page);
            let is_current = fork.relation.staleness().is_none()
                && slots.tpd.is_none_or(|link| link.state != TpdState::Unreadable);
            proof = if is_current { Proof::Whole } else { Proof::Nothing };
            for slot in &slots.slots {
                visit(None, slot.info.fxid.xid());
                let end = self.undo.walk_chain(slot.info.urec_ptr, block, |pointer, record| {
                    visit(Some(pointer), record.head.urec_xid);
                    ControlFlow::Continue(())
                });
                match end {
                    ChainEnd::Start | ChainEnd::Stopped => {}
                    ChainEnd::Discarded if proof == Proof::Nothing => {}
                    ChainEnd::Discarded => proof = Proof::Partial,
                    ChainEnd::Lost => proof = Proof::Nothing,
                    ChainEnd::Broken(defect) => {
                        faults.report(block, None, defect);
                        proof = Proof::Nothing;
                    }
                }
            }
        }
        faults.submit();
        proof
    }
}

impl Subject {
    /// `None` outside the valid part of a log.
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
