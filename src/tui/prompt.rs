//! A line that is being typed in the footer.

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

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
    /// What is asked, and what may be answered.
    pub fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Filter => ("Filter", "Enter keeps the filter, and Esc drops it."),
            Self::WalFilter => {
                ("Records", "Any of: xid=743 rmgr=Heap/DELETE rel=orders block=3 images")
            }
            Self::GoTo => {
                ("Go to", "A block, a TID (3,14), an LSN 0/16B3748, an undo pointer or a relation.")
            }
            Self::Find => ("Find", "An xid, a number, some text, COLUMN=VALUE or xid=743."),
            Self::FindXid => ("Transaction", "Its xid."),
            Self::Save => ("Save as", "A new file, outside what is being read."),
        }
    }
}

pub struct Prompt {
    pub question: Question,
    pub text: String,
}

pub enum Answer {
    Typing,
    Given,
    Withdrawn,
}

impl Prompt {
    pub fn press(&mut self, key: KeyEvent) -> Answer {
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Enter, _) | (KeyCode::Char('j'), true) => return Answer::Given,
            (KeyCode::Esc, _) => return Answer::Withdrawn,
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => drop(self.text.pop()),
            (KeyCode::Char('u'), true) => self.text.clear(),
            (KeyCode::Char(typed), false) => self.text.push(typed),
            _ => {}
        }
        Answer::Typing
    }
}
