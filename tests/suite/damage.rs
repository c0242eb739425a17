//! Damage to real files costs only the figures that depend on it, and the report says so.

use std::fs;

use serde_json::{Value, json};

use crate::{
    fixture::{BLOCK, Fixture, flip_bit, overwrite, suffixed, truncate},
    oracle::{PGSTATTUPLE, assert_accounted, assert_same},
    run::{Outcome, find, list, number},
};

const WITHOUT_CHECKSUMS: &str = "heap-16";
const WITH_CHECKSUMS: &str = "heap-17";

const PD_LOWER: u64 = 12;
const FIRST_LINE_POINTER: u64 = 24;

#[track_caller]
fn assert_unharmed(fixture: &Fixture, report: &Outcome, name: &str) {
    let table = report.named("table", name);
    assert_same(&table, find(&fixture.answers("pgstattuple"), "name", name), &PGSTATTUPLE, name);
    assert_eq!(table["exact"], true);
}

fn rows(table: &Value) -> u64 {
    number(&table["tuple_count"]) + number(&table["dead_tuple_count"])
}

#[test]
fn a_bad_page_header_costs_that_page() {
    let fixture = Fixture::unpack(WITHOUT_CHECKSUMS);
    let whole = rows(&fixture.json(&["bloat", "vacuumed"]).named("table", "vacuumed"));
    overwrite(&fixture.file_of("vacuumed"), BLOCK + PD_LOWER, &[0xFF, 0xFF]);

    let report = fixture.json(&["bloat"]).exits(1);
    let (finding, table) = (report.record("finding"), report.named("table", "vacuumed"));
    assert_eq!(
        json!([finding["code"], finding["name"], finding["block"]]),
        json!(["page_header_invalid", "vacuumed", 1])
    );
    assert_eq!(
        json!([table["exact"], table["space"]["unknown"], rows(&table)]),
        json!([false, BLOCK, whole - 24])
    );
    assert_accounted(&table);
    assert_unharmed(&fixture, &report, "hot");
    fixture
        .text(&["bloat"])
        .shows("lab.public.vacuumed: 1 page could not be read or trusted")
        .shows("pd_lower is 65535");

    let pages = fixture.json(&["page", "vacuumed"]).exits(1).records("page");
    assert_eq!(
        (pages.len(), &pages[1]["kind"], &pages[2]["kind"]),
        (13, &json!("damaged"), &json!("heap"))
    );
}

#[test]
fn tuples_are_still_shown_under_a_bad_header() {
    let fixture = Fixture::unpack(WITHOUT_CHECKSUMS);
    let before = fixture.json(&["page", "states"]).record("page");
    overwrite(&fixture.file_of("states"), PD_LOWER + 2, &[0; 6]);
    let after = fixture.json(&["page", "states"]).exits(1);
    assert_eq!(after.finding_codes(), ["page_header_invalid"]);
    assert_eq!(after.record("page")["items"], before["items"]);
}

#[test]
fn a_flipped_bit_fails_the_checksum() {
    let fixture = Fixture::unpack(WITH_CHECKSUMS);
    flip_bit(&fixture.file_of("vacuumed"), 3 * BLOCK - 1);
    let report = fixture.json(&["bloat", "vacuumed"]).exits(1);
    assert_eq!(report.finding_codes(), ["checksum_mismatch"]);
    assert_eq!(report.named("table", "vacuumed")["space"]["unknown"], BLOCK);
    let page = fixture.json(&["page", "vacuumed", "-b", "2"]).exits(1).record("page");
    assert_eq!(page["checksum_verdict"], "invalid");
    assert!(!list(&page["items"]).is_empty());
}

#[test]
fn a_bad_page_that_claims_to_be_new_is_excused_only_without_replay() {
    let fixture = Fixture::unpack(WITH_CHECKSUMS);
    overwrite(&fixture.file_of("vacuumed"), 0, &[1]);
    let report = fixture.json(&["bloat", "vacuumed", "--no-replay"]).ok();
    let report = report.says("WAL replay would replace those pages");
    assert_eq!(report.named("table", "vacuumed")["exact"], false);
    // The WAL has no image of the page, so recovery would not mend it.
    let replayed = fixture.json(&["bloat", "vacuumed"]).exits(1);
    assert_eq!(replayed.finding_codes(), ["checksum_mismatch"]);
}

