//! What `bloat` adds for a zheap table.

use serde::Serialize;

use crate::{
    access::{AccessMethod, zheap::figures::ZheapFigures},
    analysis::{plan, plan::RelationJob},
    base::progress::Progress,
    cluster::Relation,
    recovery::UndoByTable,
};

/// The figures that only a zheap table has.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ZheapRecord {
    pub slots_per_page: Option<u64>,
    /// The bytes of undo that are kept for the table. They are not part of `table_len`.
    pub undo_len: Option<u64>,
    #[serde(flatten)]
    pub figures: ZheapFigures,
}

/// The bytes of undo that are kept for each table. `None` unless all the undo is accounted for.
pub struct RetainedUndo(Option<UndoByTable>);

impl RetainedUndo {
    /// Reads undo if some table is a zheap table. It also prepares those tables to be read out of
    /// order.
    pub fn of<'a>(
        tables: impl Iterator<Item = &'a RelationJob<'a>> + Clone,
        progress: &dyn Progress,
    ) -> Self {
        let forks = || {
            tables
                .clone()
                .filter(|job| {
                    job.method()
                        .and_then(AccessMethod::table)
                        .is_some_and(|method| method.has_undo())
                })
                .filter_map(|job| job.main.as_ref())
        };
        let Some(undo) = forks().find_map(|fork| fork.relation.logs.undo()) else {
            return Self(None);
        };
        plan::prepare_reading(tables, |_| false);
        Self(undo.bytes_by_table(progress))
    }

    /// The bytes of undo that are kept for one table, if that is known.
    pub fn of_table(&self, table: &Relation) -> Option<u64> {
        let key = table.database_oid.zip(table.identity.oid)?;
        Some(self.0.as_ref()?.get(&key).copied().unwrap_or(0))
    }
}
