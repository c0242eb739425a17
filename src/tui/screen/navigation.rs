//! Moving between the panes of a screen, and from one screen to another.

use crate::tui::place::Place;

/// A part of a screen that can have the focus.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Pane {
    /// The list, the map, or the items of a page or a record.
    #[default]
    Main,
    Fields,
    Hex,
    /// The diagnosis that is shown with a map.
    Report,
}

/// What a motion key does when it leaves the current screen.
pub enum Navigation {
    Open,
    Back,
    /// Goes to a place that replaces the current screen, so that Back skips the current screen.
    Replace(Place),
}

/// The places around a screen that is one of a series, such as the pages of a fork.
#[derive(Default)]
pub struct Neighbours {
    pub previous: Option<Place>,
    pub next: Option<Place>,
    pub first: Option<Place>,
    pub last: Option<Place>,
    /// For a page that replay changes, the page on disk or the rebuilt page, whichever is not shown.
    pub other_version: Option<Place>,
    /// For a step through a page's records, the same step through its relation's, and the reverse.
    pub other_scope: Option<Place>,
}
