//! The SQL around a table's data in a script for psql: settings, types, the table and its
//! constraints.

use std::collections::HashSet;

use super::copy::LeadingColumns;
use crate::{
    access::shared::rows::Schema,
    base::{
        dialect::Dialect,
        types::{
            Identity,
            sql::{identifier, literal, name_literal, qualified},
        },
    },
    datum::{Attribute, Encoding, Type, TypeForm, portable_type_name},
};

/// The psql variable that a restore script sets. A table's file then loads only its rows.
pub const RESTORE_VARIABLE: &str = "pgstrata_restore";

/// The start of every script. The settings make the server read the values as they were written.
/// The script stops at the first error, because psql would run the data of a failed COPY as SQL.
pub const SETTINGS: &str = "\
\\set ON_ERROR_STOP on
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SET DateStyle = ISO;
SET IntervalStyle = postgres;
SET lc_monetary = 'C';
SET xmloption = content;
SET array_nulls = on;
";

const UNNAMED_TABLE: &str = "recovered";

/// The name that a table has in a script.
pub fn table_name(table: &Identity) -> String {
    qualified(schema_of(table), table.name.as_deref().unwrap_or(UNNAMED_TABLE))
}

/// [`table_name`] as a literal of type `regclass`.
pub fn table_literal(table: &Identity) -> String {
    name_literal(schema_of(table), table.name.as_deref().unwrap_or(UNNAMED_TABLE))
}

/// The server does not allow new tables in its own schemas.
fn schema_of(table: &Identity) -> Option<&str> {
    table.schema.as_deref().filter(|schema| !schema.starts_with("pg_"))
}

/// What comes before and after the data in a script. The script is one transaction, with `first` at its start
/// and `last` at its end, so a script that is cut short loads nothing. If it `may_be_included`, a restore
/// script runs only its data, and psql fails if the file ends before the data does.
pub fn frame(first: &str, last: &str, may_be_included: bool) -> (String, String) {
    let (start, end) = (format!("{SETTINGS}BEGIN;\n{first}"), format!("{last}COMMIT;\n"));
    if !may_be_included {
        return (start, end);
    }
    let alone = |part| format!("\\if :{{?{RESTORE_VARIABLE}}}\n\\else\n{part}\\endif\n");
    (alone(start) + "\\if true\n", "\\endif\n".to_owned() + &alone(end))
}

fn column_definition(attribute: &Attribute) -> String {
    format!(
        "{} {}",
        identifier(&attribute.name),
        portable_type_name(&attribute.type_, attribute.typmod)
    )
}

/// The statements that come before CREATE TABLE, while they are being collected.
struct ScriptPreamble {
    text: String,
    encoding: Encoding,
    /// The schemas and types that `text` already creates.
    created: HashSet<String>,
}

impl ScriptPreamble {
    fn create_schema(&mut self, schema: Option<&str>) {
        if let Some(name) = schema
            .filter(|&name| name != "public")
            .map(identifier)
            .filter(|name| self.created.insert(name.clone()))
        {
            self.text += &format!("CREATE SCHEMA IF NOT EXISTS {name};\n");
        }
    }

    /// Creates a type, after the types that it is made of. It is no error if another table's script
    /// has created the type already.
    fn create_type(&mut self, type_: &Type) {
        let name = portable_type_name(type_, -1);
        if matches!(type_.schema.as_deref(), Some("pg_catalog" | "information_schema"))
            || !self.created.insert(format!("type {name}"))
        {
            return;
        }
        let statement = match &type_.form {
            TypeForm::Scalar(_) | TypeForm::Extension(_)
                if let Some(extension) = &type_.extension =>
            {
                let schema = type_.schema.as_deref().unwrap_or("public");
                format!(
                    "CREATE EXTENSION IF NOT EXISTS {} SCHEMA {}",
                    identifier(extension),
                    identifier(schema)
                )
            }
            TypeForm::Scalar(_)
            | TypeForm::Extension(_)
            | TypeForm::ObjectName(_)
            | TypeForm::AclItem(_)
            | TypeForm::AnyArray(_)
            | TypeForm::Unknown => return,
            TypeForm::Array(inner) | TypeForm::Multirange(inner) => return self.create_type(inner),
            TypeForm::Range { .. } if type_.schema.is_none() => return,
            TypeForm::Enum(labels) => {
                let labels: Vec<_> =
                    labels.iter().map(|(_, label)| literal(&self.encoding.decode(label))).collect();
                format!("CREATE TYPE {name} AS ENUM ({})", labels.join(", "))
            }
            TypeForm::Domain { base, typmod } => {
                self.create_type(base);
                format!("CREATE DOMAIN {name} AS {}", portable_type_name(base, *typmod))
            }
            TypeForm::Range { subtype, multirange } => {
                self.create_type(subtype);
                let multirange = multirange.as_ref().map(|own| {
                    format!(", multirange_type_name = {}", qualified(type_.schema.as_deref(), own))
                });
                format!(
                    "CREATE TYPE {name} AS RANGE (subtype = {}{})",
                    portable_type_name(subtype, -1),
                    multirange.unwrap_or_default()
                )
            }
            TypeForm::Composite { fields, is_table } => {
                let fields = fields.iter().filter(|field| !field.is_dropped);
                fields.clone().for_each(|field| self.create_type(&field.type_));
                let fields = fields.map(column_definition).collect::<Vec<_>>().join(", ");
                if *is_table {
                    format!("CREATE TABLE IF NOT EXISTS {name} ({fields})")
                } else {
                    format!("CREATE TYPE {name} AS ({fields})")
                }
            }
        };
        self.create_schema(type_.schema.as_deref());
        self.text += &ignoring_error("duplicate_object", &statement);
    }
}

