//! What pg_basebackup makes, read where it lies.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;

use crate::{
    fixture::truncate,
    run::{self, Outcome, json_on, number, text},
    support::{
        script::Sessions,
        server::{Installation, Server, hand_over, stdout_of},
    },
};

const LOCATION: &str = "fast disk é";

const WORKLOAD: &str = "
    CREATE TABLESPACE fast LOCATION ':home/fast disk é';
    CREATE TABLE near AS SELECT g AS id, repeat('n', 200) AS note FROM generate_series(1, 30000) g;
    CREATE TABLE far (id int PRIMARY KEY, note text) TABLESPACE fast;
    INSERT INTO far TABLE near;
    CREATE INDEX far_hash ON far USING hash (id) TABLESPACE fast;
    DELETE FROM near WHERE id % 3 = 0;
    DELETE FROM far WHERE id % 4 = 0;
    CHECKPOINT;";

fn busy_server(installation: &Installation) -> Server {
    let mut server = Server::init_with(installation, true, &["--wal-segsize=1"]);
    if installation.major >= 17 {
        server.configure("summarize_wal = on");
    }
    server.start();
    fs::create_dir(server.home().join(LOCATION)).unwrap();
    hand_over(&server.home().join(LOCATION));
    drop(Sessions::run(&server, WORKLOAD));
    server
}

fn back_up(server: &Server, name: &str, options: &[&str]) -> PathBuf {
    let mut command = server.command("pg_basebackup");
    command.args(["--checkpoint=fast", "--no-sync", "--pgdata", name]).args(options);
    if !options.contains(&"-Ft") {
        let home = server.home().display();
        command.arg(format!("--tablespace-mapping={home}/{LOCATION}={home}/{name} space"));
    }
    stdout_of(&mut command);
    server.home().join(name)
}

fn figures(pgdata: &Path, options: &[&str]) -> Vec<Value> {
    let report = json_on(pgdata, &[&["bloat", "near", "far"], options].concat()).ok();
    [report.records("table"), report.records("index")].concat()
}

/// The tar of the one tablespace.
fn tablespace_tar(backup: &Path) -> PathBuf {
    let files = fs::read_dir(backup).unwrap().map(|entry| entry.unwrap().path());
    files
        .min()
        .filter(|path| path.file_name().unwrap().as_encoded_bytes()[0].is_ascii_digit())
        .unwrap()
}

