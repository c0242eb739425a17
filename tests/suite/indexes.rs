//! Indexes against their servers' answers.

use std::{collections::BTreeSet, fs};

use serde_json::{Value, json};

use crate::{
    fixture::{BLOCK, Fixture, MAJORS},
    oracle::{assert_all_same, assert_fields_tile, assert_index_accounted, assert_same},
    run::{Outcome, command, find, list, number, pgstrata, text},
    zheap::SPECIMENS,
};

fn fixtures() -> impl Iterator<Item = Fixture> {
    MAJORS.map(|major| Fixture::unpack(&format!("indexes-{major}")))
}

/// Holds each page that `read` gives for an index against the server's answers about it.
fn compare_pages(answers: &[Value], read: impl Fn(&str) -> Outcome) {
    for answers in answers.chunk_by(|a, b| a["name"] == b["name"]) {
        let pages = read(text(&answers[0]["name"])).ok().records("page");
        assert_eq!(pages.len(), answers.len());
        pages.iter().zip(answers).for_each(|(ours, theirs)| compare_page(ours, theirs));
    }
}

fn compare_page(ours: &Value, theirs: &Value) {
    let place = format!("{} block {}", theirs["name"], theirs["block"]);
    assert_all_same(&ours["header"], &theirs["page_header"], &["checksum"], &place);
    assert_fields_tile(ours);
    let objects = [
        ("meta", "bt_metap"),
        ("meta", "hash_metapage_info"),
        ("stats", "bt_page_stats"),
        ("stats", "hash_page_stats"),
    ];
    for (our_key, key) in objects.into_iter().filter(|(_, key)| theirs[key].is_object()) {
        // Before 14, the server gives a deleted page no figures but its type.
        if theirs[key]["type"] == "d" && !theirs[key]["btpo"].is_null() {
            continue;
        }
        // Which xid or count the metapage holds depends on the server, which a lone file does not tell.
        let unknown = if ours["name"].is_null() { "oldest_xact" } else { "" };
        assert_all_same(
            &ours[our_key],
            &theirs[key],
            &["blkno", "page_size", "btpo", unknown],
            &place,
        );
        assert!(
            theirs[key]["btpo"].is_null() || theirs[key]["btpo"] == ours["stats"]["btpo_level"],
            "{place}"
        );
    }
    let answers = [list(&theirs["bt_page_items"]), list(&theirs["hash_page_items"])].concat();
    assert!(answers.is_empty() || list(&ours["items"]).len() == answers.len(), "{place}");
    list(&ours["items"])
        .iter()
        .zip(&answers)
        .for_each(|(item, answer)| assert_all_same(item, answer, &[], &place));

    let kind = match (theirs["bt_page_stats"]["type"].as_str(), theirs["hash_page_type"].as_str()) {
        (None, Some("unused")) if ours["kind"] == "new" => "new".into(),
        (None, Some(page_type)) => format!("hash_{}", page_type.replace("metapage", "meta")),
        (None, None) => "btree_meta".into(),
        (Some(letter), _) => format!(
            "btree_{}",
            ["leaf", "root", "internal", "deleted", "half_dead"]
                ["lride".find(&letter.to_lowercase()).unwrap()]
        ),
    };
    assert_eq!(ours["kind"], kind, "{place}");
}

pub fn pages_equal_pageinspect(fixture: &Fixture) {
    for question in ["btree_pages", "hash_pages"] {
        compare_pages(&fixture.answers(question), |name| fixture.json(&["page", name, "--hex"]));
    }
}

/// `answers` are the rows of `pgstatindex.sql`.
pub fn figures_equal_pgstatindex(report: &Outcome, answers: &[Value]) {
    for answer in answers {
        let ours = report.named("index", text(&answer["name"]));
        assert_all_same(&ours, &answer["figures"], &["free_percent"], text(&answer["name"]));
        let free = |figures: &Value| figures["free_percent"].as_f64().unwrap_or(0.0);
        assert!((free(&ours) - free(&answer["figures"])).abs() < 1e-9, "{ours}");
        assert_eq!(ours["exact"], true, "{ours}");
        assert_index_accounted(&ours);
    }
}

