//! Multixacts whose members are lost. Their tuples get the plain xid of the member that changed the row.

use std::{convert::Infallible, ops::ControlFlow, sync::OnceLock};

use foldhash::HashMap;

use super::{
    copy::{PageCondition, VirtualCopy},
    donors::Donor,
    original::Original,
};
use crate::{
    base::types::{Locator, MultiXactId, Tid, Xid},
    cluster::{Cluster, MAX_MEMBERS, StatusReader, TransactionLog},
    format::{
        heap::{Infomask, TupleHeader},
        page::{LpState, Page},
        slru,
        wal::data::RecordData,
    },
};

/// What the files have of one multixact.
#[derive(Clone, Copy)]
pub struct StoredMultiXact {
    /// The member that deleted or updated the row.
    pub updater: Option<Xid>,
    pub end_of_members: u64,
}

/// Reads a multixact from the files of `cluster`, without trusting its counters. `None` if it is lost.
pub fn read_multixact(
    cluster: &Cluster,
    logs: &mut StatusReader,
    multi: MultiXactId,
) -> Option<StoredMultiXact> {
    let (dialect, max_offset) = (cluster.dialect, slru::max_offset(cluster.dialect));
    let mut offset_of = |multi| {
        let page = logs.log_page(TransactionLog::Offsets, slru::offset_page(multi, dialect))?;
        Some(slru::offset(page, multi, dialect)).filter(|&offset| offset != 0)
    };
    let counted = cluster
        .directory
        .moment
        .filter(|moment| moment.next_multi == multi.next())
        .map(|moment| moment.next_multi_offset);
    let (start, end) = (offset_of(multi)?, offset_of(multi.next()).or(counted)?);
    let count = Some(end.wrapping_sub(start) & max_offset)
        .filter(|count| (1..=MAX_MEMBERS).contains(count))?;
    let mut updater = None;
    for offset in
        (0..count).map(|nth| start.wrapping_add(nth) & max_offset).filter(|&offset| offset != 0)
    {
        let page = logs.log_page(TransactionLog::Members, slru::member_page(offset))?;
        let member = slru::member(page, offset).filter(|member| member.xid.is_normal())?;
        updater = member.mode.changes_row().then_some(member.xid).or(updater);
    }
    Some(StoredMultiXact { updater, end_of_members: end })
}

/// Finds the updater of a tuple whose multixact is lost.
pub struct UpdaterSearch<'a> {
    original: &'a Original<'a>,
    donors: Vec<&'a Donor<'a>>,
    in_wal: OnceLock<HashMap<u32, Xid>>,
}

impl<'a> UpdaterSearch<'a> {
    /// `donors` must be copies of the same cluster.
    pub fn new(original: &'a Original<'a>, donors: Vec<&'a Donor<'a>>) -> Self {
        Self { original, donors, in_wal: OnceLock::new() }
    }

    fn read_wal(&self) -> HashMap<u32, Xid> {
        let mut updaters = HashMap::default();
        let Some((past, _)) = self.original.past() else { return updaters };
        // What cannot be read stays unknown.
        let _ = past.each_event::<Infallible>(|record| {
            if let Ok(RecordData::MultiXactCreate(create)) = RecordData::of(record) {
                let updater = create
                    .members
                    .iter()
                    .find(|member| member.mode.is_some_and(|mode| mode.changes_row()));
                updaters.extend(updater.map(|member| (create.mid.0, member.xid)));
            }
            ControlFlow::Continue(())
        });
        updaters
    }

    /// The updater of the tuple at `tid` on `page`, and whether that is certain.
    pub fn updater_of(
        &self,
        copy: &VirtualCopy,
        file: Locator,
        (page, tid): (&Page, Tid),
        header: &TupleHeader,
    ) -> (Option<Xid>, bool) {
        let multi = MultiXactId(header.t_xmax.0);
        let in_donor = |donor: &&Donor| {
            read_multixact(&donor.cluster, &mut donor.cluster.logs.transactions.reader(), multi)?
                .updater
        };
        let known = self
            .in_wal
            .get_or_init(|| self.read_wal())
            .get(&multi.0)
            .copied()
            .or_else(|| self.donors.iter().find_map(in_donor));
        if known.is_some() || header.t_ctid == tid {
            return (known, known.is_some());
        }
        let next = header.t_ctid;
        let (bytes, condition) = copy.read_page(file, next.block);
        let holder = Some(Page::new(&bytes)).filter(|_| condition == PageCondition::Sound);
        let pointer = holder
            .and_then(|page| page.line_pointer(next.lp))
            .filter(|pointer| pointer.state() == LpState::Normal);
        let newer =
            holder.zip(pointer).and_then(|(page, pointer)| TupleHeader::at(&page, pointer).ok());
        let newer = newer.filter(|newer| {
            newer.t_infomask.contains(Infomask::HEAP_UPDATED) && newer.t_xmin.is_normal()
        });
        // If the update was rolled back, another row may have taken the line pointer. That row's chain then leads there too.
        let leads_there = page.line_pointers().filter(|&(lp, pointer)| match pointer.state() {
            LpState::Redirect => pointer.lp_off() == next.lp,
            LpState::Normal => {
                lp != next.lp
                    && TupleHeader::at(page, pointer).is_ok_and(|other| other.t_ctid == next)
            }
            LpState::Dead | LpState::Unused => false,
        });
        let is_sure = newer.is_some_and(|newer| newer.is_heap_only())
            && header.is_hot_updated()
            && leads_there.count() == 1;
        (newer.map(|newer| newer.t_xmin), is_sure)
    }
}