/// Without pg_basebackup, only the plain form is tried.
pub fn forms_equal_the_directory(installation: &Installation) {
    let server = busy_server(installation);
    let expected = figures(&server.pgdata(), &[]);
    assert_eq!(expected.len(), 8);
    let rows = run::on(server.pgdata(), &["rows", "far"]).ok().stdout;
    let mut backups = vec![server.home().join("plain")];
    server.back_up_to(&backups[0]);
    let mut tar_forms = vec![&["-Ft"][..], &["-Ft", "-z", "-Z1"], &["-Ft", "-Xfetch"]];
    if server.has_compression("lz4") && server.has_compression("zstd") {
        tar_forms.extend([&["-Ft", "-Zclient-lz4"][..], &["-Ft", "-Zserver-zstd"]]);
    }
    if installation.is_full() {
        let back_up =
            |options: &&[&str]| back_up(&server, &format!("tar {}", options.concat()), options);
        backups.extend(tar_forms.iter().map(back_up));
    }
    for backup in backups {
        println!("{} {}", installation.version, backup.display());
        assert_eq!(figures(&backup, &[]), expected);
        assert!(run::on(&backup, &["rows", "far"]).ok().stdout == rows);
        assert_eq!(json_on(&backup, &["info"]).ok().record("cluster")["activity"], "backup");
        let report = json_on(&backup, &["check"]).ok();
        assert_eq!(report.finding_codes(), [""; 0]);
        let summary = report.record("summary");
        assert!(summary["checked"].as_array().unwrap().contains(&"wal".into()), "{summary}");
        assert_eq!(summary["blocks_skipped"], 0);
        json_on(&backup, &["wal", "dump"]).ok().shows("BACKUP_END");
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn every_form_of_backup_equals_the_directory() {
    Installation::all().iter().for_each(forms_equal_the_directory);
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn the_parts_of_a_backup_can_be_named_moved_and_packed_again() {
    let server = busy_server(&Installation::newest_full());
    let (home, expected) = (server.home(), figures(&server.pgdata(), &[]));
    let backup = back_up(&server, "tars", &["-Ft"]);
    assert_eq!(figures(&backup.join("base.tar"), &[]), expected);
    run::pgstrata(["wal", "dump", backup.join("pg_wal.tar").to_str().unwrap()])
        .ok()
        .shows("BACKUP_END");
    stdout_of(Command::new("tar").current_dir(home).args(["-cf", "all.tar", "tars"]));
    assert_eq!(figures(&home.join("all.tar"), &[]), expected);

    // The live tablespace is still at its location, and must not be taken for the backup's.
    let (tar, moved) = (tablespace_tar(&backup), home.join("moved.tar"));
    let oid = tar.file_stem().unwrap().to_str().unwrap().to_owned();
    fs::rename(&tar, &moved).unwrap();
    run::on(&backup, &["bloat"])
        .ok()
        .shows("far: its tablespace is not there")
        .says("give its location with -T OLD=NEW");
    let report = json_on(&backup, &["bloat"]).ok();
    assert!(
        report
            .records("table")
            .iter()
            .all(|table| table["name"] != "far" || table["table_len"].is_null())
    );
    for old in [oid.clone(), home.join(LOCATION).display().to_string()] {
        assert_eq!(figures(&backup, &["-T", &format!("{old}={}", moved.display())]), expected);
    }
    json_on(&backup, &["bloat", "-T", "/nowhere=/tmp"]).exits(2).says(&oid);

    // As a server on Windows writes the map, and as someone unpacks the tars.
    let (unpacked, space) = (home.join("unpacked"), home.join("space"));
    tar::Archive::new(File::open(backup.join("base.tar")).unwrap()).unpack(&unpacked).unwrap();
    tar::Archive::new(File::open(&moved).unwrap()).unpack(&space).unwrap();
    fs::write(
        unpacked.join("tablespace_map"),
        format!("{oid} D:\\\\Program Files\\\\pg space\r\n"),
    )
    .unwrap();
    let mapping = format!("D:\\Program Files\\pg space={}", space.display());
    assert_eq!(figures(&unpacked, &["-T", &mapping, "--no-replay"]), expected);

    let bare = back_up(&server, "without wal", &["-Ft", "-Xnone"]);
    assert_eq!(figures(&bare, &["--no-replay"]), expected);
    json_on(&bare, &["check"]).exits(1).shows("wal_segment_missing");
    run::on(&bare, &["check", "--partial"]).ok().shows("Not checked WAL since the checkpoint");
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_compressed_backup_is_streamed_and_a_cut_one_gives_what_it_holds() {
    let server = busy_server(&Installation::newest_full());
    let backup = back_up(&server, "gzip", &["-Ft", "-z", "-Z1"]);
    // No file of more than 1 MB can be written, and each table has 7 MB.
    let confined = |arguments: &[&str]| {
        let mut shell = Command::new("bash");
        shell.args([
            "-c",
            "ulimit -f 1024; trap '' XFSZ; exec \"$@\"",
            "bash",
            env!("CARGO_BIN_EXE_pgstrata"),
        ]);
        Outcome::of(shell.args(arguments).args(["--json", "near", "far", "-D"]).arg(&backup)).ok()
    };
    let whole = confined(&["check", "--checksums-only"]).record("summary");
    assert!(number(&whole["blocks_checked"]) > 1800 && whole["blocks_skipped"] == 0, "{whole}");
    let near = confined(&["bloat", "--no-indexes"]).named("table", "near");
    assert_eq!(near, json_on(server.pgdata(), &["bloat", "--no-indexes"]).named("table", "near"));

    let tar = tablespace_tar(&backup);
    truncate(&tar, fs::metadata(&tar).unwrap().len() / 2);
    let report = json_on(&backup, &["bloat", "--no-indexes"]).exits(1);
    assert_eq!(report.named("table", "near"), near);
    let findings = report.records("finding");
    assert!(
        text(&run::find(&findings, "code", "archive_damaged")["path"])
            .starts_with(tar.to_str().unwrap())
    );

    // pg_control comes last, so a cut takes it first.
    let base = backup.join("base.tar.gz");
    truncate(&base, fs::metadata(&base).unwrap().len() - 2000);
    let report = json_on(&backup, &["bloat", "near"]).exits(1);
    assert!(report.finding_codes().contains(&"archive_damaged".into()));
    assert_eq!(report.named("table", "near")["table_len"], near["table_len"]);
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn an_in_place_tablespace_is_found_in_every_form_of_backup() {
    let mut server = Server::init_with(&Installation::newest_full(), true, &["--wal-segsize=1"]);
    server.configure("allow_in_place_tablespaces = on");
    server.start();
    let mut client = server.connect("postgres");
    client.batch_execute("CREATE TABLESPACE here LOCATION ''").unwrap();
    client.batch_execute("CREATE TABLE z TABLESPACE here AS SELECT 3").unwrap();
    let [plain, tars] =
        ["-Fp", "-Ft"].map(|form| back_up(&server, &format!("backup{form}"), &[form]));
    let assert_whole = |backup: &Path| {
        assert_eq!(run::on(backup, &["rows", "z"]).ok().stdout, "3\n");
        assert_eq!(json_on(backup, &["check"]).ok().finding_codes(), [""; 0]);
    };
    assert_whole(&plain);
    assert_whole(&tars);
    stdout_of(Command::new("xz").arg("-0").arg(tablespace_tar(&tars)).arg(tars.join("base.tar")));
    stdout_of(Command::new("bzip2").arg("-1").arg(tars.join("pg_wal.tar")));
    assert_whole(&tars);
}
