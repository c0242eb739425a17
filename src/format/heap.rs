//! Heap tuples: their header, their flags and where their data starts.

use super::{
    decode::{Leaf, Reader, Recorder, Trace, flags, join_fields},
    page::{BLOCK_SIZE, HEADER_LEN, ItemRules, LinePointer, LpState, MAXALIGN, Page, maxalign},
    simd::TupleRules,
};
use crate::base::{
    finding::{Defect, defect},
    types::{OffsetNumber, Oid, Tid, Xid},
};

/// `SizeofHeapTupleHeader`: the length of a tuple header without its null bitmap.
pub const TUPLE_HEADER_LEN: usize = 23;

pub const ITEM_RULES: ItemRules =
    ItemRules { min_len: maxalign(TUPLE_HEADER_LEN), alignment: MAXALIGN };

pub const TUPLE_RULES: TupleRules =
    TupleRules { item: ITEM_RULES, header_len: TUPLE_HEADER_LEN, hoff_alignment: MAXALIGN as u16 };

/// `MaxHeapTuplesPerPage`, 291.
pub const MAX_TUPLES: usize = (BLOCK_SIZE - HEADER_LEN) / (ITEM_RULES.min_len + LinePointer::LEN);

const NATTS_MASK: u16 = 0x07FF;

flags! {
    /// The flags in `t_infomask`.
    Infomask: u16 {
        HEAP_HASNULL = 0x0001,
        HEAP_HASVARWIDTH = 0x0002,
        HEAP_HASEXTERNAL = 0x0004,
        HEAP_HASOID_OLD = 0x0008,
        HEAP_XMAX_KEYSHR_LOCK = 0x0010,
        HEAP_COMBOCID = 0x0020,
        HEAP_XMAX_EXCL_LOCK = 0x0040,
        HEAP_XMAX_LOCK_ONLY = 0x0080,
        HEAP_XMIN_COMMITTED = 0x0100,
        HEAP_XMIN_INVALID = 0x0200,
        HEAP_XMAX_COMMITTED = 0x0400,
        HEAP_XMAX_INVALID = 0x0800,
        HEAP_XMAX_IS_MULTI = 0x1000,
        HEAP_UPDATED = 0x2000,
        HEAP_MOVED_OFF = 0x4000,
        HEAP_MOVED_IN = 0x8000,
    }
}

flags! {
    /// The flags in `t_infomask2`. Its low 11 bits are the number of attributes.
    Infomask2: u16 {
        HEAP_KEYS_UPDATED = 0x2000,
        HEAP_HOT_UPDATED = 0x4000,
        HEAP_ONLY_TUPLE = 0x8000,
    }
}

/// `HEAP_XMAX_BITS`: the flags that are about `t_xmax`.
const XMAX_BITS: Infomask = Infomask::from_bits_retain(0x1CD0);

/// Pairs of flags that have a meaning of their own when both are set.
const COMBINED_FLAGS: [(&str, Infomask); 3] = [
    ("HEAP_XMAX_SHR_LOCK", Infomask::HEAP_XMAX_EXCL_LOCK.union(Infomask::HEAP_XMAX_KEYSHR_LOCK)),
    ("HEAP_XMIN_FROZEN", Infomask::HEAP_XMIN_COMMITTED.union(Infomask::HEAP_XMIN_INVALID)),
    ("HEAP_MOVED", Infomask::HEAP_MOVED_OFF.union(Infomask::HEAP_MOVED_IN)),
];

impl Infomask {
    /// The name and the bits of each pair of flags that is set, such as `HEAP_XMIN_FROZEN`.
    pub fn combined(self) -> impl Iterator<Item = (&'static str, Self)> {
        COMBINED_FLAGS.into_iter().filter(move |(_, pair)| self.contains(*pair))
    }
}

