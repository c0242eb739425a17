//! Decides what a missing or short file means: damage, a change since the last checkpoint, or a
//! copy that left the file out on purpose.

use std::collections::HashMap;

use super::run::CheckRun;
use crate::{
    access::shared::check::Aspect,
    analysis::{inventory::StraySearch, plan::RelationJob},
    base::{
        finding::{Code, Finding, Severity, defect},
        types::Fork,
    },
    cluster::{MissingFileReason, Persistence, Relation, RelationKind},
    datadir::JobError,
    format::filenode_map,
    recovery::ChangesSinceCheckpoint,
    source::join,
};

const LEFT_OUT: &str = "it was left out of this copy";

impl CheckRun<'_> {
    /// Reports the missing files of relations and databases. If the user named no relation, every
    /// file that a server needs to use the databases must exist. Otherwise only the files of the
    /// tables must exist.
    pub(super) fn report_missing_relations(&self, jobs: &[&RelationJob]) -> Result<(), JobError> {
        let Some(cluster) = &self.selection.cluster else { return Ok(()) };
        let storage = &cluster.storage;
        let is_whole = self.options.strays != StraySearch::Nowhere;
        let needed: Vec<&Relation> = match is_whole {
            true => self.selection.relations.iter().map(|selected| &*selected.relation).collect(),
            false => (jobs.iter().map(|job| job.relation))
                .filter(|relation| relation.kind == Some(RelationKind::Table))
                .collect(),
        };
        for relation in needed {
            let lacks_init = relation.persistence == Some(Persistence::Unlogged)
                && relation.has_storage()
                && !relation.has_fork(Fork::Init)
                && !storage.trust.has_current_pages();
            match relation.absence {
                Some(
                    absence @ (MissingFileReason::PrunedCopy | MissingFileReason::TablespaceAbsent),
                ) => {
                    self.coverage.omit(Aspect::Files, Some(relation), absence.explanation());
                    let advice = "Copy the file again, or restore it from a backup. If files were left out of this copy on purpose, add --partial.";
                    let finding = relation.finding(defect!(FileMissing, "the file is missing"));
                    storage.journal.report(
                        storage.trust.downgrade_if_changing(finding.with_next_step(advice)),
                    );
                }
                None | Some(MissingFileReason::NotKept) if lacks_init => {
                    let defect = defect!(
                        FileMissing,
                        "the init fork is missing, and crash recovery needs it to reset this unlogged relation"
                    );
                    storage
                        .journal
                        .report(storage.trust.downgrade_if_changing(relation.finding(defect)));
                }
                _ => {}
            }
        }
        if !is_whole || storage.trust.has_current_pages() {
            return Ok(());
        }
        for entry in self.input.databases(cluster)? {
            let is_replaced = |wal: Option<&ChangesSinceCheckpoint>| {
                wal.is_some_and(|wal| wal.has_replaced_database(entry.oid))
            };
            let names =
                if entry.is_present { &["PG_VERSION", filenode_map::NAME][..] } else { &[""] };
            for path in names.iter().map(|name| join(&entry.path, name)) {
                if (!entry.is_present || !storage.source.exists(&path))
                    && !self.changes.with_wal(is_replaced)
                {
                    let what = if entry.is_present {
                        "the file is missing"
                    } else {
                        "the directory is missing or empty"
                    };
                    let defect = defect!(
                        FileMissing,
                        "{what}, so nobody can connect to database {}",
                        entry.label()
                    );
                    let mut finding = defect.in_file(storage.source.describe(&path));
                    if !entry.is_present {
                        finding = finding.with_next_step("If this is a copy, copy the directory again. Otherwise restore it from a backup.");
                    }
                    storage.journal.report(cluster.later_drop_finding(entry).unwrap_or(finding));
                }
            }
        }
        Ok(())
    }

    /// Gives the findings about missing and short files their final severity, or drops them.
    ///
    /// With `--partial`, a missing file is listed as not checked. In a cluster that was not shut
    /// down, these findings start as warnings. They are dropped if a recent change explains them,
    /// and otherwise become errors.
    pub(super) fn grade_file_findings(&self, jobs: &[&RelationJob]) {
        let journal = &self.input.journal;
        let mut findings = journal.take_findings();
        if self.options.is_partial {
            for missing in findings.extract_if(.., |finding| {
                matches!(finding.code, Code::FileMissing | Code::WalSegmentMissing)
            }) {
                match (missing.code, missing.path) {
                    (Code::WalSegmentMissing, _) => self.coverage.omit(Aspect::Wal, None, LEFT_OUT),
                    (_, Some(path)) if missing.relation.name.is_none() => {
                        self.coverage.omit_file(path, LEFT_OUT)
                    }
                    _ => {}
                }
            }
        }
        // Zeroed parts of `pg_xact` are only a warning if the WAL or the hint bits tell how their
        // transactions ended. But `check` is asked to find all damage.
        let zeroed = findings.iter_mut().filter(|finding| finding.code == Code::XactLogDamaged);
        zeroed.for_each(|finding| finding.severity = Severity::Error);
        let is_undecided = |finding: &mut Finding| {
            matches!(finding.code, Code::FileMissing | Code::SegmentShort | Code::PartialBlock)
                && finding.severity == Severity::Warning
                && finding.relation.oid.is_some()
        };
        let undecided: Vec<_> = findings.extract_if(.., is_undecided).collect();
        journal.report_all(findings);
        if undecided.is_empty() {
            return;
        }
        let selected = self.selection.relations.iter().map(|selected| &*selected.relation);
        let relations: HashMap<_, _> = (jobs.iter().map(|job| job.relation).chain(selected))
            .map(|relation| (relation.label(), relation))
            .collect();
        self.changes.with_wal(|wal| {
            for mut finding in undecided {
                let relation = finding.relation.qualified().and_then(|label| relations.get(&label));
                if let Some(relation) = relation {
                    if may_be_changing(relation, &finding, wal) {
                        let reason = "the relation's files were being created, extended or dropped";
                        self.coverage.omit(Aspect::Files, Some(relation), reason);
                        continue;
                    }
                    // A crash can interrupt the extension of a file, and the server ignores the
                    // partial block.
                    if finding.code != Code::PartialBlock {
                        finding.severity = Severity::Error;
                    }
                }
                journal.report(finding);
            }
        });
    }
}

/// Whether a change since the last checkpoint may explain a `finding` about one of the relation's
/// files.
fn may_be_changing(
    relation: &Relation,
    finding: &Finding,
    wal: Option<&ChangesSinceCheckpoint>,
) -> bool {
    // On a running server, a checkpoint may have recycled the WAL that records a drop.
    let may_lack_wal = relation.trust().is_being_written()
        && (finding.code == Code::PartialBlock
            || !wal.is_some_and(ChangesSinceCheckpoint::is_complete));
    relation.staleness().is_some() && relation.has_fork(Fork::Init)
        || relation.persistence == Some(Persistence::Temporary)
        || may_lack_wal
        || wal.is_some_and(|wal| match finding.block {
            Some(block) => wal.has_changed(relation, Fork::Main, block),
            None => wal.has_replaced(relation),
        })
}
