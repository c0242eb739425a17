//! Which relations a report covers, and their files.

use std::{
    collections::{HashMap, HashSet},
    ptr,
    sync::Arc,
};

use crate::{
    access::{AccessMethod, IndexMethod, TableMethod, shared::page_kind::engine_of},
    base::types::{Count, Fork},
    cluster::{Engine, ForkFiles, MissingFileReason, Relation, RelationKind, Selected, Selection},
    datadir::JobError,
};

/// A relation to read, with its forks opened.
pub struct RelationJob<'a> {
    pub relation: &'a Relation,
    /// The access method, from the catalogs or from the pages.
    pub engine: Option<Engine>,
    pub main: Option<ForkFiles<'a>>,
    pub fsm: Option<ForkFiles<'a>>,
    pub vm: Option<ForkFiles<'a>>,
    /// The jobs for its partitions, its TOAST table and its indexes.
    pub children: Vec<RelationJob<'a>>,
}

/// A table and those of its indexes that a report covers. They are read together.
pub struct TableUnit<'a> {
    /// `None` for an index whose table is unknown or is not read.
    pub table: Option<&'a RelationJob<'a>>,
    pub indexes: Vec<&'a RelationJob<'a>>,
}

/// Splits `work` into batches whose total `need` fits in `memory`. An item that is too large gets a
/// batch of its own.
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

/// The kinds of relation that a report covers. Each variant includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Tables,
    Indexes,
    Sequences,
}

/// Identifies a job by the address of its relation, so it is valid only while the relation exists.
pub type JobId = usize;

fn id_of(relation: &Relation) -> JobId {
    ptr::from_ref(relation).addr()
}

impl<'a> RelationJob<'a> {
    /// The job for a relation, with a child for each of its relations that `scope` covers.
    pub fn open(relation: &'a Relation, scope: Scope) -> Self {
        let is_wanted =
            |child: &&Arc<Relation>| is_covered(child, scope) && !is_left_out_catalog(child);
        let children =
            relation.children.iter().filter(is_wanted).map(|child| Self::open(child, scope));
        Self { children: children.collect(), ..Self::alone(relation) }
    }

