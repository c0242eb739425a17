//! The zheap fixtures against their servers' answers.

use std::{collections::BTreeSet, fs};

use serde_json::{Value, json};

use crate::{
    fixture::{BLOCK, Fixture, overwrite},
    mutations,
    oracle::{
        self, PGSTATTUPLE, assert_accounted, assert_all_same, assert_fields_tile, assert_same,
    },
    run::{find, list, number, pgstrata, text},
};

pub const SPECIMENS: [&str; 5] =
    ["z12-basics", "z12-tpd", "z12-undo", "z12-versus-heap", "z13-mixed"];

fn specimens() -> impl Iterator<Item = Fixture> {
    SPECIMENS.into_iter().map(Fixture::unpack)
}

fn zheap_tables(fixture: &Fixture) -> Vec<Value> {
    fixture
        .answers("relations")
        .into_iter()
        .filter(|table| table["am"] == "zheap" && !table["path"].is_null())
        .collect()
}

fn pages_of(fixture: &Fixture, table: &Value, options: &[&str]) -> Vec<Value> {
    fixture.json(&[&["page", &table["oid"].to_string()], options].concat()).ok().records("page")
}

/// The first column of the server's CSV, which is the only one that starts a line with a quoted TID.
fn visible_ctids(fixture: &Fixture, name: &str) -> BTreeSet<String> {
    let rows = fixture.answer_text(&format!("rows/{name}.csv"));
    rows.lines()
        .filter(|line| line.starts_with("\"("))
        .map(|line| line.split('"').nth(1).unwrap().to_owned())
        .collect()
}

#[test]
fn both_forks_are_told_by_their_control_file() {
    for fixture in specimens() {
        oracle::cluster_equals_pg_controldata(&fixture);
        let (cluster, server) =
            (fixture.json(&["info"]).record("cluster"), fixture.answer("server"));
        assert_eq!(
            json!([cluster["fork"], cluster["zheap_page_trans_slots"]]),
            json!(["zheap", server["slots"]])
        );
        assert!(text(&server["server_version"]).starts_with(&cluster["version"].to_string()));
    }
    assert!(Fixture::unpack("heap-13").json(&["info"]).record("cluster")["fork"].is_null());
}

#[test]
#[ignore = "slow: tests/run runs it"]
fn line_pointers_tuple_headers_and_slots_equal_the_servers() {
    for fixture in specimens() {
        let xids = fixture.answer("xids");
        let xids: Vec<_> = xids.as_object().unwrap().values().collect();
        for table in zheap_tables(&fixture) {
            let (pages, answers) = (
                pages_of(&fixture, &table, &["--hex"]),
                fixture.answers(&format!("pages/{}", text(&table["name"]))),
            );
            assert_eq!(pages.len(), answers.len());
            for (ours, theirs) in pages.iter().zip(&answers) {
                let place = format!("{} block {}", table["name"], theirs["block"]);
                assert_all_same(&ours["header"], &theirs["page_header"], &["checksum"], &place);
                assert!(
                    theirs["page_checksum"].is_null()
                        || ours["kind"] == "new"
                        || ours["header"]["checksum"] == theirs["page_checksum"]
                );
                assert_fields_tile(ours);
                assert_eq!(ours["kind"] == "zheap", theirs["error"].is_null(), "{place}");
                if ours["kind"] == "zheap" {
                    assert_data_page(ours, theirs, &xids, &place);
                }
            }
        }
    }
}

