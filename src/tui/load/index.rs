//! The structure of an index: a btree as a tree, or a hash index as a list of buckets.

use super::{MAX_LIST_ROWS, OpenedInput};
use crate::{
    access::view::{PageBody, PageView},
    analysis::inspect::{ForkInspector, InspectedFork},
    base::types::{BlockNumber, Count, Fork},
    cluster::PageReader,
    datadir::JobError,
    format::{decode::Silent, index::hash, page::BLOCK_SIZE},
    output::{text, text::style},
    tui::{
        place::{PageMark, Place, RelationLabel},
        screen::{ListCursor, ListRow, Listing},
    },
};

/// How many overflow pages of one bucket are listed.
const MAX_OVERFLOW_PAGES: usize = 100;

fn no_metapage_error(rel: &RelationLabel) -> JobError {
    JobError::Unsuitable {
        name: rel.to_string(),
        cause: "has no readable metapage, so its structure cannot be shown".into(),
        advice: "You can still open its pages from the map.".into(),
    }
}

fn fullness(free: usize) -> String {
    format!(
        "{:>4} full",
        text::share((BLOCK_SIZE - free.min(BLOCK_SIZE)) as u64, BLOCK_SIZE as u64)
    )
}

/// A one-line description of a btree page, and the block and lowest key of each of its children.
fn describe_node(view: &PageView) -> (String, Vec<(BlockNumber, String)>) {
    let PageBody::Btree(body) = &view.body else {
        return (style::paint(style::BAD, format_args!("{} page", view.kind)), Vec::new());
    };
    let children =
        body.items.iter().filter_map(|item| Some((item.downlink?, text::page::index::key(item))));
    let kind = view.kind.to_string().replace("btree_", "");
    (
        format!("{kind:<8} {:>4} items {}", body.items.len(), fullness(body.stats.free_size)),
        children.collect(),
    )
}

/// Lists a btree with one branch expanded: the root, and below it the pages in `path`. The page
/// `at` is selected.
pub fn tree(
    opened: &OpenedInput,
    rel: &RelationLabel,
    path: &[BlockNumber],
    at: Option<BlockNumber>,
) -> Result<Listing, JobError> {
    let selected = opened.find_relation(rel)?;
    let target = InspectedFork::of(&selected, Some(Fork::Main), None)?;
    target.files.allow_random_access();
    let schema = opened.schema(&selected.relation, false).ok();
    let (with_keys, without_keys) = (
        ForkInspector::new(&target, schema.as_deref(), false),
        ForkInspector::new(&target, None, false),
    );
    let meta = |view: &PageView| match &view.body {
        PageBody::Btree(body) => body.meta.as_ref().map(|meta| (meta.root, meta.level)),
        _ => None,
    };
    let (root, level) =
        without_keys.page(0, meta).0.flatten().ok_or_else(|| no_metapage_error(rel))?;
    if root == 0 {
        return Ok(Listing::with_intro("The index is empty: it has no root page yet."));
    }

    let place = |path: &[BlockNumber], at| Place::Tree {
        rel: rel.clone(),
        path: path.into(),
        at: Some(at),
    };
    let open: Vec<_> = [root].into_iter().chain(path.iter().copied()).collect();
    let (mut rows, mut cursor) = (Vec::new(), 0);
    // The pages still to list: block, lowest key, depth, and whether the page is expanded.
    let mut pending = vec![(root, String::new(), 0, true)];
    while let Some((block, key, depth, is_open)) = pending.pop() {
        let inspector = if is_open { &with_keys } else { &without_keys };
        let unreadable = || (style::paint(style::BAD, "cannot be read"), Vec::new());
        let (words, children) = inspector.page(block, describe_node).0.unwrap_or_else(unreadable);
        let sign = if children.is_empty() {
            ' '
        } else if is_open {
            '▾'
        } else {
            '▸'
        };
        let from = if key.is_empty() { key } else { format!("{} {key}", style::faint("from")) };
        let label = format!("{}{sign} block {block}", "  ".repeat(depth));
        let above = &path[..depth.saturating_sub(1)];
        cursor = if at == Some(block) { rows.len() } else { cursor };
        rows.push(ListRow {
            expanded: children
                .first()
                .filter(|_| !is_open)
                .map(|_| place(&[above, &[block]].concat(), block)),
            collapsed: match depth {
                1.. if is_open && !children.is_empty() => Some(place(above, block)),
                2.. => Some(place(&path[..depth - 2], open[depth - 1])),
                _ => None,
            },
            ..ListRow::new(
                format!("{label:<22} {words}  {from}"),
                Some(rel.page(block, PageMark::Nothing)),
            )
        });
        // A damaged page may have several downlinks to one child. Expand only the first.
        let opened = children.iter().position(|(child, _)| open.get(depth + 1) == Some(child));
        let below = children.into_iter().enumerate().rev().filter(|_| is_open);
        pending
            .extend(below.map(|(nth, (child, key))| (child, key, depth + 1, opened == Some(nth))));
    }
    let intro = format!(
        "This btree has {}. Press Right to expand a branch, Left to collapse it.",
        Count(u64::from(level) + 1, "level")
    );
    Ok(Listing { rows, cursor: ListCursor::at(cursor), ..Listing::with_intro(intro) })
}

