//! `wal dump` and `wal images`: a line for each record or image. There are millions, so the columns
//! are fixed and no line is wrapped or coloured.

use std::{
    fmt::Write as _,
    io::{self, Write},
    mem,
};

use foldhash::HashMap;

use super::{TextOutput, hex};
use crate::{
    access::view::FieldView,
    analysis::wal::{Render, SavedImage, WalScope},
    base::types::{Fork, Identity, Locator, Size, printable},
    datum::Encoding,
    format::{
        decode::Recorder,
        wal::{
            data,
            data::{FieldValue, FieldVisitor, storage::files_in_main_data},
            kind::WalRecordType,
            record::WalRecord,
        },
    },
    wal::WalGap,
};

/// How many elements of a list a description shows. The `data` object in JSON has them all.
const MAX_LIST_ITEMS: usize = 6;

const LSN_WIDTH: usize = 12;
const XID_WIDTH: usize = 9;
const LENGTH_WIDTH: usize = 7;
const TYPE_WIDTH: usize = 23;

/// The column titles above the records.
pub fn heading() -> String {
    let (lsn, xid, length, record) = ("lsn", "xid", "length", "record");
    format!(
        "{lsn:LSN_WIDTH$}{xid:>XID_WIDTH$}{length:>LENGTH_WIDTH$}  {record:TYPE_WIDTH$} blocks: fields"
    )
}

/// Writes the line for WAL that cannot be read.
pub fn gap(out: &mut dyn TextOutput, gap: &WalGap) -> io::Result<()> {
    let WalGap { lsns, cause, .. } = gap;
    let (start, len) = (lsns.start_lsn.to_string(), Size(lsns.len()));
    writeln!(
        out,
        "{start:LSN_WIDTH$}  *** {len} cannot be read, up to {}: {}",
        lsns.end_lsn,
        printable(cause)
    )
}

/// Writes the line for a saved image.
pub fn image(out: &mut dyn TextOutput, image: &SavedImage) -> io::Result<()> {
    let (path, relation) = (printable(&image.path), label(&image.relation, image.locator));
    writeln!(out, "{path}  {relation} {}", image.block)
}

/// A relation's name, or the numbers of its file if the name is not known.
pub fn label(relation: &Identity, file: Locator) -> String {
    match relation.qualified() {
        Some(name) => name,
        None if file.is_undo() => format!("undo[{}]", file.relfilenode),
        None => file.to_string(),
    }
}

/// Writes the fields of a record as `name value, name value`.
struct DescriptionWriter<'a> {
    text: &'a mut String,
    /// Where the description starts in `text`.
    start: usize,
}

impl DescriptionWriter<'_> {
    /// Writes a field's name, and gives the text to append its value to.
    #[inline]
    fn begin(&mut self, name: &str) -> &mut String {
        if self.text.len() > self.start {
            self.text.push_str(", ");
        }
        self.text.push_str(name);
        self.text.push(' ');
        self.text
    }
}

impl FieldVisitor for DescriptionWriter<'_> {
    fn value(&mut self, name: &'static str, value: impl FieldValue) {
        value.append_to(self.begin(name));
    }

    fn list(&mut self, name: &'static str, values: impl ExactSizeIterator<Item = impl FieldValue>) {
        let count = values.len();
        if count == 0 {
            return;
        }
        let (text, mut separator) = (self.begin(name), "[");
        for value in values.take(MAX_LIST_ITEMS) {
            text.push_str(mem::replace(&mut separator, ", "));
            value.append_to(text);
        }
        if count > MAX_LIST_ITEMS {
            write!(text, ", and {} more", count - MAX_LIST_ITEMS).expect("a String takes any text");
        }
        text.push(']');
    }

    fn text(&mut self, name: &'static str, text: &[u8]) {
        let escaped = printable(&Encoding::default().decode(text)).replace('\'', "''");
        self.begin(name).extend(["'", &escaped, "'"]);
    }
}

