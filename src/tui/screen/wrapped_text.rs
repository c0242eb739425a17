//! Text that is wrapped to the width of its pane each time that it is drawn.

use std::{io, iter, sync::Arc};

use textwrap::{Options, WordSeparator, core::display_width};

use crate::output::{text, text::TextOutput};

type WriteText = dyn Fn(&mut dyn TextOutput) -> io::Result<()> + Send + Sync;

/// Text of any width, kept as a function that writes it. So the browser can show a part of a
/// command's report, laid out for its pane.
#[derive(Clone)]
pub struct WrappedText(Arc<WriteText>);

impl WrappedText {
    /// The text that `write` writes. It is called again for each frame.
    pub fn new(
        write: impl Fn(&mut dyn TextOutput) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(write))
    }

    /// Fixed text, in which each line is a paragraph.
    pub fn of(text: impl Into<String>) -> Self {
        Self::paragraphs(text.into())
    }

    /// Not generic, so that its closure is compiled once.
    fn paragraphs(text: String) -> Self {
        Self::new(move |out| text.lines().try_for_each(|line| text::paragraph(out, "", line)))
    }

    /// The text as lines of at most `width` columns, with their colour codes.
    pub fn lines(&self, width: u16) -> Vec<String> {
        let written = text::to_string(width.into(), &*self.0);
        written
            .trim_matches('\n')
            .lines()
            .flat_map(|line| break_long_line(line, width.into()))
            .collect()
    }
}

impl Default for WrappedText {
    fn default() -> Self {
        Self::of("")
    }
}

/// Breaks a line that the pane would cut off: reports do not wrap SQL or long words. If the line
/// has a label, the continuation lines are indented past it.
fn break_long_line(line: &str, width: usize) -> Vec<String> {
    if display_width(line) <= width {
        return vec![line.into()];
    }
    let gap = line.rfind("  ").map(|at| at + 2);
    let (label, text) =
        line.split_at(gap.filter(|&at| display_width(&line[..at]) < width / 2).unwrap_or(0));
    let indent = " ".repeat(display_width(label));
    let leads = iter::once(label).chain(iter::repeat(&*indent));
    let options = Options::new(width - indent.len()).word_separator(WordSeparator::AsciiSpace);
    let pieces = textwrap::wrap(text, options);
    leads.zip(pieces).map(|(lead, piece)| format!("{lead}{piece}")).collect()
}
