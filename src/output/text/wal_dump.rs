//! `wal dump` and `wal images`: a line for each record or image. There are millions, so the columns
//! are fixed and no line is wrapped or coloured.

use std::{
    cell::RefCell,
    fmt::{self, Write as _},
    io::{self, Write},
    ops::Range,
};

use foldhash::HashMap;

use super::{TextOutput, hex};
use crate::{
    access::view::FieldView,
    analysis::wal::{Render, SavedImage, Subject, files_in_main_data},
    base::types::{Fork, Identity, Locator, Size, printable},
    datum::Encoding,
    format::{
        decode::{Leaf, Recorder, Trace},
        wal::{data, record::Record},
    },
    wal::Gap,
};

/// Of a list in a description. JSON's `data` has them all.
const MOST_ITEMS: usize = 6;

const LSN_WIDTH: usize = 12;
const XID_WIDTH: usize = 9;
const LENGTH_WIDTH: usize = 7;
const TYPE_WIDTH: usize = 23;

pub fn heading() -> String {
    let (lsn, xid, length, record) = ("lsn", "xid", "length", "record");
    format!(
        "{lsn:LSN_WIDTH$}{xid:>XID_WIDTH$}{length:>LENGTH_WIDTH$}  {record:TYPE_WIDTH$} blocks: fields"
    )
}

pub fn gap(out: &mut dyn TextOutput, gap: &Gap) -> io::Result<()> {
    let Gap { lsns, cause, .. } = gap;
    let (start, len) = (lsns.start_lsn.to_string(), Size(lsns.len()));
    writeln!(
        out,
        "{start:LSN_WIDTH$}  *** {len} cannot be read, up to {}: {}",
        lsns.end_lsn,
        printable(cause)
    )
}

pub fn image(out: &mut dyn TextOutput, image: &SavedImage) -> io::Result<()> {
    let (path, relation) = (printable(&image.path), label(&image.relation, image.locator));
    writeln!(out, "{path}  {relation} {}", image.block)
}

pub fn label(relation: &Identity, file: Locator) -> String {
    match relation.qualified() {
        Some(name) => name,
        None if file.is_undo() => format!("undo[{}]", file.relfilenode),
        None => file.to_string(),
    }
}

struct Description<'a> {
    text: RefCell<&'a mut String>,
    start: usize,
}

impl Description<'_> {
    #[inline(always)]
    fn add(&self, name: &str, write: impl FnOnce(&mut String) -> fmt::Result) {
        let text = &mut **self.text.borrow_mut();
        if text.len() > self.start {
            text.push_str(", ");
        }
        text.push_str(name);
        text.push(' ');
        write(text).expect("a String takes any text");
    }
}

impl Trace for &Description<'_> {
    #[inline(always)]
    fn leaf(self, name: &'static str, _: Range<usize>, value: impl Leaf) {
        self.add(name, |text| {
            value.push_to(text);
            Ok(())
        });
    }

    fn list(
        self,
        name: &'static str,
        _: Range<usize>,
        values: impl ExactSizeIterator<Item = impl Leaf>,
    ) {
        let count = values.len();
        if count > 0 {
            self.add(name, |text| {
                let mut shown = values.take(MOST_ITEMS).enumerate();
                shown.try_for_each(|(nth, value)| {
                    write!(text, "{}{value}", if nth == 0 { "[" } else { ", " })
                })?;
                if count > MOST_ITEMS {
                    write!(text, ", and {} more]", count - MOST_ITEMS)
                } else {
                    text.write_char(']')
                }
            });
        }
    }

    fn text(self, name: &'static str, _: Range<usize>, value: &[u8]) {
        self.add(name, |text| {
            write!(text, "'{}'", printable(&Encoding::default().decode(value)).replace('\'', "''"))
        });
    }
}

/// Appends the decoded fields.
pub fn describe(record: &Record, text: &mut String) {
    let description = Description { start: text.len(), text: RefCell::new(text) };
    if let Err(defect) = data::describe(record, &description) {
        description.add("undecoded", |text| write!(text, "({})", defect.message()));
    }
}

/// Every byte, under the name of its field.
pub fn fields<'a>(record: &Record<'a>) -> Vec<FieldView<'a>> {
    let recorder = Recorder::default();
    // What a failure leaves over is shown as unclaimed.
    record
        .annotate_frame(&recorder)
        .and_then(|()| data::describe(record, recorder.group("data")))
        .ok();
    FieldView::all(recorder, record.bytes)
}

#[derive(Default)]
pub struct Lines {
    with_hex: bool,
    labels: HashMap<Locator, String>,
    /// Padded to their column.
    types: HashMap<usize, String>,
    line: String,
}

impl Lines {
    pub fn new(with_hex: bool) -> Self {
        Self { with_hex, ..Self::default() }
    }

    fn push_file(&mut self, file: Locator, subject: &Subject) {
        self.line +=
            self.labels.entry(file).or_insert_with(|| label(&subject.name_of(file).identity, file));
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

    /// As `table 5 (image), 7`: a relation is named once for the blocks that follow.
    fn push_places(&mut self, record: &Record, subject: &Subject) {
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

impl Render for Lines {
    fn render(&mut self, record: &Record, subject: &Subject, out: &mut Vec<u8>) {
        self.line.clear();
        write!(self.line, "{}", record.start).expect("a String takes any text");
        self.pad(LSN_WIDTH.saturating_sub(self.line.len()));
        self.push_number(record.header.xl_xid.0, XID_WIDTH);
        self.push_number(record.bytes.len(), LENGTH_WIDTH);
        let record_type = record.record_type;
        self.line += self.types.entry(record_type.index()).or_insert_with(|| {
            format!("  {:TYPE_WIDTH$} ", format!("{}/{record_type}", record_type.rmgr))
        });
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
