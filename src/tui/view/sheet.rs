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
    output::text::{
        page_picture,
        style::{self, Ink},
    },
    tui::{
        app::Spot,
        glossary,
        screen::{Entry, Pane, Prose, Sheet},
    },
};

/// From this width on, the hex view has 16 bytes to a row.
const WIDE: u16 = 124;

/// The offset, and the gap after it.
const OFFSET_WIDTH: usize = 6;

pub fn draw(canvas: &mut Canvas, mut area: Rect, sheet: &mut Sheet, leads: Option<String>) {
    let (summary, height) = (sheet.summary.lines(area.width), usize::from(area.height));
    canvas.lines(take_top(&mut area, summary.len().min(height / 5)), &summary);
    if !sheet.regions.is_empty() {
        picture(canvas, &mut area, sheet, (height / 10).clamp(1, 6));
    }
    let status = take_bottom(&mut area, 2);
    match &in_words(sheet, leads)[..] {
        [only] => canvas.lines(status, &Prose::of(only).lines(status.width)),
        both => canvas.lines(status, both),
    }

    let item_height = (sheet.items.len() + 1).min(usize::from(area.height) * 9 / 20);
    items(canvas, take_top(&mut area, item_height), sheet);
    sheet.row_len = if area.width >= WIDE { 16 } else { 8 };
    let hex_width = (OFFSET_WIDTH + sheet.row_len * 4 + 1) as u16;
    let [left, right] = Layout::horizontal([Fill(1), Length(hex_width)]).spacing(1).areas(area);
    fields(canvas, left, sheet);
    hex(canvas, right, sheet);
}

/// The bytes of the selected item.
fn of_item(sheet: &Sheet) -> Vec<Range<usize>> {
    sheet
        .selected_item()
        .iter()
        .flat_map(|item| &item.entries)
        .map(|entry| entry.bytes.clone())
        .collect()
}

fn picture(canvas: &mut Canvas, area: &mut Rect, sheet: &Sheet, rows: usize) {
    let (width, selected) = (usize::from(area.width), of_item(sheet));
    let start_of = |cell: usize| cell * sheet.regions.len() / (width * rows);
    for first in (0..rows).map(|row| row * width) {
        let cells = (first..first + width).map(|cell| start_of(cell)..start_of(cell + 1));
        let inks: Vec<_> = cells
            .clone()
            .map(|bytes| Ink::from(page_picture::commonest(&sheet.regions[bytes])))
            .collect();
        let line = take_top(area, 1);
        canvas.line(line, &Ink::draw(&inks));
        for (cell, bytes) in line.columns().zip(cells) {
            let position = Position::new(cell.x, cell.y);
            canvas.spots.push((cell, Spot::Within(Pane::Hex, bytes.start)));
            if bytes.contains(&sheet.byte) {
                canvas.put(position, '◆', Modifier::REVERSED | Modifier::BOLD);
            } else if sheet.has_changed(&bytes) {
                canvas.put(position, '*', Modifier::BOLD);
            } else if selected.iter().any(|own| own.start.max(bytes.start) < own.end.min(bytes.end))
            {
                canvas.put(position, '◇', Modifier::BOLD);
            }
        }
    }
    let mut regions = sheet.regions.clone();
    regions.dedup();
    regions.sort();
    regions.dedup();
    let keys: Vec<_> = regions.into_iter().map(|region| Ink::from(region).key()).collect();
    canvas.line(take_top(area, 1), &keys.join(" "));
}

fn items(canvas: &mut Canvas, mut area: Rect, sheet: &mut Sheet) {
    let (has_focus, mut cursor) = (sheet.focus == Pane::Main, sheet.item);
    let heading = if sheet.heading.is_empty() { "parts" } else { &sheet.heading };
    canvas.rule(
        take_top(&mut area, 1),
        anstream::adapter::strip_str(heading).to_string().trim_end(),
        has_focus,
    );
    let slot = sheet.selected_item().and_then(|item| item.slot);
    canvas.list(area, (Pane::Main, has_focus), &mut cursor, sheet.items.len(), |nth| {
        let item = &sheet.items[nth];
        let mark = match item.entries.iter().any(|entry| sheet.has_changed(&entry.bytes)) {
            true => '*',
            false if slot.is_some() && item.slot == slot && nth != sheet.item.at => '•',
            false => ' ',
        };
        (mark, item.text.clone())
    });
    sheet.item = cursor;
}

