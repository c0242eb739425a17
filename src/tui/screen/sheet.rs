//! A page or a record: its items, each item's fields, and the bytes that they name.

use std::ops::Range;

use super::{Cursor, Neighbours, Pane, Prose, Step};
use crate::{
    access::view::Region,
    base::{
        finding::{Code, Finding},
        types::OffsetNumber,
    },
    tui::{
        keymap::Motion,
        place::{Mark, Place},
    },
};

/// A field, a flag within one, or a column.
#[derive(Default)]
pub struct Entry {
    pub name: String,
    pub value: String,
    pub bytes: Range<usize>,
    pub attnum: Option<usize>,
    pub link: Option<Box<Place>>,
}

#[derive(Default)]
pub struct Item {
    pub name: String,
    pub text: String,
    pub lp: Option<OffsetNumber>,
    pub entries: Vec<Entry>,
    pub link: Option<Place>,
    pub history: Option<Place>,
    /// The zheap slot that it is, or that it uses.
    pub slot: Option<u32>,
    pub json: Option<String>,
}

#[derive(Default)]
pub struct Sheet {
    pub summary: Prose,
    pub bytes: Vec<u8>,
    /// The use of each byte. Empty for a record.
    pub regions: Vec<Region>,
    pub heading: String,
    pub items: Vec<Item>,
    /// Of the whole.
    pub json: String,
    pub neighbours: Neighbours,
    /// For each byte, once a reload has found a difference.
    pub changed: Vec<bool>,
    pub focus: Pane,
    pub item: Cursor,
    pub entry: Cursor,
    pub byte: usize,
    /// Over the rows of the hex view, which has `row_len` bytes to each.
    pub hex: Cursor,
    pub row_len: usize,
}

impl Sheet {
    pub fn selected_item(&self) -> Option<&Item> {
        self.items.get(self.item.at)
    }

    pub fn selected_entry(&self) -> Option<&Entry> {
        self.selected_item()?.entries.get(self.entry.at)
    }

    /// That of the whole, for an item that has none.
    pub fn selected_json(&self) -> &String {
        self.selected_item().and_then(|item| item.json.as_ref()).unwrap_or(&self.json)
    }

    pub fn target(&self) -> Option<&Place> {
        match self.focus {
            Pane::Main => self.selected_item()?.link.as_ref(),
            _ => self.selected_entry()?.link.as_deref(),
        }
    }

    pub fn has_changed(&self, bytes: &Range<usize>) -> bool {
        self.changed.get(bytes.clone()).is_some_and(|changed| changed.contains(&true))
    }

    pub fn aim(&mut self, mark: &Mark) {
        let lp = match mark {
            Mark::Nothing => self.items.iter().find_map(|item| item.lp),
            Mark::Item(lp) => Some(*lp),
            Mark::Fault(finding) => finding.lp,
        };
        let item = self.items.iter().position(|item| item.lp.is_some() && item.lp == lp);
        self.select(Pane::Main, item.unwrap_or(0));
        if let Mark::Fault(finding) = mark
            && let Some((item, entry)) = self.blamed(finding)
        {
            self.select(Pane::Main, item);
            self.select(Pane::Fields, entry);
        }
    }

    /// The column that a finding has, or else the first field or flag that its message names.
    fn blamed(&self, finding: &Finding) -> Option<(usize, usize)> {
        let usual = match finding.code {
            Code::ChecksumMismatch | Code::PageTorn => "pd_checksum",
            Code::LsnInFuture => "pd_lsn",
            Code::LinePointerInvalid | Code::ItemsOverlap => "ItemIdData",
            _ => "",
        };
        let items = || self.items.iter().enumerate().filter(|(_, item)| item.lp == finding.lp);
        let find = |is_it: &dyn Fn(&Entry) -> bool| {
            items().find_map(|(nth, item)| Some((nth, item.entries.iter().position(is_it)?)))
        };
        let words = finding.message.split(|c: char| !c.is_alphanumeric() && c != '_');
        let mut names =
            [usual].into_iter().chain(words).filter(|word| word.contains('_') || *word == usual);
        find(&|entry| entry.attnum.is_some() && entry.attnum == finding.attnum).or_else(|| {
            names.find_map(|name| find(&|entry| !name.is_empty() && entry.name.trim() == name))
        })
    }

