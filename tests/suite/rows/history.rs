//! A heap row's history.

use std::fs;

use serde_json::{Value, json};

use super::column;
use crate::{
    fixture::Fixture,
    run::{find, text},
};

#[test]
fn every_version_leads_to_the_same_history() {
    let fixture = Fixture::unpack("recovery-16");
    let history = fixture.json(&["history", "life", "(0,1)"]).ok();
    let versions = history.records("version");
    assert_eq!(column(&versions, "change"), ["insert", "update", "update", "update", "delete"]);
    assert_eq!(
        Value::from(column(&versions, "changed")),
        json!([null, ["qty"], ["note"], ["qty"], null])
    );
    assert_eq!(
        [&history.record("trail")["starts"], &history.record("trail")["ends"]],
        ["inserted", "deleted"]
    );
    assert!(text(&versions[2]["ctid"]).starts_with("(1,") && versions[4]["values"].is_null());
    for ctid in column(&versions, "ctid") {
        assert_eq!(
            fixture.json(&["history", "life", text(&ctid)]).ok().records("version"),
            versions
        );
    }
    let aborted =
        find(&fixture.rows(&["life", "--all"]).records("row"), "state", "aborted")["ctid"].clone();
    let dead_end = fixture.json(&["history", "life", text(&aborted)]).ok();
    assert_eq!(
        [&dead_end.records("version")[0]["state"], &dead_end.record("trail")["ends"]],
        ["aborted", "rolled_back"]
    );
    assert_eq!(dead_end.record("trail")["starts"], "rolled_back");
}

#[test]
fn commit_times_come_from_either_log() {
    let fixture = Fixture::unpack("recovery-16");
    let times = || {
        column(&fixture.json(&["history", "life", "0,1"]).ok().records("version"), "commit_time")
    };
    let moment = |value: &Value| text(value).parse::<jiff::Timestamp>().unwrap();
    let (known, pgdata) = (times(), fixture.pgdata());
    assert_eq!(
        moment(&known[4]),
        moment(&find(&fixture.answers("marks"), "name", "deleted at")["value"])
    );
    fs::rename(pgdata.join("pg_wal"), fixture.scratch("wal")).unwrap();
    assert_eq!(times(), known);
    fs::remove_dir_all(pgdata.join("pg_commit_ts")).unwrap();
    assert_eq!(times(), [const { Value::Null }; 5]);
    fs::rename(fixture.scratch("wal"), pgdata.join("pg_wal")).unwrap();
    assert_eq!(times(), known);
}

#[test]
fn a_trail_says_why_it_ends() {
    let fixture = Fixture::unpack("recovery-16");
    fixture.text(&["history", "pruned", "0,1"]).ok().shows("(0,1) deleted by xid 742");
    fs::remove_dir_all(fixture.pgdata().join("pg_wal")).unwrap();
    fixture.text(&["history", "pruned", "0,1"]).ok().shows("has been pruned");
    fixture.text(&["history", "life", "0,200"]).ok().shows("There is no row at this ctid");
    fixture.text(&["history", "life", "9,1"]).exits(2).says("has no block 9");

    let hot = Fixture::unpack("heap-14");
    let page = hot.json(&["page", "hot", "-b", "1"]).record("page");
    let root = find(page["items"].as_array().unwrap(), "lp_state", "redirect");
    let history = hot.json(&["history", "hot", &format!("1,{}", root["lp"])]).ok();
    assert_eq!(history.records("version")[0]["ctid"], format!("(1,{})", root["lp_off"]));
    assert_eq!(
        [&history.record("trail")["starts"], &history.record("trail")["ends"]],
        ["pruned", "current"]
    );
}
