//! BRIN indexes.

mod check;
mod check_rows;
mod inspect;
mod rebuild;
pub mod space;
mod summary;

use std::any::Any;

use self::{check::BrinIndexCheck, space::BrinCounter};
use super::{
    index_method::IndexMethod,
    index_space::{IndexCounter, IndexFindings, MethodFigures},
    shared::{
        check::IndexCheck,
        space::{EntryInput, MeasuredIndex, PageSpace, chains, chains::PageLink},
    },
    view::{PageBody, PageInspector},
};
use crate::{
    base::types::BlockNumber,
    cluster::{Engine, Faults, ForkFiles, IndexFacts},
    format::{
        decode::Silent,
        index::brin::BrinSpecial,
        mask,
        page::{Page, PageBytes},
    },
};

/// The BRIN access method.
pub struct BrinMethod;

impl IndexMethod for BrinMethod {
    fn engine(&self) -> Engine {
        Engine::Brin
    }

    fn default_fillfactor(&self) -> Option<u8> {
        None
    }

    fn is_summarizing(&self) -> bool {
        true
    }

    fn owns_page(&self, page: &Page) -> bool {
        BrinSpecial::of(page, Silent).is_some()
    }

    fn mask(&self, page: &Page, copy: &mut PageBytes) {
        mask::brin(page, copy);
    }

    fn inspector<'a>(&self, _: &'a ForkFiles<'a>) -> PageInspector<'a> {
        Box::new(|page, faults| inspect::read(page, faults).map(PageBody::OtherIndex))
    }

    fn counter(&self) -> Box<dyn IndexCounter> {
        Box::<BrinCounter>::default()
    }

    fn rebuild_needs_columns(&self, _: &IndexFacts) -> bool {
        true
    }

    fn check(&self, first: Option<Page>) -> Option<Box<dyn IndexCheck>> {
        Some(Box::new(BrinIndexCheck::new(first)))
    }
}

impl IndexCounter for BrinCounter {
    fn add_page(
        &mut self,
        _: &MeasuredIndex,
        block: BlockNumber,
        page: &Page,
        faults: &mut Faults,
    ) -> Option<(PageSpace, PageLink)> {
        Some((self.add(block, page, faults)?, PageLink::OUTSIDE))
    }

    fn append(&mut self, later: Box<dyn Any>) {
        self.merge(*later.downcast().expect("one index has one access method"));
    }

    fn finish(
        self: Box<Self>,
        index: &MeasuredIndex,
        pages: &PageSpace,
        _: Vec<PageLink>,
        input: Option<&EntryInput>,
        faults: &mut Faults,
    ) -> IndexFindings {
        chains::report_lost_metapage(index, pages, faults);
        let read = input.zip(self.meta).map(|(input, meta)| rebuild::read(meta, input, faults));
        let unsummarized = read.as_ref().and_then(|read| read.unsummarized);
        IndexFindings {
            method: Some(MethodFigures::Brin(self.figures(unsummarized))),
            entries: read.as_ref().map(|read| read.entries),
            rebuild: read.and_then(|read| read.rebuild),
            ..IndexFindings::default()
        }
    }
}
