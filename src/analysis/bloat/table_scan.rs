//! The single pass over a table's pages.

use std::ops::Range;

use crate::{
    access::{
        TableFigures, TableMethod,
        shared::{
            forecast::{Forecast, ForecastSettings, Forecaster},
            space::{HeatMap, LiveRows, PageUsage, RowBitStore, RowSet, Space, Usage},
        },
    },
    analysis::{plan::RelationJob, scan::Fold},
    base::types::{BlockNumber, counters},
    cluster::{Block, Faults, ForkFiles, Gaps, MapCursor, PageReader},
    format::{
        fsm,
        page::{BLOCK_SIZE, reserved_by},
    },
};

const FULLNESS_STEPS: usize = 10;

counters! {
    /// The free space map compared with the pages. Sizes are in bytes, rounded to the map's steps
    /// of 32.
    FsmError {
        /// The free space that the map records.
        recorded: u64,
        /// The free space that the pages have.
        actual: u64,
        /// Free space that the map lacks, so that inserts do not find it.
        understated: u64,
        /// Space that the map records, but that is not free.
        overstated: u64,
        wrong_pages: u64,
    }
}

counters! {
    /// How many pages have each bit set in the visibility map.
    VisibleCounts {
        all_visible: u64,
        all_frozen: u64,
    }
}

counters! {
    /// The pages of a table, by what the scan found.
    PageCounts {
        read: u64,
        /// Pages that are all zeros.
        new: u64,
        /// Pages that have no line pointer in use.
        empty: u64,
        /// Pages that are damaged or unreadable.
        skipped: u64,
    }
}

/// What the scan has counted on some consecutive blocks of a table.
#[derive(Default)]
pub struct TableTotals {
    pub usage: Usage,
    pub figures: TableFigures,
    pub pages: PageCounts,
    /// The number of pages that are 0-10% full, 10-20% full, and so on.
    pub pages_by_fullness: [u64; FULLNESS_STEPS],
    pub free_in_empty_pages: u64,
    /// The bytes of all-zero pages whose rows are probably still in the server's memory.
    pub unflushed_len: u64,
    /// The free space that the fillfactor reserves on pages that are not empty.
    pub reserved_len: u64,
    /// One past the last block that is not empty.
    pub occupied_blocks: BlockNumber,
    pub fsm: FsmError,
    pub visible: VisibleCounts,
    pub heat: Option<HeatMap>,
    /// Empty unless the scan was given a store for the bitmaps.
    pub rows: LiveRows,
    pub forecast: Option<Forecast>,
    pub gaps: Gaps,
}

/// The scan of one table, as a [`Fold`].
pub struct TableScan<'a> {
    pub job: &'a RelationJob<'a>,
    pub main: &'a ForkFiles<'a>,
    pub method: &'static dyn TableMethod,
    with_map: bool,
    store: Option<&'a RowBitStore>,
    /// The inputs of the forecast. `None` for a quick report.
    pub settings: Option<ForecastSettings<'a>>,
}

impl<'a> TableScan<'a> {
    /// `None` unless the job is a table that can be read. With a `store`, the scan also records
    /// which rows are live.
    pub fn new(
        job: &'a RelationJob<'a>,
        with_map: bool,
        store: Option<&'a RowBitStore>,
    ) -> Option<Self> {
        let (main, method) = job.table()?;
        Some(Self { job, main, method, with_map, store, settings: None })
    }
}

