//! GIN's heap TIDs: posting lists, and the pages of posting trees.

use std::ops::Range;

use serde::Serialize;
use wide::u8x16;

use crate::{
    base::{
        finding::{Defect, defect},
        types::{BlockNumber, OffsetNumber, Tid},
    },
    format::{
        decode::{Leaf, Reader, Trace, leaf_at},
        page::{BLOCK_SIZE, HEADER_LEN, MAXALIGN, Page},
    },
};

/// Where the contents of a posting tree's page start, after its right bound.
pub const DATA_START: usize = HEADER_LEN + MAXALIGN;
/// `GinDataPageMaxDataSize`.
pub const DATA_CAPACITY: usize = BLOCK_SIZE - DATA_START - MAXALIGN;
/// The size of `first` and `nbytes` in a `GinPostingList`.
pub const SEGMENT_HEADER_LEN: usize = Tid::LEN + 2;

/// `MaxHeapTuplesPerPageBits`: the low bits of a [`PackedTid`] that hold the line pointer.
const LP_BITS: u32 = 11;

/// A TID as one number, which sorts as the TID does. A posting list stores the differences.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct PackedTid(pub u64);

impl From<Tid> for PackedTid {
    #[inline]
    fn from(tid: Tid) -> Self {
        Self(u64::from(tid.block) << LP_BITS | u64::from(tid.lp.min((1 << LP_BITS) - 1)))
    }
}

impl PackedTid {
    /// The block and the line pointer.
    #[inline]
    pub fn tid(self) -> Tid {
        Tid {
            block: (self.0 >> LP_BITS) as BlockNumber,
            lp: self.0 as OffsetNumber & ((1 << LP_BITS) - 1),
        }
    }

    /// The bytes that this TID takes in a posting list, if it follows `previous`.
    #[inline]
    pub fn len_after(self, previous: Self) -> usize {
        (self.0.wrapping_sub(previous.0) | 1).ilog2() as usize / 7 + 1
    }
}

/// `GinPostingList`: a first TID, and then the difference to each next TID. A difference has seven
/// bits in each byte, lowest first, and the high bit is set in all its bytes but the last.
#[derive(Clone, Copy)]
pub struct PostingSegment<'a> {
    pub first: Tid,
    pub bytes: &'a [u8],
}

impl<'a> PostingSegment<'a> {
    /// Reads the segment at the reader's position, and its padding.
    #[inline(always)]
    pub fn read(r: &mut Reader<'a, impl Trace>) -> Result<Self, Defect> {
        let (first, nbytes) = (r.field("first")?, usize::from(r.field::<u16>("nbytes")?));
        let bytes = r.bytes("posting list", nbytes)?;
        r.bytes("padding", nbytes % 2)?;
        Ok(Self { first, bytes })
    }

    /// The segment that `bytes` start with, and the bytes after it. `None` if it is cut short.
    #[inline(always)]
    pub fn split_off(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let r = &mut Reader::new(bytes);
        Some((Self::read(r).ok()?, r.remaining()))
    }

    /// `SizeOfGinPostingList`.
    pub fn stored_len(&self) -> usize {
        SEGMENT_HEADER_LEN + self.bytes.len().next_multiple_of(2)
    }

    /// The stored form of a segment that has `first` and then the ascending TIDs in `rest`.
    pub fn encode(first: Tid, rest: impl IntoIterator<Item = Tid>) -> Vec<u8> {
        let (mut bytes, mut previous) = (Vec::new(), PackedTid::from(first));
        for tid in rest.into_iter().map(PackedTid::from) {
            let (step, len) = (tid.0.wrapping_sub(previous.0), tid.len_after(previous));
            let more = |nth| if nth + 1 < len { 0x80 } else { 0 };
            bytes.extend((0..len).map(|nth| (step >> (7 * nth)) as u8 & 0x7F | more(nth)));
            previous = tid;
        }
        let nbytes = (bytes.len() as u16).to_le_bytes();
        bytes.resize(bytes.len().next_multiple_of(2), 0);
        [&first.to_bytes()[..], &nbytes, &bytes].concat()
    }
}

