//! Seeded random damage to real files: whatever it hits, a command ends by itself and in order.

use std::{fs, path::PathBuf};

use proptest::{
    collection::vec,
    prelude::*,
    sample::Index,
    test_runner::{Config, RngSeed, TestRunner},
};

use crate::{
    fixture::Fixture,
    oracle::{assert_accounted, assert_index_accounted},
};

/// Offsets crowd where the structure is: at the start and the end of each page.
fn offsets() -> impl Strategy<Value = usize> {
    prop_oneof![0..24_usize, 0..400_usize, 7800..8192_usize, 8160..8192_usize, 0..8192_usize]
}

/// Damages one of `files` at a time. Each command that `commands` gives for it must survive.
pub fn survive(
    fixture: &Fixture,
    files: &[PathBuf],
    cases: u32,
    commands: impl Fn(&str) -> Vec<Vec<&str>>,
) {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 20,
        ..Config::default()
    };
    let edits =
        vec((any::<Index>(), offsets(), prop_oneof![Just(0), Just(0xFF), any::<u8>()]), 1..12);
    let outcome = TestRunner::new(config).run(&(any::<Index>(), edits), |(file, edits)| {
        let path = file.get(files);
        let original = fs::read(path).unwrap();
        let mut bytes = original.clone();
        for (block, offset, byte) in edits {
            let position = block.index(bytes.len().div_ceil(8192)) * 8192 + offset;
            bytes[position % original.len()] = byte;
        }
        fs::write(path, bytes).unwrap();
        let outcomes: Vec<_> = commands(path.to_str().unwrap())
            .iter()
            .map(|arguments| fixture.text(arguments))
            .collect();
        fs::write(path, original).unwrap();
        for outcome in outcomes {
            prop_assert!(matches!(outcome.code, Some(0..=2)), "{path:?}: {}", outcome.stderr);
            if outcome.stdout.starts_with('{') {
                outcome
                    .records("index")
                    .iter()
                    .filter(|index| !index["space"].is_null())
                    .for_each(assert_index_accounted);
                outcome
                    .records("table")
                    .iter()
                    .filter(|table| !table["fragmentation"].is_null())
                    .for_each(assert_accounted);
            }
        }
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn damaged_tables() {
    let fixture = Fixture::unpack("heap-16");
    let files = ["states", "hot", "crowded", "sparse", "counter", "vacuumed"]
        .map(|name| fixture.file_of(name));
    survive(&fixture, &files, 200, |path| {
        vec![
            vec!["bloat", path, "--json"],
            vec!["bloat", path, "--map"],
            vec!["page", path, "--hex"],
        ]
    });
}

#[test]
fn damaged_catalogs_and_control_files() {
    let fixture = Fixture::unpack("heap-16");
    let catalogs = [
        "pg_class",
        "pg_namespace",
        "pg_inherits",
        "pg_index",
        "pg_am",
        "pg_database",
        "pg_tablespace",
    ];
    let others = [
        "global/pg_control",
        "global/pg_filenode.map",
        "pg_xact/0000",
        "pg_multixact/offsets/0000",
        "pg_multixact/members/0000",
    ];
    let mut files = catalogs.map(|name| fixture.file_of(name)).to_vec();
    files.extend(others.map(|path| fixture.pgdata().join(path)));
    files.extend(
        fs::read_dir(fixture.pgdata().join("pg_twophase"))
            .unwrap()
            .map(|entry| entry.unwrap().path()),
    );
    survive(&fixture, &files, 200, |_| {
        vec![vec!["info"], vec!["ls"], vec!["bloat", "--json"], vec!["page", "states"]]
    });
}
