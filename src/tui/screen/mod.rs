//! The content of each kind of screen, and what is selected in it. `load` builds the content and
//! `view` draws it. Nothing here does I/O.

mod cursor;
mod decoded;
mod listing;
mod map;
mod navigation;
mod overview;
mod relation_list;
mod wrapped_text;

pub use cursor::ListCursor;
pub use decoded::{DecodedItem, DecodedScreen, FieldEntry};
pub use listing::{ListRow, Listing, MAX_LIST_ROWS};
pub use map::{BlockMap, MapColouring};
pub use navigation::{Navigation, Neighbours, Pane};
pub use overview::{Overview, OverviewRow};
pub use relation_list::{ListedRelation, MeasuredBloat, RelationList};
pub use wrapped_text::WrappedText;

/// The four kinds of screen.
pub enum ScreenContent {
    Overview(Overview),
    Listing(Listing),
    Map(BlockMap),
    Decoded(DecodedScreen),
}

impl ScreenContent {
    /// Takes over the selection of `old`, which is the previous content of the same place.
    pub fn inherit(&mut self, old: &Self) {
        match (self, old) {
            (Self::Listing(new), Self::Listing(old)) => new.inherit(old),
            (Self::Map(new), Self::Map(old)) => new.inherit(old),
            (Self::Decoded(new), Self::Decoded(old)) => new.inherit(old),
            _ => {}
        }
    }
}