/// `HeapTupleHeaderData`, without the null bitmap.
#[derive(Clone, Copy, Debug)]
pub struct TupleHeader {
    pub t_xmin: Xid,
    /// A multixact id when `HEAP_XMAX_IS_MULTI` is set.
    pub t_xmax: Xid,
    /// A command id, or the xid of the pre-9.0 `VACUUM FULL` that moved the tuple.
    pub t_field3: u32,
    pub t_ctid: Tid,
    pub t_infomask2: Infomask2,
    pub t_infomask: Infomask,
    pub t_hoff: u8,
}

impl TupleHeader {
    /// Reads the fields without checking them.
    #[inline(always)]
    pub fn read(r: &mut Reader<impl Trace>) -> Result<Self, Defect> {
        Ok(Self {
            t_xmin: r.field("t_xmin")?,
            t_xmax: r.field("t_xmax")?,
            t_field3: r.field("t_field3")?,
            t_ctid: r.field("t_ctid")?,
            t_infomask2: r.field("t_infomask2")?,
            t_infomask: r.field("t_infomask")?,
            t_hoff: r.field("t_hoff")?,
        })
    }

    /// Reads the header at the start of `tuple`, or returns `None` if `tuple` is too short. It is
    /// faster than `read`, because it checks the length once and not for each field.
    #[inline(always)]
    pub fn of(tuple: &[u8]) -> Option<Self> {
        Self::read(&mut Reader::new(tuple.first_chunk::<TUPLE_HEADER_LEN>()?)).ok()
    }

    /// The header of the tuple that a normal line pointer points to.
    #[inline(always)]
    pub fn at(page: &Page, pointer: LinePointer) -> Result<Self, Defect> {
        Ok(Self::of(page.item(pointer, ITEM_RULES)?).expect("the rules ask for a whole header"))
    }

    /// The header's 23 bytes, as they are stored on a page.
    pub fn to_bytes(self) -> [u8; TUPLE_HEADER_LEN] {
        let Self { t_xmin, t_xmax, t_field3, t_ctid, t_infomask2, t_infomask, t_hoff } = self;
        let words = [t_xmin.0, t_xmax.0, t_field3].map(u32::to_le_bytes);
        let masks = [t_infomask2.bits(), t_infomask.bits()].map(u16::to_le_bytes);
        join_fields(&[words.as_flattened(), &t_ctid.to_bytes(), masks.as_flattened(), &[t_hoff]])
    }

    /// The number of attributes that the tuple was written with.
    pub fn natts(&self) -> u16 {
        self.t_infomask2.bits() & NATTS_MASK
    }

    /// Sets the number of attributes.
    pub fn set_natts(&mut self, natts: u16) {
        self.t_infomask2 =
            Infomask2::from_bits_retain(self.t_infomask2.bits() & !NATTS_MASK | natts);
    }

    /// The header of a row that every snapshot sees, before it has any attribute.
    pub fn frozen(t_ctid: Tid) -> Self {
        let t_infomask = Infomask::HEAP_XMIN_COMMITTED
            | Infomask::HEAP_XMIN_INVALID
            | Infomask::HEAP_XMAX_INVALID;
        Self {
            t_xmin: Xid::FROZEN,
            t_xmax: Xid::INVALID,
            t_field3: 0,
            t_ctid,
            t_infomask2: Infomask2::empty(),
            t_infomask,
            t_hoff: 0,
        }
    }

    /// Makes the tuple one that no transaction has locked, deleted or updated. `own` is its place.
    pub fn clear_xmax(&mut self, own: Tid) {
        (self.t_xmax, self.t_ctid) = (Xid::INVALID, own);
        self.t_infomask = (self.t_infomask - XMAX_BITS) | Infomask::HEAP_XMAX_INVALID;
        self.t_infomask2 -= Infomask2::HEAP_HOT_UPDATED | Infomask2::HEAP_KEYS_UPDATED;
    }

    /// Replaces a multixact by the member that deleted or updated the tuple.
    pub fn set_updater(&mut self, updater: Xid) {
        (self.t_xmax, self.t_infomask) = (updater, self.t_infomask - XMAX_BITS);
    }

