//! A timeline's history file. It has a line for each ancestor, with the LSN at which that timeline
//! ends.

use super::Timeline;
use crate::base::types::Lsn;

/// Each ancestor with the LSN at which it ends, oldest first. The error is the number of the first
/// bad line.
pub fn read(file: &[u8]) -> Result<Vec<(Timeline, Lsn)>, usize> {
    let text = String::from_utf8_lossy(file);
    let mut ancestors = Vec::new();
    for (line, number) in text.lines().map(str::trim).zip(1_usize..) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let mut words = line.split_whitespace();
        let timeline = words.next().and_then(|word| word.parse().ok());
        let ancestor = timeline.zip(words.next().and_then(|word| word.parse().ok()));
        let follows = |ancestor: &(Timeline, Lsn)| {
            ancestors.last().is_none_or(|last: &(_, _)| last.0 < ancestor.0)
        };
        ancestors.push(ancestor.filter(follows).ok_or(number)?);
    }
    Ok(ancestors)
}
