//! The `undo` commands: zheap's undo logs, their records, and statistics on them.

mod dump;
mod rollback;
mod stats;

use std::{collections::HashMap, ffi::OsString, ops::Range, path::Path, slice, sync::Arc};

pub use dump::{RecordView, UndoFilter};
use serde::Serialize;
pub use stats::{TransactionSummary, UndoGroup, UndoGrouping, UndoStats};

use crate::{
    base::types::{Identity, Oid, UndoPtr, Xid, XidStatus},
    cluster::{Cluster, Input, Persistence, Relation, Selection, Undo, UndoLog, UndoTransaction},
    datadir::JobError,
    format::zheap::undo_log::{SEGMENT_LEN, UndoSegmentName},
};

/// The undo that a command covers, with the catalogs that name the tables in it.
pub struct UndoScope {
    /// `None` for a lone segment.
    selection: Option<Selection>,
    undo: Arc<Undo>,
    /// Every relation, by its database and its OID.
    tables: HashMap<(Oid, Oid), Arc<Relation>>,
    /// The one file that the user named.
    segment: Option<UndoSegmentName>,
    /// The database that `-d` named.
    database: Option<Oid>,
}

/// One undo log. The fields from `persistence` to `retained_len` come from the end of the replay, or
/// else from the last checkpoint. They are `None` if neither tells. Most of them are named as in `pg_stat_undo_logs`.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LogSummary {
    pub log_number: u32,
    pub persistence: Option<Persistence>,
    pub tablespace: Option<String>,
    pub discard: Option<UndoPtr>,
    pub insert: Option<UndoPtr>,
    pub end: Option<UndoPtr>,
    pub status: Option<&'static str>,
    pub last_xact_start: Option<UndoPtr>,
    /// The bytes from `discard` to `insert`.
    pub retained_len: Option<u64>,
    /// The number of segment files.
    pub segments: usize,
    /// The bytes in all segment files.
    pub size: u64,
}

impl UndoScope {
    /// Opens all the undo of a cluster, or only the segment `file`. If that file is in a data
    /// directory, the cluster's checkpoint and catalogs are used.
    pub fn open(input: &Input, file: Option<&Path>) -> Result<Self, JobError> {
        let segment = file.and_then(|file| UndoSegmentName::parse(file.file_name()?.to_str()?));
        let cluster = match file {
            Some(file) => input.cluster_around(file)?.filter(|_| segment.is_some()),
            None => Some(input.open_cluster()?),
        };
        let Some(cluster) = cluster else {
            let undo = Undo::lone(
                file.expect("without a file there is a cluster"),
                input.source_options(),
            )?;
            return Ok(Self {
                selection: None,
                undo: Arc::new(undo),
                tables: HashMap::new(),
                segment,
                database: None,
            });
        };
        cluster.require_files("Undo")?;
        let undo = cluster.logs.undo().cloned().ok_or_else(|| JobError::Unsuitable {
            name: cluster.location(),
            cause: format!("was written by {}, which has no undo", cluster.dialect),
            advice: "Only the zheap fork has undo. `pgstrata page` shows the old row versions of a heap table.".into(),
        })?;
        let database =
            input.dbname.as_ref().and(input.databases(&cluster)?.first().map(|entry| entry.oid));
        let selection = input.catalogs_of(cluster)?;
        let mut tables = HashMap::new();
        for (entry, relations) in selection
            .databases
            .iter()
            .filter_map(|database| Some((database.entry.as_ref()?, &database.relations)))
        {
            tables.extend(relations.iter().filter_map(|relation| {
                Some(((entry.oid, relation.identity.oid?), relation.clone()))
            }));
        }
        undo.prefetch();
        Ok(Self { selection: Some(selection), undo, tables, segment, database })
    }

    /// The cluster and its catalogs. `None` for a lone segment.
    pub fn selection(&self) -> Option<&Selection> {
        self.selection.as_ref()
    }

