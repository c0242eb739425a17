//! Taking the terminal over, and giving it back however the browser ends.

use std::{
    io::{self, stdout},
    panic,
    sync::mpsc::Sender,
    thread,
};

use ratatui::{
    DefaultTerminal,
    crossterm::{
        cursor::Show,
        event::{self, DisableMouseCapture, EnableMouseCapture},
        execute, style,
    },
};
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGTERM},
    iterator::Signals,
};

use super::Event;

/// Keys, clicks and signals go to `events` meanwhile.
pub fn with<T>(
    events: Sender<Event>,
    work: impl FnOnce(&mut DefaultTerminal) -> io::Result<T>,
) -> io::Result<T> {
    let (mut signals, signalled) = (Signals::new([SIGHUP, SIGINT, SIGTERM])?, events.clone());
    thread::spawn(move || signals.forever().try_for_each(|_| signalled.send(Event::Stopped)).ok());

    // crossterm's own way with NO_COLOR also drops bold and reverse, so the view leaves colour out.
    style::force_color_output(true);
    // ratatui's hook restores the rest.
    let hook = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        release().ok();
        hook(panic);
    }));
    let outcome = ratatui::try_init().and_then(|mut terminal| {
        execute!(stdout(), EnableMouseCapture)?;
        thread::spawn(move || {
            while event::read().is_ok_and(|input| events.send(Event::Input(input)).is_ok()) {}
            events.send(Event::Stopped).ok();
        });
        work(&mut terminal)
    });
    let restored = release().and(ratatui::try_restore());
    outcome.and_then(|outcome| restored.map(|()| outcome))
}

fn release() -> io::Result<()> {
    execute!(stdout(), DisableMouseCapture, Show)
}
