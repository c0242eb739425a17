//! The order in which a btree keeps values, for the built-in operator classes that need no locale.

use std::cmp::Ordering;

use super::text::{IntervalValue, Numeric};
use crate::{
    base::types::{Oid, Tid},
    format::decode::{Leaf, Reader, leaf_at},
};

/// The collations that compare bytes: C, POSIX, `ucs_basic`, `pg_c_utf8` and `pg_unicode_fast`.
const BYTEWISE_COLLATIONS: [u32; 5] = [950, 951, 962, 811, 6411];
const DEFAULT_COLLATION: u32 = 100;

const MICROSECONDS_PER_DAY: i128 = 86_400_000_000;

/// How to compare two stored values of an index column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueOrder {
    Signed,
    Unsigned,
    Float,
    Numeric,
    Interval,
    Tid,
    Bytes,
    /// Compares bytes, but ignores trailing spaces, as for `char(n)`.
    Padded,
}

impl ValueOrder {
    /// The order of an index column, or `None` if comparing needs the server's code or its locales.
    /// `is_default_bytewise` says whether the database's default collation compares bytes.
    ///
    /// Some operator classes are recognised by their fixed OIDs. The others are recognised by their
    /// type, which has only one built-in operator class.
    pub fn of(opclass: Oid, type_: Oid, collation: Oid, is_default_bytewise: bool) -> Option<Self> {
        let is_bytewise = BYTEWISE_COLLATIONS.contains(&collation.0)
            || collation.0 == DEFAULT_COLLATION && is_default_bytewise;
        match (opclass.0, type_.0) {
            _ if opclass >= Oid::FIRST_NORMAL => None,
            // The integers, date and the timestamps; money and time.
            (1978 | 1979 | 3124 | 3122 | 3127 | 3128, _) | (_, 790 | 1083) => Some(Self::Signed),
            // oid; bool, "char", pg_lsn, xid8 and oid8.
            (1981, _) | (_, 16 | 18 | 3220 | 5069 | 6437) => Some(Self::Unsigned),
            (3123, _) | (_, 700) => Some(Self::Float),
            (3125, _) => Some(Self::Numeric),
            (_, 1186) => Some(Self::Interval),
            (_, 27) => Some(Self::Tid),
            // The pattern classes; bytea, macaddr, macaddr8 and uuid.
            (4217 | 4218, _) | (_, 17 | 829 | 774 | 2950) => Some(Self::Bytes),
            (4219, _) => Some(Self::Padded),
            // text; name, which an index holds as a cstring.
            (3126, _) | (_, 2275) => is_bytewise.then_some(Self::Bytes),
            (_, 1042) => is_bytewise.then_some(Self::Padded),
            _ => None,
        }
    }

    /// Compares two values without their varlena headers. `None` if either is malformed.
    #[inline]
    pub fn compare(self, left: &[u8], right: &[u8]) -> Option<Ordering> {
        match self {
            Self::Signed => Some(read_signed(left)?.cmp(&read_signed(right)?)),
            Self::Unsigned => Some(left.iter().rev().cmp(right.iter().rev())),
            Self::Bytes => Some(left.cmp(right)),
            _ => self.compare_uncommon(left, right),
        }
    }

    fn compare_uncommon(self, left: &[u8], right: &[u8]) -> Option<Ordering> {
        let tid = |bytes: &[u8]| (bytes.len() == Tid::LEN).then(|| Tid::from_le(bytes));
        Some(match self {
            Self::Float => {
                let (left, right) = (read_float(left)?, read_float(right)?);
                left.partial_cmp(&right).unwrap_or(left.is_nan().cmp(&right.is_nan()))
            }
            Self::Numeric => {
                compare_numerics(Numeric::read(left).ok()?, Numeric::read(right).ok()?)
            }
            Self::Interval => interval_microseconds(left)?.cmp(&interval_microseconds(right)?),
            Self::Tid => tid(left)?.cmp(&tid(right)?),
            _ => without_trailing_spaces(left).cmp(without_trailing_spaces(right)),
        })
    }
}

#[inline]
fn read_signed(bytes: &[u8]) -> Option<i64> {
    match bytes.len() {
        2 => Some(leaf_at::<i16>(bytes, 0).into()),
        4 => Some(leaf_at::<i32>(bytes, 0).into()),
        8 => Some(leaf_at(bytes, 0)),
        _ => None,
    }
}

fn read_float(bytes: &[u8]) -> Option<f64> {
    match bytes.len() {
        4 => Some(leaf_at::<f32>(bytes, 0).into()),
        8 => Some(leaf_at(bytes, 0)),
        _ => None,
    }
}

/// The length of an interval for comparison, with 30 days in a month.
fn interval_microseconds(bytes: &[u8]) -> Option<i128> {
    let IntervalValue { time, day, month } = IntervalValue::read(&mut Reader::new(bytes)).ok()?;
    Some((i128::from(month) * 30 + i128::from(day)) * MICROSECONDS_PER_DAY + i128::from(time))
}

fn without_trailing_spaces(text: &[u8]) -> &[u8] {
    &text[..text.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1)]
}

/// Relies on the server never storing leading or trailing zero digits.
fn compare_numerics(left: Numeric, right: Numeric) -> Ordering {
    let class = |number: Numeric| match number {
        Numeric::MinusInfinity => -2,
        Numeric::Finite { digits: [], .. } => 0,
        Numeric::Finite { is_negative: true, .. } => -1,
        Numeric::Finite { .. } => 1,
        Numeric::Infinity => 2,
        Numeric::NaN => 3,
    };
    class(left).cmp(&class(right)).then_with(|| match (left, right) {
        (
            Numeric::Finite { is_negative, weight, digits: digits @ [_, ..], .. },
            Numeric::Finite { weight: other_weight, digits: other_digits, .. },
        ) => {
            let value = |&digit| u16::from_le_bytes(digit);
            let by_digits = || digits.iter().map(value).cmp(other_digits.iter().map(value));
            let magnitude = weight.cmp(&other_weight).then_with(by_digits);
            if is_negative { magnitude.reverse() } else { magnitude }
        }
        _ => Ordering::Equal,
    })
}
