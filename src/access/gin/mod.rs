//! GIN indexes.

mod build;
mod check;
mod check_links;
mod check_plain;
mod check_tids;
mod inspect;
mod key;
mod pending;
mod rebuild;
mod rounds;
pub mod space;
mod walk;

use std::any::Any;

use self::{
    check::GinIndexCheck,
    space::{GinCounter, GinFigures},
};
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
        index::gin::GinSpecial,
        mask,
        page::{Page, PageBytes},
    },
};

/// The GIN access method.
pub struct GinMethod;

impl IndexMethod for GinMethod {
    fn engine(&self) -> Engine {
        Engine::Gin
    }

    fn default_fillfactor(&self) -> Option<u8> {
        None
    }

    fn owns_page(&self, page: &Page) -> bool {
        GinSpecial::of(page, Silent).is_some()
    }

    fn mask(&self, page: &Page, copy: &mut PageBytes) {
        mask::gin(page, copy);
    }

    fn inspector<'a>(&self, _: &'a ForkFiles<'a>) -> PageInspector<'a> {
        Box::new(|page, faults| inspect::read(page, faults).map(PageBody::OtherIndex))
    }

    fn counter(&self) -> Box<dyn IndexCounter> {
        Box::<GinCounter>::default()
    }

    /// The types of the keys decide how many of them a build holds in memory.
    fn rebuild_needs_columns(&self, _: &IndexFacts) -> bool {
        true
    }

    fn check(&self, first: Option<Page>) -> Option<Box<dyn IndexCheck>> {
        Some(Box::new(GinIndexCheck::new(first)))
    }
}

impl IndexCounter for GinCounter {
    fn add_page(
        &mut self,
        _: &MeasuredIndex,
        block: BlockNumber,
        page: &Page,
        faults: &mut Faults,
    ) -> Option<(PageSpace, PageLink)> {
        self.add(block, page, faults)
    }

    fn append(&mut self, later: Box<dyn Any>) {
        let later: Box<Self> = later.downcast().expect("one index has one access method");
        self.meta = self.meta.or(later.meta);
        self.pages += later.pages;
    }

    fn finish(
        self: Box<Self>,
        index: &MeasuredIndex,
        pages: &PageSpace,
        links: Vec<PageLink>,
        input: Option<&EntryInput>,
        faults: &mut Faults,
    ) -> IndexFindings {
        chains::report_lost_metapage(index, pages, faults);
        let (leaves, is_whole) = space::leaves_in_order(index, links, faults);
        let input = input.filter(|_| index.keeps_links);
        let (entries, rebuild) =
            input.map(|input| rebuild::read(&leaves, self.meta, input, faults)).unzip();
        let has_table = input.is_some_and(|input| input.table.is_some());
        let figures = GinFigures {
            version: self.meta.map(|meta| meta.version),
            pending_pages: self.meta.map(|meta| meta.n_pending_pages.into()),
            pending_tuples: self.meta.map(|meta| meta.n_pending_tuples),
            pages: self.pages,
            key_count: entries.as_ref().map(|entries| entries.keys),
            dead_key_count: entries.as_ref().filter(|_| has_table).map(|entries| entries.dead_keys),
        };
        IndexFindings {
            method: Some(MethodFigures::Gin(figures)),
            entries: entries.as_ref().map(|entries| entries.counts),
            why_no_rebuild: rebuild.as_ref().and_then(|rebuild| rebuild.as_ref().err().copied()),
            rebuild: rebuild.and_then(Result::ok),
            has_broken_links: !is_whole || entries.is_some_and(|entries| entries.has_broken_link),
            ..IndexFindings::default()
        }
    }
}
