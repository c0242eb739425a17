//! Loads the browser's list of WAL records, a single record, and a full-page image as a page.

use std::{collections::VecDeque, ops::ControlFlow, sync::Arc};

use super::{MOST_ROWS, World, fields, findings, page};
use crate::{
    analysis::wal::{Conditions, RecordFilter, Render, Subject},
    base::{
        progress::Progress,
        types::{Lsn, LsnRange, Xid, printable},
    },
    cluster::{Input, output_folder, saving},
    datadir::JobError,
    format::wal::{
        image::restore_image,
        record::{BlockRef, Record},
    },
    output::{json::wal_record::WalJsonLines, text::wal_dump},
    tui::{
        place::{Anchor, Mark, Place, Rel},
        screen::{Cursor, Entry, Item, Listing, Prose, Row, Sheet},
    },
};

/// How many bytes the search for earlier records goes back on its first try.
const FIRST_WINDOW: u64 = 64 << 10;

/// Parses a filter, whose words are `key=value`. A name may have spaces within its quotes.
fn conditions(text: &str) -> Result<Conditions, JobError> {
    let mut is_quoted = false;
    let words = text.split(|c: char| {
        is_quoted ^= c == '"';
        c == ' ' && !is_quoted
    });
    let mut conditions = Conditions::default();
    for word in words.filter(|word| !word.is_empty()) {
        let refusal = || JobError::Unsuitable {
            name: printable(word).into(),
            cause: "is not a filter".into(),
            advice: "Use xid=743, rmgr=Heap/DELETE, rel=orders, block=3 or images.".into(),
        };
        match word.split_once('=') {
            Some(("xid", xid)) => conditions.xids.push(Xid(xid.parse().map_err(|_| refusal())?)),
            Some(("rmgr", name)) => conditions.types.push(name.into()),
            Some(("rel", name)) => conditions.relations.push(name.into()),
            Some(("block", blocks)) => {
                conditions.blocks = Some(blocks.parse().map_err(|_| refusal())?)
            }
            None if word == "images" => conditions.only_images = true,
            _ => return Err(refusal()),
        }
    }
    Ok(conditions)
}

fn rendered(render: &mut impl Render, record: &Record, subject: &Subject) -> String {
    let mut bytes = Vec::new();
    render.render(record, subject, &mut bytes);
    String::from_utf8(bytes).expect("output is UTF-8")
}

