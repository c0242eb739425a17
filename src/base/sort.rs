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
        if self.len() < 2 {
            return;
        }
        let sources = sorted_positions(self.len(), &|a, b| compare(&self[a], &self[b]));
        rearrange(sources, &mut |a, b| self.swap(a, b));
    }

    fn order_by_cached_key<K: Ord>(&mut self, key: impl Fn(&T) -> K) {
        let keys: Vec<_> = self.iter().map(key).collect();
        let sources = sorted_positions(self.len(), &|a, b| keys[a].cmp(&keys[b]));
        rearrange(sources, &mut |a, b| self.swap(a, b));
    }
}

/// The values of each key, in order of the keys. Values keep their order. This compiles to much less
/// code than a `BTreeMap` does.
pub fn grouped<K: Ord, V>(pairs: impl Iterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let mut pairs: Vec<_> = pairs.collect();
    pairs.order_by(|a, b| a.0.cmp(&b.0));
    let mut groups: Vec<(K, Vec<V>)> = Vec::new();
    for (key, value) in pairs {
        match groups.last_mut() {
            Some((last, values)) if *last == key => values.push(value),
            _ => groups.push((key, vec![value])),
        }
    }
    groups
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
    fn groups_are_in_order_of_their_keys() {
        let groups = grouped([(2, 'z'), (1, 'b'), (2, 'a')].into_iter());
        assert_eq!(groups, [(1, vec!['b']), (2, vec!['z', 'a'])]);
    }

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
