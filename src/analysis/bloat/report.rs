//! The tree of a report: each table with its partitions and its TOAST table, in order.

use std::collections::HashMap;

use serde::Serialize;

use super::{
    TableRecord,
    plan::{Job, JobId},
};
use crate::{
    analysis::inventory::Description,
    cluster::Kind,
    table::{Space, counters},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum SortKey {
    /// Dead and free bytes, less what fillfactor keeps free
    Wasted,
    /// The wasted share of the size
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

/// The sums over a partitioned table's partitions, which have records of their own.
#[derive(Debug, Serialize)]
pub struct PartitionedRecord {
    #[serde(flatten)]
    pub description: Description,
    pub partitions: usize,
    #[serde(flatten)]
    pub figures: Figures,
}

pub enum Entry {
    Table(Box<TableRecord>),
    Partitioned(Box<PartitionedRecord>),
}

impl Entry {
    pub fn description(&self) -> &Description {
        match self {
            Self::Table(record) => &record.description,
            Self::Partitioned(record) => &record.description,
        }
    }

    pub fn figures(&self) -> Figures {
        match self {
            Self::Table(record) => Figures {
                space: record.space.unwrap_or_default(),
                wasted_len: record.wasted_len.unwrap_or(0),
            },
            Self::Partitioned(record) => record.figures,
        }
    }
}

pub struct Node {
    pub entry: Entry,
    pub children: Vec<Node>,
    /// Over it and all below it.
    pub total: Figures,
}

impl Node {
    pub(super) fn assemble(job: &Job, measured: &mut HashMap<JobId, TableRecord>) -> Self {
        let children: Vec<_> =
            job.children.iter().map(|child| Self::assemble(child, measured)).collect();
        let mut total = Figures::default();
        children.iter().for_each(|child| total += child.total);
        if job.relation.kind == Some(Kind::PartitionedTable) {
            let mut figures = Figures::default();
            children.iter().for_each(|child| figures += child.entry.figures());
            let record = PartitionedRecord {
                description: Description::of(job.relation),
                partitions: children.len(),
                figures,
            };
            return Self { entry: Entry::Partitioned(record.into()), children, total };
        }
        let entry = Entry::Table(
            measured.remove(&job.id()).unwrap_or_else(|| TableRecord::unread(job)).into(),
        );
        total += entry.figures();
        Self { entry, children, total }
    }

    pub(super) fn sort(nodes: &mut [Self], key: SortKey) {
        nodes.sort_by(|a, b| {
            let [first, second] = [a, b].map(|node| node.entry.description());
            let is_toast = |description: &Description| {
                description.kind == Some(Kind::Toast) && description.parent.parent.is_some()
            };
            (is_toast(second), b.rank(key), &first.label).cmp(&(
                is_toast(first),
                a.rank(key),
                &second.label,
            ))
        });
        nodes.iter_mut().for_each(|node| Self::sort(&mut node.children, key));
    }

    fn rank(&self, key: SortKey) -> u64 {
        let Figures { space, wasted_len } = self.total;
        match key {
            SortKey::Wasted => wasted_len,
            SortKey::Percent => (1e9 * wasted_len as f64 / space.total().max(1) as f64) as u64,
            SortKey::Size => space.total(),
            SortKey::Dead => space.dead,
            SortKey::Free => space.free,
            SortKey::Name => 0,
        }
    }

    /// Its own entry, and then those below it.
    pub fn entries(&self) -> Vec<&Entry> {
        std::iter::once(&self.entry).chain(self.children.iter().flat_map(Self::entries)).collect()
    }
}
