//! Reading a job's tables on every core, with the rows in physical order.

use std::ops::{ControlFlow, Range};

use super::{
    Job, Leaf, Options, Summary, Tally,
    heap::HeapPage,
    sink::{Batch, Emitter, Format, Sink},
    zheap,
};
use crate::{
    analysis::scan::split,
    base::{
        finding::Findings,
        pipeline,
        pipeline::{Outlet, Spares},
        progress::Progress,
        types::{BlockNumber, Fork, OffsetNumber, Xid},
    },
    cluster::{Block, Engine, Faults, ForkFiles, Gaps, PageReader},
    format::page::BLOCK_SIZE,
    source::Segment,
    table::{Direct, Origin, PageTrails, Values},
};

/// 1 MB.
const PIECE_BLOCKS: u32 = 128;

/// The deleted rows that a page has given so far: each one's line pointer and deleter.
pub(super) type Deletions = Vec<(OffsetNumber, Option<Xid>)>;

impl Job<'_> {
    /// Hands the rows, in `format`, to `write`.
    pub fn run<E>(
        &self,
        options: &Options,
        format: &impl Format,
        progress: &dyn Progress,
        mut write: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<Summary, E> {
        let (mut tally, limit) = (Tally::default(), options.limit.unwrap_or(u64::MAX));
        let journal = self.relation.journal();
        let errors = journal.errors_reported();
        let forks: Vec<_> = self
            .leaves
            .iter()
            .filter_map(|leaf| Some((leaf, ForkFiles::open(&leaf.relation, Fork::Main)?)))
            .collect();
        progress.begin("Reading rows", forks.iter().map(|(_, fork)| fork.readable_len()).sum());
        let spares = Spares::default();
        let flow = forks.iter().try_for_each(|(leaf, fork)| {
            let (mut findings, mut gaps) = (Findings::default(), Gaps::new(&leaf.relation));
            let mut own = Tally::default();
            let threads = if fork.is_streamed() { 1 } else { rayon::current_num_threads() };
            let work = |pieces: &mut dyn Iterator<Item = _>| {
                leaf.work(fork, pieces, Sink::new(&spares), options, format, progress)
            };
            let flow = pipeline::run(leaf.pieces(fork, options), threads, work, |mut batch| {
                let rows =
                    batch.ends.len().min((limit - tally.rows).try_into().unwrap_or(usize::MAX));
                let count =
                    |origin| batch.ends[..rows].iter().filter(|end| end.1 == origin).count() as u64;
                let (carved_rows, rows_from_wal) = (count(Origin::Carved), count(Origin::Wal));
                tally += Tally { rows: rows as u64, carved_rows, rows_from_wal, ..batch.tally };
                own += batch.tally;
                findings.extend(std::mem::take(&mut batch.findings));
                gaps.append(std::mem::take(&mut batch.gaps));
                let len =
                    if tally.rows == limit { batch.ends[rows - 1].0 } else { batch.bytes.len() };
                let written = write(&batch.bytes[..len]);
                spares.add(batch.emptied());
                if written.is_err() || tally.rows == limit {
                    ControlFlow::Break(written)
                } else {
                    ControlFlow::Continue(())
                }
            });
            journal.report_all(findings);
            if flow.is_continue() {
                leaf.report_missing_rows(fork, &gaps, &own, options, errors);
            }
            flow
        });
        flow.break_value().unwrap_or(Ok(())).map(|()| self.conclude(tally, options, errors))
    }
}

impl Leaf {
    /// The WAL may have pages that VACUUM has since cut off.
    fn pieces(
        &self,
        fork: &ForkFiles,
        options: &Options,
    ) -> impl Iterator<Item = Range<BlockNumber>> + Send {
        let wanted = options.blocks.map_or(0..BlockNumber::MAX, |blocks| blocks.range());
        let cut_off = self.logged.as_ref().map(|logged| fork.block_count()..logged.block_count());
        let stretches: Vec<_> =
            fork.segments.iter().map(|segment| segment.blocks.clone()).chain(cut_off).collect();
        stretches.into_iter().flat_map(move |blocks| {
            split(blocks.start.max(wanted.start)..blocks.end.min(wanted.end), PIECE_BLOCKS)
        })
    }

    fn work(
        &self,
        fork: &ForkFiles,
        pieces: &mut dyn Iterator<Item = (Range<BlockNumber>, Outlet<Batch>)>,
        sink: Sink,
        options: &Options,
        format: &impl Format,
        progress: &dyn Progress,
    ) {
        let (mut pages, mut trails, mut deletions) =
            (PageReader::new(fork, 0..0), PageTrails::new(fork), Deletions::new());
        let out = &mut Emitter {
            relation: &self.relation.identity,
            options,
            format,
            statuses: self.relation.statuses(),
            direct: Direct::new(&self.schema),
            values: Values::new(&self.schema),
            faults: Faults::new(fork),
            sink,
            block: 0,
        };
        let storage = &self.relation.storage;
        for (blocks, outlet) in pieces {
            let mut gaps = Gaps::new(&self.relation);
            out.sink.open(outlet);
            pages.expect(blocks.clone());
            for block in blocks.clone() {
                if !out.sink.is_open() {
                    return;
                }
                out.block = block;
                deletions.clear();
                let read = Segment::holding(&fork.segments, block)
                    .map(|_| pages.read(block, &mut out.faults));
                read.into_iter().for_each(|read| gaps.see(block, read));
                match read {
                    Some(Block::Damaged(_) | Block::Unreadable) => out.tally().unsound_pages += 1,
                    Some(Block::Sound(page)) if storage.trust.has_current_pages() => {
                        out.tally().changed_pages +=
                            u64::from(storage.trust.is_ahead_of_checkpoint(&page))
                    }
                    _ => {}
                }
                let mut pruned = match (read, self.engine) {
                    (Some(Block::Sound(page) | Block::Damaged(page)), Engine::Zheap) => {
                        zheap::read(&page, &mut trails, &mut deletions, out)
                    }
                    (Some(Block::Sound(page) | Block::Damaged(page)), _) => {
                        HeapPage { page, block, schema: &self.schema }.read(&mut deletions, out)
                    }
                    _ => 0,
                };
                if let Some(logged) = &self.logged {
                    pruned = pruned.saturating_sub(logged.recover(self.engine, &deletions, out));
                }
                out.tally().pruned_versions += pruned;
                out.sink.batch.findings.extend(std::mem::take(&mut out.faults.findings));
            }
            out.sink.batch.gaps = gaps;
            out.sink.close();
            progress.advance((blocks.len() * BLOCK_SIZE) as u64);
        }
    }
}
