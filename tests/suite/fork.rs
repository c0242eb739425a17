//! Tests on a real zheap server. `tests/run` runs them when `PGSTRATA_ZHEAP_BINDIR` names one.

use std::{collections::BTreeSet, fs};

use serde_json::json;

use crate::{
    indexes::predictions_equal_reindex,
    oracle::assert_accounted,
    run::{Running, json_on, json_through, list, number, served, text},
    server::live,
    support::{
        capture::sql,
        script::Sessions,
        server::{Installation, Server, hand_over, rows, stdout_of},
    },
};

pub fn zheap() -> Installation {
    Installation::zheap().expect("PGSTRATA_ZHEAP_BINDIR is not set")
}

#[track_caller]
fn assert_sees_the_servers_rows(server: &Server, table: &str) {
    let client = &mut server.connect("postgres");
    client.batch_execute("CHECKPOINT").unwrap();
    let mut ours = BTreeSet::new();
    for page in json_on(server.pgdata(), &["page", table]).ok().records("page") {
        let visible = list(&page["items"]).iter().filter(|item| item["visible"] == true);
        ours.extend(visible.map(|item| format!("({},{})", page["block"], item["lp"])));
    }
    let record = json_on(server.pgdata(), &["bloat", table]).ok().named("table", table);
    let theirs: BTreeSet<_> = rows(client, &format!("SELECT ctid FROM {table}"))
        .iter()
        .map(|row| text(&row["ctid"]).to_owned())
        .collect();
    assert_eq!(ours, theirs);
    assert_eq!(json!([record["tuple_count"], record["exact"]]), json!([theirs.len(), true]));
    assert_accounted(&record);
}

macro_rules! scenarios {
    ($($name:ident),+) => {$(
        #[test]
        #[ignore = "needs a zheap server: set PGSTRATA_ZHEAP_BINDIR and use tests/run"]
        fn $name() {
            live::$name(&zheap());
        }
    )+};
}
live::each_scenario!(scenarios);

