//! Where a table's bytes are.

use crate::format::page::BLOCK_SIZE;

/// Declares a struct of counters that can be added up.
macro_rules! counters {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type,)+
        }

        impl std::ops::AddAssign for $name {
            #[inline]
            fn add_assign(&mut self, other: Self) {
                $(self.$field += other.$field;)+
            }
        }
    };
}
pub(crate) use counters;

counters! {
    /// Every byte is in exactly one of these.
    Space {
        live: u64,
        dead: u64,
        /// Rows of unknown state, and whatever is damaged or unreadable.
        unknown: u64,
        free: u64,
        /// With the special space.
        page_headers: u64,
        line_pointers: u64,
        /// From the end of each tuple to where the next may start.
        padding: u64,
    }
}

impl Space {
    pub fn overhead(&self) -> u64 {
        self.page_headers + self.line_pointers + self.padding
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
}

impl PageUsage {
    pub fn unknown() -> Self {
        let space = Space { unknown: BLOCK_SIZE as u64, ..Space::default() };
        Self { usage: Usage { space, ..Usage::default() }, offered: 0, is_empty: false }
    }

    /// An all-zero page.
    pub fn new_page() -> Self {
        let space = Space { free: BLOCK_SIZE as u64, ..Space::default() };
        Self {
            usage: Usage { space, ..Usage::default() },
            offered: BLOCK_SIZE as u16,
            is_empty: true,
        }
    }
}
