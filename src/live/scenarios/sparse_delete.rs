//! Every other row is deleted, and VACUUM is given its chance.

use super::{Load, Scenario, growth};
use crate::live::{
    Quantity, Reading, Result, Unit, lab::Lab, measures::*, pgbench, reading::Figures,
};

pub const SCENARIO: Scenario = Scenario {
    name: "sparse-delete",
    question: "Does a table shrink when every other row is deleted?",
    published: Some("Both engines stay twice too large."),
    compares_engines: true,
    scale: 50,
    clients: 1,
    load: Load::Fixed,
    reads_pages: true,
    own_measures: &[],
    shown: &[
        TABLE_LEN_BEFORE,
        TABLE_LEN_AFTER,
        LIVE_LEN,
        DEAD_LEN,
        FREE_LEN,
        EMPTY_PAGES,
        REBUILD_LEN,
        UNDO_LEN_PEAK,
        WAL_BYTES,
        SECONDS,
    ],
    run,
    conclude,
};

fn run(lab: &Lab) -> Result<()> {
    pgbench::load(lab)?;
    let mut session = lab.session()?;
    lab.measure(Figures::default(), &[pgbench::ACCOUNTS], |trial| {
        for statement in
            ["DELETE FROM pgbench_accounts WHERE aid % 2 = 0", "VACUUM pgbench_accounts"]
        {
            trial.once(|| Ok(session.batch_execute(statement)?))?;
        }
        Ok(Figures::default())
    })
}

fn conclude(results: &[Reading]) -> Vec<Option<String>> {
    let size = |result: &Reading| {
        Some(format!(
            "On {}, with half its rows deleted and after VACUUM, the table {}.",
            result.engine_name(),
            growth(result)?
        ))
    };
    let reason = |result: &Reading| {
        let (size, rebuilt) = (result.get(TABLE_LEN_AFTER)?, result.get(REBUILD_LEN)?);
        Some(format!(
            "That is {} times the {rebuilt} of a rebuild: {} of it is free, but VACUUM gives back only empty pages at the end, and {} are empty.",
            Quantity { unit: Unit::Number, ..size.share_of(rebuilt)? },
            result.get(FREE_LEN)?.share_of(size)?,
            result.get(EMPTY_PAGES)?,
        ))
    };
    results.iter().flat_map(|result| [size(result), reason(result)]).collect()
}