/// An undo worker may still be in the database when the run ends.
#[test]
#[ignore = "needs a zheap server: set PGSTRATA_ZHEAP_BINDIR and use tests/run"]
fn a_run_that_is_interrupted_in_a_large_transaction_still_drops_its_database() {
    let mut server = Server::init(&zheap(), false);
    server.configure("rollback_overflow_size = 0");
    server.start();
    let script = server.home().join("large.sql");
    fs::write(&script, "BEGIN; UPDATE pgbench_accounts SET bid = 0;\n\\sleep 1 s\nROLLBACK;")
        .unwrap();
    let arguments = ["live", "run", "-s1", "-c1", "--duration=3s", "--json"];
    let run = Running::start(served(&server, "postgres", &arguments).arg("-f").arg(script));
    let outcome =
        run.prints(r#""engine":"zheap""#).prints("sample").prints("sample").interrupt().ends();
    outcome.exits(2).says("stopped before its end");
    assert_eq!(server.value("(SELECT count(*) FROM pg_database)"), "3");
}

#[test]
#[ignore = "needs a zheap server: set PGSTRATA_ZHEAP_BINDIR and use tests/run"]
fn a_zheap_table_and_its_undo_are_read_and_watched_through_the_server() {
    let server = Server::started(&zheap(), true);
    Sessions::run(
        &server,
        "CREATE EXTENSION pageinspect;
         CREATE TABLE t USING zheap AS SELECT generate_series(1, 50000) AS id, 0 AS n;",
    );
    server.wait_for_undo_to_be_discarded();
    let _sessions = Sessions::run(
        &server,
        "-- session snapshot
         BEGIN ISOLATION LEVEL REPEATABLE READ;
         SELECT 1;
         -- session writer
         DELETE FROM t WHERE id % 4 = 0;
         CHECKPOINT;",
    );
    for arguments in [&["undo", "logs"][..], &["rows", "t"]] {
        assert!(
            json_through(&server, "postgres", arguments).ok().stdout
                == json_on(server.pgdata(), arguments).stdout
        );
    }
    for via in ["files", "pageinspect"] {
        let table =
            json_through(&server, "postgres", &["bloat", "t", "--via", via]).ok().record("table");
        assert_eq!(
            (&table["tuple_count"], &table["dead_tuple_count"]),
            (&json!(37_500), &json!(12_500))
        );
    }
    let sample = json_through(&server, "postgres", &["live", "watch", "--duration=100ms"])
        .ok()
        .record("sample");
    let logs = json_on(server.pgdata(), &["undo", "logs"]).records("undo_log");
    assert_eq!(
        number(&sample["undo_len"]),
        logs.iter().map(|log| number(&log["retained_len"])).sum::<u64>()
    );
    assert!(sample["engine"] == "zheap" && number(&sample["dead_len"]) > 0, "{sample}");
}

/// Each session has rows of its own, so that none waits, on pages that all share.
#[test]
#[ignore = "needs a zheap server: set PGSTRATA_ZHEAP_BINDIR and use tests/run"]
fn many_open_transactions_on_shared_pages() {
    const SESSIONS: u32 = 9;
    let server = Server::started(&zheap(), true);
    let mut sessions = Sessions::run(
        &server,
        "CREATE TABLE t (id int, n int, filler text) USING zheap WITH (fillfactor = 70);
         INSERT INTO t SELECT g, 0, repeat('.', 40) FROM generate_series(1, 30000) g;
         -- session snapshot
         BEGIN ISOLATION LEVEL REPEATABLE READ;
         SELECT count(*) FROM t;",
    );
    for round in 0..4 {
        for session in 0..SESSIONS {
            let mine = |every: u32| {
                format!(
                    "id < 900 AND id % {SESSIONS} = {session} AND id / {SESSIONS} % {every} = {round}"
                )
            };
            let end = if round == 0 {
                ""
            } else {
                ["COMMIT;", "ROLLBACK;", "COMMIT;"][(session + round) as usize % 3]
            };
            let script = format!(
                "-- session s{session}\n{end}\nBEGIN;\nUPDATE t SET n = n + 1 WHERE {};\nDELETE FROM t WHERE {};\n\
                 SAVEPOINT a;\nUPDATE t SET n = -1 WHERE {};\nROLLBACK TO a;\nINSERT INTO t VALUES ({session}, 0, 'new');",
                mine(4),
                mine(13),
                mine(7)
            );
            sessions.continue_with(&server, &script);
        }
        assert_sees_the_servers_rows(&server, "t");
    }
    let figures = json_on(server.pgdata(), &["bloat", "t"]).named("table", "t")["zheap"].clone();
    assert!(
        number(&figures["tpd_slots"]["open"]) > 0 && number(&figures["rows_in_undo"]) > 0,
        "{figures}"
    );

    // Every change in a savepoint was rolled back, and no other was unless its transaction aborted.
    let records = json_on(server.pgdata(), &["undo", "dump"]).ok().records("undo_record");
    let updates = records.iter().filter(|record| {
        record["record_type"] == "UNDO_INPLACE_UPDATE" && record["status"] != "aborted"
    });
    let marks: BTreeSet<_> = updates
        .map(|record| (record["payload"]["subxact"].is_number(), record["undone"].as_bool()))
        .collect();
    assert!(marks.is_superset(&[(false, Some(false)), (true, Some(true))].into()), "{marks:?}");
    assert!(marks.is_disjoint(&[(false, Some(true)), (true, Some(false))].into()), "{marks:?}");
}

#[test]
#[ignore = "needs a zheap server: set PGSTRATA_ZHEAP_BINDIR and use tests/run"]
fn a_later_epoch_undo_in_a_tablespace_and_a_clean_shutdown() {
    let mut server = Server::init(&zheap(), false);
    let tablespace = server.home().join("tablespace");
    fs::create_dir(&tablespace).unwrap();
    hand_over(&tablespace);
    stdout_of(server.command("pg_resetwal").args(["--epoch", "3"]).arg(server.pgdata()));
    server.start();
    let sessions = Sessions::run(
        &server,
        "CREATE TABLESPACE far LOCATION ':home/tablespace';
         CREATE TABLE t (id int, n int) USING zheap TABLESPACE far;
         INSERT INTO t SELECT g, 0 FROM generate_series(1, 40000) g;
         -- session writer
         SET undo_tablespaces = far;
         BEGIN;
         UPDATE t SET n = 1;
         DELETE FROM t WHERE id % 3 = 0;
         INSERT INTO t VALUES (0, 0);
         PREPARE TRANSACTION 'kept';",
    );
    assert_sees_the_servers_rows(&server, "t");
    let logs = json_on(server.pgdata(), &["undo", "logs"]).ok().records("undo_log");
    assert!(
        logs.iter().any(|log| log["tablespace"] == "far" && number(&log["segments"]) > 1),
        "{logs:?}"
    );

    drop(sessions);
    server.stop("fast");
    let report = json_on(server.pgdata(), &["bloat", "t"]).ok();
    assert_eq!(report.record("cluster")["activity"], "shut_down");
    assert_eq!(
        json!([
            report.named("table", "t")["tuple_count"],
            report.named("table", "t")["zheap"]["uncommitted_tuple_count"]
        ]),
        json!([40000, 1])
    );
    let page = json_on(server.pgdata(), &["page", "t", "-b", "1"]).ok().record("page");
    assert!(
        list(&page["slots"]).iter().any(|slot| slot["epoch"] == 3 && slot["status"] == "prepared"),
        "{}",
        page["slots"]
    );
}

#[test]
#[ignore = "needs a zheap server: set PGSTRATA_ZHEAP_BINDIR and use tests/run"]
fn indexes_on_zheap_against_a_real_reindex() {
    let server = Server::started(&zheap(), false);
    Sessions::run(
        &server,
        "CREATE TABLE t (id int PRIMARY KEY, few int, label text, n int) USING zheap;
         CREATE INDEX t_hash ON t USING hash (id);
         CREATE INDEX t_pair ON t (few, label);
         INSERT INTO t SELECT g, g % 7, md5(g::text), 0 FROM generate_series(1, 60000) g;
         ANALYZE t;
         UPDATE t SET n = 1 WHERE id % 2 = 0;
         UPDATE t SET few = 9 WHERE id % 5 = 0;
         DELETE FROM t WHERE id % 3 = 0;",
    );
    let client = &mut server.connect("postgres");
    server.wait_for_undo_to_be_discarded();
    client.batch_execute("CHECKPOINT").unwrap();
    let report = json_on(server.pgdata(), &["bloat", "t"]).ok();
    client.batch_execute(&sql("answers/setup")).unwrap();
    // The hash index first, while the table's statistics are those that the report saw.
    let answers =
        rows(client, &sql("answers/reindexed").replace("ORDER BY oid", "ORDER BY am DESC"));
    assert_eq!(answers.len(), 3);
    predictions_equal_reindex(&report, &answers);
}

#[test]
#[ignore = "needs a zheap server: set PGSTRATA_ZHEAP_BINDIR and use tests/run"]
fn vacuum_and_rewrites_are_predicted() {
    crate::server::remedies::predictions_come_true(&zheap(), "zheap");
}

#[test]
#[ignore = "needs a zheap server: set PGSTRATA_ZHEAP_BINDIR and use tests/run"]
fn undo_is_laid_to_its_holder_and_a_what_if_is_a_real_load() {
    let server = Server::started(&zheap(), false);
    let _open = Sessions::run(
        &server,
        "CREATE TABLE h AS SELECT true AS a, g::int8 AS b, nullif(g % 4, 0) AS c, '1 s'::interval AS d, repeat('.', g % 200) AS e FROM generate_series(1, 20000) g;
         CREATE TABLE z USING zheap AS TABLE h;
         BEGIN;
         SELECT txid_current();
         PREPARE TRANSACTION 'holder';",
    );
    let loaded: u64 = server.value("pg_relation_size('z')").parse().unwrap();
    server.wait_for_undo_to_be_discarded();
    Sessions::run(&server, "UPDATE z SET b = 0;\nSELECT pg_sleep(1);\nCHECKPOINT;");
    let report = json_on(server.pgdata(), &["bloat", "h", "z"]).ok();
    assert!(number(&report.named("table", "h")["as_zheap_len"]).abs_diff(loaded) <= 8192);
    assert!(
        text(&crate::server::diagnosis::cause(&report, "z", "undo_retained")["evidence"])
            .contains("'holder'")
    );
    assert_eq!(report.named("blocker", "holder")["verdict"], "proven");
}

#[test]
#[ignore = "needs a zheap server: set PGSTRATA_ZHEAP_BINDIR and use tests/run"]
fn zheap_tables_under_load_raise_no_alarm() {
    let mut server = Server::init(&zheap(), true);
    server.configure("shared_buffers = 2MB\ndefault_table_access_method = zheap");
    server.start();
    stdout_of(server.command("pgbench").args(["--initialize", "postgres"]));
    let mut pgbench = server.command("pgbench");
    let mut load = pgbench.args(["--client=6", "--transactions=3000", "postgres"]).spawn().unwrap();
    let assert_sound = |server: &Server| {
        assert_eq!(json_on(server.pgdata(), &["check"]).ok().finding_codes(), [""; 0]);
    };
    while load.try_wait().unwrap().is_none() {
        server.connect("postgres").batch_execute("CHECKPOINT").unwrap();
        assert_sound(&server);
    }
    server.stop("fast");
    assert_sound(&server);
}
