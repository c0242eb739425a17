//! The files that a manifest or a repository promises, and whether they are as promised.

use std::{collections::BTreeSet, io, ops::Range, sync::Arc};

use crate::{
    base::{
        finding::{Defect, Finding, defect},
        parallel,
    },
    datadir::JobError,
    format::{
        backup::{
            BackupManifest, FileChecksum, FileHasher, HashKind, MANIFEST, UNVERIFIED,
            is_plain_path, wrong_checksum,
        },
        decode::leaf_at,
        wal::file_name::WalSegmentName,
    },
    source::{Decompressed, ReadAt, ReadCrcs, Source},
};

/// Room for millions of files.
pub(super) const MAX_MANIFEST_LEN: u64 = 1 << 30;

const BUFFER_LEN: u64 = 256 << 10;

/// How much of a file one thread reads for its CRC.
const PIECE_LEN: u64 = 32 << 20;

/// Some bytes with a known length or checksum.
pub struct ListedFile {
    pub source: Arc<dyn Source>,
    pub path: String,
    /// The path to show in a finding.
    pub shown: String,
    /// Where the bytes start, if they are only a part of the file.
    pub start: Option<u64>,
    /// `None` for a WAL segment, which is decompressed before it is hashed.
    pub len: Option<u64>,
    pub checksum: Option<FileChecksum>,
}

/// The files of one backup or of one archive.
#[derive(Default)]
pub struct FileList {
    pub files: Vec<ListedFile>,
    /// What is wrong with the list itself, and the files that it lacks.
    pub problems: Vec<Finding>,
}

impl FileList {
    /// A list that could not be made.
    pub(super) fn of_problem(path: String, defect: Defect) -> Self {
        Self {
            files: Vec::new(),
            problems: vec![defect!(ManifestMismatch, "{}", defect.message()).in_file(path)],
        }
    }

    /// The same for an error that names its own path.
    pub(super) fn of_error(path: String, error: &JobError) -> Self {
        Self::of_problem(path, defect!(ManifestMismatch, "{}", error.cause()))
    }

    /// The files in the `backup_manifest` of a backup. `None` if it has no manifest.
    pub fn of_manifest(backup: &Arc<dyn Source>) -> Option<Self> {
        let path = backup.exists(MANIFEST).then(|| backup.describe(MANIFEST))?;
        let file =
            backup.read_up_to(MANIFEST, MAX_MANIFEST_LEN).map_err(|error| Defect::from_io(&error));
        Some(
            file.and_then(|file| Self::read_manifest(backup, &file))
                .unwrap_or_else(|defect| Self::of_problem(path, defect)),
        )
    }

    fn read_manifest(backup: &Arc<dyn Source>, file: &[u8]) -> Result<Self, Defect> {
        let (manifest, mut list) = (BackupManifest::read(file)?, Self::default());
        let control =
            backup.read_up_to("global/pg_control", 8).ok().filter(|bytes| bytes.len() == 8);
        let identifiers =
            manifest.system_identifier.zip(control.map(|bytes| leaf_at::<u64>(&bytes, 0)));
        let mut defects =
            Vec::from_iter((!manifest.is_unchanged(file)).then(|| {
                defect!(ManifestMismatch, "the manifest does not match its own checksum")
            }));
        defects.extend(identifiers.filter(|(listed, own)| listed != own).map(|(listed, own)| {
            defect!(
                ManifestMismatch,
                "the manifest has the system identifier {listed}, but pg_control has {own}"
            )
        }));
        let is_verified =
            |path: &str| !UNVERIFIED.contains(&path.split('/').next().unwrap_or_default());
        for entry in &manifest.files {
            let path = entry.path()?;
            if !is_plain_path(&path) {
                defects
                    .push(defect!(ManifestMismatch, "the path {path:?} leads outside the backup"));
            } else if is_verified(&path) {
                let (source, shown) = (backup.clone(), backup.describe(&path));
                list.files.push(ListedFile {
                    source,
                    path,
                    shown,
                    start: None,
                    len: Some(entry.size),
                    checksum: entry.checksum()?,
                });
            }
        }
        list.problems
            .extend(defects.into_iter().map(|defect| defect.in_file(backup.describe(MANIFEST))));
        let listed = list.files.iter().map(|file| &*file.path).collect();
        let tops = backup.list("").unwrap_or_default().into_iter().filter(|name| is_verified(name));
        let extra =
            extra_files(&**backup, tops.flat_map(|name| backup.files_below(&name)), &listed);
        list.problems.extend(extra);
        Ok(list)
    }

    /// The segments of an archive whose names have a SHA-1, as pgBackRest writes them.
    pub fn of_archive(archive: &Arc<dyn Source>) -> Self {
        let (mut list, mut seen) = (Self::default(), BTreeSet::new());
        for path in archive.list("").unwrap_or_default() {
            let hex = path.split_once('-').and_then(|(_, rest)| rest.get(..40));
            let Some((name, checksum)) = WalSegmentName::parse(&path)
                .zip(hex.and_then(|hex| FileChecksum::from_hex(HashKind::Sha1, hex)))
            else {
                continue;
            };
            let shown = archive.describe(&path);
            list.problems.extend((!seen.insert(name)).then(|| {
                defect!(ManifestMismatch, "the archive has this segment twice").in_file(&shown)
            }));
            list.files.push(ListedFile {
                source: archive.clone(),
                path,
                shown,
                start: None,
                len: None,
                checksum: Some(checksum),
            });
        }
        list
    }
}

