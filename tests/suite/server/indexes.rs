//! Indexes on real servers, compared with pageinspect and with a real REINDEX.

use serde_json::Value;

use crate::{
    fixture::Fixture,
    indexes::{figures_equal_pgstatindex, pages_equal_pageinspect, predictions_equal_reindex},
    run::json_on,
    support::{
        capture::{INDEXES, Recipe, sql},
        script::Sessions,
        server::{Installation, Server, rows},
    },
};

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn every_item_of_a_fresh_fixture_equals_pageinspect() {
    let with_every_item =
        Recipe { variables: &[(":rows", "1500"), (":listed_blocks", "1000")], ..INDEXES };
    for installation in Installation::all() {
        pages_equal_pageinspect(&Fixture::capture(&with_every_item, &installation));
    }
}

/// With `--nocapture`, this prints the error of each size that is an estimate.
#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn large_indexes_against_a_real_reindex() {
    let size = std::env::var("PGSTRATA_TEST_ROWS").unwrap_or_else(|_| "60000".into());
    for installation in Installation::all() {
        println!("PostgreSQL {}", installation.version);
        let server = Server::started(&installation, false);
        Sessions::run(&server, &(sql("indexes").replace(":rows", &size) + "CHECKPOINT;"));
        let report = json_on(server.pgdata(), &["bloat", "-d", "lab"]).ok();
        let client = &mut server.connect("lab");
        client.batch_execute(&sql("answers/setup")).unwrap();
        figures_equal_pgstatindex(&report, &rows(client, &sql("answers/pgstatindex")));
        predictions_equal_reindex(&report, &rows(client, &sql("answers/reindexed")));
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn what_a_failed_concurrent_build_leaves_is_not_damage() {
    for installation in Installation::all() {
        let mut server = Server::started(&installation, true);
        let client = &mut server.connect("postgres");
        // Only the last two keys are equal, so the build has written pages when it fails.
        client
            .batch_execute(
                "CREATE TABLE t AS SELECT least(g, 99999) AS id FROM generate_series(1, 100000) g",
            )
            .unwrap();
        client.batch_execute("CREATE UNIQUE INDEX CONCURRENTLY t_id ON t (id)").unwrap_err();
        server.stop("fast");
        let index = json_on(server.pgdata(), &["bloat", "t"]).ok().records("index").remove(0);
        assert_eq!((&index["valid"], &index["rebuild_len"]), (&false.into(), &Value::Null));
        assert!(index["caveats"].to_string().contains("its build never finished"), "{index}");
    }
}
