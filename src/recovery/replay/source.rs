//! The replayed data directory as a [`Source`]: which files it has, and where each comes from.

use std::{io, path::PathBuf, sync::Arc};

use foldhash::{HashMap, HashSet};

use super::{
    files::{ReplayedSegment, SegmentOf},
    folders::Presence,
    index::PagedFile,
    reading::{ReadPages, WholePages},
    state::Replay,
};
use crate::{
    base::types::{FullXid, Locator, Xid},
    datadir::layout::{FolderKey, database_path, split_database_path, tablespace_path},
    format::{
        file_name::{FileName, FileStem},
        page::{BLOCK_SIZE, PageBytes},
        slru::{self, PAGES_PER_SEGMENT, SlruFolder},
        twophase,
        zheap::undo_log::{self, SEGMENT_LEN, UndoSegmentName},
    },
    server::ReaderPool,
    source::{ReadAt, Source, Stat, join},
};

/// What is at a path.
enum PathTarget {
    /// The file or folder at this path on disk, unchanged.
    Disk(String),
    Removed,
    /// A small file that a record wrote.
    Written(Arc<[u8]>),
    Segment(ReplayedSegment),
    /// A segment of a zheap undo log that records have changed.
    Undo(UndoSegmentName),
}

/// The files of a data directory, as recovery would leave them.
pub struct ReplayedSource {
    replay: Arc<Replay>,
    /// The folders that records made, and the folders above them.
    created_folders: HashSet<String>,
    removed_folders: Vec<String>,
    /// The small files that records wrote, and the log segments that they extended, by path.
    written: HashMap<String, Arc<[u8]>>,
    log_lens: HashMap<String, u64>,
}

impl ReplayedSource {
    /// Reads nothing but the size of one file.
    pub fn new(replay: &Arc<Replay>) -> Self {
        let (created_folders, removed_folders, written, log_lens) = Default::default();
        let mut source =
            Self { replay: replay.clone(), created_folders, removed_folders, written, log_lens };
        source.add_folders(replay);
        source.add_prepared(replay);
        source.add_log_lens(replay);
        source
    }

    fn disk(&self) -> &dyn Source {
        &*self.replay.disk.source
    }

    fn add_folders(&mut self, replay: &Replay) {
        let dialect = replay.disk.dialect;
        for (&oid, &presence) in &replay.folders.tablespaces {
            let link = format!("pg_tblspc/{oid}");
            match presence {
                Presence::Removed => self.removed_folders.push(link),
                _ => self.created_folders.extend([link, tablespace_path(oid, dialect)]),
            }
        }
        for (&key, folder) in &replay.folders.folders {
            let path = database_path(key, dialect);
            let files = folder.small_files.iter();
            self.written.extend(files.map(|(name, bytes)| (join(&path, name), bytes.clone())));
            // The server makes a database's folder in a tablespace with its first file there.
            let is_created = folder.presence == Presence::Created
                || folder.forks.values().any(|fork| fork.presence == Presence::Created)
                    && path.starts_with("pg_tblspc");
            if folder.presence == Presence::Removed && !is_created {
                self.removed_folders.push(path);
            } else if is_created && self.exists(&tablespace_path(key.0, dialect)) {
                self.created_folders.insert(path);
            }
        }
    }

    fn add_prepared(&mut self, replay: &Replay) {
        let next = replay.transactions.moment.next_xid;
        for (&xid, state) in &replay.transactions.prepared {
            let full = FullXid(next.0.saturating_sub(next.xid().0.wrapping_sub(xid.0).into()));
            let path = join(twophase::FOLDER, &twophase::file_name(full, replay.disk.dialect));
            self.written.insert(path, twophase::file_with(state).into());
        }
    }

    fn add_log_lens(&mut self, replay: &Replay) {
        let mut extend = |folder: SlruFolder, page: u64| {
            let (path, offset) = folder.locate(page);
            let len = self.log_lens.entry(path).or_default();
            *len = (offset + BLOCK_SIZE as u64).max(*len);
        };
        for (folder, of) in logs(replay) {
            let SegmentOf::Log(log) = of else { continue };
            replay.log_pages.of(log).iter().for_each(|&page| extend(folder, page.into()));
        }
        let (first, next) =
            (replay.transactions.first_new_xid, replay.transactions.moment.next_xid);
        let count = next.xid().0.wrapping_sub(first.0);
        for nth in (0..count).step_by(slru::XACTS_PER_PAGE as usize).chain(count.checked_sub(1)) {
            extend(SlruFolder::XACT, slru::status_page(Xid(first.0.wrapping_add(nth))));
        }
        // The checkpoint wrote this page. If it is lost, zeros must not stand in for it.
        let (path, offset) =
            SlruFolder::XACT.locate(slru::status_page(Xid(first.0.wrapping_sub(1))));
        if !replay.disk.source.stat(&path).is_ok_and(|stat| stat.len >= offset + BLOCK_SIZE as u64)
        {
            self.log_lens.remove(&path);
        }
    }

