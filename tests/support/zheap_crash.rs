//! Kills a zheap server in the middle of a [`ZheapHistory`], and keeps its files with its answers.

use std::{collections::BTreeMap, fs, io, path::Path, process::Command, thread, time::Duration};

use serde_json::{Value, json};

use super::{
    script::Sessions,
    server::{Installation, Server, rows, stdout_of},
    wal::segments,
    zheap_history::ZheapHistory,
};

/// How a crash is made.
pub struct ZheapCrash {
    pub seed: u64,
    /// The statements between two saved moments.
    pub steps: u32,
    /// How long all sessions run at once, before the last moment and again before the kill.
    pub load_millis: u64,
    pub settings: &'static str,
}

/// The crash in the fixtures.
pub const STORED_CRASH: ZheapCrash =
    ZheapCrash { seed: 1, steps: 55, load_millis: 15, settings: "" };

/// The number of the first moment at which no transaction is open that began before the kept WAL.
pub const FIRST_WITHIN_WAL: usize = 4;

/// The number of the moment that follows the last checkpoint.
pub const AFTER_LAST_CHECKPOINT: usize = 12;

/// Every table's rows in COPY's text format, by `DATABASE.SCHEMA.TABLE`. `None` if the server cannot read a table.
fn copies(server: &Server) -> Option<BTreeMap<String, String>> {
    let client = &mut server.connect("postgres");
    let names = rows(client, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'");
    let copy = |name: &str| {
        let copy = client.copy_out(&format!("COPY (TABLE {name}) TO STDOUT")).ok()?;
        Some((format!("postgres.public.{name}"), io::read_to_string(copy).ok()?))
    };
    names.iter().map(|row| row["tablename"].as_str().unwrap()).map(copy).collect()
}

fn moment(server: &Server) -> Option<Value> {
    // A commit flushes the WAL before it.
    server.value("pg_logical_emit_message(true, '', '')");
    Some(json!({"lsn": server.value("pg_current_wal_insert_lsn()"), "tables": copies(server)?}))
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    stdout_of(Command::new("cp").arg("-R").arg(from.join(".")).arg(to));
}

impl ZheapCrash {
    /// Makes `pgdata`, `backup`, `answers` and, if the server can recover, `recovered` in `target`. Returns false
    /// if the server recovered, but then showed other rows than the committed ones. `None` if the running server
    /// failed to read a table.
    pub fn capture(&self, installation: &Installation, target: &Path) -> Option<bool> {
        let mut server = Server::init_with(installation, self.seed % 2 == 1, &["--wal-segsize=1"]);
        let keep = if installation.major < 13 {
            "wal_keep_segments = 900"
        } else {
            "wal_keep_size = 900MB"
        };
        server.configure(&format!("shared_buffers = 2MB\nwal_recycle = off\n{keep}"));
        server.configure(self.settings);
        server.start();
        // That keeps a fixture small.
        Sessions::run(
            &server,
            "ALTER DATABASE template0 IS_TEMPLATE false;\nDROP DATABASE template0;",
        );
        Sessions::run(
            &server,
            "ALTER DATABASE template1 IS_TEMPLATE false;\nDROP DATABASE template1;",
        );
        let mut history = ZheapHistory::begin(&server, self.seed);
        history.run(self.steps * 2);
        let first = server.start_segment();
        let backup = server.home().join("backup");
        server.back_up_to(&backup);
        copy_folder(&backup, &target.join("backup"));

        let mut moments = Vec::new();
        for nth in 0..16 {
            moments.push(moment(&server)?);
            history.run(self.steps);
            match nth {
                // The undo of all that has ended is then discarded.
                3 | 9 => {
                    history.commit_all();
                    thread::sleep(Duration::from_millis(300));
                }
                5 | 11 => server.connect("postgres").batch_execute("CHECKPOINT").unwrap(),
                13 => history.halt_a_rollback(&server),
                _ => {}
            }
        }
        let load = Duration::from_millis(self.load_millis);
        history.run_at_once(load, true, || {});
        moments.push(moment(&server)?);
        let relations = "SELECT oid::int, pg_relation_filepath(oid) AS path FROM pg_class
            WHERE relam = (SELECT oid FROM pg_am WHERE amname = 'zheap') ORDER BY oid";
        let relations = rows(&mut server.connect("postgres"), relations);
        // Nothing commits, so the last moment has the rows that must survive.
        history.run_at_once(load, false, || server.stop("immediate"));
        copy_folder(&server.pgdata(), &target.join("pgdata"));
        let wal = target.join("pgdata/pg_wal");
        for name in segments(&wal).iter().filter(|name| **name < first) {
            fs::remove_file(wal.join(name)).unwrap();
        }

        let mut answers = json!({"moments": moments, "relations": relations});
        // Without undo workers, nothing is rolled back after the recovery.
        server.configure("disable_undo_launcher = on");
        if server.try_start() {
            let recovered = target.join("recovered");
            copy_folder(&server.pgdata().join("base/undo"), &recovered.join("base/undo"));
            copy_folder(&server.pgdata().join("pg_undo"), &recovered.join("pg_undo"));
            for path in relations.iter().map(|relation| relation["path"].as_str().unwrap()) {
                fs::create_dir_all(recovered.join(path).parent().unwrap()).unwrap();
                fs::copy(server.pgdata().join(path), recovered.join(path)).unwrap();
            }
            answers["recovered"] = json!(copies(&server));
        }
        fs::create_dir(target.join("answers")).unwrap();
        for (question, answer) in answers.as_object().unwrap() {
            fs::write(target.join(format!("answers/{question}.json")), answer.to_string()).unwrap();
        }
        let committed = &moments.last()?["tables"];
        Some(answers.get("recovered").is_none_or(|tables| tables == committed))
    }
}
