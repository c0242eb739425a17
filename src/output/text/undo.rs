//! The reports of `undo logs`, `undo dump` and `undo stats`.

use std::io;

use super::{
    TextOutput, grid::Grid, hex, number_ranges, or_unknown, paragraph, share, size, style,
    wrapped_list,
};
use crate::{
    analysis::undo::{LogSummary, RecordView, TransactionSummary, UndoGrouping, UndoStats},
    base::types::{Count, Identity, Quoted, Size, XidStatus, in_words},
};

/// The most tables, and the most record types, that `undo stats` lists.
const MAX_GROUPS: usize = 20;

/// Writes a row for each undo log, and the totals.
pub fn logs(out: &mut dyn TextOutput, logs: &[LogSummary]) -> io::Result<()> {
    let mut grid =
        Grid::new(&[">log", "persistence", "discard", "insert", "end", ">retained", ">on disk"]);
    for log in logs {
        let [discard, insert, end] = [log.discard, log.insert, log.end].map(or_unknown);
        grid.row([
            log.log_number.to_string(),
            or_unknown(log.persistence),
            discard,
            insert,
            end,
            size(log.retained_len),
            Size(log.size).to_string(),
        ]);
    }
    if !logs.is_empty() {
        grid.write(out, "")?;
        writeln!(out)?;
    }
    let retained =
        logs.iter().try_fold(0_u64, |sum, log| Some(sum.saturating_add(log.retained_len?)));
    let on_disk = Size(logs.iter().map(|log| log.size).sum());
    writeln!(
        out,
        "{}: {} retained, in {on_disk} of files.",
        Count(logs.len(), "undo log"),
        size(retained)
    )
}

/// A table's qualified name, or its OID if the name is unknown.
pub fn table_name(table: &Identity) -> String {
    table.qualified().unwrap_or_else(|| format!("oid {}", or_unknown(table.oid)))
}

/// A transaction's status in words. An aborted transaction's undo is applied some time after the
/// abort, so this also says whether that has happened.
fn outcome(status: XidStatus, undone: Option<bool>) -> String {
    match (status, undone) {
        (XidStatus::Aborted, Some(true)) => "aborted, rolled back".into(),
        (XidStatus::Aborted, Some(false)) => {
            style::paint(style::DOUBTFUL, "aborted, rollback pending")
        }
        (status, _) => in_words(status),
    }
}

/// Writes undo records one at a time, with a heading whenever the transaction or the table changes.
#[derive(Default)]
pub struct UndoDumpWriter {
    /// The log and the xid of the last record.
    transaction: Option<(u32, u32)>,
    table: Option<Identity>,
}

impl UndoDumpWriter {
    /// Writes one record, and its bytes if it has `fields`.
    pub fn write(&mut self, out: &mut dyn TextOutput, record: &RecordView) -> io::Result<()> {
        if self.transaction.replace((record.log_number, record.xid.0))
            != Some((record.log_number, record.xid.0))
        {
            let gap = if self.table.take().is_some() { "\n" } else { "" };
            let heading = style::strong(format_args!("xid {}", record.xid));
            writeln!(
                out,
                "{gap}{heading} in log {}: {}",
                record.log_number,
                outcome(record.status, record.undone)
            )?;
        }
        if self.table.as_ref() != Some(&record.relation) {
            writeln!(out, "  {}", table_name(self.table.insert(record.relation.clone())))?;
        }
        let (kind, place) = kind_and_place(record);
        let lead = format!(
            "    {}  {kind:<19} {place:<11} {:>4} B  ",
            record.undoptr, record.record_length
        );
        wrapped_list(out, &lead, &details(record), ", ")?;
        record
            .fields
            .iter()
            .try_for_each(|fields| hex::write(out, fields).and_then(|()| writeln!(out)))
    }
}

/// A record's type without the `UNDO_` prefix, and the ctid or the block that it is about.
pub fn kind_and_place(record: &RecordView) -> (&'static str, String) {
    let kind = record.record_type.name().trim_start_matches("UNDO_");
    let place = match (record.payload.first_lp.zip(record.payload.last_lp), record.offset) {
        (Some((first, last)), _) => format!("({},{first}-{last})", record.block),
        (None, 0) => format!("block {}", record.block),
        (None, lp) => format!("({},{lp})", record.block),
    };
    (kind, place)
}

