//! Adding up a forecast, a page at a time.

use super::{
    habits::{Tail, Updates},
    rewrite::{Outline, Rewrite, RewritePlan, Rewriter},
    vacuum::DeadRows,
};
use crate::{
    access::shared::space::{DeadTuple, DeathCause, PageUsage},
    base::types::{BlockNumber, Xid},
    format::page::{ItemRules, Page},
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
    pub plan: RewritePlan<'a>,
    /// Every xid that a holder has, oldest first.
    pub marks: &'a [Xid],
    pub rewrite_horizon: Option<Xid>,
}

impl Outlook<'_> {
    /// Whether VACUUM FULL would copy it now. The fork's copies only what its own snapshot sees.
    #[inline(always)]
    fn pins(&self, row: &DeadTuple) -> bool {
        let xids =
            row.xmax.zip(self.rewrite_horizon).filter(|_| self.plan.method.copies_recently_dead);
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

    /// Adds what follows from the page's totals. Returns true if its tuples must also be given to
    /// [`Self::add_tuples`], because they are not all like the row before.
    pub fn add_page(
        &mut self,
        block: BlockNumber,
        usage: &PageUsage,
        departed: &[DeadTuple],
    ) -> bool {
        let Outlook { plan, marks, .. } = self.outlook;
        let (is_uniform, usage, space) = (usage.is_uniform, &usage.usage, usage.usage.space);

        self.dead.add(departed, plan.method.page.alignment as usize, block, marks);
        if usage.dead_tuple_count + usage.dead_line_pointers > 0 {
            (self.dead.pages, self.dead.end) = (self.dead.pages + 1, block + 1);
        }
        self.updates.add_departed(departed);
        let is_kept = usage.tuple_count + space.live + space.unknown + space.metapage > 0;
        self.tail.add(block, is_kept, usage.tuple_count + usage.unknown_tuple_count);
        let is_counted = is_uniform
            && !departed.iter().any(|row| self.outlook.pins(row))
            && self.rewriter.add_repeats(usage.tuple_count as u32, space.live);
        !is_counted
    }

    /// Packs the tuples of a page. `outline_of` reads the header of a live one.
    #[inline(always)]
    pub fn add_tuples(
        &mut self,
        page: &Page,
        rules: ItemRules,
        departed: &[DeadTuple],
        outline_of: impl Fn(&[u8], &mut Updates) -> Option<Outline>,
    ) {
        let mut departed = departed.iter();
        let mut next_dead = departed.next();
        for (lp, pointer) in page.line_pointers() {
            if let Some(row) = next_dead.filter(|row| row.lp == lp) {
                next_dead = departed.next();
                if self.outlook.pins(row)
                    && let Some(tuple) = page.normal_item(pointer, rules)
                {
                    self.rewriter.add_pinned(tuple, row.departure != DeathCause::Other);
                }
            } else if let Some(tuple) = page.normal_item(pointer, rules) {
                let outline = outline_of(tuple, &mut self.updates);
                self.rewriter.add_live(tuple, outline);
            }
        }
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
pub fn outline(natts: u16, tuple: &[u8]) -> Option<Outline> {
    Outline::new(u32::from(natts) << 16 | tuple.len() as u32)
}
