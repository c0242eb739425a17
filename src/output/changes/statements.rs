//! The SQL statement that repeats or reverses one change.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Mutex,
};

use crate::{
    access::shared::rows::{ColumnValue, RowValues},
    analysis::changes::{
        ChangeFormat, ChangeSink, ChangedTable, Commit, PrintedChange, RowOperation, TableWriter,
    },
    base::types::{
        Quoted, printable,
        sql::{self, identifier, literal},
    },
    cluster::{ColumnOrigin, DdlChange, RelationKind, TableDefinition},
    datum::{Attribute, Scalar, Type, TypeForm},
};

/// A longer value is left out of the words that name a row, and of a search without a key.
const MAX_SHORT_LEN: usize = 100;

/// For each table of a script, by its database, schema and name: the columns that the script writes.
pub type WrittenColumns = BTreeMap<[String; 3], BTreeSet<String>>;

/// Writes a statement for each change. Each ends an item of its batch.
pub struct SqlChanges {
    pub is_undo: bool,
    pub written: Mutex<WrittenColumns>,
}

fn push_item(text: &str, sink: &mut ChangeSink) {
    sink.bytes().extend([text.as_bytes(), b"\n"].into_iter().flatten());
    let end = sink.bytes().len();
    sink.info().ends.push(end);
}

/// A statement that ends the script with an error.
pub fn stop(message: &str) -> String {
    format!("SELECT pg_temp.pgstrata_stop({})", literal(message))
}

impl SqlChanges {
    fn heading(commit: &Commit, sink: &mut ChangeSink) {
        push_item(&format!("\n-- xid {}, committed at {}", commit.xid, commit.time), sink);
    }
}

impl ChangeFormat for SqlChanges {
    fn table<'a>(&'a self, table: &'a ChangedTable) -> Box<dyn TableWriter + 'a> {
        let target = if self.is_undo { table.present.as_ref() } else { Some(&table.definition) };
        let target = target.filter(|target| target.kind == RelationKind::Table);
        let column = |&nth: &usize| {
            let attribute =
                target?.attributes.get(nth).filter(|attribute| !attribute.is_dropped)?;
            let type_ = &table.schema.attributes[nth].type_;
            let is_decoded = type_.is_known() && type_.find(Type::has_no_input).is_none();
            Some(SqlColumn {
                nth,
                attribute,
                name: identifier(&attribute.name),
                origin: *target?.origins.get(nth)?,
                is_decoded,
                is_written: false,
            })
        };
        Box::new(SqlTable {
            format: self,
            name: target.and_then(|target| sql::relation(&target.identity)).unwrap_or_default(),
            columns: table.schema.shown.iter().filter_map(column).collect(),
            target,
            has_statements: false,
        })
    }

    fn begin(&self, commit: &Commit, sink: &mut ChangeSink) {
        if !self.is_undo {
            Self::heading(commit, sink);
        }
    }

    fn end(&self, commit: &Commit, sink: &mut ChangeSink) {
        if self.is_undo {
            Self::heading(commit, sink);
        }
    }

    fn ddl(&self, _: &Commit, ddl: &DdlChange, sink: &mut ChangeSink) {
        let verb = if self.is_undo { "undone" } else { "repeated" };
        push_item(&format!("-- Not {verb}: {}", printable(&ddl.to_string())), sink);
    }

    fn unknown(&self, cause: &str, sink: &mut ChangeSink) {
        push_item(&(stop(cause) + ";"), sink);
    }
}

/// A column that the change had, as the script's target has it.
struct SqlColumn<'a> {
    nth: usize,
    attribute: &'a Attribute,
    name: String,
    origin: ColumnOrigin,
    /// Whether its values are text that the server can read back.
    is_decoded: bool,
    is_written: bool,
}

