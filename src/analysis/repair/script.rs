//! `after-repair.sql`: what only a server can do to the copy.

use std::{collections::BTreeMap, fmt::Write};

use super::{
    catalog_rows::{CatalogTable, NamedValues},
    open_catalogs::OpenCatalogs,
    relations::{AUTHID, BOOTSTRAP_SUPERUSER},
    state::{DatabaseTasks, Repair},
};
use crate::{
    base::types::{Oid, Quoted, printable},
    cluster::{Catalog, Relation, RelationKind},
};

/// The name of the script in the copy.
pub const SCRIPT_FILE: &str = "after-repair.sql";

const OPENING: &str = "\
-- Written by pgstrata repair. Start a server on this data directory, and run this file with psql -f as a superuser.
-- It rebuilds indexes, and lists the rows that break a constraint. After you have corrected those rows, run it again.
\\set ON_ERROR_STOP on
\\set QUIET on
\\set AUTOCOMMIT on
";

/// A role's or a database's own settings and event triggers must not get in the way.
const SETTINGS: &str = "SET default_transaction_read_only = off;\nSET statement_timeout = 0;\nSET row_security = off;\nSET session_replication_role = replica;\nSET client_min_messages = warning;\n";

const HELPERS: &str = include_str!("after_repair.sql");

impl Repair<'_> {
    /// What the script must do in the database of `relation`. `None` for a shared catalog.
    pub(super) fn tasks_of(&mut self, relation: &Relation) -> Option<&mut DatabaseTasks> {
        let tasks = self.tasks.entry(relation.database_oid?).or_default();
        tasks.name = relation.identity.database.clone().or(tasks.name.take());
        Some(tasks)
    }

    /// Makes the script check the foreign keys from and to a table that has lost something.
    pub(super) fn check_constraints_of(&mut self, table: &Relation) {
        let entry = table
            .identity
            .oid
            .filter(|_| !table.is_system() && table.kind != Some(RelationKind::Toast));
        if let Some((oid, tasks)) = entry.and_then(|oid| Some((oid, self.tasks_of(table)?))) {
            tasks.tables.insert(oid, table.label());
        }
    }

    /// For a copy that may have lost changes anywhere: makes the script check every foreign key and every sequence.
    pub(super) fn check_all_constraints(&mut self, catalogs: &OpenCatalogs) {
        for (relation, _) in catalogs.stored().filter(|(relation, _)| !relation.is_system()) {
            let (Some(oid), Some(tasks)) = (relation.identity.oid, self.tasks_of(relation)) else {
                continue;
            };
            tasks.checks_all_tables = true;
            if relation.kind == Some(RelationKind::Sequence) {
                tasks.old_sequences.insert(oid, relation.label());
            }
        }
    }

    /// Finds a database and a superuser with which the script can be started.
    pub(super) fn find_login(&mut self, catalogs: &OpenCatalogs) {
        let rows_of = |oid| catalogs.catalog(None, oid).map(CatalogTable::rows).unwrap_or_default();
        let name_of =
            |row: &NamedValues, column| String::from_utf8_lossy(row.name(column)).into_owned();
        let is_usable = |row: &&NamedValues| {
            row.bytes("datallowconn") == Some(&[1])
                && !row
                    .oid("oid")
                    .and_then(|oid| self.tasks.get(&oid))
                    .is_some_and(|tasks| tasks.is_lost)
        };
        let (databases, roles) = (rows_of(Catalog::DATABASE.oid), rows_of(AUTHID));
        let database = databases
            .iter()
            .filter(is_usable)
            .min_by_key(|row| row.oid("oid"))
            .map(|row| name_of(row, "datname"));
        let role = roles
            .iter()
            .find(|row| row.word("oid") == Some(BOOTSTRAP_SUPERUSER))
            .map(|row| name_of(row, "rolname"));
        self.login = database.zip(role);
    }

    /// Adds the script to the copy, unless there is nothing to do.
    pub(super) fn write_script(&self) {
        let parts: String =
            self.tasks.iter().map(|(&oid, tasks)| for_database(oid, tasks)).collect();
        if !parts.is_empty() {
            self.copy.files.write(SCRIPT_FILE, format!("{OPENING}{parts}").as_bytes());
        }
    }
}

