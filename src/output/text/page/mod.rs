//! `page`.

mod heap;
mod index;
mod maps;
pub(super) mod zheap;

use std::io::{self, Write};

use super::{grid::Grid, hex, history::shortened, or_unknown, page_picture, paragraph, style};
use crate::{
    analysis::inspect::{Body, PageKind, PageView, PointerView},
    cluster::ChecksumVerdict,
    table::OwnedValues,
    types::{OffsetNumber, Quoted, printable},
};

/// `--json` has the values whole.
const VALUE_CHARACTERS: usize = 30;

pub fn write(out: &mut dyn Write, view: &PageView) -> io::Result<()> {
    let name = view.relation.qualified().unwrap_or_else(|| printable(&view.path).into_owned());
    writeln!(
        out,
        "{}",
        style::strong(format_args!("{name}, block {}: {} page", view.block, view.kind))
    )?;
    if view.kind == PageKind::New {
        return writeln!(out, "  All zeros: added to the file and not yet used.\n");
    }
    header(out, view)?;
    writeln!(out)?;
    if !matches!(view.body, Body::Fsm(_) | Body::Vm(_) | Body::ZheapMeta { .. }) {
        page_picture::write(out, &view.regions())?;
        writeln!(out)?;
    }
    match &view.body {
        Body::Heap(body) => heap::write(out, body)?,
        Body::Zheap(body) => zheap::data(out, body)?,
        Body::ZheapMeta { meta, .. } => zheap::meta(out, meta)?,
        Body::Tpd(body) => zheap::tpd(out, body)?,
        Body::Btree(body) => index::btree(out, body)?,
        Body::Hash(body) => index::hash(out, body)?,
        Body::OtherIndex(body) => index::other(out, body)?,
        Body::Fsm(body) => maps::fsm(out, body)?,
        Body::Vm(body) => maps::vm(out, body)?,
        Body::Plain { items } => pointers(out, items)?,
    }
    match &view.body {
        Body::Heap(body) => {
            rows(out, body.items.iter().map(|item| (item.pointer.lp, &item.values)))?
        }
        Body::Zheap(body) => rows(out, body.items.iter().map(|item| (item.lp, &item.values)))?,
        _ => {}
    }
    if let Some(fields) = &view.fields {
        writeln!(out)?;
        hex::write(out, fields)?;
    }
    writeln!(out)
}

/// Each tuple's values, with the start of those that are long.
fn rows<'a>(
    out: &mut dyn Write,
    items: impl Iterator<Item = (OffsetNumber, &'a OwnedValues)>,
) -> io::Result<()> {
    for (nth, (lp, row)) in items.filter(|(_, row)| row.values.is_some()).enumerate() {
        if nth == 0 {
            writeln!(out, "\n  {}", style::faint(" lp  values"))?;
        }
        let pair = |(name, value): &(String, Option<String>)| {
            format!(
                "{}{}",
                style::faint(format_args!("{}=", Quoted(name))),
                shortened(row, name, value.as_deref(), VALUE_CHARACTERS)
            )
        };
        paragraph(
            out,
            &format!("  {lp:>3}  "),
            &row.values.iter().flatten().map(pair).collect::<Vec<_>>().join("  "),
        )?;
    }
    Ok(())
}

fn header(out: &mut dyn Write, view: &PageView) -> io::Result<()> {
    let header = &view.header;
    let computed = or_unknown(view.computed_checksum);
    let verdict = match view.checksum_verdict {
        ChecksumVerdict::Valid => style::paint(style::GOOD, "(valid)"),
        ChecksumVerdict::Invalid => {
            style::paint(style::BAD, format_args!("(INVALID: the page gives {computed})"))
        }
        ChecksumVerdict::Unverified => {
            style::paint(style::DOUBTFUL, format_args!("(unverified: the page gives {computed})"))
        }
        ChecksumVerdict::Absent => "(not in use)".into(),
    };
    writeln!(
        out,
        "  lsn {}  checksum {} {verdict}  prune_xid {}",
        header.lsn, header.checksum, header.prune_xid
    )?;
    paragraph(
        out,
        "  ",
        &format!(
            "lower {}  upper {}  special {}  flags {}",
            header.lower, header.upper, header.special, header.flags
        ),
    )
}

fn pointers(out: &mut dyn Write, items: &[PointerView]) -> io::Result<()> {
    if items.is_empty() {
        return writeln!(out, "  No items.");
    }
    let mut grid = Grid::new(&[">lp", "state", ">off", ">len"]);
    for item in items {
        grid.row([
            item.lp.to_string(),
            item.lp_state.to_string(),
            item.lp_off.to_string(),
            item.lp_len.to_string(),
        ]);
    }
    grid.write(out, "  ")
}

/// Writes `grid` with a list of words after each row, wrapped to stay in its own column.
fn write_with_words(
    out: &mut dyn Write,
    grid: &Grid,
    heading: &str,
    words: &[String],
) -> io::Result<()> {
    let heading = style::faint(heading);
    for (line, words) in grid.padded_lines().zip([&heading].into_iter().chain(words)) {
        paragraph(out, &format!("  {line}"), words)?;
    }
    Ok(())
}
