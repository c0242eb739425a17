//! A record's CRC-32C. It covers what follows the header, and then the header up to `xl_crc`.

use multiversion::{multiversion, target::match_target};

use super::record::HEADER_LEN;

const CRC_OFFSET: usize = 20;

/// `record` is at least a header long.
#[multiversion(targets("x86_64+sse4.2"))]
pub fn compute(record: &[u8]) -> u32 {
    let (header, body) = (&record[..CRC_OFFSET], &record[HEADER_LEN..]);
    let by_library = || crc32c::crc32c_append(crc32c::crc32c(body), header);
    match_target! {
        // The library is laid out for long inputs. On the usual record it takes four times as long.
        "x86_64+sse4.2" => if body.len() < 512 { !append(append(!0, body), header) } else { by_library() },
        _ => by_library(),
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "sse4.2")]
#[inline]
fn append(crc: u32, bytes: &[u8]) -> u32 {
    use std::arch::x86_64::{_mm_crc32_u8, _mm_crc32_u32, _mm_crc32_u64};
    let (words, rest) = bytes.as_chunks();
    let (halves, rest) = rest.as_chunks();
    let crc =
        words.iter().fold(crc.into(), |crc, &word| _mm_crc32_u64(crc, u64::from_le_bytes(word)));
    let crc =
        halves.iter().fold(crc as u32, |crc, &half| _mm_crc32_u32(crc, u32::from_le_bytes(half)));
    rest.iter().fold(crc, |crc, &byte| _mm_crc32_u8(crc, byte))
}
