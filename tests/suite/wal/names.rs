//! Who wrote it: names, owners, and the rows changed.

use std::fs;

use serde_json::Value;

use super::{json_of, stock};
use crate::{
    fixture::Fixture,
    run::{Outcome, find, list, number, text},
};

fn group_with<'a>(groups: &'a [Value], file: &Value) -> Option<&'a Value> {
    groups.iter().find(|group| {
        list(&group["files"]).iter().any(|own| own["relfilenode"] == file["relfilenode"])
    })
}

#[test]
fn every_file_has_the_name_that_the_server_knew_it_by() {
    for (fixture, _) in stock() {
        let stats = |by| fixture.json(&["wal", "stats", "--by", by]).ok();
        let [relations, tables] = ["relation", "table"].map(|by| stats(by).records("wal_group"));
        let mut gone = 0;
        for file in fixture.answers("wal_files") {
            let Some((relation, table)) =
                group_with(&relations, &file).zip(group_with(&tables, &file))
            else {
                continue;
            };
            assert_eq!(
                [&relation["schema"], &relation["name"], &table["name"]],
                [&file["schema"], &file["name"], &file["owner"]],
                "{relation}"
            );
            let is_gone = ["batch", "Old Ledger"].contains(&text(&file["owner"]));
            assert_eq!(
                (&relation["database"], &table["dropped"]),
                (&"lab".into(), &is_gone.into())
            );
            gone += usize::from(is_gone);
        }
        assert!(gone >= 12, "{gone}");
        assert!(relations.iter().all(|group| group["name"].is_string()), "{relations:?}");
        assert_eq!(find(&tables, "name", "never")["rows_inserted"], 1, "its transaction aborted");
    }
}

#[test]
fn dropped_tables_are_named_by_the_wal_alone() {
    for (fixture, _) in stock() {
        let (archive, _) = fixture.archive_wal();
        let sizes = |stats: &Outcome, name| {
            ["combined_size", "index_size", "rows_changed"]
                .map(|key| stats.named("wal_group", name)[key].clone())
        };
        let (alone, at_home) =
            (json_of(&["wal", "stats"], &[archive]).ok(), fixture.json(&["wal", "stats"]));
        for name in ["batch", "Old Ledger"] {
            assert_eq!(sizes(&alone, name), sizes(&at_home, name));
        }
        let batch = alone.named("wal_group", "batch");
        assert_eq!([&batch["schema"], &batch["dropped"]], [&"staging".into(), &Value::Null]);
        // VACUUM has removed its rows from pg_class.
        let quick = fixture.json(&["wal", "stats", "--quick"]).ok().says("Leave out --quick");
        assert!(quick.records("wal_group").iter().all(|group| group["name"] != "batch"));
    }
}

#[test]
fn the_commit_that_dropped_a_table_is_found_by_its_name() {
    let fixture = Fixture::unpack("wal-15");
    let last = fixture.wal_records(&["--relation", "\"Old Ledger\""]).pop().unwrap();
    assert_eq!(last["record_type"], "COMMIT");
    assert_eq!(find(list(&last["files"]), "name", "Old Ledger")["schema"], "public");
}

#[test]
fn rows_changed_equal_the_servers_statistics() {
    for (fixture, _) in stock() {
        let stats = fixture.json(&["wal", "stats"]).ok();
        for theirs in fixture.answers("wal_rows") {
            let ours = stats.named("wal_group", text(&theirs["name"]));
            assert_eq!(
                ["rows_inserted", "rows_updated", "same_page_updates", "rows_deleted"]
                    .map(|key| &ours[key]),
                ["n_tup_ins", "n_tup_upd", "n_tup_hot_upd", "n_tup_del"].map(|key| &theirs[key]),
            );
            let parts =
                ["heap_size", "toast_size", "index_size", "fpi_size"].map(|key| number(&ours[key]));
            assert_eq!(parts.iter().sum::<u64>(), number(&ours["combined_size"]));
            assert_eq!(
                ours["index_bytes_per_row"],
                parts[2] as f64 / number(&ours["rows_changed"]) as f64
            );
        }
    }
}

#[test]
fn updates_in_place_are_those_that_undo_records_as_such() {
    let fixture = Fixture::unpack("z12-versus-heap");
    let stats = fixture.json(&["wal", "stats"]).ok();
    let undo =
        fixture.json(&["undo", "dump", "--relation", "frag_zheap"]).ok().records("undo_record");
    let count = |kind: &str| undo.iter().filter(|record| record["record_type"] == kind).count();
    let (in_place, moved, ours) = (
        count("UNDO_INPLACE_UPDATE"),
        count("UNDO_UPDATE"),
        stats.named("wal_group", "frag_zheap"),
    );
    assert!(in_place > 0 && moved > 0);
    assert_eq!([&ours["same_page_updates"], &ours["rows_updated"]], [in_place, in_place + moved]);
}

#[test]
fn another_clusters_catalogs_name_nothing() {
    let [own, other] = ["wal-16", "heap-16"].map(Fixture::unpack);
    let (archive, _) = own.archive_wal();
    let stats = other
        .json(&["wal", "stats", archive.to_str().unwrap()])
        .ok()
        .says("did not write this WAL");
    assert_eq!(stats.stdout, json_of(&["wal", "stats"], std::slice::from_ref(&archive)).stdout);
    let at_home = own.json(&["wal", "stats"]).stdout;
    fs::remove_dir_all(own.pgdata().join("pg_wal")).unwrap();
    assert_eq!(own.json(&["wal", "stats", archive.to_str().unwrap()]).ok().stdout, at_home);
}

#[test]
fn a_damaged_control_file_does_not_disown_the_wal() {
    let fixture = Fixture::unpack("wal-16");
    let (archive, _) = fixture.archive_wal();
    let groups = || fixture.json(&["wal", "stats", archive.to_str().unwrap()]).records("wal_group");
    let sound = groups();
    crate::fixture::flip_bit(&fixture.pgdata().join("global/pg_control"), 0);
    assert_eq!(groups(), sound);
}
