//! The browser's state: the current screen, the screens before and after it, and what is being
//! loaded. It does no I/O: it queues requests for the workers, and receives their replies.

use std::{collections::HashMap, mem};

use ratatui::layout::Rect;

use super::{
    actions, help,
    keymap::Action,
    message::{WorkerReply, WorkerRequest},
    place::{Place, RelationLabel},
    prompt::Prompt,
    screen::{Listing, MapColouring, Overview, Pane, RelationList, ScreenContent, WrappedText},
};
use crate::{base::types::Fork, datadir::JobError};

/// How many earlier screens are kept. Each keeps its content, so that going back is instant.
const MAX_STEPS_BACK: usize = 24;

/// A place, and the content that was loaded for it.
pub struct Screen {
    pub place: Place,
    pub content: ScreenContent,
    /// Whether the content must be loaded again before it is next shown.
    is_stale: bool,
}

/// What happens to the current screen when a new screen is shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transition {
    /// The current screen is kept, and Back returns to it.
    Push,
    /// The current screen is dropped.
    Replace,
    /// The new screen is the parent of the current one, and Forward returns to the current one.
    ToParent,
    /// The new screen has newer content for the same place, and keeps the selection.
    Refresh,
}

/// What a click on an area of the terminal selects or does.
#[derive(Clone, Copy)]
pub enum ClickTarget {
    /// The row, map cell or byte with this index in a pane.
    InPane(Pane, usize),
    /// A key that is listed in the footer.
    Key(Action),
}

/// All the state of the browser. `update` changes it, and `view` draws it.
pub struct App {
    pub screen: Screen,
    back: Vec<Screen>,
    forward: Vec<Screen>,
    /// `None` until the input is open.
    pub relation_list: Option<RelationList>,
    /// The bloat reports that are shown with the maps.
    pub diagnoses: HashMap<RelationLabel, WrappedText>,
    /// The relation whose bloat report was requested last.
    diagnosing: Option<RelationLabel>,
    /// The id of the newest `Load` request. Replies with another id are ignored.
    load_id: u64,
    /// How to show the next reply to that request. `None` if nothing is being loaded.
    pub loading: Option<Transition>,
    pub colouring: MapColouring,
    /// Whether the current page is read again every second.
    pub is_following: bool,
    pub has_seen_damage: bool,
    pub prompt: Option<Prompt>,
    /// Text for the footer, which is shown until the next key.
    pub message: Option<String>,
    /// The clickable areas of the frame that was drawn last.
    pub click_targets: Vec<(Rect, ClickTarget)>,
    /// Requests that have not been handed to the workers yet.
    pub requests: Vec<WorkerRequest>,
    /// Set when the browser must exit, with the error if the input could not be opened.
    pub outcome: Option<Result<(), JobError>>,
}

impl App {
    /// Starts with a placeholder screen, and a request to open the input.
    pub fn new() -> Self {
        let content = ScreenContent::Listing(Listing::with_intro("Reading the catalogs…"));
        Self {
            screen: Screen { place: Place::Cluster(None), content, is_stale: false },
            back: Vec::new(),
            forward: Vec::new(),
            relation_list: None,
            diagnoses: HashMap::new(),
            diagnosing: None,
            load_id: 0,
            loading: None,
            colouring: MapColouring::default(),
            is_following: false,
            has_seen_damage: false,
            prompt: None,
            message: None,
            click_targets: Vec::new(),
            requests: vec![WorkerRequest::Open],
            outcome: None,
        }
    }

    /// Whether a key has asked for another screen that has not arrived yet.
    pub fn is_between_screens(&self) -> bool {
        self.loading.is_some_and(|transition| transition != Transition::Refresh)
    }

    /// Whether the Forward key has a screen to return to.
    pub fn has_forward(&self) -> bool {
        !self.forward.is_empty()
    }

    /// Whether the Back key has a screen to go to, or a load to cancel.
    pub fn has_back(&self) -> bool {
        !self.back.is_empty() || self.screen.place.parent().is_some() || self.is_between_screens()
    }

    /// Goes to `place`. The overview, the actions and the help are shown at once, and a worker loads the rest.
    pub fn go(&mut self, place: Place, transition: Transition) {
        self.cancel_load();
        let content = match &place {
            Place::Cluster(_) if transition == Transition::Refresh => return,
            Place::Cluster(database) => ScreenContent::Overview(Overview::new(database.clone())),
            Place::Actions => {
                let answer = self.relation_list.as_ref().and_then(|list| list.answer.as_ref());
                ScreenContent::Listing(actions::listing(answer))
            }
            Place::Help => ScreenContent::Listing(help::listing()),
            _ => return self.load(place, transition, false),
        };
        self.show(place, content, transition);
    }

    fn load(&mut self, place: Place, transition: Transition, reopens: bool) {
        self.load_id += 1;
        self.loading = Some(transition);
        self.requests.push(WorkerRequest::Load { load_id: self.load_id, place, reopens });
    }

    /// Cancels the load in progress. If it was filling in the current screen, that screen is loaded
    /// again when it is next shown.
    fn cancel_load(&mut self) {
        if let Some(transition) = self.loading.take() {
            self.screen.is_stale |= transition == Transition::Refresh;
            self.load_id += 1;
            self.requests.push(WorkerRequest::CancelLoad);
        }
    }