/// Lists the buckets of a hash index from bucket `first` on, each followed by its overflow pages.
pub fn buckets(opened: &OpenedInput, rel: &RelationLabel, first: u32) -> Result<Listing, JobError> {
    let selected = opened.find_relation(rel)?;
    let files = InspectedFork::of(&selected, Some(Fork::Main), None)?.files;
    files.allow_random_access();
    let mut pages = PageReader::random(&files);
    let meta = pages.peek(0).page().and_then(|page| hash::HashMetaPage::of(&page, Silent).ok());
    let meta = meta.filter(|meta| meta.verify().is_ok()).ok_or_else(|| no_metapage_error(rel))?;
    let step = MAX_LIST_ROWS as u32;
    let mut rows = Vec::new();
    for bucket in (first..=meta.maxbucket).take(MAX_LIST_ROWS) {
        let (mut next, mut chain) = (Some(meta.block_of_bucket(bucket)), Vec::new());
        while let Some(block) = next.take().filter(|block| !chain.contains(block)) {
            let page = pages.peek(block).page();
            let special = page
                .and_then(|page| hash::HashSpecial::of(&page, Silent))
                .filter(|own| own.hasho_bucket == bucket);
            let words = match page.zip(special) {
                Some((page, special)) => {
                    next = special.next().filter(|_| chain.len() < MAX_OVERFLOW_PAGES);
                    let more =
                        if next == special.next() { "" } else { ", more overflow pages not shown" };
                    format!(
                        "{:>4} items {}{more}",
                        page.line_pointer_count(),
                        fullness(page.free_space())
                    )
                }
                None => style::paint(style::BAD, "unreadable, or not a page of this bucket"),
            };
            let label =
                if chain.is_empty() { format!("bucket {bucket}") } else { "  └ overflow".into() };
            rows.push(ListRow::new(
                format!("{label:<16} block {block:<9} {words}"),
                Some(rel.page(block, PageMark::Nothing)),
            ));
            chain.push(block);
        }
    }
    let mut listing = Listing {
        rows,
        ..Listing::with_intro(format!(
            "This hash index has {}. Overflow pages are listed below their bucket.",
            Count(meta.buckets(), "bucket")
        ))
    };
    let place = |first| Place::Buckets { rel: rel.clone(), first };
    listing.neighbours.previous = first.checked_sub(step).map(place);
    listing.neighbours.next =
        first.checked_add(step).filter(|&next| next <= meta.maxbucket).map(place);
    Ok(listing)
}
