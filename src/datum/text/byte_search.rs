//! Fast searches for the bytes in a text that need escaping or checking.

use wide::u8x16;

/// A set of bytes: a range, which may wrap around from 255 to 0, and a few others.
#[derive(Clone, Copy)]
pub struct ByteSet<const N: usize> {
    first: u8,
    last: u8,
    others: [u8; N],
}

/// The bytes that COPY's text or CSV format may have to escape, or for which it may quote a value.
pub const SPECIAL_IN_COPY: ByteSet<3> = ByteSet::new(0, 0x1F, *b"\\,\"");

/// The bytes that a JSON string must escape, and those that may not be valid UTF-8.
pub const UNSAFE_IN_JSON: ByteSet<2> = ByteSet::new(0x80, 0x1F, *b"\\\"");

impl<const N: usize> ByteSet<N> {
    /// The bytes from `first` to `last`, and `others`.
    pub const fn new(first: u8, last: u8, others: [u8; N]) -> Self {
        Self { first, last, others }
    }

    /// Whether `text` has one of the bytes. It does not stop early, which is fastest for short texts that
    /// seldom have one.
    #[inline(always)]
    pub fn is_in(self, text: &[u8]) -> bool {
        let Some(last) = last_sixteen(text) else { return false };
        let mut found = self.mark(last);
        for chunk in text.as_chunks().0 {
            found |= self.mark(*chunk);
        }
        found.to_bitmask() != 0
    }

    /// The position of the first byte of `text` that is in the set.
    #[inline(always)]
    pub fn find(self, text: &[u8]) -> Option<usize> {
        for (nth, chunk) in text.as_chunks().0.iter().enumerate() {
            if let bits @ 1.. = self.mark(*chunk).to_bitmask() {
                return Some(16 * nth + bits.trailing_zeros() as usize);
            }
        }
        let rest = text.len() - text.len() % 16;
        let is_member = |byte: &u8| {
            byte.wrapping_sub(self.first) <= self.last.wrapping_sub(self.first)
                || self.others.contains(byte)
        };
        let has_one = self.mark(last_sixteen(text)?).to_bitmask() != 0;
        has_one.then(|| Some(rest + text[rest..].iter().position(is_member)?))?
    }

    #[inline(always)]
    fn mark(self, chunk: [u8; 16]) -> u8x16 {
        let bytes = u8x16::from(chunk);
        let offsets = bytes - u8x16::splat(self.first);
        let mut found =
            offsets.min(u8x16::splat(self.last.wrapping_sub(self.first))).simd_eq(offsets);
        for nth in 0..N {
            found |= bytes.simd_eq(u8x16::splat(self.others[nth]));
        }
        found
    }
}

/// The last 16 bytes. A shorter text is repeated to fill them. `None` for an empty text.
#[inline(always)]
fn last_sixteen(bytes: &[u8]) -> Option<[u8; 16]> {
    let join = |low: u64, high: u64| (u128::from(low) | u128::from(high) << 64).to_le_bytes();
    Some(match bytes.len() {
        16.. => *bytes.last_chunk()?,
        8.. => join(
            u64::from_le_bytes(*bytes.first_chunk()?),
            u64::from_le_bytes(*bytes.last_chunk()?),
        ),
        len => {
            let (first, last) = match bytes.first_chunk().zip(bytes.last_chunk()) {
                Some((first, last)) => (*first, *last),
                None => {
                    ([*bytes.first()?, bytes[len / 2], bytes[len - 1], bytes[0]], [bytes[0]; 4])
                }
            };
            let both =
                u64::from(u32::from_le_bytes(first)) | u64::from(u32::from_le_bytes(last)) << 32;
            join(both, both)
        }
    })
}

#[test]
fn each_byte_is_found_at_each_place_in_a_text_of_each_length() {
    for (len, byte) in (0..50).flat_map(|len| (0..=255).map(move |byte| (len, byte))) {
        for place in 0..len {
            let text: Vec<_> = (0..len).map(|nth| if nth == place { byte } else { b'a' }).collect();
            let is_member = !(0x20..0x80).contains(&byte) || b"\\\"".contains(&byte);
            assert_eq!(UNSAFE_IN_JSON.find(&text), is_member.then_some(place));
            assert_eq!(UNSAFE_IN_JSON.is_in(&text), is_member);
        }
    }
}
