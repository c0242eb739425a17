//! The timeline: the committed transactions, and the changes of one of them.

use std::{
    collections::VecDeque,
    io,
    sync::{Arc, Mutex},
};

use super::{MAX_LIST_ROWS, OpenedInput, json_lines};
use crate::{
    access::shared::rows::OwnedValues,
    analysis::changes::{
        ChangeFormat, ChangeSearch, ChangeSink, ChangedTable, ChangesOptions, Commit,
        PrintedChange, TableWriter, TransactionRecord,
    },
    base::{
        finding::Finding,
        progress::Progress,
        types::{Count, Lsn, Xid, printable},
    },
    cluster::{DdlChange, Input},
    datadir::JobError,
    output::{
        changes::text::{TextChanges, commit_time},
        json::JsonRecord,
        text::{self, style},
    },
    tui::{
        place::{Place, RecordStep, RelationLabel, WalAnchor},
        screen::{ListCursor, ListRow, Listing, WrappedText},
    },
};

/// Only this much of a value is shown.
const MAX_VALUE_CHARS: usize = 100;

/// Calls `use_search` with the transactions that `options` choose. Also returns the first error about them.
fn search<T>(
    opened: &OpenedInput,
    options: ChangesOptions,
    progress: &dyn Progress,
    use_search: impl FnOnce(&ChangeSearch) -> Result<T, JobError>,
) -> Result<(T, String), JobError> {
    let input = Input { progress, journal: Arc::default(), ..opened.input.clone() };
    let memory = input.replay.as_ref().map_or(0, |replay| replay.memory);
    let options = ChangesOptions { memory, ..options };
    let found = use_search(&ChangeSearch::new(opened.past(progress)?, &options, &input)?)?;
    let findings = input.journal.take_findings();
    let line = |first: &Finding| {
        format!("\n{}: {}", text::journal::code(first), printable(&first.message))
    };
    Ok((found, Finding::errors_first(&findings).next().map(line).unwrap_or_default()))
}

/// One screen's worth of the transactions that changed `rel`, or that changed anything.
pub fn transactions(
    opened: &OpenedInput,
    rel: Option<&RelationLabel>,
    anchor: WalAnchor,
    progress: &dyn Progress,
) -> Result<Listing, JobError> {
    let relations = rel.iter().map(|rel| rel.0.to_string()).collect();
    let options = ChangesOptions { relations, is_summary: true, ..ChangesOptions::default() };
    let (mut shown, mut counts) = (VecDeque::<TransactionRecord>::new(), [0_u64; 2]);
    let (reach, finding) = search(opened, options, progress, |search| {
        search.summarize(&mut |record| {
            match anchor {
                WalAnchor::From(lsn) if record.commit_lsn < lsn => counts[0] += 1,
                WalAnchor::From(_) if shown.len() == MAX_LIST_ROWS => counts[1] += 1,
                WalAnchor::UpTo(lsn) if record.commit_lsn >= lsn => counts[1] += 1,
                _ => shown.push_back(record),
            }
            counts[0] += shown.drain(..shown.len().saturating_sub(MAX_LIST_ROWS)).count() as u64;
            Ok(())
        })?;
        Ok(search.past.reach())
    })?;
    let count = Count(counts[0] + counts[1] + shown.len() as u64, "transaction");
    let mut listing = Listing {
        heading: format!(
            "{:>10}  {:19}  {:>7} {:>7} {:>7}  tables",
            "xid", "committed (UTC)", "insert", "update", "delete"
        ),
        rows: shown.iter().map(|record| transaction_row(record, rel)).collect(),
        detail_height: 5,
        ..Listing::with_intro(format!(
            "{count} with changes, oldest first. The WAL covers {reach}.{finding}"
        ))
    };
    if let WalAnchor::UpTo(_) = anchor {
        listing.cursor = ListCursor::at(shown.len().saturating_sub(1));
    }
    let place = |anchor| Place::Timeline { rel: rel.cloned(), anchor };
    let (first, last) =
        (shown.front().filter(|_| counts[0] > 0), shown.back().filter(|_| counts[1] > 0));
    listing.neighbours.previous = first.map(|first| place(WalAnchor::UpTo(first.commit_lsn)));
    listing.neighbours.first = first.map(|_| place(WalAnchor::From(Lsn(0))));
    listing.neighbours.next = last.map(|last| place(WalAnchor::From(Lsn(last.commit_lsn.0 + 1))));
    listing.neighbours.last = last.map(|_| place(WalAnchor::END));
    Ok(listing)
}

fn transaction_row(record: &TransactionRecord, rel: Option<&RelationLabel>) -> ListRow {
    let TransactionRecord { xid, inserted, updated, deleted, commit_lsn, .. } = *record;
    let (time, tables) = (commit_time(record.commit_time), record.tables.join(", "));
    let truncations = record.truncated.iter().map(|table| format!("TRUNCATE {table}"));
    let ddl = truncations.chain(record.ddl.iter().cloned()).collect::<Vec<_>>().join("; ");
    // The list has room only for the names without their database and schema.
    let own_names: Vec<_> =
        record.tables.iter().filter_map(|table| table.rsplit('.').next()).collect();
    let what = if ddl.is_empty() { own_names.join(", ") } else { style::paint(style::FRAME, &ddl) };
    let lines = [format!("xid {xid} committed at {time} UTC (LSN {commit_lsn})."), tables, ddl];
    ListRow {
        text: format!("{xid:>10}  {time:.19}  {inserted:>7} {updated:>7} {deleted:>7}  {what}"),
        target: Some(Place::Changes { rel: rel.cloned(), xid, first: 0 }),
        json: Some(json_lines(vec![JsonRecord::Transaction(record)])),
        detail: Some(WrappedText::of(
            lines.into_iter().filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n"),
        )),
        ..ListRow::default()
    }
}

