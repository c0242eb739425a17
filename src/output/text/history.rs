//! `history`: a row's versions, oldest first.

use std::io::{self, Write};

use super::{or_blank, paragraph, style, values::shortened};
use crate::{
    analysis::history::{Change, End, Entry, History},
    base::types::{Quoted, XidStatus, in_words},
};

/// Of a value. `--json` has it whole.
const MOST_CHARACTERS: usize = 70;

pub fn write(out: &mut dyn Write, history: &History) -> io::Result<()> {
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
pub fn limits(out: &mut dyn Write, starts: End, ends: Option<End>) -> io::Result<()> {
    let Some(ends) = ends else { return paragraph(out, "", explain(starts, true)) };
    paragraph(out, "Starts  ", explain(starts, true))?;
    paragraph(out, "Ends    ", explain(ends, false))
}

/// Who did what, without the time.
pub fn event(entry: &Entry) -> String {
    let what = match (entry.change, entry.moved_to) {
        (None, _) => "written".into(),
        (Some(Change::Insert), _) => "inserted".into(),
        (Some(Change::Update), _) => "updated".into(),
        (Some(Change::Delete), _) => "deleted".into(),
        (Some(Change::Move), Some(to)) => format!("moved to {to}"),
        (Some(Change::Move), None) => "moved away".into(),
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

pub fn write_entry(out: &mut dyn Write, entry: &Entry) -> io::Result<()> {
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

fn explain(end: End, is_start: bool) -> &'static str {
    match end {
        End::Inserted => "With the row's insertion.",
        End::Current => "With the row as it is now.",
        End::Deleted => "With the row's deletion.",
        End::RolledBack if is_start => {
            "With an update that was rolled back, and that no version links to any more."
        }
        End::RolledBack => "With a change that was rolled back.",
        End::OtherPartition => {
            "The row moved to another partition, and nothing records where in it."
        }
        End::Pruned if is_start => {
            "What was here before has been pruned. `rows --all --carve` may still find it."
        }
        End::Pruned => "The next version has been pruned.",
        End::UndoDiscarded => {
            "The undo that would tell more has been discarded, since no snapshot needs it."
        }
        End::Unreadable => "A page or an undo record that would tell more cannot be read.",
        End::Empty => "No row is at this place.",
        End::TooLong => "No more than 100,000 versions are followed.",
    }
}
