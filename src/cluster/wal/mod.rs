//! What the WAL means for a cluster: the names of the relations in it, and what replaced them.

mod catalog_history;
mod changes;
mod commits;
mod names;
mod open;
mod replacements;

pub use commits::visit_endings;
pub use names::{FileSet, NamedRelation, RelationNames};
pub use replacements::{Replacement, ReplacementKind, Replacements};
