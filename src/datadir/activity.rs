//! The state that a cluster's files are in: shut down, running, crashed, or a copy.

use super::postmaster::Postmaster;
use crate::{
    base::types::named,
    format::control::{ControlFile, DbState},
};

/// The state of the cluster whose files are read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Activity {
    /// Every page and every commit is in the files.
    ShutDown,
    /// A server is running in this same directory.
    Running,
    /// The server ended without a shutdown checkpoint.
    Crashed,
    /// The cluster replays another server's WAL. That server's transactions may be open even while
    /// the standby is stopped.
    Standby,
    /// A base backup.
    Backup,
    /// Not shut down, and not running here: a copy of a running or of a crashed cluster.
    Copied,
    /// There is no valid `pg_control`.
    #[default]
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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unfinished {
    /// Still open, as the server that wrote the files saw it.
    Running,
    /// Rolled back, as a server started on the files would see it.
    Aborted,
}

named!(Unfinished { Running => "running", Aborted => "aborted" });

impl Activity {
    /// `control` must have a valid CRC.
    pub(super) fn detect(
        control: Option<&ControlFile>,
        has_backup_label: bool,
        postmaster: Postmaster,
    ) -> Self {
        match control.map(|control| control.state) {
            // Up to PostgreSQL 14, a server may hold the label itself while a backup is taken.
            _ if has_backup_label && postmaster != Postmaster::Running => Self::Backup,
            None => Self::Unknown,
            Some(DbState::SHUT_DOWN) => Self::ShutDown,
            Some(DbState::SHUT_DOWN_IN_RECOVERY | DbState::IN_ARCHIVE_RECOVERY) => Self::Standby,
            Some(_) => match postmaster {
                Postmaster::Running => Self::Running,
                Postmaster::Gone => Self::Crashed,
                Postmaster::Elsewhere => Self::Copied,
            },
        }
    }

    /// How transactions without an outcome are read at the end of the WAL.
    pub(super) fn unfinished(self) -> Option<Unfinished> {
        match self {
            Self::ShutDown | Self::Crashed => Some(Unfinished::Aborted),
            Self::Running | Self::Standby | Self::Backup | Self::Copied => {
                Some(Unfinished::Running)
            }
            Self::Unknown => None,
        }
    }
}
