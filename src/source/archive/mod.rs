//! A tar, a zip or a pgBackRest backup, read in place. Member names never become paths on disk.

mod damage;
mod detect;
mod error;
mod file_range;
mod index;
mod members;
mod pgbackrest;
mod spool;
mod tar;
mod zip;

use std::{io, sync::Arc};

pub use self::{
    error::ArchiveError, pgbackrest::StoredBackup, spool::SpoolUsage, tar::first_in_tar,
};
use self::{
    index::{ArchiveIndex, MemberStorage},
    members::{ArchiveMember, MemberData, MemberTree},
};
use super::{ReadAt, Source, SourceOptions, Stat, join};
use crate::base::sort::Sort;

/// A tar or a zip whose members have been listed, as a [`Source`].
pub struct Archive {
    /// The archive's own path, for messages.
    path: String,
    members: MemberTree,
    /// The folder in the archive that paths start from.
    root: String,
    storage: Box<dyn MemberStorage>,
}

impl Archive {
    /// Lists the archive at `path` in `holder`, which may be an archive too. Damage is reported to
    /// the journal, unless it makes the whole archive unreadable.
    pub fn open(
        holder: &dyn Source,
        path: &str,
        options: SourceOptions,
    ) -> Result<Self, ArchiveError> {
        holder.prefetch(&[path.into()]);
        if holder.stream_position(path).is_some() {
            return Err(ArchiveError::Nested);
        }
        let (file, len) = (holder.open(path)?, holder.stat(path)?.len);
        let path = holder.describe(path);
        let damage = damage::DamageLog::new(options.journal.clone(), path.clone());
        let spool = Arc::new(spool::Spool::new(&options.limits.spool_usage));
        let ArchiveIndex { members, storage } =
            detect::build_index(file, len, spool, &Arc::new(damage), options.progress)?;
        Ok(Self { path, members, root: String::new(), storage })
    }

    /// The files that pgBackRest would restore from one backup.
    pub fn of_pgbackrest(backup: Arc<StoredBackup>, options: SourceOptions) -> Self {
        let path = backup.stanza.describe(&backup.manifest.label);
        let spool = Arc::new(spool::Spool::new(&options.limits.spool_usage));
        let ArchiveIndex { members, storage } = pgbackrest::index(backup, spool, options.journal);
        Self { path, members, root: String::new(), storage }
    }

    /// The folders that contain a name that `is_wanted` accepts, shallowest first.
    pub fn folders_with(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
        self.members.folders_with(&is_wanted)
    }

    /// Makes the folder `root` the top of the source.
    pub fn below(self, root: String) -> Self {
        Self { root, ..self }
    }

    fn find(&self, path: &str) -> io::Result<(String, &ArchiveMember)> {
        self.members.resolve(&join(&self.root, path)).ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    fn content(&self, path: &str) -> io::Result<MemberData> {
        match self.find(path)?.1 {
            ArchiveMember::File(content) => Ok(*content),
            _ => Err(io::ErrorKind::IsADirectory.into()),
        }
    }

    fn streamed(&self, path: &str) -> Option<MemberData> {
        self.content(path).ok().filter(|&content| self.storage.is_streamed(content))
    }
}

impl Source for Archive {
    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        match self.find(folder)? {
            (path, ArchiveMember::Folder) => Ok(self.members.children(&path)),
            _ => Err(io::ErrorKind::NotADirectory.into()),
        }
    }

    fn stat(&self, path: &str) -> io::Result<Stat> {
        Ok(match self.find(path)?.1 {
            ArchiveMember::File(content) => Stat { len: content.len, is_folder: false },
            _ => Stat { len: 0, is_folder: true },
        })
    }

    fn open(&self, path: &str) -> io::Result<Arc<dyn ReadAt>> {
        self.storage.open(self.content(path)?)
    }

    fn link_target(&self, path: &str) -> Option<String> {
        self.members.link_target(&join(&self.root, path))
    }

    fn describe(&self, path: &str) -> String {
        join(&self.path, &join(&self.root, path))
    }

    fn stream_position(&self, path: &str) -> Option<u64> {
        self.streamed(path).map(|content| content.offset)
    }

    fn prefetch(&self, paths: &[String]) {
        let mut wanted: Vec<_> = paths.iter().filter_map(|path| self.streamed(path)).collect();
        wanted.order_by_key(|content| content.offset);
        wanted.into_iter().for_each(|content| self.storage.spool(content));
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, process::Command};

    use super::*;
    use crate::source::ReadLimits;

    #[test]
    fn an_empty_folder_exists() {
        let folder = tempfile::tempdir().unwrap();
        let assert_exists = |name| {
            let options = SourceOptions {
                limits: &ReadLimits::default(),
                journal: &Arc::default(),
                progress: &(),
            };
            let archive = Archive::open(&options.directory(folder.path()), name, options);
            assert_eq!(archive.unwrap().list("data/pg_notify").unwrap(), [""; 0]);
        };
        fs::create_dir_all(folder.path().join("data/pg_notify")).unwrap();
        for options in [["-Hgnu", "-G"], ["-Hpax", "-G"], ["-Hv7", "-z"]] {
            let mut tar = Command::new("tar");
            tar.current_dir(&folder).args(options).args(["-cf", "a.tar", "data"]);
            assert!(tar.status().unwrap().success());
            assert_exists("a.tar");
        }
        let mut zip = rawzip::ZipArchiveWriter::new(Vec::new());
        zip.new_dir("data/pg_notify/").create().unwrap();
        fs::write(folder.path().join("a.zip"), zip.finish().unwrap()).unwrap();
        assert_exists("a.zip");
    }
}
