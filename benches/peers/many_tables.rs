//! A cluster of 20,000 tables.

use crate::{
    data,
    floors::Floor,
    measure,
    support::{
        script::Sessions,
        server::{Installation, Server},
    },
};

pub fn run(_scale: u32) {
    let mut server = Server::started(&Installation::newest_full(), true);
    Sessions::run(&server, include_str!("tables.sql"));
    server.stop("fast");
    data::settle();
    let jobs = ["bloat t1", "rows t1", "info", "ls", "bloat", "check"];
    println!("\nA cluster of 20,000 tables, each with a primary key and a TOAST table.");
    let costs = jobs.map(|job| measure::alone(&server.pgdata(), job, &[], || {}));
    let lines = jobs.iter().zip(costs).map(|(job, cost)| measure::line_of(job, cost));
    measure::print_table(["Job", "Time", "Peak memory"], lines.collect());
    let [(_, peak), ..] = costs;
    Floor::Memory(64.0).record("`bloat` of one table among 20,000", "", peak);
}
