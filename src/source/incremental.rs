//! An incremental backup on top of the backup before it, as `pg_combinebackup` would join them.

use std::{
    io,
    sync::{Arc, Mutex},
};

use foldhash::HashMap;

use super::{ReadAt, Source, Stat, join};
use crate::{
    base::{
        finding::{Defect, defect},
        types::BlockNumber,
    },
    format::{
        backup::{self, INCREMENTAL_PREFIX, IncrementalHeader, MANIFEST},
        page::BLOCK_SIZE,
    },
};

const BLOCK: u64 = BLOCK_SIZE as u64;

/// Keeps the positions in the streams of two backups apart.
const EARLIER_STREAM: u64 = 1 << 48;

/// The files of a full backup that was made when `later` was made.
pub struct CombinedBackup {
    later: Arc<dyn Source>,
    earlier: Arc<dyn Source>,
    label: Arc<[u8]>,
    /// By the path of the incremental file. A compressed tar cannot go back to a header.
    headers: Mutex<HashMap<String, Arc<IncrementalHeader>>>,
}

fn incremental_path(path: &str) -> String {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    join(folder, &format!("{INCREMENTAL_PREFIX}{name}"))
}

impl CombinedBackup {
    /// `earlier` must be a full backup, or be combined itself.
    pub fn new(later: Arc<dyn Source>, earlier: Arc<dyn Source>) -> Self {
        let label =
            backup::label_of_full(&later.read_up_to(backup::LABEL, 1 << 20).unwrap_or_default())
                .into();
        // Two compressed tars cannot both be read in their own order.
        let parts = ["base", "global", "pg_tblspc"]
            .into_iter()
            .flat_map(|folder| later.files_below(folder));
        later.prefetch(&parts.filter(|path| path.contains(INCREMENTAL_PREFIX)).collect::<Vec<_>>());
        Self { later, earlier, label, headers: Mutex::default() }
    }

    /// The path of the incremental file for `path`. `None` if the later backup has no such file.
    fn part_for(&self, path: &str) -> Option<String> {
        Some(incremental_path(path)).filter(|part| self.later.exists(part))
    }

    fn header(&self, part: &str) -> io::Result<Arc<IncrementalHeader>> {
        let headers = || self.headers.lock().expect("no holder panics");
        if let Some(header) = headers().get(part) {
            return Ok(header.clone());
        }
        let file_len = self.later.stat(part)?.len;
        let fixed = self.later.read_up_to(part, IncrementalHeader::FIXED_LEN as u64)?;
        let len = IncrementalHeader::len_of(&fixed, file_len).map_err(io::Error::other)?;
        let mut bytes = fixed;
        bytes.resize(len, 0);
        self.later.open(part)?.read_at(
            &mut bytes[IncrementalHeader::FIXED_LEN..],
            IncrementalHeader::FIXED_LEN as u64,
        )?;
        let header = Arc::new(IncrementalHeader::read(&bytes).map_err(io::Error::other)?);
        Ok(headers().entry(part.into()).or_insert(header).clone())
    }
}

impl Source for CombinedBackup {
    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        let names = self
            .later
            .list(folder)?
            .into_iter()
            .filter(|name| !folder.is_empty() || name != MANIFEST);
        Ok(names
            .map(|name| name.strip_prefix(INCREMENTAL_PREFIX).map(String::from).unwrap_or(name))
            .collect())
    }

    fn stat(&self, path: &str) -> io::Result<Stat> {
        let len = match (path, self.part_for(path)) {
            (MANIFEST, _) => return Err(io::ErrorKind::NotFound.into()),
            (backup::LABEL, _) => self.label.len() as u64,
            (_, Some(part)) => u64::from(self.header(&part)?.block_count()) * BLOCK,
            (_, None) => return self.later.stat(path),
        };
        Ok(Stat { len, is_folder: false })
    }

    fn open(&self, path: &str) -> io::Result<Arc<dyn ReadAt>> {
        let part = match (path, self.part_for(path)) {
            (backup::LABEL, _) => return Ok(Arc::new(self.label.clone())),
            (_, Some(part)) => part,
            (_, None) => return self.later.open(path),
        };
        let earlier = self.earlier.open(path).map_err(|cause| {
            defect!(
                ArchiveDamaged,
                "the block is in {}: {}",
                self.earlier.describe(path),
                Defect::from_io(&cause).message()
            )
        });
        Ok(Arc::new(CombinedFile {
            header: self.header(&part)?,
            later: self.later.open(&part)?,
            earlier,
        }))
    }

    fn link_target(&self, path: &str) -> Option<String> {
        self.later.link_target(path)
    }

    fn describe(&self, path: &str) -> String {
        self.later.describe(path)
    }

    fn stream_position(&self, path: &str) -> Option<u64> {
        let Some(part) = self.part_for(path) else { return self.later.stream_position(path) };
        self.earlier
            .stream_position(path)
            .map(|position| position + EARLIER_STREAM)
            .or(self.later.stream_position(&part))
    }

    fn prefetch(&self, paths: &[String]) {
        let (in_parts, whole): (Vec<_>, Vec<_>) =
            paths.iter().cloned().partition(|path| self.part_for(path).is_some());
        self.later.prefetch(&whole);
        self.earlier.prefetch(&in_parts);
    }
}

struct CombinedFile {
    header: Arc<IncrementalHeader>,
    later: Arc<dyn ReadAt>,
    earlier: Result<Arc<dyn ReadAt>, Defect>,
}

impl ReadAt for CombinedFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let IncrementalHeader { truncation_block_length: kept, relative_block_numbers: numbers } =
            &*self.header;
        let end = (offset + buffer.len() as u64).min(u64::from(self.header.block_count()) * BLOCK);
        let mut at = offset;
        while at < end {
            let block = (at / BLOCK) as BlockNumber;
            let (nth, last) = (
                numbers.partition_point(|&number| number < block),
                ((end - 1) / BLOCK) as BlockNumber,
            );
            let changed = numbers[nth..]
                .iter()
                .zip(block..=last)
                .take_while(|(number, next)| *number == next)
                .count() as u32;
            let run_end = match changed {
                0 => numbers.get(nth).map_or(last + 1, |&next| next).min(if block < *kept {
                    *kept
                } else {
                    last + 1
                }),
                _ => block + changed,
            };
            let part = &mut buffer
                [(at - offset) as usize..(end.min(u64::from(run_end) * BLOCK) - offset) as usize];
            let len = match &self.earlier {
                _ if changed > 0 => {
                    self.later.read_at(part, self.header.offset_of(nth) + at % BLOCK)?
                }
                _ if block >= *kept => 0,
                Ok(earlier) => earlier.read_at(part, at)?,
                Err(defect) => return Err(io::Error::other(defect.clone())),
            };
            // The server can extend a file without a WAL record, and then no backup has those blocks.
            part[len..].fill(0);
            at += part.len() as u64;
        }
        Ok(end.saturating_sub(offset) as usize)
    }
}
