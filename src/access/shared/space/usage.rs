//! Where a table's bytes are.

use crate::{
    base::{
        finding::{Defect, defect},
        types::counters,
    },
    format::{
        decode::Leaf,
        page::{BLOCK_SIZE, HEADER_LEN, LinePointer, Page},
    },
};

counters! {
    /// Every byte is in exactly one of these.
    Space {
        live: u64,
        dead: u64,
        /// Rows of unknown state, and whatever is damaged or unreadable.
        unknown: u64,
        free: u64,
        /// With a sequence's special space.
        page_headers: u64,
        line_pointers: u64,
        /// From the end of each tuple to where the next may start.
        padding: u64,
        /// zheap's transaction slots on its data pages.
        slots: u64,
        metapage: u64,
        tpd_pages: u64,
        /// What an index keeps to find its entries: upper levels, high keys, bitmaps.
        structure: u64,
    }
}

impl Space {
    pub fn overhead(&self) -> u64 {
        self.page_headers
            + self.line_pointers
            + self.padding
            + self.slots
            + self.metapage
            + self.tpd_pages
            + self.structure
    }

    pub fn total(&self) -> u64 {
        self.live + self.dead + self.unknown + self.free + self.overhead()
    }
}

counters! {
    /// What some pages hold.
    Usage {
        space: Space,
        tuple_count: u64,
        dead_tuple_count: u64,
        unknown_tuple_count: u64,
        unknown_tuple_len: u64,
        /// The part of `space.live` that is tuple headers.
        tuple_header_len: u64,
        /// As `pgstattuple` counts it.
        free_space: u64,
        /// The part of `space.free` that lies between tuples.
        free_in_holes: u64,
        dead_line_pointers: u64,
        unused_line_pointers: u64,
        redirect_line_pointers: u64,
    }
}

pub struct PageUsage {
    pub usage: Usage,
    /// What the free space map ought to record.
    pub offered: u16,
    /// Whether it has no line pointer in use, so that VACUUM could cut it off the end.
    pub is_empty: bool,
    /// Whether its live tuples are known to be plain and of one length, so that any stands for all.
    pub is_uniform: bool,
}

impl PageUsage {
    pub fn unknown() -> Self {
        let space = Space { unknown: BLOCK_SIZE as u64, ..Space::default() };
        Self {
            usage: Usage { space, ..Usage::default() },
            offered: 0,
            is_empty: false,
            is_uniform: false,
        }
    }

    /// An all-zero page.
    pub fn new_page() -> Self {
        let space = Space { free: BLOCK_SIZE as u64, ..Space::default() };
        Self {
            usage: Usage { space, ..Usage::default() },
            offered: BLOCK_SIZE as u16,
            is_empty: true,
            is_uniform: false,
        }
    }
}

/// What the line pointers of one page add up to.
#[derive(Default)]
pub struct Items {
    /// With the bytes of the live and the dead tuples in its `space`, and no others yet.
    pub usage: Usage,
    /// Of all the tuples that are sound, each with its padding.
    pub aligned_len: u64,
    pub has_damage: bool,
    pub is_uniform: bool,
}

impl Items {
    /// Accounts for the rest of the page. `offered` is the free space that an insert could use.
    #[inline(always)]
    pub fn close(self, page: &Page, offered: usize) -> Result<PageUsage, Defect> {
        let Self { mut usage, aligned_len, has_damage, is_uniform } = self;
        let area = page.item_area().len() as u64;
        let unclaimed = area.checked_sub(aligned_len).ok_or_else(|| {
            defect!(
                ItemsOverlap,
                "the tuples take {aligned_len} bytes, and the page has {area} for them"
            )
        })?;
        // What no sound tuple claims is a hole, unless it may be a damaged one.
        usage.free_in_holes = if has_damage { 0 } else { unclaimed };
        usage.free_space = offered as u64;
        let Space { live, dead, .. } = usage.space;
        usage.space = Space {
            unknown: usage.unknown_tuple_len + unclaimed - usage.free_in_holes,
            free: page.gap().len() as u64 + usage.free_in_holes,
            page_headers: (HEADER_LEN + page.special().len()) as u64,
            line_pointers: (page.gap().start - HEADER_LEN) as u64,
            padding: aligned_len - live - dead - usage.unknown_tuple_len,
            ..usage.space
        };
        let is_empty =
            usage.unused_line_pointers == usage.space.line_pointers / LinePointer::LEN as u64;
        Ok(PageUsage { usage, offered: offered as u16, is_empty, is_uniform })
    }
}
