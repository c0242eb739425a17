//! Finds the rows that only one side has, and pairs them by key, within a limit on memory.

use std::io;

use crate::base::{scratch::SpillingLog, spilling_sort::SpillingSort};

/// An entry of a sort is a hash, then the side, and then this many bits for the row's place in the log.
const PLACE_BITS: u32 = 47;
const HASH_SHIFT: u32 = PLACE_BITS + 1;
/// Each row in the log starts with the hash of its key and its length.
const HEAD_LEN: u64 = 24;
/// Stands for the place of a row that a side does not have.
const NO_ROW: u64 = u64::MAX;

/// Rows of both sides that may differ. Side 0 is here, and side 1 is there.
pub(super) struct RowMatcher {
    rows: SpillingLog,
    by_row: SpillingSort,
    memory: u64,
}

#[derive(Clone, Copy)]
struct SortEntry {
    hash: u128,
    side: usize,
    place: u64,
}

impl SortEntry {
    fn pack(self) -> u128 {
        self.hash << HASH_SHIFT | (self.side as u128) << PLACE_BITS | u128::from(self.place)
    }

    fn unpack(number: u128) -> Self {
        Self {
            hash: number >> HASH_SHIFT,
            side: (number >> PLACE_BITS) as usize & 1,
            place: number as u64 & ((1 << PLACE_BITS) - 1),
        }
    }
}

/// Calls `visit` with each number in order, and then once with `None`.
fn visit_sorted<E: From<io::Error>>(
    sort: SpillingSort,
    mut visit: impl FnMut(Option<u128>) -> Result<(), E>,
) -> Result<(), E> {
    let mut outcome = Ok(());
    sort.visit(&mut |number| {
        outcome = visit(Some(number));
        outcome.is_ok()
    })?;
    outcome.and_then(|()| visit(None))
}

/// The hash of the key and the length of the row at `place`.
fn head(rows: &SpillingLog, place: u64) -> io::Result<(u128, u64)> {
    let bytes = rows.read(place..place + HEAD_LEN)?;
    let (hash, len) = bytes.split_at(size_of::<u128>());
    Ok((
        u128::from_le_bytes(hash.try_into().expect("16 bytes")),
        u64::from_le_bytes(len.try_into().expect("8 bytes")),
    ))
}

impl RowMatcher {
    /// A matcher without rows, which stays within `memory` bytes.
    pub fn new(memory: u64) -> Self {
        let memory = memory / 8;
        Self {
            rows: SpillingLog::keeping(memory as usize),
            by_row: SpillingSort::new(memory),
            memory,
        }
    }

    /// Without a key, `key_hash` is the hash of the row.
    pub fn add(&mut self, side: usize, hash: u128, key_hash: u128, row: &[u8]) -> io::Result<()> {
        let place = self.rows.len();
        for part in [&key_hash.to_le_bytes()[..], &(row.len() as u64).to_le_bytes(), row] {
            self.rows.append(part)?;
        }
        self.by_row.extend(&[SortEntry { hash, side, place }.pack()])
    }

    /// Calls `visit` with the row here and the row there, for each difference, in physical order.
    pub fn visit<E: From<io::Error>>(
        self,
        mut visit: impl FnMut([Option<Vec<u8>>; 2]) -> Result<(), E>,
    ) -> Result<(), E> {
        let Self { rows, by_row, memory } = self;
        let by_key = drop_equal_rows(by_row, &rows, memory)?;
        let read = |place: u64| {
            let row = |place| rows.read(place + HEAD_LEN..place + HEAD_LEN + head(&rows, place)?.1);
            (place != NO_ROW).then(|| row(place)).transpose()
        };
        visit_sorted(pair_by_key(by_key, memory)?, |places| match places {
            Some(places) => visit([read((places >> 64) as u64)?, read(places as u64)?]),
            None => Ok(()),
        })
    }
}

/// Keeps each row as many times as one side has it more often than the other. The result is sorted by key.
fn drop_equal_rows(
    by_row: SpillingSort,
    rows: &SpillingLog,
    memory: u64,
) -> io::Result<SpillingSort> {
    let (mut by_key, mut group) = (SpillingSort::new(memory), None::<(SortEntry, [u64; 2])>);
    visit_sorted::<io::Error>(by_row, |number| {
        let next = number.map(SortEntry::unpack);
        let ended = group.take_if(|(first, _)| next.is_none_or(|next| next.hash != first.hash));
        if let Some((SortEntry { place, .. }, [here, there])) =
            ended.filter(|(_, [here, there])| here != there)
        {
            let surplus =
                SortEntry { hash: head(rows, place)?.0, side: (there > here).into(), place };
            (0..here.abs_diff(there)).try_for_each(|_| by_key.extend(&[surplus.pack()]))?;
        }
        next.into_iter().for_each(|next| group.get_or_insert((next, [0; 2])).1[next.side] += 1);
        Ok(())
    })?;
    Ok(by_key)
}

/// The result has the place of the row here in its high half, and of the row there in its low half.
fn pair_by_key(by_key: SpillingSort, memory: u64) -> io::Result<SpillingSort> {
    let (mut pairs, mut waiting) = (SpillingSort::new(memory), None::<SortEntry>);
    let mut add =
        |here: u64, there: u64| pairs.extend(&[u128::from(here) << 64 | u128::from(there)]);
    visit_sorted(by_key, |number| {
        let next = number.map(SortEntry::unpack);
        match (waiting.take(), next) {
            (Some(here), Some(there)) if here.hash == there.hash && there.side == 1 => {
                return add(here.place, there.place);
            }
            (Some(here), _) => add(here.place, NO_ROW)?,
            (None, _) => {}
        }
        waiting = next.filter(|next| next.side == 0);
        next.filter(|next| next.side == 1).map_or(Ok(()), |there| add(NO_ROW, there.place))
    })?;
    Ok(pairs)
}
