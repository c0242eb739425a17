//! The files beside the relations.

use super::{frames::FrameScan, run::CheckRun};
use crate::{
    access::shared::check::Aspect,
    analysis::{inventory::StraySearch, scan, undo},
    base::{
        finding::{Defect, Finding},
        progress::Cancelled,
        types::Fork,
    },
    cluster::{ForkFiles, Holders, Relation},
    format::origins,
};

impl CheckRun<'_> {
    /// Nothing reads them unless their transaction is still open, so their damage is only a warning.
    pub(super) fn unclaimed_files(&self) -> Result<(), Cancelled> {
        let Some(cluster) = self.selection.cluster.as_ref() else { return Ok(()) };
        let databases =
            self.selection.databases.iter().filter(|database| match self.options.strays {
                StraySearch::Nowhere => false,
                StraySearch::WholeCluster => true,
                _ => database.entry.is_some(),
            });
        let mut relations: Vec<_> =
            databases.flat_map(|database| database.unclaimed_relations(cluster)).collect();
        // Their catalog rows may only be late, and then so is all else about them.
        if cluster.trust().may_yet_change() {
            let reason = "no relation in the catalogs on disk has these files";
            relations.iter().for_each(|file| self.coverage.omit(Aspect::Files, Some(file), reason));
            return Ok(());
        }
        relations.retain(|relation| relation.has_fork(Fork::Main));
        let forks: Vec<_> = relations.iter().flat_map(all_forks).collect();
        let scans: Vec<_> =
            forks.iter().map(|fork| FrameScan { fork, flux: &self.flux, method: None }).collect();
        for (fork, mut outcome) in forks.iter().zip(scan::fold_all(&scans, &())?) {
            outcome.findings = outcome.findings.into_iter().map(Finding::downgraded).collect();
            self.submit(fork, outcome);
        }
        Ok(())
    }

    /// Opening the cluster has checked `pg_control`, the filenode maps and `pg_twophase`.
    pub(super) fn cluster_files(&self) {
        let is_whole = matches!(self.options.strays, StraySearch::WholeCluster);
        let Some(cluster) = self.selection.cluster.as_ref().filter(|_| is_whole) else { return };
        if cluster.trust().has_only_pages() {
            return self.coverage.omit(Aspect::ControlFiles, None, "pageinspect cannot read them");
        }
        self.coverage.did(Aspect::ControlFiles);
        Holders::default().read_slots(cluster);
        let source = &cluster.storage.source;
        if let Ok(file) = source.read_up_to(origins::PATH, origins::MAX_ORIGINS_FILE_LEN) {
            let finding = |defect: Defect| defect.in_file(source.describe(origins::PATH));
            self.input.journal.report_all(origins::verify(&file).err().map(finding));
        }
        self.required_files(cluster);
        self.transaction_logs(cluster);
        if !self.options.checksums_only {
            self.wal(cluster);
            if let Some(logs) = cluster.logs.undo() {
                self.coverage.did(Aspect::Undo);
                logs.prefetch();
                undo::bytes_by_table(logs, self.input.progress);
            }
        }
    }
}

fn all_forks(relation: &Relation) -> impl Iterator<Item = ForkFiles<'_>> {
    [Fork::Main, Fork::Fsm, Fork::Vm, Fork::Init]
        .into_iter()
        .filter_map(|fork| ForkFiles::open(relation, fork))
}
