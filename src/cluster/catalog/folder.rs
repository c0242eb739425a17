//! The listing of one folder of relation files, such as `base/5` or `global`.

use std::{collections::BTreeMap, io, sync::Arc};

use super::Catalog;
use crate::{
    base::{
        sort::Sort,
        types::{Identity, Oid},
    },
    cluster::{Engine, IndexFacts, Logs, Relation, RelationKind, Storage},
    format::file_name::{FileName, FileStem},
    source::Source,
};

/// The names in one folder, grouped by the relation that they belong to.
#[derive(Default)]
pub struct RelationFolder {
    pub path: String,
    /// Each relation's files, in order of fork and segment.
    pub relations: BTreeMap<FileStem, Vec<FileName>>,
    /// The names that are not those of relation files.
    pub other_names: Vec<String>,
    /// Whether the folder exists, but could not be listed.
    pub is_unreadable: bool,
}

impl RelationFolder {
    /// Lists the folder at `path`, and reports nothing.
    pub fn list(source: &dyn Source, path: String) -> io::Result<Self> {
        let names = source.list(&path)?;
        Ok(Self::with_names(path, names))
    }

    /// Lists the folder at `path`. If that fails, the result is empty, and the error is reported
    /// unless the folder does not exist.
    pub fn list_or_empty(storage: &Storage, path: String) -> Self {
        match storage.list_or_report(&path) {
            Ok(names) => Self::with_names(path, names),
            Err(error) => Self {
                path,
                is_unreadable: error.kind() != io::ErrorKind::NotFound,
                ..Self::default()
            },
        }
    }

    fn with_names(path: String, names: Vec<String>) -> Self {
        let mut folder = Self { path, ..Self::default() };
        for name in names {
            match FileName::parse(&name) {
                Some(name) => folder.relations.entry(name.stem).or_default().push(name),
                None => folder.other_names.push(name),
            }
        }
        folder.relations.values_mut().for_each(|names| names.order());
        folder
    }

    /// Whether the folder has no files of any kind.
    pub fn is_empty(&self) -> bool {
        self.relations.is_empty() && self.other_names.is_empty()
    }

    /// The files with this stem, as a relation with no name yet. There may be no such files.
    pub fn relation(&self, storage: &Arc<Storage>, logs: &Arc<Logs>, stem: FileStem) -> Relation {
        let names = self.relations.get(&stem).map_or(&[][..], Vec::as_slice);
        Relation::from_names(storage, logs, &self.path, stem, names)
    }

    /// A catalog in this folder, with one of its indexes as a child. `filenode_of` maps the OID of
    /// each to its filenode.
    pub fn catalog(
        &self,
        storage: &Arc<Storage>,
        logs: &Arc<Logs>,
        database: Option<&str>,
        catalog: Catalog,
        filenode_of: impl Fn(Oid) -> Oid,
    ) -> Relation {
        let relation = |(name, oid): (&str, Oid)| Relation {
            identity: Identity {
                database: database.map(String::from),
                schema: Some("pg_catalog".into()),
                name: Some(name.into()),
                oid: Some(oid),
            },
            ..self.relation(storage, logs, FileStem { filenode: filenode_of(oid), backend: None })
        };
        let index = Relation {
            kind: Some(RelationKind::Index),
            engine: Some(Engine::Btree),
            index: Some(IndexFacts { indisvalid: true, ..IndexFacts::default() }),
            ..relation(catalog.index)
        };
        Relation { children: vec![Arc::new(index)], ..relation((catalog.name, catalog.oid)) }
    }
}

/// Makes these catalogs and their indexes quick to read, which matters in a compressed archive.
pub fn prefetch_catalogs<'a>(catalogs: impl IntoIterator<Item = &'a Relation>) {
    let relations = (catalogs.into_iter())
        .flat_map(|catalog| catalog.children.iter().map(|index| &**index).chain([catalog]));
    let relations: Vec<_> = relations.collect();
    let files = relations.iter().flat_map(|relation| &relation.files);
    let paths: Vec<_> = files.map(|file| file.path.clone()).collect();
    if let Some(any) = relations.first() {
        any.storage.source.prefetch(&paths);
    }
}
