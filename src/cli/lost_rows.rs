//! The keys of lost rows, which `check` and `rows` give after their own output.

use std::io;

use super::CliSession;
use crate::{
    analysis::lost_rows,
    cluster::Selection,
    output::{json, json::JsonRecord},
};

/// Adds a note for each table that has lost rows, and with `--json` prints a record for each row.
pub fn print(selection: &Selection, session: &CliSession) -> io::Result<()> {
    if session.journal.errors_reported() == 0 {
        return Ok(());
    }
    session.print(|out| {
        let mut outcome = Ok(());
        lost_rows::of_findings(selection, &session.journal.findings(), &mut |row| {
            if session.is_json() && outcome.is_ok() {
                outcome = json::write(out, [JsonRecord::LostRow(row)]);
            }
        });
        outcome
    })
}