/// `answers` are the rows of `reindexed.sql`. A size that is not marked as an estimate must be exact.
pub fn predictions_equal_reindex(report: &Outcome, answers: &[Value]) {
    for answer in answers {
        let ours = report.named("index", text(&answer["name"]));
        assert_eq!(
            number(&ours["entry_count"]) - number(&ours["dead_entry_count"]),
            answer["entries"],
            "{ours}"
        );
        let [predicted, real] =
            [&ours["rebuild_len"], &answer["size"]].map(|len| number(len) / BLOCK);
        if ours["rebuild_is_estimate"] == true {
            println!("{}: about {predicted} blocks, and really {real}", answer["name"]);
            assert!(
                answer["am"] == "hash" && predicted.abs_diff(real) <= (real / 10).max(2),
                "{predicted} for {real}: {ours}"
            );
        } else {
            assert_eq!(predicted, real, "{ours}");
        }
    }
}

#[test]
#[ignore = "slow: tests/run runs it"]
fn btree_and_hash_pages_equal_pageinspect() {
    fixtures().for_each(|fixture| pages_equal_pageinspect(&fixture));
}

#[test]
fn figures_equal_pgstatindex_and_pgstathashindex() {
    for fixture in fixtures() {
        for options in [&["bloat"][..], &["bloat", "--quick"]] {
            figures_equal_pgstatindex(&fixture.json(options).ok(), &fixture.answers("pgstatindex"));
        }
    }
}

#[test]
fn dead_entries_and_sizes_equal_what_reindex_leaves() {
    fixtures().for_each(|fixture| {
        predictions_equal_reindex(&fixture.json(&["bloat"]).ok(), &fixture.answers("reindexed"))
    });
}

/// Guards the tests above: they would pass on fixtures that had lost their hard cases.
#[test]
fn the_fixtures_hold_the_hard_cases() {
    for fixture in fixtures() {
        let report = fixture.json(&["bloat"]).ok();
        let figure = |name, key| number(&report.named("index", name)[key]);
        assert!(
            figure("keys_pkey", "killed_items") + figure("keys_descending", "killed_items") > 0
                && figure("hashed_small_idx", "dead_items") > 0
        );
        assert!(figure("keys_uuid", "dead_entry_count") > 500);
        assert!(
            figure("shapes_wide", "tree_level") >= 2 && figure("shapes_wide", "deleted_pages") > 0
        );
        assert!(
            figure("hashed_dups_idx", "overflow_pages") > 0
                && figure("hashed_dups_idx", "unused_pages") > 0
        );
        assert_eq!(figure("keys_few", "posting_lists") > 0, fixture.name != "indexes-12");
        let invalid = report.named("index", "twice_invalid");
        assert_eq!(json!([invalid["valid"], invalid["rebuild_len"]]), json!([false, null]));
    }
}

#[test]
fn shape_savings_and_chains_follow_from_the_servers_pages() {
    let fixture = Fixture::unpack("indexes-17");
    let (report, pages) = (
        fixture.json(&["bloat"]).ok(),
        [fixture.answers("btree_pages"), fixture.answers("hash_pages")].concat(),
    );
    let pages_of = |name: &'static str| pages.iter().filter(move |page| page["name"] == name);

    let wide = report.named("index", "shapes_wide");
    for (level, ours) in list(&wide["levels"]).iter().enumerate() {
        let is_there = |page: &&Value| {
            page["bt_page_stats"]["btpo_level"] == level && page["bt_page_stats"]["live_items"] != 0
        };
        assert_eq!(ours["pages"], pages_of("shapes_wide").filter(is_there).count());
    }
    assert_eq!(
        wide["pages_per_lookup"].as_f64(),
        Some(
            number(&pages_of("shapes_wide").next().unwrap()["bt_metap"]["fastlevel"]) as f64 + 1.0
        )
    );

    // Without deduplication, each TID would be a tuple of 16 bytes and a line pointer.
    let lists = pages_of("keys_few")
        .flat_map(|page| list(&page["bt_page_items"]))
        .filter(|item| item["tids"].is_array());
    let saved: u64 = lists
        .map(|item| list(&item["tids"]).len() as u64 * 20 - number(&item["itemlen"]) - 4)
        .sum();
    assert_eq!(report.named("index", "keys_few")["deduplication_saved_len"], saved);

    let stats: Vec<_> = pages_of("hashed_dups_idx")
        .map(|page| &page["hash_page_stats"])
        .filter(|stats| stats.is_object())
        .collect();
    let pages_in = |bucket: &Value| {
        stats.iter().filter(|other| other["hasho_bucket"] == *bucket).count() as u64
    };
    let hash = report.named("index", "hashed_dups_idx");
    for chains in list(&hash["overflow_chains"]) {
        let buckets = stats.iter().filter(|page| number(&page["hasho_flag"]) & 2 != 0);
        assert_eq!(
            chains["count"],
            buckets
                .filter(|page| pages_in(&page["hasho_bucket"]) == number(&chains["length"]) + 1)
                .count()
        );
    }
    let reads: u64 = stats
        .iter()
        .map(|page| number(&page["live_items"]) * pages_in(&page["hasho_bucket"]))
        .sum();
    assert!(
        (hash["pages_per_lookup"].as_f64().unwrap()
            - reads as f64 / number(&hash["live_items"]) as f64)
            .abs()
            < 0.006
    );
}

