//! The copy is safe to start beside the original, and `repair` writes nowhere else.

use std::{fs, os::unix::fs::MetadataExt, path::Path, process::Command, thread, time::Duration};

use super::verdict::{Repaired, fingerprints};
use crate::{
    run::{json_on, on},
    server::replay::{assert_same_tables, copies},
    support::{
        script::Sessions,
        server::{Installation, Server, hand_over, stdout_of},
    },
};

const WORKLOAD: &str = "
    CREATE TABLESPACE spare LOCATION ':home/spare';
    CREATE TABLE far (id int PRIMARY KEY) TABLESPACE spare;
    INSERT INTO far SELECT generate_series(1, 500);
    CREATE SUBSCRIPTION feed CONNECTION 'host=:home dbname=none' PUBLICATION all_tables WITH (connect = false);
    ALTER SUBSCRIPTION feed ENABLE;
    SELECT pg_create_physical_replication_slot('kept', true);
    ALTER SYSTEM SET work_mem = '7MB';
    BEGIN;
    INSERT INTO far VALUES (0);
    PREPARE TRANSACTION 'undecided';
";

fn primary() -> Server {
    let mut server = Server::init(&Installation::newest_full(), true);
    let home = server.home().to_owned();
    for folder in ["spare", "archive"].map(|name| home.join(name)) {
        fs::create_dir(&folder).unwrap();
        hand_over(&folder);
    }
    server.configure(&format!(
        "archive_mode = always\narchive_command = 'cp %p {}/archive/'",
        home.display()
    ));
    server.start();
    Sessions::run(&server, WORKLOAD);
    server
}

