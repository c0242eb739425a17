//! The rows that `initdb` wrote to a catalog are the same in every database, so another database can give them back.

use std::{collections::BTreeSet, ops::Range};

use foldhash::HashSet;

use super::{
    catalog_rows::{CatalogTable, NamedValues, write_frozen},
    open_catalogs::OpenCatalogs,
    relations::{holds_statistics, indexes_of},
    report::{RepairAction, RepairStep},
    state::Repair,
};
use crate::{
    base::types::{BlockNumber, Count, Locator, Oid},
    cluster::{Catalog, Relation},
    format::{
        decode::{Reader, leaf_at},
        heap::HeapTuple,
        page::{LinePointer, LpState, Page, PageBytes, edit::PageEditor},
        tuples_in,
    },
};

/// The objects below this OID cannot be dropped, except for the schema `public`.
const FIRST_DROPPABLE: Oid = Oid(12000);

/// The columns that name the relation which a row describes.
const RELATION_COLUMNS: [&str; 5] = ["attrelid", "conrelid", "ev_class", "indexrelid", "typrelid"];

/// The same catalog in another database, and in `template0` if possible.
pub fn same_catalog<'s>(
    catalogs: &'s OpenCatalogs,
    catalog: &Relation,
) -> Option<CatalogTable<'s>> {
    let (own, oid) = (
        catalog.database_oid?,
        catalog.identity.oid.filter(|_| catalog.is_system() && !holds_statistics(catalog))?,
    );
    let others = catalogs.cluster().shared.databases.iter().filter(|entry| entry.oid != own);
    let tables = others.filter_map(|entry| Some((entry, catalogs.catalog(Some(entry.oid), oid)?)));
    let whole = tables.filter(|(_, table)| table.relation.absence.is_none());
    whole.min_by_key(|(entry, _)| !entry.is_template0()).map(|(_, table)| table)
}

impl Repair<'_> {
    /// Appends the built-in rows that a catalog lacks to its `count` blocks. Returns the new blocks.
    pub(super) fn add_built_in_rows(
        &mut self,
        catalogs: &OpenCatalogs,
        (catalog, file): (&Relation, Locator),
        count: BlockNumber,
    ) -> Range<BlockNumber> {
        let Some(model) = same_catalog(catalogs, catalog) else { return count..count };
        let mended = catalogs.cluster().file_as_relation(file, catalog.identity.clone());
        let mut rows = rows_missing_from(CatalogTable { relation: &mended, ..model }, model);
        let oids_in = |other: Catalog| {
            let mut oids = BTreeSet::new();
            let table = catalogs.catalog(catalog.database_oid, other.oid);
            table
                .into_iter()
                .for_each(|table| table.visit(&mut |_, row| oids.extend(row.oid("oid"))));
            oids
        };
        let (schemas, relations) = (oids_in(Catalog::NAMESPACE), oids_in(Catalog::CLASS));
        // Someone may have dropped information_schema.
        rows.retain(|row| {
            model.columns.iter().all(|column| {
                let name = String::from_utf8_lossy(&column.attname);
                let existing = match &*name {
                    name if name.ends_with("namespace") => &schemas,
                    name if RELATION_COLUMNS.contains(&name) => &relations,
                    _ => return true,
                };
                row.oid(&name).is_none_or(|oid| oid < FIRST_DROPPABLE || existing.contains(&oid))
            })
        });
        if catalog.identity.oid == Some(Catalog::CLASS.oid) {
            self.fit_built_in_classes(catalogs, file, &mut rows);
        }
        let database =
            model.relation.identity.database.clone().unwrap_or("another database".into());
        let description = format!("Took {} from {database}.", Count(rows.len(), "built-in row"));
        self.plan.steps.extend(
            rows.first().map(|_| {
                RepairStep::of(RepairAction::CopyCatalog, catalog, description).from("data")
            }),
        );
        count..write_frozen(&self.copy, file, count, &rows)
    }
}

/// Whether the row is about an object that `initdb` made. Most catalogs start with that object's OID.
fn is_built_in(values: &NamedValues) -> bool {
    let own =
        values.bytes("objid").or(values.row.0.first().and_then(|(_, bytes)| bytes.as_deref()));
    own.is_some_and(|bytes| bytes.len() == 4 && leaf_at::<Oid>(bytes, 0) < Oid::FIRST_NORMAL)
}

/// Removes the built-in rows from a sound page of a catalog that is like `model`. Returns how many there were.
pub fn remove_built_in_rows(page: &mut PageBytes, model: CatalogTable) -> u64 {
    let rows = tuples_in(Page::new(page)).filter_map(|(lp, tuple)| {
        Some((lp, model.read(&HeapTuple::read(&mut Reader::new(tuple)).ok()?)?))
    });
    let built_in: Vec<_> = rows.filter(|(_, row)| is_built_in(row)).map(|(lp, _)| lp).collect();
    let mut editor = PageEditor::open(page).expect("it is sound");
    for &lp in &built_in {
        editor.set_pointer(lp, LinePointer::new(LpState::Unused, 0, 0)).expect("it was just read");
    }
    built_in.len() as u64
}

/// The built-in rows of `model` that share no unique key with a row of `own`.
fn rows_missing_from<'t>(own: CatalogTable, model: CatalogTable<'t>) -> Vec<NamedValues<'t>> {
    let unique = indexes_of(model.relation).filter_map(|index| index.index.as_ref());
    let mut unique: Vec<_> =
        unique.filter(|facts| facts.indisunique).map(|facts| facts.indkey.clone()).collect();
    unique.extend(unique.is_empty().then(|| (1..=model.columns.len() as i16).collect()));
    let keys_of = |values: &NamedValues| {
        let value = |&attnum: &i16| values.row.0.get(attnum as usize - 1)?.1.clone();
        let keys = unique.iter().map(|indkey| indkey.iter().map(value).collect::<Vec<_>>());
        keys.enumerate().collect::<Vec<_>>()
    };
    let mut rows = model.rows();
    rows.retain(is_built_in);
    let mut missing: HashSet<_> = rows.iter().flat_map(keys_of).collect();
    own.visit(&mut |_, values| {
        for key in keys_of(&values) {
            missing.remove(&key);
        }
    });
    rows.retain(|values| keys_of(values).iter().all(|key| missing.contains(key)));
    rows
}
