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

/// Fills in `parent` and `children`, and returns all the relations in order of OID. `parents` maps
/// a child's OID to its parent's OID.
pub fn link(
    mut relations: HashMap<Oid, Box<Relation>>,
    parents: &HashMap<Oid, Oid>,
) -> Vec<Arc<Relation>> {
    let parent_of =
        |oid: &Oid| parents.get(oid).copied().filter(|parent| relations.contains_key(parent));
    let depth = |oid| iter::successors(parent_of(&oid), parent_of).take(MAX_ANCESTORS).count();
    let mut order: Vec<_> = relations.keys().map(|&oid| (depth(oid), oid)).collect();
    order.order_by_key(|&(depth, oid)| (std::cmp::Reverse(depth), oid));

    let mut linked = Vec::with_capacity(order.len());
    for (depth, oid) in order {
        let mut relation = relations.remove(&oid).expect("each OID comes once");
        relation.children.order_by_key(|child| child.kind != Some(RelationKind::Toast));
        let parent = parents
            .get(&oid)
            .filter(|_| depth < MAX_ANCESTORS)
            .and_then(|parent| relations.get_mut(parent));
        relation.parent = parent.as_ref().map(|parent| parent.identity.clone());
        let relation = Arc::<Relation>::from(relation);
        if let Some(parent) = parent {
            parent.children.push(relation.clone());
        }
        linked.push((oid, relation));
    }
    linked.order_by_key(|&(oid, _)| oid);
    linked.into_iter().map(|(_, relation)| relation).collect()
}
