//! `check` finds nothing in sound files, and gives one finding for each kind of damage.
//!
//! The tests damage the cluster of `fixtures/sql/check.sql`, which has checksums off. The tests
//! with a server repeat them on every major.

pub mod editable_cluster;
mod files;
mod heap;
mod indexes;
mod zheap;

use std::fs;

use serde_json::json;

use self::editable_cluster::{EditableCluster, PAGE};
use crate::{
    fixture::{self, Fixture},
    run::{json_on, list, number},
};

pub const DAMAGE_CASES: [fn(&EditableCluster); 10] = [
    files::relation_files,
    files::small_files,
    files::pages,
    heap::items,
    heap::transaction_ids,
    heap::chains,
    heap::toast_and_visibility,
    indexes::btree,
    indexes::hash,
    indexes::against_their_tables,
];

#[test]
fn each_kind_of_damage_gives_one_finding() {
    let fixture = Fixture::unpack("check-16");
    let cluster = EditableCluster::pruned(fixture.pgdata());
    DAMAGE_CASES.iter().for_each(|case| case(&cluster));
}

#[test]
#[ignore = "slow: tests/run runs it"]
fn no_sound_fixture_has_a_finding() {
    let folder = fixture::archive("shop").with_file_name("");
    let archives = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let archives: Vec<_> = archives
        .filter(|path| path.extension().is_some_and(|extension| extension == "zst"))
        .filter(|path| !path.to_string_lossy().contains("old-btree"))
        .collect();
    assert!(archives.len() > 30);
    for mut archive in archives {
        // These have a backup too.
        let name = archive.file_prefix().unwrap().to_str().unwrap().to_owned();
        archive.extend(name.ends_with("-crash").then(|| format!("{name}/pgdata")));
        for arguments in [&["check", "--partial"][..], &["check", "--partial", "--checksums-only"]]
        {
            let report = json_on(&archive, arguments).ok();
            assert_eq!(report.finding_codes(), [""; 0], "{archive:?}");
            assert!(number(&report.record("summary")["blocks_checked"]) > 100, "{archive:?}");
        }
    }
}

#[test]
fn a_table_is_checked_past_its_bad_pages_and_repeats_are_folded() {
    let fixture = Fixture::unpack("check-16");
    let cluster = EditableCluster::pruned(fixture.pgdata());
    cluster.edit_file(&cluster.file("plain"), |bytes| bytes[PAGE..4 * PAGE].fill(0xAB));
    cluster.edit_item("plain", (7, 2), |tuple| tuple[22] = 40);
    let findings = cluster.check().exits(1).records("finding");
    let places: Vec<_> = (findings.iter())
        .map(|finding| {
            json!([finding["code"], finding["block"], finding["last_block"], finding["count"]])
        })
        .collect();
    assert_eq!(
        places,
        [json!(["page_header_invalid", 1, 3, 3]), json!(["tuple_header_invalid", 7, null, 1])]
    );
}

#[test]
fn little_memory_changes_no_finding() {
    let fixture = Fixture::unpack("check-16");
    let cluster = EditableCluster::pruned(fixture.pgdata());
    cluster.edit_page("plain_pkey", 1, editable_cluster::drop_last_item);
    cluster.edit_page("frozen", 3, |page| page.fill(0));
    let findings =
        |memory| fixture.json(&["check", "--partial", "--memory", memory]).records("finding");
    assert_eq!(findings("1GB").len(), 2);
    assert_eq!(findings("1kB"), findings("1GB"));
}

#[test]
fn an_index_alone_is_held_against_its_table_and_a_lone_file_against_itself() {
    let fixture = Fixture::unpack("check-16");
    let cluster = EditableCluster::pruned(fixture.pgdata());
    cluster.edit_page("plain_pkey", 1, editable_cluster::drop_last_item);
    assert_eq!(
        fixture.json(&["check", "plain_pkey"]).exits(1).finding_codes(),
        ["index_entry_missing"]
    );
    assert_eq!(fixture.json(&["check", "frozen"]).ok().record("summary")["relations_checked"], 5);

    cluster.edit_item("plain", (0, 1), |tuple| tuple[22] = 40);
    cluster.edit_page("wide_key", 2, |page| editable_cluster::put32(page, 8180, 7));
    for (name, code) in [("plain", "tuple_header_invalid"), ("wide_key", "index_link_invalid")] {
        let lone = fixture.scratch(name);
        fs::copy(cluster.file(name), &lone).unwrap();
        let report = crate::run::pgstrata(["check", "--json", lone.to_str().unwrap()]).exits(1);
        assert_eq!(report.finding_codes(), [code]);
        assert!(!list(&report.record("summary")["not_checked"]).is_empty());
    }
}

#[test]
fn checksums_use_the_block_number_and_are_all_that_the_quick_form_needs() {
    let fixture = Fixture::unpack("shop");
    let orders = fixture.file_of("orders");
    let mut bytes = fs::read(&orders).unwrap();
    bytes.copy_within(..PAGE, 5 * PAGE);
    fs::write(&orders, bytes).unwrap();
    for arguments in [&["check", "--partial"][..], &["check", "--partial", "--checksums-only"]] {
        let finding = fixture.json(arguments).exits(1).record("finding");
        assert_eq!(
            json!([finding["code"], finding["name"], finding["block"]]),
            json!(["checksum_mismatch", "orders", 5])
        );
    }
    fs::remove_file(orders).unwrap();
    assert_eq!(fixture.json(&["check", "orders"]).exits(1).finding_codes(), ["file_missing"]);
}

#[test]
fn a_named_table_needs_all_its_partitions_even_in_a_pruned_copy() {
    let fixture = Fixture::unpack("heap-16");
    fs::remove_file(fixture.file_of("events_old")).unwrap();
    assert_eq!(fixture.json(&["check", "events"]).exits(1).finding_codes(), ["file_missing"]);
    fixture.json(&["check", "events", "--partial"]).ok();
}

/// PostgreSQL 11 wrote such tuples when a trigger returned OLD for a row with a fast default.
#[test]
fn zeros_after_the_last_column_are_no_damage() {
    let fixture = Fixture::unpack("values-12");
    let cluster = EditableCluster::pruned(fixture.pgdata());
    let before = fixture.text(&["rows", "altered"]).ok().stdout;
    let items = fixture.json(&["page", "altered"]).record("page")["items"].take();
    let padded =
        list(&items).iter().find(|item| !number(&item["lp_len"]).is_multiple_of(8)).unwrap();
    let [lp, lp_off, lp_len] = ["lp", "lp_off", "lp_len"].map(|key| number(&padded[key]) as u32);
    cluster.edit_page("altered", 0, |page| {
        editable_cluster::set_pointer(page, lp as usize, (lp_off, 1, lp_len.next_multiple_of(8)))
    });
    cluster.check().ok();
    assert_eq!(fixture.text(&["rows", "altered"]).ok().stdout, before);
}
