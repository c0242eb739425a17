//! The check of a fork that looks at no items, and the one check of items that all pages share.

use std::ops::Range;

use super::{
    flux::Flux,
    inquiry::{Inquiry, Outcome},
};
use crate::{
    analysis::scan::Fold,
    cluster::{Block, Engine, Faults, ForkFiles, PageReader},
    decode::Silent,
    finding::defect,
    format::{
        index::other,
        page::{ItemRules, LinePointer, Page},
    },
    types::BlockNumber,
};

pub struct FrameScan<'a> {
    pub fork: &'a ForkFiles<'a>,
    pub flux: &'a Flux,
    /// A method whose pages are known only by their special space.
    pub method: Option<Engine>,
}

impl Fold for FrameScan<'_> {
    type State = Outcome;

    fn fork(&self) -> &ForkFiles<'_> {
        self.fork
    }

    fn fold(&self, blocks: Range<BlockNumber>, _: &mut Faults) -> Outcome {
        let mut pages = PageReader::new(self.fork, blocks.clone());
        let mut inquiry = Inquiry::new(self.fork, self.flux, None);
        for block in blocks {
            if let (Block::Sound(page), Some(method)) =
                (inquiry.open(&mut pages, block), self.method)
                && other::Special::of(&page, Silent).is_none_or(|own| method != own.method.into())
            {
                inquiry.suspect(defect!(
                    PageKindWrong,
                    "its special space is not that of a {method} index"
                ));
            }
        }
        inquiry.finish()
    }

    fn merge(earlier: &mut Outcome, later: Outcome) {
        earlier.merge(later);
    }
}

/// Reports two items that share a byte, and says whether there are none. Those that are out of
/// place are for the caller to report.
pub fn check_overlaps(
    page: &Page,
    rules: ItemRules,
    has_item: impl Fn(LinePointer) -> bool,
    inquiry: &mut Inquiry,
) -> bool {
    let items = || page.line_pointers().filter(|&(_, pointer)| has_item(pointer));
    // Items are laid from the end of the page down, and mostly stay so.
    let below = |floor, (_, pointer): (_, LinePointer)| {
        Some(pointer.range()).filter(|range| range.end <= floor).map(|range| range.start)
    };
    if items().try_fold(usize::MAX, below).is_some() {
        return true;
    }
    let placed = items().filter(|&(_, pointer)| page.item_in_place(pointer, rules).is_some());
    let mut sorted: Vec<_> = placed.collect();
    // The stable sort finds the long runs that are in order already.
    sorted.sort_by_key(|&(_, pointer)| pointer.lp_off());
    let overlap =
        sorted.array_windows().find(|[(_, low), (_, high)]| low.range().end > high.range().start);
    let Some(&[(lp, low), (other, high)]) = overlap else { return true };
    let (start, end, next) = (low.lp_off(), low.range().end, high.lp_off());
    let defect =
        defect!(ItemsOverlap, "it lies from {start} to {end}, and lp {other} starts at {next}");
    inquiry.item(lp, None, defect);
    false
}
