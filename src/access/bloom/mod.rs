//! Indexes of the bloom extension. Only their size, their free space and their kinds of page are
//! known.

use std::any::Any;

use super::{
    index_method::IndexMethod,
    index_space::{IndexCounter, IndexFindings},
    shared::{
        check::IndexCheck,
        space::{EntryInput, MeasuredIndex, PageSpace, chains::PageLink},
    },
    view::{IndexPageFields, InspectedPage, OtherIndexBody, PageBody, PageInspector},
};
use crate::{
    base::types::BlockNumber,
    cluster::{Engine, Faults, ForkFiles},
    format::{
        decode::{Silent, Trace},
        index::{bloom::BloomSpecial, other::OtherIndexPageType},
        page::{HEADER_LEN, Page},
    },
    format::{mask, page::PageBytes},
};

/// The access method of the bloom extension.
pub struct BloomMethod;

impl IndexMethod for BloomMethod {
    fn engine(&self) -> Engine {
        Engine::Bloom
    }

    fn default_fillfactor(&self) -> Option<u8> {
        None
    }

    fn reads_entries(&self) -> bool {
        false
    }

    fn owns_page(&self, page: &Page) -> bool {
        BloomSpecial::of(page, Silent).is_some()
    }

    fn mask(&self, page: &Page, copy: &mut PageBytes) {
        mask::gap(page, copy);
    }

    fn inspector<'a>(&self, _: &'a ForkFiles<'a>) -> PageInspector<'a> {
        Box::new(|InspectedPage { page, recorder, .. }, _| {
            let special = BloomSpecial::of(&page, Silent)?;
            if let Some(recorder) = recorder {
                BloomSpecial::of(&page, recorder.group("special"));
                recorder.group("").span("contents", HEADER_LEN..page.special().start);
            }
            let fields = IndexPageFields::Bloom { special };
            Some(PageBody::OtherIndex(OtherIndexBody::new(
                special.page_type(),
                special.flags,
                fields,
            )))
        })
    }

    fn counter(&self) -> Box<dyn IndexCounter> {
        Box::new(Self)
    }

    fn check(&self, _: Option<Page>) -> Option<Box<dyn IndexCheck>> {
        None
    }
}

impl IndexCounter for BloomMethod {
    fn add_page(
        &mut self,
        _: &MeasuredIndex,
        _: BlockNumber,
        page: &Page,
        _: &mut Faults,
    ) -> Option<(PageSpace, PageLink)> {
        let space = match BloomSpecial::of(page, Silent)?.page_type() {
            OtherIndexPageType::Meta => PageSpace::metapage(),
            OtherIndexPageType::Deleted => PageSpace::deleted(),
            _ => PageSpace::without_line_pointers(page, page.gap().len()),
        };
        Some((space, PageLink::OUTSIDE))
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
