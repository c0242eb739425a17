//! What a database's catalogs say about its types.

use std::{cmp::Ordering, collections::HashMap};

use super::{
    Catalog, Database,
    folder::prefetch_catalogs,
    rows::{CatalogRow, NamedRow},
    type_rows::{EnumRow, RangeRow, TypeRow},
};
use crate::base::{dialect::Dialect, sort::Sort, types::Oid};

/// The current rows of the catalogs that describe types.
pub(super) struct TypeCatalogs {
    pub types: HashMap<Oid, TypeRow>,
    /// Sorted by type, and then by `enumsortorder`.
    pub labels: Vec<EnumRow>,
    pub ranges: Vec<RangeRow>,
    pub namespaces: HashMap<Oid, Vec<u8>>,
    /// Which of `pg_type` and `pg_namespace` could not be read whole.
    pub lacking: Vec<&'static str>,
    /// `None` if the database has no catalogs to read.
    pub dialect: Option<Dialect>,
}

impl TypeCatalogs {
    /// Reads the catalogs of types, and the names of the schemas.
    pub fn read(database: &Database) -> Self {
        let needed = [Catalog::TYPE, Catalog::ENUM, Catalog::RANGE];
        prefetch_catalogs(needed.into_iter().filter_map(|catalog| database.catalog(catalog)));
        let mut labels: Vec<EnumRow> = database.rows(Catalog::ENUM).collect();
        labels.order_by(label_order);
        let types = database.rows_where::<TypeRow>(Catalog::TYPE, |_| true);
        let namespaces = database.rows_where::<NamedRow>(Catalog::NAMESPACE, |_| true);
        let read =
            [(Catalog::TYPE, types.is_complete()), (Catalog::NAMESPACE, namespaces.is_complete())];
        Self {
            types: types.current.into_iter().map(|(row, _)| (row.key(), row)).collect(),
            labels,
            dialect: database.catalog(Catalog::TYPE).and_then(|catalog| catalog.storage.dialect),
            ranges: database.rows(Catalog::RANGE).collect(),
            namespaces: namespaces
                .current
                .into_iter()
                .map(|(row, _)| (row.oid, row.name))
                .collect(),
            lacking: read
                .iter()
                .filter(|(_, is_whole)| !is_whole)
                .map(|(one, _)| one.name)
                .collect(),
        }
    }

    /// Adds a value to its enum type.
    pub fn add_label(&mut self, label: EnumRow) {
        let place = self.labels.partition_point(|other| label_order(other, &label).is_lt());
        self.labels.insert(place, label);
    }
}

fn label_order(a: &EnumRow, b: &EnumRow) -> Ordering {
    a.enumtypid.cmp(&b.enumtypid).then(a.enumsortorder.total_cmp(&b.enumsortorder))
}
