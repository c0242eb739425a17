//! The scan of a fork whose items are not checked: only each page's header, checksum and LSN.

use std::ops::Range;

use crate::{
    access::{
        IndexMethod,
        shared::check::{CheckReporter, ForkCheckResult, RecentChanges},
    },
    analysis::scan::Fold,
    base::{finding::defect, types::BlockNumber},
    cluster::{Block, Faults, ForkFiles, PageReader},
};

/// The scan of the page headers of one fork.
pub struct PageHeaderScan<'a> {
    pub fork: &'a ForkFiles<'a>,
    pub changes: &'a RecentChanges,
    /// For an index whose entries pgstrata does not read, its access method. Each page's special
    /// space is then checked too.
    pub method: Option<&'static dyn IndexMethod>,
}

impl Fold for PageHeaderScan<'_> {
    type State = ForkCheckResult;

    fn fork(&self) -> &ForkFiles<'_> {
        self.fork
    }

    fn fold(&self, blocks: Range<BlockNumber>, _: &mut Faults) -> ForkCheckResult {
        let mut pages = PageReader::new(self.fork, blocks.clone());
        let mut reporter = CheckReporter::new(self.fork, self.changes, None);
        for block in blocks {
            if let (Block::Sound(page), Some(method)) =
                (reporter.read_page(&mut pages, block), self.method)
                && !method.owns_page(&page)
            {
                let method = method.engine();
                reporter.report_page(defect!(
                    PageKindWrong,
                    "the page's special space is not that of a {method} index"
                ));
            }
        }
        reporter.finish()
    }

    fn merge(earlier: &mut ForkCheckResult, later: ForkCheckResult) {
        earlier.merge(later);
    }
}