/// Room for the TIDs of any list that fits in a page.
pub type TidBuffer = [PackedTid; BLOCK_SIZE];

/// A run of heap TIDs in ascending order.
#[derive(Clone, Copy)]
pub enum Postings<'a> {
    Compressed(PostingSegment<'a>),
    /// An array of `ItemPointerData`, as before PostgreSQL 9.4. `pg_upgrade` keeps those.
    Plain(&'a [u8]),
}

impl Postings<'_> {
    /// Calls `visit` with each TID, and with the number of bytes that it takes. Returns false if
    /// the last difference is cut short, or one is longer than any TID needs.
    #[inline(always)]
    pub fn for_each(self, mut visit: impl FnMut(PackedTid, usize)) -> bool {
        let PostingSegment { first, bytes } = match self {
            Self::Compressed(segment) => segment,
            Self::Plain(bytes) => {
                for tid in bytes.chunks_exact(Tid::LEN) {
                    visit(Tid::from_le(tid).into(), Tid::LEN);
                }
                return true;
            }
        };
        let (mut tid, mut len) = (PackedTid::from(first), 0);
        visit(tid, Tid::LEN);
        for &byte in bytes {
            tid.0 += u64::from(byte & 0x7F) << (7 * len);
            len += 1;
            if byte < 0x80 {
                visit(tid, std::mem::take(&mut len));
            } else if len == 7 {
                return false;
            }
        }
        len == 0
    }

    /// A faster [`Self::for_each`], which has no branch that depends on the lengths of the differences.
    /// Returns the TIDs, and whether each is higher than the one before. `None` where that function
    /// returns false.
    #[inline(always)]
    pub fn decode(self, buffer: &mut TidBuffer) -> Option<(&[PackedTid], bool)> {
        let mut count = 0;
        let Self::Compressed(PostingSegment { first, bytes }) = self else {
            self.for_each(|tid, _| (buffer[count % BLOCK_SIZE], count) = (tid, count + 1));
            return buffer
                .get(..count)
                .map(|tids| (tids, tids.is_sorted_by(|low, high| low < high)));
        };
        let (mut tid, mut scale, mut scales) = (PackedTid::from(first), 1_u64, 0);
        (buffer[0], count) = (tid, 1);
        for &byte in bytes {
            let is_last = byte < 0x80;
            tid.0 = tid.0.wrapping_add(u64::from(byte & 0x7F).wrapping_mul(scale));
            buffer[count % BLOCK_SIZE] = tid;
            count += usize::from(is_last);
            scale = std::hint::select_unpredictable(is_last, 1, scale << 7);
            scales |= scale;
        }
        let tids = buffer.get(..count).filter(|_| scale == 1 && scales < 1 << (7 * 7))?;
        // A difference of zero ends with a byte of zero.
        Some((tids, !bytes.contains(&0) || tids.is_sorted_by(|low, high| low < high)))
    }

    /// The number of TIDs and the highest, from eight bytes at a time. `None` unless the list is sound
    /// and ascending, and no difference takes more than four bytes.
    #[inline(always)]
    pub fn count_and_last(self) -> Option<(usize, PackedTid)> {
        const HIGH_BITS: u64 = 0x8080_8080_8080_8080;
        const EVEN_BYTES: u64 = 0x00FF_00FF_00FF_00FF;
        let Self::Compressed(PostingSegment { first, bytes }) = self else { return None };
        if bytes.is_empty() {
            return Some((1, first.into()));
        }
        let sum_bytes = |word: u64| {
            ((word & EVEN_BYTES) + (word >> 8 & EVEN_BYTES)).wrapping_mul(0x0001_0001_0001_0001)
                >> 48
        };
        let (words, rest) = bytes.as_chunks();
        let rest = rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        let (mut last, mut goes_on_count, mut before, mut too_long) =
            (PackedTid::from(first), 0, 0, 0);
        for word in words.iter().copied().map(u64::from_le_bytes).chain((rest != 0).then_some(rest))
        {
            let (goes_on, mut is_later) = (word & HIGH_BITS, HIGH_BITS);
            last.0 += sum_bytes(word & !HIGH_BITS);
            // `is_later` marks the bytes that have at least `place` bytes of their difference before them.
            for place in 1..4 {
                is_later &= goes_on << (8 * place) | before >> (64 - 8 * place);
                let weight = (1 << (7 * place)) - (1 << (7 * (place - 1)));
                last.0 += weight * sum_bytes(word & (is_later - (is_later >> 7)));
            }
            (before, too_long) = (goes_on, too_long | is_later & goes_on);
            goes_on_count += (goes_on >> 7).wrapping_mul(HIGH_BITS >> 7) >> 56;
        }
        let is_sound =
            too_long == 0 && bytes.last() < Some(&0x80) && memchr::memchr(0, bytes).is_none();
        is_sound.then(|| (1 + bytes.len() - goes_on_count as usize, last))
    }

    /// The number of TIDs that [`Self::count_and_last`] gives, from 16 bytes at a time.
    #[inline(always)]
    pub fn count(self) -> Option<usize> {
        let Self::Compressed(PostingSegment { bytes, .. }) = self else { return None };
        let Some(last) = bytes.last_chunk::<16>() else { return Some(self.count_and_last()?.0) };
        let (chunks, rest) = bytes.as_chunks();
        let (mut lowest, mut before, mut too_long, mut goes_on_count) =
            (u8x16::from(*last), 0, 0, 0);
        // `goes_on` has a bit for each byte that is not the last of its difference.
        let mut add = |goes_on: u32| {
            let both = goes_on << 16 | std::mem::replace(&mut before, goes_on);
            too_long |= both & both >> 1 & both >> 2 & both >> 3;
            goes_on_count += goes_on.count_ones() as usize;
        };
        for &chunk in chunks {
            lowest = lowest.min(chunk.into());
            add(u8x16::from(chunk).to_bitmask());
        }
        add(u8x16::from(*last).to_bitmask() >> (16 - rest.len()));
        let has_zero = lowest.simd_eq(u8x16::ZERO).to_bitmask() != 0;
        (too_long == 0 && last[15] < 0x80 && !has_zero).then(|| 1 + bytes.len() - goes_on_count)
    }

    /// The lowest TID, unless there is none.
    pub fn first(self) -> Option<Tid> {
        match self {
            Self::Compressed(segment) => Some(segment.first),
            Self::Plain(bytes) => bytes.get(..Tid::LEN).map(Tid::from_le),
        }
    }

    /// All the TIDs.
    #[cfg(test)]
    pub fn to_vec(self) -> Vec<Tid> {
        let mut tids = Vec::new();
        self.for_each(|tid, _| tids.push(tid.tid()));
        tids
    }
}

