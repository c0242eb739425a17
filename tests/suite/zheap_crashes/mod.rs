//! Replay and the past on zheap, against the answers of a server that was killed. Each check runs on the
//! fixtures, and under `fork` on new crashes.

mod damage;
mod fork;
mod moments;
mod pages;

use std::path::Path;

use serde_json::Value;

use crate::{
    fixture::Fixture,
    run::{json_on, number},
    server::replay::{Tables, assert_same_tables, export},
    support::zheap_crash::FIRST_WITHIN_WAL,
};

/// What the server's COPY gave at an LSN.
#[derive(serde::Deserialize)]
struct ZheapMoment {
    lsn: String,
    tables: Tables,
}

fn saved_moments(fixture: &Fixture) -> Vec<ZheapMoment> {
    serde_json::from_value(fixture.answer("moments")).unwrap()
}

fn has_recovered(fixture: &Fixture) -> bool {
    fixture.root().join("recovered").exists()
}

/// The committed rows at the end of the WAL.
fn last_tables(fixture: &Fixture) -> Tables {
    saved_moments(fixture).pop().unwrap().tables
}

/// What the server's COPY gave after its recovery.
fn recovered_tables(fixture: &Fixture) -> Tables {
    serde_json::from_value(fixture.answer("recovered")).unwrap()
}

fn assert_rows_are_the_committed_ones(fixture: &Fixture) {
    let expected = last_tables(fixture);
    assert_same_tables(&export(&fixture.pgdata(), &[]), &expected);
    assert_same_tables(&export(&fixture.pgdata(), &["--memory", "100kB"]), &expected);
}

fn assert_check_finds_nothing(fixture: &Fixture) {
    let check = fixture.json(&["check"]).ok();
    assert_eq!(check.records("finding"), [] as [Value; 0]);
    assert_eq!(check.record("summary")["blocks_skipped"], 0);
    assert!(!check.stdout.contains("were left out"), "{}", check.record("summary"));
    assert_eq!(check.record("cluster")["replay"]["complete"], true);
}

/// `bloat` takes the lengths from the WAL, and `undo stats` reads each record. Returns their sum.
fn assert_bloat_counts_each_tables_undo(pgdata: &Path) -> u64 {
    let groups = json_on(pgdata, &["undo", "stats"]).ok().records("undo_group");
    let tables = json_on(pgdata, &["bloat", "--quick", "public.*"]).ok().records("table");
    let undo_len = |table: &Value| {
        let own =
            groups.iter().find(|group| group["by"] == "table" && group["oid"] == table["oid"]);
        let len = own.map_or(0, |group| number(&group["size"]));
        assert_eq!(table["zheap"]["undo_len"], len, "{}", table["name"]);
        len
    };
    tables.iter().filter(|table| table["zheap"].is_object()).map(undo_len).sum()
}

const FIXTURES: [&str; 2] = ["z12-crash", "z13-crash"];

#[test]
fn the_rows_after_a_crash_are_the_committed_ones() {
    for fixture in FIXTURES.map(Fixture::unpack) {
        assert_rows_are_the_committed_ones(&fixture);
        assert_check_finds_nothing(&fixture);
        let report = fixture.json(&["bloat", "public.*"]).ok();
        assert!(report.records("table").iter().all(|table| table["exact"] == true));
        let is_pending = |name| {
            report
                .records("cause")
                .iter()
                .any(|cause| cause["code"] == "rollback_pending" && cause["name"] == name)
        };
        assert_eq!(["undone", "halted"].map(is_pending), [false, true]);
        fixture.json(&["rows", "small", "--no-replay"]).exits(1);
    }
}

#[test]
fn the_replay_equals_the_recovery_of_the_12_fork() {
    let fixture = Fixture::unpack("z12-crash");
    assert_same_tables(&export(&fixture.pgdata(), &[]), &recovered_tables(&fixture));
    let compared = pages::assert_pages_equal_the_recovered_files(&fixture);
    assert_eq!(compared.len(), 12, "three kinds of page and nine of undo record: {compared:?}");
}

#[test]
fn undo_that_is_made_again_equals_what_the_running_server_wrote() {
    for fixture in FIXTURES.map(Fixture::unpack) {
        let compared = pages::assert_undo_equals_the_original(&fixture);
        assert!(compared.len() >= 7, "{compared:?}");
        assert!(assert_bloat_counts_each_tables_undo(&fixture.pgdata()) > 0);
    }
}

#[test]
fn a_backup_is_replayed_to_each_moment() {
    FIXTURES.map(Fixture::unpack).iter().for_each(moments::assert_moments_forwards);
}

#[test]
fn each_moment_is_read_without_a_backup() {
    for fixture in FIXTURES.map(Fixture::unpack) {
        let inexact = moments::assert_moments_backwards(&fixture);
        assert!(inexact.iter().all(|&(nth, _)| nth < FIRST_WITHIN_WAL), "{inexact:?}");
    }
}

#[test]
fn changes_and_histories_lead_from_moment_to_moment() {
    for fixture in FIXTURES.map(Fixture::unpack) {
        assert!(
            moments::assert_changes_lead_from_moment_to_moment(&fixture, FIRST_WITHIN_WAL) > 1000
        );
        assert!(moments::assert_histories_have_the_changes(&fixture) > 20);
    }
}
