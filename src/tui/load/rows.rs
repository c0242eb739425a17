//! The screens about rows: a row's history, a TOAST value, and the results of a search.

use std::{cell::Cell, sync::Arc};

use super::{MAX_LIST_ROWS, OpenedInput, json_lines, search_limits::search_limits};
use crate::{
    access::{
        shared::{
            page_kind::PageKind,
            rows::{OwnedValues, RowValues},
        },
        view::{ItemSearch, PageView},
    },
    analysis::{
        history,
        history::RowHistory,
        inspect::{ForkInspector, InspectedFork},
        schemas::table_method_of,
    },
    base::{
        progress::Progress,
        types::{BlockNumber, Count, Fork, Quoted, Size, Tid, printable},
    },
    cluster::Input,
    datadir::JobError,
    datum::ToastPointer,
    format::page::BLOCK_SIZE,
    output::{json::JsonRecord, text, text::style},
    tui::{
        place::{Place, RelationLabel},
        screen::{ListCursor, ListRow, Listing, WrappedText},
    },
};

/// A TOAST value of more bytes than this is not fetched.
const MAX_TOAST_LEN: usize = 8 << 20;
/// Only this much of a value is shown.
const MAX_VALUE_CHARS: usize = 600;

/// Lists the versions of the row at `tid`. The list is shown at once, and again with the commit times
/// and the pruned versions, for which the WAL may have to be read.
pub fn history(
    opened: &OpenedInput,
    rel: &RelationLabel,
    tid: Tid,
    progress: &dyn Progress,
    show: &dyn Fn(Listing),
) -> Result<(), JobError> {
    let cluster = opened.selection.cluster.as_ref();
    let needs_wal = cluster.is_some_and(|cluster| cluster.trust().is_behind_wal());
    let with_wal =
        needs_wal.then(|| OpenedInput::open(&opened.options, true, progress)).transpose()?;
    let opened = with_wal.as_ref().unwrap_or(opened);
    let relation = opened.find_relation(rel)?.relation;
    let (method, schema) = (table_method_of(&relation)?, opened.schema(&relation, true)?);
    let needs_past = Cell::new(false);
    let without_past = || {
        needs_past.set(true);
        None
    };
    let mut history = history::follow(&relation, method, &schema, tid, &without_past)?;
    show(versions(rel, &history));
    if needs_past.get() {
        history = history::follow(&relation, method, &schema, tid, &|| opened.past(progress).ok())?;
    }
    history.add_commit_times(
        &[],
        &opened.selection,
        &Input { progress, ..opened.input.clone() },
    )?;
    show(versions(rel, &history));
    Ok(())
}

fn versions(rel: &RelationLabel, history: &RowHistory) -> Listing {
    let row = |entry: &history::HistoryEntry| {
        let changed: Vec<_> =
            entry.changed.iter().flatten().map(|name| format!("* {}", Quoted(name))).collect();
        let shown = entry.clone();
        ListRow {
            text: format!(
                "{}  {}",
                text::history::describe_entry(entry),
                style::paint(style::GOOD.bold(), changed.join(" "))
            ),
            target: Some(rel.item(entry.ctid)),
            json: Some(json_lines(vec![JsonRecord::Version(entry)])),
            detail: Some(WrappedText::new(move |out| text::history::write_entry(out, &shown))),
            ..ListRow::default()
        }
    };
    let entries = &history.entries;
    let columns =
        entries.iter().filter_map(|entry| Some(entry.values.values.as_ref()?.len())).max();
    let (starts, ends, is_empty) = (history.starts, history.ends, entries.is_empty());
    Listing {
        intro: WrappedText::new(move |out| {
            text::history::write_ends(out, starts, Some(ends).filter(|_| !is_empty))
        }),
        heading: "versions, oldest first; * marks a column that changed".into(),
        rows: entries.iter().map(row).collect(),
        detail_height: columns.unwrap_or(0) as u16 + 2,
        cursor: ListCursor::at(
            entries.iter().rposition(|entry| entry.ctid == history.ctid).unwrap_or(0),
        ),
        ..Listing::default()
    }
}

