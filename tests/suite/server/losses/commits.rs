//! Outcomes of transactions when `pg_xact` does not have them, and files that are behind the WAL.

use super::{Loss, Stopped, assert_finds};
use crate::{
    fixture::overwrite,
    run::{Outcome, json_on, on, served},
    support::{
        script::Sessions,
        server::{Installation, Server},
    },
};

const TRANSACTIONS: &str = "
    CREATE TABLE unread_insert (id int);
    CREATE TABLE unread_in_part (id int);
    CREATE TABLE unread_delete AS SELECT generate_series(1, 1000) AS id;
    VACUUM FREEZE;
    INSERT INTO unread_insert SELECT generate_series(1, 1000);
    INSERT INTO unread_in_part SELECT generate_series(1, 1000);
    SELECT FROM unread_in_part WHERE ctid = '(2,1)';
    BEGIN;
    DELETE FROM unread_delete WHERE id <= 300;
    ROLLBACK;
";

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn outcomes_come_from_the_wal_or_from_hints_or_stay_unknown() {
    let all_rows: String = (1..=1000).map(|id| format!("{id}\n")).collect();
    for installation in Installation::all() {
        let cluster = Stopped::after(&installation, TRANSACTIONS);
        for loss in [Loss::Zeroed(0..1), Loss::Removed] {
            println!("{}: {loss:?}", installation.major);
            let _lost = cluster.apply_loss(&cluster.path("pg_xact/0000"), &loss);
            for table in ["unread_insert", "unread_delete"] {
                assert!(cluster.text(&["rows", table]).ok().stdout == all_rows, "{table}");
                assert_eq!(
                    cluster.json(&["bloat", table]).named("table", table)["tuple_count"],
                    1000
                );
            }
            cluster.json(&["check"]).exits(1).run_advice();

            let _no_wal = cluster.apply_loss(&cluster.path("pg_wal"), &Loss::Removed);
            assert!(cluster.text(&["rows", "unread_in_part"]).ok().stdout == all_rows);
            assert_finds(&cluster.json(&["rows", "unread_insert"]), "row_state_unknown");
            let report = cluster.json(&["bloat", "unread_insert"]);
            assert_finds(&report, "row_state_unknown");
            assert_eq!(report.named("table", "unread_insert")["dead_tuple_count"], 0);
            assert!(report.records("cause").is_empty());
            report.run_advice();
        }
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn files_that_are_behind_the_wal_are_an_error_without_replay() {
    for installation in Installation::all() {
        let mut server = Server::started(&installation, false);
        Sessions::run(
            &server,
            "CREATE TABLE quiet AS SELECT generate_series(1, 100) AS id;
             CREATE TABLE updated AS TABLE quiet;
             CREATE TABLE extended AS TABLE quiet;
             CREATE TABLE rewritten AS TABLE quiet;
             CHECKPOINT;
             UPDATE updated SET id = -id;
             INSERT INTO extended SELECT generate_series(1, 1000);
             VACUUM FULL rewritten;
             CREATE TABLE late AS TABLE quiet;
            ",
        );
        let pgdata = server.pgdata();
        let assert_behind = || {
            assert_eq!(
                on(&pgdata, &["rows", "quiet", "--no-replay"]).ok().stdout.lines().count(),
                100
            );
            for (table, count) in [("updated", 100), ("extended", 1100), ("rewritten", 100)] {
                assert_eq!(on(&pgdata, &["rows", table]).ok().stdout.lines().count(), count);
                let report = json_on(&pgdata, &["rows", table, "--no-replay"]);
                assert_finds(&report, "wal_not_replayed");
                report.run_advice();
            }
            on(&pgdata, &["rows", "late", "--no-replay"]).exits(2);
        };
        assert_behind();
        let through = Outcome::of(&mut served(&server, "postgres", &["rows", "extended"]));
        assert_eq!(through.ok().stdout.lines().count(), 1100);
        server.stop("immediate");
        assert_behind();

        server.start();
        server.stop("fast");
        assert_eq!(on(&pgdata, &["rows", "extended"]).ok().stdout.lines().count(), 1100);
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_long_run_of_zeros_is_not_taken_for_a_crash() {
    let busy = "SELECT txid_current();\n".repeat(200);
    let cluster = Stopped::after(&Installation::newest(), &(busy + TRANSACTIONS));
    let _no_wal = cluster.apply_loss(&cluster.path("pg_wal"), &Loss::Removed);
    // The outcomes of the first 512 xids stay, so the sector is not blank.
    overwrite(&cluster.path("pg_xact/0000"), 128, &[0; 384]);
    assert_finds(&cluster.json(&["rows", "unread_insert"]), "row_state_unknown");
}
