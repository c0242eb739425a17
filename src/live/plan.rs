//! Fitting a scenario and the user's options to a server.

use std::time::Duration;

use serde::Deserialize;

use super::{KeyDistribution, LiveError, Result, RunLength, RunOptions, load::LoadKind};
use crate::{
    base::{
        dialect::{Dialect, SUPPORTED},
        finding::Journal,
        types::{Count, printable},
    },
    cluster::Engine,
    server::ReaderPool,
};

/// The connections that a run needs besides its clients: one outside the database, the sampler's,
/// and a scenario's own. One more is for a closed session whose backend has not yet exited.
pub const OWN_CONNECTIONS: u32 = 5;

/// `connections` is the number that this role can still open, plus the one that runs this query.
const FACTS: &str = "
    SELECT current_setting('server_version') AS version,
        current_setting('server_version_num')::int / 10000 AS major,
        EXISTS (SELECT FROM pg_am WHERE amname = 'zheap') AS has_zheap,
        rolsuper OR coalesce(pg_has_role(to_regrole('pg_checkpoint'), 'USAGE'), false) AS may_checkpoint,
        rolsuper AND EXISTS (SELECT FROM pg_available_extensions WHERE name = 'pageinspect') AS may_inspect,
        1 + least(
            current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int
                - coalesce(current_setting('reserved_connections', true)::int, 0)
                - (SELECT count(*) FROM pg_stat_activity WHERE datid IS NOT NULL AND usesysid IS NOT NULL),
            CASE WHEN NOT rolsuper THEN nullif(rolconnlimit, -1) END
                - (SELECT count(*) FROM pg_stat_activity WHERE usename = rolname)) AS connections
    FROM pg_roles WHERE rolname = current_user";

/// What the server supports, and what this role may do on it.
#[derive(Deserialize)]
pub struct ServerFacts {
    version: String,
    major: u8,
    pub has_zheap: bool,
    pub may_checkpoint: bool,
    /// Whether the role can create the pageinspect extension.
    pub may_inspect: bool,
    connections: i32,
}

/// The name, defaults and needs of a scenario. Each field is a copy of the one in `Scenario`.
#[derive(Clone, Copy)]
pub struct ScenarioSettings {
    pub name: &'static str,
    pub compares_engines: bool,
    pub scale: u32,
    pub clients: u32,
    pub load: LoadKind,
    pub reads_pages: bool,
}

/// The options with the scenario's defaults filled in.
pub struct RunPlan {
    pub scenario: ScenarioSettings,
    pub options: RunOptions,
    pub scale: u32,
    pub clients: u32,
    pub length: RunLength,
    pub interval: Duration,
    pub engines: Vec<Engine>,
    pub facts: ServerFacts,
}

impl RunPlan {
    /// Checks the server's version and free connections, and fills in the defaults. Adds a note for
    /// each option that the scenario ignores.
    pub fn new(
        scenario: ScenarioSettings,
        mut options: RunOptions,
        readers: &ReaderPool,
        journal: &Journal,
    ) -> Result<Self> {
        let facts: ServerFacts = readers.record(FACTS, &[])?;
        if Dialect::majors().all(|major| major != facts.major) {
            let cause = format!("PostgreSQL {} is not supported", facts.version);
            return Err(LiveError::unsuitable(cause, format!("pgstrata works with {SUPPORTED}.")));
        }
        let clients = clients_that_fit(&facts, scenario, &options, journal)?;
        let engines = match facts.has_zheap && scenario.compares_engines {
            true => vec![Engine::Heap, Engine::Zheap],
            false => vec![Engine::Heap],
        };
        note_unused_options(scenario, &mut options, journal);
        let usual =
            RunLength::Time(Duration::from_secs(scenario.load.seconds()) / engines.len() as u32);
        let length = match (options.length, scenario.load) {
            (Some(RunLength::Transactions(_)), LoadKind::Staged) | (None, _) => usual,
            (Some(length), _) => length,
        };
        let interval = options.interval.unwrap_or(match length {
            RunLength::Time(time) => {
                (time / 20).clamp(Duration::from_millis(100), Duration::from_secs(1))
            }
            RunLength::Transactions(_) => Duration::from_secs(1),
        });
        let scale = options.scale.unwrap_or(scenario.scale);
        Ok(Self { scenario, options, scale, clients, length, interval, engines, facts })
    }