fn assert_data_page(ours: &Value, theirs: &Value, xids: &[&Value], place: &str) {
    let [items, answers] = [&ours["items"], &theirs["zheap_page_items"]].map(list);
    assert_eq!(items.len(), answers.len(), "{place}");
    for (item, answer) in items.iter().zip(answers) {
        // The fork's function hides the header of a tuple that is shorter than 8 bytes.
        if (1..8).contains(&number(&answer["lp_len"])) {
            assert_same(item, answer, &["lp", "lp_off", "lp_flags", "lp_len"], place);
            continue;
        }
        assert_all_same(item, answer, &["lp_as_printed", "t_infomask_info"], place);
        let says = |word: &str| list(&answer["t_infomask_info"]).contains(&word.into());
        let modes = [
            ("l-keyshare", "key_share"),
            ("l-share", "share"),
            ("l-nokey-ex", "no_key_update"),
            ("l-ex", "update"),
        ];
        assert_eq!(
            item["lock_mode"].as_str(),
            modes.iter().find(|(word, _)| says(word)).map(|(_, mode)| *mode),
            "{place}"
        );
        assert!(item["lp_flags"] != 1 || item["slot_reused"] == says("slot-reused"), "{place}");
    }
    let [slots, answers] = [&ours["slots"], &theirs["zheap_page_slots"]].map(list);
    assert_eq!(slots.len(), answers.len(), "{place}");
    for (slot, answer) in slots.iter().zip(answers) {
        assert_same(slot, answer, &["slot_id", "epoch", "xid"], place);
        assert_eq!(slot["undoptr"], format!("{:016X}", number(&answer["undoptr"])));
    }
    for slot in slots.iter().chain(list(&ours["tpd_slots"])) {
        if let Some(transaction) = xids.iter().find(|transaction| transaction["xid"] == slot["xid"])
        {
            assert_eq!(slot["status"], text(&transaction["state"]).replace(' ', "_"), "{place}");
        }
    }
}

#[test]
#[ignore = "slow: tests/run runs it"]
fn the_visible_rows_are_those_that_the_server_returned() {
    for fixture in specimens() {
        let report = fixture.json(&["bloat"]).ok().records("table");
        for table in zheap_tables(&fixture) {
            let theirs = visible_ctids(&fixture, text(&table["name"]));
            let mut ours = BTreeSet::new();
            for page in pages_of(&fixture, &table, &[]) {
                let visible = list(&page["items"]).iter().filter(|item| item["visible"] == true);
                ours.extend(visible.map(|item| format!("({},{})", page["block"], item["lp"])));
            }
            assert_eq!(ours, theirs, "{}", table["name"]);
            let record = find(&report, "oid", table["oid"].clone());
            assert_eq!(
                json!([record["am"], record["tuple_count"], record["unknown_tuple_count"]]),
                json!(["zheap", theirs.len(), 0]),
                "{record}"
            );
            assert_accounted(record);
        }
    }
}

/// The workload recorded who wrote each committed version, which for a reused slot only undo tells.
#[test]
fn each_tuples_writer_is_found_through_tpd_and_undo() {
    let (mut through_tpd, mut through_undo) = (0, 0);
    for fixture in specimens() {
        for table in zheap_tables(&fixture) {
            let name = format!("versions/{}", text(&table["name"]));
            if !fixture.root().join(format!("answers/{name}.json")).exists() {
                continue;
            }
            let versions = fixture.answer(&name);
            for page in pages_of(&fixture, &table, &[]) {
                for item in list(&page["items"]).iter().filter(|item| {
                    ["live", "deleted", "updated"].iter().any(|state| item["state"] == *state)
                }) {
                    let ctid = format!("({},{})", page["block"], item["lp"]);
                    let last = list(&versions["ctids"][&ctid])
                        .last()
                        .map_or(&Value::Null, |version| &version["xid"]);
                    let is_rolling_back =
                        list(&page["slots"]).iter().any(|slot| slot["status"] == "aborted");
                    if !last.is_null() && !is_rolling_back {
                        assert_eq!(&item["xid"], last, "{} {ctid}", table["name"]);
                        through_tpd += usize::from(
                            !item["t_slot"].is_null() && item["slot"] != item["t_slot"],
                        );
                        through_undo += usize::from(item["slot_reused"] == true);
                    }
                }
            }
        }
    }
    assert!(through_tpd > 50 && through_undo > 50, "{through_tpd} and {through_undo}");
}

