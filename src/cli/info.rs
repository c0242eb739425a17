//! `pgstrata info`.

use super::Session;
use crate::{
    analysis::overview::ClusterOverview,
    output::{
        json::{self, Record},
        text,
    },
};

const EXAMPLES: &str = "\
Examples:
  pgstrata info -D /var/lib/postgresql/17/main
  pgstrata info -D customer.tar.zst --json";

/// Show the cluster's version, state, checksums, last checkpoint, databases and tablespaces
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct InfoArguments {}

/// Prints the overview of the cluster.
pub fn run(session: &Session) -> anyhow::Result<()> {
    let input = session.input();
    let cluster = input.open_cluster()?;
    cluster.shared.require_pg_database();
    let overview = ClusterOverview::of(&cluster, &input.databases(&cluster)?);
    Ok(session.print(|out| {
        if !session.is_json() {
            return text::cluster::overview(out, &overview);
        }
        json::write(out, [Record::Cluster(&overview.cluster)])?;
        json::write(out, overview.databases.iter().map(Record::Database))?;
        json::write(out, overview.tablespaces.iter().map(Record::Tablespace))?;
        json::write(out, overview.prepared.iter().map(Record::PreparedTransaction))
    })?)
}