/// `PostingItem`: a downlink in a posting tree.
#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PostingItem {
    pub child_blkno: BlockNumber,
    /// The highest TID that the child may have. It has no meaning in a page's last item.
    pub key: Tid,
}

impl PostingItem {
    pub const LEN: usize = 10;

    /// `bytes` must have [`Self::LEN`] bytes. The block number has its high half first.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self { child_blkno: leaf_at::<u32>(bytes, 0).rotate_left(16), key: leaf_at(bytes, 4) }
    }
}

/// A page of a posting tree.
#[derive(Clone, Copy)]
pub struct PostingPage<'a> {
    /// The highest TID that the page may have. It has no meaning in the last page of a level.
    pub right_bound: Tid,
    /// The downlinks or the TIDs, which start at [`DATA_START`].
    pub data: &'a [u8],
    is_compressed: bool,
}

impl<'a> PostingPage<'a> {
    /// The page with these fields in its special space.
    #[inline]
    pub(super) fn of(
        page: &Page<'a>,
        maxoff: OffsetNumber,
        is_leaf: bool,
        is_compressed: bool,
    ) -> Result<Self, Defect> {
        // Pages from before PostgreSQL 9.4 do not keep `pd_lower` up to date.
        let (field, value, len) = match (is_compressed, usize::from(maxoff)) {
            (true, _) => ("pd_lower", page.gap().start, page.gap().start.wrapping_sub(DATA_START)),
            (false, count) if is_leaf => ("maxoff", count, count * Tid::LEN),
            (false, count) => ("maxoff", count, count * PostingItem::LEN),
        };
        if len > DATA_CAPACITY {
            return Err(defect!(
                IndexTupleInvalid,
                "{field} is {value}, which is impossible in a page of a posting tree"
            ));
        }
        let data = &page.bytes[DATA_START..][..len];
        Ok(Self { right_bound: leaf_at(page.bytes, HEADER_LEN), data, is_compressed })
    }

