//! Redo against real servers, and against hostile records.

mod comparison;
mod hostile;
mod index_cases;
mod masks;

use std::{collections::HashMap, env, fs, path::Path};

use self::{
    comparison::{Comparison, each_record, needs_redo},
    hostile::HostileRedo,
};
use super::{PageAddress, redo_alone, visit_changed_pages};
use crate::{
    base::{
        test_support::{
            capture::{Recipe, WAL, sql},
            script::Sessions,
            server::{Installation, Server},
        },
        types::Lsn,
    },
    format::{
        decode::Silent,
        index::{
            gin::{GinPageFlags, GinSpecial},
            gin_postings::DATA_START,
            other::OtherIndexPageType,
        },
        page::{BLOCK_SIZE, HEADER_LEN, Page, PageBytes},
        wal::kind::RecordKind,
    },
};

/// Names a folder of WAL that was written with `wal_consistency_checking = all`.
const OTHER_WAL: &str = "PGSTRATA_TEST_WAL";

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn each_rebuilt_page_equals_the_servers_image() {
    const WORKLOAD: Recipe =
        Recipe { variables: &[(":hashed", "1300"), (":shapes", "60"), (":message", "1")], ..WAL };
    let mut failures = Vec::new();
    for installation in Installation::all() {
        let mut server = Server::keeping_wal(&installation, 16);
        server.configure("wal_consistency_checking = all");
        drop(WORKLOAD.run(&mut server));
        server.stop("fast");
        // Under `wal_level = logical`, an update always logs the whole tuple.
        server.configure("wal_level = replica");
        server.start();
        drop(Sessions::run(&server, &sql("redo")));
        let indexes = sql("redo-indexes").replace(":checked", "'gin, gist, spgist, brin'");
        drop(Sessions::run(&server, &indexes));
        server.stop("fast");
        let comparison = Comparison::of(server.pgdata().join("pg_wal"));
        println!("PostgreSQL {}: {:?}", installation.version, comparison.compared);
        let HostileRedo { applied, refused, .. } = comparison.hostile;
        assert!(applied > 3_000 && refused > 1_000, "{applied} applied, {refused} refused");
        let problems = (comparison.unreached(), comparison.differences);
        if problems != Default::default() {
            failures.push((installation.major, problems));
        }
    }
    assert!(
        failures.is_empty(),
        "types that were not reached, and pages that differ: {failures:#?}"
    );
}

#[test]
#[ignore = "needs the WAL that PGSTRATA_TEST_WAL names"]
fn other_wal_is_rebuilt_as_its_images_show() {
    let comparison = Comparison::of(env::var_os(OTHER_WAL).expect(OTHER_WAL).into());
    let pages: u64 = comparison.compared.values().sum();
    println!(
        "{pages} pages: {:#?}\nNot reached: {:?}",
        comparison.compared,
        comparison.unreached()
    );
    assert!(pages > 0 && comparison.differences.is_empty(), "{:#?}", comparison.differences);
}

/// Gives a leaf of a posting tree the form that it had before PostgreSQL 9.4.
fn decompress_leaf(bytes: &mut PageBytes, mut special: GinSpecial) {
    let lists = special.posting_page(&Page::new(bytes)).unwrap().lists();
    let tids: Vec<_> = lists.flat_map(|list| list.unwrap().1.to_vec()).collect();
    let array: Vec<_> = tids.iter().flat_map(|tid| tid.to_bytes()).collect();
    bytes[DATA_START..][..array.len()].copy_from_slice(&array);
    bytes[12..14].copy_from_slice(&(HEADER_LEN as u16).to_le_bytes());
    special.maxoff = tids.len() as u16;
    special.flags -= GinPageFlags::GIN_COMPRESSED;
    *bytes.last_chunk_mut().unwrap() = special.to_bytes();
}

