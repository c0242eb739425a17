//! `live run`, from finding a server to leaving it as it was.

use std::{cell::Cell, path::PathBuf, sync::Arc, thread, time::Duration};

use postgres::Client;

use super::{
    LiveError, LiveEvent, Result, RunOptions, Stop,
    context::ScenarioContext,
    database::RunDatabase,
    file_scanner::FileScanner,
    plan::{OWN_CONNECTIONS, RunPlan, wanted_clients},
    probe::ServerProbe,
    scenarios::Scenario,
    throwaway::ThrowawayCluster,
};
use crate::{
    base::{finding::Journal, types::Count},
    cluster::{ServerAccess, Via},
    server::{Login, ReaderPool},
    source::Throttle,
};

/// The server that a run uses.
pub enum RunTarget {
    /// The one that `--server` names, with an open connection.
    Server(Box<(Login, Client)>),
    /// A temporary cluster, with the value of `--bindir`.
    Throwaway(Option<PathBuf>),
}

/// A scenario that is planned, and has a server to run on.
pub struct ScenarioRun {
    pub plan: RunPlan,
    scenario: &'static Scenario,
    /// A connection to the database that the user named, from which the run's database is created
    /// and dropped.
    client: Client,
    outside: Login,
    database: RunDatabase,
    throwaway: Option<ThrowawayCluster>,
    throttle: Throttle,
}

impl ScenarioRun {
    /// Starts the temporary cluster if one is needed, and plans the run. It changes nothing on a
    /// server that the user named.
    pub fn prepare(
        scenario: &'static Scenario,
        options: RunOptions,
        target: RunTarget,
        throttle: &Throttle,
        stop: &Stop,
        journal: &Journal,
    ) -> Result<Self> {
        let (outside, client, throwaway) = match target {
            RunTarget::Server(server) => (server.0, server.1, None),
            RunTarget::Throwaway(bindir) => {
                let cluster = ThrowawayCluster::start(
                    bindir.as_deref(),
                    wanted_clients(scenario.settings(), &options) + 4 * OWN_CONNECTIONS,
                    stop,
                )?;
                (cluster.login.clone(), cluster.login.connect()?, Some(cluster))
            }
        };
        let readers = ReaderPool::new(outside.clone(), client, 1);
        let plan = RunPlan::new(scenario.settings(), options, &readers, journal)?;
        drop(readers);
        let (client, database) = (outside.connect()?, RunDatabase::new(outside.clone()));
        Ok(Self {
            plan,
            scenario,
            client,
            outside,
            database,
            throwaway,
            throttle: throttle.clone(),
        })
    }

    /// Sentences that tell the user what the run will do, before it starts.
    pub fn announcement(&self) -> Vec<String> {
        let RunPlan { scenario, clients, options, facts, .. } = &self.plan;
        let engines = match (self.plan.engines.len(), facts.has_zheap) {
            (1, true) => {
                "The scenario runs on heap only, because the engine makes no difference to it."
            }
            (1, false) => "This server has no zheap, so the scenario runs on heap only.",
            _ => "The scenario runs on heap, and then on zheap.",
        };
        let Some(cluster) = &self.throwaway else {
            let checkpoints = match scenario.reads_pages && facts.may_checkpoint {
                true => {
                    "It runs CHECKPOINT before and after each measurement, and creating or dropping a database can cause one too."
                }
                false => {
                    "It runs no CHECKPOINT, but creating or dropping a database can cause one."
                }
            };
            return vec![
                format!(
                    "pgstrata will create database {} on {}, {}load it through at most {}, and {}.",
                    self.database.name,
                    self.outside,
                    if facts.may_inspect { "add pageinspect to it, " } else { "" },
                    Count(clients + OWN_CONNECTIONS, "connection"),
                    if options.keeps { "keep it" } else { "drop it at the end" },
                ),
                checkpoints.into(),
                "The figures for WAL and undo cover the whole server.".into(),
                engines.into(),
            ];
        };
        let fate = if options.keeps { "kept" } else { "removed at the end" };
        vec![
            format!("The throwaway cluster in {} will be {fate}.", cluster.home().display()),
            engines.into(),
        ]
    }

    /// Tells the user what is left behind if the run cannot clean up, and how to remove it.
    pub fn cleanup_advice(&self) -> String {
        match &self.throwaway {
            Some(cluster) => format!(
                "The cluster in {} may be left behind: stop it with pg_ctl, and remove that folder.",
                cluster.home().display()
            ),
            None => format!(
                "Database {} may be left behind on {}. To remove it: {};",
                self.database.name,
                self.outside,
                self.database.drop_statement()
            ),
        }
    }

