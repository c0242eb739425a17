//! Building relations from the rows of `pg_class` and of the catalogs that it refers to.

use std::{collections::BTreeSet, sync::Arc};

use foldhash::HashMap;

use super::{
    Catalog,
    database_files::DatabaseFiles,
    hierarchy,
    index_row::IndexRow,
    rows::{AmRow, CatalogRow, ClassRow, InheritsRow, NamedRow},
    salvage::Salvage,
    scan::{CatalogRows, Certainty, Completeness},
};
use crate::{
    base::{
        finding::{Finding, defect},
        parallel,
        types::{Fork, Identity, Oid},
    },
    cluster::{Engine, MissingFileReason, Persistence, Relation, RelationKind},
    datadir::layout::tablespace_path,
    datum::Encoding,
    format::file_name::FileStem,
    source::join,
};

pub(super) const ZHEAP_AM: Oid = Oid(8193);

/// The current rows of the catalogs that name and link one database's relations.
pub struct RelationRows<'a> {
    pub files: DatabaseFiles<'a>,
    encoding: Encoding,
    pub classes: CatalogRows<ClassRow>,
    pub namespaces: CatalogRows<NamedRow>,
    access_methods: CatalogRows<AmRow>,
    indexes: CatalogRows<IndexRow>,
    inherits: CatalogRows<InheritsRow>,
}

impl<'a> RelationRows<'a> {
    /// The catalogs that are read after `pg_class`, because `pg_class` has their filenodes.
    pub const OTHERS: [Catalog; 4] =
        [Catalog::NAMESPACE, Catalog::AM, Catalog::INDEX, Catalog::INHERITS];

    /// Reads the other catalogs, checks them against `classes`, and rebuilds lost rows where it
    /// can.
    pub fn read(files: DatabaseFiles<'a>, classes: CatalogRows<ClassRow>) -> Self {
        let dialect = files.cluster.dialect;
        let [pg_namespace, pg_am, pg_index, pg_inherits] =
            Self::OTHERS.map(|catalog| files.catalog(catalog, Some(&classes)));
        let mut rows = Self {
            encoding: files.entry.encoding.unwrap_or_default(),
            namespaces: CatalogRows::read(&pg_namespace, dialect),
            access_methods: CatalogRows::read(&pg_am, dialect),
            indexes: CatalogRows::read(&pg_index, dialect),
            inherits: CatalogRows::read(&pg_inherits, dialect),
            classes,
            files,
        };
        // Otherwise the pages of two catalogs can be from different moments.
        if rows.files.cluster.trust().is_consistent() {
            rows.check_references();
        }
        let Self { files, classes, inherits, .. } = &mut rows;
        if classes.completeness <= Completeness::Absent {
            Salvage::new(files, classes).add_lost_tables(classes, inherits);
        }
        if inherits.completeness <= Completeness::Absent {
            Salvage::new(files, classes).add_lost_partitions(classes, inherits);
        }
        rows
    }

    /// The completeness of the least complete catalog that names or links relations.
    pub fn completeness(&self) -> Completeness {
        let Self { classes, namespaces, indexes, inherits, .. } = self;
        classes
            .completeness
            .min(namespaces.completeness)
            .min(indexes.completeness)
            .min(inherits.completeness)
    }

