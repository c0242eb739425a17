//! Summaries of ranges of blocks for the browser's map, from one sampled page or from every page.

use std::ops::Range;

use super::{inspect::InspectedFork, scan};
use crate::{
    access::{
        AccessMethod, IndexMethod, SpaceReader,
        shared::{
            page_kind::{ForkFormat, PageKind},
            space::{PageUsage, Space},
        },
    },
    base::{
        progress::{Cancelled, Progress},
        types::{BlockNumber, Fork, Lsn},
    },
    cluster::{Block, Faults, PageReader},
    format::page::{BLOCK_SIZE, Page},
};

/// What a range of blocks holds.
#[derive(Clone, Default)]
pub struct BlockSummary {
    pub blocks: Range<BlockNumber>,
    /// Whether the figures come from only one of the pages.
    pub is_sample: bool,
    pub space: Space,
    /// Each kind of page that was found, with the number of such pages.
    pub kinds: Vec<(PageKind, u32)>,
    /// The latest LSN of a sound page. Zero if no page was ever written to the WAL.
    pub newest: Lsn,
    pub first_damaged: Option<BlockNumber>,
}

/// Summarizes ranges of blocks of one fork.
pub struct Survey<'a> {
    target: &'a InspectedFork<'a>,
    format: ForkFormat,
}

impl<'a> Survey<'a> {
    /// A survey of the fork that `target` names.
    pub fn new(target: &'a InspectedFork<'a>) -> Self {
        Self { target, format: ForkFormat::of(&target.files) }
    }

    /// A summary of `blocks` from the page in their middle.
    pub fn sample(&self, blocks: Range<BlockNumber>) -> BlockSummary {
        let middle = blocks.start.midpoint(blocks.end);
        let summary = self.read(middle..middle + 1, &()).expect("nothing can cancel it");
        BlockSummary { is_sample: blocks.len() > 1, blocks, ..summary }
    }

    /// A summary of `blocks` from all their pages.
    pub fn read(
        &self,
        blocks: Range<BlockNumber>,
        progress: &dyn Progress,
    ) -> Result<BlockSummary, Cancelled> {
        let InspectedFork { files, read_as, .. } = self.target;
        let engine = self.format.engine.filter(|_| matches!(read_as, Fork::Main | Fork::Init));
        let method = engine.map(AccessMethod::of);
        let mut table =
            method.and_then(AccessMethod::table).map(|method| method.space_reader(files));
        let mut pages = PageReader::new(files, blocks.clone());
        let mut summary = BlockSummary { blocks: blocks.clone(), ..BlockSummary::default() };
        let mut next = blocks.start;
        let present = files.runs(blocks.clone(), scan::RUN_BLOCKS);
        for run in present.chain(std::iter::once(blocks.end..blocks.end)) {
            // A missing segment is damage only in a data directory. A user who passes single files
            // may have left it out on purpose.
            summary.add_absent(next..run.start, files.relation.trust().has_data_directory());
            next = run.end;
            progress.check_cancelled()?;
            progress.advance((run.len() * BLOCK_SIZE) as u64);
            for block in run {
                let faults = &mut Faults::new(files);
                let read = pages.read(block, faults);
                if let Some(page) = read.page() {
                    summary.add_kind(self.format.kind_of(&page, *read_as, block, faults));
                }
                let space = match read {
                    Block::Sound(page) => {
                        summary.newest = summary.newest.max(page.header.pd_lsn);
                        self.space(
                            method.and_then(AccessMethod::index),
                            table.as_deref_mut(),
                            block,
                            &page,
                            faults,
                        )
                    }
                    Block::New(_) if files.relation.staleness().is_none() => {
                        Some(PageUsage::new_page().usage.space)
                    }
                    _ => None,
                };
                summary.space += space.unwrap_or(PageUsage::unknown().usage.space);
                if !faults.findings.is_empty() {
                    summary.first_damaged.get_or_insert(block);
                }
            }
        }
        Ok(summary)
    }

    fn space(
        &self,
        index: Option<&dyn IndexMethod>,
        table: Option<&mut (dyn SpaceReader + '_)>,
        block: BlockNumber,
        page: &Page,
        faults: &mut Faults,
    ) -> Option<Space> {
        match (table, index) {
            (Some(table), _) => Some(table.account(block, page, faults)?.usage.space),
            (None, Some(method)) => {
                let index = method.measured(&self.target.files, false);
                Some(method.counter().add_page(&index, block, page, faults)?.0.space)
            }
            (None, None) if self.target.read_as == Fork::Main => None,
            (None, None) => Some(Space { structure: BLOCK_SIZE as u64, ..Space::default() }),
        }
    }
}

impl BlockSummary {
    fn add_kind(&mut self, kind: PageKind) {
        match self.kinds.iter_mut().find(|(known, _)| *known == kind) {
            Some((_, count)) => *count += 1,
            None => self.kinds.push((kind, 1)),
        }
    }

    /// Adds blocks that no file holds.
    fn add_absent(&mut self, blocks: Range<BlockNumber>, is_damage: bool) {
        self.space.unknown += (blocks.len() * BLOCK_SIZE) as u64;
        if is_damage && !blocks.is_empty() {
            self.first_damaged.get_or_insert(blocks.start);
        }
    }
}
