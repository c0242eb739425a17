//! Linking each partition, TOAST table and index to its table.

use std::{iter, sync::Arc};

use foldhash::HashMap;

use crate::{
    base::{sort::Sort, types::Oid},
    cluster::{Relation, RelationKind},
};

/// Deeper than any real partitioning. Only a damaged catalog has a longer chain of parents, or a
/// cycle.
pub const MAX_ANCESTORS: usize = 100;

/// Fills in `parent` and `children`. `relations` and the result are in order of OID. `parents` maps a
/// child's OID to its parent's OID.
pub fn link(
    relations: Vec<(Oid, Arc<Relation>)>,
    parents: &HashMap<Oid, Oid>,
) -> Vec<Arc<Relation>> {
    let (oids, mut relations): (Vec<_>, Vec<_>) = relations.into_iter().unzip();
    let parent_positions: Vec<_> =
        oids.iter().map(|oid| oids.binary_search(parents.get(oid)?).ok()).collect();
    let parent_of = |position: &usize| parent_positions[*position];

    // A relation cannot be changed once its parent holds it, so the deepest are linked first.
    let mut by_depth = vec![Vec::new(); MAX_ANCESTORS + 1];
    for position in 0..oids.len() {
        let depth = iter::successors(parent_of(&position), parent_of).take(MAX_ANCESTORS).count();
        by_depth[depth].push(position);
    }
    for (depth, positions) in by_depth.into_iter().enumerate().rev() {
        for position in positions {
            let parent = parent_of(&position).filter(|_| depth < MAX_ANCESTORS);
            let identity = parent.map(|parent| relations[parent].identity.clone());
            let relation = unshared(&mut relations[position]);
            relation.children.order_by_key(|child| child.kind != Some(RelationKind::Toast));
            relation.parent = identity;
            if let Some(parent) = parent {
                let child = relations[position].clone();
                unshared(&mut relations[parent]).children.push(child);
            }
        }
    }
    relations
}

/// A relation that has not been given to its parent yet, for changing.
pub fn unshared(relation: &mut Arc<Relation>) -> &mut Relation {
    Arc::get_mut(relation).expect("a relation is changed only before it is shared")
}
