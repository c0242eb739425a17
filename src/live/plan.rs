//! Fitting a scenario and the user's options to a server.

use std::time::Duration;

use serde::Deserialize;

use super::{Extent, Keys, LiveError, Options, Result, load::Load};
use crate::{
    base::{
        dialect::{Dialect, SUPPORTED},
        finding::Journal,
        types::{Count, printable},
    },
    cluster::Engine,
    server::Readers,
};

/// Beside the clients: one outside the database, the sampler, and a scenario's own. One more is for
/// a session that has been closed, and has not yet left.
pub const OWN_CONNECTIONS: u32 = 5;

/// Its connections are those that this role can still make, and the one that asks.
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

#[derive(Deserialize)]
pub struct Facts {
    version: String,
    major: u8,
    pub has_zheap: bool,
    pub may_checkpoint: bool,
    /// Whether it can add pageinspect to a database.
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
    pub load: Load,
    pub reads_pages: bool,
}

/// The options with the scenario's defaults filled in.
pub struct Plan {
    pub scenario: ScenarioSettings,
    pub options: Options,
    pub scale: u32,
    pub clients: u32,
    pub extent: Extent,
    pub interval: Duration,
    pub engines: Vec<Engine>,
    pub facts: Facts,
}

impl Plan {
    pub fn new(
        scenario: ScenarioSettings,
        mut options: Options,
        readers: &Readers,
        journal: &Journal,
    ) -> Result<Self> {
        let facts: Facts = readers.record(FACTS, &[])?;
        if Dialect::majors().all(|major| major != facts.major) {
            let cause = format!("PostgreSQL {} is not supported", facts.version);
            return Err(LiveError::unsuitable(cause, format!("pgstrata works with {SUPPORTED}.")));
        }
        let clients = fit(&facts, scenario, &options, journal)?;
        let engines = match facts.has_zheap && scenario.compares_engines {
            true => vec![Engine::Heap, Engine::Zheap],
            false => vec![Engine::Heap],
        };
        set_aside_unused(scenario, &mut options, journal);
        let usual =
            Extent::Time(Duration::from_secs(scenario.load.seconds()) / engines.len() as u32);
        let extent = match (options.extent, scenario.load) {
            (Some(Extent::Transactions(_)), Load::Staged) | (None, _) => usual,
            (Some(extent), _) => extent,
        };
        let interval = options.interval.unwrap_or(match extent {
            Extent::Time(time) => {
                (time / 20).clamp(Duration::from_millis(100), Duration::from_secs(1))
            }
            Extent::Transactions(_) => Duration::from_secs(1),
        });
        let scale = options.scale.unwrap_or(scenario.scale);
        Ok(Self { scenario, options, scale, clients, extent, interval, engines, facts })
    }

    /// The scenario, the server and the settings.
    pub fn title(&self) -> String {
        let Self { scenario, scale, clients, extent, options, .. } = self;
        let facts = [
            Some(format!("scale {scale}")),
            scenario.load.takes_clients().then(|| Count(*clients, "client").to_string()),
            (!matches!(scenario.load, Load::Counted | Load::Fixed)).then(|| extent.to_string()),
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

pub fn wanted_clients(scenario: ScenarioSettings, options: &Options) -> u32 {
    options.clients.filter(|_| scenario.load.takes_clients()).unwrap_or(scenario.clients)
}

/// The clients that the server has room for. A number that the user asked for is never cut.
fn fit(
    facts: &Facts,
    scenario: ScenarioSettings,
    options: &Options,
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
            "The server has room for only {} of the usual {wanted}.",
            Count(room, "client")
        ));
    }
    Ok(wanted.min(room))
}

fn set_aside_unused(scenario: ScenarioSettings, options: &mut Options, journal: &Journal) {
    let (load, extent) = (scenario.load, options.extent);
    let unused = [
        (
            "--duration",
            matches!(extent, Some(Extent::Time(_))) && matches!(load, Load::Fixed | Load::Counted),
        ),
        (
            "--transactions",
            matches!(extent, Some(Extent::Transactions(_)))
                && matches!(load, Load::Fixed | Load::Staged),
        ),
        ("--clients", options.clients.is_some() && !load.takes_clients()),
        ("--keys", matches!(options.keys, Keys::Zipfian(_)) && !scenario.load.draws_keys()),
        ("--rate", options.rate.take_if(|_| !load.takes_rate()).is_some()),
    ];
    for (flag, _) in unused.into_iter().filter(|unused| unused.1) {
        journal.note(format!("{flag} has no bearing on {}.", scenario.name));
    }
}
