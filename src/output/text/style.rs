//! The colours and glyphs of every report. A glyph always says what its colour does.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};

use crate::access::view::Region;

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default();
const FREE: Style = AnsiColor::Blue.on_default();
pub const FRAME: Style = AnsiColor::Cyan.on_default();
const UNKNOWN: Style = AnsiColor::Magenta.on_default();
pub const FAINT: Style = Style::new().dimmed();

pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

pub fn strong(text: impl Display) -> String {
    paint(Style::new().bold(), text)
}

pub fn faint(text: impl Display) -> String {
    paint(FAINT, text)
}

/// How one use of space is drawn.
#[derive(Clone, Copy, PartialEq)]
pub struct Ink {
    pub glyph: char,
    pub style: Style,
    pub meaning: &'static str,
}

impl Ink {
    pub const LIVE: Self = Self { glyph: '█', style: GOOD, meaning: "live" };
    pub const DEAD: Self = Self { glyph: '▓', style: BAD, meaning: "dead" };
    pub const FREE: Self = Self { glyph: '░', style: FREE, meaning: "free" };
    pub const OVERHEAD: Self = Self { glyph: '▒', style: FAINT, meaning: "overhead" };
    pub const UNKNOWN: Self = Self { glyph: '?', style: UNKNOWN, meaning: "unknown" };

    /// Its glyph and its meaning, for a legend.
    pub fn key(self) -> String {
        format!("{} {}", paint(self.style, self.glyph), self.meaning)
    }

    pub fn legend(inks: impl IntoIterator<Item = Self>) -> String {
        inks.into_iter().map(Self::key).collect::<Vec<_>>().join("  ")
    }

    /// A row of cells.
    pub fn draw(cells: &[Self]) -> String {
        let runs = cells.chunk_by(PartialEq::eq);
        runs.map(|run| paint(run[0].style, run[0].glyph.to_string().repeat(run.len()))).collect()
    }
}

impl From<Region> for Ink {
    fn from(region: Region) -> Self {
        let frame = |glyph, meaning| Self { glyph, style: FRAME, meaning };
        match region {
            Region::Header => frame('H', "header"),
            Region::LinePointers => frame('L', "line pointers"),
            Region::Slots => frame('S', "slots"),
            Region::Special => frame('S', "special"),
            Region::Free => Self::FREE,
            Region::Hole => Self { glyph: '·', meaning: "holes", ..Self::FREE },
            Region::Live => Self::LIVE,
            Region::Data => Self { meaning: "data", ..Self::LIVE },
            Region::Changing => Self { glyph: '▞', style: DOUBTFUL, meaning: "uncommitted" },
            Region::Dead => Self::DEAD,
            Region::Unknown => Self::UNKNOWN,
            Region::Padding => Self { meaning: "padding", ..Self::OVERHEAD },
        }
    }
}
