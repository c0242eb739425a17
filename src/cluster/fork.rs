//! One fork of a relation, measured and ready to read.

use std::ops::Range;

use super::Relation;
use crate::{
    base::{
        finding::{Defect, Finding, defect},
        types::{BlockNumber, Count, Fork, INVALID_BLOCK, Size},
    },
    format::page::BLOCK_SIZE,
    source::ForkSegment,
};

pub struct ForkFiles<'a> {
    pub relation: &'a Relation,
    pub fork: Fork,
    /// The files with a whole block in them, in order. There may be gaps between them.
    pub segments: Vec<ForkSegment>,
    /// The bytes in all its files.
    pub len: u64,
    /// Blocks before the last that no file holds.
    pub missing_blocks: u64,
    /// False when some file could not even be measured.
    pub is_measured: bool,
    /// What is wrong with the files, until it is reported.
    faults: Vec<Finding>,
}

impl<'a> ForkFiles<'a> {
    /// Measures the files, and reports the ones that do not fit together. `None` if there are none.
    pub fn open(relation: &'a Relation, fork: Fork) -> Option<Self> {
        let mut measured = Self::quietly(relation, fork)?;
        relation.journal().report_all(measured.faults.drain(..));
        Some(measured)
    }

    /// The same for a caller that will read the blocks out of order.
    pub fn open_for_random_access(relation: &'a Relation, fork: Fork) -> Option<Self> {
        Self::open(relation, fork).inspect(|files| files.allow_random_access())
    }

    /// The same without reporting, for files that are only asked as witnesses.
    pub fn quietly(relation: &'a Relation, fork: Fork) -> Option<Self> {
        let mut measured = Self {
            relation,
            fork,
            segments: Vec::new(),
            len: 0,
            missing_blocks: 0,
            is_measured: true,
            faults: Vec::new(),
        };
        let storage = &relation.storage;
        for file in relation.files.iter().filter(|file| file.fork == fork) {
            match storage.source.stat(&file.path) {
                Ok(stat) => measured.add(&file.path, file.segment, stat.len),
                Err(error) => {
                    measured.is_measured = false;
                    measured.report_unmeasured(&file.path, &error);
                }
            }
        }
        relation.has_fork(fork).then_some(measured)
    }

    fn report_unmeasured(&mut self, path: &str, error: &std::io::Error) {
        let finding = self.finding(path, Defect::from_io(error));
        self.faults.push(match error.kind() {
            std::io::ErrorKind::NotFound => self.relation.trust().downgrade_if_changing(finding),
            _ => finding,
        });
    }

    fn add(&mut self, path: &str, segment: u32, len: u64) {
        let storage = &self.relation.storage;
        self.len += len;
        let first = u64::from(segment) * u64::from(storage.segment_blocks);
        let end = first + len / BLOCK_SIZE as u64;
        let blocks = match (u32::try_from(first), u32::try_from(end)) {
            (Ok(first), Ok(end)) if first >= self.block_count() && end < INVALID_BLOCK => {
                first..end
            }
            _ if len == 0 => return,
            _ => {
                let defect = defect!(
                    SegmentShort,
                    "segment {segment} cannot start at block {first}, and was not read"
                );
                return self.faults.push(self.finding(path, defect));
            }
        };
        let leftover = len % BLOCK_SIZE as u64;
        if leftover > 0 {
            let defect = defect!(
                PartialBlock,
                "the file ends {leftover} bytes into a block of {BLOCK_SIZE}"
            );
            self.faults.push(
                storage
                    .trust
                    .downgrade_if_changing(self.finding(path, defect).at_block(blocks.end)),
            );
        }
        // Truncation leaves the later segments behind, empty.
        if blocks.is_empty() {
            return;
        }
        self.report_gap(self.block_count()..blocks.start, path);
        self.segments.push(ForkSegment { path: path.into(), blocks });
    }

    fn report_gap(&mut self, gap: Range<BlockNumber>, next_path: &str) {
        let storage = &self.relation.storage;
        // Someone who sends single files sends the segments that they choose.
        if gap.is_empty() || !storage.trust.has_data_directory() {
            return;
        }
        self.missing_blocks += gap.len() as u64;
        let missing = Count(gap.len(), "block");
        let defect = defect!(
            SegmentShort,
            "{missing} before this file are not there: an earlier segment is short or missing"
        );
        let finding = self.finding(next_path, defect).at_block(gap.start);
        self.faults.push(
            storage
                .trust
                .downgrade_if_changing(Finding { last_block: Some(gap.end - 1), ..finding }),
        );
    }

