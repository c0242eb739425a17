//! Draws a [`Listing`].

use ratatui::layout::Rect;

use super::canvas::{Canvas, take_bottom, take_top};
use crate::{
    output::text::style,
    tui::screen::{Listing, Pane},
};

/// Draws the introduction, the rows, and the detail of the selected row.
pub fn draw(canvas: &mut Canvas, mut area: Rect, listing: &mut Listing) {
    let intro = listing.intro.lines(area.width);
    if listing.rows.is_empty() {
        return canvas.lines(area, &intro);
    }
    let half = usize::from(area.height / 2);
    canvas.lines(take_top(&mut area, intro.len().min(half / 2 + 1)), &intro);
    if !listing.heading.is_empty() {
        canvas.line(take_top(&mut area, 1), &style::faint(format_args!("  {}", listing.heading)));
    }
    // The detail gets the lines that a short list does not need.
    let spare = usize::from(area.height).saturating_sub(listing.rows.len() + 1);
    let height = match usize::from(listing.detail_height) {
        0 => 1,
        wanted => wanted.min(half).max(spare),
    };
    let mut detail = take_bottom(&mut area, height);

    let mut cursor = listing.cursor;
    canvas.list(area, (Pane::Main, true), &mut cursor, listing.len(), &|nth| {
        (' ', listing.row(nth).map(|row| row.text.clone()).unwrap_or_default())
    });
    listing.cursor = cursor;
    let more = if listing.neighbours.next.is_some() { ", press n for more" } else { "" };
    let position = format!("{} of {}{more}", listing.len().min(cursor.at + 1), listing.len());
    canvas.rule(take_top(&mut detail, 1), &position, false);
    if let Some(text) = listing.selected().and_then(|row| row.detail.as_ref()) {
        canvas.lines(detail, &text.lines(detail.width));
    }
}
