//! What all the steps of a restore plan share: the statements so far, and which objects they make.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use super::records::{CatalogRecord, CatalogRecords};
use crate::{
    base::types::{
        Oid, Quoted,
        sql::{identifier, literal, qualified},
    },
    cluster::{Database, Relation},
    datum::{Printer, Type},
};

/// How the restore script loads a table's file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LoadMode {
    /// Into the table that the script has made, or that the user has.
    Rows,
    /// In place of the rows that the table's extension has put there.
    ReplacingRows,
    /// The file makes its own table, because the catalogs do not describe what the file holds.
    WithOwnTable,
    NotLoaded,
}

/// Something that the database had, and that the restore script does not make.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct OmittedObject {
    /// What it is, in the plural, such as "views".
    pub kind: &'static str,
    pub name: String,
}

/// The statements of one database's restore script, in order.
#[derive(Default)]
pub struct RestorePlan {
    pub before_data: Vec<String>,
    /// They may call any function, so they follow all of `before_data`.
    pub defaults: Vec<String>,
    pub tables: Vec<(Arc<Relation>, LoadMode)>,
    /// `pg_largeobject_metadata` and `pg_largeobject`, if there are large objects to export.
    pub large_objects: Option<[Arc<Relation>; 2]>,
    /// Each has the statement to run in its place if the rows do not allow it.
    pub after_data: Vec<(String, Option<String>)>,
    pub omissions: BTreeSet<OmittedObject>,
}

impl RestorePlan {
    /// Whether the database has nothing of a user's.
    pub fn is_empty(&self) -> bool {
        self.before_data.is_empty()
            && self.tables.is_empty()
            && self.after_data.is_empty()
            && self.large_objects.is_none()
            && self.omissions.is_empty()
    }
}

/// A catalog's name, and the OID of an object in it.
pub(super) type ObjectId = (&'static str, Oid);

/// Writes the statements for one database.
pub(super) struct Restorer<'a> {
    pub database: &'a Database,
    pub records: &'a CatalogRecords,
    pub types: HashMap<Oid, Arc<Type>>,
    pub printer: Printer,
    /// Whether NOT NULL can hold from the start. It cannot if damaged values are exported as NULL.
    pub keeps_not_null: bool,
    /// The types that a column or a domain has.
    pub used_types: HashSet<Oid>,
    /// Whether virtual generated columns become columns of NULLs, in place of being left out.
    pub keeps_virtual_columns: bool,
    /// Whether the script has an object, for each object that has been asked for.
    pub is_made: HashMap<ObjectId, bool>,
    /// The relations that the script makes, in order.
    pub tables: Vec<Oid>,
    pub sequences: Vec<Oid>,
    pub plan: RestorePlan,
}

/// The columns with an object's name and with its schema. `None` if the catalog's objects have no schema.
fn name_columns(catalog: &str) -> Option<[String; 2]> {
    let prefix = match catalog {
        "pg_class" => "rel",
        "pg_collation" => "coll",
        "pg_opclass" => "opc",
        "pg_operator" => "opr",
        "pg_opfamily" => "opf",
        "pg_ts_config" => "cfg",
        "pg_ts_dict" => "dict",
        "pg_ts_parser" => "prs",
        "pg_ts_template" => "tmpl",
        "pg_conversion" => "con",
        "pg_proc" => "pro",
        "pg_type" => "typ",
        _ => return None,
    };
    Some(["name", "namespace"].map(|suffix| format!("{prefix}{suffix}")))
}

impl<'a> Restorer<'a> {
    /// An object's schema and name.
    pub fn name_parts(&self, (catalog, oid): ObjectId) -> Option<(&'a str, &'a str)> {
        let (record, [name, namespace]) = (self.records.one(catalog, oid)?, name_columns(catalog)?);
        Some((
            self.records.one("pg_namespace", record.oid(&namespace))?.text("nspname"),
            record.text(&name),
        ))
    }

    /// An object's name in SQL.
    pub fn sql_name(&self, object: ObjectId) -> Option<String> {
        self.name_parts(object).map(|(schema, name)| qualified(Some(schema), name))
    }

    /// An object's name for people.
    pub fn label(&self, object: ObjectId) -> String {
        let label = |(schema, name)| format!("{}.{}", Quoted(schema), Quoted(name));
        self.name_parts(object).map_or_else(|| format!("OID {}", object.1), label)
    }

    /// Lists something as not included.
    pub fn omit(&mut self, kind: &'static str, name: String) {
        self.plan.omissions.insert(OmittedObject { kind, name });
    }

    /// Lists something of a table or of a type that has a name of its own, as `name on table`.
    pub fn omit_part(&mut self, kind: &'static str, name: &str, owner: ObjectId) {
        self.omit(kind, format!("{} on {}", Quoted(name), self.label(owner)));
    }

    /// Adds a statement that comes before the data.
    pub fn add(&mut self, statement: String) {
        self.plan.before_data.push(statement);
    }

    /// Adds a statement that comes after the data, and that may fail without stopping the script.
    pub fn attempt(&mut self, statement: String) {
        self.plan.after_data.push((statement, None));
    }

