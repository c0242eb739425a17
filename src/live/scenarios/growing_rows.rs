//! Rows whose length changes with every update, at several fillfactors.

use std::time::Duration;

use postgres::types::Type;

use super::{Scenario, wording::by_engine};
use crate::{
    base::types::Oid,
    cluster::Engine,
    live::{Reading, Result, lab::Lab, load::Load, measures::*, reading::Figures},
};

measures! {
    OWN;
    FILLFACTOR: "fillfactor", "fillfactor", Count;
}

const FILLFACTORS: [u32; 4] = [100, 95, 85, 75];

/// The share of updates that should stay on their page.
const ENOUGH: f64 = 0.99;

/// Before 15, a session's counts reach the statistics by a detour.
const STATISTICS_PATIENCE: Duration = Duration::from_secs(5);

pub const SCENARIO: Scenario = Scenario {
    name: "growing-rows",
    question: "Which fillfactor keeps rows that grow and shrink on their pages?",
    published: Some("Heap was expected to need about 75, and zheap about 95."),
    compares_engines: true,
    scale: 2,
    clients: 4,
    load: Load::Driven,
    reads_pages: true,
    own_measures: OWN,
    shown: &[SAME_PAGE_SHARE, TABLE_LEN_BEFORE, TABLE_LEN_AFTER, HOLES_LEN, TPS],
    run,
    conclude,
};

fn run(lab: &Lab) -> Result<()> {
    let script = format!(
        "\\set id {}\n\\set len random(60, 140)\nUPDATE notes SET body = repeat('x', :len) WHERE id = :id;",
        lab.any_row()
    );
    for fillfactor in FILLFACTORS {
        lab.stage(&format!("loading at fillfactor {fillfactor}"));
        lab.run(&[
            &format!(
                "DROP TABLE IF EXISTS notes;
                 CREATE TABLE notes (id int, body text) WITH (fillfactor = {fillfactor});
                 INSERT INTO notes SELECT generate_series(1, {}), repeat('x', 100);
                 ALTER TABLE notes ADD PRIMARY KEY (id)",
                lab.rows()
            ),
            "VACUUM ANALYZE notes",
        ])?;
        // The share depends on how often each row is updated, which should not depend on the disk.
        let mut clients = lab.clients(
            lab.plan.clients,
            &[lab.script(&script, 1)],
            "SET synchronous_commit = off",
        )?;
        let mut table = Oid::default();
        let mut result =
            lab.trial(Figures::default().with(FILLFACTOR, fillfactor), &["notes"], &mut |trial| {
                table = trial.subject.tables[0];
                trial.drive(&mut clients, FILLFACTORS.len()).map(|()| Figures::default())
            })?;
        let updates = clients.runs_of(0).count;
        drop(clients);
        result.figures.set(SAME_PAGE_SHARE, same_page_share(lab, table, updates)?);
        lab.report(result);
    }
    Ok(())
}

/// From the statistics, once they have all the updates.
fn same_page_share(lab: &Lab, table: Oid, updates: u64) -> Result<Option<f64>> {
    let kind = if lab.engine == Engine::Zheap { "inplace" } else { "hot" };
    let sql =
        format!("SELECT pg_stat_get_tuples_updated($1), pg_stat_get_tuples_{kind}_updated($1)");
    let mut same_page = 0;
    let is_complete = lab.stop.wait_for(STATISTICS_PATIENCE, || {
        let row = lab.gauges.readers.row(&sql, &[(&table.0, Type::OID)])?;
        same_page = row.get::<_, i64>(1);
        Ok(row.get::<_, i64>(0) as u64 >= updates)
    })?;
    Ok((is_complete && updates > 0).then(|| same_page as f64 / updates as f64))
}

fn conclude(results: &[Reading]) -> Vec<Option<String>> {
    let needs = |results: &[Reading]| {
        let (fullest, emptiest) = (results.first()?, results.last()?);
        let (engine, way) = (
            fullest.engine_name(),
            if fullest.engine? == Engine::Heap { "HOT" } else { "in place" },
        );
        let is_enough = |result: &&Reading| {
            result.get(SAME_PAGE_SHARE).is_some_and(|share| share.value >= ENOUGH)
        };
        let verdict = match results.iter().find(is_enough) {
            Some(result) => format!("The highest that kept 99% so was {}", result.get(FILLFACTOR)?),
            None => format!("None down to {} kept 99% so", emptiest.get(FILLFACTOR)?),
        };
        Some(format!(
            "On {engine}, {} of the updates were {way} at fillfactor {}. {verdict}.",
            fullest.get(SAME_PAGE_SHARE)?,
            fullest.get(FILLFACTOR)?
        ))
    };
    let holes = |results: &[Reading]| {
        let fullest = results.first()?;
        let (dead, free, holes) =
            (fullest.get(DEAD_LEN)?, fullest.get(FREE_LEN)?, fullest.get(HOLES_LEN)?);
        Some(format!(
            "At {}, its pages ended with {dead} dead and {free} free, {holes} of that in holes between rows.",
            fullest.get(FILLFACTOR)?
        ))
    };
    by_engine(results).flat_map(|results| [needs(results), holes(results)]).collect()
}
