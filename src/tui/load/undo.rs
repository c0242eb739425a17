//! The screens about zheap's undo: the logs, their records, and the chain of a transaction slot.

use std::{collections::BTreeSet, convert::Infallible};

use super::{MAX_LIST_ROWS, OpenedInput, fields, json_lines};
use crate::{
    access::{
        shared::rows::{OwnedValues, RowValues, TupleLayout},
        view::ColumnSpan,
    },
    analysis::undo::{RecordView, UndoFilter},
    base::{
        sort::Sort,
        types::{BlockNumber, Count, OffsetNumber, Quoted, Size, Tid, UndoPtr, Xid, printable},
    },
    cluster::ChainEnd,
    datadir::JobError,
    format::decode::RecordedField,
    output::{json::JsonRecord, text},
    tui::{
        place::{PageMark, Place, RelationLabel},
        screen::{DecodedItem, DecodedScreen, ListCursor, ListRow, Listing, WrappedText},
    },
};

const HEADING: &str = "undo pointer           xid  record              place        table";

/// Lists the undo logs.
pub fn logs(opened: &OpenedInput) -> Result<Listing, JobError> {
    let logs = opened.undo()?.log_summaries();
    let rows = logs.iter().map(|log| {
        let [discard, insert] = [log.discard, log.insert].map(text::or_unknown);
        let (persistence, retained) =
            (text::or_unknown(log.persistence), text::or_unknown(log.retained_len.map(Size)));
        ListRow {
            json: Some(json_lines(vec![JsonRecord::UndoLog(log)])),
            ..ListRow::new(
                format!(
                    "{:>4}  {persistence:<11}  {discard:<16}  {insert:<16}  {retained:>8}  {:>7}",
                    log.log_number,
                    Size(log.size)
                ),
                Some(Place::UndoRecords { log: Some(log.log_number), xid: None, from: UndoPtr(0) }),
            )
        }
    });
    Ok(Listing {
        heading: " log  persistence  discard           insert            retained  on disk".into(),
        rows: rows.collect(),
        ..Listing::with_intro(format!(
            "{}. Each keeps the records between its discard and insert pointers.",
            Count(logs.len(), "undo log")
        ))
    })
}

/// Calls `visit` with each undo record that matches `filter`.
fn for_each_record(
    opened: &OpenedInput,
    filter: &UndoFilter,
    with_fields: bool,
    visit: &mut dyn FnMut(&RecordView),
) -> Result<(), JobError> {
    let Ok(()) = opened.undo()?.dump(filter, with_fields, |record| {
        visit(record);
        Ok::<_, Infallible>(())
    });
    Ok(())
}

/// A list row for each undo record that matches `filter`, with the record's address.
fn rows(opened: &OpenedInput, filter: &UndoFilter) -> Result<Vec<(UndoPtr, ListRow)>, JobError> {
    let mut rows = Vec::new();
    for_each_record(opened, filter, false, &mut |record| rows.push(row(record)))?;
    Ok(rows)
}

fn row(record: &RecordView) -> (UndoPtr, ListRow) {
    let (kind, place) = text::undo::kind_and_place(record);
    let table = record.relation.name.as_deref().map(|name| Quoted(name).to_string());
    let table = table.unwrap_or_else(|| text::undo::table_name(&record.relation));
    let row = ListRow {
        text: format!("{}  {:>8}  {kind:<19} {place:<12} {table}", record.undoptr, record.xid.0),
        target: Some(Place::UndoRecord(record.undoptr)),
        detail: Some(WrappedText::of(text::undo::record_in_words(record))),
        json: Some(json_lines(vec![JsonRecord::UndoRecord(record)])),
        ..ListRow::default()
    };
    (record.undoptr, row)
}

/// Lists the records from `from` on, optionally only those of one log or one transaction.
pub fn records(
    opened: &OpenedInput,
    log: Option<u32>,
    xid: Option<Xid>,
    from: UndoPtr,
) -> Result<Listing, JobError> {
    let mut rows = rows(
        opened,
        &UndoFilter {
            log,
            xids: Vec::from_iter(xid),
            from,
            limit: Some(MAX_LIST_ROWS as u64 + 1),
            ..UndoFilter::default()
        },
    )?;
    let intro = if rows.is_empty() {
        "No undo record matches. Older records may have been discarded."
    } else {
        ""
    };
    let mut listing =
        Listing { heading: HEADING.into(), detail_height: 4, ..Listing::with_intro(intro) };
    let place = |from| Place::UndoRecords { log, xid, from };
    listing.neighbours.next = rows.get(MAX_LIST_ROWS).map(|&(pointer, _)| place(pointer));
    listing.neighbours.first = from.valid().map(|_| place(UndoPtr(0)));
    rows.truncate(MAX_LIST_ROWS);
    listing.rows = rows.into_iter().map(|(_, row)| row).collect();
    Ok(listing)
}

