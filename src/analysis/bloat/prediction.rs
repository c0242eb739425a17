//! What each remedy would leave of a table: once nothing holds the horizon, and as things stand.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Entry, Node, TableRecord};
use crate::{
    access::{
        ZHEAP,
        shared::forecast::{Forecast, DeadRowTotals, blocks_after_truncation},
    },
    analysis::plan::Job,
    base::{
        dialect::Dialect,
        types::{BlockNumber, Oid, Xid},
    },
    cluster::{Cluster, Holders, Input, Kind, MapCursor, Relation},
    format::page::BLOCK_SIZE,
};

/// The holders, and their xids in the order that the scans were given.
pub struct Horizon {
    pub holders: Holders,
    pub marks: Vec<Xid>,
    /// Those whose catalogs are damaged. They get no advice.
    pub damaged_databases: Vec<Option<Oid>>,
}

impl Horizon {
    /// Finds out which database each open transaction is in, where that decides something.
    pub(super) fn place_holders(
        &mut self,
        cluster: &Cluster,
        tables: &[(&Relation, &TableRecord)],
        input: &Input,
    ) {
        let evidence =
            || tables.iter().filter_map(|(table, record)| Some((table, record.evidence.as_ref()?)));
        let writers = evidence().flat_map(|(table, evidence)| {
            evidence.open_xids.iter().filter_map(|&xid| Some((xid, table.database_oid?)))
        });
        let pins_rows = |xid| {
            evidence().any(|(_, evidence)| {
                evidence.forecast.dead.pinned_by(Some(xid), &self.marks).len > 0
            })
        };
        self.holders.place(cluster, writers, pins_rows, input);
    }
}

/// What a table's scan leaves for its prediction and its diagnosis.
#[derive(Debug)]
pub struct Evidence {
    pub forecast: Forecast,
    /// `None` if its columns are unknown.
    pub best_order: Option<Vec<String>>,
    pub open_xids: Vec<Xid>,
    pub uncommitted_rows: u64,
}

#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct Remedies {
    /// The dead rows that VACUUM removes, with their padding.
    pub vacuum_freed_len: Option<u64>,
    /// The size after VACUUM, and after VACUUM FULL.
    pub vacuum_len: Option<u64>,
    pub rebuild_len: Option<u64>,
}

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Now {
    pub horizon: Option<Xid>,
    pub pinned_len: u64,
    #[serde(flatten)]
    pub remedies: Remedies,
}

/// All null in a quick report.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Prediction {
    #[serde(flatten)]
    pub released: Remedies,
    pub rebuild_is_estimate: Option<bool>,
    pub rebuild_notes: Vec<&'static str>,
    /// The new table, TOAST table and indexes, which exist beside the old for a while.
    pub rebuild_spare_len: Option<u64>,
    pub now: Option<Now>,
    pub as_zheap_len: Option<u64>,
}

const GUESSED_COMPRESSION: &str = "the server will try again to compress some of its values";

impl Prediction {
    pub(super) fn of(
        record: &TableRecord,
        job: &Job,
        Horizon { holders, marks, .. }: &Horizon,
    ) -> Self {
        let (Some(evidence), Some(main)) = (&record.evidence, &job.main) else {
            return Self::default();
        };
        let Forecast { rewrite, dead, .. } = &evidence.forecast;
        let horizon = holders.vacuum_horizon(job.relation);
        let pinned = dead.pinned_by(horizon, marks);
        let remedies = |pinned: DeadRowTotals, rebuild_len| {
            let cut = main.block_count() - blocks_after_vacuum(job, &evidence.forecast, pinned);
            Remedies {
                vacuum_freed_len: Some(dead.all().aligned_len - pinned.aligned_len),
                vacuum_len: Some(main.len.saturating_sub(u64::from(cut) * BLOCK_SIZE as u64)),
                rebuild_len: Some(rebuild_len),
            }
        };
        let has_columns = evidence.best_order.is_some();
        let doubts = [
            (
                !has_columns && main.len > 0,
                "its columns are unknown, and so are any that were dropped or added",
            ),
            (rewrite.guesses_compression, GUESSED_COMPRESSION),
            (!record.exact || rewrite.has_malformed_rows, "what could not be read counts as live"),
            (
                evidence.uncommitted_rows > 0,
                "some of its rows are being changed, and both versions count",
            ),
        ];
        let rebuild_notes: Vec<_> =
            doubts.iter().filter(|doubt| doubt.0).map(|doubt| doubt.1).collect();
        let held_len = rewrite.held.as_ref().unwrap_or(&rewrite.table).len();
        Self {
            released: remedies(DeadRowTotals::default(), rewrite.table.len()),
            rebuild_is_estimate: Some(!rebuild_notes.is_empty()),
            rebuild_notes,
            rebuild_spare_len: None,
            now: Some(Now {
                horizon,
                pinned_len: pinned.len,
                remedies: remedies(pinned, held_len),
            }),
            as_zheap_len: (has_columns
                && job.engine.is_some_and(|engine| engine != ZHEAP.engine()))
            .then(|| rewrite.as_zheap.len()),
        }
    }

