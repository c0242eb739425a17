//! A source with changes that exist only in memory and in `$TMPDIR`. The source below is never written to.

mod file;

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    ops::Range,
    path::PathBuf,
    sync::{Arc, RwLock, RwLockReadGuard, RwLockWriteGuard},
};

use self::file::{FileChanges, RunSource};
use super::{ReadAt, Source, Stat};
use crate::{
    base::{scratch::SpillingLog, sort::Sort, types::BlockNumber},
    format::page::{
        BLOCK_SIZE,
        edit::{PageEditor, set_checksum},
    },
};

#[derive(Default)]
struct SourceChanges {
    files: BTreeMap<String, FileChanges>,
    folders: BTreeSet<String>,
    /// The paths at which the original's file or folder no longer counts.
    removed: BTreeSet<String>,
    written: SpillingLog,
    /// The first write that `$TMPDIR` did not take.
    failure: Option<io::Error>,
}

/// `path`, and each folder above it.
fn with_parents(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| path.rsplit_once('/').map(|(parent, _)| parent))
}

/// The paths that lie below `folder`.
fn paths_below(folder: &str) -> Range<String> {
    if folder.is_empty() {
        String::new()..char::MAX.into()
    } else {
        format!("{folder}/")..format!("{folder}0")
    }
}

impl SourceChanges {
    fn hides(&self, path: &str) -> bool {
        with_parents(path).any(|path| self.removed.contains(path))
    }
}

/// A source whose files can be written. Clones share their changes, and open files see them at once.
#[derive(Clone)]
pub struct PatchedSource {
    original: Arc<dyn Source>,
    changes: Arc<RwLock<SourceChanges>>,
}

impl PatchedSource {
    /// Nothing is changed yet.
    pub fn new(original: Arc<dyn Source>) -> Self {
        Self { original, changes: Arc::default() }
    }

    /// A folder in the place of `original` that has none of its files.
    pub fn empty(original: Arc<dyn Source>) -> Self {
        let source = Self::new(original);
        source.list("").into_iter().flatten().for_each(|name| source.remove(&name));
        source
    }

    fn changes(&self) -> RwLockReadGuard<'_, SourceChanges> {
        self.changes.read().expect("no holder panics")
    }

    fn changes_mut(&self) -> RwLockWriteGuard<'_, SourceChanges> {
        self.changes.write().expect("no holder panics")
    }

    /// Removes a file, or a folder with all that is in it. It need not exist.
    pub fn remove(&self, path: &str) {
        let changes = &mut *self.changes_mut();
        changes.files.extract_if(paths_below(path), |_, _| true).count();
        changes.folders.extract_if(paths_below(path), |_| true).count();
        changes.files.remove(path);
        changes.folders.remove(path);
        changes.removed.insert(path.into());
    }

    /// Makes a folder, and the folders above it.
    pub fn make_folder(&self, path: &str) {
        self.changes_mut().folders.extend(with_parents(path).map(String::from));
    }

    /// Changes a file, which is made if it does not exist.
    fn edit(
        &self,
        path: &str,
        edit: impl FnOnce(&mut FileChanges, &mut SpillingLog) -> io::Result<()>,
    ) {
        let SourceChanges { files, folders, removed, written, failure } = &mut *self.changes_mut();
        if !files.contains_key(path) {
            let is_hidden = with_parents(path).any(|path| removed.contains(path));
            let stat = self.original.stat(path).ok().filter(|stat| !is_hidden && !stat.is_folder);
            files.insert(path.into(), FileChanges::new(stat.map_or(0, |stat| stat.len)));
            folders.extend(with_parents(path).skip(1).map(String::from));
        }
        if let Err(error) = edit(files.get_mut(path).expect("it was just added"), written) {
            failure.get_or_insert(error);
        }
    }

    /// Overwrites some of a file, or adds to it.
    pub fn write_at(&self, path: &str, bytes: &[u8], offset: u64) {
        self.edit(path, |file, written| {
            let source = RunSource::Written(written.append(bytes)?.start.wrapping_sub(offset));
            file.put(offset..offset + bytes.len() as u64, source);
            Ok(())
        });
    }

    /// Makes `bytes` the whole file.
    pub fn write(&self, path: &str, bytes: &[u8]) {
        self.set_len(path, 0);
        self.write_at(path, bytes, 0);
    }

    /// Cuts a file, or extends it with zeros.
    pub fn set_len(&self, path: &str, len: u64) {
        self.edit(path, |file, _| {
            file.set_len(len);
            Ok(())
        });
    }

    /// Makes `blocks` empty heap pages, in a segment file that starts with `first_block`. They take no room.
    pub fn write_empty_pages(
        &self,
        path: &str,
        blocks: Range<BlockNumber>,
        first_block: BlockNumber,
        has_checksums: bool,
    ) {
        let [start, end] = [blocks.start, blocks.end]
            .map(|block| u64::from(block - first_block) * BLOCK_SIZE as u64);
        self.edit(path, |file, _| {
            file.put(start..end, RunSource::EmptyPages { first_block, has_checksums });
            Ok(())
        });
    }

    /// Fails if some change was lost, because a temporary file could not be written.
    pub fn take_failure(&self) -> io::Result<()> {
        self.changes_mut().failure.take().map_or(Ok(()), Err)
    }

    /// A file on this machine that has a file's first bytes apart from the changes, how many of them, and the
    /// places of the changes.
    pub fn original_file(&self, path: &str) -> Option<(PathBuf, u64, Vec<Range<u64>>)> {
        let changes = self.changes();
        let (kept_len, places) = match changes.files.get(path) {
            Some(file) => {
                (file.kept_len, file.runs_in(0..file.len).map(|(place, _)| place).collect())
            }
            None => (self.original.stat(path).ok()?.len, Vec::new()),
        };
        Some((self.original.equal_file(path).filter(|_| kept_len > 0)?, kept_len, places))
    }

    /// Whether any of a file's bytes come from the original.
    fn needs_original(&self, path: &str) -> bool {
        let changes = self.changes();
        !changes.hides(path) && changes.files.get(path).is_none_or(|file| file.kept_len > 0)
    }
}

