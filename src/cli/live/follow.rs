//! Running live work on a thread, and showing its events as they come.

use std::{
    io::{self, IsTerminal},
    panic,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use crate::{
    cli::{CliSession, session::StandardOutput},
    live::{self, LiveEvent, Stop},
    output::{
        json::{self, JsonRecord},
        trends::Trends,
    },
    tui::{self, dashboard},
};

/// How many events may wait for a slow reader before the work blocks.
const BACKLOG: usize = 4096;

/// A run or a watch. It is given the request to stop, and a function to call with each event.
pub type LiveJob =
    Box<dyn FnOnce(&Stop, &(dyn Fn(LiveEvent) + Sync)) -> Result<(), live::LiveError> + Send>;

/// How a run or a watch ended, and what it reported.
pub struct LiveOutcome {
    pub trends: Trends,
    /// `None` if the user asked twice to stop, and so did not wait for the end.
    pub outcome: Option<Result<(), live::LiveError>>,
    /// The first error in writing the output.
    pub shown: io::Result<()>,
}

/// Returns a request to stop that Ctrl-C raises from now on.
pub fn stop_on_signal() -> io::Result<Stop> {
    let stop = Stop::default();
    let raised = stop.clone();
    tui::on_signal(move || raised.raise()).map(|()| stop)
}

/// Whether events are shown on the full-screen dashboard, which needs a terminal and no `--json`.
pub fn has_dashboard(session: &CliSession) -> bool {
    !session.is_json() && io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// Runs `work` on a thread, and shows its events until it ends. `in_text` prints an event when
/// there is neither JSON nor a dashboard.
pub fn follow(
    session: &CliSession,
    title: &str,
    stop: &Stop,
    in_text: &mut dyn FnMut(&mut StandardOutput, &LiveEvent) -> io::Result<()>,
    work: LiveJob,
) -> LiveOutcome {
    let ((sender, events), own_stop) = (mpsc::sync_channel(BACKLOG), stop.clone());
    let worker = thread::spawn(move || work(&own_stop, &|event| drop(sender.send(event))));
    let (mut trends, mut shown) = (Trends::default(), Ok(()));
    if has_dashboard(session) {
        shown = dashboard::run(title, &events, &mut trends, stop, session.has_colour());
    }
    // Wait for the work to end even if the output has failed, because the work cleans up.
    while !stop.is_urgent() {
        if shown.is_err() && !stop.is_raised() {
            stop.raise();
        }
        let event = match events.recv_timeout(Duration::from_millis(100)) {
            Ok(event) => event,
            Err(RecvTimeoutError::Timeout) => continue,
            Err(RecvTimeoutError::Disconnected) => {
                let outcome = worker.join().unwrap_or_else(|panic| panic::resume_unwind(panic));
                return LiveOutcome { trends, outcome: Some(outcome), shown };
            }
        };
        shown = shown.and_then(|()| {
            session.print(|out| match &event {
                LiveEvent::Sample(sample) if session.is_json() => {
                    json::write(out, [JsonRecord::Sample(sample)])
                }
                LiveEvent::Result(result) if session.is_json() => {
                    json::write(out, [JsonRecord::Result(result)])
                }
                _ if session.is_json() => Ok(()),
                event => in_text(out, event),
            })
        });
        trends.add(event);
    }
    LiveOutcome { trends, outcome: None, shown }
}