impl SqlColumn<'_> {
    /// `None` for NULL.
    fn text(&self, row: &RowValues) -> Option<String> {
        match row.get(self.nth) {
            ColumnValue::Text(text) => Some(String::from_utf8_lossy(text).into_owned()),
            ColumnValue::Bytes(bytes) => Some(format!("\\x{}", const_hex::encode(bytes))),
            ColumnValue::Null | ColumnValue::Unread => None,
        }
    }

    fn literal(&self, row: &RowValues) -> String {
        self.text(row).map_or("NULL".into(), |text| literal(&text))
    }

    /// Whether `=` exists for its type, and holds between any two values that print alike.
    fn has_plain_equality(&self) -> bool {
        use Scalar::{Bool, Date, Int2, Int4, Int8, Numeric, Text, Timestamp, TimestampTz, Uuid};
        let base = self.attribute.type_.base();
        match base.form {
            // json and xml are stored as text too.
            TypeForm::Scalar(Text) => {
                base.schema.is_none() && ["text", "varchar"].contains(&&*base.name)
            }
            TypeForm::Scalar(
                Bool | Int2 | Int4 | Int8 | Numeric | Date | Timestamp | TimestampTz | Uuid,
            ) => true,
            _ => false,
        }
    }
}

struct SqlTable<'a> {
    format: &'a SqlChanges,
    /// `None` if the script leaves the table out.
    target: Option<&'a TableDefinition>,
    name: String,
    columns: Vec<SqlColumn<'a>>,
    has_statements: bool,
}

impl TableWriter for SqlTable<'_> {
    fn change(&mut self, change: &PrintedChange, sink: &mut ChangeSink) {
        let Some(target) = self.target else { return };
        let (from, to) =
            if self.format.is_undo { (change.new, change.old) } else { (change.old, change.new) };
        let is_undecoded = |row: &RowValues| {
            self.columns
                .iter()
                .any(|column| !column.is_decoded && row.get(column.nth) != ColumnValue::Null)
        };
        let table = || target.identity.qualified().unwrap_or_default();
        let statement = match (from, to) {
            _ if !change.is_complete()
                || !target.is_whole
                || from.into_iter().chain(to).any(is_undecoded) =>
            {
                let (xid, operation) = (change.commit.xid, change.operation);
                stop(&format!(
                    "some values of the {operation} of xid {xid} in {} are unknown",
                    table()
                ))
            }
            // The rows that a TRUNCATE removed are changes of their own.
            _ if change.operation == RowOperation::Truncate && self.format.is_undo => {
                return push_item(
                    &format!("-- The rows above were removed by a TRUNCATE of {}.", table()),
                    sink,
                );
            }
            (Some(from), Some(to)) => self.update(from, to),
            (Some(from), None) => self.delete(from),
            (None, Some(to)) => self.insert(to),
            (None, None) => {
                self.write_all();
                format!("DELETE FROM ONLY {}", self.name)
            }
        };
        self.has_statements = true;
        push_item(&(statement + ";"), sink);
    }
}

