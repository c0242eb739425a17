//! The lost rows behind the findings of `check` and `rows`.

use std::ops::Range;

use super::search::{LostRow, LostRowSearch, LostRowTally};
use crate::{
    access::AccessMethod,
    analysis::schemas::{RelationSchemas, SchemaOverrides},
    base::{
        finding::{Code, Finding, Severity},
        ranges::merged,
        sort,
        types::{BlockNumber, Count, Fork},
    },
    cluster::{Block, ForkFiles, PageReader, Relation, RelationKind, Selection},
};

/// The findings that say that a page may have lost some or all of its items.
pub const DAMAGES_PAGE: [Code; 14] = {
    use Code::*;
    [
        ChecksumMismatch,
        PageHeaderInvalid,
        PageTorn,
        PageLost,
        RowsMissing,
        SegmentShort,
        PartialBlock,
        ReadFailed,
        PageKindWrong,
        LinePointerInvalid,
        ItemsOverlap,
        TupleHeaderInvalid,
        RowMalformed,
        PageNotRebuilt,
    ]
};

/// The findings that may say that a file has lost its end. They do if their block is not in the file.
pub const SHORTENS_FILE: [Code; 5] =
    [Code::FileMissing, Code::SegmentShort, Code::PartialBlock, Code::PageLost, Code::RowsMissing];

/// Visits the lost rows of each table that `findings` have an error about, and adds a note for each such table.
pub fn of_findings(selection: &Selection, findings: &[Finding], visit: &mut dyn FnMut(&LostRow)) {
    let relation_of = |finding: &Finding| {
        let mut found = selection
            .databases
            .iter()
            .filter_map(|database| database.relation(finding.relation.oid?));
        found.find(|relation| {
            relation
                .path
                .as_deref()
                .zip(finding.path.as_deref())
                .is_some_and(|(own, path)| path.contains(own))
        })
    };
    let errors = || findings.iter().filter(|finding| finding.severity == Severity::Error);
    let is_loss = |finding: &&Finding| {
        finding.code == Code::FileMissing
            || DAMAGES_PAGE.contains(&finding.code) && finding.block.is_some()
    };
    let is_user_table = |table: &&Relation| {
        matches!(table.kind, Some(RelationKind::Table | RelationKind::MaterializedView))
            && !table.is_system()
            && table.has_index()
    };
    let losses = errors().filter(is_loss).filter_map(|finding| {
        let table = relation_of(finding).filter(is_user_table)?;
        Some((table.path.clone(), (table, finding)))
    });
    let tables = sort::grouped(losses);
    let described = tables
        .iter()
        .map(|(_, own)| own[0].0)
        .flat_map(|table| table.children.iter().map(|child| &**child).chain([table]));
    let overrides = SchemaOverrides::default();
    let schemas = RelationSchemas::read(selection, described, &overrides);
    for (_, own) in &tables {
        let is_sound = |index: &Relation| {
            errors().all(|finding| {
                finding.relation != index.identity || finding.code == Code::IndexEntryDangling
            })
        };
        of_table(own[0].0, own.iter().map(|(_, finding)| *finding), &schemas, is_sound, visit);
    }
}

fn of_table<'f>(
    table: &Relation,
    findings: impl Iterator<Item = &'f Finding>,
    schemas: &RelationSchemas,
    is_sound: impl Fn(&Relation) -> bool,
    visit: &mut dyn FnMut(&LostRow),
) {
    let (fork, schema) =
        (ForkFiles::open_without_findings(table, Fork::Main), schemas.of(table).ok());
    let end = fork.as_ref().map_or(0, ForkFiles::block_count);
    let blocks_of = |finding: &Finding| -> Range<BlockNumber> {
        let (first, last) =
            (finding.block.unwrap_or(end), finding.last_block.or(finding.block).unwrap_or(end));
        first..if last >= end && SHORTENS_FILE.contains(&finding.code) {
            BlockNumber::MAX
        } else {
            last.saturating_add(1)
        }
    };
    let blocks = merged(findings.map(blocks_of));
    let mut search = LostRowSearch::new(table, schema.as_ref(), schemas, is_sound);
    let mut salvager = table
        .engine
        .and_then(|engine| AccessMethod::of(engine).table()?.salvager(table, schema.as_ref()));
    for (fork, range) in fork
        .iter()
        .flat_map(|fork| blocks.iter().map(move |range| (fork, range.start..range.end.min(end))))
    {
        let mut pages = PageReader::new(fork, range.clone());
        for block in range {
            match (pages.peek(block), &mut salvager) {
                (read @ (Block::Sound(page) | Block::Damaged(page)), Some(salvager)) => search
                    .keep(
                        block,
                        &salvager.salvage(&page, block, matches!(read, Block::Damaged(_))),
                        false,
                    ),
                // Without a salvager, nothing tells which of the page's rows are lost.
                (Block::Sound(_) | Block::Damaged(_), None) => return,
                (Block::New(_) | Block::Unreadable, _) => {}
            }
        }
    }
    let mut tally = LostRowTally::default();
    let caveat =
        search.run(&blocks, salvager.as_mut().map(|own| &mut **own as _), &mut |_, row| {
            tally.add(row);
            visit(row)
        });
    if tally.count > 0 {
        let others = caveat.map_or(String::new(), |reason| {
            format!(" Other rows may be lost too, because {reason}.")
        });
        table.journal().note(format!(
            "{} has lost the rows with these keys, unless they had been deleted: {tally}. --json lists all {}.{others}",
            table.label(),
            Count(tally.count, "")
        ));
    }
}
