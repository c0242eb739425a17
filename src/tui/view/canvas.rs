//! The drawing operations that all screens use. Text may contain the reports' ANSI colour codes.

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
        app::ClickTarget,
        screen::{ListCursor, Pane},
    },
};

/// The frame that is being drawn, and its clickable areas so far.
pub struct Canvas<'a> {
    pub buffer: &'a mut Buffer,
    pub click_targets: Vec<(Rect, ClickTarget)>,
}

/// Cuts up to `height` lines off the top of `area`, and returns them.
pub fn take_top(area: &mut Rect, height: usize) -> Rect {
    let taken = Rect { height: area.height.min(height.try_into().unwrap_or(u16::MAX)), ..*area };
    (area.y, area.height) = (area.y + taken.height, area.height - taken.height);
    taken
}

/// Cuts up to `height` lines off the bottom of `area`, and returns them.
pub fn take_bottom(area: &mut Rect, height: usize) -> Rect {
    let rest = take_top(area, usize::from(area.height).saturating_sub(height));
    std::mem::replace(area, rest)
}

/// How many terminal columns `text` takes, not counting its colour codes.
pub fn width_of(text: &str) -> usize {
    textwrap::core::display_width(text)
}

impl Canvas<'_> {
    /// Draws `text` on the first line of `area`. Text that is too long ends in an ellipsis.
    pub fn line(&mut self, area: Rect, text: &str) {
        let parsed = text.into_text().unwrap_or_default();
        let line = parsed.lines.first().filter(|_| !area.is_empty());
        let Some(line): Option<&Line> = line else { return };
        self.buffer.set_line(area.x, area.y, line, area.width);
        if line.width() > usize::from(area.width) {
            // A double-width character in the cell before the ellipsis would cover it.
            let start = area.right().saturating_sub(2).max(area.x);
            if width_of(self.buffer[(start, area.y)].symbol()) > 1 {
                self.buffer[(start, area.y)].set_char(' ');
            }
            self.buffer[(area.right() - 1, area.y)].set_char('…');
        }
    }

    /// Draws as many of `lines` as fit in `area`.
    pub fn lines(&mut self, area: Rect, lines: &[String]) {
        area.rows().zip(lines).for_each(|(row, line)| self.line(row, line));
    }

    /// Draws a horizontal line with a title. The line is heavier if its pane has the focus.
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

    /// Adds a style, such as bold, to what has been drawn in `area`.
    pub fn add_modifier(&mut self, area: Rect, modifier: Modifier) {
        for position in area.intersection(self.buffer.area).positions() {
            self.buffer[position].modifier.insert(modifier);
        }
    }

    /// Shows `area` in reverse video. The shaded blocks of a bar are left alone, because reversing
    /// them would make full look empty.
    pub fn highlight(&mut self, area: Rect) {
        for position in area.intersection(self.buffer.area).positions() {
            let cell = &mut self.buffer[position];
            if !"█▓▒░".contains(cell.symbol()) {
                cell.set_fg(Color::Reset).modifier =
                    cell.modifier & Modifier::BOLD | Modifier::REVERSED;
            }
        }
    }

    /// Replaces one cell with an uncoloured `glyph`.
    pub fn put(&mut self, position: Position, glyph: char, modifier: Modifier) {
        if let Some(cell) = self.buffer.cell_mut(position) {
            cell.set_char(glyph).set_fg(Color::Reset).modifier = modifier;
        }
    }

    /// Draws the visible part of a list of `len` lines, and makes each line clickable. `line`
    /// returns a marker character and the text for a line, and is called only for the visible
    /// lines.
    pub fn list(
        &mut self,
        area: Rect,
        (pane, has_focus): (Pane, bool),
        cursor: &mut ListCursor,
        len: usize,
        line: &dyn Fn(usize) -> (char, String),
    ) {
        for (row, nth) in area.rows().zip(cursor.window(area.height.into(), len)) {
            let (mark, text) = line(nth);
            self.line(row, &format!("{}{mark}{text}", if nth == cursor.at { '›' } else { ' ' }));
            match (nth == cursor.at, has_focus) {
                (true, true) => self.highlight(row),
                (true, false) => self.add_modifier(row, Modifier::BOLD),
                _ => {}
            }
            self.click_targets.push((row, ClickTarget::InPane(pane, nth)));
        }
    }
}
