//! zheap's undo records. Each has a header, a payload, a saved tuple and, at the end, its length.
//! The payload and the tuple may be empty.

use std::ops::RangeInclusive;

use super::tuple::{LockMode, ZheapTuple, ZheapTupleHeader};
use crate::{
    base::{
        finding::{Code, Defect, defect},
        types::{BlockNumber, OffsetNumber, Oid, Tid, UndoPtr, Xid, named},
    },
    format::decode::{Leaf, Reader, Trace, flags, join_fields},
};

/// The resource manager ID of zheap, which is the first byte of every undo record.
pub const RM_ZHEAP_ID: u8 = 23;

/// The length of the shortest record: the fixed header, the block fields and the length at the end.
pub const MIN_RECORD_LEN: usize = 40;

/// The maximum number of bytes before a record's payload.
pub const MAX_HEADER_LEN: usize = 79;

/// Where a record's [`TransactionHeader`] starts, and how long it is.
const TRANSACTION_HEADER_START: usize = 38;
pub const TRANSACTION_HEADER_LEN: usize = 32;

/// Where `urec_info` is in a record.
pub const UREC_INFO_START: usize = 2;

/// Where two fields of the [`TransactionHeader`] are in their record. The server changes them later.
pub const UREC_PROGRESS_START: usize = TRANSACTION_HEADER_START;
pub const UREC_NEXT_START: usize = TRANSACTION_HEADER_START + 24;

/// `urec_type`: the operation that an undo record can roll back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum UndoRecordType {
    Insert,
    MultiInsert,
    Delete,
    InplaceUpdate,
    Update,
    LockOnly,
    /// The lock that an update takes before it moves a row to another page, or toasts it.
    LockForUpdate,
    MultiLockOnly,
    ItemIdUnused,
}

named!(UndoRecordType {
    Insert => "UNDO_INSERT",
    MultiInsert => "UNDO_MULTI_INSERT",
    Delete => "UNDO_DELETE",
    InplaceUpdate => "UNDO_INPLACE_UPDATE",
    Update => "UNDO_UPDATE",
    LockOnly => "UNDO_XID_LOCK_ONLY",
    LockForUpdate => "UNDO_XID_LOCK_FOR_UPDATE",
    MultiLockOnly => "UNDO_XID_MULTI_LOCK_ONLY",
    ItemIdUnused => "UNDO_ITEMID_UNUSED",
});

impl UndoRecordType {
    /// Every type, indexed by its `urec_type` number.
    pub const ALL: [Self; 9] = [
        Self::Insert,
        Self::MultiInsert,
        Self::Delete,
        Self::InplaceUpdate,
        Self::Update,
        Self::LockOnly,
        Self::LockForUpdate,
        Self::MultiLockOnly,
        Self::ItemIdUnused,
    ];

    /// Whether the record is for an insert of one row or of several.
    pub fn is_insert(self) -> bool {
        matches!(self, Self::Insert | Self::MultiInsert)
    }

    /// Whether the record holds the whole row version that the operation deleted or replaced.
    pub fn saves_version(self) -> bool {
        matches!(self, Self::Delete | Self::InplaceUpdate | Self::Update)
    }

    fn is_lock(self) -> bool {
        matches!(self, Self::LockOnly | Self::LockForUpdate | Self::MultiLockOnly)
    }
}

flags! {
    /// The flags in `urec_info`, which say which optional parts a record has.
    UndoRecordInfo: u8 {
        UREC_INFO_RELATION_DETAILS = 0x01,
        UREC_INFO_BLOCK = 0x02,
        UREC_INFO_PAYLOAD = 0x04,
        UREC_INFO_TRANSACTION = 0x08,
        UREC_INFO_PAYLOAD_CONTAINS_SLOT = 0x10,
        UREC_INFO_PAYLOAD_CONTAINS_SUBXACT = 0x20,
    }
}

/// The part of the header that only a transaction's first record in each log has.
#[derive(Clone, Copy, Debug)]
pub struct TransactionHeader {
    /// 1 once a full rollback has been applied.
    pub urec_progress: u32,
    pub urec_xidepoch: u32,
    pub urec_dbid: Oid,
    pub urec_prevurp: UndoPtr,
    /// The next transaction's first record.
    pub urec_next: UndoPtr,
}

impl TransactionHeader {
    /// Whether a rollback of the whole transaction has been applied to the pages.
    pub fn is_rolled_back(&self) -> bool {
        self.urec_progress == 1
    }

