//! A catalog that was not read whole is an error, and proves nothing by what it lacks.

use std::fs;

use serde_json::json;

use super::{Loss, Stopped, assert_finds};
use crate::{check::editable_cluster::PAGE, support::server::Installation};

const TABLES: &str = "
    CREATE TABLE t (id int PRIMARY KEY, body text);
    INSERT INTO t SELECT i, 'row ' || i FROM generate_series(1, 10000) i;
    INSERT INTO t SELECT 0, string_agg(md5(i::text), '') FROM generate_series(1, 400) i;
    CREATE TABLE p (id int) PARTITION BY RANGE (id);
    CREATE TABLE p1 PARTITION OF p DEFAULT;
    INSERT INTO p SELECT generate_series(1, 2000);
";

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn every_command_fails_and_every_row_is_exported() {
    for installation in Installation::all() {
        let cluster = Stopped::after(&installation, TABLES);
        let pg_class = &cluster.files["pg_class"];
        let last = fs::metadata(pg_class).unwrap().len() as usize / PAGE - 1;
        for (catalog, loss) in [
            ("pg_database", Loss::Zeroed(0..1)),
            ("pg_database", Loss::Removed),
            ("pg_class", Loss::Zeroed(0..1)),
            ("pg_class", Loss::Cut(last)),
            ("pg_class", Loss::Cut(0)),
            ("pg_class", Loss::Removed),
            ("pg_namespace", Loss::Zeroed(0..1)),
        ] {
            println!("{}: {catalog} {loss:?}", installation.major);
            let _lost = cluster.apply_loss(&cluster.files[catalog], &loss);
            for command in ["check", "bloat", "ls"] {
                let report = cluster.json(&[command]).exits(1);
                assert!(report.records("orphan").is_empty(), "{command}");
                assert!(!report.stdout.contains("orphaned_files"), "{command}");
                report.run_advice();
            }
            let folder = tempfile::tempdir().unwrap();
            cluster.text(&["rows", "-o", folder.path().to_str().unwrap()]).exits(1);
            let files = fs::read_dir(&folder).unwrap();
            let exported: Vec<_> =
                files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
            for (name, copy) in &cluster.copies {
                assert!(exported.contains(copy), "{name}");
            }
        }
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_partitioned_table_is_not_empty_because_pg_inherits_is() {
    for installation in Installation::all() {
        let cluster = Stopped::after(&installation, TABLES);
        let _lost = cluster.apply_loss(&cluster.files["pg_inherits"], &Loss::Zeroed(0..1));
        assert!(cluster.text(&["rows", "p"]).exits(1).stdout == cluster.copies["p1"]);
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn catalogs_that_have_moved_are_found_without_their_map() {
    let moves = ["pg_class", "pg_attribute", "pg_type", "pg_database"];
    let moves = moves.map(|name| format!("VACUUM FULL {name};\n")).concat();
    for installation in Installation::all() {
        let cluster = Stopped::after(&installation, &(TABLES.to_owned() + &moves));
        let maps = ["pg_class", "pg_database"]
            .map(|name| cluster.files[name].with_file_name("pg_filenode.map"));
        let _lost = maps.map(|map| cluster.apply_loss(&map, &Loss::Removed));
        assert!(cluster.text(&["rows", "-d", "postgres", "t"]).stdout == cluster.copies["t"]);
        assert!(cluster.json(&["ls"]).records("orphan").is_empty());
        assert_finds(&cluster.json(&["check"]), "file_missing");
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn the_table_of_a_prepared_transaction_is_no_certain_orphan() {
    for installation in Installation::all() {
        let cluster = Stopped::after(
            &installation,
            "BEGIN;
             CREATE TABLE t AS SELECT generate_series(1, 20000) AS id;
             SAVEPOINT s;
             ALTER TABLE t ADD COLUMN x int;
             ROLLBACK TO s;
             PREPARE TRANSACTION 'p';
            ",
        );
        // A server on Windows keeps this file.
        fs::write(cluster.path("global/config_exec_params"), "").unwrap();
        let orphan = cluster.json(&["ls"]).ok().record("orphan");
        assert_eq!(json!([orphan["reason"], orphan["certain"]]), json!(["uncommitted", false]));
    }
}
