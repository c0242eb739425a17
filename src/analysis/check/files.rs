//! The files beside the relations.

use std::collections::HashMap;

use super::{Aspect, Run, frames::FrameScan};
use crate::{
    analysis::{inventory::StraySearch, scan, undo},
    cluster::{Activity, Cluster, ForkFiles, Holders, Relation, wal::Changes},
    finding::{Defect, Finding, defect},
    format::{origins, page::BLOCK_SIZE, slru},
    source::join,
    types::{Fork, MultiXactId, Xid},
};

impl Run<'_> {
    /// Nothing reads them unless their transaction is still open, so their damage is only a warning.
    pub(super) fn unclaimed_files(&self) {
        let Some(cluster) = self.selection.cluster.as_ref() else { return };
        let databases =
            self.selection.databases.iter().filter(|database| match self.options.strays {
                StraySearch::Nowhere => false,
                StraySearch::WholeCluster => true,
                _ => database.entry.is_some(),
            });
        let mut relations: Vec<_> =
            databases.flat_map(|database| database.unclaimed_relations(cluster)).collect();
        // Their catalog rows may only be late, and then so is all else about them.
        if cluster.context.activity.is_unsettled() {
            let reason = "no relation in the catalogs on disk has these files";
            return relations
                .iter()
                .for_each(|file| self.coverage.omit(Aspect::Files, Some(file), reason));
        }
        relations.retain(|relation| relation.has_fork(Fork::Main));
        let forks: Vec<_> = relations.iter().flat_map(all_forks).collect();
        let scans: Vec<_> =
            forks.iter().map(|fork| FrameScan { fork, flux: &self.flux, method: None }).collect();
        for (fork, mut outcome) in forks.iter().zip(scan::fold_all(&scans, &())) {
            outcome.findings = outcome.findings.into_iter().map(Finding::downgraded).collect();
            self.submit(fork, outcome);
        }
    }

    /// Opening the cluster has checked `pg_control`, the filenode maps and `pg_twophase`.
    pub(super) fn cluster_files(&self) {
        let is_whole = matches!(self.options.strays, StraySearch::WholeCluster);
        let Some(cluster) = self.selection.cluster.as_ref().filter(|_| is_whole) else { return };
        if cluster.context.is_buffered {
            return self.coverage.omit(Aspect::ControlFiles, None, "pageinspect cannot read them");
        }
        self.coverage.did(Aspect::ControlFiles);
        Holders::default().read_slots(cluster);
        let source = &cluster.context.source;
        if let Ok(file) = source.read_up_to(origins::PATH, origins::LIMIT) {
            let finding = |defect: Defect| defect.in_file(source.describe(origins::PATH));
            self.input.journal.report_all(origins::verify(&file).err().map(finding));
        }
        self.transaction_logs(cluster);
        if !self.options.checksums_only {
            self.wal(cluster);
            if let Some(logs) = cluster.context.undo() {
                self.coverage.did(Aspect::Undo);
                logs.prefetch();
                undo::bytes_by_table(logs, self.input.progress);
            }
        }
    }

    /// Every page from the oldest id to the newest must be there.
    fn transaction_logs(&self, cluster: &Cluster) {
        let (context, source) = (&cluster.context, &cluster.context.source);
        let is_still = !context.is_in_use && cluster.backup.is_none();
        let Some(at) = context.transactions.checkpoint().filter(|_| is_still) else { return };
        let xids =
            (at.oldest_xid.0, at.next_xid.xid().0, (|id| slru::status_page(Xid(id))) as fn(_) -> _);
        let multis =
            (at.oldest_multi.0, at.next_multi.0, (|id| slru::offset_page(MultiXactId(id))) as _);
        for (folder, (oldest, next, page_of)) in
            [("pg_xact", xids), ("pg_multixact/offsets", multis)]
        {
            if source.list(folder).unwrap_or_default().is_empty() {
                let reason = "a transaction log is left out of this copy";
                self.coverage.omit(Aspect::ControlFiles, None, reason);
                continue;
            }
            // Both logs have at least this many ids to a page.
            let ids = (0..next.wrapping_sub(oldest))
                .step_by(slru::OFFSETS_PER_PAGE as usize)
                .map(|n| oldest.wrapping_add(n));
            let last = (next != oldest).then(|| next.wrapping_sub(1));
            let mut needed = HashMap::new();
            for (name, offset) in ids.chain(last).map(page_of).map(slru::locate) {
                needed.insert(join(folder, &name), offset + BLOCK_SIZE as u64);
            }
            for (path, len) in needed {
                let defect = match source.stat(&path) {
                    Ok(stat) if stat.len >= len => continue,
                    Ok(stat) => defect!(
                        SegmentShort,
                        "it has {} bytes, and pg_control needs {len}",
                        stat.len
                    ),
                    Err(error) => Defect::from_io(&error),
                };
                context.report_unless_unsettled(defect.in_file(source.describe(&path)));
            }
        }
    }

    /// From the redo point on, which is what a server needs to start.
    fn wal(&self, cluster: &Cluster) {
        let context = &cluster.context;
        let judge = |changes: Option<&Changes>| match changes {
            None => Some("there is no WAL here, or no sound pg_control to say where to start"),
            Some(changes) if changes.findings.is_empty() && !changes.is_complete() => Some(
                "it stops before the end of the backup, so a restore needs more from an archive",
            ),
            Some(changes) => {
                context.journal.report_all(changes.findings.iter().cloned());
                None
            }
        };
        let obstacle = match context.activity {
            _ if context.is_in_use => Some("the server is writing it"),
            Activity::Standby => Some("a standby need not keep it"),
            Activity::ShutDown => {
                let mut changes = Changes::open(cluster, self.input);
                changes.iter_mut().for_each(|changes| changes.catch_up(&()));
                judge(changes.as_ref())
            }
            _ => self.flux.with_wal(judge),
        };
        match obstacle {
            Some(reason) => self.coverage.omit(Aspect::Wal, None, reason),
            None => self.coverage.did(Aspect::Wal),
        }
    }
}

fn all_forks(relation: &Relation) -> impl Iterator<Item = ForkFiles<'_>> {
    [Fork::Main, Fork::Fsm, Fork::Vm, Fork::Init]
        .into_iter()
        .filter_map(|fork| ForkFiles::open(relation, fork))
}
