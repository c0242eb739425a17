//! Every table at many moments of a seeded history, forwards and backwards.

use std::{collections::BTreeMap, fs, path::Path, thread, time::Duration};

use super::{
    commit_nothing, copy_with_wal_from,
    history::{HistoryOptions, SeededHistory},
    keeping_wal, path_text, rounds, sorted, switch_segment,
};
use crate::{
    run::{json_on, on, text},
    server::{
        assert_equals_pgstattuple,
        replay::{Tables, assert_same_tables, copies, export, export_with},
    },
    support::server::{Installation, Server, rows},
};

const WITH_DDL: HistoryOptions = HistoryOptions { has_ddl: true, has_full_identity: false };

/// What the server showed at one moment.
struct SavedMoment {
    target: String,
    tables: Tables,
    files: BTreeMap<String, String>,
}

/// The files of each table and of its TOAST table, by the table's name.
fn files(server: &Server) -> BTreeMap<String, String> {
    let query =
        "SELECT relname, concat(relfilenode, '/', pg_relation_filenode(reltoastrelid)) AS files
        FROM pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace";
    let pair = |row: &serde_json::Value| (text(&row["relname"]).into(), text(&row["files"]).into());
    rows(&mut server.connect("postgres"), query).iter().map(pair).collect()
}

/// What `rows -o` writes: a partitioned table has the rows of its partitions.
fn exported_tables(server: &Server) -> Tables {
    let mut tables = copies(server);
    let partitions = ["old", "new"]
        .map(|name| tables.remove(&format!("postgres.public.events_{name}")).unwrap());
    tables.insert("postgres.public.events".into(), partitions.concat());
    tables
}

impl SavedMoment {
    /// Each `nth` names the moment in another way.
    fn now(server: &Server, nth: usize) -> Self {
        let target = match nth % 5 {
            0 => server.value("pg_current_wal_insert_lsn()"),
            1 => server.value("clock_timestamp()"),
            2 => server.value(&format!(
                "SELECT 'point:saved {nth}' FROM pg_create_restore_point('saved {nth}')"
            )),
            3 => format!("after:{}", commit_nothing(server)),
            _ => format!("before:{}", commit_nothing(server)),
        };
        Self { target, tables: exported_tables(server), files: files(server) }
    }

    /// Each table whose files are among `kept` must be exact. Any other is exact, or else is an error and
    /// has only rows of the moment. Returns how many of the others were exact, and how many not.
    fn assert_backwards(&self, pgdata: &Path, kept: &BTreeMap<String, String>) -> [usize; 2] {
        let has_files = |name: &str| {
            name == "events" && !kept.is_empty()
                || kept.values().any(|files| Some(files) == self.files.get(name))
        };
        let names = self.tables.keys().map(|name| name.rsplit('.').next().unwrap());
        let (sure, others): (Vec<_>, Vec<_>) = names.partition(|name| has_files(name));
        let expected = |name: &str| &self.tables[&format!("postgres.public.{name}")];
        if !sure.is_empty() {
            let ours = export(pgdata, &[&["--at", &self.target][..], &sure].concat());
            let theirs =
                sure.iter().map(|name| (format!("postgres.public.{name}"), expected(name).clone()));
            assert_same_tables(&ours, &theirs.collect());
        }
        let mut counts = [0; 2];
        for name in others {
            let outcome = on(pgdata, &["rows", name, "--at", &self.target, "--on-damage", "skip"]);
            let mut left = sorted(expected(name));
            let lacks_columns = outcome.stderr.contains("error catalog_row_missing");
            for row in outcome.stdout.lines() {
                let is_row = |one: &&str| {
                    *one == row || lacks_columns && one.starts_with(&format!("{row}\t"))
                };
                let found = left.iter().position(is_row);
                left.remove(found.unwrap_or_else(|| {
                    panic!("{name} at {} had no {row}: {}", self.target, outcome.stderr)
                }));
            }
            assert!(
                match outcome.code {
                    Some(0) => left.is_empty(),
                    Some(1) => true,
                    _ => outcome.stderr.contains("rows_missing: postgres.pg_catalog.pg_class"),
                },
                "{name} at {}: {outcome:?}",
                self.target
            );
            counts[usize::from(outcome.code != Some(0))] += 1;
        }
        counts
    }
}