impl Source for PatchedSource {
    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        let changes = self.changes();
        let listed = if changes.hides(folder) {
            Err(io::ErrorKind::NotFound.into())
        } else {
            self.original.list(folder)
        };
        let mut names = match listed {
            Err(error)
                if error.kind() != io::ErrorKind::PermissionDenied
                    && changes.folders.contains(folder) =>
            {
                Vec::new()
            }
            names => names?,
        };
        names.retain(|name| !changes.removed.contains(&super::join(folder, name)));
        let below = paths_below(folder);
        let added = changes
            .files
            .range(below.clone())
            .map(|(path, _)| path)
            .chain(changes.folders.range(below.clone()));
        names.extend(
            added
                .map(|path| &path[below.start.len()..])
                .filter(|name| !name.contains('/'))
                .map(String::from),
        );
        names.order();
        names.dedup();
        Ok(names)
    }

    fn stat(&self, path: &str) -> io::Result<Stat> {
        let changes = self.changes();
        match changes.files.get(path) {
            Some(file) => Ok(Stat { len: file.len, is_folder: false }),
            None if changes.folders.contains(path) => Ok(Stat { len: 0, is_folder: true }),
            None if changes.hides(path) => Err(io::ErrorKind::NotFound.into()),
            None => self.original.stat(path),
        }
    }

    fn open(&self, path: &str) -> io::Result<Arc<dyn ReadAt>> {
        let original = match self.needs_original(path) {
            true => Some(self.original.open(path)?),
            false => self.stat(path).map(|_| None)?,
        };
        Ok(Arc::new(PatchedFile { source: self.clone(), path: path.into(), original }))
    }

    fn link_target(&self, path: &str) -> Option<String> {
        self.original.link_target(path)
    }

    /// A file may exist in the original, in the changes or in both, so it is named by its path within them.
    fn describe(&self, path: &str) -> String {
        if path.is_empty() { self.original.describe(path) } else { path.into() }
    }

    fn local_path(&self, path: &str) -> Option<PathBuf> {
        self.original.local_path(path)
    }

    fn equal_file(&self, path: &str) -> Option<PathBuf> {
        let changes = self.changes();
        self.original
            .equal_file(path)
            .filter(|_| !changes.hides(path) && !changes.files.contains_key(path))
    }

    fn stream_position(&self, path: &str) -> Option<u64> {
        self.original.stream_position(path).filter(|_| self.needs_original(path))
    }

    fn prefetch(&self, paths: &[String]) {
        self.original.prefetch(paths)
    }
}

