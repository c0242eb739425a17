//! `check` fails for what a server would miss, and for nothing else.

use std::{fs, process::Command};

use super::{Loss, Stopped, assert_finds};
use crate::{
    fixture::suffixed,
    run::json_on,
    support::server::{Installation, Server, stdout_of},
};

const TABLES: &str = "
    CREATE TABLE a (id int PRIMARY KEY);
    INSERT INTO a SELECT generate_series(1, 1000);
    CREATE TABLE b AS TABLE a;
    VACUUM a;
";

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_missing_file_fails_the_check_unless_the_copy_is_partial() {
    for installation in Installation::all() {
        let cluster = Stopped::after(&installation, TABLES);
        let relations =
            ["a", "a_pkey", "pg_proc", "pg_enum"].map(|name| cluster.files[name].clone());
        let others = ["global/pg_filenode.map", "base/1", "pg_xact/0000", "pg_wal"];
        for path in relations.into_iter().chain(others.map(|path| cluster.path(path))) {
            println!("{}: {path:?}", installation.major);
            let _lost = cluster.apply_loss(&path, &Loss::Removed);
            let report = cluster.json(&["check"]);
            assert_finds(&report, "file_missing");
            report.run_advice();
            cluster.json(&["check", "--partial"]).ok();
            cluster.json(&["check", "b"]).ok();
        }

        let maps = ["_fsm", "_vm"].map(|fork| suffixed(&cluster.files["a"], fork));
        let _no_maps = maps.map(|map| cluster.apply_loss(&map, &Loss::Removed));
        cluster.json(&["check"]).ok();

        let _pruned =
            ["a", "pg_enum"].map(|name| cluster.apply_loss(&cluster.files[name], &Loss::Removed));
        let (outcome, exported) = cluster.export();
        outcome.exits(1).says(": postgres.public.a File");
        assert!(exported.len() == 1 && exported["b"] == cluster.copies["b"]);
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_folder_is_required_if_the_server_fails_without_it() {
    let all = Installation::all();
    for installation in [&all[0], all.last().unwrap()] {
        let mut server = Server::started(installation, false);
        server.stop("immediate");
        let mut find = Command::new("find");
        find.current_dir(server.pgdata()).args(["-type", "d", "-empty"]);
        for folder in stdout_of(&mut find).lines() {
            let copy = server.home().join("copy");
            stdout_of(Command::new("cp").arg("-a").args([&server.pgdata(), &copy]));
            fs::remove_dir(copy.join(folder)).unwrap();
            let ours = json_on(&copy, &["check"]);
            // With no input, it recovers, makes a checkpoint and stops.
            let mut postgres = server.command("postgres");
            let theirs = postgres
                .args(["--single", "-F", "-D"])
                .arg(&copy)
                .arg("postgres")
                .output()
                .unwrap();
            assert_eq!(
                ours.code == Some(0),
                theirs.status.success(),
                "{folder}: {}",
                String::from_utf8_lossy(&theirs.stderr)
            );
            fs::remove_dir_all(copy).unwrap();
        }
    }
}
