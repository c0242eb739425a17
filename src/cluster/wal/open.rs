//! Opening the WAL that the user means, together with the cluster that wrote it.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::{
    cluster::{Cluster, Input},
    datadir::{JobError, locate},
    format::wal::page::WalIdentity,
    wal::{
        Wal, WalLocation, WalRequest,
        files::{WAL_FOLDER, holds_segments, locations, wal_path},
    },
};

impl Input<'_> {
    /// Opens the WAL that `request` names, and the cluster that wrote it if that can be found.
    pub fn open_wal(&self, request: WalRequest) -> Result<(Wal, Option<Cluster>), JobError> {
        let (locations, cluster, is_inside) = locate_wal(self, &request.paths)?;
        let (wal, is_own) = open(locations, cluster.as_ref(), is_inside, request, self)?;
        Ok((wal, cluster.filter(|_| is_own)))
    }
}

impl Cluster {
    /// Opens this cluster's WAL. WAL that another cluster wrote is refused.
    pub fn open_wal(&self, input: &Input, mut request: WalRequest) -> Result<Wal, JobError> {
        let is_inside = request.paths.is_empty();
        // An archive may also have timelines that branched off from this cluster's.
        let control = self.sound_control().filter(|_| !is_inside);
        request.timeline =
            request.timeline.or(control.map(|control| control.checkpoint.this_timeline_id));
        let locations = if is_inside {
            vec![self.wal_location()?]
        } else {
            locations(&request.paths, input.source_options())?
        };
        match open(locations, Some(self), is_inside, request, input)? {
            (wal, true) => Ok(wal),
            (wal, false) => Err(JobError::Unsuitable {
                name: wal.path_of(wal.extent().start_lsn),
                cause: format!("was not written by {}", self.location()),
                advice: "Give the path of the WAL archive that belongs to this cluster.".into(),
            }),
        }
    }

    fn wal_location(&self) -> Result<WalLocation, JobError> {
        self.require_files("The WAL")?;
        Ok(WalLocation::of_data_directory(&self.directory.source))
    }
}

/// Opens the WAL at these locations. The second result tells whether `cluster` wrote it.
fn open(
    locations: Vec<WalLocation>,
    cluster: Option<&Cluster>,
    is_inside: bool,
    request: WalRequest,
    input: &Input,
) -> Result<(Wal, bool), JobError> {
    if let Some(cluster) = cluster.filter(|_| is_inside) {
        return Ok((Wal::inside(locations, &cluster.directory, request, &input.journal)?, true));
    }
    let own_directory = |writer: &WalIdentity| {
        cluster
            .filter(|cluster| is_writer(cluster, writer, input))
            .map(|cluster| &*cluster.directory)
    };
    Wal::outside(locations, own_directory, request, &input.journal)
}

/// Whether the cluster wrote WAL that lies outside it. Only then can its catalogs name the
/// relations in that WAL.
fn is_writer(cluster: &Cluster, writer: &WalIdentity, input: &Input) -> bool {
    let identifiers = cluster
        .sound_control()
        .map(|control| control.system_identifier)
        .zip(writer.system_identifier);
    let is_named = input.names_cluster();
    let is_same = cluster.dialect.wal_magic() == writer.dialect.wal_magic()
        && identifiers.map_or(is_named, |(own, other)| own == other);
    if !is_same && is_named {
        input.journal.note(format!(
            "{} did not write this WAL, so its catalogs are not used.",
            cluster.location()
        ));
    }
    is_same
}

/// Returns the WAL's locations, a cluster that may have written the WAL, and whether the locations
/// lie inside that cluster.
fn locate_wal(
    input: &Input,
    paths: &[PathBuf],
) -> Result<(Vec<WalLocation>, Option<Cluster>, bool), JobError> {
    if paths.is_empty() {
        return match (input.open_cluster(), &input.pgdata) {
            (Ok(cluster), _) => Ok((vec![cluster.wal_location()?], Some(cluster), true)),
            (Err(JobError::NotADataDirectory { .. }), Some(folder)) if holds_segments(folder) => {
                Ok((vec![WalLocation::of_folder(folder, input.source_options())], None, false))
            }
            (Err(error), _) => Err(error),
        };
    }
    let locations = locations(paths, input.source_options())?;
    let enclosing = paths.iter().filter_map(|path| locate::enclosing(&wal_path(path)));
    let around =
        enclosing.filter(|(_, within)| within.starts_with(WAL_FOLDER)).map(|(root, _)| root).next();
    let is_same = |a: &Path, b: &Path| fs::canonicalize(a).ok() == fs::canonicalize(b).ok();
    Ok(match (&input.pgdata, around) {
        _ if input.server.is_some() => (locations, Some(input.open_cluster()?), false),
        (Some(named), around) => {
            let cluster = input.open(named)?;
            // -D may name a configuration folder, and not the data directory itself.
            let roots = around.zip(cluster.storage.source.local_path(""));
            (locations, Some(cluster), roots.is_some_and(|(around, own)| is_same(&around, &own)))
        }
        (None, Some(root)) => (locations, Some(input.open(&root)?), true),
        // $PGDATA may have nothing to do with these files.
        (None, None) => (locations, input.open_cluster().ok(), false),
    })
}
