//! Holding pgstrata's output against a server's own answers.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::{
    fixture::{BLOCK, Fixture},
    run::{find, list, number, text},
};

pub const PGSTATTUPLE: [&str; 6] =
    ["table_len", "tuple_count", "tuple_len", "dead_tuple_count", "dead_tuple_len", "free_space"];

/// The server's JSON has xids and OIDs as strings, and pgstrata's has them as numbers. It
/// writes a whole float without its point, and "NaN" for what pgstrata leaves null.
fn plain(value: &Value) -> String {
    match value {
        Value::String(text) if text == "NaN" => "null".into(),
        Value::String(text) => without_lsn_padding(text).unwrap_or(text.clone()),
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap().to_string(),
        other => other.to_string(),
    }
}

/// From 19 on, a server prints the low half of an LSN with leading zeros. `None` for other text.
fn without_lsn_padding(text: &str) -> Option<String> {
    let (high, low) = text.split_once('/').filter(|(_, low)| low.len() == 8)?;
    let [high, low] = [high, low].map(|half| u32::from_str_radix(half, 16).ok());
    Some(format!("{:X}/{:X}", high?, low?))
}

#[track_caller]
pub fn assert_same(ours: &Value, theirs: &Value, keys: &[&str], place: &str) {
    for key in keys {
        assert!(ours.get(key).is_some() && theirs.get(key).is_some(), "{place}: {key} is missing");
        assert_eq!(plain(&ours[key]), plain(&theirs[key]), "{place}: {key}");
    }
}

/// Compares every column that the server gave, except `but`.
#[track_caller]
pub fn assert_all_same(ours: &Value, theirs: &Value, but: &[&str], place: &str) {
    let keys: Vec<_> = theirs
        .as_object()
        .unwrap()
        .keys()
        .map(String::as_str)
        .filter(|key| !but.contains(key))
        .collect();
    assert_same(ours, theirs, &keys, place);
}

#[track_caller]
pub fn assert_accounted(table: &Value) {
    let sum =
        |object: &Value, keys: &[&str]| keys.iter().map(|key| number(&object[key])).sum::<u64>();
    let space = &table["space"];
    assert_eq!(
        space.as_object().unwrap().values().map(number).sum::<u64>(),
        table["table_len"],
        "{table}"
    );
    let free =
        sum(&table["fragmentation"], &["free_contiguous", "free_in_holes", "free_in_empty_pages"]);
    assert_eq!(free, space["free"], "{table}");
}

#[track_caller]
pub fn assert_index_accounted(index: &Value) {
    assert_eq!(
        index["space"].as_object().unwrap().values().map(number).sum::<u64>(),
        index["index_size"],
        "{index}"
    );
}

/// The fields of `page --hex --json` must name each byte once.
#[track_caller]
pub fn assert_fields_tile(page: &Value) {
    let mut end = 0;
    for field in list(&page["fields"]) {
        assert_eq!(field["offset"], end, "{} block {}: {field}", page["name"], page["block"]);
        end += number(&field["len"]);
    }
    assert_eq!(end, BLOCK);
}

pub fn bloat_equals_pgstattuple(fixture: &Fixture) {
    let tables = fixture.json(&["bloat"]).ok().records("table");
    for theirs in fixture.answers("pgstattuple") {
        let ours = find(&tables, "oid", theirs["oid"].clone());
        assert_same(ours, &theirs, &PGSTATTUPLE, text(&theirs["name"]));
        for key in ["tuple_percent", "dead_tuple_percent", "free_percent"] {
            assert_eq!(ours[key].as_f64(), theirs[key].as_f64(), "{key} of {ours}");
        }
        assert_eq!(ours["exact"], true);
        assert_accounted(ours);
    }
}

