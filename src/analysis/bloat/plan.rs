//! Which relations a report covers, and their files.

use std::{collections::HashSet, ptr};

use crate::{
    analysis::inspect::engine_of,
    cluster::{Absence, Engine, Error, ForkFiles, Kind, Relation, Selected, Selection},
    finding::defect,
    types::{Count, Fork},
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

/// Tells jobs apart for as long as their relations live.
pub type JobId = *const Relation;

impl<'a> Job<'a> {
    pub fn open(relation: &'a Relation) -> Self {
        if relation.absence == Some(Absence::Lost) {
            let finding =
                defect!(FileMissing, "the file is missing").in_file(relation.describe_path());
            relation.context.report_unless_unsettled(finding.of(&relation.identity));
        }
        let [main, fsm, vm] =
            [Fork::Main, Fork::Fsm, Fork::Vm].map(|fork| ForkFiles::open(relation, fork));
        let children = relation
            .children
            .iter()
            .filter(|child| is_covered(child) && !is_left_out_catalog(child));
        Self {
            relation,
            engine: main.as_ref().and_then(engine_of),
            main,
            fsm,
            vm,
            children: children.map(|child| Self::open(child)).collect(),
        }
    }

    pub fn id(&self) -> JobId {
        self.relation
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

fn is_covered(relation: &Relation) -> bool {
    matches!(
        relation.kind,
        None | Some(Kind::Table | Kind::MaterializedView | Kind::PartitionedTable | Kind::Toast)
    )
}

fn is_left_out_catalog(relation: &Relation) -> bool {
    relation.is_system() && relation.absence == Some(Absence::PrunedCopy)
}

/// The selected tables, less those that another of them brings along.
pub fn roots(selection: &Selection) -> Result<Vec<&Relation>, Error> {
    let mut chosen = Vec::new();
    let mut left_out = 0;
    for Selected { relation, by_pattern, .. } in &selection.relations {
        if !by_pattern {
            require_table(relation, selection.relations.len() == 1)?;
        } else if !is_covered(relation) {
            continue;
        } else if is_left_out_catalog(relation) {
            left_out += 1;
            continue;
        }
        chosen.push(&**relation);
    }
    if let Some(cluster) = selection.cluster.as_ref().filter(|_| left_out > 0) {
        cluster
            .context
            .journal
            .note(format!("This is a pruned copy: it lacks {}.", Count(left_out, "system table")));
    }

    let mut taken = HashSet::<JobId>::new();
    let mut below: Vec<&Relation> = chosen.clone();
    while let Some(relation) = below.pop() {
        below.extend(
            relation
                .children
                .iter()
                .map(|child| &**child)
                .filter(|child| taken.insert(ptr::from_ref(child))),
        );
    }
    chosen.retain(|relation| taken.insert(ptr::from_ref(relation)));
    Ok(chosen)
}

fn require_table(relation: &Relation, is_only_one: bool) -> Result<(), Error> {
    let unsuitable = |cause: String, advice: &str| {
        Err(Error::Unsuitable { name: relation.label(), cause, advice: advice.into() })
    };
    match (relation.kind, relation.absence) {
        (Some(kind), _) if !is_covered(relation) && kind != Kind::Sequence => unsuitable(
            format!("has no table storage (its kind is {})", kind.in_words()),
            "Name a table.",
        ),
        (_, Some(absence)) if is_only_one && absence != Absence::Lost => unsuitable(
            format!("cannot be measured: {}", absence.explanation()),
            &format!("Its file belongs at {}.", relation.describe_path()),
        ),
        _ => Ok(()),
    }
}
