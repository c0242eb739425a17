//! A throwaway PostgreSQL cluster on a private socket.

use std::{
    env, fs,
    os::unix::{self, fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::Duration,
};

use postgres::{Client, NoTls};
use serde_json::Value;
use tempfile::TempDir;

/// `nobody`. PostgreSQL refuses to run as root.
const UNPRIVILEGED: u32 = 65534;

const SETTINGS: &str = "
listen_addresses = ''
port = 5432
fsync = off
autovacuum = off
max_prepared_transactions = 10
checkpoint_timeout = 1d
max_wal_size = 20GB
timezone = 'UTC0'
log_timezone = 'UTC0'
";

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// Makes a command run as a user to whom permissions apply.
pub fn unprivileged(command: &mut Command) -> &mut Command {
    if is_root() { command.uid(UNPRIVILEGED).gid(UNPRIVILEGED) } else { command }
}

/// Gives a file or folder to the user that [`unprivileged`] chooses.
pub fn hand_over(path: &Path) {
    if is_root() {
        unix::fs::chown(path, Some(UNPRIVILEGED), Some(UNPRIVILEGED)).unwrap();
    }
}

pub fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

#[derive(Clone, Debug)]
pub struct Installation {
    pub bindir: PathBuf,
    pub major: u32,
    /// As `postgres --version` prints it.
    pub version: String,
}

impl Installation {
    /// One for each major in `PGSTRATA_TEST_BINDIRS`, oldest first.
    pub fn all() -> Vec<Self> {
        let bindirs = env::var_os("PGSTRATA_TEST_BINDIRS")
            .expect("PGSTRATA_TEST_BINDIRS is not set: use tests/run");
        let mut all: Vec<_> = env::split_paths(&bindirs).map(Self::at).collect();
        all.sort_by_key(|installation| installation.major);
        all.dedup_by_key(|installation| installation.major);
        all
    }

    pub fn newest() -> Self {
        Self::all().pop().expect("PGSTRATA_TEST_BINDIRS names no server")
    }

    pub fn of_major(major: u32) -> Self {
        let found = Self::all().into_iter().find(|installation| installation.major == major);
        found.unwrap_or_else(|| panic!("PGSTRATA_TEST_BINDIRS names no PostgreSQL {major}"))
    }

    /// The newest that [is full](Self::is_full).
    pub fn newest_full() -> Self {
        Self::all().into_iter().rfind(Self::is_full).expect("no server has all the programs")
    }

    /// Whether it has all of PostgreSQL's programs. A server-only build has `initdb`, `pg_ctl` and
    /// `postgres`, and `tests/servers` adds the clients of an older version.
    pub fn is_full(&self) -> bool {
        self.bindir.join("pg_waldump").exists()
    }

    /// The zheap server in `PGSTRATA_ZHEAP_BINDIR`. No package registry has one.
    pub fn zheap() -> Option<Self> {
        env::var_os("PGSTRATA_ZHEAP_BINDIR")
            .filter(|bindir| !bindir.is_empty())
            .map(|bindir| Self::at(bindir.into()))
    }

    /// The server in `PGSTRATA_EXTENSIONS_BINDIR`, which has PostGIS and pgvector.
    pub fn with_extensions() -> Self {
        let bindir = env::var_os("PGSTRATA_EXTENSIONS_BINDIR");
        Self::at(
            bindir
                .expect("PGSTRATA_EXTENSIONS_BINDIR is not set: use tests/run --all-majors")
                .into(),
        )
    }

    pub fn at(bindir: PathBuf) -> Self {
        let line = stdout_of(Command::new(bindir.join("postgres")).arg("--version"));
        let version = line.split_whitespace().nth(2).unwrap().to_owned();
        Self { bindir, major: version[..2].parse().unwrap(), version }
    }
}

pub struct Server {
    pub installation: Installation,
    /// The `LOCPATH` of its programs.
    pub locales: Option<PathBuf>,
    home: TempDir,
    is_running: bool,
}

impl Server {
    /// A new cluster that is not yet started.
    pub fn init(installation: &Installation, checksums: bool) -> Self {
        Self::init_with(installation, checksums, &[])
    }

    /// A home folder, still without a data directory.
    pub fn without_cluster(installation: &Installation) -> Self {
        let home = tempfile::Builder::new().prefix("pgstrata-").tempdir().unwrap();
        fs::set_permissions(home.path(), fs::Permissions::from_mode(0o700)).unwrap();
        hand_over(home.path());
        Self { installation: installation.clone(), locales: None, home, is_running: false }
    }

    pub fn init_with(installation: &Installation, checksums: bool, options: &[&str]) -> Self {
        let server = Self::without_cluster(installation);
        let mut initdb = server.command("initdb");
        initdb.args([
            "--no-sync",
            "--auth=trust",
            "--username=postgres",
            "--encoding=UTF8",
            "--locale=C",
        ]);
        match checksums {
            true => initdb.arg("--data-checksums"),
            false => initdb.args((installation.major >= 18).then_some("--no-data-checksums")),
        };
        stdout_of(initdb.args(options));
        server.configure(&format!(
            "{SETTINGS}unix_socket_directories = '{}'",
            server.home().display()
        ));
        server
    }

    pub fn started(installation: &Installation, checksums: bool) -> Self {
        let mut server = Self::init(installation, checksums);
        server.start();
        server
    }

    /// The folder around the data directory, which is removed with it.
    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn pgdata(&self) -> PathBuf {
        self.home().join("pgdata")
    }

    /// Takes effect at the next start.
    pub fn configure(&self, settings: &str) {
        // Of a backup's files, only this one may differ from its manifest.
        let is_backup = self.pgdata().join("backup_manifest").exists();
        let path =
            self.pgdata().join(if is_backup { "postgresql.auto.conf" } else { "postgresql.conf" });
        fs::write(&path, fs::read_to_string(&path).unwrap() + settings + "\n").unwrap();
    }

    /// One of the installation's programs, set up to reach this cluster and no other.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.installation.bindir.join(program));
        command
            .env_clear()
            .current_dir(self.home())
            .env("PATH", "/usr/bin:/bin")
            .env("TZ", "UTC0")
            .env("LC_ALL", "C");
        command.env("PGDATA", self.pgdata()).env("PGHOST", self.home()).env("PGUSER", "postgres");
        command.envs(self.locales.iter().map(|folder| ("LOCPATH", folder)));
        unprivileged(&mut command);
        command
    }

    pub fn start(&mut self) {
        assert!(
            self.try_start(),
            "{}",
            fs::read_to_string(self.home().join("log")).unwrap_or_default()
        );
    }

    /// Returns whether the server came up.
    pub fn try_start(&mut self) -> bool {
        let status =
            self.command("pg_ctl").args(["start", "--wait", "--silent", "--log=log"]).status();
        self.is_running = status.unwrap().success();
        self.is_running
    }

    /// `fast` is a clean shutdown, and `immediate` is a crash.
    pub fn stop(&mut self, mode: &str) {
        let lock_file = fs::read_to_string(self.pgdata().join("postmaster.pid")).unwrap();
        stdout_of(self.command("pg_ctl").args(["stop", "--wait", "--timeout=600", "--mode", mode]));
        // pg_ctl returns once the lock file is gone, and the postmaster writes to its log after that.
        let command_line = format!("/proc/{}/cmdline", lock_file.lines().next().unwrap());
        while fs::read(&command_line).is_ok_and(|words| !words.is_empty()) {
            thread::sleep(Duration::from_millis(5));
        }
        self.is_running = false;
    }

    /// On a zheap server.
    pub fn wait_for_undo_to_be_discarded(&self) {
        let client = &mut self.connect("postgres");
        for _ in 0..600 {
            if rows(client, "SELECT FROM pg_stat_undo_logs WHERE discard <> insert").is_empty() {
                return;
            }
            thread::sleep(Duration::from_millis(100));
        }
        panic!("the server still has undo after a minute");
    }

    /// `dbname` may be followed by more keywords.
    pub fn conninfo(&self, dbname: &str) -> String {
        format!("host={} user=postgres dbname={dbname}", self.home().display())
    }

    pub fn connect(&self, database: &str) -> Client {
        Client::configure()
            .host_path(self.home())
            .port(5432)
            .user("postgres")
            .dbname(database)
            .connect(NoTls)
            .unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if self.is_running {
            self.command("pg_ctl").args(["stop", "--wait", "--mode=immediate"]).output().ok();
        }
        if thread::panicking() && env::var_os("PGSTRATA_TEST_KEEP").is_some() {
            println!("kept {}", self.pgdata().display());
            self.home.disable_cleanup(true);
        }
    }
}

/// The rows of a query, as a list of objects.
pub fn rows(client: &mut Client, query: &str) -> Vec<Value> {
    let query = format!(
        "SELECT coalesce(json_agg(q), '[]')::text FROM (\n{}\n) q",
        query.trim().trim_end_matches(';')
    );
    let json: String =
        client.query_one(&query, &[]).unwrap_or_else(|error| panic!("{query}\n{error:?}")).get(0);
    serde_json::from_str(&json).unwrap()
}
