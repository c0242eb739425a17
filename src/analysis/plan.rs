//! Which relations a report covers, and their files.

use std::{
    collections::{HashMap, HashSet},
    ptr,
    sync::Arc,
};

use crate::{
    access::{AccessMethod, IndexMethod, TableMethod, shared::page_kind::engine_of},
    base::types::{Count, Fork},
    cluster::{Engine, ForkFiles, Kind, MissingFileReason, Relation, Selected, Selection},
    datadir::JobError,
};

/// A relation with its forks measured, and the same for those that belong to it.
pub struct Job<'a> {
    pub relation: &'a Relation,
    pub engine: Option<Engine>,
    pub main: Option<ForkFiles<'a>>,
    pub fsm: Option<ForkFiles<'a>>,
    pub vm: Option<ForkFiles<'a>>,
    pub children: Vec<Job<'a>>,
}

/// A table and those of its indexes that a report covers. Either may be lacking.
pub struct Unit<'a> {
    pub table: Option<&'a Job<'a>>,
    pub indexes: Vec<&'a Job<'a>>,
}

/// Cuts `work` into batches that fit in `memory`, or else are of one item.
pub fn batches<T>(work: &[T], memory: u64, need: impl Fn(&T) -> u64) -> impl Iterator<Item = &[T]> {
    let mut spent = 0;
    work.chunk_by(move |earlier, next| {
        spent += need(earlier);
        let fits = spent + need(next) <= memory;
        if !fits {
            spent = 0;
        }
        fits
    })
}

/// The kinds of relation that a report covers. Each takes in those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Tables,
    Indexes,
    Sequences,
}

/// Tells jobs apart for as long as their relations live.
pub type JobId = usize;

fn id_of(relation: &Relation) -> JobId {
    ptr::from_ref(relation).addr()
}

impl<'a> Job<'a> {
    /// With those that belong to it.
    pub fn open(relation: &'a Relation, scope: Scope) -> Self {
        let is_wanted =
            |child: &&Arc<Relation>| is_covered(child, scope) && !is_left_out_catalog(child);
        let children =
            relation.children.iter().filter(is_wanted).map(|child| Self::open(child, scope));
        Self { children: children.collect(), ..Self::alone(relation) }
    }

    pub fn alone(relation: &'a Relation) -> Self {
        if relation.absence == Some(MissingFileReason::Lost) {
            relation.report_lost();
        }
        if relation.absence == Some(MissingFileReason::TablespaceAbsent) {
            relation.journal().note("-T can say where a tablespace is that is not there.");
        }
        let [main, fsm, vm] =
            [Fork::Main, Fork::Fsm, Fork::Vm].map(|fork| ForkFiles::open(relation, fork));
        Self {
            relation,
            engine: main.as_ref().and_then(engine_of),
            main,
            fsm,
            vm,
            children: Vec::new(),
        }
    }

    pub fn id(&self) -> JobId {
        id_of(self.relation)
    }

    pub fn is_index(&self) -> bool {
        self.relation.kind.map_or(matches!(self.method(), Some(AccessMethod::Index(_))), |kind| {
            kind == Kind::Index
        })
    }

    pub fn has_entries(&self) -> bool {
        self.method().and_then(AccessMethod::index).is_some_and(|method| method.reads_entries())
    }

    /// `None` if it has no file, or pgstrata does not know its access method.
    pub fn method(&self) -> Option<AccessMethod> {
        self.engine.map(AccessMethod::of)
    }

    /// Its main fork and its access method, if it is a table that can be read.
    pub fn table(&self) -> Option<(&ForkFiles<'a>, &'static dyn TableMethod)> {
        self.readable().and_then(|(main, method)| Some((main, method.table()?)))
    }

    /// Its main fork and its access method, if it is an index that can be read.
    pub fn index(&self) -> Option<(&ForkFiles<'a>, &'static dyn IndexMethod)> {
        self.readable().and_then(|(main, method)| Some((main, method.index()?)))
    }

    /// `None` if it has no file, or is of an engine that pgstrata does not know.
    pub fn readable(&self) -> Option<(&ForkFiles<'a>, AccessMethod)> {
        self.main.as_ref().filter(|main| main.is_measured).zip(self.method())
    }

    /// Its main fork, if that could be measured, and why no more is known.
    pub fn why_unread(&self) -> (Option<&ForkFiles<'a>>, &'static str) {
        let main = self.main.as_ref().filter(|main| main.is_measured);
        let caveat = match (self.relation.absence, main, self.engine) {
            (Some(absence), ..) => absence.explanation(),
            (None, None, _) => "its files cannot be read",
            (None, Some(_), Some(_)) => "none of its pages can be read",
            (None, Some(_), None) => {
                "its access method is not one that pgstrata decodes, so only its size is known"
            }
        };
        (main, caveat)
    }

