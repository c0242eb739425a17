//! The one place that leads from the name of an access method to its code.

use super::{
    bloom::BloomMethod, brin::BrinMethod, btree::BtreeMethod, gin::GinMethod, gist::GistMethod,
    hash::HashMethod, heap::HeapMethod, index_method::IndexMethod, shared::page_kind::ForkFormat,
    spgist::SpGistMethod, table_method::TableMethod, view::PageInspector, zheap::ZheapMethod,
};
use crate::{
    cluster::{Engine, ForkFiles},
    format::page::{Page, PageBytes},
};

/// PostgreSQL's own table access method, which is also that of sequences and catalogs.
pub const HEAP: &dyn TableMethod = &HeapMethod;

/// The zheap fork's table access method.
pub const ZHEAP: &dyn TableMethod = &ZheapMethod;

/// The code for one access method.
#[derive(Clone, Copy)]
pub enum AccessMethod {
    Table(&'static dyn TableMethod),
    Index(&'static dyn IndexMethod),
}

impl AccessMethod {
    /// The code for the access method that the catalogs, or the pages, name.
    pub fn of(engine: Engine) -> Self {
        match engine {
            Engine::Heap => Self::Table(HEAP),
            Engine::Zheap => Self::Table(ZHEAP),
            Engine::Btree => Self::Index(&BtreeMethod),
            Engine::Hash => Self::Index(&HashMethod),
            Engine::Gin => Self::Index(&GinMethod),
            Engine::Gist => Self::Index(&GistMethod),
            Engine::SpGist => Self::Index(&SpGistMethod),
            Engine::Brin => Self::Index(&BrinMethod),
            Engine::Bloom => Self::Index(&BloomMethod),
        }
    }

    /// `None` for an index's access method.
    pub fn table(self) -> Option<&'static dyn TableMethod> {
        match self {
            Self::Table(method) => Some(method),
            Self::Index(_) => None,
        }
    }

    /// `None` for a table's access method.
    pub fn index(self) -> Option<&'static dyn IndexMethod> {
        match self {
            Self::Table(_) => None,
            Self::Index(method) => Some(method),
        }
    }

    /// Clears in `copy` what a server changes in `page` without a WAL record.
    pub fn mask(self, page: &Page, copy: &mut PageBytes) {
        match self {
            Self::Table(method) => method.mask(page, copy),
            Self::Index(method) => method.mask(page, copy),
        }
    }

    /// One thread's reader of the items on its pages.
    pub fn inspector<'a>(self, fork: &'a ForkFiles<'a>, format: &ForkFormat) -> PageInspector<'a> {
        match self {
            Self::Table(method) => method.inspector(fork, format),
            Self::Index(method) => method.inspector(fork),
        }
    }
}
