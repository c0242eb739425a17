//! The databases and tablespaces of a cluster.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    Catalog, RelationFolder,
    collation_rows::DatabaseRow,
    mapped::read_filenode_map,
    rewritten::with_rewritten,
    rows::NamedRow,
    scan::{CatalogRows, Certainty, Completeness, missing_catalog_finding},
};
use crate::{
    base::{
        dialect::Dialect,
        finding::defect,
        sort::Sort,
        types::{Oid, Quoted, Xid},
    },
    cluster::{Logs, Relation, Storage},
    datadir::layout::{DEFAULT_TABLESPACE, GLOBAL_TABLESPACE, numbered, tablespace_path},
    datum::{CollationDefinition, Encoding},
    format::{file_name::FileStem, filenode_map::FilenodeMap},
    source::{Source, join},
};

/// A tablespace that `pg_tablespace` or `pg_tblspc` lists.
#[derive(Clone)]
pub struct Tablespace {
    pub oid: Oid,
    /// `None` if `pg_tablespace` has no row for it.
    pub name: Option<String>,
    /// The folder that holds a folder for each database. For `pg_global`, it holds the files
    /// themselves.
    pub path: String,
    /// Where its link in `pg_tblspc` points.
    pub location: Option<String>,
    /// Whether the folder at `path` exists.
    pub is_present: bool,
}

impl Tablespace {
    /// False only for `pg_global`, which has no folders for databases.
    pub fn holds_databases(&self) -> bool {
        self.oid != GLOBAL_TABLESPACE
    }

    /// The path of a database's folder in this tablespace.
    pub fn folder_of(&self, database: Oid) -> String {
        join(&self.path, &database.to_string())
    }
}

/// A database as `pg_database` lists it, before any of its own catalogs is read.
#[derive(Clone)]
pub struct DatabaseEntry {
    pub oid: Oid,
    /// `None` for a folder that a damaged `pg_database` does not name.
    pub name: Option<String>,
    pub encoding: Option<Encoding>,
    pub datfrozenxid: Option<Xid>,
    /// Its default collation, if `pg_database` gives it.
    pub collation: Option<CollationDefinition>,
    /// Its default tablespace.
    pub tablespace: Oid,
    /// Its folder in its default tablespace.
    pub path: String,
    /// Whether the folder at `path` exists and is not empty.
    pub is_present: bool,
}

impl DatabaseEntry {
    /// Whether this is the template that has only catalogs, and allows no connections.
    pub fn is_template0(&self) -> bool {
        self.name.as_deref() == Some("template0")
    }

    /// The database's name, quoted if SQL needs that, or else its OID.
    pub fn label(&self) -> String {
        self.name.as_deref().map_or_else(|| self.oid.to_string(), |name| Quoted(name).to_string())
    }
}

/// What `pg_database` and `pg_tablespace` say, with the listing of `global`.
pub struct SharedCatalogs {
    pub databases: Vec<DatabaseEntry>,
    pub tablespaces: BTreeMap<Oid, Tablespace>,
    pub(super) global: Arc<RelationFolder>,
    pub(super) filenode_map: FilenodeMap,
    /// Whether `global/pg_filenode.map` could be read.
    pub(super) has_filenode_map: bool,
    pub pg_database: Relation,
    /// Whether all of `pg_database` was read. Only then is a folder that it does not list an
    /// orphan.
    pub knows_every_database: bool,
}

fn open_shared(
    (global, filenode_map): (&RelationFolder, &FilenodeMap),
    storage: &Arc<Storage>,
    logs: &Arc<Logs>,
    catalog: Catalog,
) -> Relation {
    let filenode_of = |oid| filenode_map.get(&oid).copied().unwrap_or(oid);
    with_rewritten(global.catalog(storage, logs, None, catalog, filenode_of), catalog, "global")
}

impl SharedCatalogs {
    /// The files of a shared catalog, which may be missing.
    pub(super) fn catalog(
        &self,
        storage: &Arc<Storage>,
        logs: &Arc<Logs>,
        catalog: Catalog,
    ) -> Relation {
        open_shared((&self.global, &self.filenode_map), storage, logs, catalog)
    }

    /// Whether `global` has the file of the shared catalog with this OID.
    pub fn has_file_of(&self, catalog: Oid) -> bool {
        let filenode = self.filenode_map.get(&catalog).copied().unwrap_or(catalog);
        self.global.relations.contains_key(&FileStem { filenode, backend: None })
    }

