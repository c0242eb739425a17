//! Rows in COPY's text and CSV formats.

use crate::{
    access::shared::rows::{Direct, Fields, Schema, Value},
    analysis::rows::{OnDamage, OutputRow, RowFormat, RowSink},
    base::pipeline::BATCH_LEN,
    datum::{Columns, any_byte, is_special},
};

/// It is no value of any type but text, so a load stops at it.
const DAMAGED: &[u8] = b"<damaged>";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Text,
    Csv,
    /// Text, within a script.
    Sql,
}

/// The columns that come before the table's own: each one's name and type.
#[derive(Clone, Copy)]
pub struct Leading {
    pub ctid: bool,
    pub state: bool,
}

impl Leading {
    #[inline(always)]
    fn is_any(self) -> bool {
        self.ctid || self.state
    }

    pub fn columns(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let state = [("state", "text"), ("xmin", "xid"), ("xmax", "xid")]
            .into_iter()
            .filter(move |_| self.state);
        self.ctid.then_some(("ctid", "tid")).into_iter().chain(state)
    }
}

pub struct Copy {
    pub dialect: Dialect,
    pub leading: Leading,
    pub on_damage: OnDamage,
    /// In a script, the statement that the data follows.
    pub statement: Vec<u8>,
    /// A line with only `\.` would end the data.
    pub has_one_column: bool,
}

impl Copy {
    /// CSV's line of names.
    pub fn header(&self, schema: &Schema) -> Vec<u8> {
        let names = self
            .leading
            .columns()
            .map(|(name, _)| name)
            .chain(schema.shown().map(|attribute| attribute.name.as_str()));
        let fields: Vec<_> = names
            .map(|name| {
                let mut field = Vec::new();
                self.quote(name.as_bytes(), &mut field);
                field
            })
            .collect();
        [fields.join(&b','), b"\n".into()].concat()
    }

    fn quote_for(&self, text: &[u8]) -> &'static [u8] {
        let is_needed = || {
            text.is_empty()
                || self.has_one_column && text == b"\\."
                || text.iter().any(|byte| b",\"\r\n".contains(byte))
        };
        if self.dialect == Dialect::Csv && is_needed() { b"\"" } else { b"" }
    }

    fn escape(&self, mut text: &[u8], out: &mut Vec<u8>) {
        while let Some(position) = text.iter().position(|&byte| is_special(byte)) {
            out.extend_from_slice(&text[..position]);
            match (self.dialect, text[position]) {
                (Dialect::Csv, b'"') => out.extend(b"\"\""),
                (Dialect::Csv, byte) => out.push(byte),
                (_, b'\\') => out.extend(b"\\\\"),
                (_, control @ 0x08..=0x0D) => {
                    out.extend([b'\\', b"btnvfr"[usize::from(control - 0x08)]])
                }
                (_, byte) => out.push(byte),
            }
            text = &text[position + 1..];
        }
        out.extend_from_slice(text);
    }

    #[inline(never)]
    fn field(&self, value: Value, sink: &mut RowSink) {
        match value {
            Value::Unread if self.on_damage == OnDamage::Mark => sink.bytes().extend(DAMAGED),
            Value::Null | Value::Unread => self.null(sink.bytes()),
            Value::Text(text) => {
                let quote = self.quote_for(text);
                sink.bytes().extend(quote);
                for part in text.chunks(BATCH_LEN) {
                    self.escape(part, sink.bytes());
                    sink.flush_if_full();
                }
                sink.bytes().extend(quote);
            }
            Value::Bytes(bytes) => {
                self.escape(b"\\x", sink.bytes());
                write_hex(bytes, sink);
            }
        }
    }

    #[inline(never)]
    fn leading_fields(&self, OutputRow { version, .. }: &OutputRow, sink: &mut RowSink) {
        let ctid = self.leading.ctid.then(|| version.ctid.map(|ctid| ctid.to_string()));
        let xids = [version.xmin, version.xmax].map(|xid| xid.map(|xid| xid.to_string()));
        let state =
            self.leading.state.then(|| [Some(version.state.to_string())].into_iter().chain(xids));
        for field in ctid.into_iter().chain(state.into_iter().flatten()) {
            self.field(
                field.as_ref().map_or(Value::Null, |text| Value::Text(text.as_bytes())),
                sink,
            );
            sink.bytes().push(self.delimiter());
        }
    }
}

pub fn write_hex(bytes: &[u8], sink: &mut RowSink) {
    for part in bytes.chunks(BATCH_LEN) {
        sink.bytes().extend(const_hex::encode(part).into_bytes());
        sink.flush_if_full();
    }
}

impl Fields for Copy {
    #[inline(always)]
    fn delimiter(&self) -> u8 {
        if self.dialect == Dialect::Csv { b',' } else { b'\t' }
    }

    #[inline(always)]
    fn null(&self, out: &mut Vec<u8>) {
        if self.dialect != Dialect::Csv {
            out.extend(b"\\N");
        }
    }

    fn quote(&self, text: &[u8], out: &mut Vec<u8>) {
        let quote = self.quote_for(text);
        out.extend(quote);
        self.escape(text, out);
        out.extend(quote);
    }
}

impl RowFormat for Copy {
    #[inline(always)]
    fn direct_row(&self, direct: &mut Direct, columns: Columns, out: &mut Vec<u8>) -> bool {
        let is_written = !self.leading.is_any() && direct.write(columns, self, out);
        if is_written {
            out.pop();
            out.push(b'\n');
        }
        is_written
    }

    fn row(&self, row: &OutputRow, sink: &mut RowSink) {
        let (values, delimiter) = (row.values, self.delimiter());
        // The mark would stop the load, and so cost every other row.
        let is_comment =
            values.has_unread && self.dialect == Dialect::Sql && self.on_damage == OnDamage::Mark;
        if is_comment {
            sink.bytes().extend(b"\\.\n-- Not loaded: ");
        }
        let has_leading = self.leading.is_any();
        if has_leading {
            self.leading_fields(row, sink);
        }
        // Most rows have nothing to escape.
        let is_plain = values.joined().is_some_and(|text| !any_byte(text, is_special));
        for value in values.iter() {
            match value {
                Value::Text(text) if is_plain && !text.is_empty() => {
                    sink.bytes().extend_from_slice(text)
                }
                Value::Null => self.null(sink.bytes()),
                _ => self.field(value, sink),
            }
            sink.bytes().push(delimiter);
        }
        if has_leading || !values.schema.shown.is_empty() {
            sink.bytes().pop();
        }
        sink.bytes().push(b'\n');
        if is_comment {
            sink.bytes().extend(&self.statement);
        }
    }
}
