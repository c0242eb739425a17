//! What the jobs read, as a real server writes it. Sizes are in pgbench's scale units.

use std::{
    fs,
    ops::RangeBounds,
    path::{Path, PathBuf},
    process::Command,
};

use postgres::Client;

use crate::{
    measure,
    support::{
        script::Sessions,
        server::{Installation, Server, rows, stdout_of},
        wal::segments,
    },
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

/// A crashed server, and its segments of pgbench's transactions.
pub fn wal(scale: u32) -> (Server, Vec<PathBuf>) {
    let (server, own_scale) = (keeping_wal(), scale.div_ceil(5));
    let options = ["--initialize", "--quiet", "--scale", &own_scale.to_string()];
    stdout_of(server.command("pgbench").args(options));
    let script = include_str!("wal.sql").replace(":accounts", &(own_scale * 100_000).to_string());
    crash_after(server, &script.replace(":megabytes", &(scale * 500 / DEFAULT_SCALE).to_string()))
}

/// A crashed server, and its segments of one UPDATE of narrow rows. The records are small.
pub fn wal_of_update(scale: u32) -> (Server, Vec<PathBuf>) {
    let (server, rows) = (keeping_wal(), scale * 25_000);
    Sessions::run(
        &server,
        &format!(
            "CREATE TABLE prices AS SELECT g AS id, g AS price FROM generate_series(1, {rows}) g;\nALTER TABLE prices ADD PRIMARY KEY (id);"
        ),
    );
    crash_after(server, "UPDATE prices SET price = 0;")
}

fn keeping_wal() -> Server {
    let mut server = Server::keeping_wal(&Installation::newest_full(), 16);
    server.configure("wal_level = replica\ntrack_commit_timestamp = off");
    server.start();
    server
}

fn crash_after(mut server: Server, script: &str) -> (Server, Vec<PathBuf>) {
    let first = server.start_segment();
    Sessions::run(&server, script);
    let last = server.value("pg_walfile_name(pg_switch_wal())");
    server.stop("immediate");
    let files = keep_segments(&server, &first..=&last);
    settle();
    (server, files)
}

/// Removes all but these segments of a server's WAL, and returns their paths.
pub fn keep_segments<'a>(server: &Server, names: impl RangeBounds<&'a String>) -> Vec<PathBuf> {
    let folder = server.pgdata().join("pg_wal");
    let (kept, others): (Vec<_>, Vec<_>) =
        segments(&folder).into_iter().partition(|name| names.contains(&name));
    others.iter().for_each(|name| fs::remove_file(folder.join(name)).unwrap());
    kept.iter().map(|name| folder.join(name)).collect()
}

/// A copy of the cluster after a clean shutdown. The server then runs again, for the peers that need it.
pub fn stopped_copy(server: &mut Server) -> PathBuf {
    server.stop("fast");
    let copy = server.home().join("copy");
    stdout_of(Command::new("cp").arg("-a").arg(server.pgdata()).arg(&copy));
    server.start();
    settle();
    copy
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

/// Brings a folder into the page cache. pgstrata leaves the cache as it finds it, so an earlier round does not.
pub fn warm(folder: &Path) {
    measure::run(Command::new("find").arg(folder).args(["-type", "f", "-exec", "cat", "{}", "+"]));
}

/// The servers run without fsync, and writing back their files would take a core from a job.
pub fn settle() {
    stdout_of(&mut Command::new("sync"));
}
