//! `live run`, from finding a server to leaving it as it was.

use std::{cell::Cell, path::PathBuf, sync::Arc, thread, time::Duration};

use postgres::Client;

use super::{
    Event, LiveError, Options, Result, Stop,
    evidence::Evidence,
    gauges::Gauges,
    lab::Lab,
    plan::{OWN_CONNECTIONS, Plan, wanted_clients},
    scenarios::Scenario,
    throwaway::Throwaway,
    workspace::Workspace,
};
use crate::{
    base::{finding::Journal, types::Count},
    cluster::{Served, Via},
    server::{Login, Readers},
    source::Throttle,
};

pub enum Venue {
    Server(Box<(Login, Client)>),
    /// With its `--bindir`.
    Throwaway(Option<PathBuf>),
}

pub struct Run {
    pub plan: Plan,
    scenario: &'static Scenario,
    /// Outside the workspace.
    client: Client,
    outside: Login,
    workspace: Workspace,
    throwaway: Option<Throwaway>,
    throttle: Throttle,
}

impl Run {
    /// Changes nothing on a server that the user named.
    pub fn prepare(
        scenario: &'static Scenario,
        options: Options,
        venue: Venue,
        throttle: &Throttle,
        stop: &Stop,
        journal: &Journal,
    ) -> Result<Self> {
        let (outside, client, throwaway) = match venue {
            Venue::Server(server) => (server.0, server.1, None),
            Venue::Throwaway(bindir) => {
                let cluster = Throwaway::start(
                    bindir.as_deref(),
                    wanted_clients(scenario.settings(), &options) + 4 * OWN_CONNECTIONS,
                    stop,
                )?;
                (cluster.login.clone(), cluster.login.connect()?, Some(cluster))
            }
        };
        let readers = Readers::new(outside.clone(), client, 1);
        let plan = Plan::new(scenario.settings(), options, &readers, journal)?;
        drop(readers);
        let (client, workspace) = (outside.connect()?, Workspace::new(outside.clone()));
        Ok(Self {
            plan,
            scenario,
            client,
            outside,
            workspace,
            throwaway,
            throttle: throttle.clone(),
        })
    }

    /// What it will do.
    pub fn intentions(&self) -> Vec<String> {
        let Plan { scenario, clients, options, facts, .. } = &self.plan;
        let engines = match (self.plan.engines.len(), facts.has_zheap) {
            (1, true) => "It runs on heap only, since the engine has no bearing on it.",
            (1, false) => "This server has no zheap, so it runs on heap only.",
            _ => "It runs on heap, and then on zheap.",
        };
        let Some(cluster) = &self.throwaway else {
            let checkpoints = match scenario.reads_pages && facts.may_checkpoint {
                true => {
                    "It runs CHECKPOINT before and after each measurement, and making or dropping a database can cause one too."
                }
                false => "It runs no CHECKPOINT, but making or dropping a database can cause one.",
            };
            return vec![
                format!(
                    "pgstrata will make database {} on {}, {}load it through at most {}, and {}.",
                    self.workspace.name,
                    self.outside,
                    if facts.may_inspect { "add pageinspect to it, " } else { "" },
                    Count(clients + OWN_CONNECTIONS, "connection"),
                    if options.keeps { "keep it" } else { "drop it at the end" },
                ),
                checkpoints.into(),
                "Figures for WAL and undo are the whole server's.".into(),
                engines.into(),
            ];
        };
        let fate = if options.keeps { "kept" } else { "removed at the end" };
        vec![
            format!("The throwaway cluster in {} will be {fate}.", cluster.home().display()),
            engines.into(),
        ]
    }

    /// What is left if the run cannot finish, and how to be rid of it.
    pub fn remains(&self) -> String {
        match &self.throwaway {
            Some(cluster) => format!(
                "The cluster in {} may be left behind: stop it with pg_ctl, and remove that folder.",
                cluster.home().display()
            ),
            None => format!(
                "Database {} may be left behind on {}. To remove it: {};",
                self.workspace.name,
                self.outside,
                self.workspace.drop_statement()
            ),
        }
    }

    pub fn execute(
        mut self,
        stop: &Stop,
        tell: &(dyn Fn(Event) + Sync),
        journal: &Journal,
    ) -> Result<()> {
        let remains = self.remains();
        let mut outcome = match self.workspace.create(&mut self.client) {
            Err(refusal @ LiveError::Unsuitable { .. }) => return Err(refusal),
            created => created.and_then(|()| self.work_until_stopped(stop, tell, journal)),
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
                .unwrap_or(("the run could not clean up", "Its figures stand."));
            outcome = Err(LiveError::unsuitable(cause, format!("{advice}\n{more}")));
        };
        tell(Event::Stage("Cleaning up".into()));
        match self.throwaway {
            Some(cluster) => {
                cluster
                    .last_words()
                    .or_else(|| cluster.checkpoint_complaint().filter(|_| was_refused))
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
            None if keeps => journal.note(format!("Database {} is kept.", self.workspace.name)),
            None => {
                if let Err(error) = self.workspace.remove(self.client, tell) {
                    add(format!("{remains}\nDropping it failed: {}.", error.cause()));
                }
            }
        }
        outcome
    }

    /// A statement may be running for minutes, so a stop ends the sessions from outside.
    fn work_until_stopped(
        &mut self,
        stop: &Stop,
        tell: &(dyn Fn(Event) + Sync),
        journal: &Journal,
    ) -> Result<()> {
        let Self { plan, scenario, client, workspace, throttle, .. } = self;
        let (workspace, done) = (&*workspace, Stop::default());
        let outcome = thread::scope(|scope| {
            scope.spawn(|| {
                while done.sleep(Duration::from_millis(100)).is_ok() {
                    if stop.is_raised() {
                        workspace.end_sessions(client).ok();
                    }
                }
            });
            let outcome = work(scenario, plan, workspace.login(), throttle, stop, tell, journal);
            done.raise();
            outcome
        });
        outcome.or_else(|error| stop.check().and(Err(error)))
    }
}

fn work(
    scenario: &Scenario,
    plan: &Plan,
    login: Login,
    throttle: &Throttle,
    stop: &Stop,
    tell: &(dyn Fn(Event) + Sync),
    journal: &Journal,
) -> Result<()> {
    let (Plan { facts, engines, .. }, mut client) = (plan, login.connect()?);
    if facts.may_inspect {
        client.batch_execute("CREATE EXTENSION pageinspect SCHEMA public")?;
    }
    let readers = Arc::new(Readers::new(login, client, 1));
    let evidence = Served::open(&readers, &[Via::Files], throttle).ok().map(Evidence::new);
    if evidence.is_none() || !facts.may_checkpoint {
        journal.note("Only a superuser can read the pages and the WAL of a new database, so the figures that come from them are unknown.");
    }
    let gauges = &Gauges::new(
        readers.clone(),
        Served::open(&readers, &[Via::Pageinspect, Via::Files], throttle).ok(),
    )?;
    for (nth, &engine) in engines.iter().enumerate() {
        let lab = Lab {
            plan,
            engine,
            stop,
            gauges,
            evidence: evidence.as_ref(),
            tell,
            elapsed: Cell::default(),
        };
        lab.run(&[&format!("CREATE SCHEMA {engine}")])?;
        (scenario.run)(&lab)?;
        // Autovacuum would go on with those tables at the next engine's expense.
        if nth + 1 < engines.len() && !plan.options.keeps {
            lab.run(&[&format!("DROP SCHEMA {engine} CASCADE")])?;
        }
    }
    Ok(())
}
