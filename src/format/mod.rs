//! Bytes to structures, with no I/O. `formats/` has a page for each.

pub mod backup;
pub mod checksum;
pub mod control;
pub mod decode;
pub mod file_name;
pub mod filenode_map;
pub mod fsm;
pub mod heap;
pub mod index;
pub mod lanes;
pub mod origins;
pub mod page;
pub mod pglz;
pub mod replslot;
pub mod sequence;
pub mod slru;
pub mod twophase;
pub mod vm;
pub mod wal;
pub mod zheap;

use self::page::Page;
use crate::{
    base::{
        finding::{Code, Defect},
        types::OffsetNumber,
    },
    format::decode::{Reader, Trace},
};

/// The tuples of a data page of either engine. Any other page has none.
pub fn tuples_in<'a>(page: &Page<'a>) -> impl Iterator<Item = (OffsetNumber, &'a [u8])> {
    let rules = match page.special().is_empty() {
        true => Some(heap::ITEM_RULES),
        false => zheap::slots_of(page).map(|_| zheap::tuple::ITEM_RULES),
    };
    page.line_pointers()
        .filter_map(move |(lp, pointer)| Some((lp, page.normal_item(pointer, rules?)?)))
}

fn read_magic(
    r: &mut Reader<impl Trace>,
    name: &'static str,
    expected: u32,
    code: Code,
) -> Result<u32, Defect> {
    match r.field(name)? {
        magic if magic == expected => Ok(magic),
        magic => Err(Defect::new(
            code,
            format_args!("the magic number is {magic:#x}, not {expected:#x}"),
        )),
    }
}

/// Reads the CRC-32C at the reader's position, and checks it against everything before it.
fn verify_crc(reader: &mut Reader<impl Trace>, file: &[u8], code: Code) -> Result<(), Defect> {
    reader.align(4)?;
    let computed = crc32c::crc32c(&file[..reader.position()]);
    let stored: u32 = reader.field("crc")?;
    compare_crc(stored, computed, code)
}

fn compare_crc(stored: u32, computed: u32, code: Code) -> Result<(), Defect> {
    if stored == computed {
        return Ok(());
    }
    Err(Defect::new(
        code,
        format_args!("the CRC is {stored:08X}, but the contents give {computed:08X}"),
    ))
}
