//! `changes` against logical decoding of the same history on another server.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{
    copy_with_wal_from,
    history::{HistoryOptions, SeededHistory},
    keeping_wal, path_text, rounds, start_kept_wal,
};
use crate::{
    run::{Outcome, json_on, text},
    support::server::{Installation, rows},
};

/// The changes of one transaction, each as its table, its operation, and its old and new values that
/// are not NULL.
type DecodedTransaction = Vec<Value>;

/// Reads `name[type]:value` pairs from the start of `text`, up to the end or to `new-tuple:`.
fn decoded_row(text: &mut &str) -> BTreeMap<String, String> {
    let mut row = BTreeMap::new();
    while !text.is_empty() && !text.starts_with("new-tuple:") {
        let (name, rest) = text.split_once('[').unwrap();
        let rest = rest.split_once("]:").unwrap().1;
        let is_end =
            |&(at, c): &(usize, char)| c == ' ' && rest[..at].matches('\'').count() % 2 == 0;
        let (value, rest) =
            rest.split_at(rest.char_indices().find(is_end).map_or(rest.len(), |(at, _)| at));
        let unquoted =
            value.strip_prefix('\'').map(|value| value[..value.len() - 1].replace("''", "'"));
        row.extend(
            (value != "null")
                .then(|| (name.trim_matches('"').into(), unquoted.unwrap_or(value.into()))),
        );
        *text = rest.trim_start();
    }
    row
}

/// One of test_decoding's lines about a table.
fn decoded_change(line: &str) -> Value {
    let [table, operation, mut rest] = line.splitn(3, ": ").collect::<Vec<_>>()[..] else {
        panic!("{line}")
    };
    let (old, new) = match operation {
        "INSERT" => (None, Some(decoded_row(&mut rest))),
        "DELETE" => (Some(decoded_row(&mut rest)), None),
        "TRUNCATE" => (None, None),
        _ => {
            rest = rest.strip_prefix("old-key: ").unwrap();
            let old = decoded_row(&mut rest);
            let mut new = decoded_row(&mut rest.strip_prefix("new-tuple: ").unwrap());
            let unchanged = new.iter_mut().filter(|(_, value)| *value == "unchanged-toast-datum");
            unchanged.for_each(|(name, value)| value.clone_from(&old[name]));
            (Some(old), Some(new))
        }
    };
    json!([table.strip_prefix("table public.").unwrap(), operation.to_lowercase(), old, new])
}

fn our_transactions(outcome: &Outcome) -> Vec<DecodedTransaction> {
    let not_null = |row: &Value| {
        row.as_object().map(|row| {
            row.clone()
                .into_iter()
                .filter(|(_, value)| !value.is_null())
                .collect::<BTreeMap<_, _>>()
        })
    };
    let change = |one: &Value| {
        json!([one["name"], one["operation"], not_null(&one["old"]), not_null(&one["new"])])
    };
    let records = outcome.records("change");
    records
        .chunk_by(|a, b| a["xid"] == b["xid"])
        .map(|own| own.iter().map(change).collect())
        .collect()
}

/// A statement may meet its rows in another order on each server.
fn in_fixed_order(changes: &DecodedTransaction) -> Vec<String> {
    let mut lines: Vec<_> = changes.iter().map(Value::to_string).collect();
    lines.sort_unstable();
    lines
}

