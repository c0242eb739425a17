//! What `bloat` adds for a zheap table.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    access::{AccessMethod, zheap::figures::ZheapFigures},
    analysis::{plan, plan::Job, undo},
    base::{progress::Progress, types::Oid},
    cluster::Relation,
};

#[derive(Debug, Serialize, JsonSchema)]
pub struct ZheapRecord {
    pub slots_per_page: Option<u64>,
    /// The bytes of the undo records that are kept for it. They are no part of `table_len`.
    pub undo_len: Option<u64>,
    #[serde(flatten)]
    pub figures: ZheapFigures,
}

/// By database and OID. `None` unless all of undo could be read.
pub struct HeldUndo(Option<HashMap<(Oid, Oid), u64>>);

impl HeldUndo {
    /// Reads undo only if some table is zheap. Those tables are then read out of order, too.
    pub fn of<'a>(
        tables: impl Iterator<Item = &'a Job<'a>> + Clone,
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
        let (bytes, is_whole) = undo::bytes_by_table(undo, progress);
        Self(is_whole.then_some(bytes))
    }

    pub fn of_table(&self, table: &Relation) -> Option<u64> {
        let key = table.database_oid.zip(table.identity.oid)?;
        Some(self.0.as_ref()?.get(&key).copied().unwrap_or(0))
    }
}