#[test]
fn a_bad_line_pointer_or_tuple_header_costs_that_row() {
    let fixture = Fixture::unpack(WITHOUT_CHECKSUMS);
    let whole = rows(&fixture.json(&["bloat", "sparse"]).named("table", "sparse"));
    let second = number(&fixture.json(&["page", "sparse"]).record("page")["items"][1]["lp_off"]);
    overwrite(&fixture.file_of("sparse"), FIRST_LINE_POINTER + 2, &[0xFE, 0xFF]);
    overwrite(&fixture.file_of("sparse"), second + 22, &[3]);

    for command in ["bloat", "page"] {
        let findings = fixture.json(&[command, "sparse"]).exits(1).records("finding");
        let places: Vec<_> =
            findings.iter().map(|finding| json!([finding["code"], finding["lp"]])).collect();
        assert_eq!(
            json!(places),
            json!([["line_pointer_invalid", 1], ["tuple_header_invalid", 2]])
        );
    }
    let table = fixture.json(&["bloat", "sparse"]).named("table", "sparse");
    assert_eq!(json!([rows(&table), table["space"]["unknown"]]), json!([whole - 2, 40 + 32]));
    assert_accounted(&table);
}

#[test]
fn overlapping_tuples_and_a_foreign_page_are_findings() {
    let fixture = Fixture::unpack(WITHOUT_CHECKSUMS);
    let sparse = fixture.file_of("sparse");
    overwrite(&sparse, FIRST_LINE_POINTER, &fs::read(&sparse).unwrap()[32..36]);
    assert_eq!(fixture.json(&["bloat", "sparse"]).exits(1).finding_codes(), ["items_overlap"]);

    overwrite(&sparse, 0, &fs::read(fixture.file_of("hot_pkey")).unwrap()[BLOCK as usize..]);
    for command in ["bloat", "page"] {
        assert_eq!(
            fixture.json(&[command, "sparse"]).exits(1).finding_codes(),
            ["page_kind_wrong"]
        );
    }
}

#[test]
fn without_pg_xact_only_unhinted_rows_are_unknown() {
    let fixture = Fixture::unpack(WITHOUT_CHECKSUMS);
    fs::remove_dir_all(fixture.pgdata().join("pg_xact")).unwrap();
    let report = fixture.json(&["bloat"]).exits(1).says("pg_xact is missing");
    let (ours, answers) = (report.named("table", "unhinted"), fixture.answers("pgstattuple"));
    let theirs = find(&answers, "name", "unhinted");
    assert_eq!(
        json!([ours["unknown_tuple_count"], ours["dead_tuple_count"], ours["exact"]]),
        json!([rows(theirs), 0, false])
    );
    assert_same(&ours, theirs, &["table_len", "free_space"], "unhinted");
    assert_accounted(&ours);
    assert_unharmed(&fixture, &report, "crowded");
    assert_eq!(report.named("table", "renamed")["table_len"], BLOCK);
    fixture.text(&["bloat"]).shows("lab.public.unhinted: the state of 370 rows is unknown");
}

#[test]
fn without_pg_multixact_only_its_updates_are_unknown() {
    let fixture = Fixture::unpack(WITHOUT_CHECKSUMS);
    fs::remove_file(fixture.pgdata().join("pg_multixact/members/0000")).unwrap();
    let report = fixture.json(&["bloat", "states"]).ok().says("members/0000 is missing");
    assert_eq!(report.named("table", "states")["unknown_tuple_count"], 3);
}

#[test]
fn a_damaged_prepared_transaction_is_never_taken_for_aborted() {
    let fixture = Fixture::unpack(WITHOUT_CHECKSUMS);
    let state =
        fs::read_dir(fixture.pgdata().join("pg_twophase")).unwrap().next().unwrap().unwrap().path();
    flip_bit(&state, 75);
    let outcome = fixture.json(&["page", "states", "--unfinished", "aborted"]).exits(1);
    assert_eq!(outcome.finding_codes(), ["twophase_damaged"]);
    let page = outcome.record("page");
    assert_eq!(
        json!([page["items"][26]["state"], page["items"][27]["state"]]),
        json!(["inserting", "unknown"])
    );
}