    /// Whether `initdb` or a session made the object, so that no script can.
    pub fn is_servers_own(&self, object: ObjectId) -> bool {
        let schema = match object.0 {
            "pg_namespace" => self.records.one(object.0, object.1).map(|row| row.text("nspname")),
            _ => self.name_parts(object).map(|(schema, _)| schema),
        };
        object.1 < Oid::FIRST_NORMAL
            || schema.is_some_and(|name| name.starts_with("pg_") || name == "information_schema")
    }

    /// Makes sure that the script has an object before its next statement, and returns whether it can.
    /// `make` adds the statements for an object of the user's own. It is called at most once.
    pub fn require(
        &mut self,
        object: ObjectId,
        make: impl FnOnce(&mut Self, &'a CatalogRecord) -> Option<()>,
    ) -> Option<()> {
        if !self.is_made.contains_key(&object) {
            // In a damaged catalog, an object may need itself.
            self.is_made.insert(object, false);
            let made = match self.records.extension_of(object) {
                Some(extension) => self.require_extension(extension),
                None if self.is_servers_own(object) => Some(()),
                None => self.records.one(object.0, object.1).and_then(|record| make(self, record)),
            };
            self.is_made.insert(object, made.is_some());
        }
        self.is_made[&object].then_some(())
    }

    /// The name of an object that the script cannot make itself. `None` unless the server or an extension has it.
    pub fn provided(&mut self, object: ObjectId) -> Option<String> {
        self.require_provided(object).and_then(|()| self.sql_name(object))
    }

    /// Like [`Self::provided`], for an object without a schema.
    pub fn require_provided(&mut self, object: ObjectId) -> Option<()> {
        match self.records.extension_of(object) {
            Some(extension) => self.require_extension(extension),
            None => (object.1 < Oid::FIRST_NORMAL).then_some(()),
        }
    }

    /// Makes the schema of an object, and returns the object's name in SQL.
    pub fn name_in_schema(&mut self, object: ObjectId) -> Option<String> {
        let namespace = self.records.one(object.0, object.1)?.oid(&name_columns(object.0)?[1]);
        self.require_schema(namespace).and_then(|()| self.sql_name(object))
    }

    /// Makes a schema.
    pub fn require_schema(&mut self, oid: Oid) -> Option<()> {
        self.require(("pg_namespace", oid), |restorer, schema| {
            let name = identifier(schema.text("nspname"));
            restorer.add(format!("CREATE SCHEMA IF NOT EXISTS {name}"));
            restorer.add_comment(("pg_namespace", oid), &format!("SCHEMA {name}"));
            Some(())
        })
    }

    /// Makes an extension, in the version that the new server has.
    pub fn require_extension(&mut self, oid: Oid) -> Option<()> {
        let object = ("pg_extension", oid);
        if oid < Oid::FIRST_NORMAL || self.is_made.insert(object, true).is_some() {
            return Some(());
        }
        let extension = self.records.one(object.0, oid)?;
        let needs = self
            .records
            .of("pg_depend", oid)
            .iter()
            .filter(|row| row.oid("classid") == row.oid("refclassid"));
        for need in needs.filter(|row| Some(row.oid("classid")) == self.records.oid_of(object.0)) {
            self.require_extension(need.oid("refobjid"));
        }
        let namespace = extension.oid("extnamespace");
        self.require_schema(namespace);
        let (name, schema) = (
            extension.text("extname"),
            self.records.one("pg_namespace", namespace)?.text("nspname"),
        );
        self.add(format!(
            "CREATE EXTENSION IF NOT EXISTS {} SCHEMA {}",
            identifier(name),
            identifier(schema)
        ));
        Some(())
    }

    /// The statement for the comment on an object or on one of its columns. `target` names that in SQL.
    pub fn comment(&self, (catalog, oid): ObjectId, attnum: i32, target: &str) -> Option<String> {
        let key = (self.records.oid_of(catalog)?, attnum);
        let row = self
            .records
            .of("pg_description", oid)
            .iter()
            .find(|row| (row.oid("classoid"), row.number("objsubid")) == key)?;
        Some(format!("COMMENT ON {target} IS {}", literal(row.text("description"))))
    }

    /// Adds the comment on an object that has just been made.
    pub fn add_comment(&mut self, object: ObjectId, target: &str) {
        let comment = self.comment(object, 0, target);
        self.plan.before_data.extend(comment);
    }

    /// The names of a table's columns with these numbers, with commas between them.
    pub fn column_list(&self, table: Oid, attnums: &[i64]) -> Option<String> {
        let name = |&attnum: &i64| {
            self.records.column(table, attnum).map(|column| identifier(column.text("attname")))
        };
        Some(attnums.iter().map(name).collect::<Option<Vec<_>>>()?.join(", "))
    }
}

/// `text` if it is needed, and otherwise nothing.
pub(super) fn clause(is_needed: bool, text: &str) -> &str {
    if is_needed { text } else { "" }
}

/// The options in an array of `name=value`, as SQL wants them. `prefix` comes before each name.
pub(super) fn options(record: &CatalogRecord, column: &str, prefix: &str) -> Vec<String> {
    let option = |text: String| {
        let (name, value) = text.split_once('=')?;
        Some(format!("{prefix}{} = {}", identifier(name), literal(value)))
    };
    record.texts(column).into_iter().filter_map(option).collect()
}

/// `items` in parentheses after `lead`, or nothing if there are no items.
pub(super) fn listed(lead: &str, items: &[String]) -> String {
    if items.is_empty() { String::new() } else { format!("{lead} ({})", items.join(", ")) }
}
