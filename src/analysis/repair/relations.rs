//! The kinds of relation that the repair treats differently.

use crate::{
    access::{
        AccessMethod,
        shared::{rows::Schema, salvage::PageSalvager},
    },
    base::types::Oid,
    cluster::{Catalog, Relation, RelationKind},
};

/// `pg_authid`.
pub const AUTHID: Oid = Catalog::AUTHID.oid;
/// `pg_shdepend`.
pub const SHDEPEND: Oid = Oid(1214);

/// The role that `initdb` makes.
pub const BOOTSTRAP_SUPERUSER: u32 = 10;

/// The indexes of a table that have files of their own.
pub fn indexes_of(table: &Relation) -> impl Iterator<Item = &Relation> {
    table
        .children
        .iter()
        .map(|child| &**child)
        .filter(|child| child.kind == Some(RelationKind::Index))
}

/// Whether it is a relation with rows, and not an index.
pub fn is_table(relation: &Relation) -> bool {
    relation.kind.is_some_and(|kind| kind != RelationKind::Index)
}

/// Whether the index shows that no row of its table is lost, if `check` finds nothing in it.
pub fn has_every_row(index: &Relation) -> bool {
    let method = index.engine.and_then(|engine| AccessMethod::of(engine).index());
    method.is_some_and(|method| method.has_entry_for_each_row())
        && index.index.as_ref().is_some_and(|facts| facts.indisvalid && !facts.is_partial)
}

/// Whether the server needs the table's indexes before any SQL can rebuild them.
pub fn needs_own_build(table: &Relation) -> bool {
    table.is_system() || table.kind == Some(RelationKind::Toast)
}

/// Whether it is a table that `initdb` made.
pub fn is_catalog(relation: &Relation) -> bool {
    relation.is_system() && relation.kind == Some(RelationKind::Table)
}

/// `pg_statistic` and `pg_statistic_ext_data`, which ANALYZE fills again.
const STATISTICS: [Oid; 2] = [Oid(2619), Oid(3429)];

/// Whether the table has only the planner's statistics.
pub fn holds_statistics(table: &Relation) -> bool {
    let owner = table
        .parent
        .as_ref()
        .filter(|_| table.kind == Some(RelationKind::Toast))
        .unwrap_or(&table.identity);
    owner.oid.is_some_and(|oid| STATISTICS.contains(&oid))
}

/// The salvager of a table's access method. `None` if it has none.
pub fn salvager_of<'a>(
    table: &'a Relation,
    schema: Option<&'a Schema>,
) -> Option<Box<dyn PageSalvager + 'a>> {
    AccessMethod::of(table.engine?).table()?.salvager(table, schema)
}
