//! A cluster in a temporary folder, which only this account can reach.

use std::{
    env,
    fs::{self, File, Permissions},
    io,
    os::unix::{self, fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::Duration,
};

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

use super::{LiveError, Result, Stop};
use crate::{base::dialect::Dialect, server::Login};

/// The uid and gid of `nobody`, which root runs the server as. PostgreSQL refuses to run as root.
const UNPRIVILEGED: u32 = 65534;

const SUPERUSER: &str = "postgres";

/// All other settings keep their defaults, including fsync and autovacuum. `UTC0` needs no time
/// zone files.
const SETTINGS: [&str; 6] = [
    "listen_addresses=",
    "port=5432",
    "shared_buffers=512MB",
    "max_wal_size=4GB",
    "timezone=UTC0",
    "log_timezone=UTC0",
];

const START_TIMEOUT: Duration = Duration::from_secs(60);

/// A running temporary cluster. Dropping it stops the server and removes the files.
pub struct ThrowawayCluster {
    pub login: Login,
    postmaster: Child,
    home: TempDir,
    /// Separate from the data, because a socket's path must be short.
    _socket_folder: TempDir,
}

impl ThrowawayCluster {
    /// Runs initdb, starts the server with room for `connections`, and waits until a login
    /// succeeds. Without `bindir`, it searches for an installation.
    pub fn start(bindir: Option<&Path>, connections: u32, stop: &Stop) -> Result<Self> {
        let bindir = find_bindir(bindir)?;
        let (home, socket_folder) =
            (private_folder(&env::temp_dir())?, private_folder(Path::new("/tmp"))?);
        let command = |program| command(&bindir.join(program), home.path());
        let unstartable = |cause: io::Error| {
            let (bindir, folder) = (bindir.display(), env::temp_dir());
            let advice = match geteuid().is_root() {
                true => {
                    "The server runs as the user nobody, who needs access to both folders. Set TMPDIR to change the second folder."
                }
                false => {
                    "Check the permissions of both folders. Set TMPDIR to change the second folder."
                }
            };
            LiveError::unsuitable(
                format!("the server in {bindir} cannot be run in {}: {cause}", folder.display()),
                advice,
            )
        };
        let mut initdb = command("initdb").map_err(unstartable)?;
        initdb.args([
            "--no-sync",
            "--auth=trust",
            "--encoding=UTF8",
            "--locale=C",
            "--username",
            SUPERUSER,
        ]);
        if !initdb.status().map_err(unstartable)?.success() {
            return Err(failure("initdb", home.path()));
        }
        let mut postgres = command("postgres").map_err(unstartable)?;
        let own = [
            format!("max_connections={}", connections.max(100)),
            format!("unix_socket_directories={}", socket_folder.path().display()),
        ];
        postgres.args(
            SETTINGS.map(String::from).into_iter().chain(own).map(|setting| format!("--{setting}")),
        );
        let mut cluster = Self {
            login: Login::trusted(socket_folder.path(), SUPERUSER, "postgres"),
            postmaster: postgres.spawn().map_err(unstartable)?,
            home,
            _socket_folder: socket_folder,
        };
        let mut is_up = false;
        stop.wait_for(START_TIMEOUT, || {
            is_up = cluster.login.connect().is_ok();
            Ok(is_up || !matches!(cluster.postmaster.try_wait(), Ok(None)))
        })?;
        if is_up { Ok(cluster) } else { Err(failure("the server", cluster.home.path())) }
    }

    /// The temporary folder, which holds `pgdata` and the server's log.
    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// The first line of the server's log that shows a crash.
    pub fn crash_message(&self) -> Option<String> {
        first_log_line_with(self.home(), &["PANIC", "was terminated by", "TRAP"])
    }

    /// The line of the server's log that says why the last checkpoint failed. A client is told only
    /// that it failed.
    pub fn checkpoint_error(&self) -> Option<String> {
        let log = log(self.home())?;
        let (before, _) = log.rsplit_once("ERROR:  checkpoint request failed")?;
        before.lines().rfind(|line| line.contains("ERROR:")).map(String::from)
    }

    /// Shuts the server down cleanly, keeps its files, and returns the data directory.
    pub fn keep(mut self) -> PathBuf {
        self.end(Signal::INT);
        self.home.disable_cleanup(true);
        self.home().join("pgdata")
    }

    fn end(&mut self, signal: Signal) {
        if let Ok(None) = self.postmaster.try_wait() {
            kill_process(Pid::from_child(&self.postmaster), signal).ok();
            self.postmaster.wait().ok();
        }
    }
}

impl Drop for ThrowawayCluster {
    fn drop(&mut self) {
        self.end(Signal::QUIT);
    }
}

/// Prepares a server program. It gets its own process group, so that Ctrl-C does not reach it and
/// pgstrata can stop it in order.
fn command(program: &Path, home: &Path) -> io::Result<Command> {
    let log = File::options().create(true).append(true).open(home.join("log"))?;
    let mut command = Command::new(program);
    for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"PG")) {
        command.env_remove(name);
    }
    command
        .envs([("TZ", "UTC0"), ("LC_ALL", "C"), ("PGDATA", "pgdata")])
        .current_dir(home)
        .process_group(0);
    command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
    if geteuid().is_root() {
        command.uid(UNPRIVILEGED).gid(UNPRIVILEGED);
    }
    Ok(command)
}

