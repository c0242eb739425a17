//! Filling pages as a rewrite does: in order, and never going back to one.

use crate::format::{
    decode::Leaf,
    heap,
    page::{BLOCK_SIZE, LinePointer},
};

#[derive(Clone, Copy, Debug)]
pub struct PageRules {
    /// For tuples and their line pointers, less what fillfactor keeps free.
    pub room: u32,
    pub alignment: u32,
    pub most_tuples: u32,
    pub metapages: u64,
}

impl PageRules {
    /// The fork's VACUUM FULL stops at the number of tuples that a heap page can have.
    pub fn rewritten(self) -> Self {
        Self { most_tuples: heap::MAX_TUPLES as u32, ..self }
    }

    /// With its padding and its line pointer.
    #[inline(always)]
    pub fn cost(&self, len: u32) -> u32 {
        ((len + self.alignment - 1) & !(self.alignment - 1)) + LinePointer::LEN as u32
    }
}

#[derive(Clone, Debug)]
pub struct Packer {
    rules: PageRules,
    full_pages: u64,
    used: u32,
    tuples: u32,
    /// The tuples of the page being filled: each cost, and how many in a row have it.
    last_page: Vec<(u32, u32)>,
}

impl Packer {
    pub fn new(rules: PageRules) -> Self {
        Self { rules, full_pages: 0, used: 0, tuples: 0, last_page: Vec::new() }
    }

    #[inline(always)]
    pub fn add(&mut self, len: u32, count: u32) {
        self.place(self.rules.cost(len), count);
    }

    #[inline(always)]
    fn place(&mut self, cost: u32, mut count: u32) {
        let PageRules { room, most_tuples, .. } = self.rules;
        while count > 0 {
            let left = room.saturating_sub(self.used);
            let fitting = if count == 1 { u32::from(cost <= left) } else { count.min(left / cost) };
            // An empty page takes any tuple, whatever the fillfactor.
            let taken = fitting.min(most_tuples - self.tuples).max(u32::from(self.tuples == 0));
            if taken > 0 {
                self.last_page.push((cost, taken));
                (self.used, self.tuples) = (self.used + cost * taken, self.tuples + taken);
                count -= taken;
            }
            if count > 0 {
                (self.full_pages, self.used, self.tuples) = (self.full_pages + 1, 0, 0);
                self.last_page.clear();
            }
        }
    }

    pub fn add_full_pages(&mut self, count: u64) {
        self.full_pages += count;
    }

    /// Runs of a table are packed apart. Moving each one's last tuples on to the next is exact for rows of
    /// one width, and otherwise off by less than a page for each run, either way.
    pub fn append(&mut self, later: &Self) {
        self.full_pages += later.full_pages;
        later.last_page.iter().for_each(|&(cost, count)| self.place(cost, count));
    }

    pub fn len(&self) -> u64 {
        (self.rules.metapages + self.full_pages + u64::from(self.tuples > 0)) * BLOCK_SIZE as u64
    }
}
