//! A decoded page or record: its items, the fields of each item, and its bytes.

use std::ops::Range;

use super::{ListCursor, Navigation, Neighbours, Pane, WrappedText};
use crate::{
    access::view::Region,
    base::{
        finding::{Code, Finding},
        types::OffsetNumber,
    },
    tui::{
        keymap::Motion,
        place::{PageMark, Place},
    },
};

/// One line of the fields pane: a field, a flag that is set in a field, or a column.
#[derive(Default)]
pub struct FieldEntry {
    pub name: String,
    pub value: String,
    /// The offsets of its bytes in the page or record. Empty if it has none.
    pub bytes: Range<usize>,
    /// Set only for a column.
    pub attnum: Option<usize>,
    /// The place that this field points at.
    pub link: Option<Box<Place>>,
}

/// One part of a page or record, such as the header, a tuple or a zheap transaction slot.
#[derive(Default)]
pub struct DecodedItem {
    /// The title of the fields pane, such as "lp 3".
    pub name: String,
    /// The item's line in the list of items.
    pub text: String,
    pub lp: Option<OffsetNumber>,
    pub entries: Vec<FieldEntry>,
    /// The place that Enter opens.
    pub link: Option<Place>,
    /// The place that the History key opens.
    pub history: Option<Place>,
    /// The number of the zheap transaction slot that this item is, or that this tuple uses.
    pub slot: Option<u32>,
    pub json: Option<String>,
}

/// The screen for one page, WAL record or undo record. Its three panes show the items, the selected
/// item's fields and the bytes, and a selection in one pane moves the other two.
#[derive(Default)]
pub struct DecodedScreen {
    pub summary: WrappedText,
    pub bytes: Vec<u8>,
    /// What each byte of a page is used for. Empty for a record.
    pub regions: Vec<Region>,
    /// The column titles above the items.
    pub heading: String,
    pub items: Vec<DecodedItem>,
    /// The JSON of the whole page or record.
    pub json: String,
    pub neighbours: Neighbours,
    /// Whether each byte has changed. Empty until a reload finds a difference.
    pub changed: Vec<bool>,
    pub focus: Pane,
    pub item: ListCursor,
    pub entry: ListCursor,
    /// The offset of the selected byte.
    pub byte: usize,
    /// The scroll position of the hex pane, in rows.
    pub hex: ListCursor,
    /// How many bytes a row of the hex pane has. Drawing sets it.
    pub row_len: usize,
}

impl DecodedScreen {
    /// The item under the cursor. `None` if there are no items.
    pub fn selected_item(&self) -> Option<&DecodedItem> {
        self.items.get(self.item.at)
    }

    /// The field under the cursor. `None` if the selected item has no fields.
    pub fn selected_entry(&self) -> Option<&FieldEntry> {
        self.selected_item()?.entries.get(self.entry.at)
    }

    /// The JSON of the selected item, or of the whole page or record if the item has none.
    pub fn selected_json(&self) -> &String {
        self.selected_item().and_then(|item| item.json.as_ref()).unwrap_or(&self.json)
    }

    /// The place that Enter opens: the link of the selected item or field, depending on the focus.
    pub fn target(&self) -> Option<&Place> {
        match self.focus {
            Pane::Main => self.selected_item()?.link.as_ref(),
            _ => self.selected_entry()?.link.as_deref(),
        }
    }

    /// Whether a reload found a difference in any of these bytes.
    pub fn has_changed(&self, bytes: &Range<usize>) -> bool {
        self.changed.get(bytes.clone()).is_some_and(|changed| changed.contains(&true))
    }

    /// Selects what `mark` asks for. Without a mark, it selects the first line pointer.
    pub fn select_mark(&mut self, mark: &PageMark) {
        let lp = match mark {
            PageMark::Replayed(Some(lp)) => Some(*lp),
            PageMark::Nothing | PageMark::Replayed(None) => {
                self.items.iter().find_map(|item| item.lp)
            }
            PageMark::Item(lp) => Some(*lp),
            PageMark::Finding(finding) => finding.lp,
        };
        let item = self.items.iter().position(|item| item.lp.is_some() && item.lp == lp);
        self.select(Pane::Main, item.unwrap_or(0));
        if let PageMark::Finding(finding) = mark
            && let Some((item, entry)) = self.field_of_finding(finding)
        {
            self.select(Pane::Main, item);
            self.select(Pane::Fields, entry);
        }
    }

