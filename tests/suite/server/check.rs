//! `check` beside amcheck, and on clusters that are in use, crashed or backed up under load.

use std::{collections::BTreeSet, fs, path::Path, process::Stdio};

use proptest::{
    prelude::RngExt,
    test_runner::{RngAlgorithm, TestRng},
};
use serde_json::Value;

use crate::{
    check::{
        DAMAGE_CASES,
        editable_cluster::{EditableCluster, PAGE, PD_LOWER, get16, item},
    },
    run::{json_on, json_through, list, number, text},
    support::{
        capture::{CHECK, sql},
        script::Sessions,
        server::{Installation, Server, stdout_of},
    },
};

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn each_kind_of_damage_gives_one_finding_on_every_major() {
    for installation in Installation::all() {
        println!("{}", installation.version);
        let mut server = Server::init(&installation, false);
        drop(CHECK.run(&mut server));
        server.stop("fast");
        let cluster = EditableCluster::new(server.pgdata());
        DAMAGE_CASES.iter().for_each(|case| case(&cluster));
    }
}

#[track_caller]
fn assert_sound(pgdata: &Path) -> Value {
    let report = json_on(pgdata, &["check"]).ok();
    assert_eq!(report.records("finding"), [Value::Null; 0]);
    let summary = report.record("summary");
    assert!(number(&summary["blocks_checked"]) > 2000, "{summary}");
    summary
}

