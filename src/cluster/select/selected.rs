//! x

use std::sync::Arc;

use crate::cluster::{Relation, StoredFile};

#[derive(Clone)]
pub struct Selected {
    pub relation: Arc<Relation>,
    /// The one of its files that the user named.
    pub file: Option<StoredFile>,
    /// Whether a wildcard, or the absence of any name, chose it.
    pub by_pattern: bool,
}

impl Selected {
    pub fn among_all(relation: &Arc<Relation>) -> Self {
        Self { relation: relation.clone(), file: None, by_pattern: true }
    }
}
