//! `unique_violated`, for each kind of key and of unique index.

use std::process::Command;

use postgres::error::SqlState;

use super::{check, commands, findings, list_duplicates, omissions};
use crate::{
    browse::browse,
    run::{json_on, json_through, text},
    support::{
        script::Sessions,
        server::{Installation, Server, rows, stdout_of},
    },
};

const SCRIPT: &str = include_str!("duplicates.sql");
const LAB: [&str; 3] = ["-d", "lab", "public.*"];

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn duplicates_are_found_exactly_where_reindex_fails() {
    for installation in Installation::all() {
        println!("{}", installation.version);
        let mut server = Server::started(&installation, installation.major % 2 == 0);
        let sessions = Sessions::run(&server, SCRIPT);
        // A commit takes the open transaction's records to the disk.
        drop(Sessions::run(&server, "CREATE TABLE last ();"));
        let found = findings(&check(&server, &LAB).exits(1), "unique_violated");
        server.stop("immediate");
        drop(sessions);
        assert_eq!(findings(&check(&server, &LAB), "unique_violated"), found, "after a crash");

        server.start();
        let mut client = server.connect("lab");
        for finding in found.values() {
            list_duplicates(&mut client, finding);
            let error = client.batch_execute(commands(finding)[1]).unwrap_err();
            assert_eq!(error.code(), Some(&SqlState::UNIQUE_VIOLATION), "{finding}");
            assert_eq!(finding["severity"], "error");
        }
        let query = "SELECT relname FROM pg_class WHERE relname ~ '^bad_' ORDER BY 1";
        let bad = rows(&mut client, query);
        assert!(found.keys().eq(bad.iter().map(|row| text(&row["relname"]))), "{:?}", found.keys());
        for good in rows(&mut client, &query.replace("bad", "good")) {
            let rebuild = format!("BEGIN; REINDEX INDEX {}; ROLLBACK", text(&good["relname"]));
            client.batch_execute(&rebuild).unwrap();
        }
        drop(client);
        server.stop("fast");

        let report = check(&server, &[&LAB[..], &["--memory", "1MB"]].concat());
        assert_eq!(findings(&report, "unique_violated"), found, "after a shutdown");
        assert_eq!(report.finding_codes().len(), found.len() + 1);
        assert!(findings(&report, "index_entry_missing").contains_key("big"));
        for (name, key) in [
            ("bad_numeric", "(n)=(1.0) and (n)=(1.00)"),
            ("bad_citext", "(x)=(Bob) and (x)=(bob)"),
            ("bad_enum", "(m, a)=(sad, ::1)"),
            ("bad_expression", "(lower)=(a)"),
        ] {
            assert!(
                text(&found[name]["message"]).ends_with(&format!("{name}: {key}")),
                "{}",
                found[name]
            );
        }
        let mut omitted = omissions(&report, "unique_keys");
        omitted.retain(|name, reason| !(name.contains("partial") && reason.contains("predicate")));
        assert!(omitted.keys().eq(["bad_jsonb", "invalid"]), "{omitted:?}");
        let unmatched = omissions(&report, "table_against_index");
        assert!(unmatched["bad_expression"].contains("expression"));
        assert!(unmatched["good_partial"].contains("partial"));
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn duplicates_are_found_in_every_source_unless_a_change_may_explain_them() {
    let mut server = Server::started(&Installation::newest(), true);
    let script = "
        CREATE EXTENSION pageinspect;
        CREATE EXTENSION citext;
        CREATE TABLE t (id int, word text, mail citext UNIQUE);
        CREATE INDEX t_id ON t (id);
        INSERT INTO t SELECT g % 999, g, g || '@example' FROM generate_series(1, 1000) g;
        UPDATE pg_index SET indisunique = true WHERE indrelid = 't'::regclass;
        CHECKPOINT;";
    drop(Sessions::run(&server, script));
    let arguments = ["check", "-d", "postgres", "t"];
    for via in ["files", "pageinspect"] {
        let report = json_through(&server, "postgres", &[&arguments[..], &["--via", via]].concat());
        assert_eq!(report.exits(1).finding_codes(), ["unique_violated"], "{via}");
    }
    server.stop("fast");
    let archive = server.home().join("copy.tar.gz");
    stdout_of(
        Command::new("tar").arg("-czf").arg(&archive).arg("-C").arg(server.home()).arg("pgdata"),
    );
    assert_eq!(json_on(&archive, &arguments).exits(1).finding_codes(), ["unique_violated"]);

    // Only the WAL has the DELETE.
    server.start();
    drop(Sessions::run(&server, "DELETE FROM t WHERE word = '1000';"));
    server.stop("immediate");
    assert_eq!(omissions(&json_on(server.pgdata(), &arguments).ok(), "unique_keys"), [].into());
    let on_disk = json_on(server.pgdata(), &[&arguments[..], &["--no-replay"]].concat()).ok();
    assert!(omissions(&on_disk, "unique_keys")["t_id"].contains("may have changed"));

    // The browser finds the values of an extension's type.
    let mut terminal = browse(&server.pgdata(), &["t"], &[]);
    terminal.shows("public.t").send("f777@example\r").shows("Found 1");
    assert_eq!(terminal.send("q").ends(), 0);
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn keys_that_only_another_version_of_icu_calls_equal_are_a_warning() {
    let mut server = Server::started(&Installation::newest(), true);
    let script = "
        CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
        CREATE TABLE t (word text COLLATE loose);
        CREATE INDEX t_word ON t (word);
        INSERT INTO t VALUES ('a'), ('ä');
        UPDATE pg_index SET indisunique = true WHERE indrelid = 't'::regclass;
        UPDATE pg_collation SET collversion = '58.0' WHERE collname = 'loose';";
    drop(Sessions::run(&server, script));
    server.stop("fast");
    let finding = check(&server, &["-d", "postgres", "t"]).ok().record("finding");
    assert_eq!([&finding["code"], &finding["severity"]], ["unique_violated", "warning"]);
}
