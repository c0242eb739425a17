//! A repository's WAL as one folder, which stands in for the `pg_wal` of a backup.

use std::{collections::BTreeMap, io, sync::Arc};

use super::{ReadAt, Source, Stat, join};
use crate::format::wal::file_name::{WalSegmentName, history_timeline, is_segment_folder};

/// The segments and the history files of some folders, and of the folders in those.
pub struct WalArchive {
    folders: Vec<Arc<dyn Source>>,
    /// By its name, each file's index into `folders` and its path there.
    files: BTreeMap<String, (usize, String)>,
}

impl WalArchive {
    /// Leaves out the segments of any timeline before `first`. Of two files with one name, that of the earlier folder
    /// counts. There must be a folder, but it need not exist.
    pub fn list(folders: Vec<Arc<dyn Source>>, first: Option<WalSegmentName>) -> io::Result<Self> {
        let (first, mut files) =
            (first.map(|name| name.to_string()).unwrap_or_default(), BTreeMap::new());
        // The digits after the timeline sort as the LSNs do.
        let is_needed = |name: &str, len| name.get(8..len) >= first.get(8..len);
        for (number, source) in folders.iter().enumerate() {
            let mut unlisted = Vec::from_iter(source.exists("").then(String::new));
            while let Some(folder) = unlisted.pop() {
                for name in source.list(&folder)? {
                    if folder.is_empty() && is_segment_folder(&name) {
                        unlisted.extend(is_needed(&name, 16).then_some(name));
                    } else if history_timeline(&name).is_some()
                        || WalSegmentName::starts(&name)
                            && is_needed(&name, 24)
                            && !name.contains(".backup")
                            && !name.ends_with("tmp")
                    {
                        let path = join(&folder, &name);
                        files.entry(name).or_insert((number, path));
                    }
                }
            }
        }
        Ok(Self { folders, files })
    }

    fn find(&self, name: &str) -> io::Result<(&dyn Source, &str)> {
        let (number, path) = self.files.get(name).ok_or(io::ErrorKind::NotFound)?;
        Ok((&*self.folders[*number], path))
    }
}

impl Source for WalArchive {
    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        folder
            .is_empty()
            .then(|| self.files.keys().cloned().collect())
            .ok_or(io::ErrorKind::NotFound.into())
    }

    fn stat(&self, name: &str) -> io::Result<Stat> {
        if name.is_empty() {
            return Ok(Stat { len: 0, is_folder: true });
        }
        self.find(name).and_then(|(source, path)| source.stat(path))
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn ReadAt>> {
        self.find(name).and_then(|(source, path)| source.open(path))
    }

    fn link_target(&self, _: &str) -> Option<String> {
        None
    }

    fn describe(&self, name: &str) -> String {
        self.find(name)
            .map_or_else(|_| self.folders[0].describe(name), |(source, path)| source.describe(path))
    }
}
