//! The local header before each member of a zip. A truncated zip can be listed only from these.

use std::{
    io::{self, BufReader},
    sync::Arc,
};

use flate2::bufread::DeflateDecoder;
use rawzip::CompressionMethod;

use super::entry::{ZipEntry, decode_name};
use crate::source::{ReadAt, sequential::SequentialReader};

pub const MAGIC: &[u8] = b"PK\x03\x04";
const DESCRIPTOR_MAGIC: &[u8] = b"PK\x07\x08";
const FIXED_LEN: usize = 30;
const ZIP64_FIELD: u64 = 1;

/// The local file header that precedes a member's data.
pub struct LocalHeader {
    pub name: String,
    pub method: CompressionMethod,
    pub len: u64,
    /// Where the member's data starts.
    pub end: u64,
    flags: u64,
    crc: u32,
    stored_len: u64,
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

fn read_exact(file: &dyn ReadAt, offset: u64, len: usize) -> Option<Vec<u8>> {
    let mut bytes = vec![0; len];
    (file.read_at(&mut bytes, offset).ok()? == len).then_some(bytes)
}

/// The uncompressed and the compressed size, from the zip64 extra field of a local header.
fn zip64_lens(mut extra: &[u8]) -> Option<(u64, u64)> {
    loop {
        let (head, rest) = extra.split_at_checked(4)?;
        let (field, rest) = rest.split_at_checked(little_endian(&head[2..]) as usize)?;
        if little_endian(&head[..2]) == ZIP64_FIELD {
            return Some((little_endian(field.get(..8)?), little_endian(field.get(8..16)?)));
        }
        extra = rest;
    }
}

impl LocalHeader {
    /// `None` if there is no complete local header at `offset`.
    pub fn read(file: &dyn ReadAt, offset: u64) -> Option<Self> {
        let fixed = read_exact(file, offset, FIXED_LEN).filter(|fixed| fixed.starts_with(MAGIC))?;
        let field = |at: usize, len: usize| little_endian(&fixed[at..at + len]);
        let (name_len, extra_len) = (field(26, 2) as usize, field(28, 2) as usize);
        let rest = read_exact(file, offset + FIXED_LEN as u64, name_len + extra_len)?;
        let (name, extra) = rest.split_at(name_len);
        let lens = (field(22, 4), field(18, 4));
        let is_zip64 = lens.0.max(lens.1) == u64::from(u32::MAX);
        let (len, stored_len) = zip64_lens(extra).filter(|_| is_zip64).unwrap_or(lens);
        Some(Self {
            name: decode_name(name),
            method: CompressionMethod::new(field(8, 2) as u16),
            len,
            end: offset + (FIXED_LEN + rest.len()) as u64,
            flags: field(6, 2),
            crc: field(14, 4) as u32,
            stored_len,
        })
    }

    /// Whether bit 0 of the general purpose flags is set.
    pub fn is_encrypted(&self) -> bool {
        self.flags & 1 != 0
    }

    /// Whether the CRC and the lengths follow the data, as in a zip that was written to a pipe.
    pub fn has_descriptor(&self) -> bool {
        self.flags & 8 != 0
    }
}

/// Lists members by their local headers, from the start of the file until a header is missing.
pub fn walk(file: &Arc<dyn ReadAt>, file_len: u64) -> Vec<ZipEntry> {
    let (mut entries, mut next) = (Vec::new(), LocalHeader::read(&**file, 0));
    while let Some(header) = next {
        let (has_descriptor, is_encrypted) = (header.has_descriptor(), header.is_encrypted());
        let LocalHeader { name, method, len, end: offset, crc, stored_len, .. } = header;
        let crc = Some(crc).filter(|_| !has_descriptor);
        let mut entry =
            ZipEntry { name, offset, stored_len, len, method, crc, is_encrypted, is_link: false };
        if has_descriptor && method == CompressionMethod::DEFLATE && !is_encrypted {
            // Only the data itself tells where it ends.
            let mut decoder = DeflateDecoder::new(BufReader::new(SequentialReader {
                file: file.clone(),
                offset,
            }));
            io::copy(&mut decoder, &mut io::sink()).ok();
            (entry.stored_len, entry.len) = (decoder.total_in(), decoder.total_out().max(len));
        }
        let mut end = offset.saturating_add(entry.stored_len).min(file_len);
        next = if has_descriptor {
            if read_exact(&**file, end, 4).is_some_and(|magic| magic == DESCRIPTOR_MAGIC) {
                end += 4;
            }
            entry.crc = read_exact(&**file, end, 4).map(|crc| little_endian(&crc) as u32);
            // After the CRC come two lengths, of 4 bytes each or of 8.
            [12, 20].into_iter().find_map(|len| LocalHeader::read(&**file, end + len))
        } else {
            LocalHeader::read(&**file, end)
        };
        entries.push(entry);
    }
    entries
}
