//! One change to a tuple, as its WAL record gives it, and its packed form.

use crate::{
    base::types::{Locator, Lsn, Oid, Tid, UndoPtr},
    format::{
        decode::{join_fields, leaf_at},
        heap::TUPLE_HEADER_LEN,
        wal::data::heap::LoggedTuple,
    },
};

/// The length of a packed [`TupleChange`], without the body of its tuple.
const HEAD_LEN: usize = 44;

/// `t_infomask2`, `t_infomask` and `t_hoff`: all that the WAL has of a tuple's header.
const LOGGED_HEADER_LEN: usize = 5;

/// The bytes at the start of a heap tuple that the WAL leaves out. A *short tuple* lacks them too. A zheap
/// tuple is short as it is.
pub const UNLOGGED_LEN: usize = TUPLE_HEADER_LEN - LOGGED_HEADER_LEN;

/// Where the tuples of one change are. Without either tuple, the change emptied the file in place.
pub struct TupleChange<'a> {
    pub lsn: Lsn,
    pub file: Locator,
    pub old: Option<Tid>,
    pub new: Option<Tid>,
    /// What the record has of the new tuple.
    pub logged: Option<LoggedVersion<'a>>,
    /// `None` for a heap table. Else where the undo is, or zero if the change has none.
    pub zheap_undo: Option<UndoPtr>,
}

/// A new tuple, less the bytes that it shares with the old tuple.
#[derive(Clone, Copy)]
pub struct LoggedVersion<'a> {
    header: [u8; LOGGED_HEADER_LEN],
    /// From the null bitmap on.
    body: &'a [u8],
    /// How many bytes are left out at the start of the columns, and at their end.
    shared_lens: [u16; 2],
}

impl<'a> LoggedVersion<'a> {
    /// The new tuple of a heap record.
    #[inline]
    pub fn of_heap(tuple: LoggedTuple<'a>, shared_lens: [Option<u16>; 2]) -> Self {
        let header = join_fields(&[
            &tuple.t_infomask2.bits().to_le_bytes(),
            &tuple.t_infomask.bits().to_le_bytes(),
            &[tuple.t_hoff],
        ]);
        Self { header, body: tuple.body, shared_lens: [0; 2] }.sharing(shared_lens)
    }

    /// The same bytes, which lack a prefix and a suffix of the old tuple's columns.
    #[inline]
    pub fn sharing(self, lens: [Option<u16>; 2]) -> Self {
        Self { shared_lens: lens.map(|len| len.unwrap_or(0)), ..self }
    }

    /// A whole short tuple. `None` if it has no header.
    pub fn of_short(tuple: &'a [u8]) -> Option<Self> {
        let (&header, body) = tuple.split_first_chunk()?;
        Some(Self { header, body, shared_lens: [0; 2] })
    }

    /// Appends the short tuple. `old` is the old short tuple, or is empty if that is unknown. Appends
    /// nothing, and returns `None`, if `old` is needed and is too short.
    #[inline]
    pub fn push_whole(&self, old: &[u8], unlogged_len: usize, out: &mut Vec<u8>) -> Option<()> {
        let [prefix_len, suffix_len] = self.shared_lens.map(usize::from);
        let columns_start = |header: &[u8]| {
            usize::from(*header.get(LOGGED_HEADER_LEN - 1)?).checked_sub(unlogged_len)
        };
        let bitmap_len = columns_start(&self.header)?.checked_sub(LOGGED_HEADER_LEN)?;
        let (bitmap, changed) = self.body.split_at_checked(bitmap_len)?;
        let old = if self.shared_lens == [0; 2] { &[] } else { old.get(columns_start(old)?..)? };
        let (prefix, suffix) = (old.get(..prefix_len)?, &old[old.len().checked_sub(suffix_len)?..]);
        out.extend_from_slice(&self.header);
        for part in [bitmap, prefix, changed, suffix].into_iter().filter(|part| !part.is_empty()) {
            out.extend_from_slice(part);
        }
        Some(())
    }
}

impl<'a> TupleChange<'a> {
    /// How many bytes its short tuples lack.
    #[inline]
    pub fn unlogged_len(&self) -> usize {
        if self.zheap_undo.is_some() { 0 } else { UNLOGGED_LEN }
    }

    /// Appends the change as bytes.
    #[inline(always)]
    pub(super) fn pack(&self, out: &mut Vec<u8>) {
        let (Locator { reltablespace, reldatabase, relfilenode }, none) =
            (self.file, Tid { block: 0, lp: 0 });
        let LoggedVersion { header, body, shared_lens } =
            self.logged.unwrap_or(LoggedVersion { header: [0; _], body: &[], shared_lens: [0; 2] });
        out.extend_from_slice(&join_fields::<HEAD_LEN>(&[
            &self.lsn.0.to_le_bytes(),
            &reltablespace.0.to_le_bytes(),
            &reldatabase.0.to_le_bytes(),
            &relfilenode.0.to_le_bytes(),
            &self.old.unwrap_or(none).to_bytes(),
            &self.new.unwrap_or(none).to_bytes(),
            &(body.len() as u16).to_le_bytes(),
            &shared_lens[0].to_le_bytes(),
            &shared_lens[1].to_le_bytes(),
            &header,
            &[u8::from(self.logged.is_some()) | u8::from(self.zheap_undo.is_some()) << 1],
        ]));
        if let Some(pointer) = self.zheap_undo {
            out.extend_from_slice(&pointer.0.to_le_bytes());
        }
        out.extend_from_slice(body);
    }

    /// Takes the first change from packed changes. `None` if there are no more.
    #[inline(always)]
    pub(super) fn unpack(bytes: &mut &'a [u8]) -> Option<Self> {
        let head: &[u8; HEAD_LEN] = bytes.split_off(..HEAD_LEN)?.try_into().ok()?;
        let zheap_undo =
            if head[43] & 2 != 0 { Some(leaf_at(bytes.split_off(..8)?, 0)) } else { None };
        let body = bytes.split_off(..leaf_at::<u16>(head, 32).into())?;
        let oid = |at| leaf_at::<Oid>(head, at);
        let tid = |at| Some(leaf_at::<Tid>(head, at)).filter(|tid| tid.lp != 0);
        let logged = LoggedVersion {
            header: *head[38..].first_chunk()?,
            body,
            shared_lens: [leaf_at(head, 34), leaf_at(head, 36)],
        };
        Some(Self {
            lsn: leaf_at(head, 0),
            file: Locator { reltablespace: oid(8), reldatabase: oid(12), relfilenode: oid(16) },
            old: tid(20),
            new: tid(26),
            logged: (head[43] & 1 == 1).then_some(logged),
            zheap_undo,
        })
    }
}
