//! A cluster that pg_upgrade has brought from the major version before.

use super::assert_equals_pgstattuple;
use crate::{
    run::{json_on, on},
    support::{
        capture::copy_out,
        script::Sessions,
        server::{Installation, Server, stdout_of},
    },
};

/// Leaves rows whose fate only the members of their multixacts tell.
const WORKLOAD: &str = "
    CREATE EXTENSION pgstattuple;
    CREATE TABLE t (id int PRIMARY KEY, n int);
    INSERT INTO t SELECT g, 0 FROM generate_series(1, 900) g;
    -- session locker
    BEGIN;
    SELECT FROM t FOR KEY SHARE;
    -- session admin
    UPDATE t SET n = 1 WHERE id % 3 = 0;
    BEGIN;
    UPDATE t SET n = 2 WHERE id % 3 = 1;
    ROLLBACK;
    -- session locker
    COMMIT;";

pub fn multixacts_survive_an_upgrade(from: &Installation, to: &Installation) {
    let (mut old, mut new) = (Server::started(from, true), Server::init(to, true));
    drop(Sessions::run(&old, WORKLOAD));
    old.stop("fast");
    let mut upgrade = new.command("pg_upgrade");
    upgrade.arg("--no-sync").arg("-b").arg(&from.bindir).arg("-B").arg(&to.bindir);
    stdout_of(upgrade.arg("-d").arg(old.pgdata()).arg("-D").arg(new.pgdata()));

    on(new.pgdata(), &["page", "t", "-b", "0"]).ok().shows("nokeyupd");
    assert_eq!(json_on(new.pgdata(), &["check"]).ok().finding_codes(), [""; 0]);
    let report = json_on(new.pgdata(), &["bloat", "t"]).ok();
    let rows = on(new.pgdata(), &["rows", "t"]).ok().stdout;
    new.start();
    let client = &mut new.connect("postgres");
    assert_equals_pgstattuple(&report, client, "t");
    assert_eq!(rows, copy_out(client, "COPY t TO STDOUT"));
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn multixacts_are_read_after_pg_upgrade() {
    let full: Vec<_> = Installation::all().into_iter().filter(Installation::is_full).collect();
    // With one installation, the cluster is upgraded to its own version.
    multixacts_survive_an_upgrade(&full[full.len().saturating_sub(2)], &full[full.len() - 1]);
}
