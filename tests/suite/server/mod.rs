//! Tests that start real servers: each one that `PGSTRATA_TEST_BINDIRS` names.

mod backups;
mod check;
mod connecting;
pub mod diagnosis;
mod diff;
mod disk;
mod encodings;
mod full_19;
mod heap;
mod index_wal;
mod indexes;
mod keys;
pub mod live;
mod live_runs;
mod losses;
mod other_indexes;
pub mod past;
pub mod remedies;
mod repack;
pub mod repair;
pub mod replay;
mod repositories;
mod restore;
mod rows;
pub mod served;
mod types;
mod upgrade;
mod wal;
mod watch;

use postgres::Client;

use crate::{
    oracle::{PGSTATTUPLE, assert_accounted, assert_same},
    run::Outcome,
    support::server::rows,
};

#[track_caller]
fn assert_equals_pgstattuple(report: &Outcome, client: &mut Client, name: &str) {
    let ours = report.named("table", name);
    assert_same(
        &ours,
        &rows(client, &format!("SELECT * FROM pgstattuple('{name}')"))[0],
        &PGSTATTUPLE,
        name,
    );
    assert_eq!(ours["exact"], true, "{ours}");
    assert_accounted(&ours);
}
