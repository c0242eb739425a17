//! A server whose files and WAL move while they are read.

use std::{fs, os::unix::fs::FileExt, process::Stdio, thread, time::Duration};

use super::{assert_pgbench_balances, export_with};
use crate::{
    run::{Outcome, Running, json_on, on, served, text},
    support::{
        script::Sessions,
        server::{Installation, Server, stdout_of},
    },
};

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn exports_of_a_busy_server_show_one_moment() {
    const RUNS: usize = 20;
    let mut failures = Vec::new();
    for has_checksums in [false, true] {
        let mut server =
            Server::init_with(&Installation::newest(), has_checksums, &["--wal-segsize=1"]);
        server.configure("shared_buffers = 1MB\nmin_wal_size = 8MB\nmax_wal_size = 24MB");
        server.start();
        stdout_of(server.command("pgbench").args(["--initialize", "--quiet"]));
        let mut command = server.command("pgbench");
        command.args(["--client=2", "--rate=1500", "--time=600"]).stdout(Stdio::null());
        let mut load = command.stderr(Stdio::null()).spawn().unwrap();
        let first_segment = server.value("pg_walfile_name(pg_current_wal_lsn())");
        for run in 0..RUNS {
            let committed: usize =
                server.value("SELECT count(*) FROM pgbench_history").parse().unwrap();
            let (tables, outcome) = export_with(|rows| match run % 5 {
                0 => Outcome::of(&mut served(
                    &server,
                    "postgres",
                    &[rows, &["--via", "files"]].concat(),
                )),
                _ => on(server.pgdata(), rows),
            });
            if outcome.code != Some(0) {
                failures.push(outcome.exits(1).stderr);
                continue;
            }
            assert_pgbench_balances(&tables);
            assert!(tables["postgres.public.pgbench_history"].lines().count() >= committed);
        }
        json_on(server.pgdata(), &["bloat", "public.*"]).ok();
        load.kill().unwrap();
        load.wait().unwrap();
        let is_kept = fs::exists(server.pgdata().join("pg_wal").join(first_segment)).unwrap();
        assert!(!is_kept, "the server recycled no WAL");
    }
    assert!(failures.len() <= 2 * RUNS / 20, "{failures:#?}");
}

/// Starts `rows` of a table that is much larger than a pipe, so that the command soon waits to write.
fn waiting_rows(server: &Server) -> Running {
    let mut command = crate::run::command();
    command.args(["rows", "t", "-j", "1", "-D"]).arg(server.pgdata());
    Running::start(&mut command).prints("1\t")
}