    /// Creates the database, runs the scenario on each engine, and cleans up even after an error.
    pub fn execute(
        mut self,
        stop: &Stop,
        emit: &(dyn Fn(LiveEvent) + Sync),
        journal: &Journal,
    ) -> Result<()> {
        let cleanup_advice = self.cleanup_advice();
        let mut outcome = match self.database.create(&mut self.client) {
            Err(refusal @ LiveError::Unsuitable { .. }) => return Err(refusal),
            created => created.and_then(|()| self.work_until_stopped(stop, emit, journal)),
        };
        let (keeps, was_refused) = (
            self.plan.options.keeps,
            matches!(&outcome, Err(LiveError::Server(error)) if error.code().is_some()),
        );
        let mut add = |more: String| {
            let earlier = outcome.as_ref().err().map(LiveError::to_string);
            let (cause, advice) = earlier
                .as_deref()
                .and_then(|message| message.split_once(".\n"))
                .unwrap_or(("the run could not clean up", "The figures above are still valid."));
            outcome = Err(LiveError::unsuitable(cause, format!("{advice}\n{more}")));
        };
        emit(LiveEvent::Stage("Cleaning up".into()));
        match self.throwaway {
            Some(cluster) => {
                cluster
                    .crash_message()
                    .or_else(|| cluster.checkpoint_error().filter(|_| was_refused))
                    .into_iter()
                    .for_each(|words| add(format!("The log says: {words}")));
                if keeps {
                    let pgdata = cluster.keep();
                    journal.note(format!(
                        "The cluster is kept, and stopped: pgstrata browse -D {}",
                        pgdata.display()
                    ));
                }
            }
            None if keeps => journal.note(format!("Database {} is kept.", self.database.name)),
            None => {
                if let Err(error) = self.database.remove(self.client, emit) {
                    add(format!("{cleanup_advice}\nDropping it failed: {}.", error.cause()));
                }
            }
        }
        outcome
    }

    /// Runs the scenario. A statement may take minutes, so a request to stop terminates the
    /// sessions from another connection.
    fn work_until_stopped(
        &mut self,
        stop: &Stop,
        emit: &(dyn Fn(LiveEvent) + Sync),
        journal: &Journal,
    ) -> Result<()> {
        let Self { plan, scenario, client, database, throttle, .. } = self;
        let (database, done) = (&*database, Stop::default());
        let outcome = thread::scope(|scope| {
            scope.spawn(|| {
                while done.sleep(Duration::from_millis(100)).is_ok() {
                    if stop.is_raised() {
                        database.end_sessions(client).ok();
                    }
                }
            });
            let outcome = work(scenario, plan, database.login(), throttle, stop, emit, journal);
            done.raise();
            outcome
        });
        outcome.or_else(|error| stop.check().and(Err(error)))
    }
}

fn work(
    scenario: &Scenario,
    plan: &RunPlan,
    login: Login,
    throttle: &Throttle,
    stop: &Stop,
    emit: &(dyn Fn(LiveEvent) + Sync),
    journal: &Journal,
) -> Result<()> {
    let (RunPlan { facts, engines, .. }, mut client) = (plan, login.connect()?);
    if facts.may_inspect {
        client.batch_execute("CREATE EXTENSION pageinspect SCHEMA public")?;
    }
    let readers = Arc::new(ReaderPool::new(login, client, 1));
    let file_scanner =
        ServerAccess::open(&readers, &[Via::Files], throttle).ok().map(FileScanner::new);
    if file_scanner.is_none() || !facts.may_checkpoint {
        journal.note("Only a superuser can read the pages and the WAL of a new database, so the figures that come from them are unknown.");
    }
    let probe = &ServerProbe::new(
        readers.clone(),
        ServerAccess::open(&readers, &[Via::Pageinspect, Via::Files], throttle).ok(),
    )?;
    for (nth, &engine) in engines.iter().enumerate() {
        let context = ScenarioContext {
            plan,
            engine,
            stop,
            probe,
            file_scanner: file_scanner.as_ref(),
            emit,
            elapsed: Cell::default(),
        };
        context.run(&[&format!("CREATE SCHEMA {engine}")])?;
        (scenario.run)(&context)?;
        // Autovacuum on these tables would slow the next engine down.
        if nth + 1 < engines.len() && !plan.options.keeps {
            context.run(&[&format!("DROP SCHEMA {engine} CASCADE")])?;
        }
    }
    Ok(())
}
