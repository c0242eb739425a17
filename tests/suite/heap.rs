//! The heap fixtures of every major version against their servers' answers.

use std::{collections::BTreeSet, process::Stdio};

use serde_json::json;
use wait4::Wait4;

use crate::{
    fixture::{Fixture, MAJORS, flip_bit, truncate},
    oracle,
    run::{command, find, json_on, list, number, on, text},
    support::server::{Installation, Server, rows},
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
#[ignore = "slow: tests/run runs it"]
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

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn page_shows_toast_pointers_and_checksums_as_the_server_has_them() {
    let mut server = Server::started(&Installation::newest(), true);
    let mut client = server.connect("postgres");
    client
        .batch_execute(
            "CREATE TABLE e AS SELECT 1 id, string_agg(md5(i::text), '') a FROM generate_series(1, 400) i;
             CREATE TABLE many WITH (fillfactor = 10) AS SELECT generate_series(1, 1000) id",
        )
        .unwrap();
    let facts = "SELECT reltoastrelid::int8 oid, reltoastrelid::regclass::text name,
                 pg_relation_filepath(reltoastrelid) toast, pg_relation_filepath('many') many
                 FROM pg_class WHERE relname = 'e'";
    let facts = rows(&mut client, facts).remove(0);
    let chunks = "SELECT min(chunk_id::int8) id, sum(length(chunk_data)) len FROM";
    let chunks = rows(&mut client, &format!("{chunks} {}", text(&facts["name"]))).remove(0);
    server.stop("fast");

    let pointers = json!([{
        "column": "a", "attnum": 2, "va_valueid": chunks["id"], "va_toastrelid": facts["oid"],
        "va_rawsize": 12804, "va_extsize": chunks["len"],
    }]);
    let words = format!("a is TOAST value {} in table {}", chunks["id"], facts["oid"]);
    for is_lost in [false, true] {
        if is_lost {
            truncate(&server.pgdata().join(text(&facts["toast"])), 0);
        }
        let item = &json_on(server.pgdata(), &["page", "e"]).record("page")["items"][0];
        assert_eq!((&item["toast_pointers"], item["values"]["a"].is_null()), (&pointers, is_lost));
        on(server.pgdata(), &["page", "e"]).shows(&words);
    }

    let pages = json_on(server.pgdata(), &["page", "many"]).ok().records("page");
    let is_negative = |page: &&serde_json::Value| page["header"]["checksum"].as_i64() < Some(0);
    let block =
        number(&pages.iter().find(is_negative).expect("half of all checksums are")["block"]);
    flip_bit(&server.pgdata().join(text(&facts["many"])), block * 8192 + 4000);
    let arguments = ["page", "many", "-b", &block.to_string()];
    let page = json_on(server.pgdata(), &arguments).record("page");
    let (stored, computed) =
        (&page["header"]["checksum_unsigned"], &page["computed_checksum_unsigned"]);
    on(server.pgdata(), &arguments).shows(&format!(
        "checksum {stored}, signed {} (INVALID: the calculated checksum is {computed}",
        page["header"]["checksum"]
    ));
    server.start();
    server.connect("postgres").batch_execute("TABLE many").unwrap_err();
    let log = std::fs::read_to_string(server.home().join("log")).unwrap();
    assert!(
        log.contains(&format!("calculated checksum {computed} but expected {stored}")),
        "{log}"
    );
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn page_holds_no_more_large_values_than_rows_does() {
    let mut server = Server::started(&Installation::newest(), false);
    // Many large rows on the first page, and a few in the pages of each other thread.
    let wide = r#"CREATE TABLE wide AS SELECT i, repeat(md5(i::text) || 'é"',
                      CASE WHEN i <= 30 OR i % 500 = 0 THEN 26000 ELSE 3 END) v
                  FROM generate_series(1, 4000) i"#;
    server.connect("postgres").batch_execute(wide).unwrap();
    server.stop("fast");
    let [page, rows] = ["page", "rows"].map(|name| {
        let mut run = command();
        run.args([name, "wide", "--json", "-j4", "-D"]).arg(server.pgdata()).stdout(Stdio::null());
        let usage = run.spawn().unwrap().wait4().unwrap();
        assert!(usage.status.success());
        usage.rusage.maxrss
    });
    // With room for the noise of threads. The first page's values alone are 27 MB.
    assert!(page < rows + (6 << 20), "{page} against {rows}");

    let pages = json_on(server.pgdata(), &["page", "wide", "-j4"]).ok().records("page");
    let rows = json_on(server.pgdata(), &["rows", "wide"]).ok().records("row");
    let items = pages.iter().flat_map(|page| list(&page["items"]));
    assert!(items.map(|item| &item["values"]).eq(rows.iter().map(|row| &row["values"])));
}
