//! How long work tells of its advance, without knowing who watches.

pub trait Progress: Sync {
    /// Starts a stage of `bytes` bytes.
    fn begin(&self, stage: &'static str, bytes: u64);

    fn advance(&self, bytes: u64);
}

/// For work that nobody watches.
impl Progress for () {
    fn begin(&self, _: &'static str, _: u64) {}

    fn advance(&self, _: u64) {}
}
