//! `pgstrata info`.

use super::CliSession;
use crate::{
    analysis::overview::{ClusterOverview, RepositoryOverview},
    output::{
        json::{self, JsonRecord},
        text,
    },
};

const EXAMPLES: &str = "\
Examples:
  pgstrata info -D /var/lib/postgresql/17/main
  pgstrata info -D customer.tar.zst --json";

/// Show the cluster's version, state, checksums, last checkpoint, use of the disk, databases and tablespaces
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct InfoArguments {}

/// Prints the overview of the cluster.
pub fn run(session: &CliSession) -> anyhow::Result<()> {
    let input = session.input();
    if let Some(repository) = RepositoryOverview::of(&input)? {
        session.print(|out| {
            if !session.is_json() {
                return text::cluster::repository(out, &repository);
            }
            json::write(out, repository.backups.iter().map(JsonRecord::Backup))?;
            json::write(out, repository.spans.iter().map(JsonRecord::Span))
        })?;
    }
    let cluster = input.open_cluster()?;
    cluster.shared.require_pg_database();
    let overview = ClusterOverview::of(&cluster, &input.databases(&cluster)?, &input);
    Ok(session.print(|out| {
        if !session.is_json() {
            return text::cluster::overview(out, &overview);
        }
        json::write(out, [JsonRecord::Cluster(&overview.cluster)])?;
        json::write(out, overview.disk.iter().flat_map(|disk| &disk.parts).map(JsonRecord::Disk))?;
        json::write(out, overview.databases.iter().map(JsonRecord::Database))?;
        json::write(out, overview.tablespaces.iter().map(JsonRecord::Tablespace))?;
        json::write(out, overview.prepared.iter().map(JsonRecord::PreparedTransaction))
    })?)
}
