//! The list of all relations, and the scan that measures them.

use std::collections::HashMap;

use super::World;
use crate::{
    analysis::{
        bloat,
        bloat::{Node, Options, SortKey},
        inventory::{RelationDescription, StraySearch},
        overview::ClusterSummary,
        plan,
        plan::{Job, Scope},
    },
    base::{
        progress::{Cancelled, Progress},
        types::{Fork, Quoted},
    },
    cluster::{Input, Relation},
    output::text,
    tui::{
        place::Rel,
        screen::{Census, CensusLine, Measure, Prose},
    },
};

/// What is measured before the screen hears of it, unless one table is larger.
const BATCH_LEN: u64 = 512 << 20;

/// What a relation counts for in a batch beside its size, for its record in memory.
const RELATION_LEN: u64 = 256 << 10;

pub const OPTIONS: Options = Options {
    quick: false,
    with_indexes: true,
    with_map: false,
    min_size: 0,
    sort: SortKey::Wasted,
    strays: StraySearch::Nowhere,
    memory: 32 << 20,
};

pub fn main_size(relation: &Relation) -> Option<u64> {
    let files = relation.files.iter().filter(|file| file.fork == Fork::Main);
    let sizes = files.map(|file| Some(relation.storage.source.stat(&file.path).ok()?.len));
    sizes.sum::<Option<u64>>().filter(|_| relation.absence.is_none())
}

/// Such as `btree index of orders`.
pub fn kind_in_words(relation: &Relation) -> String {
    let kind = RelationDescription::of(relation).kind_in_words();
    let parent = relation.parent.as_ref().and_then(|parent| parent.name.as_deref());
    kind.unwrap_or("file that no catalog describes".into())
        + &parent.map(|name| format!(" of {}", Quoted(name))).unwrap_or_default()
}

pub fn census(world: &World) -> Census {
    let cluster = world.selection.cluster.as_ref();
    let entries =
        || world.selection.databases.iter().filter_map(|database| database.entry.as_ref());
    let positions: HashMap<_, _> = entries().map(|entry| entry.oid).zip(0..).collect();
    let line = |relation: &Relation| CensusLine {
        rel: Rel::of(relation),
        folded: relation.label().to_lowercase(),
        database: relation.database_oid.and_then(|oid| positions.get(&oid).copied()),
        kind: kind_in_words(relation),
        engine: if relation.kind.is_some() { relation.engine } else { Job::alone(relation).engine },
        is_system: relation.is_system(),
        size: main_size(relation),
        measure: relation.absence.map(|absence| Measure {
            remark: Some(format!("It cannot be read: {}.", absence.explanation())),
            ..Measure::default()
        }),
    };
    let relations = world.selection.relations.iter().map(|selected| &*selected.relation);
    let mut lines: Vec<_> = relations.filter(|relation| relation.has_storage()).map(line).collect();
    lines.sort_by(|a, b| a.folded.cmp(&b.folded));
    let currency = match cluster {
        Some(cluster) => text::cluster::currency_in_words(&ClusterSummary::of(cluster)).join(" "),
        None => "This file is in no data directory, so rows without hint bits are unknown.".into(),
    };
    Census {
        currency: Prose::of(currency),
        databases: entries().map(|entry| entry.label()).collect(),
        by_name: lines.iter().map(|line| line.rel.clone()).zip(0..).collect(),
        lines,
        has_cluster: cluster.is_some(),
        has_undo: cluster.is_some_and(|cluster| cluster.dialect.is_zheap()),
        can_change: cluster.is_none_or(|cluster| {
            cluster.via().is_some() || cluster.storage.source.local_path("global").is_some()
        }),
        revision: 0,
    }
}

/// The stages of a batch would start the count again.
struct Whole<'a>(&'a dyn Progress);

impl Progress for Whole<'_> {
    fn begin(&self, _: &'static str, _: u64) {}

    fn advance(&self, bytes: u64) {
        self.0.advance(bytes);
    }

    fn check_cancelled(&self) -> Result<(), Cancelled> {
        self.0.check_cancelled()
    }
}

/// With all that belongs to it: its size, and how many relations that is.
fn family_size(relation: &Relation) -> (u64, u64) {
    let children = relation.children.iter().map(|child| family_size(child));
    children.fold((main_size(relation).unwrap_or(0), 1), |sum, child| {
        (sum.0 + child.0, sum.1 + child.1)
    })
}

/// The largest come first, and the catalogs last.
pub fn measures(
    world: &World,
    progress: &dyn Progress,
    deliver: impl Fn(Vec<(Rel, Measure)>),
) -> Result<(), Cancelled> {
    let roots = plan::roots(&world.selection, Scope::Indexes).unwrap_or_default();
    let mut roots: Vec<_> = roots.into_iter().map(|root| (root, family_size(root))).collect();
    roots.sort_by_key(|&(root, (size, _))| (root.is_system(), std::cmp::Reverse(size)));
    progress.begin("Measuring", roots.iter().map(|(_, (size, _))| size).sum());
    // A compressed archive would be read from its start for each batch.
    let is_streamed = roots.iter().any(|(root, _)| {
        root.files.iter().any(|file| root.storage.source.stream_position(&file.path).is_some())
    });
    let input = Input { progress: &Whole(progress), ..world.input.clone() };
    let most = if is_streamed { u64::MAX } else { BATCH_LEN };
    for batch in plan::batches(&roots, most, |(_, (size, count))| size + count * RELATION_LEN) {
        progress.check_cancelled()?;
        let chosen = batch.iter().map(|&(root, _)| root).collect();
        let mut measures = Vec::new();
        for node in &bloat::measure_these(chosen, &world.selection, &OPTIONS, &input)?.nodes {
            gather(node, &mut measures);
        }
        deliver(measures);
    }
    Ok(())
}

fn gather(node: &Node, measures: &mut Vec<(Rel, Measure)>) {
    let (entry, figures) = (&node.entry, node.entry.figures());
    let caveat = || entry.caveats().first().map(|caveat| format!("Not exact: {caveat}."));
    let measure = Measure {
        is_lower_bound: figures.space.unknown > 0 || entry.may_hide_dead(),
        remark: node
            .causes
            .first()
            .map(|cause| format!("{} {}", cause.summary, cause.evidence))
            .or_else(caveat),
        figures,
    };
    measures.push((Rel(entry.description().label.as_str().into()), measure));
    node.children.iter().for_each(|child| gather(child, measures));
}
