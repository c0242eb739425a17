//! The progress bar of a command that reads for a long time.

use std::{fmt::Write, time::Duration};

use indicatif::{ProgressDrawTarget, ProgressState, ProgressStyle};

use crate::base::{progress::Progress, types::Size};

/// Work that ends sooner than this never shows a bar.
const SHOW_AFTER: Duration = Duration::from_millis(400);

/// A progress bar on standard error. It is drawn only if that is a terminal.
pub struct ProgressBar(indicatif::ProgressBar);

impl ProgressBar {
    /// A bar that stays hidden until work has gone on for a moment.
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {sizes}, {eta} left");
        let sizes = |state: &ProgressState, out: &mut dyn Write| {
            write!(out, "{} of {}", Size(state.pos()), Size(state.len().unwrap_or(0))).ok();
        };
        Self(
            indicatif::ProgressBar::hidden()
                .with_style(style.expect("the template is valid").with_key("sizes", sizes)),
        )
    }

    /// Removes the bar from the screen, so that other output can be printed.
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
        if self.0.is_hidden() && self.0.elapsed() > SHOW_AFTER {
            self.0.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.0.inc(bytes);
    }
}