    fn read(r: &mut Reader<impl Trace>) -> Result<Self, Defect> {
        let urec_progress = r.field("urec_progress")?;
        let urec_xidepoch = r.field("urec_xidepoch")?;
        let urec_dbid = r.field("urec_dbid")?;
        r.bytes("padding", 4)?;
        Ok(Self {
            urec_progress,
            urec_xidepoch,
            urec_dbid,
            urec_prevurp: r.field("urec_prevurp")?,
            urec_next: r.field("urec_next")?,
        })
    }
}

/// Where `urec_reloid` is in a record.
pub const RELOID_PLACE: std::ops::Range<usize> = 8..12;

/// All the fields of an undo record that come before its payload.
#[derive(Clone, Copy, Debug)]
pub struct UndoRecordHeader {
    pub urec_type: UndoRecordType,
    pub urec_info: UndoRecordInfo,
    /// The table's OID, not its filenode.
    pub urec_reloid: Oid,
    /// The transaction that wrote the saved version, or 2 (frozen) if that version was already
    /// visible to every transaction.
    pub urec_prevxid: Xid,
    pub urec_xid: Xid,
    pub urec_cid: u32,
    /// The previous undo record for the same page and transaction slot.
    pub urec_blkprev: UndoPtr,
    pub urec_block: BlockNumber,
    pub urec_offset: OffsetNumber,
    pub transaction: Option<TransactionHeader>,
    urec_payload_len: u16,
    urec_tuple_len: u16,
    /// The length of the whole record in bytes, not counting any page header that interrupts it.
    pub len: usize,
}

impl UndoRecordHeader {
    /// Reads the header. Fails if its first bytes are not those of a zheap undo record.
    pub fn read(r: &mut Reader<impl Trace>) -> Result<Self, Defect> {
        let urec_rmid: u8 = r.field("urec_rmid")?;
        let urec_type: u8 = r.field("urec_type")?;
        let urec_info: UndoRecordInfo = r.field("urec_info")?;
        let is_zheap = urec_rmid == RM_ZHEAP_ID
            && UndoRecordInfo::all().contains(urec_info)
            && urec_info.contains(UndoRecordInfo::UREC_INFO_BLOCK);
        let urec_type = *UndoRecordType::ALL.get(usize::from(urec_type)).filter(|_| is_zheap).ok_or_else(|| {
            let urec_info = urec_info.bits();
            defect!(UndoRecordTorn, "the undo record's header is invalid: it has urec_rmid {urec_rmid}, urec_type {urec_type} and urec_info {urec_info:#04x}")
        })?;
        r.aligned::<u16>("urec_prevlen")?;
        let urec_reloid = r.aligned("urec_reloid")?;
        let (urec_prevxid, urec_xid) = (r.field("urec_prevxid")?, r.field("urec_xid")?);
        let urec_cid = r.field("urec_cid")?;
        if urec_info.contains(UndoRecordInfo::UREC_INFO_RELATION_DETAILS) {
            r.field::<u32>("urec_fork")?;
            r.bytes("padding", 1)?;
        }
        let urec_blkprev = r.field("urec_blkprev")?;
        let (urec_block, urec_offset) = (r.field("urec_block")?, r.field("urec_offset")?);
        let transaction = urec_info
            .contains(UndoRecordInfo::UREC_INFO_TRANSACTION)
            .then(|| TransactionHeader::read(r))
            .transpose()?;
        let (urec_payload_len, urec_tuple_len) =
            match urec_info.contains(UndoRecordInfo::UREC_INFO_PAYLOAD) {
                true => (r.field("urec_payload_len")?, r.field("urec_tuple_len")?),
                false => (0, 0),
            };
        Ok(Self {
            urec_type,
            urec_info,
            urec_reloid,
            urec_prevxid,
            urec_xid,
            urec_cid,
            urec_blkprev,
            urec_block,
            urec_offset,
            transaction,
            urec_payload_len,
            urec_tuple_len,
            len: r.position()
                + usize::from(urec_payload_len)
                + usize::from(urec_tuple_len)
                + u16::LEN,
        })
    }
}

