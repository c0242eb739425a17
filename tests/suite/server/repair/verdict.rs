//! Runs `repair`, and asks a real server about the copy.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::mpsc,
    thread,
    time::Duration,
};

use postgres::{Client, NoTls};
use serde_json::Value;

use super::patient::{Injured, copy_of};
use crate::{
    run::{Outcome, command, json_on, text},
    server::replay::Tables,
    support::server::{Installation, Server, hand_over, rows, stdout_of},
};

/// Each of these needs an index, a map or a counter that COPY does not.
const PROBES: &str = "
    SET enable_seqscan = off;
    DO $$BEGIN
        ASSERT (SELECT count(id) FROM customers WHERE id > 0) = (SELECT count(*) FROM customers WHERE ctid > '(0,0)');
        ASSERT (SELECT count(*) FROM customers WHERE email > '') = (SELECT count(*) FROM customers WHERE ctid > '(0,0)');
        ASSERT (SELECT count(*) FROM orders WHERE tags @> '{3}') = (SELECT count(*) FROM orders WHERE 3 = ANY (tags));
    END$$;
    RESET enable_seqscan;
    SELECT sum(length(ev_action::text)) FROM pg_rewrite;
    INSERT INTO customers (email) SELECT 'probe ' || i FROM generate_series(1, 200) i;
    INSERT INTO orders VALUES (9000, lastval(), '{1}', '(1,1)', 1);
    INSERT INTO documents SELECT 9000, string_agg(md5(i::text), '') FROM generate_series(1, 200) i;
    SELECT FROM customers WHERE id < 10 FOR SHARE;
    SAVEPOINT again;
    UPDATE customers SET note = 'probe' WHERE id < 10;
    CREATE TABLE probe (id serial PRIMARY KEY, body text);";

/// What `pg_amcheck --heapallindexed --parent-check` runs, for the versions that lack that program.
const AMCHECK: &str = "
    SELECT bt_index_parent_check(c.oid, true) FROM pg_class c JOIN pg_index ON indexrelid = c.oid
    WHERE relkind = 'i' AND relam = 403 AND indisvalid";

/// A copy that `repair` wrote, and its report.
pub struct Repaired {
    pub server: Server,
    pub report: Outcome,
}

/// Every file below a folder, with its bytes' checksum and the time of its last change.
pub fn fingerprints(folder: &Path) -> BTreeMap<PathBuf, (u32, i64, i64)> {
    let mut found = BTreeMap::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let stat = path.symlink_metadata().unwrap();
        found.extend(stat.is_dir().then(|| fingerprints(&path)).into_iter().flatten());
        let crc = if stat.is_file() { crc32c::crc32c(&fs::read(&path).unwrap()) } else { 0 };
        found.insert(path, (crc, stat.ctime(), stat.ctime_nsec()));
    }
    found
}

fn try_connect(server: &Server, database: &str) -> Option<Client> {
    Client::connect(&server.conninfo(database), NoTls).ok()
}

/// What COPY gives for `DATABASE.SCHEMA.TABLE`. `None` if it fails.
fn try_copy(server: &Server, name: &str) -> Option<String> {
    let (database, table) = name.split_once('.')?;
    // A database whose name is lost is named after its OID.
    let renamed = || try_connect(server, "database_16385").filter(|_| database == "shop");
    let mut client = try_connect(server, database).or_else(renamed)?;
    std::io::read_to_string(client.copy_out(&format!("COPY {table} TO STDOUT")).ok()?).ok()
}

impl Injured<'_> {
    /// Whether a stock server fails on a copy of these files, or gives other rows than it should.
    pub fn misleads_a_server(&self) -> bool {
        let mut server = copy_of(&self.server);
        let is_right = |server: &Server| {
            let probes = format!("BEGIN; {PROBES} COMMIT");
            self.patient
                .tables
                .iter()
                .all(|(name, rows)| try_copy(server, name).as_ref() == Some(rows))
                && try_connect(server, "postgres")
                    .is_some_and(|mut client| client.batch_execute(&probes).is_ok())
        };
        let (sender, verdict) = mpsc::channel();
        // Without the offset of a multixact, an older server waits for ever, and ignores a cancel.
        !server.try_start()
            || thread::scope(|scope| {
                scope.spawn(|| sender.send(is_right(&server)));
                let verdict = verdict.recv_timeout(Duration::from_secs(10));
                stdout_of(server.command("pg_ctl").args(["stop", "--no-wait", "--mode=immediate"]));
                verdict != Ok(true)
            })
    }

    pub fn repair(&self, options: &[OsString]) -> Repaired {
        Repaired::of(&self.server.installation, &self.server.pgdata(), options)
    }
}

impl Repaired {
    pub fn of(installation: &Installation, source: &Path, options: &[OsString]) -> Self {
        let server = Server::without_cluster(installation);
        let mut repair = command();
        repair
            .args(["repair", "--json", "--no-sync", "-D"])
            .arg(source)
            .arg("-o")
            .arg(server.pgdata());
        let report = Outcome::of(repair.args(options));
        let lines = report.stdout.lines().filter(|line| !line.contains("lost_row"));
        lines.chain(report.stderr.lines()).for_each(|line| println!("{line}"));
        Self { report, server }
    }

