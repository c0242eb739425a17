//! The one table of keys, from which the footer and the help are made too.

use ratatui::crossterm::event::{
    KeyCode::{
        self, BackTab, Backspace, Char, Down, End, Enter, Esc, Home, Left, PageDown, PageUp, Right,
        Tab, Up,
    },
    KeyEvent, KeyModifiers,
};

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
    System,
    Colour,
    ZoomIn,
    ZoomOut,
    History,
    Structure,
    Family,
    Check,
    GoTo,
    Find,
    Wal,
    Undo,
    Save,
    Reload,
    Follow,
    Top,
    Help,
    Quit,
}

pub struct Binding {
    pub action: Action,
    pub keys: &'static [KeyCode],
    /// For the footer. A key without one is only in the help.
    pub word: &'static str,
    pub meaning: &'static str,
}

macro_rules! bindings {
    ($($action:expr, $keys:expr, $word:literal, $meaning:literal;)+) => {
        &[$(Binding { action: $action, keys: &$keys, word: $word, meaning: $meaning }),+]
    };
}

/// In the order that the footer has room for them.
pub const BINDINGS: &[Binding] = bindings! {
    Action::Open, [Enter], "open", "Open what is selected, or follow its pointer";
    Action::Back, [Esc, Backspace, Char('[')], "back", "Go back, or stop what is being read";
    Action::Forward, [Char(']')], "forward", "Go forward again";
    Action::Move(Motion::Up), [Up, Char('k')], "", "Up";
    Action::Move(Motion::Down), [Down, Char('j')], "", "Down";
    Action::Move(Motion::Left), [Left, Char('h')], "", "Left. In a list, go back or fold the branch";
    Action::Move(Motion::Right), [Right, Char('l')], "", "Right. In a list, open or unfold the branch";
    Action::Move(Motion::PageUp), [PageUp], "", "A screen up. Also Ctrl-B and Ctrl-U";
    Action::Move(Motion::PageDown), [PageDown, Char(' ')], "", "A screen down. Also Ctrl-F and Ctrl-D";
    Action::Move(Motion::First), [Home, Char('g')], "", "The first. Twice, the start of the WAL";
    Action::Move(Motion::Last), [End, Char('G')], "", "The last. Twice, the end of the WAL";
    Action::NextPane, [Tab], "pane", "The next pane";
    Action::PreviousPane, [BackTab], "", "The pane before";
    Action::Next, [Char('n')], "next", "The next page, record, or part of a map or list";
    Action::Previous, [Char('p')], "previous", "The one before";
    Action::Sort, [Char('s')], "sort", "Sort by waste, its share, name or size";
    Action::Filter, [Char('/')], "filter", "Filter a list as you type, or the WAL by its records";
    Action::System, [Char('.')], "catalogs", "Show or hide the system catalogs";
    Action::Colour, [Char('c')], "colour by", "Map dead or free space, page kind, age or damage";
    Action::ZoomIn, [Char('+'), Char('=')], "zoom in", "Fewer pages to a cell";
    Action::ZoomOut, [Char('-')], "zoom out", "More pages to a cell";
    Action::History, [Char('H')], "history", "The versions of the selected row";
    Action::Structure, [Char('t')], "tree", "A btree as a tree, or a hash index's buckets";
    Action::Family, [Char('i')], "related", "Its table, indexes, TOAST, partitions and forks";
    Action::Check, [Char('F')], "check", "Check the cluster or this relation, and list the findings";
    Action::GoTo, [Char(':')], "go to", "Go to a block, TID, LSN, undo pointer or relation";
    Action::Find, [Char('f')], "find", "Search by xid or by value";
    Action::Wal, [Char('w')], "WAL", "The WAL of the cluster, this relation or this page";
    Action::Undo, [Char('u')], "undo", "zheap's undo logs";
    Action::Save, [Char('e')], "save", "Save what is selected as JSON";
    Action::Reload, [Char('r')], "reload", "Read the files again";
    Action::Follow, [Char('R')], "follow", "Read this page every second, and mark what changes";
    Action::Top, [Char('~')], "", "The whole cluster";
    Action::Help, [Char('?')], "help", "These keys";
    Action::Quit, [Char('q')], "quit", "Leave. Also Ctrl-C";
};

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
