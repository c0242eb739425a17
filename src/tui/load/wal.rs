//! Loads the browser's list of WAL records, a single record, and a full-page image as a page.

use std::{collections::VecDeque, ops::ControlFlow, sync::Arc};

use super::{MAX_LIST_ROWS, OpenedInput, fields, findings, page};
use crate::{
    analysis::wal::{RecordConditions, RecordFilter, Render, WalScope},
    base::{
        progress::Progress,
        sort::Sort,
        types::{Lsn, LsnRange, Xid, printable},
    },
    cluster::{Input, output_folder, saving},
    datadir::JobError,
    format::wal::{
        image::restore_image,
        record::{BlockRef, WalRecord},
    },
    output::{json::wal_record::WalJsonLines, text::wal_dump},
    tui::{
        place::{PageMark, Place, RelationLabel, WalAnchor},
        screen::{
            DecodedItem, DecodedScreen, FieldEntry, ListCursor, ListRow, Listing, WrappedText,
        },
    },
};

/// How many bytes the search for earlier records goes back on its first try.
const FIRST_WINDOW: u64 = 64 << 10;

/// Parses a filter, whose words are `key=value`. A name may have spaces within its quotes.
fn conditions(text: &str) -> Result<RecordConditions, JobError> {
    let mut is_quoted = false;
    let words = text.split(|c: char| {
        is_quoted ^= c == '"';
        c == ' ' && !is_quoted
    });
    let mut conditions = RecordConditions::default();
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

fn rendered(render: &mut impl Render, record: &WalRecord, subject: &WalScope) -> String {
    let mut bytes = Vec::new();
    render.render(record, subject, &mut bytes);
    String::from_utf8(bytes).expect("output is UTF-8")
}

/// The line of `wal dump`, without the gaps between its columns.
fn in_words(line: &str) -> WrappedText {
    WrappedText::of(line.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// One screen's worth of the records that match the filter `text`, starting or ending at `anchor`.
pub fn records(
    opened: &OpenedInput,
    text: &str,
    anchor: WalAnchor,
    progress: &dyn Progress,
) -> Result<Listing, JobError> {
    let subject = opened.wal()?;
    let filter =
        subject.new_filter(conditions(text)?, &Input { progress, ..opened.input.clone() })?;
    let (extent, mut lines, mut json) =
        (subject.extent(), wal_dump::WalTextLines::new(false), WalJsonLines::new(false));
    let mut row = |record: &WalRecord| {
        let text = rendered(&mut lines, record, subject).trim_end().to_owned();
        let row = ListRow {
            detail: Some(in_words(&text)),
            json: Some(rendered(&mut json, record, subject)),
            ..ListRow::new(text, Some(Place::WalRecord(record.start)))
        };
        (LsnRange { start_lsn: record.start, end_lsn: record.end }, row)
    };
    let (mut rows, mut range) = (VecDeque::new(), extent);
    match anchor {
        WalAnchor::From(lsn) => {
            range.start_lsn = lsn.max(extent.start_lsn);
            range.end_lsn = range.end_lsn.max(range.start_lsn);
            subject.each(range, &filter, progress, |record| {
                rows.push_back(row(record));
                if rows.len() < MAX_LIST_ROWS {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                }
            })?;
            range.end_lsn =
                rows.get(MAX_LIST_ROWS - 1).map_or(range.end_lsn, |(lsns, _)| lsns.end_lsn);
        }
        // WAL can only be read forwards, so try longer and longer ranges that end there.
        WalAnchor::UpTo(lsn) => {
            let (end_lsn, mut window) =
                (lsn.min(extent.end_lsn).max(extent.start_lsn), FIRST_WINDOW);
            range = LsnRange { start_lsn: end_lsn, end_lsn };
            let mut starts = VecDeque::new();
            while starts.len() < MAX_LIST_ROWS && range.start_lsn > extent.start_lsn {
                range.start_lsn = extent.start_lsn.max(Lsn(end_lsn.0.saturating_sub(window)));
                window = window.saturating_mul(4);
                starts.clear();
                subject.each(range, &filter, progress, |record| {
                    starts.drain(..starts.len().saturating_sub(MAX_LIST_ROWS - 1));
                    starts.push_back(record.start);
                    ControlFlow::Continue(())
                })?;
            }
            range.start_lsn =
                if starts.len() < MAX_LIST_ROWS { range.start_lsn } else { starts[0] };
            subject.each(range, &filter, progress, |record| {
                rows.push_back(row(record));
                ControlFlow::Continue(())
            })?;
        }
    }
    let count = rows.len();
    let gaps = opened.input.journal.findings().into_iter().filter_map(|finding| {
        let lsns = finding
            .lsns
            .filter(|lsns| lsns.start_lsn <= range.end_lsn && range.start_lsn < lsns.end_lsn)?;
        Some((lsns, ListRow { target: None, ..findings::row(opened, finding) }))
    });
    let mut rows: Vec<_> = rows.into_iter().chain(gaps).collect();
    rows.order_by_key(|(lsns, _)| lsns.start_lsn);

    let place = |anchor| Place::Wal { filter: text.into(), anchor };
    let (has_earlier, has_later) = match anchor {
        WalAnchor::From(_) => (range.start_lsn > extent.start_lsn, count == MAX_LIST_ROWS),
        WalAnchor::UpTo(_) => (count == MAX_LIST_ROWS, range.end_lsn < extent.end_lsn),
    };
    let nothing = if count == 0 { "No record matches here. " } else { "" };
    let mut listing = Listing {
        heading: wal_dump::heading(),
        cursor: ListCursor::at(if matches!(anchor, WalAnchor::UpTo(_)) {
            rows.len().saturating_sub(1)
        } else {
            0
        }),
        rows: rows.into_iter().map(|(_, row)| row).collect(),
        detail_height: 5,
        ..Listing::with_intro(format!("{nothing}The segments cover {extent}."))
    };
    listing.neighbours.previous = has_earlier.then(|| place(WalAnchor::UpTo(range.start_lsn)));
    listing.neighbours.first = has_earlier.then(|| place(WalAnchor::From(Lsn(0))));
    listing.neighbours.next = has_later.then(|| place(WalAnchor::From(range.end_lsn)));
    listing.neighbours.last = has_later.then(|| place(WalAnchor::UpTo(extent.end_lsn)));
    Ok(listing)
}

/// Calls `make` with the first record that starts at or after `lsn`.
fn with_record<T>(
    subject: &WalScope,
    lsn: Lsn,
    make: impl Fn(&WalRecord) -> T,
) -> Result<T, JobError> {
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
fn relation_of(
    opened: &OpenedInput,
    subject: &WalScope,
    block: &BlockRef,
) -> Option<RelationLabel> {
    let rel = RelationLabel::named(&subject.name_of(block.locator).identity)
        .filter(|rel| opened.has_relation(rel))?;
    (opened.find_relation(&rel).ok()?.relation.filenode == Some(block.locator.relfilenode))
        .then_some(rel)
}

/// The first record at or after `lsn`, field by field.
pub fn record(opened: &OpenedInput, lsn: Lsn) -> Result<DecodedScreen, JobError> {
    let subject = opened.wal()?;
    with_record(subject, lsn, |record| {
        let earlier = Some(record.header.xl_prev)
            .filter(|&prev| prev >= subject.extent().start_lsn)
            .map(Place::WalRecord);
        let mut items = fields::group_into_items(&wal_dump::fields(record), |field| {
            earlier.clone().filter(|_| field.name == "xl_prev")
        });
        for block in record.blocks() {
            let name = format!("block {}", block.id);
            let known =
                items.iter().position(|item| item.name == name).map(|nth| items.remove(nth));
            let mut item = known.unwrap_or(DecodedItem { name, ..DecodedItem::default() });
            let (fork, number) = (block.fork, block.block);
            let image = block.image.map(|_| Place::Image { lsn: record.start, id: block.id });
            let page = relation_of(opened, subject, block).map(|rel| Place::Page {
                rel,
                fork,
                block: number,
                mark: PageMark::Nothing,
            });
            let label = wal_dump::label(&subject.name_of(block.locator).identity, block.locator);
            item.text = format!(
                "{}: {label}, {fork} fork, block {number}{}",
                item.name,
                if image.is_some() { ", with an image" } else { "" }
            );
            item.entries.iter_mut().for_each(|entry| entry.link = image.clone().map(Box::new));
            item.entries.extend(page.clone().map(|page| FieldEntry {
                name: "the page today".into(),
                link: Some(page.into()),
                ..FieldEntry::default()
            }));
            item.link = image.or(page);
            items.push(item);
        }
        items.iter_mut().for_each(fields::add_summary_line);
        let mut decoded = DecodedScreen {
            summary: in_words(&rendered(&mut wal_dump::WalTextLines::new(false), record, subject)),
            bytes: record.bytes.to_vec(),
            json: rendered(&mut WalJsonLines::new(true), record, subject),
            ..DecodedScreen::default()
        };
        (decoded.neighbours.previous, decoded.neighbours.next) =
            (earlier, Some(Place::WalRecord(record.end)));
        let first_block = items.iter().position(|item| item.link.is_some());
        decoded.items = items;
        decoded.select(Default::default(), first_block.unwrap_or(0));
        decoded
    })
}

/// Shows a full-page image as a page. The image is saved in a private folder for a moment, and read
/// as `page` reads a saved image.
pub fn image(opened: &OpenedInput, lsn: Lsn, id: u8) -> Result<DecodedScreen, JobError> {
    let subject = opened.wal()?;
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
    let input = Input { journal: Arc::default(), ..opened.input.clone() };
    let file = input.find(&opened.selection, &[path.into()])?.remove(0);
    let rel = RelationLabel::named(&identity).filter(|rel| opened.has_relation(rel));
    let relation =
        rel.map(|rel| opened.find_relation(&rel)).transpose()?.map(|selected| selected.relation);
    page::image(opened, &file, name.block, relation.as_deref(), lsn)
}