/// A finding for each of `present` that is not `listed`.
pub(super) fn extra_files(
    source: &dyn Source,
    present: impl Iterator<Item = String>,
    listed: &BTreeSet<&str>,
) -> Vec<Finding> {
    let advice = "If you added the file yourself, remove it. Otherwise find out what has written to the backup.";
    let extra = present.filter(|path| !listed.contains(&**path));
    extra
        .map(|path| {
            defect!(ManifestMismatch, "the manifest does not list this file")
                .in_file(source.describe(&path))
                .with_next_step(advice)
        })
        .collect()
}

impl ListedFile {
    /// Whether there is no such file.
    pub fn is_missing(&self) -> bool {
        self.source.stat(&self.path).is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
    }

    /// For a large file with a CRC, makes the other reads of the file count towards [`Self::verify`].
    pub fn keep_crcs(&self) -> Option<Arc<ReadCrcs>> {
        let has_crc = self.checksum.as_ref()?.kind == HashKind::Crc32c;
        (has_crc && self.len? > BUFFER_LEN).then(|| self.source.keep_crcs(&self.path))?
    }

    /// Reads the bytes that `crcs` lacks, and tells `advance` of each read. It stops early if that returns
    /// false.
    pub fn verify(
        &self,
        crcs: Option<Arc<ReadCrcs>>,
        advance: &(dyn Fn(u64) -> bool + Sync),
    ) -> Result<(), Defect> {
        let unreadable = |error: io::Error| match Defect::from_io(&error) {
            defect if defect.code().is_access_failure() => defect,
            _ if error.kind() == io::ErrorKind::NotFound => {
                defect!(ManifestMismatch, "the file is in the manifest, but is missing")
            }
            defect => defect!(ManifestMismatch, "{}", defect.message()),
        };
        let (stat, start) =
            (self.source.stat(&self.path).map_err(unreadable)?, self.start.unwrap_or(0));
        let own_len = stat.len.saturating_sub(start);
        if let Some(len) = self
            .len
            .filter(|&len| stat.is_folder || own_len < len || self.start.is_none() && own_len > len)
        {
            return Err(defect!(
                ManifestMismatch,
                "the file has {own_len} bytes, but the manifest says {len}"
            ));
        }
        let Some(checksum) = &self.checksum else { return Ok(()) };
        let read = crcs.map(|crcs| crcs.take(own_len));
        let mut file = self.source.open(&self.path).map_err(unreadable)?;
        if self.len.is_none() {
            file = Arc::new(Decompressed::new(file).map_err(unreadable)?) as Arc<dyn ReadAt>;
        }
        let hasher = match read {
            Some(ranges) => crc_in_parallel(&*file, ranges, advance),
            // No segment is larger.
            None => {
                hash(&*file, start..start + self.len.unwrap_or(1 << 30), checksum.kind, advance)
            }
        };
        (hasher.map_err(unreadable)?.finish() == *checksum).then_some(()).ok_or_else(wrong_checksum)
    }
}

fn hash(
    file: &dyn ReadAt,
    mut range: Range<u64>,
    kind: HashKind,
    advance: &dyn Fn(u64) -> bool,
) -> io::Result<FileHasher> {
    let (mut hasher, mut buffer) = (FileHasher::new(kind), Vec::new());
    while !range.is_empty() {
        buffer.resize((range.end - range.start).min(BUFFER_LEN) as usize, 0);
        let read = file.read_at(&mut buffer, range.start)?;
        hasher.update(&buffer[..read]);
        range.start += read as u64;
        if read == 0 || !advance(read as u64) {
            break;
        }
    }
    Ok(hasher)
}

/// The CRC of consecutive `ranges`, of which some have their own already.
fn crc_in_parallel(
    file: &dyn ReadAt,
    ranges: Vec<(Range<u64>, Option<u32>)>,
    advance: &(dyn Fn(u64) -> bool + Sync),
) -> io::Result<FileHasher> {
    let pieces = ranges.into_iter().flat_map(|(range, crc)| {
        let step = if crc.is_some() { u64::MAX / 2 } else { PIECE_LEN };
        range
            .clone()
            .step_by(step as usize)
            .map(move |start| (start..range.end.min(start + step), crc))
    });
    let hashed = parallel::map(pieces, |(range, crc)| {
        let len = range.end - range.start;
        match crc {
            Some(crc) if advance(len) => Ok((FileHasher::Crc32c(crc), len)),
            _ => hash(file, range, HashKind::Crc32c, advance).map(|hasher| (hasher, len)),
        }
    });
    hashed.into_iter().try_fold(FileHasher::Crc32c(0), |before, piece| match (before, piece?) {
        (FileHasher::Crc32c(before), (FileHasher::Crc32c(own), len)) => {
            Ok(FileHasher::Crc32c(crc32c::crc32c_combine(before, own, len as usize)))
        }
        _ => unreachable!("every piece has a CRC"),
    })
}
