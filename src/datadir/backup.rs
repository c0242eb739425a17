//! Putting a data directory together from a base backup's tars, and from tablespaces that moved.

use std::{fmt, fs, io, path::PathBuf, str::FromStr, sync::Arc};

use super::{JobError, layout::numbered};
use crate::{
    base::{finding::defect, sort::Sort, types::Oid},
    format::{backup, backup::BackupLabel},
    source::{Archive, ArchiveError, MountedSource, SingleFile, Source, SourceOptions},
};

/// Room for thousands of tablespaces.
const FILE_LIMIT: u64 = 1 << 20;

/// The fastest to read come first. The last three cannot be read, and are listed so that the error
/// can name their format.
const TAR_ENDINGS: [&str; 15] = [
    ".tar",
    ".tar.lz4",
    ".tar.zst",
    ".tar.zstd",
    ".tzst",
    ".tar.gz",
    ".tgz",
    ".tar.xz",
    ".txz",
    ".tar.lzma",
    ".tar.bz2",
    ".tbz2",
    ".tar.Z",
    ".tar.lz",
    ".tar.lzo",
];

/// One `-T OLD=NEW` option, which says where a tablespace is now.
#[derive(Clone, Debug)]
pub struct TablespaceMapping {
    /// The tablespace's OID, or its location on the server.
    old: String,
    new: PathBuf,
}

impl fmt::Display for TablespaceMapping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.old, self.new.display())
    }
}

impl FromStr for TablespaceMapping {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.split_once('=').filter(|(old, new)| !old.is_empty() && !new.is_empty());
        let (old, new) = parts.ok_or("expected OLD=NEW, such as 16385=/mnt/copy/fast")?;
        Ok(Self { old: old.into(), new: new.into() })
    }
}

/// Reads `backup_label`. `None` if it is missing or unreadable.
pub fn label(source: &dyn Source) -> Option<BackupLabel> {
    Some(BackupLabel::read(&source.read_up_to(backup::LABEL, FILE_LIMIT).ok()?))
}

/// Whether `name` is `STEM.tar`, compressed or not.
pub fn is_tar_of(name: &str, stem: &str) -> bool {
    name.strip_prefix(stem).is_some_and(|ending| TAR_ENDINGS.contains(&ending))
}

/// The name of `STEM.tar` in `folder`, compressed or not. Of several, the fastest to read is
/// chosen.
pub fn tar_in(folder: &dyn Source, stem: &str) -> Option<String> {
    let names = folder.list("").ok()?;
    TAR_ENDINGS.iter().map(|ending| format!("{stem}{ending}")).find(|name| names.contains(name))
}

/// The tablespaces that have a tar in `folder`. Nothing in `base.tar` tells of an in-place one.
fn tablespaces_with_tars(folder: &dyn Source) -> Vec<Oid> {
    let oid_of = |name: &String| {
        let oid = Oid(name.split_once('.')?.0.parse().ok()?);
        (oid >= Oid::FIRST_NORMAL && is_tar_of(name, &oid.to_string())).then_some(oid)
    };
    folder.list("").unwrap_or_default().iter().filter_map(oid_of).collect()
}

fn link_of(tablespace: Oid) -> String {
    format!("pg_tblspc/{tablespace}")
}

