//! The screens about one relation: its map, its bloat diagnosis, and its related relations.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use super::{
    OpenedInput,
    cluster::{BLOAT_OPTIONS, kind_in_words, main_size},
};
use crate::{
    analysis::{bloat, bloat::BloatReport, inspect::InspectedFork, survey::Survey},
    base::{
        pipeline,
        progress::{Cancelled, Progress},
        types::{BlockNumber, Fork, Size},
    },
    cluster::{ForkFiles, Input, Relation},
    datadir::JobError,
    format::page::BLOCK_SIZE,
    output::{text, text::style},
    tui::{
        place::{Place, RelationLabel},
        screen::{BlockMap, ListRow, Listing, ScreenContent, WrappedText},
    },
};

const REDRAW_INTERVAL: Duration = Duration::from_millis(100);

/// Loads the map of a fork. It is shown first with one sampled page per cell, and is updated as all
/// pages are read. A partitioned table has no pages, so its partitions are listed instead.
pub fn map(
    opened: &OpenedInput,
    rel: &RelationLabel,
    fork: Fork,
    zoom: Option<u32>,
    at: BlockNumber,
    progress: &dyn Progress,
    show: &dyn Fn(Place, ScreenContent),
) -> Result<(), JobError> {
    let selected = opened.find_relation(rel)?;
    let (relation, rel) = (&selected.relation, RelationLabel::of(&selected.relation));
    if !relation.has_storage() && !relation.children.is_empty() {
        show(Place::Related(rel.clone()), ScreenContent::Listing(related(opened, &rel)?));
        return Ok(());
    }
    let target = InspectedFork::of(&selected, Some(fork), None)?;
    let files = &target.files;
    files.allow_random_access();
    let first = files.segments.first().filter(|_| !relation.trust().has_data_directory());
    let extent = first.map_or(0, |segment| segment.blocks.start)..files.block_count();
    let mut map = BlockMap::new(rel.clone(), fork, extent, zoom, at);

    let findings = opened.findings_in(files);
    let first_finding_in = |blocks: &Range<BlockNumber>| {
        let damaged = findings.iter().filter_map(|finding| {
            let first = finding.block?;
            (first < blocks.end && blocks.start <= finding.last_block.unwrap_or(first))
                .then(|| first.max(blocks.start))
        });
        damaged.min()
    };
    let place = Place::Map { rel, fork, blocks_per_cell: zoom, at };
    let show = |map: &BlockMap| {
        let mut map = map.clone();
        map.cells.iter_mut().for_each(|cell| {
            cell.first_damaged = cell.first_damaged.or(first_finding_in(&cell.blocks))
        });
        show(place.clone(), ScreenContent::Map(map));
    };
    let survey = Survey::new(&target);
    if !files.is_sequential_only() {
        map.cells.iter_mut().for_each(|cell| *cell = survey.sample(cell.blocks.clone()));
    }
    if map.cells.len() > 1 && map.cells[map.at].space.metapage > 0 && map.blocks_per_cell == 1 {
        map.at = 1;
    }
    show(&map);
    if map.blocks_per_cell == 1 && !files.is_sequential_only() {
        return Ok(());
    }

    progress.begin("Mapping", (map.blocks().unwrap_or_default().len() * BLOCK_SIZE) as u64);
    let ranges: Vec<_> = map.cells.iter().map(|cell| cell.blocks.clone()).enumerate().collect();
    let mut shown = Instant::now();
    let read = |(nth, blocks)| (nth, survey.read(blocks, progress));
    pipeline::in_order(
        ranges.into_iter(),
        files.reader_threads(),
        read,
        |(nth, cell): (usize, Result<_, Cancelled>)| {
            map.cells[nth] = cell?;
            if shown.elapsed() > REDRAW_INTERVAL {
                shown = Instant::now();
                show(&map);
            }
            Ok::<_, Cancelled>(())
        },
    )?;
    show(&map);
    Ok(())
}

/// Measures one relation as `bloat` does.
pub fn bloat_report(
    opened: &OpenedInput,
    rel: &RelationLabel,
    progress: &dyn Progress,
) -> Result<BloatReport, JobError> {
    let (selected, input) =
        (opened.find_relation(rel)?, Input { progress, ..opened.input.clone() });
    Ok(bloat::measure_these(vec![&selected.relation], &opened.selection, &BLOAT_OPTIONS, &input)?)
}

/// The text of the relation's bloat report, or the error if it cannot be measured.
pub fn diagnosis(
    opened: &OpenedInput,
    rel: &RelationLabel,
    progress: &dyn Progress,
) -> WrappedText {
    match bloat_report(opened, rel, progress) {
        Ok(report) => WrappedText::new(move |out| text::bloat::write_first_relation(out, &report)),
        Err(error) => WrappedText::of(error.to_string()),
    }
}

/// Lists a relation with its parent, its other forks, and its indexes, TOAST table and partitions.
pub fn related(opened: &OpenedInput, rel: &RelationLabel) -> Result<Listing, JobError> {
    let selected = opened.find_relation(rel)?;
    let relation = &*selected.relation;
    let mut rows = Vec::new();
    let head = match opened.selection.parent_of(relation) {
        Some(parent) if relation.children.is_empty() => parent,
        Some(parent) => {
            rows.push(relation_row(parent, 0));
            relation
        }
        None => relation,
    };
    let depth = rows.len();
    rows.push(relation_row(head, depth));
    for (fork, words) in
        [(Fork::Fsm, "free space map"), (Fork::Vm, "visibility map"), (Fork::Init, "init fork")]
    {
        if let Some(files) = ForkFiles::open(head, fork) {
            let text = format!("{:>8}  {}  its {words}", Size(files.len), "  ".repeat(depth));
            rows.push(ListRow::new(text, Some(RelationLabel::of(head).map(fork))));
        }
    }
    for child in &head.children {
        rows.push(relation_row(child, depth + 1));
        rows.extend(child.children.iter().map(|grandchild| relation_row(grandchild, depth + 2)));
    }
    Ok(Listing { heading: "    size  relation".into(), rows, ..Listing::default() })
}

fn relation_row(relation: &Relation, depth: usize) -> ListRow {
    let size =
        main_size(relation).filter(|_| relation.has_storage()).map(|len| Size(len).to_string());
    let (rel, kind) = (RelationLabel::of(relation), style::faint(kind_in_words(relation)));
    let text = format!("{:>8}  {}{rel}  {kind}", size.unwrap_or_default(), "  ".repeat(depth));
    ListRow::new(text, Some(rel.map(Fork::Main)))
}
