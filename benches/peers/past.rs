//! `--at` against point-in-time recovery, and `changes` against logical decoding.

use std::{fs, process::Command, thread, time::Duration};

use crate::{
    data::{self, DEFAULT_SCALE},
    measure::{self, Comparison, Table},
    support::{
        script::Sessions,
        server::{Installation, Server, stdout_of},
        wal::segments,
    },
};

const COPY: &str = "COPY pgbench_accounts TO '/dev/null' (FORMAT csv, HEADER);";
const DECODE: &str =
    "COPY (SELECT * FROM pg_logical_slot_peek_changes('peer', NULL, NULL)) TO '/dev/null';";

/// `scale` sets the size of the WAL. The table has 1 GB.
pub fn run(scale: u32) {
    let mut table = Table::default();
    let mut server = data::tables(DEFAULT_SCALE, "CREATE TABLE small AS SELECT 1;");
    // Only then does the peer have the old values.
    for name in ["accounts", "branches", "tellers", "history"] {
        Sessions::run(&server, &format!("ALTER TABLE pgbench_{name} REPLICA IDENTITY FULL;"));
    }
    server.stop("fast");
    server.configure("wal_level = logical");
    server.start();
    let (backup, start) = (server.home().join("backup"), begin_decoding(&server));
    server.back_up_to(&backup);
    let script = include_str!("wal.sql").replace(":accounts", "1600000");
    let megabytes = scale * 500 / DEFAULT_SCALE;
    Sessions::run(&server, &script.replace(":megabytes", &megabytes.to_string()));
    let target = server.value("pg_current_wal_insert_lsn()");
    Sessions::run(&server, "UPDATE pgbench_accounts SET abalance = 0 WHERE aid < 50000;");
    against_decoding(&mut table, &mut server, &start, &["--json", "--format text"]);

    let (stopped, wal) = (server.home().join("stopped"), server.home().join("stopped/pg_wal"));
    fs::rename(server.pgdata(), &stopped).unwrap();
    let mut recover = || {
        stdout_of(Command::new("cp").arg("-a").arg(&backup).arg(server.pgdata()));
        fs::write(server.pgdata().join("recovery.signal"), "").unwrap();
        server.configure(&format!(
            "restore_command = 'cp {}/%f %p'\nrecovery_target_lsn = '{target}'",
            wal.display()
        ));
        server.start();
        // At its target, the server pauses, and answers queries without a checkpoint.
        while server.value("pg_is_wal_replay_paused()") != "true" {
            thread::sleep(Duration::from_millis(20));
        }
        Sessions::run(&server, COPY);
        server.stop("immediate");
        fs::remove_dir_all(server.pgdata()).unwrap();
    };
    let files: Vec<_> = segments(&wal).iter().map(|name| wal.join(name)).collect();
    let rows = format!("rows pgbench_accounts --format csv --at {target}");
    table.add(Comparison {
        pgdata: &backup,
        arguments: &format!("{rows} --wal {}", wal.display()),
        files: &files,
        peer_name: "copy, recover and COPY",
        peer: &mut recover,
        floor: Some(5.0),
    });
    let alone =
        [rows, format!("rows small --at {target}"), format!("changes --summary --start {start}")];
    let mut lines = Vec::from(alone.map(|job| measure::line_alone(&stopped, &job)));
    drop(server);

    let mut server = Server::keeping_wal(&Installation::newest_full(), 16);
    server.start();
    let rows = 10_000_000 * u64::from(scale) / u64::from(DEFAULT_SCALE);
    Sessions::run(
        &server,
        &format!(
            "CREATE TABLE prices AS SELECT g AS id, g AS price FROM generate_series(1, {rows}) g;\nALTER TABLE prices ADD PRIMARY KEY (id), REPLICA IDENTITY FULL;"
        ),
    );
    let start = begin_decoding(&server);
    Sessions::run(&server, "UPDATE prices SET price = 0;");
    against_decoding(&mut table, &mut server, &start, &["--json"]);
    for job in ["changes --json --start", "changes --format undo-sql --start", "rows prices --at"] {
        lines.push(measure::line_alone(&server.pgdata(), &format!("{job} {start} --memory 64MB")));
    }
    table.print();
    println!("\nWithout a backup. The last three jobs have one UPDATE of {rows} rows.");
    measure::print_table(["Job", "Time", "Peak memory"], lines);
}

/// Removes the earlier WAL, and creates the peer's slot. Returns the LSN at which the changes start.
fn begin_decoding(server: &Server) -> String {
    let first = server.start_segment();
    server.value("pg_create_logical_replication_slot('peer', 'test_decoding')");
    data::keep_segments(server, &first..);
    server.value("pg_current_wal_insert_lsn()")
}

/// Times `changes` with each of `formats` on a running server, and then stops the server.
fn against_decoding(table: &mut Table, server: &mut Server, start: &str, formats: &[&str]) {
    let (last, folder) =
        (server.value("pg_walfile_name(pg_switch_wal())"), server.pgdata().join("pg_wal"));
    let names = segments(&folder).into_iter().filter(|name| *name <= last);
    let files: Vec<_> = names.map(|name| folder.join(name)).collect();
    data::settle();
    for format in formats {
        table.add(Comparison {
            pgdata: &server.pgdata(),
            arguments: &format!("changes {format} --start {start}"),
            files: &files,
            peer_name: "test_decoding",
            peer: &mut || drop(Sessions::run(server, DECODE)),
            floor: Some(3.0),
        });
    }
    server.stop("fast");
    data::settle();
}
