//! Checks the links of a GIN index. The entry tree and the posting trees link their pages alike.

use crate::{
    access::shared::check::{CheckReporter, CheckedIndex, LinkMark},
    base::{
        finding::{Defect, defect},
        types::{BlockNumber, Count, INVALID_BLOCK},
    },
    cluster::PageReader,
    format::{
        decode::Silent,
        index::{
            gin::{GinEntry, GinMetaPage, GinSpecial, ROOT_BLOCK},
            other::OtherIndexPageType::{self, *},
        },
        page::Page,
    },
};

pub const ENTRY_TREE: &[OtherIndexPageType] = &[Leaf, Internal];
const POSTING_TREE: &[OtherIndexPageType] = &[PostingLeaf, PostingInternal];

/// A page that a downlink leads to.
pub type Child<'c> = (BlockNumber, &'c Page<'c>, &'c GinSpecial);

/// Reads the special space. Fails if it does not fit the block number.
pub fn sound_special(page: &Page, block: BlockNumber) -> Result<GinSpecial, Defect> {
    let special = GinSpecial::of(page, Silent).ok_or_else(|| {
        defect!(PageKindWrong, "the page's special space is not that of a GIN index")
    })?;
    let flags = special.flags.bits();
    match (block, special.page_type()) {
        (0, Meta) => Ok(special),
        (0, _) => Err(defect!(
            MetapageInvalid,
            "block 0 must be the metapage, but its flags ({flags:#x}) lack GIN_META"
        )),
        (_, Meta) => Err(defect!(
            PageKindWrong,
            "the page is marked as a metapage, but only block 0 can be the metapage"
        )),
        (ROOT_BLOCK, page_type) if !ENTRY_TREE.contains(&page_type) || special.next().is_some() => {
            Err(defect!(
                PageKindWrong,
                "block 1 must be the root of the entry tree, but its flags are {flags:#x} and its rightlink is {}",
                special.rightlink
            ))
        }
        _ => Ok(special),
    }
}

/// One thread's reader of the pages that the current page links to.
pub struct LinkCheck<'a> {
    index: &'a CheckedIndex<'a>,
    pages: PageReader<'a>,
}

impl<'a> LinkCheck<'a> {
    /// For the links within `index`.
    pub fn new(index: &'a CheckedIndex<'a>) -> Self {
        Self { index, pages: PageReader::random(index.fork) }
    }

    /// Reads the page that `link` points to. Returns `None` unless that page is sound and of one of
    /// the `expected` types, and reports the link if it is wrong.
    pub fn follow(
        &mut self,
        (link, target): (&str, BlockNumber),
        expected: &[OtherIndexPageType],
        reporter: &mut CheckReporter,
    ) -> Option<(Page<'_>, GinSpecial)> {
        let page = self.index.marks.follow(link, target, &mut self.pages, reporter)?;
        let special = sound_special(&page, target).ok()?;
        if expected.contains(&special.page_type()) {
            return Some((page, special));
        }
        let wanted: Vec<_> = expected.iter().map(|&page_type| page_type.name()).collect();
        let problem = format!(
            "whose page type is {}, but should be {}",
            special.page_type(),
            wanted.join(" or ")
        );
        self.index.marks.report_bad_link(link, target, &problem, reporter);
        None
    }

    /// Checks the link from an entry to the root of its posting tree.
    pub fn check_posting_root(&mut self, link: (&str, BlockNumber), reporter: &mut CheckReporter) {
        let marks = &self.index.marks;
        marks.add_only_parent(link.1);
        if self.follow(link, POSTING_TREE, reporter).is_some_and(|(_, root)| root.next().is_some())
        {
            marks.report_bad_link(
                link.0,
                link.1,
                "which has a right sibling, so it is not a root",
                reporter,
            );
        }
    }

