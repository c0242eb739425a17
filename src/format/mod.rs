//! Bytes to structures, with no I/O. `formats/` has a page for each.

pub mod backup;
pub mod checksum;
pub mod control;
pub mod file_name;
pub mod filenode_map;
pub mod fsm;
pub mod heap;
pub mod index;
pub mod origins;
pub mod page;
pub mod replslot;
pub mod sequence;
pub mod slru;
pub mod twophase;
pub mod vm;
pub mod wal;
pub mod zheap;

use crate::{
    decode::{Reader, Trace},
    finding::{Code, Defect},
};

/// Reads the CRC-32C at the reader's position, and checks it against everything before it.
fn verify_crc(reader: &mut Reader<impl Trace>, file: &[u8], code: Code) -> Result<(), Defect> {
    reader.align(4)?;
    let computed = crc32c::crc32c(&file[..reader.position()]);
    let stored: u32 = reader.field("crc")?;
    if stored == computed {
        return Ok(());
    }
    Err(Defect::new(
        code,
        format_args!("the CRC is {stored:08X}, but the contents give {computed:08X}"),
    ))
}
