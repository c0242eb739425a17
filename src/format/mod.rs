//! Parsers from bytes to structures, and a few writers. They do no I/O. The folder `formats/` documents each format.

pub mod backup;
pub mod checksum;
pub mod control;
pub mod control_writer;
pub mod decode;
pub mod file_name;
pub mod filenode_map;
pub mod fsm;
pub mod heap;
pub mod index;
mod integrity;
pub mod mask;
pub mod node_tree;
pub mod origins;
pub mod page;
pub mod pgbackrest;
pub mod pglz;
pub mod replslot;
pub mod sequence;
pub mod simd;
pub mod slru;
pub mod twophase;
pub mod vm;
pub mod wal;
pub mod zheap;

use self::page::Page;
use crate::base::types::OffsetNumber;

/// The line pointer number and the bytes of each tuple on a heap or zheap data page. Invalid line
/// pointers are skipped, and a page with any other special space gives nothing.
pub fn tuples_in(page: Page<'_>) -> impl Iterator<Item = (OffsetNumber, &[u8])> {
    let rules = match page.special().is_empty() {
        true => Some(heap::ITEM_RULES),
        false => zheap::slots_of(&page).map(|_| zheap::tuple::ITEM_RULES),
    };
    page.line_pointers()
        .filter_map(move |(lp, pointer)| Some((lp, page.normal_item(pointer, rules?)?)))
}
