//! The browser's state: where it is, where it has been, and what it waits for. It does no I/O: it
//! leaves requests for the workers, and takes their replies.

use std::{collections::HashMap, mem};

use ratatui::layout::Rect;

use super::{
    help,
    keymap::Action,
    place::{Place, Rel},
    prompt::Prompt,
    screen::{Census, Content, Lens, Listing, Overview, Pane, Prose},
    worker::{Reply, Request},
};
use crate::{base::types::Fork, datadir::JobError};

/// Each keeps its content, so that the way back is instant.
const MOST_STEPS_BACK: usize = 24;

pub struct Screen {
    pub place: Place,
    pub content: Content,
    /// Whether the files have been read again since it was made.
    is_stale: bool,
}

/// How a screen that arrives relates to the one before.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arrival {
    /// The one before goes on the trail.
    Deeper,
    /// It takes the place of the one before.
    Beside,
    /// The one before becomes the way forward.
    Above,
    /// It is the same place, and keeps the selection.
    Again,
}

/// What a click there means.
#[derive(Clone, Copy)]
pub enum Spot {
    /// A row, a cell or a byte.
    Within(Pane, usize),
    Key(Action),
}

pub struct App {
    pub screen: Screen,
    back: Vec<Screen>,
    forward: Vec<Screen>,
    /// `None` until the input is open.
    pub census: Option<Census>,
    pub diagnoses: HashMap<Rel, Prose>,
    diagnosing: Option<Rel>,
    /// Only replies to the newest request count.
    ticket: u64,
    /// While that request is being worked on.
    pub awaited: Option<Arrival>,
    pub lens: Lens,
    pub is_following: bool,
    pub has_seen_damage: bool,
    pub prompt: Option<Prompt>,
    /// Shown until the next key.
    pub message: Option<String>,
    /// Of the last frame.
    pub spots: Vec<(Rect, Spot)>,
    pub requests: Vec<Request>,
    /// Set when it is time to leave.
    pub outcome: Option<Result<(), JobError>>,
}

impl App {
    pub fn new() -> Self {
        let content = Content::Listing(Listing::saying("Reading the catalogs…"));
        Self {
            screen: Screen { place: Place::Cluster(None), content, is_stale: false },
            back: Vec::new(),
            forward: Vec::new(),
            census: None,
            diagnoses: HashMap::new(),
            diagnosing: None,
            ticket: 0,
            awaited: None,
            lens: Lens::default(),
            is_following: false,
            has_seen_damage: false,
            prompt: None,
            message: None,
            spots: Vec::new(),
            requests: vec![Request::Open],
            outcome: None,
        }
    }

    /// Whether a key has asked for a screen that is not there yet.
    pub fn is_between_screens(&self) -> bool {
        self.awaited.is_some_and(|arrival| arrival != Arrival::Again)
    }

    pub fn has_forward(&self) -> bool {
        !self.forward.is_empty()
    }

    pub fn has_back(&self) -> bool {
        !self.back.is_empty() || self.screen.place.parent().is_some() || self.is_between_screens()
    }

    pub fn go(&mut self, place: Place, arrival: Arrival) {
        self.stop_waiting();
        let content = match &place {
            Place::Cluster(_) if arrival == Arrival::Again => return,
            Place::Cluster(database) => Content::Overview(Overview::new(database.clone())),
            Place::Help => Content::Listing(help::listing()),
            _ => return self.ask(place, arrival, false),
        };
        self.show(place, content, arrival);
    }

    fn ask(&mut self, place: Place, arrival: Arrival, reopens: bool) {
        self.ticket += 1;
        self.awaited = Some(arrival);
        self.requests.push(Request::Load { ticket: self.ticket, place, reopens });
    }

    /// A screen that was still filling in is read again when it is next seen.
    fn stop_waiting(&mut self) {
        if let Some(arrival) = self.awaited.take() {
            self.screen.is_stale |= arrival == Arrival::Again;
            self.ticket += 1;
            self.requests.push(Request::Abandon);
        }
    }

