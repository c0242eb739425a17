//! From what the user named to the files that may hold WAL.

use std::{
    collections::HashMap,
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{
    base::{finding::Journal, sort, sort::Sort, types::LsnRange},
    datadir::{
        JobError, backup, locate,
        repository::{BackupRequest, Repository},
    },
    format::wal::{
        Timeline,
        file_name::{WalSegmentName, history_timeline, is_segment_folder},
        page::{PAGE_LEN, WalPageHeader},
    },
    source::{Archive, Decompressed, Directory, ReadAt, Source, SourceOptions, Throttle, join},
};

pub const WAL_FOLDER: &str = "pg_wal";

/// A folder of segments, or some of the files in one.
#[derive(Clone)]
pub struct WalLocation {
    source: Arc<dyn Source>,
    folder: String,
    /// The files that the user named. `None` for the whole folder.
    only: Option<Vec<String>>,
}

impl WalLocation {
    fn whole(source: Arc<dyn Source>, folder: &str) -> Self {
        Self { source, folder: folder.into(), only: None }
    }

    /// All the segments in a local folder.
    pub fn of_folder(folder: &Path, options: SourceOptions) -> Self {
        Self::whole(Arc::new(options.directory(folder)), "")
    }

    /// All the segments at the top of a source.
    pub fn of_source(source: Arc<dyn Source>) -> Self {
        Self::whole(source, "")
    }

    /// The archive of a pgBackRest stanza or of a Barman server. `None` for any other folder.
    fn of_repository(path: &Path, options: SourceOptions) -> Result<Option<Self>, JobError> {
        let Some(repository) = Repository::find(path, &BackupRequest::default(), options)? else {
            return Ok(None);
        };
        let newest = repository.backups.iter().rfind(|own| own.is_finished());
        Ok(newest
            .map(|backup| repository.archive(backup, true))
            .transpose()?
            .flatten()
            .map(Self::of_source))
    }

    /// The `pg_wal` of a data directory.
    pub fn of_data_directory(source: &Arc<dyn Source>) -> Self {
        Self::whole(source.clone(), WAL_FOLDER)
    }

    /// The first folder in a tar or zip file that has segments.
    fn of_tar(path: &Path, options: SourceOptions) -> Result<Self, JobError> {
        let archive = Archive::open(&options.directory(path), "", options)
            .map_err(|cause| JobError::of_archive(path.display().to_string(), cause))?;
        let folders = archive.folders_with(|name| WalSegmentName::parse(name).is_some());
        Ok(Self::whole(Arc::new(archive), folders.first().map_or("", String::as_str)))
    }

    /// Whether it stands for a whole folder, and not just for some named files.
    pub fn is_whole(&self) -> bool {
        self.only.is_none()
    }

    /// The folder's path. `None` if it is in an archive or on a server.
    pub fn local_folder(&self) -> Option<PathBuf> {
        self.source.local_path(&self.folder)
    }

    fn file(&self, path: String, name: Option<(WalSegmentName, bool)>) -> WalFile {
        let (name, is_partial) = name.unzip();
        let is_partial = is_partial == Some(true);
        WalFile { source: self.source.clone(), path, name, is_partial, kept: None }
    }
}

/// The `pg_wal` of `path` if that is a data directory, or else `path` itself.
pub fn wal_path(path: &Path) -> PathBuf {
    if locate::is_data_directory(path) { path.join(WAL_FOLDER) } else { path.into() }
}

/// The locations that the user's paths stand for. Named files of one folder share a location.
pub fn locations(paths: &[PathBuf], options: SourceOptions) -> Result<Vec<WalLocation>, JobError> {
    let mut locations = Vec::new();
    let mut named = Vec::new();
    for path in paths {
        let metadata = fs::metadata(path)
            .map_err(|cause| JobError::from_io(path.display().to_string(), cause))?;
        if metadata.is_dir()
            && !holds_segments(path)
            && let Some(archive) = WalLocation::of_repository(path, options)?
        {
            locations.push(archive);
            continue;
        }
        let tar = match metadata.is_dir() {
            true => {
                backup::tar_in(&options.directory(path), WAL_FOLDER).map(|name| path.join(name))
            }
            false => Some(path.clone()).filter(|path| is_named_as_archive(path)),
        };
        if let Some(tar) = tar {
            locations.push(WalLocation::of_tar(&tar, options)?);
            continue;
        }
        match path.file_name().filter(|_| !metadata.is_dir()) {
            Some(name) => {
                let folder = path.parent().unwrap_or(Path::new(""));
                named.push((folder, name.to_string_lossy().into_owned()));
            }
            None => locations.push(WalLocation::of_folder(&wal_path(path), options)),
        }
    }
    let some_files = |(folder, names)| WalLocation {
        only: Some(names),
        ..WalLocation::of_folder(folder, options)
    };
    locations.extend(sort::grouped(named.into_iter()).into_iter().map(some_files));
    Ok(locations)
}

fn is_named_as_archive(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let endings = ["tar", "tgz", "txz", "tbz2", "tzst", "zip"];
    name.split('.').skip(1).any(|ending| endings.contains(&ending))
}

/// Whether a folder has segments, or folders of segments.
pub fn holds_segments(folder: &Path) -> bool {
    let names = Directory::new(folder, &Throttle::NONE).list("").unwrap_or_default();
    names.iter().any(|name| WalSegmentName::parse(name).is_some() || is_segment_folder(name))
}

/// A segment or a history file.
#[derive(Clone)]
pub struct WalFile {
    source: Arc<dyn Source>,
    path: String,
    /// `None` if the file is not named as a segment.
    pub name: Option<WalSegmentName>,
    /// Whether its name ends in `.partial`, which means that it was still being written.
    pub is_partial: bool,
    /// The file or its copy if it is kept open, with its length.
    kept: Option<(Arc<dyn ReadAt>, Option<u64>)>,
}

impl WalFile {
    /// Opens the file, and decompresses it if need be.
    pub fn open(&self) -> io::Result<Decompressed> {
        match &self.kept {
            Some((file, _)) => Decompressed::new(file.clone()),
            None => Decompressed::new(self.source.open(&self.path)?),
        }
    }

    /// From now on, reads `file` instead of opening the file by its name. `file` is not compressed.
    pub(super) fn keep_open(&mut self, file: Arc<dyn ReadAt>, len: Option<u64>) {
        self.kept = Some((file, len));
    }

    /// Reads bytes of a file that is kept open, or that is not compressed.
    pub(super) fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        match &self.kept {
            Some((file, _)) => file.read_at(buffer, offset),
            None => self.source.open(&self.path)?.read_at(buffer, offset),
        }
    }

    /// Whether each read is a query to a server.
    pub(super) fn is_on_server(&self) -> bool {
        self.source.server().is_some()
    }

    /// Whether no file has its name any more.
    pub(super) fn is_removed(&self) -> bool {
        // A source may answer `stat` from an earlier listing.
        let read = self.source.open(&self.path).and_then(|file| file.read_at(&mut [0], 0));
        read.is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
    }

    /// The file's length as it is stored, which may be compressed.
    pub fn stored_len(&self) -> Option<u64> {
        match &self.kept {
            Some((_, len)) => *len,
            None => self.source.stat(&self.path).ok().map(|stat| stat.len),
        }
    }

    /// Whether the file lies in a compressed archive, which can only be read from its start.
    pub fn is_streamed(&self) -> bool {
        self.kept.is_none() && self.source.stream_position(&self.path).is_some()
    }

    /// The timeline in the file's name, or `otherwise` if it is not named as a segment.
    pub fn timeline(&self, otherwise: Timeline) -> Timeline {
        self.name.map_or(otherwise, |name| name.timeline)
    }

    /// The file's path, for messages.
    pub fn describe(&self) -> String {
        self.source.describe(&self.path)
    }

    /// The path of another file in the same folder, for messages.
    pub fn describe_sibling(&self, name: &str) -> String {
        self.source
            .describe(&join(self.path.rsplit_once('/').map_or("", |(folder, _)| folder), name))
    }

    /// The headers among the file's first `pages` pages that look like WAL, each with its offset.
    pub fn headers(&self, pages: u64) -> io::Result<impl Iterator<Item = (u64, WalPageHeader)>> {
        let file = self.open()?;
        let read = move |offset| {
            let mut page = [0; PAGE_LEN];
            file.read_at(&mut page, offset).ok().filter(|&len| len > 0)?;
            Some((offset, WalPageHeader::of(&page)))
        };
        let all = (0..pages).map(|page| page * PAGE_LEN as u64).map_while(read);
        Ok(all.filter(|(offset, header)| header.is_plausible(*offset)))
    }

    /// How many bytes of the segment `extent` have been written to the file. Only a finished segment
    /// is compressed, unless its name says otherwise, so such a file is not read.
    pub(super) fn filled_len(&self, extent: LsnRange) -> u64 {
        let Ok(file) = self.open() else { return 0 };
        let written_page = |number: u64| {
            let (mut page, offset) = ([0; PAGE_LEN], number * PAGE_LEN as u64);
            file.read_at(&mut page, offset).ok()?;
            (WalPageHeader::of(&page).xlp_pageaddr.0 == extent.start_lsn.0 + offset).then_some(page)
        };
        if file.is_compressed() || self.is_streamed() {
            return if written_page(0).is_some() && !self.is_partial { extent.len() } else { 0 };
        }
        let numbers: Vec<_> = (0..extent.len() / PAGE_LEN as u64).collect();
        let count = numbers.partition_point(|&number| written_page(number).is_some()) as u64;
        let last = count.checked_sub(1).and_then(written_page).unwrap_or([0; PAGE_LEN]);
        let unused = last.iter().rev().take_while(|&&byte| byte == 0).count() as u64;
        (count * PAGE_LEN as u64).saturating_sub(unused)
    }

    /// The file's first bytes, at most `limit` of them.
    pub fn read_up_to(&self, limit: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; limit];
        let len = self.open()?.read_at(&mut bytes, 0)?;
        bytes.truncate(len);
        Ok(bytes)
    }
}