fn assert_is_private(copy: &Path, owner: u32) {
    for path in fingerprints(copy).into_keys() {
        let stat = path.symlink_metadata().unwrap();
        assert!(path.canonicalize().unwrap().starts_with(copy), "{path:?} leads outside");
        assert!(stat.uid() == owner && (stat.is_symlink() || stat.mode() & 0o077 == 0), "{path:?}");
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn the_copy_of_a_standby_neither_follows_nor_archives_nor_subscribes() {
    let primary = primary();
    let mut standby = primary.standby(None);
    standby.start();
    primary.connect("postgres").batch_execute("INSERT INTO far VALUES (501)").unwrap();
    while standby.value("SELECT count(*) FROM far") != "501" {
        thread::sleep(Duration::from_millis(20));
    }
    on(standby.pgdata(), &["repair", "--dry-run"]).exits(2).says("running server");
    standby.stop("immediate");
    let before = fingerprints(standby.home());
    let mut copy = Repaired::of(&standby.installation, &standby.pgdata(), &[]);
    copy.report = copy.report.ok();
    assert_is_private(&copy.server.pgdata(), standby.pgdata().metadata().unwrap().uid());
    copy.start();
    assert_same_tables(&copies(&copy.server), &copies(&primary));
    let facts = "pg_is_in_recovery(), current_setting('archive_mode'), current_setting('primary_conninfo'),
        current_setting('work_mem'), (SELECT subenabled FROM pg_subscription), (SELECT gid FROM pg_prepared_xacts)";
    assert_eq!(copy.server.value(&format!("ROW({facts})")), r#"(f,off,"",7MB,f,undecided)"#);
    copy.server.connect("postgres").batch_execute("COMMIT PREPARED 'undecided'").unwrap();
    assert_eq!(copy.server.value("SELECT count(*) FROM far WHERE id >= 0"), "502");
    copy.server.stop("fast");
    let after = fingerprints(standby.home());
    let changed: Vec<_> = before
        .keys()
        .chain(after.keys())
        .filter(|&path| before.get(path) != after.get(path))
        .collect();
    assert!(changed.is_empty(), "{changed:#?}");
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn it_writes_only_to_an_empty_folder_outside_what_it_reads() {
    let mut server = Server::started(&Installation::newest_full(), true);
    Sessions::run(
        &server,
        "CREATE UNLOGGED TABLE cache AS SELECT 1;\nCREATE TABLE kept AS SELECT 2;\n",
    );
    server.stop("fast");
    let (pgdata, folder) = (server.pgdata(), tempfile::tempdir().unwrap());
    let text_of = |path: &Path| path.to_str().unwrap().to_owned();
    let (output, before) =
        (text_of(&folder.path().join("répaired copy")), fingerprints(server.home()));
    on(&pgdata, &["repair", "-o", &text_of(&pgdata.join("base/new"))]).exits(2);
    on(&pgdata, &["repair", "-o", env!("CARGO_MANIFEST_DIR")]).exits(2).says("is not empty");
    let other = Server::init(&server.installation, true);
    on(&pgdata, &["repair", "-o", &output, "--from", &text_of(&other.pgdata())])
        .exits(2)
        .says("another cluster");
    let plan = json_on(&pgdata, &["repair", "-o", &output, "--dry-run"]).ok();
    assert!(fingerprints(folder.path()).is_empty());
    assert_eq!(
        json_on(&pgdata, &["repair", "-o", &output, "--no-sync"]).ok().records("repair"),
        plan.records("repair")
    );
    assert!(fingerprints(server.home()) == before);

    // A file size limit ends the run with a signal, in the middle of the WAL segment.
    let interrupted = folder.path().join("interrupted");
    let mut limited = Command::new("/bin/sh");
    limited.args([
        "-c",
        "ulimit -c 0; ulimit -f 4000; exec \"$@\"",
        "sh",
        env!("CARGO_BIN_EXE_pgstrata"),
        "repair",
        "-D",
    ]);
    assert!(!limited.arg(&pgdata).arg("-o").arg(&interrupted).output().unwrap().status.success());
    assert!(interrupted.join("base").exists());
    assert!(
        !interrupted.join("PG_VERSION").exists() && !interrupted.join("global/pg_control").exists()
    );

    // After a crash, an unlogged table is lost. An archive is repaired like a folder.
    server.start();
    server.stop("immediate");
    let archive = folder.path().join("ticket.tar.gz");
    stdout_of(
        Command::new("tar").arg("-czf").arg(&archive).arg("-C").arg(server.home()).arg("pgdata"),
    );
    let mut copy = Repaired::of(&server.installation, &archive, &[]);
    copy.report = copy.report.exits(1);
    assert_eq!(copy.report.record("finding")["name"], "cache");
    copy.hand_over();
    copy.start();
    assert_eq!(copy.server.value("(SELECT count(*) FROM cache, kept), (TABLE kept)"), "(0,2)");
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn unlogged_indexes_without_their_init_forks_work_after_the_next_crash() {
    let mut server = Server::started(&Installation::newest_full(), true);
    Sessions::run(
        &server,
        "CREATE UNLOGGED TABLE cache AS SELECT 1 AS id, ARRAY[1] AS tags;
        CREATE INDEX by_id ON cache (id);
        CREATE INDEX by_tags ON cache USING gin (tags);",
    );
    let paths =
        ["by_id", "by_tags"].map(|name| server.value(&format!("pg_relation_filepath('{name}')")));
    server.stop("fast");
    for path in paths {
        fs::remove_file(server.pgdata().join(format!("{path}_init"))).unwrap();
    }
    let mut copy = Repaired::of(&server.installation, &server.pgdata(), &[]);
    copy.report = copy.report.ok();
    copy.start();
    copy.run_script();
    copy.server.stop("immediate");
    copy.server.start();
    let fill =
        "INSERT INTO cache SELECT n, ARRAY[n] FROM generate_series(1, 9000) n; ANALYZE cache";
    copy.server.connect("postgres").batch_execute(fill).unwrap();
    let counts = "(SELECT count(*) FROM cache WHERE id = 7), (SELECT count(*) FROM cache WHERE tags @> '{7}')";
    assert_eq!(copy.server.value(counts), "(1,1)");
}
