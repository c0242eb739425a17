//! Deleted rows brought back, against what each DELETE returned.

use std::fs;

use serde_json::Value;

use crate::{
    fixture::Fixture,
    run::{find, number, text},
};

/// Each row with the xid that deleted it.
fn sorted(rows: impl Iterator<Item = (Value, Value)>) -> Vec<String> {
    let mut rows: Vec<_> = rows.map(|(xid, values)| format!("{xid} {values}")).collect();
    rows.sort();
    rows
}

pub fn deleted_rows_come_back(fixture: &Fixture) {
    let truth = fixture.answers("truth");
    let lost = |name: &str| {
        sorted(
            truth
                .iter()
                .filter(|row| row["name"] == name)
                .map(|row| (row["xid"].clone(), row["values"].clone())),
        )
    };
    let found = |name: &str, options: &[&str]| {
        let outcome = fixture.rows(&[&[name, "--deleted"], options].concat()).ok();
        (
            sorted(
                outcome
                    .records("row")
                    .into_iter()
                    // VACUUM may have cut off the pages with a row's chunks.
                    .filter(|row| name != "replayed" || row["unread"].is_null())
                    .map(|row| (row["xmax"].clone(), row["values"].clone())),
            ),
            outcome.record("rows_summary"),
        )
    };
    let everything = ["--carve", "--from-wal"];
    for (name, options) in
        [("at_once", &[][..]), ("pruned", &["--carve"]), ("vacuumed", &["--from-wal"])]
    {
        assert_eq!(lost(name).len(), 2000);
        assert!(
            found(name, options).0 == lost(name) && found(name, &everything).0 == lost(name),
            "{name}"
        );
    }
    assert!(found("pruned", &[]).0.len() < 200 && found("vacuumed", &["--carve"]).0.is_empty());

    for name in ["partial", "churn", "replayed"] {
        let ((carved, summary), lost) = (found(name, &["--carve"]), lost(name));
        let false_row = carved.iter().find(|row| !lost.contains(row));
        assert!(
            false_row.is_none() && carved.windows(2).all(|pair| pair[0] != pair[1]),
            "{name}: {false_row:?}"
        );
        if name == "partial" {
            assert!((400..1000).contains(&carved.len()), "{summary}");
            assert_eq!(carved.len() as u64 + number(&summary["pruned_versions"]), 1000);
        }
        assert!(name != "churn" || summary["carved_rows"] != 0);
        for options in [&everything[..], &["--from-wal"]] {
            let (all, summary) = found(name, options);
            assert!(
                all == lost && summary["unrecovered_deletes"] == 0,
                "{name}: {} of {}",
                all.len(),
                lost.len()
            );
        }
    }
    let (unimaged, summary) = found("unimaged", &["--from-wal"]);
    assert_eq!(unimaged.len() as u64 + number(&summary["unrecovered_deletes"]), 7);

    let first = &find(&truth, "name", "at_once")["xid"];
    assert_eq!(found("at_once", &["--xid", &first.to_string()]).0.len(), 1500);
}

pub fn an_older_snapshot_sees_what_it_saw(fixture: &Fixture) {
    let marks = fixture.answers("marks");
    let mark = |name| text(&find(&marks, "name", name)["value"]);
    let rows = fixture.rows(&["life", "--snapshot", mark("snapshot")]).ok().records("row");
    assert_eq!(
        rows.iter().map(|row| text(&row["ctid"])).collect::<Vec<_>>().join(" "),
        mark("seen")
    );
}

#[test]
fn on_the_fixture() {
    let fixture = Fixture::unpack("recovery-16");
    deleted_rows_come_back(&fixture);
    an_older_snapshot_sees_what_it_saw(&fixture);
    // As after a restart.
    fs::remove_dir_all(fixture.pgdata().join("pg_subtrans")).unwrap();
    an_older_snapshot_sees_what_it_saw(&fixture);
    let hot = Fixture::unpack("heap-14")
        .rows(&["hot", "--snapshot", "3:3:"])
        .exits(1)
        .shows("and pruning removed them");
    assert!(number(&hot.record("rows_summary")["pruned_versions"]) > 0);
}

#[test]
fn what_is_missing_is_said() {
    let fixture = Fixture::unpack("recovery-16");
    fixture
        .text(&["rows", "partial", "--deleted"])
        .ok()
        .says("Add --carve and --from-wal to search");
    fixture
        .text(&["rows", "unimaged", "--deleted", "--from-wal"])
        .ok()
        .says("the WAL was searched from 0/")
        .says("7 rows deleted in that range could not be recovered");

    fixture
        .text(&["rows", "partial", "--deleted", "--timeline", "1"])
        .says("Add --from-wal to use --wal and --timeline");

    let archive = fixture.scratch("archive");
    fs::rename(fixture.pgdata().join("pg_wal"), &archive).unwrap();
    let from = |path: &str| fixture.rows(&["vacuumed", "--deleted", "--from-wal", "--wal", path]);
    assert_eq!(from(archive.to_str().unwrap()).ok().records("row").len(), 2000);
    from(Fixture::unpack("wal-16").pgdata().to_str().unwrap()).exits(2).says("was not written by");
    fixture.rows(&["vacuumed", "--deleted", "--from-wal"]).exits(2).says("has no readable WAL");
}
