//! What a table's access method tells the simulation of a rewrite.

use super::packer::PageRules;
use crate::access::shared::rows::TupleLayout;

/// How an access method forms tuples and fills pages.
#[derive(Clone, Copy)]
pub struct RebuildRules {
    pub layout: TupleLayout,
    /// The rules for a page with a fillfactor of 100.
    pub page: PageRules,
    /// The bytes before a TOAST chunk's data in its tuple.
    pub chunk_header_len: u32,
    /// Whether VACUUM FULL copies the dead rows that an older snapshot may still see.
    pub copies_recently_dead: bool,
    /// A line pointer and a tuple header, as the planner counts them to estimate a table's rows.
    pub planner_row_overhead: u32,
}

impl RebuildRules {
    /// The rules for a page on which the fillfactor keeps `reserve` bytes free.
    pub fn page_with_reserve(&self, reserve: usize) -> PageRules {
        PageRules { room: self.page.room.saturating_sub(reserve as u32), ..self.page }
    }
}
