//! The threads that do the reading. In each lane, a new job has the one before abandoned.

use std::{
    panic::{self, AssertUnwindSafe},
    path::PathBuf,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
        mpsc::Sender,
    },
    thread,
};

use super::{
    Event,
    load::{self, Origin, World},
    place::{Mark, Place, Rel},
    screen::{Census, Content, Measure, Prose},
};
use crate::{
    base::{
        finding::Severity,
        progress::{Cancelled, Progress},
        types::{BlockNumber, Fork},
    },
    datadir::JobError,
};

pub enum Request {
    /// Opens the input, or opens it again.
    Open,
    /// With `reopens`, nothing that was read before is trusted.
    Load {
        ticket: u64,
        place: Place,
        reopens: bool,
    },
    /// Drops the last `Load`.
    Abandon,
    Measure,
    Diagnose(Rel),
    Save(Saved, PathBuf),
}

pub enum Saved {
    Json(String),
    Bloat(Rel),
    /// The item that is marked, or else the whole.
    Page(Rel, Fork, BlockNumber, Mark),
}

pub enum Reply {
    /// With the place that the command line named.
    Opened(Result<(Box<Census>, Option<Place>), JobError>),
    /// A screen may come several times, as it fills in.
    Loaded(u64, Place, Box<Content>),
    Ended(u64, Result<(), String>),
    Measured(Vec<(Rel, Measure)>),
    Diagnosed(Rel, Prose),
    SawDamage,
    Said(String),
}

/// In the order that their progress is of interest.
#[derive(Clone, Copy)]
enum Lane {
    Opening,
    Saving,
    Screen,
    Diagnosis,
    Scan,
}

/// What a job and the screen know of each other.
struct Watch {
    stage: Mutex<&'static str>,
    total: AtomicU64,
    done: AtomicU64,
    is_cancelled: AtomicBool,
    events: Sender<Event>,
}

impl Watch {
    fn send(&self, reply: Reply) {
        if self.check_cancelled().is_ok() {
            // The browser may have been left.
            self.events.send(Event::Reply(reply)).ok();
        }
    }

    fn tell_of_damage(&self, world: &World) {
        let findings = world.input.journal.findings();
        if findings.iter().any(|finding| finding.severity == Severity::Error) {
            self.send(Reply::SawDamage);
        }
    }
}

impl Progress for Watch {
    fn begin(&self, stage: &'static str, bytes: u64) {
        *self.stage.lock().expect("no holder panics") = stage;
        self.total.store(bytes, Relaxed);
        self.done.store(0, Relaxed);
    }

    fn advance(&self, bytes: u64) {
        self.done.fetch_add(bytes, Relaxed);
    }

    fn check_cancelled(&self) -> Result<(), Cancelled> {
        if self.is_cancelled.load(Relaxed) { Err(Cancelled) } else { Ok(()) }
    }
}

pub struct Workers {
    origin: Arc<Origin>,
    world: Arc<Mutex<Option<Arc<World>>>>,
    /// A job holds the other reference to its watch until it ends.
    lanes: [Option<Arc<Watch>>; 5],
    events: Sender<Event>,
}

impl Workers {
    pub fn new(origin: Origin, events: Sender<Event>) -> Self {
        Self { origin: origin.into(), world: Arc::default(), lanes: Default::default(), events }
    }

    /// What is being done, if anything is.
    pub fn activity(&self) -> Option<String> {
        let watch = self.lanes.iter().flatten().find(|watch| Arc::strong_count(watch) > 1)?;
        let stage = *watch.stage.lock().expect("no holder panics");
        Some(match (watch.done.load(Relaxed) * 100).checked_div(watch.total.load(Relaxed)) {
            Some(percent) => format!("{stage} {}%", percent.min(99)),
            None => format!("{stage}…"),
        })
    }

    pub fn start(&mut self, request: Request) {
        let (origin, shared) = (self.origin.clone(), self.world.clone());
        let world = shared.lock().expect("no holder panics").clone();
        let open = move |progress: &dyn Progress| {
            let world = Arc::new(World::open(&origin, false, progress)?);
            let old = shared.lock().expect("no holder panics").replace(world.clone());
            drop(old);
            Ok(world)
        };
        match (request, world) {
            (Request::Open, _) => self.spawn(Lane::Opening, move |watch| {
                let opened = open(watch).and_then(|world: Arc<World>| {
                    Ok((Box::new(load::census(&world)), world.start()?))
                });
                watch.send(Reply::Opened(opened));
            }),
            (_, None) => {}
            (Request::Abandon, _) => self.abandon(Lane::Screen),
            (Request::Load { ticket, place, reopens }, Some(world)) => {
                self.spawn(Lane::Screen, move |watch| {
                    let show = |place, content| {
                        watch.send(Reply::Loaded(ticket, place, Box::new(content)))
                    };
                    let world = if reopens { open(watch) } else { Ok(world) };
                    let outcome = world.and_then(|world| {
                        let outcome = load::place(&world, place, watch, &show);
                        watch.tell_of_damage(&world);
                        outcome
                    });
                    watch.send(Reply::Ended(ticket, outcome.map_err(|error| error.to_string())));
                })
            }
            (Request::Measure, Some(world)) => self.spawn(Lane::Scan, move |watch| {
                load::measures(&world, watch, |measures| {
                    watch.send(Reply::Measured(measures));
                    watch.tell_of_damage(&world);
                })
                .ok();
            }),
            (Request::Diagnose(rel), Some(world)) => self.spawn(Lane::Diagnosis, move |watch| {
                let report = load::diagnosis(&world, &rel, watch);
                watch.send(Reply::Diagnosed(rel, report));
            }),
            (Request::Save(saved, path), Some(world)) => self.spawn(Lane::Saving, move |watch| {
                watch.send(Reply::Said(match load::save(&world, saved, &path, watch) {
                    Ok(()) => format!("Saved {}.", path.display()),
                    Err(error) => error.to_string(),
                }));
            }),
        }
    }

    fn abandon(&mut self, lane: Lane) {
        if let Some(watch) = self.lanes[lane as usize].take() {
            watch.is_cancelled.store(true, Relaxed);
        }
    }

    /// Each job has threads of its own, so that none queues behind a scan, and they all give way
    /// to the thread that answers keys.
    fn spawn(&mut self, lane: Lane, job: impl FnOnce(&Watch) + Send + 'static) {
        self.abandon(lane);
        let watch = Arc::new(Watch {
            stage: Mutex::new("Reading"),
            total: AtomicU64::default(),
            done: AtomicU64::default(),
            is_cancelled: AtomicBool::default(),
            events: self.events.clone(),
        });
        self.lanes[lane as usize] = Some(watch.clone());
        let threads = rayon::current_num_threads();
        thread::spawn(move || {
            let run = || {
                rustix::process::nice(if matches!(lane, Lane::Scan) { 15 } else { 5 }).ok();
                let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
                pool.expect("threads can be started").install(|| job(&watch));
            };
            let outcome = panic::catch_unwind(AssertUnwindSafe(run));
            let events = watch.events.clone();
            if outcome.is_err() {
                events.send(Event::Panicked).ok();
            }
            drop(watch);
            events.send(Event::JobEnded).ok();
        });
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.lanes.iter().flatten().for_each(|watch| watch.is_cancelled.store(true, Relaxed));
    }
}
