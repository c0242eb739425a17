//! Concurrent clients that run weighted scripts as prepared statements.
//!
//! Each core has one thread, which serves several clients. With a thread for each client, the
//! switching between them cost a quarter of the throughput of short queries.

use std::{
    mem, thread,
    time::{Duration, Instant},
};

use postgres::error::SqlState;
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use rand_distr::{Exp1, weighted::WeightedIndex};
use tokio::runtime::{self, Runtime};

use super::{
    LiveError, PgbenchScript, Result, RunLength, Stop,
    counter::TransactionCounter,
    script::{BUILT_IN_VARIABLES, ScriptNumber, ScriptStep},
};
use crate::server::{Login, PreparedStatement, WireSession};

/// How often one script was run to its end, and how long that took in all.
#[derive(Clone, Copy, Default)]
pub struct ScriptStats {
    pub count: u64,
    pub time: Duration,
}

impl ScriptStats {
    /// The mean latency. `None` if the script never completed.
    pub fn mean_milliseconds(self) -> Option<f64> {
        (self.count > 0).then(|| self.time.as_secs_f64() * 1e3 / self.count as f64)
    }
}

/// What a set of clients will run. At least one script must have a weight above 0.
pub struct Workload<'a> {
    pub scripts: &'a [PgbenchScript],
    /// Statements that each client runs first.
    pub settings: &'a str,
    pub scale: u32,
    pub seed: u32,
}

/// Connected benchmark clients, grouped by the thread and runtime that serve them.
pub struct Clients(Vec<(Vec<BenchmarkClient>, Runtime)>);

/// One client: a connection, its random numbers, and its own copy of each script.
struct BenchmarkClient {
    wire: WireSession,
    rng: SmallRng,
    /// Separate from `rng`, so that `--rate` does not change which rows are picked.
    pacing_rng: SmallRng,
    given: [ScriptNumber; BUILT_IN_VARIABLES.len()],
    weights: WeightedIndex<u64>,
    scripts: Vec<PreparedScript>,
}

struct PreparedScript {
    script: PgbenchScript,
    /// One for each step. A statement is prepared when first needed, since an earlier step may
    /// create its table.
    statements: Vec<Option<PreparedStatement>>,
    values: Vec<ScriptNumber>,
    runs: ScriptStats,
}

/// What all the clients share during one period of load.
#[derive(Clone)]
struct LoadSchedule {
    start: Instant,
    length: RunLength,
    /// Transactions per second for one client.
    rate: Option<f64>,
    counter: TransactionCounter,
    stop: Stop,
    failed: Stop,
}

impl Clients {
    /// Opens `count` connections, and runs the workload's settings in each.
    pub fn connect(login: &Login, count: u32, workload: &Workload, stop: &Stop) -> Result<Self> {
        let threads = rayon::current_num_threads().min(count as usize);
        let group = |first: usize| {
            let runtime =
                runtime::Builder::new_current_thread().enable_all().build().map_err(|cause| {
                    LiveError::unsuitable(
                        format!("no client can be started: {cause}"),
                        "Raise `ulimit -n`.",
                    )
                })?;
            let worker = |id| {
                stop.check()
                    .and_then(|()| runtime.block_on(BenchmarkClient::connect(login, id, workload)))
            };
            Ok((
                (first as u32..count).step_by(threads).map(worker).collect::<Result<_>>()?,
                runtime,
            ))
        };
        (0..threads).map(group).collect::<Result<_>>().map(Self)
    }

    fn workers(&self) -> impl Iterator<Item = &BenchmarkClient> {
        self.0.iter().flat_map(|(workers, _)| workers)
    }

    /// The number of clients on all threads.
    pub fn count(&self) -> usize {
        self.workers().count()
    }

    /// The totals of all clients for the script with this index.
    pub fn stats_of(&self, script: usize) -> ScriptStats {
        let all = || self.workers().map(|worker| worker.scripts[script].runs);
        ScriptStats {
            count: all().map(|runs| runs.count).sum(),
            time: all().map(|runs| runs.time).sum(),
        }
    }

    /// Runs the scripts for `length`, and counts each transaction in `counter`. `rate` is in
    /// transactions per second for all clients together. One client's error stops them all.
    pub fn run(
        &mut self,
        length: RunLength,
        rate: Option<f64>,
        counter: &TransactionCounter,
        stop: &Stop,
    ) -> Result<()> {
        let rate = rate.map(|rate| rate / self.count() as f64);
        let (counter, stop, failed) = (counter.clone(), stop.clone(), Stop::default());
        let schedule = &LoadSchedule { start: Instant::now(), length, rate, counter, stop, failed };
        // Each client is a task, because the runtime polls the kernel before each turn of its main
        // future.
        let start = |mut worker: BenchmarkClient| {
            let schedule = schedule.clone();
            tokio::spawn(async move { (worker.run_or_stop_all(&schedule).await, worker) })
        };
        let serve = |(workers, runtime): &mut (Vec<BenchmarkClient>, Runtime)| {
            runtime.block_on(async {
                let mut outcomes = Vec::new();
                for task in mem::take(workers).into_iter().map(start).collect::<Vec<_>>() {
                    let (outcome, worker) = task.await.expect("no client panics");
                    outcomes.push(outcome);
                    workers.push(worker);
                }
                outcomes
            })
        };
        thread::scope(|scope| {
            let threads: Vec<_> =
                self.0.iter_mut().map(|group| scope.spawn(|| serve(group))).collect();
            threads
                .into_iter()
                .flat_map(|thread| thread.join().expect("no client panics"))
                .collect()
        })
    }
}

