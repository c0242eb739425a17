//! The heap fixtures of all seven majors against their servers' answers.

use std::collections::BTreeSet;

use serde_json::json;

use crate::{
    fixture::{Fixture, MAJORS},
    oracle,
    run::{find, list, number, text},
};

fn fixtures() -> impl Iterator<Item = Fixture> {
    MAJORS.map(|major| Fixture::unpack(&format!("heap-{major}")))
}

#[test]
fn bloat_equals_pgstattuple() {
    fixtures()
        .chain([Fixture::unpack("shop")])
        .for_each(|fixture| oracle::bloat_equals_pgstattuple(&fixture));
}

#[test]
fn pages_equal_pageinspect() {
    fixtures().for_each(|fixture| oracle::pages_equal_pageinspect(&fixture));
}

#[test]
fn states_agree_with_a_fresh_snapshot() {
    fixtures().for_each(|fixture| oracle::states_agree_with_a_fresh_snapshot(&fixture));
}

#[test]
fn maps_equal_the_servers() {
    fixtures().for_each(|fixture| oracle::maps_equal_the_servers(&fixture));
}

#[test]
fn ls_equals_pg_class() {
    fixtures().for_each(|fixture| oracle::ls_equals_pg_class(&fixture, "lab"));
    oracle::ls_equals_pg_class(&Fixture::unpack("shop"), "shop");
}

#[test]
fn info_equals_the_servers() {
    for fixture in fixtures() {
        oracle::cluster_equals_pg_controldata(&fixture);
        oracle::info_equals_the_shared_catalogs(&fixture);
    }
}

/// Guards the tests above: they would pass on fixtures that had lost their hard cases.
#[test]
fn the_fixtures_hold_the_hard_cases() {
    const XMIN_HINTS: u64 = 0x0300;
    const XMAX_COMMITTED: u64 = 0x0400;
    for fixture in fixtures() {
        let pages = fixture.answers("heap_pages");
        let items = |name| {
            pages
                .iter()
                .filter(move |page| page["name"] == name)
                .flat_map(|page| list(&page["heap_page_items"]))
        };
        assert!(
            items("unhinted")
                .all(|item| number(&item["t_infomask"]) & (XMIN_HINTS | XMAX_COMMITTED) == 0)
        );
        assert!(items("states").all(|item| number(&item["t_infomask"]) & XMAX_COMMITTED == 0));
        assert_eq!(list(&find(&pages, "name", "crowded")["heap_page_items"]).len(), 291);
        assert_eq!(fixture.answers("multixacts").len(), 4);
        assert_ne!(find(&fixture.answers("relations"), "name", "pg_class")["filenode"], 1259);

        let page = fixture.json(&["page", "states"]).record("page");
        let states: BTreeSet<_> =
            list(&page["items"]).iter().map(|item| text(&item["state"])).collect();
        assert_eq!(
            states,
            ["aborted", "deleted", "deleting", "inserting", "live", "updated"].into()
        );
    }
}