    /// `HeapTupleHeaderXminFrozen`: whether both hint bits of xmin are set.
    #[inline]
    pub fn is_frozen(&self) -> bool {
        self.t_infomask.contains(Infomask::HEAP_XMIN_COMMITTED | Infomask::HEAP_XMIN_INVALID)
    }

    /// The lengths in bytes of the null bitmap and of the OID. Each is zero if it is absent.
    #[inline]
    fn optional_lens(&self) -> (usize, usize) {
        let len_if = |flag, len| if self.t_infomask.contains(flag) { len } else { 0 };
        (
            len_if(Infomask::HEAP_HASNULL, usize::from(self.natts()).div_ceil(8)),
            len_if(Infomask::HEAP_HASOID_OLD, Oid::LEN),
        )
    }

    /// The `t_hoff` that the server computes for a tuple with these flags and this many attributes.
    #[inline]
    pub fn expected_hoff(&self) -> usize {
        let (bitmap_len, oid_len) = self.optional_lens();
        maxalign(TUPLE_HEADER_LEN + bitmap_len + oid_len)
    }

    /// Whether the hint bits alone show that the tuple is live: xmin committed, and xmax is
    /// invalid.
    #[inline]
    pub fn is_hinted_live(&self) -> bool {
        self.t_infomask.contains(Infomask::HEAP_XMIN_COMMITTED | Infomask::HEAP_XMAX_INVALID)
    }

    /// Whether `t_xmax` deleted or updated the tuple. That transaction may not have committed.
    #[inline]
    pub fn is_changed(&self) -> bool {
        !self.t_infomask.contains(Infomask::HEAP_XMAX_INVALID) && !self.xmax_only_locks()
    }

    /// `HEAP_XMAX_IS_LOCKED_ONLY`: whether `t_xmax` locked the row without changing it.
    #[inline]
    pub fn xmax_only_locks(&self) -> bool {
        // A tuple from before 9.3 marks a lock with `HEAP_XMAX_EXCL_LOCK` alone.
        let lock_bits = Infomask::HEAP_XMAX_IS_MULTI
            | Infomask::HEAP_XMAX_EXCL_LOCK
            | Infomask::HEAP_XMAX_KEYSHR_LOCK;
        self.t_infomask.contains(Infomask::HEAP_XMAX_LOCK_ONLY)
            || self.t_infomask & lock_bits == Infomask::HEAP_XMAX_EXCL_LOCK
    }

    /// Whether a HOT update wrote the tuple, so that no index entry points directly to it.
    #[inline]
    pub fn is_heap_only(&self) -> bool {
        self.t_infomask2.contains(Infomask2::HEAP_ONLY_TUPLE)
    }

    /// `HeapTupleHeaderIsHotUpdated`: whether `t_ctid` points to the next tuple of a HOT chain. The
    /// flag stays set after an update aborts, so the hint bits are checked too.
    #[inline]
    pub fn is_hot_updated(&self) -> bool {
        let xmin_hints =
            self.t_infomask & (Infomask::HEAP_XMIN_COMMITTED | Infomask::HEAP_XMIN_INVALID);
        self.t_infomask2.contains(Infomask2::HEAP_HOT_UPDATED)
            && !self.t_infomask.contains(Infomask::HEAP_XMAX_INVALID)
            && xmin_hints != Infomask::HEAP_XMIN_INVALID
    }

    /// Whether `t_hoff` is aligned, and lies between the fixed header and the tuple's end at `len`.
    #[inline]
    pub fn fits(&self, len: usize) -> bool {
        let t_hoff = usize::from(self.t_hoff);
        (TUPLE_HEADER_LEN..=len).contains(&t_hoff) && t_hoff.is_multiple_of(MAXALIGN)
    }

