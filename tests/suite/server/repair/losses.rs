//! How the losses are named, and what the copy does before and during `after-repair.sql`.

use std::{collections::BTreeSet, fs};

use super::{
    Help, faults, options_for,
    patient::{Patient, Stop},
    verdict::Repaired,
};
use crate::{
    run::{Outcome, json_on, on, text},
    server::replay::export_with,
    support::{
        script::Sessions,
        server::{Installation, Server, rows, stdout_of},
        wal::segments,
    },
};

fn keys_in(outcome: &Outcome) -> BTreeSet<String> {
    outcome.records("lost_row").iter().map(|row| text(&row["key"]["id"]).into()).collect()
}

fn lost_rows_are_named_by_their_keys(patient: &Patient) {
    let cluster = patient.copy(Stop::Shutdown);
    cluster.zero("customers", 3);
    let (pgdata, mut copy) = (cluster.server.pgdata(), cluster.repair(&[]));
    copy.start();
    let client = &mut copy.server.connect("postgres");
    // Before the script, no index gives a wrong answer or lets a duplicate in.
    client.batch_execute("SET enable_seqscan = off").unwrap();
    let kept: BTreeSet<_> = rows(client, "SELECT id::text FROM customers WHERE id > 0")
        .iter()
        .map(|row| text(&row["id"]).to_owned())
        .collect();
    assert!(client.batch_execute("INSERT INTO customers VALUES (1, 'twice')").is_err());
    let all = patient.tables["postgres.public.customers"]
        .lines()
        .map(|row| row.split('\t').next().unwrap());
    let lost: BTreeSet<_> = all.filter(|id| !kept.contains(*id)).map(String::from).collect();
    assert!(lost.len() > 50);
    assert_eq!(keys_in(&copy.report), lost);
    assert_eq!(copy.report.record("repair_summary")["rows_lost"], lost.len());
    let check = json_on(&pgdata, &["check"]).exits(1);
    assert_eq!(keys_in(&check), lost);
    assert_eq!(keys_in(&json_on(&pgdata, &["rows", "customers"]).exits(1)), lost);
    assert!(check.stdout.contains("pgstrata repair --dry-run") && check.run_advice() > 0);
    on(&pgdata, &["rows", "customers"]).says(&format!("(id)=({})", lost.first().unwrap()));

    let orphans =
        rows(client, "SELECT FROM orders WHERE customer NOT IN (SELECT id FROM customers)");
    let listed = copy.run_script();
    assert!(!orphans.is_empty());
    assert_eq!(
        listed.lines().filter(|line| line.contains("orders_customer_fkey")).count(),
        orphans.len()
    );
    assert_eq!(copy.run_script(), listed);
}

/// The backup's page has the old versions of rows that an update has moved to a later page.
fn duplicates_are_listed_and_can_be_corrected(patient: &Patient) {
    let cluster = patient.copy(Stop::Shutdown);
    cluster.zero("orders", 1);
    let mut copy = cluster.repair(&options_for(&cluster, Stop::Shutdown, &[Help::Backup]).0);
    copy.report = copy.report.exits(1).shows("before the damaged cluster");
    copy.start();
    let (listed, client) = (copy.run_script(), &mut copy.server.connect("postgres"));
    let twice = rows(client, "SELECT FROM orders GROUP BY id HAVING count(*) > 1");
    assert!(!twice.is_empty());
    assert_eq!(
        listed.lines().filter(|line| line.contains("|orders_pkey|key (")).count(),
        twice.len()
    );
    client
        .batch_execute(
            "DELETE FROM orders a USING orders b WHERE a.id = b.id AND a.total < b.total",
        )
        .unwrap();
    assert_eq!(copy.run_script(), "");
    assert_eq!(copy.server.value("SELECT count(*) FROM pg_index WHERE NOT indisvalid"), "0");
}

fn a_lost_value_leaves_its_row_readable(patient: &Patient) {
    let cluster = patient.copy(Stop::Shutdown);
    cluster.remove("later toast");
    let mut copy = cluster.repair(&[]);
    copy.start();
    let lost = copy.report.records("lost_row");
    assert!(
        lost.len() == 12
            && lost.iter().all(|row| row["column"] == "body" && row["name"] == "later")
    );
    assert_eq!(copy.server.value("SELECT count(*) FROM later WHERE body IS NULL"), "12");
}

fn surviving_indexes_keep_the_names_of_roles_and_databases(patient: &Patient) {
    let cluster = patient.copy(Stop::Shutdown);
    cluster.zero("pg_authid", 0);
    cluster.zero("pg_database", 0);
    cluster.repair(&[]).report.exits(2).says("initdb");
    let (options, _donors) = options_for(&cluster, Stop::Shutdown, &[Help::Initdb]);
    let mut copy = cluster.repair(&options);
    copy.start();
    let owners = rows(
        &mut copy.server.connect("shop"),
        "SELECT tableowner FROM pg_tables WHERE tablename = 'items'",
    );
    assert_eq!(owners[0]["tableowner"], "clerk");
}