    /// The job for a relation, without children. Reports the relation if its file is missing.
    pub fn alone(relation: &'a Relation) -> Self {
        if relation.absence == Some(MissingFileReason::Lost) {
            relation.report_lost();
        }
        if relation.absence == Some(MissingFileReason::TablespaceAbsent) {
            relation.journal().note("A tablespace was not found. If it is somewhere else, give its location with -T OLD=NEW.");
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

    /// A key for maps and sets of jobs.
    pub fn id(&self) -> JobId {
        id_of(self.relation)
    }

    /// Whether the relation is an index: by the catalogs, or else by its pages.
    pub fn is_index(&self) -> bool {
        self.relation.kind.map_or(matches!(self.method(), Some(AccessMethod::Index(_))), |kind| {
            kind == RelationKind::Index
        })
    }

    /// Whether the relation is an index whose entries pgstrata reads.
    pub fn has_entries(&self) -> bool {
        self.method().and_then(AccessMethod::index).is_some_and(|method| method.reads_entries())
    }

    /// The access method. `None` if the relation has no file, or pgstrata does not know the method.
    pub fn method(&self) -> Option<AccessMethod> {
        self.engine.map(AccessMethod::of)
    }

    /// The main fork and the access method, if the relation is a table that can be read.
    pub fn table(&self) -> Option<(&ForkFiles<'a>, &'static dyn TableMethod)> {
        self.readable().and_then(|(main, method)| Some((main, method.table()?)))
    }

    /// The main fork and the access method, if the relation is an index that can be read.
    pub fn index(&self) -> Option<(&ForkFiles<'a>, &'static dyn IndexMethod)> {
        self.readable().and_then(|(main, method)| Some((main, method.index()?)))
    }

    /// The main fork and the access method. `None` if the relation has no readable file, or
    /// pgstrata does not know the method.
    pub fn readable(&self) -> Option<(&ForkFiles<'a>, AccessMethod)> {
        self.main.as_ref().filter(|main| main.is_measured).zip(self.method())
    }

    /// For a relation whose pages were not read: the main fork, if its size is known, and the
    /// reason in words.
    pub fn why_unread(&self) -> (Option<&ForkFiles<'a>>, &'static str) {
        let main = self.main.as_ref().filter(|main| main.is_measured);
        let caveat = match (self.relation.absence, main, self.engine) {
            (Some(absence), ..) => absence.explanation(),
            (None, None, _) => "its files cannot be read",
            (None, Some(_), Some(_)) => "none of its pages can be read",
            (None, Some(_), None) => {
                "pgstrata cannot decode its access method, so only its size is known"
            }
        };
        (main, caveat)
    }

    /// This job, followed by its children and all their descendants.
    pub fn descendants(&self) -> Vec<&Self> {
        std::iter::once(self).chain(self.children.iter().flat_map(Self::descendants)).collect()
    }

    /// The bytes in the main forks of this job and all its descendants.
    pub fn len(&self) -> u64 {
        self.descendants().iter().filter_map(|job| Some(job.main.as_ref()?.len)).sum()
    }
}

fn is_covered(relation: &Relation, scope: Scope) -> bool {
    match relation.kind {
        None
        | Some(
            RelationKind::Table
            | RelationKind::MaterializedView
            | RelationKind::PartitionedTable
            | RelationKind::Toast,
        ) => true,
        Some(RelationKind::Index) => scope >= Scope::Indexes,
        Some(kind) => kind == RelationKind::Sequence && scope >= Scope::Sequences,
    }
}

/// Whether this is a system catalog whose file was left out of a partial copy.
fn is_left_out_catalog(relation: &Relation) -> bool {
    relation.is_system() && relation.absence == Some(MissingFileReason::PrunedCopy)
}

/// The selected relations that are not descendants of another selected relation. Fails if the user
/// named a relation that has no pages.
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
            "This looks like a partial copy: it has no files for {}.",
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

/// The tables that the report does not show, but must read because it covers their indexes.
pub fn hidden_tables<'a>(selection: &'a Selection, roots: &[RelationJob]) -> Vec<RelationJob<'a>> {
    let mut known: HashSet<_> =
        roots.iter().flat_map(RelationJob::descendants).map(RelationJob::id).collect();
    let tables = roots
        .iter()
        .filter(|root| root.has_entries())
        .filter_map(|index| selection.parent_of(index.relation));
    tables.filter(|table| known.insert(id_of(table))).map(RelationJob::alone).collect()
}

/// Groups each index with its table.
pub fn units<'a>(
    selection: &Selection,
    jobs: impl Iterator<Item = &'a RelationJob<'a>>,
) -> Vec<TableUnit<'a>> {
    let (indexes, tables): (Vec<_>, Vec<_>) = jobs.partition(|job| job.is_index());
    let positions: HashMap<_, _> =
        tables.iter().enumerate().map(|(position, table)| (table.id(), position)).collect();
    let mut units: Vec<_> = tables
        .into_iter()
        .map(|table| TableUnit { table: Some(table), indexes: Vec::new() })
        .collect();
    for index in indexes {
        match selection.parent_of(index.relation).and_then(|table| positions.get(&id_of(table))) {
            Some(&position) => units[position].indexes.push(index),
            None => units.push(TableUnit { table: None, indexes: vec![index] }),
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

/// Makes the files that will be read out of order quick to read, in one pass over an archive. These
/// are the main forks of the jobs for which `is_random` is true, and whatever the tables' access
/// methods need.
pub fn prepare_reading<'a>(
    jobs: impl Iterator<Item = &'a RelationJob<'a>>,
    is_random: impl Fn(&RelationJob<'a>) -> bool,
) {
    let (mut forks, mut with_undo) = (Vec::new(), None);
    for job in jobs {
        let method = job.method().and_then(AccessMethod::table).filter(|method| method.has_undo());
        forks.extend(job.main.as_ref().filter(|_| method.is_some() || is_random(job)));
        with_undo = with_undo.or(method);
    }
    match with_undo {
        Some(method) => method.prepare_reading(&forks),
        None => ForkFiles::allow_random_access_to_all(forks.into_iter()),
    }
}
