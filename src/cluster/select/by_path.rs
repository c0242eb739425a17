//! Finding the relation that a file belongs to.

use std::{fs, path::Path, sync::Arc};

use super::Selected;
use crate::{
    cluster::{Cluster, Database, catalog::RelationFolder},
    format::file_name::FileName,
    source::join,
};

/// The path of a local `file` relative to the cluster's data directory, through a link in
/// `pg_tblspc` if needed. `None` if the file is in none of the cluster's tablespaces.
pub fn path_within(cluster: &Cluster, file: &Path) -> Option<String> {
    // Only the folder is resolved, because the file itself may be a link to somewhere else.
    let folder = fs::canonicalize(std::path::absolute(file).ok()?.parent()?).ok()?;
    let within = cluster.shared.tablespaces.values().find_map(|tablespace| {
        let below = folder
            .strip_prefix(
                fs::canonicalize(cluster.storage.source.local_path(&tablespace.path)?).ok()?,
            )
            .ok()?;
        Some(join(&tablespace.path, below.to_str()?))
    })?;
    Some(join(&within, file.file_name()?.to_str()?))
}

/// The relation that has the file at `path`, which is relative to the data directory. If no
/// relation claims the file, the result has no name. `None` if there is no such relation file.
pub fn relation(cluster: &Cluster, databases: &[Database], path: &str) -> Option<Selected> {
    let (folder, name) = path.rsplit_once('/')?;
    let name = FileName::parse(name)?;
    let first_file = Some(join(folder, &name.stem.to_string()));
    let claimed = databases
        .iter()
        .flat_map(|database| database.relations.iter())
        .find(|relation| relation.path == first_file);
    let relation = claimed.cloned().or_else(|| {
        let folder = RelationFolder::list(&*cluster.storage.source, folder.into()).ok()?;
        Some(Arc::new(folder.relation(&cluster.storage, &cluster.logs, name.stem)))
    })?;
    let file = relation.files.iter().find(|file| file.path == path)?.clone();
    Some(Selected { relation, file: Some(file), by_pattern: false })
}
