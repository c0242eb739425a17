//! What `bloat` says of one index.

use std::mem;

use schemars::JsonSchema;
use serde::Serialize;

use super::index_scan::{IndexScan, PageTally};
use crate::{
    access::{
        IndexFindings, MethodFigures,
        shared::space::{EntryInput, HeatMap, PageSpace, IndexRebuild, Space, chains},
    },
    analysis::inventory::RelationDescription,
    base::types::Count,
    cluster::{Faults, ForkFiles, Relation},
    format::page::BLOCK_SIZE,
};

/// Any figure is `None` when no page could be read.
#[derive(Debug, Serialize, JsonSchema)]
pub struct IndexRecord {
    #[serde(flatten)]
    pub description: RelationDescription,
    pub index_size: Option<u64>,
    #[serde(flatten)]
    pub method: Option<MethodFigures>,
    pub deleted_pages: Option<u64>,
    pub free_space: Option<u64>,
    pub killed_items: Option<u64>,
    /// The heap TIDs in it. This and the next need the second pass.
    pub entry_count: Option<u64>,
    pub dead_entry_count: Option<u64>,
    pub pages_per_lookup: Option<f64>,
    pub wasted_len: Option<u64>,
    pub rebuild_len: Option<u64>,
    pub rebuild_is_estimate: Option<bool>,
    /// Why it is an estimate, or why there is none.
    pub rebuild_notes: Vec<&'static str>,
    pub fillfactor: Option<u8>,
    pub valid: Option<bool>,
    pub exact: bool,
    pub caveats: Vec<String>,
    pub space: Option<Space>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub map: Option<HeatMap>,
}

impl IndexRecord {
    /// For an index whose table has lost pages: the entries for those rows are not dead.
    pub fn forget_dead_entries(&mut self) {
        if let Some(space) = &mut self.space {
            space.unknown += mem::take(&mut space.dead);
        }
        (self.dead_entry_count, self.wasted_len, self.exact) = (None, None, false);
        (self.rebuild_len, self.rebuild_is_estimate) = (None, None);
        self.rebuild_notes.clear();
        self.caveats.push("some of its table's pages are lost".into());
    }

    /// An index of which at most the size is known.
    pub fn unread(relation: &Relation, main: Option<&ForkFiles>, caveat: String) -> Self {
        Self {
            description: RelationDescription::of(relation),
            index_size: main.map(|main| main.len),
            method: None,
            deleted_pages: None,
            free_space: None,
            killed_items: None,
            entry_count: None,
            dead_entry_count: None,
            pages_per_lookup: None,
            wasted_len: None,
            rebuild_len: None,
            rebuild_is_estimate: None,
            rebuild_notes: Vec::new(),
            fillfactor: relation.fillfactor,
            valid: relation.index.as_ref().map(|facts| facts.indisvalid),
            exact: false,
            caveats: vec![caveat],
            space: main.map(|main| Space { unknown: main.len, ..Space::default() }),
            map: None,
        }
    }

    /// `depth` is `None` for a quick report.
    pub fn measured(scan: &IndexScan, mut tally: PageTally, depth: Option<&EntryInput>) -> Self {
        let (fork, frames) = (scan.index.fork, tally.frames);
        let unread = Self::unread(
            fork.relation,
            Some(fork),
            fork.relation.staleness().unwrap_or("none of its pages can be read").into(),
        );
        if frames.read_pages == 0 && (fork.len > 0 || fork.relation.staleness().is_some()) {
            return unread;
        }
        let mut faults = Faults::new(fork);
        let links = tally.take_links();
        let counter = tally.counter.take().unwrap_or_else(|| scan.method.counter());
        let survey = counter.finish(&scan.index, &frames, links, depth, &mut faults);
        faults.submit();

        let caveats = caveats(scan, &frames, &survey);
        let table =
            depth.and_then(|depth| depth.table.as_ref()).filter(|table| !table.store.has_failed());
        let entries = survey.entries.filter(|_| table.is_some());
        let dead_len = entries.map_or(0, |entries| entries.dead_len).min(frames.space.live);
        let space = Space {
            live: frames.space.live - dead_len,
            dead: frames.space.dead + dead_len,
            unknown: frames.space.unknown + fork.len - fork.readable_len(),
            ..frames.space
        };
        let (rebuild, rebuild_notes) = match (survey.rebuild, table) {
            _ if depth.is_none() || survey.method.is_none() => (None, Vec::new()),
            (_, None) => (None, vec!["which of its table's rows are dead is unknown"]),
            _ if unread.valid == Some(false) => {
                (None, vec!["it is invalid, so it may lack any number of entries"])
            }
            (None, _) => (None, Vec::new()),
            (Some(IndexRebuild { blocks, mut doubts }), Some(table)) => {
                doubts.extend(table.doubts.iter().chain(
                    (!caveats.is_empty()).then_some(&"not all of it could be read as it should be"),
                ));
                (Some(blocks * BLOCK_SIZE as u64), doubts)
            }
        };
        Self {
            description: RelationDescription {
                am: fork.relation.am.clone().or(Some(scan.method.engine().to_string())),
                ..unread.description
            },
            method: survey.method,
            deleted_pages: Some(frames.deleted_pages),
            free_space: Some(space.free),
            killed_items: Some(frames.killed_items),
            entry_count: survey.entries.map(|entries| entries.count),
            dead_entry_count: entries.map(|entries| entries.dead_count),
            pages_per_lookup: survey.pages_per_lookup,
            wasted_len: Some(space.dead + space.free - frames.reserved_len),
            rebuild_len: rebuild,
            rebuild_is_estimate: rebuild.map(|_| !rebuild_notes.is_empty()),
            rebuild_notes,
            fillfactor: fork.relation.kind.and(scan.index.fillfactor),
            exact: caveats.is_empty(),
            caveats,
            space: Some(space),
            map: tally.heat,
            ..unread
        }
    }
}

fn caveats(scan: &IndexScan, frames: &PageSpace, survey: &IndexFindings) -> Vec<String> {
    let version = survey.method.as_ref().map(MethodFigures::version);
    let damaged = survey.entries.map_or(0, |entries| entries.damaged_count);
    let own = [
        (version == Some(None)).then(|| match chains::is_half_built(scan.index.fork) {
            true => "it is invalid, and its build never finished; drop it or build it again".into(),
            false => "its metapage is lost".into(),
        }),
        (survey.has_broken_links && frames.skipped_pages == 0)
            .then(|| "its pages are not all linked as they should be".into()),
        (damaged > 0).then(|| format!("{} could not be read", Count(damaged, "item"))),
        (version.is_some() && !scan.index.keeps_links).then(|| {
            match scan.index.fork.is_surely_whole() {
                true => "following its links needs more than --memory".into(),
                false => "its links were not followed, since it may have more segments".into(),
            }
        }),
    ];
    scan.index
        .fork
        .caveats(frames.skipped_pages)
        .into_iter()
        .chain(own.into_iter().flatten())
        .collect()
}
