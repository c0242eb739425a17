//! The scripts of `changes`, run by psql.

use super::{
    commit, copy_of, execute,
    history::{HistoryOptions, SeededHistory},
    keeping_wal, rounds, run_script, sorted,
};
use crate::{
    run::{json_on, on},
    server::replay::{Tables, copies},
    support::server::{Installation, Server},
};

#[track_caller]
fn assert_has_rows(server: &Server, expected: &Tables) {
    for (name, rows) in copies(server) {
        assert!(sorted(&rows) == sorted(&expected[&name]), "{name} differs");
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_history_is_undone_and_then_repeated() {
    for (installation, round) in
        Installation::all().iter().flat_map(|one| (0..rounds()).map(move |round| (one, round)))
    {
        let seed = round * 100 + u64::from(installation.major) + 20;
        println!("PostgreSQL {}, seed {seed}", installation.major);
        let server = keeping_wal(installation, "");
        let mut history = SeededHistory::begin(&server, seed, HistoryOptions::default());
        history.run(40);
        let (start, before) = (server.value("pg_current_wal_insert_lsn()"), copies(&server));
        history.run(150);
        history.commit_all();
        let after = copies(&server);
        let script = |format| {
            on(server.pgdata(), &["changes", "--start", &start, "--format", format]).ok().stdout
        };
        let (undo, repeat) = (script("undo-sql"), script("sql"));
        run_script(&server, "postgres", &undo).ok();
        assert_has_rows(&server, &before);
        run_script(&server, "postgres", &repeat).ok();
        assert_has_rows(&server, &after);
    }
}

fn undo_script(server: &Server, xid: &str) -> String {
    on(server.pgdata(), &["changes", "--xid", xid, "--format", "undo-sql"]).ok().stdout
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn an_undo_stops_instead_of_overwriting_a_later_change() {
    let schema = "CREATE TABLE parent (id int PRIMARY KEY, n numeric, code int UNIQUE DEFERRABLE);
        CREATE TABLE child (id int PRIMARY KEY, parent int REFERENCES parent);
        CREATE TABLE heap (a int, b json);
        INSERT INTO parent SELECT g, g, g FROM generate_series(1, 9) g;
        INSERT INTO child VALUES (1, 1); INSERT INTO heap VALUES (1, '{}'), (1, '{}')";
    // The mistake, the later change, and the words with which the script stops.
    let cases = [
        (
            "UPDATE parent SET n = 0",
            "UPDATE parent SET n = 0.0 WHERE id = 4",
            "parent with id=4 has been changed",
        ),
        (
            "UPDATE parent SET n = 7",
            "DELETE FROM parent WHERE id = 5",
            "parent with id=5 has been changed",
        ),
        (
            "UPDATE heap SET a = 2",
            "UPDATE heap SET b = '{ }'",
            "heap with a=2, b={} has been changed",
        ),
        (
            "INSERT INTO parent VALUES (20)",
            "INSERT INTO child VALUES (2, 20)",
            "child with the key (20) would break",
        ),
        (
            "DELETE FROM child WHERE id = 1",
            "DELETE FROM parent WHERE id = 1",
            "child with the key (1) would break",
        ),
        (
            "DELETE FROM parent WHERE id = 6",
            "INSERT INTO parent VALUES (6)",
            "(id)=(6) already exists",
        ),
        (
            "DELETE FROM parent WHERE id = 7",
            "INSERT INTO parent VALUES (70, 0, 7)",
            "(code)=(7) already exists",
        ),
    ];
    for installation in Installation::all() {
        let server = keeping_wal(&installation, "");
        execute(&server, &[schema]);
        for (mistake, later, words) in cases {
            let xid = commit(&server, mistake);
            commit(&server, later);
            let before = copies(&server);
            run_script(&server, "postgres", &undo_script(&server, &xid)).exits(3).says(words);
            assert_has_rows(&server, &before);
        }
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn triggers_rules_and_cascades_do_not_act_a_second_time() {
    let schema = "CREATE TABLE audit (what text);
        CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$
            BEGIN INSERT INTO audit VALUES (TG_NAME); NEW.stamp := NEW.stamp + 1; RETURN NEW; END $$;
        CREATE TABLE parent (id int PRIMARY KEY, stamp int) PARTITION BY HASH (id);
        CREATE TABLE child (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, stamp int,
            parent int REFERENCES parent ON DELETE CASCADE ON UPDATE CASCADE, next int REFERENCES child ON DELETE SET NULL,
            rank int UNIQUE DEFERRABLE, twice int GENERATED ALWAYS AS (rank * 2) STORED);
        CREATE TABLE even PARTITION OF parent FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE odd PARTITION OF parent FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        CREATE TRIGGER plain BEFORE INSERT OR UPDATE ON child FOR EACH ROW EXECUTE FUNCTION stamp();
        CREATE TRIGGER always BEFORE INSERT OR UPDATE ON child FOR EACH ROW EXECUTE FUNCTION stamp();
        CREATE TRIGGER replica BEFORE INSERT OR UPDATE ON child FOR EACH ROW EXECUTE FUNCTION stamp();
        CREATE RULE noted AS ON INSERT TO odd DO ALSO INSERT INTO audit VALUES ('rule');
        ALTER TABLE child ENABLE ALWAYS TRIGGER always, ENABLE REPLICA TRIGGER replica;
        ALTER TABLE odd ENABLE ALWAYS RULE noted;
        INSERT INTO parent SELECT g, 0 FROM generate_series(1, 9) g;
        INSERT INTO child (stamp, parent, next, rank) SELECT 0, g, g % 9 + 1, g FROM generate_series(1, 9) g";
    let switches = "SELECT string_agg(tgenabled::text, '' ORDER BY oid) || (SELECT ev_enabled::text FROM pg_rewrite WHERE rulename = 'noted') FROM pg_trigger";
    for installation in Installation::all() {
        let server = keeping_wal(&installation, "");
        execute(&server, &[schema]);
        let (before, enabled) = (copies(&server), server.value(switches));
        let xid = commit(
            &server,
            "UPDATE child SET rank = 10 - rank; DELETE FROM parent WHERE id < 4; TRUNCATE parent CASCADE",
        );
        run_script(&server, "postgres", &undo_script(&server, &xid)).ok();
        assert_has_rows(&server, &before);
        assert_eq!(server.value(switches), enabled);
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn names_and_values_stay_text() {
    let table = "\"it's\n\\! echo \"\"$$ :é\"";
    let schema = format!(
        r#"CREATE TYPE pair AS (a int, b text);
        CREATE TABLE {table} ("select" text, "a'; --" bytea, f float8, p pair, x xml, c char(3), i interval, m money, v text[]);
        INSERT INTO {table} VALUES
            (E'''); DROP TABLE x; --\n\\q\n\\.\r:a $$ \x1b[0m ü', '\x00275c', 'NaN', '(1,"a b")', NULL, 'a', '1 mon -2 s', 1.5, '{{NULL,"NULL",""}}'),
            ('', '', 1e-7::float8 / 3, '(,)', NULL, '', NULL, NULL, '{{}}'), (NULL, NULL, '-0', NULL, NULL, NULL, NULL, NULL, NULL)"#
    );
    for installation in Installation::all() {
        let server = keeping_wal(
            &installation,
            "DateStyle = German\nIntervalStyle = sql_standard\nbytea_output = escape",
        );
        execute(&server, &[&schema]);
        let before = copy_of(&server, table);
        for mistake in [
            "UPDATE :t SET \"select\" = \"select\" || '\\', f = 0",
            "DELETE FROM :t",
            "INSERT INTO :t TABLE :t",
        ] {
            let xid = commit(&server, &mistake.replace(":t", table));
            run_script(&server, "postgres", &undo_script(&server, &xid)).ok();
            assert_eq!(sorted(&copy_of(&server, table)), sorted(&before));
            let text = on(server.pgdata(), &["changes", "--xid", &xid]).ok().stdout;
            assert!(text.lines().count() == 4 && !text.contains(['\x1b', '\r']), "{text}");
        }
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn an_undo_is_written_for_the_table_as_it_is_now() {
    let server = keeping_wal(&Installation::newest(), "");
    execute(
        &server,
        &[
            "CREATE TABLE t (id int PRIMARY KEY, gone text, n int); INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 2)",
        ],
    );
    let xid = commit(&server, "DELETE FROM t WHERE id = 1; UPDATE t SET n = 0");
    let ddl = commit(
        &server,
        "ALTER TABLE t RENAME n TO m; ALTER TABLE t RENAME TO u; ALTER TABLE u DROP gone, ADD z int DEFAULT 9",
    );
    run_script(&server, "postgres", &undo_script(&server, &xid)).ok();
    assert_eq!(sorted(&copy_of(&server, "u")), ["1\t1\t9", "2\t2\t9"]);

    let dropped = json_on(server.pgdata(), &["changes", "--xid", &ddl]).ok().record("ddl");
    assert_eq!(dropped["action"], "alter");
    on(server.pgdata(), &["changes", "--xid", &ddl, "--format", "undo-sql"])
        .exits(1)
        .says(&format!("--at before:{ddl}"));

    execute(&server, &["CREATE DATABASE other"]);
    server.connect("other").batch_execute("CREATE TABLE u AS SELECT 1").unwrap();
    let outcome = on(server.pgdata(), &["changes", "--format", "sql"]).exits(2).says("-d");
    assert_eq!(outcome.stdout, "");
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn an_undo_checks_a_temporal_foreign_key() {
    let server = keeping_wal(&Installation::of_major(18), "");
    execute(&server, &["CREATE TABLE rate (id int4range, days int4range, PRIMARY KEY (id, days WITHOUT OVERLAPS));
        CREATE TABLE stay (rate int4range, days int4range, FOREIGN KEY (rate, PERIOD days) REFERENCES rate (id, PERIOD days));
        INSERT INTO rate VALUES ('[1,2)', '[0,5)'), ('[1,2)', '[5,9)'); INSERT INTO stay VALUES ('[1,2)', '[3,7)')"]);
    let xid = commit(&server, "DELETE FROM stay");
    run_script(&server, "postgres", &undo_script(&server, &xid)).ok();
    let xid = commit(&server, "DELETE FROM stay");
    commit(&server, "DELETE FROM rate WHERE days = '[5,9)'");
    run_script(&server, "postgres", &undo_script(&server, &xid)).exits(3).says("would break");
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_script_that_would_write_wrong_values_does_not_run() {
    let schema = "DROP TABLE IF EXISTS t; DROP TYPE IF EXISTS state, pair;
        CREATE TYPE state AS ENUM ('open'); CREATE TYPE pair AS (a text, b text);
        CREATE TABLE t (id int PRIMARY KEY, n numeric, v text, s state[], p pair);
        INSERT INTO t SELECT g, 12, 'v', '{open}', '(a,b)' FROM generate_series(1, 2) g";
    let delete = "DELETE FROM t WHERE id = 1";
    // The mistake, and what was done later.
    let cases = [
        (delete, "ALTER TABLE t ALTER n TYPE int USING n * 100"),
        (delete, "ALTER TABLE t ALTER v TYPE text USING upper(v)"),
        (
            delete,
            "ALTER TYPE state RENAME VALUE 'open' TO 'old'; ALTER TYPE state ADD VALUE 'open'",
        ),
        (delete, "ALTER TYPE pair DROP ATTRIBUTE a, ADD ATTRIBUTE z text"),
        ("ALTER TABLE t ALTER v TYPE text USING 'x'", ""),
        ("ALTER TYPE pair DROP ATTRIBUTE b", ""),
        ("CREATE TABLE u AS TABLE t LIMIT 1; DROP TABLE t; ALTER TABLE u RENAME TO t", ""),
    ];
    for installation in Installation::all() {
        let server = keeping_wal(&installation, "");
        for (mistake, later) in cases {
            execute(&server, &[schema]);
            let xid = commit(&server, mistake);
            commit(&server, later);
            let script =
                on(server.pgdata(), &["changes", "--xid", &xid, "--format", "undo-sql"]).exits(1);
            run_script(&server, "postgres", &script.stdout)
                .exits(3)
                .says("pgstrata reported errors");
        }
        execute(&server, &[schema, "ALTER TABLE t ADD fast int DEFAULT 1"]);
        let (before, xid) = (copy_of(&server, "t"), commit(&server, delete));
        execute(
            &server,
            &[
                "ALTER TYPE state ADD VALUE 'new' BEFORE 'open'",
                "ALTER TABLE t ALTER v TYPE varchar",
                "VACUUM FULL t",
            ],
        );
        let script = undo_script(&server, &xid);
        server.connect("template1").batch_execute(schema).unwrap();
        run_script(&server, "template1", &script).exits(3).says("is for the database postgres");
        run_script(&server, "postgres", &script).ok();
        assert_eq!(sorted(&copy_of(&server, "t")), sorted(&before));
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_table_is_checked_even_if_a_transaction_that_is_left_out_changed_it_first() {
    let server = keeping_wal(&Installation::newest(), "");
    execute(&server, &["CREATE TABLE a (n int); CREATE TABLE b (n int)"]);
    let first = commit(&server, "INSERT INTO a VALUES (1)");
    commit(&server, "INSERT INTO b VALUES (1)");
    let second = commit(&server, "DELETE FROM a; DELETE FROM b");
    commit(&server, "ALTER TABLE b ALTER n TYPE bigint USING n * 100");
    let xids = format!("{first},{second}");
    on(server.pgdata(), &["changes", "--xid", &xids, "--format", "undo-sql"])
        .exits(1)
        .says("has converted its values since");
}
