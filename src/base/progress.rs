//! How long work tells of its advance, without knowing who watches.

pub trait Progress: Sync {
    /// Starts a stage of `bytes` bytes.
    fn begin(&self, stage: &'static str, bytes: u64);

    fn advance(&self, bytes: u64);

    /// Whether nobody waits for the result any more.
    fn is_abandoned(&self) -> bool {
        false
    }

    /// Unwinds with [`Abandoned`], so that no half of a result is ever seen. No lock may be held.
    fn leave_if_abandoned(&self) {
        if self.is_abandoned() {
            std::panic::resume_unwind(Box::new(Abandoned));
        }
    }
}

pub struct Abandoned;

/// For work that nobody watches.
impl Progress for () {
    fn begin(&self, _: &'static str, _: u64) {}

    fn advance(&self, _: u64) {}
}