    /// The actions of its steps.
    pub fn actions(&self) -> BTreeSet<String> {
        self.report.records("repair").iter().map(|step| text(&step["action"]).into()).collect()
    }

    /// For a copy of files that were not the server's own.
    pub fn hand_over(&self) {
        fingerprints(self.server.home()).keys().for_each(|path| hand_over(path));
    }

    /// Starts the copy on a socket of its own.
    pub fn start(&mut self) {
        let home = self.server.home().display();
        self.server.configure(&format!(
            "listen_addresses = ''\nfsync = off\nautovacuum = off\ntimezone = 'UTC0'\nunix_socket_directories = '{home}'"
        ));
        self.server.start();
    }

    /// Runs `after-repair.sql`, if there is one, and gives what it prints.
    pub fn run_script(&self) -> String {
        let script = self.server.pgdata().join("after-repair.sql");
        let mut psql = self.server.command("psql");
        match script.exists() {
            true => stdout_of(psql.args(["-X", "-At", "-d", "template1", "-f"]).arg(script)),
            false => String::new(),
        }
    }

    /// Exit 0 means the same rows. After exit 1, each missing row is named, or a loss is said to be uncounted.
    pub fn assert_report_is_true(&self, sound: &Tables) {
        let (summary, findings) =
            (self.report.record("repair_summary"), self.report.records("finding"));
        assert_eq!(summary["complete"], self.report.code == Some(0));
        let lost = self.report.records("lost_row");
        for (name, expected) in sound {
            let table = name.rsplit('.').next().unwrap();
            let found = try_copy(&self.server, name).unwrap_or_default();
            let found: BTreeSet<_> = found.lines().collect();
            let expected: BTreeSet<_> = expected.lines().collect();
            let is_about = |record: &&Value| record["name"] == table;
            let may_concern = |finding: &&Value| {
                finding["name"] == table
                    || finding["name"].is_null()
                    || finding["schema"] != "public"
            };
            let losses = || {
                findings.iter().filter(|finding| finding["severity"] == "error").filter(may_concern)
            };
            if found == expected || losses().any(|loss| loss["count"].is_null()) {
                continue;
            }
            assert!(losses().count() > 0, "{name} differs, and no loss is reported");
            // Each key is the first or the second column.
            let keys: BTreeSet<_> = (lost.iter().filter(is_about))
                .flat_map(|row| row["key"].as_object().unwrap().values().map(text))
                .collect();
            let is_named = |row: &str| row.split('\t').take(2).any(|value| keys.contains(value));
            let id = |row: &str| row.split('\t').next().unwrap().to_owned();
            let present: BTreeSet<_> = found.iter().map(|row| id(row)).collect();
            let may_be_wrong = losses().any(|loss| {
                ["may be wrong", "older page"]
                    .iter()
                    .any(|words| text(&loss["message"]).contains(words))
            });
            for row in expected.difference(&found) {
                assert!(
                    is_named(row) || may_be_wrong && present.contains(&id(row)),
                    "{name} lacks {row:.80}"
                );
            }
            for row in found.difference(&expected) {
                assert!(is_named(row) || may_be_wrong, "{name} has gained {row:.80}");
            }
        }
    }

    /// amcheck and `check` find nothing, pg_dump succeeds, and writes and VACUUM work. It stops the server.
    pub fn assert_is_sound(&mut self) {
        let (server, installation) = (&self.server, &self.server.installation);
        let databases = "SELECT datname FROM pg_database WHERE datname NOT LIKE 'template_'";
        for row in rows(&mut server.connect("template1"), databases) {
            let database = text(&row["datname"]);
            let client = &mut server.connect(database);
            let invalid =
                rows(client, "SELECT indexrelid::regclass FROM pg_index WHERE NOT indisvalid");
            assert!(invalid.is_empty(), "{invalid:?}");
            // pg_dump refuses a server that is newer than itself.
            if installation.is_full() {
                stdout_of(server.command("pg_dump").arg(database));
            }
            client.batch_execute("CREATE EXTENSION amcheck").unwrap();
            if installation.bindir.join("pg_amcheck").exists() {
                stdout_of(server.command("pg_amcheck").args([
                    "--heapallindexed",
                    "--parent-check",
                    database,
                ]));
            } else {
                client.batch_execute(AMCHECK).unwrap();
                let heaps = "SELECT v.* FROM pg_class, verify_heapam(oid, check_toast => true) v WHERE relkind IN ('r', 't')";
                assert!(installation.major < 14 || rows(client, heaps).is_empty());
            }
            if !rows(client, "SELECT FROM pg_tables WHERE tablename = 'customers'").is_empty() {
                client.batch_execute(&format!("BEGIN; {PROBES} COMMIT")).unwrap();
            }
            client.batch_execute("VACUUM (FREEZE, DISABLE_PAGE_SKIPPING)").unwrap();
        }
        self.server.stop("fast");
        json_on(self.server.pgdata(), &["check"]).ok();
    }
}
