//! zheap's data pages, metapage and TPD pages as text.

use std::io;

use crate::{
    access::{
        view::Region,
        zheap::{
            inspect::{SlotView, TpdBody, TupleView, ZheapBody, ZheapItem},
            slots::TpdState,
        },
    },
    base::types::{Count, INVALID_BLOCK, in_words},
    format::zheap::{ZheapLpState, ZheapMetaPage, tuple::ZheapInfomask},
    output::text::{
        destination::TextOutput, grid::Grid, number_ranges, or_blank, or_unknown, paragraph, style,
        style::MapSymbol,
    },
};

fn block_or_none(block: Option<u32>) -> String {
    block
        .filter(|&block| block != INVALID_BLOCK)
        .map_or_else(|| "none".into(), |block| format!("block {block}"))
}

/// Writes the fields of the metapage.
pub fn meta(out: &mut dyn TextOutput, meta: &ZheapMetaPage) -> io::Result<()> {
    let [first, last] =
        [meta.zhm_first_used_tpd_page, meta.zhm_last_used_tpd_page].map(Some).map(block_or_none);
    writeln!(
        out,
        "  magic {:#x}  version {}  first TPD page: {first}  last TPD page: {last}",
        meta.zhm_magic, meta.zhm_version
    )
}

/// Writes a data page's items and transaction slots, and the state of its TPD entry.
pub fn data(out: &mut dyn TextOutput, body: &ZheapBody) -> io::Result<()> {
    if body.items.is_empty() {
        writeln!(out, "  No items.")?;
    } else {
        let (grid, flags) = grid(body);
        grid.write_with_last_column(out, "flags", &flags)?;
    }
    writeln!(out)?;
    write_slots(out, &body.slots, &body.tpd_slots, &|slot| body.items_using(slot))?;
    let Some(tpd) = body.tpd else { return Ok(()) };
    let state = match tpd.state {
        TpdState::Valid => format!(
            "which has slots {} to {}",
            body.tpd_link_slot() + 1,
            body.tpd_link_slot() + body.tpd_slots.len()
        ),
        TpdState::Stale => {
            "which has been pruned. That is normal: the tuples that used it are frozen".into()
        }
        TpdState::Unreadable => "which cannot be read".into(),
    };
    paragraph(
        out,
        "  ",
        &format!(
            "Slot {} points at TPD entry ({},{}), {state}.",
            body.tpd_link_slot(),
            tpd.block,
            tpd.lp
        ),
    )
}

/// The table of items, and each item's flags, which go in a last column.
pub(super) fn grid(body: &ZheapBody) -> (Grid, Vec<String>) {
    let mut grid = Grid::new(&[">lp", "state", ">off", ">len", "slot", ">xid"]);
    body.items.iter().for_each(|item| grid.row(row(item)));
    (grid, body.items.iter().map(flags).collect())
}

fn row(item: &ZheapItem) -> Vec<String> {
    let stored = item.tuple.t_slot.map(u32::from).filter(|&stored| Some(stored) != item.slot);
    let slot = match item.slot {
        None if item.slot_reused.is_none() => String::new(),
        Some(0) => "frozen".into(),
        slot if item.slot_reused == Some(true) => format!("{} reused", or_unknown(slot)),
        slot => or_unknown(slot),
    };
    let slot = stored.map_or(String::new(), |stored| format!("{stored}→")) + &slot;
    let (state, off, len) = match (item.lp_state, item.state) {
        (ZheapLpState::Normal, Some(state)) => (
            style::paint(MapSymbol::from(Region::from(state)).style, state),
            item.lp_off.to_string(),
            item.lp_len.to_string(),
        ),
        (lp_state, _) => {
            (style::faint(format_args!("lp {lp_state}")), String::new(), String::new())
        }
    };
    vec![item.lp.to_string(), state, off, len, slot, or_blank(item.xid)]
}

fn flags(item: &ZheapItem) -> String {
    let mut words = flag_words(&item.tuple);
    words.extend(item.in_undo.then(|| "(the visible version is in undo)".into()));
    words.join(" ")
}

