//! Copies of the members that must be read in any order, in one nameless temporary file.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, BufWriter, Read, Seek, SeekFrom, Write},
    sync::{
        Mutex, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use super::members::Content;
use crate::source::ReadAt;

/// The most that is ever spooled to `$TMPDIR`.
const LIMIT: u64 = 4 << 30;

/// By all the archives of a backup together.
static SPENT: AtomicU64 = AtomicU64::new(0);

pub fn spent() -> u64 {
    SPENT.load(Relaxed)
}

#[derive(Default)]
struct Contents {
    /// From a member's offset in the stream to its offset here.
    starts: HashMap<u64, u64>,
    len: u64,
}

#[derive(Default)]
pub struct Spool {
    file: OnceLock<File>,
    contents: Mutex<Contents>,
}

impl Spool {
    pub fn find(&self, content: Content) -> Option<u64> {
        self.contents
            .lock()
            .expect("no holder panics")
            .starts
            .get(&content.offset)
            .copied()
            .filter(|_| content.len > 0)
    }

    pub fn add(&self, content: Content, bytes: impl Read) -> io::Result<()> {
        let mut contents = self.contents.lock().expect("no holder panics");
        let start = contents.len;
        if content.len > LIMIT.saturating_sub(spent()) {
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
        contents.starts.insert(content.offset, start);
        contents.len += content.len;
        SPENT.fetch_add(content.len, Relaxed);
        Ok(())
    }
}

impl Drop for Spool {
    fn drop(&mut self) {
        SPENT.fetch_sub(self.contents.get_mut().expect("no holder panics").len, Relaxed);
    }
}

impl ReadAt for Spool {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.file.get().map_or(Ok(0), |file| file.read_at(buffer, offset))
    }
}
