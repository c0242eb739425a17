//! An index's columns: their order, and the table's columns that they copy.

use std::{cmp::Ordering, hash::BuildHasher};

use foldhash::fast::FixedState;

use super::values::StoredValues;
use crate::{
    base::finding::{Code, Defect, defect},
    cluster::{Column, DatabaseEntry, KeyFacts, Relation},
    datum::{Columns, TypeStorage, ValueOrder, Varlena},
    format::{
        decode::leaf_at,
        index::{TupleInfo, btree::BtreeTuple},
        page::MAXALIGN,
    },
};

/// Any odd number with bits all over.
const SPREAD: u64 = 0x9E37_79B9_7F4A_7C15;

struct IndexColumn<'a> {
    storage: TypeStorage,
    /// `None` for an INCLUDE column.
    key: Option<(KeyFacts, Option<ValueOrder>)>,
    /// Its place in the table, unless it is an expression.
    source: Option<(usize, &'a Column)>,
    /// Whether it has the same bytes there.
    is_copy: bool,
}

pub struct KeyColumns<'a> {
    columns: Vec<IndexColumn<'a>>,
    key_count: usize,
    /// The sources of those that are copies.
    copied: Vec<(usize, &'a Column)>,
}

impl<'a> KeyColumns<'a> {
    pub fn new(
        index: &Relation,
        own: Option<&[Column]>,
        table: Option<&'a [Column]>,
        database: Option<&DatabaseEntry>,
    ) -> Option<Self> {
        let facts = index.index.as_ref()?;
        let own = own.filter(|own| {
            own.len() == facts.indkey.len() && (1..=own.len()).contains(&facts.keys.len())
        })?;
        let is_bytewise = database.is_some_and(|database| database.sorts_bytewise);
        let describe = |(nth, (column, &attnum)): (usize, (&Column, &i16))| {
            let place = usize::try_from(attnum).ok().and_then(|attnum| attnum.checked_sub(1));
            let source = place.and_then(|place| Some((place, table?.get(place)?)));
            let order = |key: &KeyFacts| {
                ValueOrder::of(key.indclass, column.atttypid, key.indcollation, is_bytewise)
            };
            IndexColumn {
                storage: column.storage,
                key: facts.keys.get(nth).map(|key| (*key, order(key))),
                is_copy: source.is_some_and(|(_, source)| {
                    (source.atttypid, source.storage) == (column.atttypid, column.storage)
                }),
                source,
            }
        };
        let columns: Vec<_> = own.iter().zip(&facts.indkey).enumerate().map(describe).collect();
        let copied = columns.iter().filter_map(|column| column.source.filter(|_| column.is_copy));
        Some(Self { copied: copied.collect(), columns, key_count: facts.keys.len() })
    }

    pub fn knows_order(&self) -> bool {
        self.columns.iter().all(|column| column.key.is_none_or(|(_, order)| order.is_some()))
    }

    pub fn has_plain_key(&self) -> bool {
        self.columns[0].source.is_some()
    }

    /// Whether a row's first key is null.
    pub fn is_null_in(&self, values: &StoredValues) -> bool {
        self.columns[0].source.is_some_and(|(place, column)| values.get(place, column).is_none())
    }

    /// Of the columns that are copies. `None` if one of them is in the TOAST table.
    #[inline(always)]
    pub fn digest_row(&self, values: &StoredValues) -> Option<u64> {
        let add = |digest, &(place, column)| digested(digest, values.get(place, column));
        self.copied.iter().try_fold(0, add)
    }

    /// The length of its only column, if that is an integer in rising order, as most keys are.
    pub fn integer_len(&self) -> Option<usize> {
        let [IndexColumn { storage, key: Some((facts, order)), is_copy: true, .. }] =
            self.columns[..]
        else {
            return None;
        };
        let is_plain = order == Some(ValueOrder::Signed) && !facts.is_descending;
        (is_plain && matches!(storage.len, 2 | 4 | 8)).then_some(storage.len as usize)
    }