fn private_folder(within: &Path) -> Result<TempDir> {
    let make = || {
        let mut builder = tempfile::Builder::new();
        let folder = builder
            .prefix("pgstrata-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(within)?;
        if geteuid().is_root() {
            unix::fs::chown(folder.path(), Some(UNPRIVILEGED), Some(UNPRIVILEGED))?;
        }
        Ok(folder)
    };
    make().map_err(|cause: io::Error| {
        let cause = format!("no folder can be created in {}: {}", within.display(), cause.kind());
        LiveError::unsuitable(cause, "Set TMPDIR to a folder on a disk with room.")
    })
}

fn log(home: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(home.join("log")).ok()?).into())
}

fn first_log_line_with(home: &Path, signs: &[&str]) -> Option<String> {
    log(home)?.lines().find(|line| signs.iter().any(|sign| line.contains(sign))).map(String::from)
}

fn failure(program: &str, home: &Path) -> LiveError {
    let cause = first_log_line_with(home, &["FATAL", "error", "could not"])
        .unwrap_or("it gave no reason".into());
    LiveError::unsuitable(
        format!("{program} failed: {cause}"),
        "Choose another installation with --bindir, another disk with TMPDIR, or a running server with --server.",
    )
}

/// Finds the folder with initdb and postgres: the named one, or else the one on the PATH, or else
/// the newest in the places where packages install them.
fn find_bindir(named: Option<&Path>) -> Result<PathBuf> {
    let complete = |folder: PathBuf| {
        let folder = fs::canonicalize(folder.join("initdb")).ok()?.parent()?.to_owned();
        folder.join("postgres").is_file().then_some(folder)
    };
    if let Some(named) = named {
        let cause = format!("{} has no initdb and postgres", named.display());
        let found = complete(named.into()).or_else(|| complete(named.join("bin")));
        return found.ok_or_else(|| {
            LiveError::unsuitable(
                cause,
                "Give --bindir the folder that `pg_config --bindir` names.",
            )
        });
    }
    let packaged = Dialect::majors().rev().flat_map(|major| {
        [format!("/usr/lib/postgresql/{major}/bin"), format!("/usr/pgsql-{major}/bin")]
    });
    let path = env::var_os("PATH").unwrap_or_default();
    let mut folders = env::split_paths(&path)
        .chain(packaged.chain(["/usr/local/pgsql/bin".into()]).map(PathBuf::from));
    folders.find_map(complete).ok_or_else(|| {
        LiveError::unsuitable(
            "no PostgreSQL server is installed: there is no initdb on the PATH or in the usual places",
            "Install PostgreSQL, give --bindir the folder that has initdb, or name a running server with --server.",
        )
    })
}
