//! `--server` as the input: the same answers as from the directory, or as the server's own.

use std::{ffi::OsStr, fs};

use serde_json::{Value, json};

use super::assert_equals_pgstattuple;
use crate::{
    oracle::{PGSTATTUPLE, assert_all_same, assert_same},
    run::{Outcome, Running, find, json_on, json_through, list, number, served, text},
    support::{
        capture::copy_out,
        script::Sessions,
        server::{Installation, Server, hand_over, rows},
        terminal::Terminal,
    },
};

/// Rows in every state and without hint bits, behind catalogs that have moved.
const SHOP: &str = r#"
    CREATE TABLESPACE fast LOCATION ':home/fast';
    CREATE DATABASE shop;
    -- session main shop
    CREATE EXTENSION pgstattuple;
    CREATE SCHEMA "odd schema";
    CREATE EXTENSION pageinspect SCHEMA "odd schema";
    VACUUM FULL pg_class, pg_database;
    CREATE TABLE "Order Items" (id int PRIMARY KEY, n int, note text) TABLESPACE fast;
    INSERT INTO "Order Items" SELECT g, 0, 'café' FROM generate_series(1, 9000) g;
    UPDATE "Order Items" SET note = (SELECT string_agg(md5(g::text), '') FROM generate_series(1, 300) g) WHERE id = 7;
    DELETE FROM "Order Items" WHERE id % 3 = 0;
    BEGIN;
    INSERT INTO "Order Items" SELECT g, 0, 'never' FROM generate_series(10001, 10100) g;
    ROLLBACK;
    -- session locker shop
    BEGIN;
    SELECT FROM "Order Items" WHERE id < 100 FOR KEY SHARE;
    -- session main
    UPDATE "Order Items" SET n = 1 WHERE id < 50;
    BEGIN;
    DELETE FROM "Order Items" WHERE id BETWEEN 200 AND 300;
    PREPARE TRANSACTION 'order-8841';
"#;

const ITEMS: &str = r#""Order Items""#;

