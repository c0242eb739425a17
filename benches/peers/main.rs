//! Times pgstrata beside its peers and `cat`, on data that a real server writes. `benches/run` runs it.
//!
//! An argument sets the size in pgbench's scale units: the default of 78 is about 1 GB of table.
//! With `browse` as another, only the browser is measured, on the table as it was loaded. With
//! `driver`, only `live run` is, with `replay` only a crashed cluster, and with `past` only `--at`
//! and `changes`.
//! With `keys`, only text keys under a libc collation are, and with `gin` only GIN indexes.
//! With `zheap`, only the replay of zheap's WAL is, against that of heap's.
//! With `repair`, only that command is, and with `backups` only repositories and `diff`.
//! With `database`, only the export of a whole database is.
//! With `growth`, each job is held against itself on ten times the data.

#[path = "../../tests/support/mod.rs"]
mod support;

mod backups;
mod browse;
mod data;
mod database;
mod driver;
mod gin;
mod growth;
mod measure;
mod past;
mod repair;
mod replay;
mod text_keys;
mod zheap;

use std::{
    env, fs,
    path::PathBuf,
    process::{Command, Stdio},
    thread,
};

use data::{DEFAULT_SCALE, files};
use measure::{Comparison, Table};
use support::{
    script::Sessions,
    server::{Installation, Server, stdout_of},
};

fn main() {
    if env::args().any(|argument| argument == "driver") {
        return driver::run();
    }
    let scale = env::args().find_map(|argument| argument.parse().ok()).unwrap_or(DEFAULT_SCALE);
    if env::args().any(|argument| argument == "growth") {
        return growth::run(scale);
    }
    if env::args().any(|argument| argument == "replay") {
        return replay::run(scale);
    }
    if env::args().any(|argument| argument == "repair") {
        return repair::run(scale);
    }
    if env::args().any(|argument| argument == "backups") {
        return backups::run(scale);
    }
    if env::args().any(|argument| argument == "database") {
        return database::run(scale);
    }
    if env::args().any(|argument| argument == "past") {
        return past::run(scale);
    }
    if env::args().any(|argument| argument == "zheap") {
        return zheap::replay(
            &Installation::zheap().expect("PGSTRATA_ZHEAP_BINDIR is not set"),
            scale,
        );
    }
    if env::args().any(|argument| argument == "keys") {
        return text_keys::run(scale);
    }
    if env::args().any(|argument| argument == "gin") {
        return gin::run(scale);
    }
    let is_only_browser = env::args().any(|argument| argument == "browse");
    let script = if is_only_browser { "CHECKPOINT;" } else { include_str!("bloat.sql") };
    let server = data::tables(scale, script);

    let cores = thread::available_parallelism().unwrap();
    println!(
        "PostgreSQL {}, checksums on, {cores} cores, warm cache.",
        server.installation.version
    );
    let mut client = server.connect("postgres");
    let accounts = files(&server, &mut client, "pgbench_accounts");
    browse::run(&server.pgdata(), measure::megabytes(&accounts));
    if is_only_browser {
        return;
    }
    let mut table = Table::default();
    table.add(Comparison {
        pgdata: &server.pgdata(),
        arguments: "bloat pgbench_accounts --quick --no-indexes",
        files: &accounts,
        peer_name: "pgstattuple",
        peer: &mut || client.batch_execute("SELECT pgstattuple('pgbench_accounts')").unwrap(),
    });
    let primary_key = files(&server, &mut client, "pgbench_accounts_pkey");
    table.add(Comparison {
        pgdata: &server.pgdata(),
        arguments: "bloat pgbench_accounts_pkey --quick",
        files: &primary_key,
        peer_name: "pgstatindex",
        peer: &mut || client.batch_execute("SELECT pgstatindex('pgbench_accounts_pkey')").unwrap(),
    });
    table.add(Comparison {
        pgdata: &server.pgdata(),
        arguments: "bloat pgbench_accounts",
        files: &[&accounts[..], &primary_key].concat(),
        peer_name: "both",
        peer: &mut || {
            client
                .batch_execute(
                    "SELECT pgstattuple('pgbench_accounts'), pgstatindex('pgbench_accounts_pkey')",
                )
                .unwrap()
        },
    });
    table.add(Comparison {
        pgdata: &server.pgdata(),
        arguments: "rows pgbench_accounts --format csv",
        files: &accounts,
        peer_name: "COPY",
        peer: &mut || {
            client
                .batch_execute("COPY pgbench_accounts TO '/dev/null' (FORMAT csv, HEADER)")
                .unwrap()
        },
    });
    table.add(Comparison {
        pgdata: &server.pgdata(),
        arguments: "page pgbench_accounts --json",
        files: &accounts,
        peer_name: "pageinspect to JSON",
        peer: &mut || client.batch_execute(include_str!("pages.sql")).unwrap(),
    });
    drop(client);
    check(&mut table, server, &accounts, &primary_key);
    wal(&mut table, scale);
    table.print();
    text_keys::run(scale);
    gin::run(scale);
    many_tables();
    match Installation::zheap() {
        Some(zheap) => zheap_against_heap(&zheap, scale),
        None => println!("\nzheap is left out: PGSTRATA_ZHEAP_BINDIR names no server."),
    }
}