#[test]
fn an_absent_database_or_tablespace_costs_only_what_is_in_it() {
    let fixture = Fixture::unpack(WITHOUT_CHECKSUMS);
    fs::remove_dir_all(fixture.root().join("tablespace")).unwrap();
    let report = fixture
        .json(&["bloat"])
        .ok()
        .says("Skipped the databases that have no folder")
        .says("legacy");
    assert_unharmed(&fixture, &report, "events_old");
    let absent = report.named("table", "events_new_west");
    assert_eq!(
        json!([absent["table_len"], absent["tuple_count"], absent["caveats"]]),
        json!([null, null, ["its tablespace is not there"]])
    );
    fixture
        .text(&["bloat", "-d", "legacy"])
        .exits(2)
        .says("database legacy cannot be read: its folder");
    fixture.text(&["page", "events_new_west"]).exits(2).says("its tablespace is not there");
    assert_eq!(
        fixture.text(&["bloat", "hot"]).ok().stderr,
        "",
        "what was not needed is not mentioned"
    );
}

#[test]
fn a_missing_file_is_damage_in_a_whole_cluster_but_not_in_a_pruned_copy() {
    let whole = Fixture::unpack("shop");
    fs::remove_file(whole.file_of("orders")).unwrap();
    let report = whole.json(&["bloat"]).exits(1);
    assert_eq!(report.finding_codes(), ["file_missing"]);
    assert_unharmed(&whole, &report, "customers");

    let pruned = Fixture::unpack(WITHOUT_CHECKSUMS);
    fs::remove_file(pruned.file_of("hot")).unwrap();
    pruned.text(&["bloat"]).ok().shows("lab.public.hot: its file was left out of this copy");
    pruned.text(&["bloat", "hot"]).exits(2).says("left out of this copy");
}

#[test]
fn a_file_cut_inside_a_block_or_with_a_gap_is_reported() {
    let fixture = Fixture::unpack("shop");
    let orders = fixture.file_of("orders");
    truncate(&orders, 10 * BLOCK + 100);
    let report = fixture.json(&["bloat", "orders", "--no-indexes"]).exits(1);
    assert_eq!(report.finding_codes(), ["partial_block", "rows_missing"]);
    assert_eq!(report.named("table", "orders")["space"]["unknown"], 100);
    assert_accounted(&report.named("table", "orders"));

    truncate(&orders, 10 * BLOCK);
    fs::write(suffixed(&orders, ".1"), []).unwrap();
    let report = fixture.json(&["bloat", "orders", "--no-indexes"]).exits(1);
    assert_eq!(report.finding_codes(), ["rows_missing"]);
    fs::write(suffixed(&orders, ".30000"), [0; BLOCK as usize]).unwrap();
    let report = fixture.json(&["bloat", "orders", "--map", "--no-indexes"]).exits(1);
    assert_eq!(find(&report.records("finding"), "code", "segment_short")["block"], 10);
    assert_eq!(report.named("table", "orders")["table_len"], 11 * BLOCK);
}

#[test]
fn a_damaged_map_page_is_a_warning() {
    let fixture = Fixture::unpack(WITH_CHECKSUMS);
    flip_bit(&suffixed(&fixture.file_of("vacuumed"), "_vm"), 30);
    let report = fixture.json(&["bloat", "vacuumed"]).ok();
    assert_eq!(report.finding_codes(), ["map_page_damaged"]);
    assert_unharmed(&fixture, &report, "vacuumed");
}

#[test]
fn a_ruined_pg_control_costs_the_state_of_the_cluster() {
    for ruin in [
        |path: &_| flip_bit(path, 40),
        |path: &_| truncate(path, 100),
        |path: &_| fs::remove_file(path).unwrap(),
    ] {
        let fixture = Fixture::unpack(WITH_CHECKSUMS);
        ruin(&fixture.pgdata().join("global/pg_control"));
        let report = fixture.json(&["bloat"]).exits(1);
        assert!(report.finding_codes().contains(&"control_damaged".into()));
        assert_eq!(report.record("cluster")["activity"], "unknown");
        assert_unharmed(&fixture, &report, "unhinted");
        assert_eq!(report.named("table", "states")["exact"], false);
        assert_unharmed(&fixture, &fixture.json(&["bloat", "--unfinished", "running"]), "states");
    }
}