/// How the script defines the table.
#[derive(Clone, Copy)]
pub struct ScriptOptions {
    pub leading: LeadingColumns,
    /// Whether columns keep their NOT NULL constraints, which old or damaged rows may violate.
    pub keeps_not_null: bool,
    /// Whether other tables are exported too. Another table's script may then have created this
    /// table already, to use its row type.
    pub is_one_of_many: bool,
    /// Whether the table exists already.
    pub is_data_only: bool,
}

/// A script that creates and loads one table, without the data.
pub struct LoadScript {
    /// Everything up to and including CREATE TABLE.
    pub preamble: String,
    /// The COPY statement that the data follows.
    pub copy: String,
    /// What follows the data, up to COMMIT.
    pub ending: String,
}

impl LoadScript {
    /// The script for a table.
    pub fn new(table: &Identity, schema: &Schema, options: ScriptOptions) -> Self {
        let mut script = ScriptPreamble {
            text: String::new(),
            encoding: schema.printer.encoding,
            created: HashSet::new(),
        };
        schema.shown().for_each(|attribute| script.create_type(&attribute.type_));
        script.create_schema(schema_of(table));
        let name = table_name(table);
        let leading = options.leading.columns().map(|(name, type_)| {
            let mut name = format!("row_{name}");
            while schema.shown().any(|attribute| attribute.name == name) {
                name.push('_');
            }
            (name, type_)
        });
        let names = leading
            .clone()
            .map(|(name, _)| name)
            .chain(schema.shown().map(|attribute| identifier(&attribute.name)));
        let names = Some(names.collect::<Vec<_>>().join(", ")).filter(|names| !names.is_empty());
        let leading = leading.map(|(name, type_)| format!("{name} {type_}"));
        let is_not_null = |attribute: &Attribute| attribute.is_not_null && options.keeps_not_null;
        let may_be_violated = schema.printer.dialect.is_some_and(Dialect::not_null_may_be_invalid);
        let own = schema.shown().map(|attribute| {
            column_definition(attribute)
                + if is_not_null(attribute) && !may_be_violated { " NOT NULL" } else { "" }
        });
        let columns: Vec<_> = leading.chain(own).map(|column| format!("\n    {column}")).collect();
        let constraints = schema
            .shown()
            .filter(|attribute| is_not_null(attribute) && may_be_violated)
            .map(|attribute| {
                let statement = format!(
                    "ALTER TABLE {name} ALTER {} SET NOT NULL",
                    identifier(&attribute.name)
                );
                ignoring_error("not_null_violation", &statement)
            });
        let if_not_exists = if options.is_one_of_many { " IF NOT EXISTS" } else { "" };
        let creation = format!(
            "{}CREATE TABLE{if_not_exists} {name} ({}\n);\n",
            script.text,
            columns.join(",")
        );
        let (preamble, ending) = match options.is_data_only {
            true => frame("", "", options.is_one_of_many),
            false => frame(&creation, &constraints.collect::<String>(), options.is_one_of_many),
        };
        let names = names.map_or(String::new(), |names| format!(" ({names})"));
        Self {
            preamble,
            copy: format!("COPY {name}{names} FROM stdin;\n"),
            ending: format!("\\.\n{ending}"),
        }
    }
}

/// A DO block that runs `statement`, and ignores the error that is named `condition`.
fn ignoring_error(condition: &str, statement: &str) -> String {
    format!(
        "DO {};\n",
        literal(&format!("BEGIN {statement}; EXCEPTION WHEN {condition} THEN NULL; END"))
    )
}