    fn target(&self, path: &str) -> PathTarget {
        let is_within = |folder: &String| {
            path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        if self.removed_folders.iter().any(is_within) {
            return PathTarget::Removed;
        }
        if let Some(bytes) = self.written.get(path) {
            return PathTarget::Written(bytes.clone());
        }
        // At a past moment, `RewoundSource` serves the databases' folders.
        if let Some((key, name)) = split_database_path(path, self.replay.disk.dialect)
            && self.replay.view.is_none()
        {
            return self.target_in_database(key, name).unwrap_or(PathTarget::Removed);
        }
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        let has_no_file = |xid| self.replay.transactions.is_not_prepared(xid);
        if let Some(name) = UndoSegmentName::parse(name)
            && let Some((undo, pages)) = self.replay.zheap()
            && undo.has_log_of(pages, folder, name)
        {
            let exists = !undo.is_discarded(name)
                && (self.disk().exists(path) || undo.is_written(pages, name));
            return if exists { PathTarget::Undo(name) } else { PathTarget::Removed };
        }
        if folder == twophase::FOLDER && twophase::xid_in_name(name).is_some_and(has_no_file) {
            return PathTarget::Removed;
        }
        let log = logs(&self.replay).into_iter().find(|(log, _)| log.path == folder);
        let first_page =
            u64::from_str_radix(name, 16).ok().and_then(|nth| nth.checked_mul(PAGES_PER_SEGMENT));
        match log.zip(first_page) {
            Some(((_, of), first_page)) => PathTarget::Segment(ReplayedSegment {
                min_len: self.log_lens.get(path).copied().unwrap_or(0),
                ..ReplayedSegment::of_log(of, path, first_page)
            }),
            None => PathTarget::Disk(path.into()),
        }
    }

    /// `None` if there is no such file. An empty `name` stands for the folder itself.
    fn target_in_database(&self, key: FolderKey, name: &str) -> Option<PathTarget> {
        let replay = &self.replay;
        match FileName::parse(name).filter(|name| name.stem.backend.is_none()) {
            Some(FileName { stem, fork, segment }) => {
                let (reltablespace, reldatabase) = key;
                let locator = Locator { reltablespace, reldatabase, relfilenode: stem.filenode };
                let segment =
                    replay.with_fork(locator, fork, |fork| ReplayedSegment::of_fork(fork, segment));
                segment.map(PathTarget::Segment)
            }
            None => {
                let on_disk =
                    replay.folders.folders.get(&key).map_or(Some(key), |folder| folder.on_disk);
                Some(PathTarget::Disk(join(&database_path(on_disk?, replay.disk.dialect), name)))
            }
        }
    }

    /// The path on disk of the file that has most of what is at `path`.
    fn disk_path(&self, path: &str) -> Option<String> {
        match self.target(path) {
            PathTarget::Disk(path) => Some(path),
            PathTarget::Segment(segment) => segment.disk_path,
            PathTarget::Undo(_) => Some(path.into()),
            PathTarget::Removed | PathTarget::Written(_) => None,
        }
    }

    /// The names that records may have added to a folder.
    fn added_names(&self, folder: &str) -> Vec<String> {
        let paths =
            self.created_folders.iter().chain(self.written.keys()).chain(self.log_lens.keys());
        let within =
            paths.filter_map(|path| path.rsplit_once('/').filter(|(parent, _)| *parent == folder));
        let mut names: Vec<_> = within.map(|(_, name)| name.to_owned()).collect();
        let key = split_database_path(folder, self.replay.disk.dialect).map(|(key, _)| key);
        let forks =
            key.and_then(|key| self.replay.folders.folders.get(&key)).map(|folder| &folder.forks);
        for (&(filenode, fork), state) in forks.into_iter().flatten() {
            let stem = FileStem { filenode, backend: None };
            let last = state.min_blocks.saturating_sub(1) / self.replay.disk.segment_blocks();
            names.extend((0..=last).map(|segment| FileName { stem, fork, segment }.to_string()));
        }
        if let Some((undo, pages)) = self.replay.zheap() {
            names.extend(undo.written_segments(pages, folder).iter().map(ToString::to_string));
        }
        names
    }
}

/// An open segment of an undo log.
struct OpenUndoSegment(Arc<Replay>, UndoSegmentName);

impl ReadPages for OpenUndoSegment {
    fn read_pages(&self, pages: &mut [PageBytes], offset: u64) -> io::Result<usize> {
        let (Self(replay, name), left) = (self, SEGMENT_LEN.saturating_sub(offset) as usize);
        let (undo, zheap) = replay.zheap().expect("only a zheap cluster has undo");
        let count = pages.len().min(left / BLOCK_SIZE);
        for (block, page) in (undo_log::block_of(name.start + offset)..).zip(&mut pages[..count]) {
            undo.read_page(zheap, name.log, block, page)?;
        }
        Ok(count * BLOCK_SIZE)
    }
}

fn logs(replay: &Replay) -> [(SlruFolder, SegmentOf); 4] {
    [
        (SlruFolder::XACT, SegmentOf::CommitStatus),
        (SlruFolder::OFFSETS, SegmentOf::Log(PagedFile::MultiXactOffsets)),
        (SlruFolder::members(replay.disk.dialect), SegmentOf::Log(PagedFile::MultiXactMembers)),
        (SlruFolder::COMMIT_TS, SegmentOf::Log(PagedFile::CommitTimes)),
    ]
}

fn not_found<T>() -> io::Result<T> {
    Err(io::ErrorKind::NotFound.into())
}

impl Source for ReplayedSource {
    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        let mut names =
            match self.disk_path(folder).map_or_else(not_found, |path| self.disk().list(&path)) {
                Err(error)
                    if error.kind() == io::ErrorKind::NotFound
                        && self.created_folders.contains(folder) =>
                {
                    Vec::new()
                }
                names => names?,
            };
        // Only a name that a record mentions can have been added or removed.
        let mentioned: HashSet<_> = self.added_names(folder).into_iter().collect();
        let is_of_database = split_database_path(folder, self.replay.disk.dialect).is_some();
        let is_removed =
            |name: &str| matches!(self.target(&join(folder, name)), PathTarget::Removed);
        names.retain(|name| {
            let may_be_removed = !is_of_database || name.contains('.');
            !(mentioned.contains(name) || may_be_removed && is_removed(name))
        });
        names.extend(mentioned.into_iter().filter(|name| {
            !self
                .stat(&join(folder, name))
                .is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
        }));
        Ok(names)
    }

