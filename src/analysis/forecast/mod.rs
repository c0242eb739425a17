//! What VACUUM and VACUUM FULL would make of a table, by simulation during its scan.

mod habits;
mod packer;
mod rewrite;
mod shape;
mod toaster;
mod vacuum;

pub use habits::Updates;
pub use rewrite::Plan;
pub use vacuum::{Layer, truncated};

use self::{
    habits::Tail,
    rewrite::{Outline, Rewrite, Rewriter},
    vacuum::DeadRows,
};
use crate::{
    base::types::{BlockNumber, Xid},
    cluster::Engine,
    format::{decode::Reader, heap, heap::Infomask, page::Page, zheap, zheap::tuple::ZInfomask},
    table::{Departed, Departure, PageUsage},
};

#[derive(Clone, Debug)]
pub struct Forecast {
    pub rewrite: Rewrite,
    pub dead: DeadRows,
    pub tail: Tail,
    pub updates: Updates,
}

impl Forecast {
    pub fn append(&mut self, later: &Self) {
        self.rewrite.append(&later.rewrite);
        self.dead.append(&later.dead);
        self.tail.append(&later.tail);
        self.updates += later.updates;
    }
}

/// What holds for one table.
pub struct Outlook<'a> {
    pub plan: Plan<'a>,
    /// Every xid that a holder has, oldest first.
    pub marks: &'a [Xid],
    pub rewrite_horizon: Option<Xid>,
}

impl Outlook<'_> {
    /// Whether VACUUM FULL would copy it now. The fork's copies only what its own snapshot sees.
    #[inline(always)]
    fn pins(&self, row: &Departed) -> bool {
        let xids = row.xmax.zip(self.rewrite_horizon).filter(|_| self.plan.engine != Engine::Zheap);
        xids.is_some_and(|(xmax, horizon)| !xmax.precedes(horizon))
    }
}

/// One thread's, for one run of blocks.
pub struct Forecaster<'a> {
    outlook: &'a Outlook<'a>,
    rewriter: Rewriter<'a>,
    dead: DeadRows,
    tail: Tail,
    updates: Updates,
    unknown_pages: u64,
}

impl<'a> Forecaster<'a> {
    pub fn new(outlook: &'a Outlook<'a>) -> Self {
        let (dead, tail, updates) = Default::default();
        Self {
            outlook,
            rewriter: Rewriter::new(&outlook.plan),
            dead,
            tail,
            updates,
            unknown_pages: 0,
        }
    }

    pub fn add(
        &mut self,
        block: BlockNumber,
        page: &Page,
        usage: &PageUsage,
        departed: &[Departed],
    ) {
        let Outlook { plan, marks, .. } = self.outlook;
        let (is_uniform, usage, space) = (usage.is_uniform, &usage.usage, usage.usage.space);
        let rules = match plan.engine {
            Engine::Zheap => zheap::tuple::ITEM_RULES,
            _ => heap::ITEM_RULES,
        };
        self.dead.add(departed, rules.alignment, block, marks);
        if usage.dead_tuple_count + usage.dead_line_pointers > 0 {
            (self.dead.pages, self.dead.end) = (self.dead.pages + 1, block + 1);
        }
        self.updates.add_departed(departed);
        let is_kept = usage.tuple_count + space.live + space.unknown + space.metapage > 0;
        self.tail.add(block, is_kept, usage.tuple_count + usage.unknown_tuple_count);
        let is_counted = is_uniform
            && !departed.iter().any(|row| self.outlook.pins(row))
            && self.rewriter.add_repeats(usage.tuple_count as u32, space.live);
        match plan.engine {
            _ if is_counted => {}
            Engine::Zheap if space.slots == 0 => {}
            Engine::Zheap => self.add_tuples::<true>(page, departed),
            _ => self.add_tuples::<false>(page, departed),
        }
    }

    #[inline(never)]
    fn add_tuples<const IS_ZHEAP: bool>(&mut self, page: &Page, departed: &[Departed]) {
        let rules = if IS_ZHEAP { zheap::tuple::ITEM_RULES } else { heap::ITEM_RULES };
        let mut departed = departed.iter();
        let mut next_dead = departed.next();
        for (lp, pointer) in page.line_pointers() {
            if let Some(row) = next_dead.filter(|row| row.lp == lp) {
                next_dead = departed.next();
                if self.outlook.pins(row)
                    && let Some(tuple) = page.normal_item(pointer, rules)
                {
                    self.rewriter.add_pinned(tuple, row.departure != Departure::Other);
                }
            } else if let Some(tuple) = page.normal_item(pointer, rules) {
                let outline =
                    if IS_ZHEAP { zheap_outline(tuple) } else { self.look_at_heap_header(tuple) };
                self.rewriter.add_live(tuple, outline);
            }
        }
    }

    #[inline(always)]
    fn look_at_heap_header(&mut self, tuple: &[u8]) -> Option<Outline> {
        let header = heap::TupleHeader::of(tuple)?;
        // A rewrite freezes its rows, and forgets which were HOT.
        if header.t_infomask & (Infomask::HEAP_UPDATED | Infomask::HEAP_XMIN_INVALID)
            == Infomask::HEAP_UPDATED
        {
            let is_hot = header.is_heap_only();
            self.updates.hot_rows += u64::from(is_hot);
            self.updates.cold_rows += u64::from(!is_hot);
            self.updates.cold_len += if is_hot { 0 } else { tuple.len() as u64 };
        }
        let varies =
            header.t_infomask.intersects(Infomask::HEAP_HASNULL | Infomask::HEAP_HASEXTERNAL);
        outline(header.natts(), tuple).filter(|_| !varies)
    }

    pub fn add_empty(&mut self, block: BlockNumber) {
        self.tail.add(block, false, 0);
    }

    pub fn add_unknown(&mut self, block: BlockNumber) {
        self.tail.add(block, true, 0);
        self.unknown_pages += 1;
    }

    pub fn finish(self) -> Forecast {
        let mut rewrite = self.rewriter.finish();
        rewrite.add_unknown_pages(self.unknown_pages);
        Forecast { rewrite, dead: self.dead, tail: self.tail, updates: self.updates }
    }
}

#[inline(always)]
fn outline(natts: u16, tuple: &[u8]) -> Option<Outline> {
    Outline::new(u32::from(natts) << 16 | tuple.len() as u32)
}

#[inline(always)]
fn zheap_outline(tuple: &[u8]) -> Option<Outline> {
    let header = zheap::tuple::TupleHeader::read(&mut Reader::new(tuple)).ok()?;
    let varies =
        header.t_infomask.intersects(ZInfomask::ZHEAP_HASNULL | ZInfomask::ZHEAP_HASEXTERNAL);
    outline(header.natts(), tuple).filter(|_| !varies)
}
