//! Rows: their history, their TOAST values, and the search for them.

use std::sync::Arc;

use super::{MOST_ROWS, World, json_lines};
use crate::{
    access::{
        shared::rows::{OwnedValues, RowValues},
        view::{Needle, PageView},
    },
    analysis::{
        history,
        history::History,
        inspect::{Inspector, Target},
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
    output::{json::Record, text, text::style},
    tui::{
        place::{Place, Rel},
        screen::{Cursor, Listing, Prose, Row},
    },
};

/// A TOAST value that is larger is not put together, and of a smaller one only the start is shown.
const LARGEST_VALUE: usize = 8 << 20;
const MOST_CHARACTERS: usize = 600;

/// The versions come first, and then their times, for which the WAL may have to be read.
pub fn history(
    world: &World,
    rel: &Rel,
    tid: Tid,
    progress: &dyn Progress,
    show: impl Fn(Listing),
) -> Result<(), JobError> {
    let cluster = world.selection.cluster.as_ref();
    let needs_wal = cluster.is_some_and(|cluster| cluster.trust().is_behind_wal());
    let informed = needs_wal.then(|| World::open(&world.origin, true, progress)).transpose()?;
    let world = informed.as_ref().unwrap_or(world);
    let relation = world.selected(rel)?.relation;
    let mut history = history::follow(
        &relation,
        table_method_of(&relation)?,
        &*world.schema(&relation, true)?,
        tid,
    )?;
    show(versions(rel, &history));
    history.date(&[], &world.selection, &Input { progress, ..world.input.clone() })?;
    show(versions(rel, &history));
    Ok(())
}

fn versions(rel: &Rel, history: &History) -> Listing {
    let row = |entry: &history::Entry| {
        let changed: Vec<_> =
            entry.changed.iter().flatten().map(|name| format!("* {}", Quoted(name))).collect();
        let shown = entry.clone();
        Row {
            text: format!(
                "{}  {}",
                text::history::event(entry),
                style::paint(style::GOOD.bold(), changed.join(" "))
            ),
            target: Some(rel.item(entry.ctid)),
            json: Some(json_lines([Record::Version(entry)])),
            detail: Some(Prose::new(move |out| text::history::write_entry(out, &shown))),
            ..Row::default()
        }
    };
    let entries = &history.entries;
    let columns =
        entries.iter().filter_map(|entry| Some(entry.values.values.as_ref()?.len())).max();
    let (starts, ends, is_empty) = (history.starts, history.ends, entries.is_empty());
    Listing {
        intro: Prose::new(move |out| {
            text::history::limits(out, starts, Some(ends).filter(|_| !is_empty))
        }),
        heading: "versions, oldest first; * marks a column that changed".into(),
        rows: entries.iter().map(row).collect(),
        detail_height: columns.unwrap_or(0) as u16 + 2,
        cursor: Cursor::at(
            entries.iter().rposition(|entry| entry.ctid == history.ctid).unwrap_or(0),
        ),
        ..Listing::default()
    }
}

/// The start of the value, and its chunks.
pub fn toasted(
    world: &World,
    rel: &Rel,
    attnum: usize,
    pointer: ToastPointer,
) -> Result<Listing, JobError> {
    let schema = world.schema(&world.selected(rel)?.relation, true)?;
    let (Some(toast), Some(attribute)) = (&schema.toast, schema.attributes.get(attnum - 1)) else {
        return Err(JobError::Unsuitable {
            name: rel.to_string(),
            cause: "has no TOAST table at hand".into(),
            advice: "--toast can name its file.".into(),
        });
    };
    let (raw, stored) = (Size(pointer.raw_len() as u64), Size(pointer.stored_len() as u64));
    let value = (pointer.raw_len() <= LARGEST_VALUE).then(|| {
        let mut text = Vec::new();
        schema
            .printer
            .print(&attribute.type_, &toast.reader().fetch(pointer)?, &mut text)
            .map(|()| text)
    });
    let value = match value {
        Some(Ok(text)) => {
            let text = schema.printer.encoding.decode(&text);
            let start: String = text.chars().take(MOST_CHARACTERS).collect();
            format!("{}{}", printable(&start), if start.len() < text.len() { "…" } else { "" })
        }
        Some(Err(defect)) => style::paint(
            style::BAD,
            format_args!("It cannot be read: {}.", printable(defect.message())),
        ),
        None => "`pgstrata rows` gives a value of this size.".into(),
    };
    let chunks = toast.places_of(pointer.va_valueid, MOST_ROWS);
    let row = |&(seq, tid, len): &(u32, Tid, usize)| {
        Row::new(format!("{seq:>9}  {len:>6}  {tid}"), Some(Rel::of(&toast.relation).item(tid)))
    };
    let intro = format!(
        "Column {}: {raw}, stored as {stored} in {}.",
        Quoted(&attribute.name),
        Rel::of(&toast.relation)
    );
    Ok(Listing {
        heading: "chunk_seq  length  ctid".into(),
        rows: chunks
            .iter()
            .map(|chunk| Row { detail: Some(Prose::of(&*value)), ..row(chunk) })
            .collect(),
        detail_height: 9,
        ..Listing::saying(if chunks.is_empty() { format!("{intro}\n{value}") } else { intro })
    })
}

struct Hit {
    tid: Tid,
    text: String,
    values: Arc<OwnedValues>,
}

/// The first hits are shown while the search goes on.
pub fn search(
    world: &World,
    rel: &Rel,
    text: &str,
    from: BlockNumber,
    progress: &dyn Progress,
    show: impl Fn(Listing) + Sync,
) -> Result<(), JobError> {
    let selected = world.selected(rel)?;
    let mut target = Target::of(&selected, Some(Fork::Main), None)?;
    target.blocks = from..target.files.block_count();
    let (schema, needle) = (world.schema(&selected.relation, true).ok(), Needle::new(text));
    let listing = |hits: &[Hit], intro: String| Listing {
        heading: format!("{:<12} {:<9} {:<16} values", "ctid", "state", "found in"),
        rows: hits.iter().map(|hit| hit_row(rel, hit)).collect(),
        detail_height: 5,
        ..Listing::saying(intro)
    };
    show(Listing::saying("Searching…"));
    progress.begin("Searching", (target.blocks.len() * BLOCK_SIZE) as u64);
    let find = |view: &mut PageView,
                values: Option<&mut RowValues>,
                (hits, end): &mut (Vec<Hit>, BlockNumber)| {
        view.add_values(values);
        progress.advance(BLOCK_SIZE as u64);
        *end = view.block + 1;
        hits.extend(needle.matches(view).into_iter().map(|found| {
            let (tid, state) = (
                Tid { block: view.block, lp: found.lp },
                found.state.map_or("", |state| state.name()),
            );
            let text = format!("{:<12} {state:<9} {:<16}", tid.to_string(), found.found_in);
            Hit { tid, text, values: found.values.abridged(MOST_CHARACTERS).into() }
        }));
    };
    let mut hits = Vec::new();
    let outcome = Inspector::new(&target, schema.as_deref(), false).render(find, |batch| {
        let (more, end) = std::mem::take(batch);
        if hits.is_empty() && !more.is_empty() {
            show(listing(&more, "Searching…".into()));
        }
        hits.extend(more);
        if hits.len() < MOST_ROWS && progress.check_cancelled().is_ok() { Ok(()) } else { Err(end) }
    });
    progress.check_cancelled()?;
    let rest = outcome.err().filter(|&end| end < target.blocks.end);
    let scope = match (from, rest) {
        (0, None) => "in its pages".into(),
        _ => format!("in blocks {from} to {}", rest.unwrap_or(target.blocks.end).saturating_sub(1)),
    };
    let unnamed =
        if schema.is_none() { " Its columns are unknown, so only xids were searched." } else { "" };
    let mut listing = listing(
        &hits,
        format!("Found {} {scope}, dead versions included.{unnamed}", Count(hits.len(), "item")),
    );
    listing.neighbours.next =
        rest.map(|from| Place::Search { rel: rel.clone(), text: text.into(), from });
    show(listing);
    Ok(())
}

fn hit_row(rel: &Rel, Hit { tid, text, values }: &Hit) -> Row {
    let whole = values.clone();
    Row {
        text: format!("{text} {}", text::values::values_in_line(values, 20)),
        target: Some(rel.item(*tid)),
        detail: Some(Prose::new(move |out| {
            text::paragraph(out, "", &text::values::values_in_line(&whole, 100))
        })),
        ..Row::default()
    }
}
