//! Draws a [`DecodedScreen`]: a page, a WAL record or an undo record.

use std::ops::Range;

use ratatui::{
    layout::{
        Constraint::{Fill, Length},
        Layout, Position, Rect,
    },
    style::Modifier,
};

use super::canvas::{Canvas, take_bottom, take_top};
use crate::{
    base::sort::Sort,
    output::text::{
        page_picture,
        style::{self, MapSymbol},
    },
    tui::{
        app::ClickTarget,
        glossary,
        screen::{DecodedScreen, FieldEntry, Pane, WrappedText},
    },
};

/// From this terminal width on, the hex pane has 16 bytes per row instead of 8.
const WIDE: u16 = 124;

/// The width of the offset at the start of a hex row, with the gap after it.
const OFFSET_WIDTH: usize = 6;

/// Draws the summary, the picture of a page, the three panes and the status lines. `link_text` is
/// the breadcrumb of the place that Enter opens.
pub fn draw(
    canvas: &mut Canvas,
    mut area: Rect,
    decoded: &mut DecodedScreen,
    link_text: Option<String>,
) {
    let (summary, height) = (decoded.summary.lines(area.width), usize::from(area.height));
    canvas.lines(take_top(&mut area, summary.len().min(height / 5)), &summary);
    if !decoded.regions.is_empty() {
        draw_picture(canvas, &mut area, decoded, (height / 10).clamp(1, 6));
    }
    let status = take_bottom(&mut area, 2);
    match &status_lines(decoded, link_text)[..] {
        [only] => canvas.lines(status, &WrappedText::of(only).lines(status.width)),
        both => canvas.lines(status, both),
    }

    let item_height = (decoded.items.len() + 1).min(usize::from(area.height) * 9 / 20);
    draw_items(canvas, take_top(&mut area, item_height), decoded);
    decoded.row_len = if area.width >= WIDE { 16 } else { 8 };
    let hex_width = (OFFSET_WIDTH + decoded.row_len * 4 + 1) as u16;
    let [left, right] = Layout::horizontal([Fill(1), Length(hex_width)]).spacing(1).areas(area);
    draw_fields(canvas, left, decoded);
    draw_hex(canvas, right, decoded);
}

/// The byte ranges of the selected item's fields.
fn item_bytes(decoded: &DecodedScreen) -> Vec<Range<usize>> {
    decoded
        .selected_item()
        .iter()
        .flat_map(|item| &item.entries)
        .map(|entry| entry.bytes.clone())
        .collect()
}

/// Draws the layout of the page in `rows` lines and a legend, and cuts them off `area`.
fn draw_picture(canvas: &mut Canvas, area: &mut Rect, decoded: &DecodedScreen, rows: usize) {
    let (width, selected) = (usize::from(area.width), item_bytes(decoded));
    let start_of = |cell: usize| cell * decoded.regions.len() / (width * rows);
    for first in (0..rows).map(|row| row * width) {
        let cells = (first..first + width).map(|cell| start_of(cell)..start_of(cell + 1));
        let symbols: Vec<_> = cells
            .clone()
            .map(|bytes| MapSymbol::from(page_picture::commonest(&decoded.regions[bytes])))
            .collect();
        let line = take_top(area, 1);
        canvas.line(line, &MapSymbol::draw(&symbols));
        for (cell, bytes) in line.columns().zip(cells) {
            let position = Position::new(cell.x, cell.y);
            canvas.click_targets.push((cell, ClickTarget::InPane(Pane::Hex, bytes.start)));
            if bytes.contains(&decoded.byte) {
                canvas.put(position, '◆', Modifier::REVERSED | Modifier::BOLD);
            } else if decoded.has_changed(&bytes) {
                canvas.put(position, '*', Modifier::BOLD);
            } else if selected.iter().any(|own| own.start.max(bytes.start) < own.end.min(bytes.end))
            {
                canvas.put(position, '◇', Modifier::BOLD);
            }
        }
    }
    let mut regions = decoded.regions.clone();
    regions.dedup();
    regions.order();
    regions.dedup();
    let keys: Vec<_> = regions.into_iter().map(|region| MapSymbol::from(region).key()).collect();
    canvas.line(take_top(area, 1), &keys.join(" "));
}

fn draw_items(canvas: &mut Canvas, mut area: Rect, decoded: &mut DecodedScreen) {
    let (has_focus, mut cursor) = (decoded.focus == Pane::Main, decoded.item);
    let heading = if decoded.heading.is_empty() { "parts" } else { &decoded.heading };
    canvas.rule(
        take_top(&mut area, 1),
        anstream::adapter::strip_str(heading).to_string().trim_end(),
        has_focus,
    );
    let slot = decoded.selected_item().and_then(|item| item.slot);
    canvas.list(area, (Pane::Main, has_focus), &mut cursor, decoded.items.len(), &|nth| {
        let item = &decoded.items[nth];
        let mark = match item.entries.iter().any(|entry| decoded.has_changed(&entry.bytes)) {
            true => '*',
            false if slot.is_some() && item.slot == slot && nth != decoded.item.at => '•',
            false => ' ',
        };
        (mark, item.text.clone())
    });
    decoded.item = cursor;
}

