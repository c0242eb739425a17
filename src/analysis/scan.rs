//! Scans as folds: each thread folds a run of blocks, and the results merge in block order.

use std::ops::Range;

use rayon::prelude::*;

use crate::{
    base::{
        finding::Findings,
        progress::{Cancelled, Progress},
        types::BlockNumber,
    },
    cluster::{Faults, ForkFiles, split_blocks},
    format::page::BLOCK_SIZE,
    source::ForkSegment,
};

/// 4 MB: long enough to hide the cost of starting a run, short enough to keep every core busy.
pub const RUN_BLOCKS: u32 = 512;

pub trait Fold: Sync {
    type State: Default + Send;

    fn fork(&self) -> &ForkFiles<'_>;

    /// `blocks` lie in one segment.
    fn fold(&self, blocks: Range<BlockNumber>, faults: &mut Faults) -> Self::State;

    fn merge(earlier: &mut Self::State, later: Self::State);
}

struct Partial<F: Fold> {
    state: F::State,
    findings: Findings,
}

impl<F: Fold> Partial<F> {
    fn of(
        fold: &F,
        blocks: Range<BlockNumber>,
        progress: &dyn Progress,
    ) -> Result<Self, Cancelled> {
        progress.check_cancelled()?;
        let mut faults = Faults::new(fold.fork());
        let state = fold.fold(blocks.clone(), &mut faults);
        progress.advance((blocks.len() * BLOCK_SIZE) as u64);
        Ok(Self { state, findings: faults.findings })
    }

    fn followed_by(mut self, later: Self) -> Self {
        F::merge(&mut self.state, later.state);
        self.findings.extend(later.findings);
        self
    }
}

/// Runs every fold over its whole fork, and reports their findings to the journal.
pub fn fold_all<F: Fold>(folds: &[F], progress: &dyn Progress) -> Result<Vec<F::State>, Cancelled> {
    let segments = folds
        .iter()
        .enumerate()
        .flat_map(|(index, fold)| fold.fork().segments.iter().map(move |segment| (index, segment)));
    let position = |index: usize, segment: &ForkSegment| {
        folds[index].fork().relation.storage.source.stream_position(&segment.path)
    };
    let mut segments: Vec<_> =
        segments.map(|(index, segment)| (position(index, segment), index, segment)).collect();
    segments.sort_by_key(|&(position, ..)| position);
    let (seekable, streamed) =
        segments.split_at(segments.partition_point(|(position, ..)| position.is_none()));

    let in_parallel = |&(_, index, segment): &(_, usize, &ForkSegment)| {
        let runs: Vec<_> = split_blocks(segment.blocks.clone(), RUN_BLOCKS).collect();
        let partials = runs
            .into_par_iter()
            .with_max_len(1)
            .map(|run| Partial::of(&folds[index], run, progress));
        let whole = partials.try_reduce_with(|earlier, later| Ok(earlier.followed_by(later)))?;
        Some(whole.map(|whole| (index, segment.blocks.start, whole)))
    };
    // A compressed archive is read once, from front to back, whatever order its files are in.
    let in_turn = |&(_, index, segment): &(_, usize, &ForkSegment)| {
        let partials = split_blocks(segment.blocks.clone(), RUN_BLOCKS)
            .map(|run| Partial::of(&folds[index], run, progress));
        let whole = partials.reduce(|earlier, later| Ok(earlier?.followed_by(later?)))?;
        Some(whole.map(|whole| (index, segment.blocks.start, whole)))
    };
    let mut partials: Vec<_> =
        seekable.par_iter().filter_map(in_parallel).collect::<Result<_, _>>()?;
    for partial in streamed.iter().filter_map(in_turn) {
        partials.push(partial?);
    }
    partials.sort_by_key(|&(index, start, _)| (index, start));

    let mut partials = partials.into_iter().peekable();
    let finish = |(index, fold): (usize, &F)| {
        let own = std::iter::from_fn(|| partials.next_if(|&(owner, ..)| owner == index));
        let whole = own.map(|(.., partial)| partial).reduce(Partial::followed_by)?;
        fold.fork().relation.journal().report_all(whole.findings);
        Some(whole.state)
    };
    Ok(folds.iter().enumerate().map(finish).map(Option::unwrap_or_default).collect())
}