impl BenchmarkClient {
    async fn connect(login: &Login, id: u32, workload: &Workload<'_>) -> Result<Self> {
        let mut wire = login.connect_wire().await?;
        wire.run(workload.settings).await?;
        let prepared = |script: &PgbenchScript| PreparedScript {
            statements: vec![None; script.steps.len()],
            values: vec![ScriptNumber::Integer(0); script.variables.len()],
            script: script.clone(),
            runs: ScriptStats::default(),
        };
        let seed = u64::from(workload.seed) << 32 | u64::from(id);
        let weights = workload.scripts.iter().map(|script| u64::from(script.weight));
        Ok(Self {
            wire,
            rng: SmallRng::seed_from_u64(seed),
            pacing_rng: SmallRng::seed_from_u64(!seed),
            given: [workload.scale, id].map(|number| ScriptNumber::Integer(number.into())),
            weights: WeightedIndex::new(weights).expect("some script has a weight"),
            scripts: workload.scripts.iter().map(prepared).collect(),
        })
    }

    async fn run_or_stop_all(&mut self, schedule: &LoadSchedule) -> Result<()> {
        let outcome = self.run(schedule).await;
        if outcome.is_err() {
            schedule.failed.raise();
            // Others may be waiting for its locks.
            self.wire.run("ROLLBACK").await.ok();
        }
        outcome
    }

    /// Runs one client's transactions. As in pgbench, a rate follows a Poisson schedule, and time
    /// behind the schedule counts as latency.
    async fn run(&mut self, schedule: &LoadSchedule) -> Result<()> {
        let (end, most) = match schedule.length {
            RunLength::Time(time) => (time, u64::MAX),
            RunLength::Transactions(count) => (Duration::MAX, count),
        };
        let (mut due, mut woken) = (Duration::ZERO, Duration::ZERO);
        for _ in 0..most {
            let now = schedule.start.elapsed();
            due = schedule.rate.map_or(now, |rate| {
                due + Duration::from_secs_f64(self.pacing_rng.sample::<f64, _>(Exp1) / rate)
            });
            if due > now {
                schedule.stop.pause(due.min(end).saturating_sub(now)).await?;
                // The timer fires up to two milliseconds late, which must not count as latency.
                woken = schedule.start.elapsed();
            }
            schedule.stop.check()?;
            if due.max(now) >= end || schedule.failed.is_raised() {
                break;
            }
            let nth = self.rng.sample(&self.weights);
            if self.transact(nth, &schedule.stop).await? {
                let (latency, runs) =
                    (schedule.start.elapsed() - due.max(woken), &mut self.scripts[nth].runs);
                (runs.count, runs.time) = (runs.count + 1, runs.time + latency);
                schedule.counter.count(latency);
            } else {
                schedule.counter.count_failure();
                self.wire.run("ROLLBACK").await?;
            }
        }
        Ok(())
    }

    /// Runs one script once. Returns false after a deadlock or a serialization failure, which does
    /// not stop the run.
    async fn transact(&mut self, nth: usize, stop: &Stop) -> Result<bool> {
        let Self { wire, rng, given, .. } = self;
        let PreparedScript { script, statements, values, .. } = &mut self.scripts[nth];
        values[..BUILT_IN_VARIABLES.len()].copy_from_slice(given);
        for ((line, step), prepared) in script.steps.iter().zip(statements) {
            let fail = |cause| script.error(*line, cause);
            match step {
                ScriptStep::Set { variable, value } => {
                    values[*variable] = value.evaluate(values, rng).map_err(fail)?
                }
                ScriptStep::Sleep { time, unit } => {
                    let seconds =
                        time.evaluate(values, rng).map_err(fail)?.float() * unit.as_secs_f64();
                    stop.pause(Duration::try_from_secs_f64(seconds).unwrap_or_default()).await?;
                }
                ScriptStep::Sql(statement) => {
                    let refusal = |error| script.refusal(*line, error);
                    let prepared = match prepared {
                        Some(prepared) => prepared,
                        None => {
                            let text = statement.text(|nth| format!("${}", nth + 1));
                            prepared.insert(wire.prepare(&text).await.map_err(refusal)?)
                        }
                    };
                    if prepared.parameter_count != statement.variables.len() {
                        return Err(fail("this statement cannot take these parameters"));
                    }
                    let parameters = statement.variables.iter().map(|&place| values[place]);
                    match wire.execute(prepared, parameters).await {
                        Ok(()) => {}
                        Err(error) if error.code().is_some_and(is_conflict) => return Ok(false),
                        Err(error) => return Err(refusal(error)),
                    }
                }
            }
        }
        Ok(true)
    }
}

fn is_conflict(code: &SqlState) -> bool {
    [SqlState::T_R_DEADLOCK_DETECTED, SqlState::T_R_SERIALIZATION_FAILURE].contains(code)
}
