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
    Extent, LiveError, Result, Script, Stop,
    meter::Meter,
    script::{GIVEN, Number, Step},
};
use crate::server::{Login, Statement, Wire};

/// How often one script was run to its end, and how long that took in all.
#[derive(Clone, Copy, Default)]
pub struct Runs {
    pub count: u64,
    pub time: Duration,
}

impl Runs {
    pub fn mean_milliseconds(self) -> Option<f64> {
        (self.count > 0).then(|| self.time.as_secs_f64() * 1e3 / self.count as f64)
    }
}

/// What a set of clients is to do. Some script must have a weight.
pub struct Workload<'a> {
    pub scripts: &'a [Script],
    /// Statements that each client runs first.
    pub settings: &'a str,
    pub scale: u32,
    pub seed: u32,
}

/// By thread.
pub struct Clients(Vec<(Vec<Worker>, Runtime)>);

struct Worker {
    wire: Wire,
    rng: SmallRng,
    /// Apart from the other, so that a rate changes no key.
    pacing_rng: SmallRng,
    given: [Number; GIVEN.len()],
    weights: WeightedIndex<u64>,
    scripts: Vec<Prepared>,
}

struct Prepared {
    script: Script,
    /// By step. Each is prepared when it is first needed, since its table may not be there before.
    statements: Vec<Option<Statement>>,
    values: Vec<Number>,
    runs: Runs,
}

/// What all the clients go by for one stretch of load.
#[derive(Clone)]
struct Pace {
    start: Instant,
    extent: Extent,
    /// For one client.
    rate: Option<f64>,
    meter: Meter,
    stop: Stop,
    failed: Stop,
}

impl Clients {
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
                stop.check().and_then(|()| runtime.block_on(Worker::connect(login, id, workload)))
            };
            Ok((
                (first as u32..count).step_by(threads).map(worker).collect::<Result<_>>()?,
                runtime,
            ))
        };
        (0..threads).map(group).collect::<Result<_>>().map(Self)
    }

    fn workers(&self) -> impl Iterator<Item = &Worker> {
        self.0.iter().flat_map(|(workers, _)| workers)
    }

    pub fn count(&self) -> usize {
        self.workers().count()
    }

    pub fn runs_of(&self, script: usize) -> Runs {
        let all = || self.workers().map(|worker| worker.scripts[script].runs);
        Runs { count: all().map(|runs| runs.count).sum(), time: all().map(|runs| runs.time).sum() }
    }

    pub fn run(
        &mut self,
        extent: Extent,
        rate: Option<f64>,
        meter: &Meter,
        stop: &Stop,
    ) -> Result<()> {
        let rate = rate.map(|rate| rate / self.count() as f64);
        let (meter, stop, failed) = (meter.clone(), stop.clone(), Stop::default());
        let pace = &Pace { start: Instant::now(), extent, rate, meter, stop, failed };
        // As tasks, since the runtime asks the kernel for events before each turn of its main future.
        let start = |mut worker: Worker| {
            let pace = pace.clone();
            tokio::spawn(async move { (worker.run_or_give_up(&pace).await, worker) })
        };
        let serve = |(workers, runtime): &mut (Vec<Worker>, Runtime)| {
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

impl Worker {
    async fn connect(login: &Login, id: u32, workload: &Workload<'_>) -> Result<Self> {
        let mut wire = login.connect_wire().await?;
        wire.run(workload.settings).await?;
        let prepared = |script: &Script| Prepared {
            statements: vec![None; script.steps.len()],
            values: vec![Number::Integer(0); script.variables.len()],
            script: script.clone(),
            runs: Runs::default(),
        };
        let seed = u64::from(workload.seed) << 32 | u64::from(id);
        let weights = workload.scripts.iter().map(|script| u64::from(script.weight));
        Ok(Self {
            wire,
            rng: SmallRng::seed_from_u64(seed),
            pacing_rng: SmallRng::seed_from_u64(!seed),
            given: [workload.scale, id].map(|number| Number::Integer(number.into())),
            weights: WeightedIndex::new(weights).expect("some script has a weight"),
            scripts: workload.scripts.iter().map(prepared).collect(),
        })
    }

    async fn run_or_give_up(&mut self, pace: &Pace) -> Result<()> {
        let outcome = self.run(pace).await;
        if outcome.is_err() {
            pace.failed.raise();
            // Others may be waiting for its locks.
            self.wire.run("ROLLBACK").await.ok();
        }
        outcome
    }

    /// As in pgbench, a rate is kept by a Poisson schedule, and being behind it counts as latency.
    async fn run(&mut self, pace: &Pace) -> Result<()> {
        let (end, most) = match pace.extent {
            Extent::Time(time) => (time, u64::MAX),
            Extent::Transactions(count) => (Duration::MAX, count),
        };
        let (mut due, mut woken) = (Duration::ZERO, Duration::ZERO);
        for _ in 0..most {
            let now = pace.start.elapsed();
            due = pace.rate.map_or(now, |rate| {
                due + Duration::from_secs_f64(self.pacing_rng.sample::<f64, _>(Exp1) / rate)
            });
            if due > now {
                pace.stop.pause(due.min(end).saturating_sub(now)).await?;
                // The timer is up to two milliseconds late, which is no fault of the server's.
                woken = pace.start.elapsed();
            }
            pace.stop.check()?;
            if due.max(now) >= end || pace.failed.is_raised() {
                break;
            }
            let nth = self.rng.sample(&self.weights);
            if self.transact(nth, &pace.stop).await? {
                let (latency, runs) =
                    (pace.start.elapsed() - due.max(woken), &mut self.scripts[nth].runs);
                (runs.count, runs.time) = (runs.count + 1, runs.time + latency);
                pace.meter.count(latency);
            } else {
                pace.meter.count_failure();
                self.wire.run("ROLLBACK").await?;
            }
        }
        Ok(())
    }

    /// False when it lost a race with another, which is no reason to stop.
    async fn transact(&mut self, nth: usize, stop: &Stop) -> Result<bool> {
        let Self { wire, rng, given, .. } = self;
        let Prepared { script, statements, values, .. } = &mut self.scripts[nth];
        values[..GIVEN.len()].copy_from_slice(given);
        for ((line, step), prepared) in script.steps.iter().zip(statements) {
            let fail = |cause| script.error(*line, cause);
            match step {
                Step::Set { variable, value } => {
                    values[*variable] = value.evaluate(values, rng).map_err(fail)?
                }
                Step::Sleep { time, unit } => {
                    let seconds =
                        time.evaluate(values, rng).map_err(fail)?.float() * unit.as_secs_f64();
                    stop.pause(Duration::try_from_secs_f64(seconds).unwrap_or_default()).await?;
                }
                Step::Sql(statement) => {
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
                        Err(error) if error.code().is_some_and(is_lost_race) => return Ok(false),
                        Err(error) => return Err(refusal(error)),
                    }
                }
            }
        }
        Ok(true)
    }
}

fn is_lost_race(code: &SqlState) -> bool {
    [SqlState::T_R_DEADLOCK_DETECTED, SqlState::T_R_SERIALIZATION_FAILURE].contains(code)
}
