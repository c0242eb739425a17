//! How settled a cluster's files are.

use std::fs;

use rustix::{io::Errno, process};

use crate::{
    format::control::{ControlFile, State},
    source::Source,
    types::named,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// Every page and every commit is in the files.
    ShutDown,
    /// A server is at work in this very directory.
    Running,
    /// The server ended without a shutdown checkpoint.
    Crashed,
    /// It replays another server's WAL, where transactions may be open even while it is stopped.
    Standby,
    /// A base backup.
    Backup,
    /// Not shut down, and not running here: a copy of a running or of a crashed cluster.
    Copied,
    /// There is no sound `pg_control` to ask.
    Unknown,
}

named!(Activity {
    ShutDown => "shut_down",
    Running => "running",
    Crashed => "crashed",
    Standby => "standby",
    Backup => "backup",
    Copied => "copied",
    Unknown => "unknown",
});

/// How to read a transaction that has neither committed nor aborted, and is not prepared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Unfinished {
    /// Still open, as the server that wrote the files saw it
    Running,
    /// Rolled back, as a server started on the files would see it
    Aborted,
}

named!(Unfinished { Running => "running", Aborted => "aborted" });

impl Activity {
    pub(super) fn detect(
        source: &dyn Source,
        control: Option<&ControlFile>,
        has_backup_label: bool,
    ) -> Self {
        match control.map(|control| control.state) {
            // Up to PostgreSQL 14, a server may hold the label itself while a backup is taken.
            _ if has_backup_label && !is_in_use(source) => Self::Backup,
            None => Self::Unknown,
            Some(State::SHUT_DOWN) => Self::ShutDown,
            Some(State::SHUT_DOWN_IN_RECOVERY | State::IN_ARCHIVE_RECOVERY) => Self::Standby,
            Some(_) if source.server().is_some() => Self::Running,
            Some(_) => Self::from_postmaster_files(source),
        }
    }

    fn from_postmaster_files(source: &dyn Source) -> Self {
        // A postmaster removes its pid file whenever it can, but never its options file.
        if !source.exists("postmaster.pid") && source.exists("postmaster.opts") {
            return Self::Crashed;
        }
        match local_postmaster(source) {
            Some(_) if is_in_use(source) => Self::Running,
            Some(_) => Self::Crashed,
            None => Self::Copied,
        }
    }

    pub(super) fn unfinished(self) -> Option<Unfinished> {
        match self {
            Self::ShutDown | Self::Crashed => Some(Unfinished::Aborted),
            Self::Running | Self::Standby | Self::Backup | Self::Copied => {
                Some(Unfinished::Running)
            }
            Self::Unknown => None,
        }
    }

    /// Whether WAL replay, or the server at work, may yet change what the files say.
    pub fn is_unsettled(self) -> bool {
        !matches!(self, Self::ShutDown | Self::Unknown)
    }
}

pub(super) fn is_in_use(source: &dyn Source) -> bool {
    source.server().is_some()
        || local_postmaster(source)
            .is_some_and(|pid| process::test_kill_process(pid) != Err(Errno::SRCH))
}

/// The process that `postmaster.pid` names, if that file was written in this very directory.
fn local_postmaster(source: &dyn Source) -> Option<process::Pid> {
    let here = fs::canonicalize(source.local_path("")?).ok()?;
    let file = source.read_up_to("postmaster.pid", 8192).ok()?;
    let text = String::from_utf8_lossy(&file);
    let mut lines = text.lines();
    // A single-user backend writes its pid negated.
    let pid = lines.next()?.trim_start_matches('-').parse().ok().filter(|&pid| pid > 0)?;
    (fs::canonicalize(lines.next()?).ok()? == here).then(|| process::Pid::from_raw(pid))?
}