/// Each OID on a line of its own, with its name in a comment.
fn oid_array(named: &BTreeMap<Oid, String>) -> String {
    let lines = named.iter().enumerate().map(|(nth, (oid, name))| {
        format!(
            "    {oid}{} -- {}\n",
            if nth + 1 < named.len() { "," } else { "" },
            printable(name)
        )
    });
    format!("ARRAY[\n{}]::oid[]", lines.collect::<String>())
}

fn for_database(oid: Oid, tasks: &DatabaseTasks) -> String {
    let DatabaseTasks { name, indexes, tables, sequences, old_sequences, nullable_columns, .. } =
        tasks;
    let heading = format!(
        "\n-- Database {}\n",
        name.as_deref().map_or(oid.to_string(), |name| Quoted(name).to_string())
    );
    if tasks.is_lost {
        let drop = format!(
            "SELECT format('ALTER DATABASE %I IS_TEMPLATE false', datname), format('DROP DATABASE %I', datname)\nFROM pg_database WHERE oid = {oid} \\gexec\n"
        );
        return name.as_ref().map_or(String::new(), |_| format!("{heading}{SETTINGS}{drop}"));
    }
    let mut sql = String::new();
    let mut add =
        |is_needed: bool, statement: String| is_needed.then(|| writeln!(sql, "{statement}"));
    // Each statement of \gexec is a transaction of its own, and prints nothing.
    let each = |call: &str, named| {
        format!(
            "SELECT format('DO $$BEGIN PERFORM pg_temp.{call}; END$$', o) FROM unnest({}) o \\gexec",
            oid_array(named)
        )
    };
    add(!indexes.is_empty(), each("rebuild(%s)", indexes));
    for (table, attnum) in nullable_columns {
        add(true, format!("DO $$BEGIN PERFORM pg_temp.allow_nulls({table}, {attnum}); END$$;"));
    }
    add(!sequences.is_empty(), each("advance(%s, true)", sequences));
    add(!old_sequences.is_empty(), each("advance(%s, false)", old_sequences));
    add(
        !tables.is_empty(),
        format!(
            "SELECT format('VACUUM (ANALYZE) %s', o::regclass) FROM unnest({}) o \\gexec",
            oid_array(tables)
        ),
    );
    add(!tables.is_empty(), each("check_values(%s)", tables));
    add(tasks.has_lost_statistics, "ANALYZE;".into());
    let checked = if tasks.checks_all_tables { "NULL".into() } else { oid_array(tables) };
    add(
        tasks.checks_all_tables || !tables.is_empty(),
        format!(
            "DO $pgstrata$BEGIN PERFORM pg_temp.check_foreign_keys({}); END$pgstrata$;",
            checked.replace("$pgstrata$", "$ pgstrata$")
        ),
    );
    if sql.is_empty() {
        return sql;
    }
    let connect = format!(
        "SELECT format('dbname=''%s''', replace(replace(datname, chr(92), repeat(chr(92), 2)), '''', chr(92) || '''')) AS target, datname, datallowconn\n\
         FROM pg_database WHERE oid = {oid} \\gset\n\\if :datallowconn\n\\connect -reuse-previous=on :\"target\"\n"
    );
    let listing = "SELECT count(*) > 0 AS is_broken FROM broken_constraints \\gset\n\\if :is_broken\n\
        SELECT current_database() AS database, * FROM broken_constraints ORDER BY 2, 3;\n\\endif\n\\else\n\
        \\echo Database :datname allows no connections. Allow them, and run this file again.\n\\endif\n";
    format!("{heading}{connect}{SETTINGS}\n{HELPERS}\n{sql}{listing}")
}
