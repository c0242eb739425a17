//! How the bytes of a table's pages are divided between rows, free space and overhead.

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
    /// Bytes by what they are used for. Every byte is counted in exactly one field.
    Space {
        live: u64,
        dead: u64,
        /// Rows whose state is unknown, and anything that is damaged or unreadable.
        unknown: u64,
        free: u64,
        /// Page headers, and the special space of index and sequence pages.
        page_headers: u64,
        line_pointers: u64,
        /// The alignment padding after tuples.
        padding: u64,
        /// zheap's transaction slots on its data pages.
        slots: u64,
        metapage: u64,
        /// zheap's pages of extra transaction slots.
        tpd_pages: u64,
        /// What an index needs to find its entries: upper levels, high keys and bitmap pages.
        structure: u64,
    }
}

impl Space {
    /// The bytes that are neither rows nor free space.
    pub fn overhead(&self) -> u64 {
        self.page_headers
            + self.line_pointers
            + self.padding
            + self.slots
            + self.metapage
            + self.tpd_pages
            + self.structure
    }

    /// The sum of all the fields, which is the size of the pages that were counted.
    pub fn total(&self) -> u64 {
        self.live + self.dead + self.unknown + self.free + self.overhead()
    }
}

counters! {
    /// The space, tuples and line pointers of one table page, or their sum over many pages.
    Usage {
        space: Space,
        tuple_count: u64,
        dead_tuple_count: u64,
        unknown_tuple_count: u64,
        unknown_tuple_len: u64,
        /// The part of `space.live` that is tuple headers.
        tuple_header_len: u64,
        /// The free space as `pgstattuple` counts it.
        free_space: u64,
        /// The part of `space.free` that lies between tuples.
        free_in_holes: u64,
        dead_line_pointers: u64,
        unused_line_pointers: u64,
        redirect_line_pointers: u64,
    }
}

/// The usage of one table page, with the facts that cannot be summed over pages.
pub struct PageUsage {
    pub usage: Usage,
    /// The free bytes that an insert could use. The free space map should record this.
    pub usable_free: u16,
    /// Whether no line pointer is in use, so that VACUUM could truncate the page.
    pub is_empty: bool,
    /// Whether all live tuples are known to have one length, and to be plain as `TupleMasks`
    /// defines it. The simulation of VACUUM FULL then need not read each of them.
    pub is_uniform: bool,
}

impl PageUsage {
    /// A page that is damaged or unreadable.
    pub fn unknown() -> Self {
        let space = Space { unknown: BLOCK_SIZE as u64, ..Space::default() };
        Self {
            usage: Usage { space, ..Usage::default() },
            usable_free: 0,
            is_empty: false,
            is_uniform: false,
        }
    }

    /// An all-zero page.
    pub fn new_page() -> Self {
        let space = Space { free: BLOCK_SIZE as u64, ..Space::default() };
        Self {
            usage: Usage { space, ..Usage::default() },
            usable_free: BLOCK_SIZE as u16,
            is_empty: true,
            is_uniform: false,
        }
    }
}

/// The sums over the line pointers of one page, from which its [`PageUsage`] is made.
#[derive(Default)]
pub struct ItemTotals {
    /// In its `space`, only `live` and `dead` are filled in so far.
    pub usage: Usage,
    /// The bytes of all the sound tuples, each with its padding.
    pub aligned_len: u64,
    pub has_damage: bool,
    pub is_uniform: bool,
}

impl ItemTotals {
    /// Accounts for the rest of the page. `usable_free` is the free space that an insert could use.
    /// Fails if the tuples take more bytes than the page has for them.
    #[inline]
    pub fn into_page_usage(self, page: &Page, usable_free: usize) -> Result<PageUsage, Defect> {
        let Self { mut usage, aligned_len, has_damage, is_uniform } = self;
        let area = page.item_area().len() as u64;
        let unclaimed = area.checked_sub(aligned_len).ok_or_else(|| {
            defect!(
                ItemsOverlap,
                "the tuples take {aligned_len} bytes, but the page has only {area} bytes for tuples"
            )
        })?;
        // Bytes outside every sound tuple are holes, unless they may belong to a damaged tuple.
        usage.free_in_holes = if has_damage { 0 } else { unclaimed };
        usage.free_space = usable_free as u64;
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
        Ok(PageUsage { usage, usable_free: usable_free as u16, is_empty, is_uniform })
    }
}
