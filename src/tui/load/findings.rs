//! The findings of `check`, as a list in which each row opens the damaged place.

use std::sync::Arc;

use super::{World, cluster::BLOAT_OPTIONS, json_lines};
use crate::{
    analysis::{check, check::CheckOptions, inventory::StraySearch},
    base::{finding::Finding, progress::Progress, types::Fork},
    cluster::Input,
    datadir::JobError,
    format::file_name::FileName,
    output::{json::Record, text},
    tui::{
        place::{Anchor, Mark, Place, Rel},
        screen::{Listing, Prose, Row},
    },
};

/// Checks one relation, or the whole cluster. The input is opened again with an empty journal, so
/// that the result is the same as the command's, whatever was browsed before.
pub fn check(
    opened: &World,
    rel: Option<&Rel>,
    progress: &dyn Progress,
) -> Result<Listing, JobError> {
    let mut fresh = World::open(&opened.options, false, progress)?;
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
            is_partial: opened.options.is_partial,
            strays,
            memory: BLOAT_OPTIONS.memory,
        },
        &input,
    )?;
    let findings: Vec<_> = Finding::errors_first(&input.journal.take_findings()).cloned().collect();
    opened.input.journal.report_all(findings.iter().cloned());
    let intro = match findings.is_empty() {
        true => Prose::new(move |out| text::check::write(out, &summary)),
        false => Prose::new(move |out| text::check::verdict(out, &summary)),
    };
    let rows = findings.into_iter().map(|finding| row(opened, finding)).collect();
    Ok(Listing { intro, rows, detail_height: 8, ..Listing::default() })
}

/// A list row for `finding`, which opens the page, map or WAL position that it is about.
pub fn row(opened: &World, finding: Finding) -> Row {
    let finding = Arc::new(finding);
    Row {
        text: text::journal::heading(&finding),
        target: place_of(opened, &finding),
        json: Some(json_lines(vec![Record::Finding(&finding)])),
        detail: Some(Prose::new(move |out| text::journal::particulars(out, &finding))),
        ..Row::default()
    }
}

fn place_of(opened: &World, finding: &Arc<Finding>) -> Option<Place> {
    if let Some(lsns) = finding.lsns {
        return Some(Place::Wal { filter: String::new(), anchor: Anchor::UpTo(lsns.start_lsn) });
    }
    let path = finding.path.as_deref()?;
    let name = path.rsplit('/').next().and_then(FileName::parse);
    let by_path = Some(Rel(path.into())).filter(|rel| name.is_some() || opened.knows(rel));
    let (rel, fork) =
        (Rel::named(&finding.relation).or(by_path)?, name.map_or(Fork::Main, |name| name.fork));
    Some(match finding.block {
        Some(block) => Place::Page { rel, fork, block, mark: Mark::Finding(finding.clone()) },
        None => rel.map(fork),
    })
}
