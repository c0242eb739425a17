//! `wal dump`. Records are turned into output on every core, so the caller supplies a renderer for
//! each thread.

use std::{ops::ControlFlow, thread, time::Duration};

use super::{RecordFilter, WalScope};
use crate::{
    base::{
        pipeline::SpareBuffers,
        progress::{Cancelled, Progress},
        types::LsnRange,
    },
    format::wal::record::WalRecord,
    wal::{RecordVisitor, Scanned, WalCoverage, WalGap},
};

const FOLLOW_INTERVAL: Duration = Duration::from_millis(250);

/// Turns records into output. Each thread has its own.
pub trait Render {
    /// Appends the output for one record to `out`.
    fn render(&mut self, record: &WalRecord, subject: &WalScope, out: &mut Vec<u8>);
}

/// What a dump passes to its consumer, in the order of the WAL.
pub enum Dumped<'a> {
    /// The rendered output of one or more records.
    Records(&'a [u8]),
    Gap(&'a WalGap),
    /// The end of the WAL was reached, and the dump waits for more.
    Pause,
}

#[derive(Default)]
struct Rendered {
    bytes: Vec<u8>,
    /// Where each record's output ends.
    ends: Vec<usize>,
}

struct Renderer<'a, R> {
    subject: &'a WalScope,
    render: R,
    rendered: Rendered,
    spares: &'a SpareBuffers,
}

impl<R: Render> RecordVisitor for Renderer<'_, R> {
    type Batch = Rendered;

    #[inline(always)]
    fn visit(&mut self, record: &WalRecord) -> ControlFlow<()> {
        let Rendered { bytes, ends } = &mut self.rendered;
        if self.subject.filter.passes(record) {
            self.render.render(record, self.subject, bytes);
            ends.push(bytes.len());
        }
        Self::until_full(bytes.len())
    }

    fn take(&mut self) -> Rendered {
        std::mem::replace(
            &mut self.rendered,
            Rendered { bytes: self.spares.take(), ends: Vec::new() },
        )
    }
}

impl WalScope {
    /// Renders up to `limit` records. With `follow`, it waits for more WAL until the end of the
    /// range or the limit is reached.
    pub fn dump<R: Render, E>(
        &mut self,
        limit: Option<u64>,
        follow: bool,
        render: impl Fn() -> R + Sync,
        mut consume: impl FnMut(Dumped) -> Result<(), E>,
    ) -> Result<(), E> {
        let (limit, mut count) = (limit.unwrap_or(u64::MAX), 0);
        let (mut coverage, mut range) = (WalCoverage::default(), self.range);
        let spares = &SpareBuffers::default();
        let flow = loop {
            let renderer = || Renderer {
                subject: self,
                render: render(),
                rendered: Rendered::default(),
                spares,
            };
            let flow = self.wal.scan(range, &mut coverage, &(), renderer, |scanned| {
                let outcome = match scanned {
                    Scanned::Gap(gap) => consume(Dumped::Gap(gap)),
                    Scanned::Batch(Rendered { mut bytes, mut ends }) => {
                        ends.truncate((limit - count).try_into().unwrap_or(usize::MAX));
                        count += ends.len() as u64;
                        bytes.truncate(ends.last().copied().unwrap_or(0));
                        let outcome = consume(Dumped::Records(&bytes));
                        spares.recycle(bytes);
                        outcome
                    }
                };
                if outcome.is_err() || count == limit {
                    ControlFlow::Break(outcome)
                } else {
                    ControlFlow::Continue(())
                }
            });
            range.start_lsn = coverage.extent.map_or(range.start_lsn, |extent| extent.end_lsn);
            if flow.is_break() || !follow || coverage.is_at_limit || range.len() == 0 {
                break flow;
            }
            consume(Dumped::Pause)?;
            coverage = coverage.resumed();
            self.wait_for_more(range);
        };
        coverage.report(&self.wal, self.range, flow.is_continue());
        if count == 0 {
            self.note_nothing(&coverage, "record");
        }
        flow.break_value().unwrap_or(Ok(()))
    }

    /// Passes the records that pass `filter` to `consume`, in order. It ignores the range and the
    /// filter that were chosen at opening.
    pub fn each(
        &self,
        range: LsnRange,
        filter: &RecordFilter,
        progress: &dyn Progress,
        mut consume: impl FnMut(&WalRecord) -> ControlFlow<()>,
    ) -> Result<(), Cancelled> {
        let mut coverage = WalCoverage::default();
        progress.begin("Reading WAL", self.wal.len_within(range));
        let is_wanted =
            |record: &WalRecord| filter.passes(record) || progress.check_cancelled().is_err();
        let flow = self.wal.each_in_order(range, &mut coverage, progress, is_wanted, |record| {
            if progress.check_cancelled().is_err() {
                ControlFlow::Break(())
            } else {
                consume(record)
            }
        });
        progress.check_cancelled()?;
        coverage.report(&self.wal, range, flow.is_continue());
        Ok(())
    }

    fn wait_for_more(&mut self, range: LsnRange) {
        thread::sleep(FOLLOW_INTERVAL);
        // An archive's folder may be empty for a moment. The next look tries again.
        self.wal.refresh().ok();
        if let Some(names) = self.names.get_mut() {
            names.catch_up(&self.wal, range);
            self.filter.catch_up(names, &self.wal);
        }
    }
}
