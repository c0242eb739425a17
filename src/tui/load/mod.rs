//! Builds the content of each place. This runs on the workers, and reads through the same code as
//! the commands.

mod cluster;
mod fields;
mod findings;
mod index;
mod json;
mod opened_input;
mod page;
mod page_items;
mod relation;
mod rows;
mod search_limits;
mod step;
mod timeline;
mod undo;
mod wal;

use std::path::Path;

pub use cluster::{measure_all, relation_list};
pub use opened_input::{BrowseOptions, OpenedInput};
pub use relation::diagnosis;

pub use self::json::json_lines;
use super::{
    message::JsonToSave,
    place::{PageMark, Place},
    screen::{Listing, MAX_LIST_ROWS, ScreenContent},
};
use crate::{
    base::progress::Progress,
    cluster::{output_folder, saving},
    datadir::JobError,
    output::json::JsonRecord,
};

/// Loads `place` and passes its content to `show`. A slow screen is passed several times, as it
/// fills in.
pub fn place(
    opened: &OpenedInput,
    place: Place,
    progress: &dyn Progress,
    show: &(dyn Fn(Place, ScreenContent) + Sync),
) -> Result<(), JobError> {
    let list = |listing: Listing| show(place.clone(), ScreenContent::Listing(listing));
    let decoded = |decoded| show(place.clone(), ScreenContent::Decoded(decoded));
    match place {
        Place::Cluster(_) | Place::Actions | Place::Help => {}
        Place::Related(ref rel) => list(relation::related(opened, rel)?),
        Place::Map { ref rel, fork, blocks_per_cell, at } => {
            relation::map(opened, rel, fork, blocks_per_cell, at, progress, show)?
        }
        Place::Page { ref rel, fork, block, ref mark } => {
            decoded(page::from_file(opened, rel, fork, block, mark)?)
        }
        Place::ToastValue { ref rel, attnum, pointer } => {
            list(rows::toast_value(opened, rel, attnum, pointer)?)
        }
        Place::History { ref rel, tid } => rows::history(opened, rel, tid, progress, &list)?,
        Place::Search { ref rel, ref text, from } => {
            rows::search(opened, rel, text, from, progress, &list)?
        }
        Place::Tree { ref rel, ref path, at } => list(index::tree(opened, rel, path, at)?),
        Place::Buckets { ref rel, first } => list(index::buckets(opened, rel, first)?),
        Place::Findings(ref rel) => {
            list(Listing::with_intro("Checking…"));
            list(findings::check(opened, rel.as_ref(), progress)?)
        }
        Place::Timeline { ref rel, anchor } => {
            list(timeline::transactions(opened, rel.as_ref(), anchor, progress)?)
        }
        Place::Changes { ref rel, xid, first } => {
            list(timeline::changes(opened, rel.as_ref(), xid, first, progress)?)
        }
        Place::Step(ref wanted) => {
            let (found, decoded) = step::load(opened, wanted, progress)?;
            show(Place::Step(found), ScreenContent::Decoded(decoded))
        }
        Place::UndoLogs => list(undo::logs(opened)?),
        Place::UndoRecords { log, xid, from } => list(undo::records(opened, log, xid, from)?),
        Place::UndoChain { start, block, lp } => list(undo::chain(opened, start, block, lp)?),
        Place::UndoRecord(pointer) => decoded(undo::record(opened, pointer)?),
        Place::Wal { ref filter, anchor } => list(wal::records(opened, filter, anchor, progress)?),
        Place::WalRecord(lsn) => decoded(wal::record(opened, lsn)?),
        Place::Image { lsn, id } => decoded(wal::image(opened, lsn, id)?),
    }
    Ok(())
}

/// Writes the selection as JSON to a new file, which must be outside the input.
pub fn save(
    opened: &OpenedInput,
    saved: JsonToSave,
    path: &Path,
    progress: &dyn Progress,
) -> Result<(), JobError> {
    let target =
        output_folder::outside(path, opened.selection.cluster.as_ref(), opened.named_paths())?;
    let json = match saved {
        JsonToSave::Text(json) => json,
        JsonToSave::Page(rel, fork, block, mark) => {
            let decoded = page::from_file(opened, &rel, fork, block, &mark)?;
            if matches!(mark, PageMark::Nothing) { &decoded.json } else { decoded.selected_json() }
                .clone()
        }
        JsonToSave::Bloat(rel) => {
            let report = relation::bloat_report(opened, &rel, progress)?;
            let nodes: Vec<_> = report.nodes.iter().collect();
            let entries = nodes.iter().flat_map(|node| node.entries()).map(JsonRecord::from);
            json_lines(
                entries
                    .chain(report.causes_of(&nodes).into_iter().map(JsonRecord::Cause))
                    .collect(),
            )
        }
    };
    saving::save_new(&target, json.as_bytes())
        .map_err(|cause| output_folder::unwritable(path, &cause))
}