    /// Reports each catalog that lacks a row which other rows refer to, and marks it as damaged.
    /// This finds lost rows without reading an index.
    fn check_references(&mut self) {
        let Self { files, classes, namespaces, indexes, inherits, .. } = self;
        let relations = (indexes.certain().flat_map(|row| [row.indexrelid, row.indrelid]))
            .chain(inherits.certain().flat_map(|row| [row.inhrelid, row.inhparent]))
            .chain(classes.certain().filter_map(|class| class.reltoastrelid.valid()))
            .chain([Catalog::CLASS.oid])
            .chain(Salvage::new(files, classes).tables_in_pg_type(classes));
        let missing_classes = missing_from(classes, relations);
        let is_not_temporary = |class: &&ClassRow| class.relpersistence != Persistence::Temporary;
        let missing_schemas = missing_from(
            namespaces,
            classes.certain().filter(is_not_temporary).map(|class| class.relnamespace),
        );
        let is_index = |class: &&ClassRow| {
            matches!(class.relkind, RelationKind::Index | RelationKind::PartitionedIndex)
        };
        let missing_indexes =
            missing_from(indexes, classes.certain().filter(is_index).map(|class| class.oid));
        let children: BTreeSet<_> = inherits.iter().map(|row| row.inhrelid).collect();
        let partitions = classes.certain().filter(|class| class.relispartition && !is_index(class));
        let missing_parents =
            partitions.map(|class| class.oid).filter(|oid| !children.contains(oid)).collect();

        let cases = [
            (Catalog::CLASS, classes.completeness, "relation", missing_classes),
            (Catalog::NAMESPACE, namespaces.completeness, "schema", missing_schemas),
            (Catalog::INDEX, indexes.completeness, "index", missing_indexes),
            (Catalog::INHERITS, inherits.completeness, "partition", missing_parents),
        ];
        let checked =
            cases.map(|(catalog, completeness, noun, missing): (_, _, _, BTreeSet<Oid>)| {
                let Some(first) = missing.first().filter(|_| completeness > Completeness::Absent)
                else {
                    return completeness;
                };
                let defect = defect!(
                    CatalogRowMissing,
                    "the catalog has no row for {noun} {first}, but other catalog rows refer to that {noun}"
                );
                let finding = files.catalog(catalog, Some(classes)).finding(defect);
                files
                    .cluster
                    .journal()
                    .report(Finding { count: Some(missing.len() as u64), ..finding });
                Completeness::Damaged
            });
        [
            classes.completeness,
            namespaces.completeness,
            indexes.completeness,
            inherits.completeness,
        ] = checked;
    }

    /// The database's own relations, or if `shared`, the shared catalogs as this database lists
    /// them. They are linked to their parents, and in order of OID.
    pub fn relations(&self, shared: bool) -> Vec<Arc<Relation>> {
        let describe = |(class, certainty): &(ClassRow, Certainty)| {
            let relation = (class.relisshared == shared).then(|| {
                Arc::new(Relation {
                    is_undecided: certainty.is_undecided(),
                    ..self.relation(class)
                })
            })?;
            // If the transaction logs cannot tell whether a table was dropped, its file decides.
            let exists = *certainty == Certainty::Certain
                || !relation.files.is_empty()
                || !relation.has_storage()
                || relation.is_system();
            exists.then_some((class.oid, relation))
        };
        let mut relations: Vec<_> =
            parallel::map(&self.classes.current, describe).into_iter().flatten().collect();
        self.explain_absences(&mut relations);
        hierarchy::link(relations, &self.parents())
    }

    /// Sets `absence` for each relation that should have a main fork and has none.
    fn explain_absences(&self, relations: &mut [(Oid, Arc<Relation>)]) {
        let is_absent =
            |relation: &Relation| relation.has_storage() && !relation.has_fork(Fork::Main);
        let is_pruned =
            relations.iter().any(|(_, relation)| relation.is_system() && is_absent(relation));
        for (oid, relation) in relations.iter_mut().filter(|(_, relation)| is_absent(relation)) {
            let tablespace = self
                .classes
                .get(*oid)
                .and_then(|class| class.reltablespace.valid())
                .unwrap_or(self.files.entry.tablespace);
            let is_present = self
                .files
                .cluster
                .shared
                .tablespaces
                .get(&tablespace)
                .is_some_and(|tablespace| tablespace.is_present);
            let relation = hierarchy::unshared(relation);
            relation.absence = Some(match self.files.folders.get(&tablespace) {
                Some(folder) if folder.is_unreadable => MissingFileReason::FolderUnreadable,
                _ if !is_present => MissingFileReason::TablespaceAbsent,
                _ if relation.persistence == Some(Persistence::Temporary) => {
                    MissingFileReason::NotKept
                }
                _ if !relation.is_logged() && !relation.trust().is_shut_down() => {
                    MissingFileReason::NotKept
                }
                _ if is_pruned => MissingFileReason::PrunedCopy,
                _ => MissingFileReason::Lost,
            });
        }
    }

    /// Maps the OID of each partition, TOAST table and index to the OID of its table.
    fn parents(&self) -> HashMap<Oid, Oid> {
        let is_partition = |oid| self.classes.get(oid).is_some_and(|class| class.relispartition);
        let partitions = self
            .inherits
            .iter()
            .filter(|row| is_partition(row.inhrelid) && !row.inhdetachpending)
            .map(|row| (row.inhrelid, row.inhparent));
        let toasts =
            self.classes.iter().filter_map(|class| Some((class.reltoastrelid.valid()?, class.oid)));
        // Indexes come last, so a partition of an index gets its table as parent, not its parent
        // index.
        let indexes = self.indexes.iter().map(|row| (row.indexrelid, row.indrelid));
        partitions.chain(toasts).chain(indexes).collect()
    }

