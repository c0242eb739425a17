//! SP-GiST indexes.

mod check;
mod class;
mod inspect;
mod rebuild;
pub mod space;

use std::any::Any;

use self::{check::SpGistIndexCheck, space::SpGistCounter};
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
    cluster::{Engine, Faults, ForkFiles},
    format::{
        decode::Silent,
        index::spgist::{DEFAULT_FILLFACTOR, SpGistSpecial},
        mask,
        page::{Page, PageBytes},
    },
};

/// The SP-GiST access method.
pub struct SpGistMethod;

impl IndexMethod for SpGistMethod {
    fn engine(&self) -> Engine {
        Engine::SpGist
    }

    fn default_fillfactor(&self) -> Option<u8> {
        Some(DEFAULT_FILLFACTOR)
    }

    fn has_entry_for_each_row(&self) -> bool {
        true
    }

    fn owns_page(&self, page: &Page) -> bool {
        SpGistSpecial::of(page, Silent).is_some()
    }

    fn mask(&self, page: &Page, copy: &mut PageBytes) {
        mask::spgist(page, copy);
    }

    fn inspector<'a>(&self, _: &'a ForkFiles<'a>) -> PageInspector<'a> {
        Box::new(|page, faults| inspect::read(page, faults).map(PageBody::OtherIndex))
    }

    fn counter(&self) -> Box<dyn IndexCounter> {
        Box::<SpGistCounter>::default()
    }

    fn check(&self, _: Option<Page>) -> Option<Box<dyn IndexCheck>> {
        Some(Box::<SpGistIndexCheck>::default())
    }
}

impl IndexCounter for SpGistCounter {
    fn add_page(
        &mut self,
        index: &MeasuredIndex,
        block: BlockNumber,
        page: &Page,
        faults: &mut Faults,
    ) -> Option<(PageSpace, PageLink)> {
        Some((self.add(index, block, page, faults)?, PageLink::OUTSIDE))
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
        let (entries, rebuild) = input.map(|input| rebuild::read(index, input, faults)).unzip();
        IndexFindings {
            method: Some(MethodFigures::SpGist(self.0)),
            entries,
            rebuild,
            ..IndexFindings::default()
        }
    }
}
