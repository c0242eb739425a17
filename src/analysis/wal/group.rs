//! One line of the result of `wal stats`.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Amount, written::Amplification};
use crate::{
    base::types::{Identity, Locator, Xid, named},
    cluster::{Kind, wal::Named},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupedBy {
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

named!(GroupedBy { Rmgr => "rmgr", Record => "record", Relation => "relation", Table => "table", Xid => "xid" });

#[derive(Debug, Serialize, JsonSchema)]
pub struct Group {
    pub by: GroupedBy,
    /// Only a relation has more than a name.
    #[serde(flatten)]
    pub identity: Identity,
    #[serde(flatten)]
    pub amount: Amount,
    pub combined_size: u64,
    pub combined_size_percentage: f64,
    #[serde(flatten)]
    pub particulars: Particulars,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Particulars {
    None {},
    Transaction {
        xid: Xid,
    },
    Relation {
        kind: Option<Kind>,
        dropped: Option<bool>,
        /// Several where it was truncated or rewritten.
        files: Vec<Locator>,
        #[serde(flatten)]
        amplification: Option<Amplification>,
    },
}

impl Particulars {
    pub fn of_relation(
        named: &Named,
        files: Vec<Locator>,
        amplification: Option<Amplification>,
    ) -> Self {
        Self::Relation { kind: named.kind, dropped: named.is_dropped, files, amplification }
    }
}

/// A group, before its share is known.
pub type Part = (Identity, Amount, Particulars);

pub fn labelled(name: String, amount: Amount) -> Part {
    (Identity { name: Some(name), ..Identity::default() }, amount, Particulars::None {})
}