    /// One more than the number of the last block.
    pub fn block_count(&self) -> BlockNumber {
        self.segments.last().map_or(0, |segment| segment.blocks.end)
    }

    /// The blocks that its files hold, in order.
    pub fn blocks(&self) -> impl Iterator<Item = BlockNumber> {
        self.segments.iter().flat_map(|segment| segment.blocks.clone())
    }

    /// The bytes in whole blocks, which is what a scan reads.
    pub fn readable_len(&self) -> u64 {
        self.segments.iter().map(ForkSegment::len).sum()
    }

    pub fn readable_blocks(&self) -> u64 {
        self.readable_len() / BLOCK_SIZE as u64
    }

    /// Whether opening it has reported a partial block, which explains what lies beyond.
    pub fn ends_inside_block(&self) -> bool {
        !self.len.is_multiple_of(BLOCK_SIZE as u64)
    }

    /// False for lone files that may be only some of their relation's segments.
    pub fn is_surely_whole(&self) -> bool {
        let storage = &self.relation.storage;
        let has_all_before =
            self.readable_len() == u64::from(self.block_count()) * BLOCK_SIZE as u64;
        storage.trust.has_data_directory()
            || has_all_before && !self.block_count().is_multiple_of(storage.segment_blocks)
    }

    /// Whether some of it is slow to read except from front to back.
    pub fn is_streamed(&self) -> bool {
        self.stream_position().is_some()
    }

    /// Makes it quick to read in any order, if there is room to copy it out of its archive.
    pub fn allow_random_access(&self) {
        ForkFiles::prefetch([self].into_iter());
    }

    /// How many threads can read it at once.
    pub fn reader_threads(&self) -> usize {
        if self.is_streamed() { 1 } else { rayon::current_num_threads() }
    }

    /// The blocks among `wanted` that its files hold, in runs of at most `len` within one segment.
    pub fn runs(
        &self,
        wanted: Range<BlockNumber>,
        len: u32,
    ) -> impl Iterator<Item = Range<BlockNumber>> + Send {
        self.segments.iter().flat_map(move |segment| {
            split_blocks(
                segment.blocks.start.max(wanted.start)..segment.blocks.end.min(wanted.end),
                len,
            )
        })
    }

    /// Where the first such part lies in its archive.
    pub fn stream_position(&self) -> Option<u64> {
        let source = &self.relation.storage.source;
        self.segments.iter().find_map(|segment| source.stream_position(&segment.path))
    }

    /// Why figures over this fork are not exact, when a scan had to skip `skipped` of its pages.
    pub fn caveats(&self, skipped: u64) -> Vec<String> {
        let partial_len = self.len - self.readable_len();
        let caveats = [
            (skipped > 0)
                .then(|| format!("{} could not be read or trusted", Count(skipped, "page"))),
            (self.missing_blocks > 0)
                .then(|| format!("its files lack {}", Count(self.missing_blocks, "block"))),
            (partial_len > 0)
                .then(|| format!("{} could not be read as whole blocks", Size(partial_len))),
            self.relation.staleness().map(String::from),
        ];
        caveats.into_iter().flatten().collect()
    }

    /// The file that holds a block.
    pub fn path_of(&self, block: BlockNumber) -> Option<&str> {
        ForkSegment::holding(&self.segments, block).map(|segment| segment.path.as_str())
    }

    fn paths(&self) -> impl Iterator<Item = String> {
        self.segments.iter().map(|segment| segment.path.clone())
    }

    /// Makes these forks quick to read in any order.
    pub fn prefetch(forks: impl Iterator<Item = &'a Self>) {
        let mut forks = forks.filter(|fork| fork.relation.trust().has_data_directory()).peekable();
        if let Some(&first) = forks.peek() {
            first
                .relation
                .storage
                .source
                .prefetch(&forks.flat_map(Self::paths).collect::<Vec<_>>());
        }
    }

    pub fn finding(&self, path: &str, defect: Defect) -> Finding {
        self.relation.finding_in(path, defect)
    }
}

/// Cuts `blocks` into runs of at most `size`.
pub fn split_blocks(
    blocks: Range<BlockNumber>,
    size: u32,
) -> impl Iterator<Item = Range<BlockNumber>> {
    blocks
        .clone()
        .step_by(size as usize)
        .map(move |start| start..blocks.end.min(start.saturating_add(size)))
}