/// One record in full, with its table and transaction, for showing without the headings of a dump.
pub fn record_in_words(record: &RecordView) -> String {
    let ((kind, place), table) = (kind_and_place(record), table_name(&record.relation));
    let (xid, outcome) = (record.xid, outcome(record.status, record.undone));
    let first = format!("{} of {table} {place} by xid {xid} ({outcome})", style::strong(kind));
    [first, format!("{} B", record.record_length)]
        .into_iter()
        .chain(details(record))
        .collect::<Vec<_>>()
        .join(", ")
}

fn details(record: &RecordView) -> Vec<String> {
    let payload = record.payload;
    let details = [
        (record.undone == Some(true)).then(|| style::paint(style::BAD, "UNDONE")),
        payload.new_ctid.map(|ctid| format!("to {ctid}")),
        payload.lock_mode.map(|mode| mode.to_string()),
        payload.speculative_token.map(|token| format!("token {token}")),
        (!payload.unused.is_empty()).then(|| format!("lp {}", number_ranges(&payload.unused))),
        record.prevxid.is_normal().then(|| format!("prevxid {}", record.prevxid)),
        payload.tpd_slot.map(|slot| format!("TPD slot {slot}")),
        payload.subxact.map(|subxact| format!("subxact {subxact}")),
        record.blkprev.valid().map(|blkprev| style::faint(format_args!("blkprev {blkprev}"))),
    ];
    details.into_iter().flatten().collect()
}

/// Writes the totals, the oldest transaction, and the sizes by table, record type and transaction.
pub fn stats(out: &mut dyn TextOutput, stats: &UndoStats) -> io::Result<()> {
    let Some(oldest) = &stats.oldest_transaction else {
        return paragraph(
            out,
            "",
            "No undo is kept. This is normal: undo is discarded within seconds, unless a transaction or a snapshot still needs it.",
        );
    };
    let (total, records) = (Size(stats.amount.size), Count(stats.amount.count, "record"));
    let (transactions, logs) = (Count(stats.transactions, "transaction"), Count(stats.logs, "log"));
    writeln!(
        out,
        "{} of undo is kept: {records} from {transactions}, in {logs}.",
        style::strong(total)
    )?;
    let reason = match (oldest.status, oldest.undone) {
        (XidStatus::InProgress | XidStatus::Prepared, _) => {
            " Its undo, and all newer undo, is kept until this transaction ends."
        }
        (XidStatus::Aborted, Some(false)) => {
            " Its undo is kept until an undo worker has finished the rollback."
        }
        (XidStatus::Unknown, _) => "",
        _ => {
            " Either an older snapshot or transaction still needs its undo, or the discard worker has not reached it yet."
        }
    };
    paragraph(
        out,
        "",
        &format!(
            "The oldest transaction with undo is xid {} ({}).{reason}",
            oldest.xid,
            outcome(oldest.status, oldest.undone)
        ),
    )?;

    for by in [UndoGrouping::Table, UndoGrouping::Type] {
        let groups: Vec<_> = stats.groups.iter().filter(|group| group.by == by).collect();
        let mut grid = Grid::new(&[by.name(), ">records", ">size", ">share"]).with_widest_label(60);
        for group in groups.iter().take(MAX_GROUPS) {
            let name = if by == UndoGrouping::Table {
                table_name(&group.identity)
            } else {
                or_unknown(group.identity.name.as_ref())
            };
            grid.row([
                name,
                Count(group.amount.count, "").to_string(),
                Size(group.amount.size).to_string(),
                share(group.amount.size, stats.amount.size),
            ]);
        }
        if groups.len() > MAX_GROUPS {
            grid.row([style::faint(format_args!(
                "and {} more",
                Count(groups.len() - MAX_GROUPS, "")
            ))]);
        }
        writeln!(out)?;
        grid.write(out, "")?;
    }

    let mut grid =
        Grid::new(&[">xid", "database", "status", ">records", ">size", ">share", "first record"]);
    for TransactionSummary { xid, database, status, undone, undoptr, amount, .. } in
        &stats.largest_transactions
    {
        let (records, bytes) = (Count(amount.count, "").to_string(), Size(amount.size).to_string());
        let database = or_unknown(database.as_deref().map(Quoted));
        grid.row([
            xid.to_string(),
            database,
            outcome(*status, *undone),
            records,
            bytes,
            share(amount.size, stats.amount.size),
            undoptr.to_string(),
        ]);
    }
    writeln!(out)?;
    grid.write(out, "")
}
