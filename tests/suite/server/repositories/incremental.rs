//! Chains of `pg_basebackup --incremental`, and `backup_manifest`.

use std::{fs, path::Path};

use super::{BackedUp, files, folder, listed, survives_edits, with_injury};
use crate::{
    fixture::{flip_bit, truncate},
    run::{self, json_on},
    support::server::{Installation, Server, stdout_of},
};

const SETTINGS: &str =
    "summarize_wal = on\narchive_mode = on\narchive_command = 'cp %p :home/archive/%f'";

fn mapping(from: &Path, to: &Path) -> String {
    format!("--tablespace-mapping={}={}", from.display(), to.display())
}

fn back_up(server: &Server, name: &str, options: &[&str]) {
    let mut command = server.command("pg_basebackup");
    command.args(["--checkpoint=fast", "--no-sync", "--pgdata", name]).args(options);
    if !options.contains(&"-Ft") {
        command.arg(mapping(
            &server.home().join("spare é"),
            &server.home().join(format!("space {}", name.replace('/', " "))),
        ));
    }
    stdout_of(&mut command);
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn incremental_backups_equal_pg_combinebackup() {
    let mut history = BackedUp::start(&Installation::newest_full(), SETTINGS);
    let archive = folder(&history.server, "archive");
    history.make_history(|server, nth| {
        for (chain, form) in [("plain", &["-Fp"][..]), ("tars", &["-Ft", "--compress=gzip:1"])] {
            let prior =
                nth.checked_sub(1).map(|prior| format!("-i{chain}/{prior}/backup_manifest"));
            back_up(
                server,
                &format!("{chain}/{nth}"),
                &[form, prior.as_deref().as_slice()].concat(),
            );
        }
    });
    history.finish();
    let (home, wal) = (history.server.home(), ["--wal", archive.to_str().unwrap()]);
    let combine = |restored: &Server, last: usize| {
        let mut command = restored.command("pg_combinebackup");
        command.args((0..=last).map(|nth| home.join(format!("plain/{nth}")))).args([
            "--no-sync",
            "-o",
            "pgdata",
        ]);
        stdout_of(command.arg(mapping(
            &home.join(format!("space plain {last}")),
            &restored.home().join("spare"),
        )));
        format!("cp {}/%f %p", archive.display())
    };
    for chain in ["plain", "tars"].map(|name| home.join(name)) {
        history
            .assert_rows_equal(|arguments| run::on(&chain, &[arguments, &wal].concat()), combine);
        assert_eq!(
            listed(&json_on(&chain, &["info"]).ok(), "kind"),
            ["full", "incremental", "incremental"]
        );
    }

    let chain = home.join("plain");
    let filenode =
        json_on(&chain, &["ls", "near"]).ok().named("relation", "near")["filenode"].to_string();
    let edited = [
        files(&chain, &format!("*/INCREMENTAL.{filenode}")),
        files(&chain, "*/[12]/backup_manifest"),
    ];
    survives_edits(&chain, &edited.concat());
    fs::rename(chain.join("1"), home.join("aside")).unwrap();
    run::on(&chain, &["rows", "near"]).exits(2).says("a link in that chain is missing");
    run::on(&chain, &["rows", "near", "--backup", "0"]).ok();
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn check_finds_what_pg_verifybackup_finds() {
    let history = BackedUp::start(&Installation::newest_full(), "");
    let (server, backup) = (&history.server, history.server.home().join("backup"));
    back_up(server, "backup", &["-Fp"]);
    let path_of = |table| server.value(&format!("pg_relation_filepath('{table}')"));
    let (near, far) = (path_of("near"), path_of("far"));
    let (flip, cut) = (|path: &Path| flip_bit(path, 2), |path: &Path| truncate(path, 1));
    let (remove, write) = (
        |path: &Path| fs::remove_file(path).unwrap(),
        |path: &Path| fs::write(path, "# new").unwrap(),
    );
    type Injury<'a> = (&'a str, &'a dyn Fn(&Path), bool);
    let injuries: [Injury; 10] = [
        (&near, &flip, true),
        (&far, &cut, true),
        ("pg_hba.conf", &flip, true),
        ("pg_ident.conf", &remove, true),
        ("pg_xact/0000", &flip, true),
        ("base/extra", &write, true),
        ("backup_manifest", &|path| flip_bit(path, 400), true),
        ("postgresql.auto.conf", &write, false),
        ("standby.signal", &write, false),
        ("pg_wal/extra", &write, false),
    ];
    for (name, injure, is_found) in injuries {
        with_injury(&backup.join(name), injure, || {
            let theirs = server.command("pg_verifybackup").arg(&backup).output().unwrap();
            assert_eq!(!theirs.status.success(), is_found, "{name}");
            let ours = json_on(&backup, &["check", "--checksums-only"]).exits(is_found.into());
            assert_eq!(
                ours.finding_codes().contains(&"manifest_mismatch".into()),
                is_found,
                "{name}"
            );
        });
    }
    with_injury(&files(&backup, "*/pg_wal/0*")[0], remove, || {
        drop(json_on(&backup, &["check"]).exits(1))
    });

    // A page that was corrupt before the backup matches the manifest.
    let untouched = server.pgdata().join(path_of("untouched"));
    flip_bit(&untouched, 8100);
    back_up(server, "corrupt", &["-Fp", "--no-verify-checksums"]);
    stdout_of(server.command("pg_verifybackup").arg("corrupt"));
    let report = json_on(server.home().join("corrupt"), &["check"]).exits(1);
    assert_eq!(report.finding_codes(), ["checksum_mismatch"]);
}
