//! `--at` and `changes`, against the COPY that was saved at each moment.

use std::{cmp::Reverse, collections::BTreeMap};

use serde_json::Value;

use super::{last_tables, saved_moments};
use crate::{
    fixture::Fixture,
    run::{on, text},
    server::replay::{Tables, assert_same_tables, export, export_with},
    support::zheap_crash::FIRST_WITHIN_WAL,
    wal::waldump::lsn,
};

pub fn assert_moments_forwards(fixture: &Fixture) {
    let (backup, wal) = (fixture.root().join("backup"), fixture.pgdata().join("pg_wal"));
    let wal = ["--wal", wal.to_str().unwrap()];
    for moment in saved_moments(fixture) {
        println!("forwards to {}", moment.lsn);
        assert_same_tables(
            &export(&backup, &[&wal[..], &["--at", &moment.lsn]].concat()),
            &moment.tables,
        );
    }
    assert_same_tables(&export(&backup, &wal), &last_tables(fixture));
}

/// A table is exact, or else is an error and has only rows of the moment. Returns the tables that were not
/// exact, with the number of each moment.
pub fn assert_moments_backwards(fixture: &Fixture) -> Vec<(usize, String)> {
    let mut inexact = Vec::new();
    for (nth, moment) in saved_moments(fixture).iter().enumerate() {
        println!("backwards to {}", moment.lsn);
        let options = ["--at", &moment.lsn, "--on-damage", "skip"];
        let (tables, outcome) = export_with(|rows| fixture.text(&[rows, &options].concat()));
        if outcome.code == Some(0) {
            assert_same_tables(&tables, &moment.tables);
            continue;
        }
        for (name, expected) in &moment.tables {
            let name = name.rsplit('.').next().unwrap();
            let outcome = on(fixture.pgdata(), &[&["rows", name][..], &options].concat());
            if outcome.code == Some(0) {
                assert!(outcome.stdout == *expected, "{name} differs");
                continue;
            }
            let is_wrong = |row: &&str| !expected.lines().any(|one| one == *row);
            let wrong = outcome.stdout.lines().find(is_wrong);
            let lacks_catalog =
                outcome.stderr.contains("rows_missing: postgres.pg_catalog.pg_class");
            assert!(
                wrong.is_none() && (outcome.code == Some(1) || lacks_catalog),
                "{name}: {wrong:?} {}",
                outcome.stderr
            );
            inexact.push((nth, name.into()));
        }
    }
    inexact
}

/// Each table has some of these columns, in this order.
const COLUMNS: [&str; 8] = ["id", "a", "n", "tag", "note", "body", "pad", "b"];

/// How often each table has each row.
type RowCounts = BTreeMap<(String, String), usize>;

fn counts_of(tables: &Tables) -> RowCounts {
    let mut counts = RowCounts::new();
    for (name, rows) in tables {
        for row in rows.lines() {
            *counts.entry((name.rsplit('.').next().unwrap().into(), row.into())).or_default() += 1;
        }
    }
    counts
}

fn apply(change: &Value, counts: &mut RowCounts) {
    let name = text(&change["name"]);
    let key = |row: &Value| {
        let row = row.as_object()?;
        let values =
            COLUMNS.iter().filter_map(|name| Some(row.get(*name)?.as_str().unwrap_or("\\N")));
        Some((name.to_owned(), values.collect::<Vec<_>>().join("\t")))
    };
    if change["operation"] == "truncate" {
        counts.retain(|(table, _), _| table != name);
    }
    if let Some(old) = key(&change["old"]) {
        let count = counts.remove(&old).unwrap_or_else(|| panic!("no such old row: {change}"));
        counts.extend((count > 1).then(|| (old, count - 1)));
    }
    key(&change["new"]).into_iter().for_each(|new| *counts.entry(new).or_default() += 1);
}

/// From the `first` moment on, the changes must lead from each moment's rows to those of the next. Returns how
/// many changes there were.
pub fn assert_changes_lead_from_moment_to_moment(fixture: &Fixture, first: usize) -> usize {
    let moments = &saved_moments(fixture)[first..];
    let changes = fixture.json(&["changes", "--start", &moments[0].lsn]).ok().records("change");
    let (mut counts, mut left) = (counts_of(&moments[0].tables), changes.iter().peekable());
    let ends =
        moments.iter().map(|moment| (lsn(&moment.lsn.as_str().into()), moment.tables.clone()));
    for (end, tables) in ends.chain([(u64::MAX, last_tables(fixture))]) {
        while let Some(change) = left.next_if(|change| lsn(&change["commit_lsn"]) < end) {
            apply(change, &mut counts);
        }
        let expected = counts_of(&tables);
        let only_in = |one: &RowCounts, other: &RowCounts| {
            one.clone().into_iter().find(|(key, count)| other.get(key) != Some(count))
        };
        assert_eq!(
            [only_in(&counts, &expected), only_in(&expected, &counts)],
            [None, None],
            "at {end:X}"
        );
    }
    changes.len()
}

/// The history of each row that was changed most must have every committed version since the row's insertion.
/// Returns how many versions those were.
pub fn assert_histories_have_the_changes(fixture: &Fixture) -> usize {
    let mut count = 0;
    for table in ["small", "large"] {
        let start = &saved_moments(fixture)[FIRST_WITHIN_WAL].lsn;
        let changes = fixture.json(&["changes", table, "--start", start]).ok().records("change");
        let mut rows = fixture.json(&["rows", table]).ok().records("row");
        let changes_of = |row: &Value| {
            let own =
                changes.iter().rev().filter(|change| change["new"]["id"] == row["values"]["id"]);
            let mut own: Vec<_> = own.collect();
            own.truncate(
                own.iter()
                    .position(|change| change["old"].is_null())
                    .map_or(own.len(), |nth| nth + 1),
            );
            own
        };
        rows.sort_by_cached_key(|row| Reverse(changes_of(row).len()));
        for row in rows.iter().take(5) {
            let versions =
                fixture.json(&["history", table, text(&row["ctid"])]).ok().records("version");
            let committed = versions
                .iter()
                .rev()
                .filter(|one| one["state"] == "committed" && one["values"].is_object());
            let expected: Vec<_> =
                changes_of(row).iter().map(|change| (&change["xid"], &change["new"])).collect();
            let ours: Vec<_> =
                committed.map(|one| (&one["xid"], &one["values"])).take(expected.len()).collect();
            assert_eq!(ours, expected, "{table} {}", row["ctid"]);
            count += expected.len();
        }
    }
    count
}
