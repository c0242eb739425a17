//! zheap's undo logs, sound and damaged.

use std::{collections::BTreeMap, fs, path::PathBuf};

use serde_json::{Value, json};

use crate::{
    fixture::{Fixture, flip_bit, overwrite, truncate},
    mutations,
    oracle::assert_same,
    run::{find, list, number, pgstrata, text},
    zheap::SPECIMENS,
};

const SEGMENT: u64 = 1 << 20;
const UREC_BLKPREV: u64 = 24;

fn pointer(value: &Value) -> u64 {
    u64::from_str_radix(text(value), 16).unwrap()
}

/// The file that holds an undo pointer, and the offset in it.
fn place(fixture: &Fixture, pointer: u64) -> (PathBuf, u64) {
    let (log, offset) = (pointer >> 40, pointer % (1 << 40));
    (
        fixture.pgdata().join(format!("base/undo/{log:06X}.{:010X}", offset / SEGMENT * SEGMENT)),
        offset % SEGMENT,
    )
}

fn dump(fixture: &Fixture, options: &[&str]) -> Vec<Value> {
    fixture.json(&[&["undo", "dump"], options].concat()).ok().records("undo_record")
}

fn pointers(records: &[Value]) -> Vec<u64> {
    records.iter().map(|record| pointer(&record["undoptr"])).collect()
}

#[test]
fn each_log_is_walked_from_discard_exactly_to_insert() {
    for fixture in SPECIMENS.map(Fixture::unpack) {
        let (logs, answers) = (
            fixture.json(&["undo", "logs"]).ok().records("undo_log"),
            fixture.answers("undo_logs"),
        );
        let (records, derived) = (dump(&fixture, &["--hex"]), fixture.answer("derived"));
        assert_eq!(logs.len(), answers.len());
        for (log, theirs) in logs.iter().zip(&answers) {
            assert_same(
                log,
                theirs,
                &["log_number", "persistence", "tablespace", "discard", "insert", "end"],
                "undo log",
            );
            let (mut next, mut by_type) = (pointer(&theirs["discard"]), BTreeMap::<_, u64>::new());
            for record in records.iter().filter(|record| record["log_number"] == log["log_number"])
            {
                assert_eq!(pointer(&record["undoptr"]), next);
                // Each page gives 8168 bytes to records.
                let within = next % 8192 - 24 + number(&record["record_length"]);
                next = next / 8192 * 8192 + within / 8168 * 8192 + 24 + within % 8168;
                *by_type.entry(text(&record["record_type"])).or_default() += 1;
                assert!(
                    list(&record["fields"]).iter().all(|field| field["name"] != "unclaimed"),
                    "{record}"
                );
            }
            assert_eq!(next, pointer(&theirs["insert"]));
            assert_eq!(
                json!(by_type),
                derived["undo_logs"][log["log_number"].to_string()]["by_type"]
            );
        }
    }
}

#[test]
fn statistics_add_up_and_agree_with_bloat() {
    for fixture in SPECIMENS.map(Fixture::unpack) {
        let (stats, derived) = (fixture.json(&["undo", "stats"]).ok(), fixture.answer("derived"));
        let (summary, groups, transactions) = (
            stats.record("undo_summary"),
            stats.records("undo_group"),
            stats.records("undo_transaction"),
        );
        let theirs: u64 = derived["undo_logs"]
            .as_object()
            .unwrap()
            .values()
            .map(|log| number(&log["transactions"]))
            .sum();
        assert_eq!(
            json!([summary["transactions"], transactions.len(), summary["logs_read_whole"]]),
            json!([theirs, theirs, summary["logs"]])
        );
        assert_eq!(
            summary["oldest_transaction"]["xid"],
            transactions.iter().map(|each| number(&each["xid"])).min().unwrap()
        );

        let (by_type, by_table): (Vec<_>, Vec<_>) =
            groups.into_iter().partition(|group| group["by"] == "type");
        by_type.iter().for_each(|group| {
            assert_eq!(group["count"], derived["undo_records_by_type"][text(&group["name"])])
        });
        let tables = fixture.json(&["bloat"]).records("table");
        by_table.iter().for_each(|group| {
            assert_eq!(
                find(&tables, "oid", group["oid"].clone())["zheap"]["undo_len"],
                group["size"]
            )
        });
        for parts in [by_type, by_table, transactions] {
            assert_eq!(
                parts.iter().map(|part| number(&part["size"])).sum::<u64>(),
                summary["size"]
            );
        }
    }
}

