//! `check`, with each finding leading to its place.

use std::sync::Arc;

use super::{World, cluster::OPTIONS, json_lines};
use crate::{
    analysis::{check, check::CheckOptions, inventory::StraySearch},
    base::{finding::Finding, progress::Progress, types::Fork},
    cluster::{ForkFiles, Input},
    datadir::JobError,
    format::file_name::FileName,
    output::{json::Record, text},
    tui::{
        place::{Anchor, Mark, Place, Rel},
        screen::{Listing, Prose, Row},
    },
};

/// The files are opened again, so that the verdict is the command's, whatever else was seen.
pub fn check(
    world: &World,
    rel: Option<&Rel>,
    progress: &dyn Progress,
) -> Result<Listing, JobError> {
    let mut fresh = World::open(&world.origin, false, progress)?;
    if let Some(rel) = rel {
        fresh.selection.relations = vec![fresh.selected(rel)?];
    }
    let input = Input { progress, ..fresh.input.clone() };
    let strays = StraySearch::for_arguments(rel.is_some(), &input);
    let summary = check::run(
        &fresh.selection,
        &CheckOptions {
            takes_shortcuts: true,
            checksums_only: false,
            is_partial: world.origin.is_partial,
            strays,
            memory: OPTIONS.memory,
        },
        &input,
    )?;
    let findings: Vec<_> = Finding::errors_first(&input.journal.take_findings()).cloned().collect();
    world.input.journal.report_all(findings.iter().cloned());
    let intro = match findings.is_empty() {
        true => Prose::new(move |out| text::check::write(out, &summary)),
        false => Prose::new(move |out| text::check::verdict(out, &summary)),
    };
    let rows = findings.into_iter().map(|finding| row(world, finding)).collect();
    Ok(Listing { intro, rows, detail_height: 8, ..Listing::default() })
}

pub fn row(world: &World, finding: Finding) -> Row {
    let finding = Arc::new(finding);
    Row {
        text: text::journal::heading(&finding),
        target: place_of(world, &finding),
        json: Some(json_lines([Record::Finding(&finding)])),
        detail: Some(Prose::new(move |out| text::journal::particulars(out, &finding))),
        ..Row::default()
    }
}

fn place_of(world: &World, finding: &Arc<Finding>) -> Option<Place> {
    if let Some(lsns) = finding.lsns {
        return Some(Place::Wal { filter: String::new(), anchor: Anchor::UpTo(lsns.start_lsn) });
    }
    let path = finding.path.as_deref()?;
    let name = path.rsplit('/').next().and_then(FileName::parse);
    let by_path = Some(Rel(path.into())).filter(|rel| name.is_some() || world.knows(rel));
    let (rel, fork) =
        (Rel::named(&finding.relation).or(by_path)?, name.map_or(Fork::Main, |name| name.fork));
    Some(match finding.block {
        Some(block) => Place::Page { rel, fork, block, mark: Mark::Fault(finding.clone()) },
        None => rel.map(fork),
    })
}

impl World {
    /// All that have been met so far in a fork's files.
    pub(super) fn findings_in(&self, files: &ForkFiles) -> Vec<Finding> {
        let source = &files.relation.storage.source;
        let paths: Vec<_> =
            files.segments.iter().map(|segment| Some(source.describe(&segment.path))).collect();
        let mut findings = self.input.journal.findings();
        findings.retain(|finding| paths.contains(&finding.path));
        findings
    }
}
