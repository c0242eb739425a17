//! The transactions, slots and snapshots that hold back the xmin horizon of a report.

use super::evidence::TableEvidence;
use crate::{
    base::types::{Oid, Xid},
    cluster::{Cluster, Holders, Input, Relation},
};

/// What holds back the xmin horizon, as the scans and the diagnosis need it.
pub struct Horizon {
    pub holders: Holders,
    /// Every xid that a holder keeps, oldest first. The scans group dead rows by these xids.
    pub holder_xids: Vec<Xid>,
    /// The databases whose catalogs are damaged. Their tables get no advice.
    pub damaged_databases: Vec<Option<Oid>>,
    /// Whether `wal_level` is known to be above `minimal`, as a concurrent rewrite needs.
    pub allows_logical_decoding: bool,
}

impl Horizon {
    /// Finds out which database each open transaction is in, if that decides whether it keeps dead
    /// rows.
    pub(super) fn find_databases(
        &mut self,
        cluster: &Cluster,
        tables: &[(&Relation, &TableEvidence)],
        input: &Input,
    ) {
        let writers = tables.iter().flat_map(|(table, evidence)| {
            evidence.open_xids.iter().filter_map(|&xid| Some((xid, table.database_oid?)))
        });
        let pins_rows = |xid| {
            tables.iter().any(|(_, evidence)| {
                evidence.forecast.dead.pinned_by(Some(xid), &self.holder_xids).len > 0
            })
        };
        self.holders.place(cluster, writers, pins_rows, input);
    }
}
