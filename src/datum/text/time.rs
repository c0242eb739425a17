//! Dates, times and intervals. PostgreSQL allows years far beyond the range of calendar libraries,
//! so the calendar is computed here.

use std::ops::Range;

use super::{
    buffer::put,
    number::{eight_digits, print_integer, two_digits},
};
use crate::{
    base::{
        dialect::Dialect,
        finding::{Defect, defect},
    },
    format::decode::Reader,
};

const SECOND: i64 = 1_000_000;
const HOUR: i64 = 3600 * SECOND;
const DAY: i64 = 24 * HOUR;

/// The valid dates, in days since 2000-01-01: from 4714 BC until the start of the year 5874898.
const DATES: Range<i64> = -2_451_545..2_145_031_949;
/// The valid days of a timestamp, which end at the start of the year 294277.
const TIMESTAMP_DATES: Range<i64> = DATES.start..106_751_983;

/// The valid time zone offsets in seconds, which are less than 16 hours from UTC.
const ZONES: Range<i64> = -57_599..57_600;

/// Returns `number` if it is in `range`. `what` names the number in the error.
#[inline(always)]
fn check_range(number: i64, range: Range<i64>, what: &str) -> Result<i64, Defect> {
    if range.contains(&number) { Ok(number) } else { Err(out_of_range(number, range, what)) }
}

#[cold]
fn out_of_range(number: i64, range: Range<i64>, what: &str) -> Defect {
    let (min, max) = (range.start, range.end - 1);
    defect!(ValueInvalid, "{what} is {number}, but must be between {min} and {max}")
}

fn print_infinity(is_negative: bool, out: &mut Vec<u8>) -> Result<(), Defect> {
    out.extend(&b"-infinity"[usize::from(!is_negative)..]);
    Ok(())
}

/// Appends `YYYY-MM-DD`. Returns " BC" or nothing, for the caller to put at the end of the value.
#[inline(always)]
fn print_day(days: i64, out: &mut Vec<u8>) -> &'static [u8] {
    // Years start in March here, so that the leap day comes last. They repeat every 400 years.
    // The count is in quarter days from the year -4800, so that it is positive and the lengths are whole.
    let quarters = 4 * (days - 60 + 17 * 146_097) as u64 + 3;
    let (century, of_century) = (quarters / 146_097, (quarters % 146_097) as u32 | 3);
    let (years, of_year) = (of_century / 1461, of_century % 1461 / 4);
    let from_march = (5 * of_year + 2) / 153;
    let (is_next_year, day) = (from_march >= 10, of_year - (153 * from_march + 2) / 5 + 1);
    let month = if is_next_year { from_march - 9 } else { from_march + 3 };
    let year = 100 * century as i64 - 4800 + i64::from(years) + i64::from(is_next_year);
    match (if year > 0 { year } else { 1 - year }) as u32 {
        short @ ..10_000 => {
            out.extend_from_slice([two_digits(short / 100), two_digits(short % 100)].as_flattened())
        }
        long => print_integer(long, out),
    }
    let ([a, b], [c, d]) = (two_digits(month), two_digits(day));
    out.extend_from_slice(&[b'-', a, b, b'-', c, d]);
    if year > 0 { b"" } else { b" BC" }
}

/// Appends `HH:MM:SS`, and any fraction of a second without trailing zeros.
#[inline(always)]
fn print_clock(microseconds: u64, out: &mut Vec<u8>) {
    let (seconds, fraction) = (microseconds / SECOND as u64, (microseconds % SECOND as u64) as u32);
    match seconds / 3600 {
        short @ ..100 => out.extend_from_slice(&two_digits(short as u32)),
        long => print_integer(long, out),
    }
    let ([a, b], [c, d]) =
        (two_digits((seconds / 60 % 60) as u32), two_digits((seconds % 60) as u32));
    out.extend_from_slice(&[b':', a, b, b':', c, d]);
    if fraction > 0 {
        // The point takes the place of the second of two leading zeros.
        let digits = eight_digits(fraction.into());
        let zeros = (digits ^ u64::from_le_bytes([b'0'; 8])).leading_zeros() as usize / 8;
        out.extend_from_slice(&((digits >> 8) & !0xFF | u64::from(b'.')).to_le_bytes());
        out.truncate(out.len() - 1 - zeros);
    }
}

