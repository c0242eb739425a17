//! Finding rows that a table has lost without a trace in its own file: on pages that are now zeros,
//! and on pages beyond the end of a truncated file.
//!
//! Neither case proves a loss by itself. A bulk load leaves pages of zeros, and `relpages` is only
//! an estimate. So a scan records the [`Gaps`], and then other files are searched for evidence that
//! the gaps had rows.

mod evidence;

use std::ops::Range;

pub use self::evidence::SearchEffort;
use self::evidence::{
    EvidenceSearch, GapEvidence, has_every_row, index_forks, links_on, row_indexes,
};
use super::{Block, Engine, ForkFiles, PageReader, Relation};
use crate::{
    base::{
        finding::{Finding, Findings, defect},
        sort::Sort,
        types::{BlockNumber, Count, Fork, INVALID_BLOCK},
    },
    format::{
        page::{BLOCK_SIZE, HEADER_LEN, Page, maxalign, reserved_by},
        tuples_in,
    },
};

/// `MAX_BUFFERS_TO_EXTEND_BY`: the most pages that one backend adds ahead of need.
const MAX_PAGES_AHEAD: usize = 64;

/// An index or a WAL of up to this many bytes is read even if nothing looks wrong.
const ALWAYS_READ_LEN: u64 = 64 << 20;

/// The places in a table where rows could be missing, as a scan of the table saw them.
#[derive(Default)]
pub struct Gaps {
    /// The runs of pages that are all zeros, in order.
    zeroed: Vec<Range<BlockNumber>>,
    /// Whether `t_ctid` links are followed. That is needed only if no index has every row.
    follows_links: bool,
    /// The highest block that a `t_ctid` on another page points to.
    farthest_link: Option<BlockNumber>,
}

/// What [`Gaps::examine`] found in one table.
#[derive(Default)]
pub struct MissingRows {
    /// The `rows_missing` errors, which the caller must report.
    pub findings: Vec<Finding>,
    /// The number of pages of zeros for which nothing tells whether they had rows.
    pub doubtful_pages: u64,
    /// Whether there are doubtful pages, and some zeros are where a bulk load would not leave them.
    pub is_suspicious: bool,
}

impl Gaps {
    /// An empty record for a scan of `table`, or of a part of it.
    pub fn new(table: &Relation) -> Self {
        let has_full_index = row_indexes(table).any(has_every_row);
        Self {
            follows_links: !has_full_index && table.engine != Some(Engine::Zheap),
            ..Self::default()
        }
    }

    /// Reads the whole fork only to find its gaps. A caller that scans the fork anyway uses
    /// [`Self::see`].
    pub fn scan(fork: &ForkFiles) -> Self {
        let (mut gaps, mut pages) =
            (Self::new(fork.relation), PageReader::new(fork, 0..fork.block_count()));
        fork.blocks().for_each(|block| gaps.see(block, pages.peek(block)));
        gaps
    }

    /// Records one block of the scan. Blocks must come in order.
    #[inline]
    pub fn see(&mut self, block: BlockNumber, read: Block) {
        match read {
            Block::New(_) => self.add_zeroed(block..block + 1),
            // Every update sets `pd_prune_xid`, so a page without it has no links to follow.
            Block::Sound(page) if self.follows_links && page.header.pd_prune_xid.is_normal() => {
                let targets = links_on(&page, block).map(|(_, header)| header.t_ctid.block);
                self.farthest_link = self.farthest_link.max(targets.max());
            }
            _ => {}
        }
    }

    /// Adds the gaps of the blocks that follow, which another thread scanned.
    pub fn append(&mut self, later: Self) {
        later.zeroed.into_iter().for_each(|run| self.add_zeroed(run));
        self.farthest_link = self.farthest_link.max(later.farthest_link);
    }

    fn add_zeroed(&mut self, run: Range<BlockNumber>) {
        match self.zeroed.last_mut() {
            Some(last) if last.end == run.start => last.end = run.end,
            _ => self.zeroed.push(run),
        }
    }

    /// The runs of pages that are all zeros, in order.
    pub fn zeroed(&self) -> &[Range<BlockNumber>] {
        &self.zeroed
    }

    /// Searches for evidence of rows in the pages of zeros, in missing segments, and beyond the end
    /// of the fork.
    pub fn examine(&self, fork: &ForkFiles, effort: SearchEffort) -> MissingRows {
        let table = fork.relation;

        // The pages of an unlogged table may be only in the server's memory.
        if !fork.is_measured || !fork.is_surely_whole() || table.staleness().is_some() {
            return MissingRows::default();
        }
        let mut gaps: Vec<_> = fork.gaps().chain(Some(fork.block_count()..INVALID_BLOCK)).collect();
        gaps.extend(self.zeroed.iter().cloned());
        gaps.order_by_key(|gap| gap.start);

        let is_suspicious = || self.is_suspicious(fork, effort);
        let is_worth_reading =
            |len: Option<u64>| len.is_some_and(|len| len <= ALWAYS_READ_LEN) || is_suspicious();
        let mut search = EvidenceSearch::new(fork, &gaps);
        let is_settled_by_index = search.search_indexes(effort, is_worth_reading);
        if !is_settled_by_index {
            search.search_maps();
            if self.farthest_link >= Some(gaps[0].start) {
                search.search_links();
            }
            // Every command reads the catalogs, and a partial copy may lack their indexes. So the
            // WAL is read for a catalog only if something looks wrong.
            let len = if table.is_system() { None } else { table.logs.wal.stored_len() };
            if is_worth_reading(len) {
                search.search_wal();
            }
        }

        let (mut findings, mut doubtful_pages) = (Findings::default(), 0);
        for (gap, evidence) in gaps.iter().zip(search.finish()) {
            match evidence {
                Some(evidence) if !self.may_be_unwritten(fork, &evidence) => {
                    findings.push(self.describe(fork, gap, &evidence))
                }
                None if !is_settled_by_index && fork.path_of(gap.start).is_some() => {
                    doubtful_pages += gap.len() as u64
                }
                _ => {}
            }
        }
        let is_suspicious = doubtful_pages > 0 && self.has_unusual_zeros(fork);
        MissingRows { findings: findings.into_iter().collect(), doubtful_pages, is_suspicious }
    }

