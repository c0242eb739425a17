//! Sound clusters in unusual states, on which the answer must be the server's.

use std::{fs, os::unix::fs::symlink};

use super::value;
use crate::{
    run::{json_on, on},
    server::assert_equals_pgstattuple,
    support::{
        control::Counter,
        script::Sessions,
        server::{Installation, Server, hand_over},
    },
};

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn an_xid_may_have_an_epoch_and_a_rolled_back_column_is_no_damage() {
    for installation in Installation::all() {
        let mut server = Server::init(&installation, false);
        server.set_counters(&[(Counter::Epoch, 1)]);
        server.start();
        Sessions::run(
            &server,
            "CREATE TABLE t AS SELECT generate_series(1, 10) AS id;
             BEGIN;
             ALTER TABLE t ADD COLUMN x text;
             INSERT INTO t VALUES (11, 'x');
             ROLLBACK;",
        );
        let client = &mut server.connect("postgres");
        client.batch_execute("BEGIN; DELETE FROM t WHERE id < 4").unwrap();
        let (xid, pgdata) = (value(client, "txid_current()"), server.pgdata());
        client.batch_execute("COMMIT; CHECKPOINT").unwrap();
        assert_eq!(
            on(&pgdata, &["rows", "t", "--deleted", "--xid", &xid]).ok().stdout,
            "1\n2\n3\n"
        );
        assert_eq!(
            json_on(&pgdata, &["wal", "dump", "--xid", &xid]).ok().records("record").len(),
            4
        );
        assert_eq!(json_on(&pgdata, &["rows", "t", "--all"]).ok().records("row").len(), 11);
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_partition_whose_detach_is_pending_is_not_read() {
    for installation in Installation::all().iter().filter(|installation| installation.major >= 14) {
        let server = Server::started(installation, false);
        Sessions::run(
            &server,
            "CREATE TABLE p (id int) PARTITION BY LIST (id);
             CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);
             CREATE TABLE p2 PARTITION OF p FOR VALUES IN (2);
             INSERT INTO p VALUES (1), (2);
             -- session reader
             BEGIN ISOLATION LEVEL REPEATABLE READ;
             SELECT count(*) FROM p;
             -- session admin
             SET lock_timeout = '100ms';
             -- fails
             ALTER TABLE p DETACH PARTITION p2 CONCURRENTLY;
             CHECKPOINT;",
        );
        assert_eq!(value(&mut server.connect("postgres"), "SELECT count(*) FROM p"), "1");
        assert_eq!(on(server.pgdata(), &["rows", "p"]).ok().stdout, "1\n");
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_filenode_is_unique_only_within_its_tablespace() {
    for installation in Installation::all() {
        let mut server = Server::started(&installation, false);
        let space = server.home().join("space");
        fs::create_dir(&space).unwrap();
        hand_over(&space);
        Sessions::run(
            &server,
            "CREATE TABLESPACE space LOCATION ':home/space';
             CREATE TABLE a (id int);
             CREATE TABLE b (id int) TABLESPACE space;",
        );
        let filenode = value(&mut server.connect("postgres"), "pg_relation_filenode('a')");
        server.stop("fast");
        server.set_counters(&[(Counter::NextOid, filenode.parse().unwrap())]);
        server.start();
        Sessions::run(
            &server,
            "TRUNCATE b;\nINSERT INTO b VALUES (777);\nDELETE FROM b;\nVACUUM b;",
        );
        assert_eq!(value(&mut server.connect("postgres"), "pg_relation_filenode('b')"), filenode);
        server.stop("fast");
        let deleted = |table| on(server.pgdata(), &["rows", table, "--deleted", "--from-wal"]);
        assert_eq!(deleted("a").ok().stdout, "");
        assert_eq!(deleted("b").stdout, "777\n");
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_load_that_a_crash_cut_off_is_dead_after_the_restart() {
    for installation in Installation::all() {
        let mut server = Server::init(&installation, false);
        server.configure("wal_level = minimal\nmax_wal_senders = 0");
        server.start();
        let _open = Sessions::run(
            &server,
            "CREATE EXTENSION pgstattuple;
             CREATE TABLE t (id int);
             BEGIN;
             INSERT INTO t SELECT generate_series(1, 20000);
             CHECKPOINT;",
        );
        server.stop("immediate");
        server.start();
        let client = &mut server.connect("postgres");
        client.batch_execute("CHECKPOINT").unwrap();
        let report = json_on(server.pgdata(), &["bloat", "t"]).ok();
        assert_eq!(report.named("table", "t")["dead_tuple_count"], 20000);
        assert_equals_pgstattuple(&report, client, "t");
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn bloat_on_a_standby_equals_pgstattuple_there() {
    for installation in Installation::all() {
        let primary = Server::started(&installation, false);
        let mut standby = primary.standby(None);
        standby.start();
        let _open = Sessions::run(
            &primary,
            "CREATE EXTENSION pgstattuple;
             CREATE TABLE t AS SELECT generate_series(1, 9000) AS id;
             DELETE FROM t WHERE id % 3 = 0;
             BEGIN;
             INSERT INTO t SELECT generate_series(1, 1000);
             ROLLBACK;
             BEGIN;
             DELETE FROM t WHERE id % 3 = 1 AND id < 3000;
             PREPARE TRANSACTION 'p';
             -- session open
             BEGIN;
             INSERT INTO t SELECT generate_series(1, 700);
             SAVEPOINT a;
             UPDATE t SET id = -id WHERE id % 3 = 2 AND id < 900;
             -- session admin
             CHECKPOINT;",
        );
        let end = value(&mut primary.connect("postgres"), "pg_current_wal_flush_lsn()");
        let client = &mut standby.connect("postgres");
        while value(client, &format!("pg_last_wal_replay_lsn() >= '{end}'")) != "true" {
            client.batch_execute("SELECT pg_sleep(0.05)").unwrap();
        }
        client.batch_execute("CHECKPOINT").unwrap();
        assert_equals_pgstattuple(&json_on(standby.pgdata(), &["bloat", "t"]).ok(), client, "t");
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_server_is_running_whatever_path_it_knows_itself_by() {
    let server = Server::started(&Installation::newest(), false);
    let (volume, lock) = (server.home().join("volume"), server.pgdata().join("postmaster.pid"));
    symlink(server.pgdata(), &volume).unwrap();
    // This is how the lock file of a server in a container reads from outside.
    let original = fs::read_to_string(&lock).unwrap();
    let (pid, rest) = original.split_once('\n').unwrap();
    fs::write(
        &lock,
        format!("{pid}\n/var/lib/postgresql/data\n{}", rest.split_once('\n').unwrap().1),
    )
    .unwrap();
    let report = json_on(&volume, &["check"]).ok();
    fs::write(lock, original).unwrap();
    assert_eq!(report.record("cluster")["activity"], "running");
}
