//! Asking a run or a watch to stop, and waiting in a way that notices the request.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use super::{LiveError, Result};

/// How often a waiting thread checks for a request.
const CHECK_INTERVAL: Duration = Duration::from_millis(50);

/// One hang-up or one `timeout` can arrive as several signals. Requests within this time count as
/// one.
const REPEAT_WINDOW: Duration = Duration::from_secs(1);

/// A request to stop, which any thread can make. Clones share the request.
#[derive(Clone, Default)]
pub struct Stop(Arc<StopState>);

#[derive(Default)]
struct StopState {
    first: OnceLock<Instant>,
    is_urgent: AtomicBool,
}

impl Stop {
    /// Makes the request. Making it again a second or more later makes it urgent.
    pub fn raise(&self) {
        if self.0.first.get_or_init(Instant::now).elapsed() >= REPEAT_WINDOW {
            self.0.is_urgent.store(true, Relaxed);
        }
    }

    /// Whether the request has been made.
    pub fn is_raised(&self) -> bool {
        self.0.first.get().is_some()
    }

    /// Whether the user asked again, and so does not want to wait for the cleanup.
    pub fn is_urgent(&self) -> bool {
        self.0.is_urgent.load(Relaxed)
    }

    /// Fails with [`LiveError::Stopped`] if the request has been made.
    pub(super) fn check(&self) -> Result<()> {
        if self.is_raised() { Err(LiveError::Stopped) } else { Ok(()) }
    }

    /// Sleeps for `time`, but fails early if the request is made.
    pub(super) fn sleep(&self, time: Duration) -> Result<()> {
        let start = Instant::now();
        while let Some(left) = time.checked_sub(start.elapsed()) {
            self.check()?;
            thread::sleep(left.min(CHECK_INTERVAL));
        }
        self.check()
    }

    /// Like [`Self::sleep`], for a client that shares its thread with others.
    pub(super) async fn pause(&self, time: Duration) -> Result<()> {
        let start = Instant::now();
        while let Some(left) = time.checked_sub(start.elapsed()) {
            self.check()?;
            tokio::time::sleep(left.min(CHECK_INTERVAL)).await;
        }
        Ok(())
    }

    /// Polls `condition` until it is true or `timeout` has passed. Returns whether it became true.
    pub(super) fn wait_for(
        &self,
        timeout: Duration,
        mut condition: impl FnMut() -> Result<bool>,
    ) -> Result<bool> {
        let start = Instant::now();
        while !condition()? {
            if start.elapsed() >= timeout {
                return Ok(false);
            }
            self.sleep(CHECK_INTERVAL)?;
        }
        Ok(true)
    }
}
