//! A JSON Schema for each type of record, derived from the structs that are printed.

use schemars::{Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Value, json};

use super::{
    record::{JsonRecord, add_required_property},
    wal_record,
};

/// Every type of record with its schema. No schema refers to another, and each allows fields that a
/// later release adds.
pub fn all() -> Vec<(String, Schema)> {
    let mut settings =
        SchemaSettings::draft2020_12().for_serialize().with_transform(RecursiveTransform(tidy));
    settings.inline_subschemas = true;
    let mut generator = settings.into_generator();
    let (mut records, mut wal_record) = (
        generator.root_schema_for::<JsonRecord>(),
        generator.root_schema_for::<wal_record::WalRecordShape>(),
    );
    add_required_property(&mut wal_record, "type", json!({"type": "string", "const": "record"}));
    let variants = records
        .remove("oneOf")
        .and_then(|variants| serde_json::from_value::<Vec<Schema>>(variants).ok());
    let complete = |mut schema: Schema| {
        let name = schema
            .pointer("/properties/type/const")
            .and_then(Value::as_str)
            .expect("a record has a type")
            .to_owned();
        schema.insert("$schema".into(), records.get("$schema").cloned().unwrap_or_default());
        schema.insert("title".into(), format!("pgstrata's {name} record").into());
        (name, schema)
    };
    variants.expect("an enum has variants").into_iter().chain([wal_record]).map(complete).collect()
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
