//! A folder of relation files.

use std::{collections::BTreeMap, io, sync::Arc};

use super::rows::CatalogName;
use crate::{
    cluster::{Context, Relation, served},
    dialect::Dialect,
    finding::{Code, Defect},
    format::{
        file_name::{FileName, FileStem},
        filenode_map::{self, FilenodeMap},
    },
    source::join,
    types::{Identity, Oid},
};

pub const FILENODE_MAP: &str = "pg_filenode.map";

#[derive(Default)]
pub struct Folder {
    pub path: String,
    /// Each relation's files, in order.
    pub relations: BTreeMap<FileStem, Vec<FileName>>,
    pub other_names: Vec<String>,
    pub is_unreadable: bool,
}

impl Folder {
    pub fn list(context: &Context, path: String) -> io::Result<Self> {
        let names = context.source.list(&path)?;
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
    pub fn list_or_empty(context: &Context, path: String) -> Self {
        Self::list(context, path.clone()).unwrap_or_else(|error| {
            let is_unreadable = error.kind() != io::ErrorKind::NotFound;
            if is_unreadable {
                context
                    .journal
                    .report(Defect::from_io(&error).in_file(context.source.describe(&path)));
            }
            Self { path, is_unreadable, ..Self::default() }
        })
    }

    pub fn is_empty(&self) -> bool {
        self.relations.is_empty() && self.other_names.is_empty()
    }

    /// The files with this stem, which may be none, as a relation with no name yet.
    pub fn relation(&self, context: &Arc<Context>, stem: FileStem) -> Relation {
        let names = self.relations.get(&stem).map_or(&[][..], Vec::as_slice);
        Relation::from_names(context, &self.path, stem, names)
    }

    /// A catalog in this folder. Where nothing tells its file, it is looked for under its OID.
    pub fn catalog(
        &self,
        context: &Arc<Context>,
        database: Option<&str>,
        name: CatalogName,
        filenode: Option<Oid>,
    ) -> Relation {
        let CatalogName(name, oid) = name;
        let identity = Identity {
            database: database.map(String::from),
            schema: Some("pg_catalog".into()),
            name: Some(name.into()),
            oid: Some(oid),
        };
        Relation {
            identity,
            ..self.relation(context, FileStem { filenode: filenode.unwrap_or(oid), backend: None })
        }
    }

    /// Empty when it cannot be read, since most catalogs are never rewritten.
    pub fn filenode_map(&self, context: &Context, dialect: Dialect) -> FilenodeMap {
        let path = join(&self.path, FILENODE_MAP);
        let map = match context.source.server().filter(|_| context.is_buffered) {
            Some(server) => {
                served::filenode_map(server).map_err(|error| Defect::from_io(&error.into()))
            }
            None => context.source.parse(&path, 1024, Code::FilenodeMapDamaged, |file| {
                filenode_map::read(file, dialect)
            }),
        };
        map.unwrap_or_else(|defect| {
            let path = context.source.describe(&path);
            match defect.code() {
                Code::FileMissing => context
                    .journal
                    .note(format!("{path} is missing, so rewritten catalogs cannot be found.")),
                _ => context.journal.report(defect.in_file(path)),
            }
            FilenodeMap::new()
        })
    }
}
