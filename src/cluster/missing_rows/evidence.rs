//! What can show that rows were on a page: an index, a map, a `t_ctid` link, or the WAL.

use std::{collections::BTreeMap, ops::Range};

use rayon::prelude::*;

use crate::{
    base::types::{BlockNumber, Count, Fork, INVALID_BLOCK, Tid},
    cluster::{
        Block, Engine, ForkFiles, Kind, MapCursor, PageReader, Relation, RowState, heap_row_state,
    },
    format::{
        heap::TupleHeader,
        index::heap_tids::{heap_block_span, visit_heap_blocks},
        page::{BLOCK_SIZE, Page},
        tuples_in,
    },
};

/// The index blocks that one thread reads at a time.
const RUN_BLOCKS: u32 = 512;

/// How far beyond the end of a table its maps are asked.
const BLOCKS_BEYOND_END: u32 = 512;

/// The free space map has at least this for a page that was never used.
const EMPTY_PAGE_FREE: u16 = BLOCK_SIZE as u16 - 64;

/// How much reading the question is worth.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// Always read an index.
    Full,
    /// Read a large index only if a gap is not where writers usually leave one.
    IfSuspicious,
    /// The caller has read an index that has every row, and no entry pointed into a gap.
    IndexAgrees,
}

/// What one witness says of one gap.
#[derive(Clone)]
pub struct GapEvidence {
    /// The blocks that it knows to have had rows.
    pub first: BlockNumber,
    pub last: BlockNumber,
    /// `None` unless it has one entry for each row.
    pub rows: Option<u64>,
    /// Whether an index page says so that is older than the last checkpoint.
    pub is_from_before_checkpoint: bool,
    pub statement: String,
}

/// The references into one gap.
#[derive(Clone, Copy)]
struct GapReferences {
    first: BlockNumber,
    last: BlockNumber,
    count: u64,
    is_from_before_checkpoint: bool,
}

impl GapReferences {
    fn to(block: BlockNumber) -> Self {
        Self { first: block, last: block, count: 1, is_from_before_checkpoint: false }
    }
}

/// By the number of the gap.
#[derive(Default)]
struct ReferencesByGap(BTreeMap<usize, GapReferences>);

impl ReferencesByGap {
    fn add(&mut self, gap: usize, more: GapReferences) {
        let merge = |known: &mut GapReferences| {
            *known = GapReferences {
                first: known.first.min(more.first),
                last: known.last.max(more.last),
                count: known.count + more.count,
                is_from_before_checkpoint: known.is_from_before_checkpoint
                    || more.is_from_before_checkpoint,
            }
        };
        self.0.entry(gap).and_modify(merge).or_insert(more);
    }
}

/// The valid indexes of a table that have entries for single rows.
pub fn row_indexes(table: &Relation) -> impl Iterator<Item = &Relation> {
    table.children.iter().map(|child| &**child).filter(|index| {
        use Engine::{Btree, Gin, Gist, Hash, SpGist};
        matches!(index.engine, Some(Btree | Hash | Gist | SpGist | Gin))
            && index.index.as_ref().is_some_and(|facts| facts.indisvalid)
            && index.has_fork(Fork::Main)
    })
}

/// The best witness first: one that has an entry for each row, and of those the smallest.
pub fn index_forks(table: &Relation) -> Vec<ForkFiles<'_>> {
    let mut forks: Vec<_> =
        row_indexes(table).filter_map(|index| ForkFiles::quietly(index, Fork::Main)).collect();
    forks.sort_by_key(|fork| {
        (!has_every_row(fork.relation), fork.relation.engine == Some(Engine::Gin), fork.len)
    });
    forks
}

/// A hash index leaves out nulls.
pub fn has_every_row(index: &Relation) -> bool {
    index.engine != Some(Engine::Hash)
        && index.index.as_ref().is_some_and(|facts| !facts.is_partial)
}

