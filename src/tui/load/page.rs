//! Reads one page, from a relation's file or from a full-page image, and decodes it.

use std::sync::Arc;

use super::{OpenedInput, page_items::PageScreenBuilder};
use crate::{
    access::shared::rows::Schema,
    analysis::inspect::{BlockRange, ForkInspector, InspectedFork},
    base::{
        finding::{Finding, Findings},
        types::{BlockNumber, Fork, Lsn, printable},
    },
    cluster::{Relation, Selected},
    datadir::JobError,
    output::text,
    tui::{
        place::{PageMark, Place, RelationLabel},
        screen::{DecodedScreen, WrappedText},
    },
};

/// Decodes a block of a relation's fork, and selects what `mark` asks for.
pub fn from_file(
    opened: &OpenedInput,
    rel: &RelationLabel,
    fork: Fork,
    block: BlockNumber,
    mark: &PageMark,
) -> Result<DecodedScreen, JobError> {
    let selected = opened.find_relation(rel)?;
    let target = InspectedFork::of(&selected, Some(fork), Some(BlockRange::only(block)))?;
    target.files.allow_random_access();
    let mut findings = opened.findings_in(&target.files);
    findings.retain(|finding| finding.block == Some(block));
    if let PageMark::Finding(finding) = mark {
        findings.insert(0, Finding::clone(finding));
    }
    let is_changed = !target.blocks_changed_by_replay().is_empty();
    let (on_disk, wants_replayed) = (target.before_replay(), matches!(mark, PageMark::Replayed(_)));
    let lp =
        if let PageMark::Item(lp) | PageMark::Replayed(Some(lp)) = mark { Some(*lp) } else { None };
    let (shown, note, other) = match &on_disk {
        Some(on_disk) if !is_changed => (on_disk, "", None),
        None if !is_changed => (&target, "", None),
        None => (&target, "Rebuilt from the WAL. The page is not on disk yet.", None),
        Some(_) if wants_replayed => (
            &target,
            "Rebuilt from the WAL. Press v for the page on disk.",
            Some(lp.map_or(PageMark::Nothing, PageMark::Item)),
        ),
        Some(on_disk) => (
            on_disk,
            "The WAL has later changes to this page. Press v for the rebuilt page.",
            Some(PageMark::Replayed(lp)),
        ),
    };
    let mut decoded =
        decode(opened, shown, block, described(opened, Some(&selected.relation)), findings, note)?;
    decoded.neighbours.other_version =
        other.map(|mark| Place::Page { rel: rel.clone(), fork, block, mark });
    let present = || target.files.segments.iter().map(|segment| &segment.blocks);
    let next_mark = if wants_replayed { PageMark::Replayed(None) } else { PageMark::Nothing };
    let page = |block| Place::Page { rel: rel.clone(), fork, block, mark: next_mark.clone() };
    decoded.neighbours.previous = present()
        .rfind(|blocks| blocks.start < block)
        .map(|blocks| page(blocks.end.min(block) - 1));
    decoded.neighbours.next = present()
        .find(|blocks| blocks.end > block + 1)
        .map(|blocks| page(blocks.start.max(block + 1)));
    decoded.select_mark(mark);
    Ok(decoded)
}

/// Decodes the full-page image of the WAL record at `lsn`, which was saved as the only page of
/// `file`. Without `relation`, the page has no column values and no links to other pages.
pub fn image(
    opened: &OpenedInput,
    file: &Selected,
    block: BlockNumber,
    relation: Option<&Relation>,
    lsn: Lsn,
) -> Result<DecodedScreen, JobError> {
    let note = format!(
        "Full-page image from the WAL at {lsn}. A pointer to another page opens that page as it is on disk now."
    );
    let mut decoded = decode(
        opened,
        &InspectedFork::of(file, None, None)?,
        block,
        described(opened, relation),
        Vec::new(),
        &note,
    )?;
    decoded.select_mark(&PageMark::Nothing);
    Ok(decoded)
}

/// A page's relation, and the columns of that relation.
type PageOwner<'a> = (Option<&'a Relation>, Option<Arc<Schema>>);

fn described<'a>(opened: &OpenedInput, relation: Option<&'a Relation>) -> PageOwner<'a> {
    (relation, relation.and_then(|relation| opened.schema(relation, false).ok()))
}

/// Decodes a block of `target`. The summary has the page header, `note`, and the first finding.
pub fn decode(
    opened: &OpenedInput,
    target: &InspectedFork,
    block: BlockNumber,
    (relation, schema): PageOwner,
    mut findings: Vec<Finding>,
    note: &str,
) -> Result<DecodedScreen, JobError> {
    let (decoded, new_findings): (_, Findings) =
        ForkInspector::new(target, schema.as_deref(), true).page(block, |view| {
            let builder = PageScreenBuilder {
                view,
                schema: schema.as_deref(),
                rel: relation.map(RelationLabel::of),
                table: relation
                    .and_then(|relation| opened.selection.parent_of(relation))
                    .map(RelationLabel::of),
                has_wal: opened.selection.cluster.is_some(),
            };
            (builder.build(), text::page::in_brief(view))
        });
    findings.extend(new_findings);
    let Some((decoded, brief)) = decoded else {
        return Err(JobError::Unsuitable {
            name: target.files.relation.label(),
            cause: format!("has a block {block} that cannot be read"),
            advice: findings
                .last()
                .map(|finding| format!("Cause: {}.", finding.message))
                .unwrap_or_default(),
        });
    };
    let first_finding = findings.first().map(|finding| {
        let item = finding.lp.map(|lp| format!(" at lp {lp}")).unwrap_or_default();
        format!("{}{item}: {}", text::journal::code(finding), printable(&finding.message))
    });
    let lines: Vec<_> = [brief, note.into()]
        .into_iter()
        .chain(first_finding)
        .filter(|line| !line.is_empty())
        .collect();
    Ok(DecodedScreen { summary: WrappedText::of(lines.join("\n")), ..decoded })
}
