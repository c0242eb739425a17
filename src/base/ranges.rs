//! Sets of numbers, as ranges in order.

use std::ops::Range;

use super::sort::Sort;

/// Adds a range that starts no earlier than the last one.
pub fn push_range(ranges: &mut Vec<Range<u32>>, next: Range<u32>) {
    match ranges.last_mut() {
        _ if next.is_empty() => {}
        Some(last) if last.end >= next.start => last.end = last.end.max(next.end),
        _ => ranges.push(next),
    }
}

/// The same numbers, as the fewest ranges in order.
pub fn merged(ranges: impl IntoIterator<Item = Range<u32>>) -> Vec<Range<u32>> {
    let (mut all, mut merged) = (Vec::from_iter(ranges), Vec::new());
    all.order_by_key(|range| range.start);
    all.into_iter().for_each(|range| push_range(&mut merged, range));
    merged
}

/// Whether one of `ranges`, which must be in order, has `number`.
pub fn has_number(ranges: &[Range<u32>], number: u32) -> bool {
    ranges
        .get(ranges.partition_point(|range| range.end <= number))
        .is_some_and(|range| range.start <= number)
}
