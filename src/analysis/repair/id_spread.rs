//! Which part of the circle of 32-bit ids is in use, when no counter can be trusted to tell.

use std::collections::BTreeMap;

/// The ids are counted in buckets of about a million.
const BUCKET_BITS: u32 = 20;

/// Ids on this many pages are not garbage.
const SURE: u32 = 3;

/// An id that is no further than this from a sure one is not garbage either.
const MAX_DISTANCE: u32 = 16 << BUCKET_BITS;

#[derive(Clone, Copy)]
struct IdBucket {
    first: u32,
    last: u32,
    pages: u32,
    last_page: u32,
}

/// The xids or the multixacts that were seen.
#[derive(Clone, Default)]
pub struct IdSpread(BTreeMap<u32, IdBucket>);

/// The ids from `oldest` to `newest`, which may wrap around.
#[derive(Clone, Copy)]
pub struct IdSpan {
    pub oldest: u32,
    pub newest: u32,
}

impl IdSpan {
    /// Whether `id` is one of them.
    pub fn contains(self, id: u32) -> bool {
        id.wrapping_sub(self.oldest) <= self.newest.wrapping_sub(self.oldest)
    }
}

impl IdSpread {
    /// Adds an id that is known not to be garbage.
    pub fn add_sure(&mut self, id: u32) {
        self.add(id, 0, true);
    }

    /// Adds an id from the page `block`.
    #[inline]
    pub fn add(&mut self, id: u32, block: u32, is_sure: bool) {
        let bucket = self.0.entry(id >> BUCKET_BITS).or_insert(IdBucket {
            first: id,
            last: id,
            pages: 1,
            last_page: block,
        });
        let pages =
            if is_sure { SURE } else { bucket.pages + u32::from(bucket.last_page != block) };
        *bucket = IdBucket {
            first: bucket.first.min(id),
            last: bucket.last.max(id),
            pages: pages.min(SURE),
            last_page: block,
        };
    }

    /// Adds the ids of other pages.
    pub fn merge(&mut self, other: Self) {
        for (number, more) in other.0 {
            let merge = |own: &mut IdBucket| {
                *own = IdBucket {
                    first: own.first.min(more.first),
                    last: own.last.max(more.last),
                    pages: (own.pages + more.pages).min(SURE),
                    ..more
                }
            };
            self.0.entry(number).and_modify(merge).or_insert(more);
        }
    }

    /// The shortest part of the circle that has all the ids which are not garbage. `None` if there is no id.
    pub fn span(&self) -> Option<IdSpan> {
        let (mut real, mut doubtful): (Vec<IdBucket>, Vec<IdBucket>) =
            self.0.values().partition(|bucket| bucket.pages >= SURE);
        if real.is_empty() {
            real = std::mem::take(&mut doubtful);
        }
        let mut next = 0;
        while let Some(&known) = real.get(next) {
            let distance = |other: &IdBucket| {
                other.first.wrapping_sub(known.last).min(known.first.wrapping_sub(other.last))
            };
            real.extend(doubtful.extract_if(.., |other| distance(other) <= MAX_DISTANCE));
            next += 1;
        }
        real.sort_unstable_by_key(|bucket| bucket.first);
        let neighbours = real.iter().zip(real.iter().cycle().skip(1));
        let (before, after) = neighbours
            .max_by_key(|(before, after)| after.first.wrapping_sub(before.last).wrapping_sub(1))?;
        Some(IdSpan { oldest: after.first, newest: before.last })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn span_of(sure: &[u32], doubtful: &[u32]) -> (u32, u32) {
        let mut spread = IdSpread::default();
        sure.iter().for_each(|&id| spread.add_sure(id));
        doubtful.iter().for_each(|&id| spread.add(id, 0, false));
        spread.span().map(|span| (span.oldest, span.newest)).unwrap()
    }

    #[test]
    fn the_span_wraps_around_and_leaves_out_garbage() {
        assert_eq!(span_of(&[700, 900], &[]), (700, 900));
        assert_eq!(span_of(&[4_000_000_000, 5_000_000], &[]), (4_000_000_000, 5_000_000));
        assert_eq!(span_of(&[700], &[3_000_000, 1_000_000_000]), (700, 3_000_000));
        assert_eq!(span_of(&[], &[1_000_000_000]), (1_000_000_000, 1_000_000_000));
    }
}
