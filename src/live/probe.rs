//! The queries that the sampler runs on a server. Only sampling pages needs special privileges.

use std::sync::Arc;

use postgres::{error::SqlState, types::Type};
use serde::Deserialize;

use super::{Result, Waits};
use crate::{
    access::shared::space::Space,
    analysis::sample,
    base::types::{Identity, Lsn, Oid},
    cluster::{Engine, ServerAccess},
    server::ReaderPool,
};

/// The pages that one sample reads from each table group: 1 MB.
const SAMPLE_PAGES: u64 = 128;

/// Measures a running server: its WAL position, undo, wait events and tables.
pub struct ServerProbe {
    pub readers: Arc<ReaderPool>,
    /// `None` if this role may not read pages.
    pub pages: Option<ServerAccess>,
    pub has_undo: bool,
}

/// Tables that are measured as one.
#[derive(Clone, Default)]
pub struct TableGroup {
    pub identity: Option<Identity>,
    /// Each stands for its partitions, if it has any.
    pub tables: Vec<Oid>,
}

/// The current sizes of the tables in a [`TableGroup`], without those that have been dropped.
#[derive(Deserialize)]
pub struct TableSizes(Vec<StoredTable>);

#[derive(Deserialize)]
struct StoredTable {
    path: String,
    am: String,
    len: u64,
    index_len: u64,
}

impl StoredTable {
    fn engine(&self) -> Option<Engine> {
        [Engine::Heap, Engine::Zheap].into_iter().find(|engine| engine.name() == self.am)
    }
}

impl TableSizes {
    /// The bytes in the main forks of all the tables.
    pub fn table_len(&self) -> u64 {
        self.0.iter().map(|table| table.len).sum()
    }

    /// The bytes in the main forks of all their indexes.
    pub fn index_len(&self) -> u64 {
        self.0.iter().map(|table| table.index_len).sum()
    }

    /// The first table's engine. `None` if its access method is neither heap nor zheap.
    pub fn engine(&self) -> Option<Engine> {
        self.0.first()?.engine()
    }
}

impl ServerProbe {
    /// Asks the server whether it has zheap's undo logs.
    pub fn new(readers: Arc<ReaderPool>, pages: Option<ServerAccess>) -> Result<Self> {
        let has_undo =
            readers.row("SELECT to_regclass('pg_stat_undo_logs') IS NOT NULL", &[])?.get(0);
        let probe = Self { readers, pages, has_undo };
        // On the fork of 13, every query of that view fails.
        Ok(Self { has_undo: has_undo && probe.undo_len().is_ok(), ..probe })
    }

    /// The WAL insert position, or on a standby the replay position.
    pub fn lsn(&self) -> Result<Lsn> {
        let sql = "SELECT (CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn()
                       ELSE pg_current_wal_insert_lsn() END - '0/0')::int8";
        Ok(Lsn(self.readers.row(sql, &[])?.get::<_, i64>(0) as u64))
    }

    /// The bytes of undo that are not yet discarded, in all databases. `None` if the server does not tell.
    pub fn undo_len(&self) -> Result<Option<u64>> {
        if !self.has_undo {
            return Ok(None);
        }
        let sql = "SELECT coalesce(sum(('x' || insert)::bit(64)::int8 - ('x' || discard)::bit(64)::int8), 0)::int8
                   FROM pg_stat_undo_logs";
        Ok(self.readers.row(sql, &[])?.get::<_, i64>(0).try_into().ok())
    }

    /// Polls the wait events of this database's active sessions once.
    pub fn waits(&self) -> Result<Waits> {
        let rows = self.readers.query(
            "SELECT wait_event, count(*) FROM pg_stat_get_activity(NULL)
             WHERE state = 'active' AND pid <> pg_backend_pid()
                 AND datid = (SELECT oid FROM pg_database WHERE datname = current_database())
             GROUP BY 1",
            &[],
        )?;
        let count = |row: &postgres::Row| {
            (
                row.get::<_, Option<&str>>(0).unwrap_or(Waits::CPU).into(),
                row.get::<_, i64>(1) as u64,
            )
        };
        Ok(Waits(rows.iter().map(count).collect()))
    }

    /// `None` while one of the tables is locked, and once all are dropped.
    pub fn sizes(&self, table_group: &TableGroup) -> Result<Option<TableSizes>> {
        let oids: Vec<_> = table_group.tables.iter().map(|oid| oid.0).collect();
        let tables = self.readers.records(
            "WITH RECURSIVE family (oid) AS (
                 SELECT unnest($1)
               UNION
                 SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = family.oid
                     JOIN pg_class c ON c.oid = inhrelid AND relispartition)
             SELECT coalesce(pg_relation_filepath(c.oid), '') AS path, amname AS am,
                 coalesce(pg_relation_size(c.oid), 0) AS len,
                 (SELECT coalesce(sum(pg_relation_size(indexrelid)), 0) FROM pg_index
                     WHERE indrelid = c.oid) AS index_len
             FROM family JOIN pg_class c USING (oid) JOIN pg_am a ON a.oid = relam
             WHERE relkind <> 'p' ORDER BY c.oid",
            &[(&oids, Type::OID_ARRAY)],
        );
        match tables {
            Err(error) if error.code() == Some(&SqlState::LOCK_NOT_AVAILABLE) => Ok(None),
            tables => Ok(Some(TableSizes(tables?)).filter(|sizes| !sizes.0.is_empty())),
        }
    }

    /// Estimates how the tables' space is used, from a sample of pages. `None` if pages cannot be
    /// read now.
    pub fn sample_space(&self, sizes: &TableSizes) -> Option<Space> {
        let tables = sizes.0.iter().map(|table| Some((&*table.path, table.engine()?, table.len)));
        let tables = self.pages.as_ref()?.tables(&tables.collect::<Option<Vec<_>>>()?).ok()?;
        sample::space_of(&tables, SAMPLE_PAGES).ok()
    }
}
