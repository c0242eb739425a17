//! What an index's access method tells about the space on its pages.

use std::any::Any;

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    btree::space::BtreeFigures,
    hash::space::HashFigures,
    shared::space::{EntryCounts, EntryInput, MeasuredIndex, PageSpace, Rebuild, chains::PageLink},
};
use crate::{base::types::BlockNumber, cluster::Faults, format::page::Page};

/// The figures that only one access method has.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum MethodFigures {
    Btree(BtreeFigures),
    Hash(HashFigures),
}

impl MethodFigures {
    /// The version in the metapage. `None` if the metapage is lost.
    pub fn version(&self) -> Option<u32> {
        match self {
            Self::Btree(figures) => figures.version,
            Self::Hash(figures) => figures.version,
        }
    }
}

/// What following the links and reading the entries found.
#[derive(Default)]
pub struct IndexFindings {
    pub method: Option<MethodFigures>,
    pub pages_per_lookup: Option<f64>,
    pub entries: Option<EntryCounts>,
    pub rebuild: Option<Rebuild>,
    pub has_broken_links: bool,
}

/// What an access method counts on a run of an index's pages, without reading their entries.
pub trait IndexCounter: Any + Send {
    /// Accounts for a page whose header is sound. `None` if it is no page of this access method.
    fn add_page(
        &mut self,
        index: &MeasuredIndex,
        block: BlockNumber,
        page: &Page,
        faults: &mut Faults,
    ) -> Option<(PageSpace, PageLink)>;

    /// Adds the counts of the next run, which are of the same type.
    fn append(&mut self, later: Box<dyn Any>);

    /// Follows `links`, which are by block, and with `entries` also reads the entries. `pages` is the
    /// sum over all pages.
    fn finish(
        self: Box<Self>,
        index: &MeasuredIndex,
        pages: &PageSpace,
        links: Vec<PageLink>,
        entries: Option<&EntryInput>,
        faults: &mut Faults,
    ) -> IndexFindings;
}
