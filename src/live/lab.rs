//! What a scenario works with, on one engine: sessions, clients, and trials that are sampled.

use std::{
    cell::Cell,
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};

use postgres::Client;

use super::{
    Event, Extent, Reading, Result, Script, Stop, Waits,
    driver::{Clients, Workload},
    evidence::{self, Evidence},
    gauges::{Gauges, Sizes, Subject},
    measures::*,
    meter::{Meter, Tally},
    plan::Plan,
    reading::Figures,
    sampler::Sampler,
};
use crate::{
    analysis::wal::Footprint,
    base::types::{Lsn, LsnRange, Oid, Time},
    cluster::Engine,
};

/// What a role's own settings would otherwise cut short.
const SESSION_SETTINGS: &str = "SET statement_timeout = 0; SET lock_timeout = 0; \
    SET idle_in_transaction_session_timeout = 0; SET default_transaction_isolation = 'read committed'";

pub struct Lab<'a> {
    pub plan: &'a Plan,
    pub engine: Engine,
    pub stop: &'a Stop,
    pub gauges: &'a Gauges,
    /// `None` where this role may not read the files.
    pub evidence: Option<&'a Evidence>,
    pub tell: &'a (dyn Fn(Event) + Sync),
    /// The seconds that this engine's earlier trials took.
    pub elapsed: Cell<f64>,
}

/// The handle through which a trial's work is done and counted.
pub struct Trial<'a> {
    lab: &'a Lab<'a>,
    pub subject: &'a Subject,
    meter: &'a Meter,
    waits: &'a Mutex<Waits>,
    start_lsn: Lsn,
    /// The time under load, and the most clients that there were.
    busy: Cell<Duration>,
    clients: Cell<usize>,
    /// The most that was seen between samples.
    undo_len_peak: Cell<Option<u64>>,
}

