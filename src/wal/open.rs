//! Opening WAL, inside a data directory or away from one.

use std::sync::Arc;

use super::{
    Wal, WalLocation, WalRequest,
    files::{WalFile, WalListing},
    identify,
};
use crate::{
    base::{finding::Journal, types::Lsn},
    datadir::{DataDirectory, JobError},
    format::{control::ControlFile, wal::page::WalIdentity},
};

impl Wal {
    /// Opens files that lie in the `pg_wal` of `directory`.
    pub fn inside(
        locations: Vec<WalLocation>,
        directory: &DataDirectory,
        request: WalRequest,
        journal: &Arc<Journal>,
    ) -> Result<Self, JobError> {
        let listing = WalListing::of(&locations, journal)?;
        let writer = WalIdentity {
            dialect: directory.dialect,
            ..identify::writer(&listing, Some(directory))?
        };
        // Another timeline need not agree with pg_control.
        let is_relevant = |control: &ControlFile| {
            request.timeline.is_none_or(|timeline| timeline >= control.checkpoint.this_timeline_id)
        };
        let mut wal = Self {
            control: directory.recovery_control.clone().filter(is_relevant),
            trust: Some(directory.trust),
            ..Self::unarranged(writer, locations, request, journal)
        };
        wal.arrange(listing).map(|()| wal)
    }

    /// Opens files that lie elsewhere, such as in an archive. `own_directory` is given what the
    /// page headers say, and returns the data directory that wrote the WAL if it knows it. The
    /// second result tells whether it did.
    pub fn outside<'a>(
        locations: Vec<WalLocation>,
        own_directory: impl FnOnce(&WalIdentity) -> Option<&'a DataDirectory>,
        request: WalRequest,
        journal: &Arc<Journal>,
    ) -> Result<(Self, bool), JobError> {
        let listing = WalListing::of(&locations, journal)?;
        let mut writer = identify::writer(&listing, None)?;
        let directory = own_directory(&writer);
        writer.dialect = directory.map_or(writer.dialect, |directory| directory.dialect);
        let mut wal = Self::unarranged(writer, locations, request, journal);
        wal.arrange(listing)?;
        if directory.is_none() {
            wal.writer.dialect = identify::stock_or_fork(&wal);
        }
        Ok((wal, directory.is_some()))
    }

    /// Lists the segments again, and finds how far they are written now.
    pub fn refresh(&mut self) -> Result<(), JobError> {
        self.arrange(WalListing::of(&self.locations, &self.journal)?)
    }

    /// Like [`Self::refresh`], but keeps only the WAL from `start` on, and is quick if little has
    /// been written since. Fails if the server has removed the WAL at `start`.
    pub fn refresh_from(&mut self, start: Lsn) -> Result<(), JobError> {
        self.written_to = Some(start);
        let (mut listing, len) =
            (WalListing::of(&self.locations, &self.journal)?, self.writer.segment_len);
        // A file never holds WAL that is later than its name says, so the old files need not be opened.
        let is_old = |file: &WalFile| {
            file.name
                .and_then(|name| name.start(len))
                .is_some_and(|own| own.0.saturating_add(2 * len) <= start.0)
        };
        if !listing.segments.iter().all(is_old) {
            listing.segments.retain(|file| !is_old(file));
        }
        self.arrange(listing)?;
        self.keep_only_from(start)
    }

    /// A `Wal` that has no segments yet. `arrange` must be called next.
    fn unarranged(
        writer: WalIdentity,
        locations: Vec<WalLocation>,
        request: WalRequest,
        journal: &Arc<Journal>,
    ) -> Self {
        Self {
            writer,
            timeline: 0,
            journal: journal.clone(),
            segments: Vec::new(),
            ancestor_ends: Default::default(),
            older_end: None,
            written_to: None,
            trust: None,
            control: None,
            locations,
            request,
        }
    }
}