/// The fork's pg_waldump prints the undo pointer's predecessor and the line pointer of each delete.
#[test]
fn records_agree_with_the_wal_and_the_workload() {
    let fixture = Fixture::unpack("z12-basics");
    let (records, waldump) = (dump(&fixture, &[]), fixture.answer_text("waldump.txt"));
    for delete in records.iter().filter(|record| record["record_type"] == "UNDO_DELETE") {
        let (xid, block) = (format!(" {},", delete["xid"]), format!("blk {}", delete["block"]));
        let (offset, blkprev) = (
            format!("DELETE off {},", delete["offset"]),
            format!("blkprev {}", pointer(&delete["blkprev"])),
        );
        assert!(
            waldump.lines().any(|line| [&xid, &block, &offset, &blkprev]
                .iter()
                .all(|part| line.contains(*part))),
            "{delete}"
        );
    }

    let versions = fixture.answer("versions/moved");
    let moves: Vec<_> = records
        .iter()
        .filter(|record| record["name"] == "moved" && record["record_type"] == "UNDO_UPDATE")
        .collect();
    let mut compared = 0;
    for record in moves {
        let last = list(&versions["ctids"][format!("({},{})", record["block"], record["offset"])])
            .last()
            .unwrap();
        assert_eq!(last["xid"], record["xid"]);
        compared += usize::from(last["moved_to"] == record["payload"]["new_ctid"]);
        assert!(last["moved_to"].is_null() || last["moved_to"] == record["payload"]["new_ctid"]);
    }
    assert!(compared > 0);
}

#[test]
fn what_a_rollback_undid_is_marked() {
    for specimen in ["z12-basics", "z13-mixed"] {
        let fixture = Fixture::unpack(specimen);
        // In the savepoint: update rows 1 and 2, delete row 3, and insert one.
        let records = dump(&fixture, &["--relation", "savepoints"]);
        let undone = records.iter().filter(|record| {
            record["undone"] == true && !text(&record["record_type"]).contains("LOCK")
        });
        let undone: Vec<_> = undone.map(|record| text(&record["record_type"])).collect();
        assert_eq!(
            undone,
            ["UNDO_INPLACE_UPDATE", "UNDO_INPLACE_UPDATE", "UNDO_DELETE", "UNDO_INSERT"]
        );
        assert!(
            records
                .iter()
                .all(|record| record["status"] == "committed" && record["undone"].is_boolean())
        );

        let records = dump(&fixture, &["--relation", "rolled_back"]);
        assert!(records.iter().any(|record| record["undone"] == true));
        assert!(records.iter().all(|record| record["undone"] == (record["status"] == "aborted")));
    }
    // No savepoint is rolled back in this one.
    for record in dump(&Fixture::unpack("z12-undo"), &[]) {
        let is_undone = record["status"] == "aborted" && record["name"] != "rollback_pending";
        assert_eq!(record["undone"], is_undone, "{record}");
    }
}

#[test]
fn filters_choose_from_the_whole() {
    let fixture = Fixture::unpack("z12-basics");
    let all = dump(&fixture, &[]);
    let (xid, undoptr) = (all[40]["xid"].to_string(), text(&all[40]["undoptr"]));
    let check = |options: &[&str], keeps: &dyn Fn(&Value) -> bool| {
        let expected: Vec<_> = all.iter().filter(|record| keeps(record)).cloned().collect();
        assert!(!expected.is_empty() && dump(&fixture, options) == expected, "{options:?}");
    };
    check(&["--log", "1"], &|record| record["log_number"] == 1);
    check(&["--xid", &xid], &|record| record["xid"] == all[40]["xid"]);
    check(&["--xid", &format!("{xid},{}", all[0]["xid"])], &|record| {
        [&all[40]["xid"], &all[0]["xid"]].contains(&&record["xid"])
    });
    check(&["--pointer", undoptr], &|record| record["undoptr"] == undoptr);
    check(&["--relation", "parted"], &|record| text(&record["name"]).starts_with("parted_"));
    check(&["--relation", "moved", "-b", "2-3"], &|record| {
        record["name"] == "moved" && record["block"] != 1
    });
    check(&["--limit", "3"], &|record| all[..3].contains(record));
    fixture
        .text(&["undo", "dump", "--pointer", "18"])
        .ok()
        .says("No undo record that is still kept matches");
    fixture
        .text(&["undo", "dump", "--relation", "movd"])
        .exits(2)
        .says("Did you mean lab.public.moved?");
    Fixture::unpack("heap-13").text(&["undo", "logs"]).exits(2).says("has no undo");
}

