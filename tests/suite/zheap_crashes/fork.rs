//! New crashes and histories on a real zheap server. `tests/run` runs these when `PGSTRATA_ZHEAP_BINDIR`
//! names one.

use std::{collections::BTreeMap, env, fs, process::Stdio};

use super::{
    assert_bloat_counts_each_tables_undo, assert_check_finds_nothing,
    assert_rows_are_the_committed_ones, has_recovered, last_tables, moments, pages,
    recovered_tables,
};
use crate::{
    fixture::Fixture,
    fork::zheap,
    run::{find, json_on, number, on, text},
    server::past::run_script,
    server::repair::verdict::Repaired,
    server::replay::{
        Tables, assert_pgbench_balances, assert_same_tables, copies, export, export_with,
    },
    support::{
        script::Sessions,
        server::{Server, rows, stdout_of},
        zheap_crash::{FIRST_WITHIN_WAL, STORED_CRASH, ZheapCrash},
        zheap_history::ZheapHistory,
    },
};

#[test]
#[ignore = "needs a zheap server: set PGSTRATA_ZHEAP_BINDIR and use tests/run"]
fn seeded_kills() {
    let rounds = env::var("PGSTRATA_TEST_ROUNDS").map_or(5, |rounds| rounds.parse().unwrap());
    let first = env::var("PGSTRATA_TEST_SEED").map_or(0, |seed| seed.parse().unwrap());
    let (mut recoveries, mut dangling, mut unusable) = (BTreeMap::<_, u32>::new(), 0, 0);
    for seed in first..first + rounds {
        let settings = [
            "",
            "wal_compression = on",
            "",
            "rollback_overflow_size = 0",
            "full_page_writes = off",
        ][seed as usize % 5];
        println!("seed {seed}, {settings}");
        let crash = ZheapCrash {
            seed,
            steps: 60 + seed as u32 % 7 * 20,
            load_millis: seed % 3 * 40,
            settings,
        };
        let Some(fixture) = Fixture::crash(&crash, &zheap()) else {
            println!("the running server failed to read its own table");
            unusable += 1;
            continue;
        };
        if has_recovered(&fixture) {
            pages::assert_pages_equal_the_recovered_files(&fixture);
        }
        assert_rows_are_the_committed_ones(&fixture);
        // The running server sometimes frees a line pointer and leaves its index entries.
        match fixture.json(&["check"]).finding_codes() {
            codes
                if !codes.is_empty() && codes.iter().all(|code| code == "index_entry_dangling") =>
            {
                dangling += 1
            }
            _ => assert_check_finds_nothing(&fixture),
        }
        let recovery = match has_recovered(&fixture) {
            true if fixture.answer("recovered").is_null() => "left a table unreadable",
            true if recovered_tables(&fixture) == last_tables(&fixture) => {
                "gave the committed rows"
            }
            true => "gave other rows",
            false => "failed",
        };
        *recoveries.entry(recovery).or_default() += 1;
        println!("the fork's own recovery {recovery}");

        pages::assert_undo_equals_the_original(&fixture);
        assert_bloat_counts_each_tables_undo(&fixture.pgdata());
        moments::assert_moments_forwards(&fixture);
        let inexact = moments::assert_moments_backwards(&fixture);
        println!("not exact without a backup: {inexact:?}");
        // Without images, the WAL lacks the tuples from before its start.
        if !settings.starts_with("full_page") {
            assert!(
                inexact.iter().all(|(nth, name)| *nth < FIRST_WITHIN_WAL || name == "shifting")
            );
            moments::assert_changes_lead_from_moment_to_moment(&fixture, FIRST_WITHIN_WAL);
            moments::assert_histories_have_the_changes(&fixture);
        }
    }
    println!(
        "The fork's own recovery: {recoveries:?}. Clusters with a dangling index entry: {dangling}"
    );
    assert!(dangling + unusable <= 1 + rounds / 5, "{unusable} histories failed before the kill");
}

#[test]
#[ignore = "needs a zheap server: set PGSTRATA_ZHEAP_BINDIR and use tests/run"]
fn a_repaired_crash_has_the_committed_rows() {
    let rounds = env::var("PGSTRATA_TEST_ROUNDS").map_or(3, |rounds| rounds.parse().unwrap());
    let crashes = (0..rounds).map(|seed| ZheapCrash { seed, ..STORED_CRASH });
    let fixtures = crashes.filter_map(|crash| Fixture::crash(&crash, &zheap()));
    let repaired = fixtures.map(|fixture| {
        let mut copy = Repaired::of(&zheap(), &fixture.pgdata(), &[]);
        copy.report = copy.report.ok();
        json_on(copy.server.pgdata(), &["check"]).ok();
        copy.hand_over();
        copy.start();
        assert_same_tables(&copies(&copy.server), &last_tables(&fixture));
        let client = &mut copy.server.connect("postgres");
        for row in rows(client, "SELECT gid FROM pg_prepared_xacts") {
            client.batch_execute(&format!("ROLLBACK PREPARED '{}'", text(&row["gid"]))).unwrap();
        }
        // The view that shows the undo logs is broken in the 13 fork.
        if zheap().major == 12 {
            copy.server.wait_for_undo_to_be_discarded();
        }
        assert_same_tables(&copies(&copy.server), &last_tables(&fixture));

        fs::remove_file(fixture.pgdata().join("global/pg_control")).unwrap();
        fixture.text(&["repair", "--dry-run"]).exits(2).says("zheap cluster with control_damaged");
    });
    assert!(repaired.count() > 0);
}

fn sorted_tables(server: &Server) -> Tables {
    let mut tables = copies(server);
    for rows in tables.values_mut() {
        let mut lines: Vec<_> = rows.split_inclusive('\n').collect();
        lines.sort_unstable();
        *rows = lines.concat();
    }
    tables
}

