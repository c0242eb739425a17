//! GiST indexes.

mod check;
mod class;
mod inspect;
mod rebuild;
pub mod space;

use std::any::Any;

use self::{check::GistIndexCheck, space::GistCounter};
use super::{
    index_method::IndexMethod,
    index_space::{IndexCounter, IndexFindings, MethodFigures},
    shared::{
        check::IndexCheck,
        space::{EntryInput, MeasuredIndex, PageSpace, chains::PageLink},
    },
    view::{PageBody, PageInspector},
};
use crate::{
    base::types::BlockNumber,
    cluster::{Engine, Faults, ForkFiles},
    format::{
        decode::Silent,
        index::gist::{DEFAULT_FILLFACTOR, GistSpecial},
        mask,
        page::{Page, PageBytes},
    },
};

/// The GiST access method.
pub struct GistMethod;

impl IndexMethod for GistMethod {
    fn engine(&self) -> Engine {
        Engine::Gist
    }

    fn default_fillfactor(&self) -> Option<u8> {
        Some(DEFAULT_FILLFACTOR)
    }

    fn has_entry_for_each_row(&self) -> bool {
        true
    }

    fn owns_page(&self, page: &Page) -> bool {
        GistSpecial::of(page, Silent).is_some()
    }

    fn mask(&self, page: &Page, copy: &mut PageBytes) {
        mask::gist(page, copy);
        mask::gist_split_marks(copy);
    }

    fn inspector<'a>(&self, _: &'a ForkFiles<'a>) -> PageInspector<'a> {
        Box::new(|page, faults| inspect::read(page, faults).map(PageBody::OtherIndex))
    }

    fn counter(&self) -> Box<dyn IndexCounter> {
        Box::<GistCounter>::default()
    }

    fn check(&self, _: Option<Page>) -> Option<Box<dyn IndexCheck>> {
        Some(Box::new(GistIndexCheck))
    }
}

impl IndexCounter for GistCounter {
    fn add_page(
        &mut self,
        index: &MeasuredIndex,
        _: BlockNumber,
        page: &Page,
        _: &mut Faults,
    ) -> Option<(PageSpace, PageLink)> {
        Some((self.add(index, page)?, PageLink::OUTSIDE))
    }

    fn append(&mut self, later: Box<dyn Any>) {
        self.merge(*later.downcast().expect("one index has one access method"));
    }

    fn finish(
        self: Box<Self>,
        index: &MeasuredIndex,
        _: &PageSpace,
        _: Vec<PageLink>,
        input: Option<&EntryInput>,
        faults: &mut Faults,
    ) -> IndexFindings {
        let (entries, rebuild) = input.map(|input| rebuild::read(index, input, faults)).unzip();
        IndexFindings {
            method: Some(MethodFigures::Gist(self.0)),
            entries,
            rebuild,
            ..IndexFindings::default()
        }
    }
}
