//! A JSON Schema for each type of record, derived from the structs that are printed.
//!
//! The program has the files in `formats/schemas/` built in, which is quicker to compile. The test
//! here keeps those files current.

use std::{collections::BTreeMap, env, fs, path::Path};

use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Value, json};

use super::record::JsonRecord;
use crate::{
    access::view::FieldView,
    analysis::changes::RowOperation,
    base::types::{Identity, Locator, Lsn, TimestampTz, Xid},
};

/// Set it to write `formats/schemas/` anew.
const REWRITE: &str = "PGSTRATA_REWRITE_SCHEMAS";

#[test]
fn the_schema_files_are_current() {
    let (folder, all) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("formats/schemas"), all());
    for (name, schema) in &all {
        let path = folder.join(format!("{name}.json"));
        let text = serde_json::to_string_pretty(schema).unwrap() + "\n";
        if env::var_os(REWRITE).is_some() {
            fs::write(&path, &text).unwrap();
        }
        let is_current = fs::read_to_string(path).is_ok_and(|kept| kept == text);
        assert!(is_current, "{name}.json is out of date: run this test with {REWRITE}=1");
    }
    assert_eq!(fs::read_dir(folder).unwrap().count(), all.len());
}

/// Every type of record with its schema. No schema refers to another, and each allows fields that a
/// later release adds.
fn all() -> Vec<(String, Schema)> {
    let mut settings =
        SchemaSettings::draft2020_12().for_serialize().with_transform(RecursiveTransform(tidy));
    settings.inline_subschemas = true;
    let mut generator = settings.into_generator();
    let (mut records, mut wal_record) =
        (generator.root_schema_for::<JsonRecord>(), generator.root_schema_for::<WalRecordShape>());
    add_required_property(&mut wal_record, "type", json!({"type": "string", "const": "record"}));
    let mut change = generator.root_schema_for::<ChangeShape>();
    add_required_property(&mut change, "type", json!({"type": "string", "const": "change"}));
    let variants = records
        .remove("oneOf")
        .and_then(|variants| serde_json::from_value::<Vec<Schema>>(variants).ok());
    let complete = |mut schema: Schema| {
        let name = schema
            .pointer("/properties/type/const")
            .and_then(Value::as_str)
            .expect("a record has a type")
            .to_owned();
        if name == "row" {
            add_values_property(&mut schema);
        }
        schema.insert("$schema".into(), records.get("$schema").cloned().unwrap_or_default());
        schema.insert("title".into(), format!("pgstrata's {name} record").into());
        (name, schema)
    };
    variants
        .expect("an enum has variants")
        .into_iter()
        .chain([wal_record, change])
        .map(complete)
        .collect()
}

/// Removes what is specific to Rust: `None` and line breaks in descriptions, which come from doc
/// comments, and formats such as `uint16`.
fn tidy(schema: &mut Schema) {
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace("`None`", "`null`").replace('\n', " ");
    }
    if schema.get("format").is_some_and(|format| format != "date-time") {
        schema.remove("format");
    }
}

/// `JsonRows` writes the `values` of a row itself, so they are not a field of `RowHead`.
fn add_values_property(schema: &mut Schema) {
    let values = json!({"type": "object", "additionalProperties": {"type": ["string", "null"]}});
    add_required_property(schema, "values", values);
}

/// Adds a required property to the schema of an object.
fn add_required_property(object: &mut Schema, key: &str, member: Value) {
    if let Some(Value::Object(members)) = object.get_mut("properties") {
        members.insert(key.into(), member);
    }
    if let Some(Value::Array(required)) = object.get_mut("required") {
        required.push(key.into());
    }
}

/// One row that a committed transaction changed, or one table that it truncated.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "it only describes what `JsonChanges` writes, as the tests check")]
struct ChangeShape {
    #[serde(flatten)]
    relation: Identity,
    /// The top-level transaction.
    xid: Xid,
    /// Where its commit record starts.
    commit_lsn: Lsn,
    commit_time: TimestampTz,
    lsn: Lsn,
    operation: RowOperation,
    /// The row before the change. Null for an insert and a truncate, and if it is unknown.
    old: Option<BTreeMap<String, Option<String>>>,
    /// The row after the change. Null for a delete and a truncate, and if it is unknown.
    new: Option<BTreeMap<String, Option<String>>>,
    /// The columns of `old` that are null because their values are unknown.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    old_unread: Vec<String>,
    /// The columns of `new` that are null because their values are unknown.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    new_unread: Vec<String>,
    /// False if a row or a value is unknown.
    complete: bool,
}

/// A WAL record, with the names of `pg_get_wal_records_info()`.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "it only describes what `WalJsonLines` writes, as the tests check")]
struct WalRecordShape {
    start_lsn: Lsn,
    end_lsn: Lsn,
    prev_lsn: Lsn,
    xid: Xid,
    resource_manager: String,
    record_type: String,
    record_length: u32,
    main_data_length: u32,
    fpi_length: u32,
    /// The fields as `wal dump` prints them. The wording may change.
    description: String,
    /// The fields of the record's type. If the record's data does not fit them, `undecoded` says
    /// why.
    data: serde_json::Map<String, serde_json::Value>,
    blocks: Vec<BlockShape>,
    /// The files that the record creates, truncates or drops.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<FileShape>,
    #[serde(skip_serializing_if = "Option::is_none")]
    toplevel_xid: Option<Xid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    origin: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fields: Option<Vec<FieldView<'static>>>,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "it is a part of `WalRecordShape`")]
struct FileShape {
    #[serde(flatten)]
    relation: Identity,
    #[serde(flatten)]
    file: Locator,
}

/// A block reference, with the names of `pg_get_wal_block_info()`.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "it is a part of `WalRecordShape`")]
struct BlockShape {
    block_id: u8,
    #[serde(flatten)]
    file: FileShape,
    relforknumber: u8,
    relblocknumber: u32,
    block_data_length: u16,
    block_fpi_length: u16,
    block_fpi_info: Option<Vec<String>>,
}
