//! A writer behind a table lock, and then three updaters of one row.

use std::{
    thread,
    time::{Duration, Instant},
};

use super::Scenario;
use crate::{
    base::types::Count,
    live::{
        Extent, Reading, Result,
        lab::{Lab, Trial},
        load::Load,
        measures::*,
        reading::Figures,
    },
};

measures! {
    OWN;
    TABLE_WAIT: "table_lock_seconds", "table lock held", Seconds;
    ROW_WAIT: "row_lock_seconds", "row lock held", Seconds;
}

pub const SCENARIO: Scenario = Scenario {
    name: "lock-waits",
    question: "What does a session wait for behind a table lock, and behind a row lock?",
    published: Some("The waits are relation, transactionid and tuple."),
    compares_engines: true,
    scale: 1,
    clients: 3,
    load: Load::Staged,
    reads_pages: false,
    own_measures: OWN,
    shown: &[TABLE_WAIT, ROW_WAIT],
    run,
    conclude,
};

const UPDATE: &str = "UPDATE seats SET taken = taken + 1 WHERE id = 1";

/// For a waiter to turn up in a sample, on a server that is very busy.
const PATIENCE: Duration = Duration::from_secs(30);

fn run(lab: &Lab) -> Result<()> {
    lab.stage("loading");
    lab.run(&[&format!(
        "CREATE TABLE seats AS SELECT generate_series(1, {}) AS id, 0::int8 AS taken, 0::int8 AS price;
         ALTER TABLE seats ADD PRIMARY KEY (id)",
        lab.rows()
    )])?;
    lab.measure(Figures::default(), &["seats"], &mut |trial| {
        lab.stage("one session locks the table, and another wants to write");
        // This mode lets readers in, and so the sampler.
        let table = queue(lab, trial, "LOCK seats IN EXCLUSIVE MODE", &["relation"])?;
        lab.stage("three sessions update one row");
        let row = queue(lab, trial, UPDATE, &["transactionid", "tuple"])?;
        Ok(Figures::default()
            .with(TABLE_WAIT, table)
            .with(ROW_WAIT, row)
            .with(CLIENTS, SCENARIO.clients))
    })
}

/// Holds a lock for half the time, with an updater behind it for each wait. Gives the seconds.
fn queue(lab: &Lab, trial: &Trial, lock: &str, waits: &[&str]) -> Result<f64> {
    let Extent::Time(time) = lab.plan.extent else {
        unreachable!("a staged scenario goes by time")
    };
    let mut holder = lab.session()?;
    let waiters = waits.iter().map(|_| lab.session()).collect::<Result<Vec<_>>>()?;
    trial.once(|| {
        holder.batch_execute(&format!("BEGIN; {lock}"))?;
        let start = Instant::now();
        thread::scope(|scope| {
            let waiters: Vec<_> = waiters
                .into_iter()
                .map(|mut waiter| scope.spawn(move || waiter.batch_execute(UPDATE)))
                .collect();
            let is_over =
                || Ok(start.elapsed() >= time / 2 && waits.iter().all(|wait| trial.has_seen(wait)));
            let waited = lab.stop.wait_for(time / 2 + PATIENCE, is_over);
            holder.batch_execute("COMMIT")?;
            waiters.into_iter().try_for_each(|waiter| waiter.join().expect("no waiter panics"))?;
            waited.map(drop)
        })
    })
}

fn conclude(results: &[Reading]) -> Vec<Option<String>> {
    let waits = |result: &Reading| {
        let seen = |event: &str| result.waits.0.get(event).map(|&count| Count(count, "sample"));
        Some(format!(
            "On {}, the writer behind the table lock waited on relation ({}). Of the row's updaters, the second waited on transactionid for the first to end ({}), and the third on tuple, for its turn to wait ({}).",
            result.engine_name(),
            seen("relation")?,
            seen("transactionid")?,
            seen("tuple")?
        ))
    };
    results.iter().map(waits).collect()
}
