//! Fast searches for the bytes in a text that need escaping or checking.

use wide::u8x16;

/// Whether COPY's text or CSV format may have to escape the byte, or quote a value that has it.
#[inline]
pub fn is_special(byte: u8) -> bool {
    (byte < b' ') | is_punctuation(byte)
}

/// Whether the byte is one of the printable bytes that [`is_special`] accepts.
#[inline]
pub(super) fn is_punctuation(byte: u8) -> bool {
    (byte == b'\\') | (byte == b',') | (byte == b'"')
}

/// Whether any byte matches. It tests 16 bytes at a time, including the last 16, and does not stop
/// early. That is fastest for short texts that seldom have a match.
#[inline(always)]
pub fn any_byte(bytes: &[u8], matches: impl Fn(u8) -> bool) -> bool {
    let Some(last) = bytes.last_chunk::<16>() else {
        return bytes.iter().any(|&byte| matches(byte));
    };
    let mut found = [0_u8; 16];
    mark_matches(last, &matches, &mut found);
    for chunk in bytes.as_chunks().0 {
        mark_matches(chunk, &matches, &mut found);
    }
    found != [0; 16]
}

#[inline(always)]
fn mark_matches(chunk: &[u8; 16], matches: &impl Fn(u8) -> bool, found: &mut [u8; 16]) {
    for (found, &byte) in found.iter_mut().zip(chunk) {
        *found |= 0_u8.wrapping_sub(matches(byte).into());
    }
}

/// The position of the first byte that matches. It tests 16 bytes at a time.
#[inline(always)]
pub fn find_byte(bytes: &[u8], matches: impl Fn(u8) -> bool) -> Option<usize> {
    let first_in = |chunk| {
        let mut found = [0_u8; 16];
        mark_matches(chunk, &matches, &mut found);
        Some(u8x16::from(found).to_bitmask())
            .filter(|&bits| bits != 0)
            .map(|bits| bits.trailing_zeros() as usize)
    };
    let Some(last) = bytes.last_chunk::<16>() else {
        return bytes.iter().position(|&byte| matches(byte));
    };
    let mut chunks = bytes.as_chunks().0.iter().enumerate();
    let in_chunks = chunks.find_map(|(nth, chunk)| Some(16 * nth + first_in(chunk)?));
    in_chunks.or_else(|| Some(bytes.len() - 16 + first_in(last)?))
}
