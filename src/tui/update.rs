//! What each key and click does to the [`App`].

use ratatui::{
    crossterm::event::{KeyCode, KeyEvent, MouseButton, MouseEvent, MouseEventKind},
    layout::Position,
};

use super::{
    app::{App, ClickTarget, Transition},
    keymap::{self, Action, Motion},
    message::{JsonToSave, WorkerRequest},
    place::{Place, RecordStep, RelationLabel, WalAnchor},
    prompt::{Prompt, PromptState, Question},
    screen::{Navigation, Pane, ScreenContent},
};
use crate::{
    base::types::{Fork, UndoPtr, Xid},
    cluster::Engine,
};

/// What an action does on the current screen. The footer lists the actions that have an effect.
enum Effect {
    Go(Place, Transition),
    /// Opens a prompt with this initial text.
    Ask(Question, String),
    Change(fn(&mut App)),
}

impl App {
    /// Handles a key. While a prompt is open, most keys edit its text.
    pub fn press(&mut self, key: KeyEvent) {
        self.message = None;
        let action = keymap::action(key);
        let is_letter = matches!(key.code, KeyCode::Char(_)) && key.modifiers.is_empty();
        match (&mut self.prompt, action) {
            (None, action) => action.into_iter().for_each(|action| self.act(action)),
            (Some(_), Some(Action::Quit)) if !is_letter => self.act(Action::Quit),
            (Some(Prompt { question: Question::Filter, .. }), Some(Action::Move(motion)))
                if matches!(key.code, KeyCode::Up | KeyCode::Down) =>
            {
                self.shift(motion)
            }
            (Some(prompt), _) => {
                let (answer, question) = (prompt.press(key), prompt.question);
                let text = prompt.text.trim().to_owned();
                self.prompt.take_if(|_| !matches!(answer, PromptState::Typing));
                match (answer, question) {
                    (PromptState::Cancelled, Question::Filter) => self.set_filter(""),
                    (PromptState::Typing, Question::Filter) => self.set_filter(&text),
                    (PromptState::Entered, _) => self.answer(question, text),
                    _ => {}
                }
            }
        }
    }

    /// Handles the mouse: a left click selects or opens, a right click goes back, and the wheel
    /// scrolls the pane under the pointer.
    pub fn use_mouse(&mut self, mouse: MouseEvent) {
        let position = Position::new(mouse.column, mouse.row);
        let target = self
            .click_targets
            .iter()
            .rfind(|(area, _)| area.contains(position))
            .map(|target| target.1);
        let motion = match (mouse.kind, target) {
            (MouseEventKind::ScrollUp, _) => Motion::Up,
            (MouseEventKind::ScrollDown, _) => Motion::Down,
            (MouseEventKind::Down(MouseButton::Right), _) => {
                return self.click(ClickTarget::Key(Action::Back));
            }
            (MouseEventKind::Down(MouseButton::Left), Some(target)) => return self.click(target),
            _ => return,
        };
        match (&mut self.screen.content, target) {
            (ScreenContent::Map(map), Some(ClickTarget::InPane(pane, _))) => map.focus = pane,
            (ScreenContent::Decoded(decoded), Some(ClickTarget::InPane(pane, _))) => {
                decoded.focus = pane
            }
            _ => {}
        }
        self.shift(motion);
    }

    /// Selects what was clicked, or opens it if it was already selected.
    fn click(&mut self, target: ClickTarget) {
        (self.message, self.prompt) = (None, None);
        // This click may change the screen, so ignore further clicks until it is drawn again.
        self.click_targets.clear();
        let (pane, nth) = match target {
            ClickTarget::Key(action) => return self.act(action),
            ClickTarget::InPane(pane, nth) => (pane, nth),
        };
        let replace = |at: &mut usize| std::mem::replace(at, nth) == nth;
        let was_selected = match &mut self.screen.content {
            ScreenContent::Overview(overview) => replace(&mut overview.cursor.at),
            ScreenContent::Listing(listing) => replace(&mut listing.cursor.at),
            ScreenContent::Map(map) => {
                map.focus = pane;
                pane == Pane::Main && nth < map.cells.len() && replace(&mut map.at)
            }
            ScreenContent::Decoded(decoded) => {
                let before = (decoded.focus, decoded.item.at, decoded.entry.at);
                decoded.select(pane, nth);
                pane != Pane::Hex && before == (pane, decoded.item.at, decoded.entry.at)
            }
        };
        if was_selected {
            self.act(Action::Open);
        }
    }

