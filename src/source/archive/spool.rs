//! Decompressed copies of the members that need random access, in one unnamed temporary file.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, BufWriter, Read, Seek, SeekFrom, Write},
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use super::{
    file_range::FileRange,
    members::{MemberData, parent_and_name, relation_file},
};
use crate::{base::types::Fork, format::wal::file_name::WalSegmentName, source::ReadAt};

/// The most that is ever spooled to `$TMPDIR`.
const MAX_SPOOL_LEN: u64 = 4 << 30;

/// The bytes that all the archives of a run have spooled together. Clones share the count.
#[derive(Clone, Default)]
pub struct SpoolUsage(Arc<AtomicU64>);

impl SpoolUsage {
    fn len(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// The size of a `pg_xact` segment. No control file is larger, short of a huge prepared transaction.
const CONTROL_FILE_LEN: u64 = 256 << 10;

/// Other files up to this size, which most catalogs are, are spooled until the budget is spent.
const SMALL_FILE_LEN: u64 = 2 << 20;
const SMALL_FILE_BUDGET: u64 = 256 << 20;

/// Which members are in the spool file, and how long that file is.
#[derive(Default)]
struct SpoolIndex {
    /// Maps a member's offset in the archive to its offset in the spool file.
    starts: HashMap<u64, u64>,
    len: u64,
}

/// The temporary file of one archive. It is created when the first member is added.
pub struct Spool {
    usage: SpoolUsage,
    file: OnceLock<File>,
    index: Mutex<SpoolIndex>,
}

impl Spool {
    /// An empty spool, whose size will count toward `usage`.
    pub fn new(usage: &SpoolUsage) -> Self {
        Self { usage: usage.clone(), file: OnceLock::new(), index: Mutex::default() }
    }

    /// Whether to spool a compressed member without a `prefetch`, because random access to it is
    /// likely.
    pub fn is_worth_spooling(&self, path: &str, len: u64) -> bool {
        let (folder, name) = parent_and_name(path);
        let is_small = len <= SMALL_FILE_LEN && self.usage.len() < SMALL_FILE_BUDGET;
        match relation_file(path) {
            // The maps are read beside their table, and are a few thousandths of its size.
            Some(name) => is_small || matches!(name.fork, Fork::Fsm | Fork::Vm),
            None => {
                let is_prepared = parent_and_name(folder).1 == "pg_twophase";
                WalSegmentName::parse(name).is_none()
                    && (is_small || len <= CONTROL_FILE_LEN || is_prepared)
            }
        }
    }

    /// Whether the member has been spooled.
    pub fn holds(&self, content: MemberData) -> bool {
        self.find(content).is_some()
    }

    /// The spooled copy of a member, or `None` if there is none.
    pub fn open(self: &Arc<Self>, content: MemberData) -> Option<FileRange> {
        let (start, len) = (self.find(content)?, content.len);
        Some(FileRange { backing: self.clone(), start, len, readable_len: len })
    }

    fn find(&self, content: MemberData) -> Option<u64> {
        self.index.lock().expect("no holder panics").starts.get(&content.offset).copied()
    }

    /// Copies a member from `bytes`, unless it is empty or already spooled. Fails if [`MAX_SPOOL_LEN`]
    /// would be exceeded, or if `bytes` ends early.
    pub fn add(&self, content: MemberData, bytes: impl Read) -> io::Result<()> {
        let mut index = self.index.lock().expect("no holder panics");
        let start = index.len;
        if content.len == 0 || index.starts.contains_key(&content.offset) {
            return Ok(());
        }
        if content.len > MAX_SPOOL_LEN.saturating_sub(self.usage.len()) {
            return Err(io::ErrorKind::QuotaExceeded.into());
        }
        let mut file = match self.file.get() {
            Some(file) => file,
            None => {
                let file = tempfile::tempfile()?;
                self.file.get_or_init(|| file)
            }
        };
        file.seek(SeekFrom::Start(start))?;
        let mut writer = BufWriter::with_capacity(content.len.min(1 << 18) as usize, file);
        if io::copy(&mut bytes.take(content.len), &mut writer)? < content.len {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        writer.flush()?;
        index.starts.insert(content.offset, start);
        index.len += content.len;
        self.usage.0.fetch_add(content.len, Relaxed);
        Ok(())
    }
}

impl Drop for Spool {
    fn drop(&mut self) {
        self.usage.0.fetch_sub(self.index.get_mut().expect("no holder panics").len, Relaxed);
    }
}

impl ReadAt for Spool {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.file.get().map_or(Ok(0), |file| file.read_at(buffer, offset))
    }
}