/// Lists the chunks of a TOAST value, with the start of the value below them.
pub fn toast_value(
    opened: &OpenedInput,
    rel: &RelationLabel,
    attnum: usize,
    pointer: ToastPointer,
) -> Result<Listing, JobError> {
    let schema = opened.schema(&opened.find_relation(rel)?.relation, true)?;
    let (Some(toast), Some(attribute)) = (&schema.toast, schema.attributes.get(attnum - 1)) else {
        return Err(JobError::Unsuitable {
            name: rel.to_string(),
            cause: "has a TOAST pointer, but its TOAST table was not found".into(),
            advice: "Start browse again, and give the TOAST table's file with --toast.".into(),
        });
    };
    let (raw, stored) = (Size(pointer.raw_len() as u64), Size(pointer.stored_len() as u64));
    let value = (pointer.raw_len() <= MAX_TOAST_LEN).then(|| {
        let mut text = Vec::new();
        schema
            .printer
            .print(&attribute.type_, &toast.reader().fetch(pointer)?, &mut text)
            .map(|()| text)
    });
    let value = match value {
        Some(Ok(text)) => {
            let text = schema.printer.encoding.decode(&text);
            let start: String = text.chars().take(MAX_VALUE_CHARS).collect();
            format!("{}{}", printable(&start), if start.len() < text.len() { "…" } else { "" })
        }
        Some(Err(defect)) => style::paint(
            style::BAD,
            format_args!("The value cannot be read: {}.", printable(defect.message())),
        ),
        None => "The value is too large to show here. Use `pgstrata rows` to read it.".into(),
    };
    let chunks = toast.locate_chunks(pointer.va_valueid, MAX_LIST_ROWS);
    let row = |&(seq, tid, len): &(u32, Tid, usize)| {
        ListRow::new(
            format!("{seq:>9}  {len:>6}  {tid}"),
            Some(RelationLabel::of(&toast.relation).item(tid)),
        )
    };
    let intro = format!(
        "The value of column {} is {raw}. It takes {stored} in {}.",
        Quoted(&attribute.name),
        RelationLabel::of(&toast.relation)
    );
    Ok(Listing {
        heading: "chunk_seq  length  ctid".into(),
        rows: chunks
            .iter()
            .map(|chunk| ListRow { detail: Some(WrappedText::of(&*value)), ..row(chunk) })
            .collect(),
        detail_height: 9,
        ..Listing::with_intro(if chunks.is_empty() { format!("{intro}\n{value}") } else { intro })
    })
}

/// An item that a search found.
struct SearchHit {
    tid: Tid,
    text: String,
    values: Arc<OwnedValues>,
}

/// Searches the main fork from block `from` on, until the list is full. The first hits are shown
/// while the search goes on.
pub fn search(
    opened: &OpenedInput,
    rel: &RelationLabel,
    text: &str,
    from: BlockNumber,
    progress: &dyn Progress,
    show: &(dyn Fn(Listing) + Sync),
) -> Result<(), JobError> {
    let selected = opened.find_relation(rel)?;
    let mut target = InspectedFork::of(&selected, Some(Fork::Main), None)?;
    target.blocks = from..target.files.block_count();
    let (schema, needle) = (opened.schema(&selected.relation, true).ok(), ItemSearch::new(text));
    let mut limits = search_limits(&target.files, schema.as_deref(), &needle)?;
    let listing = |hits: &[SearchHit], intro: String| Listing {
        heading: format!("{:<12} {:<9} {:<16} values", "ctid", "state", "found in"),
        rows: hits.iter().map(|hit| hit_row(rel, hit)).collect(),
        detail_height: 5,
        ..Listing::with_intro(intro)
    };
    show(Listing::with_intro("Searching…"));
    progress.begin("Searching", (target.blocks.len() * BLOCK_SIZE) as u64);
    let mut searched = 0;
    let find = |view: &mut PageView,
                values: Option<&mut RowValues>,
                (hits, end, pages): &mut (Vec<SearchHit>, BlockNumber, u32)| {
        *pages += u32::from(view.kind != PageKind::Damaged);
        view.add_values(values);
        progress.advance(BLOCK_SIZE as u64);
        *end = view.block + 1;
        hits.extend(needle.matches(view).into_iter().map(|found| {
            let (tid, state) = (
                Tid { block: view.block, lp: found.lp },
                found.state.map_or("", |state| state.name()),
            );
            let text = format!("{:<12} {state:<9} {:<16}", tid.to_string(), found.found_in);
            SearchHit { tid, text, values: found.values.shortened_to(MAX_VALUE_CHARS).into() }
        }));
    };
    let mut hits = Vec::new();
    let outcome = ForkInspector::new(&target, schema.as_deref(), false).render(find, |batch| {
        let (more, end, pages) = std::mem::take(batch);
        searched += pages;
        if hits.is_empty() && !more.is_empty() {
            show(listing(&more, "Searching…".into()));
        }
        hits.extend(more);
        if hits.len() < MAX_LIST_ROWS && progress.check_cancelled().is_ok() {
            Ok(())
        } else {
            Err(end)
        }
    });
    progress.check_cancelled()?;
    let rest = outcome.err().filter(|&end| end < target.blocks.end);
    let scope = match (from, rest) {
        (0, None) => "in the whole relation".into(),
        _ => format!("in blocks {from} to {}", rest.unwrap_or(target.blocks.end).saturating_sub(1)),
    };
    let unread = rest.unwrap_or(target.blocks.end).saturating_sub(from).saturating_sub(searched);
    limits.extend(
        (unread > 0)
            .then(|| format!("Not searched: {} that cannot be read.", Count(unread, "block"))),
    );
    let caveat: String = limits.iter().flat_map(|limit| [" ", limit]).collect();
    let mut listing = listing(
        &hits,
        format!(
            "Found {} {scope}. The search includes dead tuples.{caveat}",
            Count(hits.len(), "item")
        ),
    );
    listing.neighbours.next =
        rest.map(|from| Place::Search { rel: rel.clone(), text: text.into(), from });
    show(listing);
    Ok(())
}

fn hit_row(rel: &RelationLabel, SearchHit { tid, text, values }: &SearchHit) -> ListRow {
    let whole = values.clone();
    ListRow {
        text: format!("{text} {}", text::values::values_in_line(values, 20)),
        target: Some(rel.item(*tid)),
        detail: Some(WrappedText::new(move |out| {
            text::paragraph(out, "", &text::values::values_in_line(&whole, 100))
        })),
        ..ListRow::default()
    }
}
