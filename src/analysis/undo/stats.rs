//! `undo stats`: the amount of undo by table, by record type and by transaction.

use std::{cmp::Reverse, collections::BTreeMap, ops::ControlFlow};

use serde::Serialize;

use super::UndoScope;
use crate::{
    base::{
        sort::Sort,
        types::{Identity, UndoPtr, Xid, XidStatus, counters, named},
    },
    cluster::UndoTransaction,
};

const MAX_LARGEST_TRANSACTIONS: usize = 10;

counters! {
    /// A number of undo records, and their bytes without the page headers between them.
    UndoAmount {
        count: u64,
        size: u64,
    }
}

/// Whether a group holds the undo records of one table, or of one record type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UndoGrouping {
    Table,
    Type,
}

named!(UndoGrouping { Table => "table", Type => "type" });

/// The number and the bytes of the undo records of one table, or of one record type.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct UndoGroup {
    pub by: UndoGrouping,
    /// The table. For a record type, only `name` is set.
    #[serde(flatten)]
    pub identity: Identity,
    #[serde(flatten)]
    pub amount: UndoAmount,
}

/// One transaction's records in one log.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TransactionSummary {
    pub xid: Xid,
    pub database: Option<String>,
    pub status: XidStatus,
    /// Whether a full rollback has been applied.
    pub undone: Option<bool>,
    pub log_number: u32,
    pub undoptr: UndoPtr,
    #[serde(flatten)]
    pub amount: UndoAmount,
}

/// Totals over the undo records that are still kept.
#[derive(Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct UndoStats {
    #[serde(flatten)]
    pub amount: UndoAmount,
    pub transactions: u64,
    /// The number of logs that were read without a break from their discard pointer to their insert
    /// pointer.
    pub logs_read_whole: usize,
    pub logs: usize,
    /// The oldest transaction whose undo is still kept.
    pub oldest_transaction: Option<TransactionSummary>,
    #[serde(skip)]
    pub largest_transactions: Vec<TransactionSummary>,
    /// The tables and then the record types, each with the largest first.
    #[serde(skip)]
    pub groups: Vec<UndoGroup>,
}

impl UndoStats {
    fn add(&mut self, transaction: TransactionSummary) {
        self.amount += transaction.amount;
        self.transactions += 1;
        if self
            .oldest_transaction
            .as_ref()
            .is_none_or(|oldest| transaction.xid.precedes(oldest.xid))
        {
            self.oldest_transaction = Some(transaction.clone());
        }
        let rank = self
            .largest_transactions
            .partition_point(|larger| larger.amount.size >= transaction.amount.size);
        self.largest_transactions.insert(rank, transaction);
        self.largest_transactions.truncate(MAX_LARGEST_TRANSACTIONS);
    }
}

impl UndoScope {
    /// Reads the undo, and totals it. There can be millions of transactions, so each one is passed
    /// to `consume` after its last record, and only the oldest and the largest are kept.
    pub fn stats<E>(
        &self,
        mut consume: impl FnMut(&TransactionSummary) -> Result<(), E>,
    ) -> Result<UndoStats, E> {
        let (mut stats, mut status_of) = (UndoStats::default(), self.statuses());
        let mut by_table = BTreeMap::<_, UndoAmount>::new();
        let mut by_type = BTreeMap::<_, UndoAmount>::new();
        for log in self.logs() {
            let mut close = |current: Option<(UndoTransaction, UndoAmount)>| {
                let Some((transaction, amount)) = current else { return Ok(()) };
                let summary = self.summary(&transaction, amount, status_of(transaction.xid));
                consume(&summary).map(|()| stats.add(summary))
            };
            let mut current: Option<(UndoTransaction, UndoAmount)> = None;
            let flow = self.undo.stream(log, |pointer, record, transaction| {
                if let Err(error) = close(
                    current.take_if(|(open, _)| open.first_record != transaction.first_record),
                ) {
                    return ControlFlow::Break(error);
                }
                if self.covers(pointer, transaction) {
                    let amount = UndoAmount { count: 1, size: record.head.len as u64 };
                    current.get_or_insert((*transaction, UndoAmount::default())).1 += amount;
                    *by_table
                        .entry((transaction.database(), record.head.urec_reloid))
                        .or_default() += amount;
                    *by_type.entry(record.head.urec_type).or_default() += amount;
                }
                ControlFlow::Continue(())
            });
            match flow {
                ControlFlow::Break(error) => return Err(error),
                ControlFlow::Continue(is_whole) => {
                    close(current)?;
                    stats.logs += 1;
                    stats.logs_read_whole += usize::from(is_whole);
                }
            }
        }
        let tables = by_table.into_iter().map(|((database, oid), amount)| UndoGroup {
            by: UndoGrouping::Table,
            identity: self.identity(database, oid),
            amount,
        });
        let named = |name: &str| Identity { name: Some(name.into()), ..Identity::default() };
        let types = by_type.into_iter().map(|(kind, amount)| UndoGroup {
            by: UndoGrouping::Type,
            identity: named(kind.name()),
            amount,
        });
        stats.groups = tables.chain(types).collect();
        stats
            .groups
            .order_by_key(|group| (group.by == UndoGrouping::Type, Reverse(group.amount.size)));
        Ok(stats)
    }

    fn summary(
        &self,
        transaction: &UndoTransaction,
        amount: UndoAmount,
        status: XidStatus,
    ) -> TransactionSummary {
        TransactionSummary {
            xid: transaction.xid,
            database: self.database_name(transaction.database()),
            status,
            undone: transaction.header.map(|header| header.is_rolled_back()),
            log_number: transaction.first_record.log(),
            undoptr: transaction.first_record,
            amount,
        }
    }
}
