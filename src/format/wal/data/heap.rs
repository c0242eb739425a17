//! The records that change heap rows and the visibility map. Pruning and freezing are in `prune`.
//!
//! Block 0 is the heap page, unless a struct's comment says otherwise. A record whose flags clear
//! visibility map bits has a block for the map only in the newest minor releases.

use super::{
    invalidation::XlInvalidations,
    layout::layout,
    prune::HORIZON,
    views::{LeafArray, ReadView},
    visit::{FieldVisitor, Visit},
};
use crate::{
    base::{
        dialect::Dialect,
        finding::Defect,
        types::{Locator, Lsn, OffsetNumber, Oid, Tid, Xid},
    },
    format::{
        decode::{Reader, Trace, flags},
        heap::{Infomask, Infomask2},
    },
};

flags! {
    /// `XLH_INSERT_*`, for INSERT and MULTI_INSERT.
    HeapInsertFlags: u8 {
        ALL_VISIBLE_CLEARED = 1 << 0,
        LAST_IN_MULTI = 1 << 1,
        IS_SPECULATIVE = 1 << 2,
        CONTAINS_NEW_TUPLE = 1 << 3,
        ON_TOAST_RELATION = 1 << 4,
        ALL_FROZEN_SET = 1 << 5,
    }
}

flags! {
    /// `XLH_UPDATE_*`.
    HeapUpdateFlags: u8 {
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
    /// `XLH_DELETE_*`. `IS_SUPER` takes back a speculative insertion.
    HeapDeleteFlags: u8 {
        ALL_VISIBLE_CLEARED = 1 << 0,
        CONTAINS_OLD_TUPLE = 1 << 1,
        CONTAINS_OLD_KEY = 1 << 2,
        IS_SUPER = 1 << 3,
        IS_PARTITION_MOVE = 1 << 4,
        NO_LOGICAL = 1 << 5,
    }
}

flags! {
    /// `XLHL_*`: the bits to set in the tuple's header together with its new `xmax`.
    Infobits: u8 {
        IS_MULTI = 0x01,
        LOCK_ONLY = 0x02,
        EXCL_LOCK = 0x04,
        KEYSHR_LOCK = 0x08,
        KEYS_UPDATED = 0x10,
    }
}

flags! { HeapLockFlags: u8 { ALL_FROZEN_CLEARED = 0x01, } }
flags! { HeapTruncateFlags: u8 { CASCADE = 0x01, RESTART_SEQS = 0x02, } }
flags! { VisibleFlags: u8 { ALL_VISIBLE = 0x01, ALL_FROZEN = 0x02, CATALOG_REL = 0x04, } }

layout! {
    /// `xl_heap_insert`. The tuple is the data of block 0.
    pub struct XlHeapInsert {
        offnum: OffsetNumber,
        flags: HeapInsertFlags,
    }

    /// `xl_heap_multi_insert`. The tuples are the data of block 0.
    pub struct XlHeapMultiInsert<'a> {
        flags: HeapInsertFlags,
        ntuples: u16 = aligned(),
        /// Empty if the record initialises the page.
        offsets: LeafArray<'a, OffsetNumber> = view_to_end(),
    }

    /// `xl_heap_delete`.
    pub struct XlHeapDelete<'a> {
        xmax: Xid,
        offnum: OffsetNumber,
        infobits_set: Infobits,
        flags: HeapDeleteFlags,
        /// For logical decoding: the whole tuple or only its replica identity, as `flags` says.
        old_tuple: Option<LoggedTuple<'a>> = self::read_old_tuple(),
    }

    /// `xl_heap_update`, for UPDATE and HOT_UPDATE. Block 0 is the new tuple's page. Block 1 is the
    /// old tuple's, if that is another page.
    pub struct XlHeapUpdate<'a> {
        old_xmax: Xid,
        old_offnum: OffsetNumber,
        old_infobits_set: Infobits,
        flags: HeapUpdateFlags,
        new_xmax: Xid,
        new_offnum: OffsetNumber,
        /// For logical decoding: the whole tuple or only its replica identity, as `flags` says.
        old_tuple: Option<LoggedTuple<'a>> = self::read_old_tuple(),
    }

    /// The data of block 0 of an update.
    pub struct HeapUpdatedTuple<'a>(flags: HeapUpdateFlags) {
        /// How many bytes at the start of the columns are left out, because the old tuple has them.
        prefixlen: Option<u16> where flags.contains(HeapUpdateFlags::PREFIX_FROM_OLD),
        /// How many bytes at the end of the columns are left out for that reason.
        suffixlen: Option<u16> where flags.contains(HeapUpdateFlags::SUFFIX_FROM_OLD),
        /// `None` if its header is cut short.
        tuple: Option<LoggedTuple<'a>> = self::peek_tuple(),
    }

    /// `xl_heap_lock`, and `xl_heap_lock_updated`, which has the same fields.
    pub struct XlHeapLock {
        xmax: Xid,
        offnum: OffsetNumber,
        infobits_set: Infobits,
        flags: HeapLockFlags,
    }

    /// `xl_heap_confirm`: a speculative insertion succeeded.
    pub struct XlHeapConfirm {
        offnum: OffsetNumber,
    }

    /// `xl_heap_inplace`. The data of block 0 replaces the tuple's columns.
    pub struct XlHeapInplace<'a>(dialect: Dialect) {
        offnum: OffsetNumber,
        invalidations: Option<XlInvalidations<'a>> = XlInvalidations::read()
            where dialect.inplace_updates_carry_invalidations(),
    }

    /// `xl_heap_truncate`. It is only for logical decoding, and changes no page.
    pub struct XlHeapTruncate<'a> {
        db_id as "dbId": Oid,
        nrelids: u32,
        flags: HeapTruncateFlags => align(4),
        relids: LeafArray<'a, Oid> = view(nrelids),
    }

    /// `xl_heap_visible`. Block 0 is the page of the visibility map, and block 1 the heap page.
    pub struct XlHeapVisible {
        snapshot_conflict_horizon as HORIZON: Xid,
        flags: VisibleFlags,
    }

    /// `xl_heap_new_cid`: the command ids of a catalog tuple, for logical decoding.
    pub struct XlHeapNewCid {
        top_xid: Xid,
        cmin: u32,
        cmax: u32,
        combocid: u32,
        target_locator: Locator,
        target_tid: Tid,
    }

    /// `xl_heap_rewrite_mapping`: bytes for a file in `pg_logical/mappings`.
    pub struct XlHeapRewriteMapping<'a> {
        mapped_xid: Xid,
        mapped_db: Oid,
        mapped_rel: Oid,
        offset: i64 = aligned(),
        num_mappings: u32,
        start_lsn: Lsn = aligned(),
        mappings: &'a [u8] = bytes_to_end(),
    }
}