fn fields(canvas: &mut Canvas, mut area: Rect, sheet: &mut Sheet) {
    let (has_focus, mut cursor) = (sheet.focus == Pane::Fields, sheet.entry);
    let Some(item) = sheet.selected_item() else { return };
    canvas.rule(take_top(&mut area, 1), &item.name, has_focus);
    canvas.list(area, (Pane::Fields, has_focus), &mut cursor, item.entries.len(), |nth| {
        let Entry { name, value, bytes, link, .. } = &item.entries[nth];
        let arrow = if link.is_some() { style::paint(style::FRAME, " →") } else { String::new() };
        let name =
            if value.is_empty() { name.clone() } else { style::faint(format_args!("{name:<12}")) };
        (if sheet.has_changed(bytes) { '*' } else { ' ' }, format!("{name} {value}{arrow}"))
    });
    sheet.entry = cursor;
}

fn hex(canvas: &mut Canvas, mut area: Rect, sheet: &mut Sheet) {
    canvas.rule(take_top(&mut area, 1), "bytes", sheet.focus == Pane::Hex);
    let (row_len, of_item) = (sheet.row_len, of_item(sheet));
    let of_entry = sheet
        .selected_entry()
        .filter(|_| sheet.focus != Pane::Main)
        .map(|entry| entry.bytes.clone());
    sheet.hex.at = sheet.byte / row_len;
    if sheet.focus == Pane::Main {
        sheet.hex.put_at_top();
    }
    for (line, row) in
        area.rows().zip(sheet.hex.window(area.height.into(), sheet.bytes.len().div_ceil(row_len)))
    {
        let (start, bytes) =
            (row * row_len, sheet.bytes.chunks(row_len).nth(row).unwrap_or_default());
        let (mut digits, mut letters) = (String::new(), String::new());
        for (offset, &byte) in (start..).zip(bytes) {
            let has_changed = sheet.has_changed(&(offset..offset + 1));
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
            let is_lit = of_entry.as_ref().is_some_and(|bytes| bytes.contains(&offset));
            let modifier = match (sheet.focus, is_lit) {
                (Pane::Hex, _) if offset == sheet.byte => Modifier::REVERSED | Modifier::BOLD,
                (Pane::Hex, true) => Modifier::UNDERLINED | Modifier::BOLD,
                (_, true) => Modifier::REVERSED,
                _ if of_item.iter().any(|bytes| bytes.contains(&offset)) => Modifier::empty(),
                _ => Modifier::DIM,
            };
            for cell in [at(column * 3, 2), at(row_len * 3 + 1 + column, 1)] {
                canvas.add(cell, modifier);
                canvas.spots.push((cell, Spot::Within(Pane::Hex, offset)));
            }
        }
    }
}

/// What is selected and where it leads, and then its values or its meaning.
fn in_words(sheet: &Sheet, leads: Option<String>) -> Vec<String> {
    let Some(item) = sheet.selected_item() else { return Vec::new() };
    let leads = leads.map(|way| style::paint(style::FRAME, format_args!("Enter → {way}")));
    let lines = match sheet.selected_entry().filter(|_| sheet.focus != Pane::Main) {
        None => {
            let columns = item.entries.iter().filter(|entry| entry.attnum.is_some());
            let pair = |Entry { name, value, .. }: &Entry| {
                format!("{}{value}", style::faint(format_args!("{}=", name.trim())))
            };
            [columns.map(pair).collect::<Vec<_>>().join("  "), leads.unwrap_or_default()]
        }
        Some(Entry { name, value, bytes, attnum, .. }) => {
            let place = match sheet.focus {
                Pane::Hex => format!("Byte {} is in {}: ", sheet.byte, item.name),
                _ if bytes.is_empty() => String::new(),
                _ if bytes.len() == 1 => format!("Byte {}: ", bytes.start),
                _ => format!("Bytes {} to {}: ", bytes.start, bytes.end - 1),
            };
            let equals = if value.is_empty() { "" } else { " = " };
            let meaning = glossary::explain(name.trim()).filter(|_| attnum.is_none());
            let second: Vec<_> = leads.into_iter().chain(meaning.map(String::from)).collect();
            [format!("{place}{}{equals}{value}", style::strong(name.trim())), second.join("  ")]
        }
    };
    lines.into_iter().filter(|line| !line.is_empty()).collect()
}
