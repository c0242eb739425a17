//! The folders that commands save files in. None may lie within what is being inspected.

use std::{
    fs, io,
    os::unix::fs::DirBuilderExt,
    path::{Component, Path, PathBuf},
};

use super::Cluster;
use crate::datadir::JobError;

/// What is saved holds rows, so it is as private as a data directory.
pub fn prepare(
    folder: &Path,
    cluster: Option<&Cluster>,
    others: impl Iterator<Item = PathBuf>,
) -> Result<(), JobError> {
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(outside(folder, cluster, others)?)
        .map_err(|cause| unwritable(folder, &cause))
}

/// Where `path` leads, unless that is within the cluster or any of the `others`.
pub fn outside(
    path: &Path,
    cluster: Option<&Cluster>,
    others: impl Iterator<Item = PathBuf>,
) -> Result<PathBuf, JobError> {
    let of_cluster = cluster.into_iter().flat_map(|cluster| {
        let tablespaces = cluster.shared.tablespaces.keys().map(|oid| format!("pg_tblspc/{oid}"));
        let linked = tablespaces.chain(["pg_wal".into(), String::new()]);
        linked
            .filter_map(|link| cluster.storage.source.local_path(&link))
            .chain([cluster.path.clone()])
    });
    let target = resolve(path).map_err(|cause| unwritable(path, &cause))?;
    let mut inspected = of_cluster.chain(others).flat_map(fs::canonicalize);
    if let Some(inspected) = inspected.find(|inspected| target.starts_with(inspected)) {
        return Err(JobError::Unsuitable {
            name: path.display().to_string(),
            cause: format!("is within {}, which pgstrata only reads", inspected.display()),
            advice: "Name a place somewhere else.".into(),
        });
    }
    Ok(target)
}

/// Where a path leads, though its last parts may not exist yet.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for component in std::path::absolute(path)?.components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
            resolved = fs::canonicalize(&resolved).unwrap_or(resolved);
        }
    }
    Ok(resolved)
}

pub fn unwritable(path: &Path, cause: &io::Error) -> JobError {
    JobError::Unsuitable {
        name: path.display().to_string(),
        cause: format!("cannot be written: {cause}"),
        advice: match cause.kind() {
            io::ErrorKind::AlreadyExists => {
                "It is never overwritten. Move it, or name a new place."
            }
            _ => "Name a new place, on a disk with room, that you may write to.",
        }
        .into(),
    }
}
