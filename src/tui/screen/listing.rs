//! A list of rows that can be opened: records, findings, row versions, or the pages of an index.

use super::{ListCursor, Navigation, Neighbours, WrappedText};
use crate::tui::{keymap::Motion, place::Place};

/// How many rows are loaded at once. A longer list continues on the next screen.
pub const MAX_LIST_ROWS: usize = 500;

/// One line of a [`Listing`].
#[derive(Default)]
pub struct ListRow {
    pub text: String,
    /// The place that Enter opens.
    pub target: Option<Place>,
    /// Shown below the list while this row is selected.
    pub detail: Option<WrappedText>,
    /// What the Save key saves.
    pub json: Option<String>,
    /// In a tree, where Right goes: the same tree with this row's branch expanded.
    pub expanded: Option<Place>,
    /// In a tree, where Left goes: the same tree with the branch around this row collapsed.
    pub collapsed: Option<Place>,
}

impl ListRow {
    /// A row without detail or JSON.
    pub fn new(text: impl Into<String>, target: Option<Place>) -> Self {
        Self { text: text.into(), target, ..Self::default() }
    }
}

/// A screen with an introduction, a list of rows, and the detail of the selected row.
#[derive(Default)]
pub struct Listing {
    pub intro: WrappedText,
    pub heading: String,
    pub rows: Vec<ListRow>,
    pub neighbours: Neighbours,
    /// How many lines to keep free for the selected row's detail.
    pub detail_height: u16,
    pub cursor: ListCursor,
    pub filter: String,
    /// The indexes of the rows that match the filter. `None` if there is no filter.
    pub matching: Option<Vec<usize>>,
}

impl Listing {
    /// A listing with only an introduction.
    pub fn with_intro(text: impl Into<String>) -> Self {
        Self { intro: WrappedText::of(text), ..Self::default() }
    }

    /// How many rows match the filter.
    pub fn len(&self) -> usize {
        self.matching.as_ref().map_or(self.rows.len(), Vec::len)
    }

    /// The row at position `nth` among the rows that match the filter.
    pub fn row(&self, nth: usize) -> Option<&ListRow> {
        self.rows.get(self.matching.as_ref().map_or(Some(&nth), |rows| rows.get(nth)).copied()?)
    }

    /// The row under the cursor. `None` if no row is shown.
    pub fn selected(&self) -> Option<&ListRow> {
        self.row(self.cursor.at)
    }

    /// Shows only the rows that contain `filter`, ignoring case and colour codes.
    pub fn set_filter(&mut self, filter: &str) {
        let wanted = filter.to_lowercase();
        let is_match = |&nth: &usize| {
            let plain = anstream::adapter::strip_str(&self.rows[nth].text).to_string();
            plain.to_lowercase().contains(&wanted)
        };
        self.matching =
            (!filter.is_empty()).then(|| (0..self.rows.len()).filter(is_match).collect());
        self.filter = filter.into();
        self.cursor.at = self.cursor.at.min(self.len().saturating_sub(1));
    }

    /// Moves the selection. Returns where to go instead for Left and Right, and for a move past
    /// either end of a list that continues.
    pub fn shift(&mut self, motion: Motion) -> Option<Navigation> {
        let (row, before) = (self.selected(), self.cursor.at);
        match motion {
            Motion::Left => {
                return Some(
                    row.and_then(|row| row.collapsed.clone())
                        .map_or(Navigation::Back, Navigation::Replace),
                );
            }
            Motion::Right => {
                return Some(row?.expanded.clone().map_or(Navigation::Open, Navigation::Replace));
            }
            _ => self.cursor.shift(motion, self.len()),
        }
        let beyond = match motion {
            Motion::First => &self.neighbours.first,
            Motion::Last => &self.neighbours.last,
            Motion::Up | Motion::PageUp => &self.neighbours.previous,
            _ => &self.neighbours.next,
        };
        beyond
            .clone()
            .filter(|_| self.cursor.at == before && self.filter.is_empty())
            .map(Navigation::Replace)
    }

    /// Takes over the cursor and the filter of the listing that this one replaces.
    pub(super) fn inherit(&mut self, old: &Self) {
        if !old.rows.is_empty() {
            self.cursor = old.cursor;
        }
        self.set_filter(&old.filter);
    }
}
