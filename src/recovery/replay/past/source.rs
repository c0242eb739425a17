//! The databases' folders at a past moment, as a [`Source`].

use std::{io, path::PathBuf, sync::Arc};

use super::{
    file::PastFile,
    lives::{LifeEvent, exists_at},
    pages::PastPages,
    view::PastView,
};
use crate::{
    base::{
        sort::Sort,
        types::{BlockNumber, Fork, Locator, Lsn, Oid, Xid, XidStatus},
    },
    datadir::layout::{FolderKey, database_path, split_database_path},
    format::{
        file_name::{FileName, FileStem},
        filenode_map,
        page::{BLOCK_SIZE, PageBytes},
    },
    recovery::replay::reading::{ReadPages, WholePages},
    server::ReaderPool,
    source::{ReadAt, Source, Stat, join},
};

const BLOCK: u64 = BLOCK_SIZE as u64;

/// A data directory at a past moment.
pub struct RewoundSource {
    pub view: Arc<PastView>,
    /// Has everything outside the databases' folders, as it was at the moment.
    pub rest: Arc<dyn Source>,
}

/// What was at a path.
enum PastPath {
    /// What is at this path now.
    Unchanged(String),
    Absent,
    Folder,
    Map(Arc<[u8]>),
    Segment(PastSegment),
}

#[derive(Clone)]
struct PastSegment {
    view: Arc<PastView>,
    locator: Locator,
    name: FileName,
}

impl RewoundSource {
    fn resolve(&self, path: &str) -> PastPath {
        let (view, dialect) = (&self.view, self.view.past.disk.dialect);
        let Some((key, name)) = split_database_path(path, dialect) else {
            return PastPath::Unchanged(path.into());
        };
        let life = view.past.lives.0.get(&key);
        let existed = life.and_then(|life| exists_at(&life.events, view.at));
        match FileName::parse(name).filter(|name| name.stem.backend.is_none()) {
            _ if existed == Some(false) => PastPath::Absent,
            Some(name) => {
                let locator = locator_in(key, name.stem.filenode);
                PastPath::Segment(PastSegment { view: view.clone(), locator, name })
            }
            None if name.is_empty() && life.is_some() => PastPath::Folder,
            None if name == filenode_map::NAME
                && let Some(map) = self.filenode_map(key, view.at) =>
            {
                PastPath::Map(map)
            }
            None => {
                let original =
                    view.past.original_of(key, view.at).map_or(key, |(original, _)| original);
                PastPath::Unchanged(join(&database_path(original, dialect), name))
            }
        }
    }

    /// A folder's `pg_filenode.map` at `at`. `None` if it is the map on disk.
    fn filenode_map(&self, key: FolderKey, at: Lsn) -> Option<Arc<[u8]>> {
        let past = &self.view.past;
        let maps = past.lives.0.get(&key).map_or(&[][..], |life| &life.maps);
        // A new map is logged just before the commit that makes it count.
        let is_open = |xid| self.view.transactions.status_of(xid) == Some(XidStatus::InProgress);
        let (earlier, later) =
            maps.split_at(maps.partition_point(|&(lsn, xid, _)| lsn < at && !is_open(xid)));
        match (earlier.last(), past.original_of(key, at), later.first()) {
            (Some((.., map)), ..) => Some(map.clone()),
            (None, Some((original, lsn)), _) => self.filenode_map(original, lsn).or_else(|| {
                let path = join(&database_path(original, past.disk.dialect), filenode_map::NAME);
                self.rest.read_up_to(&path, 1024).ok().map(Arc::from)
            }),
            (None, None, Some((_, xid, map))) => self.map_before(key, *xid, map),
            (None, None, None) => None,
        }
    }

    /// The map that the transaction `xid` replaced with `map`. Its commit lists the old files, but not
    /// whose they were. A rewrite numbers the table first, and then its TOAST table and its indexes.
    fn map_before(&self, key: FolderKey, xid: Xid, map: &[u8]) -> Option<Arc<[u8]>> {
        let (past, dialect) = (&self.view.past, self.view.past.disk.dialect);
        let files = &past.lives.0[&key].files;
        let events = |file: &Oid| files.get(file).into_iter().flat_map(|life| &life.events);
        let is_new =
            |file: &Oid| events(file).any(|(_, event)| matches!(event, LifeEvent::Created { .. }));
        let is_replaced = |file: &Oid| {
            events(file).any(|(_, event)| matches!(event, LifeEvent::Removed(by) if by.xid == xid))
        };
        let mut changed: Vec<_> = filenode_map::read(map, dialect).ok()?.into_iter().collect();
        changed.retain(|(oid, file)| is_new(file) && !is_replaced(oid));
        changed.order_by_key(|&(_, file)| file);
        let is_old = |file: &Oid| *file >= Oid::FIRST_NORMAL && is_replaced(file) && !is_new(file);
        let mut old: Vec<_> = files.keys().copied().filter(is_old).collect();
        old.order();
        let before = |oid, file| match changed.iter().position(|&(other, _)| other == oid) {
            Some(nth) => old.get(nth).copied().unwrap_or(oid),
            None if is_new(&file) => oid,
            None => file,
        };
        Some(filenode_map::with_filenodes(map, dialect, before).into())
    }

