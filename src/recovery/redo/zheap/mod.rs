//! Redo for the zheap forks' data pages, TPD pages and metapages, and the undo records that go with it.
//!
//! Unlike other redo, it needs a little more than the page and the record. A record that frees slots of a
//! TPD entry does not list their tuples: only the entry's map does. And no record says which entry of a
//! TPD page it changes: only the data page does. [`ZheapRedo`] follows both from record to record, and asks
//! for the other page only if that is not enough.

mod change;
mod data_page;
mod page_undo;
mod slot_use;
mod tpd_map;
mod tpd_page;
pub mod undo_records;

use self::{change::ZheapChange, tpd_map::KnownTpdMap, tpd_page::KnownEntries};
pub use self::{
    change::ZheapCluster,
    data_page::{edit_tuple, whole_tuple},
    page_undo::PageUndo,
};
use super::change::BlockChange;
use crate::{
    base::{
        finding::{Defect, defect},
        types::{Fork, Lsn},
    },
    format::{
        page::PageBytes,
        wal::{
            kind::{RecordKind, TpdOp, ZheapOp},
            record::{BlockRef, WalRecord},
        },
    },
};

/// What a block of a zheap record is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ZheapBlockRole {
    Data,
    Tpd,
    Meta,
}

impl ZheapBlockRole {
    /// `None` unless `record` is zheap's and `block` is a page of its table's main fork.
    #[inline]
    pub fn of(record: &WalRecord, block: &BlockRef) -> Option<Self> {
        Some(match (record.record_type.kind, block.id) {
            _ if block.locator.is_undo() || block.fork != Fork::Main => return None,
            (RecordKind::Zheap(ZheapOp::Update), 1)
            | (RecordKind::Zheap(_) | RecordKind::Zheap2(_) | RecordKind::ZUndo(_), 0)
            | (RecordKind::Tpd(TpdOp::AllocateEntry), 1)
            | (RecordKind::Tpd(TpdOp::ClearLocation), 0) => Self::Data,
            (RecordKind::Tpd(TpdOp::AllocateEntry), 2) | (RecordKind::Tpd(TpdOp::FreePage), 3) => {
                Self::Meta
            }
            (
                RecordKind::Zheap(_)
                | RecordKind::Zheap2(_)
                | RecordKind::ZUndo(_)
                | RecordKind::Tpd(_),
                _,
            ) => Self::Tpd,
            _ => return None,
        })
    }
}

/// What redo has learned of one page. It must see every record of that page, in order, from its first.
#[derive(Clone, Default)]
pub struct ZheapRedo {
    /// The end of the first record.
    since: Option<Lsn>,
    map: KnownTpdMap,
    entries: KnownEntries,
    pub(super) undo: PageUndo,
}

impl ZheapRedo {
    /// Notes a record of any resource manager.
    pub(super) fn note(&mut self, record: &WalRecord) -> Lsn {
        *self.since.get_or_insert(record.end)
    }

    /// Applies a record to its `block`. If `is_restored`, `page` is the record's image already.
    pub(super) fn apply(
        &mut self,
        (record, block, role): (&WalRecord, &BlockRef, ZheapBlockRole),
        cluster: &dyn ZheapCluster,
        page: &mut PageBytes,
        is_restored: bool,
    ) -> Result<(), Defect> {
        let slots = cluster.slots().ok_or_else(|| {
            defect!(
                PageNotRebuilt,
                "without pg_control, the number of transaction slots is unknown"
            )
        })?;
        let change = &ZheapChange {
            change: BlockChange::of(record, block)?,
            cluster,
            slots: slots as u32,
            fxid: cluster.recent_xid().nearest(record.header.xl_xid),
            since: self.note(record),
        };
        if role == ZheapBlockRole::Data {
            self.undo.add(change, (!is_restored).then_some(page));
        }
        match role {
            ZheapBlockRole::Data if is_restored => data_page::finish_image(change, page),
            ZheapBlockRole::Data => data_page::redo(change, &mut self.map, page)?,
            ZheapBlockRole::Tpd => {
                self.entries.follow(change);
                return if is_restored {
                    Ok(())
                } else {
                    tpd_page::redo(change, &mut self.entries, page)
                };
            }
            ZheapBlockRole::Meta if is_restored => return Ok(()),
            ZheapBlockRole::Meta => return tpd_page::redo_metapage(change, page),
        }
        self.map.follow(change, page)
    }
}