    fn stat(&self, path: &str) -> io::Result<Stat> {
        let file = |len| Stat { len, is_folder: false };
        match self.target(path) {
            _ if self.created_folders.contains(path) => Ok(Stat { len: 0, is_folder: true }),
            PathTarget::Disk(path) => self.disk().stat(&path),
            PathTarget::Removed => not_found(),
            PathTarget::Written(bytes) => Ok(file(bytes.len() as u64)),
            PathTarget::Segment(segment) => segment.len(&self.replay).map(file),
            PathTarget::Undo(_) => Ok(file(SEGMENT_LEN)),
        }
    }

    fn open(&self, path: &str) -> io::Result<Arc<dyn ReadAt>> {
        match self.target(path) {
            PathTarget::Disk(path) => self.disk().open(&path),
            PathTarget::Removed => not_found(),
            PathTarget::Written(bytes) => Ok(Arc::new(bytes)),
            PathTarget::Segment(segment) => segment.open(&self.replay),
            PathTarget::Undo(name) => {
                Ok(Arc::new(WholePages(OpenUndoSegment(self.replay.clone(), name))))
            }
        }
    }

    fn link_target(&self, path: &str) -> Option<String> {
        self.disk().link_target(path)
    }

    fn describe(&self, path: &str) -> String {
        self.disk().describe(path)
    }

    fn local_path(&self, path: &str) -> Option<PathBuf> {
        self.disk().local_path(path)
    }

    fn equal_file(&self, path: &str) -> Option<PathBuf> {
        let is_unchanged = |segment: &ReplayedSegment| match segment.of {
            SegmentOf::Relation(locator, fork) => {
                self.replay.with_fork(locator, fork, |fork| fork.state().is_none())
            }
            SegmentOf::CommitStatus | SegmentOf::Log(_) => false,
        };
        match self.target(path) {
            _ if self.replay.later.is_some() => None,
            PathTarget::Disk(path) => self.disk().equal_file(&path),
            PathTarget::Segment(segment) if is_unchanged(&segment) => {
                self.disk().equal_file(&segment.disk_path?)
            }
            _ => None,
        }
    }

    fn server(&self) -> Option<&ReaderPool> {
        self.disk().server()
    }

    fn stream_position(&self, path: &str) -> Option<u64> {
        self.disk().stream_position(&self.disk_path(path)?)
    }

    fn prefetch(&self, paths: &[String]) {
        self.disk()
            .prefetch(&paths.iter().filter_map(|path| self.disk_path(path)).collect::<Vec<_>>())
    }
}
