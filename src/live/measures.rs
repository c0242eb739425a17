//! The measures that all scenarios share.

/// Declares a [`Measure`](super::Measure) constant for each line, and `$list` with all of them.
macro_rules! measures {
    ($(#[$gate:meta])* $list:ident; $($(#[$doc:meta])* $name:ident: $key:literal, $label:literal, $unit:ident;)+) => {
        $($(#[$doc])* pub const $name: $crate::live::Measure =
            $crate::live::Measure { key: $key, label: $label, unit: $crate::live::MeasureUnit::$unit };)+
        $(#[$gate])* pub const $list: &[$crate::live::Measure] = &[$($name),+];
    };
}
pub(super) use measures;

measures! {
    #[cfg(test)]
    OF_BOTH;
    SECONDS: "seconds", "time", Seconds;
    TRANSACTIONS: "transactions", "transactions", Count;
    TPS: "tps", "tps", Number;
    LATENCY_P50: "latency_p50_ms", "latency p50", Milliseconds;
    LATENCY_P95: "latency_p95_ms", "latency p95", Milliseconds;
    LATENCY_P99: "latency_p99_ms", "latency p99", Milliseconds;
    INDEX_LEN: "index_len", "indexes", Bytes;
    DEAD_LEN: "dead_len", "dead", Bytes;
    FREE_LEN: "free_len", "free", Bytes;
    WAL_BYTES: "wal_bytes", "WAL", Bytes;
}

measures! {
    #[cfg(test)]
    OF_SAMPLES;
    ELAPSED: "elapsed", "elapsed", Seconds;
    TABLE_LEN: "table_len", "table", Bytes;
    UNDO_LEN: "undo_len", "undo", Bytes;
    PAGES_SAMPLED: "pages_sampled", "pages sampled", Count;
    WAL_RATE: "wal_bytes_per_second", "WAL", BytesPerSecond;
    /// How many times the wait events were polled for `waits`.
    POLLS: "polls", "polls", Count;
    XID_AGE: "xid_age", "horizon's age", Count;
}

measures! {
    #[cfg(test)]
    OF_RESULTS;
    SCALE: "scale", "scale", Count;
    SEED: "seed", "seed", Count;
    CLIENTS: "clients", "clients", Count;
    /// Deadlocks and serialization failures.
    FAILURES: "failures", "failures", Count;
    TABLE_LEN_BEFORE: "table_len_before", "table before", Bytes;
    TABLE_LEN_AFTER: "table_len_after", "table after", Bytes;
    UNDO_LEN_PEAK: "undo_len_peak", "undo at most", Bytes;
    LIVE_LEN: "live_len", "live", Bytes;
    /// Tuple headers, and the padding after tuples.
    ROW_OVERHEAD_LEN: "row_overhead_len", "headers, padding", Bytes;
    HOLES_LEN: "free_in_holes", "in holes", Bytes;
    EMPTY_PAGES: "empty_pages", "empty pages", Count;
    TPD_PAGES: "tpd_pages", "TPD pages", Count;
    REBUILD_LEN: "rebuild_len", "rebuilt", Bytes;
    ROWS: "rows", "rows", Count;
    SAME_PAGE_SHARE: "same_page_share", "HOT or in place", Share;
}