    /// A table's rewrite fills its TOAST table anew, with the values that its rows then need there.
    fn follow(&mut self, table: &Forecast, doubts: &[&'static str]) {
        let (len, own) = (table.rewrite.toast.len(), self.released.rebuild_len.unwrap_or(0));
        self.released.rebuild_len = Some(len);
        if let Some(Now { remedies, .. }) = &mut self.now {
            let mut with_pinned = table.rewrite.toast.clone();
            with_pinned.append(&table.rewrite.pinned_toast);
            // A value that versions share is copied once, which only its own chunks show.
            let by_chunks = remedies
                .rebuild_len
                .filter(|_| table.rewrite.shares_values)
                .map(|held| (len + held).saturating_sub(own));
            remedies.rebuild_len = Some(with_pinned.len().min(by_chunks.unwrap_or(u64::MAX)));
        }
        self.rebuild_notes = doubts.into();
        self.rebuild_is_estimate = Some(!doubts.is_empty());
    }
}

/// Completes a table's prediction, and its TOAST table's, from each other.
pub(super) fn join(table: &mut TableRecord, job: &Job, children: &mut [Node]) {
    let evidence = table.evidence.as_ref().filter(|evidence| evidence.best_order.is_some());
    for child in children.iter_mut() {
        if let (Entry::Table(toast), Some(evidence)) = (&mut child.entry, evidence)
            && toast.evidence.is_some()
        {
            toast.prediction.follow(&evidence.forecast, &table.prediction.rebuild_notes);
        }
    }
    let is_stored = |kind| matches!(kind, Some(Kind::Index | Kind::Toast));
    let stored = job.relation.children.iter().filter(|child| is_stored(child.kind)).count();
    // An index whose size is not predicted counts as it is.
    let lens = children
        .iter()
        .flat_map(Node::entries)
        .map(|entry| entry.rebuild_len().or(entry.space().map(|space| space.total())));
    let spare_len = lens.chain([table.prediction.released.rebuild_len]).sum::<Option<u64>>();
    table.prediction.rebuild_spare_len = spare_len.filter(|_| stored == children.len());
}

fn blocks_after_vacuum(job: &Job, forecast: &Forecast, pinned: DeadRowTotals) -> BlockNumber {
    let (table, blocks) = (job.relation, job.main.as_ref().map_or(0, |main| main.block_count()));
    // With dead rows on under 2% of the pages, it leaves their line pointers for the next time.
    let bypasses_indexes = table.storage.dialect.is_some_and(Dialect::vacuum_may_bypass_indexes)
        && table.has_index()
        && forecast.dead.pages < u64::from(blocks / 50);
    let dead_end = if bypasses_indexes { forecast.dead.end } else { pinned.end };
    let mut vm = MapCursor::new(job.vm.as_ref());
    match table.options.vacuum_truncate {
        true => blocks_after_truncation(blocks, forecast.tail.live_end.max(dead_end), |block| {
            vm.visibility(block).all_visible
        }),
        false => blocks,
    }
}
