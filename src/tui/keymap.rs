//! The table of keys. The footer and the help screen are made from it too.

use ratatui::crossterm::event::{
    KeyCode::{
        self, BackTab, Backspace, Char, Down, End, Enter, Esc, Home, Left, PageDown, PageUp, Right,
        Tab, Up,
    },
    KeyEvent, KeyModifiers,
};

/// A movement of the selection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Up,
    Down,
    Left,
    Right,
    PageUp,
    PageDown,
    First,
    Last,
}

/// What a key asks for. [`BINDINGS`] describes each action.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Move(Motion),
    Open,
    Back,
    Forward,
    NextPane,
    PreviousPane,
    Next,
    Previous,
    Sort,
    Filter,
    ToggleSystem,
    Colour,
    ZoomIn,
    ZoomOut,
    History,
    OtherVersion,
    Structure,
    Related,
    Advise,
    Check,
    GoTo,
    Find,
    Timeline,
    Step,
    Wal,
    Undo,
    Save,
    Reload,
    Follow,
    Top,
    Help,
    Quit,
}

/// An action, its keys, and the words that describe it.
pub struct KeyBinding {
    pub action: Action,
    /// The footer shows only the first of these.
    pub keys: &'static [KeyCode],
    /// The short name for the footer. If it is empty, only the help screen lists the key.
    pub label: &'static str,
    /// The description for the help screen. Up to 59 characters fit in 80 columns.
    pub meaning: &'static str,
}

macro_rules! bindings {
    ($($action:expr, $keys:expr, $label:literal, $meaning:literal;)+) => {
        &[$(KeyBinding { action: $action, keys: &$keys, label: $label, meaning: $meaning }),+]
    };
}

/// Every key. When the footer is too narrow, it prefers the earlier entries.
pub const BINDINGS: &[KeyBinding] = bindings! {
    Action::Open, [Enter], "open", "Open the selection, or go to what it points at";
    Action::Back, [Esc, Backspace, Char('[')], "back", "Go back, or cancel the screen that is loading";
    Action::Forward, [Char(']')], "forward", "Go forward, after going back";
    Action::Move(Motion::Up), [Up, Char('k')], "", "Move up";
    Action::Move(Motion::Down), [Down, Char('j')], "", "Move down";
    Action::Move(Motion::Left), [Left, Char('h')], "", "Move left. In a list: go back, or collapse a branch";
    Action::Move(Motion::Right), [Right, Char('l')], "", "Move right. In a list: open, or expand a branch";
    Action::Move(Motion::PageUp), [PageUp], "", "Move up one screen (also Ctrl-B and Ctrl-U)";
    Action::Move(Motion::PageDown), [PageDown, Char(' ')], "", "Move down one screen (also Ctrl-F and Ctrl-D)";
    Action::Move(Motion::First), [Home, Char('g')], "", "Move to the top. Press twice for the start of the WAL";
    Action::Move(Motion::Last), [End, Char('G')], "", "Move to the bottom. Press twice for the end of the WAL";
    Action::NextPane, [Tab], "pane", "Switch to the next pane";
    Action::PreviousPane, [BackTab], "", "Switch to the previous pane";
    Action::Next, [Char('n')], "next", "Show the next page, record, or part of a map or list";
    Action::Previous, [Char('p')], "previous", "Show the previous page, record, or part of a map or list";
    Action::Advise, [Char('a')], "actions", "List what to do about the disk, with the steps";
    Action::Sort, [Char('s')], "sort", "Sort by wasted bytes, wasted percentage, name or size";
    Action::Filter, [Char('/')], "filter", "Filter the list, or choose which WAL records to show";
    Action::ToggleSystem, [Char('.')], "catalogs", "Show or hide the system catalogs";
    Action::Colour, [Char('c')], "colour by", "Colour the map by space, page kind, last change or damage";
    Action::ZoomIn, [Char('+'), Char('=')], "zoom in", "Zoom the map in: fewer pages per cell";
    Action::ZoomOut, [Char('-')], "zoom out", "Zoom the map out: more pages per cell";
    Action::History, [Char('H')], "history", "List the versions of the selected row";
    Action::OtherVersion, [Char('v')], "disk/WAL", "Switch between the page on disk and the rebuilt page";
    Action::Structure, [Char('t')], "tree", "Show the tree of a btree, or the buckets of a hash index";
    Action::Related, [Char('i')], "related", "List the related table, indexes, TOAST, partitions, forks";
    Action::Check, [Char('F')], "check", "Check the cluster or this relation for damage";
    Action::GoTo, [Char(':')], "go to", "Go to a block, TID, LSN, undo pointer or relation";
    Action::Find, [Char('f')], "find", "Search for an xid or a column value";
    Action::Timeline, [Char('T')], "timeline", "List the transactions of the cluster or of this table";
    Action::Step, [Char('S')], "step", "Step through the WAL of this page or relation, with n and p";
    Action::Wal, [Char('w')], "WAL", "List the WAL of the cluster, this relation or this page";
    Action::Undo, [Char('u')], "undo", "List the undo logs (zheap only)";
    Action::Save, [Char('e')], "save", "Save the selection to a JSON file";
    Action::Reload, [Char('r')], "reload", "Read the files again";
    Action::Follow, [Char('R')], "follow", "Read this page every second, and mark changed bytes with *";
    Action::Top, [Char('~')], "", "Go to the overview of the whole cluster";
    Action::Help, [Char('?')], "help", "Show or hide this help";
    Action::Quit, [Char('q')], "quit", "Quit (also Ctrl-C)";
};

/// The action that `key` is bound to, if any.
pub fn action(key: KeyEvent) -> Option<Action> {
    let code = match (key.modifiers.contains(KeyModifiers::CONTROL), key.code) {
        (false, code) => code,
        (true, Char('c')) => return Some(Action::Quit),
        (true, Char('b' | 'u')) => PageUp,
        (true, Char('f' | 'd')) => PageDown,
        (true, Char('h')) => Backspace,
        (true, _) => return None,
    };
    BINDINGS.iter().find(|binding| binding.keys.contains(&code)).map(|binding| binding.action)
}
