//! Reading WAL on every core. Each thread takes the records that start in a piece, and the results
//! are joined in order.

use std::{convert::Infallible, ops::ControlFlow};

use super::{
    RecordCopies, Wal, WalCoverage, WalGap, cursor::RecordCursor, run::ReadOutcome,
    stream::WalSegment,
};
use crate::{
    base::{
        pipeline,
        pipeline::{BATCH_LEN, Outlet},
        progress::Progress,
        types::{Lsn, LsnRange},
    },
    format::wal::{page::PAGE_LEN, record::WalRecord},
};

/// The size of the smallest segment, so that every segment is a whole number of pieces.
const PIECE_LEN: u64 = 1 << 20;

/// What one thread does with the records that it reads. Its results are collected in batches.
pub trait RecordVisitor {
    type Batch: Send + 'static;

    /// Adds a record to the batch. Returns `Break` when the batch is full.
    fn visit(&mut self, record: &WalRecord) -> ControlFlow<()>;

    /// Returns the batch, and starts an empty one.
    fn take(&mut self) -> Self::Batch;

    /// What `visit` should return when the batch holds `len` bytes.
    #[inline]
    fn until_full(len: usize) -> ControlFlow<()> {
        if len < BATCH_LEN { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }
}

/// What a scan passes to its consumer, in the order of the WAL.
pub enum Scanned<'a, B> {
    Batch(B),
    Gap(&'a WalGap),
}

impl Wal {
    /// Like [`Self::scan`], for a caller that wants every batch and ignores the gaps.
    pub fn fold<V: RecordVisitor>(
        &self,
        range: LsnRange,
        progress: &dyn Progress,
        visitor: impl Fn() -> V + Sync,
        mut merge: impl FnMut(V::Batch),
    ) -> WalCoverage {
        let mut coverage = WalCoverage::default();
        let ControlFlow::Continue(()) =
            self.scan::<_, Infallible>(range, &mut coverage, progress, visitor, |scanned| {
                if let Scanned::Batch(batch) = scanned {
                    merge(batch);
                }
                ControlFlow::Continue(())
            });
        coverage
    }

    /// Reads the records that lie wholly in `range`, and hands what the visitors make of them to
    /// `consume`, in order. Nothing is reported until [`WalCoverage::report`].
    pub fn scan<V: RecordVisitor, E>(
        &self,
        range: LsnRange,
        coverage: &mut WalCoverage,
        progress: &dyn Progress,
        visitor: impl Fn() -> V + Sync,
        mut consume: impl FnMut(Scanned<V::Batch>) -> ControlFlow<E>,
    ) -> ControlFlow<E> {
        let start = range.within(self.extent()).start_lsn;
        let threads = if self.is_streamed() { 1 } else { rayon::current_num_threads() };
        let work = |pieces: &mut dyn Iterator<Item = _>| {
            self.work(pieces, range.end_lsn, visitor(), progress)
        };
        pipeline::run(
            self.pieces(range),
            threads,
            work,
            |(ReadOutcome { run, fault, is_at_limit }, batch)| {
                if let Some(run) = run {
                    if let Some(gap) = coverage.add_run(run, start, self) {
                        consume(Scanned::Gap(gap))?;
                    }
                    consume(Scanned::Batch(batch))?;
                }
                coverage.is_at_limit |= is_at_limit;
                fault.into_iter().for_each(|fault| coverage.add_fault(fault));
                ControlFlow::Continue(())
            },
        )?;
        if coverage.has_fault() && range.end_lsn < self.extent().end_lsn {
            self.find_record_after(range.end_lsn, start, coverage);
        }
        ControlFlow::Continue(())
    }

    fn work<V: RecordVisitor>(
        &self,
        pieces: impl Iterator<Item = (LsnRange, Outlet<(ReadOutcome, V::Batch)>)>,
        limit: Lsn,
        mut visitor: V,
        progress: &dyn Progress,
    ) {
        let mut cursor = RecordCursor::new(self);
        cursor.limit = limit;
        for (piece, parts) in pieces {
            cursor.seek(piece);
            while !cursor.is_done() {
                let outcome = cursor.read(
                    #[inline(always)]
                    |record| visitor.visit(record),
                );
                if parts.send((outcome, visitor.take())).is_err() {
                    return;
                }
            }
            progress.advance(piece.len());
        }
    }