/// The tuples whose `t_ctid` leads to another page.
pub fn links_on<'a>(
    page: &Page<'a>,
    block: BlockNumber,
) -> impl Iterator<Item = (u16, TupleHeader)> {
    let is_heap = page.special().is_empty();
    let headers = tuples_in(page).filter_map(|(lp, tuple)| Some((lp, TupleHeader::of(tuple)?)));
    headers.filter(move |(_, header)| {
        is_heap && header.is_changed() && ![block, INVALID_BLOCK].contains(&header.t_ctid.block)
    })
}

pub struct EvidenceSearch<'a> {
    fork: &'a ForkFiles<'a>,
    /// In order. The last is all beyond the end.
    gaps: &'a [Range<BlockNumber>],
    /// For each gap, from the first witness that spoke of it.
    evidence: Vec<Option<GapEvidence>>,
}

impl<'a> EvidenceSearch<'a> {
    pub fn new(fork: &'a ForkFiles<'a>, gaps: &'a [Range<BlockNumber>]) -> Self {
        let mut search = Self { fork, gaps, evidence: vec![None; gaps.len()] };
        if fork.relation.kind == Some(Kind::Sequence) {
            search.record_blocks([0].into_iter(), "a sequence always has a row");
        }
        search
    }

    pub fn finish(self) -> Vec<Option<GapEvidence>> {
        self.evidence
    }

    #[inline]
    fn gap_of(&self, block: BlockNumber) -> Option<usize> {
        let nth = self.gaps.partition_point(|gap| gap.end <= block);
        self.gaps.get(nth).filter(|gap| gap.start <= block).map(|_| nth)
    }

    fn record(
        &mut self,
        found: ReferencesByGap,
        counts_rows: bool,
        statement: impl Fn(u64) -> String,
    ) {
        for (nth, GapReferences { first, last, count, is_from_before_checkpoint }) in found.0 {
            self.evidence[nth].get_or_insert_with(|| GapEvidence {
                first,
                last,
                rows: counts_rows.then_some(count),
                is_from_before_checkpoint,
                statement: statement(count),
            });
        }
    }

    fn record_blocks(&mut self, blocks: impl Iterator<Item = BlockNumber>, statement: &str) {
        let mut found = ReferencesByGap::default();
        for block in blocks {
            self.gap_of(block).into_iter().for_each(|gap| found.add(gap, GapReferences::to(block)));
        }
        self.record(found, false, |_| statement.into());
    }

    /// Says whether a sound index has spoken for every row, so that no other witness is needed.
    /// `is_worth_reading` gets the bytes that an index takes to read, or `None` if that is slow.
    pub fn search_indexes(
        &mut self,
        effort: Effort,
        is_worth_reading: impl Fn(Option<u64>) -> bool,
    ) -> bool {
        let table = self.fork.relation;
        if effort == Effort::IndexAgrees {
            return true;
        }
        let forks = index_forks(table);
        // Through pageinspect, each page costs the server a query's worth of work.
        let is_via_pageinspect = table.trust().has_only_pages();
        let is_needed = effort == Effort::Full && !is_via_pageinspect;
        forks.iter().any(|index| {
            let is_quick = !index.is_streamed() && !is_via_pageinspect;
            if !is_needed && !is_worth_reading(is_quick.then_some(index.len)) {
                return has_every_row(index.relation);
            }
            let (found, is_sound) = self.read_index(index);
            let counts_rows =
                has_every_row(index.relation) && index.relation.engine != Some(Engine::Gin);
            let name = index.relation.label();
            self.record(found, counts_rows, |count| {
                format!("index {name} has {} for rows there", Count(count, "entry"))
            });
            is_sound && has_every_row(index.relation)
        })
    }

