//! `live watch`: sampling tables under someone else's workload. It changes nothing on the server.

use std::{sync::Arc, time::Duration};

use serde::Deserialize;

use super::{
    LiveEvent, Result, Stop,
    measures::XID_AGE,
    probe::{ServerProbe, TableGroup},
    reading::HorizonHolder,
    sampler::Sampler,
};
use crate::{
    base::{
        finding::Journal,
        types::{Count, Identity, Oid, Quoted, printable},
    },
    cluster::{Hold, Pattern, ServerAccess, Via, holders_now},
    datadir::JobError,
    server::ReaderPool,
    source::Throttle,
};

/// All tables, the largest first. The order comes from the statistics, because measuring every
/// table would lock every table.
const TABLES: &str = "
    SELECT c.oid::int8, nspname AS schema, relname AS name,
        relkind <> 't' AND NOT relispartition AND c.oid >= 16384 AS is_usual
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        LEFT JOIN (SELECT inhparent AS oid, sum(relpages) AS pages
            FROM pg_inherits JOIN pg_class ON oid = inhrelid GROUP BY 1) parts ON parts.oid = c.oid
    WHERE relkind IN ('r', 'p', 'm', 't') AND relpersistence <> 't'
    ORDER BY greatest(relpages, pages, 0) DESC, pg_stat_get_live_tuples(c.oid) DESC, c.oid";

#[derive(Deserialize)]
struct ListedTable {
    oid: Oid,
    schema: String,
    name: String,
    /// Whether it is a user table, and neither a partition nor a TOAST table.
    is_usual: bool,
}

/// The tables that `live watch` samples, and the connection to their server.
pub struct TableWatch {
    probe: ServerProbe,
    table_groups: Vec<TableGroup>,
    database: Oid,
}

impl TableWatch {
    /// Chooses at most `limit` tables: those that match `names`, or without names the largest.
    /// `ways` are the ways of reading pages to try.
    pub fn open(
        readers: Arc<ReaderPool>,
        ways: &[Via],
        throttle: &Throttle,
        names: &[String],
        limit: usize,
        journal: &Journal,
    ) -> Result<Self> {
        let row = readers.row(
            "SELECT oid, pg_has_role('pg_read_all_stats', 'USAGE') FROM pg_database
             WHERE datname = current_database()",
            &[],
        )?;
        if !row.get::<_, bool>(1) {
            journal.note(
                "This role lacks pg_read_all_stats, so wait events are shown only for its own sessions.",
            );
        }
        let pages = match ServerAccess::open(&readers, ways, throttle) {
            Err(JobError::Unsuitable { name, cause, .. }) => {
                journal.note(format!(
                    "Dead and free space are unknown, since {name} {cause}. `pgstrata info` on this server says what to grant."
                ));
                None
            }
            served => Some(served?),
        };
        if pages.as_ref().is_some_and(|pages| pages.via() == Via::Files) {
            journal.note("Dead and free space come from the files, which lag by up to a checkpoint. With pageinspect they are current.");
        }
        let mut tables = choose(&readers, names)?;
        if tables.is_empty() {
            let database = Quoted(readers.login.dbname());
            journal.note(format!("Database {database} has no table, so only the server is watched. -d chooses another."));
        } else if tables.len() > limit {
            let all = Count(tables.len(), "table");
            journal.note(format!(
                "Of {all}, the first {limit} are watched. Name others, or raise --limit."
            ));
            tables.truncate(limit);
        }
        let table_group = |identity: Identity| TableGroup {
            tables: identity.oid.into_iter().collect(),
            identity: Some(identity),
        };
        let mut table_groups: Vec<_> = tables.into_iter().map(table_group).collect();
        // Without any table, an empty group still gives the figures of the whole server.
        table_groups.resize(table_groups.len().max(1), table_group(Identity::default()));
        Ok(Self {
            probe: ServerProbe::new(readers, pages)?,
            table_groups,
            database: Oid(row.get(0)),
        })
    }

    /// A heading with the database and the server.
    pub fn title(&self) -> String {
        let login = &self.probe.readers.login;
        format!("{} on {}", Quoted(login.dbname()), printable(&login.to_string()))
    }

    /// Reports a sample of each table at every `interval`, until `duration` has passed or `stop` is
    /// raised.
    pub fn run(
        &self,
        interval: Duration,
        duration: Option<Duration>,
        stop: &Stop,
        emit: &dyn Fn(LiveEvent),
    ) -> Result<()> {
        let (duration, mut elapsed) = (duration.unwrap_or(Duration::MAX), Duration::ZERO);
        let interval = interval.min(duration);
        let mut sampler = Sampler::start(&self.probe, &self.table_groups, interval)?;
        while elapsed + interval / 2 < duration {
            let samples = sampler.next(stop)?;
            elapsed += samples.time;
            if stop.is_raised() {
                break;
            }
            let (holder, age) = self.horizon_holder()?.unzip();
            for mut reading in samples.readings {
                reading.figures.set(XID_AGE, age.unwrap_or(Some(0)));
                reading.horizon_holder = Some(holder.clone());
                emit(LiveEvent::Sample(reading));
            }
        }
        Ok(())
    }

    /// What holds back this database's xmin horizon, with the age of its xid.
    fn horizon_holder(&self) -> Result<Option<(HorizonHolder, Option<u32>)>> {
        let holders = holders_now(&self.probe.readers)?;
        Ok(holders.into_iter().find_map(|holder| {
            let xid = holder.xid?;
            let age = holder.observation.as_ref()?.xid_age;
            (holder.hold_in(Some(self.database), xid)?.1 == Hold::Direct).then(|| {
                let (session, label) = (holder.session().cloned(), holder.describe(xid, age, None));
                (HorizonHolder { kind: holder.kind, name: holder.name, xid, session, label }, age)
            })
        }))
    }
}

/// The tables that match `names`, each only once. Without names, all the usual tables.
fn choose(readers: &ReaderPool, names: &[String]) -> Result<Vec<Identity>> {
    let database = readers.login.dbname();
    let identity = |table: ListedTable| {
        let ListedTable { oid, schema, name, is_usual } = table;
        (
            Identity {
                database: Some(database.into()),
                schema: Some(schema),
                name: Some(name),
                oid: Some(oid),
            },
            is_usual,
        )
    };
    let all: Vec<_> = readers.records(TABLES, &[])?.into_iter().map(identity).collect();
    let those = |fits: &dyn Fn(&(Identity, bool)) -> bool| {
        Some(
            all.iter().filter(|table| fits(table)).map(|table| table.0.clone()).collect::<Vec<_>>(),
        )
        .filter(|found| !found.is_empty())
    };
    if names.is_empty() {
        return Ok(those(&|table| table.1).unwrap_or_default());
    }
    let mut chosen = Vec::new();
    for name in names {
        let by_oid =
            name.parse().ok().and_then(|oid| those(&|table| table.0.oid == Some(Oid(oid))));
        let by_name = || {
            Pattern::readings(name)
                .iter()
                .find_map(|pattern| those(&|table| pattern.matches(&table.0)))
        };
        let found = by_oid.or_else(by_name).ok_or_else(|| JobError::Unsuitable {
            name: printable(name).into(),
            cause: format!("is not a table in database {}", Quoted(database)),
            advice: "Name a table (its indexes are included), or choose another database with -d."
                .into(),
        })?;
        let new: Vec<_> = found.into_iter().filter(|table| !chosen.contains(table)).collect();
        chosen.extend(new);
    }
    Ok(chosen)
}
