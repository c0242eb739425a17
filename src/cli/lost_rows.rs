//! The keys of lost rows, which `check` and `rows` give after their own output.

use std::{collections::HashMap, io};

use super::CliSession;
use crate::{
    analysis::lost_rows,
    base::types::Oid,
    cluster::Selection,
    output::{json, json::JsonRecord},
};

/// For the database and the OID of each table, how many of its rows are lost.
pub type LostCounts = HashMap<(Option<String>, Option<Oid>), u64>;

/// Adds a note for each table that has lost rows, and with `--json` prints a record for each row.
pub fn print(selection: &Selection, session: &CliSession) -> io::Result<LostCounts> {
    let mut counts = LostCounts::new();
    if session.journal.errors_reported() == 0 {
        return Ok(counts);
    }
    session.print(|out| {
        let mut outcome = Ok(());
        lost_rows::of_findings(selection, &session.journal.findings(), &mut |row| {
            *counts.entry((row.relation.database.clone(), row.relation.oid)).or_default() +=
                u64::from(row.column.is_none());
            if session.is_json() && outcome.is_ok() {
                outcome = json::write(out, [JsonRecord::LostRow(row)]);
            }
        });
        outcome
    })?;
    Ok(counts)
}
