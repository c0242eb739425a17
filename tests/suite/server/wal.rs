//! WAL that only a live server can write: other segment sizes, timelines, crashes, and more of it
//! while it is being read.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::{BufRead, BufReader},
    path::Path,
    process::Stdio,
    slice,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use serde_json::Value;

use crate::{
    fixture::{BLOCK, overwrite},
    oracle::assert_same,
    run::{command, json_on, list, text},
    support::{
        capture::{Recipe, WAL},
        script::Sessions,
        server::{Installation, Server, rows, stdout_of},
        wal::segments,
    },
    wal::{
        frames, json_of,
        waldump::{assert_reconciles, figures, figures_of_waldump, lsn, records_equal_waldump},
    },
};

/// Sizes at which indexes of every kind split, and a record spans whole segments.
const LARGE: Recipe = Recipe {
    variables: &[(":hashed", "1300"), (":shapes", "1500"), (":message", "250000")],
    ..WAL
};

const MORE: &str = "
    CREATE DATABASE later;
    DROP DATABASE later;
    -- from 15
    CREATE DATABASE copied STRATEGY file_copy;
    -- session main lab
    INSERT INTO hashed SELECT g % 9 FROM generate_series(1, 6000) g;
    DELETE FROM hashed WHERE (ctid::text::point)[1] < 150;
    VACUUM hashed;
    VACUUM FULL pg_class;
    VACUUM FULL pg_index;
    CREATE TABLE after_the_move (id int PRIMARY KEY);
    TRUNCATE after_the_move;
    INSERT INTO after_the_move VALUES (1);
    REINDEX TABLE CONCURRENTLY after_the_move;
    BEGIN;
    ALTER TABLE after_the_move RENAME TO rolled_back;
    ROLLBACK;
    DROP TABLE after_the_move;
    VACUUM FULL pg_class;
    SET wal_consistency_checking = heap;
    INSERT INTO parted VALUES (7), (7);
    DROP TABLE parted_high;
";

/// From 19 on, the slot that REPACK makes turns logical decoding on under `wal_level = replica`.
const LAST: &str = "
    -- session main lab
    CREATE TABLE last (id int PRIMARY KEY);
    COPY last FROM PROGRAM 'seq 9';
    -- from 19
    REPACK (CONCURRENTLY) last;
    BEGIN;
    TRUNCATE last;
    COPY last FROM PROGRAM 'seq 999' (FREEZE);
    COMMIT;
";

fn files_in(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries
        .map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap()))
        .collect()
}