#[test]
fn without_a_filenode_map_the_catalogs_are_found_by_their_contents() {
    let fixture = Fixture::unpack(WITHOUT_CHECKSUMS);
    flip_bit(&fixture.file_of("pg_class").with_file_name("pg_filenode.map"), 9);
    let report = fixture.json(&["bloat", "-d", "lab"]).exits(1);
    assert_eq!(report.finding_codes(), ["filenode_map_damaged"]);
    assert_unharmed(&fixture, &report, "states");
}

#[test]
fn without_pg_class_every_table_is_measured_and_none_is_an_orphan() {
    let fixture = Fixture::unpack(WITHOUT_CHECKSUMS);
    fs::remove_file(fixture.file_of("pg_class")).unwrap();
    let report = fixture.json(&["bloat", "-d", "lab"]).exits(1);
    let path = find(&fixture.answers("relations"), "name", "states")["path"].clone();
    assert_same(
        find(&report.records("table"), "path", path),
        find(&fixture.answers("pgstattuple"), "name", "states"),
        &PGSTATTUPLE,
        "states",
    );
    assert!(fixture.json(&["ls"]).exits(1).records("orphan").is_empty());
}

#[test]
fn a_table_whose_pg_class_row_is_damaged_is_found_through_other_catalogs() {
    let fixture = Fixture::unpack(WITHOUT_CHECKSUMS);
    let pg_class = fixture.file_of("pg_class");
    let bytes = fs::read(&pg_class).unwrap();
    // relkind lies 111 bytes after the start of relname.
    for name in memchr::memmem::find_iter(&bytes, b"sparse\0") {
        overwrite(&pg_class, name as u64 + 111, b"?");
    }
    let report = fixture.json(&["bloat", "-d", "lab"]).exits(1);
    assert_eq!(report.finding_codes(), ["catalog_row_damaged"]);
    assert_unharmed(&fixture, &report, "states");
    assert_unharmed(&fixture, &report, "sparse");
}

#[test]
fn without_pg_database_databases_go_by_their_oids() {
    let fixture = Fixture::unpack(WITHOUT_CHECKSUMS);
    fs::remove_file(fixture.file_of("pg_database")).unwrap();
    let oid = find(&fixture.answers("databases"), "name", "lab")["oid"].to_string();
    let report = fixture.json(&["bloat", "-d", &oid]).exits(1);
    assert_eq!(report.finding_codes(), ["file_missing"]);
    assert_unharmed(&fixture, &report, "states");
}

#[test]
fn stray_files_are_listed_with_their_reasons() {
    let fixture = Fixture::unpack("shop");
    assert_eq!(fixture.json(&["ls"]).ok().records("orphan"), [] as [Value; 0]);
    let orders = fixture.file_of("orders");
    fs::create_dir_all(fixture.pgdata().join("base/99999")).unwrap();
    fs::create_dir_all(fixture.pgdata().join("base/pgsql_tmp")).unwrap();
    let strays = [
        (orders.with_file_name("77777"), "no_relation"),
        (orders.with_file_name("t5_77778"), "temporary"),
        (suffixed(&orders, ".bak"), "foreign"),
        (fixture.pgdata().join("base/99999/1259"), "no_database"),
        (fixture.pgdata().join("base/pgsql_tmp/pgsql_tmp12.0"), "spill"),
    ];
    for (path, _) in &strays {
        fs::copy(&orders, path).unwrap();
    }
    let orphans = fixture.json(&["ls"]).ok().records("orphan");
    assert_eq!(orphans.len(), strays.len());
    for (_, reason) in strays {
        let orphan = find(&orphans, "reason", reason);
        assert_eq!(
            json!([orphan["size"], orphan["certain"]]),
            json!([fs::metadata(&orders).unwrap().len(), true])
        );
    }
}
