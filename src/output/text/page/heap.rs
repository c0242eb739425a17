//! The items of a heap or sequence page as text.

use std::io;

use crate::{
    access::{
        heap::inspect::{HeapBody, HeapItem},
        view::Region,
    },
    base::types::in_words,
    format::page::LpState,
    output::text::{destination::TextOutput, fact, grid::Grid, or_blank, style, style::MapSymbol},
};

/// Writes the table of items, and then the HOT chains, the members of multixacts and a sequence's
/// state.
pub fn write(out: &mut dyn TextOutput, body: &HeapBody) -> io::Result<()> {
    if body.items.is_empty() {
        return writeln!(out, "  No items.");
    }
    let (grid, flags) = grid(body);
    grid.write_with_last_column(out, "flags", &flags)?;

    let mut facts = Vec::new();
    if !body.hot_chains.is_empty() {
        let chain =
            |chain: &Vec<u16>| chain.iter().map(u16::to_string).collect::<Vec<_>>().join("→");
        facts.push((
            "HOT chains".into(),
            body.hot_chains.iter().map(chain).collect::<Vec<_>>().join("  "),
        ));
    }
    for (item, members) in
        body.items.iter().filter_map(|item| Some((item, item.xmax_members.as_ref()?)))
    {
        let members: Vec<_> = members
            .iter()
            .map(|member| format!("{} {} ({})", member.xid, member.mode, in_words(member.status)))
            .collect();
        facts.push((format!("xmax of lp {}", item.pointer.lp), members.join(", ")));
    }
    if let Some(sequence) = body.sequence {
        let values = format!(
            "last_value {}  log_cnt {}  is_called {}",
            sequence.last_value, sequence.log_cnt, sequence.is_called
        );
        facts.push(("Sequence".into(), values));
    }
    if !facts.is_empty() {
        writeln!(out)?;
    }
    facts.iter().try_for_each(|(label, text)| fact(out, label, text))
}

/// The table of items, and each item's flags, which go in a last column.
pub(super) fn grid(body: &HeapBody) -> (Grid, Vec<String>) {
    let mut grid = Grid::new(&[">lp", "state", ">off", ">len", ">xmin", ">xmax", ">cid", "ctid"]);
    body.items.iter().for_each(|item| grid.row(row(item)));
    (grid, body.items.iter().map(flags).collect())
}

fn row(item: &HeapItem) -> Vec<String> {
    let pointer = item.pointer;
    let lp = pointer.lp.to_string();
    match item.state {
        None if pointer.lp_state == LpState::Redirect => {
            vec![lp, style::faint(format_args!("→ {}", pointer.lp_off))]
        }
        None => vec![lp, style::faint(format_args!("lp {}", pointer.lp_state))],
        Some(state) => vec![
            lp,
            style::paint(MapSymbol::from(Region::from(state)).style, state),
            pointer.lp_off.to_string(),
            pointer.lp_len.to_string(),
            or_blank(item.t_xmin),
            or_blank(item.t_xmax),
            or_blank(item.t_field3),
            or_blank(item.t_ctid),
        ],
    }
}

/// A tuple's infomask flags without the `HEAP_` prefix, and its null bitmap. Two flags that have a
/// name together, such as `XMIN_FROZEN`, are shown under that name.
fn flags(item: &HeapItem) -> String {
    let (Some(mut infomask), Some(infomask2)) = (item.t_infomask, item.t_infomask2) else {
        return String::new();
    };
    let mut names = Vec::new();
    for (name, pair) in infomask.combined() {
        names.push(name);
        infomask.remove(pair);
    }
    names.extend(
        infomask
            .iter_names()
            .map(|(name, _)| name)
            .chain(infomask2.iter_names().map(|(name, _)| name)),
    );
    let mut words: Vec<_> =
        names.iter().map(|name| name.trim_start_matches("HEAP_").to_owned()).collect();
    words.extend(item.t_bits.map(|bits| format!("bits={bits}")));
    words.join(" ")
}