impl SqlTable<'_> {
    fn write_all(&mut self) {
        self.columns.iter_mut().for_each(|column| column.is_written = true);
    }

    fn insert(&mut self, row: &RowValues) -> String {
        self.write_all();
        let stored =
            || self.columns.iter().filter(|column| column.origin != ColumnOrigin::Generated);
        let names: Vec<_> = stored().map(|column| column.name.as_str()).collect();
        let values: Vec<_> = stored().map(|column| column.literal(row)).collect();
        let has_identity = stored().any(|column| column.origin == ColumnOrigin::Identity);
        let overriding = if has_identity { " OVERRIDING SYSTEM VALUE" } else { "" };
        match names.is_empty() {
            true => format!("INSERT INTO {} DEFAULT VALUES", self.name),
            false => format!(
                "INSERT INTO {} ({}){overriding} VALUES ({})",
                self.name,
                names.join(", "),
                values.join(", ")
            ),
        }
    }

    fn delete(&mut self, row: &RowValues) -> String {
        self.write_all();
        self.on_one_row(&format!("DELETE FROM ONLY {}", self.name), row)
    }

    fn update(&mut self, from: &RowValues, to: &RowValues) -> String {
        let is_changed = |column: &SqlColumn| from.get(column.nth) != to.get(column.nth);
        let changed = || self.columns.iter().filter(|column| is_changed(column));
        if changed().any(|column| column.origin == ColumnOrigin::Identity) {
            return format!("{};\n{}", self.delete(from), self.insert(to));
        }
        let plain = changed().filter(|column| column.origin == ColumnOrigin::Plain);
        let assignments: Vec<_> =
            plain.map(|column| format!("{} = {}", column.name, column.literal(to))).collect();
        self.columns.iter_mut().for_each(|column| column.is_written |= is_changed(column));
        match assignments.is_empty() {
            // An UPDATE that changed no value needs nothing but its row.
            true => format!("{} WHERE NOT EXISTS ({})", self.stop_for(from), self.search(from)),
            false => self.on_one_row(
                &format!("UPDATE ONLY {} SET {}", self.name, assignments.join(", ")),
                from,
            ),
        }
    }

    /// Runs `statement` on one row that has the values of `row`, and stops if there is none.
    fn on_one_row(&self, statement: &str, row: &RowValues) -> String {
        format!(
            "WITH done AS ({statement}\n  WHERE ctid = ({} LIMIT 1) RETURNING 1)\n  {} WHERE NOT EXISTS (TABLE done)",
            self.search(row),
            self.stop_for(row)
        )
    }

    /// The columns of the primary key. Empty if there is none, or if the change lacks some of them.
    fn key(&self) -> Vec<&SqlColumn<'_>> {
        let key = self.target.iter().flat_map(|target| &target.key);
        let found = key.map(|&nth| self.columns.iter().find(|column| column.nth == nth));
        found.collect::<Option<_>>().unwrap_or_default()
    }

    /// A query for the rows that have exactly the values of `row`. Rows are compared as text, because
    /// some types have no `=`, and others call different values equal.
    fn search(&self, row: &RowValues) -> String {
        let is_short = |column: &&SqlColumn| matches!(row.get(column.nth), ColumnValue::Text(text) if text.len() <= MAX_SHORT_LEN);
        let mut indexed = self.key();
        if indexed.is_empty() {
            indexed.extend(
                self.columns.iter().filter(|column| column.has_plain_equality()).filter(is_short),
            );
        }
        let equal = indexed.iter().filter_map(|column| {
            let text = match column.attribute.type_.base().form {
                // A bare literal would be taken as an anonymous record.
                TypeForm::Composite { .. } => return None,
                _ => column.text(row)?,
            };
            Some(format!("{} = {} AND ", column.name, literal(&text)))
        });
        let names: Vec<_> = self.columns.iter().map(|column| column.name.as_str()).collect();
        let fields: Vec<_> = self
            .columns
            .iter()
            .map(|column| column.text(row).map(record_field).unwrap_or_default())
            .collect();
        format!(
            "SELECT ctid FROM ONLY {} WHERE {}ROW({})::text = {}",
            self.name,
            equal.collect::<String>(),
            names.join(", "),
            literal(&format!("({})", fields.join(",")))
        )
    }

    fn stop_for(&self, row: &RowValues) -> String {
        let columns = Some(self.key())
            .filter(|key| !key.is_empty())
            .unwrap_or_else(|| self.columns.iter().collect());
        let pair = |column: &SqlColumn| {
            let text = column.text(row).unwrap_or("NULL".into());
            let start = &text[..text.floor_char_boundary(MAX_SHORT_LEN)];
            format!("{}={}", Quoted(&column.attribute.name), printable(start))
        };
        let pairs: Vec<_> = columns.into_iter().map(pair).collect();
        let table = self.target.and_then(|target| target.identity.qualified()).unwrap_or_default();
        let cause = if self.format.is_undo {
            "has been changed or deleted since"
        } else {
            "is missing, or has other values"
        };
        stop(&format!("the row of {table} with {} {cause}", pairs.join(", ")))
    }
}

impl Drop for SqlTable<'_> {
    fn drop(&mut self) {
        if let Some(TableDefinition { identity, .. }) = self.target.filter(|_| self.has_statements)
        {
            let columns = self.columns.iter().filter(|column| column.is_written);
            let mut written = self.format.written.lock().expect("no holder panics");
            written
                .entry(
                    [&identity.database, &identity.schema, &identity.name]
                        .map(|part| part.clone().unwrap_or_default()),
                )
                .or_default()
                .extend(columns.map(|column| column.attribute.name.clone()));
        }
    }
}

/// A value as `record_out` writes it within a row.
fn record_field(text: String) -> String {
    let needs_quotes = text.is_empty()
        || text.contains(['"', '\\', '(', ')', ',', ' ', '\t', '\n', '\r', '\x0B', '\x0C']);
    if needs_quotes {
        format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\"\""))
    } else {
        text
    }
}
