//! A table's definition at one moment of the WAL.

use super::{
    Column, MAX_ANCESTORS,
    rows::ClassRow,
    tracked::TrackedDatabase,
    types::{TypeResolver, TypeSource},
};
use crate::{
    base::types::{Identity, Locator, Oid},
    cluster::{Engine, Persistence, RelationKind},
    datum::{Attribute, Encoding},
};

/// Who may give a column its value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ColumnOrigin {
    Plain,
    /// `GENERATED ALWAYS AS IDENTITY`. An INSERT can override it, but an UPDATE cannot.
    Identity,
    /// The server computes it from the other columns.
    Generated,
}

/// All that is needed to read a table's rows, and to write them back.
pub struct TableDefinition {
    pub identity: Identity,
    pub kind: RelationKind,
    pub engine: Engine,
    pub is_logged: bool,
    pub encoding: Encoding,
    /// The columns in stored order, including dropped columns.
    pub attributes: Vec<Attribute>,
    /// One for each of `attributes`.
    pub origins: Vec<ColumnOrigin>,
    /// Whether `attributes` has all the columns.
    pub is_whole: bool,
    /// The indexes into `attributes` of the primary key. Empty if there is none.
    pub key: Vec<usize>,
    pub file: Locator,
    pub toast_file: Option<Locator>,
}

impl TrackedDatabase {
    /// The definition that a table has now. `None` if there is no such relation.
    pub fn definition(&self, oid: Oid) -> Option<TableDefinition> {
        let class = self.classes.get(&oid)?;
        let attributes =
            TypeResolver::new(self, self.encoding()).attributes(oid, 0).unwrap_or_default();
        let origin = |column: Column| match (column.attgenerated, column.attidentity) {
            (0, b'a') => ColumnOrigin::Identity,
            (0, _) => ColumnOrigin::Plain,
            _ => ColumnOrigin::Generated,
        };
        let key = self
            .keys
            .get(&oid)
            .into_iter()
            .flatten()
            .map(|&attnum| (attnum as usize).wrapping_sub(1));
        Some(TableDefinition {
            identity: self.name_of(oid)?,
            kind: class.relkind,
            engine: if self.zheap_methods.contains(&class.relam) {
                Engine::Zheap
            } else {
                Engine::Heap
            },
            is_logged: class.relpersistence == Persistence::Permanent,
            encoding: self.encoding(),
            origins: self.columns(oid).unwrap_or_default().into_iter().map(origin).collect(),
            is_whole: attributes.len() == usize::from(class.relnatts),
            key: key.filter(|&nth| nth < attributes.len()).collect(),
            attributes,
            file: self.file_of(class),
            toast_file: self.classes.get(&class.reltoastrelid).map(|toast| self.file_of(toast)),
        })
    }

    /// A table, and then each table that it is a partition of, or inherits from.
    pub fn with_ancestors(&self, oid: Oid) -> Vec<Oid> {
        let (mut tables, mut next) = (vec![oid], 0);
        while let Some(table) = tables.get(next).filter(|_| next < MAX_ANCESTORS) {
            tables.extend(self.parents.get(table).into_iter().flatten());
            next += 1;
        }
        tables
    }

    /// Whether the database has a table whose changes are not in the WAL.
    pub fn has_unlogged_table(&self) -> bool {
        let is_unlogged = |class: &ClassRow| {
            class.relkind == RelationKind::Table && class.relpersistence == Persistence::Unlogged
        };
        self.classes.values().any(is_unlogged)
    }
}
