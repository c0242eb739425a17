//! Redo for pruning, freezing and VACUUM on heap pages. The versions log these in different records,
//! which all come down to a [`Pruning`] and some [`Freezing`]s.

use std::iter;

use super::change::{BlockChange, compacted_order, edit_header, unexpected_block};
use crate::{
    base::{
        dialect::Dialect,
        finding::Defect,
        types::{OffsetNumber, Xid},
    },
    format::{
        heap::{Infomask, Infomask2},
        page::{LinePointer, LpState, PageFlags, edit::PageEditor},
        wal::data::{
            BlockData, LeafArray, RecordData,
            prune::{PruneFlags, Redirection, XlhpFreezePlan},
        },
    },
};

/// `XLH_FREEZE_XVAC` and `XLH_INVALID_XVAC`, each with the `t_xvac` that it gives.
const XVAC_CHANGES: [(u8, u32); 2] = [(0x02, 2), (0x04, 0)];

/// The line pointers that change.
#[derive(Default)]
struct Pruning<'a> {
    redirected: LeafArray<'a, Redirection>,
    dead: LeafArray<'a, OffsetNumber>,
    unused: LeafArray<'a, OffsetNumber>,
    /// False for VACUUM's second pass, whose line pointers have no tuples left.
    moves_tuples: bool,
}

/// The new header fields of a tuple.
#[derive(Clone, Copy)]
struct Freezing {
    xmax: Xid,
    t_infomask2: u16,
    t_infomask: u16,
    frzflags: u8,
}

/// Applies a record that prunes, freezes or vacuums. Fails for any other record.
pub(super) fn redo(change: BlockChange, page: &mut PageEditor) -> Result<(), Defect> {
    let dialect = change.record.dialect;
    match (change.main, change.data) {
        (RecordData::HeapClean(_), BlockData::HeapCleaned(items)) => {
            let (redirected, dead, unused) = (items.redirected, items.nowdead, items.nowunused);
            Pruning { redirected, dead, unused, moves_tuples: true }.apply(page, dialect)
        }
        (RecordData::HeapClean(_), BlockData::Empty) => {
            Pruning { moves_tuples: true, ..Pruning::default() }.apply(page, dialect)
        }
        (_, BlockData::HeapVacuumed(items)) => {
            Pruning { unused: items.nowunused, ..Pruning::default() }.apply(page, dialect)
        }
        (_, BlockData::HeapFrozenTuples(frozen)) => frozen.tuples.iter().try_for_each(|tuple| {
            let (t_infomask2, t_infomask) = (tuple.t_infomask2, tuple.t_infomask);
            Freezing { xmax: tuple.xmax, t_infomask2, t_infomask, frzflags: tuple.frzflags }
                .apply(page, tuple.offset)
        }),
        (_, BlockData::HeapFreezePlans(frozen)) => freeze(page, frozen.plans, frozen.offsets),
        (RecordData::HeapPrune(prune), data) => {
            if prune.vm_flags.is_some_and(|flags| !flags.is_empty()) {
                page.set_flag(PageFlags::PD_ALL_VISIBLE, true);
            }
            let BlockData::HeapPruned(items) = data else { return Ok(()) };
            if items.redirected.is_some() || items.nowdead.is_some() || items.nowunused.is_some() {
                let pruning = Pruning {
                    redirected: items.redirected.unwrap_or_default(),
                    dead: items.nowdead.unwrap_or_default(),
                    unused: items.nowunused.unwrap_or_default(),
                    moves_tuples: prune.flags.contains(PruneFlags::CLEANUP_LOCK),
                };
                pruning.apply(page, dialect)?;
            }
            let plans = items.freeze_plans.map(|list| list.plans).unwrap_or_default();
            freeze(page, plans, items.frz_offsets)
        }
        _ => Err(unexpected_block(change.block)),
    }
}

impl Pruning<'_> {
    fn apply(self, page: &mut PageEditor, dialect: Dialect) -> Result<(), Defect> {
        let redirects = self.redirected.iter().map(|link| (link.from, LpState::Redirect, link.to));
        let changes = redirects
            .chain(self.dead.iter().map(|lp| (lp, LpState::Dead, 0)))
            .chain(self.unused.iter().map(|lp| (lp, LpState::Unused, 0)));
        for (lp, state, lp_off) in changes {
            page.set_pointer(lp, LinePointer::new(state, lp_off, 0))?;
        }
        if !self.moves_tuples {
            page.drop_unused_pointers(1);
        } else {
            page.compact(compacted_order(dialect))?;
            if dialect.pruning_drops_unused_line_pointers() {
                page.drop_unused_pointers(0);
            }
        }
        let has_unused =
            page.page().line_pointers().any(|(_, pointer)| pointer.state() == LpState::Unused);
        page.set_flag(PageFlags::PD_HAS_FREE_LINES, has_unused);
        Ok(())
    }
}

/// Each plan applies to the next `ntuples` of `lps`.
fn freeze(
    page: &mut PageEditor,
    plans: LeafArray<XlhpFreezePlan>,
    lps: LeafArray<OffsetNumber>,
) -> Result<(), Defect> {
    let for_each_tuple = plans.iter().flat_map(|plan| {
        let XlhpFreezePlan { xmax, t_infomask2, t_infomask, frzflags, ntuples } = plan;
        iter::repeat_n(Freezing { xmax, t_infomask2, t_infomask, frzflags }, ntuples.into())
    });
    for_each_tuple.zip(lps).try_for_each(|(freezing, lp)| freezing.apply(page, lp))
}

impl Freezing {
    fn apply(self, page: &mut PageEditor, lp: OffsetNumber) -> Result<(), Defect> {
        edit_header(page, lp, |header| {
            header.t_xmax = self.xmax;
            header.t_infomask = Infomask::from_bits_retain(self.t_infomask);
            header.t_infomask2 = Infomask2::from_bits_retain(self.t_infomask2);
            let xvac = XVAC_CHANGES.into_iter().rfind(|(flag, _)| self.frzflags & flag != 0);
            header.t_field3 = xvac.map_or(header.t_field3, |(_, xvac)| xvac);
        })
    }
}
