//! Switches the terminal to full-screen mode, and restores it however the program ends.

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

/// From now on, SIGHUP, SIGINT and SIGTERM call `stop` instead of ending the process.
pub fn on_signal(stop: impl Fn() + Send + 'static) -> io::Result<()> {
    // Boxed, so that the code to start the thread is compiled once.
    spawn_signal_thread(Box::new(stop))
}

fn spawn_signal_thread(stop: Box<dyn Fn() + Send>) -> io::Result<()> {
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    thread::spawn(move || signals.forever().for_each(|_| stop()));
    Ok(())
}

/// Runs `work` with the terminal in full-screen mode. Meanwhile another thread calls `on_input`
/// with each key and click, and with `None` if the terminal is closed.
pub fn with_full_screen(
    on_input: Box<dyn Fn(Option<Event>) + Send>,
    work: &mut dyn FnMut(&mut DefaultTerminal) -> io::Result<()>,
) -> io::Result<()> {
    // Under NO_COLOR, crossterm would also drop bold and reverse. So it is told to keep colours, and
    // the view removes them itself.
    style::force_color_output(true);
    // ratatui's own panic hook restores everything but the mouse and the cursor.
    let hook = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        restore_mouse_and_cursor().ok();
        hook(panic);
    }));
    let outcome = ratatui::try_init().and_then(|mut terminal| {
        execute!(stdout(), EnableMouseCapture)?;
        thread::spawn(move || {
            while let Ok(input) = event::read() {
                on_input(Some(input));
            }
            on_input(None);
        });
        work(&mut terminal)
    });
    let restored = restore_mouse_and_cursor().and(ratatui::try_restore());
    outcome.and(restored)
}

fn restore_mouse_and_cursor() -> io::Result<()> {
    execute!(stdout(), DisableMouseCapture, Show)
}

#[cfg(test)]
mod tests {
    use std::env;

    use super::*;
    use crate::base::test_support::terminal::Terminal;

    /// No input makes the browser panic, so the test runs itself again as a program that does.
    #[test]
    fn a_panic_restores_the_terminal_and_can_be_read() {
        if let Ok(place) = env::var("PANICS_IN") {
            let fail = || panic!("on purpose");
            let outcome = with_full_screen(Box::new(drop), &mut |terminal| {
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
