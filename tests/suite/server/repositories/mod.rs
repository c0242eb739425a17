//! Repositories that the real tools wrote under load. The oracle is each tool's own restore, and the server's recovery.

mod barman;
mod incremental;
mod pgbackrest;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::Duration,
};

use crate::{
    fixture::{flip_bit, truncate},
    run::{self, Outcome, text},
    support::server::{Installation, Server, hand_over, stdout_of},
};

const TABLES: [&str; 3] = ["near", "far", "later"];

const SCHEMA: &str = "
    CREATE TABLE near (id int PRIMARY KEY, turn int, note text);
    INSERT INTO near SELECT i, 0, repeat(md5(i::text), 1 + i % 9) FROM generate_series(1, 8000) i;
    CREATE TABLE far (LIKE near INCLUDING ALL) TABLESPACE spare;
    INSERT INTO far SELECT * FROM near WHERE id < 3000;
    INSERT INTO far SELECT 0, 0, string_agg(md5(i::text), '') FROM generate_series(1, 900) i;
    CREATE TABLE untouched AS SELECT * FROM near WHERE id < 500;";

/// What changes between one backup and the next: files grow, shrink, appear and are rewritten.
const STEPS: [&[&str]; 3] = [
    &[
        "CREATE TABLE later AS SELECT * FROM near WHERE id % 5 = 0",
        "DELETE FROM near WHERE id > 5000",
        "VACUUM near",
    ],
    &[
        "INSERT INTO near SELECT i, 1, 'new' FROM generate_series(9000, 12000) i",
        "VACUUM FULL later",
    ],
    &["DELETE FROM far WHERE id % 3 = 1"],
];

/// A server with a tablespace, and the ways to name one moment between its second and its third backup.
struct BackedUp {
    server: Server,
    targets: Vec<String>,
}

impl BackedUp {
    fn start(installation: &Installation, settings: &str) -> Self {
        let mut server = Server::init_with(installation, true, &["--wal-segsize=1"]);
        server.configure(&settings.replace(":home", server.home().to_str().unwrap()));
        server.start();
        let (spare, client) = (folder(&server, "spare é"), &mut server.connect("postgres"));
        client
            .batch_execute(&format!("CREATE TABLESPACE spare LOCATION '{}'", spare.display()))
            .unwrap();
        client.batch_execute(SCHEMA).unwrap();
        Self { server, targets: Vec::new() }
    }

    /// Calls `back_up` three times while rows are being updated. The WAL goes on after the last backup.
    fn make_history(&mut self, back_up: impl Fn(&Server, usize) + Sync) {
        let (server, client) = (&self.server, &mut self.server.connect("postgres"));
        for (nth, statements) in STEPS.into_iter().enumerate() {
            thread::scope(|scope| {
                let backup = scope.spawn(|| back_up(server, nth));
                for turn in (1..).take_while(|_| !backup.is_finished()) {
                    let id = turn * 37 % 2000;
                    client.batch_execute(&format!("UPDATE near SET turn = {turn} WHERE id = {id}; UPDATE far SET turn = {turn} WHERE id = {id}")).unwrap();
                    thread::sleep(Duration::from_millis(5));
                }
            });
            statements.iter().for_each(|statement| client.batch_execute(statement).unwrap());
            if nth == 1 {
                let xid = server.value("txid_current()");
                let lsn = server.value("pg_create_restore_point('then')");
                self.targets = vec![
                    "point:then".into(),
                    lsn,
                    format!("after:{xid}"),
                    server.value("clock_timestamp()"),
                ];
            }
        }
    }

    /// Stops the server once its WAL is in the archive.
    fn finish(&mut self) {
        let last = self.server.value("pg_walfile_name(pg_switch_wal())");
        wait_for(
            &self.server,
            &format!("SELECT last_archived_wal >= '{last}' FROM pg_stat_archiver"),
        );
        self.server.stop("immediate");
    }