/// The line of `wal dump`, without the gaps between its columns.
fn in_words(line: &str) -> Prose {
    Prose::of(line.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// One screen's worth of the records that match the filter `text`, starting or ending at `anchor`.
pub fn records(
    world: &World,
    text: &str,
    anchor: Anchor,
    progress: &dyn Progress,
) -> Result<Listing, JobError> {
    let subject = world.wal()?;
    let filter =
        subject.new_filter(conditions(text)?, &Input { progress, ..world.input.clone() })?;
    let (extent, mut lines, mut json) =
        (subject.extent(), wal_dump::WalTextLines::new(false), WalJsonLines::new(false));
    let mut row = |record: &Record| {
        let text = rendered(&mut lines, record, subject).trim_end().to_owned();
        let row = Row {
            detail: Some(in_words(&text)),
            json: Some(rendered(&mut json, record, subject)),
            ..Row::new(text, Some(Place::WalRecord(record.start)))
        };
        (LsnRange { start_lsn: record.start, end_lsn: record.end }, row)
    };
    let (mut rows, mut range) = (VecDeque::new(), extent);
    match anchor {
        Anchor::From(lsn) => {
            range.start_lsn = lsn.max(extent.start_lsn);
            range.end_lsn = range.end_lsn.max(range.start_lsn);
            subject.each(range, &filter, progress, |record| {
                rows.push_back(row(record));
                if rows.len() < MOST_ROWS {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                }
            })?;
            range.end_lsn = rows.get(MOST_ROWS - 1).map_or(range.end_lsn, |(lsns, _)| lsns.end_lsn);
        }
        // WAL can only be read forwards, so try longer and longer ranges that end there.
        Anchor::UpTo(lsn) => {
            let (end_lsn, mut window) =
                (lsn.min(extent.end_lsn).max(extent.start_lsn), FIRST_WINDOW);
            range = LsnRange { start_lsn: end_lsn, end_lsn };
            let mut starts = VecDeque::new();
            while starts.len() < MOST_ROWS && range.start_lsn > extent.start_lsn {
                range.start_lsn = extent.start_lsn.max(Lsn(end_lsn.0.saturating_sub(window)));
                window = window.saturating_mul(4);
                starts.clear();
                subject.each(range, &filter, progress, |record| {
                    starts.drain(..starts.len().saturating_sub(MOST_ROWS - 1));
                    starts.push_back(record.start);
                    ControlFlow::Continue(())
                })?;
            }
            range.start_lsn = if starts.len() < MOST_ROWS { range.start_lsn } else { starts[0] };
            subject.each(range, &filter, progress, |record| {
                rows.push_back(row(record));
                ControlFlow::Continue(())
            })?;
        }
    }
    let count = rows.len();
    let gaps = world.input.journal.findings().into_iter().filter_map(|finding| {
        let lsns = finding
            .lsns
            .filter(|lsns| lsns.start_lsn <= range.end_lsn && range.start_lsn < lsns.end_lsn)?;
        Some((lsns, Row { target: None, ..findings::row(world, finding) }))
    });
    let mut rows: Vec<_> = rows.into_iter().chain(gaps).collect();
    rows.sort_by_key(|(lsns, _)| lsns.start_lsn);

    let place = |anchor| Place::Wal { filter: text.into(), anchor };
    let (has_earlier, has_later) = match anchor {
        Anchor::From(_) => (range.start_lsn > extent.start_lsn, count == MOST_ROWS),
        Anchor::UpTo(_) => (count == MOST_ROWS, range.end_lsn < extent.end_lsn),
    };
    let nothing = if count == 0 { "No record matches here. " } else { "" };
    let mut listing = Listing {
        heading: wal_dump::heading(),
        cursor: Cursor::at(if matches!(anchor, Anchor::UpTo(_)) {
            rows.len().saturating_sub(1)
        } else {
            0
        }),
        rows: rows.into_iter().map(|(_, row)| row).collect(),
        detail_height: 5,
        ..Listing::saying(format!("{nothing}The segments cover {extent}."))
    };
    listing.neighbours.previous = has_earlier.then(|| place(Anchor::UpTo(range.start_lsn)));
    listing.neighbours.first = has_earlier.then(|| place(Anchor::From(Lsn(0))));
    listing.neighbours.next = has_later.then(|| place(Anchor::From(range.end_lsn)));
    listing.neighbours.last = has_later.then(|| place(Anchor::UpTo(extent.end_lsn)));
    Ok(listing)
}

/// Calls `make` with the first record that starts at or after `lsn`.
fn with_record<T>(subject: &Subject, lsn: Lsn, make: impl Fn(&Record) -> T) -> Result<T, JobError> {
    let mut made = None;
    subject.each(
        LsnRange { start_lsn: lsn, ..subject.extent() },
        &RecordFilter::default(),
        &(),
        |record| {
            made = Some(make(record));
            ControlFlow::Break(())
        },
    )?;
    made.ok_or_else(|| JobError::Unsuitable {
        name: lsn.to_string(),
        cause: "has no record at or after it".into(),
        advice: format!("The segments cover {}.", subject.extent()),
    })
}

/// The relation of a block, but only if the block's file is still that relation's current file.
fn relation_of(world: &World, subject: &Subject, block: &BlockRef) -> Option<Rel> {
    let rel =
        Rel::named(&subject.name_of(block.locator).identity).filter(|rel| world.knows(rel))?;
    (world.selected(&rel).ok()?.relation.filenode == Some(block.locator.relfilenode)).then_some(rel)
}

/// The first record at or after `lsn`, field by field.
pub fn record(world: &World, lsn: Lsn) -> Result<Sheet, JobError> {
    let subject = world.wal()?;
    with_record(subject, lsn, |record| {
        let earlier = Some(record.header.xl_prev)
            .filter(|&prev| prev >= subject.extent().start_lsn)
            .map(Place::WalRecord);
        let mut items = fields::by_group(&wal_dump::fields(record), |field| {
            earlier.clone().filter(|_| field.name == "xl_prev")
        });
        for block in record.blocks() {
            let name = format!("block {}", block.id);
            let known =
                items.iter().position(|item| item.name == name).map(|nth| items.remove(nth));
            let mut item = known.unwrap_or(Item { name, ..Item::default() });
            let (fork, number) = (block.fork, block.block);
            let image = block.image.map(|_| Place::Image { lsn: record.start, id: block.id });
            let page = relation_of(world, subject, block).map(|rel| Place::Page {
                rel,
                fork,
                block: number,
                mark: Mark::Nothing,
            });
            let label = wal_dump::label(&subject.name_of(block.locator).identity, block.locator);
            item.text = format!(
                "{}: {label}, {fork} fork, block {number}{}",
                item.name,
                if image.is_some() { ", with an image" } else { "" }
            );
            item.entries.iter_mut().for_each(|entry| entry.link = image.clone().map(Box::new));
            item.entries.extend(page.clone().map(|page| Entry {
                name: "the page today".into(),
                link: Some(page.into()),
                ..Entry::default()
            }));
            item.link = image.or(page);
            items.push(item);
        }
        items.iter_mut().for_each(fields::summarize);
        let mut sheet = Sheet {
            summary: in_words(&rendered(&mut wal_dump::WalTextLines::new(false), record, subject)),
            bytes: record.bytes.to_vec(),
            json: rendered(&mut WalJsonLines::new(true), record, subject),
            ..Sheet::default()
        };
        (sheet.neighbours.previous, sheet.neighbours.next) =
            (earlier, Some(Place::WalRecord(record.end)));
        let first_block = items.iter().position(|item| item.link.is_some());
        sheet.items = items;
        sheet.select(Default::default(), first_block.unwrap_or(0));
        sheet
    })
}

/// Shows a full-page image as a page. The image is saved in a private folder for a moment, and read
/// as `page` reads a saved image.
pub fn image(world: &World, lsn: Lsn, id: u8) -> Result<Sheet, JobError> {
    let subject = world.wal()?;
    let restored = with_record(subject, lsn, |record| {
        let block = record.block(id)?;
        Some((
            restore_image(record, block)?,
            subject.image_name(record, block),
            subject.name_of(block.locator).identity,
        ))
    });
    let refusal = |cause: &str| JobError::Unsuitable {
        name: format!("Image {id} at {lsn}"),
        cause: format!("cannot be restored: {cause}"),
        advice: "Only the raw bytes of the record can be shown.".into(),
    };
    let (bytes, name, identity) = restored?.ok_or_else(|| refusal("the record has changed"))?;
    let bytes = bytes.map_err(|defect| refusal(defect.message()))?;
    let scratch = tempfile::tempdir()
        .map_err(|cause| output_folder::unwritable(&std::env::temp_dir(), &cause))?;
    let path = scratch.path().join(name.to_string());
    saving::save_new(&path, &bytes).map_err(|cause| output_folder::unwritable(&path, &cause))?;
    let input = Input { journal: Arc::default(), ..world.input.clone() };
    let file = input.find(&world.selection, &[path.into()])?.remove(0);
    let rel = Rel::named(&identity).filter(|rel| world.knows(rel));
    let relation =
        rel.map(|rel| world.selected(&rel)).transpose()?.map(|selected| selected.relation);
    page::image(world, &file, name.block, relation.as_deref(), lsn)
}