    /// With whether it looks whole. Only the pages that point into a gap have their checksums verified.
    fn read_index(&self, index: &ForkFiles) -> (ReferencesByGap, bool) {
        let read_run = |blocks: Range<BlockNumber>| {
            let (mut pages, mut found) =
                (PageReader::new(index, blocks.clone()), ReferencesByGap::default());
            let mut is_sound = true;
            for block in blocks {
                let page =
                    pages.unverified(block).filter(|page| page.header.verify(BLOCK_SIZE).is_ok());
                is_sound &= page.is_some();
                // Neighbouring entries mostly point into the same stretch between two gaps.
                let (lowest, highest) = page.as_ref().map_or((INVALID_BLOCK, 0), heap_block_span);
                let next_gap = self.gaps.get(self.gaps.partition_point(|gap| gap.end <= lowest));
                if next_gap.is_none_or(|gap| gap.start > highest) {
                    continue;
                }
                let Block::Sound(page) = pages.peek(block) else {
                    is_sound = false;
                    continue;
                };
                let is_from_before_checkpoint =
                    !index.relation.trust().is_ahead_of_checkpoint(&page);
                visit_heap_blocks(&page, |block| {
                    let references =
                        GapReferences { is_from_before_checkpoint, ..GapReferences::to(block) };
                    self.gap_of(block).into_iter().for_each(|gap| found.add(gap, references));
                });
            }
            (found, is_sound)
        };
        let merge = |(mut all, was_sound): (ReferencesByGap, bool),
                     (more, is_sound): (ReferencesByGap, bool)| {
            more.0.into_iter().for_each(|(gap, references)| all.add(gap, references));
            (all, was_sound && is_sound)
        };
        let runs = index.segments.iter().flat_map(|segment| {
            let Range { start, end } = segment.blocks;
            (start..end)
                .step_by(RUN_BLOCKS as usize)
                .map(move |at| at..end.min(at.saturating_add(RUN_BLOCKS)))
        });
        let runs: Vec<_> = runs.collect();
        let read = match index.is_streamed() || runs.len() < 2 {
            true => runs.into_iter().map(read_run).reduce(merge),
            false => runs.into_par_iter().map(read_run).reduce_with(merge),
        };
        let (found, is_sound) = read.unwrap_or_default();
        (found, is_sound && index.missing_blocks == 0)
    }

    pub fn search_maps(&mut self) {
        let (table, gaps) = (self.fork.relation, self.gaps);
        if table.engine == Some(Engine::Zheap) {
            return;
        }
        let blocks = || {
            gaps.iter().flat_map(|gap| match gap.end {
                INVALID_BLOCK => gap.start..gap.start.saturating_add(BLOCKS_BEYOND_END),
                _ => gap.clone(),
            })
        };
        if let Some(map) = ForkFiles::quietly(table, Fork::Vm) {
            let mut map = MapCursor::quiet(Some(&map));
            let visible = blocks().filter(|&block| map.visibility(block).all_visible);
            self.record_blocks(visible, "the visibility map marks pages there as all-visible");
        }
        // It is not in the WAL, so after a crash it can be ahead of the table.
        if let Some(map) =
            ForkFiles::quietly(table, Fork::Fsm).filter(|_| !table.trust().may_yet_change())
        {
            let mut map = MapCursor::quiet(Some(&map));
            let used =
                blocks().filter(|&block| (1..EMPTY_PAGE_FREE).contains(&map.recorded_free(block)));
            self.record_blocks(used, "the free space map has pages there as partly filled");
        }
    }

    /// It takes another pass over the table. The link of an update that rolled back proves nothing.
    pub fn search_links(&mut self) {
        let fork = self.fork;
        let (mut pages, mut statuses) =
            (PageReader::new(fork, 0..fork.block_count()), fork.relation.statuses());
        let targets = fork.blocks().flat_map(|block| {
            let Block::Sound(page) = pages.peek(block) else { return Vec::new() };
            let updated = links_on(&page, block).filter(|(lp, header)| {
                heap_row_state(header, Tid { block, lp: *lp }, &mut statuses) == RowState::Updated
            });
            updated.map(|(_, header)| header.t_ctid.block).collect()
        });
        self.record_blocks(targets, "updated rows link to new versions there");
    }

    pub fn search_wal(&mut self) {
        let table = self.fork.relation;
        if let Some(file) = table.locator().and_then(|file| table.logs.wal.history().file(file)) {
            self.record_blocks(file.written_blocks(), "the WAL shows that rows were written there");
        }
    }
}
