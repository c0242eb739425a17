//! The records that change heap rows.

use super::{Data, invalidation, prune};
use crate::{
    base::{
        finding::Defect,
        types::{Locator, Lsn, OffsetNumber, Oid, Tid, Xid},
    },
    format::{
        decode::{Reader, Trace, flags},
        heap::{Infomask, Infomask2},
        wal::kind::{Heap, Heap2},
    },
};

flags! {
    InsertFlags: u8 {
        ALL_VISIBLE_CLEARED = 1 << 0,
        LAST_IN_MULTI = 1 << 1,
        IS_SPECULATIVE = 1 << 2,
        CONTAINS_NEW_TUPLE = 1 << 3,
        ON_TOAST_RELATION = 1 << 4,
        ALL_FROZEN_SET = 1 << 5,
    }
}

flags! {
    UpdateFlags: u8 {
        OLD_ALL_VISIBLE_CLEARED = 1 << 0,
        NEW_ALL_VISIBLE_CLEARED = 1 << 1,
        CONTAINS_OLD_TUPLE = 1 << 2,
        CONTAINS_OLD_KEY = 1 << 3,
        CONTAINS_NEW_TUPLE = 1 << 4,
        PREFIX_FROM_OLD = 1 << 5,
        SUFFIX_FROM_OLD = 1 << 6,
    }
}

flags! {
    DeleteFlags: u8 {
        ALL_VISIBLE_CLEARED = 1 << 0,
        CONTAINS_OLD_TUPLE = 1 << 1,
        CONTAINS_OLD_KEY = 1 << 2,
        IS_SUPER = 1 << 3,
        IS_PARTITION_MOVE = 1 << 4,
    }
}

flags! {
    /// What to set in the tuple's header beside its `xmax`.
    Infobits: u8 {
        IS_MULTI = 0x01,
        LOCK_ONLY = 0x02,
        EXCL_LOCK = 0x04,
        KEYSHR_LOCK = 0x08,
        KEYS_UPDATED = 0x10,
    }
}

flags! { LockFlags: u8 { ALL_FROZEN_CLEARED = 0x01, } }
flags! { TruncateFlags: u8 { CASCADE = 0x01, RESTART_SEQS = 0x02, } }
flags! { VisibleFlags: u8 { ALL_VISIBLE = 0x01, ALL_FROZEN = 0x02, CATALOG_REL = 0x04, } }

/// A tuple without the parts of its header that replay fills in.
#[derive(Clone, Copy)]
pub struct LoggedTuple<'a> {
    pub t_infomask2: Infomask2,
    pub t_infomask: Infomask,
    pub t_hoff: u8,
    /// From the null bitmap on.
    pub body: &'a [u8],
}

impl<'a> LoggedTuple<'a> {
    /// `len` is that of the body, where it does not run to the end.
    pub fn read(r: &mut Reader<'a, impl Trace>, len: Option<usize>) -> Result<Self, Defect> {
        Ok(Self {
            t_infomask2: r.field("t_infomask2")?,
            t_infomask: r.field("t_infomask")?,
            t_hoff: r.field("t_hoff")?,
            body: r.bytes("tuple", len.unwrap_or(r.remaining().len()))?,
        })
    }

    /// The next of a MULTI_INSERT.
    pub fn read_next(r: &mut Reader<'a, impl Trace>) -> Result<Self, Defect> {
        let datalen: u16 = r.aligned("datalen")?;
        Self::read(r, Some(datalen.into()))
    }
}

pub struct Insert {
    pub offnum: OffsetNumber,
}

impl Insert {
    pub fn read(r: &mut Reader<impl Trace>) -> Result<Self, Defect> {
        let offnum = r.field("offnum")?;
        r.field::<InsertFlags>("flags")?;
        Ok(Self { offnum })
    }
}

pub struct MultiInsert<'a> {
    pub ntuples: u16,
    /// Empty on a new page, where they count from 1.
    offsets: &'a [u8],
}

impl<'a> MultiInsert<'a> {
    pub fn read(r: &mut Reader<'a, impl Trace>) -> Result<Self, Defect> {
        r.field::<InsertFlags>("flags")?;
        let insert = Self { ntuples: r.aligned("ntuples")?, offsets: r.remaining() };
        r.list_to_end::<OffsetNumber>("offsets")?;
        Ok(insert)
    }

    pub fn offsets(&self) -> impl Iterator<Item = OffsetNumber> {
        let listed = |nth: u16| self.offsets.as_chunks().0.get(usize::from(nth)).copied();
        (0..self.ntuples).map(move |nth| listed(nth).map_or(nth + 1, u16::from_le_bytes))
    }
}

pub struct Update {
    pub old_offnum: OffsetNumber,
    pub new_offnum: OffsetNumber,
    /// Whether the new tuple leaves out a prefix, and a suffix.
    pub shares: [bool; 2],
}

