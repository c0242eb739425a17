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

    /// Whether the server was built with this method of `wal_compression`.
    pub fn has_compression(&self, method: &str) -> bool {
        let methods = "SELECT unnest(enumvals) FROM pg_settings WHERE name = 'wal_compression'";
        self.value(&format!("'{method}' IN ({methods})")) == "true"
    }

    /// pg_waldump ends with an error at the end of the WAL, so only its output counts.
    pub fn run_waldump(&self, arguments: &[&str]) -> String {
        let output = self.command("pg_waldump").args(arguments).output().unwrap();
        assert!(!output.stdout.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// What pg_waldump says of a cluster that was shut down, from the segment `first` on. Without
    /// pg_waldump, this starts the server for a moment, which adds to the WAL.
    pub fn waldump(&mut self, first: &str) -> Waldump {
        if self.installation.is_full() {
            let last = last_segment(&self.controldata());
            return Waldump {
                records: self.run_waldump(&[first, &last]),
                statistics: self.run_waldump(&["--stats=record", first, &last]),
                last,
            };
        }
        self.start();
        // The start of the server writes no record, so the WAL still ends with the checkpoint.
        let end = self.value("pg_current_wal_flush_lsn()");
        let waldump = Waldump {
            last: last_segment(&self.controldata()),
            records: self.walinspect(first, &end, false),
            statistics: self.walinspect(first, &end, true),
        };
        self.stop("fast");
        waldump
    }

    /// Of a server that was shut down: copies the segments from `first` to that of its checkpoint.
    pub fn capture_wal(&mut self, first: &str, target: &Path) {
        let (own, folder) = (self.pgdata().join("pg_wal"), target.join("pgdata/pg_wal"));
        fs::create_dir(&folder).unwrap();
        for name in segments(&own).iter().filter(|name| name.as_str() >= first) {
            fs::copy(own.join(name), folder.join(name)).unwrap();
        }
        let Waldump { records, statistics, last } = self.waldump(first);
        for unused in segments(&folder).iter().filter(|name| **name > last) {
            fs::remove_file(folder.join(unused)).unwrap();
        }
        fs::write(target.join("answers/waldump.txt"), records).unwrap();
        fs::write(target.join("answers/waldump_stats.txt"), statistics).unwrap();
    }
}

/// pg_waldump's output, up to a shutdown checkpoint.
pub struct Waldump {
    /// A line for each record.
    pub records: String,
    /// The output of `--stats=record`.
    pub statistics: String,
    /// The segment that holds the checkpoint.
    pub last: String,
}

fn last_segment(controldata: &str) -> String {
    let label = "Latest checkpoint's REDO WAL file:";
    controldata.lines().find_map(|line| line.strip_prefix(label)).unwrap().trim().into()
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
