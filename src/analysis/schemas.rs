//! The schemas of the relations that a command shows values of: from the catalogs, or from the user.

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

/// What the user says of a file that the catalogs do not describe, or describe wrongly.
#[derive(Default)]
pub struct Overrides {
    pub columns: Option<Vec<Attribute>>,
    pub encoding: Option<Encoding>,
    pub toast: Option<Arc<Relation>>,
}

pub struct Schemas<'a> {
    selection: &'a Selection,
    overrides: &'a Overrides,
    attributes: ByRelation<Attribute>,
}

impl<'a> Schemas<'a> {
    /// Each database's catalogs are read once.
    pub fn read<'r>(
        selection: &'a Selection,
        relations: impl Iterator<Item = &'r Relation>,
        overrides: &'a Overrides,
    ) -> Self {
        let undescribed = relations.filter(|_| overrides.columns.is_none());
        Self {
            selection,
            overrides,
            attributes: ByRelation::read_with(selection, undescribed, Database::attributes),
        }
    }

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
                let known =
                    self.attributes.leading(relation).ok_or_else(|| undescribed(relation))?;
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
        let toast = self.overrides.toast.as_ref().or(relation.toast());
        schema.toast = toast
            .map(|toast| table_method_of(toast).unwrap_or(HEAP).toast(toast.clone()))
            .map(Box::new);
        Ok(schema)
    }
}

fn undescribed(relation: &Relation) -> JobError {
    JobError::Unsuitable {
        name: relation.label(),
        cause: match relation.identity.oid {
            Some(_) => {
                "has columns that pg_attribute does not give: it is missing or damaged".into()
            }
            None => "is in no catalog, so its columns are unknown".into(),
        },
        advice: "Give their types in order, dropped ones included: --columns 'id int, name text'."
            .into(),
    }
}

/// From the catalogs, or else from its pages. An empty file is heap.
pub fn table_method_of(relation: &Relation) -> Result<&'static dyn TableMethod, JobError> {
    let by_pages = || {
        ForkFiles::open(relation, Fork::Main)
            .and_then(|fork| engine_of(&fork))
            .or(relation.am.is_none().then_some(HEAP.engine()))
    };
    let (what, advice) = match (relation.kind, relation.engine.or_else(by_pages)) {
        (Some(kind), _) if !kind.has_storage() => {
            (format!("a {}", kind.in_words()), "Name a table that has pages of its own.")
        }
        (_, Some(engine)) if let Some(method) = AccessMethod::of(engine).table() => {
            return Ok(method);
        }
        (_, Some(engine)) => (
            format!("a {engine} index"),
            "Name its table. `pgstrata page` shows an index's entries.",
        ),
        (_, None) => {
            ("of an extension's access method".into(), "Only heap and zheap tables can be read.")
        }
    };
    Err(JobError::Unsuitable {
        name: relation.label(),
        cause: format!("is {what}, and has no rows to read"),
        advice: advice.into(),
    })
}
