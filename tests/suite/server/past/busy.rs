//! The past of a server whose files and WAL move while they are read.

use std::{process::Stdio, thread, time::Duration};

use super::{commit_nothing, keeping_wal, start_kept_wal};
use crate::{
    run::{Outcome, on, served, text},
    server::replay::{export_with, pgbench_sum},
    support::server::{Installation, stdout_of},
};

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn the_changes_between_two_moments_of_a_busy_server_are_their_difference() {
    // Only one of the two has checksums.
    for installation in Installation::all().iter().rev().take(2) {
        let server = keeping_wal(installation, "shared_buffers = 1MB");
        stdout_of(server.command("pgbench").args(["--initialize", "--quiet"]));
        start_kept_wal(&server);
        let mut command = server.command("pgbench");
        command.args(["--client=2", "--rate=800", "--time=600"]).stdout(Stdio::null());
        let mut load = command.stderr(Stdio::null()).spawn().unwrap();
        for round in 0..4 {
            let run = |arguments: &[&str]| match round {
                0 => Outcome::of(&mut served(
                    &server,
                    "postgres",
                    &[arguments, &["--via", "files"]].concat(),
                )),
                _ => on(server.pgdata(), arguments),
            };
            let [start, end] = [(); 2].map(|()| {
                thread::sleep(Duration::from_millis(200));
                server.value("pg_current_wal_insert_lsn()")
            });
            commit_nothing(&server);
            let [before, after] = [&start, &end].map(|lsn| {
                let (tables, outcome) = export_with(|rows| run(&[rows, &["--at", lsn]].concat()));
                outcome.ok();
                let sums = [("accounts", 2), ("branches", 1), ("tellers", 2)];
                let total = pgbench_sum(&tables, "history", 3);
                assert_eq!(
                    sums.map(|(table, column)| pgbench_sum(&tables, table, column)),
                    [total; 3]
                );
                total
            });
            let changes =
                run(&["changes", "pgbench_accounts", "--json", "--start", &start, "--end", &end]);
            let balance = |row: &serde_json::Value| text(&row["abalance"]).parse::<i64>().unwrap();
            let records = changes.ok().records("change");
            let moved: i64 =
                records.iter().map(|one| balance(&one["new"]) - balance(&one["old"])).sum();
            assert_eq!(moved, after - before);
        }
        load.kill().unwrap();
        load.wait().unwrap();
    }
}
