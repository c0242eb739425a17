//! zheap tuples. A tuple has no xids: it names the transaction slot of the transaction that wrote
//! it.

use crate::{
    base::{
        finding::{Defect, defect},
        types::named,
    },
    format::{
        decode::{Reader, Trace, flags, join_fields},
        page::{ItemRules, LinePointer, Page},
        simd::TupleRules,
    },
};

pub const HEADER_LEN: usize = 5;
pub const ITEM_RULES: ItemRules = ItemRules { min_len: HEADER_LEN, alignment: 2 };
pub const TUPLE_RULES: TupleRules =
    TupleRules { item: ITEM_RULES, header_len: HEADER_LEN, hoff_alignment: 1 };

/// The slot number is in the bits of `t_infomask2` from this bit up.
pub const SLOT_SHIFT: u32 = 11;

flags! {
    /// The flags in `t_infomask` of a zheap tuple.
    ZheapInfomask: u16 {
        ZHEAP_HASNULL = 0x0001,
        ZHEAP_HASVARWIDTH = 0x0002,
        ZHEAP_HASEXTERNAL = 0x0004,
        // A name for several bits comes first, so that it is printed instead of the single bits.
        ZHEAP_MOVED = 0x0050,
        ZHEAP_DELETED = 0x0010,
        ZHEAP_INPLACE_UPDATED = 0x0020,
        ZHEAP_UPDATED = 0x0040,
        ZHEAP_XID_LOCK_ONLY = 0x0080,
        ZHEAP_XID_SHR_LOCK = 0x0300,
        ZHEAP_XID_KEYSHR_LOCK = 0x0100,
        ZHEAP_XID_NOKEY_EXCL_LOCK = 0x0200,
        ZHEAP_XID_EXCL_LOCK = 0x0400,
        ZHEAP_MULTI_LOCKERS = 0x0800,
        ZHEAP_INVALID_XACT_SLOT = 0x1000,
        ZHEAP_SPECULATIVE_INSERT = 0x2000,
    }
}

/// `LockTupleMode`: the strength of a row lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockMode {
    KeyShare,
    Share,
    NoKeyUpdate,
    Update,
}

named!(LockMode { KeyShare => "key_share", Share => "share", NoKeyUpdate => "no_key_update", Update => "update" });

impl ZheapInfomask {
    /// Whether the row was deleted, or an update moved it to another place.
    #[inline]
    pub fn is_gone(self) -> bool {
        self.intersects(Self::ZHEAP_MOVED)
    }

    /// The mode of the last row lock. The bits stay set after the lock is released, and an update
    /// or a delete sets them too.
    pub fn lock_mode(self) -> Option<LockMode> {
        match self.bits() >> 8 & 7 {
            1 => Some(LockMode::KeyShare),
            2 => Some(LockMode::NoKeyUpdate),
            3 => Some(LockMode::Share),
            4 => Some(LockMode::Update),
            _ => None,
        }
    }
}

/// `ZHeapTupleHeaderData`, without the null bitmap.
#[derive(Clone, Copy, Debug)]
pub struct ZheapTupleHeader {
    /// The number of attributes in the low 11 bits, and the slot number in the high 5 bits.
    pub t_infomask2: u16,
    pub t_infomask: ZheapInfomask,
    /// The offset of the data. It is not aligned, except in tuples that the fork of PostgreSQL 13
    /// rebuilt for TOAST.
    pub t_hoff: u8,
}

impl ZheapTupleHeader {
    /// Reads the fields without checking them.
    #[inline]
    pub fn read(r: &mut Reader<impl Trace>) -> Result<Self, Defect> {
        Ok(Self {
            t_infomask2: r.field("t_infomask2")?,
            t_infomask: r.field("t_infomask")?,
            t_hoff: r.field("t_hoff")?,
        })
    }

    /// The header of the tuple that a normal line pointer points to.
    #[inline]
    pub fn at(page: &Page, pointer: LinePointer) -> Result<Self, Defect> {
        Self::read(&mut Reader::new(page.item(pointer, ITEM_RULES)?))
    }

    /// The number of attributes that the tuple was written with.
    pub fn natts(&self) -> u16 {
        self.t_infomask2 % (1 << SLOT_SHIFT)
    }

    /// The slot number as it is stored. If it is the page's last slot, the real slot may be in the
    /// page's TPD entry.
    #[inline]
    pub fn slot(&self) -> u8 {
        (self.t_infomask2 >> SLOT_SHIFT) as u8
    }

    /// Sets the slot number, which must be below 32.
    pub fn set_slot(&mut self, slot: u8) {
        self.t_infomask2 = self.natts() | u16::from(slot) << SLOT_SHIFT;
    }

    /// The header as it is stored.
    #[inline]
    pub fn to_bytes(self) -> [u8; HEADER_LEN] {
        join_fields(&[
            &self.t_infomask2.to_le_bytes(),
            &self.t_infomask.bits().to_le_bytes(),
            &[self.t_hoff],
        ])
    }

    /// Whether another transaction has taken over the slot since the tuple was written.
    #[inline]
    pub fn is_slot_reused(&self) -> bool {
        self.t_infomask.contains(ZheapInfomask::ZHEAP_INVALID_XACT_SLOT)
    }

    /// Whether `t_hoff` lies between the fixed header and the tuple's end at `len`.
    #[inline]
    pub fn fits(&self, len: usize) -> bool {
        (HEADER_LEN..=len).contains(&self.t_hoff.into())
    }

    /// Returns a defect unless `t_hoff` [`fits`](Self::fits) a tuple of `len` bytes.
    pub fn verify(&self, len: usize) -> Result<(), Defect> {
        if self.fits(len) { Ok(()) } else { Err(invalid_hoff(self.t_hoff, HEADER_LEN, len)) }
    }
}

#[cold]
#[inline(never)]
fn invalid_hoff(t_hoff: u8, min: usize, len: usize) -> Defect {
    defect!(
        TupleHeaderInvalid,
        "t_hoff is {t_hoff}, but must be between {min} and the tuple's length ({len})"
    )
}

/// A zheap tuple, split into its header, its null bitmap and the data of its columns.
#[derive(Clone, Copy, Debug)]
pub struct ZheapTuple<'a> {
    pub header: ZheapTupleHeader,
    pub t_bits: Option<&'a [u8]>,
    pub t_data: &'a [u8],
}

impl<'a> ZheapTuple<'a> {
    /// Reads all the remaining bytes as one tuple. Fails if the header or `t_hoff` does not fit.
    pub fn read(r: &mut Reader<'a, impl Trace>) -> Result<Self, Defect> {
        let len = r.remaining().len();
        let header = ZheapTupleHeader::read(r)?;
        header.verify(len)?;
        let has_nulls = header.t_infomask.contains(ZheapInfomask::ZHEAP_HASNULL);
        let bitmap_len = if has_nulls { usize::from(header.natts()).div_ceil(8) } else { 0 };
        let needed = HEADER_LEN + bitmap_len;
        let padding = usize::from(header.t_hoff)
            .checked_sub(needed)
            .ok_or_else(|| invalid_hoff(header.t_hoff, needed, len))?;
        let t_bits = has_nulls.then(|| r.bytes("t_bits", bitmap_len)).transpose()?;
        r.bytes("padding", padding)?;
        Ok(Self { header, t_bits, t_data: r.rest("t_data") })
    }
}
