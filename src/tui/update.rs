//! What keys and clicks do.

use ratatui::{
    crossterm::event::{KeyCode, KeyEvent, MouseButton, MouseEvent, MouseEventKind},
    layout::Position,
};

use super::{
    app::{App, Arrival, Spot},
    keymap::{self, Action, Motion},
    place::{Place, Rel},
    prompt::{Answer, Prompt, Question},
    screen::{Content, Pane, Step},
    worker::{Request, Saved},
};
use crate::{
    base::types::{Fork, UndoPtr, Xid},
    cluster::Engine,
};

/// What an action comes to on the screen at hand. The footer lists those that come to something.
enum Effect {
    Go(Place, Arrival),
    Ask(Question, String),
    Change(fn(&mut App)),
}

impl App {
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
                self.prompt.take_if(|_| !matches!(answer, Answer::Typing));
                match (answer, question) {
                    (Answer::Withdrawn, Question::Filter) => self.set_filter(""),
                    (Answer::Typing, Question::Filter) => self.set_filter(&text),
                    (Answer::Given, _) => self.answer(question, text),
                    _ => {}
                }
            }
        }
    }

    pub fn point(&mut self, mouse: MouseEvent) {
        let position = Position::new(mouse.column, mouse.row);
        let spot = self.spots.iter().rfind(|(area, _)| area.contains(position)).map(|spot| spot.1);
        let motion = match (mouse.kind, spot) {
            (MouseEventKind::ScrollUp, _) => Motion::Up,
            (MouseEventKind::ScrollDown, _) => Motion::Down,
            (MouseEventKind::Down(MouseButton::Right), _) => {
                return self.click(Spot::Key(Action::Back));
            }
            (MouseEventKind::Down(MouseButton::Left), Some(spot)) => return self.click(spot),
            _ => return,
        };
        match (&mut self.screen.content, spot) {
            (Content::Map(map), Some(Spot::Within(pane, _))) => map.focus = pane,
            (Content::Sheet(sheet), Some(Spot::Within(pane, _))) => sheet.focus = pane,
            _ => {}
        }
        self.shift(motion);
    }

    fn click(&mut self, spot: Spot) {
        (self.message, self.prompt) = (None, None);
        // Until the next frame, the spots are those of a screen that may be gone.
        self.spots.clear();
        let (pane, nth) = match spot {
            Spot::Key(action) => return self.act(action),
            Spot::Within(pane, nth) => (pane, nth),
        };
        let replace = |at: &mut usize| std::mem::replace(at, nth) == nth;
        let was_selected = match &mut self.screen.content {
            Content::Overview(overview) => replace(&mut overview.cursor.at),
            Content::Listing(listing) => replace(&mut listing.cursor.at),
            Content::Map(map) => {
                map.focus = pane;
                pane == Pane::Main && nth < map.cells.len() && replace(&mut map.at)
            }
            Content::Sheet(sheet) => {
                let before = (sheet.focus, sheet.item.at, sheet.entry.at);
                sheet.select(pane, nth);
                pane != Pane::Hex && before == (pane, sheet.item.at, sheet.entry.at)
            }
        };
        if was_selected {
            self.act(Action::Open);
        }
    }

    pub fn offers(&self, action: Action) -> bool {
        self.effect(action).is_some()
    }

    fn act(&mut self, action: Action) {
        match (action, self.effect(action)) {
            (Action::Move(motion), _) => self.shift(motion),
            (_, Some(Effect::Go(place, arrival))) => self.go(place, arrival),
            (_, Some(Effect::Ask(question, text))) => self.prompt = Some(Prompt { question, text }),
            (_, Some(Effect::Change(change))) => change(self),
            (_, None) => {}
        }
        self.arrange();
    }

    fn shift(&mut self, motion: Motion) {
        let step = match (&mut self.screen.content, motion) {
            (Content::Overview(_), Motion::Left) => Some(Step::Back),
            (Content::Overview(_), Motion::Right) => Some(Step::Open),
            (Content::Overview(overview), _) => {
                return overview.cursor.shift(motion, overview.subjects.len());
            }
            (Content::Map(map), _) => return map.shift(motion),
            (Content::Listing(listing), _) => listing.shift(motion),
            (Content::Sheet(sheet), _) => sheet.shift(motion),
        };
        match step {
            Some(Step::Open) => self.act(Action::Open),
            Some(Step::Back) => self.act(Action::Back),
            Some(Step::Turn(place)) => self.go(place, Arrival::Beside),
            None => {}
        }
    }

    fn effect(&self, action: Action) -> Option<Effect> {
        let (place, content) = (&self.screen.place, &self.screen.content);
        let census = match (action, &self.census) {
            (Action::Quit, _) => return Some(Effect::Change(|app| app.outcome = Some(Ok(())))),
            (_, census) => census.as_ref()?,
        };
        let deeper = |place| Effect::Go(place, Arrival::Deeper);
        let beside = |place| Effect::Go(place, Arrival::Beside);
        let change = |applies: bool, change| applies.then_some(Effect::Change(change));
        let ask = |question, text: &str| Some(Effect::Ask(question, text.into()));
        let is_wal = matches!(place, Place::Wal { .. } | Place::WalRecord(_));
        match (action, content) {
            (Action::Help, _) if matches!(place, Place::Help) => change(true, Self::go_back),
            (Action::Help, _) => Some(deeper(Place::Help)),
            (Action::Back, _) if !self.filter().is_empty() => {
                change(true, |app| app.set_filter(""))
            }
            (Action::Back, _) => change(self.has_back(), Self::go_back),
            (Action::Filter, _) if let Place::Wal { filter, .. } = place => {
                ask(Question::WalFilter, filter)
            }
            (Action::Filter, Content::Overview(_) | Content::Listing(_)) => {
                ask(Question::Filter, self.filter())
            }
            _ if matches!(place, Place::Help) => None,
            (Action::Forward, _) => change(self.has_forward(), Self::go_forward),

            (Action::Open, Content::Sheet(sheet)) if sheet.target().is_none() => {
                change(sheet.focus == Pane::Main, |app| app.turn_focus(1))
            }
            (Action::Open, _) => self.target().map(deeper),
            (Action::NextPane, Content::Map(_) | Content::Sheet(_)) => {
                change(true, |app| app.turn_focus(1))
            }
            (Action::PreviousPane, Content::Map(_) | Content::Sheet(_)) => {
                change(true, |app| app.turn_focus(2))
            }
            (Action::Next, Content::Map(map)) => map.neighbours().next.map(beside),
            (Action::Next, Content::Sheet(sheet)) => sheet.neighbours.next.clone().map(beside),
            (Action::Next, Content::Listing(list)) => list.neighbours.next.clone().map(beside),
            (Action::Previous, Content::Map(map)) => map.neighbours().previous.map(beside),
            (Action::Previous, Content::Sheet(sheet)) => {
                sheet.neighbours.previous.clone().map(beside)
            }
            (Action::Previous, Content::Listing(list)) => {
                list.neighbours.previous.clone().map(beside)
            }

            (Action::Sort, Content::Overview(_)) => change(true, |app| {
                if let Content::Overview(overview) = &mut app.screen.content {
                    overview.change(|overview| overview.next_sort());
                }
            }),
            (Action::System, Content::Overview(_)) => change(census.has_cluster, |app| {
                if let Content::Overview(overview) = &mut app.screen.content {
                    overview.change(|overview| overview.with_system ^= true);
                }
            }),
            (Action::Colour, Content::Map(_)) => change(true, |app| app.lens = app.lens.next()),
            (Action::ZoomIn, Content::Map(map)) => map.closer().map(beside),
            (Action::ZoomOut, Content::Map(map)) => map.farther().map(beside),
            (Action::History, Content::Sheet(sheet)) => {
                sheet.selected_item()?.history.clone().map(deeper)
            }

            (Action::Structure, _)
                if !matches!(place, Place::Tree { .. } | Place::Buckets { .. }) =>
            {
                let (rel, _) = self.rel_at_hand()?;
                match census.line(&rel)?.engine? {
                    Engine::Btree => Some(deeper(Place::Tree { rel, path: Vec::new(), at: None })),
                    Engine::Hash => Some(deeper(Place::Buckets { rel, first: 0 })),
                    _ => None,
                }
            }
            (Action::Family, _) if !matches!(place, Place::Family(_)) => {
                Some(deeper(Place::Family(self.rel_at_hand()?.0)))
            }
            (Action::Check, _) if !matches!(place, Place::Findings(_)) => {
                Some(deeper(Place::Findings(place.rel().map(|(rel, _)| rel.clone()))))
            }
            (Action::GoTo, _) => ask(Question::GoTo, ""),
            (Action::Find, _) if is_wal || is_undo(place) => ask(Question::FindXid, ""),
            (Action::Find, _) => self.rel_at_hand().and(ask(Question::Find, "")),
            (Action::Wal, _) if census.has_cluster && !is_wal => {
                Some(deeper(Place::wal(match place {
                    Place::Page { rel, fork: Fork::Main, block, .. } => {
                        format!("rel={} block={block}", rel.0)
                    }
                    _ => place.rel().map(|(rel, _)| format!("rel={}", rel.0)).unwrap_or_default(),
                })))
            }
            (Action::Undo, _) if census.has_undo && !is_undo(place) => {
                Some(deeper(Place::UndoLogs))
            }
            (Action::Save, _) => self.selected_json().and(ask(Question::Save, "selection.json")),
            (Action::Reload, _) => {
                change(census.can_change, |app| app.requests.push(Request::Open))
            }
            (Action::Follow, _) if matches!(place, Place::Page { .. }) => {
                change(census.can_change, |app| app.is_following ^= true)
            }
            (Action::Top, _) => place.parent().map(|_| deeper(Place::Cluster(None))),
            _ => None,
        }
    }

    /// Where Enter leads.
    pub fn target(&self) -> Option<Place> {
        match &self.screen.content {
            Content::Overview(overview) => overview.target(self.census.as_ref()?),
            Content::Listing(listing) => listing.selected()?.target.clone(),
            Content::Map(map) => map.target(),
            Content::Sheet(sheet) => sheet.target().cloned(),
        }
    }

    /// The one that is open, or selected in the overview.
    fn rel_at_hand(&self) -> Option<(Rel, Fork)> {
        let selected = matches!(self.screen.content, Content::Overview(_)).then(|| self.target());
        let selected = selected.flatten();
        selected.as_ref().unwrap_or(&self.screen.place).rel().map(|(rel, fork)| (rel.clone(), fork))
    }

    /// A row that has no record of its own stands for what it leads to.
    fn selected_json(&self) -> Option<Saved> {
        let json = match &self.screen.content {
            Content::Map(map) => return Some(Saved::Bloat(map.rel.clone())),
            Content::Overview(_) => None,
            Content::Listing(listing) => listing.selected()?.json.as_ref(),
            Content::Sheet(sheet) => Some(sheet.selected_json()),
        };
        json.cloned().map(Saved::Json).or_else(|| match self.target()? {
            Place::Map { rel, .. } => Some(Saved::Bloat(rel)),
            Place::Page { rel, fork, block, mark } => Some(Saved::Page(rel, fork, block, mark)),
            _ => None,
        })
    }

    fn turn_focus(&mut self, steps: usize) {
        match &mut self.screen.content {
            Content::Sheet(sheet) => sheet.turn_focus(steps),
            Content::Map(map) if map.focus == Pane::Main => map.focus = Pane::Report,
            Content::Map(map) => map.focus = Pane::Main,
            _ => {}
        }
    }

    pub fn filter(&self) -> &str {
        match &self.screen.content {
            Content::Overview(overview) => &overview.filter,
            Content::Listing(listing) => &listing.filter,
            _ => "",
        }
    }

    fn set_filter(&mut self, filter: &str) {
        match &mut self.screen.content {
            Content::Overview(overview) => {
                overview.change(|overview| overview.filter = filter.into())
            }
            Content::Listing(listing) => listing.set_filter(filter),
            _ => {}
        }
        self.arrange();
    }

    fn answer(&mut self, question: Question, text: String) {
        let rel = self.rel_at_hand();
        let place = match question {
            Question::WalFilter => return self.go(Place::wal(text), Arrival::Beside),
            _ if text.is_empty() => return,
            Question::Filter => return,
            Question::Save => {
                let request = self.selected_json().map(|saved| Request::Save(saved, text.into()));
                return self.requests.extend(request);
            }
            Question::GoTo => Place::parse(&text, rel.as_ref().map(|(rel, fork)| (rel, *fork))),
            Question::Find => rel
                .map(|(rel, _)| Place::Search { rel, text, from: 0 })
                .ok_or("Choose a relation first."),
            Question::FindXid => match text.parse() {
                Err(_) => Err("An xid is a number."),
                Ok(xid) if is_undo(&self.screen.place) => {
                    Ok(Place::UndoRecords { log: None, xid: Some(Xid(xid)), from: UndoPtr(0) })
                }
                Ok(xid) => Ok(Place::wal(format!("xid={xid}"))),
            },
        };
        match place {
            Ok(place) => self.go(place, Arrival::Deeper),
            Err(message) => self.message = Some(message.into()),
        }
    }
}

fn is_undo(place: &Place) -> bool {
    matches!(place, Place::UndoLogs) || matches!(place.parent(), Some(Place::UndoLogs))
}