#[test]
fn tpd_entries_and_stale_pointers_equal_the_independent_count() {
    for fixture in [Fixture::unpack("z12-tpd"), Fixture::unpack("z13-mixed")] {
        let (derived, report) = (fixture.answer("derived"), fixture.json(&["bloat"]).ok());
        for table in zheap_tables(&fixture) {
            let (name, pages) = (text(&table["name"]), pages_of(&fixture, &table, &[]));
            let theirs = &derived["tables"][name];
            let entry = |page: &Value, entry: &Value| {
                assert_eq!(
                    json!([list(&entry["map"]).len(), list(&entry["slots"]).len()]),
                    json!([entry["tpe_num_map_entries"], entry["tpe_num_slots"]])
                );
                json!({"tpd_block": page["block"], "lp": entry["lp"], "for_block": entry["blkno"], "map_entries": entry["tpe_num_map_entries"],
                       "slots": entry["tpe_num_slots"], "flags": entry["tpe_flags"]})
            };
            let entries: Vec<_> = pages
                .iter()
                .flat_map(|page| list(&page["entries"]).iter().map(|each| entry(page, each)))
                .collect();
            assert_eq!(entries, list(&theirs["tpd_entries"]), "{name}");
            let stale: Vec<_> = pages
                .iter()
                .filter(|page| page["tpd"]["state"] == "stale")
                .map(|page| page["block"].clone())
                .collect();
            assert_eq!(stale, list(&theirs["stale_tpd_pointers"]), "{name}");

            let record = report.named("table", name);
            let figures = &record["zheap"];
            assert_eq!(
                json!([
                    figures["data_pages"],
                    figures["tpd_entries"],
                    figures["stale_tpd_pointers"]
                ]),
                json!([theirs["data_blocks"], entries.len(), stale.len()])
            );
            assert_eq!(
                record["space"]["tpd_pages"],
                list(&theirs["tpd_blocks"]).len() as u64 * BLOCK
            );
        }
    }
}

#[test]
fn holes_and_free_space_follow_from_the_servers_pages() {
    let fixture = Fixture::unpack("z12-versus-heap");
    let report = fixture.json(&["bloat"]).ok();
    for name in ["frag_zheap", "sparse_zheap"] {
        let pages = fixture.answers(&format!("pages/{name}"));
        let holes = pages.iter().filter(|page| page["error"].is_null()).map(|page| {
            let stored: u64 = list(&page["zheap_page_items"])
                .iter()
                .map(|item| number(&item["lp_len"]).next_multiple_of(2))
                .sum();
            number(&page["page_header"]["special"]) - number(&page["page_header"]["upper"]) - stored
        });
        let table = report.named("table", name);
        assert_eq!(table["fragmentation"]["free_in_holes"], holes.sum::<u64>());
        assert_eq!(
            table["free_space_map"]["recorded"],
            pages.iter().map(|page| number(&page["pg_freespace"])).sum::<u64>()
        );
        assert!(
            number(&table["zheap"]["compaction_gain"])
                >= number(&table["fragmentation"]["free_in_holes"])
                    + number(&table["dead_tuple_len"])
        );
    }
    assert!(number(&report.named("table", "frag_zheap")["fragmentation"]["free_in_holes"]) > 0);
    assert_eq!(report.named("table", "sparse_zheap")["dead_tuple_count"], 450);
    for (name, theirs) in fixture.answer("pgstattuple").as_object().unwrap() {
        assert_same(&report.named("table", name), theirs, &PGSTATTUPLE, name);
    }
}

#[test]
fn the_published_figures_come_out_of_the_bytes() {
    let fixture = Fixture::unpack("z12-versus-heap");
    for (name, row_len, rows_on_a_page) in [("accounts_zheap", 102, 76), ("accounts_heap", 121, 61)]
    {
        let table = fixture.json(&["bloat", name]).ok().named("table", name);
        assert_eq!(
            json!([table["tuple_count"], table["tuple_len"]]),
            json!([2000, 2000 * row_len])
        );
        let page = fixture.json(&["page", name, "-b", "1"]).record("page");
        assert_eq!(
            list(&page["items"]).iter().filter(|item| item["lp_len"] == row_len).count(),
            rows_on_a_page
        );
    }
}

#[test]
fn unfinished_changes_are_seen_through() {
    let fixture = Fixture::unpack("z12-undo");
    let page = fixture.json(&["page", "rollback_pending", "-b", "1"]).ok().record("page");
    let rows: Vec<_> = list(&page["items"])
        .iter()
        .map(|item| json!([item["state"], item["visible"], item["in_undo"]]))
        .collect();
    // The aborted transaction updated rows 1 to 3 in place, deleted row 4 and inserted the last.
    assert_eq!(
        json!([rows[0], rows[3], rows[rows.len() - 1]]),
        json!([["aborted", true, true], ["live", true, false], ["aborted", false, false]])
    );
    let figures =
        fixture.json(&["bloat", "rollback_pending"]).named("table", "rollback_pending")["zheap"]
            .clone();
    assert_eq!(
        json!([figures["page_slots"]["aborted"], figures["compaction_gain"]]),
        json!([1, 0])
    );

    let open =
        Fixture::unpack("z12-basics").json(&["page", "in_progress", "-b", "1"]).ok().record("page");
    let states: BTreeSet<_> =
        list(&open["items"]).iter().map(|item| text(&item["state"])).collect();
    assert_eq!(states, ["deleting", "inserting", "live"].into());
}

