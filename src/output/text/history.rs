//! `history`: a row's versions, oldest first.

use std::io::{self, Write};

use super::{TextOutput, or_blank, paragraph, style, values::shortened};
use crate::{
    access::shared::rows::{HistoryEnd, RowChange},
    analysis::history::{Entry, History},
    base::types::{Quoted, XidStatus, in_words},
};

/// Of a value. `--json` has it whole.
const MOST_CHARACTERS: usize = 70;

pub fn write(out: &mut dyn TextOutput, history: &History) -> io::Result<()> {
    let table = or_blank(history.relation.qualified().map(|name| name + " "));
    writeln!(out, "{}", style::strong(format_args!("{table}{}, oldest first", history.ctid)))?;
    if history.entries.is_empty() {
        return limits(out, history.starts, None);
    }
    history.entries.iter().try_for_each(|entry| write_entry(out, entry))?;
    writeln!(out)?;
    limits(out, history.starts, Some(history.ends))
}

/// Why the trail starts and ends where it does. One that is empty has no end.
pub fn limits(
    out: &mut dyn TextOutput,
    starts: HistoryEnd,
    ends: Option<HistoryEnd>,
) -> io::Result<()> {
    let Some(ends) = ends else { return paragraph(out, "", explain(starts, true)) };
    paragraph(out, "Starts  ", explain(starts, true))?;
    paragraph(out, "Ends    ", explain(ends, false))
}

/// Who did what, without the time.
pub fn event(entry: &Entry) -> String {
    let what = match (entry.change, entry.moved_to) {
        (None, _) => "written".into(),
        (Some(RowChange::Insert), _) => "inserted".into(),
        (Some(RowChange::Update), _) => "updated".into(),
        (Some(RowChange::Delete), _) => "deleted".into(),
        (Some(RowChange::Move), Some(to)) => format!("moved to {to}"),
        (Some(RowChange::Move), None) => "moved away".into(),
    };
    let state = in_words(entry.state);
    let state = if entry.state == XidStatus::Committed {
        state
    } else {
        style::paint(style::DOUBTFUL, state)
    };
    let who = entry.xid.map_or("before all snapshots".into(), |xid| format!("by xid {xid}"));
    format!("{} {what} {who}, {state}", style::strong(entry.ctid))
}

pub fn write_entry(out: &mut dyn TextOutput, entry: &Entry) -> io::Result<()> {
    let when = or_blank(entry.commit_time.map(|time| format!(" {time}")));
    writeln!(out, "\n{}{when}", event(entry))?;

    let values = entry.values.values.iter().flatten();
    let width =
        values.clone().map(|(name, _)| Quoted(name).to_string().chars().count()).max().unwrap_or(0);
    for (name, value) in values {
        let (label, value) = (
            format!("{:width$}", Quoted(name)),
            shortened(&entry.values, name, value.as_deref(), MOST_CHARACTERS),
        );
        match entry.changed.iter().flatten().any(|changed| changed == name) {
            true => writeln!(
                out,
                "  {}",
                style::paint(style::GOOD.bold(), format_args!("* {label}  {value}"))
            )?,
            false => writeln!(out, "    {}  {value}", style::faint(label))?,
        }
    }
    Ok(())
}

fn explain(end: HistoryEnd, is_start: bool) -> &'static str {
    match end {
        HistoryEnd::Inserted => "With the row's insertion.",
        HistoryEnd::Current => "With the row as it is now.",
        HistoryEnd::Deleted => "With the row's deletion.",
        HistoryEnd::RolledBack if is_start => {
            "With an update that was rolled back, and that no version links to any more."
        }
        HistoryEnd::RolledBack => "With a change that was rolled back.",
        HistoryEnd::OtherPartition => {
            "The row moved to another partition, and nothing records where in it."
        }
        HistoryEnd::Pruned if is_start => {
            "What was here before has been pruned. `rows --all --carve` may still find it."
        }
        HistoryEnd::Pruned => "The next version has been pruned.",
        HistoryEnd::UndoDiscarded => {
            "The undo that would tell more has been discarded, since no snapshot needs it."
        }
        HistoryEnd::Unreadable => "A page or an undo record that would tell more cannot be read.",
        HistoryEnd::Empty => "No row is at this place.",
        HistoryEnd::TooLong => "No more than 100,000 versions are followed.",
    }
}
