//! The one cause that an index can have: it is much larger than REINDEX would make it.

use super::{
    cause::{Cause, CauseCode, ORDINARY_PERCENT, is_notable},
    wording::{clauses, sentences, worth_mentioning},
};
use crate::{analysis::bloat::index_record::IndexRecord, base::types::Size, cluster::Relation};

/// The cause for an index that REINDEX would shrink a lot. `None` if its new size is unknown.
pub fn of_index(relation: &Relation, index: &IndexRecord) -> Option<Cause> {
    let (size, rebuilt, space) = (index.index_size?, index.rebuild_len?, index.space?);
    let len = size.saturating_sub(rebuilt);
    // With random inserts, a healthy btree's pages are two thirds full, which makes it 1.35 times
    // as large as a new one. So the limit is higher than for a table.
    if !is_notable(relation, len, size, 2 * ORDINARY_PERCENT) {
        return None;
    }
    let waste = clauses(&[
        worth_mentioning(space.dead)
            .map(|dead| format!("{dead} of entries that point to dead rows")),
        worth_mentioning(space.free).map(|free| format!("{free} of free space")),
    ]);
    let command = if relation.is_system() { "REINDEX INDEX" } else { "REINDEX INDEX CONCURRENTLY" };
    Some(Cause {
        summary: format!("REINDEX would shrink this index from {} to {}.", Size(size), Size(rebuilt)),
        evidence: sentences(&[
            waste.map(|waste| format!("The index has {waste}.")),
            Some("Plain VACUUM does not shrink an index.".into()),
        ]),
        next_step: "Wait until nothing holds back the xmin horizon. Then run REINDEX. VACUUM FULL of the table also rebuilds its indexes.".into(),
        sql: Cause::statement(command, relation),
        ..Cause::new(CauseCode::IndexBloat, relation, len)
    })
}
