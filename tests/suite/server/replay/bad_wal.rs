//! Crashed clusters whose WAL, pages or `pg_control` are damaged.

use std::{fs, os::unix::fs::FileExt, path::PathBuf, process::Command};

use serde_json::json;

use super::replay_of;
use crate::{
    browse::browse,
    fixture::{BLOCK, flip_bit, overwrite},
    run::{json_on, list, number, on, text},
    support::{
        script::Sessions,
        server::{Installation, Server},
        wal::segments,
    },
    wal::waldump::lsn,
};

const SEGMENT: u64 = 1 << 20;

/// A cluster that crashed after two updates of all 2,000 rows of `t`, which set `n` to 1 and to 2.
/// The pages on disk have neither update.
struct Crashed {
    server: Server,
    table: PathBuf,
    untouched: PathBuf,
    /// Where the WAL of the second update begins.
    second_update: u64,
}

impl Crashed {
    fn with(settings: &str) -> Self {
        let mut server = Server::init_with(&Installation::newest(), true, &["--wal-segsize=1"]);
        server.configure(settings);
        server.start();
        Sessions::run(
            &server,
            "CREATE TABLE t AS SELECT g AS id, 0 AS n, repeat('x', 900) AS pad FROM generate_series(1, 2000) g;
             CREATE TABLE untouched AS SELECT generate_series(1, 999) AS id;
             CREATE TABLE words (list int[]);
             CREATE INDEX words_gin ON words USING gin (list);
             VACUUM;
             CHECKPOINT;
             INSERT INTO words VALUES ('{1,2}');
             UPDATE t SET n = 1;",
        );
        let second_update = lsn(&json!(server.value("pg_current_wal_insert_lsn()")));
        Sessions::run(&server, "UPDATE t SET n = 2;");
        let [table, untouched] = ["t", "untouched"].map(|name| {
            server.pgdata().join(server.value(&format!("pg_relation_filepath('{name}')")))
        });
        server.stop("immediate");
        Self { server, table, untouched, second_update }
    }

    fn segment_at(&self, lsn: u64) -> PathBuf {
        self.server.pgdata().join(format!("pg_wal/0000000100000000{:08X}", lsn / SEGMENT))
    }

    /// Changes the record's resource manager to `RM_EXPERIMENTAL_ID`, and gives it a valid CRC.
    fn give_to_extension(&self, record: &serde_json::Value) {
        let is_data = |lsn: &u64| lsn % BLOCK >= 24 && lsn % SEGMENT >= 40;
        let len = number(&record["record_length"]) as usize;
        let places: Vec<_> = (lsn(&record["start_lsn"])..).filter(is_data).take(len).collect();
        let read = |&lsn: &u64| {
            let (file, mut byte) = (fs::File::open(self.segment_at(lsn)).unwrap(), [0]);
            file.read_exact_at(&mut byte, lsn % SEGMENT).map(|()| byte[0]).unwrap()
        };
        let mut bytes: Vec<_> = places.iter().map(read).collect();
        bytes[17] = 128;
        let crc = crc32c::crc32c(&[&bytes[24..], &bytes[..20]].concat());
        bytes[20..24].copy_from_slice(&crc.to_le_bytes());
        for (lsn, byte) in places.into_iter().zip(bytes).take(24) {
            overwrite(&self.segment_at(lsn), lsn % SEGMENT, &[byte]);
        }
    }

