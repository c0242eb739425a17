//! Runs a workload from `fixtures/sql`, and keeps the server's files with its answers about them.

use std::{
    collections::HashSet,
    fs, io,
    os::unix,
    path::{Path, PathBuf},
};

use postgres::Client;
use serde_json::json;

use super::{
    script::Sessions,
    server::{Installation, Server, hand_over, rows},
    wal::START_MARK,
};

/// The catalogs that a pruned copy keeps.
const KEPT_CATALOGS: &str = "'pg_class', 'pg_namespace', 'pg_am', 'pg_index', 'pg_inherits', \
     'pg_attribute', 'pg_type', 'pg_enum', 'pg_range', 'pg_database', 'pg_tablespace'";

/// What a copy keeps beside the relation files and the transaction logs.
const KEPT_FILES: [&str; 3] = ["PG_VERSION", "pg_control", "pg_filenode.map"];
const KEPT_FOLDERS: [&str; 7] = [
    "pg_logical",
    "pg_subtrans",
    "pg_commit_ts",
    "pg_xact",
    "pg_multixact",
    "pg_twophase",
    "pg_replslot",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Capture {
    /// Pruned, after a checkpoint and with the WAL since, and the workload's transactions still open.
    Running,
    /// Whole but for its WAL, after a clean shutdown.
    ShutDown,
    /// Pruned, after a clean shutdown, with the WAL of the workload.
    WithWal,
}

pub struct Recipe {
    /// The workload is `fixtures/sql/NAME.sql`.
    pub name: &'static str,
    /// The answers are asked of the first, and the files of all are kept.
    pub databases: &'static [&'static str],
    /// Each is `fixtures/sql/answers/NAME.sql`. They are asked in this order, so those that set
    /// hint bits must come after those that look at pages.
    pub questions: &'static [&'static str],
    pub copy: Capture,
    /// What to put in place of what, in the workload and the questions.
    pub variables: &'static [(&'static str, &'static str)],
}

pub const HEAP: Recipe = Recipe {
    name: "heap",
    databases: &["lab", "legacy"],
    questions: &[
        "heap_pages",
        "maps",
        "relations",
        "databases",
        "prepared",
        "multixacts",
        "pgstattuple",
        "visible_rows",
    ],
    copy: Capture::Running,
    variables: &[],
};

pub const INDEXES: Recipe = Recipe {
    name: "indexes",
    databases: &["lab"],
    questions: &[
        "btree_pages",
        "hash_pages",
        "other_index_pages",
        "relations",
        "pgstatindex",
        "reindexed",
    ],
    copy: Capture::Running,
    variables: &[(":rows", "1500"), (":listed_blocks", "4")],
};

/// For the servers before 12, whose btrees are of versions 2 and 3 and live on through pg_upgrade.
pub const OLD_BTREE: Recipe = Recipe {
    name: "old-btree",
    databases: &["lab"],
    questions: &["btree_pages", "relations", "pgstatindex"],
    copy: Capture::Running,
    variables: &[(":listed_blocks", "1000")],
};

pub const SHOP: Recipe = Recipe {
    name: "shop",
    databases: &["shop"],
    questions: &["relations", "databases", "pgstattuple"],
    copy: Capture::ShutDown,
    variables: &[],
};

pub const WAL: Recipe = Recipe {
    name: "wal",
    databases: &["lab"],
    questions: &["wal_files", "wal_rows"],
    copy: Capture::WithWal,
    variables: &[(":hashed", "420"), (":shapes", "20"), (":message", "3000")],
};

pub const VALUES: Recipe = Recipe {
    name: "values",
    databases: &["lab", "legacy"],
    questions: &["columns", COPIES],
    copy: Capture::Running,
    variables: &[(":random", "40")],
};

pub const RECOVERY: Recipe = Recipe {
    name: "recovery",
    databases: &["lab"],
    questions: &["truth", "marks"],
    copy: Capture::WithWal,
    variables: &[(":rounds", "80")],
};

pub const CHECK: Recipe = Recipe {
    name: "check",
    databases: &["lab"],
    questions: &["relations"],
    copy: Capture::WithWal,
    variables: &[],
};

/// Not a query: each table of the schema `public` through COPY, into `answers/rows`.
const COPIES: &str = "copies";

pub fn copy_out(client: &mut Client, statement: &str) -> String {
    io::read_to_string(client.copy_out(statement).unwrap()).unwrap()
}

fn copy_tables(client: &mut Client, database: &str, folder: &Path) {
    fs::create_dir_all(folder).unwrap();
    for table in rows(client, &sql("answers/columns")) {
        let name = table["name"].as_str().unwrap();
        for (extension, options) in [("copy", "FORMAT text"), ("csv", "FORMAT csv, HEADER")] {
            let text =
                copy_out(client, &format!("COPY (SELECT * FROM \"{name}\") TO STDOUT ({options})"));
            fs::write(folder.join(format!("{database}.public.{name}.{extension}")), text).unwrap();
        }
    }
}

pub fn sql(name: &str) -> String {
    fs::read_to_string(
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("fixtures/sql/{name}.sql")),
    )
    .unwrap()
}

impl Recipe {
    fn sql(&self, name: &str) -> String {
        self.variables.iter().fold(sql(name), |sql, (variable, value)| sql.replace(variable, value))
    }

