//! Row changes and DDL as JSON Lines.

use serde::Serialize;

use super::{
    object::push,
    record::{DdlRecord, JsonRecord},
    values::{JsonFields, unread_columns, write_values},
};
use crate::{
    access::shared::rows::{DirectWriter, RowValues},
    analysis::changes::{
        ChangeFormat, ChangeSink, ChangedTable, Commit, PrintedChange, TableWriter,
    },
    base::types::Identity,
    cluster::DdlChange,
    datum::Columns,
};

/// Writes a `change` record for each change, and a `ddl` record for each piece of DDL.
pub struct JsonChanges;

impl ChangeFormat for JsonChanges {
    fn table<'a>(&'a self, table: &'a ChangedTable) -> Box<dyn TableWriter + 'a> {
        #[derive(Serialize)]
        #[serde(tag = "type", rename = "change")]
        struct ChangeStart<'a> {
            #[serde(flatten)]
            relation: &'a Identity,
        }
        let mut start = Vec::new();
        push(ChangeStart { relation: &table.definition.identity }, &mut start);
        start.pop();
        let (direct, fields) = (DirectWriter::new(&table.schema), JsonFields::of(&table.schema));
        Box::new(JsonTable { start, direct, fields })
    }

    fn describe(&self, commit: &Commit, out: &mut Vec<u8>) {
        out.extend_from_slice(b",\"xid\":");
        push(commit.xid, out);
        out.extend_from_slice(b",\"commit_lsn\":");
        push(commit.lsn, out);
        out.extend_from_slice(b",\"commit_time\":");
        push(commit.time, out);
        out.extend_from_slice(b",\"lsn\":\"");
    }

    fn ddl(&self, commit: &Commit, change: &DdlChange, sink: &mut ChangeSink) {
        let (xid, commit_lsn, commit_time, description) =
            (commit.xid, commit.lsn, commit.time, change.to_string());
        push(
            JsonRecord::Ddl(DdlRecord { change, xid, commit_lsn, commit_time, description }),
            sink.bytes(),
        );
        sink.bytes().push(b'\n');
    }
}

struct JsonTable<'a> {
    /// What each record begins with.
    start: Vec<u8>,
    direct: Option<DirectWriter<'a>>,
    fields: JsonFields,
}

impl JsonTable<'_> {
    /// Appends the members before `old`.
    #[inline]
    fn push_head<Row>(&self, change: &PrintedChange<Row>, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.start);
        out.extend_from_slice(change.commit_text);
        change.lsn.with_text(|text| out.extend_from_slice(text.as_bytes()));
        out.extend_from_slice(b"\",\"operation\":\"");
        out.extend_from_slice(change.operation.name().as_bytes());
        out.push(b'"');
    }
}

const ROW_KEYS: [&[u8]; 2] = [b",\"old\":", b",\"new\":"];

impl TableWriter for JsonTable<'_> {
    fn change(&mut self, change: &PrintedChange, sink: &mut ChangeSink) {
        self.push_head(change, sink.bytes());
        for (key, row) in ROW_KEYS.into_iter().zip([change.old, change.new]) {
            sink.bytes().extend(key);
            match row {
                Some(values) => write_values(values, sink),
                None => sink.bytes().extend(b"null"),
            }
        }
        let out = sink.bytes();
        let unread = |row: Option<&RowValues<'_>>| {
            row.map(|row| unread_columns(row).into_iter().map(String::from).collect::<Vec<_>>())
        };
        for (key, row) in [(",\"old_unread\":", change.old), (",\"new_unread\":", change.new)] {
            if let Some(columns) = unread(row).filter(|columns| !columns.is_empty()) {
                out.extend(key.as_bytes());
                push(columns, out);
            }
        }
        out.extend(b",\"complete\":");
        push(change.is_complete(), out);
        out.extend(b"}\n");
    }

    fn direct_change(&mut self, change: &PrintedChange<Columns>, out: &mut Vec<u8>) -> bool {
        let start = out.len();
        self.push_head(change, out);
        let is_written = ROW_KEYS.into_iter().zip([change.old, change.new]).all(|(key, row)| {
            out.extend_from_slice(key);
            let Some(columns) = row else {
                out.extend_from_slice(b"null");
                return true;
            };
            out.push(b'{');
            let is_written =
                self.direct.as_mut().is_some_and(|direct| direct.write(columns, &self.fields, out));
            out.pop();
            out.push(b'}');
            is_written
        });
        out.extend_from_slice(b",\"complete\":true}\n");
        out.truncate(if is_written { usize::MAX } else { start });
        is_written
    }
}
