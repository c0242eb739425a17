//! One cap on all that the process reads of its input, from any thread and any source.

use std::{
    io,
    sync::{Mutex, OnceLock},
    thread,
    time::{Duration, Instant},
};

use super::ReadAt;

struct Throttle {
    bytes_per_second: u64,
    /// When all that has been read so far is paid for.
    paid_up: Mutex<Instant>,
}

static THROTTLE: OnceLock<Throttle> = OnceLock::new();

/// How much unused time can be made up for. Without any, each late wake-up would lower the rate.
const CREDIT: Duration = Duration::from_millis(20);

pub fn limit_rate(bytes_per_second: u64) {
    THROTTLE.get_or_init(|| Throttle { bytes_per_second, paid_up: Mutex::new(Instant::now()) });
}

/// Waits until `len` more bytes are within the rate.
fn pay(len: usize) {
    let Some(throttle) = THROTTLE.get() else { return };
    let (now, mut paid_up) = (Instant::now(), throttle.paid_up.lock().expect("no holder panics"));
    let cost = Duration::from_secs_f64(len as f64 / throttle.bytes_per_second as f64);
    *paid_up = now.checked_sub(CREDIT).unwrap_or(now).max(*paid_up) + cost;
    let wait = paid_up.saturating_duration_since(now);
    drop(paid_up);
    thread::sleep(wait);
}

pub struct Throttled<F>(pub F);

impl<F: ReadAt> ReadAt for Throttled<F> {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.0.read_at(buffer, offset).inspect(|&len| pay(len))
    }

    fn read_pages(&self, numbers: &[u32]) -> io::Result<Vec<Vec<u8>>> {
        self.0.read_pages(numbers).inspect(|pages| pay(pages.iter().map(Vec::len).sum()))
    }
}
