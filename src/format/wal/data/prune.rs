//! The records of pruning, freezing and VACUUM on heap. Nearly every major has changed them.

use super::Data;
use crate::{
    base::{
        dialect::Dialect,
        finding::Defect,
        types::{OffsetNumber, Xid},
    },
    format::{
        decode::{Reader, Trace, element, flags},
        wal::{
            kind::{Heap2, Kind},
            record::Record,
        },
    },
};

/// The newest xid whose rows are removed. It has this name from 16; before, `latestRemovedXid` or
/// `cutoff_xid`.
pub const HORIZON: &str = "snapshotConflictHorizon";

flags! {
    PruneFlags: u8 {
        IS_CATALOG_REL = 1 << 1,
        CLEANUP_LOCK = 1 << 2,
        HAS_CONFLICT_HORIZON = 1 << 3,
        HAS_FREEZE_PLANS = 1 << 4,
        HAS_REDIRECTIONS = 1 << 5,
        HAS_DEAD_ITEMS = 1 << 6,
        HAS_NOW_UNUSED_ITEMS = 1 << 7,
    }
}

element!(Redirection, 4, "{from}->{to}" { 0 from: OffsetNumber, 2 to: OffsetNumber, });

element! {
    FrozenTuple, 12, "{offset} (xmax {xmax} infomask {t_infomask} infomask2 {t_infomask2} frzflags {frzflags})" {
        0 xmax: Xid, 4 offset: OffsetNumber, 6 t_infomask2: u16, 8 t_infomask: u16, 10 frzflags: u8,
    }
}

element! {
    FreezePlan, 12, "{ntuples} (xmax {xmax} infomask {t_infomask} infomask2 {t_infomask2} frzflags {frzflags})" {
        0 xmax: Xid, 4 t_infomask2: u16, 6 t_infomask: u16, 8 frzflags: u8, 10 ntuples: u16,
    }
}

/// If the record removes tuples: a snapshot whose xmin is later than this xid saw none of them.
pub fn removal_horizon(record: &Record) -> Option<Xid> {
    let r = &mut record.main_data();
    match record.record_type.kind {
        Kind::Heap2(Heap2::Clean | Heap2::Prune) => {}
        Kind::Heap2(Heap2::PruneOnAccess | Heap2::PruneVacuumScan) => {
            let flags = read_flags(r).ok()?;
            let removals = PruneFlags::HAS_REDIRECTIONS
                | PruneFlags::HAS_DEAD_ITEMS
                | PruneFlags::HAS_NOW_UNUSED_ITEMS;
            if !flags.intersects(removals) || !flags.contains(PruneFlags::HAS_CONFLICT_HORIZON) {
                return None;
            }
        }
        _ => return None,
    }
    r.field::<Xid>(HORIZON).ok()?.valid()
}

fn read_flags(r: &mut Reader<impl Trace>) -> Result<PruneFlags, Defect> {
    // The opcode tells the reason. The server never sets this byte.
    r.bytes("reason", 1)?;
    r.field("flags")
}

pub fn catalog_mark(r: &mut Reader<impl Trace>, dialect: Dialect) -> Result<(), Defect> {
    r.field_if::<bool>(dialect.conflicts_mark_catalogs(), "isCatalogRel").map(drop)
}

/// Up to 16.
pub(super) fn prune(data: &mut Data<impl Trace>) -> Result<(), Defect> {
    let r = &mut data.main;
    r.field::<Xid>(HORIZON)?;
    let (nredirected, ndead): (u16, u16) = (r.field("nredirected")?, r.field("ndead")?);
    catalog_mark(r, data.record.dialect)?;
    let Some(block) = &mut data.first_block else { return Ok(()) };
    block.list::<Redirection>("redirected", nredirected.into())?;
    block.list::<OffsetNumber>("dead", ndead.into())?;
    block.list_to_end::<OffsetNumber>("unused")
}

/// 14 to 16.
pub(super) fn vacuum(data: &mut Data<impl Trace>) -> Result<(), Defect> {
    let nunused: u16 = data.main.field("nunused")?;
    data.first_block
        .iter_mut()
        .try_for_each(|block| block.list::<OffsetNumber>("unused", nunused.into()))
}

/// Up to 16.
pub(super) fn freeze(data: &mut Data<impl Trace>) -> Result<(), Defect> {
    let (r, dialect) = (&mut data.main, data.record.dialect);
    r.field::<Xid>(HORIZON)?;
    let count: u16 = r.field(if dialect.logs_freeze_plans() { "nplans" } else { "ntuples" })?;
    catalog_mark(r, dialect)?;
    let Some(block) = &mut data.first_block else { return Ok(()) };
    if !dialect.logs_freeze_plans() {
        return block.list::<FrozenTuple>("tuples", count.into());
    }
    block.list::<FreezePlan>("plans", count.into())?;
    block.list_to_end::<OffsetNumber>("frozen")
}

/// From 17.
pub(super) fn prune_and_freeze(data: &mut Data<impl Trace>) -> Result<(), Defect> {
    let r = &mut data.main;
    let flags = read_flags(r)?;
    r.field_if::<Xid>(flags.contains(PruneFlags::HAS_CONFLICT_HORIZON), HORIZON)?;
    let Some(block) = &mut data.first_block else { return Ok(()) };
    if let Some(nplans) =
        block.field_if::<u16>(flags.contains(PruneFlags::HAS_FREEZE_PLANS), "nplans")?
    {
        block.align(4)?;
        block.list::<FreezePlan>("plans", nplans.into())?;
    }
    if let Some(count) =
        block.field_if::<u16>(flags.contains(PruneFlags::HAS_REDIRECTIONS), "nredirected")?
    {
        block.list::<Redirection>("redirected", count.into())?;
    }
    let lists = [
        (PruneFlags::HAS_DEAD_ITEMS, "ndead", "dead"),
        (PruneFlags::HAS_NOW_UNUSED_ITEMS, "nunused", "unused"),
    ];
    for (flag, count_name, name) in lists {
        if let Some(count) = block.field_if::<u16>(flags.contains(flag), count_name)? {
            block.list::<OffsetNumber>(name, count.into())?;
        }
    }
    block.list_to_end::<OffsetNumber>("frozen")
}