#[test]
#[ignore = "slow: tests/run runs it"]
fn other_access_methods_are_recognised_and_measured() {
    for fixture in fixtures() {
        let report = fixture.json(&["bloat", "others"]).ok();
        for answers in fixture.answers("other_index_pages").chunk_by(|a, b| a["name"] == b["name"])
        {
            let (name, am) = (text(&answers[0]["name"]), &answers[0]["am"]);
            let (pages, mut free, mut deleted) =
                (fixture.json(&["page", name, "--hex"]).ok().records("page"), 0, 0);
            for (ours, theirs) in pages.iter().zip(answers) {
                let header = &theirs["page_header"];
                // SP-GiST sets up spare pages in its buffers without ever writing them.
                if ours["kind"] == "new" && am == "spgist" && header["lower"] == 24 {
                    free += BLOCK;
                    continue;
                }
                assert_all_same(&ours["header"], header, &["checksum"], name);
                assert_fields_tile(ours);
                assert_eq!(&ours["kind"], am);
                assert!(
                    theirs["brin_page_type"].is_null()
                        || theirs["brin_page_type"] == ours["page_type"]
                );
                for opaque in [&theirs["gin_page_opaque_info"], &theirs["gist_page_opaque_info"][0]]
                    .into_iter()
                    .filter(|opaque| opaque.is_object())
                {
                    assert_same(&ours["special"], opaque, &["rightlink"], name);
                    let flags: Vec<_> = list(&ours["flag_names"])
                        .iter()
                        .map(|flag| text(flag).split_once('_').unwrap().1.to_lowercase())
                        .collect();
                    assert_eq!(json!(flags), opaque["flags"]);
                }
                deleted += u64::from(ours["page_type"] == "deleted");
                free += match text(&ours["page_type"]) {
                    "deleted" => BLOCK,
                    "meta" | "revmap" => 0,
                    _ => number(&header["upper"]) - number(&header["lower"]),
                };
            }
            let index = report.named("index", name);
            assert_eq!(
                json!([
                    index["am"],
                    index["index_size"],
                    index["free_space"],
                    index["deleted_pages"]
                ]),
                json!([am, answers.len() as u64 * BLOCK, free, deleted])
            );
            assert!(deleted > 0 || !["gist", "gin"].contains(&text(am)), "{name}");
            assert_index_accounted(&index);
        }
    }
}

#[test]
#[ignore = "slow: tests/run runs it"]
fn no_lone_index_is_taken_for_a_table() {
    let fixture = Fixture::unpack("indexes-18");
    let copy = fixture.scratch("index.bin");
    for index in fixture.answers("relations").iter().filter(|relation| {
        relation["relkind"] == "i" && relation["schema"] == "public" && relation["size"] != 0
    }) {
        let bytes = fs::read(fixture.file_of(text(&index["name"]))).unwrap();
        // Whole, and then without its first page.
        for start in [0, BLOCK as usize].into_iter().filter(|&start| start < bytes.len()) {
            fs::write(&copy, &bytes[start..]).unwrap();
            let report = pgstrata(["bloat", "--json", copy.to_str().unwrap()]);
            assert_eq!(
                json!([report.record("index")["am"], report.record("index")["rebuild_len"]]),
                json!([index["am"], null])
            );
            let pages = pgstrata(["page", "--json", copy.to_str().unwrap()]).records("page");
            assert!(
                pages.iter().all(|page| page["kind"] == "new"
                    || text(&page["kind"]).starts_with(text(&index["am"])))
            );
        }
    }
}

