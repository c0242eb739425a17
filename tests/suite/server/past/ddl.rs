//! The lines that `changes` has for DDL.

use super::{commit, execute, keeping_wal, start_kept_wal};
use crate::{
    run::{json_on, list, on, text},
    support::server::Installation,
};

/// Each transaction, with its lines. `~` stands for `postgres.public.`.
const TRANSACTIONS: [(&str, &[&str]); 18] = [
    ("DROP TABLE emptied", &["DROP TABLE ~emptied"]),
    ("CREATE TABLE t (id serial, note text)", &["CREATE SEQUENCE ~t_id_seq", "CREATE TABLE ~t"]),
    ("CREATE INDEX i ON t (id)", &["CREATE INDEX ~i"]),
    (
        "ALTER TABLE t ADD n int, DROP note",
        &["ALTER TABLE ~t: dropped column note, added column n"],
    ),
    ("ALTER TABLE t RENAME n TO \"N 2\"", &["ALTER TABLE ~t: renamed column n to \"N 2\""]),
    (
        "ALTER TABLE t ALTER \"N 2\" TYPE text",
        &["ALTER TABLE ~t: changed the type of column \"N 2\", rewritten"],
    ),
    ("ALTER TABLE t ADD CONSTRAINT c CHECK (id > 0)", &["CREATE CONSTRAINT ~c", "ALTER TABLE ~t"]),
    ("TRUNCATE t", &["TRUNCATE ~t"]),
    ("ALTER TABLE t RENAME TO u", &["ALTER TABLE ~u: renamed from ~t"]),
    ("CREATE VIEW v AS TABLE u", &["CREATE VIEW ~v"]),
    ("CREATE SCHEMA s", &["CREATE SCHEMA postgres.s"]),
    ("CREATE TYPE e AS ENUM ('a')", &["CREATE TYPE ~e"]),
    ("ALTER TYPE e RENAME VALUE 'a' TO 'b'", &["ALTER TYPE ~e: renamed value a to b"]),
    ("CREATE FUNCTION f() RETURNS int LANGUAGE sql AS 'SELECT 1'", &["CREATE FUNCTION ~f"]),
    ("SAVEPOINT a; DROP VIEW v; ROLLBACK TO a; DROP INDEX i", &["DROP INDEX ~i"]),
    ("CREATE TEMP TABLE scratch AS SELECT 'x'::text", &[]),
    ("ANALYZE u", &[]),
    ("DROP TABLE u CASCADE", &["DROP VIEW ~v", "DROP SEQUENCE ~t_id_seq", "DROP TABLE ~u"]),
];

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn ddl_is_a_line_that_says_what_was_done() {
    for installation in Installation::all() {
        let mut server = keeping_wal(&installation, "");
        execute(&server, &["CREATE TABLE emptied AS SELECT 1", "DELETE FROM emptied"]);
        let start = start_kept_wal(&server);
        execute(&server, &["VACUUM emptied"]);
        let xids = TRANSACTIONS.map(|(statements, _)| commit(&server, statements));
        execute(&server, &["VACUUM FULL"]);
        server.stop("fast");
        let summary = json_on(server.pgdata(), &["changes", "--summary", "--start", &start]).ok();
        let mut records = summary.records("transaction");
        for (xid, (statements, expected)) in xids.iter().zip(TRANSACTIONS) {
            let mut lines = Vec::new();
            for record in
                records.extract_if(.., |record| record["xid"].as_u64() == xid.parse().ok())
            {
                lines.extend(list(&record["ddl"]).iter().map(|line| text(line).to_owned()));
                lines.extend(
                    list(&record["truncated"])
                        .iter()
                        .map(|name| format!("TRUNCATE {}", text(name))),
                );
            }
            let mut expected: Vec<_> =
                expected.iter().map(|line| line.replace('~', "postgres.public.")).collect();
            [&mut lines, &mut expected].into_iter().for_each(|lines| lines.sort());
            assert_eq!(lines, expected, "{statements} on {}", installation.major);
        }
        assert_eq!(records, [(); 0].map(|()| serde_json::Value::Null));
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_parent_stands_for_its_partitions_and_children() {
    let server = keeping_wal(&Installation::newest(), "");
    execute(&server, &["CREATE TABLE parted (id int) PARTITION BY LIST (id);
        CREATE TABLE one PARTITION OF parted FOR VALUES IN (1); CREATE TABLE two PARTITION OF parted FOR VALUES IN (2);
        CREATE TABLE a (id int); CREATE TABLE b (); CREATE TABLE child () INHERITS (a, b); INSERT INTO child VALUES (7)"]);
    let xid =
        commit(&server, "DROP TABLE one; ALTER TABLE parted DETACH PARTITION two; DELETE FROM a");
    let changes = |table| on(server.pgdata(), &["changes", table, "--xid", &xid]).ok();
    changes("parted")
        .shows("DROP TABLE postgres.public.one")
        .shows("public.two: detached as a partition");
    ["a", "b"]
        .into_iter()
        .for_each(|parent| drop(changes(parent).shows("DELETE postgres.public.child id=7")));
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn with_minimal_wal_the_changes_after_a_rewrite_are_unknown() {
    let server = keeping_wal(&Installation::newest(), "wal_level = minimal\nmax_wal_senders = 0");
    execute(
        &server,
        &["CREATE TABLE t AS SELECT generate_series(1, 100) AS id", "CREATE INDEX i ON t (id)"],
    );
    for rewrite in ["ALTER TABLE t ADD z float DEFAULT random()", "CLUSTER t USING i"] {
        let xid = commit(&server, &format!("{rewrite}; UPDATE t SET id = -id"));
        on(server.pgdata(), &["changes", "--xid", &xid]).exits(1).says("wal_level = minimal");
    }
    let xid = commit(&server, "DELETE FROM t");
    assert_eq!(
        json_on(server.pgdata(), &["changes", "--xid", &xid]).ok().records("change").len(),
        100
    );
}
