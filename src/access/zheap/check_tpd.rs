//! zheap's list of TPD pages, which starts and ends at its metapage.

use crate::{
    access::shared::check::{Inquiry, LinkMark, LinkMarks, check_overlaps},
    base::types::{BlockNumber, INVALID_BLOCK},
    cluster::PageReader,
    format::{
        decode::Silent,
        page::{LpState, Page},
        zheap::{ZheapMetaPage, tpd},
    },
};

pub struct TpdList<'a> {
    pub marks: &'a LinkMarks,
    pub pages: PageReader<'a>,
}

impl TpdList<'_> {
    pub fn check_metapage(&mut self, meta: ZheapMetaPage, inquiry: &mut Inquiry) {
        self.check_next(
            "its link to the first TPD page",
            meta.zhm_first_used_tpd_page,
            INVALID_BLOCK,
            inquiry,
        );
        let (link, last) = ("its link to the last TPD page", meta.zhm_last_used_tpd_page);
        if self
            .follow(link, last, inquiry)
            .is_some_and(|special| special.tpd_nextblkno != INVALID_BLOCK)
        {
            self.marks.dispute(link, last, "which has a next page", inquiry);
        }
    }

    pub fn check_page(&mut self, page: &Page, special: tpd::TpdSpecial, inquiry: &mut Inquiry) {
        if check_overlaps(
            page,
            tpd::ITEM_RULES,
            |pointer| pointer.state() == LpState::Normal,
            inquiry,
        ) {
            for (lp, entry) in tpd::entries(page) {
                entry.map(drop).unwrap_or_else(|defect| inquiry.item(lp, None, defect));
            }
        }
        self.marks.set(inquiry.block, LinkMark::NEEDS_LEFT);
        self.check_next(
            "its link to the next TPD page",
            special.tpd_nextblkno,
            inquiry.block,
            inquiry,
        );
    }

    fn check_next(
        &mut self,
        link: &str,
        next: BlockNumber,
        previous: BlockNumber,
        inquiry: &mut Inquiry,
    ) {
        self.marks.set(next, LinkMark::HAS_LEFT);
        if let Some(special) =
            self.follow(link, next, inquiry).filter(|special| special.tpd_prevblkno != previous)
        {
            let problem = format!("whose tpd_prevblkno is {}", special.tpd_prevblkno);
            self.marks.dispute(link, next, &problem, inquiry);
        }
    }

    fn follow(
        &mut self,
        link: &str,
        target: BlockNumber,
        inquiry: &mut Inquiry,
    ) -> Option<tpd::TpdSpecial> {
        let target = Some(target).filter(|&block| block != INVALID_BLOCK)?;
        let special = tpd::TpdSpecial::of(
            &self.marks.follow(link, target, &mut self.pages, inquiry)?,
            Silent,
        );
        if special.is_none() {
            self.marks.dispute(link, target, "which is no TPD page", inquiry);
        }
        special
    }
}
