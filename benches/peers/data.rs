//! What the jobs read, as a real server writes it. Sizes are in pgbench's scale units.

use std::{path::PathBuf, process::Command};

use postgres::Client;

use crate::support::{
    script::Sessions,
    server::{Installation, Server, rows, stdout_of},
    wal::segments,
};

/// About 1 GB of table, or 500 MB of WAL.
pub const DEFAULT_SCALE: u32 = 78;

/// A running server with pgbench's tables, on which `script` has run.
pub fn tables(scale: u32, script: &str) -> Server {
    let server = Server::started(&Installation::newest_full(), true);
    eprintln!("Building the data at scale {scale}...");
    let options = ["--initialize", "--quiet", "--no-vacuum", "--scale", &scale.to_string()];
    stdout_of(server.command("pgbench").args(options));
    Sessions::run(&server, script);
    settle();
    server
}

/// A stopped server, and its segments of pgbench's transactions.
pub fn wal(scale: u32) -> (Server, Vec<PathBuf>) {
    let mut server = Server::keeping_wal(&Installation::newest_full(), 16);
    server.configure("wal_level = replica\ntrack_commit_timestamp = off");
    server.start();
    let own_scale = scale.div_ceil(5);
    stdout_of(server.command("pgbench").args([
        "--initialize",
        "--quiet",
        "--scale",
        &own_scale.to_string(),
    ]));
    let first = server.start_segment();
    let script = include_str!("wal.sql").replace(":accounts", &(own_scale * 100_000).to_string());
    Sessions::run(
        &server,
        &script.replace(":megabytes", &(scale * 500 / DEFAULT_SCALE).to_string()),
    );
    let last = server.value("pg_walfile_name(pg_switch_wal())");
    server.stop("fast");
    settle();

    let folder = server.pgdata().join("pg_wal");
    let names = segments(&folder).into_iter().filter(|name| (&first..=&last).contains(&name));
    let files = names.map(|name| folder.join(name)).collect();
    (server, files)
}

/// The segments of a relation's main fork.
pub fn files(server: &Server, client: &mut Client, relation: &str) -> Vec<PathBuf> {
    let path =
        &rows(client, &format!("SELECT pg_relation_filepath('{relation}') AS path"))[0]["path"];
    let first = server.pgdata().join(path.as_str().unwrap());
    let later = (1..)
        .map(|segment| first.with_extension(segment.to_string()))
        .take_while(|path| path.exists());
    [first.clone()].into_iter().chain(later).collect()
}

/// The servers run without fsync, and writing back their files would take a core from a job.
pub fn settle() {
    stdout_of(&mut Command::new("sync"));
}