fn a_copy_whose_script_has_not_run_gets_a_script_again(patient: &Patient) {
    let cluster = patient.copy(Stop::Shutdown);
    cluster.zero("customers_pkey", 2);
    let first = cluster.repair(&[]).server;
    let mut second = Repaired::of(&first.installation, &first.pgdata(), &[]);
    second.start();
    second.run_script();
    second.assert_is_sound();
}

fn only_base_is_read_without_a_repair(patient: &Patient) {
    let cluster = patient.copy(Stop::Shutdown);
    faults::keep_only_base(&cluster);
    let pgdata = cluster.server.pgdata();
    for path in [pgdata.clone(), pgdata.join("base")] {
        let (tables, _) = export_with(|rows| on(&path, rows));
        let items = tables.iter().find(|(name, _)| name.ends_with(".public.items")).unwrap().1;
        assert_eq!(*items, patient.tables["shop.public.items"]);
        assert!(
            json_on(&path, &["ls"])
                .records("relation")
                .iter()
                .any(|own| own["name"] == "customers")
        );
        assert_eq!(json_on(&path, &["bloat", "later"]).named("table", "later")["table_len"], 8192);
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn losses_are_named() {
    let patient = &Patient::new(&Installation::newest_full());
    lost_rows_are_named_by_their_keys(patient);
    duplicates_are_listed_and_can_be_corrected(patient);
    a_lost_value_leaves_its_row_readable(patient);
    surviving_indexes_keep_the_names_of_roles_and_databases(patient);
    a_copy_whose_script_has_not_run_gets_a_script_again(patient);
    only_base_is_read_without_a_repair(patient);
}

const AWKWARD: &str = r#"
    CREATE DOMAIN filled AS int[] NOT NULL;
    CREATE TABLE parted (id int, numbers int[] NOT NULL, words text CHECK (words <> '') NOT NULL, more filled) PARTITION BY RANGE (id);
    CREATE TABLE part PARTITION OF parted DEFAULT;
    INSERT INTO parted SELECT 1, array_agg(hashint4(i)), string_agg(md5(i::text), ''), array_agg(hashint4(-i)) FROM generate_series(1, 2000) i;
    CREATE FUNCTION refuse() RETURNS event_trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'no DDL'; END$$;
    CREATE EVENT TRIGGER frozen ON ddl_command_start EXECUTE FUNCTION refuse();
"#;

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn the_printed_command_works_in_an_awkward_cluster() {
    let mut server = Server::keeping_wal(&Installation::newest_full(), 1);
    server.start();
    Sessions::run(&server, "CREATE DATABASE \"a \"\"b\"\" 'c\";\n");
    let client = &mut server.connect("a \"b\" 'c");
    client.batch_execute(AWKWARD).unwrap();
    let toast = rows(
        client,
        "SELECT pg_relation_filepath(reltoastrelid) AS path FROM pg_class WHERE relname = 'part'",
    );
    server.start_segment();
    // This record goes on in the next segment.
    let last =
        server.value("pg_walfile_name(pg_logical_emit_message(true, '', repeat('x', 1 << 20)))");
    server.stop("immediate");
    let pgdata = server.pgdata();
    let (first, wal) = (&segments(&pgdata.join("pg_wal"))[..], pgdata.join("pg_wal"));
    let kept = first.iter().rfind(|name| **name < last).unwrap();
    first
        .iter()
        .filter(|name| *name != kept)
        .for_each(|name| fs::remove_file(wal.join(name)).unwrap());
    fs::remove_file(pgdata.join(text(&toast[0]["path"]))).unwrap();
    fs::remove_dir_all(pgdata.join("base/1")).unwrap();

    let copy = Server::without_cluster(&server.installation);
    let report =
        on(&pgdata, &["repair", "--no-sync", "-o", copy.pgdata().to_str().unwrap()]).exits(1);
    let mut copy = Repaired {
        server: copy,
        report: report.shows(&format!("the next segment, {last}, is missing")),
    };
    copy.start();
    let printed = copy
        .report
        .stdout
        .lines()
        .find_map(|line| line.trim().strip_prefix("psql -X -h /tmp -p 55432 "))
        .unwrap();
    let listed = stdout_of(copy.server.command("psql").args(printed.split(' ')));
    assert!(listed.contains("parted_words_check") && listed.contains("filled"), "{listed}");
    let client = &mut copy.server.connect("a \"b\" 'c");
    assert_eq!(
        rows(client, "SELECT FROM pg_attribute WHERE attname = 'numbers' AND NOT attnotnull").len(),
        2
    );
}
