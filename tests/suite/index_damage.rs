//! Real indexes with links, metapages, items and flags changed.

use serde_json::{Value, json};

use crate::{
    fixture::{BLOCK, Fixture, overwrite, truncate},
    mutations,
    oracle::assert_same,
    run::{number, text},
};

const WITHOUT_CHECKSUMS: &str = "indexes-16";

/// The same in btree and in hash.
const NEXT_LINK: u64 = 8180;
const FLAGS: u64 = 8188;

#[test]
fn bad_links_are_findings_and_the_figures_remain() {
    for (name, kind) in [("keys_uuid", "btree_leaf"), ("hashed_dups_idx", "hash_bucket")] {
        let fixture = Fixture::unpack(WITHOUT_CHECKSUMS);
        let (file, before) =
            (fixture.file_of(name), fixture.json(&["bloat", name]).record("index"));
        let pages = fixture.json(&["page", name]).records("page");
        let has_next = |page: &&Value| {
            [&page["stats"]["btpo_next"], &page["stats"]["hasho_nextblkno"]]
                .iter()
                .any(|next| next.as_u64().is_some_and(|next| (1..1000).contains(&next)))
        };
        let block = number(
            &pages.iter().filter(|page| page["kind"] == kind).find(has_next).unwrap()["block"],
        );
        for (target, cause) in [(block as u32, "cycle"), (70_000, "the file ends at block")] {
            overwrite(&file, block * BLOCK + NEXT_LINK, &target.to_le_bytes());
            let report = fixture.json(&["bloat", name]).exits(1);
            let (finding, after) = (report.record("finding"), report.record("index"));
            assert_eq!(
                json!([finding["code"], finding["block"]]),
                json!(["index_link_invalid", block])
            );
            assert!(text(&finding["message"]).contains(cause), "{finding}");
            assert_same(
                &after,
                &before,
                &["index_size", "entry_count", "dead_entry_count", "space", "rebuild_len"],
                name,
            );
            assert_eq!(json!([after["exact"], after["rebuild_is_estimate"]]), json!([false, true]));
            assert_eq!(
                fixture.json(&["bloat", name, "--quick"]).exits(1).finding_codes(),
                ["index_link_invalid"]
            );
        }
    }
}

#[test]
fn a_lost_metapage_costs_only_its_own_figures() {
    for name in ["keys_few", "hashed_dups_idx"] {
        for ruin in [&[0; BLOCK as usize][..], &[0xAB; 4]] {
            let fixture = Fixture::unpack(WITHOUT_CHECKSUMS);
            let before = fixture.json(&["bloat", name]).record("index");
            overwrite(&fixture.file_of(name), if ruin.len() == 4 { 24 } else { 0 }, ruin);
            let report = fixture.json(&["bloat", name]).exits(1);
            assert_eq!(report.finding_codes(), ["metapage_invalid"]);
            let after = report.record("index");
            assert_same(
                &after,
                &before,
                &["entry_count", "dead_entry_count", "pages_per_lookup", "rebuild_len"],
                name,
            );
            assert_eq!(
                json!([after["version"], after["leaf_pages"], after["bucket_pages"]]),
                json!([null, before["leaf_pages"], before["bucket_pages"]])
            );
            fixture.text(&["bloat", name]).shows("its metapage is missing or damaged");
        }
    }
}

#[test]
fn a_cut_index_a_bad_item_and_a_damaged_table_are_told_apart() {
    let fixture = Fixture::unpack(WITHOUT_CHECKSUMS);
    truncate(&fixture.file_of("shapes_wide"), 20 * BLOCK);
    assert!(
        fixture
            .json(&["bloat", "shapes_wide"])
            .exits(1)
            .finding_codes()
            .iter()
            .all(|code| code == "index_link_invalid")
    );

    let item = number(
        &fixture.json(&["page", "keys_uuid", "-b", "1"]).record("page")["items"][5]["lp_off"],
    );
    overwrite(&fixture.file_of("keys_uuid"), BLOCK + item + 6, &[0xFF]);
    for command in ["bloat", "page"] {
        let finding = fixture.json(&[command, "keys_uuid"]).exits(1).record("finding");
        assert_eq!(
            json!([finding["code"], finding["block"], finding["lp"]]),
            json!(["index_tuple_invalid", 1, 6])
        );
    }

    let before = fixture.json(&["bloat", "keys_few"]).record("index");
    overwrite(&fixture.file_of("keys"), 12, &[0xFF; 2]);
    let after = fixture.json(&["bloat", "keys_few"]).exits(1).record("index");
    assert!(
        number(&after["dead_entry_count"]) < number(&before["dead_entry_count"]),
        "a row that cannot be read is not dead"
    );
    assert_eq!(after["rebuild_is_estimate"], true);
}

/// A server leaves these flags only when it is stopped half way, so they are set on real pages.
#[test]
fn half_dead_pages_and_splits_in_progress_are_shown() {
    let fixture = Fixture::unpack(WITHOUT_CHECKSUMS);
    overwrite(&fixture.file_of("keys_uuid"), 2 * BLOCK + FLAGS, &[0x11]);
    overwrite(&fixture.file_of("hashed_small_idx"), BLOCK + FLAGS, &[0x22]);
    assert_eq!(
        fixture.json(&["page", "keys_uuid", "-b", "2"]).ok().record("page")["kind"],
        "btree_half_dead"
    );
    fixture.text(&["page", "hashed_small_idx", "-b", "1"]).ok().shows("A split is copying");
    let report = fixture.json(&["bloat"]).ok();
    assert_eq!(
        json!([
            report.named("index", "keys_uuid")["empty_pages"],
            report.named("index", "hashed_small_idx")["splits_in_progress"]
        ]),
        json!([1, 1])
    );
}

#[test]
#[ignore = "slow: tests/run runs it"]
fn damaged_indexes() {
    let fixture = Fixture::unpack(WITHOUT_CHECKSUMS);
    let names = [
        "keys_few",
        "keys_include",
        "shapes_pair",
        "hashed_small_idx",
        "hashed_text_idx",
        "others_brin",
        "others_bloom",
    ];
    mutations::survive(&fixture.pgdata(), &names.map(|name| fixture.file_of(name)), 200, |path| {
        vec![
            vec!["bloat", path, "--json"],
            vec!["bloat", path, "--map"],
            vec!["page", path, "--hex"],
        ]
    });
    mutations::survive(
        &fixture.pgdata(),
        &["pg_attribute", "pg_index", "pg_class"].map(|name| fixture.file_of(name)),
        60,
        |_| vec![vec!["bloat", "--json"]],
    );
}
