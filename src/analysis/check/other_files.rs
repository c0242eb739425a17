//! Checks the files that belong to no relation: orphaned relation files, and the files of the
//! cluster as a whole.

use super::{header_scan::PageHeaderScan, run::CheckRun};
use crate::{
    access::shared::check::Aspect,
    analysis::{inventory::StraySearch, scan},
    base::{
        finding::{Defect, Finding},
        progress::Cancelled,
        types::Fork,
    },
    cluster::{ForkFiles, Holders, Relation},
    format::origins,
};

impl CheckRun<'_> {
    /// Checks the page headers of relation files that the catalogs do not list. Their damage is
    /// only a warning, because the server reads them only if the transaction that created them is
    /// still open.
    pub(super) fn check_unclaimed_files(&self) -> Result<(), Cancelled> {
        let Some(cluster) = self.selection.cluster.as_ref() else { return Ok(()) };
        let databases =
            self.selection.databases.iter().filter(|database| match self.options.strays {
                StraySearch::Nowhere => false,
                StraySearch::WholeCluster => true,
                _ => database.entry.is_some(),
            });
        let mut relations: Vec<_> =
            databases.flat_map(|database| database.unclaimed_relations(cluster)).collect();
        // Their catalog rows may just not be on disk yet, and then their pages may not be either.
        if !cluster.trust().is_consistent() {
            let reason = "pg_class on disk does not list the file. The file may have been created after the last checkpoint";
            relations.iter().for_each(|file| self.coverage.omit(Aspect::Files, Some(file), reason));
            return Ok(());
        }
        relations.retain(|relation| relation.has_fork(Fork::Main));
        let forks: Vec<_> = relations.iter().flat_map(all_forks).collect();
        let scans: Vec<_> = forks
            .iter()
            .map(|fork| PageHeaderScan { fork, changes: &self.changes, method: None })
            .collect();
        for (fork, mut result) in forks.iter().zip(scan::fold_all(&scans, &())?) {
            result.findings = result.findings.into_iter().map(Finding::downgraded).collect();
            self.submit(fork, result);
        }
        Ok(())
    }

    /// Checks the files that a server needs to start, if the whole cluster is being checked.
    /// `pg_control`, the filenode maps and `pg_twophase` were already checked when the cluster was
    /// opened.
    pub(super) fn check_cluster_files(&self) {
        let is_whole = matches!(self.options.strays, StraySearch::WholeCluster);
        let Some(cluster) = self.selection.cluster.as_ref().filter(|_| is_whole) else { return };
        if cluster.trust().has_only_pages() {
            return self.coverage.omit(
                Aspect::ControlFiles,
                None,
                "pageinspect can read only the pages of relations",
            );
        }
        self.coverage.mark_checked(Aspect::ControlFiles);
        // Reading the replication slots reports those that are damaged.
        Holders::default().read_slots(cluster);
        let source = &cluster.storage.source;
        if let Ok(file) = source.read_up_to(origins::PATH, origins::MAX_ORIGINS_FILE_LEN) {
            let finding = |defect: Defect| defect.in_file(source.describe(origins::PATH));
            self.input.journal.report_all(origins::verify(&file).err().map(finding));
        }
        self.check_required_files(cluster);
        self.check_transaction_logs(cluster);
        if !self.options.checksums_only {
            self.check_wal(cluster);
            if let Some(logs) = cluster.logs.undo() {
                self.coverage.mark_checked(Aspect::Undo);
                logs.prefetch();
                logs.verify_records(self.input.progress);
            }
        }
    }
}

fn all_forks(relation: &Relation) -> impl Iterator<Item = ForkFiles<'_>> {
    [Fork::Main, Fork::Fsm, Fork::Vm, Fork::Init]
        .into_iter()
        .filter_map(|fork| ForkFiles::open(relation, fork))
}