/// Appends the record's fields to `text`. If they do not fit the record's data, it says why at the end.
pub fn describe(record: &WalRecord, text: &mut String) {
    let mut writer = DescriptionWriter { start: text.len(), text };
    if let Err(defect) = data::describe(record, &mut writer) {
        writer.begin("undecoded").extend(["(", defect.message(), ")"]);
    }
}

/// Every byte of the record, under the name of its field.
pub fn fields<'a>(record: &WalRecord<'a>) -> Vec<FieldView<'a>> {
    let recorder = Recorder::default();
    // If a parser fails, the bytes after the last field that it read are shown as unclaimed.
    record
        .annotate_frame(&recorder)
        .and_then(|()| data::annotate(record, recorder.group("data")))
        .ok();
    FieldView::all(recorder, record.bytes)
}

/// Renders each record as a line of text.
#[derive(Default)]
pub struct WalTextLines {
    with_hex: bool,
    labels: HashMap<Locator, String>,
    /// The text of each record type, padded to its column, by the type's index. Empty until it is
    /// needed.
    types: Vec<String>,
    line: String,
}

impl WalTextLines {
    /// With `with_hex`, the record's bytes follow each line.
    pub fn new(with_hex: bool) -> Self {
        Self { with_hex, ..Self::default() }
    }

    fn push_file(&mut self, file: Locator, subject: &WalScope) {
        self.line +=
            self.labels.entry(file).or_insert_with(|| label(&subject.name_of(file).identity, file));
    }

    fn push_type(&mut self, record_type: WalRecordType) {
        let index = record_type.index();
        if self.types.get(index).is_none_or(String::is_empty) {
            self.types.resize(self.types.len().max(index + 1), String::new());
            let name = format!("{}/{record_type}", record_type.rmgr);
            self.types[index] = format!("  {name:TYPE_WIDTH$} ");
        }
        self.line += &self.types[index];
    }

    fn push_number(&mut self, number: impl itoa::Integer, width: usize) {
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(number);
        self.pad(width.saturating_sub(digits.len()).max(1));
        self.line += digits;
    }

    fn pad(&mut self, len: usize) {
        self.line += &"                "[..len];
    }

    /// Writes the blocks and files, as in `table 5 (image), 7`. A relation is named once for all
    /// its blocks in a row.
    fn push_places(&mut self, record: &WalRecord, subject: &WalScope) {
        let (start, mut named) = (self.line.len(), None);
        let separator = |line: &String| if line.len() > start { ", " } else { "" };
        for block in record.blocks() {
            if named.replace(block.locator) == Some(block.locator) {
                self.line.push(',');
            } else {
                self.line += separator(&self.line);
                self.push_file(block.locator, subject);
            }
            if block.fork != Fork::Main {
                self.line.push(' ');
                self.line += block.fork.name();
            }
            self.push_number(block.block, 0);
            if block.image.is_some() {
                self.line += " (image)";
            }
        }
        for file in files_in_main_data(record) {
            self.line += separator(&self.line);
            self.push_file(file, subject);
        }
        if self.line.len() > start {
            self.line += ": ";
        }
    }
}

impl Render for WalTextLines {
    fn render(&mut self, record: &WalRecord, subject: &WalScope, out: &mut Vec<u8>) {
        self.line.clear();
        record.start.with_text(|text| self.line.push_str(text));
        self.pad(LSN_WIDTH.saturating_sub(self.line.len()));
        self.push_number(record.header.xl_xid.0, XID_WIDTH);
        self.push_number(record.bytes.len(), LENGTH_WIDTH);
        self.push_type(record.record_type);
        self.push_places(record, subject);
        let places_end = self.line.len();
        describe(record, &mut self.line);
        let line = if self.line.len() == places_end {
            self.line.trim_end_matches([':', ' '])
        } else {
            &self.line
        };
        out.extend(line.as_bytes());
        out.push(b'\n');
        if self.with_hex {
            hex::write(out, &fields(record))
                .and_then(|()| writeln!(out))
                .expect("a Vec takes any bytes");
        }
    }
}

#[cfg(test)]
mod tests;