    /// A heading with the scenario, the server's version and the settings.
    pub fn title(&self) -> String {
        let Self { scenario, scale, clients, length, options, .. } = self;
        let facts = [
            Some(format!("scale {scale}")),
            scenario.load.takes_clients().then(|| Count(*clients, "client").to_string()),
            (!matches!(scenario.load, LoadKind::Counted | LoadKind::Fixed))
                .then(|| length.to_string()),
            options.rate.map(|rate| format!("{rate} tps asked for")),
            scenario.load.draws_keys().then(|| options.keys.to_string()),
            Some(format!("seed {}", options.seed)),
        ];
        let (version, fork) = (
            self.facts.version.split(' ').next().unwrap_or_default(),
            if self.facts.has_zheap { " (zheap)" } else { "" },
        );
        let facts: Vec<_> = facts.into_iter().flatten().collect();
        format!(
            "{} on PostgreSQL {}{fork}: {}",
            scenario.name,
            printable(version),
            facts.join(", ")
        )
    }
}

/// The number of clients that the user or the scenario asks for, whatever room the server has.
pub fn wanted_clients(scenario: ScenarioSettings, options: &RunOptions) -> u32 {
    options.clients.filter(|_| scenario.load.takes_clients()).unwrap_or(scenario.clients)
}

/// The number of clients to use. The scenario's default is lowered to what the server has room for,
/// but a `--clients` that is too high is an error.
fn clients_that_fit(
    facts: &ServerFacts,
    scenario: ScenarioSettings,
    options: &RunOptions,
    journal: &Journal,
) -> Result<u32> {
    let wanted = wanted_clients(scenario, options);
    let room = u32::try_from(facts.connections).unwrap_or(0).saturating_sub(OWN_CONNECTIONS);
    let may_cut = options.clients.is_none() && scenario.load.takes_clients() && room > 0;
    if wanted > room && !may_cut {
        let (needed, free) =
            (Count(wanted + OWN_CONNECTIONS, "connection"), facts.connections.max(0));
        let cause = format!("the run needs {needed}, and the server has room for {free}");
        return Err(LiveError::unsuitable(
            cause,
            "Lower --clients, or raise max_connections or the role's limit.",
        ));
    }
    if wanted > room {
        journal.note(format!(
            "The server has free connections for only {}, instead of the usual {wanted}.",
            Count(room, "client")
        ));
    }
    Ok(wanted.min(room))
}

/// Adds a note for each option that the scenario ignores, and clears an ignored `--rate`.
fn note_unused_options(scenario: ScenarioSettings, options: &mut RunOptions, journal: &Journal) {
    let (load, length) = (scenario.load, options.length);
    let unused = [
        (
            "--duration",
            matches!(length, Some(RunLength::Time(_)))
                && matches!(load, LoadKind::Fixed | LoadKind::Counted),
        ),
        (
            "--transactions",
            matches!(length, Some(RunLength::Transactions(_)))
                && matches!(load, LoadKind::Fixed | LoadKind::Staged),
        ),
        ("--clients", options.clients.is_some() && !load.takes_clients()),
        (
            "--keys",
            matches!(options.keys, KeyDistribution::Zipfian(_)) && !scenario.load.draws_keys(),
        ),
        ("--rate", options.rate.take_if(|_| !load.takes_rate()).is_some()),
    ];
    for (flag, _) in unused.into_iter().filter(|unused| unused.1) {
        journal.note(format!("{flag} is ignored, because {} does not use it.", scenario.name));
    }
}
