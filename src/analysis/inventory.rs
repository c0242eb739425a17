//! `ls`: the relations of a cluster, their files, and the files that belong to no relation.

use std::{collections::HashSet, sync::Arc};

use serde::Serialize;

use crate::{
    base::{
        parallel,
        sort::Sort,
        types::{Fork, Identity, Oid, Quoted},
    },
    cluster::{Input, Persistence, Relation, RelationKind, Selection, StoredFile, Stray},
};

/// Names the table that a partition, a TOAST table or an index belongs to.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Parent {
    pub parent: Option<String>,
    pub parent_schema: Option<String>,
    pub parent_oid: Option<Oid>,
}

/// What the catalogs say about a relation. Every record about a whole relation starts with these
/// fields.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RelationDescription {
    #[serde(flatten)]
    pub identity: Identity,
    pub kind: Option<RelationKind>,
    pub am: Option<String>,
    pub persistence: Option<Persistence>,
    #[serde(flatten)]
    pub parent: Parent,
    pub path: Option<String>,
    #[serde(skip)]
    pub label: String,
    #[serde(skip)]
    pub is_system: bool,
}

impl RelationDescription {
    /// The relation's kind in words, such as "unlogged hash index". "permanent" and "heap" are left
    /// out.
    pub fn kind_in_words(&self) -> Option<String> {
        let kind = self.kind?;
        let persistence = self.persistence.filter(|&kept| kept != Persistence::Permanent);
        let am =
            self.am.as_deref().filter(|&am| am != "heap" && kind != RelationKind::PartitionedIndex);
        let words = [
            persistence.map(|kept| kept.to_string()),
            am.map(|am| Quoted(am).to_string()),
            Some(kind.in_words()),
        ];
        Some(words.into_iter().flatten().collect::<Vec<_>>().join(" "))
    }

    /// Copies the fields from `relation`. No file is read.
    pub fn of(relation: &Relation) -> Self {
        let Identity { schema, name, oid, .. } = relation.parent.clone().unwrap_or_default();
        Self {
            identity: relation.identity.clone(),
            kind: relation.kind,
            am: relation.am.clone(),
            persistence: relation.persistence,
            parent: Parent { parent: name, parent_schema: schema, parent_oid: oid },
            path: relation.path.as_deref().map(|path| relation.storage.record_path(path)),
            label: relation.label(),
            is_system: relation.is_system(),
        }
    }
}

/// One segment file of a relation.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct FileEntry {
    pub path: String,
    pub fork: Fork,
    pub segment: u32,
    /// In bytes. `None` if the file could not be measured.
    pub size: Option<u64>,
}

/// One relation, with its files and their sizes.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RelationEntry {
    #[serde(flatten)]
    pub description: RelationDescription,
    pub filenode: Option<Oid>,
    pub tablespace: Option<String>,
    /// The bytes in the main fork, as `pg_relation_size` gives them.
    pub size: Option<u64>,
    /// The bytes in all its forks.
    pub total_size: Option<u64>,
    pub files: Vec<FileEntry>,
    /// Why the main fork is missing, if the relation should have one.
    pub absence: Option<&'static str>,
}

impl RelationEntry {
    fn of(relation: &Relation) -> Self {
        let measure = |file: &StoredFile| FileEntry {
            path: relation.storage.record_path(&file.path),
            fork: file.fork,
            segment: file.segment,
            size: relation.storage.source.stat(&file.path).ok().map(|stat| stat.len),
        };
        let files: Vec<_> = relation.files.iter().map(measure).collect();
        let size_of = |wanted: fn(Fork) -> bool| {
            let sizes = files.iter().filter(|file| wanted(file.fork)).map(|file| file.size);
            sizes.sum::<Option<u64>>().filter(|_| relation.absence.is_none())
        };
        Self {
            description: RelationDescription::of(relation),
            filenode: relation.filenode,
            tablespace: relation.tablespace.clone(),
            size: size_of(|fork| fork == Fork::Main),
            total_size: size_of(|_| true),
            absence: relation.absence.map(|absence| absence.explanation()),
            files,
        }
    }
}

/// Everything that `ls` lists.
pub struct Inventory {
    /// Sorted by database, schema and name.
    pub relations: Vec<RelationEntry>,
    pub strays: Vec<Stray>,
}

/// How far to look for files that belong to no relation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StraySearch {
    Nowhere,
    SelectedDatabases,
    WholeCluster,
}

impl StraySearch {
    /// The search that fits a command line: none if it names relations, one database with `-d`, and
    /// otherwise the whole cluster.
    pub fn for_arguments(names_relations: bool, input: &Input) -> Self {
        match (names_relations, &input.dbname) {
            (true, _) => Self::Nowhere,
            (false, Some(_)) => Self::SelectedDatabases,
            (false, None) => Self::WholeCluster,
        }
    }
}

impl Inventory {
    /// Measures the files of the selected relations, and searches for stray files. Views and other
    /// relations without files are listed only if the user named them, except for partitioned ones.
    pub fn of(selection: &Selection, search: StraySearch) -> Self {
        let mut seen = HashSet::new();
        let is_stored = |relation: &Relation| {
            relation.has_storage()
                || matches!(
                    relation.kind,
                    Some(RelationKind::PartitionedTable | RelationKind::PartitionedIndex)
                )
        };
        let listed: Vec<_> = (selection.relations.iter())
            .filter(|selected| !selected.by_pattern || is_stored(&selected.relation))
            .filter(|selected| seen.insert(Arc::as_ptr(&selected.relation)))
            .collect();
        let mut relations = parallel::map(listed, |selected| RelationEntry::of(&selected.relation));
        relations.order_by(|a, b| {
            let [a, b] = [a, b].map(|entry| &entry.description.identity);
            (&a.database, &a.schema, &a.name).cmp(&(&b.database, &b.schema, &b.name))
        });

        Self { relations, strays: strays(selection, search) }
    }
}

/// The files and folders that belong to no relation, sorted by path.
pub fn strays(selection: &Selection, search: StraySearch) -> Vec<Stray> {
    let Some(cluster) = selection.cluster.as_ref().filter(|_| search != StraySearch::Nowhere)
    else {
        return Vec::new();
    };
    let by_database =
        parallel::map(selection.databases.iter(), |database| Stray::in_database(cluster, database));
    let mut strays: Vec<_> = by_database.into_iter().flatten().collect();
    if search == StraySearch::WholeCluster {
        strays.extend(Stray::outside_databases(cluster));
    }
    strays.order_by(|a, b| a.path.cmp(&b.path));
    strays
}
