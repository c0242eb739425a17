use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use super::{LiveError, Result};

/// How soon a thread that waits sees it.
const SLICE: Duration = Duration::from_millis(50);

/// One hang-up, or one `timeout`, arrives as several requests within this time.
const ECHO: Duration = Duration::from_secs(1);

/// A request to end, which any thread can make. Its clones are the same request.
#[derive(Clone, Default)]
pub struct Stop(Arc<State>);

#[derive(Default)]
struct State {
    first: OnceLock<Instant>,
    is_urgent: AtomicBool,
}

impl Stop {
    pub fn raise(&self) {
        if self.0.first.get_or_init(Instant::now).elapsed() >= ECHO {
            self.0.is_urgent.store(true, Relaxed);
        }
    }

    pub fn is_raised(&self) -> bool {
        self.0.first.get().is_some()
    }

    /// Whether it was raised again, by someone who will not wait for the cleaning up.
    pub fn is_urgent(&self) -> bool {
        self.0.is_urgent.load(Relaxed)
    }

    pub(super) fn check(&self) -> Result<()> {
        if self.is_raised() { Err(LiveError::Stopped) } else { Ok(()) }
    }

    pub(super) fn sleep(&self, time: Duration) -> Result<()> {
        let start = Instant::now();
        while let Some(left) = time.checked_sub(start.elapsed()) {
            self.check()?;
            thread::sleep(left.min(SLICE));
        }
        self.check()
    }

    /// The same for a client that shares its thread.
    pub(super) async fn pause(&self, time: Duration) -> Result<()> {
        let start = Instant::now();
        while let Some(left) = time.checked_sub(start.elapsed()) {
            self.check()?;
            tokio::time::sleep(left.min(SLICE)).await;
        }
        Ok(())
    }

    /// Says whether it came true in time.
    pub(super) fn wait_for(
        &self,
        patience: Duration,
        mut is_so: impl FnMut() -> Result<bool>,
    ) -> Result<bool> {
        let start = Instant::now();
        while !is_so()? {
            if start.elapsed() >= patience {
                return Ok(false);
            }
            self.sleep(SLICE)?;
        }
        Ok(true)
    }
}