fn draw_fields(canvas: &mut Canvas, mut area: Rect, decoded: &mut DecodedScreen) {
    let (has_focus, mut cursor) = (decoded.focus == Pane::Fields, decoded.entry);
    let Some(item) = decoded.selected_item() else { return };
    canvas.rule(take_top(&mut area, 1), &item.name, has_focus);
    canvas.list(area, (Pane::Fields, has_focus), &mut cursor, item.entries.len(), &|nth| {
        let FieldEntry { name, value, bytes, link, .. } = &item.entries[nth];
        let arrow = if link.is_some() { style::paint(style::FRAME, " →") } else { String::new() };
        let name =
            if value.is_empty() { name.clone() } else { style::faint(format_args!("{name:<12}")) };
        (if decoded.has_changed(bytes) { '*' } else { ' ' }, format!("{name} {value}{arrow}"))
    });
    decoded.entry = cursor;
}

fn draw_hex(canvas: &mut Canvas, mut area: Rect, decoded: &mut DecodedScreen) {
    canvas.rule(take_top(&mut area, 1), "bytes", decoded.focus == Pane::Hex);
    let (row_len, in_item) = (decoded.row_len, item_bytes(decoded));
    let in_field = decoded
        .selected_entry()
        .filter(|_| decoded.focus != Pane::Main)
        .map(|entry| entry.bytes.clone());
    decoded.hex.at = decoded.byte / row_len;
    if decoded.focus == Pane::Main {
        decoded.hex.put_at_top();
    }
    for (line, row) in area
        .rows()
        .zip(decoded.hex.window(area.height.into(), decoded.bytes.len().div_ceil(row_len)))
    {
        let (start, bytes) =
            (row * row_len, decoded.bytes.chunks(row_len).nth(row).unwrap_or_default());
        let (mut digits, mut letters) = (String::new(), String::new());
        for (offset, &byte) in (start..).zip(bytes) {
            let has_changed = decoded.has_changed(&(offset..offset + 1));
            digits += &if has_changed {
                style::paint(style::BAD, format_args!("*{byte:02x}"))
            } else {
                format!(" {byte:02x}")
            };
            letters.push(if byte.is_ascii_graphic() || byte == b' ' { byte.into() } else { '.' });
        }
        let gap = "   ".repeat(row_len - bytes.len());
        canvas.line(
            line,
            &format!(
                "{}{digits}{gap}  {letters}",
                style::faint(format_args!("{:>5}", start % 100_000))
            ),
        );
        for (column, offset) in (start..start + bytes.len()).enumerate() {
            let at = |x: usize, width| {
                Rect { x: line.x + (OFFSET_WIDTH + x) as u16, width, ..line }.intersection(line)
            };
            let is_lit = in_field.as_ref().is_some_and(|bytes| bytes.contains(&offset));
            let modifier = match (decoded.focus, is_lit) {
                (Pane::Hex, _) if offset == decoded.byte => Modifier::REVERSED | Modifier::BOLD,
                (Pane::Hex, true) => Modifier::UNDERLINED | Modifier::BOLD,
                (_, true) => Modifier::REVERSED,
                _ if in_item.iter().any(|bytes| bytes.contains(&offset)) => Modifier::empty(),
                _ => Modifier::DIM,
            };
            for cell in [at(column * 3, 2), at(row_len * 3 + 1 + column, 1)] {
                canvas.add_modifier(cell, modifier);
                canvas.click_targets.push((cell, ClickTarget::InPane(Pane::Hex, offset)));
            }
        }
    }
}

/// Up to two lines about the selection: an item's column values, or a field's bytes, value and
/// meaning. They also say where Enter goes.
fn status_lines(decoded: &DecodedScreen, link_text: Option<String>) -> Vec<String> {
    let Some(item) = decoded.selected_item() else { return Vec::new() };
    let link_text = link_text.map(|way| style::paint(style::FRAME, format_args!("Enter → {way}")));
    let lines = match decoded.selected_entry().filter(|_| decoded.focus != Pane::Main) {
        None => {
            let columns = item.entries.iter().filter(|entry| entry.attnum.is_some());
            let pair = |FieldEntry { name, value, .. }: &FieldEntry| {
                format!("{}{value}", style::faint(format_args!("{}=", name.trim())))
            };
            [columns.map(pair).collect::<Vec<_>>().join("  "), link_text.unwrap_or_default()]
        }
        Some(FieldEntry { name, value, bytes, attnum, .. }) => {
            let place = match decoded.focus {
                Pane::Hex => format!("Byte {} is in {}: ", decoded.byte, item.name),
                _ if bytes.is_empty() => String::new(),
                _ if bytes.len() == 1 => format!("Byte {}: ", bytes.start),
                _ => format!("Bytes {} to {}: ", bytes.start, bytes.end - 1),
            };
            let equals = if value.is_empty() { "" } else { " = " };
            let meaning = glossary::explain(name.trim()).filter(|_| attnum.is_none());
            let second: Vec<_> = link_text.into_iter().chain(meaning.map(String::from)).collect();
            [format!("{place}{}{equals}{value}", style::strong(name.trim())), second.join("  ")]
        }
    };
    lines.into_iter().filter(|line| !line.is_empty()).collect()
}