fn shop(installation: &Installation) -> (Server, Sessions) {
    let mut server = Server::init(installation, true);
    server.configure("log_statement = all\nbgwriter_lru_maxpages = 0");
    server.start();
    fs::create_dir(server.home().join("fast")).unwrap();
    hand_over(&server.home().join("fast"));
    let sessions = Sessions::run(&server, SHOP);
    (server, sessions)
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn its_files_give_what_its_directory_does_and_it_is_left_unchanged() {
    for installation in Installation::all() {
        let (server, _sessions) = shop(&installation);
        server.connect("shop").batch_execute("CHECKPOINT").unwrap();
        let (next_xid, end) =
            (server.value("txid_current() + 1"), server.value("pg_current_wal_flush_lsn()"));
        let logged = fs::read_to_string(server.home().join("log")).unwrap().len();
        let jobs = [
            (&["info"][..], "tablespace"),
            (&["ls"], "relation"),
            (&["bloat", ITEMS, "--quick"], "table"),
            (&["bloat", ITEMS], "index"),
            (&["page", ITEMS], "page"),
            (&["rows", ITEMS, "--all"], "row"),
            (&["history", ITEMS, "(0,1)"], "version"),
            (&["wal", "stats", "--end", &end], "wal_group"),
            (&["check"], "summary"),
        ];
        for (arguments, kind) in jobs {
            let theirs = json_on(server.pgdata(), arguments).ok().records(kind);
            let ours = json_through(&server, "postgres", arguments).ok().records(kind);
            assert!(
                !ours.is_empty() && ours == theirs,
                "{arguments:?} on {}",
                installation.version
            );
        }
        let log = fs::read_to_string(server.home().join("log")).unwrap().split_off(logged);
        let statements: Vec<_> =
            log.lines().filter_map(|line| Some(line.split_once("LOG:  statement: ")?.1)).collect();
        let begun = statements.iter().filter(|statement| statement.contains("READ ONLY")).count();
        // A command can end while its thread that follows the WAL is in a transaction.
        for count in [log.matches("LOG:  execute ").count(), statements.len() - begun] {
            assert!((count..=count + jobs.len()).contains(&begun), "{count} for {begun}");
        }
        assert!(begun > 0 && !log.contains("ERROR"), "{log}");
        assert_eq!(server.value("txid_current()"), next_xid);
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn pageinspect_gives_what_the_server_sees_now_with_no_checkpoint() {
    for installation in Installation::all() {
        let (server, _sessions) = shop(&installation);
        let inspect = |arguments: &[&str]| {
            json_through(
                &server,
                "postgres",
                &[arguments, &["-d", "shop", "--via", "pageinspect"]].concat(),
            )
        };
        // Ours first, since the server's reading sets hint bits.
        let (report, exported) =
            (inspect(&["bloat"]).ok(), inspect(&["rows", ITEMS]).ok().records("row"));
        let client = &mut server.connect("shop");
        let theirs = &rows(client, &format!("SELECT * FROM pgstattuple('{ITEMS}')"))[0];
        assert_same(&report.named("table", "Order Items"), theirs, &PGSTATTUPLE, ITEMS);
        assert_equals_pgstattuple(&report, client, "pg_class");
        let values: Vec<_> = exported.iter().map(|row| row["values"].clone()).collect();
        assert!(values == rows(client, &format!("SELECT id::text, n::text, note FROM {ITEMS}")));
        assert_eq!(report.named("blocker", "order-8841")["kind"], "prepared_transaction");
        let page = inspect(&["page", ITEMS, "-b", "0"]).ok().record("page");
        assert!(["valid", "unverified"].map(Value::from).contains(&page["checksum_verdict"]));
        let oid = server.value("(SELECT oid FROM pg_database WHERE datname = 'shop')");
        for conninfo in [server.conninfo("postgres"), server.conninfo("").replace("dbname=", "")] {
            let options = ["--json", "--via=pageinspect", "--server", &conninfo];
            let by_oid = crate::run::pgstrata(["ls", ITEMS, "-d", &oid].iter().chain(&options));
            assert_eq!(by_oid.ok().named("relation", "Order Items")["database"], "shop");
        }

        let (ours, files) =
            (inspect(&["info"]).ok(), json_on(server.pgdata(), &["info"]).record("cluster"));
        let differing = ["path", "via", "read_time", "replay", "wal_range"];
        assert_all_same(&ours.record("cluster"), &files, &differing, "info");
        assert_eq!(ours.record("prepared_transaction")["gid"], "order-8841");
        let summary = inspect(&["check"]).ok().record("summary");
        assert!(
            text(&find(list(&summary["not_checked"]), "check", "checksums")["reason"])
                .contains("not kept up to date")
        );
        assert!(inspect(&["history", ITEMS, "(0,1)"]).ok().records("version").len() == 2);
        inspect(&["wal", "stats"]).exits(2).says("The WAL cannot be read through pageinspect");
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn the_missing_privilege_is_named_and_either_way_in_is_enough() {
    for installation in [Installation::all().remove(0), Installation::newest()] {
        let server = Server::started(&installation, false);
        let admin = &mut server.connect("postgres");
        drop(Sessions::run(
            &server,
            "CREATE ROLE joe LOGIN;\nCREATE TABLE t AS SELECT 42;\nCHECKPOINT;",
        ));
        let as_joe = || json_through(&server, "postgres user=joe", &["bloat", "t"]);
        let listing = || json_through(&server, "postgres user=joe", &["ls", "t"]);
        assert_eq!(as_joe().ok().record("cluster")["via"], "stats");
        let refusal = listing()
            .exits(2)
            .says("role joe lacks EXECUTE on pg_read_binary_file")
            .says("pageinspect is not installed");
        admin.batch_execute("CREATE EXTENSION pageinspect").unwrap();
        listing().exits(2).says("must be superuser");

        // As a hosted service lends it to its administrators.
        let lend = "UPDATE pg_proc SET prosecdef = true WHERE proname = 'get_raw_page'";
        admin.batch_execute(lend).unwrap();
        let report = as_joe().ok();
        assert_eq!(
            (&report.record("cluster")["via"], &report.record("table")["tuple_count"]),
            (&json!("pageinspect"), &json!(1))
        );

        let grants: String = refusal.stderr.lines().filter(|line| line.contains("GRANT")).collect();
        admin.batch_execute(&grants).unwrap();
        assert_eq!(as_joe().ok().record("cluster")["via"], "files");
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn bloat_names_the_session_that_holds_the_rows_and_rules_out_the_others() {
    for installation in Installation::all() {
        let server = Server::started(&installation, false);
        drop(Sessions::run(
            &server,
            "CREATE DATABASE other;\nCREATE TABLE t AS SELECT generate_series(1, 50000) AS id;",
        ));
        let open = |database, name: &str, statement| {
            let mut client = server.connect(database);
            client
                .batch_execute(&format!(
                    "SET application_name = '{name}'; BEGIN ISOLATION LEVEL REPEATABLE READ"
                ))
                .unwrap();
            client.batch_execute(statement).unwrap();
            (client.query_one("SELECT pg_backend_pid()", &[]).unwrap().get::<_, i32>(0), client)
        };
        let (_elsewhere, (pid, _report)) = (
            open("other", "elsewhere", "SELECT 1"),
            open("postgres", "report", "SELECT 'top secret'"),
        );
        drop(Sessions::run(&server, "DELETE FROM t WHERE id % 2 = 0;\nCHECKPOINT;"));
        let _later = open("postgres", "later", "SELECT txid_current()");

        let report = json_through(&server, "postgres", &["bloat", "t"]).ok();
        let blockers = report.records("blocker");
        let verdicts = ["report", "elsewhere", "later"].map(|name| {
            let blocker = find(&blockers, "application_name", name);
            format!("{} {}", text(&blocker["kind"]), text(&blocker["verdict"]))
        });
        assert_eq!(
            verdicts,
            ["snapshot proven", "snapshot ruled_out", "running_transaction ruled_out"]
        );
        assert_eq!(
            (&blockers[0]["pid"], &blockers[0]["state"]),
            (&json!(pid), &json!("idle in transaction"))
        );
        assert!(
            blockers.iter().all(|blocker| blocker["verdict"] != "possible")
                && !report.stdout.contains("secret")
        );

        // The server agrees: VACUUM removes nothing until the advice is taken.
        let admin = &mut server.connect("postgres");
        let dead_after_vacuum = |admin: &mut postgres::Client| {
            ["VACUUM t", "CHECKPOINT"]
                .into_iter()
                .for_each(|statement| admin.batch_execute(statement).unwrap());
            number(&json_on(server.pgdata(), &["bloat", "t"]).record("table")["dead_tuple_count"])
        };
        assert_eq!(dead_after_vacuum(admin), 25_000);
        for statement in list(&blockers[0]["sql"]) {
            admin.batch_execute(super::diagnosis::decided(text(statement))).unwrap();
        }
        while !rows(admin, &format!("SELECT FROM pg_stat_activity WHERE pid = {pid}")).is_empty() {}
        assert_eq!(dead_after_vacuum(admin), 0);
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_locked_table_costs_only_itself() {
    let server = Server::started(&Installation::newest(), false);
    let script = "CREATE EXTENSION pageinspect;\nCREATE TABLE locked AS SELECT 1;\nCREATE TABLE open AS SELECT 1;\nCHECKPOINT;\nBEGIN;\nLOCK locked;";
    let _sessions = Sessions::run(&server, script);
    let report = json_through(&server, "postgres", &["bloat", "--via", "pageinspect"]).exits(2);
    assert_eq!(report.finding_codes(), ["relation_locked"]);
    assert_eq!(
        ["locked", "open"].map(|name| report.named("table", name)["tuple_count"].clone()),
        [Value::Null, json!(1)]
    );
    assert_eq!(
        json_through(&server, "postgres", &["bloat"]).ok().named("table", "locked")["tuple_count"],
        1
    );
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn an_ended_session_is_replaced_and_a_dead_server_is_no_damage() {
    let mut server = Server::started(&Installation::newest(), true);
    drop(Sessions::run(
        &server,
        "CREATE TABLE t AS SELECT generate_series(1, 900000) AS id;\nCHECKPOINT;",
    ));
    // The export waits for its reader, so it is far from done when the first row is read.
    let export = |server: &Server| {
        Running::start(&mut served(server, "postgres", &["rows", "t", "-j2"])).prints("1")
    };
    let (run, admin) = (export(&server), &mut server.connect("postgres"));
    let ended = rows(
        admin,
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'pgstrata'",
    );
    assert!(!ended.is_empty() && run.ends().ok().stdout == copy_out(admin, "COPY t TO STDOUT"));

    let run = export(&server);
    server.stop("immediate");
    let outcome = run.ends().exits(2).says("the connection to the server was lost");
    assert!(
        outcome.stdout.starts_with("1\n2\n") && !outcome.stderr.contains("warning"),
        "{}",
        outcome.stderr
    );
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_standby_is_read_both_ways() {
    let primary = Server::started(&Installation::newest(), true);
    drop(Sessions::run(
        &primary,
        "CREATE EXTENSION pageinspect;\nCREATE UNLOGGED TABLE u AS SELECT 1;\nCREATE TABLE t AS SELECT generate_series(1, 999);",
    ));
    let mut standby = primary.standby(None);
    standby.start();
    for via in ["files", "pageinspect"] {
        let report = json_through(&standby, "postgres", &["bloat", "--via", via]).ok();
        assert_eq!(
            (&report.record("cluster")["activity"], &report.named("table", "t")["tuple_count"]),
            (&json!("standby"), &json!(999))
        );
    }
    assert!(
        number(
            &json_through(&standby, "postgres", &["live", "watch", "t", "--duration=50ms"])
                .ok()
                .record("sample")["table_len"]
        ) > 0
    );
    Outcome::of(&mut served(&standby, "postgres", &["live", "run", "bulk-load"]))
        .exits(2)
        .says("cannot be created")
        .says("a primary");
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn the_browser_follows_a_page_as_the_server_changes_it() {
    let server = Server::started(&Installation::newest(), true);
    let mut sessions =
        Sessions::run(&server, "CREATE EXTENSION pageinspect;\nCREATE TABLE t AS SELECT 1 AS id;");
    let conninfo = server.conninfo("postgres");
    let words = [
        env!("CARGO_BIN_EXE_pgstrata"),
        "browse",
        "t",
        "-b0",
        "--via=pageinspect",
        "--server",
        &conninfo,
    ];
    let mut terminal = Terminal::start(&words.map(OsStr::new), &[]);
    terminal.shows("1  live");
    sessions.continue_with(&server, "DELETE FROM t;");
    terminal.send("r").shows("1  deleted");
    assert_eq!(terminal.send("q").ends(), 0);
}
