//! The `wal` commands on the fixtures.

mod damage;
mod descriptions;
mod inputs;
mod names;
mod records;
pub mod waldump;

use std::{fs, path::PathBuf};

use serde_json::Value;

use crate::{
    fixture::{Fixture, MAJORS},
    run::{Outcome, pgstrata},
    support::wal::segments,
};

/// That of the fixtures.
const SEGMENT: u64 = 1 << 20;

const SPECIMENS: [(&str, u32); 5] = [
    ("z12-basics", 12),
    ("z12-tpd", 12),
    ("z12-undo", 12),
    ("z12-versus-heap", 12),
    ("z13-mixed", 13),
];

fn stock() -> impl Iterator<Item = (Fixture, u32)> {
    MAJORS.map(|major| (Fixture::unpack(&format!("wal-{major}")), major))
}

fn forks() -> impl Iterator<Item = (Fixture, u32)> {
    SPECIMENS.into_iter().map(|(name, major)| (Fixture::unpack(name), major))
}

/// Runs on files alone, with no cluster.
pub fn json_of(arguments: &[&str], files: &[PathBuf]) -> Outcome {
    let arguments = arguments.iter().chain(&["--json"]).map(PathBuf::from);
    pgstrata(arguments.chain(files.iter().cloned()))
}

impl Fixture {
    fn segments(&self) -> Vec<PathBuf> {
        let folder = self.pgdata().join("pg_wal");
        segments(&folder).into_iter().map(|name| folder.join(name)).collect()
    }

    fn wal_records(&self, options: &[&str]) -> Vec<Value> {
        self.json(&[&["wal", "dump"], options].concat()).ok().records("record")
    }

    /// Copies the segments to a folder outside the cluster.
    pub fn archive_wal(&self) -> (PathBuf, Vec<PathBuf>) {
        let folder = self.scratch("archive");
        fs::create_dir(&folder).unwrap();
        let copy = |segment: PathBuf| {
            let target = folder.join(segment.file_name().unwrap());
            fs::copy(segment, &target).map(|_| target).unwrap()
        };
        let copies = self.segments().into_iter().map(copy).collect();
        (folder, copies)
    }
}

/// What tells records apart, whatever names their relations get.
pub fn frames(records: &[Value]) -> Vec<String> {
    let frame = |record: &Value| {
        ["start_lsn", "end_lsn", "record_type", "xid", "data"]
            .map(|key| record[key].to_string())
            .join(" ")
    };
    records.iter().map(frame).collect()
}
