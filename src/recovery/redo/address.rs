//! Which page a record changes, and what it needs of that page.

use crate::{
    base::types::{BlockNumber, Fork, Locator},
    format::wal::record::BlockRef,
};

/// One page of a relation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PageAddress {
    pub locator: Locator,
    pub fork: Fork,
    pub block: BlockNumber,
}

impl PageAddress {
    /// The page that a record's block reference names.
    pub fn of(block: &BlockRef) -> Self {
        Self { locator: block.locator, fork: block.fork, block: block.block }
    }
}

/// What a record needs of a page that it changes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PageUse {
    /// The record has an image of the page, or initialises the page. It needs nothing.
    Replaces,
    /// The record needs the page as the record before left it.
    Edits,
    /// The record clears bits of the visibility map, and does not name the map's page. That page
    /// need not exist.
    ClearsBits,
}

impl PageUse {
    /// What a record needs of the page that `block` names.
    pub fn of(block: &BlockRef) -> Self {
        match block.will_init || block.image.is_some_and(|image| image.is_applied) {
            true => Self::Replaces,
            false => Self::Edits,
        }
    }
}
