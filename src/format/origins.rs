//! The file in which a checkpoint saves how far each replication origin has been replayed.

use super::{
    decode::{Reader, Trace},
    integrity::{read_magic, verify_crc},
};
use crate::base::finding::{Code, Defect};

pub const PATH: &str = "pg_logical/replorigin_checkpoint";

/// The maximum size of the file in bytes, which is enough for all 65,535 origins.
pub const MAX_ORIGINS_FILE_LEN: u64 = 2 << 20;

const MAGIC: u32 = 0x1257_DADE;
const STATE_LEN: usize = 16;

/// Checks the file's magic number and CRC. The origins themselves are not decoded.
pub fn verify(file: &[u8]) -> Result<(), Defect> {
    read(&mut Reader::new(file), file).map_err(|defect| defect.with_code(Code::OriginStateDamaged))
}

fn read(r: &mut Reader<impl Trace>, file: &[u8]) -> Result<(), Defect> {
    read_magic(r, "magic", MAGIC, Code::OriginStateDamaged)?;
    r.bytes("states", r.remaining().len() / STATE_LEN * STATE_LEN)?;
    verify_crc(r, file, Code::OriginStateDamaged)
}