    pub fn go_back(&mut self) {
        if self.is_between_screens() {
            self.stop_waiting();
            return self.settle_in();
        }
        self.stop_waiting();
        match (self.back.pop(), self.screen.place.parent()) {
            (Some(screen), _) => {
                self.forward.push(mem::replace(&mut self.screen, screen));
                self.settle_in();
            }
            (None, Some(parent)) => self.go(parent, Arrival::Above),
            (None, None) => {}
        }
    }

    pub fn go_forward(&mut self) {
        if let Some(screen) = self.forward.pop() {
            self.stop_waiting();
            self.back.push(mem::replace(&mut self.screen, screen));
            self.settle_in();
        }
    }

    fn show(&mut self, place: Place, mut content: Content, arrival: Arrival) {
        if arrival == Arrival::Again {
            content.inherit(&self.screen.content);
        }
        let old = mem::replace(&mut self.screen, Screen { place, content, is_stale: false });
        match arrival {
            Arrival::Deeper => {
                self.forward.clear();
                self.back.push(old);
                self.back.drain(..self.back.len().saturating_sub(MOST_STEPS_BACK));
            }
            Arrival::Above => self.forward.push(old),
            Arrival::Beside | Arrival::Again => {}
        }
        self.settle_in();
    }

    /// Asks for whatever the screen at hand lacks.
    fn settle_in(&mut self) {
        self.is_following &= matches!(self.screen.place, Place::Page { .. });
        if mem::take(&mut self.screen.is_stale) {
            self.go(self.screen.place.clone(), Arrival::Again);
        }
        if let Place::Map { rel, fork: Fork::Main, .. } = &self.screen.place
            && !self.diagnoses.contains_key(rel)
            && self.diagnosing.replace(rel.clone()).as_ref() != Some(rel)
        {
            self.requests.push(Request::Diagnose(rel.clone()));
        }
        self.arrange();
    }

    pub fn arrange(&mut self) {
        if let (Content::Overview(overview), Some(census)) =
            (&mut self.screen.content, &self.census)
        {
            overview.arrange(census);
        }
    }

    /// Once a second.
    pub fn tick(&mut self) {
        if self.is_following && self.awaited.is_none() {
            self.ask(self.screen.place.clone(), Arrival::Again, true);
        }
    }

    pub fn receive(&mut self, reply: Reply) {
        match reply {
            Reply::Opened(Ok((census, start))) => self.open(*census, start),
            Reply::Opened(Err(error)) if self.census.is_none() => self.outcome = Some(Err(error)),
            Reply::Opened(Err(error)) => self.message = Some(error.to_string()),
            Reply::Loaded(ticket, ..) | Reply::Ended(ticket, _) if ticket != self.ticket => {}
            Reply::Loaded(_, place, content) => {
                let arrival = self.awaited.replace(Arrival::Again).unwrap_or(Arrival::Again);
                self.show(place, *content, arrival);
            }
            Reply::Ended(_, outcome) => {
                self.awaited = None;
                if let Err(message) = outcome {
                    (self.message, self.is_following) = (Some(message), false);
                }
            }
            Reply::Measured(measures) => {
                self.census.get_or_insert_default().add_measures(measures);
                self.arrange();
            }
            Reply::Diagnosed(rel, report) => drop(self.diagnoses.insert(rel, report)),
            Reply::SawDamage => self.has_seen_damage = true,
            Reply::Said(message) => self.message = Some(message),
        }
    }

    fn open(&mut self, mut census: Census, start: Option<Place>) {
        let old = self.census.take();
        census.revision = old.as_ref().map_or(0, |old| old.revision + 1);
        self.census = Some(census);
        self.requests.push(Request::Measure);
        if old.is_none() {
            self.go(Place::Cluster(None), Arrival::Beside);
            return start.into_iter().for_each(|start| self.go(start, Arrival::Beside));
        }
        (self.diagnosing, self.has_seen_damage) = (None, false);
        self.diagnoses.clear();
        let screens = self.back.iter_mut().chain(&mut self.forward).chain([&mut self.screen]);
        screens.for_each(|screen| screen.is_stale = true);
        self.settle_in();
    }
}