#[test]
fn btrees_of_versions_2_and_3() {
    for (major, version) in [(10, 2), (11, 3)] {
        let fixture = Fixture::unpack(&format!("old-btree-{major}"));
        let alone = |arguments: &[&str], name: &str| {
            fs::copy(fixture.file_of(name), fixture.scratch("16400")).unwrap();
            Outcome::of(command().args(arguments).arg("--json").arg(fixture.scratch("16400")))
        };
        compare_pages(&fixture.answers("btree_pages"), |name| alone(&["page", "--hex"], name));
        for answer in fixture.answers("pgstatindex") {
            let index = alone(&["bloat"], text(&answer["name"])).ok().record("index");
            assert_all_same(&index, &answer["figures"], &[], "old btree");
            assert_eq!(
                json!([index["version"], index["entry_count"], index["dead_entry_count"]]),
                json!([version, 900 - 41 * 4, null])
            );
        }
    }
}

#[test]
#[ignore = "slow: tests/run runs it"]
fn the_indexes_of_zheap_tables() {
    for fixture in SPECIMENS.map(Fixture::unpack) {
        let (report, mut compared) = (fixture.json(&["bloat"]).ok(), 0);
        for index in fixture.answers("relations").iter().filter(|relation| relation["kind"] == "i")
        {
            let name = text(&index["name"]);
            compare_pages(
                &fixture
                    .answers(&format!("indexes/{name}"))
                    .into_iter()
                    .map(|mut page| {
                        page["name"] = name.into();
                        page
                    })
                    .collect::<Vec<_>>(),
                |name| fixture.json(&["page", name, "--hex"]),
            );

            // Each row has one entry, and the rest are dead.
            let ours = report.named("index", name);
            let table = find(&report.records("table"), "oid", ours["parent_oid"].clone()).clone();
            if ours["rebuild_is_estimate"] == false {
                assert_eq!(
                    number(&ours["entry_count"]) - number(&ours["dead_entry_count"]),
                    table["tuple_count"],
                    "{ours}"
                );
                compared += 1;
            }
        }
        assert!(compared > 0);
    }
}

#[test]
fn indexes_come_under_their_table_unless_left_out() {
    let fixture = Fixture::unpack("indexes-15");
    let names = |arguments: &[&str]| -> BTreeSet<_> {
        fixture
            .json(arguments)
            .ok()
            .records("index")
            .iter()
            .map(|index| text(&index["name"]).to_owned())
            .collect()
    };
    assert_eq!(names(&["bloat", "vacant"]), ["vacant_pkey".to_owned()].into());
    assert!(names(&["bloat", "--no-indexes"]).is_empty());

    // Named alone, it still asks its table.
    let alone = fixture.json(&["bloat", "keys_few"]).ok();
    assert_eq!(alone.record("index"), fixture.json(&["bloat"]).named("index", "keys_few"));
    assert!(alone.records("table").is_empty());
    let quick = fixture.json(&["bloat", "keys_few", "--quick"]).ok().record("index");
    assert_eq!(json!([quick["rebuild_len"], quick["dead_entry_count"]]), json!([null, null]));
}

#[test]
fn little_memory_changes_nothing_until_the_links_do_not_fit() {
    let fixture = Fixture::unpack("indexes-14");
    let with =
        |memory| fixture.json(&["bloat", "keys_pkey", "--memory", memory]).ok().record("index");
    let blocks = number(&with("1GB")["index_size"]) / BLOCK;
    // Just the links fit, so all the table's bits go to the temporary file.
    let tight = format!("{}B", blocks * 12);
    assert_eq!(with(&tight), with("1GB"));
    assert_eq!(
        json!([with("1B")["leaf_pages"], with("1B")["rebuild_len"], with("1B")["exact"]]),
        json!([with("1GB")["leaf_pages"], null, false])
    );
    assert_eq!(
        with("1B")["caveats"],
        json!(["the links between its pages were not followed, because --memory is too low"])
    );

    let mut no_room = command();
    no_room
        .env("TMPDIR", fixture.scratch("missing"))
        .args(["bloat", "keys_pkey", "--json", "--memory", &tight, "-D"])
        .arg(fixture.pgdata());
    let index = Outcome::of(&mut no_room).ok().says("TMPDIR").record("index");
    assert_eq!(json!([index["dead_entry_count"], index["rebuild_len"]]), json!([null, null]));
}
