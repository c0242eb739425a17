//! The line of text that the user types in the footer.

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

/// What a prompt asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Question {
    Filter,
    WalFilter,
    GoTo,
    Find,
    FindXid,
    Save,
}

impl Question {
    /// The label before the typed text, and the hint on the line above it.
    pub fn label_and_hint(self) -> (&'static str, &'static str) {
        match self {
            Self::Filter => {
                ("Filter", "Type to filter the list. Enter keeps the filter, and Esc clears it.")
            }
            Self::WalFilter => (
                "WAL filter",
                "Combine any of these: xid=743 rmgr=Heap/DELETE rel=orders block=3 images",
            ),
            Self::GoTo => (
                "Go to",
                "Type a block number, TID (3,14), LSN 0/16B3748, undo pointer or relation name.",
            ),
            Self::Find => (
                "Find",
                "Type an xid, a number or text. To narrow it down, use COLUMN=VALUE or xid=743.",
            ),
            Self::FindXid => ("Find xid", "Type a transaction ID to list its records."),
            Self::Save => (
                "Save as",
                "Type the path of a new JSON file. It must be outside the data directory.",
            ),
        }
    }
}

/// An open prompt, and the text that has been typed so far.
pub struct Prompt {
    pub question: Question,
    pub text: String,
}

/// The state of a prompt after a key.
pub enum PromptState {
    Typing,
    Entered,
    Cancelled,
}

impl Prompt {
    /// Edits the text. Enter finishes the prompt, and Esc cancels it.
    pub fn press(&mut self, key: KeyEvent) -> PromptState {
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Enter, _) | (KeyCode::Char('j'), true) => return PromptState::Entered,
            (KeyCode::Esc, _) => return PromptState::Cancelled,
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => drop(self.text.pop()),
            (KeyCode::Char('u'), true) => self.text.clear(),
            (KeyCode::Char(typed), false) => self.text.push(typed),
            _ => {}
        }
        PromptState::Typing
    }
}
