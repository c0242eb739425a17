//! `bloat`: the causes, their remedies, and what holds back the xmin horizon.

use std::io;

use super::{TextOutput, journal::advice, paragraph, style};
use crate::{
    analysis::bloat::{Blocker, BlockerVerdict, Cause, CauseCode},
    base::types::{Count, in_words, printable},
};

const MAX_BLOCKERS: usize = 10;

/// Writes each cause. The blockers follow only if some cause depends on the xmin horizon.
pub fn write(out: &mut dyn TextOutput, causes: &[&Cause], blockers: &[Blocker]) -> io::Result<()> {
    for cause in causes {
        writeln!(out)?;
        paragraph(
            out,
            "",
            &format!("{}: {}", style::strong(printable(&cause.label)), cause.summary),
        )?;
        paragraph(out, &label("Cause"), &cause.evidence)?;
        advice(out, &label("Next"), &cause.next_step)?;
        statements(out, &label("SQL"), &cause.sql)?;
    }
    let concerns_horizon = |cause: &&Cause| {
        matches!(
            cause.code,
            CauseCode::HorizonHeld
                | CauseCode::NotVacuumed
                | CauseCode::UndoRetained
                | CauseCode::XidAge
        )
    };
    if blockers.is_empty() || !causes.iter().any(concerns_horizon) {
        return Ok(());
    }
    writeln!(out, "\n{}", style::strong("What holds back the xmin horizon"))?;
    for blocker in blockers.iter().take(MAX_BLOCKERS) {
        let verdict = format!("{:9}", in_words(blocker.verdict));
        let verdict = match blocker.verdict {
            BlockerVerdict::Proven => style::paint(style::BAD, verdict),
            BlockerVerdict::Possible => style::paint(style::DOUBTFUL, verdict),
            BlockerVerdict::RuledOut => style::faint(verdict),
        };
        paragraph(
            out,
            &format!("  {verdict}  "),
            &format!("{}. {}", blocker.label, blocker.evidence),
        )?;
        if blocker.xid.is_none() {
            statements(out, &" ".repeat(13), &blocker.sql)?;
        }
    }
    if blockers.len() > MAX_BLOCKERS {
        writeln!(
            out,
            "  and {} more. Use --json to list them all.",
            Count(blockers.len() - MAX_BLOCKERS, "")
        )?;
    }
    Ok(())
}

fn label(text: &str) -> String {
    format!("  {}  ", style::faint(format_args!("{text:5}")))
}

/// Writes SQL without wrapping it, because a line break could fall inside a name.
fn statements(out: &mut dyn TextOutput, lead: &str, sql: &[String]) -> io::Result<()> {
    let indent = " ".repeat(textwrap::core::display_width(lead));
    let mut lines = sql.iter().flat_map(|statement| statement.lines()).enumerate();
    lines.try_for_each(|(nth, line)| {
        writeln!(out, "{}{line}", if nth == 0 { lead } else { &indent })
    })
}