pub fn workload_equals_the_servers_tools(installation: &Installation) {
    let major = installation.major;
    let mut server = Server::keeping_wal(installation, [1, 16, 64][major as usize % 3]);
    let (mut sessions, first) = LARGE.run(&mut server);
    sessions.continue_with(&server, MORE);
    drop(sessions);
    // 15 renamed these functions. Both forms write a BACKUP_END record.
    let backup = match major {
        ..15 => "SELECT pg_start_backup('', true, false); SELECT pg_stop_backup(false, false)",
        _ => "SELECT pg_backup_start('', true); SELECT pg_backup_stop(false)",
    };
    server.connect("postgres").batch_execute(backup).unwrap();
    server.stop("fast");
    server.configure("max_connections = 77\nwal_log_hints = on\nwal_level = replica");
    server.start();
    drop(Sessions::run(&server, LAST));
    server.stop("fast");

    let first = first.unwrap();
    let end =
        json_on(server.pgdata(), &["wal", "stats"]).ok().record("wal_summary")["end_lsn"].clone();
    let (end, waldump) = (text(&end), server.waldump(&first));
    let start = waldump.records.split("lsn: ").nth(1).unwrap().split(',').next().unwrap();
    let pgdata = server.pgdata();
    let ours = |arguments: &[&str]| {
        json_on(&pgdata, &[&["wal"], arguments, &["--start", start, "--end", end]].concat()).ok()
    };
    let records = ours(&["dump"]).records("record");
    let types = records_equal_waldump(&records, &waldump.records, major);
    assert_eq!(types.contains("XLOG/LOGICAL_DECODING_STATUS_CHANGE"), major >= 19, "{types:?}");
    let rare = [
        "XLOG/BACKUP_END",
        "XLOG/PARAMETER_CHANGE",
        "XLOG/NEXTOID",
        "Hash/SPLIT_COMPLETE",
        "Hash/MOVE_PAGE_CONTENTS",
        "Gist/PAGE_SPLIT",
        "SPGist/PICKSPLIT",
    ];
    assert!(types.is_superset(&BTreeSet::from(rare.map(String::from))), "{types:?}");
    assert_eq!(
        figures(&ours(&["stats", "--by", "record"])),
        figures_of_waldump(&waldump.statistics, |name| name)
    );

    let by_table = ours(&["stats"]);
    assert_reconciles(&by_table);
    let moved = by_table.named("wal_group", "after_the_move");
    assert!(moved["rows_inserted"] == 1 && list(&moved["files"]).len() == 4, "{moved}");
    assert_eq!(
        ours(&["stats", "--relation", "parted"])
            .records("wal_group")
            .iter()
            .filter(|group| group["name"] == "parted_high")
            .count(),
        1
    );
    let unnamed = by_table.records("wal_group").into_iter().find(|group| group["name"].is_null());
    assert_eq!(unnamed, None);

    if major >= 16 && installation.is_full() {
        let [theirs, own] = ["theirs", "own"].map(|name| server.home().join(name));
        server.run_waldump(&["--save-fullpage", theirs.to_str().unwrap(), &first, &waldump.last]);
        ours(&["images", "--output", own.to_str().unwrap()]);
        assert!(files_in(&own).len() > 1000 && files_in(&own) == files_in(&theirs));
    }
    if major >= 15 {
        server.start();
        records_equal_walinspect(&server, &records, start, end);
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_larger_workload_equals_the_servers_own_tools() {
    Installation::all().iter().for_each(workload_equals_the_servers_tools);
}

fn records_equal_walinspect(server: &Server, records: &[Value], start: &str, end: &str) {
    let client = &mut server.connect("postgres");
    client.batch_execute("CREATE EXTENSION IF NOT EXISTS pg_walinspect").unwrap();
    let columns = [
        "start_lsn",
        "end_lsn",
        "prev_lsn",
        "resource_manager",
        "record_type",
        "record_length",
        "main_data_length",
        "fpi_length",
    ];
    let theirs = rows(
        client,
        &format!("SELECT {} FROM pg_get_wal_records_info('{start}', '{end}')", columns.join(", ")),
    );
    assert_eq!(theirs.len(), records.len());
    for (ours, theirs) in records.iter().zip(&theirs) {
        assert_same(ours, theirs, &columns, "record");
    }
    if server.installation.major >= 16 {
        let columns = [
            "block_id",
            "relforknumber",
            "relblocknumber",
            "block_data_length",
            "block_fpi_length",
            "block_fpi_info",
        ];
        let theirs = rows(
            client,
            &format!(
                "SELECT {} FROM pg_get_wal_block_info('{start}', '{end}', false)",
                columns.join(", ")
            ),
        );
        let ours: Vec<_> = records.iter().flat_map(|record| list(&record["blocks"])).collect();
        assert_eq!(ours.len(), theirs.len());
        ours.iter().zip(&theirs).for_each(|(ours, theirs)| {
            assert_eq!(columns.map(|key| &ours[key]), columns.map(|key| &theirs[key]))
        });
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_compressed_image_equals_the_page_in_the_servers_buffers() {
    for installation in Installation::all() {
        let server = Server::started(&installation, false);
        let script = "CREATE EXTENSION pageinspect;\nCREATE TABLE t AS SELECT generate_series(1, 99) AS id;\nCHECKPOINT;
            SET wal_compression = on;\nDELETE FROM t WHERE id = 5;";
        Sessions::run(&server, script);
        let folder = server.home().join("images");
        let images =
            json_on(server.pgdata(), &["wal", "images", "-R", "t", "-o", folder.to_str().unwrap()])
                .ok()
                .records("wal_image");
        let (image, page) =
            (images.last().unwrap(), server.value("encode(get_raw_page('t', 0), 'hex')"));
        assert_eq!(image["compression"], "pglz");
        // The page gets its LSN after the record is written.
        assert_eq!(const_hex::encode(fs::read(text(&image["path"])).unwrap())[16..], page[16..]);
    }
}

/// Leaves a table's rows in WAL that fills some segments.
fn fill(server: &Server, table: &str) {
    let sql = format!(
        "CREATE TABLE {table} AS SELECT g, repeat('x', 1000) FROM generate_series(1, 2500) g"
    );
    server.connect("postgres").batch_execute(&sql).unwrap();
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn timelines_are_followed_through_their_history() {
    for installation in Installation::all() {
        let mut server = Server::keeping_wal(&installation, 1);
        server.start();
        let (pgdata, archive, backup) =
            (server.pgdata(), server.home().join("archive"), server.home().join("backup"));
        server.back_up_to(&backup);
        fill(&server, "kept");
        server.value("pg_create_restore_point('here')");
        fill(&server, "abandoned");
        server.stop("fast");
        fs::rename(pgdata.join("pg_wal"), &archive).unwrap();
        fs::remove_dir_all(&pgdata).unwrap();
        fs::rename(backup, &pgdata).unwrap();
        fs::write(pgdata.join("recovery.signal"), "").unwrap();
        server.configure(&format!("restore_command = 'cp {}/%f %p'", archive.display()));
        server.configure("recovery_target_name = here\nrecovery_target_action = pause");
        server.start();
        while server.value("pg_is_in_recovery()") == "true" {
            // 12 must be told to go on as well. Either call fails once recovery has ended.
            let resume = if installation.major < 13 { ", pg_wal_replay_resume()" } else { "" };
            server
                .connect("postgres")
                .batch_execute(&format!("SELECT pg_promote(false){resume}"))
                .ok();
            thread::sleep(Duration::from_millis(50));
        }
        fill(&server, "resumed");
        server.stop("fast");
        let second: Vec<_> = segments(&pgdata.join("pg_wal"))
            .into_iter()
            .filter(|name| name.starts_with("00000002"))
            .collect();
        for name in second.iter().map(String::as_str).chain(["00000002.history"]) {
            fs::copy(pgdata.join("pg_wal").join(name), archive.join(name)).unwrap();
        }

        let records = json_on(&pgdata, &["wal", "dump"]).ok().records("record");
        let lines = server.waldump(&second[0]).records;
        let types = records_equal_waldump(
            &records[records.len() - lines.lines().count()..],
            &lines,
            installation.major,
        );
        assert!(types.contains("XLOG/END_OF_RECOVERY") || installation.major < 13, "{types:?}");
        let tables = |options: &[&str]| {
            let stats =
                json_of(&[&["wal", "stats"], options].concat(), slice::from_ref(&archive)).ok();
            let groups = stats.records("wal_group");
            let is_whole = |name: &&str| {
                groups.iter().any(|group| group["name"] == *name && group["rows_inserted"] == 2500)
            };
            assert!(
                !groups.iter().any(|group| group["name"] == "abandoned") || is_whole(&"abandoned")
            );
            (
                ["kept", "abandoned", "resumed"].into_iter().filter(is_whole).collect::<Vec<_>>(),
                stats,
            )
        };
        assert_eq!(tables(&[]).0, ["kept", "resumed"]);
        assert_eq!(tables(&["--timeline", "1"]).0, ["kept", "abandoned"]);
        let history = archive.join("00000002.history");
        fs::write(&history, fs::read_to_string(&history).unwrap().replace('\n', "\r\n")).unwrap();
        assert!(!tables(&[]).1.stderr.contains("history file"));
        fs::write(&history, "1\tsomewhere").unwrap();
        let (inferred, stats) = tables(&[]);
        stats.says("line 1 is not a timeline and an LSN").says("has no usable history file");
        assert_eq!(inferred, ["kept", "resumed"]);
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_record_that_a_crash_cut_off_is_no_damage() {
    for installation in Installation::all() {
        let mut server = Server::keeping_wal(&installation, 16);
        server.start();
        let segment = server.start_segment();
        let end = server.value("pg_logical_emit_message(true, 'cut', repeat('x', 100000))");
        server.stop("immediate");
        // As if its last pages had not reached the disk.
        let (file, last_page) = (
            server.pgdata().join("pg_wal").join(&segment),
            lsn(&end.into()) % (16 << 20) / BLOCK * BLOCK,
        );
        overwrite(&file, last_page - BLOCK, &[0; 3 * BLOCK as usize]);
        let dump = |server: &Server| {
            json_on(server.pgdata(), &["wal", "dump"]).ok();
            json_of(&["wal", "dump"], slice::from_ref(&file)).ok().records("record")
        };
        let before = dump(&server);
        server.start();
        server.stop("fast");
        let after = dump(&server);
        let lines = server.waldump(&segment).records;
        let types = records_equal_waldump(&after, &lines, installation.major);
        assert!(!types.contains("LogicalMessage/MESSAGE"));
        // Older minor releases write over the record instead.
        assert!(types.contains("XLOG/OVERWRITE_CONTRECORD") || installation.major == 12);
        assert!(frames(&after).starts_with(&frames(&before)));
        let first_added = text(&after[before.len()]["record_type"]);
        assert!(["OVERWRITE_CONTRECORD", "CHECKPOINT_SHUTDOWN"].contains(&first_added));
        assert_reconciles(&json_on(server.pgdata(), &["wal", "stats"]).ok());
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn following_a_busy_server_misses_nothing() {
    let installation = Installation::newest();
    let mut server = Server::keeping_wal(&installation, 1);
    server.start();
    let start = server.value("pg_current_wal_insert_lsn()");
    let mut follower = command()
        .args(["wal", "dump", "--follow", "--json", "--start", &start, "-D"])
        .arg(server.pgdata())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    let is_done = AtomicBool::new(false);
    let followed: Vec<Value> = thread::scope(|scope| {
        scope.spawn(|| {
            (0..8).for_each(|n| fill(&server, &format!("table_{n}")));
            server.value("pg_create_restore_point('done')");
            server.value("pg_switch_wal()");
            is_done.store(true, Ordering::Relaxed);
        });
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                json_on(server.pgdata(), &["wal", "stats", "--by", "rmgr"]).ok();
            }
        });
        let records = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        records.take_while(|record| record["record_type"] != "RESTORE_POINT").collect()
    });
    follower.kill().and_then(|()| follower.wait()).unwrap();
    let afterwards =
        json_on(server.pgdata(), &["wal", "dump", "--start", &start]).ok().records("record");
    assert!(followed.len() > 20_000 && frames(&afterwards).starts_with(&frames(&followed)));
    assert_eq!(
        followed.iter().filter(|record| record["blocks"][0]["name"] == "table_7").count(),
        2500
    );
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn what_a_real_checkpoint_recycles_is_a_normal_end() {
    let mut server = Server::init_with(&Installation::newest(), false, &["--wal-segsize=1"]);
    server.configure("min_wal_size = 64MB");
    server.start();
    fill(&server, "old");
    server.start_segment();
    server.stop("fast");
    let groups = |options: &[&str]| {
        json_on(server.pgdata(), &[&["wal", "stats"], options].concat()).ok().records("wal_group")
    };
    assert!(groups(&[]).iter().all(|group| group["name"] != "old"));
    assert!(
        groups(&["--recycled"])
            .iter()
            .any(|group| group["name"] == "old" && group["rows_inserted"] == 2500)
    );
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_followed_table_is_followed_through_its_truncation() {
    let server = Server::started(&Installation::newest(), false);
    let client = &mut server.connect("postgres");
    client.batch_execute("CREATE TABLE t AS SELECT 1 AS id").unwrap();
    let options = [
        "wal",
        "dump",
        "--follow",
        "--relation",
        "t",
        "--rmgr",
        "Heap/INSERT",
        "--limit",
        "2",
        "-D",
    ];
    let mut follower =
        command().args(options).arg(server.pgdata()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines =
        BufReader::new(follower.stdout.take().unwrap()).lines().skip(1).map(Result::unwrap);
    assert!(lines.next().unwrap().contains("postgres.public.t 0"));
    client.batch_execute("TRUNCATE t; INSERT INTO t VALUES (2)").unwrap();
    assert!(lines.next().unwrap().contains("postgres.public.t 0"));
    assert!(follower.wait().unwrap().success());
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_promoted_standbys_wal_ends_naturally() {
    for installation in Installation::all() {
        let mut server = Server::started(&installation, false);
        fill(&server, "before");
        server.stop("fast");
        fs::write(server.pgdata().join("standby.signal"), "").unwrap();
        server.start();
        stdout_of(server.command("pg_ctl").args(["promote", "--wait"]));
        server.stop("fast");
        let last = json_on(server.pgdata(), &["wal", "dump", "--rmgr", "XLOG"])
            .ok()
            .records("record")
            .pop()
            .unwrap();
        assert_eq!(
            last["start_lsn"],
            json_on(server.pgdata(), &["info"]).record("cluster")["checkpoint_lsn"]
        );
    }
}
