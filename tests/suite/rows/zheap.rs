//! zheap's rows, snapshots and histories, against the specimens' answers.

use std::{collections::BTreeMap, fs};

use serde_json::Value;

use crate::{
    fixture::Fixture,
    run::{find, list, text},
};

fn specimens() -> impl Iterator<Item = Fixture> {
    ["z12-basics", "z12-tpd", "z12-undo", "z12-versus-heap", "z13-mixed"]
        .into_iter()
        .map(Fixture::unpack)
}

/// The tables that have a file in a folder of answers.
fn tables(fixture: &Fixture, folder: &str) -> Vec<String> {
    let files = fs::read_dir(fixture.root().join("answers").join(folder)).into_iter().flatten();
    files.map(|file| file.unwrap().path().file_stem().unwrap().to_str().unwrap().into()).collect()
}

/// The specimens' servers were running, so the file of an unlogged table, or of its TOAST table,
/// may lack rows.
fn exit_code(fixture: &Fixture, table: &str) -> i32 {
    let relations = fixture.answers("relations");
    (find(&relations, "name", table)["persistence"] == "u").into()
}

/// In the order of `columns`. Null for a row that is not there.
fn in_order(record: &Value, columns: &Value) -> Value {
    let values = &record["values"];
    if values.is_null() {
        Value::Null
    } else {
        list(columns).iter().map(|name| values[text(name)].clone()).collect()
    }
}

#[test]
fn rows_equal_copy() {
    for fixture in specimens() {
        for table in tables(&fixture, "rows") {
            let ours = fixture
                .text(&["rows", &table, "--ctid", "--format", "csv"])
                .exits(exit_code(&fixture, &table))
                .stdout;
            assert_eq!(ours, fixture.answer_text(&format!("rows/{table}.csv")), "{table}");
        }
    }
}

#[test]
#[ignore = "slow: tests/run runs it"]
fn each_held_snapshot_sees_what_it_saw() {
    let mut compared = 0;
    for fixture in specimens() {
        for table in tables(&fixture, "versions") {
            let answer = fixture.answer(&format!("versions/{table}"));
            let states =
                || {
                    answer["ctids"].as_object().unwrap().iter().flat_map(|(ctid, states)| {
                        list(states).iter().map(move |state| (ctid, state))
                    })
                };
            for (label, snapshot) in fixture
                .answer("snapshots")
                .as_object()
                .unwrap()
                .iter()
                .filter(|(label, _)| *label != "fresh")
            {
                let seen = states()
                    .filter(|(_, state)| list(&state["seen_by"]).contains(&label.as_str().into()));
                let mut theirs: BTreeMap<_, _> =
                    seen.map(|(ctid, state)| (ctid.clone(), state["row"].clone())).collect();
                let mistakes = list(&answer["server_disagrees"])
                    .iter()
                    .filter(|mistake| mistake["snapshot"] == *label);
                theirs.extend(
                    mistakes.map(|mistake| {
                        (text(&mistake["ctid"]).into(), mistake["expected"].clone())
                    }),
                );
                theirs.retain(|_, row| !row.is_null());
                let rows = fixture
                    .rows(&[&table, "--snapshot", text(snapshot)])
                    .exits(exit_code(&fixture, &table))
                    .records("row");
                let ours: BTreeMap<_, _> = rows
                    .iter()
                    .map(|row| (text(&row["ctid"]).into(), in_order(row, &answer["columns"])))
                    .collect();
                assert!(
                    ours == theirs && rows.len() == ours.len(),
                    "{table} {label}: {:?}",
                    ours.iter().find(|(ctid, row)| theirs.get(*ctid) != Some(row))
                );
                compared += 1;
            }
        }
    }
    assert!(compared > 500);
}

#[test]
#[ignore = "slow: tests/run runs it"]
fn history_has_each_committed_state_in_order() {
    let (mut compared, mut moves) = (0, 0);
    for fixture in specimens() {
        for table in tables(&fixture, "versions") {
            let answer = fixture.answer(&format!("versions/{table}"));
            let changed = answer["ctids"]
                .as_object()
                .unwrap()
                .iter()
                .filter(|(_, states)| list(states).len() > 1 || !states[0]["xid"].is_null());
            for (ctid, states) in changed.take(25) {
                let versions = fixture.json(&["history", &table, ctid]).ok().records("version");
                let mut own = versions
                    .iter()
                    .filter(|version| version["ctid"] == *ctid && version["state"] == "committed");
                for state in list(states) {
                    let is_it = |version: &&Value| {
                        in_order(version, &answer["columns"]) == state["row"]
                            && (state["xid"].is_null() || version["xid"] == state["xid"])
                    };
                    assert!(
                        own.find(is_it).is_some(),
                        "{table} {ctid}: no {state} in {versions:?}"
                    );
                    if let Some(to) = state["moved_to"].as_str() {
                        assert_eq!(
                            fixture.json(&["history", &table, to]).records("version"),
                            versions,
                            "{table} {ctid}"
                        );
                        moves += 1;
                    }
                    compared += 1;
                }
            }
        }
    }
    assert!(compared > 1000 && moves > 20, "{compared} {moves}");
}

#[test]
fn deleted_rows_come_from_pages_undo_and_wal_alike() {
    let fixture = Fixture::unpack("z12-basics");
    for table in ["deleted", "pruned", "savepoints", "rolled_back", "in_progress"] {
        let answer = fixture.answer(&format!("versions/{table}"));
        let last_rows = answer["ctids"].as_object().unwrap().iter().filter_map(|(ctid, states)| {
            match list(states) {
                [.., before, last] if last["row"].is_null() && last["moved_to"].is_null() => {
                    Some((ctid.clone(), before["row"].clone()))
                }
                _ => None,
            }
        });
        let theirs: BTreeMap<_, _> = last_rows.collect();
        for options in [&[][..], &["--from-wal"]] {
            let rows = fixture.rows(&[&[table, "--deleted"], options].concat()).ok().records("row");
            let ours: BTreeMap<_, _> = rows
                .iter()
                .map(|row| (text(&row["ctid"]).to_owned(), in_order(row, &answer["columns"])))
                .collect();
            assert_eq!((&ours, rows.len()), (&theirs, theirs.len()), "{table}");
        }
    }
    assert_eq!(fixture.rows(&["moved", "--deleted", "--from-wal"]).ok().records("row").len(), 0);
    let [kept, logged] = [&[][..], &["--from-wal"]].map(|options| {
        fixture.rows(&[&["vacuumed", "--deleted"], options].concat()).ok().record("rows_summary")
    });
    let deletes =
        fixture.json(&["wal", "stats"]).named("wal_group", "vacuumed")["rows_deleted"].clone();
    assert!(kept["rows"] != deletes && logged["rows"] == deletes, "{kept} {logged} {deletes}");
}

#[test]
fn without_undo_no_row_is_guessed() {
    let fixture = Fixture::unpack("z12-undo");
    fs::remove_dir_all(fixture.pgdata().join("base/undo")).unwrap();
    assert!(
        fixture
            .rows(&["rollback_pending"])
            .exits(1)
            .finding_codes()
            .contains(&"row_state_unknown".into())
    );
    assert_eq!(
        fixture.json(&["history", "chain", "7,1"]).ok().record("trail")["starts"],
        "unreadable"
    );
}
