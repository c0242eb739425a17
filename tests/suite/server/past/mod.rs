//! `--at` and `changes`, against what the server showed at the time.

mod busy;
mod changes;
mod ddl;
mod history;
mod mistakes;
mod moments;
mod scripts;
mod targets;

use std::{env, fs, path::Path, process::Command};

use crate::{
    run::Outcome,
    support::{
        capture::copy_out,
        server::{Installation, Server, stdout_of},
    },
    wal::waldump::lsn,
};

/// How many seeded histories each major gets.
fn rounds() -> u64 {
    env::var("PGSTRATA_TEST_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap())
}

/// A server that keeps all its WAL, in segments of 1 MB. Odd majors have checksums.
fn keeping_wal(installation: &Installation, settings: &str) -> Server {
    let mut server =
        Server::init_with(installation, installation.major % 2 == 1, &["--wal-segsize=1"]);
    let keep =
        if installation.major < 13 { "wal_keep_segments = 900" } else { "wal_keep_size = 900MB" };
    server.configure(&format!("{keep}\n{settings}"));
    server.start();
    server
}

/// Starts a new segment with a checkpoint, and returns an LSN in it.
fn start_kept_wal(server: &Server) -> String {
    let first = switch_segment(server);
    execute(server, &["CHECKPOINT"]);
    first
}

/// Starts a new segment, and returns an LSN in it.
fn switch_segment(server: &Server) -> String {
    server.value("pg_switch_wal()");
    server.value("pg_current_wal_insert_lsn()")
}

/// Runs each statement as a transaction of its own.
fn execute(server: &Server, statements: &[&str]) {
    let client = &mut server.connect("postgres");
    statements.iter().for_each(|statement| client.batch_execute(statement).unwrap());
}

/// Runs statements as one transaction, and returns its xid.
fn commit(server: &Server, statements: &str) -> String {
    let client = &mut server.connect("postgres");
    client.batch_execute(&format!("BEGIN; {statements}")).unwrap();
    let xid = client.query_one("SELECT txid_current()::text", &[]).unwrap().get(0);
    client.batch_execute("COMMIT").unwrap();
    xid
}

/// A table's rows in COPY's text format.
fn copy_of(server: &Server, table: &str) -> String {
    copy_out(&mut server.connect("postgres"), &format!("COPY (TABLE {table}) TO STDOUT"))
}

/// Commits a transaction that changes no row, which flushes the WAL. Returns its xid.
fn commit_nothing(server: &Server) -> String {
    commit(server, "SELECT pg_logical_emit_message(true, '', '')")
}

/// Copies a stopped server's files, without the segments before the one that holds `first`.
fn copy_with_wal_from(server: &Server, first: &str) -> tempfile::TempDir {
    let copy = tempfile::tempdir().unwrap();
    stdout_of(Command::new("cp").arg("-a").arg(server.pgdata().join(".")).arg(copy.path()));
    let first = lsn(&first.into());
    let name = format!("00000001{:08X}{:08X}", first >> 32, first as u32 >> 20);
    for file in fs::read_dir(copy.path().join("pg_wal")).unwrap().map(Result::unwrap) {
        if file.file_name().to_str().unwrap() < name.as_str() {
            fs::remove_file(file.path()).unwrap();
        }
    }
    copy
}

fn path_text(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// Gives a script to psql.
pub fn run_script(server: &Server, database: &str, script: &str) -> Outcome {
    let path = server.home().join("script.sql");
    fs::write(&path, script).unwrap();
    Outcome::of(server.command("psql").args(["-X", "-d", database, "-f"]).arg(path))
}

/// The lines of a text in sorted order.
fn sorted(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}
