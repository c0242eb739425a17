//! `changes --summary`: what each transaction did, without reading its rows.

use std::sync::Arc;

use serde::Serialize;

use super::{commits::Commit, database::ChangedTable, search::ChangeSearch, walk::ChangeEvent};
use crate::{
    base::types::{Lsn, TimestampTz, Xid},
    datadir::JobError,
};

/// One committed transaction.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TransactionRecord {
    pub xid: Xid,
    /// Where its commit record starts.
    pub commit_lsn: Lsn,
    pub commit_time: TimestampTz,
    pub inserted: u64,
    pub updated: u64,
    pub deleted: u64,
    /// The tables whose rows it changed, and the tables that it truncated, as `database.schema.name`.
    pub tables: Vec<String>,
    /// The tables that it truncated.
    pub truncated: Vec<String>,
    /// What it created, altered and dropped, in words.
    pub ddl: Vec<String>,
    /// False if some of its changes may be missing.
    pub complete: bool,
}

impl TransactionRecord {
    fn of(&Commit { xid, lsn, time, .. }: &Commit) -> Self {
        let (inserted, updated, deleted, tables, truncated, ddl) = Default::default();
        Self {
            xid,
            commit_lsn: lsn,
            commit_time: time,
            inserted,
            updated,
            deleted,
            tables,
            truncated,
            ddl,
            complete: true,
        }
    }
}

impl ChangeSearch<'_> {
    /// Passes each chosen transaction that changed something to `visit`, in the order of the commits.
    pub fn summarize(
        &self,
        visit: &mut dyn FnMut(TransactionRecord) -> Result<(), JobError>,
    ) -> Result<(), JobError> {
        let (mut current, mut seen) =
            (None, foldhash::HashMap::<usize, Arc<ChangedTable>>::default());
        self.walk(&mut |commit, event| {
            let record = current.get_or_insert_with(|| TransactionRecord::of(commit));

            if let ChangeEvent::Row(table, ..) | ChangeEvent::Truncate(table, _) = event {
                seen.entry(Arc::as_ptr(table).addr()).or_insert_with(|| {
                    record.tables.push(table.label.clone());
                    table.clone()
                });
            }
            match event {
                ChangeEvent::Row(_, change, _) if change.old.is_none() => record.inserted += 1,
                ChangeEvent::Row(_, change, _) if change.new.is_none() => record.deleted += 1,
                ChangeEvent::Row(..) => record.updated += 1,
                ChangeEvent::Truncate(table, _) => record.truncated.push(table.label.clone()),
                ChangeEvent::Ddl(ddl) => record.ddl.push(ddl.to_string()),
                ChangeEvent::Unknown(_) => record.complete = false,
                ChangeEvent::End => {
                    seen.clear();
                    for names in [&mut record.tables, &mut record.truncated] {
                        names.sort_unstable();
                        names.dedup();
                    }
                    return current.take().map_or(Ok(()), &mut *visit);
                }
            }
            Ok(())
        })
    }
}
