//! A folder of relation files.

use std::{collections::BTreeMap, io, sync::Arc};

use super::Catalog;
use crate::{
    base::{
        dialect::Dialect,
        finding::{Code, Defect},
        types::{Identity, Oid},
    },
    cluster::{Engine, IndexFacts, Kind, Logs, Relation, Storage},
    format::{
        file_name::{FileName, FileStem},
        filenode_map,
        filenode_map::FilenodeMap,
    },
    source::{Source, join},
};

#[derive(Default)]
pub struct RelationFolder {
    pub path: String,
    /// Each relation's files, in order.
    pub relations: BTreeMap<FileStem, Vec<FileName>>,
    pub other_names: Vec<String>,
    pub is_unreadable: bool,
}

impl RelationFolder {
    pub fn list(source: &dyn Source, path: String) -> io::Result<Self> {
        let names = source.list(&path)?;
        Ok(Self::with_names(path, names))
    }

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
        folder.relations.values_mut().for_each(|names| names.sort());
        folder
    }

    pub fn is_empty(&self) -> bool {
        self.relations.is_empty() && self.other_names.is_empty()
    }

    /// The files with this stem, which may be none, as a relation with no name yet.
    pub fn relation(&self, storage: &Arc<Storage>, logs: &Arc<Logs>, stem: FileStem) -> Relation {
        let names = self.relations.get(&stem).map_or(&[][..], Vec::as_slice);
        Relation::from_names(storage, logs, &self.path, stem, names)
    }

    /// A catalog in this folder, with one of its indexes. `filenode_of` gets their OIDs.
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
            kind: Some(Kind::Index),
            engine: Some(Engine::Btree),
            index: Some(IndexFacts { indisvalid: true, ..IndexFacts::default() }),
            ..relation(catalog.index)
        };
        Relation { children: vec![Arc::new(index)], ..relation((catalog.name, catalog.oid)) }
    }
}

/// Makes catalogs quick to read, each with the index that comes with it.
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
