//! The strokes that every screen is made of. Text comes with the colour codes of the reports.

use ansi_to_tui::IntoText;
use ratatui::{
    buffer::Buffer,
    layout::{Position, Rect},
    style::{Color, Modifier},
    text::Line,
};

use crate::{
    output::text::style,
    tui::{
        app::Spot,
        screen::{Cursor, Pane},
    },
};

pub struct Canvas<'a> {
    pub buffer: &'a mut Buffer,
    pub spots: Vec<(Rect, Spot)>,
}

/// Cuts `height` lines off the top of `area`.
pub fn take_top(area: &mut Rect, height: usize) -> Rect {
    let taken = Rect { height: area.height.min(height.try_into().unwrap_or(u16::MAX)), ..*area };
    (area.y, area.height) = (area.y + taken.height, area.height - taken.height);
    taken
}

pub fn take_bottom(area: &mut Rect, height: usize) -> Rect {
    let rest = take_top(area, usize::from(area.height).saturating_sub(height));
    std::mem::replace(area, rest)
}

pub fn width_of(text: &str) -> usize {
    textwrap::core::display_width(text)
}

impl Canvas<'_> {
    /// On the first line of `area`. An ellipsis shows where it was cut.
    pub fn line(&mut self, area: Rect, text: &str) {
        let parsed = text.into_text().unwrap_or_default();
        let line = parsed.lines.first().filter(|_| !area.is_empty());
        let Some(line): Option<&Line> = line else { return };
        self.buffer.set_line(area.x, area.y, line, area.width);
        if line.width() > usize::from(area.width) {
            // A wide character before it would cover it.
            let start = area.right().saturating_sub(2).max(area.x);
            if width_of(self.buffer[(start, area.y)].symbol()) > 1 {
                self.buffer[(start, area.y)].set_char(' ');
            }
            self.buffer[(area.right() - 1, area.y)].set_char('…');
        }
    }

    pub fn lines(&mut self, area: Rect, lines: &[String]) {
        area.rows().zip(lines).for_each(|(row, line)| self.line(row, line));
    }

    /// A line across `area` with a title in it.
    pub fn rule(&mut self, area: Rect, title: &str, has_focus: bool) {
        let title = match (title, has_focus) {
            ("", _) => String::new(),
            (_, true) => style::strong(format_args!(" {title} ")),
            (_, false) => style::faint(format_args!(" {title} ")),
        };
        let stroke = |len| style::faint(if has_focus { "━" } else { "─" }.repeat(len));
        let rest = usize::from(area.width).saturating_sub(width_of(&title) + 1);
        self.line(area, &format!("{}{title}{}", stroke(1), stroke(rest)));
    }

    pub fn add(&mut self, area: Rect, modifier: Modifier) {
        for position in area.intersection(self.buffer.area).positions() {
            self.buffer[position].modifier.insert(modifier);
        }
    }

    /// Reverses the text, and spares the glyphs of a bar, whose meaning that would reverse too.
    pub fn highlight(&mut self, area: Rect) {
        for position in area.intersection(self.buffer.area).positions() {
            let cell = &mut self.buffer[position];
            if !"█▓▒░".contains(cell.symbol()) {
                cell.set_fg(Color::Reset).modifier =
                    cell.modifier & Modifier::BOLD | Modifier::REVERSED;
            }
        }
    }

    pub fn put(&mut self, position: Position, glyph: char, modifier: Modifier) {
        if let Some(cell) = self.buffer.cell_mut(position) {
            cell.set_char(glyph).set_fg(Color::Reset).modifier = modifier;
        }
    }

    /// Only the lines in view are asked for. Each comes after two columns for the selection's mark.
    pub fn list(
        &mut self,
        area: Rect,
        (pane, has_focus): (Pane, bool),
        cursor: &mut Cursor,
        len: usize,
        line: impl Fn(usize) -> (char, String),
    ) {
        for (row, nth) in area.rows().zip(cursor.window(area.height.into(), len)) {
            let (mark, text) = line(nth);
            self.line(row, &format!("{}{mark}{text}", if nth == cursor.at { '›' } else { ' ' }));
            match (nth == cursor.at, has_focus) {
                (true, true) => self.highlight(row),
                (true, false) => self.add(row, Modifier::BOLD),
                _ => {}
            }
            self.spots.push((row, Spot::Within(pane, nth)));
        }
    }
}
