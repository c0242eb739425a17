//! A sound cluster with its backup and its archive, and copies of it to injure.

use std::{
    collections::BTreeMap,
    fs,
    os::unix,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{
    check::editable_cluster::PAGE,
    fixture::overwrite,
    run::text,
    server::replay::{Tables, copies},
    support::{
        script::Sessions,
        server::{Installation, Server, hand_over, rows, stdout_of},
        wal::segments,
    },
};

const WORKLOAD: &str = include_str!("workload.sql");

/// How the server had stopped before the injury.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    Crash,
    Shutdown,
}

pub struct Patient {
    crashed: Server,
    shut_down: Server,
    /// Made in the middle of the workload.
    pub backup: Server,
    /// The server's own answer.
    pub tables: Tables,
    /// Within the data directory, by the name of the relation. A TOAST table is named `TABLE toast`.
    pub files: BTreeMap<String, String>,
    /// The WAL before the last checkpoint of each copy is only in the archive.
    first_segments: [String; 2],
}

impl Patient {
    /// Odd majors have checksums.
    pub fn new(installation: &Installation) -> Self {
        let mut server = Server::keeping_wal(installation, 1);
        fs::create_dir(server.home().join("spare")).unwrap();
        hand_over(&server.home().join("spare"));
        server.start();
        let (early, rest) = WORKLOAD.split_once("-- backup\n").unwrap();
        let (middle, late) = rest.split_once("-- checkpoint\n").unwrap();
        let mut sessions = Sessions::run(&server, early);
        let backup = server.restored();
        sessions.continue_with(&server, middle);
        let at_crash = server.start_segment();
        sessions.continue_with(&server, late);
        let files = relation_files(&server);
        server.stop("immediate");
        let crashed = copy_of(&server);
        server.start();
        // This gives a hint bit to the row whose transaction the crash cut off.
        server.value("SELECT count(*) FROM orders");
        let at_shutdown = server.start_segment();
        server.stop("fast");
        // A read sets hint bits, so the server is asked last.
        let shut_down = copy_of(&server);
        server.start();
        let tables = copies(&server);
        Self { crashed, shut_down, backup, tables, files, first_segments: [at_crash, at_shutdown] }
    }

    /// A copy that is still sound.
    pub fn copy(&self, stop: Stop) -> Injured<'_> {
        let server = copy_of([&self.crashed, &self.shut_down][stop as usize]);
        let (wal, archive) = (server.pgdata().join("pg_wal"), server.home().join("archive"));
        fs::create_dir(&archive).unwrap();
        for name in segments(&wal).iter().filter(|&name| *name < self.first_segments[stop as usize])
        {
            fs::rename(wal.join(name), archive.join(name)).unwrap();
        }
        Injured { patient: self, server }
    }
}

fn relation_files(server: &Server) -> BTreeMap<String, String> {
    let listing = "
        SELECT coalesce(o.relname || ' toast', c.relname) AS name, pg_relation_filepath(c.oid) AS path
        FROM pg_class c LEFT JOIN pg_class o ON o.reltoastrelid = c.oid WHERE pg_relation_filepath(c.oid) IS NOT NULL";
    let mut files = BTreeMap::new();
    for (database, prefix) in [("postgres", ""), ("shop", "shop.")] {
        for row in rows(&mut server.connect(database), listing) {
            files.insert(format!("{prefix}{}", text(&row["name"])), text(&row["path"]).into());
        }
    }
    files
}

/// A cluster that is stopped, with a tablespace of its own.
pub fn copy_of(server: &Server) -> Server {
    let copy = Server::without_cluster(&server.installation);
    stdout_of(Command::new("cp").arg("-a").arg(server.home().join(".")).arg(copy.home()));
    for link in fs::read_dir(copy.pgdata().join("pg_tblspc")).into_iter().flatten() {
        let link = link.unwrap().path();
        fs::remove_file(&link).unwrap();
        unix::fs::symlink(copy.home().join("spare"), link).unwrap();
    }
    if copy.pgdata().join("postgresql.conf").exists() {
        copy.configure(&format!("unix_socket_directories = '{}'", copy.home().display()));
    }
    copy
}

pub struct Injured<'a> {
    pub patient: &'a Patient,
    pub server: Server,
}

impl Injured<'_> {
    /// A relation's first file, or else a path within the data directory.
    pub fn path(&self, name: &str) -> PathBuf {
        self.server.pgdata().join(self.patient.files.get(name).map_or(name, |path| path))
    }

    /// A file in the folder of a relation.
    pub fn beside(&self, relation: &str, name: &str) -> PathBuf {
        self.path(relation).with_file_name(name)
    }

    pub fn write(&self, name: &str, block: usize, offset: usize, bytes: &[u8]) {
        overwrite(&self.path(name), (block * PAGE + offset) as u64, bytes);
    }

    pub fn zero(&self, name: &str, block: usize) {
        self.write(name, block, 0, &[0; PAGE]);
    }

    pub fn remove(&self, name: &str) {
        remove(&self.path(name));
    }

    /// Removes the files in a folder.
    pub fn empty(&self, folder: &str) {
        let entries = fs::read_dir(self.path(folder)).unwrap().map(|entry| entry.unwrap().path());
        entries.filter(|path| path.is_file()).for_each(|path| remove(&path));
    }
}

pub fn remove(path: &Path) {
    if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }.unwrap();
}
