//! Reading a job's tables on every core, with the rows in physical order.

use std::ops::{ControlFlow, Range};

use super::{
    RowsOptions, RowsSummary, SourceTable, TableExport,
    sink::{RowBatchInfo, RowFormat, RowSink, RowWriter},
};
use crate::{
    access::shared::rows::{
        Deletions, Direct, Origin, RowCollector, RowOutput, RowReadCounts, RowValues,
    },
    base::{
        finding::Findings,
        pipeline,
        pipeline::{Outlet, OutputBatch, SpareBuffers},
        progress::Progress,
        types::{BlockNumber, Fork},
    },
    cluster::{Block, Faults, ForkFiles, Gaps, PageReader, split_blocks},
    format::page::BLOCK_SIZE,
    source::ForkSegment,
};

/// 1 MB.
const PIECE_BLOCKS: u32 = 128;

impl TableExport<'_> {
    /// Hands the rows, in `format`, to `write`.
    pub fn run<E>(
        &self,
        options: &RowsOptions,
        format: &impl RowFormat,
        progress: &dyn Progress,
        mut write: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<RowsSummary, E> {
        let (mut tally, limit) = (RowReadCounts::default(), options.limit.unwrap_or(u64::MAX));
        let journal = self.relation.journal();
        let errors = journal.errors_reported();
        let forks: Vec<_> = self
            .leaves
            .iter()
            .filter_map(|leaf| Some((leaf, ForkFiles::open(&leaf.relation, Fork::Main)?)))
            .collect();
        progress.begin("Reading rows", forks.iter().map(|(_, fork)| fork.readable_len()).sum());
        let spares = SpareBuffers::default();
        let flow = forks.iter().try_for_each(|(leaf, fork)| {
            let (mut findings, mut gaps) = (Findings::default(), Gaps::new(&leaf.relation));
            let mut own = RowReadCounts::default();
            let threads = fork.reader_threads();
            let work = |pieces: &mut dyn Iterator<Item = _>| {
                leaf.work(fork, pieces, RowSink::new(&spares), options, format, progress)
            };
            let flow = pipeline::run(leaf.pieces(fork, options), threads, work, |mut batch| {
                let info = std::mem::take(&mut batch.info);
                let rows =
                    info.ends.len().min((limit - tally.rows).try_into().unwrap_or(usize::MAX));
                let count =
                    |origin| info.ends[..rows].iter().filter(|end| end.1 == origin).count() as u64;
                let (carved_rows, rows_from_wal) = (count(Origin::Carved), count(Origin::Wal));
                tally +=
                    RowReadCounts { rows: rows as u64, carved_rows, rows_from_wal, ..info.counts };
                own += info.counts;
                findings.extend(info.findings);
                gaps.append(info.gaps);
                let len =
                    if tally.rows == limit { info.ends[rows - 1].0 } else { batch.bytes.len() };
                let written = write(&batch.bytes[..len]);
                spares.recycle(std::mem::take(&mut batch.bytes));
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

impl SourceTable {
    /// The WAL may have pages that VACUUM has since cut off.
    fn pieces(
        &self,
        fork: &ForkFiles,
        options: &RowsOptions,
    ) -> impl Iterator<Item = Range<BlockNumber>> + Send {
        let wanted = options.blocks.map_or(0..BlockNumber::MAX, |blocks| blocks.range());
        let cut_off = self.logged.as_ref().map(|logged| fork.block_count()..logged.block_count());
        let stretches: Vec<_> =
            fork.segments.iter().map(|segment| segment.blocks.clone()).chain(cut_off).collect();
        stretches.into_iter().flat_map(move |blocks| {
            split_blocks(blocks.start.max(wanted.start)..blocks.end.min(wanted.end), PIECE_BLOCKS)
        })
    }

    fn work(
        &self,
        fork: &ForkFiles,
        pieces: &mut dyn Iterator<Item = (Range<BlockNumber>, Outlet<OutputBatch<RowBatchInfo>>)>,
        sink: RowSink,
        options: &RowsOptions,
        format: &impl RowFormat,
        progress: &dyn Progress,
    ) {
        let (mut pages, mut reader) =
            (PageReader::random(fork), self.method.row_reader(fork, &self.schema));
        let (mut statuses, mut faults, mut deletions) =
            (self.relation.statuses(), Faults::new(fork), Deletions::new());
        let mut writer = RowWriter {
            relation: &self.relation.identity,
            options,
            format,
            direct: Direct::new(&self.schema),
            values: RowValues::new(&self.schema),
            sink,
        };
        let trust = self.relation.trust();
        for (blocks, outlet) in pieces {
            let mut gaps = Gaps::new(&self.relation);
            writer.sink.open(outlet);
            pages.expect(blocks.clone());
            for block in blocks.clone() {
                if !writer.sink.is_open() {
                    return;
                }
                deletions.clear();
                let read = ForkSegment::holding(&fork.segments, block)
                    .map(|_| pages.read(block, &mut faults));
                read.into_iter().for_each(|read| gaps.see(block, read));
                match read {
                    Some(Block::Damaged(_) | Block::Unreadable) => {
                        writer.counts().unsound_pages += 1
                    }
                    Some(Block::Sound(page)) if trust.has_current_pages() => {
                        writer.counts().changed_pages +=
                            u64::from(trust.is_ahead_of_checkpoint(&page))
                    }
                    _ => {}
                }
                let out = &mut RowCollector {
                    wanted: &options.wanted,
                    carves: options.carves,
                    block,
                    statuses: &mut statuses,
                    faults: &mut faults,
                    output: &mut writer,
                };
                let mut pruned = match read {
                    Some(Block::Sound(page) | Block::Damaged(page)) => {
                        reader.read_page(&page, &mut deletions, out)
                    }
                    _ => 0,
                };
                if let Some(logged) = &self.logged {
                    pruned = pruned.saturating_sub(logged.recover(self.method, &deletions, out));
                }
                writer.counts().pruned_versions += pruned;
                writer.sink.info().findings.extend(std::mem::take(&mut faults.findings));
            }
            writer.sink.info().gaps = gaps;
            writer.sink.close();
            progress.advance((blocks.len() * BLOCK_SIZE) as u64);
        }
    }
}