/// Buffers are so few that pages reach the disk all the time, and in any order.
fn no_alarm_under_load(mut server: Server) {
    server.configure("shared_buffers = 1MB\nautovacuum = on\nautovacuum_naptime = 1");
    server.start();
    drop(Sessions::run(&server, &sql("churn")));
    if server.installation.major == 12 {
        // Under this load, 12.3 sometimes loses a GiST entry, and its own index scan misses the row.
        drop(Sessions::run(&server, "DROP INDEX churn_gist;"));
    }
    stdout_of(server.command("pgbench").args(["--initialize", "postgres"]));
    let mut pgbench = server.command("pgbench");
    pgbench.args(["--no-vacuum", "--client=3", "--time=900", "--builtin=tpcb-like@300"]);
    for (name, script) in [
        ("churn@900", "CALL churn();"),
        ("vacuum@2", "VACUUM queue;\nVACUUM FREEZE churn;\nVACUUM pg_class, pg_attribute;"),
        ("checkpoint@1", "CHECKPOINT;"),
    ] {
        fs::write(server.home().join(name.split_once('@').unwrap().0), script).unwrap();
        pgbench.args(["--file", name]);
    }
    let mut load =
        pgbench.arg("postgres").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();

    server.connect("postgres").batch_execute("CREATE EXTENSION pageinspect").unwrap();
    let mut skipped = 0;
    while server.value("txid_current()").parse::<u32>().unwrap() < 12_000 {
        skipped += number(&assert_sound(&server.pgdata())["blocks_skipped"]);
        for via in ["files", "pageinspect"] {
            let report =
                json_through(&server, "postgres", &["check", "-d", "postgres", "--via", via]);
            let codes = report.finding_codes();
            assert!(codes.iter().all(|code| code == "relation_locked"), "{}", report.stdout);
            assert!(number(&report.record("summary")["blocks_checked"]) > 1000, "{report:?}");
        }
        assert!(load.try_wait().unwrap().is_none(), "pgbench has ended");
    }
    assert!(skipped > 0, "the load never got in the way");
    server.back_up_to(&server.home().join("backup"));
    server.stop("immediate");
    load.wait().unwrap();

    // Whatever the load did not touch is still checked.
    for pgdata in [server.home().join("backup"), server.pgdata()] {
        assert_sound(&pgdata);
        let path =
            json_on(&pgdata, &["ls", "resting"]).named("relation", "resting")["path"].clone();
        let (file, original) =
            (pgdata.join(text(&path)), fs::read(pgdata.join(text(&path))).unwrap());
        crate::fixture::overwrite(&file, PAGE as u64, &[0; PAGE]);
        let in_manifest = pgdata.join("backup_manifest").exists().then_some("manifest_mismatch");
        let expected: Vec<_> = in_manifest.into_iter().chain(["page_lost"]).collect();
        assert_eq!(json_on(&pgdata, &["check"]).exits(1).finding_codes(), expected);
        fs::write(file, original).unwrap();
    }
    server.start();
    server.stop("fast");
    assert_eq!(assert_sound(&server.pgdata())["blocks_skipped"], 0);
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_cluster_under_load_raises_no_alarm() {
    for installation in Installation::all() {
        println!("{}", installation.version);
        no_alarm_under_load(Server::init(&installation, installation.major % 2 == 1));
    }
}

/// A dangling link is listed and cannot be opened, like a segment that is recycled in between.
#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_drop_in_a_segment_that_the_server_removes_raises_no_alarm() {
    let server = Server::started(&Installation::newest(), true);
    let script = "CREATE TABLE t (id int PRIMARY KEY);
                  CHECKPOINT;
                  SELECT pg_switch_wal();
                  DROP TABLE t;";
    drop(Sessions::run(&server, script));
    let segment =
        server.pgdata().join("pg_wal").join(server.value("pg_walfile_name(pg_switch_wal())"));
    drop(Sessions::run(&server, "CREATE TABLE later (id int);"));
    fs::remove_file(&segment).unwrap();
    std::os::unix::fs::symlink("gone", &segment).unwrap();

    assert!(number(&assert_sound(&server.pgdata())["blocks_skipped"]) > 0);
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_torn_page_is_excused_only_if_replay_will_mend_it() {
    let mut server = Server::started(&Installation::newest(), true);
    let script = "CREATE TABLE t WITH (fillfactor = 50) AS SELECT generate_series(1, 1000) AS id;
                  VACUUM FREEZE t;
                  CHECKPOINT;
                  UPDATE t SET id = 0 WHERE ctid = '(1,1)';";
    drop(Sessions::run(&server, script));
    let file = server.pgdata().join(server.value("pg_relation_filepath('t')"));
    server.stop("immediate");

    crate::fixture::overwrite(&file, (PAGE + PAGE / 2) as u64, &[0xAB; PAGE / 2]);
    assert_eq!(assert_sound(&server.pgdata())["blocks_skipped"], 0);
    let as_on_disk = json_on(server.pgdata(), &["check", "--no-replay"]).ok();
    assert_eq!(as_on_disk.record("summary")["blocks_skipped"], 1);
    crate::fixture::overwrite(&file, (3 * PAGE + PAGE / 2) as u64, &[0xAB; PAGE / 2]);
    let finding = json_on(server.pgdata(), &["check"]).exits(1).record("finding");
    assert_eq!((text(&finding["code"]), number(&finding["block"])), ("checksum_mismatch", 3));

    server.start();
    assert_eq!(server.value("(SELECT id FROM t WHERE ctid = '(1,2)')"), "115");
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_crash_without_its_last_segment_is_not_taken_for_the_end_of_the_wal() {
    let mut server = Server::keeping_wal(&Installation::newest(), 1);
    server.start();
    let script =
        "CREATE TABLE t (id int); CHECKPOINT; INSERT INTO t SELECT generate_series(1, 40000);";
    drop(Sessions::run(&server, &script.replace("; ", ";\n")));
    let last = server.value("pg_walfile_name(pg_current_wal_insert_lsn())");
    server.stop("immediate");
    let (pgdata, commands) =
        (server.pgdata(), [&["rows", "t"][..], &["check"], &["repair", "--dry-run"]]);
    commands.iter().for_each(|command| drop(json_on(&pgdata, command).ok()));
    fs::remove_file(pgdata.join("pg_wal").join(&last)).unwrap();
    commands.iter().for_each(|command| drop(json_on(&pgdata, command).exits(1).shows(&last)));
}

/// Each expression of `g` makes one column, with an index in each direction.
const ORDERED: [&str; 22] = [
    "(g - 500)::int2",
    "(g - 500)::int8 * 1e12::int8",
    "(g * 4000000::int8)::oid",
    "g % 2 = 0",
    "(g % 250 - 125)::\"char\"",
    "CASE g % 9 WHEN 0 THEN 'NaN' WHEN 1 THEN '-0' WHEN 2 THEN '-Infinity' ELSE tan(g)::float4 END",
    "CASE g % 9 WHEN 0 THEN 'NaN' WHEN 1 THEN 0 ELSE tan(g) ^ 31 END",
    "CASE g % 9 WHEN 0 THEN 'NaN' ELSE round(tan(g)::numeric ^ (g % 8), g % 12) END",
    "(g - 500)::money",
    "date '2000-01-01' + (g - 500) * 9",
    "time '00:00' + g * interval '77 min'",
    "timestamp '2000-01-01' + (g - 500) * interval '9 h'",
    "make_interval(0, g % 5 - 2, 0, g % 61 - 30, g % 49 - 24)",
    "md5(g::text)::uuid",
    "decode(left(md5(g::text), g % 4 * 2), 'hex')",
    "chr(g * 7 + 1) || repeat('é', g % 3)",
    "repeat(g::text, 900)",
    "(chr(g % 40 + 1) || repeat(' ', g % 2) || repeat(chr(9), g % 3))::bpchar",
    "(g % 100)::text::name",
    "left(md5(g::text), 12)::macaddr",
    "format('(%s,%s)', g % 7 * 40000, g)::tid",
    "format('%s/%s', g % 7, g)::pg_lsn",
];

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn keys_are_ordered_as_the_server_orders_them() {
    for installation in Installation::all() {
        let mut server = Server::started(&installation, false);
        let mut script = "CREATE DATABASE lab;\n-- session main lab\n".to_owned();
        for (nth, key) in ORDERED.iter().enumerate() {
            script += &format!(
                "CREATE TABLE t{nth} AS SELECT CASE WHEN g % 50 <> 0 THEN {key} END AS k FROM generate_series(1, 1000) g;
                 CREATE INDEX up{nth} ON t{nth} (k NULLS FIRST);
                 CREATE INDEX down{nth} ON t{nth} (k DESC);
                 INSERT INTO t{nth} TABLE t{nth};\n"
            );
        }
        script +=
            "CREATE TABLE odd AS SELECT inet '10.0.0.0' + g AS k FROM generate_series(1, 9) g;
                   CREATE INDEX odd_k ON odd (k);";
        drop(Sessions::run(&server, &script));
        server.stop("fast");
        let summary =
            json_on(server.pgdata(), &["check", "-d", "lab", "public.*"]).ok().record("summary");
        let unordered = list(&summary["not_checked"])
            .iter()
            .filter(|omission| omission["check"] == "key_order");
        let unordered: Vec<_> =
            unordered.flat_map(|omission| list(&omission["relations"])).collect();
        assert_eq!(unordered, ["lab.public.odd_k"]);
    }
}

/// Many copies of one table, each with one byte changed in a header, a line pointer or an index.
#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn whatever_amcheck_finds_is_found() {
    const COPIES: usize = 600;
    let mut server = Server::started(&Installation::newest(), false);
    let mut script =
        "CREATE DATABASE lab;\n-- session main lab\nCREATE EXTENSION amcheck;\n".to_owned();
    for nth in 0..COPIES {
        script += &format!(
            "CREATE TABLE t{nth} (id int8, n int, note varchar(40)) WITH (fillfactor = 80);
             CREATE INDEX i{nth} ON t{nth} (id);
             INSERT INTO t{nth} SELECT g, 0, nullif(repeat('n', g % 7), '') FROM generate_series(1, 450) g;
             UPDATE t{nth} SET n = 1 WHERE id % 10 = 0;
             VACUUM t{nth};
             UPDATE t{nth} SET n = 2 WHERE id % 15 = 0;
             DELETE FROM t{nth} WHERE id % 31 = 0;\n"
        );
    }
    drop(Sessions::run(&server, &script));
    server.stop("fast");

    let cluster = EditableCluster::new(server.pgdata());
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let mut edits = Vec::new();
    for nth in 0..COPIES {
        let (name, block) = match nth % 3 {
            0 => (format!("i{nth}"), random.random_range(0..4)),
            _ => (format!("t{nth}"), 0),
        };
        cluster.edit_page(&name, block, |page| {
            let (lower, bit) = (usize::from(get16(page, PD_LOWER)), 1 << random.random_range(0..8));
            let lp = random.random_range(1..=(lower - 24) / 4);
            let (part, bytes) = match random.random_range(0..5) {
                0 if name.starts_with('i') => ("special space", &mut page[PAGE - 16..]),
                2.. if name.starts_with('t') || block > 0 => ("item", item(page, lp)),
                _ => ("line pointers", &mut page[24..lower]),
            };
            let offset = random.random_range(0..bytes.len().max(1));
            bytes.get_mut(offset).into_iter().for_each(|byte| *byte ^= bit);
            edits.push(format!(
                "{name}, block {block}, {part} (lp {lp}), byte {offset}, bit {bit:#x}"
            ));
        });
    }
    let findings = cluster.check().exits(1).records("finding");
    let ours: BTreeSet<usize> =
        findings.iter().map(|finding| text(&finding["name"])[1..].parse().unwrap()).collect();

    server.start();
    let client = &mut server.connect("lab");
    let mut missed = Vec::new();
    for (nth, edit) in edits.iter().enumerate() {
        // Only those that we pass, since some damage crashes a server.
        if ours.contains(&nth) {
            continue;
        }
        let query = format!(
            "SELECT bt_index_parent_check('i{nth}', true, true) WHERE NOT EXISTS (SELECT FROM verify_heapam('t{nth}'))"
        );
        match client.query(&query, &[]) {
            Ok(rows) if rows.len() == 1 => {}
            Err(error) if client.is_closed() => panic!("{edit}: {error}\n{}", missed.join("\n")),
            verdict => missed.push(format!("{edit}: {verdict:?}")),
        }
    }
    assert!(missed.is_empty(), "{}", missed.join("\n"));
    assert!(ours.len() > COPIES / 2, "only {} damaged copies were found", ours.len());
}