    /// Starts the server and runs the workload. Gives the segment where the WAL to be kept starts.
    pub fn run(&self, server: &mut Server) -> (Sessions, Option<String>) {
        server.start();
        let tablespace = server.home().join("tablespace");
        fs::create_dir(&tablespace).unwrap();
        hand_over(&tablespace);
        let script = self.sql(self.name);
        let (preparation, logged) = script.split_once(START_MARK).unwrap_or((&script, ""));
        let mut sessions = Sessions::run(server, preparation);
        let first_segment = (self.copy == Capture::WithWal).then(|| server.start_segment());
        sessions.continue_with(server, logged);
        (sessions, first_segment)
    }

    /// Of the servers before 12, only index files are read.
    fn keeps_last_segment(&self, installation: &Installation) -> bool {
        self.copy == Capture::Running && installation.major >= 12
    }

    /// Makes `pgdata`, `tablespace` and `answers` in `target`.
    pub fn capture(&self, installation: &Installation, target: &Path) {
        let mut server = match self.copy {
            Capture::WithWal => Server::keeping_wal(installation, 1),
            // Both settings get covered, on old majors and on new.
            _ => {
                let checksums = installation.major % 2 == 1 || installation.major == 18;
                let server = Server::init_with(
                    installation,
                    checksums,
                    self.keeps_last_segment(installation).then_some("--wal-segsize=1").as_slice(),
                );
                // The old WAL in a recycled segment would not compress.
                server.configure(if installation.major < 12 { "" } else { "wal_recycle = off" });
                server
            }
        };
        let (sessions, first_segment) = self.run(&mut server);

        let left_out =
            if self.copy == Capture::ShutDown { HashSet::new() } else { self.left_out(&server) };
        // A session reports its statistics when it ends.
        let sessions = (self.copy == Capture::Running).then_some(sessions);
        let last_segment = self.keeps_last_segment(installation).then(|| server.start_segment());
        server.connect("postgres").batch_execute("CHECKPOINT").unwrap();
        if self.copy != Capture::Running {
            server.stop("smart");
        }
        copy(&server.pgdata(), &target.join("pgdata"), Path::new(""), &left_out);
        if let Some(name) = last_segment {
            fs::create_dir(target.join("pgdata/pg_wal")).unwrap();
            let path = Path::new("pg_wal").join(name);
            fs::copy(server.pgdata().join(&path), target.join("pgdata").join(&path)).unwrap();
        }
        let answers = target.join("answers");
        fs::create_dir(&answers).unwrap();
        if installation.is_full() || self.copy == Capture::Running {
            fs::write(answers.join("controldata.txt"), server.controldata()).unwrap();
        }
        if let Some(first) = first_segment {
            server.capture_wal(&first, target);
        }
        if self.copy != Capture::Running {
            server.start();
        }

        fs::write(
            answers.join("server.json"),
            json!({"version": installation.version, "major": installation.major}).to_string(),
        )
        .unwrap();
        let mut client = server.connect(self.databases[0]);
        client.batch_execute(&sql("answers/setup")).unwrap();
        for &question in self.questions {
            if question == COPIES {
                self.databases.iter().for_each(|name| {
                    copy_tables(&mut server.connect(name), name, &answers.join("rows"))
                });
                continue;
            }
            let answer = rows(&mut client, &self.sql(&format!("answers/{question}")));
            fs::write(
                answers.join(format!("{question}.json")),
                serde_json::to_string(&answer).unwrap(),
            )
            .unwrap();
        }
        drop(sessions);
    }

    /// The first files of the catalogs, and the folders of the databases, that pruning leaves out.
    fn left_out(&self, server: &Server) -> HashSet<PathBuf> {
        let query = format!(
            "SELECT pg_relation_filepath(oid) AS path FROM pg_class
             WHERE oid < 16384 AND relname NOT IN ({KEPT_CATALOGS})
             UNION SELECT 'base/' || oid FROM pg_database WHERE datname NOT IN ('{}')",
            self.databases.join("', '")
        );
        let paths =
            self.databases.iter().flat_map(|database| rows(&mut server.connect(database), &query));
        paths.filter_map(|row| row["path"].as_str().map(PathBuf::from)).collect()
    }
}

/// Copies `within` of one data directory to another. A tablespace goes beside the copy.
fn copy(from: &Path, to: &Path, within: &Path, left_out: &HashSet<PathBuf>) {
    fs::create_dir_all(to.join(within)).unwrap();
    for entry in fs::read_dir(from.join(within)).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        let path = within.join(&name);
        let is_in_kept_folder = KEPT_FOLDERS.iter().any(|folder| path.starts_with(folder));
        let is_storage =
            ["base", "global", "pg_tblspc"].iter().any(|folder| path.starts_with(folder));
        let first_file = within.join(name.trim_end_matches("_fsm").trim_end_matches("_vm"));
        let is_pruned = left_out.contains(&first_file);
        if !(is_in_kept_folder || is_storage || KEPT_FILES.contains(&name.as_str()))
            || is_pruned
            || name == "pg_internal.init"
        {
            continue;
        }
        if entry.file_type().unwrap().is_symlink() {
            fs::create_dir(to.join("../tablespace")).unwrap();
            unix::fs::symlink("../../tablespace", to.join(&path)).unwrap();
        }
        if entry.path().is_dir() {
            copy(from, to, &path, left_out);
        } else {
            fs::write(to.join(&path), fs::read(entry.path()).unwrap()).unwrap();
        }
    }
}