/// The segments and history files that were found.
pub struct WalListing {
    /// Sorted by name, and never empty.
    pub segments: Vec<WalFile>,
    pub histories: HashMap<Timeline, WalFile>,
}

impl WalListing {
    /// Lists the files. Fails if a folder cannot be read, or if there is no segment.
    pub fn of(locations: &[WalLocation], journal: &Journal) -> Result<Self, JobError> {
        let mut listing = Self { segments: Vec::new(), histories: HashMap::new() };
        for location in locations {
            let first = listing.segments.len();
            match listing.add_folder(location, &location.folder, journal) {
                Err(cause)
                    if cause.kind() != io::ErrorKind::NotFound && location.only.is_none() =>
                {
                    return Err(JobError::from_io(
                        location.source.describe(&location.folder),
                        cause,
                    ));
                }
                _ => {}
            }
            // A file that the user named is read as a segment, whatever it is called.
            let is_companion =
                |name: &str| history_timeline(name).is_some() || name.ends_with(".backup");
            let named = location.only.iter().flatten().filter(|name| !is_companion(name));
            listing
                .segments
                .extend(named.map(|name| location.file(name.clone(), WalSegmentName::parse(name))));
            let paths: Vec<_> =
                listing.segments[first..].iter().map(|file| file.path.clone()).collect();
            location.source.prefetch(&paths);
        }
        listing.segments.order_by_key(|file| (file.name.is_none(), file.name));
        match locations.first().filter(|_| listing.segments.is_empty()) {
            Some(location) => Err(JobError::NoWal {
                path: location.source.describe(&location.folder),
                cause: "no file there has the name of a WAL segment",
            }),
            None => Ok(listing),
        }
    }

    fn add_folder(
        &mut self,
        location: &WalLocation,
        folder: &str,
        journal: &Journal,
    ) -> io::Result<()> {
        for name in location.source.list(folder)? {
            let path = join(folder, &name);
            if let Some(timeline) = history_timeline(&name) {
                self.histories.insert(timeline, location.file(path, None));
            } else if location.only.is_some() {
                continue;
            } else if let Some(name) = WalSegmentName::parse(&name) {
                self.segments.push(location.file(path, Some(name)));
            } else if is_segment_folder(&name) && folder == location.folder {
                self.add_folder(location, &path, journal)?;
            } else if WalSegmentName::starts(&name) && !name.contains(".backup") {
                let (ending, folder) =
                    (name.rsplit('.').next().unwrap_or_default(), location.source.describe(folder));
                journal.note(format!(
                    "The files in {folder} that end in {ending} were skipped. A segment must be uncompressed, or compressed with gzip, bzip2, xz, lzma, lz4 or zstd. Decompress those files first."
                ));
            }
        }
        Ok(())
    }
}
