//! Prints the changed rows on every core, in the order of the commits.

use std::{
    io, mem,
    ops::{ControlFlow, Range},
    sync::mpsc,
    thread,
};

use foldhash::HashMap;

use super::{
    commits::Commit,
    database::ChangedTable,
    piece::{EventPiece, QueuedEvent, QueuedRow},
    search::ChangeSearch,
};
use crate::{
    access::shared::rows::RowValues,
    base::{
        finding::{Code, Defect, Finding},
        pipeline::{self, Outlet, OutputBatch, OutputSink, SpareBuffers},
        types::{Lsn, Quoted, Tid, named},
    },
    cluster::DdlChange,
    datadir::JobError,
    datum::Columns,
};

/// What a change did to a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowOperation {
    Insert,
    Update,
    Delete,
    Truncate,
}

named!(RowOperation { Insert => "insert", Update => "update", Delete => "delete", Truncate => "truncate" });

/// One change, ready to be printed. A row that the operation should have is `None` if it is unknown.
#[derive(Clone, Copy)]
pub struct PrintedChange<'a, Row = &'a RowValues<'a>> {
    pub commit: &'a Commit,
    /// What [`ChangeFormat::describe`] gave for the commit.
    pub commit_text: &'a [u8],
    pub lsn: Lsn,
    pub operation: RowOperation,
    /// Where its new tuple is, or else its old tuple.
    pub tid: Option<Tid>,
    pub old: Option<Row>,
    pub new: Option<Row>,
}

impl PrintedChange<'_> {
    /// Whether all its old and new values are known.
    pub fn is_complete(&self) -> bool {
        let is_whole = |row: Option<&RowValues>| row.is_some_and(|row| !row.has_unread);
        match self.operation {
            RowOperation::Insert => is_whole(self.new),
            RowOperation::Update => is_whole(self.old) && is_whole(self.new),
            RowOperation::Delete => is_whole(self.old),
            RowOperation::Truncate => true,
        }
    }
}

/// What accompanies a batch of printed changes to the thread that writes them.
#[derive(Default)]
pub struct ChangeBatchInfo {
    /// Where each item ends, for a format that reorders them. Such a format does not flush within one.
    pub ends: Vec<usize>,
    /// How many row changes end in the batch.
    pub rows: u64,
    findings: Vec<Finding>,
}

/// Where one thread's printed changes go.
pub type ChangeSink<'a> = OutputSink<'a, ChangeBatchInfo>;

/// An output format for changes.
pub trait ChangeFormat: Sync {
    /// One thread's writer of the changes to `table`.
    fn table<'a>(&'a self, table: &'a ChangedTable) -> Box<dyn TableWriter + 'a>;

    /// Appends the text about a commit that each of its changes repeats.
    fn describe(&self, _: &Commit, _out: &mut Vec<u8>) {}

    /// Appends what comes before a transaction's events.
    fn begin(&self, _: &Commit, _: &mut ChangeSink) {}

    /// Appends what comes after them.
    fn end(&self, _: &Commit, _: &mut ChangeSink) {}

    /// Appends one object that was created, altered or dropped.
    fn ddl(&self, commit: &Commit, ddl: &DdlChange, sink: &mut ChangeSink);

    /// Marks the place where changes are missing. A finding says so too.
    fn unknown(&self, _cause: &str, _: &mut ChangeSink) {}
}

/// Prints the changes to one table.
pub trait TableWriter {
    /// Appends one change.
    fn change(&mut self, change: &PrintedChange, sink: &mut ChangeSink);

    /// A fast path that appends the same bytes as `change`, straight from tuples that are all known.
    /// Returns false, and appends nothing, if the change needs `change`.
    fn direct_change(&mut self, _: &PrintedChange<Columns>, _out: &mut Vec<u8>) -> bool {
        false
    }
}

impl ChangeSearch<'_> {
    /// Prints the changes in `format` on `threads` threads, and passes the batches to `write` in order. The inner error is
    /// that of `write`.
    pub fn print(
        &self,
        format: &dyn ChangeFormat,
        threads: usize,
        write: &mut dyn FnMut(&[u8], &ChangeBatchInfo) -> io::Result<()>,
    ) -> Result<io::Result<()>, JobError> {
        let spares = SpareBuffers::default();
        let (sender, pieces) = mpsc::sync_channel(threads);
        let mut findings = HashMap::<_, Finding>::default();
        let (walked, flow) = thread::scope(|scope| {
            let walker = scope.spawn(|| self.queue_pieces(sender));
            let work = |pieces: &mut dyn Iterator<Item = _>| {
                let mut printer = PiecePrinter {
                    format,
                    sink: ChangeSink::new(&spares),
                    commit_text: Vec::new(),
                };
                pieces.for_each(|(piece, outlet)| printer.print(piece, outlet));
            };
            let flow = pipeline::run(
                pieces.into_iter(),
                threads,
                work,
                |mut batch: OutputBatch<ChangeBatchInfo>| {
                    for finding in mem::take(&mut batch.info.findings) {
                        let key =
                            (finding.relation.database.clone(), finding.relation.oid, finding.code);
                        let count = finding.count.unwrap_or(1);
                        let first =
                            findings.entry(key).or_insert(Finding { count: Some(0), ..finding });
                        first.count = first.count.map(|earlier| earlier + count);
                    }
                    let written = write(&batch.bytes, &batch.info);
                    spares.recycle(mem::take(&mut batch.bytes));
                    written.map_or_else(ControlFlow::Break, ControlFlow::Continue)
                },
            );
            (walker.join().expect("the walk does not panic"), flow)
        });
        self.input.journal.report_all(findings.into_values());
        match flow {
            ControlFlow::Break(error) => Ok(Err(error)),
            ControlFlow::Continue(()) => walked.map(Ok),
        }
    }
}

