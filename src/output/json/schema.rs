//! A JSON Schema for each type of record, derived from the structs that are printed.

use schemars::{Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Value, json};

use super::{Record, wal_record};

/// Each with its record's type. None refers to another, and all allow fields that a later release adds.
pub fn all() -> Vec<(String, Schema)> {
    let mut settings =
        SchemaSettings::draft2020_12().for_serialize().with_transform(RecursiveTransform(tidy));
    settings.inline_subschemas = true;
    let mut generator = settings.into_generator();
    let (mut records, mut wal_record) =
        (generator.root_schema_for::<Record>(), generator.root_schema_for::<wal_record::Shape>());
    require(&mut wal_record, "type", json!({"type": "string", "const": "record"}));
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

/// Adds a member to an object's.
pub(super) fn require(object: &mut Schema, key: &str, member: Value) {
    if let Some(Value::Object(members)) = object.get_mut("properties") {
        members.insert(key.into(), member);
    }
    if let Some(Value::Array(required)) = object.get_mut("required") {
        required.push(key.into());
    }
}

/// Descriptions come from comments, and formats such as `uint16` from Rust's types.
fn tidy(schema: &mut Schema) {
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace("`None`", "`null`").replace('\n', " ");
    }
    if schema.get("format").is_some_and(|format| format != "date-time") {
        schema.remove("format");
    }
}
