//! Resolving the types of columns. `pg_type`, `pg_enum` and `pg_range` are read only if some
//! column's type is not built in.

use std::{
    cell::{OnceCell, RefCell},
    cmp::Ordering,
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::{
    Catalog, Column, Database,
    folder::prefetch_catalogs,
    rows::{CatalogRow, NamedRow},
    type_rows::{EnumRow, RangeRow, TypeRow},
};
use crate::{
    base::{sort::Sort, types::Oid},
    cluster::RelationKind,
    datum::{Attribute, Encoding, Type, TypeForm, TypeStorage, built_in},
};

/// A type that is nested deeper is treated as unknown. That ends a cycle in a damaged catalog.
const MAX_NESTING: usize = 64;

/// The current rows of the catalogs that describe types.
pub(super) struct TypeCatalogs {
    pub types: HashMap<Oid, TypeRow>,
    /// Sorted by type, and then by `enumsortorder`.
    pub labels: Vec<EnumRow>,
    pub ranges: Vec<RangeRow>,
    pub namespaces: HashMap<Oid, Vec<u8>>,
}

impl TypeCatalogs {
    /// Reads the catalogs of types, and the names of the schemas.
    pub fn read(database: &Database) -> Self {
        let needed = [Catalog::TYPE, Catalog::ENUM, Catalog::RANGE];
        prefetch_catalogs(needed.into_iter().filter_map(|catalog| database.catalog(catalog)));
        let mut labels: Vec<EnumRow> = database.rows(Catalog::ENUM).collect();
        labels.order_by(label_order);
        let namespaces = database.rows(Catalog::NAMESPACE).map(|row: NamedRow| (row.oid, row.name));
        Self {
            types: database.rows(Catalog::TYPE).map(|row: TypeRow| (row.key(), row)).collect(),
            labels,
            ranges: database.rows(Catalog::RANGE).collect(),
            namespaces: namespaces.collect(),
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

/// The catalogs in which a [`TypeResolver`] looks things up.
pub(super) trait TypeSource {
    fn catalogs(&self) -> &TypeCatalogs;

    /// A relation's user columns, up to the first whose row is lost.
    fn columns(&self, relation: Oid) -> Option<Vec<Column>>;

    /// A relation's `relnatts` and `relkind`.
    fn shape(&self, relation: Oid) -> Option<(usize, RelationKind)>;
}

/// Reads a database's catalogs only when they are needed.
struct LazyTypes<'a> {
    database: &'a Database,
    catalogs: OnceCell<TypeCatalogs>,
    columns: RefCell<HashMap<Oid, Vec<Column>>>,
}

impl TypeSource for LazyTypes<'_> {
    fn catalogs(&self) -> &TypeCatalogs {
        self.catalogs.get_or_init(|| {
            // One more pass over pg_attribute serves all the composite types.
            let relations = self.database.relations.iter();
            let composites =
                relations.filter(|relation| relation.kind == Some(RelationKind::CompositeType));
            let wanted = composites.filter_map(|relation| relation.identity.oid).collect();
            self.columns.borrow_mut().extend(self.database.columns(&wanted));
            TypeCatalogs::read(self.database)
        })
    }

    fn columns(&self, relation: Oid) -> Option<Vec<Column>> {
        let mut columns = self.columns.borrow_mut();
        let read =
            || self.database.columns(&[relation].into()).remove(&relation).unwrap_or_default();
        Some(columns.entry(relation).or_insert_with(read).clone()).filter(|own| !own.is_empty())
    }

    fn shape(&self, relation: Oid) -> Option<(usize, RelationKind)> {
        self.database.relation(relation).and_then(|relation| relation.natts.zip(relation.kind))
    }
}

impl Database {
    /// The columns of each relation in `wanted` with their types, dropped columns included. If a
    /// column's row in `pg_attribute` is lost, the later columns are left out too.
    pub fn attributes(&self, wanted: &HashSet<Oid>) -> HashMap<Oid, Vec<Attribute>> {
        let mut columns: HashMap<_, _> = wanted.iter().map(|&oid| (oid, Vec::new())).collect();
        columns.extend(self.columns(wanted));
        let source =
            LazyTypes { database: self, catalogs: OnceCell::new(), columns: columns.into() };
        let mut resolver = TypeResolver::new(&source, self.encoding());
        wanted.iter().filter_map(|&oid| Some((oid, resolver.attributes(oid, 0)?))).collect()
    }
}

/// Turns the OIDs of types into [`Type`]s.
pub(super) struct TypeResolver<'a> {
    source: &'a dyn TypeSource,
    encoding: Encoding,
    resolved: HashMap<Oid, Arc<Type>>,
}

impl<'a> TypeResolver<'a> {
    /// A resolver that has no type yet. `encoding` is the database's.
    pub fn new(source: &'a dyn TypeSource, encoding: Encoding) -> Self {
        Self { source, encoding, resolved: HashMap::new() }
    }

    fn catalogs(&self) -> &'a TypeCatalogs {
        self.source.catalogs()
    }

    /// A relation's columns with their types. `depth` is 0, except within a type.
    pub fn attributes(&mut self, relation: Oid, depth: usize) -> Option<Vec<Attribute>> {
        let columns = self.source.columns(relation)?;
        let attribute = |column: Column| Attribute {
            name: self.encoding.decode(&column.attname),
            storage: column.storage,
            type_: self.resolve(column.atttypid, depth),
            typmod: column.atttypmod,
            is_not_null: column.attnotnull,
            is_dropped: column.attisdropped,
            is_virtual: column.attgenerated == b'v',
            missing: column.attmissingval,
            is_undecided: column.is_undecided,
        };
        Some(columns.into_iter().map(attribute).collect())
    }

    fn resolve(&mut self, oid: Oid, depth: usize) -> Arc<Type> {
        if let Some(known) = self.resolved.get(&oid).cloned().or_else(|| built_in::by_oid(oid)) {
            return known;
        }
        let row = oid.valid().and_then(|oid| self.catalogs().types.get(&oid));
        let schema = row.and_then(|row| self.catalogs().namespaces.get(&row.typnamespace));
        let type_ = Arc::new(Type {
            schema: schema.map(|name| self.encoding.decode(name)),
            name: row.map_or_else(|| oid.to_string(), |row| self.encoding.decode(&row.named.name)),
            storage: row.map_or(TypeStorage::varlena(4), |row| row.storage),
            form: row
                .filter(|_| depth < MAX_NESTING)
                .and_then(|row| self.form(row, depth + 1))
                .unwrap_or(TypeForm::Unknown),
        });
        self.resolved.insert(oid, type_.clone());
        type_
    }

    fn resolve_known(&mut self, oid: Oid, depth: usize) -> Option<Arc<Type>> {
        Some(self.resolve(oid, depth)).filter(|type_| type_.is_known())
    }

    fn form(&mut self, row: &TypeRow, depth: usize) -> Option<TypeForm> {
        let (oid, TypeCatalogs { types, labels, ranges, .. }) = (row.key(), self.catalogs());
        Some(match row.typtype {
            b'd' => TypeForm::Domain {
                base: self.resolve_known(row.typbasetype, depth)?,
                typmod: row.typtypmod,
            },
            b'e' => {
                let own = labels[labels.partition_point(|label| label.enumtypid < oid)..]
                    .iter()
                    .take_while(|label| label.enumtypid == oid);
                TypeForm::Enum(own.map(|label| (label.oid.0, label.enumlabel.clone())).collect())
            }
            b'r' => {
                let range = ranges.iter().find(|range| range.rngtypid == oid)?;
                let multirange = range.rngmultitypid.and_then(|multirange| types.get(&multirange));
                let multirange =
                    multirange.map(|multirange| self.encoding.decode(&multirange.named.name));
                TypeForm::Range {
                    subtype: self.resolve_known(range.rngsubtype, depth)?,
                    multirange,
                }
            }
            b'm' => TypeForm::Multirange(self.resolve_known(
                ranges.iter().find(|range| range.rngmultitypid == Some(oid))?.rngtypid,
                depth,
            )?),
            b'c' => {
                let (natts, kind) = self.source.shape(row.typrelid)?;
                let fields = self.attributes(row.typrelid, depth).unwrap_or_default();
                let is_known = natts == fields.len()
                    && fields.iter().all(|field| field.is_dropped || field.type_.is_known());
                is_known.then_some(TypeForm::Composite {
                    fields,
                    is_table: kind != RelationKind::CompositeType,
                })?
            }
            // Some types, such as `point`, have a `typelem` but are not arrays.
            _ if types.get(&row.typelem)?.typarray == oid => {
                TypeForm::Array(self.resolve_known(row.typelem, depth)?)
            }
            _ => return None,
        })
    }
}
