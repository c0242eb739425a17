//! `page`.

mod heap;
pub mod index;
mod maps;
pub mod zheap;

use std::io::{self, Write};

use super::{
    TextOutput, grid::Grid, hex, or_unknown, page_picture, paragraph, style, values::values_in_line,
};
use crate::{
    access::{
        shared::{
            item_views::{PointerView, ToastPointerView},
            page_kind::PageKind,
            rows::OwnedValues,
        },
        undecoded::inspect::OtherIndexBody,
        view::{PageBody, PageView},
        zheap::inspect::TpdBody,
    },
    base::types::{OffsetNumber, Quoted, printable},
    datadir::ChecksumVerdict,
};

/// `--json` has the values whole.
const VALUE_CHARACTERS: usize = 30;

pub fn write(out: &mut dyn TextOutput, view: &PageView) -> io::Result<()> {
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
    if !matches!(view.body, PageBody::Fsm(_) | PageBody::Vm(_) | PageBody::ZheapMeta { .. }) {
        page_picture::write(out, &view.regions())?;
        writeln!(out)?;
    }
    body(out, &view.body)?;
    match &view.body {
        PageBody::Heap(body) => rows(
            out,
            body.items.iter().map(|item| (item.pointer.lp, &item.values, &item.toast_pointers[..])),
        )?,
        PageBody::Zheap(body) => rows(
            out,
            body.items.iter().map(|item| (item.lp, &item.values, &item.toast_pointers[..])),
        )?,
        _ => {}
    }
    if let Some(fields) = &view.fields {
        writeln!(out)?;
        hex::write(out, fields)?;
    }
    writeln!(out)
}

pub fn body(out: &mut dyn TextOutput, body: &PageBody) -> io::Result<()> {
    match body {
        PageBody::Heap(body) => heap::write(out, body),
        PageBody::Zheap(body) => zheap::data(out, body),
        PageBody::ZheapMeta { meta, .. } => zheap::meta(out, meta),
        PageBody::Tpd(body) => zheap::tpd(out, body),
        PageBody::Btree(body) => index::btree(out, body),
        PageBody::Hash(body) => index::hash(out, body),
        PageBody::OtherIndex(body) => index::other(out, body),
        PageBody::Fsm(body) => maps::fsm(out, body),
        PageBody::Vm(body) => maps::vm(out, body),
        PageBody::Plain { items } => pointers(out, items),
    }
}

/// The heading of the table of items, and a line for each line pointer.
pub fn item_lines(body: &PageBody) -> (String, Vec<String>) {
    let (grid, words) = match body {
        PageBody::Heap(body) => heap::grid(body),
        PageBody::Zheap(body) => zheap::grid(body),
        PageBody::Btree(body) => (index::btree_grid(body), Vec::new()),
        PageBody::Hash(body) => (index::hash_grid(body), Vec::new()),
        PageBody::Tpd(TpdBody { items, .. })
        | PageBody::OtherIndex(OtherIndexBody { items, .. })
        | PageBody::Plain { items } => (pointer_grid(items), Vec::new()),
        _ => return Default::default(),
    };
    let mut lines = grid.padded_lines();
    let heading = lines.next().unwrap_or_default() + if words.is_empty() { "" } else { "flags" };
    let words = words.iter().map(String::as_str).chain(std::iter::repeat(""));
    let lines: Vec<_> =
        lines.zip(words).map(|(line, words)| (line + words).trim_end().to_owned()).collect();
    (if lines.is_empty() { String::new() } else { heading }, lines)
}

/// What kind of page it is, and whether its checksum holds.
pub fn in_brief(view: &PageView) -> String {
    let (kind, header) = (style::strong(format_args!("{} page", view.kind)), &view.header);
    match view.kind {
        PageKind::New => format!("{kind}: all zeros."),
        _ => format!(
            "{kind}  lsn {}  checksum {} {}",
            header.lsn,
            checksum(header.checksum),
            verdict(view)
        ),
    }
}

/// Each tuple's values, with the start of those that are long, and its TOAST pointers.
fn rows<'a>(
    out: &mut dyn TextOutput,
    items: impl Iterator<Item = (OffsetNumber, &'a OwnedValues, &'a [ToastPointerView])>,
) -> io::Result<()> {
    for (nth, (lp, row, pointers)) in items.filter(|(_, row, _)| row.values.is_some()).enumerate() {
        if nth == 0 {
            writeln!(out, "\n  {}", style::faint(" lp  values"))?;
        }
        paragraph(out, &format!("  {lp:>3}  "), &values_in_line(row, VALUE_CHARACTERS))?;
        for ToastPointerView { column, va_valueid, va_toastrelid, va_extsize, .. } in pointers {
            let place = format!(
                "{} is TOAST value {va_valueid} in table {va_toastrelid}, stored in {va_extsize} bytes",
                Quoted(column)
            );
            paragraph(out, "       ", &place)?;
        }
    }
    Ok(())
}

/// As the server's log prints it, and then as pageinspect does, where that differs.
fn checksum(signed: i16) -> String {
    match signed {
        0.. => signed.to_string(),
        _ => format!("{}, signed {signed}", signed.cast_unsigned()),
    }
}

fn verdict(view: &PageView) -> String {
    let computed = or_unknown(view.computed_checksum.map(checksum));
    match view.checksum_verdict {
        ChecksumVerdict::Valid => style::paint(style::GOOD, "(valid)"),
        ChecksumVerdict::Invalid => {
            style::paint(style::BAD, format_args!("(INVALID: the page gives {computed})"))
        }
        ChecksumVerdict::Unverified => {
            style::paint(style::DOUBTFUL, format_args!("(unverified: the page gives {computed})"))
        }
        ChecksumVerdict::Absent => "(not in use)".into(),
    }
}

fn header(out: &mut dyn TextOutput, view: &PageView) -> io::Result<()> {
    let (header, verdict) = (&view.header, verdict(view));
    let (lsn, checksum, prune_xid) = (header.lsn, checksum(header.checksum), header.prune_xid);
    paragraph(
        out,
        "  ",
        &format!("lsn {lsn}  checksum {checksum} {verdict}  prune_xid {prune_xid}"),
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

fn pointers(out: &mut dyn TextOutput, items: &[PointerView]) -> io::Result<()> {
    if items.is_empty() {
        return writeln!(out, "  No items.");
    }
    pointer_grid(items).write(out, "  ")
}

fn pointer_grid(items: &[PointerView]) -> Grid {
    let mut grid = Grid::new(&[">lp", "state", ">off", ">len"]);
    for item in items {
        grid.row([
            item.lp.to_string(),
            item.lp_state.to_string(),
            item.lp_off.to_string(),
            item.lp_len.to_string(),
        ]);
    }
    grid
}

/// Writes `grid` with a list of words after each row, wrapped to stay in its own column.
fn write_with_words(
    out: &mut dyn TextOutput,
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
