//! A row's column values as a JSON object. A large value is sent on in parts, so that it is never
//! copied whole.

use super::object::{needs_escaping, push};
use crate::{
    access::shared::rows::{ColumnValue, FieldSyntax, RowValues, Schema},
    base::pipeline::OutputSink,
    datum::Attribute,
    output::hex::write_hex,
};

/// How many bytes of a text are escaped at a time.
const PART_LEN: usize = 1 << 15;

/// Writes an object with a member for each column, as `Serialize` writes `OwnedValues::values`.
pub fn write_values<I: Default + Send + 'static>(values: &RowValues, sink: &mut OutputSink<I>) {
    sink.bytes().push(b'{');
    for (nth, (attribute, value)) in values.schema.shown().zip(values.iter()).enumerate() {
        sink.bytes().extend((nth > 0).then_some(b','));
        push(attribute.name.as_str(), sink.bytes());
        sink.bytes().push(b':');
        match value {
            ColumnValue::Null | ColumnValue::Unread => sink.bytes().extend(b"null"),
            ColumnValue::Text(text) => write_string(&String::from_utf8_lossy(text), sink),
            ColumnValue::Bytes(bytes) => {
                sink.bytes().extend(b"\"\\\\x");
                write_hex(bytes, sink);
                sink.bytes().push(b'"');
            }
        }
    }
    sink.bytes().push(b'}');
}

/// The names of the columns that are written as null because they could not be read.
pub fn unread_columns<'a>(values: &RowValues<'a>) -> Vec<&'a str> {
    if !values.has_unread {
        return Vec::new();
    }
    let columns = values.schema.shown().zip(values.iter());
    columns
        .filter(|(_, value)| *value == ColumnValue::Unread)
        .map(|(column, _)| &*column.name)
        .collect()
}

fn write_string<I: Default + Send + 'static>(text: &str, sink: &mut OutputSink<I>) {
    let (first, mut rest) = text.split_at(text.floor_char_boundary(PART_LEN));
    push(first, sink.bytes());
    while !rest.is_empty() {
        let part;
        (part, rest) = rest.split_at(rest.floor_char_boundary(PART_LEN));
        // Join the parts: remove the closing quote of the last, and the opening quote of the next.
        sink.bytes().pop();
        sink.flush_if_full();
        let start = sink.bytes().len();
        push(part, sink.bytes());
        sink.bytes().remove(start);
    }
}

/// Writes columns as members of a JSON object. For each column, it holds the key and the quote that
/// opens the value.
pub struct JsonFields(Vec<Vec<u8>>);

impl JsonFields {
    /// The keys for the columns of `schema`.
    pub fn of(schema: &Schema) -> Self {
        let start = |attribute: &Attribute| {
            let mut start = Vec::new();
            push(&attribute.name, &mut start);
            start.extend(b":\"");
            start
        };
        Self(schema.attributes.iter().map(start).collect())
    }
}

impl FieldSyntax for JsonFields {
    #[inline]
    fn delimiter(&self) -> u8 {
        b','
    }

    #[inline]
    fn null(&self, out: &mut Vec<u8>) {
        out.pop();
        out.extend_from_slice(b"null");
    }

    /// `begin` has written the opening quote, and `end` will write the closing quote.
    fn quote(&self, text: &[u8], out: &mut Vec<u8>) {
        out.pop();
        push(String::from_utf8_lossy(text), out);
        out.pop();
    }

    #[inline]
    fn needs_quoting(&self, text: &[u8]) -> bool {
        needs_escaping(text)
    }

    #[inline]
    fn begin(&self, attribute: usize, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.0[attribute]);
    }

    #[inline]
    fn end(&self, out: &mut Vec<u8>) {
        out.push(b'"');
    }
}