    /// The same for an entry of a btree. A pivot may have fewer columns, and its digest means nothing.
    #[inline(always)]
    pub fn digest_tuple(&self, tuple: &BtreeTuple) -> Result<Option<u64>, Defect> {
        let stored = match tuple.pivot_columns() {
            Some(count) if count > self.key_count => {
                return Err(defect!(
                    IndexTupleInvalid,
                    "it has {count} key columns, and the index {}",
                    self.key_count
                ));
            }
            count => &self.columns[..count.unwrap_or(self.columns.len())],
        };
        let mut values = Columns::of_key(tuple.key(), stored.len());
        let (mut digest, mut has_varwidth) = (Some(0), false);
        for column in stored {
            let value = values
                .value(column.storage)
                .map_err(|defect| defect.with_code(Code::IndexTupleInvalid))?;
            has_varwidth |= value.is_some() && column.storage.len < 0;
            if column.is_copy {
                digest = digest.and_then(|digest| digested(digest, value));
            }
        }
        match values.remaining().len() {
            _ if has_varwidth != tuple.tuple.t_info.contains(TupleInfo::INDEX_VAR_MASK) => {
                Err(defect!(IndexTupleInvalid, "INDEX_VAR_MASK in t_info does not fit its columns"))
            }
            ..MAXALIGN => Ok(digest),
            left => Err(defect!(IndexTupleInvalid, "its columns end {left} bytes before it does")),
        }
    }

    /// By their key columns. One that a pivot lacks is below any value. `None` if only a server can tell.
    #[inline(always)]
    pub fn compare(&self, left: &BtreeTuple, right: &BtreeTuple) -> Option<Ordering> {
        let count = |tuple: &BtreeTuple| {
            tuple.pivot_columns().unwrap_or(self.key_count).min(self.key_count)
        };
        let (left_count, right_count) = (count(left), count(right));
        let (mut lefts, mut rights) =
            (Columns::of_key(left.key(), left_count), Columns::of_key(right.key(), right_count));
        for column in &self.columns[..left_count.min(right_count)] {
            let (facts, order) = column.key?;
            let null = if facts.has_nulls_first { Ordering::Less } else { Ordering::Greater };
            let ordering =
                match (lefts.value(column.storage).ok()?, rights.value(column.storage).ok()?) {
                    (None, None) => Ordering::Equal,
                    (None, Some(_)) => null,
                    (Some(_), None) => null.reverse(),
                    (Some(left), Some(right)) => {
                        let ordering = compare_values(order, left, right)?;
                        if facts.is_descending { ordering.reverse() } else { ordering }
                    }
                };
            if ordering.is_ne() {
                return Some(ordering);
            }
        }
        Some(left_count.cmp(&right_count))
    }
}

/// In any order, the same bytes are the same value.
#[inline(always)]
fn compare_values(order: Option<ValueOrder>, left: Varlena, right: Varlena) -> Option<Ordering> {
    let compare = |left: &[u8], right: &[u8]| match order {
        Some(order) => order.compare(left, right),
        None => (left == right).then_some(Ordering::Equal),
    };
    match (left, right) {
        (Varlena::Plain(left), Varlena::Plain(right)) => compare(left, right),
        _ => compare(&left.inline().ok()?, &right.inline().ok()?),
    }
}

/// A digest with one more value. A table and its index compress a value each by its own rules.
#[inline(always)]
pub fn digested(digest: u64, value: Option<Varlena>) -> Option<u64> {
    let hash = |bytes: &[u8]| match bytes.len() {
        // The ledger scrambles the digest, so a word can stand for itself.
        4 => leaf_at::<u32>(bytes, 0).into(),
        8 => leaf_at(bytes, 0),
        _ => FixedState::default().hash_one(bytes),
    };
    let word = match value {
        None => SPREAD,
        Some(Varlena::Plain(bytes)) => hash(bytes),
        Some(Varlena::External(_)) => return None,
        Some(compressed) => hash(&compressed.inline().ok()?),
    };
    Some(digest.rotate_left(29).wrapping_mul(SPREAD) ^ word)
}
