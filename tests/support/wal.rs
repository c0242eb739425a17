//! Servers that keep their WAL in small segments, and what pg_waldump says of it.

use std::{fs, path::Path};

use super::server::{Installation, Server, rows};

/// What parts a workload's preparation from the statements whose WAL is kept.
pub const START_MARK: &str = "-- wal starts";

impl Server {
    /// Not yet started. It removes no segment.
    pub fn keeping_wal(installation: &Installation, segment_megabytes: u32) -> Self {
        let server = Self::init_with(
            installation,
            installation.major % 2 == 1,
            &[&format!("--wal-segsize={segment_megabytes}")],
        );
        server.configure("wal_level = logical\ntrack_commit_timestamp = on");
        server.configure(if installation.major < 13 {
            "wal_keep_segments = 10000"
        } else {
            "wal_keep_size = 100GB"
        });
        server
    }

    /// Begins a segment with a checkpoint, and gives its name.
    pub fn start_segment(&self) -> String {
        let client = &mut self.connect("postgres");
        client.batch_execute("SELECT pg_switch_wal(); CHECKPOINT").unwrap();
        self.value("pg_walfile_name(pg_current_wal_lsn())")
    }

    /// An expression's value, as text.
    pub fn value(&self, expression: &str) -> String {
        let query = format!("SELECT ({expression})::text AS value");
        rows(&mut self.connect("postgres"), &query)[0]["value"].as_str().unwrap().into()
    }

    /// pg_waldump ends with an error at the end of the WAL, so only its output counts.
    pub fn waldump(&self, arguments: &[&str]) -> String {
        let output = self.command("pg_waldump").args(arguments).output().unwrap();
        assert!(!output.stdout.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Of a server that was shut down: copies the segments from `first` to that of its checkpoint.
    pub fn capture_wal(&self, first: &str, controldata: &str, target: &Path) {
        let last = controldata
            .lines()
            .find_map(|line| line.strip_prefix("Latest checkpoint's REDO WAL file:"))
            .unwrap()
            .trim();
        let folder = target.join("pgdata/pg_wal");
        fs::create_dir(&folder).unwrap();
        for name in segments(&self.pgdata().join("pg_wal"))
            .iter()
            .filter(|name| (first..=last).contains(&name.as_str()))
        {
            fs::copy(self.pgdata().join("pg_wal").join(name), folder.join(name)).unwrap();
        }
        for (file, options) in
            [("waldump.txt", &[][..]), ("waldump_stats.txt", &["--stats=record"])]
        {
            fs::write(
                target.join("answers").join(file),
                self.waldump(&[options, &[first, last]].concat()),
            )
            .unwrap();
        }
    }
}

/// The names of the segments in a folder, in order.
pub fn segments(folder: &Path) -> Vec<String> {
    let names = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.filter(|name| name.len() == 24).collect();
    names.sort();
    names
}
