//! The terminal browser. Keys change the [`App`], which asks the [`Workers`] for screens and never
//! waits for them; `view` draws what there is.

mod app;
pub mod dashboard;
mod glossary;
mod help;
mod keymap;
mod load;
mod place;
mod prompt;
mod screen;
mod terminal;
#[cfg(test)]
mod tests;
mod update;
mod view;
mod worker;

use std::{
    collections::VecDeque,
    io, panic,
    sync::mpsc::{self, Receiver, Sender},
    time::{Duration, Instant},
};

pub use load::Origin;
use ratatui::{
    Frame,
    crossterm::event::{self, KeyEventKind},
};
pub use terminal::on_signal;

use self::{
    app::App,
    worker::{Reply, Workers},
};
use crate::datadir::JobError;

/// How often progress is drawn, and a followed page is read.
const FRAME: Duration = Duration::from_millis(100);
const TICK: Duration = Duration::from_secs(1);

/// Most screens take less. Waiting that long for one has keys that were typed ahead act on it.
const GRACE: Duration = Duration::from_millis(30);

enum Event {
    Input(event::Event),
    Reply(Reply),
    JobEnded,
    /// By a signal, or because the terminal is gone.
    Stopped,
    Panicked,
}

struct Browser {
    app: App,
    workers: Workers,
    events: Receiver<Event>,
    typed_ahead: VecDeque<event::Event>,
    has_colour: bool,
}

/// The outer error is the terminal's.
pub fn run(origin: Origin, has_colour: bool) -> io::Result<Result<(), JobError>> {
    let (mut browser, events) = Browser::new(origin, has_colour);
    let signalled = events.clone();
    on_signal(move || drop(signalled.send(Event::Stopped)))?;
    let take =
        move |input: Option<_>| drop(events.send(input.map_or(Event::Stopped, Event::Input)));
    terminal::with(take, |terminal| {
        let mut ticked = Instant::now();
        loop {
            terminal.draw(|frame| browser.draw(frame))?;
            browser.step(if browser.workers.activity().is_some() { FRAME } else { TICK });
            if ticked.elapsed() >= TICK {
                ticked = Instant::now();
                browser.app.tick();
                browser.dispatch();
            }
            if let Some(outcome) = browser.app.outcome.take() {
                return Ok(outcome);
            }
        }
    })
}

impl Browser {
    fn new(origin: Origin, has_colour: bool) -> (Self, Sender<Event>) {
        let (sender, events) = mpsc::channel();
        let (app, workers) = (App::new(), Workers::new(origin, sender.clone()));
        let mut browser = Self { app, workers, events, typed_ahead: VecDeque::new(), has_colour };
        browser.dispatch();
        (browser, sender)
    }

    fn draw(&mut self, frame: &mut Frame) {
        view::draw(frame, &mut self.app, self.workers.activity(), self.has_colour);
    }

    fn dispatch(&mut self) {
        self.app.requests.drain(..).for_each(|request| self.workers.start(request));
    }

    /// Takes in all that has happened, after waiting for something to.
    fn step(&mut self, patience: Duration) {
        let patience = if self.typed_ahead.is_empty() { patience } else { Duration::ZERO };
        let mut next = self.events.recv_timeout(patience).ok();
        while let Some(event) = next {
            self.take(event);
            next = self.events.try_recv().ok();
        }
        let started = Instant::now();
        while started.elapsed() < GRACE
            && let Some(input) = self.typed_ahead.pop_front()
        {
            let was_waiting = self.app.is_between_screens();
            match input {
                event::Event::Key(key) if key.kind != KeyEventKind::Release => self.app.press(key),
                event::Event::Mouse(mouse) => self.app.point(mouse),
                _ => {}
            }
            self.dispatch();
            let asked = Instant::now();
            while self.app.is_between_screens()
                && !was_waiting
                && let Ok(event) = self.events.recv_timeout(GRACE.saturating_sub(asked.elapsed()))
            {
                self.take(event);
            }
        }
    }

    fn take(&mut self, event: Event) {
        match event {
            Event::Input(input) => self.typed_ahead.push_back(input),
            Event::Reply(reply) => self.app.receive(reply),
            Event::JobEnded => {}
            Event::Stopped => self.app.outcome = Some(Ok(())),
            // The worker has printed why.
            Event::Panicked => panic::resume_unwind(Box::new("a worker panicked")),
        }
        self.dispatch();
    }
}