impl Fold for TableScan<'_> {
    type State = TableTotals;

    fn fork(&self) -> &ForkFiles<'_> {
        self.main
    }

    fn fold(&self, blocks: Range<BlockNumber>, faults: &mut Faults) -> TableTotals {
        let relation = self.job.relation;
        let mut table = self.method.space_reader(self.main);
        let mut pages = PageReader::new(self.main, blocks.clone());
        let (mut fsm, mut vm) =
            (MapCursor::new(self.job.fsm.as_ref()), MapCursor::new(self.job.vm.as_ref()));
        let reserve = reserved_by(relation.fillfactor) as u64;
        let mut totals = TableTotals {
            heat: self.with_map.then(|| HeatMap::for_blocks(self.main.block_count())),
            gaps: Gaps::new(relation),
            ..TableTotals::default()
        };

        let mut live_rows = Vec::with_capacity(if self.store.is_some() { blocks.len() } else { 0 });
        let mut forecaster = self.settings.as_ref().map(Forecaster::new);
        for block in blocks.clone() {
            let read = pages.read(block, faults);
            totals.gaps.see(block, read);
            let (accounted, rows) = match read {
                Block::Sound(page) => (table.account(block, &page, faults), table.live_rows()),
                // The page is zeros in the file, but probably has rows in the server's memory.
                Block::New(_) if relation.staleness().is_some() => {
                    totals.pages.new += 1;
                    totals.unflushed_len += BLOCK_SIZE as u64;
                    (Some(PageUsage::unknown()), &RowSet::ANY)
                }
                Block::New(_) => {
                    totals.pages.new += 1;
                    (Some(PageUsage::new_page()), &RowSet::NONE)
                }
                Block::Damaged(_) | Block::Unreadable => (None, &RowSet::ANY),
            };
            if self.store.is_some() {
                live_rows.push(if accounted.is_some() { *rows } else { RowSet::ANY });
            }
            match (&mut forecaster, read, &accounted) {
                (None, ..) => {}
                (Some(forecaster), Block::Sound(page), Some(usage)) => {
                    let dead = table.dead_tuples(block, &page);
                    if forecaster.add_page(block, usage, dead) {
                        self.method.forecast_tuples(forecaster, &page, &usage.usage.space, dead);
                    }
                }
                (Some(forecaster), _, Some(usage)) if usage.is_empty => forecaster.add_empty(block),
                (Some(forecaster), ..) => forecaster.add_unknown(block),
            }
            match accounted {
                Some(page) => totals.add(block, &page, reserve, fsm.recorded_free(block)),
                None => totals.skip(block),
            }
            let visibility = vm.visibility(block);
            totals.visible += VisibleCounts {
                all_visible: visibility.all_visible.into(),
                all_frozen: visibility.all_frozen.into(),
            };
        }
        let rows = self.store.map(|store| {
            LiveRows::of_run(blocks, &live_rows, store).with_zeroed(totals.gaps.zeroed())
        });
        TableTotals {
            figures: table.into_figures(),
            rows: rows.unwrap_or_default(),
            forecast: forecaster.map(Forecaster::finish),
            ..totals
        }
    }

    fn merge(earlier: &mut TableTotals, later: TableTotals) {
        earlier.usage += later.usage;
        earlier.figures.merge(&later.figures);
        earlier.pages += later.pages;
        earlier
            .pages_by_fullness
            .iter_mut()
            .zip(later.pages_by_fullness)
            .for_each(|(sum, count)| *sum += count);
        earlier.free_in_empty_pages += later.free_in_empty_pages;
        earlier.unflushed_len += later.unflushed_len;
        earlier.reserved_len += later.reserved_len;
        earlier.occupied_blocks = earlier.occupied_blocks.max(later.occupied_blocks);
        earlier.rows.append(later.rows);
        earlier.gaps.append(later.gaps);
        if let Some((forecast, later)) = earlier.forecast.as_mut().zip(later.forecast) {
            forecast.append(&later);
        }
        earlier.fsm += later.fsm;
        earlier.visible += later.visible;
        if let Some((heat, later)) = earlier.heat.as_mut().zip(later.heat) {
            heat.append(later);
        }
    }
}

impl TableTotals {
    #[inline]
    fn add(&mut self, block: BlockNumber, page: &PageUsage, reserve: u64, recorded_free: u16) {
        let space = page.usage.space;
        self.usage += page.usage;
        self.pages.read += 1;
        let fullness = (BLOCK_SIZE - space.free as usize) * FULLNESS_STEPS / BLOCK_SIZE;
        self.pages_by_fullness[fullness.min(FULLNESS_STEPS - 1)] += 1;
        if page.is_empty {
            self.pages.empty += 1;
            // That includes the page's holes, which must not count twice.
            self.free_in_empty_pages += space.free;
            self.usage.free_in_holes -= page.usage.free_in_holes;
        } else {
            self.occupied_blocks = block + 1;
            self.reserved_len += reserve.min(space.free);
        }
        let (recorded, actual) =
            (u64::from(recorded_free), u64::from(fsm::rounded(page.usable_free)));
        self.fsm += FsmError {
            recorded,
            actual,
            understated: actual.saturating_sub(recorded),
            overstated: recorded.saturating_sub(actual),
            wrong_pages: (recorded != actual).into(),
        };
        self.add_to_heat_map(block, space);
    }

    fn skip(&mut self, block: BlockNumber) {
        let space = PageUsage::unknown().usage.space;
        self.usage.space += space;
        self.pages.skipped += 1;
        self.occupied_blocks = block + 1;
        self.add_to_heat_map(block, space);
    }

    fn add_to_heat_map(&mut self, block: BlockNumber, space: Space) {
        if let Some(heat) = &mut self.heat {
            heat.add(block, space);
        }
    }
}