pub fn pages_equal_pageinspect(fixture: &Fixture) {
    let has_checksums = fixture.json(&["info"]).record("cluster")["checksums"] == true;
    for answers in fixture.answers("heap_pages").chunk_by(|a, b| a["oid"] == b["oid"]) {
        let pages = fixture
            .json(&["page", &answers[0]["oid"].to_string(), "-d", "lab", "--hex"])
            .ok()
            .records("page");
        assert_eq!(pages.len(), answers.len());
        for (ours, theirs) in pages.iter().zip(answers) {
            let place = format!("{} block {}", theirs["name"], theirs["block"]);
            assert_same(ours, theirs, &["name", "block"], &place);
            // The checksum in the server's copy of the page is stale.
            assert_all_same(&ours["header"], &theirs["page_header"], &["checksum"], &place);
            assert_eq!(ours["computed_checksum"], theirs["page_checksum"], "{place}");
            let (stored, verdict) = if has_checksums {
                (&theirs["page_checksum"], "valid")
            } else {
                (&json!(0), "absent")
            };
            assert_eq!(
                (&ours["header"]["checksum"], text(&ours["checksum_verdict"])),
                (stored, verdict),
                "{place}"
            );

            let items = list(&ours["items"]);
            assert_eq!(items.len(), list(&theirs["heap_page_items"]).len(), "{place}");
            for answer in list(&theirs["heap_page_items"])
                .iter()
                .chain(list(&theirs["heap_tuple_infomask_flags"]))
            {
                assert_all_same(find(items, "lp", answer["lp"].clone()), answer, &[], &place);
            }
            assert_fields_tile(ours);
            assert!(
                list(&ours["fields"]).iter().all(|field| field["name"] != "unclaimed"),
                "{place}"
            );
        }
    }
}

pub fn states_agree_with_a_fresh_snapshot(fixture: &Fixture) {
    for table in fixture.answers("visible_rows") {
        let pages =
            fixture.json(&["page", &table["oid"].to_string(), "-d", "lab"]).ok().records("page");
        let mut ours = BTreeSet::new();
        for page in &pages {
            let visible = list(&page["items"])
                .iter()
                .filter(|item| item["state"] == "live" || item["state"] == "deleting");
            ours.extend(visible.map(|item| format!("({},{})", page["block"], item["lp"])));
        }
        let theirs: BTreeSet<_> =
            list(&table["rows"]).iter().map(|row| text(&row["ctid"]).to_owned()).collect();
        assert_eq!(ours, theirs, "{}", table["name"]);
    }

    let page = fixture.json(&["page", "states"]).record("page");
    for answer in fixture.answers("multixacts") {
        let ours = list(&find(list(&page["items"]), "lp", answer["lp"].clone())["xmax_members"]);
        let ours: Vec<_> = ours
            .iter()
            .map(|member| json!({"xid": member["xid"], "mode": member["mode"]}))
            .collect();
        assert_eq!(ours, list(&answer["members"]));
    }
}

pub fn maps_equal_the_servers(fixture: &Fixture) {
    let tables = fixture.json(&["bloat"]).ok().records("table");
    for answer in fixture.answers("maps") {
        let (table, oid) = (find(&tables, "oid", answer["oid"].clone()), answer["oid"].to_string());
        let recorded: u64 = list(&answer["pg_freespace"]).iter().map(number).sum();
        assert_eq!(table["free_space_map"]["recorded"].as_u64().unwrap_or(0), recorded, "{table}");
        for bit in ["all_visible", "all_frozen"] {
            let theirs: Vec<_> = list(&answer["pg_visibility_map"])
                .iter()
                .filter(|b| b[bit] == true)
                .map(|b| number(&b["blkno"]))
                .collect();
            assert_eq!(table["visibility_map"][bit], theirs.len(), "{table}");
            if !theirs.is_empty() {
                let page = fixture
                    .json(&["page", &oid, "-d", "lab", "--fork", "vm", "--hex"])
                    .record("page");
                let runs = list(&page["items"]).iter().filter(|run| run[bit] == true);
                assert_eq!(
                    runs.flat_map(|run| number(&run["first_block"])..=number(&run["last_block"]))
                        .collect::<Vec<_>>(),
                    theirs
                );
                assert_fields_tile(&page);
            }
        }
        for (block, contents) in list(&answer["fsm_page_contents"]).iter().enumerate() {
            let page = fixture
                .json(&[
                    "page",
                    &oid,
                    "-d",
                    "lab",
                    "--fork",
                    "fsm",
                    "-b",
                    &block.to_string(),
                    "--hex",
                ])
                .record("page");
            // From 16, pageinspect has no answer for a page of zeros.
            let contents = contents.as_str().unwrap_or("fp_next_slot: 0\n");
            let nodes: String = list(&page["items"])
                .iter()
                .map(|node| format!("{}: {}\n", node["node"], node["category"]))
                .collect();
            assert_eq!(
                format!("{nodes}fp_next_slot: {}\n", page["fp_next_slot"].as_i64().unwrap_or(0)),
                contents
            );
            assert_fields_tile(&page);
        }
    }
}

