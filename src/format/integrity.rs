//! Checks of magic numbers and CRCs, which several formats share. Each reports damage under the
//! code that its caller gives.

use super::decode::{Reader, Trace};
use crate::base::finding::{Code, Defect};

/// Reads a 32-bit magic number, and fails unless it is `expected`.
pub fn read_magic(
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

/// Reads the CRC-32C at the reader's position, and checks it against all of `file` before it.
pub fn verify_crc(reader: &mut Reader<impl Trace>, file: &[u8], code: Code) -> Result<(), Defect> {
    reader.align(4)?;
    let computed = crc32c::crc32c(&file[..reader.position()]);
    let stored: u32 = reader.field("crc")?;
    compare_crc(stored, computed, code)
}

/// Fails if the two CRCs differ.
pub fn compare_crc(stored: u32, computed: u32, code: Code) -> Result<(), Defect> {
    if stored == computed {
        return Ok(());
    }
    Err(Defect::new(
        code,
        format_args!("the CRC is {stored:08X}, but the contents give {computed:08X}"),
    ))
}
