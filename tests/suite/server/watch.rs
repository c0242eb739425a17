//! `live watch`, against the server's own figures.

use std::{ffi::OsStr, thread};

use serde_json::{Value, json};

use crate::{
    run::{Outcome, Running, find, json_through, number, served},
    support::{
        script::Sessions,
        server::{Installation, Server, rows},
        terminal::Terminal,
    },
};

const TABLES: &str = "
    CREATE EXTENSION pgstattuple;
    CREATE EXTENSION pageinspect;
    CREATE ROLE joe LOGIN;
    CREATE TABLE small AS SELECT generate_series(1, 5000) AS id;
    CREATE TABLE large (id int PRIMARY KEY) PARTITION BY HASH (id);
    CREATE TABLE large_0 PARTITION OF large FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE large_1 PARTITION OF large FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    INSERT INTO large SELECT generate_series(1, 200000);
    ANALYZE;
    -- session report
    SET application_name = 'report';
    BEGIN ISOLATION LEVEL REPEATABLE READ;
    SELECT 1;
    -- session admin
    DELETE FROM small WHERE id % 2 = 0;
    DELETE FROM large WHERE id < 50000 OR id % 7 = 0;
";

fn one_tick(server: &Server, dbname: &str, more: &[&str]) -> Outcome {
    json_through(server, dbname, &[&["live", "watch", "--duration=200ms"], more].concat())
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_small_table_is_measured_exactly_and_a_large_one_from_a_few_pages() {
    for installation in Installation::all() {
        let server = Server::started(&installation, true);
        let _sessions = Sessions::run(&server, TABLES);
        let samples = one_tick(&server, "postgres", &[]).ok().records("sample");
        let [large, small] = samples.try_into().unwrap();
        let theirs = |tables: &str| {
            let query = format!(
                "SELECT sum(table_len) AS len, sum(dead_tuple_len) AS dead, sum(pg_indexes_size(t)) AS indexes
                 FROM unnest('{{{tables}}}'::regclass[]) t, pgstattuple(t)"
            );
            rows(&mut server.connect("postgres"), &query).remove(0)
        };
        let (whole, parts) = (theirs("small"), theirs("large_0,large_1"));
        assert_eq!([&small["table_len"], &small["dead_len"]], [&whole["len"], &whole["dead"]]);
        assert_eq!(
            [&large["table_len"], &large["index_len"], &large["pages_sampled"]],
            [&parts["len"], &parts["indexes"], &json!(128)]
        );
        assert!(
            number(&large["dead_len"]).abs_diff(number(&parts["dead"]))
                < number(&parts["dead"]) / 20,
            "{large} {parts}"
        );
        assert_eq!(
            [&large["horizon_holder"]["application_name"], &large["xid_age"]],
            [&json!("report"), &json!(2)]
        );

        server.connect("postgres").batch_execute("CHECKPOINT").unwrap();
        let from_files = one_tick(&server, "postgres", &["--via=files", "sm*"])
            .ok()
            .says("lag")
            .record("sample");
        assert_eq!(from_files["dead_len"], whole["dead"]);
        let unprivileged = one_tick(&server, "postgres user=joe", &["small"])
            .ok()
            .says("lacks EXECUTE")
            .record("sample");
        assert_eq!(
            [&unprivileged["table_len"], &unprivileged["dead_len"]],
            [&whole["len"], &Value::Null]
        );
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn it_sees_waits_and_wal_and_outlasts_a_lock_and_a_drop() {
    let mut server = Server::started(&Installation::newest(), true);
    let mut sessions = Sessions::run(&server, TABLES);
    one_tick(&server, "postgres", &["absent"]).exits(2).says("absent is not a table in database");
    assert!(
        one_tick(&server, "template1", &[]).ok().says("has no table").record("sample")["name"]
            .is_null()
    );

    let watch = Running::start(&mut served(
        &server,
        "postgres",
        &["live", "watch", "small", "--interval=100ms", "--json"],
    ))
    .prints("sample");
    let before = server.value("pg_current_wal_insert_lsn()");
    sessions.continue_with(&server, "BEGIN;\nLOCK small;\nDELETE FROM large;");
    let written: u64 =
        server.value(&format!("pg_current_wal_insert_lsn() - '{before}'")).parse().unwrap();
    let mut waiter = server.connect("postgres");
    let waiting = thread::spawn(move || waiter.batch_execute("DROP TABLE small").unwrap());
    let watch = watch.prints(r#""relation":"#).prints(r#""table_len":null"#);
    sessions.continue_with(&server, "COMMIT;\n-- session report\nCOMMIT;");
    waiting.join().unwrap();
    let watch = watch.prints(r#""horizon_holder":null"#);
    server.stop("immediate");
    let samples =
        watch.ends().exits(2).says("the connection to the server was lost").records("sample");
    let seen: u64 = samples.iter().map(|sample| number(&sample["wal_bytes"])).sum();
    assert!((written..written + written / 10).contains(&seen), "{seen} of {written}");
    assert_eq!(find(&samples, "xid_age", 0)["name"], "small");
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn it_is_a_dashboard_on_a_terminal_and_lines_elsewhere() {
    let server = Server::started(&Installation::newest(), true);
    let _sessions = Sessions::run(&server, TABLES);
    let lines =
        Running::start(&mut served(&server, "postgres", &["live", "watch", "--interval=50ms"]));
    lines
        .prints("public.small")
        .interrupt()
        .ends()
        .ok()
        .shows("from 'report'")
        .shows("elapsed table dead free");

    let home = server.home().to_str().unwrap();
    let words =
        [env!("CARGO_BIN_EXE_pgstrata"), "live", "watch", "--interval=50ms"].map(OsStr::new);
    let mut terminal = Terminal::start(&words, &[("PGHOST", home), ("PGUSER", "postgres")]);
    terminal.shows("from 'report'").shows("public.large").shows("horizon's age 2").shows("dead ");
    assert_eq!(terminal.send("q").ends(), 0);
}
