//! The help screen.

use super::{
    keymap::BINDINGS,
    screen::{ListRow, Listing},
};
use crate::output::text::style;

/// One row for each action, with its keys and its description.
pub fn listing() -> Listing {
    let rows = BINDINGS.iter().map(|binding| {
        let keys: Vec<_> = binding.keys.iter().map(ToString::to_string).collect();
        let keys = style::strong(format_args!("{:<18}", keys.join(", ")));
        ListRow::new(format!("{keys} {}", binding.meaning), None)
    });
    let intro = "The footer of each screen lists the keys that work there. With the mouse, click to select, click again to open, and use the wheel to scroll.";
    Listing { rows: rows.collect(), ..Listing::with_intro(intro) }
}
