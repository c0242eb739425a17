//! The relations of one database, and their files.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use rayon::prelude::*;

use super::{
    Catalog, Column, DatabaseEntry, RelationFolder,
    database_files::DatabaseFiles,
    folder::prefetch_catalogs,
    relations::RelationRows,
    rows::Row,
    scan::{CatalogRows, Certainty, Completeness, missing_catalog_finding},
};
use crate::{
    base::types::{Identity, Oid},
    cluster::{Cluster, Relation},
    datum::Encoding,
    format::file_name::FileStem,
    source::join,
};

pub struct Database {
    /// `None` for the catalogs that all databases share.
    pub entry: Option<DatabaseEntry>,
    /// Unless it is complete, this includes the files that no relation claims.
    pub relations: Vec<Arc<Relation>>,
    /// Whether every relation and its file are known, so that any other file is no relation's.
    pub is_complete: bool,
    /// Whether a catalog that names or links its relations is damaged.
    pub has_damaged_catalog: bool,
    pub(super) folders: Vec<Arc<RelationFolder>>,
    /// Those of [`Catalog::IN_DATABASE`], wherever they are or should be.
    catalogs: Vec<Relation>,
}

impl Database {
    /// Reads these databases. The shared catalogs come last, as one more.
    pub fn read_all(cluster: &Cluster, entries: &[&DatabaseEntry]) -> Vec<Self> {
        let all: Vec<_> =
            entries.par_iter().map(|entry| DatabaseFiles::list(cluster, entry)).collect();
        // In stages, so that a compressed archive is passed over once for each.
        let pg_classes: Vec<_> =
            all.iter().map(|files| files.catalog(Catalog::CLASS, None)).collect();
        prefetch_catalogs(&pg_classes);
        let classes: Vec<_> = pg_classes
            .par_iter()
            .map(|pg_class| CatalogRows::read(pg_class, cluster.dialect))
            .collect();
        let others = all.iter().zip(&classes).flat_map(|(files, classes)| {
            RelationRows::OTHERS.map(|catalog| files.catalog(catalog, Some(classes)))
        });
        prefetch_catalogs(&others.collect::<Vec<_>>());
        let rows: Vec<_> = (all.into_par_iter().zip(classes))
            .map(|(files, classes)| RelationRows::read(files, classes))
            .collect();

        let mut databases: Vec<_> = rows.par_iter().map(Self::local).collect();
        let most_complete = rows.iter().find(|rows| rows.classes.is_complete()).or(rows.first());
        databases.extend(most_complete.map(Self::shared));
        databases
    }

    fn local(rows: &RelationRows) -> Self {
        let (files, relations) = (&rows.files, rows.relations(false));
        let mut folders: Vec<_> = files.folders.values().cloned().collect();
        folders.sort_by(|a, b| a.path.cmp(&b.path));
        let catalog = |catalog| files.catalog(catalog, Some(&rows.classes));
        let database = Self {
            entry: Some(files.entry.clone()),
            // A temporary table's file is named after its schema.
            is_complete: rows.classes.is_complete()
                && rows.namespaces.is_complete()
                && (files.has_filenode_map || has_every_catalog(&relations)),
            has_damaged_catalog: rows.completeness() == Completeness::Damaged,
            relations,
            folders,
            catalogs: Catalog::IN_DATABASE.map(catalog).into(),
        };
        database.with_unclaimed_files(files.cluster)
    }

    /// As one database lists them.
    fn shared(rows: &RelationRows) -> Self {
        let (cluster, relations) = (rows.files.cluster, rows.relations(true));
        let database = Self {
            entry: None,
            is_complete: rows.classes.is_complete()
                && (cluster.shared.has_filenode_map || has_every_catalog(&relations)),
            has_damaged_catalog: false,
            relations,
            folders: vec![cluster.shared.global.clone()],
            catalogs: Vec::new(),
        };
        database.with_unclaimed_files(cluster)
    }

    fn with_unclaimed_files(mut self, cluster: &Cluster) -> Self {
        if !self.is_complete {
            let database = self.entry.as_ref().and_then(|entry| entry.name.clone());
            let identity = Identity { database, ..Identity::default() };
            let unclaimed = self.unclaimed_relations(cluster).into_iter();
            self.relations.extend(
                unclaimed.map(|file| Arc::new(Relation { identity: identity.clone(), ..file })),
            );
        }
        self
    }