struct PatchedFile {
    source: PatchedSource,
    path: String,
    original: Option<Arc<dyn ReadAt>>,
}

impl PatchedFile {
    fn read_original(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.original
            .as_ref()
            .filter(|_| !buffer.is_empty())
            .map_or(Ok(0), |file| file.read_at(buffer, offset))
    }
}

impl ReadAt for PatchedFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let changes = self.source.changes();
        let Some(file) = changes.files.get(&self.path) else {
            drop(changes);
            return self.read_original(buffer, offset);
        };
        let (end, kept_len) = (file.len.clamp(offset, offset + buffer.len() as u64), file.kept_len);
        let within =
            |place: &Range<u64>| (place.start - offset) as usize..(place.end - offset) as usize;
        let (mut unchanged, mut position) = (Vec::new(), offset);
        for (place, source) in file.runs_in(offset..end) {
            unchanged.push(std::mem::replace(&mut position, place.end)..place.start);
            let target = &mut buffer[within(&place)];
            match source {
                RunSource::Written(shift) => {
                    let bytes = changes
                        .written
                        .read(place.start.wrapping_add(shift)..place.end.wrapping_add(shift))?;
                    target.copy_from_slice(&bytes)
                }
                RunSource::EmptyPages { first_block, has_checksums } => {
                    fill_with_empty_pages(target, place.start, first_block, has_checksums)
                }
            }
        }
        drop(changes);
        // The original is not read below a change, because that may be where it cannot be read.
        for place in unchanged.into_iter().chain(Some(position..end)) {
            let target = &mut buffer[within(&place)];
            let kept = (kept_len.clamp(place.start, place.end) - place.start) as usize;
            let len = self.read_original(&mut target[..kept], place.start)?;
            target[len..].fill(0);
        }
        Ok((end - offset) as usize)
    }
}

fn fill_with_empty_pages(
    mut target: &mut [u8],
    offset: u64,
    first_block: BlockNumber,
    has_checksums: bool,
) {
    let (mut block, mut skipped) =
        (first_block + (offset / BLOCK_SIZE as u64) as BlockNumber, offset as usize % BLOCK_SIZE);
    let page = &mut [0; BLOCK_SIZE];
    PageEditor::init(page, &[]);
    while !target.is_empty() {
        if has_checksums {
            set_checksum(page, block);
        }
        let part = target
            .split_off_mut(..target.len().min(BLOCK_SIZE - skipped))
            .expect("it is that long");
        part.copy_from_slice(&page[skipped..][..part.len()]);
        (block, skipped) = (block + 1, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::{Directory, Throttle};

    #[test]
    fn a_patched_file_equals_a_vector_with_the_same_changes() {
        let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
        let original: Vec<_> = (1..=100).collect();
        std::fs::write(folder.path().join("file"), &original).unwrap();
        for _ in 0..200 {
            let source =
                PatchedSource::new(Arc::new(Directory::new(folder.path(), &Throttle::NONE)));
            let mut expected = original.clone();
            for step in 101..113 {
                let (start, len) = (random.usize(..150), random.usize(..40));
                if random.u8(..5) == 0 {
                    source.set_len("file", start as u64);
                    expected.resize(start, 0);
                } else {
                    source.write_at("file", &vec![step; len], start as u64);
                    expected.resize(expected.len().max(start + len), 0);
                    expected[start..start + len].fill(step);
                }
                let (mut read, start) = ([0xFF; 200], random.usize(..=expected.len()));
                let len = source.open("file").unwrap().read_at(&mut read, start as u64).unwrap();
                assert_eq!(read[..len], expected[start..]);
            }
        }
        assert_eq!(std::fs::read(folder.path().join("file")).unwrap(), original);
    }
}
