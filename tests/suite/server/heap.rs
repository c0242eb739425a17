//! Heap tables on real servers: running, crashed, recovered, wrapped around and of two segments.

use std::{fs, path::Path};

use serde_json::json;

use super::assert_equals_pgstattuple;
use crate::{
    fixture::Fixture,
    oracle,
    run::{find, json_on, list, number, on, text},
    support::{
        capture::{HEAP, sql},
        control::Counter,
        script::Sessions,
        server::{Installation, Server, hand_over, rows, stdout_of},
    },
};

fn with_heap_workload(installation: &Installation) -> (Server, Sessions) {
    println!("PostgreSQL {}", installation.version);
    let server = Server::started(installation, true);
    fs::create_dir(server.home().join("tablespace")).unwrap();
    hand_over(&server.home().join("tablespace"));
    let sessions = Sessions::run(&server, &(sql("heap") + "CHECKPOINT;"));
    (server, sessions)
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_fresh_fixture_equals_its_servers_answers() {
    for installation in Installation::all() {
        let fixture = Fixture::capture(&HEAP, &installation);
        oracle::bloat_equals_pgstattuple(&fixture);
        oracle::pages_equal_pageinspect(&fixture);
        oracle::states_agree_with_a_fresh_snapshot(&fixture);
        oracle::maps_equal_the_servers(&fixture);
        oracle::ls_equals_pg_class(&fixture, "lab");
        oracle::cluster_equals_pg_controldata(&fixture);
        oracle::info_equals_the_shared_catalogs(&fixture);
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn running_then_crashed_then_recovered() {
    for installation in Installation::all() {
        let (mut server, sessions) = with_heap_workload(&installation);
        let running = json_on(server.pgdata(), &["bloat"]).ok();
        assert_eq!(running.record("cluster")["activity"], "running");
        assert_eq!(running.named("table", "scratch")["exact"], false);
        assert_equals_pgstattuple(&running, &mut server.connect("lab"), "unhinted");

        server.stop("immediate");
        drop(sessions);
        let crashed = json_on(server.pgdata(), &["bloat"]).ok();
        assert_eq!(crashed.record("cluster")["activity"], "crashed");
        assert_ne!(
            crashed.named("table", "states")["tuple_count"],
            running.named("table", "states")["tuple_count"]
        );
        on(server.pgdata(), &["bloat"]).shows("count as aborted");

        server.start();
        server.stop("fast");
        let stopped = json_on(server.pgdata(), &["bloat"]).ok();
        assert_eq!(stopped.record("cluster")["activity"], "shut_down");
        // The crash left the file of a table whose transaction never committed.
        let orphan = json_on(server.pgdata(), &["ls"]).ok().record("orphan");
        assert_eq!(
            json!([orphan["reason"], orphan["former_name"], orphan["certain"]]),
            json!(["no_relation", "unborn", true])
        );

        server.start();
        for report in [crashed, stopped] {
            assert_equals_pgstattuple(&report, &mut server.connect("lab"), "states");
        }
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn unlogged_tables_and_bloated_catalogs_after_a_shutdown() {
    for installation in Installation::all() {
        let mut server = Server::started(&installation, false);
        let roles = "DO $$ BEGIN FOR i IN 1..300 LOOP
                EXECUTE format('CREATE ROLE r%s; GRANT SELECT ON granted TO r%1$s', i);
            END LOOP; END $$;";
        let churn = "DO $$ BEGIN FOR i IN 1..300 LOOP CREATE TABLE churn (a text); DROP TABLE churn; END LOOP; END $$;";
        Sessions::run(
            &server,
            &format!(
                "CREATE EXTENSION pgstattuple;
                 CREATE UNLOGGED TABLE scratch AS SELECT g FROM generate_series(1, 5000) g;
                 DELETE FROM scratch WHERE g % 3 = 0;
                 CREATE ACCESS METHOD twin TYPE TABLE HANDLER heap_tableam_handler;
                 CREATE TABLE granted USING twin WITH (fillfactor = 55) AS SELECT 1 AS id;
                 {roles}
                 BEGIN;
                 SELECT txid_current();
                 PREPARE TRANSACTION 'keeps dead rows from being pruned';
                 {churn}"
            ),
        );
        server.stop("fast");
        let report = json_on(server.pgdata(), &["bloat", "-d", "postgres"]).ok();
        server.start();
        for name in ["scratch", "pg_type", "pg_attribute", "pg_authid"] {
            assert_equals_pgstattuple(&report, &mut server.connect("postgres"), name);
        }
        assert!(number(&report.named("table", "pg_attribute")["dead_tuple_count"]) > 3000);
        // Its long list of privileges is stored compressed, ahead of its options.
        let granted = report.named("table", "granted");
        assert_eq!(
            json!([granted["am"], granted["fillfactor"], granted["tuple_count"]]),
            json!(["twin", 55, 1])
        );
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn xids_and_multixacts_that_wrap_around() {
    for installation in Installation::all() {
        println!("PostgreSQL {}", installation.version);
        let mut server = Server::started(&installation, false);
        Sessions::run(&server, "CREATE EXTENSION pgstattuple;\nCREATE TABLE t (id int, n int);");
        stdout_of(server.command("vacuumdb").args(["--all", "--freeze"]));
        server.stop("fast");
        // From 19 on, offsets have 64 bits. They then pass 2^32 instead of wrapping around.
        let mut counters = vec![
            (Counter::NextXid, 4_294_967_280),
            (Counter::Multixact, 4_294_967_290),
            (Counter::NextMultiOffset, 4_294_967_285),
        ];
        counters.extend((installation.major >= 13).then_some((Counter::OldestXid, 4_294_967_280)));
        server.set_counters(&counters);
        let [offsets, members] = match installation.major {
            ..19 => ["pg_multixact/offsets/FFFF", "pg_multixact/members/14078"],
            _ => ["pg_multixact/offsets/1FFFF", "pg_multixact/members/000000000014078"],
        };
        for segment in ["pg_xact/0FFF", offsets, members] {
            fs::write(server.pgdata().join(segment), vec![0; 32 * 8192]).unwrap();
            hand_over(&server.pgdata().join(segment));
        }
        server.start();

        let mut script = String::from(
            "-- session main\nINSERT INTO t SELECT g, 0 FROM generate_series(1, 40) g;\n",
        );
        script += "-- session locker\nBEGIN;\nSELECT FROM t FOR KEY SHARE;\n-- session main\n";
        for row in 1..=30 {
            let end = if row % 3 == 0 { "ROLLBACK" } else { "COMMIT" };
            script += &format!("BEGIN;\nUPDATE t SET n = 1 WHERE ctid = '(0,{row})';\n{end};\n");
        }
        let _sessions = Sessions::run(
            &server,
            &(script + "BEGIN;\nINSERT INTO t VALUES (0, 0);\n-- session other\nCHECKPOINT;"),
        );

        let report = json_on(server.pgdata(), &["bloat", "t"]).ok();
        let cluster = report.record("cluster");
        assert!(
            cluster["next_xid_epoch"] == 1 && number(&cluster["next_multixact_id"]) < 100,
            "{cluster}"
        );
        assert_equals_pgstattuple(&report, &mut server.connect("postgres"), "t");
        assert_eq!(report.named("table", "t")["dead_tuple_count"], 30);

        // `check` knows which files a server needs for these ids.
        let missing = || {
            let findings = json_on(server.pgdata(), &["check"]).records("finding");
            let paths = findings.iter().filter_map(|finding| finding["path"].as_str());
            paths.filter(|path| path.contains("pg_multixact")).map(String::from).collect::<Vec<_>>()
        };
        assert_eq!(missing(), [""; 0]);
        fs::remove_file(server.pgdata().join(members)).unwrap();
        assert_eq!(missing(), [server.pgdata().join(members).display().to_string()]);
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_table_of_two_segments() {
    let server = Server::started(&Installation::newest(), true);
    Sessions::run(
        &server,
        "CREATE EXTENSION pgstattuple;
         CREATE EXTENSION pageinspect;
         CREATE EXTENSION pg_freespacemap;
         CREATE EXTENSION pg_visibility;
         CREATE TABLE big (id int, filler text) WITH (fillfactor = 10);
         INSERT INTO big SELECT g, repeat('x', 500) FROM generate_series(1, 135000) g;
         VACUUM big;
         DELETE FROM big WHERE id % 1000 = 0;
         CHECKPOINT;",
    );
    let (client, pgdata) = (&mut server.connect("postgres"), server.pgdata());
    let report = json_on(&pgdata, &["bloat", "big"]).ok();
    let pages = json_on(&pgdata, &["page", "big", "-b", "131071-131072"]).ok().records("page");
    let theirs = &rows(
        client,
        "SELECT page_checksum(get_raw_page('big', 131072), 131072), all_visible,
                (SELECT sum(avail) FROM pg_freespace('big')) AS recorded
         FROM pg_visibility_map_summary('big')",
    )[0];
    assert_equals_pgstattuple(&report, client, "big");
    let table = report.named("table", "big");
    assert_eq!(table["free_space_map"]["recorded"], theirs["recorded"]);
    assert_eq!(table["visibility_map"]["all_visible"], theirs["all_visible"]);
    assert_eq!(
        json!([pages[1]["header"]["checksum"], pages[1]["items"][0]["t_ctid"]]),
        json!([theirs["page_checksum"], "(131072,1)"])
    );

    let second = text(&pages[1]["path"]);
    assert_eq!(Path::new(second).extension().unwrap(), "1");
    let files = json_on(&pgdata, &["ls", "big"]).record("relation");
    assert_eq!(find(list(&files["files"]), "path", second)["size"], (135_000 - 131_072) * 8192);
}
