//! Rows as JSON Lines. A large value is written in parts, so it cannot go through `Serialize` whole.

use schemars::{JsonSchema, Schema};
use serde::Serialize;
use serde_json::json;

use super::{Record, object::push};
use crate::{
    access::shared::rows::{Origin, Value},
    analysis::rows::{OutputRow, RowFormat, RowSink},
    base::{
        pipeline::BATCH_LEN,
        types::{Identity, Tid, Xid},
    },
    cluster::RowState,
    output::copy::write_hex,
};

// `values` is written apart.
#[derive(Serialize, JsonSchema)]
#[schemars(transform = add_values)]
pub struct RowHead<'a> {
    #[serde(flatten)]
    relation: &'a Identity,
    ctid: Option<Tid>,
    state: RowState,
    xmin: Option<Xid>,
    xmax: Option<Xid>,
    source: Origin,
    /// The columns that are null because they are damaged.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unread: Vec<&'a str>,
}

fn add_values(schema: &mut Schema) {
    let values = json!({"type": "object", "additionalProperties": {"type": ["string", "null"]}});
    super::schema::require(schema, "values", values);
}

pub struct JsonRows;

impl RowFormat for JsonRows {
    fn row(&self, &OutputRow { relation, version, values }: &OutputRow, sink: &mut RowSink) {
        let pairs =
            || values.schema.shown().map(|attribute| attribute.name.as_str()).zip(values.iter());
        let unread =
            pairs().filter(|(_, value)| *value == Value::Unread).map(|(name, _)| name).collect();
        let head = RowHead {
            relation,
            ctid: version.ctid,
            state: version.state,
            xmin: version.xmin,
            xmax: version.xmax,
            source: version.origin,
            unread,
        };
        push(Record::Row(&head), sink.bytes());
        sink.bytes().pop();
        sink.bytes().extend(b",\"values\":{");
        for (nth, (name, value)) in pairs().enumerate() {
            sink.bytes().extend((nth > 0).then_some(b','));
            push(name, sink.bytes());
            sink.bytes().push(b':');
            match value {
                Value::Null | Value::Unread => sink.bytes().extend(b"null"),
                Value::Text(text) => string(&String::from_utf8_lossy(text), sink),
                Value::Bytes(bytes) => {
                    sink.bytes().extend(b"\"\\\\x");
                    write_hex(bytes, sink);
                    sink.bytes().push(b'"');
                }
            }
        }
        sink.bytes().extend(b"}}\n");
    }
}

fn string(mut text: &str, sink: &mut RowSink) {
    let mut is_first = true;
    while is_first || !text.is_empty() {
        let (part, rest) = text.split_at(text.floor_char_boundary(BATCH_LEN));
        let start = sink.bytes().len();
        push(part, sink.bytes());
        // The quotes between two parts go.
        if !std::mem::take(&mut is_first) {
            sink.bytes().remove(start);
        }
        if !rest.is_empty() {
            sink.bytes().pop();
            sink.flush_if_full();
        }
        text = rest;
    }
}
