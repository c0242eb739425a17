//! The tree of a report: each table with its partitions, its TOAST table and its indexes, in order.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    IndexRecord, TableRecord,
    diagnosis::{self, Blocker, Cause},
    prediction::{self, Horizon, Prediction},
};
use crate::{
    access::shared::space::{HeatMap, Space},
    analysis::{
        inventory::RelationDescription,
        plan::{Job, JobId},
    },
    base::types::counters,
    cluster::Kind,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SortKey {
    /// Dead and free bytes, less what fillfactor keeps free.
    Wasted,
    /// The wasted share of the size.
    Percent,
    Size,
    Dead,
    Free,
    Name,
}

counters! {
    /// The figures that rank a relation, and add up over those that belong together.
    Figures {
        space: Space,
        wasted_len: u64,
    }
}

impl Figures {
    pub fn rank(&self, key: SortKey) -> u64 {
        let Self { space, wasted_len } = *self;
        match key {
            SortKey::Wasted => wasted_len,
            SortKey::Percent => (1e9 * wasted_len as f64 / space.total().max(1) as f64) as u64,
            SortKey::Size => space.total(),
            SortKey::Dead => space.dead,
            SortKey::Free => space.free,
            SortKey::Name => 0,
        }
    }
}

/// The sums over a partitioned table's partitions, which have records of their own.
#[derive(Debug, Serialize, JsonSchema)]
pub struct PartitionedRecord {
    #[serde(flatten)]
    pub description: RelationDescription,
    pub partitions: usize,
    #[serde(flatten)]
    pub figures: Figures,
    pub rebuild_len: Option<u64>,
    pub rebuild_is_estimate: Option<bool>,
}

pub enum Entry {
    Table(Box<TableRecord>),
    Index(Box<IndexRecord>),
    Partitioned(Box<PartitionedRecord>),
}

impl Entry {
    pub fn description(&self) -> &RelationDescription {
        match self {
            Self::Table(record) => &record.description,
            Self::Index(record) => &record.description,
            Self::Partitioned(record) => &record.description,
        }
    }

    /// `None` when no page could be read.
    pub fn wasted_len(&self) -> Option<u64> {
        match self {
            Self::Table(record) => record.wasted_len,
            Self::Index(record) => record.wasted_len,
            Self::Partitioned(record) => Some(record.figures.wasted_len),
        }
    }

    /// `None` when its files could not even be measured.
    pub fn space(&self) -> Option<Space> {
        match self {
            Self::Table(record) => record.space,
            Self::Index(record) => record.space,
            Self::Partitioned(record) => Some(record.figures.space),
        }
    }

    /// `None` when no page could be read.
    pub fn read_space(&self) -> Option<Space> {
        self.wasted_len().and(self.space())
    }

    pub fn figures(&self) -> Figures {
        Figures {
            space: self.space().unwrap_or_default(),
            wasted_len: self.wasted_len().unwrap_or(0),
        }
    }

    /// Unless it was matched with its table, an index shows only the dead entries that scans have marked.
    pub fn may_hide_dead(&self) -> bool {
        matches!(self, Self::Index(record) if record.dead_entry_count.is_none())
    }

    pub fn rebuild_len(&self) -> Option<u64> {
        match self {
            Self::Table(record) => record.prediction.released.rebuild_len,
            Self::Index(record) => record.rebuild_len,
            Self::Partitioned(record) => record.rebuild_len,
        }
    }

    pub fn rebuild_is_estimate(&self) -> bool {
        match self {
            Self::Partitioned(record) => record.rebuild_is_estimate == Some(true),
            _ => !self.rebuild_notes().is_empty(),
        }
    }

    /// Why that is an estimate, or why there is none.
    pub fn rebuild_notes(&self) -> &[&'static str] {
        match self {
            Self::Table(record) => &record.prediction.rebuild_notes,
            Self::Index(record) => &record.rebuild_notes,
            Self::Partitioned(_) => &[],
        }
    }

    pub fn caveats(&self) -> &[String] {
        match self {
            Self::Table(record) => &record.caveats,
            Self::Index(record) => &record.caveats,
            Self::Partitioned(_) => &[],
        }
    }

    pub fn map(&self) -> Option<&HeatMap> {
        match self {
            Self::Table(record) => record.map.as_ref(),
            Self::Index(record) => record.map.as_ref(),
            Self::Partitioned(_) => None,
        }
    }

    fn unread(job: &Job) -> Self {
        if !job.is_index() {
            return Self::Table(TableRecord::unread(job).into());
        }
        let (main, caveat) = job.why_unread();
        Self::Index(IndexRecord::unread(job.relation, main, caveat.into()).into())
    }
}

pub struct Report {
    /// Each table with what belongs to it, worst first.
    pub nodes: Vec<Node>,
    pub is_diagnosed: bool,
    pub blockers: Vec<Blocker>,
    /// Those of no one table.
    pub causes: Vec<Cause>,
}

impl Report {
    /// Its own, and those of some of its tables.
    pub fn causes_of<'a>(&'a self, nodes: &[&'a Node]) -> Vec<&'a Cause> {
        self.causes.iter().chain(nodes.iter().flat_map(|node| node.all_causes())).collect()
    }
}

pub struct Node {
    pub entry: Entry,
    pub children: Vec<Node>,
    /// Over it and all below it.
    pub total: Figures,
    pub causes: Vec<Cause>,
}

impl Node {
    pub(super) fn assemble(
        job: &Job,
        measured: &mut HashMap<JobId, Entry>,
        horizon: Option<&Horizon>,
    ) -> Self {
        let mut children: Vec<_> =
            job.children.iter().map(|child| Self::assemble(child, measured, horizon)).collect();
        let mut total = Figures::default();
        children.iter().for_each(|child| total += child.total);
        if job.relation.kind == Some(Kind::PartitionedTable) {
            let entries = || children.iter().map(|child| &child.entry);
            let rebuild_len = horizon.and(entries().map(Entry::rebuild_len).sum());
            let record = PartitionedRecord {
                description: RelationDescription::of(job.relation),
                partitions: children.len(),
                figures: entries().fold(Figures::default(), |sum, entry| sum + entry.figures()),
                rebuild_len,
                rebuild_is_estimate: rebuild_len.map(|_| entries().any(Entry::rebuild_is_estimate)),
            };
            return Self {
                entry: Entry::Partitioned(record.into()),
                children,
                total,
                causes: Vec::new(),
            };
        }
        let mut entry = measured.remove(&job.id()).unwrap_or_else(|| Entry::unread(job));
        total += entry.figures();
        let causes = match (&mut entry, horizon) {
            (Entry::Table(record), Some(horizon)) => {
                record.prediction = Prediction::of(record, job, horizon);
                prediction::join(record, job, &mut children);
                // A TOAST table is diagnosed with its table.
                let toast =
                    children.iter_mut().filter(|child| matches!(child.entry, Entry::Table(_)));
                toast.for_each(|toast| toast.causes.clear());
                diagnosis::of_table(job.relation, record, &children, horizon)
            }
            (Entry::Index(record), _) => Vec::from_iter(diagnosis::of_index(job.relation, record)),
            _ => Vec::new(),
        };
        let mut node = Self { entry, children, total, causes };
        if let Some(reason) = horizon
            .and_then(|horizon| node.risk(job, horizon))
            .filter(|_| !node.all_causes().is_empty())
        {
            job.relation
                .journal()
                .note(format!("No remedy is advised for {}: {reason}.", job.relation.label()));
            node.clear_causes();
        }
        node
    }

    /// Why VACUUM or REINDEX could destroy rows, or the evidence of which rows are missing.
    fn risk(&self, job: &Job, horizon: &Horizon) -> Option<&'static str> {
        let is_unsafe =
            |entry: &&Entry| matches!(entry, Entry::Table(record) if record.is_unsafe_to_vacuum);
        if self.entries().iter().any(is_unsafe) {
            Some("it is damaged or has rows of unknown state, and VACUUM could destroy rows")
        } else if job.relation.logs.transactions.has_zeroed_outcomes() {
            Some("pg_xact is damaged, and VACUUM would remove committed rows")
        } else {
            let is_damaged = horizon.damaged_databases.contains(&job.relation.database_oid);
            is_damaged.then_some("the catalogs of its database are damaged")
        }
    }

    fn clear_causes(&mut self) {
        self.causes.clear();
        self.children.iter_mut().for_each(Self::clear_causes);
    }

    fn all_causes(&self) -> Vec<&Cause> {
        self.causes.iter().chain(self.children.iter().flat_map(Self::all_causes)).collect()
    }

    /// A system catalog is left out of a report for people unless it wastes a megabyte.
    pub fn is_notable(&self) -> bool {
        !self.entry.description().is_system
            || self.total.wasted_len >= 1 << 20
            || !self.causes.is_empty()
    }

    pub(super) fn sort(nodes: &mut [Self], key: SortKey) {
        nodes.sort_by(|a, b| {
            let [first, second] = [a, b].map(|node| node.entry.description());
            let is_toast = |description: &RelationDescription| {
                description.kind == Some(Kind::Toast) && description.parent.parent.is_some()
            };
            (is_toast(second), b.total.rank(key), &first.label).cmp(&(
                is_toast(first),
                a.total.rank(key),
                &second.label,
            ))
        });
        nodes.iter_mut().for_each(|node| Self::sort(&mut node.children, key));
    }

    /// Its own entry, and then those below it.
    pub fn entries(&self) -> Vec<&Entry> {
        std::iter::once(&self.entry).chain(self.children.iter().flat_map(Self::entries)).collect()
    }
}
