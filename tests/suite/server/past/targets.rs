//! The ways to name a moment, and what is said of a moment that the WAL does not reach.

use std::fs;

use super::{
    commit, copy_with_wal_from, execute, keeping_wal, path_text, start_kept_wal, switch_segment,
};
use crate::{
    run::{json_on, on, text},
    support::server::Installation,
    wal::waldump::lsn,
};

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_time_is_taken_as_people_type_it() {
    let mut server = keeping_wal(&Installation::newest(), "");
    execute(&server, &["CREATE TABLE t AS SELECT 1 AS n"]);
    let time: jiff::Timestamp = server.value("clock_timestamp()").parse().unwrap();
    execute(&server, &["UPDATE t SET n = 2"]);
    server.stop("fast");
    let in_india = time + jiff::SignedDuration::from_mins(330);
    for spelling in [
        time.to_string(),
        time.strftime("%Y-%m-%d %H:%M:%S%.f").to_string(),
        time.strftime("%Y-%m-%d %H:%M:%S%.f UTC").to_string(),
        time.strftime("%H:%M:%S%.f").to_string(),
        in_india.strftime("%Y-%m-%dT%H:%M:%S%.f+05:30").to_string(),
        in_india.strftime("%H:%M:%S%.f +0530").to_string(),
    ] {
        assert_eq!(
            on(server.pgdata(), &["rows", "t", "--at", &spelling]).ok().stdout,
            "1\n",
            "{spelling}"
        );
    }
    on(server.pgdata(), &["rows", "t", "--at", "yesterday"]).exits(2).says("2026-03-01");
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_target_outside_the_wal_gets_the_range_and_the_segment_to_look_for() {
    let mut server = keeping_wal(&Installation::newest(), "");
    let early = commit(&server, "CREATE TABLE t AS SELECT 1 AS n");
    let (early_lsn, before) = (
        server.value("pg_current_wal_insert_lsn()"),
        server.value("pg_walfile_name(pg_current_wal_insert_lsn())"),
    );
    let first = start_kept_wal(&server);
    let backup = server.restored();
    switch_segment(&server);
    execute(&server, &["UPDATE t SET n = 2"]);
    let lost = server.value("pg_walfile_name(pg_switch_wal())");
    let late = format!("after:{}", commit(&server, "UPDATE t SET n = 3"));
    server.stop("fast");

    let copy = copy_with_wal_from(&server, &first);
    let range = json_on(&copy, &["info"]).ok().record("cluster")["wal_range"].clone();
    assert_eq!(lsn(&range["start_lsn"]), lsn(&first.into()));
    let covered = format!("LSN {} to {}", text(&range["start_lsn"]), text(&range["end_lsn"]));
    on(&copy, &["info"]).ok().shows(&covered);
    let refused = |target: &str| on(&copy, &["rows", "t", "--at", target]).exits(2).says(&covered);
    for target in [&early_lsn, &format!("before:{early}"), "2001-01-01 10:00"] {
        refused(target).says(&before).says(&text(&range["start_time"])[..10]);
    }
    let last = server.pgdata().join("pg_wal");
    for target in ["F/0", "after:99999", "2999-01-01 10:00"] {
        refused(target).says("--at end");
    }
    refused("point:none").says("no restore point");
    on(&copy, &["changes", "--xid", &early]).exits(2).says(&before);
    on(&copy, &["changes", "--start", &early_lsn]).exits(1).says(&before).shows("n=2 -> 3");

    // A backup does not get past a segment that the archive lacks.
    let at = ["rows", "t", "--at", &late, "--wal", path_text(&last)];
    assert_eq!(on(backup.pgdata(), &at).ok().stdout, "3\n");
    fs::remove_file(last.join(&lost)).unwrap();
    on(backup.pgdata(), &at).exits(2).says(&lost);
    // Nor does going back.
    let gap = format!("the missing segments {lost} to {lost}");
    on(server.pgdata(), &["changes", "--xid", &early]).exits(2).says(&gap);
}