    /// `None` for the shared catalogs.
    pub fn oid(&self) -> Option<Oid> {
        self.entry.as_ref().map(|entry| entry.oid)
    }

    pub fn encoding(&self) -> Encoding {
        self.entry.as_ref().and_then(|entry| entry.encoding).unwrap_or_default()
    }

    pub fn relation(&self, oid: Oid) -> Option<&Relation> {
        // The relations that have an OID come first, in its order.
        let is_before = |other: &Arc<Relation>| other.identity.oid.is_some_and(|other| other < oid);
        let found = self.relations.get(self.relations.partition_point(is_before))?;
        (found.identity.oid == Some(oid)).then_some(found)
    }

    /// `None` for the shared catalogs. It may have no file.
    pub fn catalog(&self, catalog: Catalog) -> Option<&Relation> {
        self.catalogs.iter().find(|relation| relation.identity.oid == Some(catalog.oid))
    }

    /// For a command that needs a catalog: it is an error if that has no file.
    pub fn require(&self, catalog: Catalog, consequence: &str) {
        let is_listed = self.folders.iter().all(|folder| !folder.is_unreadable);
        if let Some(catalog) = self.catalog(catalog).filter(|_| is_listed) {
            catalog.journal().report_all(missing_catalog_finding(catalog, consequence));
        }
    }

    /// The current rows of a catalog. There are none if it is missing.
    fn rows_with_certainty<R: Row>(
        &self,
        catalog: Catalog,
        is_wanted: impl Fn(&R) -> bool,
    ) -> impl Iterator<Item = (R, Certainty)> {
        let read = |catalog: &Relation| {
            Some(CatalogRows::read_where(catalog, catalog.storage.dialect?, is_wanted))
        };
        self.catalog(catalog).and_then(read).into_iter().flat_map(|rows| rows.current.into_values())
    }

    pub(super) fn rows<R: Row>(&self, catalog: Catalog) -> impl Iterator<Item = R> {
        self.rows_with_certainty(catalog, |_| true).map(|(row, _)| row)
    }

    /// The user columns of each relation in `wanted`, in order, up to the first that is lost.
    pub fn columns(&self, wanted: &HashSet<Oid>) -> HashMap<Oid, Vec<Column>> {
        let is_wanted = |column: &Column| column.attnum > 0 && wanted.contains(&column.attrelid);
        let mut all = HashMap::<_, Vec<Column>>::new();
        for (column, certainty) in self.rows_with_certainty(Catalog::ATTRIBUTE, is_wanted) {
            let columns = all.entry(column.attrelid).or_default();
            if column.attnum as usize == columns.len() + 1 {
                columns.push(Column { is_undecided: certainty.is_undecided(), ..column });
            }
        }
        all.retain(|_, columns| !columns.is_empty());
        all
    }

    /// The files that a whole `pg_class` does not claim, as relations without names.
    pub fn unclaimed_relations(&self, cluster: &Cluster) -> Vec<Relation> {
        let unclaimed = self.unclaimed().into_iter();
        unclaimed
            .map(|(folder, stem)| folder.relation(&cluster.storage, &cluster.logs, stem))
            .collect()
    }

    /// The sets of files that none of the relations has.
    pub(super) fn unclaimed(&self) -> Vec<(&RelationFolder, FileStem)> {
        let claimed: foldhash::HashSet<_> =
            self.relations.iter().filter_map(|relation| relation.path.as_deref()).collect();
        let all = self
            .folders
            .iter()
            .flat_map(|folder| folder.relations.keys().map(move |&stem| (&**folder, stem)));
        all.filter(|(folder, stem)| {
            !claimed.contains(join(&folder.path, &stem.to_string()).as_str())
        })
        .collect()
    }
}

/// Without `pg_filenode.map`, a catalog that seems to have no file may have been rewritten.
fn has_every_catalog(relations: &[Arc<Relation>]) -> bool {
    relations.iter().all(|relation| !relation.is_system() || relation.absence.is_none())
}
