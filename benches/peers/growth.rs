//! Each job beside itself on ten times the data.

use std::{path::PathBuf, thread};

use crate::{
    data,
    measure::{alone, megabytes, print_table},
};

const JOBS: [&str; 7] = [
    "bloat pgbench_accounts --quick --no-indexes",
    "bloat pgbench_accounts",
    "check --checksums-only",
    "check pgbench_accounts",
    "wal stats",
    "rows pgbench_accounts --format csv",
    "page pgbench_accounts --json",
];

struct Cost {
    megabytes: f64,
    seconds: f64,
    peak: f64,
}

pub fn run(scale: u32) {
    let [small, large] = [scale, 10 * scale].map(costs);
    let lines = JOBS.iter().zip(small).zip(large).map(|((job, small), large)| {
        [
            format!("`{job}`"),
            format!("{:.0} MB", large.megabytes),
            format!("{:.1}x", large.megabytes / small.megabytes),
            format!("{:.1}x", large.seconds / small.seconds),
            format!("{:.0} MB", small.peak),
            format!("{:.0} MB", large.peak),
        ]
    });
    let headings = ["Job", "Data", "Data grew", "Time grew", "Memory before", "Memory after"];
    print_table(headings, lines.collect());
}

fn costs(scale: u32) -> [Cost; JOBS.len()] {
    let (mut tables, (wal, segments)) = thread::scope(|scope| {
        let wal = scope.spawn(|| data::wal(scale));
        (data::tables(scale, include_str!("bloat.sql")), wal.join().unwrap())
    });
    let accounts = data::files(&tables, &mut tables.connect("postgres"), "pgbench_accounts");
    tables.stop("fast");
    data::settle();
    JOBS.map(|job| {
        let (server, read, named): (_, _, &[PathBuf]) = match job.starts_with("wal") {
            true => (&wal, &segments, &segments),
            false => (&tables, &accounts, &[]),
        };
        let (seconds, peak) = alone(&server.pgdata(), job, named);
        Cost { megabytes: megabytes(read), seconds, peak }
    })
}