/// `pg_upgrade` keeps such leaves until they change. No supported server writes one, so the test
/// makes them, and the server then shows that it reads them, and what a change makes of them.
#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn gin_leaves_from_before_9_4_are_rebuilt_as_the_server_converts_them() {
    let mut server = Server::init(&Installation::newest(), false);
    server.configure("full_page_writes = off\nwal_consistency_checking = gin");
    server.start();
    Sessions::run(
        &server,
        "CREATE TABLE t AS SELECT g AS id, ARRAY[g % 3] AS keys FROM generate_series(1, 9000) g;
         CREATE INDEX old ON t USING gin (keys) WITH (fastupdate = off);
         DELETE FROM t WHERE id > 2700 OR keys = '{2}';
         VACUUM t;",
    );
    let path = server.pgdata().join(server.value("pg_relation_filepath('old')"));
    server.stop("fast");
    let (mut file, mut old_leaves) = (fs::read(&path).unwrap(), HashMap::new());
    for (block, bytes) in (0_u32..).zip(file.as_chunks_mut::<BLOCK_SIZE>().0) {
        let special = GinSpecial::of(&Page::new(bytes), Silent).unwrap();
        if special.page_type() == OtherIndexPageType::PostingLeaf {
            decompress_leaf(bytes, special);
            old_leaves.insert(block, Box::new(*bytes));
        }
    }
    assert_eq!(old_leaves.len(), 3);
    fs::write(&path, file).unwrap();

    server.start();
    let start = Lsn(server.value("pg_current_wal_insert_lsn() - '0/0'").parse().unwrap());
    // An insertion into a leaf with TIDs, one into an empty leaf, and VACUUM on the third leaf.
    Sessions::run(
        &server,
        "INSERT INTO t VALUES (0, '{0, 2}');
         DELETE FROM t WHERE keys = '{1}' AND id < 100;
         VACUUM (INDEX_CLEANUP on) t;",
    );
    let mut client = server.connect("postgres");
    client.batch_execute("SET enable_seqscan = off").unwrap();
    let found = client.query_one("SELECT count(*) FROM t WHERE keys && '{0, 1}'", &[]).unwrap();
    assert_eq!(found.get::<_, i64>(0), 901 + 867);
    drop(client);
    server.stop("fast");

    let mut comparison = Comparison::default();
    each_record(server.pgdata().join("pg_wal"), |record| {
        if record.start >= start && matches!(record.record_type.kind, RecordKind::Gin(_)) {
            for block in record.blocks() {
                let old = old_leaves.remove(&block.block);
                comparison.pages.extend(old.map(|page| (PageAddress::of(block), page)));
            }
            comparison.add(record);
        }
    });
    assert!(comparison.differences.is_empty(), "{:#?}", comparison.differences);
    let counts = ["Gin/INSERT", "Gin/VACUUM_DATA_LEAF_PAGE"].map(|name| comparison.compared[name]);
    assert_eq!((counts, old_leaves.len()), ([2, 1], 0));
}

#[test]
fn a_hostile_record_or_page_gives_an_error_at_worst() {
    let mut hostile = HostileRedo::default();
    for name in ["wal-12", "wal-13", "wal-16", "wal-19", "z12-tpd"] {
        let archive =
            Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("fixtures/{name}.tar.zst"));
        let (mut pages, mut counts) = (HashMap::new(), HashMap::new());
        each_record(archive, |record| {
            let count = counts.entry(record.record_type.index()).or_insert(0);
            *count += 1;
            visit_changed_pages(record, |address, _| {
                let page = pages.entry(address).or_insert_with(|| Box::new([0; BLOCK_SIZE]));
                let record_type = record.record_type;
                if *count <= 5 && needs_redo(record_type.kind)
                    || *count <= 20 && record_type.rmgr.is_of_zheap()
                {
                    hostile.try_copies(record, address, page);
                }
                redo_alone(record, address, page).ok();
            });
        });
    }
    let HostileRedo { applied, refused, .. } = hostile;
    assert!(applied > 10_000 && refused > 3_000, "{applied} applied, {refused} refused");
}