    /// Whether `action` does anything on the current screen.
    pub fn offers(&self, action: Action) -> bool {
        self.effect(action).is_some()
    }

    fn act(&mut self, action: Action) {
        match (action, self.effect(action)) {
            (Action::Move(motion), _) => self.shift(motion),
            (_, Some(Effect::Go(place, transition))) => self.go(place, transition),
            (_, Some(Effect::Ask(question, text))) => self.prompt = Some(Prompt { question, text }),
            (_, Some(Effect::Change(change))) => change(self),
            (_, None) => {}
        }
        self.arrange();
    }

    fn shift(&mut self, motion: Motion) {
        let step = match (&mut self.screen.content, motion) {
            (ScreenContent::Overview(_), Motion::Left) => Some(Navigation::Back),
            (ScreenContent::Overview(_), Motion::Right) => Some(Navigation::Open),
            (ScreenContent::Overview(overview), _) => {
                return overview.cursor.shift(motion, overview.rows.len());
            }
            (ScreenContent::Map(map), _) => return map.shift(motion),
            (ScreenContent::Listing(listing), _) => listing.shift(motion),
            (ScreenContent::Decoded(decoded), _) => decoded.shift(motion),
        };
        match step {
            Some(Navigation::Open) => self.act(Action::Open),
            Some(Navigation::Back) => self.act(Action::Back),
            Some(Navigation::Replace(place)) => self.go(place, Transition::Replace),
            None => {}
        }
    }

