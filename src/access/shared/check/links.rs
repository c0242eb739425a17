//! What the checks of linked pages leave for the end: lost pages, pages that no link leads to, and
//! disputes between two pages, of which one fault causes several.

use std::collections::HashSet;

use super::{
    inquiry::{Inquiry, Outcome, Suspect},
    link_marks::{LinkMark, LinkMarks},
    recent_changes::RecentChanges,
};
use crate::{
    base::{
        finding::{Defect, Finding, Findings},
        types::{BlockNumber, Count},
    },
    cluster::{Block, Faults, ForkFiles, PageReader},
    format::page::Page,
};

impl LinkMarks {
    fn lost_page(&self) -> Defect {
        Defect::new(self.codes.1, "the page is all zeros, and other pages lead to it")
    }

    /// The page that a link of the page at hand leads to, unless that is not there or is damaged.
    pub fn follow<'p>(
        &self,
        link: &str,
        target: BlockNumber,
        pages: &'p mut PageReader,
        inquiry: &mut Inquiry,
    ) -> Option<Page<'p>> {
        let (fork, block) = (inquiry.fork, inquiry.block);
        if target >= fork.block_count() {
            if fork.is_surely_whole() {
                let last = fork.block_count() - 1;
                let problem = format!("beyond the last block, {last}");
                self.dispute(link, target, &problem, inquiry);
            }
            return None;
        }
        match pages.peek(target) {
            Block::Sound(page) => return Some(page),
            Block::New(_) => {
                inquiry.raise(Suspect::new(target, self.lost_page()).against(fork, block))
            }
            Block::Damaged(_) | Block::Unreadable => {}
        }
        None
    }

    #[cold]
    pub fn dispute(&self, link: &str, target: BlockNumber, problem: &str, inquiry: &mut Inquiry) {
        let defect =
            Defect::new(self.codes.0, format_args!("{link} leads to block {target}, {problem}"));
        inquiry.raise(Suspect::new(inquiry.block, defect).against(inquiry.fork, target));
    }

    /// Turns the marks and the disputes into findings.
    pub fn conclude(&self, fork: &ForkFiles, flux: &RecentChanges, outcome: &mut Outcome) {
        let faults = Faults::new(fork);
        let lost = self.blocks(|mark| mark.contains(LinkMark::LOST));
        outcome.findings.extend(lost.map(|block| faults.place(block, self.lost_page())));

        let mut disputes = std::mem::take(&mut outcome.disputes);
        let end = fork.block_count();
        let beyond = disputes.iter().filter(|(_, other)| *other >= end).count();
        if beyond > 1 {
            disputes.retain(|(_, other)| *other < end);
            let links = Count(beyond, "link");
            let cause = format!("the file ends before this block, and {links} or more lead beyond");
            outcome.findings.extend(
                (!fork.ends_inside_block())
                    .then(|| faults.place(end, Defect::new(self.codes.1, cause))),
            );
        }
        let mut blamed = HashSet::new();
        let is_news = |(finding, other): &(Finding, BlockNumber)| {
            let pages = [finding.block.unwrap_or(0), *other];
            let is_explained = |page: &BlockNumber| {
                blamed.contains(page)
                    || self.get(*page).intersects(LinkMark::DAMAGED | LinkMark::LOST)
            };
            let is_news = !pages.iter().any(is_explained);
            blamed.extend(pages.into_iter().filter(|_| is_news));
            is_news
        };
        let news: Findings =
            disputes.into_iter().filter(is_news).map(|(finding, _)| finding).collect();
        outcome.findings.extend(news);

        let is_explained = !outcome.findings.is_empty() || beyond > 0 || fork.missing_blocks > 0;
        if !is_explained && outcome.skipped + outcome.recent == 0 && fork.is_surely_whole() {
            outcome.merge(self.unreached(fork, flux));
        }
    }

    fn unreached(&self, fork: &ForkFiles, flux: &RecentChanges) -> Outcome {
        let lacks = |mark: LinkMark, need, have| mark.contains(need) && !mark.contains(have);
        let no_parent = |mark| lacks(mark, LinkMark::NEEDS_PARENT, LinkMark::HAS_PARENT);
        let mut inquiry = Inquiry::new(fork, flux, None);
        for block in self
            .blocks(|mark| no_parent(mark) || lacks(mark, LinkMark::NEEDS_LEFT, LinkMark::HAS_LEFT))
        {
            let cause = match no_parent(self.get(block)) {
                true => "no downlink leads to this page",
                false => "it names a previous page, and no page has it as its next",
            };
            inquiry.raise(Suspect::new(block, Defect::new(self.codes.0, cause)));
        }
        inquiry.finish()
    }
}