    /// Checks that the `children` of an internal page are of one level, and that each links to the
    /// next. Calls `compare` with the position of each. The first child of the next page comes last.
    pub fn check_children(
        &mut self,
        special: &GinSpecial,
        mut children: Vec<BlockNumber>,
        reporter: &mut CheckReporter<'a>,
        compare: &mut dyn FnMut(usize, Child, &mut CheckReporter<'a>),
    ) {
        let (marks, count, own_type) = (&self.index.marks, children.len(), special.page_type());
        children.extend(special.next().map_or(Some(INVALID_BLOCK), |next| {
            let (page, theirs) =
                self.follow(("the link to the next page", next), &[own_type], reporter)?;
            match own_type {
                Internal => Some(
                    GinEntry::at(&page, Internal, page.line_pointer(1)?).ok()?.tuple.t_tid.block,
                ),
                _ => Some(theirs.posting_page(&page).ok()?.downlinks().next()?.child_blkno),
            }
        }));
        let mut expected = if own_type == Internal { ENTRY_TREE } else { POSTING_TREE };
        let mut runs = children.chunk_by(|low, high| low.checked_add(1) == Some(*high));
        let mut run_end = 0;
        for (nth, &child) in children.iter().enumerate() {
            // Most children follow each other in the file, so one read serves several.
            if nth == run_end
                && let Some(run) = runs.next()
            {
                self.pages.expect(child..child.saturating_add(run.len() as BlockNumber));
                run_end += run.len();
            }
            let link = match nth < count {
                true => format!("downlink {}", nth + 1),
                false if child == INVALID_BLOCK => break,
                false => "the first downlink of the next page".into(),
            };
            (nth < count).then(|| marks.add_only_parent(child));
            let Some((page, theirs)) = self.follow((&link, child), expected, reporter) else {
                continue;
            };
            let position = expected.iter().position(|&one| one == theirs.page_type()).unwrap_or(0);
            expected = &expected[position..=position];
            match children.get(nth + 1) {
                Some(&next) if theirs.rightlink != next && !theirs.is_splitting() => {
                    let [found, wanted] = [theirs.rightlink, next].map(|block| {
                        if block == INVALID_BLOCK {
                            "none".into()
                        } else {
                            format!("block {block}")
                        }
                    });
                    let problem = format!("whose next page is {found}, but should be {wanted}");
                    marks.report_bad_link(&link, child, &problem, reporter);
                }
                _ => compare(nth, (child, &page, &theirs), reporter),
            }
        }
    }

    /// Checks that the pending list has the pages that the metapage says.
    pub fn check_pending_list(&mut self, meta: &GinMetaPage, reporter: &mut CheckReporter) {
        let (mut last, mut next, mut count) = (INVALID_BLOCK, meta.pending_head, 0);
        // A list that is longer than the file has a cycle.
        while next != INVALID_BLOCK
            && count <= meta.n_pending_pages.min(self.index.fork.block_count())
        {
            let link = match last {
                INVALID_BLOCK => "the head of the pending list".into(),
                _ => format!("the link after block {last} of the pending list"),
            };
            let Some((page, special)) = self.follow((&link, next), &[Pending], reporter) else {
                return;
            };
            if reporter.fork.relation.trust().is_ahead_of_checkpoint(&page) {
                return reporter.skip(0);
            }
            (last, next, count) = (next, special.rightlink, count + 1);
        }
        if (last, count, next) != (meta.pending_tail, meta.n_pending_pages, INVALID_BLOCK) {
            reporter.report_page(defect!(
                IndexLinkInvalid,
                "the metapage says that the pending list has {} and ends at block {}, but its links lead through {} to block {last}",
                Count(meta.n_pending_pages, "page"),
                meta.pending_tail,
                Count(count, "page")
            ));
        }
    }

    /// Records which links must lead to the current page, and which link a split has not made yet.
    pub fn mark(&self, block: BlockNumber, special: &GinSpecial) {
        // The root of a posting tree looks like the last page of a level, and a crash can leave a
        // new tree without an entry.
        let is_root = match ENTRY_TREE.contains(&special.page_type()) {
            true => block == ROOT_BLOCK,
            false => special.next().is_none(),
        };
        if !is_root {
            self.index.marks.set(block, LinkMark::NEEDS_PARENT);
        }
        if special.is_splitting() {
            self.index.marks.set(special.rightlink, LinkMark::HAS_PARENT);
        }
    }
}
