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

/// `nobody`. PostgreSQL refuses to run as root.
const UNPRIVILEGED: u32 = 65534;

const SUPERUSER: &str = "postgres";

/// The rest is as `initdb` leaves it, fsync and autovacuum included. `UTC0` needs no time zone files.
const SETTINGS: [&str; 6] = [
    "listen_addresses=",
    "port=5432",
    "shared_buffers=512MB",
    "max_wal_size=4GB",
    "timezone=UTC0",
    "log_timezone=UTC0",
];

const START_PATIENCE: Duration = Duration::from_secs(60);

pub struct Throwaway {
    pub login: Login,
    postmaster: Child,
    home: TempDir,
    /// Apart from the data, since a socket's path must be short.
    _socket_folder: TempDir,
}

impl Throwaway {
    pub fn start(bindir: Option<&Path>, connections: u32, stop: &Stop) -> Result<Self> {
        let bindir = find_bindir(bindir)?;
        let (home, socket_folder) =
            (private_folder(&env::temp_dir())?, private_folder(Path::new("/tmp"))?);
        let command = |program| command(&bindir.join(program), home.path());
        let unstartable = |cause: io::Error| {
            let (bindir, folder) = (bindir.display(), env::temp_dir());
            let advice = match geteuid().is_root() {
                true => {
                    "It runs as the user nobody, who must be able to reach both. TMPDIR chooses the second."
                }
                false => "Check the permissions of both. TMPDIR chooses the second.",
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
        stop.wait_for(START_PATIENCE, || {
            is_up = cluster.login.connect().is_ok();
            Ok(is_up || !matches!(cluster.postmaster.try_wait(), Ok(None)))
        })?;
        if is_up { Ok(cluster) } else { Err(failure("the server", cluster.home.path())) }
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// What its log says of a crash.
    pub fn last_words(&self) -> Option<String> {
        complaint(self.home(), &["PANIC", "was terminated by", "TRAP"])
    }

    /// A client is told only that its checkpoint failed. The cause is the error before that one.
    pub fn checkpoint_complaint(&self) -> Option<String> {
        let log = log(self.home())?;
        let (before, _) = log.rsplit_once("ERROR:  checkpoint request failed")?;
        before.lines().rfind(|line| line.contains("ERROR:")).map(String::from)
    }

    /// Shuts it down cleanly, and gives its data directory.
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

impl Drop for Throwaway {
    fn drop(&mut self) {
        self.end(Signal::QUIT);
    }
}

/// In a process group of its own, so that Ctrl-C leaves the ending to us.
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
        let cause = format!("no folder can be made in {}: {}", within.display(), cause.kind());
        LiveError::unsuitable(cause, "Set TMPDIR to a folder on a disk with room.")
    })
}

fn log(home: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(home.join("log")).ok()?).into())
}

fn complaint(home: &Path, signs: &[&str]) -> Option<String> {
    log(home)?.lines().find(|line| signs.iter().any(|sign| line.contains(sign))).map(String::from)
}

fn failure(program: &str, home: &Path) -> LiveError {
    let cause =
        complaint(home, &["FATAL", "error", "could not"]).unwrap_or("it gave no reason".into());
    LiveError::unsuitable(
        format!("{program} failed: {cause}"),
        "--bindir chooses another installation, TMPDIR another disk, and --server a server that is running.",
    )
}

/// The one on the PATH, or else the newest in the places where packages put them.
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
            "Install one, name its programs' folder with --bindir, or name a running one with --server.",
        )
    })
}