    /// The indexes of the item and the field that a finding is about. That is the finding's column
    /// if it has one, or else the usual field for its code, or the first that its message names.
    fn field_of_finding(&self, finding: &Finding) -> Option<(usize, usize)> {
        let usual = match finding.code {
            Code::ChecksumMismatch | Code::PageTorn => "pd_checksum",
            Code::LsnInFuture => "pd_lsn",
            Code::LinePointerInvalid | Code::ItemsOverlap => "ItemIdData",
            _ => "",
        };
        let items = || self.items.iter().enumerate().filter(|(_, item)| item.lp == finding.lp);
        let find = |is_wanted: &dyn Fn(&FieldEntry) -> bool| {
            items().find_map(|(nth, item)| Some((nth, item.entries.iter().position(is_wanted)?)))
        };
        let words = finding.message.split(|c: char| !c.is_alphanumeric() && c != '_');
        let mut names =
            [usual].into_iter().chain(words).filter(|word| word.contains('_') || *word == usual);
        find(&|entry| entry.attnum.is_some() && entry.attnum == finding.attnum).or_else(|| {
            names.find_map(|name| find(&|entry| !name.is_empty() && entry.name.trim() == name))
        })
    }

    /// Gives `pane` the focus and selects its item, field or byte `nth`. The other panes follow.
    pub fn select(&mut self, pane: Pane, nth: usize) {
        self.focus = pane;
        match pane {
            Pane::Hex => {
                self.byte = nth.min(self.bytes.len().saturating_sub(1));
                if let Some((item, entry)) = self.field_at_byte(self.byte) {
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
                // An item's first field is its line pointer, but its own bytes are more useful.
                let entries = self.selected_item().map_or(&[][..], |item| &item.entries);
                let stored = || entries.iter().filter(|entry| !entry.bytes.is_empty());
                let own = stored().find(|entry| entry.name != "ItemIdData").or(stored().next());
                (self.byte, self.entry.at) = (own.map_or(self.byte, |own| own.bytes.start), 0);
            }
        }
    }

    /// The indexes of the item and the shortest field that contain `byte`. Among fields of the same
    /// length, a column is preferred, and then the first.
    fn field_at_byte(&self, byte: usize) -> Option<(usize, usize)> {
        let entries =
            self.items.iter().enumerate().flat_map(|(item, DecodedItem { entries, .. })| {
                entries.iter().enumerate().map(move |(nth, entry)| (item, nth, entry))
            });
        let holding = entries.filter(|(.., entry)| entry.bytes.contains(&byte));
        let (item, nth, _) =
            holding.min_by_key(|(.., entry)| (entry.bytes.len(), entry.attnum.is_none()))?;
        Some((item, nth))
    }

    /// Moves the focus `steps` panes on. There are three panes, so 2 moves it one pane back.
    pub fn turn_focus(&mut self, steps: usize) {
        let panes = [Pane::Main, Pane::Fields, Pane::Hex];
        match panes[(self.focus as usize + steps) % panes.len()] {
            Pane::Main => self.focus = Pane::Main,
            Pane::Fields => self.select(Pane::Fields, self.entry.at),
            _ => self.select(Pane::Hex, self.byte),
        }
    }

    /// Moves the selection in the pane that has the focus. Left in the list of items goes back.
    pub fn shift(&mut self, motion: Motion) -> Option<Navigation> {
        let row_len = self.row_len.max(1);
        match (self.focus, motion) {
            (Pane::Hex, Motion::Left) => self.select(Pane::Hex, self.byte.saturating_sub(1)),
            (Pane::Hex, Motion::Right) => self.select(Pane::Hex, self.byte + 1),
            (Pane::Hex, _) => {
                self.hex.at = self.byte / row_len;
                self.hex.shift(motion, self.bytes.len().div_ceil(row_len));
                self.select(Pane::Hex, self.hex.at * row_len + self.byte % row_len);
            }
            (Pane::Main, Motion::Left) => return Some(Navigation::Back),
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

    /// Takes over the selection of `old`, and marks the bytes that differ from it. If none differs,
    /// the marks of the last change stay.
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
