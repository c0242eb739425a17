//! One line of the result of `wal stats`.

use serde::Serialize;

use super::{WalAmount, written::Amplification};
use crate::{
    base::{
        sort,
        types::{Identity, Locator, Xid, named},
    },
    cluster::{RelationKind, wal::NamedRelation},
};

/// What `wal stats` groups records by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WalGrouping {
    /// Resource manager.
    Rmgr,
    /// Type of record.
    Record,
    /// Each table, TOAST table and index by itself.
    Relation,
    /// A table with its indexes and TOAST, and the bytes for each row changed.
    Table,
    /// Transaction.
    Xid,
}

named!(WalGrouping { Rmgr => "rmgr", Record => "record", Relation => "relation", Table => "table", Xid => "xid" });

/// The WAL of one resource manager, record type, relation, table or transaction.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct WalGroup {
    pub by: WalGrouping,
    /// Only a relation has a database, a schema and an OID. Other groups have just a name.
    #[serde(flatten)]
    pub identity: Identity,
    #[serde(flatten)]
    pub amount: WalAmount,
    pub combined_size: u64,
    pub combined_size_percentage: f64,
    #[serde(flatten)]
    pub details: GroupDetails,
}

/// The fields that only some kinds of group have.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged)]
pub enum GroupDetails {
    None {},
    Transaction {
        xid: Xid,
    },
    Relation {
        kind: Option<RelationKind>,
        dropped: Option<bool>,
        /// There are several if the relation was truncated or rewritten.
        files: Vec<Locator>,
        #[serde(flatten)]
        amplification: Option<Amplification>,
    },
}

impl GroupDetails {
    /// The fields of a relation's or a table's group.
    pub fn of_relation(
        named: &NamedRelation,
        files: Vec<Locator>,
        amplification: Option<Amplification>,
    ) -> Self {
        Self::Relation { kind: named.kind, dropped: named.is_dropped, files, amplification }
    }
}

/// A group whose share of the total is not yet known.
pub type PendingGroup = (Identity, WalAmount, GroupDetails);

/// A group that has only a name.
pub fn labelled(name: String, amount: WalAmount) -> PendingGroup {
    (Identity { name: Some(name), ..Identity::default() }, amount, GroupDetails::None {})
}

/// A group for each label, with the sum of its amounts.
pub fn sums_by_label(amounts: impl Iterator<Item = (String, WalAmount)>) -> Vec<PendingGroup> {
    let sum =
        |amounts: Vec<_>| amounts.into_iter().fold(WalAmount::default(), |sum, one| sum + one);
    sort::grouped(amounts)
        .into_iter()
        .map(|(label, amounts)| labelled(label, sum(amounts)))
        .collect()
}
