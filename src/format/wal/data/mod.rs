//! What each type of record holds in its main data, and in its blocks' data.
//!
//! Each parser names its fields to a [`Trace`], which is how `wal dump` describes a record. Only
//! what some analysis needs is also kept in a struct.

mod btree;
pub mod cluster;
mod hash;
pub mod heap;
mod invalidation;
pub mod prune;
pub mod standby;
pub mod storage;
pub mod transaction;
mod undo;
mod xlog;
pub mod zheap;

use super::{kind::Kind, record::Record};
use crate::{
    base::finding::Defect,
    format::decode::{Reader, Trace},
};

/// The readers of one record's data.
struct Data<'a, T> {
    record: &'a Record<'a>,
    main: Reader<'a, T>,
    /// Most blocks have no data, or a tuple. The lists and structures are all in the first.
    first_block: Option<Reader<'a, T>>,
}

/// Tells `trace` of every field, and of all that lies between them.
pub fn describe(record: &Record, trace: impl Trace) -> Result<(), Defect> {
    let main = record.traced_main_data(trace);
    let data = &mut Data { record, main, first_block: record.block_data(0, trace) };
    let (r, dialect) = (&mut data.main, record.dialect);
    match record.record_type.kind {
        Kind::Xlog(op) => xlog::describe(op, r, dialect),
        Kind::Transaction(op) => transaction::describe(op, data),
        Kind::Storage(op) => storage::read(op, r).map(drop),
        Kind::RelMap(_) => storage::read_map_update(r).map(drop),
        Kind::Standby(op) => standby::describe(op, r),
        Kind::MultiXact(op) => cluster::multixact(op, r, dialect),
        Kind::Clog(op) => cluster::clog(op, r, dialect),
        Kind::CommitTs(op) => cluster::commit_ts(op, r, dialect),
        Kind::Database(op) => cluster::database(op, r, dialect),
        Kind::Tablespace(op) => cluster::tablespace(op, r),
        Kind::ReplicationOrigin(op) => cluster::replication_origin(op, r),
        Kind::LogicalMessage(_) => cluster::logical_message(r),
        Kind::Heap(op) => heap::describe(op, data),
        Kind::Heap2(op) => heap::describe_second(op, data),
        Kind::Btree(op) => btree::describe(op, data),
        Kind::Hash(op) => hash::describe(op, data),
        Kind::Zheap(op) => zheap::describe(op, data),
        Kind::Zheap2(op) => zheap::describe_second(op, r),
        Kind::UndoLog(op) => undo::log(op, r),
        Kind::ZUndo(op) => undo::rollback(op, r),
        Kind::UndoAction(_) => undo::progress(r),
        Kind::Tpd(op) => undo::tpd(op, r),
        Kind::Gin(_)
        | Kind::Gist(_)
        | Kind::SpGist(_)
        | Kind::Brin(_)
        | Kind::Sequence(_)
        | Kind::Generic(_)
        | Kind::Unknown => {
            r.rest("main data");
            Ok(())
        }
    }?;
    let later_blocks = record.blocks().iter().filter(|block| block.id > 0);
    let later_blocks = later_blocks.filter_map(|block| record.block_data(block.id, trace));
    for mut block in data.first_block.into_iter().chain(later_blocks) {
        block.rest("block data");
    }
    Ok(())
}
