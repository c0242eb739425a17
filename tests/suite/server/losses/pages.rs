//! Pages of zeros and files that were cut, with each kind of witness to the rows that were there.

use std::fs;

use super::{Loss, ONLY_ROWS_NOTE, Stopped, assert_finds};
use crate::{
    fixture::suffixed,
    run::{find, number},
    support::server::Installation,
};

const ROWS: u64 = 6000;

/// A table for each witness, which is its only one once the WAL is gone.
fn tables() -> String {
    let table = |name: &str, then: &str| {
        format!(
            "CREATE TABLE {name} AS SELECT i, ARRAY[i] AS list, point(i, i) FROM generate_series(1, {ROWS}) i;
             {then};\n"
        )
    };
    [
        table("by_btree", "CREATE INDEX ON by_btree (i)"),
        table("by_hash", "CREATE INDEX ON by_hash USING hash (i)"),
        table("by_gin", "CREATE INDEX ON by_gin USING gin (list)"),
        table("by_gist", "CREATE INDEX ON by_gist USING gist (point)"),
        table("by_spgist", "CREATE INDEX ON by_spgist USING spgist (point)"),
        table("by_map", "VACUUM by_map"),
    ]
    .concat()
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn an_index_or_a_map_shows_the_loss() {
    for installation in Installation::all() {
        let cluster = Stopped::after(&installation, &tables());
        let _no_wal = cluster.apply_loss(&cluster.path("pg_wal"), &Loss::Removed);
        for (table, copy) in &cluster.copies {
            assert!(cluster.text(&["rows", table]).ok().stdout == *copy);
            for loss in [Loss::Zeroed(3..13), Loss::Cut(20), Loss::Cut(0)] {
                println!("{}: {table} {loss:?}", installation.major);
                let _lost = cluster.apply_loss(&cluster.files[table], &loss);
                let report = cluster.json(&["rows", table]);
                assert_finds(&report, "rows_missing");
                let summary = report.record("rows_summary");
                assert_eq!(summary["complete"], false);
                if !["by_map", "by_hash", "by_gin"].contains(&table.as_str()) {
                    let count = &report.record("finding")["count"];
                    assert_eq!(*count, ROWS - summary["rows"].as_u64().unwrap());
                }
                let report = cluster.json(&["bloat", table]).exits(1);
                assert_eq!(report.named("table", table)["exact"], false);
                assert!(!report.stdout.contains("VACUUM FULL"));
            }
        }
        let _lost = cluster.apply_loss(&cluster.files["by_btree"], &Loss::Zeroed(3..4));
        assert_finds(&cluster.json(&["history", "by_btree", "3,1"]), "rows_missing");
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_link_or_the_wal_shows_the_loss() {
    for installation in Installation::all() {
        let cluster = Stopped::after(
            &installation,
            "CREATE TABLE loaded AS SELECT generate_series(1, 3000) AS id;
             CREATE TABLE unread AS SELECT generate_series(1, 2260) AS id;
             UPDATE unread SET id = -id WHERE id < 100;
            ",
        );
        for (table, has_wal) in [("loaded", true), ("unread", false)] {
            let file = &cluster.files[table];
            fs::remove_file(suffixed(file, "_fsm")).ok();
            let _wal =
                (!has_wal).then(|| cluster.apply_loss(&cluster.path("pg_wal"), &Loss::Removed));
            cluster.json(&["rows", table]).ok();
            let _lost = cluster.apply_loss(file, &Loss::Cut(10));
            let findings = cluster.json(&["rows", table]).exits(1).records("finding");
            assert!(number(&find(&findings, "code", "rows_missing")["block"]) >= 10);
        }
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn the_zeros_that_a_bulk_load_leaves_are_no_loss() {
    // Since 16, COPY extends a table by many pages at once.
    let installation = Installation::newest();
    let cluster = Stopped::after(
        &installation,
        "CREATE TABLE bare (id int);
         CREATE TABLE keyed (id int PRIMARY KEY);
         COPY bare FROM PROGRAM 'seq 30000';
         COPY keyed FROM PROGRAM 'seq 30000';
         CREATE TABLE shrunk AS SELECT generate_series(1, 30000) AS id;
         CREATE INDEX ON shrunk (id);
         ANALYZE shrunk;
         DELETE FROM shrunk WHERE id > 100;
         VACUUM shrunk;
        ",
    );
    let pages = cluster.json(&["page", "bare"]).ok().records("page");
    assert!(installation.major < 16 || pages.last().unwrap()["kind"] == "new");
    let (outcome, exported) = cluster.export();
    assert!(outcome.ok().stderr == ONLY_ROWS_NOTE && exported == cluster.copies);
    assert!(cluster.json(&["bloat"]).ok().finding_codes().is_empty());
}
