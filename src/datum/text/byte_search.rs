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

    /// Whether `text` has one of the bytes. It stops early only in a long text, which is fastest for short texts
    /// that seldom have one.
    #[inline(always)]
    pub fn is_in(self, mut text: &[u8]) -> bool {
        let Some(last) = last_sixteen(text) else { return false };
        while let Some((part, rest)) = text.split_first_chunk::<128>() {
            if self.mark_chunks(part).to_bitmask() != 0 {
                return true;
            }
            text = rest;
        }
        (self.mark(last) | self.mark_chunks(text)).to_bitmask() != 0
    }

    /// Appends `text`, with the two bytes that `escape` gives in place of each byte in the set.
    #[inline(always)]
    pub fn escape(self, mut text: &[u8], escape: impl Fn(u8) -> [u8; 2], out: &mut Vec<u8>) {
        const PART_LEN: usize = 64;
        while let Some(position) = self.find(text) {
            out.extend_from_slice(&text[..position]);
            // Such bytes often come close together, as the quotes in JSON do. The runs between them are copied
            // with a fixed length, and the next run overwrites the excess.
            let part;
            (part, text) = text[position..].split_at(PART_LEN.min(text.len() - position));
            let (mut padded, mut escaped) = ([0; 2 * PART_LEN], [0; 3 * PART_LEN]);
            padded[..part.len()].copy_from_slice(part);
            let mut members =
                self.positions(&padded[..PART_LEN]) & u64::MAX >> (PART_LEN - part.len());
            let mut count = 0;
            while members != 0 {
                let place = members.trailing_zeros() as usize;
                let target = &mut escaped[(place + count) % (2 * PART_LEN)..][..PART_LEN + 1];
                target[1..].copy_from_slice(&padded[place..][..PART_LEN]);
                target[..2].copy_from_slice(&escape(padded[place]));
                (members, count) = (members & (members - 1), count + 1);
            }
            out.extend_from_slice(&escaped[..part.len() + count]);
        }
        out.extend_from_slice(text);
    }

    /// A bit for each of up to 64 bytes, which is set if the byte is in the set. Their number is a multiple of 16.
    #[inline(always)]
    fn positions(self, bytes: &[u8]) -> u64 {
        let add = |bits, chunk: &[u8; 16]| bits << 16 | u64::from(self.mark(*chunk).to_bitmask());
        bytes.as_chunks().0.iter().rfold(0, add)
    }

    /// The position of the first byte of `text` that is in the set.
    #[inline(always)]
    pub fn find(self, text: &[u8]) -> Option<usize> {
        let has_none = |part: &&[u8; 64]| self.mark_chunks(*part).to_bitmask() == 0;
        let skipped = 64 * text.as_chunks().0.iter().take_while(has_none).count();
        for (nth, chunk) in text[skipped..].as_chunks().0.iter().enumerate() {
            if let bits @ 1.. = self.mark(*chunk).to_bitmask() {
                return Some(skipped + 16 * nth + bits.trailing_zeros() as usize);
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

    /// The marks of all the whole chunks of 16 bytes, on top of each other. `fold` would not be inlined.
    #[inline(always)]
    fn mark_chunks(self, bytes: &[u8]) -> u8x16 {
        let mut found = u8x16::ZERO;
        for chunk in bytes.as_chunks().0 {
            found |= self.mark(*chunk);
        }
        found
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
    for (len, byte) in
        (0..50).chain([64, 150, 300]).flat_map(|len| (0..=255).map(move |byte| (len, byte)))
    {
        for place in 0..len {
            let text: Vec<_> = (0..len).map(|nth| if nth == place { byte } else { b'a' }).collect();
            let is_member = !(0x20..0x80).contains(&byte) || b"\\\"".contains(&byte);
            assert_eq!(UNSAFE_IN_JSON.find(&text), is_member.then_some(place));
            assert_eq!(UNSAFE_IN_JSON.is_in(&text), is_member);
        }
    }
}

#[test]
fn escaping_equals_a_loop_over_the_bytes() {
    let mut random = fastrand::Rng::with_seed(1);
    for (len, rarity) in (0..300).flat_map(|len| [1, 2, 8, 100].map(|rarity| (len, rarity))) {
        let byte = |_| if random.u8(..rarity) == 0 { random.u8(..2) } else { random.u8(2..) };
        let (text, mut escaped): (Vec<_>, _) = ((0..len).map(byte).collect(), Vec::new());
        ByteSet::new(0, 1, []).escape(&text, |byte| [b'^', b'0' + byte], &mut escaped);
        let plain = |&byte: &u8| if byte < 2 { vec![b'^', b'0' + byte] } else { vec![byte] };
        assert_eq!(escaped, text.iter().flat_map(plain).collect::<Vec<_>>());
    }
}
