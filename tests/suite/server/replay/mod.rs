//! WAL replay, against the server's own recovery.

mod bad_wal;
mod crashes;
mod index_pages;
mod load;
mod running;

use std::{collections::BTreeMap, fs, path::Path};

use crate::{
    run::{Outcome, json_on, text},
    support::{
        capture::copy_out,
        server::{Server, rows},
    },
};

/// The rows of each table in COPY's text format, by `DATABASE.SCHEMA.TABLE`.
pub type Tables = BTreeMap<String, String>;

/// What `rows -o` writes, and how the command ended. `run` gets the command's arguments.
pub fn export_with(run: impl FnOnce(&[&str]) -> Outcome) -> (Tables, Outcome) {
    let folder = tempfile::tempdir().unwrap();
    let outcome = run(&["rows", "-o", folder.path().to_str().unwrap()]);
    let files = fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path());
    let table = |path: std::path::PathBuf| {
        let name = path.file_name()?.to_str()?.strip_suffix(".copy")?.to_owned();
        Some((name, fs::read_to_string(&path).unwrap()))
    };
    (files.filter_map(table).collect(), outcome)
}

/// The tables of a cluster, from an export that must succeed.
#[track_caller]
pub fn export(pgdata: &Path, options: &[&str]) -> Tables {
    let (tables, outcome) = export_with(|rows| crate::run::on(pgdata, &[rows, options].concat()));
    outcome.ok();
    tables
}

/// What the server's COPY gives for every table in a schema `public`.
pub fn copies(server: &Server) -> Tables {
    let mut tables = Tables::new();
    let databases = "SELECT datname FROM pg_database WHERE datallowconn";
    for database in rows(&mut server.connect("postgres"), databases) {
        let database = text(&database["datname"]);
        let client = &mut server.connect(database);
        for table in rows(client, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") {
            let name = text(&table["tablename"]);
            let copy = copy_out(client, &format!("COPY (TABLE {name}) TO STDOUT"));
            tables.insert(format!("{database}.public.{name}"), copy);
        }
    }
    tables
}

#[track_caller]
pub fn assert_same_tables(ours: &Tables, theirs: &Tables) {
    assert!(ours.keys().eq(theirs.keys()), "{:?}, not {:?}", ours.keys(), theirs.keys());
    for ((name, ours), theirs) in ours.iter().zip(theirs.values()) {
        let counts = [ours, theirs].map(|rows| rows.lines().count());
        assert!(ours == theirs, "{name} differs, with {counts:?} rows");
    }
}

/// The sum of a column, counted from 0, of one of pgbench's tables.
pub fn pgbench_sum(tables: &Tables, table: &str, column: usize) -> i64 {
    let rows = tables[&format!("postgres.public.pgbench_{table}")].lines();
    rows.map(|row| row.split('\t').nth(column).unwrap().parse::<i64>().unwrap()).sum()
}

/// The tables of pgbench at scale 1 must be those of one moment.
#[track_caller]
pub fn assert_pgbench_balances(tables: &Tables) {
    let sums = [("accounts", 2), ("branches", 1), ("tellers", 2)];
    assert_eq!(
        sums.map(|(table, column)| pgbench_sum(tables, table, column)),
        [pgbench_sum(tables, "history", 3); 3]
    );
    assert_eq!(tables["postgres.public.pgbench_accounts"].lines().count(), 100_000);
}

/// The `replay` of the `cluster` record.
fn replay_of(pgdata: &Path, options: &[&str]) -> serde_json::Value {
    json_on(pgdata, &[&["info"], options].concat()).record("cluster")["replay"].clone()
}