    /// Selects an item, a field or a byte, and has the other two follow.
    pub fn select(&mut self, pane: Pane, nth: usize) {
        self.focus = pane;
        match pane {
            Pane::Hex => {
                self.byte = nth.min(self.bytes.len().saturating_sub(1));
                if let Some((item, entry)) = self.owner_of(self.byte) {
                    (self.item.at, self.entry.at) = (item, entry);
                }
            }
            Pane::Fields => {
                self.entry.at = nth;
                let bytes = self.selected_entry().map(|entry| &entry.bytes);
                self.byte =
                    bytes.filter(|bytes| !bytes.is_empty()).map_or(self.byte, |bytes| bytes.start);
            }
            _ => {
                self.item.at = nth;
                // Its line pointer comes first, and its own bytes are of more interest.
                let entries = self.selected_item().map_or(&[][..], |item| &item.entries);
                let stored = || entries.iter().filter(|entry| !entry.bytes.is_empty());
                let own = stored().find(|entry| entry.name != "ItemIdData").or(stored().next());
                (self.byte, self.entry.at) = (own.map_or(self.byte, |own| own.bytes.start), 0);
            }
        }
    }

    /// The narrowest field that has a byte. Among equals a column wins, and then the first.
    fn owner_of(&self, byte: usize) -> Option<(usize, usize)> {
        let entries = self.items.iter().enumerate().flat_map(|(item, Item { entries, .. })| {
            entries.iter().enumerate().map(move |(nth, entry)| (item, nth, entry))
        });
        let holding = entries.filter(|(.., entry)| entry.bytes.contains(&byte));
        let (item, nth, _) =
            holding.min_by_key(|(.., entry)| (entry.bytes.len(), entry.attnum.is_none()))?;
        Some((item, nth))
    }

    pub fn turn_focus(&mut self, steps: usize) {
        let panes = [Pane::Main, Pane::Fields, Pane::Hex];
        match panes[(self.focus as usize + steps) % panes.len()] {
            Pane::Main => self.focus = Pane::Main,
            Pane::Fields => self.select(Pane::Fields, self.entry.at),
            _ => self.select(Pane::Hex, self.byte),
        }
    }

    pub fn shift(&mut self, motion: Motion) -> Option<Step> {
        let row_len = self.row_len.max(1);
        match (self.focus, motion) {
            (Pane::Hex, Motion::Left) => self.select(Pane::Hex, self.byte.saturating_sub(1)),
            (Pane::Hex, Motion::Right) => self.select(Pane::Hex, self.byte + 1),
            (Pane::Hex, _) => {
                self.hex.at = self.byte / row_len;
                self.hex.shift(motion, self.bytes.len().div_ceil(row_len));
                self.select(Pane::Hex, self.hex.at * row_len + self.byte % row_len);
            }
            (Pane::Main, Motion::Left) => return Some(Step::Back),
            (_, Motion::Left) => self.turn_focus(2),
            (_, Motion::Right) => self.turn_focus(1),
            (Pane::Main, _) => {
                self.item.shift(motion, self.items.len());
                self.select(Pane::Main, self.item.at);
            }
            _ => {
                self.entry.shift(motion, self.selected_item()?.entries.len());
                self.select(Pane::Fields, self.entry.at);
            }
        }
        None
    }

    /// The marks of one change stay until the next.
    pub(super) fn inherit(&mut self, old: &Self) {
        self.changed = match self.bytes == old.bytes {
            true => old.changed.clone(),
            false => self.bytes.iter().zip(&old.bytes).map(|(now, then)| now != then).collect(),
        };
        (self.focus, self.item, self.entry, self.hex) = (old.focus, old.item, old.entry, old.hex);
        self.byte = old.byte.min(self.bytes.len().saturating_sub(1));
        let name = old.selected_item().map(|item| &item.name);
        self.item.at = self.items.iter().position(|item| Some(&item.name) == name).unwrap_or(0);
    }
}
