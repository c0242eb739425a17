//! Accounting for the space on an index page whose items pgstrata does not decode, from its header
//! and its special space.

use std::any::Any;

use crate::{
    access::{
        index_space::{IndexCounter, IndexFindings},
        shared::space::{EntryInput, MeasuredIndex, PageSpace, Space, chains::PageLink},
    },
    base::types::BlockNumber,
    cluster::Faults,
    format::{
        decode::Silent,
        index::other,
        page::{BLOCK_SIZE, HEADER_LEN, Page},
    },
};

/// The [`IndexCounter`] for such an access method. It counts only space.
pub struct UndecodedCounter(pub other::OtherIndexMethod);

impl IndexCounter for UndecodedCounter {
    fn add_page(
        &mut self,
        index: &MeasuredIndex,
        _: BlockNumber,
        page: &Page,
        _: &mut Faults,
    ) -> Option<(PageSpace, PageLink)> {
        Some((self.space_of(index, page)?, PageLink::OUTSIDE))
    }

    fn append(&mut self, _: Box<dyn Any>) {}

    fn finish(
        self: Box<Self>,
        _: &MeasuredIndex,
        _: &PageSpace,
        _: Vec<PageLink>,
        _: Option<&EntryInput>,
        _: &mut Faults,
    ) -> IndexFindings {
        IndexFindings::default()
    }
}

impl UndecodedCounter {
    fn space_of(&self, index: &MeasuredIndex, page: &Page) -> Option<PageSpace> {
        let special = other::OtherIndexSpecial::of(page, Silent)
            .filter(|special| special.method == self.0)?;
        Some(match special.page_type() {
            other::OtherIndexPageType::Meta => PageSpace::metapage(),
            other::OtherIndexPageType::Deleted => {
                PageSpace { deleted_pages: 1, ..PageSpace::unused() }
            }
            other::OtherIndexPageType::Revmap => PageSpace::structure(),
            _ if special.has_line_pointers() => PageSpace::of_entries(page, false, index.reserve()),
            _ => {
                let (free, page_headers) =
                    (page.gap().len() as u64, (HEADER_LEN + page.special().len()) as u64);
                PageSpace::all(Space {
                    live: BLOCK_SIZE as u64 - free - page_headers,
                    free,
                    page_headers,
                    ..Space::default()
                })
            }
        })
    }
}
