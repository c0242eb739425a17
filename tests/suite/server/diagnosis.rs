//! Each cause and each blocker, staged on a real server.

use std::{collections::BTreeMap, fs, thread, time::Duration};

use serde_json::{Value, json};

use crate::{
    run::{Outcome, find, json_on, list, number, on, text},
    support::{
        capture::sql,
        control::Counter,
        script::Sessions,
        server::{Installation, Server, hand_over, rows},
    },
};

const HOSTILE: &str = "<script>alert(\"x\")</script>'\x1b[2J\n\\";

pub fn cause(report: &Outcome, name: &str, code: &str) -> Value {
    let own: Vec<_> =
        report.records("cause").into_iter().filter(|cause| cause["name"] == name).collect();
    find(&own, "code", code).clone()
}

fn follow_advice(server: &Server, cause: &Value) {
    assert!(!list(&cause["sql"]).is_empty(), "{cause}");
    for statement in list(&cause["sql"]).iter().map(text).chain(["CHECKPOINT"]) {
        server.connect("postgres").batch_execute(decided(statement)).unwrap();
    }
}

/// A statement of advice, for a user who has checked and decided to roll back or to drop.
pub fn decided(statement: &str) -> &str {
    match statement.strip_prefix("-- Only if ").and_then(|rest| rest.split_once(": ")) {
        Some((_, guarded)) if !guarded.starts_with("COMMIT") => guarded,
        _ => statement,
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn each_cause_is_named_and_its_remedy_works() {
    for installation in Installation::all() {
        println!("PostgreSQL {}", installation.version);
        let mut server = Server::started(&installation, false);
        let orphan = "-- session crashing\nBEGIN;\nCREATE TABLE unborn AS TABLE source;\n-- session main\nCHECKPOINT;";
        let _open = Sessions::run(&server, &(sql("causes") + orphan));
        let map = server.value("pg_relation_filepath('unmapped')") + "_fsm";
        server.stop("fast");
        drop(_open);
        fs::remove_file(server.pgdata().join(map)).unwrap();
        fs::write(server.pgdata().join("base/1/999999"), vec![0; 1 << 17]).unwrap();

        let report = json_on(server.pgdata(), &["bloat"]).ok();
        let mut codes = BTreeMap::<_, Vec<_>>::new();
        for cause in report.records("cause") {
            codes
                .entry(cause["name"].as_str().unwrap_or("").to_owned())
                .or_default()
                .push(cause["code"].clone());
        }
        assert!(codes["pg_attribute"].contains(&"catalog_bloat".into()));
        codes.retain(|name, _| !name.starts_with("pg_"));
        let expected = json!({
            "": ["orphaned_files"],
            HOSTILE: ["not_vacuumed"],
            "crowded": ["not_vacuumed", "updates_not_hot"],
            "documents": ["not_vacuumed", "toast"],
            "dropped": ["dropped_columns"],
            "indexed_id": ["index_bloat"],
            "padded": ["column_padding"],
            "pruned": ["not_vacuumed"],
            "purged": ["free_space_unused"],
            "rekeyed": ["not_vacuumed", "updates_not_hot"],
            "straggling": ["free_space_unused", "tail_rows"],
            "unmapped": ["free_space_unused", "stale_free_space_map"],
            "unvacuumed": ["not_vacuumed"],
        });
        codes.retain(|name, _| !name.ends_with("_idx"));
        assert_eq!(json!(codes), expected);
        assert!(
            text(&cause(&report, "straggling", "tail_rows")["summary"])
                .contains("because of 3 rows")
        );
        assert!(cause(&report, "rekeyed", "updates_not_hot")["fillfactor"].is_null());
        assert_eq!(find(&report.records("blocker"), "kind", "snapshot")["verdict"], "ruled_out");
        hostile_names_stay_text(&server);

        server.start();
        let cures = [
            (HOSTILE, "not_vacuumed"),
            ("purged", "free_space_unused"),
            ("unmapped", "stale_free_space_map"),
            ("dropped", "dropped_columns"),
            ("indexed_id", "index_bloat"),
        ];
        for (name, code) in cures {
            follow_advice(&server, &cause(&report, name, code));
            let after =
                json_on(server.pgdata(), &["bloat", "-d", "postgres"]).ok().records("cause");
            assert!(
                !after.iter().any(|cause| cause["name"] == name && cause["code"] == code),
                "{name}"
            );
        }

        let client = &mut server.connect("postgres");
        let padding = cause(&report, "padded", "column_padding");
        let order: Vec<_> = list(&padding["column_order"]).iter().map(text).collect();
        client
            .batch_execute(&format!(
                "CREATE TABLE ordered AS SELECT {} FROM padded",
                order.join(", ")
            ))
            .unwrap();
        client.batch_execute("VACUUM FULL padded, ordered").unwrap();
        assert_eq!(
            server.value("pg_relation_size('padded') - pg_relation_size('ordered')"),
            padding["len"].to_string()
        );

        follow_advice(&server, &cause(&report, "crowded", "updates_not_hot"));
        client.batch_execute("CLUSTER crowded USING crowded_id_idx").unwrap();
        let size = server.value("pg_relation_size('crowded')");
        client.batch_execute("UPDATE crowded SET note = note WHERE id % 3 = 0").unwrap();
        assert_eq!(server.value("pg_relation_size('crowded')"), size, "the fillfactor leaves room");
    }
}

fn hostile_names_stay_text(server: &Server) {
    let page = server.home().join("report.html");
    let shown = on(server.pgdata(), &["bloat", "--html", page.to_str().unwrap()]).ok().stdout;
    let metrics = on(server.pgdata(), &["bloat", "--prometheus"]).ok().stdout;
    let page = fs::read_to_string(page).unwrap();
    assert!(![&shown, &metrics, &page].iter().any(|output| output.contains('\x1b')));
    assert!(
        shown.contains("<script>") && page.contains("&lt;script&gt;") && !page.contains("<script")
    );
    assert!(metrics.contains(r#"name="<script>alert(\"x\")</script>'\\u{1b}[2J\\n\\""#));
    assert!(metrics.lines().all(|line| line.starts_with("# ") || line.starts_with("pgstrata_")));
}

/// A standby that reports its snapshot to a slot.
fn standby_of(primary: &Server) -> Server {
    let mut standby = primary.standby(Some("standby"));
    standby.configure("hot_standby_feedback = on\nwal_receiver_status_interval = 1");
    standby.start();
    standby
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn each_blocker_gets_its_verdict() {
    for installation in Installation::all() {
        println!("PostgreSQL {}", installation.version);
        let mut server = Server::init(&installation, false);
        server.configure("wal_level = logical");
        server.start();
        let mut sessions = Sessions::run(
            &server,
            "CREATE DATABASE other;
             CREATE EXTENSION pgstattuple;
             CREATE TABLE t AS SELECT g AS id, repeat('.', 100) AS note FROM generate_series(1, 9000) g;
             CREATE TABLE aside (id int);
             SELECT pg_create_logical_replication_slot('logical', 'pgoutput');
             SELECT pg_create_physical_replication_slot('idle', true);
             DROP TABLE aside;
             CREATE TABLE aside (id int);
             -- session reader postgres
             BEGIN ISOLATION LEVEL REPEATABLE READ;
             SELECT 1;
             -- session main
             DELETE FROM t WHERE id % 9 = 0;
             -- session abroad other
             BEGIN;
             SELECT txid_current();
             PREPARE TRANSACTION 'abroad';
             -- session main
             DELETE FROM t WHERE id % 9 = 1;
             -- session writer postgres
             BEGIN;
             SAVEPOINT s;
             INSERT INTO aside VALUES (1);
             -- session main
             DELETE FROM t WHERE id % 9 = 2;
             BEGIN;
             SELECT txid_current();
             PREPARE TRANSACTION E'it''s \\\\ \\n';
             DELETE FROM t WHERE id % 9 IN (3, 4);
             BEGIN;
             SELECT txid_current();
             PREPARE TRANSACTION 'late';
             CHECKPOINT;",
        );
        let verdicts = |arguments: &[&str]| {
            let blockers = json_on(server.pgdata(), arguments).ok().records("blocker");
            let verdict = |blocker: &Value| {
                let rows = number(&blocker["pinned_len"]) / 129;
                (
                    text(if blocker["name"].is_null() {
                        &blocker["kind"]
                    } else {
                        &blocker["name"]
                    })
                    .to_owned(),
                    json!([blocker["verdict"], rows]),
                )
            };
            assert!(
                blockers.iter().filter(|blocker| blocker["kind"] == "running_transaction").count()
                    <= 1
            );
            Value::Object(blockers.iter().map(verdict).collect())
        };
        assert_eq!(
            verdicts(&["bloat", "t"]),
            json!({
                "running_transaction": ["proven", 3000],
                "it's \\ \n": ["proven", 2000],
                "abroad": ["possible", 4000],
                "snapshot": ["possible", 2000],
                "late": ["ruled_out", 0],
                "logical": ["ruled_out", 0],
                "idle": ["ruled_out", 0],
            })
        );
        assert_eq!(verdicts(&["bloat", "-d", "postgres", "pg_class"])["logical"][0], "proven");
        for blocker in json_on(server.pgdata(), &["bloat", "t"]).records("blocker") {
            if matches!(text(&blocker["kind"]), "snapshot" | "running_transaction") {
                assert!(
                    !rows(&mut server.connect("postgres"), text(&blocker["sql"][0])).is_empty()
                );
            }
        }

        sessions.continue_with(
            &server,
            "-- session reader\nCOMMIT;\n-- session writer\nCOMMIT;\nCHECKPOINT;",
        );
        let report = json_on(server.pgdata(), &["bloat", "t"]).ok();
        let client = &mut server.connect("postgres");
        client.batch_execute("VACUUM t").unwrap();
        let kept =
            &rows(client, "SELECT dead_tuple_len FROM pgstattuple('t')")[0]["dead_tuple_len"];
        let held = cause(&report, "t", "horizon_held");
        // Before 14, a session's own last snapshot counts, and with it the other database.
        assert!(held["len"] == *kept || installation.major < 14, "{held} {kept}");
        follow_advice(&server, &held);
        sessions.continue_with(
            &server,
            "ROLLBACK PREPARED 'late';\n-- session abroad\nROLLBACK PREPARED 'abroad';",
        );

        let mut standby = standby_of(&server);
        while server
            .value("(SELECT xmin IS NULL FROM pg_replication_slots WHERE slot_name = 'standby')")
            == "true"
        {
            thread::sleep(Duration::from_millis(100));
        }
        standby.stop("fast");
        sessions.continue_with(&server, "DELETE FROM t WHERE id % 9 = 5;\nCHECKPOINT;");
        assert_eq!(verdicts(&["bloat", "t"])["standby"], json!(["proven", 1000]));

        let backup = server.home().join("backup");
        server.back_up_to(&backup);
        let slots = find(
            &json_on(backup, &["bloat", "t"]).ok().records("blocker"),
            "kind",
            "replication_slot",
        )
        .clone();
        assert_eq!(json!([slots["name"], slots["verdict"]]), json!([null, "possible"]));
        assert_eq!(rows(client, text(&slots["sql"][0])).len(), 3);

        crate::fixture::flip_bit(&server.pgdata().join("pg_replslot/standby/state"), 88);
        assert_eq!(
            json_on(server.pgdata(), &["bloat", "t"]).exits(1).finding_codes(),
            ["slot_state_damaged"]
        );
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn old_xids_are_named() {
    for installation in Installation::all() {
        let mut server = Server::started(&installation, false);
        server.stop("fast");
        server.set_counters(&[(Counter::NextXid, 1_610_612_736)]);
        fs::write(server.pgdata().join("pg_xact/0600"), [0; 8192]).unwrap();
        hand_over(&server.pgdata().join("pg_xact/0600"));
        let causes = json_on(server.pgdata(), &["bloat", "-d", "postgres"]).ok().records("cause");
        let old = find(&causes, "database", "postgres");
        server.start();
        let age = server
            .value(&format!("(SELECT age(relfrozenxid) FROM pg_class WHERE oid = {})", old["oid"]));
        assert!(
            old["code"] == "xid_age" && text(&old["evidence"]).replace(',', "").contains(&age),
            "{age} {old}"
        );
    }
}