    /// `None` if `action` does not apply to the current screen.
    fn effect(&self, action: Action) -> Option<Effect> {
        let (place, content) = (&self.screen.place, &self.screen.content);
        let relation_list = match (action, &self.relation_list) {
            (Action::Quit, _) => return Some(Effect::Change(|app| app.outcome = Some(Ok(())))),
            (_, relation_list) => relation_list.as_ref()?,
        };
        let push = |place| Effect::Go(place, Transition::Push);
        let replace = |place| Effect::Go(place, Transition::Replace);
        let change = |applies: bool, change| applies.then_some(Effect::Change(change));
        let ask = |question, text: &str| Some(Effect::Ask(question, text.into()));
        let is_wal = matches!(place, Place::Wal { .. } | Place::WalRecord(_));
        match (action, content) {
            (Action::Help, _) if matches!(place, Place::Help) => change(true, Self::go_back),
            (Action::Help, _) => Some(push(Place::Help)),
            (Action::Back, _) if !self.filter().is_empty() => {
                change(true, |app| app.set_filter(""))
            }
            (Action::Back, _) => change(self.has_back(), Self::go_back),
            (Action::Filter, _) if let Place::Wal { filter, .. } = place => {
                ask(Question::WalFilter, filter)
            }
            (Action::Filter, ScreenContent::Overview(_) | ScreenContent::Listing(_)) => {
                ask(Question::Filter, self.filter())
            }
            _ if matches!(place, Place::Help) => None,
            (Action::Forward, _) => change(self.has_forward(), Self::go_forward),

            (Action::Open, ScreenContent::Decoded(decoded)) if decoded.target().is_none() => {
                change(decoded.focus == Pane::Main, |app| app.turn_focus(1))
            }
            (Action::Open, _) => self.target().map(push),
            (Action::NextPane, ScreenContent::Map(_) | ScreenContent::Decoded(_)) => {
                change(true, |app| app.turn_focus(1))
            }
            (Action::PreviousPane, ScreenContent::Map(_) | ScreenContent::Decoded(_)) => {
                change(true, |app| app.turn_focus(2))
            }
            (Action::Next, ScreenContent::Map(map)) => map.neighbours().next.map(replace),
            (Action::Next, ScreenContent::Decoded(decoded)) => {
                decoded.neighbours.next.clone().map(replace)
            }
            (Action::Next, ScreenContent::Listing(list)) => {
                list.neighbours.next.clone().map(replace)
            }
            (Action::Previous, ScreenContent::Map(map)) => map.neighbours().previous.map(replace),
            (Action::Previous, ScreenContent::Decoded(decoded)) => {
                decoded.neighbours.previous.clone().map(replace)
            }
            (Action::Previous, ScreenContent::Listing(list)) => {
                list.neighbours.previous.clone().map(replace)
            }

            (Action::Sort, ScreenContent::Overview(_)) => change(true, |app| {
                if let ScreenContent::Overview(overview) = &mut app.screen.content {
                    overview.next_sort();
                }
            }),
            (Action::ToggleSystem, ScreenContent::Overview(_)) => {
                change(relation_list.has_cluster, |app| {
                    if let ScreenContent::Overview(overview) = &mut app.screen.content {
                        overview.toggle_system();
                    }
                })
            }
            (Action::Colour, ScreenContent::Map(_)) => {
                change(true, |app| app.colouring = app.colouring.next())
            }
            (Action::ZoomIn, ScreenContent::Map(map)) => map.zoomed_in().map(replace),
            (Action::ZoomOut, ScreenContent::Map(map)) => map.zoomed_out().map(replace),
            (Action::OtherVersion, ScreenContent::Decoded(decoded)) => {
                decoded.neighbours.other_version.clone().map(replace)
            }
            (Action::History, ScreenContent::Decoded(decoded)) => {
                decoded.selected_item()?.history.clone().map(push)
            }

            (Action::Structure, _)
                if !matches!(place, Place::Tree { .. } | Place::Buckets { .. }) =>
            {
                let (rel, _) = self.current_rel()?;
                match relation_list.find(&rel)?.engine? {
                    Engine::Btree => Some(push(Place::Tree { rel, path: Vec::new(), at: None })),
                    Engine::Hash => Some(push(Place::Buckets { rel, first: 0 })),
                    _ => None,
                }
            }
            (Action::Related, _) if !matches!(place, Place::Related(_)) => {
                Some(push(Place::Related(self.current_rel()?.0)))
            }
            (Action::Check, _) if !matches!(place, Place::Findings(_)) => {
                Some(push(Place::Findings(place.rel().map(|(rel, _)| rel.clone()))))
            }
            (Action::Advise, ScreenContent::Overview(_)) if relation_list.has_cluster => {
                Some(push(Place::Actions))
            }
            (Action::Timeline, _) if relation_list.has_cluster && !is_timeline(place) => {
                let rel = place.rel().map(|(rel, _)| rel.clone());
                Some(push(Place::Timeline { rel, anchor: WalAnchor::END }))
            }
            (Action::Step, ScreenContent::Decoded(decoded)) if matches!(place, Place::Step(_)) => {
                decoded.neighbours.other_scope.clone().map(replace)
            }
            (Action::Step, _) if relation_list.has_cluster => {
                let block = if let Place::Page { block, .. } = place { Some(*block) } else { None };
                let (rel, _) = self.current_rel().filter(|(_, fork)| *fork == Fork::Main)?;
                Some(push(Place::Step(RecordStep::last(rel, block))))
            }
            (Action::GoTo, _) => ask(Question::GoTo, ""),
            (Action::Find, _) if is_wal || is_timeline(place) || is_undo(place) => {
                ask(Question::FindXid, "")
            }
            (Action::Find, _) => self.current_rel().and(ask(Question::Find, "")),
            (Action::Wal, _) if relation_list.has_cluster && !is_wal => {
                Some(push(Place::wal(match place {
                    Place::Page { rel, fork: Fork::Main, block, .. } => {
                        format!("rel={} block={block}", rel.0)
                    }
                    Place::Step(RecordStep { rel, block, .. }) => {
                        format!("rel={} block={block}", rel.0)
                    }
                    _ => place.rel().map(|(rel, _)| format!("rel={}", rel.0)).unwrap_or_default(),
                })))
            }
            (Action::Undo, _) if relation_list.has_undo && !is_undo(place) => {
                Some(push(Place::UndoLogs))
            }
            (Action::Save, _) => self.selected_json().and(ask(Question::Save, "selection.json")),
            (Action::Reload, _) => {
                change(relation_list.can_change, |app| app.requests.push(WorkerRequest::Open))
            }
            (Action::Follow, _) if matches!(place, Place::Page { .. }) => {
                change(relation_list.can_change, |app| app.is_following ^= true)
            }
            (Action::Top, _) => place.parent().map(|_| push(Place::Cluster(None))),
            _ => None,
        }
    }

