//! Undo records.

use std::ops::RangeInclusive;

use super::tuple::{LockMode, Tuple, TupleHeader};
use crate::{
    base::{
        finding::{Code, Defect, defect},
        types::{BlockNumber, OffsetNumber, Oid, Tid, UndoPtr, Xid, named},
    },
    format::decode::{Leaf, Reader, Trace, flags},
};

/// The resource manager of every record, and so the first byte of each.
pub const RM_ZHEAP_ID: u8 = 23;

/// A header, a block part and the closing length.
pub const MIN_RECORD_LEN: usize = 40;

/// As many bytes as can come before the payload.
pub const MAX_HEAD_LEN: usize = 79;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RecordType {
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

named!(RecordType {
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

impl RecordType {
    /// In the order of `urec_type`.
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

    pub fn is_insert(self) -> bool {
        matches!(self, Self::Insert | Self::MultiInsert)
    }

    /// Whether it saves the whole of a version that it replaced.
    pub fn saves_version(self) -> bool {
        matches!(self, Self::Delete | Self::InplaceUpdate | Self::Update)
    }

    fn is_lock(self) -> bool {
        matches!(self, Self::LockOnly | Self::LockForUpdate | Self::MultiLockOnly)
    }
}

flags! {
    RecordInfo: u8 {
        UREC_INFO_RELATION_DETAILS = 0x01,
        UREC_INFO_BLOCK = 0x02,
        UREC_INFO_PAYLOAD = 0x04,
        UREC_INFO_TRANSACTION = 0x08,
        UREC_INFO_PAYLOAD_CONTAINS_SLOT = 0x10,
        UREC_INFO_PAYLOAD_CONTAINS_SUBXACT = 0x20,
    }
}

/// Only in a transaction's first record in a log.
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

/// All that comes before a record's payload.
#[derive(Clone, Copy, Debug)]
pub struct Head {
    pub urec_type: RecordType,
    pub urec_info: RecordInfo,
    /// The table's OID, not the number of its file.
    pub urec_reloid: Oid,
    /// The writer of the saved version, or 2 if all could see that already.
    pub urec_prevxid: Xid,
    pub urec_xid: Xid,
    pub urec_cid: u32,
    /// The record before, of the same page and slot.
    pub urec_blkprev: UndoPtr,
    pub urec_block: BlockNumber,
    pub urec_offset: OffsetNumber,
    pub transaction: Option<TransactionHeader>,
    urec_payload_len: u16,
    urec_tuple_len: u16,
    /// The whole record, without any page header that falls inside it.
    pub len: usize,
}

impl Head {
    pub fn read(r: &mut Reader<impl Trace>) -> Result<Self, Defect> {
        let urec_rmid: u8 = r.field("urec_rmid")?;
        let urec_type: u8 = r.field("urec_type")?;
        let urec_info: RecordInfo = r.field("urec_info")?;
        let is_zheap = urec_rmid == RM_ZHEAP_ID
            && RecordInfo::all().contains(urec_info)
            && urec_info.contains(RecordInfo::UREC_INFO_BLOCK);
        let urec_type = *RecordType::ALL.get(usize::from(urec_type)).filter(|_| is_zheap).ok_or_else(|| {
            let urec_info = urec_info.bits();
            defect!(UndoRecordTorn, "no record has urec_rmid {urec_rmid}, urec_type {urec_type} and urec_info {urec_info:#04x}")
        })?;
        r.aligned::<u16>("urec_prevlen")?;
        let urec_reloid = r.aligned("urec_reloid")?;
        let (urec_prevxid, urec_xid) = (r.field("urec_prevxid")?, r.field("urec_xid")?);
        let urec_cid = r.field("urec_cid")?;
        if urec_info.contains(RecordInfo::UREC_INFO_RELATION_DETAILS) {
            r.field::<u32>("urec_fork")?;
            r.bytes("padding", 1)?;
        }
        let urec_blkprev = r.field("urec_blkprev")?;
        let (urec_block, urec_offset) = (r.field("urec_block")?, r.field("urec_offset")?);
        let transaction = urec_info
            .contains(RecordInfo::UREC_INFO_TRANSACTION)
            .then(|| TransactionHeader::read(r))
            .transpose()?;
        let (urec_payload_len, urec_tuple_len) =
            match urec_info.contains(RecordInfo::UREC_INFO_PAYLOAD) {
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

/// Each type of record has a few of these.
#[derive(Clone, Debug, Default, serde::Serialize, schemars::JsonSchema)]
pub struct Payload {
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
    /// The tuple's full slot number, where that is in a TPD entry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tpd_slot: Option<i32>,
    /// The session's count of savepoints, and no xid.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subxact: Option<u32>,
}

impl Payload {
    fn read(r: &mut Reader<impl Trace>, head: &Head) -> Result<Self, Defect> {
        let has_slot = head.urec_info.contains(RecordInfo::UREC_INFO_PAYLOAD_CONTAINS_SLOT);
        let has_subxact = head.urec_info.contains(RecordInfo::UREC_INFO_PAYLOAD_CONTAINS_SUBXACT);
        let own_len = r
            .remaining()
            .len()
            .saturating_sub(u32::LEN * (usize::from(has_slot) + usize::from(has_subxact)));
        let mut payload = Self::default();
        match head.urec_type {
            RecordType::Insert if own_len > 0 => {
                payload.speculative_token = Some(r.field("speculative_token")?)
            }
            RecordType::MultiInsert => {
                (payload.first_lp, payload.last_lp) =
                    (Some(r.field("first_lp")?), Some(r.field("last_lp")?))
            }
            RecordType::Update => payload.new_ctid = Some(r.field("new_ctid")?),
            RecordType::ItemIdUnused => {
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

/// What a record keeps of the tuple as it was.
#[derive(Clone, Copy, Debug)]
pub enum Saved<'a> {
    Nothing,
    Header(TupleHeader),
    Tuple(Tuple<'a>),
}

#[derive(Clone, Debug)]
pub struct Record<'a> {
    pub head: Head,
    pub payload: Payload,
    pub saved: Saved<'a>,
    pub bytes: &'a [u8],
}

impl<'a> Record<'a> {
    /// `bytes` is as long as the record's head says, with any page header taken out.
    pub fn read(bytes: &'a [u8], trace: impl Trace) -> Result<Self, Defect> {
        Self::read_parts(&mut Reader::traced(bytes, trace))
            .map_err(|defect| defect.recoded(Code::UndoRecordTorn))
    }

    fn read_parts(r: &mut Reader<'a, impl Trace>) -> Result<Self, Defect> {
        let bytes = r.remaining();
        let head = Head::read(r)?;
        let tuple_start = r.position() + usize::from(head.urec_payload_len);
        let tuple_end = tuple_start + usize::from(head.urec_tuple_len);
        let closing_len: u16 = r.window(tuple_end..head.len).field("record_length")?;
        if usize::from(closing_len) != head.len {
            return Err(defect!(
                UndoRecordTorn,
                "its parts take {} bytes, and its last two say {closing_len}",
                head.len
            ));
        }
        let payload = Payload::read(&mut r.window(r.position()..tuple_start), &head)?;
        let tuple = &mut r.window(tuple_start..tuple_end);
        let saved = match head.urec_type {
            kind if kind.saves_version() => Saved::Tuple(Tuple::read(tuple)?),
            kind if kind.is_lock() => Saved::Header(TupleHeader::read(tuple)?),
            _ => Saved::Nothing,
        };
        Ok(Self { head, payload, saved, bytes })
    }

    /// The line pointers whose rows it made or changed. A lock changes none.
    pub fn rows(&self) -> Option<RangeInclusive<OffsetNumber>> {
        let Head { urec_type, urec_offset, .. } = self.head;
        let range = self.payload.first_lp.unwrap_or(urec_offset)
            ..=self.payload.last_lp.unwrap_or(urec_offset);
        (urec_type.is_insert() || urec_type.saves_version()).then_some(range)
    }

    /// The saved tuple, or header, as it was on its page.
    pub fn tuple_bytes(&self) -> &'a [u8] {
        let end = self.bytes.len() - u16::LEN;
        &self.bytes[end - usize::from(self.tuple_len())..end]
    }

    pub fn tuple_len(&self) -> u16 {
        self.head.urec_tuple_len
    }
}
