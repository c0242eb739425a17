//! A database's restore script for psql, and the file with its large objects.

use std::{
    collections::BTreeMap,
    io::{self, Write},
    path::Path,
};

use super::sql::{RESTORE_VARIABLE, SETTINGS, table_literal, table_name};
use crate::{
    analysis::restore::{LoadMode, RestorePlan},
    base::types::{
        printable,
        sql::{block_literal, literal},
    },
    cluster::DatabaseEntry,
};

const HELPERS: &str = include_str!("helpers.sql");
const BEFORE_DATA_ONLY: &str = include_str!("before_data_only.sql");
const AFTER_DATA_ONLY: &str = include_str!("after_data_only.sql");

/// Until the data has been loaded, the script calls no function without naming its schema.
const FOR_NAMES_IN_VALUES: &str = "\
-- A name in a value is as the server printed it with its default search_path.
SET search_path = public;";

/// The temporary tables that take the rows of `pg_largeobject_metadata` and of `pg_largeobject`: the name, the
/// columns in SQL, and the catalog's columns.
pub const LARGE_OBJECT_TABLES: [(&str, &str, &[&str]); 2] = [
    ("pgstrata_objects", "loid oid", &["oid"]),
    ("pgstrata_pages", "loid oid, pageno int4, data bytea", &["loid", "pageno", "data"]),
];

/// Makes the large objects from the rows in those tables.
pub const MAKE_LARGE_OBJECTS: &str = include_str!("large_objects.sql");

/// What to do about the objects that are not included.
pub const OMISSION_ADVICE: &str = "To get all of them, make a copy with `pgstrata repair`, start a server on it, and run pg_dump.";

/// The restore script of one database.
pub struct RestoreScript<'a> {
    pub database: &'a DatabaseEntry,
    pub plan: &'a RestorePlan,
    pub is_data_only: bool,
    /// For each table of the plan, its file and whether that has all the rows. `None` if no file was written.
    pub files: Vec<Option<(&'a Path, bool)>>,
    pub large_objects: Option<&'a Path>,
}

/// For each kind of object that the script does not make, the names.
pub fn omissions_by_kind(plan: &RestorePlan) -> BTreeMap<&'static str, Vec<&str>> {
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    plan.omissions.iter().for_each(|one| kinds.entry(one.kind).or_default().push(&*one.name));
    kinds
}

/// Runs a file that is beside the script. Its name has no quote and no backslash.
fn include(file: &Path) -> String {
    format!("\\ir '{}'\n", file.file_name().unwrap_or_default().display())
}

fn write_list(out: &mut dyn Write, heading: &str, names: &[impl AsRef<str>]) -> io::Result<()> {
    writeln!(out, "--   {heading}:")?;
    names.iter().try_for_each(|name| writeln!(out, "--     {}", printable(name.as_ref())))
}

