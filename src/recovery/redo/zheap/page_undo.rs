//! The undo records of one data page, made while that page is replayed.
//!
//! Every record of a page's undo chains comes from a WAL record of the same page. So a reader of rows
//! seldom needs the undo logs as a whole, which are costly to make.

use super::{change::ZheapChange, undo_records::LoggedUndo};
use crate::{
    base::types::UndoPtr,
    format::{
        decode::Silent,
        page::{BLOCK_SIZE, Page, PageBytes},
        zheap::{tuple::ITEM_RULES, undo::UndoRecord},
    },
};

/// A page with more undo than this keeps only its newest records.
const MAX_LEN: usize = 256 << 10;

const FEW_RECORDS: usize = 8;

/// Some of a page's undo records. None has a transaction header.
#[derive(Clone, Default)]
pub struct PageUndo {
    /// Each record's pointer and its start in `bytes`, oldest first.
    records: Vec<(UndoPtr, usize)>,
    bytes: Vec<u8>,
}

impl PageUndo {
    /// Adds the undo of a change. `before` is the page before that change, if it is known.
    #[inline]
    pub(super) fn add(&mut self, change: &ZheapChange, before: Option<&PageBytes>) -> Option<()> {
        let (record, block) = (change.change.record, change.change.block.block);
        let undo = LoggedUndo::of(record, &change.change.main)
            .filter(|undo| change.cluster.wants_undo(undo.pointer()))?;
        let tuple = match undo.saved_version().filter(|saved| saved.tid.block == block) {
            Some(saved) => saved.logged.or_else(|| {
                let page = Page::new(before?);
                page.normal_item(page.line_pointer(saved.tid.lp)?, ITEM_RULES)
            })?,
            None => &[],
        };
        if self.bytes.len() > MAX_LEN {
            *self = Self::default();
        }
        // Once a page has a few records, a statement is likely to be changing all its rows.
        if self.records.len() == FEW_RECORDS {
            self.bytes.reserve(BLOCK_SIZE * 3 / 2);
            self.records.reserve(BLOCK_SIZE / 64);
        }
        undo.make(tuple, None, change.slots, &mut |pointer, new| {
            if new.urec_block == block {
                self.records.push((pointer, self.bytes.len()));
                new.push(&mut self.bytes);
            }
        });
        Some(())
    }

    /// The bytes that it takes in memory.
    pub fn memory(&self) -> usize {
        self.bytes.capacity() + self.records.capacity() * size_of::<(UndoPtr, usize)>()
    }

    /// The chain that begins at `start`, newest record first, as far as this page has it.
    pub fn chain(&self, start: UndoPtr) -> impl Iterator<Item = (UndoPtr, UndoRecord<'_>)> {
        let (mut next, mut end) = (start, self.bytes.len());
        let newest_first = self.records.iter().rev();
        let mut places = newest_first
            .map(move |&(pointer, start)| (pointer, start..std::mem::replace(&mut end, start)));
        std::iter::from_fn(move || {
            let (pointer, place) = places.find(|(pointer, _)| *pointer == next)?;
            let record = UndoRecord::read(&self.bytes[place], Silent).ok()?;
            next = record.head.urec_blkprev;
            Some((pointer, record))
        })
    }
}