pub fn ls_equals_pg_class(fixture: &Fixture, database: &str) {
    let ours = fixture.json(&["ls", "-d", database]).ok().records("relation");
    let theirs = fixture.answers("relations");
    assert_eq!(ours.len(), theirs.len());
    for answer in &theirs {
        let relation = find(&ours, "oid", answer["oid"].clone());
        assert_same(
            relation,
            answer,
            &["schema", "name", "am", "filenode", "path", "parent_oid"],
            text(&answer["name"]),
        );
        assert!(text(&relation["persistence"]).starts_with(text(&answer["relpersistence"])));
        assert!(answer["size"].is_null() || relation["size"] == answer["size"], "{relation}");
    }
}

pub fn cluster_equals_pg_controldata(fixture: &Fixture) {
    let cluster = fixture.json(&["info"]).ok().record("cluster");
    let controldata = fixture.answer_text("controldata.txt");
    let theirs = |label: &str| {
        controldata
            .lines()
            .find_map(|line| line.split_once(&format!("{label}:")))
            .expect(label)
            .1
            .trim()
    };
    let labels = [
        ("pg_control_version", "pg_control version number"),
        ("catalog_version_no", "Catalog version number"),
        ("system_identifier", "Database system identifier"),
        ("state", "Database cluster state"),
        ("checkpoint_lsn", "Latest checkpoint location"),
        ("redo_lsn", "REDO location"),
        ("timeline_id", "checkpoint's TimeLineID"),
        ("next_oid", "NextOID"),
        ("next_multixact_id", "NextMultiXactId"),
        ("oldest_xid", "oldestXID"),
        ("oldest_multi_xid", "oldestMultiXid"),
        ("wal_level", "wal_level setting"),
        ("block_size", "Database block size"),
        ("blocks_per_segment", "Blocks per segment of large relation"),
        ("wal_segment_size", "Bytes per WAL segment"),
    ];
    for (key, label) in labels {
        assert_eq!(plain(&cluster[key]), plain(&theirs(label).into()), "{key}");
    }
    assert_eq!(format!("{}:{}", cluster["next_xid_epoch"], cluster["next_xid"]), theirs("NextXID"));
    assert_eq!(
        cluster["oldest_active_xid"].as_u64().unwrap_or(0).to_string(),
        theirs("oldestActiveXID")
    );
    assert_eq!(cluster["checksums"], theirs("Data page checksum version") == "1");
    assert!(
        theirs("Time of latest checkpoint").contains(&text(&cluster["checkpoint_time"])[11..19])
    );
}

pub fn info_equals_the_shared_catalogs(fixture: &Fixture) {
    let info = fixture.json(&["info"]).ok();
    assert_eq!(info.record("cluster")["version"], fixture.answer("server")["major"]);
    let (ours, theirs) = (info.records("database"), fixture.answers("databases"));
    assert_eq!(ours.len(), theirs.len());
    ours.iter()
        .zip(&theirs)
        .for_each(|(ours, theirs)| assert_all_same(ours, theirs, &[], "database"));
    assert_eq!(info.named("tablespace", "far")["present"], true);

    let (ours, theirs) = (info.record("prepared_transaction"), &fixture.answers("prepared")[0]);
    assert_all_same(&ours, theirs, &["prepared"], "prepared transaction");
    assert_eq!(text(&ours["prepared"]).replace('Z', "+00:00"), text(&theirs["prepared"]));
}