    /// The database and the OID of each table that `argument` names, and of its partitions and
    /// TOAST tables. A number that names no table is taken as the OID of a dropped table, in any
    /// database.
    pub fn tables_named(
        &self,
        input: &Input,
        argument: &OsString,
    ) -> Result<Vec<(Option<Oid>, Oid)>, JobError> {
        let number = argument.to_str().and_then(|text| text.parse().ok()).map(Oid);
        let found = self
            .selection
            .as_ref()
            .ok_or(JobError::NoInput)
            .and_then(|selection| input.find(selection, slice::from_ref(argument)));
        let mut pending: Vec<_> = match (found, number) {
            (Ok(found), _) => found.into_iter().map(|selected| selected.relation).collect(),
            (Err(_), Some(oid)) => return Ok(vec![(None, oid)]),
            (Err(error), None) => return Err(error),
        };
        let keys: HashMap<_, _> =
            self.tables.iter().map(|(&key, table)| (Arc::as_ptr(table), key)).collect();
        let mut named = Vec::new();
        while let Some(relation) = pending.pop() {
            named.extend(
                keys.get(&Arc::as_ptr(&relation)).map(|&(database, oid)| (Some(database), oid)),
            );
            pending.extend(relation.children.iter().cloned());
        }
        Ok(named)
    }

    fn cluster(&self) -> Option<&Cluster> {
        self.selection.as_ref()?.cluster.as_ref()
    }

    fn logs(&self) -> impl Iterator<Item = &UndoLog> {
        self.undo
            .logs
            .values()
            .filter(|log| self.segment.is_none_or(|segment| segment.log == log.number))
    }

    /// The offsets of the records to report.
    fn offsets(&self) -> Range<u64> {
        self.segment.map_or(0..u64::MAX, |segment| segment.start..segment.start + SEGMENT_LEN)
    }

    fn covers(&self, pointer: UndoPtr, transaction: &UndoTransaction) -> bool {
        self.offsets().contains(&pointer.offset())
            && self.database.is_none_or(|oid| transaction.database() == Some(oid))
    }

    /// Summarizes each log, and reports the segments that it lacks.
    pub fn log_summaries(&self) -> Vec<LogSummary> {
        let tablespaces = self.cluster().map(|cluster| &cluster.shared.tablespaces);
        let summarize = |log: &UndoLog| {
            self.undo.report_gaps(log);
            let pointer = |offset| UndoPtr::new(log.number, offset);
            LogSummary {
                log_number: log.number,
                persistence: log.persistence(),
                tablespace: log
                    .meta
                    .and_then(|meta| tablespaces?.get(&meta.tablespace)?.name.clone()),
                discard: log.meta.map(|meta| pointer(meta.discard)),
                insert: log.meta.map(|meta| pointer(meta.insert)),
                end: log.meta.map(|meta| pointer(meta.end)),
                status: log.meta.and_then(|meta| meta.status_name()),
                last_xact_start: log.meta.map(|meta| pointer(meta.last_xact_start)),
                retained_len: log.meta.map(|meta| meta.retained_len()),
                segments: log.segments.len(),
                size: log.segments.iter().map(|segment| segment.len()).sum(),
            }
        };
        self.logs().map(summarize).collect()
    }

    fn table(&self, database: Option<Oid>, oid: Oid) -> Option<&Arc<Relation>> {
        self.tables.get(&(database?, oid))
    }

    /// The name of a table. Undo outlives a dropped table, so only the OID may be known.
    fn identity(&self, database: Option<Oid>, oid: Oid) -> Identity {
        let nameless = || Identity {
            database: self.database_name(database),
            oid: Some(oid),
            ..Identity::default()
        };
        self.table(database, oid).map_or_else(nameless, |table| table.identity.clone())
    }

    fn database_name(&self, database: Option<Oid>) -> Option<String> {
        self.cluster()?.database(database?)?.name.clone()
    }

    /// A function that looks up the status of a transaction. For a lone segment, every status is
    /// unknown.
    fn statuses(&self) -> impl FnMut(Xid) -> XidStatus {
        let mut reader = self.cluster().map(|cluster| cluster.logs.transactions.reader());
        move |xid| reader.as_mut().map_or(XidStatus::Unknown, |reader| reader.status(xid))
    }
}
