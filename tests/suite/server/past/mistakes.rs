//! The mistakes that people make, seen from a data directory that has only its recent WAL.

use std::fs;

use serde_json::json;

use super::{
    commit, commit_nothing, copy_of, copy_with_wal_from, execute, keeping_wal, path_text, sorted,
    start_kept_wal,
};
use crate::{
    run::{json_on, number, on, text},
    support::server::{Installation, rows},
};

const PRICES: &str =
    "CREATE TABLE prices AS SELECT g AS id, g AS price FROM generate_series(1, 10000) g";

/// Ten of its rows have a value in its TOAST table.
fn notes(name: &str) -> String {
    format!(
        "CREATE TABLE {name} (id int PRIMARY KEY, n int, note text);
        INSERT INTO {name} SELECT g, g, (SELECT string_agg(md5(g || '/' || h), '')
            FROM generate_series(0, CASE WHEN g % 100 = 0 THEN 200 ELSE 0 END) h)
        FROM generate_series(1, 1000) g"
    )
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn values_from_before_an_update_outlive_vacuum_and_freezing() {
    for installation in Installation::all() {
        let mut server = keeping_wal(&installation, "");
        execute(&server, &[PRICES]);
        let (before, first) = (copy_of(&server, "prices"), start_kept_wal(&server));
        let space = json_on(server.pgdata(), &["bloat", "prices"]).ok().named("table", "prices");
        let lsn = server.value("pg_current_wal_insert_lsn()");
        let xid = commit(&server, "UPDATE prices SET price = 0");
        execute(&server, &["VACUUM FREEZE prices", "UPDATE prices SET price = 1 WHERE id = 7"]);
        execute(&server, &["VACUUM FREEZE prices", "CHECKPOINT"]);
        let ctid = server.value("SELECT ctid FROM prices WHERE id = 7");
        let target = format!("before:{xid}");
        let at = ["rows", "prices", "--at", &target];
        assert!(on(server.pgdata(), &at).ok().stdout == before);
        server.stop(if installation.major % 4 < 2 { "fast" } else { "immediate" });

        let copy = copy_with_wal_from(&server, &first);
        assert!(on(&copy, &at).ok().stdout == before);
        let then = json_on(&copy, &["bloat", "prices", "--at", &lsn]).ok().named("table", "prices");
        for key in ["tuple_count", "tuple_len", "dead_tuple_count"] {
            assert_eq!(number(&then[key]), number(&space[key]), "{key}");
        }
        let page =
            json_on(&copy, &["page", "prices", "-b", "0", "--at", &target]).ok().record("page");
        assert!(page["items"].as_array().unwrap().iter().all(|item| item["lp_state"] == "normal"));

        let history = json_on(&copy, &["history", "prices", &ctid]).ok();
        let prices =
            history.records("version").into_iter().map(|one| one["values"]["price"].clone());
        assert_eq!(prices.collect::<Vec<_>>(), ["7", "0", "1"]);

        // The WAL has every page that had rows, so damage to those pages does no harm.
        let file = copy
            .path()
            .join(text(&json_on(&copy, &["ls", "prices"]).named("relation", "prices")["path"]));
        let mut bytes = fs::read(&file).unwrap();
        bytes[..45 * 8192].fill(0xA5);
        fs::write(&file, bytes).unwrap();
        assert!(on(&copy, &at).ok().stdout == before);
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_file_that_is_gone_gives_the_rows_that_the_wal_has() {
    let mistakes = [
        "DROP TABLE :t",
        "TRUNCATE :t",
        "DELETE FROM :t WHERE id < 50; CLUSTER :t USING :t_pkey",
        "ALTER TABLE :t ALTER n TYPE bigint USING 0",
    ];
    for installation in Installation::all() {
        let mut server = keeping_wal(&installation, "");
        let names = |age: &str| [0, 1, 2, 3].map(|nth| format!("{age}_{nth}"));
        for name in names("old") {
            execute(&server, &[&notes(&name), &format!("VACUUM {name}")]);
        }
        execute(&server, &[&notes("narrowed")]);
        let (expected, first) = (copy_of(&server, "narrowed"), start_kept_wal(&server));
        let blocks = server.value("pg_relation_size('old_0') / 8192");
        names("new").iter().for_each(|name| execute(&server, &[&notes(name)]));
        // A lock puts the first page into the WAL.
        names("old").iter().for_each(|name| {
            drop(commit(&server, &format!("SELECT FROM {name} WHERE id = 1 FOR UPDATE")))
        });
        let on_first_page = server.value("SELECT count(*) FROM old_0 WHERE ctid < '(1,0)'");
        let target = format!("after:{}", commit_nothing(&server));
        for (name, mistake) in
            [names("old"), names("new")].concat().iter().zip(mistakes.iter().cycle())
        {
            commit(&server, &mistake.replace(":t", name));
        }
        execute(&server, &["ALTER TABLE narrowed DROP note", "VACUUM", "CHECKPOINT"]);
        server.stop("fast");

        let copy = copy_with_wal_from(&server, &first);
        for name in names("new").iter().map(String::as_str).chain(["narrowed"]) {
            assert!(on(&copy, &["rows", name, "--at", &target]).ok().stdout == expected, "{name}");
        }
        let missing =
            format!("lacks at least {} of its {blocks} blocks", blocks.parse::<u32>().unwrap() - 1);
        for name in names("old") {
            let outcome = on(&copy, &["rows", &name, "--at", &target, "--on-damage", "skip"])
                .exits(1)
                .says(&missing);
            let found = sorted(&outcome.stdout);
            assert!(found.len() + 1 >= on_first_page.parse().unwrap(), "{name}: {}", found.len());
            assert!(found.iter().all(|row| expected.lines().any(|line| line == *row)), "{name}");
            // The older WAL completes the table.
            let wal = server.pgdata().join("pg_wal");
            let whole = on(&copy, &["rows", &name, "--at", &target, "--wal", path_text(&wal)]);
            assert!(whole.ok().stdout == expected, "{name}");
        }
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_dropped_database_is_read_from_the_wal_or_from_a_backup() {
    for installation in Installation::all() {
        let mut server = keeping_wal(&installation, "");
        execute(&server, &["CREATE DATABASE early"]);
        server.connect("early").batch_execute(PRICES).unwrap();
        let (backup, first) = (server.restored(), start_kept_wal(&server));
        execute(&server, &["CREATE DATABASE late", PRICES]);
        server.connect("late").batch_execute(PRICES).unwrap();
        let (expected, target) =
            (copy_of(&server, "prices"), format!("after:{}", commit_nothing(&server)));
        execute(&server, &["DROP DATABASE early", "DROP DATABASE late"]);
        server.stop("fast");

        let (copy, wal) = (copy_with_wal_from(&server, &first), server.pgdata().join("pg_wal"));
        let at = |database| ["rows", "prices", "-d", database, "--at", &target];
        assert!(on(&copy, &at("late")).ok().stdout == expected);
        let lost = on(&copy, &at("early"));
        assert!(lost.code != Some(0) && lost.stdout.is_empty(), "{lost:?}");
        lost.says("base backup");
        for database in ["early", "late"] {
            let outcome =
                on(backup.pgdata(), &[&at(database)[..], &["--wal", path_text(&wal)]].concat());
            assert!(outcome.ok().stdout == expected);
        }
        let summary = on(&copy, &["changes", "--summary"]).ok();
        summary.shows("late.public.prices").shows("DROP DATABASE early");
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn an_unlogged_table_has_no_past() {
    let mut server = keeping_wal(&Installation::newest(), "");
    execute(&server, &["CREATE UNLOGGED TABLE cache AS SELECT generate_series(1, 500) AS id"]);
    let xid = commit(
        &server,
        "DELETE FROM cache WHERE id > 100; INSERT INTO cache VALUES (-1); SELECT pg_logical_emit_message(true, '', '')",
    );
    execute(&server, &["VACUUM FREEZE cache"]);
    server.stop("fast");
    let outcome = on(server.pgdata(), &["rows", "cache", "--at", &format!("before:{xid}")]);
    assert_eq!(outcome.exits(1).says("unlogged").stdout.lines().count(), 100);
    on(server.pgdata(), &["changes", "cache"]).exits(1).says("unlogged");
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn an_old_value_that_cannot_be_had_is_an_error() {
    for installation in Installation::all() {
        let mut server = keeping_wal(&installation, "");
        execute(&server, &[&notes("notes")]);
        let first = start_kept_wal(&server);
        // The UPDATE touches no page of the TOAST table, whose file then goes with the table.
        let xid = commit(&server, "UPDATE notes SET n = 0 WHERE id IN (99, 100)");
        let note =
            rows(&mut server.connect("postgres"), "SELECT note FROM notes WHERE id = 99").remove(0);
        execute(&server, &["TRUNCATE notes", "CHECKPOINT"]);
        server.stop("fast");

        let copy = copy_with_wal_from(&server, &first);
        let changes = json_on(&copy, &["changes", "--xid", &xid]).exits(1).records("change");
        assert_eq!(changes[0]["old"], json!({"id": "99", "n": "99", "note": note["note"]}));
        assert_eq!([&changes[0]["complete"], &changes[1]["complete"]], [true, false]);
        assert_eq!(changes[1]["old_unread"], json!(["note"]));
        let script = on(&copy, &["changes", "--xid", &xid, "--format", "undo-sql"]).exits(1);
        script.shows("in postgres.public.notes are unknown");
    }
}