    /// Every name that a database's folder may have had at `at`.
    fn possible_names(&self, key: FolderKey, at: Lsn) -> io::Result<Vec<String>> {
        let past = &self.view.past;
        let life = past.lives.0.get(&key);
        let mut names = match past.original_of(key, at) {
            Some((original, lsn)) => self.possible_names(original, lsn)?,
            None => match self.rest.list(&database_path(key, past.disk.dialect)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound && life.is_some() => {
                    Vec::new()
                }
                names => names?,
            },
        };
        for (&filenode, file) in life.iter().flat_map(|life| &life.files) {
            let stem = FileStem { filenode, backend: None };
            let counts = file.forks.iter().map(|&(fork, _, count)| (fork, count));
            for (fork, count) in counts.chain([(Fork::Main, 0)]) {
                let segments = 0..=count.saturating_sub(1) / past.disk.segment_blocks();
                names.extend(segments.map(|segment| FileName { stem, fork, segment }.to_string()));
            }
        }
        names.extend(life.filter(|life| !life.maps.is_empty()).map(|_| filenode_map::NAME.into()));
        names.order();
        names.dedup();
        Ok(names)
    }
}

fn locator_in((reltablespace, reldatabase): FolderKey, relfilenode: Oid) -> Locator {
    Locator { reltablespace, reldatabase, relfilenode }
}

impl PastSegment {
    fn file(&self) -> PastFile<'_> {
        PastFile::new(&self.view.past, self.locator, self.name.fork, self.view.at)
    }

    fn first_block(&self) -> BlockNumber {
        self.name.segment.saturating_mul(self.view.past.disk.segment_blocks())
    }

    fn len(&self) -> io::Result<u64> {
        let (file, disk) = (self.file(), &self.view.past.disk);
        if file.is_as_on_disk() {
            return Ok(disk.source.stat(&file.path(self.name.segment))?.len);
        } else if !file.exists() {
            return Err(io::ErrorKind::NotFound.into());
        }
        let blocks = self.view.block_count(&file)?.saturating_sub(self.first_block());
        Ok(u64::from(blocks.min(disk.segment_blocks())) * BLOCK)
    }
}

/// A segment that is open, and its length.
struct OpenPastSegment(PastSegment, u64);

impl ReadPages for OpenPastSegment {
    fn read_pages(&self, pages: &mut [PageBytes], offset: u64) -> io::Result<usize> {
        let (Self(segment, len), file) = (self, self.0.file());
        let count = pages.len().min((len.saturating_sub(offset) / BLOCK) as usize);
        let first = segment.first_block().saturating_add((offset / BLOCK) as BlockNumber);
        PastPages::new(&segment.view, &file).read(first, &mut pages[..count])?;
        Ok(count * BLOCK_SIZE)
    }
}

impl Source for RewoundSource {
    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        let mut names = match split_database_path(folder, self.view.past.disk.dialect) {
            Some((key, "")) => {
                self.stat(folder).and_then(|_| self.possible_names(key, self.view.at))?
            }
            _ => self.rest.list(folder)?,
        };
        names.retain(|name| match self.resolve(&join(folder, name)) {
            PastPath::Absent => false,
            PastPath::Segment(segment) => segment.file().is_as_on_disk() || segment.file().exists(),
            _ => true,
        });
        Ok(names)
    }

    fn stat(&self, path: &str) -> io::Result<Stat> {
        let file = |len| Stat { len, is_folder: false };
        match self.resolve(path) {
            PastPath::Unchanged(path) => self.rest.stat(&path),
            PastPath::Absent => Err(io::ErrorKind::NotFound.into()),
            PastPath::Folder => Ok(Stat { len: 0, is_folder: true }),
            PastPath::Map(bytes) => Ok(file(bytes.len() as u64)),
            PastPath::Segment(segment) => segment.len().map(file),
        }
    }

    fn open(&self, path: &str) -> io::Result<Arc<dyn ReadAt>> {
        match self.resolve(path) {
            PastPath::Unchanged(path) => self.rest.open(&path),
            PastPath::Absent | PastPath::Folder => Err(io::ErrorKind::NotFound.into()),
            PastPath::Map(bytes) => Ok(Arc::new(bytes)),
            PastPath::Segment(segment) => {
                let len = segment.len()?;
                Ok(Arc::new(WholePages(OpenPastSegment(segment, len))))
            }
        }
    }

    fn link_target(&self, path: &str) -> Option<String> {
        self.rest.link_target(path)
    }

    fn describe(&self, path: &str) -> String {
        self.rest.describe(path)
    }

    fn local_path(&self, path: &str) -> Option<PathBuf> {
        self.rest.local_path(path)
    }

    fn server(&self) -> Option<&ReaderPool> {
        self.rest.server()
    }

    fn stream_position(&self, path: &str) -> Option<u64> {
        self.rest.stream_position(path)
    }

    fn prefetch(&self, paths: &[String]) {
        self.rest.prefetch(paths)
    }
}
