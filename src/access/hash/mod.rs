//! Hash indexes.

mod check;
pub mod inspect;
mod rebuild;
pub mod space;

use std::any::Any;

use self::{check::HashIndexCheck, inspect::HashBody, space::HashCounter};
use super::{
    index_method::IndexMethod,
    index_space::{IndexCounter, IndexFindings, MethodFigures},
    shared::{
        check::IndexCheck,
        page_kind::PageKind,
        space::{EntryInput, MeasuredIndex, PageSpace, chains, chains::PageLink},
    },
    view::{InspectedPage, PageBody, PageInspector},
};
use crate::{
    base::types::BlockNumber,
    cluster::{Engine, Faults, ForkFiles},
    format::{
        decode::Silent,
        index::hash::{DEFAULT_FILLFACTOR, HashSpecial},
        mask,
        page::{Page, PageBytes},
    },
};

/// The hash access method.
pub struct HashMethod;

impl IndexMethod for HashMethod {
    fn engine(&self) -> Engine {
        Engine::Hash
    }

    fn default_fillfactor(&self) -> Option<u8> {
        Some(DEFAULT_FILLFACTOR)
    }

    fn owns_page(&self, page: &Page) -> bool {
        HashSpecial::of(page, Silent).is_some()
    }

    fn mask(&self, page: &Page, copy: &mut PageBytes) {
        mask::hash(page, copy);
    }

    fn inspector<'a>(&self, _: &'a ForkFiles<'a>) -> PageInspector<'a> {
        Box::new(|InspectedPage { kind, block, page, recorder }, faults| match kind {
            PageKind::Hash(_) => HashBody::read(block, &page, recorder, faults).map(PageBody::Hash),
            _ => None,
        })
    }

    fn counter(&self) -> Box<dyn IndexCounter> {
        Box::<HashCounter>::default()
    }

    fn check(&self, first: Option<Page>) -> Option<Box<dyn IndexCheck>> {
        Some(Box::new(HashIndexCheck::new(first)))
    }
}

impl IndexCounter for HashCounter {
    fn add_page(
        &mut self,
        index: &MeasuredIndex,
        block: BlockNumber,
        page: &Page,
        faults: &mut Faults,
    ) -> Option<(PageSpace, PageLink)> {
        self.add(index, block, page, faults)
    }

    fn append(&mut self, later: Box<dyn Any>) {
        self.merge(*later.downcast().expect("one index has one access method"));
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
        let (lengths, pages_per_lookup, is_whole) = space::chain_lengths(index, links, faults);
        let figures = self.figures(pages, index.keeps_links.then_some(lengths));
        let (entries, rebuild) = input
            .map(|input| rebuild::read(index, self.buckets(), pages.items, input, faults))
            .unzip();
        let mut rebuild = rebuild.flatten();
        if let Some(rebuild) = rebuild.as_mut().filter(|_| figures.splits_in_progress > 0) {
            rebuild.estimate_reasons.push("a bucket is half way through a split");
        }
        IndexFindings {
            method: Some(MethodFigures::Hash(figures)),
            pages_per_lookup: index.keeps_links.then_some(pages_per_lookup),
            entries,
            rebuild,
            has_broken_links: !is_whole,
            why_no_rebuild: None,
        }
    }
}