impl Update {
    pub fn read(r: &mut Reader<impl Trace>) -> Result<Self, Defect> {
        r.field::<Xid>("old_xmax")?;
        let old_offnum = r.field("old_offnum")?;
        r.field::<Infobits>("old_infobits_set")?;
        let flags: UpdateFlags = r.field("flags")?;
        r.field::<Xid>("new_xmax")?;
        let new_offnum = r.field("new_offnum")?;
        r.rest("old tuple");
        let shares = [UpdateFlags::PREFIX_FROM_OLD, UpdateFlags::SUFFIX_FROM_OLD]
            .map(|flag| flags.contains(flag));
        Ok(Self { old_offnum, new_offnum, shares })
    }
}

/// From the new page's data: how many bytes the new tuple shares with the old, at the start and at
/// the end of its columns. The tuple follows without them.
pub fn read_shared_lens(
    r: &mut Reader<impl Trace>,
    [has_prefix, has_suffix]: [bool; 2],
) -> Result<(usize, usize), Defect> {
    let mut len =
        |is_present, name| Ok(r.field_if::<u16>(is_present, name)?.map_or(0, usize::from));
    Ok((len(has_prefix, "prefixlen")?, len(has_suffix, "suffixlen")?))
}

pub struct Delete<'a> {
    pub offnum: OffsetNumber,
    /// False when it moves the row to another partition, or takes back a speculative insertion.
    pub ends_row: bool,
    pub old_tuple: Option<&'a [u8]>,
}

impl<'a> Delete<'a> {
    pub fn read(r: &mut Reader<'a, impl Trace>) -> Result<Self, Defect> {
        let offnum = read_xmax(r)?;
        let flags: DeleteFlags = r.field("flags")?;
        Ok(Self {
            offnum,
            ends_row: !flags.intersects(DeleteFlags::IS_SUPER | DeleteFlags::IS_PARTITION_MOVE),
            old_tuple: Some(r.rest("old tuple"))
                .filter(|_| flags.contains(DeleteFlags::CONTAINS_OLD_TUPLE)),
        })
    }
}

pub(super) fn describe(op: Heap, data: &mut Data<impl Trace>) -> Result<(), Defect> {
    let r = &mut data.main;
    match op {
        Heap::Insert => Insert::read(r).map(drop),
        Heap::Update | Heap::HotUpdate => {
            let update = Update::read(r)?;
            data.first_block
                .iter_mut()
                .try_for_each(|block| read_shared_lens(block, update.shares).map(drop))
        }
        Heap::Delete => Delete::read(r).map(drop),
        Heap::Lock => describe_lock(r),
        Heap::Truncate => {
            r.field::<Oid>("dbId")?;
            let nrelids: u32 = r.field("nrelids")?;
            r.field::<TruncateFlags>("flags")?;
            r.align(4)?;
            r.list::<Oid>("relids", nrelids as usize)
        }
        Heap::Inplace if data.record.dialect.inplace_updates_carry_invalidations() => {
            read_offnum(r)?;
            invalidation::describe_with_database(r)
        }
        Heap::Inplace | Heap::Confirm => read_offnum(r).map(drop),
    }
}

/// The start of INPLACE, and all of CONFIRM.
pub fn read_offnum(r: &mut Reader<impl Trace>) -> Result<OffsetNumber, Defect> {
    r.field("offnum")
}

pub(super) fn describe_second(op: Heap2, data: &mut Data<impl Trace>) -> Result<(), Defect> {
    let r = &mut data.main;
    match op {
        Heap2::MultiInsert => MultiInsert::read(r).map(drop),
        Heap2::LockUpdated => describe_lock(r),
        Heap2::Visible => {
            r.field::<Xid>(prune::HORIZON)?;
            r.each::<VisibleFlags>(&["flags"])
        }
        Heap2::NewCid => {
            r.field::<Xid>("top_xid")?;
            r.each::<u32>(&["cmin", "cmax", "combocid"])?;
            r.field::<Locator>("target_locator")?;
            r.field::<Tid>("target_tid").map(drop)
        }
        Heap2::Rewrite => {
            r.field::<Xid>("mapped_xid")?;
            r.each::<Oid>(&["mapped_db", "mapped_rel"])?;
            r.aligned::<i64>("offset")?;
            r.field::<u32>("num_mappings")?;
            r.aligned::<Lsn>("start_lsn")?;
            r.rest("mappings");
            Ok(())
        }
        Heap2::CleanupInfo => {
            r.field::<Locator>("locator")?;
            r.each::<Xid>(&[prune::HORIZON])
        }
        Heap2::Clean | Heap2::Prune => prune::prune(data),
        Heap2::Vacuum => prune::vacuum(data),
        Heap2::FreezePage | Heap2::OldFreezePage => prune::freeze(data),
        Heap2::PruneOnAccess | Heap2::PruneVacuumScan | Heap2::PruneVacuumCleanup => {
            prune::prune_and_freeze(data)
        }
    }
}

/// Gives the tuple's line pointer.
fn read_xmax(r: &mut Reader<impl Trace>) -> Result<OffsetNumber, Defect> {
    r.field::<Xid>("xmax")?;
    let offnum = r.field("offnum")?;
    r.field::<Infobits>("infobits_set").map(|_| offnum)
}

fn describe_lock(r: &mut Reader<impl Trace>) -> Result<(), Defect> {
    read_xmax(r)?;
    r.each::<LockFlags>(&["flags"])
}
