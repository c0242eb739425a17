//! The tuples that a later change will update or delete.

use std::{
    collections,
    hash::{BuildHasherDefault, Hasher},
    hint, io, mem,
    ops::Range,
};

use foldhash::HashMap;

use super::{page_tuples::PageTuples, spilled::SpilledTuples};
use crate::base::{
    sort::Sort,
    types::{Locator, Tid},
};

/// The places get this share of `--memory`, and one place takes about this much in its map.
const PLACES_SHARE: u64 = 16;
const PLACE_MEMORY: u64 = 32;

/// The tuples get this share of `--memory`, and a quarter of what it has beyond `OTHER_MEMORY`.
const TUPLES_SHARE: u64 = 16;
const OTHER_MEMORY: u64 = 64 << 20;

/// The map of the tuples in `$TMPDIR` gets this share of `--memory`.
const SPILLED_SHARE: u64 = 8;

/// A tuple's room in memory is a multiple of this, so that a similar tuple can have it next.
const ROOM_STEP: usize = 16;

#[derive(Clone, Copy)]
struct TuplePlace {
    start: u32,
    len: u16,
}

impl TuplePlace {
    fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + usize::from(self.len)
    }
}

/// Hashes a [`Tid`] so that the tuples of a page lie together in the map. Otherwise each would cost a cache
/// miss.
#[derive(Default)]
struct NearbyHasher(u64);

impl Hasher for NearbyHasher {
    fn write_u32(&mut self, block: u32) {
        let mixed = u64::from(block).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        self.0 = mixed ^ mixed >> 32;
    }

    /// The map takes the place from the low bits, and tells neighbours apart by the top seven.
    fn write_u16(&mut self, lp: u16) {
        self.0 = self.0.wrapping_add(u64::from(lp) << 57 | u64::from(lp));
    }

