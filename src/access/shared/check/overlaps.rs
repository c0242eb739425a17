//! Checks that the items of a page do not overlap, for any kind of page.

use std::ops::Range;

use super::reporter::CheckReporter;
use crate::{
    base::{finding::defect, sort::Sort},
    format::page::{BLOCK_SIZE, ItemRules, LinePointer, Page},
};

/// Returns true if no two items share a byte, and otherwise reports the first pair that does.
/// `has_item` selects the line pointers that have an item. An item whose position is invalid is
/// left for the caller to report.
#[inline]
pub fn check_overlaps(
    page: &Page,
    rules: ItemRules,
    has_item: impl Fn(LinePointer) -> bool,
    reporter: &mut CheckReporter,
) -> bool {
    let items = || page.line_pointers().filter(|&(_, pointer)| has_item(pointer));
    // Items are added from the end of the page downwards, and usually stay in that order.
    let below = |floor, (_, pointer): (_, LinePointer)| {
        Some(pointer.range()).filter(|range| range.end <= floor).map(|range| range.start)
    };
    if items().try_fold(usize::MAX, below).is_some() {
        return true;
    }
    let placed = || items().filter(|&(_, pointer)| page.item_in_place(pointer, rules).is_some());
    if are_apart(placed().map(|(_, pointer)| pointer.range()), rules.alignment) {
        return true;
    }
    let mut sorted: Vec<_> = placed().collect();
    sorted.order_by_key(|&(_, pointer)| pointer.lp_off());
    let overlap =
        sorted.array_windows().find(|[(_, low), (_, high)]| low.range().end > high.range().start);
    let Some(&[(lp, low), (other, high)]) = overlap else { return true };
    let (start, end, next) = (low.lp_off(), low.range().end, high.lp_off());
    let defect = defect!(
        ItemsOverlap,
        "the item lies from byte {start} to {end}, so it overlaps the item of lp {other}, which starts at byte {next}"
    );
    reporter.add_item_defect(lp, None, defect);
    false
}

/// Whether no two ranges overlap, found without sorting.
///
/// Each range flips one bit at its start and one at its end. The bits that remain then enclose the
/// bytes that are covered an odd number of times. Their number equals the total length of the
/// ranges only if no byte is covered twice.
#[inline]
fn are_apart(ranges: impl Iterator<Item = Range<usize>>, alignment: usize) -> bool {
    let (mut edges, mut sum) = ([0_u64; BLOCK_SIZE / 64 + 1], 0);
    for range in ranges {
        let (start, end) = (range.start / alignment, range.end.div_ceil(alignment));
        edges[start / 64] ^= 1 << (start % 64);
        edges[end / 64] ^= 1 << (end % 64);
        sum += end - start;
    }
    let mut covered = 0;
    for (nth, mut word) in edges.into_iter().enumerate().take(BLOCK_SIZE / alignment / 64 + 1) {
        while word != 0 {
            // After the last edge, this is the sum of the ends minus the sum of the starts.
            covered = nth * 64 + word.trailing_zeros() as usize - covered;
            word &= word - 1;
        }
    }
    covered == sum
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortcut_sees_exactly_the_overlaps() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut verdicts = [0; 2];
        for alignment in [1, 2, 8].repeat(5000) {
            let range = |_| {
                let start = random.usize(BLOCK_SIZE - 160..BLOCK_SIZE) / alignment * alignment;
                start..BLOCK_SIZE.min(start + random.usize(1..30))
            };
            let mut ranges: Vec<_> = (0..4).map(range).collect();
            let verdict = are_apart(ranges.iter().cloned(), alignment);
            ranges.sort_by_key(|range| range.start);
            assert_eq!(
                verdict,
                ranges.is_sorted_by(|low, high| low.end <= high.start),
                "{ranges:?}"
            );
            verdicts[usize::from(verdict)] += 1;
        }
        assert!(verdicts.iter().all(|&count| count > 1000), "{verdicts:?}");
    }
}