/// A tuple's infomask flags without the `ZHEAP_` prefix, and its null bitmap. The lock bits are
/// shown as a lock mode. The flag for a reused slot is left to the slot's column.
fn flag_words(tuple: &TupleView) -> Vec<String> {
    let shown_apart = ZheapInfomask::ZHEAP_XID_SHR_LOCK
        | ZheapInfomask::ZHEAP_XID_EXCL_LOCK
        | ZheapInfomask::ZHEAP_INVALID_XACT_SLOT;
    let flags = tuple.t_infomask.map_or(ZheapInfomask::empty(), |infomask| infomask - shown_apart);
    let mut words: Vec<_> =
        flags.iter_names().map(|(name, _)| name.trim_start_matches("ZHEAP_").to_owned()).collect();
    words.extend(tuple.lock_mode.map(|mode| format!("lock={mode}")));
    words.extend(tuple.t_bits.map(|bits| format!("bits={bits}")));
    words
}

/// Writes a table of the slots that have been used, and the count of the others. `users` gives the
/// line pointers that use a slot.
fn write_slots(
    out: &mut dyn TextOutput,
    slots: &[SlotView],
    tpd_slots: &[SlotView],
    users: &dyn Fn(&SlotView) -> Vec<u16>,
) -> io::Result<()> {
    let (used, unused): (Vec<&SlotView>, Vec<_>) =
        slots.iter().chain(tpd_slots).partition(|slot| slot.is_used());
    let mut grid = Grid::new(&[">slot", ">xid", "status", "undo"]);
    for slot in &used {
        let discarded = if slot.undo_discarded == Some(true) {
            style::faint(" discarded")
        } else {
            String::new()
        };
        let xid = if slot.epoch > 0 {
            format!("{}:{}", slot.epoch, slot.xid)
        } else {
            or_blank(slot.xid.valid())
        };
        let status = slot.status.map_or("free".into(), in_words);
        grid.row([
            or_unknown(slot.slot_id),
            xid,
            status,
            or_blank(slot.undoptr.valid()) + &discarded,
        ]);
    }
    if !used.is_empty() {
        grid.write_with_last_column(
            out,
            "line pointers",
            &used.iter().map(|slot| number_ranges(&users(slot))).collect::<Vec<_>>(),
        )?;
    }
    if !unused.is_empty() {
        writeln!(out, "  {}.", Count(unused.len(), "unused slot"))?;
    }
    Ok(())
}

/// One transaction slot on one line. `users` are the line pointers that use it.
pub fn slot_in_words(slot: &SlotView, users: &[u16]) -> String {
    let discarded = if slot.undo_discarded == Some(true) { " (discarded)" } else { "" };
    let words = [
        Some(
            slot.status
                .map_or("free".into(), |status| format!("xid {} {}", slot.xid, in_words(status))),
        ),
        (!users.is_empty()).then(|| format!("used by lp {}", number_ranges(users))),
        slot.undoptr.valid().map(|pointer| format!("undo {pointer}{discarded}")),
    ];
    format!(
        "slot {}: {}",
        or_unknown(slot.slot_id),
        words.into_iter().flatten().collect::<Vec<_>>().join(", ")
    )
}

/// Writes a TPD page's links, and the slots of each of its entries.
pub fn tpd(out: &mut dyn TextOutput, body: &TpdBody) -> io::Result<()> {
    let [previous, next] = [body.tpd_prevblkno, body.tpd_nextblkno].map(block_or_none);
    writeln!(
        out,
        "  previous TPD page: {previous}  next: {next}  latest xid {}",
        body.tpd_latest_xid
    )?;
    for entry in &body.entries {
        let heading = style::strong(format_args!("entry {}, for block {}", entry.lp, entry.blkno));
        let flags: Vec<_> = entry.flag_names.iter().collect();
        let (map, count) =
            (Count(entry.tpe_num_map_entries, "map entry"), Count(entry.tpe_num_slots, "slot"));
        writeln!(out, "\n  {heading}: {count}, {map}, {}", flags.join(" "))?;
        let mapped = |slot: &SlotView| {
            (1..=u16::MAX)
                .zip(&entry.map)
                .filter(|(_, id)| Some(**id) == slot.slot_id)
                .map(|(lp, _)| lp)
                .collect()
        };
        write_slots(out, &entry.slots, &[], &mapped)?;
    }
    Ok(())
}