impl Lab<'_> {
    pub fn stage(&self, doing: &str) {
        (self.tell)(Event::Stage(format!("{}: {doing}", self.engine)));
    }

    /// What a session creates goes into this engine's schema, and is of this engine.
    fn settings(&self) -> String {
        let engine = self.engine;
        format!(
            "{SESSION_SETTINGS}; SET search_path = {engine}; SET default_table_access_method = {engine}"
        )
    }

    pub fn session(&self) -> Result<Client> {
        self.stop.check()?;
        let mut client = self.gauges.readers.login.connect()?;
        client.batch_execute(&self.settings())?;
        Ok(client)
    }

    /// One after another, and not in one transaction, which VACUUM would refuse.
    pub fn run(&self, statements: &[&str]) -> Result<()> {
        let mut session = self.session()?;
        Ok(statements.iter().try_for_each(|statement| session.batch_execute(statement))?)
    }

    /// One of the scenario's own.
    pub fn script(&self, text: &str, weight: u32) -> Script {
        Script::parse(self.plan.scenario.name, text, weight)
            .expect("a scenario's scripts are sound")
    }

    /// Each first runs `settings`.
    pub fn clients(&self, count: u32, scripts: &[Script], settings: &str) -> Result<Clients> {
        let (settings, Plan { scale, options, .. }) =
            (&format!("{}; {settings}", self.settings()), self.plan);
        let workload = Workload { scripts, settings, scale: *scale, seed: options.seed };
        Clients::connect(&self.gauges.readers.login, count, &workload, self.stop)
    }

    /// The tables with these names, or without any, all that have been made.
    pub fn subject(&self, names: &[&str]) -> Result<Subject> {
        let rows = self.session()?.query(
            "SELECT oid FROM pg_class WHERE relkind IN ('r', 'm') AND CASE WHEN $1 = '{}'::text[]
                 THEN oid >= 16384 AND relnamespace::regnamespace::text <> ALL ($2)
                 ELSE oid = ANY ($1::regclass[]) END",
            &[&names, &&[if self.engine == Engine::Heap { "zheap" } else { "heap" }][..]],
        )?;
        Ok(Subject { identity: None, tables: rows.iter().map(|row| Oid(row.get(0))).collect() })
    }

    /// Makes a checkpoint, and then reads every page.
    pub fn census(&self, subject: &Subject) -> Result<Figures> {
        let evidence =
            self.evidence.filter(|_| self.plan.facts.may_checkpoint && !subject.tables.is_empty());
        let census =
            evidence.map(|evidence| self.checkpoint().and_then(|()| evidence.census(subject)));
        Ok(evidence::figures(census.transpose()?.as_deref()))
    }

    /// zheap fails a checkpoint if it discards an undo segment that was still to be synced.
    fn checkpoint(&self) -> Result<()> {
        if !self.plan.facts.may_checkpoint {
            return Ok(());
        }
        let attempt = || self.run(&["CHECKPOINT"]);
        attempt().or_else(|_| attempt()).or_else(|_| attempt())
    }

    /// Samples the server while `work` runs, and gives the result to be completed and reported.
    /// The figures that `work` returns override the usual ones.
    pub fn trial(
        &self,
        variant: Figures,
        tables: &[&str],
        work: &mut dyn FnMut(&Trial) -> Result<Figures>,
    ) -> Result<Reading> {
        let (scenario, subject) = (self.plan.scenario, &self.subject(tables)?);
        let blank = Reading {
            scenario: Some(scenario.name),
            engine: Some(self.engine),
            variant,
            ..Reading::default()
        };
        let labels = blank
            .variant
            .measures()
            .filter_map(|measure| Some(format!(", {} {}", measure.label, blank.show(measure)?)));
        self.stage(&format!("measuring{}", labels.collect::<String>()));
        if scenario.reads_pages {
            self.checkpoint()?;
        }
        let before = self.gauges.sizes(subject)?;
        let (meter, waits, end) = (&Meter::default(), &Mutex::default(), &Stop::default());
        let ((busy, clients, undo_len_peak), start_lsn) = (Default::default(), self.gauges.lsn()?);
        let trial =
            Trial { lab: self, subject, meter, waits, start_lsn, busy, clients, undo_len_peak };
        let sampler =
            Sampler::start(self.gauges, std::slice::from_ref(subject), self.plan.interval)?;
        let recorder =
            Recorder { blank: &blank, earlier: self.elapsed.get(), meter, waits, tell: self.tell };
        let start = Instant::now();
        let (own, totals) = thread::scope(|scope| {
            let recording = scope.spawn(|| recorder.run(sampler, end));
            let own = work(&trial);
            end.raise();
            (own, recording.join().expect("the sampler does not panic"))
        });
        self.elapsed.set(self.elapsed.get() + start.elapsed().as_secs_f64());
        let (own, (tally, undo_len_peak)) = (own?, totals?);
        let (wal_bytes, after) = (self.gauges.lsn()?.0 - start_lsn.0, self.gauges.sizes(subject)?);
        let mut figures = Figures::default()
            .with(SCALE, self.plan.scale)
            .with(SEED, self.plan.options.seed)
            .with(TABLE_LEN_BEFORE, before.as_ref().map(Sizes::table_len))
            .with(TABLE_LEN_AFTER, after.as_ref().map(Sizes::table_len))
            .with(INDEX_LEN, after.as_ref().map(Sizes::index_len))
            .with(WAL_BYTES, wal_bytes)
            .with(UNDO_LEN_PEAK, undo_len_peak.max(trial.undo_len_peak.get()));
        if blank.get(CLIENTS).is_none() {
            figures.set(CLIENTS, trial.clients.get().max(1));
        }
        figures.extend(tally.figures(trial.busy.get()));
        if scenario.reads_pages {
            self.stage("reading the pages");
            figures.extend(self.census(subject)?);
        }
        figures.extend(own);
        let waits = std::mem::take(&mut *waits.lock().expect("no holder panics"));
        Ok(Reading { time: Some(Time::now()), figures, waits, ..blank })
    }

    pub fn report(&self, result: Reading) {
        (self.tell)(Event::Result(result));
    }

    /// A trial whose result needs no completing.
    pub fn measure(
        &self,
        variant: Figures,
        tables: &[&str],
        work: &mut dyn FnMut(&Trial) -> Result<Figures>,
    ) -> Result<()> {
        self.trial(variant, tables, work).map(|result| self.report(result))
    }
}