#[test]
fn fragmentation_follows_from_the_servers_pages() {
    for fixture in fixtures() {
        let report = fixture.json(&["bloat"]).ok();
        let pages = fixture.answers("heap_pages");
        for name in ["hot", "crowded", "vacuumed"] {
            let items = pages
                .iter()
                .filter(|page| page["name"] == name)
                .flat_map(|page| list(&page["heap_page_items"]));
            let with_flags =
                |lp_flags: u8| items.clone().filter(|item| item["lp_flags"] == lp_flags).count();
            let table = report.named("table", name);
            let counts = ["unused", "redirect", "dead"]
                .map(|state| number(&table["fragmentation"][format!("{state}_line_pointers")]));
            assert_eq!(counts, [0, 2, 3].map(|lp_flags| with_flags(lp_flags) as u64), "{name}");
            let padding: u64 = items
                .map(|item| number(&item["lp_len"]))
                .map(|len| len.next_multiple_of(8) - len)
                .sum();
            assert_eq!(table["space"]["padding"], padding);
        }

        // 300 rows at 24 to a page, of which the last 100 went; then one more was deleted.
        let vacuumed = report.named("table", "vacuumed");
        assert_eq!(vacuumed["fragmentation"]["empty_tail_pages"], 4);
        assert_eq!(vacuumed["free_space_map"]["wrong_pages"], 0);

        // Every heap-only tuple is in one chain.
        let hot = report.named("table", "hot");
        let chained: u64 = list(&hot["fragmentation"]["hot_chains"])
            .iter()
            .map(|c| number(&c["length"]) * number(&c["count"]))
            .sum();
        let items = pages
            .iter()
            .filter(|page| page["name"] == "hot")
            .flat_map(|page| list(&page["heap_page_items"]));
        let in_chains = items
            .filter(|item| item["t_infomask2"].as_u64().is_some_and(|bits| bits & 0xC000 != 0))
            .count();
        assert_eq!(chained, in_chains as u64);
        assert_eq!(hot["fillfactor"], 60);
    }
}

#[test]
fn toast_and_partitions_come_with_their_parent() {
    let fixture = Fixture::unpack("heap-16");
    let report = fixture.json(&["bloat", "events", "events_old", "--sort", "name"]).ok();
    let tables = report.records("table");
    let partitions: Vec<_> = tables
        .iter()
        .filter(|table| table["kind"] == "table")
        .map(|table| json!([table["name"], table["parent"]]))
        .collect();
    assert_eq!(
        json!(partitions),
        json!([
            ["events_new_east", "events_new"],
            ["events_new_west", "events_new"],
            ["events_old", "events"]
        ])
    );
    assert_eq!(report.named("partitioned_table", "events")["partitions"], 2);

    let documents = fixture.json(&["bloat", "documents"]).ok().records("table");
    assert_eq!(
        (&documents[1]["kind"], &documents[1]["parent"]),
        (&json!("toast"), &json!("documents"))
    );
    assert_eq!(
        fixture.json(&["bloat", "lab.public.twin"]).records("table").len(),
        1,
        "an heir is no partition"
    );
}

#[test]
fn sorting_limits_and_minimum_size() {
    let fixture = Fixture::unpack("shop");
    let names = |options: &[&str]| {
        let tables = fixture
            .json(&[&["bloat", "public.*", "--no-indexes"], options].concat())
            .ok()
            .records("table");
        let tables = tables.iter().filter(|table| table["kind"] == "table");
        tables.map(|table| text(&table["name"]).to_owned()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(names(&[]), "orders events_q1 events_q2 invoices customers");
    assert_eq!(names(&["--sort", "name"]), "customers events_q1 events_q2 invoices orders");
    assert_eq!(names(&["--sort", "free", "--limit", "1"]), "events_q1 events_q2");
    assert_eq!(
        names(&["--sort", "dead", "--min-size", "500kB"]),
        "orders invoices events_q1 events_q2"
    );
}

#[test]
fn the_heat_map_adds_up_to_the_table() {
    let table =
        Fixture::unpack("shop").json(&["bloat", "orders", "--map"]).ok().named("table", "orders");
    for part in ["live", "dead", "free"] {
        assert_eq!(
            list(&table["map"]["cells"]).iter().map(|cell| number(&cell[part])).sum::<u64>(),
            table["space"][part]
        );
    }
}

#[test]
fn unfinished_transactions_can_be_read_as_after_a_crash() {
    let fixture = Fixture::unpack("heap-14");
    let counts = |options: &[&str]| {
        let table =
            fixture.json(&[&["bloat", "states"], options].concat()).ok().named("table", "states");
        (number(&table["tuple_count"]), number(&table["dead_tuple_count"]))
    };
    let (live, dead) = counts(&[]);
    // The open transaction wrote three rows. The prepared one survives a crash.
    assert_eq!(counts(&["--unfinished", "aborted"]), (live - 3, dead + 3));
}
