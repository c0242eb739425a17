//! The colours and glyphs of all reports. In a picture, the glyph alone is enough to tell what a
//! cell is, so colour is never needed.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};

use crate::access::view::Region;

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
/// For warnings, and for what is not certain.
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default();
const FREE: Style = AnsiColor::Blue.on_default();
/// For structure as opposed to data: headers, line pointers and links.
pub const FRAME: Style = AnsiColor::Cyan.on_default();
const UNKNOWN: Style = AnsiColor::Magenta.on_default();
pub const FAINT: Style = Style::new().dimmed();

/// `text` between the colour codes that turn `style` on and off.
pub fn paint(style: Style, text: impl Display) -> String {
    paint_any(style, &text)
}

/// The body of [`paint`], compiled once for all types.
fn paint_any(style: Style, text: &dyn Display) -> String {
    format!("{style}{text}{style:#}")
}

/// `text` in bold.
pub fn strong(text: impl Display) -> String {
    paint(Style::new().bold(), text)
}

/// `text` dimmed.
pub fn faint(text: impl Display) -> String {
    paint(FAINT, text)
}

/// How one kind of cell is drawn in a map or a picture, and what the legend calls it.
#[derive(Clone, Copy, PartialEq)]
pub struct MapSymbol {
    pub glyph: char,
    pub style: Style,
    pub meaning: &'static str,
}

impl MapSymbol {
    pub const LIVE: Self = Self { glyph: '█', style: GOOD, meaning: "live" };
    pub const DEAD: Self = Self { glyph: '▓', style: BAD, meaning: "dead" };
    pub const FREE: Self = Self { glyph: '░', style: FREE, meaning: "free" };
    pub const OVERHEAD: Self = Self { glyph: '▒', style: FAINT, meaning: "overhead" };
    pub const UNKNOWN: Self = Self { glyph: '?', style: UNKNOWN, meaning: "unknown" };

    /// The coloured glyph and its meaning, as one entry of a legend.
    pub fn key(self) -> String {
        format!("{} {}", paint(self.style, self.glyph), self.meaning)
    }

    /// A legend on one line.
    pub fn legend(symbols: impl IntoIterator<Item = Self>) -> String {
        symbols.into_iter().map(Self::key).collect::<Vec<_>>().join("  ")
    }

    /// A row of cells as coloured glyphs.
    pub fn draw(cells: &[Self]) -> String {
        let runs = cells.chunk_by(PartialEq::eq);
        runs.map(|run| paint(run[0].style, run[0].glyph.to_string().repeat(run.len()))).collect()
    }
}

impl From<Region> for MapSymbol {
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
