//! The records of pruning, freezing and VACUUM on heap. Nearly every major version changed them.

use super::{
    layout::layout,
    views::{LeafArray, ReadView},
};
use crate::{
    base::{
        dialect::Dialect,
        types::{Locator, OffsetNumber, Xid},
    },
    format::{
        decode::{element, flags},
        wal::{
            kind::{Heap2Op, RecordKind},
            record::WalRecord,
        },
    },
};

/// The printed name of the newest xid whose rows a record removes or freezes. The server has used
/// this name since 16, and `latestRemovedXid` or `cutoff_xid` before.
pub(super) const HORIZON: &str = "snapshotConflictHorizon";

/// The printed name of the flag that says whether logical decoding reads the relation.
pub(super) const IS_CATALOG_REL: &str = "isCatalogRel";

flags! {
    /// `XLHP_*`.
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

flags! {
    /// `XLHP_VM_*`, shifted down by one byte: the bits to set in the visibility map.
    PruneVmFlags: u8 { ALL_VISIBLE = 0x01, ALL_FROZEN = 0x02, }
}

element! {
    /// The line pointer `from` becomes a redirect to the line pointer `to`.
    Redirection, 4, "{from}->{to}" { 0 from: OffsetNumber, 2 to: OffsetNumber, }
}

element! {
    /// `xl_heap_freeze_tuple`: the new header fields of one tuple, up to 15.
    XlHeapFreezeTuple, 12, "{offset} (xmax {xmax} infomask {t_infomask} infomask2 {t_infomask2} frzflags {frzflags})" {
        0 xmax: Xid, 4 offset: OffsetNumber, 6 t_infomask2: u16, 8 t_infomask: u16, 10 frzflags: u8,
    }
}

element! {
    /// `xlhp_freeze_plan`, or `xl_heap_freeze_plan` in 16: the new header fields of `ntuples` tuples.
    XlhpFreezePlan, 12, "{ntuples} (xmax {xmax} infomask {t_infomask} infomask2 {t_infomask2} frzflags {frzflags})" {
        0 xmax: Xid, 4 t_infomask2: u16, 6 t_infomask: u16, 8 frzflags: u8, 10 ntuples: u16,
    }
}

layout! {
    /// `xl_heap_clean` up to 13, and `xl_heap_prune` in 14 to 16, which has the same fields.
    pub struct XlHeapClean(dialect: Dialect) {
        snapshot_conflict_horizon as HORIZON: Xid,
        nredirected: u16,
        ndead: u16,
        is_catalog_rel as IS_CATALOG_REL: Option<bool> where dialect.conflicts_mark_catalogs(),
    }

    /// The data of block 0 of an [`XlHeapClean`].
    pub struct HeapCleanedItems<'a>(clean: &XlHeapClean) {
        redirected: LeafArray<'a, Redirection> = view(clean.nredirected),
        nowdead as "dead": LeafArray<'a, OffsetNumber> = view(clean.ndead),
        nowunused as "unused": LeafArray<'a, OffsetNumber> = view_to_end(),
    }

    /// `xl_heap_cleanup_info`, up to 13. It changes no page, and only cancels queries on a standby.
    pub struct XlHeapCleanupInfo {
        node as "locator": Locator,
        latest_removed_xid as HORIZON: Xid,
    }

    /// `xl_heap_vacuum`, in 14 to 16: VACUUM frees dead line pointers.
    pub struct XlHeapVacuum {
        nunused: u16,
    }

    /// The data of block 0 of an [`XlHeapVacuum`].
    pub struct HeapVacuumedItems<'a>(vacuum: &XlHeapVacuum) {
        nowunused as "unused": LeafArray<'a, OffsetNumber> = view(vacuum.nunused),
    }

    /// `xl_heap_freeze_page`, up to 16.
    pub struct XlHeapFreezePage(dialect: Dialect) {
        snapshot_conflict_horizon as HORIZON: Xid,
        ntuples: Option<u16> where !dialect.logs_freeze_plans(),
        nplans: Option<u16> where dialect.logs_freeze_plans(),
        is_catalog_rel as IS_CATALOG_REL: Option<bool> where dialect.conflicts_mark_catalogs(),
    }

    /// The data of block 0 of an [`XlHeapFreezePage`] up to 15.
    pub struct HeapFrozenTuples<'a>(ntuples: u16) {
        tuples: LeafArray<'a, XlHeapFreezeTuple> = view(ntuples),
    }

    /// The data of block 0 of an [`XlHeapFreezePage`] in 16.
    pub struct HeapFreezePlans<'a>(nplans: u16) {
        plans: LeafArray<'a, XlhpFreezePlan> = view(nplans),
        /// The tuples of the first plan, then those of the second, and so on.
        offsets as "frozen": LeafArray<'a, OffsetNumber> = view_to_end(),
    }

    /// `xl_heap_prune` from 17 on, which covers pruning, freezing and VACUUM's second pass. From 19
    /// on, it can also set bits in the visibility map, whose page is then block 1.
    pub struct XlHeapPrune<'a>(dialect: Dialect) {
        /// The server never sets this byte. The opcode tells the reason.
        reason: Option<&'a [u8]> = bytes(1) where !dialect.logs_visibility_with_pruning(),
        flags: PruneFlags,
        /// The high byte of the server's `flags`. pg_waldump also shows it apart, under this name.
        vm_flags: Option<PruneVmFlags> where dialect.logs_visibility_with_pruning(),
        snapshot_conflict_horizon as HORIZON: Option<Xid>
            where flags.contains(PruneFlags::HAS_CONFLICT_HORIZON),
    }

    /// The data of block 0 of an [`XlHeapPrune`]. Each count with its list is an `xlhp_prune_items`.
    pub struct HeapPrunedItems<'a>(flags: PruneFlags) {
        freeze_plans: Option<XlhpFreezePlans<'a>> = XlhpFreezePlans::read()
            where flags.contains(PruneFlags::HAS_FREEZE_PLANS),
        nredirected: Option<u16> where flags.contains(PruneFlags::HAS_REDIRECTIONS),
        redirected: Option<LeafArray<'a, Redirection>> = view(nredirected.unwrap_or(0))
            where nredirected.is_some(),
        ndead: Option<u16> where flags.contains(PruneFlags::HAS_DEAD_ITEMS),
        nowdead as "dead": Option<LeafArray<'a, OffsetNumber>> = view(ndead.unwrap_or(0))
            where ndead.is_some(),
        nunused: Option<u16> where flags.contains(PruneFlags::HAS_NOW_UNUSED_ITEMS),
        nowunused as "unused": Option<LeafArray<'a, OffsetNumber>> = view(nunused.unwrap_or(0))
            where nunused.is_some(),
        /// The tuples of the first freeze plan, then those of the second, and so on.
        frz_offsets as "frozen": LeafArray<'a, OffsetNumber> = view_to_end(),
    }

    /// `xlhp_freeze_plans`.
    pub struct XlhpFreezePlans<'a> {
        nplans: u16 => align(4),
        plans: LeafArray<'a, XlhpFreezePlan> = view(nplans),
    }
}

/// If the record prunes tuples away, its conflict horizon: a snapshot whose xmin is later than this
/// xid saw none of those tuples.
pub fn removal_horizon(record: &WalRecord) -> Option<Xid> {
    let r = &mut record.main_data();
    let horizon = match record.record_type.kind {
        RecordKind::Heap2(Heap2Op::Clean | Heap2Op::Prune) => {
            XlHeapClean::read(r, record.dialect).ok()?.snapshot_conflict_horizon
        }
        RecordKind::Heap2(Heap2Op::PruneOnAccess | Heap2Op::PruneVacuumScan) => {
            let prune = XlHeapPrune::read(r, record.dialect).ok()?;
            let removals = PruneFlags::HAS_REDIRECTIONS
                | PruneFlags::HAS_DEAD_ITEMS
                | PruneFlags::HAS_NOW_UNUSED_ITEMS;
            prune.snapshot_conflict_horizon.filter(|_| prune.flags.intersects(removals))?
        }
        _ => return None,
    };
    horizon.valid()
}
