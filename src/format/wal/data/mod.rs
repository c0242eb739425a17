//! What each type of record holds in its main data and in the data of its blocks.
//!
//! A heap UPDATE, for example, is decoded and used in these steps:
//!
//! 1. [`RecordData::of`] chooses a parser by the record's type, and gives a [`heap::XlHeapUpdate`].
//! 2. [`BlockData::of`] gives what the record has for one of its blocks: here, the new tuple.
//! 3. Analyses read the fields of those structs. [`describe`] passes the fields to a printer.
//!
//! Arrays and tuples are views of the record's bytes, so decoding allocates nothing. Each struct is
//! declared once, with the `layout!` macro, which makes both its parser and its list of fields.

mod block_data;
pub mod brin;
pub mod btree;
mod database;
mod describe;
mod generic;
pub mod gin;
pub mod gist;
pub mod hash;
pub mod heap;
mod index_tuple;
mod invalidation;
mod layout;
mod main_data;
pub mod prune;
mod replication;
pub mod spgist;
pub mod standby;
pub mod storage;
mod times;
pub mod transaction;
pub mod transaction_logs;
pub mod undo;
mod views;
mod visit;
pub mod xlog;
pub mod zheap;

pub use block_data::BlockData;
pub use describe::{annotate, describe};
pub use main_data::RecordData;
pub use times::logged_time;
pub use views::{LeafArray, PackedItems};
pub use visit::{FieldValue, FieldVisitor};
