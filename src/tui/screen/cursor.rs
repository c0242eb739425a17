//! The selection and the scroll position of a list.

use crate::tui::keymap::Motion;

/// Which line of a list is selected, and which lines are in view.
#[derive(Clone, Copy, Default)]
pub struct ListCursor {
    /// The index of the selected line.
    pub at: usize,
    /// The index of the first line in view.
    top: usize,
    /// How many lines were in view when the list was last drawn.
    height: usize,
}

impl ListCursor {
    /// A cursor that selects the line with this index.
    pub fn at(at: usize) -> Self {
        Self { at, ..Self::default() }
    }

    /// Moves the selection within a list of `len` lines.
    pub fn shift(&mut self, motion: Motion, len: usize) {
        let at = match motion {
            Motion::Up => self.at.saturating_sub(1),
            Motion::Down => self.at + 1,
            Motion::PageUp => self.at.saturating_sub(self.height),
            Motion::PageDown => self.at + self.height,
            Motion::First => 0,
            Motion::Last => len,
            Motion::Left | Motion::Right => self.at,
        };
        self.at = at.min(len.saturating_sub(1));
    }

    /// Sets how many lines Page Up and Page Down move.
    pub fn set_height(&mut self, height: usize) {
        self.height = height;
    }

    /// Scrolls so that the selected line is the first in view.
    pub fn put_at_top(&mut self) {
        self.top = self.at;
    }

    /// Scrolls the selected line into view, and returns which of the `len` lines to draw. After a
    /// jump, the selected line is near the middle.
    pub fn window(&mut self, height: usize, len: usize) -> std::ops::Range<usize> {
        self.at = self.at.min(len.saturating_sub(1));
        if !(self.top.saturating_sub(1)..=self.top + height).contains(&self.at) {
            self.top = self.at.saturating_sub(height.saturating_sub(1) / 2);
        }
        let min_top = (self.at + 1).saturating_sub(height.max(1));
        self.top = self.top.clamp(min_top, self.at).min(len.saturating_sub(height));
        self.height = height;
        self.top..len.min(self.top + height)
    }
}
