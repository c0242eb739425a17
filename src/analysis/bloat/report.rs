//! The result of `bloat`, and the answer for the whole cluster that completes it.

use std::sync::Arc;

use super::{
    actions::{self, AdvisedAction, DiskRoom},
    diagnosis::{Blocker, Cause},
    node::BloatNode,
};
use crate::{
    analysis::disk::DiskUsage,
    cluster::{Holder, Input, Selection, Stray},
};

/// The result of `bloat`.
#[derive(Default)]
pub struct BloatReport {
    /// The top-level relations, in the order of the sort key.
    pub nodes: Vec<BloatNode>,
    /// False for a quick report.
    pub is_diagnosed: bool,
    /// Whether it shows a past moment. It then has no actions, because they might do harm now.
    pub is_in_past: bool,
    pub blockers: Vec<Blocker>,
    /// The causes that belong to no single relation.
    pub causes: Vec<Cause>,
    /// `None` if the user named relations, or if there is no data directory.
    pub disk: Option<Arc<DiskUsage>>,
    /// Says how much WAL the server keeps even when nothing holds it.
    pub wal_allowance: Option<String>,
    /// What to do, in order.
    pub actions: Vec<AdvisedAction>,
    /// The free disk space that the order of the actions assumes.
    pub free_len: Option<u64>,
    /// Whether some relation is damaged or unreadable, so that it may need an action that is not listed.
    pub has_unknown_waste: bool,
    /// The largest stake among the relations' causes.
    pub largest_cause_len: u64,
    /// Waste of fewer bytes than this is too small to matter.
    pub min_stake: u64,
    /// Every action that the report's causes suggest, in no order.
    pub(super) candidates: Vec<AdvisedAction>,
    pub(super) holders: Vec<Holder>,
}

impl BloatReport {
    /// The report's own causes, followed by those of `nodes` and their descendants.
    pub fn causes_of<'a>(&'a self, nodes: &[&'a BloatNode]) -> Vec<&'a Cause> {
        self.causes.iter().chain(nodes.iter().flat_map(|node| node.all_causes())).collect()
    }

    /// Adds the parts of the disk. Unless the report is a quick one, also adds the causes and the actions for
    /// the files that belong to no relation.
    pub fn add_disk(&mut self, disk: Option<DiskUsage>, selection: &Selection, input: &Input) {
        self.disk = disk.map(Arc::new);
        let Some((cluster, disk)) =
            selection.cluster.as_ref().zip(self.disk.as_ref()).filter(|_| self.is_diagnosed)
        else {
            return;
        };
        let is_selected = |stray: &Stray| {
            let mut entries =
                selection.databases.iter().filter_map(|database| database.entry.as_ref());
            input.dbname.is_none()
                || stray.path.starts_with("global/")
                || entries.any(|entry| entry.name == stray.database)
        };
        let found = [
            actions::of_wal(cluster, disk, &self.holders),
            actions::of_undo(cluster, disk, &self.holders),
            actions::of_files(cluster, disk, &is_selected),
        ];
        for action in found.into_iter().flatten() {
            self.causes.extend(action.evidence.iter().cloned());
            self.candidates.push(action);
        }
        self.wal_allowance = actions::allowance(cluster, disk);
    }

    /// Adds what `other`, a report of more relations, suggests to do. Its relations are not kept.
    pub fn add_suggestions(&mut self, other: Self) {
        self.has_unknown_waste |= other.has_unknown_waste;
        self.largest_cause_len = self.largest_cause_len.max(other.largest_cause_len);
        self.candidates.extend(other.candidates);
    }

    /// The disk and the ranked actions alone, for a report that is still being added to. Until all
    /// relations are added, `is_diagnosed` must be false.
    pub fn answer_so_far(&self, is_diagnosed: bool) -> Self {
        let Self { has_unknown_waste, largest_cause_len, .. } = *self;
        let (disk, candidates) = (self.disk.clone(), self.candidates.clone());
        let mut answer = Self {
            disk,
            candidates,
            is_diagnosed,
            has_unknown_waste,
            largest_cause_len,
            ..Self::default()
        };
        answer.rank_actions(None);
        answer
    }

    /// Fills in [`Self::actions`]. `free_space` is what the user says the server's disk has.
    pub(super) fn rank_actions(&mut self, free_space: Option<u64>) {
        let room = match &self.disk {
            Some(disk) => DiskRoom { used: disk.total(), free: free_space.or(disk.free_len) },
            None => DiskRoom {
                used: self.nodes.iter().map(|node| node.total.space.total()).sum(),
                free: free_space,
            },
        };
        (self.min_stake, self.free_len) = (room.min_stake(), room.free);
        self.candidates.retain(|_| !self.is_in_past);
        self.actions = actions::rank(std::mem::take(&mut self.candidates), room);
    }
}
