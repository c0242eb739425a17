//! The report as a tree: each table with its partitions, its TOAST table and its indexes.

use std::collections::HashMap;

use super::{
    diagnosis::{self, Blocker, Cause},
    entry::{BloatEntry, PartitionedRecord, WasteFigures},
    horizon::Horizon,
    options::SortKey,
    prediction::Prediction,
    table_record::TableRecord,
};
use crate::{
    analysis::{
        inventory::RelationDescription,
        plan::{JobId, RelationJob},
    },
    base::sort::Sort,
    cluster::RelationKind,
};

/// The result of `bloat`.
pub struct BloatReport {
    /// The top-level relations, in the order of the sort key.
    pub nodes: Vec<BloatNode>,
    /// False for a quick report.
    pub is_diagnosed: bool,
    pub blockers: Vec<Blocker>,
    /// The causes that belong to no single relation.
    pub causes: Vec<Cause>,
}

impl BloatReport {
    /// The report's own causes, followed by those of `nodes` and their descendants.
    pub fn causes_of<'a>(&'a self, nodes: &[&'a BloatNode]) -> Vec<&'a Cause> {
        self.causes.iter().chain(nodes.iter().flat_map(|node| node.all_causes())).collect()
    }
}

/// A relation in the report, with its partitions, its TOAST table and its indexes as children.
pub struct BloatNode {
    pub entry: BloatEntry,
    pub children: Vec<BloatNode>,
    /// The sum over this relation and all its descendants.
    pub total: WasteFigures,
    pub causes: Vec<Cause>,
}

impl BloatNode {
    /// Builds the tree for `job` from the records in `measured`, and adds the predictions and the
    /// causes. `horizon` is `None` for a quick report.
    pub(super) fn assemble(
        job: &RelationJob,
        measured: &mut HashMap<JobId, BloatEntry>,
        horizon: Option<&Horizon>,
    ) -> Self {
        let mut children: Vec<_> =
            job.children.iter().map(|child| Self::assemble(child, measured, horizon)).collect();
        let mut total = WasteFigures::default();
        children.iter().for_each(|child| total += child.total);
        if job.relation.kind == Some(RelationKind::PartitionedTable) {
            let entries = || children.iter().map(|child| &child.entry);
            let rebuild_len = horizon.and(entries().map(BloatEntry::rebuild_len).sum());
            let record = PartitionedRecord {
                description: RelationDescription::of(job.relation),
                partitions: children.len(),
                figures: entries()
                    .fold(WasteFigures::default(), |sum, entry| sum + entry.figures()),
                rebuild_len,
                rebuild_is_estimate: rebuild_len
                    .map(|_| entries().any(BloatEntry::rebuild_is_estimate)),
            };
            return Self {
                entry: BloatEntry::Partitioned(record.into()),
                children,
                total,
                causes: Vec::new(),
            };
        }
        let mut entry = measured.remove(&job.id()).unwrap_or_else(|| BloatEntry::unread(job));
        total += entry.figures();
        let causes = match (&mut entry, horizon) {
            (BloatEntry::Table(record), Some(horizon)) => {
                record.prediction =
                    Prediction::of(record.evidence.as_deref(), record.exact, job, horizon);
                complete_prediction(record, job, &mut children);
                // A TOAST table is diagnosed with its table.
                let toast =
                    children.iter_mut().filter(|child| matches!(child.entry, BloatEntry::Table(_)));
                toast.for_each(|toast| toast.causes.clear());
                let toast = children.iter().find_map(|child| match &child.entry {
                    BloatEntry::Table(toast) => Some(&**toast),
                    _ => None,
                });
                diagnosis::of_table(job.relation, record, toast, horizon)
            }
            (BloatEntry::Index(record), _) => {
                Vec::from_iter(diagnosis::of_index(job.relation, record))
            }
            _ => Vec::new(),
        };
        let mut node = Self { entry, children, total, causes };
        if let Some(reason) = horizon
            .and_then(|horizon| node.reason_for_no_advice(job, horizon))
            .filter(|_| !node.all_causes().is_empty())
        {
            job.relation.journal().note(format!(
                "pgstrata gives no advice for {}, because {reason}.",
                job.relation.label()
            ));
            node.clear_causes();
        }
        node
    }

    /// Why no remedy may be advised: VACUUM or REINDEX could destroy rows, or the evidence of which
    /// rows are missing.
    fn reason_for_no_advice(&self, job: &RelationJob, horizon: &Horizon) -> Option<&'static str> {
        let is_unsafe = |entry: &&BloatEntry| matches!(entry, BloatEntry::Table(record) if record.is_unsafe_to_vacuum);
        if self.entries().iter().any(is_unsafe) {
            Some("it is damaged or has rows of unknown state. VACUUM could destroy rows")
        } else if job.relation.logs.transactions.has_zeroed_outcomes() {
            Some("pg_xact is damaged. VACUUM would remove committed rows")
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

    /// Whether a report for people shows this relation. A system catalog is shown only if it wastes
    /// a megabyte or has a cause.
    pub fn is_notable(&self) -> bool {
        !self.entry.description().is_system
            || self.total.wasted_len >= 1 << 20
            || !self.causes.is_empty()
    }

    /// Sorts every level of the tree by `key`, and then by name. A TOAST table comes before its
    /// siblings.
    pub(super) fn sort(nodes: &mut [Self], key: SortKey) {
        nodes.order_by(|a, b| {
            let [first, second] = [a, b].map(|node| node.entry.description());
            let is_toast = |description: &RelationDescription| {
                description.kind == Some(RelationKind::Toast) && description.parent.parent.is_some()
            };
            (is_toast(second), b.total.rank(key), &first.label).cmp(&(
                is_toast(first),
                a.total.rank(key),
                &second.label,
            ))
        });
        nodes.iter_mut().for_each(|node| Self::sort(&mut node.children, key));
    }

    /// This node's entry, followed by those of all its descendants.
    pub fn entries(&self) -> Vec<&BloatEntry> {
        std::iter::once(&self.entry).chain(self.children.iter().flat_map(Self::entries)).collect()
    }
}

/// Completes the predictions that depend on several relations: the size of the new TOAST table, and
/// the free disk space that VACUUM FULL needs.
fn complete_prediction(table: &mut TableRecord, job: &RelationJob, children: &mut [BloatNode]) {
    let evidence = table.evidence.as_ref().filter(|evidence| evidence.best_order.is_some());
    for child in children.iter_mut() {
        if let (BloatEntry::Table(toast), Some(evidence)) = (&mut child.entry, evidence)
            && toast.evidence.is_some()
        {
            toast.prediction.correct_for_toast(&evidence.forecast, &table.prediction.rebuild_notes);
        }
    }
    let is_stored = |kind| matches!(kind, Some(RelationKind::Index | RelationKind::Toast));
    let stored = job.relation.children.iter().filter(|child| is_stored(child.kind)).count();
    // An index whose new size is unknown counts with its current size.
    let lens = children
        .iter()
        .flat_map(BloatNode::entries)
        .map(|entry| entry.rebuild_len().or(entry.space().map(|space| space.total())));
    let spare_len = lens.chain([table.prediction.released.rebuild_len]).sum::<Option<u64>>();
    table.prediction.rebuild_spare_len = spare_len.filter(|_| stored == children.len());
}
