//! What is at each place. This runs on the workers, through the code that the commands use.

mod cluster;
mod fields;
mod findings;
mod index;
mod page;
mod relation;
mod rows;
mod undo;
mod wal;
mod world;

use std::path::Path;

pub use cluster::{census, measures};
pub use relation::diagnosis;
pub use world::{Origin, World};

use super::{
    place::{Mark, Place},
    screen::{Content, Listing},
    worker::Saved,
};
use crate::{
    base::progress::Progress,
    cluster::{output_folder, saving},
    datadir::JobError,
    output::{json, json::Record},
};

/// The most rows that a list holds at once.
const MOST_ROWS: usize = 500;

/// Takes a screen, each time that there is more of it.
type Show<'a> = &'a (dyn Fn(Place, Content) + Sync);

pub fn place(
    world: &World,
    place: Place,
    progress: &dyn Progress,
    show: Show,
) -> Result<(), JobError> {
    let list = |listing: Listing| show(place.clone(), Content::Listing(listing));
    let sheet = |sheet| show(place.clone(), Content::Sheet(sheet));
    match place {
        Place::Cluster(_) | Place::Help => {}
        Place::Family(ref rel) => list(relation::family(world, rel)?),
        Place::Map { ref rel, fork, blocks_per_cell, at } => {
            relation::map(world, rel, fork, blocks_per_cell, at, progress, show)?
        }
        Place::Page { ref rel, fork, block, ref mark } => {
            sheet(page::stored(world, rel, fork, block, mark)?)
        }
        Place::Toasted { ref rel, attnum, pointer } => {
            list(rows::toasted(world, rel, attnum, pointer)?)
        }
        Place::History { ref rel, tid } => rows::history(world, rel, tid, progress, list)?,
        Place::Search { ref rel, ref text, from } => {
            rows::search(world, rel, text, from, progress, list)?
        }
        Place::Tree { ref rel, ref path, at } => list(index::tree(world, rel, path, at)?),
        Place::Buckets { ref rel, first } => list(index::buckets(world, rel, first)?),
        Place::Findings(ref rel) => {
            list(Listing::saying("Checking…"));
            list(findings::check(world, rel.as_ref(), progress)?)
        }
        Place::UndoLogs => list(undo::logs(world)?),
        Place::UndoRecords { log, xid, from } => list(undo::records(world, log, xid, from)?),
        Place::UndoChain { start, block, lp } => list(undo::chain(world, start, block, lp)?),
        Place::UndoRecord(pointer) => sheet(undo::record(world, pointer)?),
        Place::Wal { ref filter, anchor } => list(wal::records(world, filter, anchor, progress)?),
        Place::WalRecord(lsn) => sheet(wal::record(world, lsn)?),
        Place::Image { lsn, id } => sheet(wal::image(world, lsn, id)?),
    }
    Ok(())
}

pub fn save(
    world: &World,
    saved: Saved,
    path: &Path,
    progress: &dyn Progress,
) -> Result<(), JobError> {
    let target =
        output_folder::outside(path, world.selection.cluster.as_ref(), world.named_paths())?;
    let json = match saved {
        Saved::Json(json) => json,
        Saved::Page(rel, fork, block, mark) => {
            let sheet = page::stored(world, &rel, fork, block, &mark)?;
            if matches!(mark, Mark::Nothing) { &sheet.json } else { sheet.selected_json() }.clone()
        }
        Saved::Bloat(rel) => {
            let report = relation::measure(world, &rel, progress)?;
            let nodes: Vec<_> = report.nodes.iter().collect();
            let entries = nodes.iter().flat_map(|node| node.entries()).map(Record::from);
            json_lines(entries.chain(report.causes_of(&nodes).into_iter().map(Record::Cause)))
        }
    };
    saving::save_new(&target, json.as_bytes())
        .map_err(|cause| output_folder::unwritable(path, &cause))
}

fn json_lines<'a>(records: impl IntoIterator<Item = Record<'a>>) -> String {
    let mut bytes = Vec::new();
    json::write(&mut bytes, records).expect("a Vec takes any bytes");
    String::from_utf8(bytes).expect("JSON is UTF-8")
}
