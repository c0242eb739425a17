//! A data directory of which some folders are elsewhere: in tars of their own, or where `-T` says.

use std::{collections::HashMap, io, path::PathBuf, sync::Arc};

use super::{ReadAt, ReadCrcs, Source, Stat};
use crate::base::{sort, sort::Sort};

/// A stream position has its source's number above this many bits, so positions never collide.
const POSITION_BITS: u32 = 56;

/// A source with other sources mounted on some of its folders.
pub struct MountedSource {
    /// Each source with the folder that it is mounted on. The first is the data directory itself.
    sources: Vec<(String, Arc<dyn Source>)>,
    /// Indexes into `sources` of those that add to their folder instead of hiding it.
    overlays: Vec<usize>,
    /// The target of each symbolic link that the backup left out, by the link's path.
    links: HashMap<String, String>,
}

impl MountedSource {
    /// Starts with `base` alone.
    pub fn new(base: Arc<dyn Source>) -> Self {
        Self::with_links(base, HashMap::new())
    }

    /// `links` has the target of each symbolic link that `base` lacks, by the link's path.
    pub fn with_links(base: Arc<dyn Source>, links: HashMap<String, String>) -> Self {
        Self { sources: vec![(String::new(), base)], overlays: Vec::new(), links }
    }

    /// Puts `source` at `folder`, and hides whatever was there.
    pub fn mount(&mut self, folder: String, source: Arc<dyn Source>) {
        self.sources.push((folder, source));
    }

    /// Adds to what is at `folder`, as unpacking `source` there would.
    pub fn overlay(&mut self, folder: String, source: Arc<dyn Source>) {
        self.overlays.push(self.sources.len());
        self.mount(folder, source);
    }

    /// Whether a source was mounted or overlaid at exactly this folder.
    pub fn is_mounted(&self, folder: &str) -> bool {
        self.sources.iter().any(|(mounted, _)| mounted == folder)
    }

    /// Returns the index of the source that has `path`, and the path within that source.
    fn route<'p>(&self, path: &'p str) -> (usize, &'p str) {
        let below =
            |(number, (folder, _)): (usize, &(String, _))| match path.strip_prefix(folder)? {
                "" => Some((number, "")),
                rest => Some((number, rest.strip_prefix('/')?)),
            };
        let is_only_in_base = |&(number, within): &(usize, &str)| {
            self.overlays.contains(&number)
                && !self.sources[number].1.exists(within)
                && self.sources[0].1.exists(path)
        };
        let mounted = self.sources.iter().enumerate().skip(1).rev().find_map(below);
        mounted.filter(|mounted| !is_only_in_base(mounted)).unwrap_or((0, path))
    }

    fn ask<T>(&self, path: &str, question: impl FnOnce(&dyn Source, &str) -> T) -> T {
        let (number, within) = self.route(path);
        question(&*self.sources[number].1, within)
    }
}

impl Source for MountedSource {
    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        let mut names = self.ask(folder, |source, path| source.list(path))?;
        if self.overlays.contains(&self.route(folder).0) {
            names.extend(self.sources[0].1.list(folder).unwrap_or_default());
            names.order();
            names.dedup();
        }
        for (mounted, _) in &self.sources[1..] {
            let (parent, name) = mounted.rsplit_once('/').unwrap_or(("", mounted));
            if parent == folder && !names.iter().any(|listed| listed == name) {
                names.push(name.into());
            }
        }
        Ok(names)
    }

    fn stat(&self, path: &str) -> io::Result<Stat> {
        self.ask(path, |source, path| source.stat(path))
    }

    fn open(&self, path: &str) -> io::Result<Arc<dyn ReadAt>> {
        self.ask(path, |source, path| source.open(path))
    }

    fn link_target(&self, path: &str) -> Option<String> {
        self.sources[0].1.link_target(path).or_else(|| self.links.get(path).cloned())
    }

    fn describe(&self, path: &str) -> String {
        self.ask(path, |source, path| source.describe(path))
    }

    fn local_path(&self, path: &str) -> Option<PathBuf> {
        self.ask(path, |source, path| source.local_path(path))
    }

    fn equal_file(&self, path: &str) -> Option<PathBuf> {
        self.ask(path, |source, path| source.equal_file(path))
    }

    fn keep_crcs(&self, path: &str) -> Option<Arc<ReadCrcs>> {
        self.ask(path, |source, path| source.keep_crcs(path))
    }

    fn stream_position(&self, path: &str) -> Option<u64> {
        let (number, within) = self.route(path);
        Some((number as u64) << POSITION_BITS | self.sources[number].1.stream_position(within)?)
    }

    fn prefetch(&self, paths: &[String]) {
        let routes = paths.iter().map(|path| self.route(path));
        for (number, paths) in sort::grouped(routes.map(|(number, path)| (number, path.to_owned())))
        {
            self.sources[number].1.prefetch(&paths);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::source::Directory;

    #[test]
    fn an_overlay_keeps_the_folders_below_it() {
        let top = tempfile::tempdir().unwrap();
        for folder in ["base/pg_wal/archive_status", "wal/segment"] {
            fs::create_dir_all(top.path().join(folder)).unwrap();
        }
        let source = |name: &str| {
            Arc::new(Directory::new(top.path().join(name), &crate::source::Throttle::NONE))
        };
        let mut whole = MountedSource::new(source("base"));
        whole.overlay("pg_wal".into(), source("wal"));
        assert_eq!(whole.list("pg_wal").unwrap(), ["archive_status", "segment"]);
        assert!(whole.exists("pg_wal/archive_status") && whole.exists("pg_wal/segment"));
    }
}
