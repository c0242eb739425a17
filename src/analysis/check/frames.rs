//! The check of a fork that looks at no items.

use std::ops::Range;

use crate::{
    access::{
        IndexMethod,
        shared::check::{Inquiry, Outcome, RecentChanges},
    },
    analysis::scan::Fold,
    base::{finding::defect, types::BlockNumber},
    cluster::{Block, Faults, ForkFiles, PageReader},
};

pub struct FrameScan<'a> {
    pub fork: &'a ForkFiles<'a>,
    pub flux: &'a RecentChanges,
    /// A method whose pages are known only by their special space.
    pub method: Option<&'static dyn IndexMethod>,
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
                && !method.owns_page(&page)
            {
                let method = method.engine();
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