    /// Looks for the first sound record after `end`. Only such a record can show that a fault near
    /// the end of a range is damage.
    fn find_record_after(&self, end: Lsn, start: Lsn, coverage: &mut WalCoverage) {
        let from = coverage
            .extent
            .map_or(start, |extent| extent.end_lsn)
            .max(Lsn(end.0 - end.0 % PAGE_LEN as u64));
        let mut cursor = RecordCursor::new(self);
        for piece in self.pieces(LsnRange { start_lsn: from, ..self.extent() }) {
            cursor.seek(piece);
            while !cursor.is_done() {
                if let Some(run) = cursor.read(|_| ControlFlow::Break(())).run {
                    coverage.note_gap_before(&run, start, self);
                    return;
                }
            }
        }
    }

    /// The bytes that a scan of `range` reads.
    pub fn len_within(&self, range: LsnRange) -> u64 {
        self.segments.iter().map(|segment| segment.extent.within(range).len()).sum()
    }

    /// Splits the range into pieces for the threads. Missing segments become a piece of one page,
    /// so that the cursor reports that page as missing.
    fn pieces(&self, range: LsnRange) -> impl Iterator<Item = LsnRange> + Send {
        let followers = self.segments.iter().skip(1).map(Some).chain([None]);
        let of_segment = move |(segment, next): (&WalSegment, Option<&WalSegment>)| {
            let LsnRange { start_lsn: Lsn(start), end_lsn: Lsn(end) } = segment.extent;
            let hole = next.map(|next| LsnRange {
                start_lsn: Lsn(start + self.writer.segment_len),
                end_lsn: next.extent.start_lsn,
            });
            let hole = hole.map(|hole| hole.within(range)).map(|hole| LsnRange {
                end_lsn: hole.end_lsn.min(Lsn(hole.start_lsn.0.saturating_add(PAGE_LEN as u64))),
                ..hole
            });
            let is_wanted = segment.extent.within(range).len() > 0;
            // A compressed file can only be read from its start.
            let is_plain = is_wanted && segment.file.stored_len() == Some(self.writer.segment_len);
            let len = if is_plain { PIECE_LEN } else { self.writer.segment_len };
            let piece = move |at: u64| {
                LsnRange { start_lsn: Lsn(at), end_lsn: Lsn(end.min(at + len)) }.within(range)
            };
            (start..end).step_by(len as usize).map(piece).chain(hole)
        };
        self.segments.iter().zip(followers).flat_map(of_segment).filter(|piece| piece.len() > 0)
    }

    /// Passes the wanted records to `consume` in order. It suits work that needs few of the
    /// records, because all cores look for them but only one consumes them.
    pub fn each_in_order<E>(
        &self,
        range: LsnRange,
        coverage: &mut WalCoverage,
        progress: &dyn Progress,
        is_wanted: impl Fn(&WalRecord) -> bool + Sync,
        mut consume: impl FnMut(&WalRecord) -> ControlFlow<E>,
    ) -> ControlFlow<E> {
        let copier = || RecordCopier { is_wanted: &is_wanted, copies: RecordCopies::default() };
        self.scan(range, coverage, progress, copier, |scanned| match scanned {
            Scanned::Batch(copies) => copies.each(self.writer.dialect, &mut consume),
            Scanned::Gap(_) => ControlFlow::Continue(()),
        })
    }
}

struct RecordCopier<F> {
    is_wanted: F,
    copies: RecordCopies,
}

impl<F: Fn(&WalRecord) -> bool> RecordVisitor for RecordCopier<F> {
    type Batch = RecordCopies;

    #[inline(always)]
    fn visit(&mut self, record: &WalRecord) -> ControlFlow<()> {
        if (self.is_wanted)(record) {
            self.copies.push(record);
        }
        Self::until_full(self.copies.0.len())
    }

    fn take(&mut self) -> RecordCopies {
        std::mem::take(&mut self.copies)
    }
}
