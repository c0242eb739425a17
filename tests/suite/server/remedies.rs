//! Predictions against a real VACUUM and a real VACUUM FULL, under a held horizon and after it.

use serde_json::Value;

use crate::{
    fixture::BLOCK,
    run::{json_on, number, text},
    support::{
        capture::sql,
        script::Sessions,
        server::{Installation, Server, rows},
    },
};

/// Each has a schema of its own: what is run on it, and the figure that predicts the outcome.
const WHILE_HELD: [(&str, &str, &str); 2] =
    [("vacuum_now", "VACUUM", "/now/vacuum_len"), ("full_now", "VACUUM FULL", "/now/rebuild_len")];
const ONCE_RELEASED: [(&str, &str, &str); 2] =
    [("vacuum_later", "VACUUM", "/vacuum_len"), ("full_later", "VACUUM FULL", "/rebuild_len")];
const FROM_19: [(&str, &str, &str); 2] =
    [("repack", "REPACK", "/rebuild_len"), ("concurrent", CONCURRENT, "/rebuild_concurrently_len")];

const CONCURRENT: &str = "REPACK (CONCURRENTLY)";

/// REPACK (CONCURRENTLY) needs a key.
const ADD_KEYS: &str = "
    DO $$ DECLARE name text; BEGIN
      FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'concurrent' LOOP
        EXECUTE format('ALTER TABLE concurrent.%I ADD PRIMARY KEY (id)', name);
      END LOOP;
    END $$;";

/// LZ4 stands in for pglz there.
const ROUGH: &str = "compressed";

/// REPACK (CONCURRENTLY) doubles the file up to 64 blocks at a time, but sometimes adds fewer.
fn had_short_extension(blocks: u64) -> bool {
    !blocks.is_power_of_two() && !blocks.is_multiple_of(64)
}

fn compare(
    server: &Server,
    records: &[Value],
    (schema, remedy, figure): (&str, &str, &str),
) -> Vec<String> {
    let (client, mut misses) = (&mut server.connect("postgres"), Vec::new());
    let tables: Vec<_> = records.iter().filter(|record| record["schema"] == schema).collect();
    assert_eq!(tables.len(), 17);
    for table in tables {
        let name = format!("{schema}.{}", text(&table["name"]));
        client.batch_execute(&format!("{remedy} {name}")).unwrap();
        let query = format!(
            "SELECT pg_relation_size(oid) AS own, coalesce(pg_relation_size(reltoastrelid), 0) AS toast
             FROM pg_class WHERE oid = '{name}'::regclass"
        );
        let real = &rows(client, &query)[0];
        let toast = records.iter().find(|record| record["parent_oid"] == table["oid"]);
        for (record, part) in [(Some(table), "own"), (toast, "toast")] {
            let Some(record) = record else { continue };
            let figure =
                if remedy == CONCURRENT && part == "toast" { "/rebuild_len" } else { figure };
            let (ours, theirs) = (number(record.pointer(figure).unwrap()), number(&real[part]));
            let slack = match remedy {
                _ if table["name"] == ROUGH => theirs / 4,
                // It inserts the chunks, which then also fill the gaps in earlier pages.
                CONCURRENT if part == "toast" && ours > theirs => theirs / 15,
                CONCURRENT if part == "own" && had_short_extension(theirs / BLOCK) => {
                    assert!(
                        theirs + theirs / 100 + BLOCK >= number(&record["rebuild_len"]),
                        "{name}"
                    );
                    63 * BLOCK
                }
                _ => theirs / 100,
            };
            if ours.abs_diff(theirs) > slack.max(BLOCK) {
                misses.push(format!(
                    "{name} {part}: {} blocks, not {}",
                    ours / BLOCK,
                    theirs / BLOCK
                ));
            }
        }
    }
    misses
}

pub fn predictions_come_true(installation: &Installation, engine: &str) {
    println!("PostgreSQL {}", installation.version);
    let server = Server::started(installation, false);
    let count = std::env::var("PGSTRATA_TEST_ROWS").unwrap_or("16000".into());
    let script = sql("remedies").replace(":rows", &count);
    let (before, after) = script.split_once("-- the horizon is held from here").unwrap();
    let mut once_released = ONCE_RELEASED.to_vec();
    once_released.extend(FROM_19.iter().filter(|_| installation.major >= 19));
    let for_each_schema = |script: &str| {
        for (schema, ..) in WHILE_HELD.iter().chain(&once_released) {
            let script = script.replace(":schema", schema);
            Sessions::run(
                &server,
                &format!("SET default_table_access_method = {engine};\n{script}"),
            );
        }
    };
    for_each_schema(before);
    Sessions::run(&server, ADD_KEYS);
    Sessions::run(&server, "BEGIN;\nSELECT txid_current();\nPREPARE TRANSACTION 'holder';");
    for_each_schema(after);
    Sessions::run(&server, "CHECKPOINT;");

    let records = json_on(server.pgdata(), &["bloat", "-d", "postgres"]).ok().records("table");
    let mut misses = WHILE_HELD.map(|remedy| compare(&server, &records, remedy)).concat();
    Sessions::run(&server, "ROLLBACK PREPARED 'holder';");
    if engine == "zheap" {
        server.wait_for_undo_to_be_discarded();
    }
    misses.extend(once_released.iter().flat_map(|&remedy| compare(&server, &records, remedy)));
    assert!(misses.is_empty(), "{misses:#?}");

    let is_estimate = |name: &str| {
        let record = records.iter().find(|record| record["name"] == name).unwrap();
        record["rebuild_is_estimate"].as_bool().unwrap()
    };
    assert!([ROUGH, "pushed_out", "toasted"].into_iter().all(is_estimate));
    assert!(!["narrow", "defaulted", "external", "pulled_in"].into_iter().any(is_estimate));
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn on_heap() {
    Installation::all().iter().for_each(|installation| predictions_come_true(installation, "heap"));
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn vacuum_frees_what_was_said_and_cuts_a_tail_that_it_skips_to() {
    for installation in Installation::all() {
        let server = Server::started(&installation, false);
        Sessions::run(
            &server,
            "CREATE EXTENSION pgstattuple;
             CREATE TABLE t (id int, note text);
             INSERT INTO t SELECT g, repeat('.', g % 90) FROM generate_series(1, 40000) g;
             DELETE FROM t WHERE id % 3 = 0 OR id > 39000;",
        );
        let client = &mut server.connect("postgres");
        let mut lens = Vec::new();
        for _ in 0..2 {
            client.batch_execute("CHECKPOINT").unwrap();
            let before = json_on(server.pgdata(), &["bloat", "t"]).ok().named("table", "t");
            client.batch_execute("VACUUM t").unwrap();
            let after = &rows(client, "SELECT * FROM pgstattuple('t')")[0];
            assert_eq!(before["vacuum_len"], after["table_len"], "{}", installation.version);
            if lens.is_empty() {
                // From 14, the line pointers at the end of a page go too.
                let freed = number(&after["free_space"]) - number(&before["free_space"]);
                assert!(freed.abs_diff(number(&before["vacuum_freed_len"])) < freed / 50);
            }
            lens.push(number(&after["table_len"]));
        }
        assert!(lens[1] < lens[0]);
    }
}