#[test]
fn a_segment_opens_in_its_cluster_and_alone() {
    let fixture = Fixture::unpack("z12-undo");
    let log = dump(&fixture, &["--log", "1"]);
    let (segment, _) = place(&fixture, pointer(&log[log.len() - 1]["undoptr"]));
    let expected: Vec<_> = log
        .into_iter()
        .filter(|record| place(&fixture, pointer(&record["undoptr"])).0 == segment)
        .collect();
    let open = |path: &PathBuf| pgstrata(["undo", "dump", "--json", path.to_str().unwrap()]).ok();
    assert!(open(&segment).records("undo_record") == expected);

    let copy = fixture.scratch(segment.file_name().unwrap().to_str().unwrap());
    fs::copy(&segment, &copy).unwrap();
    let lone = open(&copy).says("discard and insert pointers are unknown").records("undo_record");
    assert_eq!(pointers(&lone)[..expected.len()], pointers(&expected));
    assert_eq!(
        json!([lone[0]["name"], lone[0]["oid"], lone[0]["undone"]]),
        json!([null, expected[0]["oid"], null])
    );
    pgstrata(["page", copy.to_str().unwrap()]).exits(2).says("pgstrata undo dump");
    pgstrata(["undo", "dump", "README.md"])
        .exits(2)
        .says("does not have the name of an undo segment");
}

#[test]
fn a_missing_segment_is_a_finding_and_the_rest_is_read() {
    for lost in [0, 1599] {
        let fixture = Fixture::unpack("z12-undo");
        let all = dump(&fixture, &[]);
        let (segment, _) = place(&fixture, pointers(&dump(&fixture, &["--log", "1"]))[lost]);
        fs::remove_file(&segment).unwrap();
        let after = fixture.json(&["undo", "dump"]).exits(1);
        assert_eq!(after.finding_codes(), ["undo_segment_missing"]);
        let mut expected = pointers(&all);
        expected.retain(|&pointer| place(&fixture, pointer).0 != segment);
        // One record lies across the two segments.
        assert!(
            pointers(&after.records("undo_record"))
                .iter()
                .all(|pointer| expected.contains(pointer))
        );
        assert!(after.records("undo_record").len() + 1 >= expected.len());
        assert_eq!(
            fixture.json(&["undo", "logs"]).exits(1).finding_codes(),
            ["undo_segment_missing"]
        );
        let bulk = fixture.json(&["bloat", "bulk"]).exits(1).named("table", "bulk");
        assert_eq!(json!([bulk["tuple_count"], bulk["zheap"]["undo_len"]]), json!([100, null]));
    }
}

#[test]
fn a_torn_record_costs_only_itself() {
    let fixture = Fixture::unpack("z12-versus-heap");
    let all = dump(&fixture, &[]);
    let victim = &all[100];
    let (segment, offset) = place(&fixture, pointer(&victim["undoptr"]));
    for (within, bytes) in
        [(number(&victim["record_length"]) - 2, [0x11; 2]), (38, [0xFF; 2]), (0, [0; 2])]
    {
        overwrite(&segment, offset + within, &bytes);
        let after = fixture.json(&["undo", "stats"]).exits(1);
        assert_eq!(after.finding_codes(), ["undo_record_torn"]);
        assert!(text(&after.record("finding")["message"]).contains(text(&all[101]["undoptr"])));
        assert_eq!(after.record("undo_summary")["count"], all.len() - 1);
        assert_eq!(fixture.json(&["undo", "dump"]).exits(1).finding_codes(), ["undo_record_torn"]);
    }
}

