//! A cap on how fast the input is read, shared by every thread and every source of a run.

use std::{
    io,
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use super::ReadAt;

/// How much idle time later reads may use up. Without it, each late wake-up would lower the rate.
const CREDIT: Duration = Duration::from_millis(20);

/// The limit that `--max-rate` sets. Clones share the limit, and the default has none.
#[derive(Clone, Default)]
pub struct Throttle(Option<Arc<RateLimit>>);

impl Throttle {
    /// For a source whose files are only listed, or are not the user's input.
    pub const NONE: Self = Self(None);

    /// Allows `bytes_per_second` for all the files that it wraps together.
    pub fn new(bytes_per_second: u64) -> Self {
        Self(Some(Arc::new(RateLimit { bytes_per_second, busy_until: Mutex::new(Instant::now()) })))
    }

    /// Whether it ever makes a read wait.
    pub(super) fn has_limit(&self) -> bool {
        self.0.is_some()
    }

    /// Makes each read of `file` wait until it is within the limit.
    pub(super) fn wrap(&self, file: impl ReadAt + 'static) -> Arc<dyn ReadAt> {
        match &self.0 {
            Some(limit) => Arc::new(ThrottledFile { file: Box::new(file), limit: limit.clone() }),
            None => Arc::new(file),
        }
    }
}

struct RateLimit {
    bytes_per_second: u64,
    /// When the reads so far would end if they ran at exactly the limit.
    busy_until: Mutex<Instant>,
}

impl RateLimit {
    /// Waits until `len` more bytes are within the rate.
    fn wait_for(&self, len: usize) {
        let now = Instant::now();
        let mut busy_until = self.busy_until.lock().expect("no holder panics");
        let cost = Duration::from_secs_f64(len as f64 / self.bytes_per_second as f64);
        *busy_until = now.checked_sub(CREDIT).unwrap_or(now).max(*busy_until) + cost;
        let wait = busy_until.saturating_duration_since(now);
        drop(busy_until);
        thread::sleep(wait);
    }
}

struct ThrottledFile {
    file: Box<dyn ReadAt>,
    limit: Arc<RateLimit>,
}

impl ReadAt for ThrottledFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.file.read_at(buffer, offset).inspect(|&len| self.limit.wait_for(len))
    }

    fn read_pages(&self, numbers: &[u32]) -> io::Result<Vec<Vec<u8>>> {
        let pages = self.file.read_pages(numbers)?;
        self.limit.wait_for(pages.iter().map(Vec::len).sum());
        Ok(pages)
    }
}
