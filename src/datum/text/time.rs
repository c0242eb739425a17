//! Dates, times and intervals. They reach years that no calendar library does.

use std::ops::Range;

use super::{
    number::{integer, two_digits},
    put,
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

/// In days from 2000: 4714 BC up to the year 5874898, and for timestamps up to 294277.
const DATES: Range<i64> = -2_451_545..2_145_031_949;
const TIMESTAMP_DATES: Range<i64> = DATES.start..106_751_983;

/// Zones are less than 16 hours from UTC.
const ZONES: Range<i32> = -57_599..57_600;

fn within<N: PartialOrd + std::fmt::Display>(
    number: N,
    range: Range<N>,
    what: &str,
) -> Result<N, Defect> {
    match range.contains(&number) {
        true => Ok(number),
        false => Err(defect!(
            ValueInvalid,
            "{what}, {number}, is not between {} and {}",
            range.start,
            range.end
        )),
    }
}

fn infinity(is_negative: bool, out: &mut Vec<u8>) -> Result<(), Defect> {
    out.extend(&b"-infinity"[usize::from(!is_negative)..]);
    Ok(())
}

/// Gives what must end the whole value.
fn day(days: i64, out: &mut Vec<u8>) -> &'static [u8] {
    // Counted from March, so that the leap day ends the year, in cycles of 400 years.
    let (cycle, of_cycle) =
        ((days - 60).div_euclid(146_097), (days - 60).rem_euclid(146_097) as u32);
    let years = (of_cycle - of_cycle / 1460 + of_cycle / 36_524 - of_cycle / 146_096) / 365;
    let of_year = of_cycle - (365 * years + years / 4 - years / 100);
    let from_march = (5 * of_year + 2) / 153;
    let (month, day) = ((from_march + 2) % 12 + 1, of_year - (153 * from_march + 2) / 5 + 1);
    let year = 2000 + 400 * cycle + i64::from(years) + i64::from(month <= 2);
    match (if year > 0 { year } else { 1 - year }) as u32 {
        short @ ..10_000 => {
            out.extend([two_digits(short / 100), two_digits(short % 100)].as_flattened())
        }
        long => integer(long, out),
    }
    let ([a, b], [c, d]) = (two_digits(month), two_digits(day));
    out.extend([b'-', a, b, b'-', c, d]);
    if year > 0 { b"" } else { b" BC" }
}

fn clock(microseconds: u64, out: &mut Vec<u8>) {
    let (seconds, fraction) = (microseconds / SECOND as u64, (microseconds % SECOND as u64) as u32);
    match seconds / 3600 {
        short @ ..100 => out.extend(two_digits(short as u32)),
        long => integer(long, out),
    }
    let ([a, b], [c, d]) =
        (two_digits((seconds / 60 % 60) as u32), two_digits((seconds % 60) as u32));
    out.extend([b':', a, b, b':', c, d]);
    if fraction > 0 {
        out.push(b'.');
        out.extend(
            [fraction / 10_000, fraction / 100 % 100, fraction % 100]
                .map(two_digits)
                .as_flattened(),
        );
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
}

pub fn date(days: i32, out: &mut Vec<u8>) -> Result<(), Defect> {
    if let i32::MIN | i32::MAX = days {
        return infinity(days < 0, out);
    }
    let era = day(within(days.into(), DATES, "the day")?, out);
    out.extend(era);
    Ok(())
}

pub fn time(microseconds: i64, out: &mut Vec<u8>) -> Result<(), Defect> {
    clock(within(microseconds, 0..DAY + 1, "the microsecond of the day")? as u64, out);
    Ok(())
}

pub fn time_with_zone(r: &mut Reader, out: &mut Vec<u8>) -> Result<(), Defect> {
    time(r.field("time")?, out)?;
    let west = within(r.field("zone")?, ZONES, "the zone")?;
    let seconds = west.unsigned_abs();
    put!(out, "{}{:02}", if west > 0 { '-' } else { '+' }, seconds / 3600);
    match (seconds / 60 % 60, seconds % 60) {
        (0, 0) => {}
        (minutes, 0) => put!(out, ":{minutes:02}"),
        (minutes, seconds) => put!(out, ":{minutes:02}:{seconds:02}"),
    }
    Ok(())
}

pub fn timestamp(microseconds: i64, zone: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
    if let i64::MIN | i64::MAX = microseconds {
        return infinity(microseconds < 0, out);
    }
    let era = day(within(microseconds.div_euclid(DAY), TIMESTAMP_DATES, "the day")?, out);
    out.push(b' ');
    clock(microseconds.rem_euclid(DAY) as u64, out);
    out.extend(zone);
    out.extend(era);
    Ok(())
}

pub struct Interval {
    /// In microseconds.
    pub time: i64,
    pub day: i32,
    pub month: i32,
}

impl Interval {
    pub fn read(r: &mut Reader) -> Result<Self, Defect> {
        Ok(Self { time: r.field("time")?, day: r.field("day")?, month: r.field("month")? })
    }
}

pub fn interval(r: &mut Reader, dialect: Option<Dialect>, out: &mut Vec<u8>) -> Result<(), Defect> {
    let Interval { time, day: days, month: months } = Interval::read(r)?;
    if matches!(
        (time, days, months),
        (i64::MIN, i32::MIN, i32::MIN) | (i64::MAX, i32::MAX, i32::MAX)
    ) && dialect.is_none_or(Dialect::has_infinite_intervals)
    {
        return infinity(time < 0, out);
    }
    // A part that follows a negative one has a sign of its own.
    let mut before = None;
    let mut lead = |is_negative: bool| match (before.replace(is_negative), is_negative) {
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
                lead(count < 0),
                count.unsigned_abs(),
                if count == 1 { "" } else { "s" }
            );
        }
    }
    if time != 0 || (days, months) == (0, 0) {
        out.extend(lead(time < 0).as_bytes());
        clock(time.unsigned_abs(), out);
    }
    Ok(())
}
