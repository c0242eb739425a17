//! The tuples that a later change will update or delete.

use std::{
    collections,
    hash::{BuildHasherDefault, Hasher},
    hint, io,
    ops::Range,
};

use foldhash::HashMap;

use crate::base::{
    scratch::SpillingLog,
    types::{Locator, Tid},
};

/// The places get this share of `--memory`, and one place takes about this much in its map.
const PLACES_SHARE: u64 = 8;
const PLACE_MEMORY: u64 = 32;

/// The tuples get a quarter of what `--memory` has beyond this.
const OTHER_MEMORY: u64 = 64 << 20;

/// A tuple's room in memory is a multiple of this, so that a similar tuple can have it next.
const ROOM_STEP: usize = 16;

/// All tuples are forgotten when they take this much of `$TMPDIR`.
const MAX_LOG_LEN: u64 = 1 << 30;

#[derive(Clone, Copy)]
struct TuplePlace {
    start: u32,
    len: u16,
    is_in_log: bool,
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

/// The bytes of the tuples: in memory as far as they fit, and otherwise in `$TMPDIR`.
#[derive(Default)]
struct TupleStore {
    bytes: Vec<u8>,
    max_len: usize,
    /// For each size in steps, where `bytes` has unused rooms of that size.
    unused: Vec<Vec<u32>>,
    log: SpillingLog,
}

impl TupleStore {
    #[inline]
    fn add(&mut self, tuple: &[u8]) -> io::Result<TuplePlace> {
        let (steps, end) = (tuple.len().div_ceil(ROOM_STEP), self.bytes.len());
        let place = |start, is_in_log| TuplePlace { start, len: tuple.len() as u16, is_in_log };
        let place = match self.unused.get_mut(steps).and_then(Vec::pop) {
            Some(start) => place(start, false),
            None if end < self.max_len => {
                self.bytes.resize(end + steps * ROOM_STEP, 0);
                place(end as u32, false)
            }
            None => return Ok(place(self.log.append(tuple)?.start as u32, true)),
        };
        self.bytes[place.range()].copy_from_slice(tuple);
        Ok(place)
    }

    #[inline]
    fn free(&mut self, place: TuplePlace) {
        let steps = usize::from(place.len).div_ceil(ROOM_STEP);
        if !place.is_in_log {
            self.unused.resize_with(self.unused.len().max(steps + 1), Vec::new);
            self.unused[steps].push(place.start);
        }
    }

    #[inline]
    fn read_into(&self, place: TuplePlace, out: &mut Vec<u8>) -> io::Result<()> {
        let Range { start, end } = place.range();
        if place.is_in_log {
            return self.log.read_into(start as u64..end as u64, out);
        }
        out.extend_from_slice(&self.bytes[start..end]);
        Ok(())
    }
}

/// The latest tuple at some places. It forgets all of them if they become too many.
pub struct RememberedTuples {
    files: HashMap<Locator, TuplePlaces>,
    store: TupleStore,
    count: usize,
    max_count: usize,
}

impl RememberedTuples {
    /// `memory` is from `--memory`.
    pub fn new(memory: u64) -> Self {
        let max_len = (memory.saturating_sub(OTHER_MEMORY) / 4).clamp(1 << 20, 1 << 31) as usize;
        Self {
            files: HashMap::default(),
            store: TupleStore { max_len, ..TupleStore::default() },
            count: 0,
            max_count: (memory / PLACES_SHARE / PLACE_MEMORY) as usize,
        }
    }

    /// Forgets all tuples and files.
    pub fn clear(&mut self) {
        (self.files, self.count) = Default::default();
        self.store = TupleStore { max_len: self.store.max_len, ..TupleStore::default() };
    }

    /// Forgets a file and its tuples.
    pub fn forget(&mut self, file: Locator) {
        let places = self.files.remove(&file).unwrap_or_default();
        self.count -= places.len();
        places.into_values().for_each(|place| self.store.free(place));
    }

    /// Whether a tuple of the file has been asked for, and there is room for one more page of it.
    #[inline]
    pub fn has_room_for(&self, file: Locator) -> bool {
        self.count < self.max_count / 4 * 3 && self.files.contains_key(&file)
    }

    /// Brings tuples into the processor's cache. In a short loop, the cache misses overlap.
    pub fn expect(&self, tuples: &[(Locator, Tid)]) {
        let place = |(file, tid): &(Locator, Tid)| self.files.get(file)?.get(tid).copied();
        let places: Vec<_> = tuples.iter().filter_map(place).collect();
        for place in places.into_iter().filter(|place| !place.is_in_log) {
            let tuple = &self.store.bytes[place.range()];
            hint::black_box([tuple.first(), tuple.last()].map(|byte| byte.copied()));
        }
    }

    /// Replaces the tuple at `tid`. An empty `tuple` only forgets the earlier one.
    #[inline]
    pub fn set(&mut self, file: Locator, tid: Tid, tuple: &[u8]) -> io::Result<()> {
        if self.count > self.max_count || self.store.log.len() > MAX_LOG_LEN {
            self.clear();
        }
        let places = self.files.entry(file).or_default();
        self.count -= places.len();
        let earlier = match tuple {
            [] => places.remove(&tid),
            _ => places.insert(tid, self.store.add(tuple)?),
        };
        self.count += places.len();
        earlier.into_iter().for_each(|place| self.store.free(place));
        Ok(())
    }

    /// Appends the tuple at `tid` to `out`, and forgets it. Returns false if it is not known.
    #[inline]
    pub fn take(&mut self, file: Locator, tid: Tid, out: &mut Vec<u8>) -> io::Result<bool> {
        let Some(place) = self.files.entry(file).or_default().remove(&tid) else {
            return Ok(false);
        };
        self.count -= 1;
        self.store.free(place);
        self.store.read_into(place, out).map(|()| true)
    }
}
