//! A list whose rows lead somewhere: records, findings, versions, pages of a tree.

use super::{Cursor, Neighbours, Prose, Step};
use crate::tui::{keymap::Motion, place::Place};

#[derive(Default)]
pub struct Row {
    pub text: String,
    pub target: Option<Place>,
    /// Shown below the list while it is selected.
    pub detail: Option<Prose>,
    pub json: Option<String>,
    /// The same tree with its branch open, and with the branch that it is in closed.
    pub unfolded: Option<Place>,
    pub folded: Option<Place>,
}

impl Row {
    pub fn new(text: impl Into<String>, target: Option<Place>) -> Self {
        Self { text: text.into(), target, ..Self::default() }
    }
}

#[derive(Default)]
pub struct Listing {
    pub intro: Prose,
    pub heading: String,
    pub rows: Vec<Row>,
    pub neighbours: Neighbours,
    /// The lines kept for a row's detail.
    pub detail_height: u16,
    pub cursor: Cursor,
    pub filter: String,
    /// Which rows pass the filter, while there is one.
    pub passing: Option<Vec<usize>>,
}

impl Listing {
    pub fn saying(text: impl Into<String>) -> Self {
        Self { intro: Prose::of(text), ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.passing.as_ref().map_or(self.rows.len(), Vec::len)
    }

    pub fn row(&self, nth: usize) -> Option<&Row> {
        self.rows.get(self.passing.as_ref().map_or(Some(&nth), |rows| rows.get(nth)).copied()?)
    }

    pub fn selected(&self) -> Option<&Row> {
        self.row(self.cursor.at)
    }

    pub fn set_filter(&mut self, filter: &str) {
        let wanted = filter.to_lowercase();
        let passes = |&nth: &usize| {
            let plain = anstream::adapter::strip_str(&self.rows[nth].text).to_string();
            plain.to_lowercase().contains(&wanted)
        };
        self.passing = (!filter.is_empty()).then(|| (0..self.rows.len()).filter(passes).collect());
        self.filter = filter.into();
        self.cursor.at = self.cursor.at.min(self.len().saturating_sub(1));
    }

    pub fn shift(&mut self, motion: Motion) -> Option<Step> {
        let (row, before) = (self.selected(), self.cursor.at);
        match motion {
            Motion::Left => {
                return Some(row.and_then(|row| row.folded.clone()).map_or(Step::Back, Step::Turn));
            }
            Motion::Right => return Some(row?.unfolded.clone().map_or(Step::Open, Step::Turn)),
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
            .map(Step::Turn)
    }

    pub(super) fn inherit(&mut self, old: &Self) {
        if !old.rows.is_empty() {
            self.cursor = old.cursor;
        }
        self.set_filter(&old.filter);
    }
}
