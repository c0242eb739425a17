//! Finds the columns, the encoding and the TOAST table of each relation whose values a command
//! shows. They come from the catalogs, or from the user.

use std::sync::Arc;

use super::columns::ByRelation;
use crate::{
    access::{
        AccessMethod, HEAP, TableMethod,
        shared::{page_kind::engine_of, rows::Schema},
    },
    base::{
        finding::defect,
        types::{Count, Fork},
    },
    cluster::{Database, ForkFiles, Relation, Selection},
    datadir::JobError,
    datum::{Attribute, Encoding, Printer},
};

/// The values of `--columns`, `--encoding` and `--toast`, which take priority over the catalogs.
#[derive(Default)]
pub struct SchemaOverrides {
    pub columns: Option<Vec<Attribute>>,
    pub encoding: Option<Encoding>,
    pub toast: Option<Arc<Relation>>,
}

/// Builds a [`Schema`] for any of the relations that it was read for.
pub struct RelationSchemas<'a> {
    selection: &'a Selection,
    overrides: &'a SchemaOverrides,
    attributes: ByRelation<Attribute>,
}

impl<'a> RelationSchemas<'a> {
    /// Reads the columns of `relations` from `pg_attribute`, in one pass for each database.
    pub fn read<'r>(
        selection: &'a Selection,
        relations: impl Iterator<Item = &'r Relation>,
        overrides: &'a SchemaOverrides,
    ) -> Self {
        let from_catalogs = relations.filter(|_| overrides.columns.is_none());
        Self {
            selection,
            overrides,
            attributes: ByRelation::read_with(selection, from_catalogs, Database::attributes),
        }
    }

    /// Fails if the relation's columns are unknown. If `pg_attribute` has only its leading columns,
    /// this reports a finding and uses those.
    pub fn of(&self, relation: &Relation) -> Result<Schema, JobError> {
        let database = self
            .selection
            .database_for_columns(relation.database_oid)
            .filter(|_| relation.identity.oid.is_some());
        let encoding =
            self.overrides.encoding.or(database.map(Database::encoding)).unwrap_or_default();
        let printer = Printer { encoding, dialect: relation.storage.dialect };
        let mut schema = match &self.overrides.columns {
            Some(columns) => Schema { is_whole: false, ..Schema::new(columns.clone(), printer) },
            None => {
                let known = self
                    .attributes
                    .leading(relation)
                    .ok_or_else(|| unknown_columns_error(relation))?;
                let is_whole = self.attributes.of(relation).is_some();
                if !is_whole {
                    let (count, natts) =
                        (Count(known.len(), "column"), relation.natts.unwrap_or(0));
                    relation.journal().report(relation.finding(defect!(
                        CatalogRowMissing,
                        "pg_class gives the table {natts} columns, but only the first {count} can be read from pg_attribute"
                    )));
                }
                Schema { is_whole, ..Schema::new(known.to_vec(), printer) }
            }
        };
        schema.classes = self.selection.operator_classes(relation);
        let toast = self.overrides.toast.as_ref().or(relation.toast());
        schema.toast = toast
            .map(|toast| table_method_of(toast).unwrap_or(HEAP).toast(toast.clone()))
            .map(Arc::new);
        Ok(schema)
    }
}

fn unknown_columns_error(relation: &Relation) -> JobError {
    JobError::Unsuitable {
        name: relation.label(),
        cause: match relation.identity.oid {
            Some(_) => {
                "has unknown columns, because pg_attribute is missing or damaged".into()
            }
            None => "is not described by any catalog, so its columns are unknown".into(),
        },
        advice: "List the column types in order, including dropped columns. For example: --columns 'id int, name text'."
            .into(),
    }
}

/// A table's access method, from the catalogs or else from its pages. An empty file counts as heap.
/// Fails for a relation that has no rows to read, such as an index or a view.
pub fn table_method_of(relation: &Relation) -> Result<&'static dyn TableMethod, JobError> {
    let by_pages = || {
        ForkFiles::open(relation, Fork::Main)
            .and_then(|fork| engine_of(&fork))
            .or(relation.am.is_none().then_some(HEAP.engine()))
    };
    let (what, advice) = match (relation.kind, relation.engine.or_else(by_pages)) {
        (Some(kind), _) if !kind.has_storage() => {
            (format!("a {}", kind.in_words()), "Name a table that stores its own rows.")
        }
        (_, Some(engine)) if let Some(method) = AccessMethod::of(engine).table() => {
            return Ok(method);
        }
        (_, Some(engine)) => (
            format!("a {engine} index"),
            "Name its table. `pgstrata page` shows an index's entries.",
        ),
        (_, None) => (
            "stored by an extension's access method".into(),
            "Only heap and zheap tables can be read.",
        ),
    };
    Err(JobError::Unsuitable {
        name: relation.label(),
        cause: format!("is {what}, so pgstrata cannot read rows from it"),
        advice: advice.into(),
    })
}
