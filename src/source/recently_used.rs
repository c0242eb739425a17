//! A small cache of what is costly to make again, such as a decoder in the middle of a file.

use std::{collections::VecDeque, sync::Mutex};

/// The values that were used last, up to a total weight.
pub struct RecentlyUsed<K, V> {
    /// Each with its weight. The most recently used is last.
    entries: Mutex<VecDeque<(K, V, usize)>>,
    max_weight: usize,
}

impl<K: PartialEq, V: Clone> RecentlyUsed<K, V> {
    /// The latest value is kept even if it weighs more than `max_weight`.
    pub fn new(max_weight: usize) -> Self {
        Self { entries: Mutex::default(), max_weight }
    }

    /// The kept value for `key`, or else the value and the weight that `make` gives. Other threads do not wait for `make`.
    pub fn get_or_make<E>(
        &self,
        key: K,
        make: impl FnOnce() -> Result<(V, usize), E>,
    ) -> Result<V, E> {
        let lock = || self.entries.lock().expect("no holder panics");
        let kept = lock()
            .iter()
            .rfind(|(own, ..)| *own == key)
            .map(|(_, value, weight)| (value.clone(), *weight));
        let (value, weight) = kept.map_or_else(make, Ok)?;
        let mut entries = lock();
        entries.retain(|(own, ..)| *own != key);
        let mut total = weight + entries.iter().map(|(.., weight)| weight).sum::<usize>();
        while let Some((.., oldest)) = entries.pop_front_if(|_| total > self.max_weight) {
            total -= oldest;
        }
        entries.push_back((key, value.clone(), weight));
        Ok(value)
    }
}