    fn relation(&self, class: &ClassRow) -> Relation {
        let DatabaseFiles { cluster, entry, .. } = self.files;
        let schema =
            self.namespaces.get(class.relnamespace).map(|row| self.encoding.decode(&row.name));
        let tablespace = class.reltablespace.valid().unwrap_or(entry.tablespace);
        let files = match class.relkind.has_storage() {
            true => self.relation_files(class, tablespace, schema.as_deref()),
            false => Relation {
                path: None,
                ..Relation::anonymous(&cluster.storage, &cluster.logs, String::new(), Vec::new())
            },
        };
        let (am, engine) = self.access_method(class);
        Relation {
            identity: Identity {
                database: entry.name.clone().filter(|_| !class.relisshared),
                schema,
                name: Some(self.encoding.decode(&class.relname)),
                oid: Some(class.oid),
            },
            database_oid: Some(entry.oid).filter(|_| !class.relisshared),
            kind: Some(class.relkind),
            persistence: Some(class.relpersistence),
            am,
            engine,
            tablespace: cluster
                .shared
                .tablespaces
                .get(&tablespace)
                .and_then(|tablespace| tablespace.name.clone()),
            natts: Some(class.relnatts.into()),
            fillfactor: class.fillfactor(),
            options: class.table_options(),
            statistics: class.statistics,
            index: self
                .indexes
                .get(class.oid)
                .map(|row| row.facts_with(class, self.classes.get(row.indrelid))),
            ..files
        }
    }

    /// The files of a relation that has storage, with nothing else filled in.
    fn relation_files(&self, class: &ClassRow, tablespace: Oid, schema: Option<&str>) -> Relation {
        let DatabaseFiles { cluster, entry, folders, .. } = &self.files;
        let folder =
            if class.relisshared { Some(&cluster.shared.global) } else { folders.get(&tablespace) };
        let mut stem = FileStem { filenode: self.files.filenode(class), backend: None };
        if class.relpersistence == Persistence::Temporary {
            // Its schema is pg_temp_N or pg_toast_temp_N, and its files start with tN.
            stem.backend = schema.and_then(|schema| schema.rsplit('_').next()?.parse().ok());
        }
        match folder {
            Some(folder) => folder.relation(&cluster.storage, &cluster.logs, stem),
            None => {
                let folder =
                    join(&tablespace_path(tablespace, cluster.dialect), &entry.oid.to_string());
                Relation::from_names(&cluster.storage, &cluster.logs, &folder, stem, &[])
            }
        }
    }

    /// The name of the relation's access method, and the engine behind it.
    fn access_method(&self, class: &ClassRow) -> (Option<String>, Option<Engine>) {
        let row = self.access_methods.get(class.relam);
        let is_same_handler = |&(oid, handler, _): &(u32, u32, Engine)| {
            row.map_or(class.relam.0 == oid, |row| row.amhandler.0 == handler)
        };
        let is_zheap = self.files.cluster.dialect.is_zheap()
            && row
                .zip(self.access_methods.get(ZHEAP_AM))
                .map_or(class.relam == ZHEAP_AM, |(row, zheap)| row.amhandler == zheap.amhandler);
        let engine = Engine::BUILT_IN
            .into_iter()
            .find(is_same_handler)
            .map(|(.., engine)| engine)
            .or(is_zheap.then_some(Engine::Zheap));
        // An extension's OIDs differ from database to database.
        let engine = engine.or(row.filter(|row| row.named.name == b"bloom").map(|_| Engine::Bloom));
        let name = row
            .map(|row| self.encoding.decode(&row.named.name))
            .or(engine.map(|engine| engine.to_string()));
        // A sequence's row names no access method, and a catalog's row may be a substitute.
        let is_heap = class.relkind == RelationKind::Sequence
            || class.relkind == RelationKind::Table && class.oid < Oid::FIRST_NORMAL;
        (name, engine.or(is_heap.then_some(Engine::Heap)))
    }
}

/// The OIDs in `wanted` that have no row in `rows`.
fn missing_from<R: CatalogRow<Key = Oid>>(
    rows: &CatalogRows<R>,
    wanted: impl Iterator<Item = Oid>,
) -> BTreeSet<Oid> {
    wanted.filter(|&oid| rows.get(oid).is_none()).collect()
}
