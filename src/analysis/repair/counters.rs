//! The copy's counters: the next xid, multixact and OID, and the oldest that are in use.

use super::{
    clues::later_offset,
    id_spread::{IdSpan, IdSpread},
    open_catalogs::OpenCatalogs,
    relations::is_catalog,
    state::Repair,
};
use crate::{
    base::types::{FullXid, MultiXactId, Oid, Xid},
    cluster::{Catalog, Relation, RelationKind},
    format::control::Checkpoint,
};

/// The counters of the copy's checkpoint.
pub struct NewCounters {
    pub checkpoint: Checkpoint,
    /// The databases whose `datfrozenxid` and `datminmxid` are oldest, if that is known.
    pub oldest_databases: [Option<Oid>; 2],
    /// The xids that tuples can have.
    pub xids: IdSpan,
}

impl Repair<'_> {
    /// Works out counters that are above every id in use, and no lower than the original's.
    pub(super) fn counters(&self, catalogs: &OpenCatalogs) -> NewCounters {
        let (known, mut xids, mut multis) =
            (self.original.moment(), self.clues.xids.clone(), self.clues.multixacts.clone());
        let newest_multi_in_tuple = multis.span().map(|span| MultiXactId(span.newest));
        let before = |next: u32| next.wrapping_sub(1);
        let add_limits = |xids: &mut IdSpread, multis: &mut IdSpread, xid: Xid, multi: u32| {
            Some(xid)
                .filter(|xid| xid.is_normal())
                .into_iter()
                .for_each(|xid| xids.add_sure(before(xid.0)));
            (multi != 0).then(|| multis.add_sure(before(multi)));
        };
        known.iter().for_each(|known| {
            add_limits(&mut xids, &mut multis, known.next_xid.xid(), known.next_multi.0)
        });
        for relation in catalogs.relations() {
            let (xid, multi) = (relation.statistics.relfrozenxid, relation.statistics.relminmxid.0);
            xid.is_normal().then(|| xids.add(before(xid.0), 0, self.copy.has_checksums));
            (multi != 0).then(|| multis.add(before(multi), 0, self.copy.has_checksums));
        }
        let mut databases = Vec::new();
        if let Some(table) = catalogs.catalog(None, Catalog::DATABASE.oid) {
            table.visit(&mut |_, row| {
                databases.extend((|| {
                    Some((row.oid("oid")?, row.word("datfrozenxid")?, row.word("datminmxid")?))
                })())
            });
        }
        databases
            .iter()
            .for_each(|&(_, xid, multi)| add_limits(&mut xids, &mut multis, Xid(xid), multi));
        let prepared = self.original.cluster.logs.transactions.prepared().iter();
        prepared
            .flat_map(|state| state.subxacts.iter().chain([&state.xid]))
            .for_each(|xid| xids.add_sure(xid.0));

        let xids = xids.span().unwrap_or(IdSpan { oldest: 2, newest: 2 });
        let multis = multis.span().unwrap_or(IdSpan { oldest: 0, newest: 0 });
        let next_xid = Xid(xids.newest.wrapping_add(1).max(Xid::FIRST_NORMAL.0));
        let mut next_multi = MultiXactId(multis.newest).next();
        // The newest multixact ends where the next one starts, and later ones may have left members.
        if known.is_none_or(|known| known.next_multi != next_multi)
            && newest_multi_in_tuple.is_some()
        {
            next_multi = next_multi.next();
        }
        let oldest_xid = databases
            .iter()
            .filter(|(_, xid, _)| Xid(*xid).is_normal())
            .max_by_key(|(_, xid, _)| next_xid.0.wrapping_sub(*xid));
        let oldest_multi = databases
            .iter()
            .filter(|(.., multi)| *multi != 0)
            .max_by_key(|(.., multi)| next_multi.0.wrapping_sub(*multi));
        let offsets =
            known.map(|known| known.next_multi_offset).into_iter().chain(self.clues.end_of_members);
        let checkpoint = Checkpoint {
            next_xid: known.map_or(FullXid(next_xid.0.into()), |known| {
                FullXid(
                    known.next_xid.0 + u64::from(next_xid.0.wrapping_sub(known.next_xid.xid().0)),
                )
            }),
            next_oid: Oid(self.highest_oid.0.saturating_add(1))
                .max(known.map_or(Oid::FIRST_NORMAL, |known| known.next_oid)),
            next_multi,
            next_multi_offset: offsets.reduce(later_offset).unwrap_or(1),
            oldest_xid: Xid(
                oldest_xid.map_or(xids.oldest.max(Xid::FIRST_NORMAL.0), |(_, xid, _)| *xid)
            ),
            oldest_multi: MultiXactId(
                oldest_multi.map_or(multis.oldest.max(1), |(.., multi)| *multi),
            ),
            ..known.unwrap_or_default()
        };
        NewCounters {
            checkpoint,
            oldest_databases: [oldest_xid, oldest_multi].map(|row| row.map(|row| row.0)),
            xids,
        }
    }

    /// Notes the highest OID of any relation. If the counter is below that, it also reads the catalogs and the TOAST tables.
    pub(super) fn find_highest_oid(&mut self, catalogs: &OpenCatalogs) {
        let relations = || catalogs.relations();
        let of_relations = relations()
            .flat_map(|relation| [relation.identity.oid, relation.filenode])
            .flatten()
            .max();
        let mut highest = of_relations.unwrap_or_default();
        if highest <= self.highest_oid
            || self.original.moment().is_some_and(|known| highest < known.next_oid)
        {
            return;
        }
        let has_oids = |relation: &&Relation| {
            is_catalog(relation) || relation.kind == Some(RelationKind::Toast)
        };
        for table in relations().filter(has_oids).filter_map(|relation| catalogs.table(relation)) {
            let name = ["oid", "chunk_id"].into_iter().find(|name| table.position(name).is_some());
            name.into_iter().for_each(|name| {
                table.visit(&mut |_, row| highest = highest.max(row.oid(name).unwrap_or_default()))
            });
        }
        self.highest_oid = highest;
    }
}
