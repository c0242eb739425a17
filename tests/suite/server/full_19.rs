//! What needs the programs that the server-only build of PostgreSQL 19 lacks. `tests/run` runs these
//! if `PGSTRATA_FULL_19_BINDIR` names the bin folder of a full build.

use std::env;

use super::{backups, upgrade, wal};
use crate::support::server::Installation;

fn full_19() -> Installation {
    let bindir =
        env::var_os("PGSTRATA_FULL_19_BINDIR").expect("PGSTRATA_FULL_19_BINDIR is not set");
    Installation::at(bindir.into())
}

#[test]
#[ignore = "needs the pg_basebackup of PostgreSQL 19"]
fn every_form_of_backup_equals_the_directory() {
    backups::forms_equal_the_directory(&full_19());
}

#[test]
#[ignore = "needs the pg_waldump of PostgreSQL 19"]
fn records_and_saved_images_equal_pg_waldump() {
    wal::workload_equals_the_servers_tools(&full_19());
}

#[test]
#[ignore = "needs the pg_upgrade of PostgreSQL 19"]
fn multixacts_are_read_after_pg_upgrade_from_18() {
    upgrade::multixacts_survive_an_upgrade(&Installation::of_major(18), &full_19());
}