    /// Whether the gaps look like a loss, so that a large index or WAL is worth reading.
    ///
    /// A writer moves to a new page only when its page is full. So a gap after a page that was
    /// never full is most likely just where a writer stopped.
    fn is_suspicious(&self, fork: &ForkFiles, effort: SearchEffort) -> bool {
        let (table, end) = (fork.relation, fork.block_count());
        if table.statistics.relpages > end || fork.missing_blocks > 0 || fork.ends_inside_block() {
            return true;
        }
        if end == 0 {
            return table.has_fork(Fork::Fsm) && table.statistics.reltuples != 0.0
                || row_indexes(table).next().is_some();
        }
        let is_end_in_doubt = table.statistics.relpages < end
            && (effort == SearchEffort::Full && !table.is_system() || table.has_index());
        self.has_unusual_zeros(fork)
            || is_end_in_doubt && !fork.is_sequential_only() && follows_full_page(fork, end)
    }

    fn has_unusual_zeros(&self, fork: &ForkFiles) -> bool {
        // Reading an earlier page of a compressed archive means decompressing it from the start.
        self.zeroed.iter().any(|run| match fork.is_sequential_only() {
            true => run.end < fork.block_count(),
            false => run.len() >= MAX_PAGES_AHEAD || follows_full_page(fork, run.start),
        })
    }

    /// Whether a gap may just be out of date on disk. That happens if the cluster was not shut
    /// down: a new page can reach the disk after the pages that point to it, and VACUUM truncates a
    /// file at once.
    fn may_be_unwritten(&self, fork: &ForkFiles, evidence: &GapEvidence) -> bool {
        let table = fork.relation;

        if !table.trust().may_yet_change() {
            return false;
        }
        let by_wal = table.logs.wal.with_changes(&(), |changes| {
            let changes = changes.ok()?;
            let is_logged = [evidence.first, evidence.last]
                .into_iter()
                .all(|block| changes.has_changed(table, Fork::Main, block));
            (is_logged || changes.is_complete()).then_some(is_logged)
        });
        by_wal.unwrap_or_else(|| {
            let end = fork.block_count();
            let end = self.zeroed.last().filter(|run| run.end == end).map_or(end, |run| run.start);
            let mut pages = PageReader::new(fork, 0..0);
            let ends_in_old_page = evidence.last < end
                && table.trust().old_pages_rule_out_truncation()
                && matches!(pages.peek(end - 1), Block::Sound(page) if !table.trust().is_ahead_of_checkpoint(&page));
            !(ends_in_old_page && evidence.is_from_before_checkpoint)
        })
    }

    fn describe(
        &self,
        fork: &ForkFiles,
        gap: &Range<BlockNumber>,
        evidence: &GapEvidence,
    ) -> Finding {
        let GapEvidence { first, last, rows, .. } = *evidence;
        let damage = match gap.end {
            INVALID_BLOCK if fork.len == 0 => "the file is empty".into(),
            INVALID_BLOCK => format!("the file ends after {}", Count(gap.start, "block")),
            _ if fork.path_of(first).is_none() => "no file holds these blocks".into(),
            _ if first == last => "the page is all zeros".into(),
            _ => "these pages are all zeros".to_owned(),
        };
        let loss = match rows {
            Some(rows) => format!("the table has lost up to {}", Count(rows, "row")),
            None => "the table has lost rows".into(),
        };
        let defect = defect!(RowsMissing, "{loss}: {damage}, but {}", evidence.statement);
        let path = fork.path_of(first).or(fork.segments.last().map(|segment| &*segment.path));
        let finding =
            fork.finding(path.or(fork.relation.path.as_deref()).unwrap_or_default(), defect);
        let last_block = Some(last).filter(|&last| last > first);
        Finding { last_block, count: rows, ..finding.at_block(first) }
    }
}

impl<'a> ForkFiles<'a> {
    /// The index that [`Gaps::examine`] reads first. `None` if the table has no usable index.
    pub fn best_index_for_gaps(&self) -> Option<Self> {
        index_forks(self.relation).into_iter().next()
    }
}

fn follows_full_page(fork: &ForkFiles, block: BlockNumber) -> bool {
    let mut pages = PageReader::new(fork, 0..0);
    match block.checked_sub(1).map(|before| pages.peek(before)) {
        Some(Block::Sound(page)) => has_been_full(&page, fork.relation),
        Some(Block::New(_)) => false,
        _ => true,
    }
}

/// Whether the page was ever too full for one more row. Pruning may have made room since, so this
/// is estimated from the number of line pointers.
fn has_been_full(page: &Page, table: &Relation) -> bool {
    let lens = || tuples_in(*page).map(|(_, tuple)| maxalign(tuple.len()) + 4);
    let Some(longest) = lens().max() else { return true };
    let used = lens().sum::<usize>() * page.line_pointer_count() / lens().count();
    HEADER_LEN + used + longest + reserved_by(table.fillfactor) + page.special().len() > BLOCK_SIZE
}
