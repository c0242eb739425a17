//! One relation that the user's arguments chose.

use std::sync::Arc;

use crate::cluster::{Relation, StoredFile};

/// A relation that a command will work on, and how the user named it.
#[derive(Clone)]
pub struct Selected {
    pub relation: Arc<Relation>,
    /// The file that the user named by its path. `None` if the relation was not chosen by a path.
    pub file: Option<StoredFile>,
    /// True if a wildcard matched the relation, or if the user named no relation at all.
    pub by_pattern: bool,
}

impl Selected {
    /// A relation that is selected because the command covers all relations.
    pub fn among_all(relation: &Arc<Relation>) -> Self {
        Self { relation: relation.clone(), file: None, by_pattern: true }
    }
}