    /// The downlinks of an internal page.
    pub fn downlinks(&self) -> impl ExactSizeIterator<Item = PostingItem> + use<'a> {
        self.data.chunks_exact(PostingItem::LEN).map(PostingItem::from_bytes)
    }

    /// The lists of a leaf, each with its byte range in the page. Ends after an error.
    #[inline]
    pub fn lists(
        &self,
    ) -> impl Iterator<Item = Result<(Range<usize>, Postings<'a>), Defect>> + use<'a> {
        let Self { data: mut rest, is_compressed, .. } = *self;
        let end = DATA_START + rest.len();
        std::iter::from_fn(move || {
            let bytes = Some(std::mem::take(&mut rest)).filter(|bytes| !bytes.is_empty())?;
            let start = end - bytes.len();
            if !is_compressed {
                return Some(Ok((start..end, Postings::Plain(bytes))));
            }
            let Some((segment, after)) = PostingSegment::split_off(bytes) else {
                return Some(Err(defect!(
                    IndexTupleInvalid,
                    "the posting list at byte {start} does not end before pd_lower ({end})"
                )));
            };
            rest = after;
            Some(Ok((start..end - after.len(), Postings::Compressed(segment))))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_decoders_give_the_same_tids() {
        let (mut random, mut verdicts) = (fastrand::Rng::with_seed(1), [0; 3]);
        let buffer = &mut [PackedTid::default(); BLOCK_SIZE];
        for _ in 0..5000 {
            let (high_bits, len) = (random.u8(..), random.usize(..40));
            let byte = |_| random.u8(..0x80) | if random.u8(..) < high_bits { 0x80 } else { 0 };
            let bytes: Vec<_> = (0..len).map(byte).collect();
            let segment =
                PostingSegment { first: Tid { block: random.u32(..), lp: 1 }, bytes: &bytes };
            for postings in [Postings::Compressed(segment), Postings::Plain(&bytes)] {
                let mut tids = Vec::new();
                let is_whole = postings.for_each(|tid, _| tids.push(tid));
                let expected = (&tids[..], tids.is_sorted_by(|low, high| low < high));
                assert_eq!(postings.decode(buffer), is_whole.then_some(expected), "{bytes:?}");
                let outline = postings.count_and_last();
                assert_eq!(postings.count(), outline.map(|(count, _)| count), "{bytes:?}");
                if let Some((count, last)) = outline {
                    assert!(is_whole && expected.1, "{bytes:?}");
                    assert_eq!((count, Some(&last)), (tids.len(), tids.last()), "{bytes:?}");
                }
                verdicts[usize::from(is_whole) + usize::from(outline.is_some())] += 1;
            }
        }
        assert!(verdicts.iter().all(|&count| count > 500), "{verdicts:?}");
    }
}