#[test]
fn a_cycle_or_a_stray_pointer_in_a_chain_makes_its_rows_unknown() {
    for is_cycle in [true, false] {
        let fixture = Fixture::unpack("z12-basics");
        let records = dump(&fixture, &["--relation", "in_progress"]);
        let open: Vec<_> =
            records.iter().filter(|record| record["status"] == "in_progress").cloned().collect();
        let other_block = pointers(&dump(&fixture, &["-b", "2"]));
        let target = if is_cycle { *pointers(&open).last().unwrap() } else { other_block[0] };
        let (segment, offset) = place(&fixture, pointers(&open)[2]);
        overwrite(&segment, offset + UREC_BLKPREV, &target.to_le_bytes());

        for arguments in
            [&["bloat", "in_progress"][..], &["page", "in_progress"], &["undo", "dump"]]
        {
            let mut codes = fixture.json(arguments).exits(1).finding_codes();
            codes.retain(|code| code != "row_state_unknown");
            assert_eq!(codes, ["undo_chain_broken"], "{arguments:?}");
        }
        let table = fixture.json(&["bloat", "in_progress"]).named("table", "in_progress");
        assert!(number(&table["unknown_tuple_count"]) > 0 && number(&table["tuple_count"]) > 0);
    }
}

#[test]
fn damage_to_checksums_and_to_the_checkpoint_file_is_reported() {
    let fixture = Fixture::unpack("z12-undo");
    let all = dump(&fixture, &[]);
    let bulk = find(
        &all,
        "tuple_len",
        all.iter().map(|record| number(&record["tuple_len"])).max().unwrap(),
    );
    let (segment, offset) = place(&fixture, pointer(&bulk["undoptr"]));
    flip_bit(&segment, offset + 200);
    assert_eq!(fixture.json(&["undo", "stats"]).exits(1).finding_codes(), ["checksum_mismatch"]);

    fs::read_dir(fixture.pgdata().join("pg_undo"))
        .unwrap()
        .for_each(|file| truncate(&file.unwrap().path(), 100));
    let after = fixture.json(&["undo", "dump"]).exits(1);
    assert_eq!(after.finding_codes()[..], ["undo_checkpoint_damaged"]);
    let found = pointers(&after.records("undo_record"));
    assert!(pointers(&all).iter().all(|pointer| found.contains(pointer)));
}

#[test]
fn a_copy_without_undo_loses_only_the_unfinished_rows() {
    let fixture = Fixture::unpack("z12-basics");
    let before = fixture.json(&["bloat"]).ok();
    fs::remove_dir_all(fixture.pgdata().join("base/undo")).unwrap();
    let after = fixture.json(&["bloat"]).ok().says("base/undo is missing");
    assert_eq!(
        after.named("table", "slot_reuse")["tuple_count"],
        before.named("table", "slot_reuse")["tuple_count"]
    );
    assert_eq!(after.named("table", "in_progress")["exact"], false);
}

#[test]
#[ignore = "slow: tests/run runs it"]
fn damaged_undo() {
    let fixture = Fixture::unpack("z12-tpd");
    // Cut to their valid part, so that the damage falls on records.
    let logs = fixture.answers("undo_logs");
    let ends: Vec<_> = logs.iter().map(|log| place(&fixture, pointer(&log["insert"]))).collect();
    ends.iter().for_each(|(segment, end)| truncate(segment, end.next_multiple_of(8192)));
    let mut files: Vec<_> = ends.into_iter().map(|(segment, _)| segment).collect();
    files.extend(
        fs::read_dir(fixture.pgdata().join("pg_undo")).unwrap().map(|file| file.unwrap().path()),
    );
    mutations::survive(&fixture.pgdata(), &files, 100, |_| {
        vec![
            vec!["undo", "dump"],
            vec!["undo", "stats"],
            vec!["bloat", "--json"],
            vec!["page", "churn"],
        ]
    });
}
