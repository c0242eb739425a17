use std::time::Duration;

use indicatif::{ProgressDrawTarget, ProgressStyle};

use crate::progress::Progress;

/// Work that ends sooner than this never shows a bar.
const PATIENCE: Duration = Duration::from_millis(400);

/// A bar on standard error, when that is a terminal.
pub struct ProgressBar(indicatif::ProgressBar);

impl ProgressBar {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template(
            "{msg} {wide_bar} {binary_bytes}/{binary_total_bytes}, {eta} left",
        );
        Self(indicatif::ProgressBar::hidden().with_style(style.expect("the template is valid")))
    }

    /// Makes way for other output.
    pub fn clear(&self) {
        self.0.finish_and_clear();
    }
}

impl Progress for ProgressBar {
    fn begin(&self, stage: &'static str, bytes: u64) {
        self.0.reset();
        self.0.set_message(stage);
        self.0.set_length(bytes);
    }

    fn advance(&self, bytes: u64) {
        if self.0.is_hidden() && self.0.elapsed() > PATIENCE {
            self.0.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.0.inc(bytes);
    }
}
