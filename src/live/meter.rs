//! Counting transactions and their latencies.

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use hdrhistogram::Histogram;

use super::{measures::*, reading::Figures};

/// The transactions of some stretch of time.
pub struct Tally {
    microseconds: Histogram<u64>,
    failures: u64,
}

impl Default for Tally {
    fn default() -> Self {
        Self { microseconds: Histogram::new(3).expect("three digits are allowed"), failures: 0 }
    }
}

impl Tally {
    pub fn merge(&mut self, other: &Self) {
        self.microseconds += &other.microseconds;
        self.failures += other.failures;
    }

    pub fn figures(&self, time: Duration) -> Figures {
        let count = self.microseconds.len();
        let latency =
            |share| (count > 0).then(|| self.microseconds.value_at_quantile(share) as f64 / 1e3);
        Figures::default()
            .with(SECONDS, time.as_secs_f64())
            .with(TRANSACTIONS, count)
            .with(FAILURES, self.failures)
            .with(TPS, count as f64 / time.as_secs_f64())
            .with(LATENCY_P50, latency(0.5))
            .with(LATENCY_P95, latency(0.95))
            .with(LATENCY_P99, latency(0.99))
    }
}

/// Where the clients count, and the sampler collects.
#[derive(Clone, Default)]
pub struct Meter(Arc<Mutex<Tally>>);

impl Meter {
    pub fn count(&self, latency: Duration) {
        self.lock().microseconds += latency.as_micros() as u64;
    }

    pub fn count_failure(&self) {
        self.lock().failures += 1;
    }

    pub fn take(&self) -> Tally {
        std::mem::take(&mut self.lock())
    }

    fn lock(&self) -> MutexGuard<'_, Tally> {
        self.0.lock().expect("no holder panics")
    }
}
