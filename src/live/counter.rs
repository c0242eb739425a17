//! Counting transactions and their latencies.

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use hdrhistogram::Histogram;

use super::{measures::*, reading::FigureSet};

/// The latencies of the transactions in some period, and how many failed.
pub struct TransactionStats {
    microseconds: Histogram<u64>,
    failures: u64,
}

impl Default for TransactionStats {
    fn default() -> Self {
        Self { microseconds: Histogram::new(3).expect("three digits are allowed"), failures: 0 }
    }
}

impl TransactionStats {
    /// Adds the transactions of `other`.
    pub fn merge(&mut self, other: &Self) {
        self.microseconds += &other.microseconds;
        self.failures += other.failures;
    }

    /// The counts, the rate and the latency percentiles, for a period that lasted `time`.
    pub fn figures(&self, time: Duration) -> FigureSet {
        let count = self.microseconds.len();
        let latency =
            |share| (count > 0).then(|| self.microseconds.value_at_quantile(share) as f64 / 1e3);
        FigureSet::default()
            .with(SECONDS, time.as_secs_f64())
            .with(TRANSACTIONS, count)
            .with(FAILURES, self.failures)
            .with(TPS, count as f64 / time.as_secs_f64())
            .with(LATENCY_P50, latency(0.5))
            .with(LATENCY_P95, latency(0.95))
            .with(LATENCY_P99, latency(0.99))
    }
}

/// Totals that the clients add to and the sampler collects. Clones share them.
#[derive(Clone, Default)]
pub struct TransactionCounter(Arc<Mutex<TransactionStats>>);

impl TransactionCounter {
    /// Counts one completed transaction.
    pub fn count(&self, latency: Duration) {
        self.lock().microseconds += latency.as_micros() as u64;
    }

    /// Counts one deadlock or serialization failure.
    pub fn count_failure(&self) {
        self.lock().failures += 1;
    }

    /// Returns what was counted since the last call, and starts again from zero.
    pub fn take(&self) -> TransactionStats {
        std::mem::take(&mut self.lock())
    }

    fn lock(&self) -> MutexGuard<'_, TransactionStats> {
        self.0.lock().expect("no holder panics")
    }
}
