//! A crashed zheap cluster with something lost or torn.

use std::fs;

use super::last_tables;
use crate::{
    fixture::{BLOCK, Fixture, overwrite},
    run::text,
    server::replay::{assert_same_tables, export, export_with},
    support::wal::segments,
};

#[test]
fn pages_that_were_torn_since_the_checkpoint_are_rebuilt() {
    let fixture = Fixture::unpack("z12-crash");
    let small = fixture.pgdata().join(text(&fixture.answers("relations")[0]["path"]));
    for block in 1..small.metadata().unwrap().len() / BLOCK {
        overwrite(&small, block * BLOCK + 4096, &[0xEE; 4096]);
    }
    assert_same_tables(&export(&fixture.pgdata(), &[]), &last_tables(&fixture));
}

#[test]
fn the_wal_stands_in_for_pg_undo() {
    let fixture = Fixture::unpack("z13-crash");
    fs::remove_dir_all(fixture.pgdata().join("pg_undo")).unwrap();
    assert_same_tables(&export(&fixture.pgdata(), &[]), &last_tables(&fixture));
    assert!(fixture.json(&["check"]).exits(1).finding_codes().contains(&"file_missing".into()));
}

#[test]
fn a_table_is_exact_or_an_error_if_undo_files_or_wal_are_lost() {
    for lost in ["base/undo", "pg_wal"] {
        let fixture = Fixture::unpack("z12-crash");
        let folder = fixture.pgdata().join(lost);
        match segments(&folder).iter().nth_back(1) {
            Some(segment) => fs::remove_file(folder.join(segment)).unwrap(),
            None => fs::remove_dir_all(folder).unwrap(),
        }
        let mut errors = 0;
        for (name, expected) in last_tables(&fixture) {
            let (tables, outcome) = export_with(|rows| fixture.text(&[rows, &[&name]].concat()));
            match outcome.code {
                Some(0) => assert!(tables[&name] == expected, "{name} differs without {lost}"),
                _ => errors += outcome.exits(1).stderr.matches("\nerror ").count(),
            }
        }
        assert!(errors > 0, "{lost}");
        fixture.json(&["check"]).exits(1);
    }
}
