//! Seeded losses of any one file, or of a run of its pages.

use std::{cell::Cell, env, fs, path::PathBuf, process::Command};

use proptest::{
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngSeed, TestRunner},
};

use super::{Loss, ONLY_ROWS_NOTE, Stopped};
use crate::{
    check::editable_cluster::PAGE,
    support::server::{Installation, stdout_of},
};

/// For each major. `PGSTRATA_LOSS_CASES` asks for another number.
const CASES: u32 = 40;

/// Each table has an index or a visibility map, and needs other catalogs than the rest.
const TABLES: &str = "
    CREATE TYPE mood AS ENUM ('low', 'high');
    CREATE DOMAIN amount AS numeric CHECK (VALUE > 0);
    CREATE TYPE pair AS (a int, b text);
    CREATE TABLE keyed (id int PRIMARY KEY, gone int, note text);
    INSERT INTO keyed SELECT i, i, md5(i::text) FROM generate_series(1, 2000) i;
    ALTER TABLE keyed DROP COLUMN gone, ADD COLUMN later text DEFAULT 'default';
    UPDATE keyed SET note = 'updated' WHERE id % 7 = 0;
    DELETE FROM keyed WHERE id % 11 = 0;
    CREATE TABLE mapped AS SELECT i, 'high'::mood, i::amount AS price, (i, 'b')::pair AS two, ARRAY['low'::mood] AS moods FROM generate_series(1, 900) i;
    VACUUM mapped;
    CREATE TABLE toasted (id int PRIMARY KEY, body text);
    INSERT INTO toasted SELECT i, (SELECT string_agg(md5((i * j)::text), '') FROM generate_series(1, 200) j) FROM generate_series(1, 12) i;
    CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY RANGE (id);
    CREATE TABLE parted_low PARTITION OF parted FOR VALUES FROM (0) TO (500);
    CREATE TABLE parted_high PARTITION OF parted DEFAULT;
    INSERT INTO parted SELECT generate_series(1, 1200);
    CREATE TABLE rewritten AS SELECT generate_series(1, 1000) AS id;
    CREATE INDEX ON rewritten USING hash (id);
    VACUUM FULL rewritten;
    CREATE TABLE unread (id int PRIMARY KEY);
    INSERT INTO unread VALUES (1), (2);
    BEGIN;
    DELETE FROM unread WHERE id = 1;
    INSERT INTO unread VALUES (3);
    ROLLBACK;
";

/// The catalogs that an export reads.
const CATALOGS: [&str; 10] = [
    "pg_am",
    "pg_attribute",
    "pg_class",
    "pg_database",
    "pg_enum",
    "pg_index",
    "pg_inherits",
    "pg_namespace",
    "pg_tablespace",
    "pg_type",
];

/// Most files of a cluster matter to no export, so those that do are drawn more often.
fn files(cluster: &Stopped) -> impl Strategy<Value = PathBuf> + use<> {
    let listing = stdout_of(Command::new("find").arg(cluster.path("")).args(["-type", "f"]));
    let mut all: Vec<_> = listing.lines().map(PathBuf::from).collect();
    all.sort();
    let filenode = |path: &PathBuf| {
        let name = path.file_name()?.to_str()?;
        name.split('_').next()?.parse::<u32>().ok()
    };
    let those = |is_wanted: &dyn Fn(&PathBuf) -> bool| {
        select(all.iter().filter(|path| is_wanted(path)).cloned().collect::<Vec<_>>())
    };
    prop_oneof![
        4 => those(&|path| filenode(path) >= Some(16384) && !path.starts_with(cluster.path("pg_wal"))),
        4 => select(CATALOGS.map(|name| cluster.files[name].clone()).to_vec()),
        2 => those(&|path| filenode(path).is_none_or(|filenode| filenode == 0)),
        1 => those(&|_| true),
    ]
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn an_export_is_right_or_fails_and_no_live_file_is_an_orphan() {
    let cases = env::var("PGSTRATA_LOSS_CASES").map_or(CASES, |cases| cases.parse().unwrap());
    for installation in Installation::all() {
        let mut cluster = Stopped::after(&installation, TABLES);
        cluster.copies.insert("unread".into(), "1\n2\n".into());
        let parted = ["parted_low", "parted_high"].map(|name| cluster.copies.remove(name).unwrap());
        cluster.copies.insert("parted".into(), parted.concat());
        let (sound, exported) = cluster.export();
        assert_eq!(sound.ok().stderr, ONLY_ROWS_NOTE);
        assert!(exported == cluster.copies, "{:?}", exported.keys());

        let config = Config {
            cases,
            rng_seed: RngSeed::Fixed(installation.major.into()),
            failure_persistence: None,
            max_shrink_iters: 0,
            ..Config::default()
        };
        let losses = (files(&cluster), 0..4, any::<Index>(), 1..6_usize);
        let refusals = Cell::new(0);
        let outcome = TestRunner::new(config).run(&losses, |(path, kind, start, len)| {
            let start = start.index((fs::metadata(&path).unwrap().len() as usize / PAGE).max(1));
            let loss = match kind {
                0 => Loss::Removed,
                1 => Loss::Cut(start),
                _ => Loss::Zeroed(start..start + len),
            };
            let _lost = cluster.apply_loss(&path, &loss);
            let (outcome, exported) = cluster.export();
            match outcome.code {
                Some(0) => prop_assert!(exported == cluster.copies, "{loss:?}: the rows differ"),
                Some(1) => {
                    let folder = tempfile::tempdir().unwrap();
                    cluster.json(&["rows", "-o", folder.path().to_str().unwrap()]).run_advice();
                }
                Some(2) => refusals.set(refusals.get() + 1),
                _ => prop_assert!(false, "{loss:?}: {}", outcome.stderr),
            }
            let orphans = cluster.json(&["ls"]).records("orphan");
            prop_assert!(orphans.is_empty(), "{loss:?}: {orphans:?}");
            Ok(())
        });
        outcome.unwrap();
        assert!(refusals.get() * 10 <= cases, "{} exports gave up", refusals.get());
    }
}
