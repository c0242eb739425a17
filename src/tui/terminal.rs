//! Taking the terminal over, and giving it back however the program ends.

use std::{
    io::{self, stdout},
    panic, thread,
};

use ratatui::{
    DefaultTerminal,
    crossterm::{
        cursor::Show,
        event::{self, DisableMouseCapture, EnableMouseCapture, Event},
        execute, style,
    },
};
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGTERM},
    iterator::Signals,
};

/// From now on, a signal that would end the process calls `stop` instead.
pub fn on_signal(stop: impl Fn() + Send + 'static) -> io::Result<()> {
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    thread::spawn(move || signals.forever().for_each(|_| stop()));
    Ok(())
}

/// `take` is given keys and clicks meanwhile, and `None` if the terminal goes away.
pub fn with<T>(
    take: impl Fn(Option<Event>) + Send + 'static,
    work: impl FnOnce(&mut DefaultTerminal) -> io::Result<T>,
) -> io::Result<T> {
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
            while let Ok(input) = event::read() {
                take(Some(input));
            }
            take(None);
        });
        work(&mut terminal)
    });
    let restored = release().and(ratatui::try_restore());
    outcome.and_then(|outcome| restored.map(|()| outcome))
}

fn release() -> io::Result<()> {
    execute!(stdout(), DisableMouseCapture, Show)
}

#[cfg(test)]
#[path = "../../tests/support/terminal.rs"]
#[allow(dead_code, reason = "it is shared with the integration tests")]
mod pseudo;

#[cfg(test)]
mod tests {
    use std::env;

    use super::{pseudo::Terminal, *};

    /// No input makes the browser panic, so the test runs itself again as a program that does.
    #[test]
    fn a_panic_restores_the_terminal_and_can_be_read() {
        if let Ok(place) = env::var("PANICS_IN") {
            let fail = || panic!("on purpose");
            let outcome: io::Result<()> = with(drop, |terminal| {
                terminal.draw(|frame| frame.render_widget("drawn", frame.area()))?;
                if place == "worker" {
                    panic::resume_unwind(thread::spawn(fail).join().unwrap_err())
                } else {
                    fail()
                }
            });
            unreachable!("{outcome:?}");
        }
        let program = env::current_exe().unwrap();
        for place in ["main", "worker"] {
            let words = [program.as_os_str(), "a_panic_restores".as_ref(), "--nocapture".as_ref()];
            let mut terminal = Terminal::start(&words, &[("PANICS_IN", place)]);
            assert_eq!(terminal.ends(), 101);
            assert!(String::from_utf8_lossy(&terminal.shows("on purpose").raw).contains("drawn"));
        }
    }
}