/// Appends a `date`, given in days since 2000-01-01.
pub fn print_date(days: i32, out: &mut Vec<u8>) -> Result<(), Defect> {
    if let i32::MIN | i32::MAX = days {
        return print_infinity(days < 0, out);
    }
    let era = print_day(check_range(days.into(), DATES, "the day, counted from 2000-01-01,")?, out);
    if !era.is_empty() {
        out.extend(era);
    }
    Ok(())
}

/// Appends a `time`, given in microseconds since midnight. `24:00:00` is valid.
pub fn print_time(microseconds: i64, out: &mut Vec<u8>) -> Result<(), Defect> {
    print_clock(
        check_range(microseconds, 0..DAY + 1, "the time of day in microseconds")? as u64,
        out,
    );
    Ok(())
}

/// Reads and appends a `timetz`. Its zone is stored in seconds west of UTC.
pub fn print_time_with_zone(r: &mut Reader, out: &mut Vec<u8>) -> Result<(), Defect> {
    print_time(r.field("time")?, out)?;
    let west =
        check_range(r.field::<i32>("zone")?.into(), ZONES, "the time zone offset in seconds")?;
    let seconds = west.unsigned_abs();
    put!(out, "{}{:02}", if west > 0 { '-' } else { '+' }, seconds / 3600);
    match (seconds / 60 % 60, seconds % 60) {
        (0, 0) => {}
        (minutes, 0) => put!(out, ":{minutes:02}"),
        (minutes, seconds) => put!(out, ":{minutes:02}:{seconds:02}"),
    }
    Ok(())
}

/// Appends a timestamp, given in microseconds since 2000-01-01. Its zone is UTC, if it has one.
pub fn print_timestamp(microseconds: i64, has_zone: bool, out: &mut Vec<u8>) -> Result<(), Defect> {
    if let i64::MIN | i64::MAX = microseconds {
        return print_infinity(microseconds < 0, out);
    }
    let era = print_day(
        check_range(
            microseconds.div_euclid(DAY),
            TIMESTAMP_DATES,
            "the day, counted from 2000-01-01,",
        )?,
        out,
    );
    out.push(b' ');
    print_clock(microseconds.rem_euclid(DAY) as u64, out);
    if has_zone {
        out.extend_from_slice(b"+00");
    }
    if !era.is_empty() {
        out.extend(era);
    }
    Ok(())
}

/// The server's `Interval` struct. Each of the three parts has its own sign.
pub struct IntervalValue {
    /// In microseconds.
    pub time: i64,
    pub day: i32,
    pub month: i32,
}

impl IntervalValue {
    /// Reads the 16 bytes of a stored interval.
    pub fn read(r: &mut Reader) -> Result<Self, Defect> {
        Ok(Self { time: r.field("time")?, day: r.field("day")?, month: r.field("month")? })
    }
}

/// Reads and appends an `interval`, such as `1 year 2 mons -3 days +04:05:06`.
pub fn print_interval(
    r: &mut Reader,
    dialect: Option<Dialect>,
    out: &mut Vec<u8>,
) -> Result<(), Defect> {
    let IntervalValue { time, day: days, month: months } = IntervalValue::read(r)?;
    if matches!(
        (time, days, months),
        (i64::MIN, i32::MIN, i32::MIN) | (i64::MAX, i32::MAX, i32::MAX)
    ) && dialect.is_none_or(Dialect::has_infinite_intervals)
    {
        return print_infinity(time < 0, out);
    }
    // A positive part gets a plus sign if it follows a negative part.
    let mut was_negative = None;
    let mut separator = |is_negative: bool| match (was_negative.replace(is_negative), is_negative) {
        (None, false) => "",
        (None, true) => "-",
        (Some(_), true) => " -",
        (Some(true), false) => " +",
        (Some(false), false) => " ",
    };
    for (count, unit) in [(months / 12, "year"), (months % 12, "mon"), (days, "day")] {
        if count != 0 {
            put!(
                out,
                "{}{} {unit}{}",
                separator(count < 0),
                count.unsigned_abs(),
                if count == 1 { "" } else { "s" }
            );
        }
    }
    if time != 0 || (days, months) == (0, 0) {
        out.extend(separator(time < 0).as_bytes());
        print_clock(time.unsigned_abs(), out);
    }
    Ok(())
}