impl Trial<'_> {
    /// For one of `parts` equal parts of the engine's time, or for all the transactions asked for.
    pub fn drive(&self, clients: &mut Clients, parts: usize) -> Result<()> {
        match self.lab.plan.extent {
            Extent::Time(time) => self.drive_for(clients, Extent::Time(time / parts as u32)),
            whole => self.drive_for(clients, whole),
        }
    }

    pub fn drive_for(&self, clients: &mut Clients, extent: Extent) -> Result<()> {
        self.clients.set(self.clients.get().max(clients.count()));
        let (Lab { plan, stop, .. }, start) = (self.lab, Instant::now());
        clients.run(extent, plan.options.rate, self.meter, stop)?;
        self.end_stretch(start.elapsed())
    }

    /// Work that counts as one transaction. Gives its seconds.
    pub fn once(&self, work: impl FnOnce() -> Result<()>) -> Result<f64> {
        let start = Instant::now();
        work()?;
        let time = start.elapsed();
        self.meter.count(time);
        self.end_stretch(time)?;
        Ok(time.as_secs_f64())
    }

    /// Undo peaks as a stretch of work ends, and may be discarded before the next sample.
    fn end_stretch(&self, time: Duration) -> Result<()> {
        self.busy.set(self.busy.get() + time);
        self.undo_len().map(drop)
    }

    /// `None` on heap. It counts toward the peak.
    pub fn undo_len(&self) -> Result<Option<u64>> {
        let len = if self.lab.engine == Engine::Zheap { self.lab.gauges.undo_len()? } else { None };
        self.undo_len_peak.set(self.undo_len_peak.get().max(len));
        Ok(len)
    }

    /// Whether a sample so far has it.
    pub fn has_seen(&self, wait_event: &str) -> bool {
        self.waits.lock().expect("no holder panics").0.contains_key(wait_event)
    }

    pub fn table_len(&self) -> Result<Option<u64>> {
        Ok(self.lab.gauges.sizes(self.subject)?.as_ref().map(Sizes::table_len))
    }

    /// From the WAL of the trial so far, as far as that is flushed.
    pub fn footprint(&self) -> Result<Option<Footprint>> {
        let row = self.lab.gauges.readers.row(
            "SELECT (pg_current_wal_flush_lsn() - '0/0')::int8, oid FROM pg_database WHERE datname = current_database()",
            &[],
        )?;
        let range =
            LsnRange { start_lsn: self.start_lsn, end_lsn: Lsn(row.get::<_, i64>(0) as u64) };
        Ok(self.lab.evidence.and_then(|evidence| evidence.footprint(range, Oid(row.get(1)))))
    }
}

/// The sampler's thread, which joins what the server shows to what the clients count.
struct Recorder<'a> {
    blank: &'a Reading,
    earlier: f64,
    meter: &'a Meter,
    waits: &'a Mutex<Waits>,
    tell: &'a (dyn Fn(Event) + Sync),
}

impl Recorder<'_> {
    /// Gives all the transactions, and the most undo.
    fn run(&self, mut sampler: Sampler, end: &Stop) -> Result<(Tally, Option<u64>)> {
        let (mut total, mut undo_len_peak) = (Tally::default(), None);
        loop {
            let (mut tick, tally) = (sampler.next(end)?, self.meter.take());
            let mut sample = tick.readings.pop().expect("there is one subject");
            total.merge(&tally);
            self.waits.lock().expect("no holder panics").merge(&sample.waits);
            sample.figures.extend(tally.figures(tick.time));
            sample.figures.set(ELAPSED, sample.get(ELAPSED).map(|own| self.earlier + own.value));
            // Any undo on a zheap server is then another table's.
            if self.blank.engine == Some(Engine::Heap) {
                sample.figures.set(UNDO_LEN, None::<u64>);
            }
            undo_len_peak = undo_len_peak.max(sample.integer(UNDO_LEN));
            let Reading { time, figures, waits, .. } = sample;
            (self.tell)(Event::Sample(Reading { time, figures, waits, ..self.blank.clone() }));
            if end.is_raised() {
                total.merge(&self.meter.take());
                return Ok((total, undo_len_peak));
            }
        }
    }
}