/// One thread's state.
struct PiecePrinter<'a> {
    format: &'a dyn ChangeFormat,
    sink: ChangeSink<'a>,
    commit_text: Vec<u8>,
}

/// One thread's buffers for one table.
struct TablePrinter<'a> {
    table: &'a ChangedTable,
    writer: Box<dyn TableWriter + 'a>,
    /// For the old and the new row.
    values: [RowValues<'a>; 2],
}

impl PiecePrinter<'_> {
    fn print(&mut self, piece: EventPiece, outlet: Outlet<OutputBatch<ChangeBatchInfo>>) {
        let (format, mut current) = (self.format, piece.continued);
        let printer = |table| TablePrinter {
            table,
            writer: format.table(table),
            values: [(); 2].map(|()| RowValues::new(&table.schema)),
        };
        let mut tables: Vec<_> = piece.tables.iter().map(|table| &**table).map(printer).collect();
        self.sink.open(outlet);
        current.iter().for_each(|commit| self.describe(commit));
        for event in &piece.events {
            if let QueuedEvent::Begin(commit) = event {
                current = Some(*commit);
                self.describe(commit);
            }
            let Some(commit) = current.as_ref().filter(|_| self.sink.is_open()) else { return };
            match event {
                QueuedEvent::Begin(_) => format.begin(commit, &mut self.sink),
                QueuedEvent::Row(nth, row) => {
                    self.print_row(commit, row, &piece, &mut tables[*nth])
                }
                &QueuedEvent::Truncate(nth, lsn) => {
                    let change = PrintedChange {
                        commit,
                        commit_text: &self.commit_text,
                        lsn,
                        operation: RowOperation::Truncate,
                        tid: None,
                        old: None,
                        new: None,
                    };
                    tables[nth].writer.change(&change, &mut self.sink)
                }
                QueuedEvent::Ddl(ddl) => format.ddl(commit, ddl, &mut self.sink),
                QueuedEvent::Unknown(cause) => format.unknown(cause, &mut self.sink),
                QueuedEvent::End => format.end(commit, &mut self.sink),
            }
            self.sink.flush_if_full();
        }
        self.sink.close();
    }

    fn describe(&mut self, commit: &Commit) {
        self.commit_text.clear();
        self.format.describe(commit, &mut self.commit_text);
    }

    fn print_row(
        &mut self,
        commit: &Commit,
        row: &QueuedRow,
        piece: &EventPiece,
        printer: &mut TablePrinter,
    ) {
        let (sink, commit_text, lsn, tid) =
            (&mut self.sink, &self.commit_text[..], row.lsn, row.tid);
        let columns = |found: &Result<Range<u32>, Defect>| match found {
            Ok(place) => {
                row.layout.columns(&piece.tuples[place.start as usize..place.end as usize])
            }
            Err(defect) => Err(Defect::clone(defect)),
        };
        let (old, new) = (row.tuples[0].as_ref().map(columns), row.tuples[1].as_ref().map(columns));
        let operation = match (&old, &new) {
            (Some(_), Some(_)) => RowOperation::Update,
            (Some(_), None) => RowOperation::Delete,
            (None, _) => RowOperation::Insert,
        };
        sink.info().rows += 1;
        if let (Ok(old), Ok(new)) = (old.clone().transpose(), new.clone().transpose())
            && printer.writer.direct_change(
                &PrintedChange { commit, commit_text, lsn, operation, tid, old, new },
                sink.bytes(),
            )
        {
            return;
        }
        let (mut is_known, mut first_defect) = ([false; 2], None);
        for ((columns, values), is_known) in
            [old, new].into_iter().zip(&mut printer.values).zip(&mut is_known)
        {
            match columns {
                Some(Ok(columns)) => {
                    values.set_moment(commit.lsn);
                    values.read(columns, &mut || sink.wait_for_turn());
                    first_defect = first_defect
                        .or(values.defects.pop().map(|(nth, defect)| (Some(nth), defect)));
                    *is_known = true;
                }
                Some(Err(defect)) => first_defect = first_defect.or(Some((None, defect))),
                None => {}
            }
        }
        if let Some((nth, defect)) = first_defect {
            add_finding(&mut sink.info().findings, printer.table, commit, nth, defect);
        }
        let [old, new] = [0, 1].map(|nth| is_known[nth].then_some(&printer.values[nth]));
        printer
            .writer
            .change(&PrintedChange { commit, commit_text, lsn, operation, tid, old, new }, sink);
        printer.values.iter_mut().for_each(RowValues::clear);
    }
}

/// Notes a change with a `defect` in the attribute `nth`, or else in a whole row.
#[cold]
fn add_finding(
    findings: &mut Vec<Finding>,
    table: &ChangedTable,
    commit: &Commit,
    nth: Option<usize>,
    defect: Defect,
) {
    let identity = &table.definition.identity;
    if let Some(last) =
        findings.last_mut().filter(|last| last.code == defect.code() && last.relation == *identity)
    {
        return last.count = Some(last.count.unwrap_or(1) + 1);
    }
    let column = nth.and_then(|nth| table.schema.attributes.get(nth));
    let what = column.map_or("the values".into(), |column| {
        format!("the value of column {}", Quoted(&column.name))
    });
    let defect = Defect::new(
        defect.code(),
        format_args!("{what} in a change of xid {} cannot be given: {defect}", commit.xid),
    );
    let finding = defect.about(identity);
    findings.push(match finding.code {
        Code::RowsMissing | Code::ToastChunkMissing => {
            finding.with_next_step(Code::PageNotInWal.next_step())
        }
        Code::TextUnconverted => finding.with_next_step("If you know the text's true encoding, export the table with the rows command, --at and --encoding."),
        _ => finding,
    });
}
