//! A folder of relation files.

use std::{collections::BTreeMap, io, sync::Arc};

use super::{Catalog, mapped};
use crate::{
    base::{
        dialect::Dialect,
        finding::{Code, Defect},
        types::{Identity, Oid},
    },
    cluster::{Engine, IndexFacts, Kind, Relation, logs::Logs, served, storage::Storage},
    format::{
        file_name::{FileName, FileStem},
        filenode_map,
        filenode_map::FilenodeMap,
    },
    source::join,
};

#[derive(Default)]
pub struct Folder {
    pub path: String,
    /// Each relation's files, in order.
    pub relations: BTreeMap<FileStem, Vec<FileName>>,
    pub other_names: Vec<String>,
    pub is_unreadable: bool,
}

impl Folder {
    pub fn list(storage: &Storage, path: String) -> io::Result<Self> {
        let names = storage.source.list(&path)?;
        let mut folder = Self { path, ..Self::default() };
        for name in names {
            match FileName::parse(&name) {
                Some(name) => folder.relations.entry(name.stem).or_default().push(name),
                None => folder.other_names.push(name),
            }
        }
        folder.relations.values_mut().for_each(|names| names.sort());
        Ok(folder)
    }

    /// A folder that is not there is empty; one that cannot be listed is also reported.
    pub fn list_or_empty(storage: &Storage, path: String) -> Self {
        Self::list(storage, path.clone()).unwrap_or_else(|error| {
            let is_unreadable = error.kind() != io::ErrorKind::NotFound;
            if is_unreadable {
                storage
                    .journal
                    .report(Defect::from_io(&error).in_file(storage.source.describe(&path)));
            }
            Self { path, is_unreadable, ..Self::default() }
        })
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

    /// With whether it is whole. If the file cannot be read, the catalogs that pgstrata needs are
    /// found by what is in them.
    pub fn filenode_map(
        &self,
        storage: &Arc<Storage>,
        logs: &Arc<Logs>,
        dialect: Dialect,
    ) -> (FilenodeMap, bool) {
        let path = join(&self.path, filenode_map::NAME);
        let map = match storage.source.server().filter(|_| storage.trust.has_current_pages()) {
            Some(server) => {
                served::filenode_map(server).map_err(|error| Defect::from_io(&error.into()))
            }
            None => storage.source.parse(&path, 1024, Code::FilenodeMapDamaged, |file| {
                filenode_map::read(file, dialect)
            }),
        };
        map.map(|map| (map, true)).unwrap_or_else(|defect| {
            let path = storage.source.describe(&path);
            match defect.code() {
                Code::FileMissing => storage.journal.note(format!(
                    "{path} is missing, so the catalogs are found by their contents."
                )),
                _ => storage.journal.report(defect.in_file(path)),
            }
            (mapped::search(self, storage, logs, dialect), false)
        })
    }
}

/// Makes catalogs quick to read, each with the index that comes with it.
pub fn prefetch_catalogs<'a>(catalogs: impl IntoIterator<Item = &'a Relation>) {
    let relations = (catalogs.into_iter())
        .flat_map(|catalog| catalog.children.iter().map(|index| &**index).chain([catalog]));
    let relations: Vec<_> = relations.collect();
    let files = relations.iter().flat_map(|relation| &relation.files);
    let paths: Vec<_> = files.map(|file| file.path.clone()).collect();
    relations.iter().take(1).for_each(|any| any.storage.source.prefetch(&paths));
}