/// Lists the chain of one transaction slot of `block`, from the record at `start` back to the
/// oldest. The last change to `lp` is selected.
pub fn chain(
    opened: &OpenedInput,
    start: UndoPtr,
    block: BlockNumber,
    lp: Option<OffsetNumber>,
) -> Result<Listing, JobError> {
    let (mut links, end) = opened.undo()?.chain(start, block, MAX_LIST_ROWS + 1);
    let next = (links.len() > MAX_LIST_ROWS).then(|| links.pop()).flatten();
    let pointers = Some(links.iter().map(|(pointer, _)| *pointer).collect());
    let mut rows = rows(opened, &UndoFilter { pointers, ..UndoFilter::default() })?;
    rows.order_by_key(|(own, _)| links.iter().position(|(pointer, _)| pointer == own));

    let last_change = links
        .iter()
        .find(|(_, rows)| rows.as_ref().zip(lp).is_some_and(|(rows, lp)| rows.contains(&lp)));
    let at =
        rows.iter().position(|(own, _)| last_change.is_some_and(|(pointer, _)| pointer == own));
    let row = match (lp, at) {
        (Some(lp), Some(_)) => format!(" The last change to lp {lp} is selected."),
        (Some(lp), None) => format!(" None of these records changed lp {lp}."),
        (None, _) => String::new(),
    };
    let end = match end {
        ChainEnd::Stopped => "Press n for older records.".into(),
        ChainEnd::Start => "The chain is complete.".into(),
        ChainEnd::Discarded => {
            "Older records were discarded, because no snapshot needs them.".into()
        }
        ChainEnd::Lost => "The chain ends at a record that cannot be read.".into(),
        ChainEnd::Broken(defect) => {
            format!("The chain is broken: {}.", printable(defect.message()))
        }
    };
    let mut listing = Listing {
        heading: HEADING.into(),
        rows: rows.into_iter().map(|(_, row)| row).collect(),
        detail_height: 4,
        cursor: ListCursor::at(at.unwrap_or(0)),
        ..Listing::with_intro(format!(
            "The undo chain of one transaction slot of block {block}, newest record first. {end}{row}"
        ))
    };
    listing.neighbours.next = next.map(|(start, _)| Place::UndoChain { start, block, lp });
    Ok(listing)
}

/// Decodes the undo record at `pointer`. Fails if no record that is still kept starts there.
pub fn record(opened: &OpenedInput, pointer: UndoPtr) -> Result<DecodedScreen, JobError> {
    let filter = UndoFilter { pointers: Some(BTreeSet::from([pointer])), ..UndoFilter::default() };
    let mut found = None;
    for_each_record(opened, &filter, true, &mut |record| found = Some(decode(opened, record)))?;
    found.ok_or_else(|| JobError::Unsuitable {
        name: pointer.to_string(),
        cause: "is not the start of an undo record, or the record was discarded".into(),
        advice: "The list of undo logs shows which records are still kept.".into(),
    })
}

/// Makes one item for the record's own fields, and another for the old tuple if it has one.
fn decode(opened: &OpenedInput, view: &RecordView) -> DecodedScreen {
    let rel = RelationLabel::named(&view.relation);
    let row = Tid { block: view.block, lp: view.payload.first_lp.unwrap_or(view.offset) };
    let link = |field: &RecordedField| match field.name {
        "urec_blkprev" => view.blkprev.valid().map(Place::UndoRecord),
        "urec_next" => view.transaction.as_ref()?.next.valid().map(Place::UndoRecord),
        "urec_block" => Some(rel.as_ref()?.page(view.block, PageMark::Nothing)),
        "urec_offset" => Some(rel.as_ref()?.item(row)),
        "new_ctid" => Some(rel.as_ref()?.item(view.payload.new_ctid?)),
        _ => None,
    };
    let record = view.record;
    let mut entries = fields::group_into_items(view.fields.as_deref().unwrap_or_default(), link)
        .pop()
        .unwrap_or_default()
        .entries;
    let old = record.tuple_bytes().first().and_then(|first| record.bytes.element_offset(first));
    let old = entries
        .split_off(entries.partition_point(|entry| old.is_none_or(|old| entry.bytes.start < old)));
    let history = rel.clone().filter(|_| row.lp > 0).map(|rel| Place::History { rel, tid: row });
    let item = |name: &str, entries| DecodedItem {
        name: name.into(),
        entries,
        history: history.clone(),
        ..DecodedItem::default()
    };
    let mut items = vec![item("record", entries)];
    if !old.is_empty() {
        let mut old = item("old tuple", old);
        let schema = rel
            .as_ref()
            .and_then(|rel| opened.schema(&opened.find_relation(rel).ok()?.relation, false).ok());
        let columns = TupleLayout::Zheap
            .columns(record.tuple_bytes())
            .ok()
            .filter(|_| record.head.urec_type.saves_version());
        if let Some((schema, columns)) = schema.zip(columns) {
            let mut values = RowValues::new(&schema);
            values.read(columns, &mut || false);
            let values = OwnedValues::from(&values);
            old.text = format!("old tuple: {}", text::values::values_in_line(&values, 30));
            fields::add_columns(
                &mut old,
                &values,
                &ColumnSpan::all(columns, &schema, record.bytes),
                &schema,
                rel.as_ref(),
            );
        }
        items.push(old);
    }
    items.iter_mut().for_each(fields::add_summary_line);
    let mut decoded = DecodedScreen {
        summary: WrappedText::of(text::undo::record_in_words(view)),
        bytes: record.bytes.to_vec(),
        json: json_lines(vec![JsonRecord::UndoRecord(view)]),
        items,
        ..DecodedScreen::default()
    };
    decoded.neighbours.previous = view.blkprev.valid().map(Place::UndoRecord);
    decoded.select(Default::default(), decoded.items.len() - 1);
    decoded
}
