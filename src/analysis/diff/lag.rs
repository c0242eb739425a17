//! Says when one cluster is behind the other, and how to compare both at one LSN.

use std::{ffi::OsString, slice, sync::Arc};

use super::pairs::Side;
use crate::{
    base::types::Size,
    cluster::Input,
    wal::{Wal, WalRequest, files::locations},
};

/// More than a checkpoint record takes, with the header of a WAL page.
const CHECKPOINT_LEN: u64 = 256;

/// Adds a note if two copies of one cluster were read at different moments.
pub(super) fn explain(sides: &[Side; 2], arguments: &[OsString], compares_rows: bool) {
    let [Some(here), Some(there)] = sides.each_ref().map(Side::position) else { return };
    let [(behind, (timeline, from)), (ahead, (last_timeline, to))] = match here.1 < there.1 {
        true => [(&sides[0], here), (&sides[1], there)],
        false => [(&sides[1], there), (&sides[0], here)],
    };
    let is_at_checkpoint = behind.cluster().logs.wal.replay().is_none();
    if to.0 - from.0 <= if is_at_checkpoint { CHECKPOINT_LEN } else { 0 } {
        return;
    }
    let (journal, path) = (&ahead.input.journal, &ahead.cluster().path);
    let quiet = Input { journal: Arc::default(), ..ahead.input.clone() };
    let request = WalRequest { timeline: Some(last_timeline), ..WalRequest::default() };
    let wal = locations(slice::from_ref(path), quiet.source_options()).ok();
    let wal = wal
        .and_then(|found| Wal::outside(found, |_| None, request, &quiet.journal).ok())
        .map(|(wal, _)| wal);
    let (name, other) = (behind.cluster().location(), ahead.cluster().location());
    if wal.as_ref().is_some_and(|wal| !wal.follows_timeline_to(timeline, from)) {
        return journal.note(format!("{name} is on timeline {timeline}, which {other} left before {from}. Their histories have parted."));
    }
    let lag = format!(
        "{name} is at {from}, which is {} of WAL behind {other} at {to}.",
        Size(to.0 - from.0)
    );
    let [other, path, to] =
        [sides[1].cluster().path.display().to_string(), path.display().to_string(), to.to_string()];
    // At an LSN, a primary is read backwards, which gives only its rows.
    let target = if ahead.cluster().trust().is_being_written() || ahead.input.target().is_some() {
        &to
    } else {
        "end"
    };
    let mut choices: Vec<_> =
        arguments.iter().map(|name| name.to_string_lossy().into_owned()).collect();
    choices.extend(compares_rows.then(|| "--rows".into()));
    choices.extend(sides[0].input.dbname.iter().map(|name| format!("--dbname={name}")));
    let choices: Vec<_> = choices.iter().map(String::as_str).collect();
    journal.note(match wal.filter(|wal| wal.extent().start_lsn <= from) {
        Some(_) => format!(
            "{lag} To compare both at one LSN: {}",
            journal.command(
                &[&["diff", &other, "--wal", &path, "--at", target], &choices[..]].concat()
            )
        ),
        None => format!(
            "{lag} To compare both at one LSN, name the WAL archive with --wal, and add --at {to}."
        ),
    });
}