    /// Exports the column `n`, and expects all rows to have this value.
    #[track_caller]
    fn has_rows_of(&self, n: u32, options: &[&str]) -> crate::run::Outcome {
        let rows = on(self.server.pgdata(), &[&["rows", "t", "--select", "n"], options].concat());
        assert!(rows.stdout == format!("{n}\n").repeat(2000), "{}", rows.stderr);
        rows
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn replay_stops_at_damaged_wal_and_delivers_what_came_before() {
    let crashed = Crashed::with("");
    let pgdata = crashed.server.pgdata();
    crashed.has_rows_of(2, &[]).ok();
    crashed.has_rows_of(0, &["--no-replay"]).exits(1).says("wal_not_replayed");
    assert!(replay_of(&pgdata, &["--no-replay"]).is_null());

    let place = (crashed.second_update / SEGMENT + 1) * SEGMENT + 5000;
    let segment = crashed.segment_at(place);
    let name = segment.file_name().unwrap().to_str().unwrap();
    let is_cut_short = |code: &str| {
        crashed.has_rows_of(1, &[]).exits(1).says(code).says(name).says("wal_not_replayed");
        assert_eq!(replay_of(&pgdata, &[])["complete"], false);
        assert_eq!(json_on(&pgdata, &["check"]).exits(1).finding_codes(), [code]);
    };
    flip_bit(&segment, place % SEGMENT);
    is_cut_short("wal_record_damaged");
    flip_bit(&segment, place % SEGMENT);
    let compressed = Command::new("gzip").arg("-c").arg(&segment).output().unwrap().stdout;
    fs::write(&segment, &compressed[..compressed.len() / 2]).unwrap();
    is_cut_short("read_failed");
    fs::remove_file(&segment).unwrap();
    is_cut_short("wal_segment_missing");
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn an_image_mends_a_torn_page_and_other_damage_is_still_reported() {
    let crashed = Crashed::with("");
    let pgdata = crashed.server.pgdata();
    overwrite(&crashed.table, 3 * BLOCK + BLOCK / 2, &[7; BLOCK as usize / 2]);
    crashed.has_rows_of(2, &[]).ok();
    json_on(&pgdata, &["check"]).ok();
    on(&pgdata, &["page", "t", "-b", "3"]).says("WAL replay replaces those pages");

    // This puts the page's LSN beyond the end of the WAL, where no image can mend it.
    overwrite(&crashed.untouched, 0, &[1]);
    assert_eq!(json_on(&pgdata, &["check"]).exits(1).finding_codes(), ["checksum_mismatch"]);
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_page_that_cannot_be_rebuilt_never_passes_for_a_sound_page() {
    let crashed = Crashed::with("full_page_writes = off");
    let pgdata = crashed.server.pgdata();
    crashed.has_rows_of(2, &[]).ok();

    assert_eq!(json_on(&pgdata, &["check"]).ok().record("summary")["blocks_skipped"], 0);

    // pgstrata has no redo for an extension's records. That is no damage, and no row depends on it.
    for record in json_on(&pgdata, &["wal", "dump", "--rmgr", "Gin"]).ok().records("record") {
        crashed.give_to_extension(&record);
    }
    let bloat = json_on(&pgdata, &["bloat", "words"]).ok();
    assert_eq!(bloat.named("index", "words_gin")["exact"], false);
    assert!(bloat.finding_codes().iter().all(|code| code == "wal_not_replayed"));
    assert_eq!(json_on(&pgdata, &["check"]).ok().record("summary")["blocks_skipped"], 2);

    overwrite(&crashed.table, 3 * BLOCK, &[0; BLOCK as usize]);
    for command in [&["rows", "t"][..], &["check", "t"], &["bloat", "t"]] {
        let finding = json_on(&pgdata, command).exits(1).records("finding").remove(0);
        assert_eq!((text(&finding["code"]), &finding["block"]), ("page_not_rebuilt", &json!(3)));
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn without_pg_control_or_its_checkpoint_record_the_wal_is_still_replayed() {
    let crashed = Crashed::with("");
    let pgdata = crashed.server.pgdata();
    let (control, moved) = (pgdata.join("global/pg_control"), crashed.server.home().join("moved"));
    let checkpoint = lsn(&json_on(&pgdata, &["info"]).ok().record("cluster")["checkpoint_lsn"]);
    fs::rename(&control, &moved).unwrap();
    crashed.has_rows_of(2, &[]).exits(1).says("control_damaged").says("which was found in the WAL");
    fs::rename(&moved, &control).unwrap();

    // This is a bit of xl_xid, which is on the record's first page.
    flip_bit(&crashed.segment_at(checkpoint), checkpoint % SEGMENT + 4);
    crashed.has_rows_of(2, &[]).exits(1).says("wal_record_damaged");
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn pages_that_are_newer_than_the_wal_are_an_error() {
    let crashed = Crashed::with("shared_buffers = 1MB\nfull_page_writes = off");
    let (pgdata, folder) = (crashed.server.pgdata(), crashed.server.pgdata().join("pg_wal"));
    let last_kept = crashed.segment_at(crashed.second_update - SEGMENT);
    let lost = segments(&folder).into_iter().map(|name| folder.join(name));
    lost.filter(|path| *path > last_kept).for_each(|path| fs::remove_file(path).unwrap());
    on(&pgdata, &["rows", "t"]).exits(1).says("wal_not_replayed").says("but the WAL ends before");
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn an_image_does_not_hide_a_newer_page_and_a_shorter_copy_does_not_hide_wal() {
    let crashed = Crashed::with("shared_buffers = 1MB");
    let (pgdata, lagging) = (crashed.server.pgdata(), crashed.server.home().join("lagging"));
    let segment = crashed.segment_at(crashed.second_update + SEGMENT);
    let copy = lagging.join(segment.file_name().unwrap());
    fs::create_dir(&lagging).unwrap();
    fs::copy(&segment, &copy).unwrap();
    overwrite(&copy, SEGMENT / 2, &vec![0; SEGMENT as usize / 2]);
    crashed.has_rows_of(2, &["--wal", lagging.to_str().unwrap()]).ok();

    let folder = pgdata.join("pg_wal");
    let lost = segments(&folder).into_iter().map(|name| folder.join(name));
    let last_kept = crashed.segment_at(crashed.second_update);
    lost.filter(|path| *path > last_kept).for_each(|path| fs::remove_file(path).unwrap());
    on(&pgdata, &["rows", "t"]).exits(1).says("but the WAL ends before");
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn damage_in_the_last_page_of_wal_and_a_cut_file_are_errors() {
    let mut server = Server::started(&Installation::newest(), false);
    Sessions::run(
        &server,
        "CREATE TABLE t AS SELECT generate_series(1, 9000) AS id;
         CREATE TABLE u AS SELECT 1 AS id;
         CHECKPOINT;
         DELETE FROM t WHERE id = 9000;
         SELECT pg_switch_wal();",
    );
    let (first, file) =
        (server.value("pg_current_wal_insert_lsn()"), server.value("pg_relation_filepath('t')"));
    Sessions::run(
        &server,
        "INSERT INTO u VALUES (2);\nINSERT INTO u VALUES (3);\nINSERT INTO u VALUES (4);",
    );
    let segment = server.value("pg_walfile_name(pg_current_wal_lsn())");
    server.stop("immediate");
    let pgdata = server.pgdata();
    on(&pgdata, &["rows", "t"]).ok();

    crate::fixture::truncate(&pgdata.join(file), 10 * BLOCK);
    on(&pgdata, &["rows", "t"]).exits(1).says("the WAL shows that it was longer");
    flip_bit(&pgdata.join("pg_wal").join(segment), lsn(&json!(first)) % (16 * SEGMENT) + 30);
    on(&pgdata, &["rows", "u"]).exits(1).says("wal_record_damaged");
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn page_shows_the_bytes_on_disk_unless_it_is_asked_for_the_rebuilt_page() {
    let crashed = Crashed::with("");
    let pgdata = crashed.server.pgdata();
    let states = |options: &[&str]| -> Vec<_> {
        let page =
            json_on(&pgdata, &[&["page", "t", "-b", "0"], options].concat()).ok().record("page");
        list(&page["items"]).iter().map(|item| item["state"].clone()).collect()
    };
    assert!(states(&[]).iter().all(|state| state == "live"));
    assert!(states(&["--replayed"]).iter().all(|state| state != "live"));
    on(&pgdata, &["page", "t", "-b", "0"]).ok().says("The WAL has later changes to block 0");
    let untouched = on(&pgdata, &["page", "untouched", "-b", "0"]).ok();
    assert_eq!(untouched.stderr, "");

    let mut terminal = browse(&pgdata, &["t", "-b", "0"], &[]);
    terminal.shows("The WAL has later changes to this page").shows("live");
    terminal.send("v").shows("Rebuilt from the WAL").send("n").shows("block 1");
    terminal.shows("Rebuilt from the WAL").send("v").shows("The WAL has later changes");
    assert_eq!(terminal.send("q").ends(), 0);
}