/// The fields of an undo record that depend on its type. Each type has only a few of them.
#[derive(Clone, Debug, Default, serde::Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct UndoPayload {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub speculative_token: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_lp: Option<OffsetNumber>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_lp: Option<OffsetNumber>,
    /// Where the row moved to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new_ctid: Option<Tid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lock_mode: Option<LockMode>,
    /// The line pointers that VACUUM freed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unused: Vec<OffsetNumber>,
    /// The tuple's full slot number, if its slot is in a TPD entry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tpd_slot: Option<i32>,
    /// The subtransaction's number within its session. It is not an xid.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subxact: Option<u32>,
}

impl UndoPayload {
    fn read(r: &mut Reader<impl Trace>, head: &UndoRecordHeader) -> Result<Self, Defect> {
        let has_slot = head.urec_info.contains(UndoRecordInfo::UREC_INFO_PAYLOAD_CONTAINS_SLOT);
        let has_subxact =
            head.urec_info.contains(UndoRecordInfo::UREC_INFO_PAYLOAD_CONTAINS_SUBXACT);
        let own_len = r
            .remaining()
            .len()
            .saturating_sub(u32::LEN * (usize::from(has_slot) + usize::from(has_subxact)));
        let mut payload = Self::default();
        match head.urec_type {
            UndoRecordType::Insert if own_len > 0 => {
                payload.speculative_token = Some(r.field("speculative_token")?)
            }
            UndoRecordType::MultiInsert => {
                (payload.first_lp, payload.last_lp) =
                    (Some(r.field("first_lp")?), Some(r.field("last_lp")?))
            }
            UndoRecordType::Update => payload.new_ctid = Some(r.field("new_ctid")?),
            UndoRecordType::ItemIdUnused => {
                payload.unused = r.array("unused", own_len / u16::LEN)?.collect()
            }
            lock if lock.is_lock() => {
                let modes =
                    [LockMode::KeyShare, LockMode::Share, LockMode::NoKeyUpdate, LockMode::Update];
                payload.lock_mode = modes.get(r.field::<u32>("lock_mode")? as usize).copied();
            }
            _ => {}
        }
        payload.tpd_slot = r.field_if(has_slot, "tpd_slot")?;
        payload.subxact = r.field_if(has_subxact, "subxact")?;
        match r.remaining().len() {
            0 => Ok(payload),
            extra => Err(defect!(
                UndoRecordTorn,
                "the payload of {} has {extra} bytes too many",
                head.urec_type
            )),
        }
    }
}

/// What an undo record saved of the old tuple: all of it for a delete or an update, and the header
/// for a lock.
#[derive(Clone, Copy, Debug)]
pub enum SavedTuple<'a> {
    Nothing,
    Header(ZheapTupleHeader),
    Tuple(ZheapTuple<'a>),
}

/// A parsed undo record, with its bytes.
#[derive(Clone, Debug)]
pub struct UndoRecord<'a> {
    pub head: UndoRecordHeader,
    pub payload: UndoPayload,
    pub saved: SavedTuple<'a>,
    pub bytes: &'a [u8],
}

impl<'a> UndoRecord<'a> {
    /// Parses a whole record. `bytes` must have the length that the record's header gives, with any
    /// page header removed.
    pub fn read(bytes: &'a [u8], trace: impl Trace) -> Result<Self, Defect> {
        Self::read_parts(&mut Reader::traced(bytes, trace))
            .map_err(|defect| defect.with_code(Code::UndoRecordTorn))
    }

    fn read_parts(r: &mut Reader<'a, impl Trace>) -> Result<Self, Defect> {
        let bytes = r.remaining();
        let head = UndoRecordHeader::read(r)?;
        let tuple_start = r.position() + usize::from(head.urec_payload_len);
        let tuple_end = tuple_start + usize::from(head.urec_tuple_len);
        let closing_len: u16 = r.window(tuple_end..head.len).field("record_length")?;
        if usize::from(closing_len) != head.len {
            return Err(defect!(
                UndoRecordTorn,
                "the undo record's header gives a length of {} bytes, but the length at its end is {closing_len}",
                head.len
            ));
        }
        let payload = UndoPayload::read(&mut r.window(r.position()..tuple_start), &head)?;
        let tuple = &mut r.window(tuple_start..tuple_end);
        let saved = match head.urec_type {
            kind if kind.saves_version() => SavedTuple::Tuple(ZheapTuple::read(tuple)?),
            kind if kind.is_lock() => SavedTuple::Header(ZheapTupleHeader::read(tuple)?),
            _ => SavedTuple::Nothing,
        };
        Ok(Self { head, payload, saved, bytes })
    }