/// Mounts the tablespaces and the WAL on `base`. If `base` is a backup's `base.tar`, `tars` is the
/// folder that holds it and the other tars.
pub fn assemble(
    base: Arc<dyn Source>,
    tars: Option<&dyn Source>,
    mappings: &[TablespaceMapping],
    options: SourceOptions,
) -> Result<Arc<dyn Source>, JobError> {
    // The locations are never followed: on the server's own machine they hold the live files.
    let map = base.read_up_to(backup::TABLESPACE_MAP, FILE_LIMIT).unwrap_or_default();
    let locations = backup::tablespace_locations(&map);
    let mut tablespaces: Vec<_> =
        numbered(&*base, "pg_tblspc").into_iter().chain(locations.keys().copied()).collect();
    tablespaces.extend(tars.into_iter().flat_map(tablespaces_with_tars));
    tablespaces.order();
    tablespaces.dedup();

    let links = locations.into_iter().map(|(oid, location)| (link_of(oid), location)).collect();
    let mut whole = MountedSource::with_links(base, links);
    if let Some(manifest) = tars.and_then(|folder| SingleFile::of(folder, backup::MANIFEST).ok()) {
        whole.mount(backup::MANIFEST.into(), Arc::new(manifest));
    }
    for mapping in mappings {
        let link = link_of(mapping.tablespace(&whole, &tablespaces)?);
        whole.mount(link, mapping.open(options)?);
    }
    let parts = tablespaces.iter().map(|&oid| (oid.to_string(), link_of(oid)));
    for (stem, place) in parts.chain([("pg_wal".into(), "pg_wal".into())]) {
        let Some((folder, name)) = tars
            .filter(|_| !whole.is_mounted(&place))
            .and_then(|folder| Some((folder, tar_in(folder, &stem)?)))
        else {
            continue;
        };
        match Archive::open(folder, &name, options) {
            // The empty folders of pg_wal are in base.tar.
            Ok(archive) if stem == "pg_wal" => whole.overlay(place, Arc::new(archive)),
            Ok(archive) => whole.mount(place, Arc::new(archive)),
            Err(error) => {
                let text = error.to_string();
                let cause = match error {
                    // Asking for the archive again, as the finding advises, would not help.
                    ArchiveError::Unsupported { .. } | ArchiveError::Incremental(_) => {
                        text.replace('\n', " ")
                    }
                    _ => text.lines().next().unwrap_or_default().into(),
                };
                let defect = defect!(ArchiveDamaged, "{}", cause.trim_end_matches('.'));
                options.journal.report(defect.in_file(folder.describe(&name)));
            }
        }
    }
    Ok(Arc::new(whole))
}

impl TablespaceMapping {
    /// Finds the OID that `old` means. `linked` are the tablespaces that the cluster is known to
    /// have.
    fn tablespace(&self, cluster: &dyn Source, linked: &[Oid]) -> Result<Oid, JobError> {
        let location = |oid| cluster.link_target(&link_of(oid));
        let bare = |path: &str| path.trim_end_matches(['/', '\\']).replace('\\', "/");
        let is_it = |&oid: &Oid| location(oid).is_some_and(|path| bare(&path) == bare(&self.old));
        // A copy may lack its links, and then only the catalogs know the OIDs.
        let by_oid = self.old.parse().ok().map(Oid);
        let by_oid = by_oid.filter(|oid| linked.is_empty() || linked.contains(oid));
        by_oid.or_else(|| linked.iter().copied().find(is_it)).ok_or_else(|| {
            let describe = |&oid: &Oid| match location(oid) {
                Some(location) => format!("{oid} ({location})"),
                None => oid.to_string(),
            };
            let known: Vec<_> = linked.iter().map(describe).collect();
            JobError::Unsuitable {
                name: self.old.clone(),
                cause: format!("is not a tablespace of {}", cluster.describe("")),
                advice: match known.is_empty() {
                    true => "Give -T its OID, which `pgstrata info` shows.".into(),
                    false => format!("Give -T the OID or the location of {}.", known.join(" or ")),
                },
            }
        })
    }

    /// Opens the new location, a folder or an archive. It must contain a version folder, such as
    /// `PG_17_202406281`.
    fn open(&self, options: SourceOptions) -> Result<Arc<dyn Source>, JobError> {
        let path = self.new.display().to_string();
        let is_version = |name: &str| name.starts_with("PG_") && name != "PG_VERSION";
        let failed = |cause: io::Error| JobError::from_io(path.clone(), cause);
        let found = options.directory(&self.new);
        let source: Option<Arc<dyn Source>> = if fs::metadata(&self.new).map_err(failed)?.is_dir() {
            let has_version = found.list("").map_err(failed)?.iter().any(|name| is_version(name));
            has_version.then(|| Arc::new(found) as _)
        } else {
            let archive = Archive::open(&found, "", options)
                .map_err(|cause| JobError::of_archive(path.clone(), cause))?;
            let root = archive.folders_with(is_version).into_iter().next();
            root.map(|root| Arc::new(archive.below(root)) as _)
        };
        source.ok_or_else(|| JobError::Unsuitable {
            name: path,
            cause: "holds no tablespace".into(),
            advice:
                "Name the folder that contains a folder such as PG_17_202406281, or a tar of it."
                    .into(),
        })
    }
}