    /// Reads both catalogs, and reports damage to them. Where rows are lost, databases and
    /// tablespaces are found by their folders, and have no names.
    pub fn read(storage: &Arc<Storage>, logs: &Arc<Logs>, dialect: Dialect) -> Self {
        let global = RelationFolder::list_or_empty(storage, "global".into());
        let (filenode_map, has_filenode_map) = read_filenode_map(&global, storage, logs, dialect);
        let [pg_database, pg_tablespace] = [Catalog::DATABASE, Catalog::TABLESPACE]
            .map(|name| open_shared((&global, &filenode_map), storage, logs, name));
        let tablespaces = read_tablespaces(
            &*storage.source,
            dialect,
            &CatalogRows::read(&pg_tablespace, dialect),
        );
        let rows = CatalogRows::read(&pg_database, dialect);
        if rows.current.is_empty() && rows.completeness >= Completeness::Unproven {
            let defect = defect!(CatalogRowMissing, "the catalog lists no database");
            storage.journal.report(pg_database.finding(defect));
        }
        let knows_every_database = rows.is_complete() && !rows.current.is_empty();
        let databases = read_databases(&*storage.source, dialect, &rows, &tablespaces);
        let global = Arc::new(global);
        Self {
            databases,
            tablespaces,
            global,
            filenode_map,
            has_filenode_map,
            pg_database,
            knows_every_database,
        }
    }

    /// For the `databases` that a server lists to a role that may not read pages.
    pub fn listed(storage: &Arc<Storage>, logs: &Arc<Logs>, databases: Vec<DatabaseEntry>) -> Self {
        let global = RelationFolder { is_unreadable: true, ..RelationFolder::default() };
        Self {
            databases,
            tablespaces: BTreeMap::new(),
            pg_database: global.catalog(storage, logs, None, Catalog::DATABASE, |oid| oid),
            global: Arc::new(global),
            filenode_map: FilenodeMap::default(),
            has_filenode_map: false,
            knows_every_database: true,
        }
    }

    /// Reports an error if `pg_database` has no file.
    pub fn require_pg_database(&self) {
        let consequence = "the databases' names and encodings are unknown";
        let absence = missing_catalog_finding(&self.pg_database, consequence)
            .filter(|_| !self.global.is_unreadable);
        self.pg_database.journal().report_all(absence);
    }
}

fn read_tablespaces(
    source: &dyn Source,
    dialect: Dialect,
    rows: &CatalogRows<NamedRow>,
) -> BTreeMap<Oid, Tablespace> {
    let built_in = [(DEFAULT_TABLESPACE, "pg_default"), (GLOBAL_TABLESPACE, "pg_global")];
    let mut tablespaces = BTreeMap::new();
    let mut add = |oid, name| {
        let path = tablespace_path(oid, dialect);
        let location = source.link_target(&format!("pg_tblspc/{oid}"));
        let is_present = folder_exists(source, &path);
        tablespaces.insert(oid, Tablespace { oid, name, location, is_present, path });
    };
    numbered(source, "pg_tblspc").into_iter().for_each(|oid| add(oid, None));
    built_in.into_iter().for_each(|(oid, name)| add(oid, Some(name.to_owned())));
    rows.iter().for_each(|row| add(row.oid, Some(Encoding::default().decode(&row.name))));
    tablespaces
}

/// If permission is denied, the folder counts as present. Reading it will then report the cause.
fn folder_exists(source: &dyn Source, path: &str) -> bool {
    source
        .stat(path)
        .map_or_else(|error| error.kind() == std::io::ErrorKind::PermissionDenied, |_| true)
}

/// A partial copy of a cluster may have a database's folder with nothing in it.
fn is_empty_folder(source: &dyn Source, folder: &str) -> bool {
    !source.exists(&join(folder, "PG_VERSION"))
        && source.list(folder).is_ok_and(|names| names.is_empty())
}

fn read_databases(
    source: &dyn Source,
    dialect: Dialect,
    rows: &CatalogRows<DatabaseRow>,
    tablespaces: &BTreeMap<Oid, Tablespace>,
) -> Vec<DatabaseEntry> {
    let entry = |oid: Oid, tablespace| {
        let path = join(&tablespace_path(tablespace, dialect), &oid.to_string());
        DatabaseEntry {
            oid,
            name: None,
            encoding: None,
            datfrozenxid: None,
            collation: None,
            tablespace,
            is_present: folder_exists(source, &path) && !is_empty_folder(source, &path),
            path,
        }
    };
    let mut databases = Vec::new();
    for (row, certainty) in &rows.current {
        let database = DatabaseEntry {
            name: Some(row.encoding.decode_shared(&row.named.name)),
            encoding: Some(row.encoding),
            datfrozenxid: Some(row.datfrozenxid),
            collation: row.collation.clone(),
            ..entry(row.named.oid, row.dattablespace)
        };
        if database.is_present || *certainty == Certainty::Certain {
            databases.push(database);
        }
    }
    // Every cluster has a database, so an empty `pg_database` has lost rows.
    if !rows.is_complete() || rows.current.is_empty() {
        // Only a database's folder in its default tablespace has `PG_VERSION`.
        for tablespace in tablespaces.values().filter(|tablespace| tablespace.holds_databases()) {
            let unnamed = numbered(source, &tablespace.path)
                .into_iter()
                .filter(|&oid| rows.get(oid).is_none());
            let is_home = |entry: &DatabaseEntry| {
                tablespace.oid == DEFAULT_TABLESPACE
                    || source.exists(&join(&entry.path, "PG_VERSION"))
            };
            databases.extend(unnamed.map(|oid| entry(oid, tablespace.oid)).filter(is_home));
        }
    }
    databases.order_by_key(|database| database.oid);
    databases.dedup_by_key(|database| database.oid);
    databases
}