/// pg_amcheck needs a server, so that runs on, and the others read a copy made while it was stopped.
fn check(table: &mut Table, mut server: Server, accounts: &[PathBuf], primary_key: &[PathBuf]) {
    server.connect("postgres").batch_execute("CREATE EXTENSION amcheck").unwrap();
    server.stop("fast");
    let copy = server.home().join("copy");
    stdout_of(Command::new("cp").arg("-a").arg(server.pgdata()).arg(&copy));
    server.start();
    data::settle();

    let mut every_file = Vec::new();
    let databases = fs::read_dir(copy.join("base")).unwrap().map(|entry| entry.unwrap().path());
    for folder in databases.chain([copy.join("global")]) {
        every_file.extend(fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()));
    }
    let mut pg_checksums = server.command("pg_checksums");
    pg_checksums.arg(&copy);
    table.add(Comparison {
        pgdata: &copy,
        arguments: "check --checksums-only",
        files: &every_file,
        peer_name: "pg_checksums",
        peer: &mut || drop(stdout_of(&mut pg_checksums)),
    });
    let mut pg_amcheck = server.command("pg_amcheck");
    pg_amcheck.args(["--heapallindexed", "--table=pgbench_accounts"]);
    table.add(Comparison {
        pgdata: &copy,
        arguments: "check pgbench_accounts",
        files: &[accounts, primary_key].concat(),
        peer_name: "pg_amcheck --heapallindexed",
        peer: &mut || drop(stdout_of(&mut pg_amcheck)),
    });
}

fn wal(table: &mut Table, scale: u32) {
    let (server, files) = data::wal(scale);
    let jobs = [
        ("wal stats", "pg_waldump --stats"),
        ("wal stats --by record", "pg_waldump --stats=record"),
        ("wal dump", "pg_waldump"),
        ("wal dump --json", "pg_waldump"),
    ];
    for (arguments, peer_name) in jobs {
        let mut peer = server.command("pg_waldump");
        peer.args(peer_name.split(' ').skip(1))
            .args([&files[0], &files[files.len() - 1]])
            .stdout(Stdio::null());
        table.add(Comparison {
            pgdata: &server.pgdata(),
            arguments,
            files: &files,
            peer_name,
            peer: &mut || assert!(peer.status().unwrap().success()),
        });
    }
}

fn many_tables() {
    let mut server = Server::started(&Installation::newest_full(), true);
    Sessions::run(&server, include_str!("tables.sql"));
    server.stop("fast");
    data::settle();
    let jobs = ["info", "bloat t1", "rows t1", "ls", "bloat", "check"];
    println!("\nA cluster of 20,000 tables, each with a primary key and a TOAST table.");
    let lines = jobs.map(|job| measure::line_alone(&server.pgdata(), job));
    measure::print_table(["Job", "Time", "Peak memory"], lines.into());
}

/// The same rows on both engines of one server, once it has discarded its undo.
fn zheap_against_heap(zheap: &Installation, scale: u32) {
    let server = Server::started(zheap, true);
    Sessions::run(&server, &include_str!("zheap.sql").replace(":scale", &scale.to_string()));
    let mut client = server.connect("postgres");
    server.wait_for_undo_to_be_discarded();
    client.batch_execute("CHECKPOINT").unwrap();
    let jobs = ["on_zheap", "on_heap"]
        .map(|table| (format!("bloat {table} --quick"), files(&server, &mut client, table)));
    let [zheap, heap] = measure::seconds_per_gigabyte(&server.pgdata(), jobs);
    println!(
        "\nA zheap scan takes {zheap:.3} s per GB and a heap scan {heap:.3} s: {:.2} times as long.",
        zheap / heap
    );
}