fn save_moments(server: &Server, history: &mut SeededHistory, count: usize) -> Vec<SavedMoment> {
    let saved = |nth| {
        history.run(30);
        SavedMoment::now(server, nth + count * 5)
    };
    (0..count).map(saved).collect()
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn tables_at_any_moment_equal_the_copy_that_was_saved_then() {
    for (installation, round) in
        Installation::all().iter().flat_map(|one| (0..rounds()).map(move |round| (one, round)))
    {
        let seed = round * 100 + u64::from(installation.major);
        let settings =
            ["wal_compression = on", "", "wal_level = logical", "", "full_page_writes = off"]
                [(seed + round) as usize % 5];
        println!("PostgreSQL {}, seed {seed}, {settings}", installation.major);
        let mut server = keeping_wal(installation, &format!("shared_buffers = 1MB\n{settings}"));
        let mut history = SeededHistory::begin(&server, seed, WITH_DDL);
        history.run(60);
        let backup = server.restored();
        history.run(30);
        // The WAL that is kept begins among open transactions, and before a checkpoint.
        let first = switch_segment(&server);
        let early = save_moments(&server, &mut history, 2);
        server.connect("postgres").batch_execute("CHECKPOINT").unwrap();
        history.run(10);
        history.commit_all();
        let later = save_moments(&server, &mut history, 10);
        history.run(40);
        let kept = if settings.starts_with("full_page") { BTreeMap::new() } else { files(&server) };
        commit_nothing(&server);
        assert_same_tables(
            &export(&server.pgdata(), &["--at", &later[3].target]),
            &later[3].tables,
        );
        server.stop(if round.wrapping_add(seed / 2) % 2 == 0 { "fast" } else { "immediate" });

        let (wal, copy) = (server.pgdata().join("pg_wal"), copy_with_wal_from(&server, &first));
        let (mut counts, none) = (Vec::new(), BTreeMap::new());
        for (nth, moment) in early.iter().chain(&later).enumerate() {
            let options = ["--wal", path_text(&wal), "--at", &moment.target];
            assert_same_tables(&export(&backup.pgdata(), &options), &moment.tables);
            counts.push(
                moment.assert_backwards(copy.path(), if nth < early.len() { &none } else { &kept }),
            );
        }
        println!("Of the tables that need not be exact, these were and were not: {counts:?}");
        // With all the WAL since the tables were created, even the dropped tables are exact.
        let last = ["--at", &later[5].target, "--memory", "100kB"];
        assert_same_tables(&export(&server.pgdata(), &last), &later[5].tables);
        let check = ["check", "--at", &later[7].target, "--wal", path_text(&wal)];
        assert_eq!(json_on(backup.pgdata(), &check).ok().finding_codes(), [""; 0]);
        // Going back, a catalog that has been rewritten since lacks pages. Nothing is called damage.
        for finding in json_on(server.pgdata(), &check[..3]).records("finding") {
            let is_gap = ["page_not_in_wal", "rows_missing"].contains(&text(&finding["code"]));
            assert!(is_gap && (finding["schema"] != "public" || kept.is_empty()), "{finding}");
        }
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_moment_on_any_timeline_equals_the_servers_point_in_time_recovery() {
    for installation in Installation::all() {
        let mut server = keeping_wal(&installation, "");
        server.connect("postgres").batch_execute("CREATE EXTENSION pgstattuple").unwrap();
        let mut history = SeededHistory::begin(&server, 7, WITH_DDL);
        let (backup, mut recovered) = (server.restored(), server.restored());
        history.run(150);
        // Before 12.7, a server that is promoted with a prepared transaction damages its own WAL.
        if installation.major == 12 {
            history.commit_all();
        }
        let time = server.value("clock_timestamp()");
        history.run(100);
        let abandoned = SavedMoment::now(&server, 0);
        history.run(20);
        server.stop("fast");

        let old_wal = server.pgdata().join("pg_wal");
        let options = ["--wal", path_text(&old_wal), "--at", &time];
        let bloat = json_on(
            backup.pgdata(),
            &[&["bloat", "-d", "postgres", "public.*", "--unfinished", "aborted"][..], &options]
                .concat(),
        )
        .ok();
        fs::write(recovered.pgdata().join("recovery.signal"), "").unwrap();
        recovered.configure(&format!(
            "restore_command = 'cp {}/%f %p'\nrecovery_target_time = '{time}'\nrecovery_target_action = promote",
            old_wal.display()
        ));
        recovered.start();
        while recovered.value("pg_is_in_recovery()") == "true" {
            thread::sleep(Duration::from_millis(20));
        }
        for table in ["accounts", "docs", "queue", "shifting"] {
            assert_equals_pgstattuple(&bloat, &mut recovered.connect("postgres"), table);
        }
        let theirs = exported_tables(&recovered);
        assert_same_tables(&export(&backup.pgdata(), &options), &theirs);
        assert_same_tables(&export(&server.pgdata(), &options[2..]), &theirs);

        let client = &mut recovered.connect("postgres");
        client.batch_execute("UPDATE still SET id = -id WHERE id < 300").unwrap();
        let branched = SavedMoment::now(&recovered, 3);
        client.batch_execute("DELETE FROM still").unwrap();
        recovered.stop("fast");
        let new_wal = recovered.pgdata().join("pg_wal");
        let both = ["--wal", path_text(&old_wal), "--wal", path_text(&new_wal), "--at"];
        let at = |pgdata: &Path, more: &[&str]| {
            export_with(|rows| on(pgdata, &[rows, &both, more].concat()))
        };
        for (pgdata, more, expected) in [
            (backup.pgdata(), &[&*branched.target][..], &branched.tables),
            (backup.pgdata(), &[&abandoned.target, "--timeline", "1"], &abandoned.tables),
            (recovered.pgdata(), &[&branched.target], &branched.tables),
            (recovered.pgdata(), &[&time], &theirs),
        ] {
            let (tables, outcome) = at(&pgdata, more);
            outcome.ok();
            assert_same_tables(&tables, expected);
        }
    }
}
