//! Counting the pages that building a btree from sorted keys would fill. Only sizes matter.

use super::space::PAGE_CAPACITY;
use crate::{
    base::types::Tid,
    format::{
        decode::Leaf,
        index::TUPLE_HEADER_LEN,
        page::{BLOCK_SIZE, LinePointer, MAXALIGN, maxalign},
    },
};

/// A build keeps a posting list within a tenth of a page.
const MOST_POSTING_LEN: usize = 808;

/// Upper levels are filled to 70%, whatever the fillfactor.
const UPPER_RESERVE: usize = BLOCK_SIZE * 30 / 100;

/// A key with some of its rows.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Item {
    /// As a tuple without a posting list.
    pub len: u16,
    /// As the high key of a page that ends just before it.
    pivot_len: u16,
    pub tids: u16,
    is_same_key: bool,
}

/// Items that are alike in all that matters, as those of an integer key are.
#[derive(Clone, Copy, Default)]
pub struct Keys {
    pub item: Item,
    pub repeat: u32,
}

impl Keys {
    #[inline(always)]
    pub fn new(len: usize, (is_same_key, pivot_len): (bool, usize), tids: usize) -> Self {
        Self {
            item: Item {
                len: len as u16,
                pivot_len: pivot_len as u16,
                tids: tids as u16,
                is_same_key,
            },
            repeat: 1,
        }
    }
}

/// A tuple on its way into a page.
#[derive(Clone, Copy, Default)]
struct Tuple {
    len: usize,
    /// The part of it that is a posting list.
    posting_len: usize,
    pivot_len: usize,
}

/// The page being filled on one level.
struct Level {
    pages: u64,
    /// What a new item could take, with its line pointer set aside.
    room: usize,
    items: usize,
    last: Tuple,
    /// The size of the pivot that will lead to this page.
    downlink_len: usize,
}

impl Level {
    /// One line pointer is set aside for the high key, and one for the next item.
    const EMPTY_ROOM: usize = PAGE_CAPACITY as usize - 2 * LinePointer::LEN;

    fn first() -> Self {
        Self {
            pages: 1,
            room: Self::EMPTY_ROOM,
            items: 0,
            last: Tuple::default(),
            downlink_len: TUPLE_HEADER_LEN,
        }
    }

    #[inline(always)]
    fn place(&mut self, tuple: Tuple) {
        self.room = self.room.saturating_sub(tuple.len + LinePointer::LEN);
        self.items += 1;
        self.last = tuple;
    }
}

pub struct Build {
    leaf_reserve: usize,
    deduplicates: bool,
    /// From the leaves up.
    levels: Vec<Level>,
    /// The key being gathered, and all its rows so far.
    pending: Option<(Item, u64)>,
}

impl Build {
    pub fn new(leaf_reserve: usize, deduplicates: bool) -> Self {
        Self { leaf_reserve, deduplicates, levels: Vec::new(), pending: None }
    }

    pub fn add(&mut self, Keys { item, repeat }: Keys) {
        match &mut self.pending {
            Some((_, tids)) if item.is_same_key && self.deduplicates => {
                *tids += u64::from(item.tids) * u64::from(repeat)
            }
            _ if repeat == 0 => {}
            _ => {
                if let Some((earlier, tids)) = self.pending.replace((item, item.tids.into())) {
                    self.add_key(earlier, tids);
                }
                match item.tids {
                    1 => self.add_single_keys(item, repeat as usize - 1),
                    tids => (1..repeat).for_each(|_| self.add_key(item, tids.into())),
                }
            }
        }
    }

    /// As `add_key` would, `count` times with one TID, but a page at a time.
    fn add_single_keys(&mut self, item: Item, mut count: usize) {
        let len = usize::from(item.len);
        while count > 0 {
            self.add_key(item, 1);
            let leaf = &mut self.levels[0];
            let spare = leaf.room.checked_sub(self.leaf_reserve.max(len + MAXALIGN));
            let more = spare.map_or(0, |spare| spare / (len + LinePointer::LEN) + 1).min(count - 1);
            leaf.room -= more * (len + LinePointer::LEN);
            leaf.items += more;
            count -= 1 + more;
        }
    }

    #[inline(always)]
    fn add_key(&mut self, item: Item, mut tids: u64) {
        let (len, mut pivot_len) = (usize::from(item.len), usize::from(item.pivot_len));
        let most = if self.deduplicates && tids > 1 {
            (MOST_POSTING_LEN.saturating_sub(len) / Tid::LEN).max(1)
        } else {
            1
        };
        while tids > 0 {
            let listed = tids.min(most as u64) as usize;
            let posting_len = if listed > 1 { maxalign(listed * Tid::LEN) } else { 0 };
            self.add_tuple(0, Tuple { len: len + posting_len, posting_len, pivot_len });
            // Between equal keys, only a heap TID can part two pages.
            (tids, pivot_len) = (tids - listed as u64, len + MAXALIGN);
        }
    }

    #[inline(always)]
    fn add_tuple(&mut self, height: usize, tuple: Tuple) {
        if self.levels.len() == height {
            self.levels.push(Level::first());
        }
        let level = &self.levels[height];
        // A leaf keeps room to add a heap TID to its high key, and will drop that key's posting list.
        let (reserve, slack) =
            if height == 0 { (self.leaf_reserve, MAXALIGN) } else { (UPPER_RESERVE, 0) };
        if level.items >= 2
            && (level.room < tuple.len + slack || level.room + level.last.posting_len < reserve)
        {
            self.turn_page(height);
        }
        self.levels[height].place(tuple);
    }

    /// A full page passes its last item on to the next, and keeps it only as its high key.
    #[inline(never)]
    fn turn_page(&mut self, height: usize) {
        let Level { pages, last, downlink_len, .. } = self.levels[height];
        let mut next = Level { pages: pages + 1, downlink_len: last.pivot_len, ..Level::first() };
        // The first item of an upper page needs no key.
        next.place(if height == 0 { last } else { Tuple { len: TUPLE_HEADER_LEN, ..last } });
        self.levels[height] = next;
        self.add_downlink(height + 1, downlink_len);
    }

    fn add_downlink(&mut self, height: usize, len: usize) {
        // A tuple that a server would refuse must not make every page hold only one downlink.
        let len = len.min(Level::EMPTY_ROOM / 3);
        self.add_tuple(height, Tuple { len, posting_len: 0, pivot_len: len });
    }

    /// All the blocks, with the metapage.
    pub fn finish(mut self) -> u64 {
        if let Some((item, tids)) = self.pending.take() {
            self.add_key(item, tids);
        }
        let mut height = 1;
        while height < self.levels.len() {
            self.add_downlink(height, self.levels[height - 1].downlink_len);
            height += 1;
        }
        1 + self.levels.iter().map(|level| level.pages).sum::<u64>()
    }
}
