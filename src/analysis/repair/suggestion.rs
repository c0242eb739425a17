//! Tells the reader of a finding of `check` that `repair` can mend it.

use super::relations::AUTHID;
use crate::{
    base::finding::{Code, Finding, Severity},
    cluster::{Catalog, Cluster, Input},
};

/// The findings that `repair` does not mend. It needs a person to choose among duplicates.
const NOT_MENDED: [Code; 8] = {
    use Code::*;
    [
        ArchiveDamaged,
        ManifestMismatch,
        OverThreshold,
        PageNotInWal,
        TextUnconverted,
        TypeUnknown,
        UniqueViolated,
        WalNotReplayed,
    ]
};

/// Adds the command to the advice of each finding in the journal that `repair` can mend.
pub fn suggest(cluster: &Cluster, input: &Input) {
    let trust = cluster.trust();
    if trust.is_rewound() || input.server.is_some() || cluster.dialect.is_zheap() {
        return;
    }
    let findings = input.journal.take_findings();
    let shared = &cluster.shared;
    let needs_donor = !shared.has_file_of(AUTHID)
        || findings.iter().any(|finding| {
            finding.severity == Severity::Error
                && [Some(AUTHID), Some(Catalog::DATABASE.oid)].contains(&finding.relation.oid)
        })
        || !shared.knows_every_database;
    let advice = if trust.is_being_written() {
        "Once the server is stopped, pgstrata repair can mend this in a copy of the cluster.".into()
    } else if needs_donor {
        "Or mend this in a copy, with pgstrata repair -o DIR --from PATH. PATH is a backup, or else a new cluster for the lost shared catalogs.".into()
    } else {
        format!(
            "Or let repair mend this in a copy. For its plan and its losses, run {}",
            input.journal.command(&["repair", "--dry-run"])
        )
    };
    let findings = findings.into_iter().map(|finding: Finding| {
        let is_mended = finding.severity == Severity::Error
            && !finding.code.is_access_failure()
            && !NOT_MENDED.contains(&finding.code);
        match is_mended.then(|| format!("{}\n{advice}", finding.next_step)) {
            Some(next_step) => finding.with_next_step(next_step),
            None => finding,
        }
    });
    input.journal.report_all(findings);
}