/// Lets `change` run while `rows` waits, and then takes the rest of its output.
fn rows_while(server: &Server, change: &str) -> Outcome {
    let running = waiting_rows(server);
    Sessions::run(server, change);
    running.ends()
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn what_the_server_does_during_an_export_is_taken_back_or_reported() {
    const FILL: &str = "
        DROP TABLE IF EXISTS t;
        CREATE TABLE t AS SELECT g AS id, repeat('x', 900) AS pad FROM generate_series(1, 30000) g;
        VACUUM t;
        CHECKPOINT;";
    for has_checksums in [false, true] {
        let mut server = Server::init(&Installation::newest(), has_checksums);
        // These checkpoints could otherwise recycle WAL within a fraction of a second.
        server.configure(match server.installation.major {
            12 => "wal_keep_segments = 20",
            _ => "wal_keep_size = 320MB",
        });
        server.start();
        Sessions::run(&server, FILL);
        let before = on(server.pgdata(), &["rows", "t"]).ok().stdout;
        let change = "
            UPDATE t SET id = -id WHERE id > 29000;
            DELETE FROM t WHERE id BETWEEN 20000 AND 28000;
            VACUUM (FREEZE, TRUNCATE off) t;
            CHECKPOINT;";
        assert!(rows_while(&server, change).ok().stdout == before);

        // The pages are from before the checkpoint, and only their hint bits would tell of the commit.
        Sessions::run(&server, FILL);
        Sessions::run(
            &server,
            "BEGIN;\nDELETE FROM t WHERE id > 25000;\nPREPARE TRANSACTION 'long';\nCHECKPOINT;",
        );
        let change = "COMMIT PREPARED 'long';\nSELECT count(*) FROM pgstattuple('t');\nCHECKPOINT;";
        Sessions::run(&server, "CREATE EXTENSION pgstattuple;");
        assert!(rows_while(&server, change).ok().stdout == before);

        for change in ["TRUNCATE t;", "DELETE FROM t WHERE id > 20000;\nVACUUM t;"] {
            Sessions::run(&server, FILL);
            rows_while(&server, change)
                .exits(1)
                .says("wal_not_replayed")
                .says("during this command");
        }

        // Without checksums, this VACUUM logs no images, so its records need the pages on disk.
        Sessions::run(&server, &FILL.replace("VACUUM t;", ""));
        Sessions::run(&server, "VACUUM t;\nCREATE TABLE flushes_wal (id int);");
        let emptied = rows_while(&server, "TRUNCATE t;").exits(1).says("during this command");
        assert!(!emptied.stderr.contains("page_not_rebuilt"), "{}", emptied.stderr);
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_truncation_whose_wal_was_recycled_is_not_damage() {
    let server = Server::started(&Installation::newest(), false);
    let fill = "
        CREATE TABLE t AS SELECT g AS id, repeat('x', 900) AS pad FROM generate_series(1, 30000) g;
        CHECKPOINT;
        VACUUM t;
        CREATE TABLE flushes_wal (id int);";
    Sessions::run(&server, fill);
    let truncate = || {
        Sessions::run(&server, "TRUNCATE t;\nSELECT pg_switch_wal();\nCHECKPOINT;");
    };
    let outcome = waiting_rows(&server).paused_for(truncate).ends().exits(1);
    let outcome = outcome.says("the server may have truncated the file");
    assert!(!outcome.stderr.contains("page_not_rebuilt"), "{}", outcome.stderr);
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn pages_that_vacuum_cut_off_before_a_replayed_page_are_not_lost() {
    let server = Server::started(&Installation::newest(), false);
    // The WAL then has the last page of the table, and the last leaf of the index.
    let fill = "
        CREATE TABLE t (id int, pad text);
        INSERT INTO t SELECT g, repeat('x', 900) FROM generate_series(1, 30001) g;
        CREATE INDEX ON t (id);
        VACUUM t;
        CHECKPOINT;
        INSERT INTO t VALUES (30002, repeat('x', 900));";
    Sessions::run(&server, fill);
    let mut command = crate::run::command();
    command.args(["check", "t", "-j", "1", "--max-rate", "20MB", "-D"]).arg(server.pgdata());
    let (rows, check) = (waiting_rows(&server), Running::start(&mut command));
    // `check` prints nothing until it ends. It must raise no alarm, wherever it is paused.
    thread::sleep(Duration::from_millis(1500));
    let vacuum = "DELETE FROM t WHERE id > 25000;\nVACUUM t;\nSELECT pg_switch_wal();\nCHECKPOINT;";
    let mut paused_rows = None;
    let check = check.paused_for(|| {
        paused_rows = Some(rows.paused_for(|| drop(Sessions::run(&server, vacuum))));
    });
    check.ends().ok();
    let rows = paused_rows.unwrap().ends().exits(1).says("during this command");
    assert!(!rows.stderr.contains("has lost"), "{}", rows.stderr);
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_segment_that_is_overwritten_while_it_is_read_is_not_damage() {
    let server = Server::started(&Installation::newest(), false);
    let fill = "CREATE TABLE t (id int);\nINSERT INTO t SELECT generate_series(1, 400000);";
    Sessions::run(&server, fill);
    let first = server.pgdata().join("pg_wal/000000010000000000000001");
    let open_first = fs::File::open(&first).unwrap();
    let last_page = || {
        let mut page = [0; 8192];
        open_first.read_exact_at(&mut page, (16 << 20) - 8192).map(|()| page).unwrap()
    };
    let (before, mut command) = (last_page(), crate::run::command());
    command.args(["wal", "dump", "--json", "-j", "1", "-D"]).arg(server.pgdata());
    let overwrite = || {
        Sessions::run(&server, "SELECT pg_switch_wal();\nCHECKPOINT;");
        Sessions::run(&server, "INSERT INTO t SELECT generate_series(1, 900000);");
        assert!(!first.exists() && last_page() != before, "the server did not reuse the file");
    };
    let outcome = Running::start(&mut command).prints("Heap").paused_for(overwrite).ends();
    let findings = outcome.exits(1).records("finding");
    let [finding] = &findings[..] else { panic!("{findings:?}") };
    assert_eq!(finding["code"], "wal_segment_missing");
    assert!(text(&finding["message"]).contains("was removed by the server"), "{finding}");
    assert!(text(&finding["next_step"]).starts_with("Nothing is damaged"), "{finding}");
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn multixacts_whose_wal_was_overwritten_are_read_from_the_disk() {
    let mut server = Server::init_with(&Installation::newest(), false, &["--wal-segsize=1"]);
    server.configure("min_wal_size = 64MB");
    server.start();
    let fill = "
        CREATE TABLE t AS SELECT g AS id, repeat('x', 900) AS pad FROM generate_series(1, 30000) g;
        CREATE TABLE other (pad text);
        CHECKPOINT;
        BEGIN;
        SELECT count(*) FROM (SELECT FROM t WHERE id = 30000 FOR KEY SHARE) locked;
        SAVEPOINT second_member;
        UPDATE t SET pad = 'updated' WHERE id = 30000;
        COMMIT;";
    Sessions::run(&server, fill);
    // Too many segments for a copy in memory.
    let write = |rows| {
        format!("INSERT INTO other SELECT repeat('x', 900) FROM generate_series(1, {rows});")
    };
    Sessions::run(&server, &write(40_000));
    let before = on(server.pgdata(), &["rows", "t"]).ok().stdout;
    let overwrite = || drop(Sessions::run(&server, &format!("CHECKPOINT;\n{}", write(150_000))));
    let outcome = waiting_rows(&server).paused_for(overwrite).ends();
    assert!(
        outcome.stdout == before && !outcome.stderr.contains("pg_multixact"),
        "{}",
        outcome.stderr
    );
}
