//! zheap against heap, on one zheap server.

use crate::{
    data::{self, DEFAULT_SCALE},
    floors::Floor,
    measure,
    support::{
        script::Sessions,
        server::{Installation, Server, stdout_of},
    },
};

/// The last statement flushes the WAL.
const UNFINISHED_UPDATE: &str = "BEGIN;\nUPDATE pgbench_accounts SET abalance = 1;\n\
    -- session other\nCREATE TABLE flushed ();";

const JOBS: [&str; 2] =
    ["rows pgbench_accounts --memory 64MB", "bloat --quick public.* --memory 64MB"];

pub fn run(scale: u32) {
    let Some(zheap) = Installation::zheap() else {
        return println!("\nzheap is left out: PGSTRATA_ZHEAP_BINDIR names no server.");
    };
    scan(&zheap, scale);
    replay(&zheap, scale);
}

/// The same rows on both engines of one server, once it has discarded its undo.
fn scan(zheap: &Installation, scale: u32) {
    let server = Server::started(zheap, true);
    Sessions::run(&server, &include_str!("zheap.sql").replace(":scale", &scale.to_string()));
    let mut client = server.connect("postgres");
    server.wait_for_undo_to_be_discarded();
    client.batch_execute("CHECKPOINT").unwrap();
    let jobs = ["on_zheap", "on_heap"]
        .map(|table| (format!("bloat {table} --quick"), data::files(&server, &mut client, table)));
    let [zheap, heap] = measure::seconds_per_gigabyte(&server.pgdata(), jobs);
    println!(
        "\nA zheap scan takes {zheap:.3} s per GB and a heap scan {heap:.3} s: {:.2} times as long.",
        zheap / heap
    );
    Floor::Time(1.5).record("`bloat --quick` on zheap", "heap, for each byte", zheap / heap);
}

/// Times the replay of the same workloads on both engines. `scale` sets the size of the WAL.
fn replay(zheap: &Installation, scale: u32) {
    let megabytes = (scale * 250 / DEFAULT_SCALE).to_string();
    let small =
        include_str!("wal.sql").replace(":accounts", "1600000").replace(":megabytes", &megabytes);
    let mut lines = Vec::new();
    for (workload, script) in [("pgbench", &*small), ("an unfinished UPDATE", UNFINISHED_UPDATE)] {
        let crashed = ["zheap", "heap"].map(|engine| crash(zheap, engine, script));
        data::settle();
        for job in JOBS {
            let [(zheap, peak), (heap, _)] = crashed.each_ref().map(|(server, megabytes)| {
                let (seconds, peak) = measure::alone(&server.pgdata(), job, &[], || {});
                (seconds * 1000.0 / megabytes, peak)
            });
            Floor::Time(1.5).record(
                &format!("`{job}` on zheap, after {workload}"),
                "heap, for each byte of WAL",
                zheap / heap,
            );
            lines.push([
                format!("{workload}, {:.0} and {:.0} MB", crashed[0].1, crashed[1].1),
                format!("`{job}`"),
                format!("{zheap:.2} ms"),
                format!("{heap:.2} ms"),
                format!("{:.2}", zheap / heap),
                format!("{peak:.0} MB"),
            ]);
        }
    }
    println!("\nThe time for each megabyte of WAL after a crash.");
    measure::print_table(
        ["Workload, WAL on zheap and on heap", "Job", "zheap", "heap", "Ratio", "Peak memory"],
        lines,
    );
}

/// A server that was killed after `script`, and the megabytes of its WAL since the checkpoint.
fn crash(zheap: &Installation, engine: &str, script: &str) -> (Server, f64) {
    let mut server = Server::init(zheap, true);
    server.configure(&format!("default_table_access_method = {engine}"));
    server.start();
    stdout_of(server.command("pgbench").args(["--initialize", "--scale=16"]));
    server.wait_for_undo_to_be_discarded();
    let (first, start) = (server.start_segment(), server.value("pg_current_wal_insert_lsn()"));
    let _sessions = Sessions::run(&server, script);
    let len = server.value(&format!("(pg_current_wal_insert_lsn() - '{start}') / 1048576"));
    server.stop("immediate");
    data::keep_segments(&server, &first..);
    (server, len.parse().unwrap())
}