#[test]
#[ignore = "needs a zheap server: set PGSTRATA_ZHEAP_BINDIR and use tests/run"]
fn a_history_is_undone_and_then_repeated() {
    let server = Server::started(&zheap(), true);
    let mut history = ZheapHistory::begin(&server, 3);
    history.run(200);
    let (start, before) = (server.value("pg_current_wal_insert_lsn()"), sorted_tables(&server));
    history.run(900);
    assert_same_tables(&export(&server.pgdata(), &[]), &copies(&server));
    history.commit_all();
    let after = sorted_tables(&server);
    assert!(before != after);
    let scripts = ["undo-sql", "sql"].map(|format| {
        on(server.pgdata(), &["changes", "--start", &start, "--format", format]).ok().stdout
    });
    for (script, expected) in scripts.iter().zip([before, after]) {
        run_script(&server, "postgres", script).ok();
        assert_same_tables(&sorted_tables(&server), &expected);
    }
}

#[test]
#[ignore = "needs a zheap server: set PGSTRATA_ZHEAP_BINDIR and use tests/run"]
fn exports_of_a_busy_server_show_one_moment() {
    let mut server = Server::init(&zheap(), true);
    server.configure("shared_buffers = 2MB\ndefault_table_access_method = zheap");
    server.start();
    stdout_of(server.command("pgbench").args(["--initialize", "--quiet"]));
    let mut command = server.command("pgbench");
    command.args(["--client=3", "--rate=1000", "--time=600"]).stdout(Stdio::null());
    let mut load = command.stderr(Stdio::null()).spawn().unwrap();
    let mut failures = Vec::new();
    for run in 0..20 {
        if run % 4 == 0 {
            server.connect("postgres").batch_execute("CHECKPOINT").unwrap();
        }
        let (tables, outcome) = export_with(|rows| on(server.pgdata(), rows));
        if outcome.code != Some(0) {
            failures.push(outcome.exits(1).stderr);
            continue;
        }
        assert_pgbench_balances(&tables);
    }
    load.kill().unwrap();
    load.wait().unwrap();
    assert!(failures.len() <= 1, "{failures:#?}");
}

#[test]
#[ignore = "needs a zheap server: set PGSTRATA_ZHEAP_BINDIR and use tests/run"]
fn ending_each_holder_returns_the_undo_that_its_action_says() {
    let server = Server::started(&zheap(), false);
    Sessions::run(
        &server,
        "CREATE TABLE t USING zheap AS SELECT g, 0 AS n, repeat('.', 200) FROM generate_series(1, 20000) g;",
    );
    server.wait_for_undo_to_be_discarded();
    let hold = |name| format!("BEGIN;\nSELECT txid_current();\nPREPARE TRANSACTION '{name}';\n");
    let update = "UPDATE t SET n = n + 1;\n";
    Sessions::run(&server, &[&hold("first"), update, update, &hold("second"), update].concat());
    let undo_len = || {
        number(
            &find(&json_on(server.pgdata(), &["info"]).ok().records("disk"), "part", "undo")["size"],
        )
    };
    let actions = json_on(server.pgdata(), &["bloat"]).ok().records("action");
    let ending: Vec<_> =
        actions.iter().filter(|action| action["returns_by_part"]["undo"].is_number()).collect();
    assert_eq!(ending.len(), 2, "{actions:#?}");
    for (action, name) in ending.iter().zip(["first", "second"]) {
        assert!(
            text(&action["summary"]).starts_with(&format!("End prepared transaction '{name}'")),
            "{action}"
        );
        let before = undo_len();
        server.connect("postgres").batch_execute(&format!("COMMIT PREPARED '{name}'")).unwrap();
        let is_returned = |_| {
            std::thread::sleep(std::time::Duration::from_millis(200));
            before - undo_len() == number(&action["returns_len"])
        };
        assert!((0..100).any(is_returned), "{action}: {before} to {}", undo_len());
    }
}

#[test]
#[ignore = "needs a zheap server: set PGSTRATA_ZHEAP_BINDIR and use tests/run"]
fn a_long_transaction_has_as_much_undo_as_the_server_says() {
    let mut server = Server::started(&zheap(), true);
    Sessions::run(
        &server,
        "CREATE TABLE t USING zheap AS SELECT g, 0 AS n, repeat('.', g % 400) AS filler FROM generate_series(1, 30000) g;
         CREATE TABLE other (n int) USING zheap;",
    );
    server.wait_for_undo_to_be_discarded();
    // The undo from before the checkpoint is on disk, and ends in the middle of a segment.
    let _open = Sessions::run(
        &server,
        "BEGIN;
         UPDATE t SET n = 1 WHERE g % 3 = 0;
         CHECKPOINT;
         UPDATE t SET n = 2;
         INSERT INTO other SELECT generate_series(1, 5000);
         UPDATE t SET filler = filler || filler WHERE g % 5 = 0;
         DELETE FROM t WHERE g % 2 = 0;
         -- session other
         CREATE TABLE flushed ();",
    );
    let logs = "SELECT discard, insert FROM pg_stat_undo_logs WHERE discard <> insert";
    let logs = rows(&mut server.connect("postgres"), logs);
    server.stop("immediate");
    let [discard, insert] =
        ["discard", "insert"].map(|name| u64::from_str_radix(text(&logs[0][name]), 16).unwrap());
    let page_headers = (insert / 8192 - discard / 8192) * 24;
    let counted = assert_bloat_counts_each_tables_undo(&server.pgdata());
    assert_eq!((logs.len(), counted), (1, insert - discard - page_headers));
    assert!(counted > 12 << 20, "{counted}");
}