    /// Cancels the load of another screen if there is one. Otherwise returns to the previous
    /// screen, or goes to the parent place if no previous screen is kept.
    pub fn go_back(&mut self) {
        if self.is_between_screens() {
            self.cancel_load();
            return self.request_missing();
        }
        self.cancel_load();
        match (self.back.pop(), self.screen.place.parent()) {
            (Some(screen), _) => {
                self.forward.push(mem::replace(&mut self.screen, screen));
                self.request_missing();
            }
            (None, Some(parent)) => self.go(parent, Transition::ToParent),
            (None, None) => {}
        }
    }

    /// Returns to the screen that Back last left, if there is one.
    pub fn go_forward(&mut self) {
        if let Some(screen) = self.forward.pop() {
            self.cancel_load();
            self.back.push(mem::replace(&mut self.screen, screen));
            self.request_missing();
        }
    }

    fn show(&mut self, place: Place, mut content: ScreenContent, transition: Transition) {
        if transition == Transition::Refresh {
            content.inherit(&self.screen.content);
        }
        let old = mem::replace(&mut self.screen, Screen { place, content, is_stale: false });
        match transition {
            Transition::Push => {
                self.forward.clear();
                self.back.push(old);
                self.back.drain(..self.back.len().saturating_sub(MAX_STEPS_BACK));
            }
            Transition::ToParent => self.forward.push(old),
            Transition::Replace | Transition::Refresh => {}
        }
        self.request_missing();
    }

    fn is_at_placeholder(&self) -> bool {
        matches!(
            (&self.screen.place, &self.screen.content),
            (Place::Cluster(_), ScreenContent::Listing(_))
        )
    }

    /// Requests what the current screen lacks: fresh content if it is stale, and a map's diagnosis.
    fn request_missing(&mut self) {
        if self.is_at_placeholder() && self.relation_list.is_some() && self.loading.is_none() {
            return self.go(Place::Cluster(None), Transition::Replace);
        }
        self.is_following &= matches!(self.screen.place, Place::Page { .. });
        if mem::take(&mut self.screen.is_stale) {
            self.go(self.screen.place.clone(), Transition::Refresh);
        }
        if let Place::Map { rel, fork: Fork::Main, .. } = &self.screen.place
            && !self.diagnoses.contains_key(rel)
            && self.diagnosing.replace(rel.clone()).as_ref() != Some(rel)
        {
            self.requests.push(WorkerRequest::Diagnose(rel.clone()));
        }
        self.arrange();
    }

    /// Sorts and filters the overview again, if it is the current screen and something has changed.
    pub fn arrange(&mut self) {
        if let (ScreenContent::Overview(overview), Some(relation_list)) =
            (&mut self.screen.content, &self.relation_list)
        {
            overview.arrange(relation_list);
        }
    }

    /// Reads the page again in follow mode. Call it once a second.
    pub fn tick(&mut self) {
        if self.is_following && self.loading.is_none() {
            self.load(self.screen.place.clone(), Transition::Refresh, true);
        }
    }

    /// Applies a worker's reply to the state.
    pub fn receive(&mut self, reply: WorkerReply) {
        match reply {
            WorkerReply::Opened(Ok((relation_list, start))) => self.open(*relation_list, start),
            WorkerReply::Opened(Err(error)) if self.relation_list.is_none() => {
                self.outcome = Some(Err(error))
            }
            WorkerReply::Opened(Err(error)) => self.message = Some(error.to_string()),
            WorkerReply::Loaded(load_id, ..) | WorkerReply::LoadEnded(load_id, _)
                if load_id != self.load_id => {}
            WorkerReply::Loaded(_, place, content) => {
                let transition =
                    self.loading.replace(Transition::Refresh).unwrap_or(Transition::Refresh);
                self.show(place, *content, transition);
            }
            WorkerReply::LoadEnded(_, outcome) => {
                self.loading = None;
                if let Err(message) = outcome {
                    (self.message, self.is_following) = (Some(message), false);
                }
                if self.is_at_placeholder() {
                    self.request_missing();
                }
            }
            WorkerReply::Measured(measured) => {
                self.relation_list.get_or_insert_default().add_bloat(measured);
                self.arrange();
            }
            WorkerReply::Advised(answer) => {
                self.relation_list.get_or_insert_default().answer = Some(answer);
                if matches!(self.screen.place, Place::Actions) && self.loading.is_none() {
                    self.go(Place::Actions, Transition::Refresh);
                }
            }
            WorkerReply::Diagnosed(rel, report) => drop(self.diagnoses.insert(rel, report)),
            WorkerReply::SawDamage => self.has_seen_damage = true,
            WorkerReply::Message(message) => self.message = Some(message),
        }
    }

    /// Takes a newly opened input. The first time, it goes to `start`. After a reload, it marks
    /// every screen as stale.
    fn open(&mut self, mut relation_list: RelationList, start: Option<Place>) {
        let old = self.relation_list.take();
        relation_list.revision = old.as_ref().map_or(0, |old| old.revision + 1);
        self.relation_list = Some(relation_list);
        self.requests.push(WorkerRequest::MeasureAll);
        if old.is_none() {
            // The placeholder stays until `start` is loaded. On the overview, a key that was typed
            // for `start` would act on another relation.
            return self.go(start.unwrap_or(Place::Cluster(None)), Transition::Replace);
        }
        (self.diagnosing, self.has_seen_damage) = (None, false);
        self.diagnoses.clear();
        let screens = self.back.iter_mut().chain(&mut self.forward).chain([&mut self.screen]);
        screens.for_each(|screen| screen.is_stale = true);
        self.request_missing();
    }
}
