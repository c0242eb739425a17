//! The records that `diff` prints.

use serde::Serialize;

use super::pairs::Side;
use crate::{
    access::shared::rows::{NamedTexts, values_as_map},
    analysis::overview::ClusterSummary,
    base::types::{BlockNumber, Identity, Lsn},
    cluster::{Relation, RelationKind},
    datadir::JobError,
};

/// In what way a relation differs.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum DifferenceKind {
    OnlyHere,
    OnlyThere,
    Size,
    Blocks,
    Row,
}

/// One way in which a relation differs between two clusters.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Difference {
    #[serde(flatten)]
    pub relation: Identity,
    pub relation_kind: Option<RelationKind>,
    pub kind: DifferenceKind,
    /// For `only_here` and `only_there`: null if the whole relation is on one side only.
    pub column: Option<String>,
    pub here_size: Option<u64>,
    pub there_size: Option<u64>,
    pub first_block: Option<BlockNumber>,
    pub last_block: Option<BlockNumber>,
    /// The row in the cluster of `-D`. It is null if only the other cluster has the row.
    #[serde(serialize_with = "values_as_map")]
    #[cfg_attr(
        test,
        schemars(with = "Option<std::collections::BTreeMap<String, Option<String>>>")
    )]
    pub here: Option<NamedTexts>,
    #[serde(serialize_with = "values_as_map")]
    #[cfg_attr(
        test,
        schemars(with = "Option<std::collections::BTreeMap<String, Option<String>>>")
    )]
    pub there: Option<NamedTexts>,
    /// The columns by which the rows were matched.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub key: Vec<String>,
    /// The columns that are null on one side or both because they are damaged.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unread: Vec<String>,
}

impl Difference {
    /// A difference with no details yet.
    pub(super) fn new(relation: &Relation, kind: DifferenceKind) -> Self {
        Self {
            relation: relation.identity.clone(),
            relation_kind: relation.kind,
            kind,
            column: None,
            here_size: None,
            there_size: None,
            first_block: None,
            last_block: None,
            here: None,
            there: None,
            key: Vec::new(),
            unread: Vec::new(),
        }
    }
}

/// One of the two clusters, and the moment at which it was read.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct SideSummary {
    pub path: String,
    /// The end of the replay, or else the last checkpoint.
    pub lsn: Option<Lsn>,
    #[serde(skip)]
    pub cluster: ClusterSummary,
}

impl SideSummary {
    /// What was read of `side`.
    pub(super) fn of(side: &Side) -> Self {
        let cluster = ClusterSummary::of(side.cluster());
        Self { path: side.cluster().location(), lsn: side.position().map(|(_, lsn)| lsn), cluster }
    }
}

/// The result of a comparison.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DiffSummary {
    pub here: SideSummary,
    pub there: SideSummary,
    /// False if blocks were compared.
    pub compares_rows: bool,
    pub relations_compared: u64,
    pub differences: u64,
}

/// Why a comparison stopped.
#[derive(Debug, thiserror::Error)]
pub enum DiffError {
    #[error(transparent)]
    Job(#[from] JobError),
    /// A difference could not be printed.
    #[error(transparent)]
    Output(std::io::Error),
}

/// Receives each difference as it is found.
pub(super) type Report<'a> = dyn FnMut(Difference) -> Result<(), DiffError> + 'a;
