//! One file with changes: which of its bytes come from where.

use std::{collections::BTreeMap, ops::Range};

use crate::base::types::BlockNumber;

/// Where the bytes of a run come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RunSource {
    /// The log of written bytes. Its position there is the position in the file plus this, wrapping around.
    Written(u64),
    /// Heap pages without items. The file starts with `first_block` of its fork.
    EmptyPages { first_block: BlockNumber, has_checksums: bool },
}

/// A file's length, and its runs of changed bytes.
#[derive(Clone, Default)]
pub struct FileChanges {
    pub len: u64,
    /// How many bytes of the original file count. Zeros follow them.
    pub kept_len: u64,
    /// Each run's end and source, by its start. No two overlap.
    runs: BTreeMap<u64, (u64, RunSource)>,
}

impl FileChanges {
    /// For an original file of `len` bytes.
    pub fn new(len: u64) -> Self {
        Self { len, kept_len: len, runs: BTreeMap::new() }
    }

    /// The parts of runs that lie within `wanted`, in order.
    pub fn runs_in(&self, wanted: Range<u64>) -> impl Iterator<Item = (Range<u64>, RunSource)> {
        let first =
            self.runs.range(..=wanted.start).next_back().map_or(wanted.start, |(&start, _)| start);
        let within = move |(&start, &(end, source)): (&u64, &(u64, RunSource))| {
            Some((start.max(wanted.start)..end.min(wanted.end), source))
                .filter(|(part, _)| !part.is_empty())
        };
        self.runs.range(first..wanted.end.max(first)).filter_map(within)
    }

    fn clear(&mut self, place: Range<u64>) {
        let before = self.runs.range_mut(..place.start).next_back().map(|(_, run)| run);
        let mut last = before.map(|run| std::mem::replace(run, (run.0.min(place.start), run.1)));
        last = self.runs.extract_if(place.clone(), |_, _| true).last().map(|(_, run)| run).or(last);
        self.runs.extend(last.filter(|&(end, _)| end > place.end).map(|run| (place.end, run)));
    }

    /// Makes `place` come from `source`, and extends the file if necessary.
    pub fn put(&mut self, place: Range<u64>, source: RunSource) {
        self.len = self.len.max(place.end);
        if place.is_empty() {
            return;
        }
        self.clear(place.clone());
        match self.runs.range_mut(..place.start).next_back() {
            Some((_, before)) if *before == (place.start, source) => before.0 = place.end,
            _ => drop(self.runs.insert(place.start, (place.end, source))),
        }
    }

    /// Cuts the file, or extends it with zeros.
    pub fn set_len(&mut self, len: u64) {
        self.clear(len..u64::MAX);
        (self.len, self.kept_len) = (len, self.kept_len.min(len));
    }
}
