//! `rows` of a crashed cluster, against the server's own recovery and COPY.

use std::{fs, process::Command, time::Instant};

use crate::{
    data::{self, DEFAULT_SCALE},
    floors::Floor,
    measure::{self, median},
    support::{script::Sessions, server::stdout_of},
};

const ROWS: &str = "rows pgbench_accounts --format csv";

/// `scale` sets the size of the WAL. The table has 1 GB.
pub fn run(scale: u32) {
    let mut server = data::tables(DEFAULT_SCALE, "CREATE TABLE small AS SELECT 1;\nCHECKPOINT;");
    let megabytes = scale * 500 / DEFAULT_SCALE;
    let script = include_str!("wal.sql").replace(":accounts", "1600000");
    Sessions::run(&server, &script.replace(":megabytes", &megabytes.to_string()));
    server.stop("immediate");
    data::settle();

    let (pgdata, crashed) = (server.pgdata(), server.home().join("crashed"));
    fs::rename(&pgdata, &crashed).unwrap();
    let cost @ (ours, _) = measure::alone(&crashed, ROWS, &[], || {});
    let mut lines = vec![measure::line_of(ROWS, cost)];
    let others =
        ["rows small", "wal stats --quick", "bloat pgbench_accounts", "check pgbench_accounts"];
    lines.extend(others.map(|job| measure::line_alone(&crashed, job)));

    let (mut recoveries, mut copies) = (Vec::new(), Vec::new());
    for _ in 0..3 {
        stdout_of(Command::new("cp").arg("-a").arg(&crashed).arg(&pgdata));
        data::settle();
        let start = Instant::now();
        server.start();
        recoveries.push(start.elapsed().as_secs_f64());
        let start = Instant::now();
        Sessions::run(&server, "COPY pgbench_accounts TO '/dev/null' (FORMAT csv, HEADER);");
        copies.push(start.elapsed().as_secs_f64());
        server.stop("immediate");
        fs::remove_dir_all(&pgdata).unwrap();
    }
    let [recovery, copy] = [recoveries, copies].map(median);
    Floor::Speed(4.0).record("`rows` after a crash", "recover and COPY", (recovery + copy) / ours);
    for (job, time) in [("The server's recovery", recovery), ("COPY after it", copy)] {
        lines.push([job.into(), format!("{time:.2} s"), String::new()]);
    }
    println!("\nA crashed cluster with {megabytes} MB of WAL to replay.");
    measure::print_table(["Job", "Time", "Peak memory"], lines);
}