    fn write(&mut self, _: &[u8]) {
        unreachable!("a Tid has no other fields")
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

type TuplePlaces = collections::HashMap<Tid, TuplePlace, BuildHasherDefault<NearbyHasher>>;

/// The bytes of the tuples that are in memory.
#[derive(Default)]
struct TupleStore {
    bytes: Vec<u8>,
    /// For each size in steps, where `bytes` has unused rooms of that size.
    unused: Vec<Vec<u32>>,
}

impl TupleStore {
    #[inline]
    fn add(&mut self, tuple: &[u8]) -> TuplePlace {
        let (steps, end) = (tuple.len().div_ceil(ROOM_STEP), self.bytes.len());
        let start = self.unused.get_mut(steps).and_then(Vec::pop).unwrap_or_else(|| {
            self.bytes.resize(end + steps * ROOM_STEP, 0);
            end as u32
        });
        let place = TuplePlace { start, len: tuple.len() as u16 };
        self.bytes[place.range()].copy_from_slice(tuple);
        place
    }

    #[inline]
    fn free(&mut self, place: TuplePlace) {
        let steps = usize::from(place.len).div_ceil(ROOM_STEP);
        self.unused.resize_with(self.unused.len().max(steps + 1), Vec::new);
        self.unused[steps].push(place.start);
    }
}

/// The latest tuple at some places: in memory as far as they fit, and otherwise in `$TMPDIR`.
pub struct RememberedTuples {
    files: HashMap<Locator, TuplePlaces>,
    store: TupleStore,
    /// A tuple in `files` hides the spilled tuple at its place.
    spilled: SpilledTuples,
    count: usize,
    max_count: usize,
    max_len: usize,
    memory: u64,
}

impl RememberedTuples {
    /// `memory` is from `--memory`.
    pub fn new(memory: u64) -> Self {
        let max_len = memory / TUPLES_SHARE + memory.saturating_sub(OTHER_MEMORY) / 4;
        Self {
            files: HashMap::default(),
            store: TupleStore::default(),
            spilled: SpilledTuples::new(memory / SPILLED_SHARE),
            count: 0,
            max_count: (memory / PLACES_SHARE / PLACE_MEMORY) as usize,
            max_len: max_len.min(1 << 31) as usize,
            memory,
        }
    }

    /// Forgets all tuples and files.
    pub fn clear(&mut self) {
        *self = Self::new(self.memory);
    }

    /// Forgets a file and its tuples.
    pub fn forget(&mut self, file: Locator) {
        let places = self.files.remove(&file).unwrap_or_default();
        self.count -= places.len();
        places.into_values().for_each(|place| self.store.free(place));
        self.spilled.forget(file);
    }

    /// Whether a tuple of the file has been asked for.
    #[inline]
    pub fn is_wanted(&self, file: Locator) -> bool {
        self.files.contains_key(&file)
    }

    /// Whether the tuples of one more page would be kept.
    #[inline]
    pub fn has_room(&self) -> bool {
        self.is_roomy() || self.spilled.has_room()
    }

    /// Whether a quarter of the memory is left for the tuples of the changes.
    #[inline]
    fn is_roomy(&self) -> bool {
        self.count < self.max_count / 4 * 3 && self.store.bytes.len() < self.max_len / 4 * 3
    }

    /// Brings tuples into the processor's cache. In a short loop, the cache misses overlap.
    pub fn expect(&self, tuples: &[(Locator, Tid)]) {
        let place = |(file, tid): &(Locator, Tid)| self.files.get(file)?.get(tid).copied();
        let places: Vec<_> = tuples.iter().filter_map(place).collect();
        for place in places {
            let tuple = &self.store.bytes[place.range()];
            hint::black_box([tuple.first(), tuple.last()].map(|byte| byte.copied()));
        }
    }

    /// Replaces the tuple at `tid`. An empty `tuple` makes it unknown.
    #[inline]
    pub fn set(&mut self, file: Locator, tid: Tid, tuple: &[u8]) -> io::Result<()> {
        if self.count > self.max_count || self.store.bytes.len() > self.max_len {
            self.spill()?;
        }
        match self.files.entry(file).or_default().insert(tid, self.store.add(tuple)) {
            Some(earlier) => self.store.free(earlier),
            None => self.count += 1,
        }
        Ok(())
    }

    /// Like [`Self::set`] for each tuple of `page`, where they are not needed soon.
    pub fn set_all(&mut self, page: PageTuples) -> io::Result<()> {
        if self.is_roomy() && self.spilled.is_empty() {
            return page.tuples().try_for_each(|(tid, tuple)| self.set(page.file, tid, tuple));
        }
        for (tid, _) in page.tuples() {
            self.remove(page.file, tid);
        }
        self.spilled.add(page)
    }

    /// Appends the tuple at `tid` to `out`. Returns false if it is not known. The place must be set before it is
    /// taken again.
    #[inline]
    pub fn take(&mut self, file: Locator, tid: Tid, out: &mut Vec<u8>) -> io::Result<bool> {
        let tuple = match self.remove(file, tid) {
            Some(place) => &self.store.bytes[place.range()],
            None => self.spilled.get(file, tid)?,
        };
        out.extend_from_slice(tuple);
        Ok(!tuple.is_empty())
    }

    /// Removes a tuple from memory. Its bytes stay until the next tuple is set.
    #[inline]
    fn remove(&mut self, file: Locator, tid: Tid) -> Option<TuplePlace> {
        let place = self.files.entry(file).or_default().remove(&tid)?;
        self.count -= 1;
        self.store.free(place);
        Some(place)
    }

    /// Moves all tuples from memory to `$TMPDIR`.
    #[cold]
    fn spill(&mut self) -> io::Result<()> {
        let mut packed = Vec::new();
        for (&file, places) in &mut self.files {
            let mut places: Vec<_> = mem::take(places).into_iter().collect();
            places.order_by_key(|(tid, _)| tid.block);
            for page in places.chunk_by(|(a, _), (b, _)| a.block == b.block) {
                packed.clear();
                for (tid, place) in page {
                    PageTuples::pack(&mut packed, tid.lp, &self.store.bytes[place.range()]);
                }
                self.spilled.add(PageTuples { file, block: page[0].0.block, packed: &packed })?;
            }
        }
        self.store.bytes.clear();
        (self.count, self.store.unused) = Default::default();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::types::Oid;

    /// Sets and takes tuples at random. Returns how many of the set tuples were asked for, and how many came back.
    fn asked_and_found(memory: u64, blocks: u32, max_tuple_len: usize) -> (usize, usize) {
        let (mut random, mut tuples) = (fastrand::Rng::with_seed(1), RememberedTuples::new(memory));
        let (mut expected, mut asked, mut found) = (HashMap::default(), 0, 0);
        for nth in 0..30_000_u32 {
            let file = Locator { relfilenode: Oid(random.u32(1..3)), ..Locator::default() };
            let tid = Tid { block: random.u32(..blocks), lp: random.u16(1..40) };
            let tuple = nth.to_le_bytes().repeat(random.usize(..max_tuple_len / 4));
            match random.u32(..3000) {
                0 => {
                    tuples.forget(file);
                    expected.retain(|&(own, _), _| own != file);
                }
                1..300 => {
                    let mut packed = Vec::new();
                    for lp in tid.lp..tid.lp + 3 {
                        PageTuples::pack(&mut packed, lp, &tuple);
                        expected.insert((file, Tid { lp, ..tid }), tuple.clone());
                    }
                    tuples.set_all(PageTuples { file, block: tid.block, packed: &packed }).unwrap();
                }
                300..1800 => {
                    tuples.set(file, tid, &tuple).unwrap();
                    expected.insert((file, tid), tuple);
                }
                _ => {
                    let Some(last) = expected.remove(&(file, tid)) else { continue };
                    let mut taken = Vec::new();
                    let is_known = tuples.take(file, tid, &mut taken).unwrap();
                    assert!(if is_known { taken == last } else { taken.is_empty() }, "step {nth}");
                    asked += usize::from(!last.is_empty());
                    found += usize::from(is_known);
                }
            }
        }
        (asked, found)
    }

    #[test]
    fn tuples_beyond_the_memory_come_back_from_the_disk() {
        let (asked, found) = asked_and_found(100 << 10, 60, 700);
        assert!(asked > 1000 && found == asked, "{found} of {asked}");
    }

    #[test]
    fn a_tuple_may_be_forgotten_but_an_older_one_never_stands_in_for_it() {
        for (memory, blocks, max_tuple_len) in [(8 << 10, 60, 100), (100 << 10, 5, 8000)] {
            let (asked, found) = asked_and_found(memory, blocks, max_tuple_len);
            assert!(0 < found && found < asked, "{found} of {asked}");
        }
    }
}