impl RestoreScript<'_> {
    /// Writes the whole script.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        self.write_heading(out)?;
        write!(out, "\n{SETTINGS}\\set QUIET on\n{HELPERS}\n")?;
        if self.is_data_only {
            writeln!(
                out,
                "BEGIN;\nCREATE TEMPORARY TABLE pgstrata_tables (relation regclass, is_replaced bool) ON COMMIT DROP;"
            )?;
            for (table, mode) in
                self.plan.tables.iter().filter(|(_, mode)| *mode != LoadMode::NotLoaded)
            {
                let (name, is_replaced) =
                    (table_literal(&table.identity), *mode == LoadMode::ReplacingRows);
                writeln!(out, "INSERT INTO pgstrata_tables VALUES ({name}, {is_replaced});")?;
            }
            write!(out, "\n{BEFORE_DATA_ONLY}")?;
        }
        writeln!(out, "{FOR_NAMES_IN_VALUES}")?;
        for statement in self.plan.before_data.iter().chain(&self.plan.defaults) {
            writeln!(out, "{statement};")?;
        }
        self.write_data(out)?;
        for (statement, instead) in &self.plan.after_data {
            let instead = instead
                .as_ref()
                .map_or(String::new(), |other| format!(",\n    {}", block_literal(other)));
            writeln!(out, "CALL pg_temp.attempt({}{instead});", block_literal(statement))?;
        }
        match self.is_data_only {
            true => write!(out, "\n{AFTER_DATA_ONLY}")?,
            false => writeln!(out)?,
        }
        let loaded = self
            .plan
            .tables
            .iter()
            .zip(&self.files)
            .filter(|((_, mode), file)| *mode == LoadMode::Rows && file.is_some());
        loaded.into_iter().try_for_each(|((table, _), _)| {
            writeln!(out, "ANALYZE {};", table_name(&table.identity))
        })
    }

    fn write_heading(&self, out: &mut dyn Write) -> io::Result<()> {
        let target = if self.is_data_only {
            "a database that has the tables, without rows"
        } else {
            "an empty database"
        };
        writeln!(
            out,
            "-- Restores the database {}. Run it with psql -f in {target}.",
            self.database.label()
        )?;
        let locale = self
            .database
            .collation
            .as_ref()
            .map(|collation| format!(" and the locale {}", printable(&collation.locale)));
        let encoding =
            self.database.encoding.and_then(|encoding| encoding.name()).unwrap_or("(unknown)");
        writeln!(
            out,
            "-- The database had the encoding {encoding}{}.",
            locale.unwrap_or_default()
        )?;
        if !self.is_data_only {
            writeln!(
                out,
                "-- Roles are not restored: every object will belong to the role that runs this script."
            )?;
        }
        let lacking = self.plan.tables.iter().zip(&self.files).filter(|((_, mode), file)| {
            *mode != LoadMode::NotLoaded && !file.is_some_and(|(_, is_complete)| is_complete)
        });
        let lacking: Vec<_> = lacking.map(|((table, _), _)| table.label()).collect();
        if !lacking.is_empty() {
            writeln!(out, "--\n-- The export reported errors.")?;
            write_list(out, "tables whose rows may be missing or wrong", &lacking)?;
        }
        if !self.plan.omissions.is_empty() {
            writeln!(out, "--\n-- Not included:")?;
            omissions_by_kind(self.plan)
                .iter()
                .try_for_each(|(kind, names)| write_list(out, kind, names))?;
            writeln!(out, "-- {OMISSION_ADVICE}")?;
        }
        Ok(())
    }

    fn write_data(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "\n\\set {RESTORE_VARIABLE} on")?;
        for ((table, mode), file) in self.plan.tables.iter().zip(&self.files) {
            let Some(load) = file.map(|(path, _)| include(path)) else { continue };
            match mode {
                LoadMode::Rows => write!(out, "{load}")?,
                LoadMode::ReplacingRows => {
                    let (name, text) =
                        (table_name(&table.identity), table_literal(&table.identity));
                    let warning = literal(&format!(
                        "this role may not change {}, so that table keeps the rows that its extension gave it",
                        table.label()
                    ));
                    let warn = block_literal(&format!("BEGIN RAISE WARNING '%', {warning}; END"));
                    writeln!(
                        out,
                        "SELECT pg_catalog.has_table_privilege({text}::pg_catalog.regclass, 'DELETE') AS pgstrata_may_replace \\gset"
                    )?;
                    write!(
                        out,
                        "\\if :pgstrata_may_replace\nDELETE FROM ONLY {name};\n{load}\\else\nDO {warn};\n\\endif\n"
                    )?
                }
                LoadMode::WithOwnTable => {
                    write!(out, "\\unset {RESTORE_VARIABLE}\n{load}\\set {RESTORE_VARIABLE} on\n")?
                }
                LoadMode::NotLoaded => {}
            }
        }
        writeln!(
            out,
            "SET search_path = '';\n{}\\unset {RESTORE_VARIABLE}\n",
            self.large_objects.map(include).unwrap_or_default()
        )
    }
}