    /// Returns a defect unless `t_hoff` [`fits`](Self::fits) a tuple of `len` bytes.
    #[inline]
    pub fn verify(&self, len: usize) -> Result<(), Defect> {
        if self.fits(len) { Ok(()) } else { Err(invalid_hoff(self.t_hoff, len)) }
    }
}

#[cold]
#[inline(never)]
fn invalid_hoff(t_hoff: u8, len: usize) -> Defect {
    defect!(
        TupleHeaderInvalid,
        "t_hoff is {t_hoff}, but must be a multiple of {MAXALIGN} between 24 and lp_len ({len})"
    )
}

/// A heap tuple, split into its header, its null bitmap and the data of its columns.
#[derive(Clone, Copy, Debug)]
pub struct HeapTuple<'a> {
    pub header: TupleHeader,
    /// The null bitmap, if the tuple has one. A set bit means that the attribute is not NULL.
    pub t_bits: Option<&'a [u8]>,
    /// Only in tuples that a server before 12 wrote `WITH OIDS`.
    pub t_oid: Option<Oid>,
    pub t_data: &'a [u8],
}

impl<'a> HeapTuple<'a> {
    /// Reads all the remaining bytes as one tuple. Fails if the header or `t_hoff` does not fit.
    #[inline(always)]
    pub fn read(r: &mut Reader<'a, impl Trace>) -> Result<Self, Defect> {
        let len = r.remaining().len();
        let header = TupleHeader::read(r)?;
        header.verify(len)?;
        let has = |flag| header.t_infomask.contains(flag);
        let (bitmap_len, oid_len) = header.optional_lens();
        let needed = TUPLE_HEADER_LEN + bitmap_len + oid_len;
        let padding = usize::from(header.t_hoff).checked_sub(needed).ok_or_else(|| {
            defect!(
                TupleHeaderInvalid,
                "t_hoff is {}, but the tuple header needs {needed} bytes",
                header.t_hoff
            )
        })?;

        let t_bits =
            has(Infomask::HEAP_HASNULL).then(|| r.bytes("t_bits", bitmap_len)).transpose()?;
        r.bytes("padding", padding)?;
        let t_oid = r.field_if(oid_len > 0, "t_oid")?;
        Ok(Self { header, t_bits, t_oid, t_data: r.rest("t_data") })
    }

    /// Splits a tuple without checking it, and leaves out `t_oid`. `bytes` must be a tuple that
    /// `read` would accept, and `header` must be its header.
    #[inline]
    pub fn from_verified(header: TupleHeader, bytes: &'a [u8]) -> Self {
        let (head, t_data) = bytes.split_at(header.t_hoff.into());
        let has_nulls = header.t_infomask.contains(Infomask::HEAP_HASNULL);
        Self { header, t_bits: has_nulls.then(|| &head[TUPLE_HEADER_LEN..]), t_oid: None, t_data }
    }

    /// Reads the tuple that a normal line pointer points to.
    #[inline(always)]
    pub fn at(page: &Page<'a>, pointer: LinePointer) -> Result<Self, Defect> {
        Self::read(&mut Reader::new(page.item(pointer, ITEM_RULES)?))
    }
}

/// The bits of `t_infomask2` that are neither flags nor the number of attributes.
pub const UNUSED_BITS: u16 = 0x1800;

/// An offset number in `t_ctid` from this value up is not a line pointer. It marks a speculative
/// insertion, or a row that moved to another partition.
pub const MIN_CTID_MARKER: OffsetNumber = 0xFFFD;

/// `PageGetHeapFreeSpace`: the bytes available for a new tuple. It is zero if the page has the
/// maximum number of line pointers, and none is unused.
pub fn usable_free_space(page: &Page) -> usize {
    page.usable_free_space(MAX_TUPLES, |pointer| pointer.state() == LpState::Unused)
}

/// Records the fields of a heap page after its header, for the hex view.
pub fn annotate(page: &Page, recorder: &Recorder) {
    page.annotate_items(recorder, "tuple", ITEM_RULES, |_, tuple| HeapTuple::read(tuple).map(drop));
}
