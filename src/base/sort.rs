//! Stable sorting that is compiled only once.
//!
//! Each use of the standard library's sort compiles to about 10 kB of code, which adds up to seconds
//! of build time. These methods sort positions through a `&dyn` comparison instead. That is a little
//! slower, so code that sorts for each page or each row calls the standard sort.

use std::cmp::Ordering;

/// The stable sorts of a slice, for code that is not hot.
pub trait Sort<T> {
    /// As `sort_by`.
    fn order_by(&mut self, compare: impl Fn(&T, &T) -> Ordering);

    /// As `sort_by_key`.
    fn order_by_key<K: Ord>(&mut self, key: impl Fn(&T) -> K) {
        self.order_by(|a, b| key(a).cmp(&key(b)));
    }

    /// As `sort_by_cached_key`: `key` is called once for each item.
    fn order_by_cached_key<K: Ord>(&mut self, key: impl Fn(&T) -> K);

    /// As `sort`.
    fn order(&mut self)
    where
        T: Ord,
    {
        self.order_by(T::cmp);
    }
}

impl<T> Sort<T> for [T] {
    fn order_by(&mut self, compare: impl Fn(&T, &T) -> Ordering) {
        let sources = sorted_positions(self.len(), &|a, b| compare(&self[a], &self[b]));
        rearrange(sources, &mut |a, b| self.swap(a, b));
    }

    fn order_by_cached_key<K: Ord>(&mut self, key: impl Fn(&T) -> K) {
        let keys: Vec<_> = self.iter().map(key).collect();
        let sources = sorted_positions(self.len(), &|a, b| keys[a].cmp(&keys[b]));
        rearrange(sources, &mut |a, b| self.swap(a, b));
    }
}

#[inline(never)]
fn sorted_positions(len: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut positions: Vec<_> = (0..len).collect();
    positions.sort_by(|&a, &b| compare(a, b));
    positions
}

/// Brings the item at `sources[n]` to position `n`, one cycle of the permutation at a time.
#[inline(never)]
fn rearrange(mut sources: Vec<usize>, swap: &mut dyn FnMut(usize, usize)) {
    for start in 0..sources.len() {
        let mut position = start;
        loop {
            let source = std::mem::replace(&mut sources[position], position);
            if source == start {
                break;
            }
            swap(position, source);
            position = source;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equals_the_standard_stable_sort() {
        let mut random = fastrand::Rng::with_seed(1);
        for len in 0..200 {
            let mut expected: Vec<_> = (0..len).map(|nth| (random.u8(..20), nth)).collect();
            let (mut by_key, mut by_cached_key) = (expected.clone(), expected.clone());
            expected.sort_by_key(|item| item.0);
            by_key.order_by_key(|item| item.0);
            by_cached_key.order_by_cached_key(|item| item.0);
            assert_eq!([by_key, by_cached_key], [expected.clone(), expected]);
        }
    }
}