    /// The line pointers of the rows that the operation inserted, updated or deleted. `None` for a
    /// lock or a VACUUM.
    pub fn rows(&self) -> Option<RangeInclusive<OffsetNumber>> {
        let UndoRecordHeader { urec_type, urec_offset, .. } = self.head;
        let range = self.payload.first_lp.unwrap_or(urec_offset)
            ..=self.payload.last_lp.unwrap_or(urec_offset);
        (urec_type.is_insert() || urec_type.saves_version()).then_some(range)
    }

    /// The bytes of the saved tuple or header, as they were on the data page.
    pub fn tuple_bytes(&self) -> &'a [u8] {
        let end = self.bytes.len() - u16::LEN;
        &self.bytes[end - usize::from(self.tuple_len())..end]
    }

    /// The length of the saved tuple or header, or zero if there is none.
    pub fn tuple_len(&self) -> u16 {
        self.head.urec_tuple_len
    }
}

/// An undo record that is to be written.
#[derive(Clone, Copy)]
pub struct NewUndoRecord<'a> {
    pub urec_type: UndoRecordType,
    pub urec_reloid: Oid,
    pub urec_prevxid: Xid,
    pub urec_xid: Xid,
    pub urec_cid: u32,
    pub urec_blkprev: UndoPtr,
    pub urec_block: BlockNumber,
    pub urec_offset: OffsetNumber,
    pub transaction: Option<TransactionHeader>,
    /// The part of the payload before `tpd_slot` and `subxact`.
    pub payload: &'a [u8],
    pub tpd_slot: Option<i32>,
    pub subxact: Option<u32>,
    pub tuple: &'a [u8],
}

impl NewUndoRecord<'_> {
    fn payload_len(&self) -> usize {
        self.payload.len()
            + u32::LEN
                * (usize::from(self.tpd_slot.is_some()) + usize::from(self.subxact.is_some()))
    }

    /// The length of the whole record in bytes.
    pub fn len(&self) -> usize {
        let body_len = self.payload_len() + self.tuple.len();
        MIN_RECORD_LEN
            + usize::from(self.transaction.is_some()) * TRANSACTION_HEADER_LEN
            + if body_len > 0 { 2 * u16::LEN + body_len } else { 0 }
    }

    /// Appends the record as it is stored, without page headers.
    pub fn push(&self, out: &mut Vec<u8>) {
        let has_body = self.payload_len() + self.tuple.len() > 0;
        let mut info = UndoRecordInfo::UREC_INFO_BLOCK;
        info.set(UndoRecordInfo::UREC_INFO_PAYLOAD, has_body);
        info.set(UndoRecordInfo::UREC_INFO_TRANSACTION, self.transaction.is_some());
        info.set(UndoRecordInfo::UREC_INFO_PAYLOAD_CONTAINS_SLOT, self.tpd_slot.is_some());
        info.set(UndoRecordInfo::UREC_INFO_PAYLOAD_CONTAINS_SUBXACT, self.subxact.is_some());
        let words = [self.urec_reloid.0, self.urec_prevxid.0, self.urec_xid.0, self.urec_cid];
        out.extend_from_slice(&join_fields::<TRANSACTION_HEADER_START>(&[
            &[RM_ZHEAP_ID, self.urec_type as u8, info.bits(), 0, 0, 0, 0, 0],
            words.map(u32::to_le_bytes).as_flattened(),
            &self.urec_blkprev.0.to_le_bytes(),
            &self.urec_block.to_le_bytes(),
            &self.urec_offset.to_le_bytes(),
        ]));
        if let Some(own) = self.transaction {
            let words = [own.urec_progress, own.urec_xidepoch, own.urec_dbid.0, 0];
            out.extend_from_slice(words.map(u32::to_le_bytes).as_flattened());
            out.extend_from_slice(
                [own.urec_prevurp.0, own.urec_next.0].map(u64::to_le_bytes).as_flattened(),
            );
        }
        if has_body {
            let lens = [self.payload_len(), self.tuple.len()].map(|len| (len as u16).to_le_bytes());
            out.extend_from_slice(lens.as_flattened());
            out.extend_from_slice(self.payload);
            out.extend(self.tpd_slot.into_iter().flat_map(i32::to_le_bytes));
            out.extend(self.subxact.into_iter().flat_map(u32::to_le_bytes));
            out.extend_from_slice(self.tuple);
        }
        out.extend_from_slice(&(self.len() as u16).to_le_bytes());
    }
}
