//! The part of a script around a table's data: its types, and the table itself.

use std::collections::HashSet;

use super::copy::Leading;
use crate::{
    access::shared::rows::Schema,
    base::{
        dialect::Dialect,
        types::{
            Identity,
            sql::{identifier, literal, qualified},
        },
    },
    datum::{Attribute, Encoding, Type, TypeForm, type_name},
};

/// So that the server reads the values as they were written, and finds no type but its own by a bare name.
/// The script is one transaction, so one that is cut short loads nothing. It stops at an error,
/// since psql would run the data of a COPY that failed as if it were SQL.
const SETTINGS: &str = "\
\\set ON_ERROR_STOP on
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SET DateStyle = ISO;
SET IntervalStyle = postgres;
SET lc_monetary = 'C';
SET xmloption = content;
SET array_nulls = on;
BEGIN;
";

fn column(attribute: &Attribute) -> String {
    format!("{} {}", identifier(&attribute.name), type_name(&attribute.type_, attribute.typmod))
}

struct Script {
    text: String,
    encoding: Encoding,
    /// The schemas and types that it makes already.
    made: HashSet<String>,
}

impl Script {
    fn make_schema(&mut self, schema: Option<&str>) {
        if let Some(name) = schema
            .filter(|&name| name != "public")
            .map(identifier)
            .filter(|name| self.made.insert(name.clone()))
        {
            self.text += &format!("CREATE SCHEMA IF NOT EXISTS {name};\n");
        }
    }

    /// After the types that it is made of. Another table's script may have made it first.
    fn make_type(&mut self, type_: &Type) {
        let name = type_name(type_, -1);
        if matches!(type_.schema.as_deref(), Some("pg_catalog" | "information_schema"))
            || !self.made.insert(format!("type {name}"))
        {
            return;
        }
        let statement = match &type_.form {
            TypeForm::Scalar(_) | TypeForm::Unknown => return,
            TypeForm::Array(inner) | TypeForm::Multirange(inner) => return self.make_type(inner),
            TypeForm::Range { .. } if type_.schema.is_none() => return,
            TypeForm::Enum(labels) => {
                let labels: Vec<_> =
                    labels.iter().map(|(_, label)| literal(&self.encoding.decode(label))).collect();
                format!("CREATE TYPE {name} AS ENUM ({})", labels.join(", "))
            }
            TypeForm::Domain { base, typmod } => {
                self.make_type(base);
                format!("CREATE DOMAIN {name} AS {}", type_name(base, *typmod))
            }
            TypeForm::Range { subtype, multirange } => {
                self.make_type(subtype);
                let multirange = multirange.as_ref().map(|own| {
                    format!(", multirange_type_name = {}", qualified(type_.schema.as_deref(), own))
                });
                format!(
                    "CREATE TYPE {name} AS RANGE (subtype = {}{})",
                    type_name(subtype, -1),
                    multirange.unwrap_or_default()
                )
            }
            TypeForm::Composite { fields, is_table } => {
                let fields = fields.iter().filter(|field| !field.is_dropped);
                fields.clone().for_each(|field| self.make_type(&field.type_));
                let fields = fields.map(column).collect::<Vec<_>>().join(", ");
                if *is_table {
                    format!("CREATE TABLE IF NOT EXISTS {name} ({fields})")
                } else {
                    format!("CREATE TYPE {name} AS ({fields})")
                }
            }
        };
        self.make_schema(type_.schema.as_deref());
        self.text += &ignoring("duplicate_object", &statement);
    }
}

#[derive(Clone, Copy)]
pub struct Manner {
    pub leading: Leading,
    /// Old and damaged rows may not meet it.
    pub keeps_not_null: bool,
    /// Another table's script may have made this one, for its row type.
    pub is_one_of_many: bool,
}

/// What surrounds a table's data.
pub struct Frame {
    pub preamble: String,
    /// The statement that the data follows.
    pub copy: String,
    pub ending: String,
}

impl Frame {
    pub fn new(table: &Identity, schema: &Schema, manner: Manner) -> Self {
        let mut script = Script {
            text: SETTINGS.into(),
            encoding: schema.printer.encoding,
            made: HashSet::new(),
        };
        schema.shown().for_each(|attribute| script.make_type(&attribute.type_));
        // No table can be made in the server's own schemas.
        let home = table.schema.as_deref().filter(|schema| !schema.starts_with("pg_"));
        script.make_schema(home);
        let name = qualified(home, table.name.as_deref().unwrap_or("recovered"));
        let leading = manner.leading.columns().map(|(name, type_)| {
            let mut name = format!("row_{name}");
            while schema.shown().any(|attribute| attribute.name == name) {
                name.push('_');
            }
            format!("{name} {type_}")
        });
        let is_not_null = |attribute: &Attribute| attribute.is_not_null && manner.keeps_not_null;
        let may_be_unmet = schema.printer.dialect.is_some_and(Dialect::not_null_may_be_invalid);
        let own = schema.shown().map(|attribute| {
            column(attribute)
                + if is_not_null(attribute) && !may_be_unmet { " NOT NULL" } else { "" }
        });
        let columns: Vec<_> = leading.chain(own).map(|column| format!("\n    {column}")).collect();
        let constraints = schema
            .shown()
            .filter(|attribute| is_not_null(attribute) && may_be_unmet)
            .map(|attribute| {
                let statement = format!(
                    "ALTER TABLE {name} ALTER {} SET NOT NULL",
                    identifier(&attribute.name)
                );
                ignoring("not_null_violation", &statement)
            });
        let unless_there = if manner.is_one_of_many { " IF NOT EXISTS" } else { "" };
        Self {
            preamble: format!(
                "{}CREATE TABLE{unless_there} {name} ({}\n);\n",
                script.text,
                columns.join(",")
            ),
            copy: format!("COPY {name} FROM stdin;\n"),
            ending: format!("\\.\n{}COMMIT;\n", constraints.collect::<String>()),
        }
    }
}

fn ignoring(condition: &str, statement: &str) -> String {
    format!(
        "DO {};\n",
        literal(&format!("BEGIN {statement}; EXCEPTION WHEN {condition} THEN NULL; END"))
    )
}
