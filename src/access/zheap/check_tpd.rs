//! Checks the doubly linked list of a zheap table's TPD pages. The metapage points to its first and
//! its last page.

use crate::{
    access::shared::check::{CheckReporter, LinkMark, LinkMarks, check_overlaps},
    base::types::{BlockNumber, INVALID_BLOCK},
    cluster::PageReader,
    format::{
        decode::Silent,
        page::{LpState, Page},
        zheap::{ZheapMetaPage, tpd},
    },
};

/// One thread's check of the list of TPD pages.
pub struct TpdList<'a> {
    pub marks: &'a LinkMarks,
    /// Reads the pages that the links point to.
    pub pages: PageReader<'a>,
}

impl TpdList<'_> {
    /// Checks the metapage's links to the first and the last TPD page.
    pub fn check_metapage(&mut self, meta: ZheapMetaPage, reporter: &mut CheckReporter) {
        self.check_next(
            "the metapage's link to the first TPD page",
            meta.zhm_first_used_tpd_page,
            INVALID_BLOCK,
            reporter,
        );
        let (link, last) =
            ("the metapage's link to the last TPD page", meta.zhm_last_used_tpd_page);
        if self
            .follow(link, last, reporter)
            .is_some_and(|special| special.tpd_nextblkno != INVALID_BLOCK)
        {
            self.marks.report_bad_link(link, last, "but that page links to a next page", reporter);
        }
    }

    /// Checks the entries of a TPD page, and its link to the next TPD page.
    pub fn check_page(
        &mut self,
        page: &Page,
        special: tpd::TpdSpecial,
        reporter: &mut CheckReporter,
    ) {
        if check_overlaps(
            page,
            tpd::ITEM_RULES,
            |pointer| pointer.state() == LpState::Normal,
            reporter,
        ) {
            for (lp, entry) in tpd::entries(page) {
                entry.map(drop).unwrap_or_else(|defect| reporter.add_item_defect(lp, None, defect));
            }
        }
        self.marks.set(reporter.block, LinkMark::NEEDS_LEFT);
        self.check_next(
            "the link to the next TPD page",
            special.tpd_nextblkno,
            reporter.block,
            reporter,
        );
    }

    /// Checks that the page at `next` is a TPD page that links back to `previous`.
    fn check_next(
        &mut self,
        link: &str,
        next: BlockNumber,
        previous: BlockNumber,
        reporter: &mut CheckReporter,
    ) {
        self.marks.set(next, LinkMark::HAS_LEFT);
        if let Some(special) =
            self.follow(link, next, reporter).filter(|special| special.tpd_prevblkno != previous)
        {
            let problem = format!(
                "but that page does not link back: its tpd_prevblkno is {}",
                special.tpd_prevblkno
            );
            self.marks.report_bad_link(link, next, &problem, reporter);
        }
    }

    /// The special space of the TPD page at `target`. `None` if the link is unset, or points to
    /// anything but a sound TPD page.
    fn follow(
        &mut self,
        link: &str,
        target: BlockNumber,
        reporter: &mut CheckReporter,
    ) -> Option<tpd::TpdSpecial> {
        let target = Some(target).filter(|&block| block != INVALID_BLOCK)?;
        let special = tpd::TpdSpecial::of(
            &self.marks.follow(link, target, &mut self.pages, reporter)?,
            Silent,
        );
        if special.is_none() {
            self.marks.report_bad_link(link, target, "which is not a TPD page", reporter);
        }
        special
    }
}