#[test]
fn a_lone_file_shows_its_slot_count_and_its_tpd_pages() {
    for (specimen, slots) in [("z12-tpd", 4), ("z13-mixed", 16)] {
        let fixture = Fixture::unpack(specimen);
        let (copy, bytes) =
            (fixture.scratch("table.bin"), fs::read(fixture.file_of("tpd_open")).unwrap());
        fs::write(&copy, &bytes).unwrap();
        let lone = |command| pgstrata([command, copy.to_str().unwrap(), "--json"]).ok();
        let kinds = |pages: Vec<Value>| {
            pages
                .iter()
                .map(|page| json!([page["kind"], page["entries"][0]["slots"][0]["slot_id"]]))
                .collect::<Vec<_>>()
        };
        let expected = fixture.json(&["page", "tpd_open"]).records("page");
        assert_eq!(kinds(lone("page").records("page")), kinds(expected.clone()));
        let table = lone("bloat").record("table");
        assert_eq!(
            json!([
                table["am"],
                table["zheap"]["slots_per_page"],
                table["zheap"]["undo_len"],
                table["exact"]
            ]),
            json!(["zheap", slots, null, false])
        );

        let tpd_block = number(&find(&expected, "kind", "tpd")["block"]) as usize;
        fs::write(&copy, bytes.chunks(BLOCK as usize).nth(tpd_block).unwrap()).unwrap();
        assert_eq!(lone("page").record("page")["kind"], "tpd");
    }
}

/// The 12 fork leaves such a map after a rollback, as with seeds 11 and 32 of `seeded_kills`.
#[test]
fn a_slot_may_be_beyond_its_tpd_entry_unless_the_row_has_an_uncommitted_change() {
    let (committed, uncommitted) = (5, 7);
    let fixture = Fixture::unpack("z12-tpd");
    let (file, pages) =
        (fixture.file_of("tpd_open"), fixture.json(&["page", "tpd_open"]).records("page"));
    let rows = fixture.text(&["rows", "tpd_open"]).ok().stdout;
    let map = 2 * BLOCK + number(&pages[2]["items"][0]["lp_off"]) + 10;
    overwrite(&file, map + committed - 1, &[76]);
    assert_eq!(fixture.text(&["rows", "tpd_open"]).ok().stdout, rows);
    overwrite(&file, map + uncommitted - 1, &[76]);
    assert_eq!(fixture.json(&["rows", "tpd_open"]).exits(1).finding_codes(), ["slot_invalid"]);
}

#[test]
fn a_bad_slot_number_or_tpd_entry_costs_only_its_rows() {
    let fixture = Fixture::unpack("z12-tpd");
    let (file, before) =
        (fixture.file_of("tpd_open"), fixture.json(&["page", "tpd_open"]).records("page"));
    overwrite(&file, BLOCK + number(&before[1]["items"][0]["lp_off"]) + 1, &[9 << 3]);
    overwrite(&file, 2 * BLOCK + number(&before[2]["items"][0]["lp_off"]) + 6, &[0xFF]);
    let codes = |command| fixture.json(&[command, "tpd_open"]).exits(1).finding_codes();
    assert_eq!(codes("page"), ["slot_invalid", "tpd_entry_invalid"]);
    assert_eq!(codes("bloat"), ["row_state_unknown", "slot_invalid", "tpd_entry_invalid"]);
    let after = fixture.json(&["page", "tpd_open", "-b", "1"]).record("page");
    assert_eq!(after["tpd"]["state"], "unreadable");
    for (was, is) in list(&before[1]["items"]).iter().zip(list(&after["items"])).skip(1) {
        let depends = was["t_slot"] == 4 && was["slot_reused"] == false;
        assert_eq!(is["state"], if depends { json!("unknown") } else { was["state"].clone() });
    }
}

#[test]
#[ignore = "slow: tests/run runs it"]
fn damaged_zheap_tables() {
    let fixture = Fixture::unpack("z12-tpd");
    let files = ["tpd_open", "churn", "tpd_pruned"].map(|name| fixture.file_of(name));
    mutations::survive(&fixture.pgdata(), &files, 120, |path| {
        vec![vec!["bloat", path, "--json"], vec!["page", path, "--hex"], vec!["undo", "dump"]]
    });
}