    /// The place that Enter opens, if the selection points at one.
    pub fn target(&self) -> Option<Place> {
        match &self.screen.content {
            ScreenContent::Overview(overview) => overview.target(self.relation_list.as_ref()?),
            ScreenContent::Listing(listing) => listing.selected()?.target.clone(),
            ScreenContent::Map(map) => map.target(),
            ScreenContent::Decoded(decoded) => decoded.target().cloned(),
        }
    }

    /// The relation of the current screen, or the relation that is selected in the overview.
    fn current_rel(&self) -> Option<(RelationLabel, Fork)> {
        let selected =
            matches!(self.screen.content, ScreenContent::Overview(_)).then(|| self.target());
        let selected = selected.flatten();
        selected.as_ref().unwrap_or(&self.screen.place).rel().map(|(rel, fork)| (rel.clone(), fork))
    }

    /// What the Save key saves. For a row without JSON of its own, that is the place it points at.
    fn selected_json(&self) -> Option<JsonToSave> {
        let json = match &self.screen.content {
            ScreenContent::Map(map) => return Some(JsonToSave::Bloat(map.rel.clone())),
            ScreenContent::Overview(_) => None,
            ScreenContent::Listing(listing) => listing.selected()?.json.as_ref(),
            ScreenContent::Decoded(decoded) => Some(decoded.selected_json()),
        };
        json.cloned().map(JsonToSave::Text).or_else(|| match self.target()? {
            Place::Map { rel, .. } => Some(JsonToSave::Bloat(rel)),
            Place::Page { rel, fork, block, mark } => {
                Some(JsonToSave::Page(rel, fork, block, mark))
            }
            _ => None,
        })
    }

    /// Moves the focus `steps` panes on. A map has two panes, so any step switches between them.
    fn turn_focus(&mut self, steps: usize) {
        match &mut self.screen.content {
            ScreenContent::Decoded(decoded) => decoded.turn_focus(steps),
            ScreenContent::Map(map) if map.focus == Pane::Main => map.focus = Pane::Report,
            ScreenContent::Map(map) => map.focus = Pane::Main,
            _ => {}
        }
    }

    /// The text that the current list is filtered by. Empty if there is no filter.
    pub fn filter(&self) -> &str {
        match &self.screen.content {
            ScreenContent::Overview(overview) => &overview.filter,
            ScreenContent::Listing(listing) => &listing.filter,
            _ => "",
        }
    }

    fn set_filter(&mut self, filter: &str) {
        match &mut self.screen.content {
            ScreenContent::Overview(overview) => overview.set_filter(filter),
            ScreenContent::Listing(listing) => listing.set_filter(filter),
            _ => {}
        }
        self.arrange();
    }

    /// Acts on the text that was entered at a prompt.
    fn answer(&mut self, question: Question, text: String) {
        let rel = self.current_rel();
        let place = match question {
            Question::WalFilter => return self.go(Place::wal(text), Transition::Replace),
            _ if text.is_empty() => return,
            Question::Filter => return,
            Question::Save => {
                let request =
                    self.selected_json().map(|saved| WorkerRequest::Save(saved, text.into()));
                return self.requests.extend(request);
            }
            Question::GoTo => Place::parse(&text, rel.as_ref().map(|(rel, fork)| (rel, *fork))),
            Question::Find => rel
                .map(|(rel, _)| Place::Search { rel, text, from: 0 })
                .ok_or("Open or select a relation first, and then search in it."),
            Question::FindXid => match text.parse() {
                Err(_) => Err("That is not a transaction ID. Type a number, such as 743."),
                Ok(xid) if is_undo(&self.screen.place) => {
                    Ok(Place::UndoRecords { log: None, xid: Some(Xid(xid)), from: UndoPtr(0) })
                }
                Ok(xid) if is_timeline(&self.screen.place) => {
                    Ok(Place::Changes { rel: None, xid: Xid(xid), first: 0 })
                }
                Ok(xid) => Ok(Place::wal(format!("xid={xid}"))),
            },
        };
        match place {
            Ok(place) => self.go(place, Transition::Push),
            Err(message) => self.message = Some(message.into()),
        }
    }
}

fn is_undo(place: &Place) -> bool {
    matches!(place, Place::UndoLogs) || matches!(place.parent(), Some(Place::UndoLogs))
}

fn is_timeline(place: &Place) -> bool {
    matches!(place, Place::Timeline { .. } | Place::Changes { .. })
}