    /// Compares `rows` with the server's own recovery, at the end and at the past moment. `restore` fills a
    /// data directory from the backup with this number, and returns its `restore_command`.
    fn assert_rows_equal(
        &self,
        read: impl Fn(&[&str]) -> Outcome,
        restore: impl Fn(&Server, usize) -> String,
    ) {
        for (backup, targets) in [(2, &[String::new()][..]), (1, &self.targets)] {
            let mut restored = Server::without_cluster(&self.server.installation);
            let command = restore(&restored, backup);
            let target = if backup == 1 { "then" } else { "" };
            fs::write(restored.pgdata().join("postgresql.auto.conf"), "").unwrap();
            fs::write(restored.pgdata().join("recovery.signal"), "").unwrap();
            restored.configure(&format!(
                "unix_socket_directories = '{}'\narchive_mode = off\nrestore_command = '{command}'\nrecovery_target_name = '{target}'\nrecovery_target_action = promote",
                restored.home().display()
            ));
            restored.start();
            wait_for(&restored, "NOT pg_is_in_recovery()");
            for table in TABLES {
                let copy = stdout_of(
                    restored.command("psql").args(["-Xc", &format!("COPY {table} TO STDOUT")]),
                );
                for target in targets {
                    let at = ["--at", target].into_iter().filter(|_| !target.is_empty());
                    let ours =
                        read(&["rows", table].into_iter().chain(at).collect::<Vec<_>>()).ok();
                    assert!(ours.stdout == copy, "{table} at {target:?}");
                }
            }
        }
        read(&["check", "--json"]).ok();
    }
}

fn wait_for(server: &Server, condition: &str) {
    let is_true = || server.value(&format!("coalesce(({condition}), false)")) == "true";
    let is_met =
        (0..1200).any(|_| is_true() || (thread::sleep(Duration::from_millis(50)), false).1);
    assert!(is_met, "{condition}: {}", fs::read_to_string(server.home().join("log")).unwrap());
}

/// A new folder that the server may write to.
fn folder(server: &Server, name: &str) -> PathBuf {
    let path = server.home().join(name);
    fs::create_dir(&path).unwrap();
    hand_over(&path);
    path
}

/// The files under `folder` whose paths match a pattern of `find`, in order.
fn files(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let listing = stdout_of(
        Command::new("find").arg(folder).args(["-type", "f", "-size", "+0", "-path", pattern]),
    );
    let mut all: Vec<_> = listing.lines().map(PathBuf::from).collect();
    all.sort();
    assert!(!all.is_empty(), "no {pattern} in {}", folder.display());
    all
}

/// Injures a file, calls `test`, and puts the file back as it was.
fn with_injury(path: &Path, injure: impl FnOnce(&Path), test: impl FnOnce()) {
    let before = fs::read(path).ok();
    injure(path);
    test();
    match before {
        Some(bytes) => fs::write(path, bytes).map(|()| hand_over(path)).unwrap(),
        None => fs::remove_file(path).unwrap(),
    }
}

/// The `field` of each backup that `info` lists.
fn listed(info: &Outcome, field: &str) -> Vec<String> {
    info.records("backup").iter().map(|backup| text(&backup[field]).to_owned()).collect()
}

/// Seeded edits of `files` never crash or hang a command, and never give wrong rows with exit code 0.
fn survives_edits(repository: &Path, files: &[PathBuf]) {
    let sound = run::on(repository, &["rows", "near"]).ok().stdout;
    let mut state = 26_u64;
    let mut next = |limit: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % limit
    };
    for round in 0..24 {
        let path = &files[round % files.len()];
        let len = path.metadata().unwrap().len() as usize;
        let place = [next(len), next(len.min(64)), len - 1 - next(len.min(64))]
            [round / files.len() % 3] as u64;
        let injure = |path: &Path| match round % 5 {
            4 => truncate(path, place),
            _ => flip_bit(path, place),
        };
        with_injury(path, injure, || {
            let outcome = run::on(repository, &["rows", "near"]);
            let is_right = matches!(outcome.code, Some(1 | 2))
                || outcome.code == Some(0) && outcome.stdout == sound;
            assert!(
                is_right,
                "{} at {place}: {:?} {}",
                path.display(),
                outcome.code,
                outcome.stderr
            );
        });
    }
}