/// One screen's worth of what the transaction `xid` did, from its event `first` on.
pub fn changes(
    opened: &OpenedInput,
    rel: Option<&RelationLabel>,
    xid: Xid,
    first: usize,
    progress: &dyn Progress,
) -> Result<Listing, JobError> {
    let relations = rel.iter().map(|rel| rel.0.to_string()).collect();
    let options = ChangesOptions { relations, xids: vec![xid], ..ChangesOptions::default() };
    let format =
        ListedChanges { text: TextChanges { has_colour: true }, first, rows: Mutex::default() };
    let count = || format.rows.lock().expect("no holder panics").0;
    let has_more = || count() > first + MAX_LIST_ROWS;
    let mut until_full =
        |_: &[u8], _: &_| if has_more() { Err(io::ErrorKind::Interrupted.into()) } else { Ok(()) };
    let (_, finding) =
        search(opened, options, progress, |search| search.print(&format, 1, &mut until_full))?;
    let place = |first| Place::Changes { rel: rel.cloned(), xid, first };
    let (previous, next) = (
        first.checked_sub(MAX_LIST_ROWS).map(place),
        has_more().then(|| place(first + MAX_LIST_ROWS)),
    );
    let undo = opened.input.journal.command(&[
        "changes",
        "--xid",
        &xid.to_string(),
        "--format",
        "undo-sql",
    ]);
    let mut listing = Listing {
        rows: format.rows.into_inner().expect("no holder panics").1,
        detail_height: 6,
        ..Listing::with_intro(format!(
            "Enter shows a change on its page. For a script that undoes this transaction, run {undo}.{finding}"
        ))
    };
    (listing.neighbours.previous, listing.neighbours.next) = (previous, next);
    Ok(listing)
}

/// Turns the changes into the rows of a list. It needs to be the only thread that prints.
struct ListedChanges {
    text: TextChanges,
    first: usize,
    /// How many events there have been, and the rows of those from `first` on.
    rows: Mutex<(usize, Vec<ListRow>)>,
}

impl ListedChanges {
    /// Counts an event. If it is wanted, `write` prints its line, and `finish` completes its row.
    fn add(
        &self,
        sink: &mut ChangeSink,
        write: impl FnOnce(&mut ChangeSink),
        finish: impl FnOnce(ListRow) -> ListRow,
    ) {
        let (count, rows) = &mut *self.rows.lock().expect("no holder panics");
        if *count >= self.first && rows.len() < MAX_LIST_ROWS {
            write(sink);
            let line = String::from_utf8_lossy(&std::mem::take(sink.bytes())).trim().to_owned();
            rows.push(finish(ListRow {
                detail: Some(WrappedText::of(&line)),
                ..ListRow::new(line, None)
            }));
        }
        *count += 1;
    }
}

impl ChangeFormat for ListedChanges {
    fn table<'a>(&'a self, table: &'a ChangedTable) -> Box<dyn TableWriter + 'a> {
        Box::new(TimelineTable { list: self, table, text: self.text.table(table) })
    }

    fn ddl(&self, commit: &Commit, ddl: &DdlChange, sink: &mut ChangeSink) {
        self.add(sink, |sink| self.text.ddl(commit, ddl, sink), |row| row);
    }

    fn unknown(&self, cause: &str, sink: &mut ChangeSink) {
        self.add(sink, |sink| self.text.unknown(cause, sink), |row| row);
    }
}

struct TimelineTable<'a> {
    list: &'a ListedChanges,
    table: &'a ChangedTable,
    text: Box<dyn TableWriter + 'a>,
}

impl TableWriter for TimelineTable<'_> {
    fn change(&mut self, change: &PrintedChange, sink: &mut ChangeSink) {
        let definition = &self.table.definition;
        let with_rows = |row: ListRow| {
            let line = |(label, values): (&str, Option<_>)| {
                Some(format!(
                    "{label}  {}",
                    text::values::values_in_line(&OwnedValues::from(values?), MAX_VALUE_CHARS)
                ))
            };
            let lines: Vec<_> =
                [("old", change.old), ("new", change.new)].into_iter().filter_map(line).collect();
            let step = |(rel, tid)| RecordStep::of_row(rel, definition.file, change.lsn, tid);
            let step = RelationLabel::named(&definition.identity).zip(change.tid).map(step);
            let detail = (!lines.is_empty()).then(|| WrappedText::of(lines.join("\n")));
            ListRow { target: step.map(Place::Step), detail: detail.or(row.detail), ..row }
        };
        self.list.add(sink, |sink| self.text.change(change, sink), with_rows);
    }
}
