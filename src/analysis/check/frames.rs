//! The check of a fork that looks at no items.

use std::ops::Range;

use super::{
    flux::Flux,
    inquiry::{Inquiry, Outcome},
};
use crate::{
    analysis::scan::Fold,
    base::{finding::defect, types::BlockNumber},
    cluster::{Block, Engine, Faults, ForkFiles, PageReader},
    format::{decode::Silent, index::other},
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
