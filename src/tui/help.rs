//! The list of keys.

use super::{
    keymap::BINDINGS,
    screen::{Listing, Row},
};
use crate::output::text::style;

pub fn listing() -> Listing {
    let rows = BINDINGS.iter().map(|binding| {
        let keys: Vec<_> = binding.keys.iter().map(ToString::to_string).collect();
        let keys = style::strong(format_args!("{:<18}", keys.join(", ")));
        Row::new(format!("{keys} {}", binding.meaning), None)
    });
    let intro = "The footer has the keys that apply. A click selects, a second one opens, and the wheel scrolls.";
    Listing { rows: rows.collect(), ..Listing::saying(intro) }
}