impl XlHeapMultiInsert<'_> {
    /// The line pointer of each tuple. On a page that the record initialises, they count from 1.
    pub fn line_pointers(&self) -> impl Iterator<Item = OffsetNumber> {
        let mut listed = self.offsets.iter();
        (1..=self.ntuples).map(move |counted| listed.next().unwrap_or(counted))
    }
}

/// `xl_heap_header` and the bytes after it: a tuple without the header fields that replay fills in.
#[derive(Clone, Copy)]
pub struct LoggedTuple<'a> {
    pub t_infomask2: Infomask2,
    pub t_infomask: Infomask,
    pub t_hoff: u8,
    /// The tuple from its null bitmap on.
    pub body: &'a [u8],
}

impl<'a> LoggedTuple<'a> {
    /// Reads a tuple whose body has `len` bytes, or else runs to the end.
    pub(super) fn read(r: &mut Reader<'a>, len: Option<usize>) -> Result<Self, Defect> {
        Ok(Self {
            t_infomask2: r.field("t_infomask2")?,
            t_infomask: r.field("t_infomask")?,
            t_hoff: r.field("t_hoff")?,
            body: r.bytes("tuple", len.unwrap_or(r.remaining().len()))?,
        })
    }

    /// Reads an `xl_multi_insert_tuple`, which begins with the length of its body.
    pub(super) fn read_with_length(r: &mut Reader<'a>) -> Result<Self, Defect> {
        let datalen: u16 = r.aligned("datalen")?;
        Self::read(r, Some(datalen.into()))
    }

    /// The tuple that fills `bytes`. `None` if there are none, or too few for a header.
    #[inline]
    fn filling(bytes: &'a [u8]) -> Option<Self> {
        bytes.first()?;
        Self::read(&mut Reader::new(bytes), None).ok()
    }
}

/// Like raw bytes, tuples are not printed.
impl Visit for LoggedTuple<'_> {
    fn visit(&self, _: &'static str, _: &mut impl FieldVisitor) {}
}

#[inline]
fn read_old_tuple<'a>(r: &mut Reader<'a, impl Trace>) -> Result<Option<LoggedTuple<'a>>, Defect> {
    Ok(LoggedTuple::filling(r.rest("old tuple")))
}

/// The tuple in the bytes that `r` has left. `r` stays where it is.
fn peek_tuple<'a>(r: &Reader<'a, impl Trace>) -> Result<Option<LoggedTuple<'a>>, Defect> {
    Ok(LoggedTuple::filling(r.remaining()))
}
