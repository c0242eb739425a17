//! What is on the screen and what is selected in it. Workers make these, and nothing here does I/O.

mod listing;
mod map;
mod overview;
mod sheet;

use std::{io, iter, sync::Arc};

pub use listing::{Listing, Row};
pub use map::{Lens, Map};
pub use overview::{Census, CensusLine, Measure, Overview, Subject};
pub use sheet::{Entry, Item, Sheet};
use textwrap::{Options, WordSeparator, core::display_width};

use super::{keymap::Motion, place::Place};
use crate::output::{text, text::TextOutput};

pub enum Content {
    Overview(Overview),
    Listing(Listing),
    Map(Map),
    Sheet(Sheet),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Pane {
    /// The list, the map, or a sheet's items.
    #[default]
    Main,
    Fields,
    Hex,
    Report,
}

/// Where a motion leads when it cannot stay on the screen.
pub enum Step {
    Open,
    Back,
    /// To a place that takes this one's in the trail.
    Turn(Place),
}

/// The places on either side of one in a series.
#[derive(Default)]
pub struct Neighbours {
    pub previous: Option<Place>,
    pub next: Option<Place>,
    pub first: Option<Place>,
    pub last: Option<Place>,
}

impl Content {
    /// Keeps the selection of what it replaces.
    pub fn inherit(&mut self, old: &Self) {
        match (self, old) {
            (Self::Listing(new), Self::Listing(old)) => new.inherit(old),
            (Self::Map(new), Self::Map(old)) => new.inherit(old),
            (Self::Sheet(new), Self::Sheet(old)) => new.inherit(old),
            _ => {}
        }
    }
}

/// A selected line among many, of which some are in view.
#[derive(Clone, Copy, Default)]
pub struct Cursor {
    pub at: usize,
    top: usize,
    height: usize,
}

impl Cursor {
    pub fn at(at: usize) -> Self {
        Self { at, ..Self::default() }
    }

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

    /// How far a motion by a screen goes.
    pub fn set_height(&mut self, height: usize) {
        self.height = height;
    }

    pub fn put_at_top(&mut self) {
        self.top = self.at;
    }

    /// The lines to draw. After a jump, the selected one is near the middle.
    pub fn window(&mut self, height: usize, len: usize) -> std::ops::Range<usize> {
        self.at = self.at.min(len.saturating_sub(1));
        if !(self.top.saturating_sub(1)..=self.top + height).contains(&self.at) {
            self.top = self.at.saturating_sub(height.saturating_sub(1) / 2);
        }
        let least = (self.at + 1).saturating_sub(height.max(1));
        self.top = self.top.clamp(least, self.at).min(len.saturating_sub(height));
        self.height = height;
        self.top..len.min(self.top + height)
    }
}

type Write = dyn Fn(&mut dyn TextOutput) -> io::Result<()> + Send + Sync;

/// A part of a command's report, which is written anew for the width of its pane.
#[derive(Clone)]
pub struct Prose(Arc<Write>);

impl Prose {
    pub fn new(
        write: impl Fn(&mut dyn TextOutput) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(write))
    }

    /// Each line is a paragraph.
    pub fn of(text: impl Into<String>) -> Self {
        let text = text.into();
        Self::new(move |out| text.lines().try_for_each(|line| text::paragraph(out, "", line)))
    }

    pub fn lines(&self, width: u16) -> Vec<String> {
        let written = text::to_string(width.into(), &*self.0);
        written.trim_matches('\n').lines().flat_map(|line| folded(line, width.into())).collect()
    }
}

/// Reports leave SQL and long words whole, and a pane would cut them. They go on below, to the
/// right of their label.
fn folded(line: &str, width: usize) -> Vec<String> {
    if display_width(line) <= width {
        return vec![line.into()];
    }
    let gap = line.rfind("  ").map(|at| at + 2);
    let (label, text) =
        line.split_at(gap.filter(|&at| display_width(&line[..at]) < width / 2).unwrap_or(0));
    let indent = " ".repeat(display_width(label));
    let leads = iter::once(label).chain(iter::repeat(&*indent));
    let options = Options::new(width - indent.len()).word_separator(WordSeparator::AsciiSpace);
    let pieces = textwrap::wrap(text, options);
    leads.zip(pieces).map(|(lead, piece)| format!("{lead}{piece}")).collect()
}

impl Default for Prose {
    fn default() -> Self {
        Self::of("")
    }
}