    /// Itself, and all below it.
    pub fn descendants(&self) -> Vec<&Self> {
        std::iter::once(self).chain(self.children.iter().flat_map(Self::descendants)).collect()
    }

    /// The main forks of it and all below it.
    pub fn len(&self) -> u64 {
        self.descendants().iter().filter_map(|job| Some(job.main.as_ref()?.len)).sum()
    }
}

fn is_covered(relation: &Relation, scope: Scope) -> bool {
    match relation.kind {
        None
        | Some(Kind::Table | Kind::MaterializedView | Kind::PartitionedTable | Kind::Toast) => true,
        Some(Kind::Index) => scope >= Scope::Indexes,
        Some(kind) => kind == Kind::Sequence && scope >= Scope::Sequences,
    }
}

fn is_left_out_catalog(relation: &Relation) -> bool {
    relation.is_system() && relation.absence == Some(MissingFileReason::PrunedCopy)
}

/// The selected relations, less those that another of them brings along.
pub fn roots(selection: &Selection, scope: Scope) -> Result<Vec<&Relation>, JobError> {
    let mut chosen = Vec::new();
    let mut left_out = 0;
    for Selected { relation, by_pattern, .. } in &selection.relations {
        if !by_pattern {
            require_storage(relation, selection.relations.len() == 1)?;
        } else if !is_covered(relation, scope) {
            continue;
        } else if is_left_out_catalog(relation) {
            left_out += 1;
            continue;
        }
        chosen.push(&**relation);
    }
    if let Some(cluster) = selection.cluster.as_ref().filter(|_| left_out > 0) {
        cluster.journal().note(format!(
            "This looks like a pruned copy: it lacks {}.",
            Count(left_out, "system relation")
        ));
    }

    let mut taken = HashSet::<JobId>::new();
    let mut below: Vec<&Relation> = chosen.clone();
    while let Some(relation) = below.pop() {
        let children = relation.children.iter().map(|child| &**child);
        below.extend(
            children.filter(|child| is_covered(child, scope) && taken.insert(id_of(child))),
        );
    }
    chosen.retain(|relation| taken.insert(id_of(relation)));
    Ok(chosen)
}

/// The tables that the report leaves out, though it needs them for indexes that it covers.
pub fn hidden_tables<'a>(selection: &'a Selection, roots: &[Job]) -> Vec<Job<'a>> {
    let mut known: HashSet<_> = roots.iter().flat_map(Job::descendants).map(Job::id).collect();
    let tables = roots
        .iter()
        .filter(|root| root.has_entries())
        .filter_map(|index| selection.parent_of(index.relation));
    tables.filter(|table| known.insert(id_of(table))).map(Job::alone).collect()
}

/// Puts each index with its table.
pub fn units<'a>(selection: &Selection, jobs: impl Iterator<Item = &'a Job<'a>>) -> Vec<Unit<'a>> {
    let (indexes, tables): (Vec<_>, Vec<_>) = jobs.partition(|job| job.is_index());
    let positions: HashMap<_, _> =
        tables.iter().enumerate().map(|(position, table)| (table.id(), position)).collect();
    let mut units: Vec<_> =
        tables.into_iter().map(|table| Unit { table: Some(table), indexes: Vec::new() }).collect();
    for index in indexes {
        match selection.parent_of(index.relation).and_then(|table| positions.get(&id_of(table))) {
            Some(&position) => units[position].indexes.push(index),
            None => units.push(Unit { table: None, indexes: vec![index] }),
        }
    }
    units
}

fn require_storage(relation: &Relation, is_only_one: bool) -> Result<(), JobError> {
    match (relation.kind, relation.absence) {
        (Some(kind), _) if !is_covered(relation, Scope::Sequences) => Err(JobError::Unsuitable {
            name: relation.label(),
            cause: format!("is a {}, which has no pages", kind.in_words()),
            advice: "Name a table or an index.".into(),
        }),
        (_, Some(absence)) if is_only_one && absence != MissingFileReason::Lost => {
            Err(relation.absence_error())
        }
        _ => Ok(()),
    }
}

/// Prepares, in one pass over an archive, the files that will be read out of order: those of the jobs
/// that are `is_random`, and whatever the tables' access methods need.
pub fn prepare_reading<'a>(
    jobs: impl Iterator<Item = &'a Job<'a>>,
    is_random: impl Fn(&Job<'a>) -> bool,
) {
    let (mut forks, mut with_undo) = (Vec::new(), None);
    for job in jobs {
        let method = job.method().and_then(AccessMethod::table).filter(|method| method.has_undo());
        forks.extend(job.main.as_ref().filter(|_| method.is_some() || is_random(job)));
        with_undo = with_undo.or(method);
    }
    match with_undo {
        Some(method) => method.prepare_reading(&forks),
        None => ForkFiles::prefetch(forks.into_iter()),
    }
}