#[track_caller]
fn assert_same_changes(ours: &[DecodedTransaction], theirs: &[DecodedTransaction]) {
    for (nth, (ours, theirs)) in ours.iter().zip(theirs).enumerate() {
        let (ours, theirs) = (in_fixed_order(ours), in_fixed_order(theirs));
        let difference = ours.iter().zip(&theirs).find(|(ours, theirs)| ours != theirs);
        assert!(
            difference.is_none() && ours.len() == theirs.len(),
            "transaction {nth}: {difference:?} in {}, {}",
            ours.len(),
            theirs.len()
        );
    }
    assert_eq!(ours.len(), theirs.len());
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn changes_equal_logical_decoding_with_full_replica_identity() {
    for (installation, round) in
        Installation::all().iter().flat_map(|one| (0..rounds()).map(move |round| (one, round)))
    {
        let seed = round * 100 + u64::from(installation.major) + 50;
        println!("PostgreSQL {}, seed {seed}", installation.major);
        let (mut plain, logical) = (
            keeping_wal(installation, "shared_buffers = 1MB"),
            keeping_wal(installation, "wal_level = logical"),
        );
        let mut histories =
            [(&plain, false), (&logical, true)].map(|(server, has_full_identity)| {
                SeededHistory::begin(
                    server,
                    seed,
                    HistoryOptions { has_ddl: true, has_full_identity },
                )
            });
        histories.iter_mut().for_each(|history| history.run(60));
        histories.iter_mut().for_each(SeededHistory::commit_all);
        let backup = plain.restored();
        let first = start_kept_wal(&plain);
        let start = plain.value("pg_current_wal_insert_lsn()");
        logical.value("pg_create_logical_replication_slot('oracle', 'test_decoding')");
        histories.iter_mut().for_each(|history| history.run(400));
        histories.iter_mut().for_each(SeededHistory::commit_all);

        let lines = rows(
            &mut logical.connect("postgres"),
            "SELECT data FROM pg_logical_slot_get_changes('oracle', NULL, NULL)",
        );
        let decoded = |lines: &[Value]| {
            let own = lines
                .iter()
                .map(|line| text(&line["data"]))
                .filter(|line| line.starts_with("table public."));
            Some(own.map(decoded_change).collect::<Vec<_>>()).filter(|changes| !changes.is_empty())
        };
        let theirs: Vec<_> = lines
            .split(|line| text(&line["data"]).starts_with("COMMIT"))
            .filter_map(decoded)
            .collect();
        println!(
            "{} changes in {} transactions",
            theirs.iter().map(Vec::len).sum::<usize>(),
            theirs.len()
        );
        let changes = ["changes", "--start", &start];
        let whole = our_transactions(&json_on(plain.pgdata(), &changes).ok());
        assert_same_changes(&whole, &theirs);
        plain.stop(if seed % 4 < 2 { "fast" } else { "immediate" });

        let wal = plain.pgdata().join("pg_wal");
        let from_backup = json_on(
            backup.pgdata(),
            &[&changes[..], &["--wal", path_text(&wal), "--memory", "200kB"]].concat(),
        );
        assert!(our_transactions(&from_backup.ok()) == whole);
        // A value that was stored before this WAL may be gone with its file, but is never wrong.
        let short = json_on(copy_with_wal_from(&plain, &first).path(), &changes);
        let (records, ours) = (short.records("change"), our_transactions(&short));
        assert_eq!(
            short.code,
            Some(records.iter().any(|one| one["complete"] == false).into()),
            "{:?}",
            short.finding_codes()
        );
        assert_eq!(records.len(), theirs.iter().map(Vec::len).sum::<usize>());
        for ((record, ours), theirs) in
            records.iter().zip(ours.iter().flatten()).zip(whole.iter().flatten())
        {
            assert!(
                ours == theirs || record["complete"] == false && record["name"] != "accounts",
                "{record}"
            );
        }

        let summary = json_on(plain.pgdata(), &[&changes[..], &["--summary"]].concat())
            .ok()
            .records("transaction");
        let counts = |one: &Value| {
            ["inserted", "updated", "deleted"].map(|key| one[key].as_u64().unwrap() as usize)
        };
        let count = |changes: &DecodedTransaction| {
            ["insert", "update", "delete"]
                .map(|operation| changes.iter().filter(|one| one[1] == operation).count())
        };
        assert!(
            summary
                .iter()
                .filter(|one| one["tables"] != json!([]))
                .map(counts)
                .eq(theirs.iter().map(count))
        );
    }
}
