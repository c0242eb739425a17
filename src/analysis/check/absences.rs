//! What it means when a relation's files are missing or short, in a cluster that was not shut down.

use std::collections::HashMap;

use super::{Aspect, Run};
use crate::{
    analysis::plan::Job,
    cluster::{Relation, wal::Changes},
    finding::{Code, Finding, Severity},
    types::Fork,
};

impl Run<'_> {
    /// These are only warnings until the WAL has been asked.
    pub(super) fn weigh_file_findings(&self, jobs: &[&Job]) {
        let journal = &self.input.journal;
        let mut findings = journal.take_findings();
        let is_open = |finding: &mut Finding| {
            matches!(finding.code, Code::FileMissing | Code::SegmentShort | Code::PartialBlock)
                && finding.severity == Severity::Warning
                && finding.relation.oid.is_some()
        };
        let open: Vec<_> = findings.extract_if(.., is_open).collect();
        journal.report_all(findings);
        if open.is_empty() {
            return;
        }
        let relations: HashMap<_, _> =
            jobs.iter().map(|job| (job.relation.label(), job.relation)).collect();
        self.flux.with_wal(|wal| {
            for mut finding in open {
                let relation = finding.relation.qualified().and_then(|label| relations.get(&label));
                if let Some(relation) = relation {
                    if is_in_flux(relation, &finding, wal) {
                        let reason = "its files were being made, extended or dropped";
                        self.coverage.omit(Aspect::Files, Some(relation), reason);
                        continue;
                    }
                    // A crash can cut an extension short, and the server ignores the remains.
                    if finding.code != Code::PartialBlock && wal.is_some_and(Changes::is_complete) {
                        finding.severity = Severity::Error;
                    }
                }
                journal.report(finding);
            }
        });
    }
}

fn is_in_flux(relation: &Relation, finding: &Finding, wal: Option<&Changes>) -> bool {
    // A checkpoint may have recycled the WAL that tells of a drop.
    let is_unfollowed = relation.context.is_in_use
        && (finding.code == Code::PartialBlock || !wal.is_some_and(Changes::is_complete));
    relation.staleness().is_some()
        || is_unfollowed
        || wal.is_some_and(|wal| match finding.block {
            Some(block) => wal.has_changed(relation, Fork::Main, block),
            None => wal.has_replaced(relation),
        })
}
