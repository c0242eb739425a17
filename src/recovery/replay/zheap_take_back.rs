//! Removing from a later copy of a zheap page whatever had not been committed at a moment.
//!
//! An update overwrites its row, so the later page does not have the old version. It comes from the record
//! itself, from an earlier record, or from undo that is still on disk. The result has exactly the rows that
//! were visible, but it need not have the slots and the free space of the moment.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::transactions::ReplayedTransactions;
use crate::{
    base::{
        finding::{Defect, defect},
        types::{FullXid, Lsn, OffsetNumber, Tid, UndoPtr, Xid, XidStatus},
    },
    format::{
        decode::Silent,
        page::{
            LinePointer, LpState, Page, PageBytes,
            edit::{ItemOrder, PageEditor},
        },
        wal::{
            data::{RecordData, zheap::ZheapLockFlags},
            kind::{RecordKind, TpdOp},
            record::{BlockRef, WalRecord},
        },
        zheap::{
            self, TransInfo, ZheapLinePointer,
            tpd::{self, TpdEntryEditor, TpdSpecial},
            tuple::{ITEM_RULES, ZheapInfomask, ZheapTupleHeader},
        },
    },
    recovery::{
        loose_tuples::{LooseTuples, added_and_ended},
        redo::zheap::{ZheapBlockRole, edit_tuple, undo_records::LoggedUndo},
    },
};

/// Gives the tuple in an undo record on disk, if the transaction wrote it there for that row.
pub type StoredUndo<'a> = &'a dyn Fn(UndoPtr, (Xid, Tid)) -> Option<Vec<u8>>;

/// What a line pointer had before the first change that was not committed at the moment.
enum EarlierVersion {
    Nothing,
    Known(Vec<u8>),
    /// The later page has its columns, unless the tuple has been pruned.
    OnPage,
    Unknown,
}

/// What the records of one zheap page did, before and after a moment.
pub struct ZheapEdits<'a> {
    transactions: &'a ReplayedTransactions,
    at: Lsn,
    stored_undo: StoredUndo<'a>,
    /// What the page was at the moment. `None` until a zheap record has been added.
    pub role: Option<ZheapBlockRole>,
    /// The tuples that the records have written, less those whose deletion was committed at the moment.
    written: LooseTuples,
    earlier: BTreeMap<OffsetNumber, EarlierVersion>,
    /// What each transaction's slot pointed to before that transaction's first record after the moment.
    slot_pointers: HashMap<Xid, UndoPtr>,
    later_records: u32,
    /// Whether a later record has taken away the trace of who wrote a tuple.
    hides_writers: bool,
    /// Whether a later record has moved slots to a new TPD entry, which the moment does not have.
    moves_slots: bool,
    /// Whether the page had a change that was not committed at the moment, or that was rolled back later.
    has_unfinished: bool,
}

impl<'a> ZheapEdits<'a> {
    /// No edits yet. `transactions` are those at the moment `at`.
    pub fn new(
        transactions: &'a ReplayedTransactions,
        at: Lsn,
        stored_undo: StoredUndo<'a>,
    ) -> Self {
        Self {
            transactions,
            at,
            stored_undo,
            role: None,
            written: LooseTuples::default(),
            earlier: BTreeMap::new(),
            slot_pointers: HashMap::default(),
            later_records: 0,
            hides_writers: false,
            moves_slots: false,
            has_unfinished: false,
        }
    }

    fn was_committed(&self, xid: Xid) -> bool {
        !xid.is_normal()
            || matches!(self.transactions.status_of(xid), None | Some(XidStatus::Committed))
    }

    /// Adds the page's next record. Any that is not zheap's is ignored.
    pub fn add(&mut self, record: &WalRecord, block: &BlockRef) {
        let (Some(role), Ok(main)) = (ZheapBlockRole::of(record, block), RecordData::of(record))
        else {
            return;
        };
        let (xid, is_later, undo) =
            (record.header.xl_xid, record.start >= self.at, LoggedUndo::of(record, &main));
        let is_committed = !is_later && self.was_committed(xid);
        let is_rollback = matches!(record.record_type.kind, RecordKind::ZUndo(_));
        // A TPD page that has been freed may become a data page.
        self.role = self.role.filter(|_| is_later).or(Some(role));
        self.has_unfinished |= if is_later {
            is_rollback && self.later_records == 0
        } else {
            undo.is_some() && !is_committed
        };
        self.later_records += u32::from(is_later);
        if role != ZheapBlockRole::Data {
            return;
        }
        match record.record_type.kind {
            _ if !is_later || undo.is_some() => {}
            RecordKind::Tpd(TpdOp::AllocateEntry) => self.moves_slots = true,
            RecordKind::Zheap2(_) => {}
            _ => self.hides_writers = true,
        }
        if let Some(undo) = undo.as_ref().filter(|_| is_later) {
            let blkprev = match &main {
                RecordData::ZheapUpdate(update) if block.id == 0 && record.block(1).is_some() => {
                    update.new_undo.as_ref().map(|new| new.blkprev)
                }
                _ => None,
            };
            self.slot_pointers.entry(xid).or_insert(blkprev.unwrap_or(undo.blkprev()));
        }
        let (added, ended) = added_and_ended(record, block);
        if is_committed {
            added.iter().chain(&ended).for_each(|lp| drop(self.earlier.remove(lp)));
        } else {
            self.note_uncommitted(record, &main, &added, ended);
        }
        self.written.apply(record, block);
        ended
            .filter(|lp| is_committed && !added.contains(lp))
            .into_iter()
            .for_each(|lp| self.written.remove(lp));
    }

    fn note_uncommitted(
        &mut self,
        record: &WalRecord,
        main: &RecordData,
        added: &[OffsetNumber],
        ended: Option<OffsetNumber>,
    ) {
        let saved = LoggedUndo::of(record, main)
            .and_then(|undo| undo.saved_version())
            .filter(|_| ended.is_some());
        // An update that moves a row to another page first takes it over with a lock.
        let first = match main {
            RecordData::ZheapLock(lock) if lock.flags.contains(ZheapLockFlags::FOR_UPDATE) => {
                Some((lock.offnum, lock.prev_xid))
            }
            _ => saved.as_ref().map(|saved| (saved.tid.lp, saved.prevxid)),
        };
        if let Some((lp, writer)) = first {
            let version = if self.was_committed(writer) {
                EarlierVersion::OnPage
            } else {
                EarlierVersion::Unknown
            };
            self.earlier.entry(lp).or_insert(version);
        }
        if let Some(saved) = saved
            && let Some(version @ EarlierVersion::OnPage) = self.earlier.get_mut(&saved.tid.lp)
        {
            let in_undo = || (self.stored_undo)(saved.urec_ptr, (record.header.xl_xid, saved.tid));
            let known =
                saved.logged.or(self.written.get(saved.tid.lp)).map(Vec::from).or_else(in_undo);
            known.into_iter().for_each(|tuple| *version = EarlierVersion::Known(tuple));
        }
        for &lp in added {
            let version = self.earlier.entry(lp).or_insert(EarlierVersion::Nothing);
            if matches!(version, EarlierVersion::OnPage) {
                *version = EarlierVersion::Unknown;
            }
        }
    }

    /// Whether no record is about a tuple that may have been visible at the moment.
    pub fn is_untouched(&self) -> bool {
        let is_new = |lp| matches!(self.earlier.get(&lp), Some(EarlierVersion::Nothing));
        self.written.iter().all(|(lp, _)| is_new(lp)) && self.earlier.keys().copied().all(is_new)
    }

    /// For a page that only the records have: takes their tuples as the page's.
    pub fn restore_written(&mut self) {
        for (lp, tuple) in self.written.iter() {
            self.earlier.entry(lp).or_insert_with(|| EarlierVersion::Known(tuple.to_vec()));
        }
    }

    /// Turns `bytes`, the page after the last record, into the page at the moment. Returns false if rows may be
    /// missing from it. A transaction that was open at the moment may have changed the page before the first
    /// record if `has_early_writer`, and `early_writer_commits` says that such a one committed later. Fails if
    /// that makes the page's rows unknown.
    pub fn take_back(
        self,
        bytes: &mut PageBytes,
        has_early_writer: bool,
        early_writer_commits: bool,
    ) -> Result<bool, Defect> {
        let is_unknown = match self.role {
            Some(ZheapBlockRole::Tpd) => has_early_writer || self.has_unfinished,
            Some(ZheapBlockRole::Data) => {
                early_writer_commits && self.hides_writers || has_early_writer && self.moves_slots
            }
            _ => false,
        };
        if is_unknown {
            return Err(defect!(
                PageNotInWal,
                "the page was changed after the target, and the WAL does not go back far enough to show which of its changes were committed then"
            ));
        }
        match Page::new(bytes) {
            page if zheap::slots_of(&page).is_some() => self.restore_rows(bytes),
            page if TpdSpecial::of(&page, Silent).is_some() => {
                self.clear_tpd_slots(bytes).map(|()| true)
            }
            _ => Ok(self.is_untouched()),
        }
    }

    /// No row of the moment needs these slots.
    fn clear_tpd_slots(&self, bytes: &mut PageBytes) -> Result<(), Defect> {
        let page = &mut PageEditor::open(bytes)?.with_items(tpd::ITEM_RULES);
        for lp in tpd::entries(&page.page()).map(|(lp, _)| lp).collect::<Vec<_>>() {
            for slot in TpdEntryEditor::open(page.item_mut(lp)?)?.slots {
                if TransInfo::all_in(slot)
                    .any(|info| self.later_records > 1 || !self.was_committed(info.fxid.xid()))
                {
                    *slot = TransInfo::default().to_bytes();
                }
            }
        }
        Ok(())
    }

    fn restore_rows(&self, bytes: &mut PageBytes) -> Result<bool, Defect> {
        let page = &mut PageEditor::open(bytes)?.with_items(ITEM_RULES);
        let (mut is_whole, mut too_long, mut has_gaps) = (true, Vec::new(), false);
        for (&lp, version) in &self.earlier {
            let room =
                page.item(lp).map_or(0, |tuple| tuple.len().next_multiple_of(ITEM_RULES.alignment));
            match version {
                EarlierVersion::Known(tuple) if tuple.len() <= room => {
                    page.write_in_place(lp, tuple)?
                }
                EarlierVersion::OnPage if room > 0 => {}
                _ => {
                    is_whole &=
                        matches!(version, EarlierVersion::Nothing | EarlierVersion::Known(_));
                    too_long.extend(if let EarlierVersion::Known(tuple) = version {
                        Some((lp, tuple))
                    } else {
                        None
                    });
                    has_gaps |=
                        page.set_pointer(lp, LinePointer::new(LpState::Unused, 0, 0)).is_ok();
                }
            }
        }
        if has_gaps {
            page.compact(ItemOrder::AsStored)?;
            page.drop_unused_pointers(0);
        }
        for (lp, tuple) in too_long {
            is_whole &= page.replace_pointer(lp, tuple).is_ok();
        }
        // Their writers had committed.
        for &lp in self.earlier.keys() {
            let _ = edit_tuple(page, lp, |header| {
                header.set_slot(0);
                header.t_infomask -=
                    ZheapInfomask::ZHEAP_MOVED | ZheapInfomask::ZHEAP_INVALID_XACT_SLOT;
            });
        }
        self.restore_slots(page);
        Ok(is_whole)
    }

    /// Frees the slots of later transactions. A slot that an item still needs leads its reader to undo.
    fn restore_slots(&self, editor: &mut PageEditor) {
        let page = editor.page();
        let slot_of = |pointer: LinePointer| match ZheapTupleHeader::at(&page, pointer) {
            Ok(header) => (!header.is_slot_reused()).then_some(header.slot()),
            Err(_) => Some(ZheapLinePointer(pointer))
                .filter(|own| own.has_slot() && !own.is_slot_reused())
                .map(|own| own.slot()),
        };
        let needed = page
            .line_pointers()
            .filter_map(|(_, pointer)| 1_u32.checked_shl(slot_of(pointer)?.into()))
            .fold(0, |all, bit| all | bit);
        let count = zheap::slots_of(&page).unwrap_or(1) - usize::from(zheap::has_tpd_slot(&page));
        for (slot, number) in editor.special_mut().as_chunks_mut::<{ TransInfo::LEN }>().0[..count]
            .iter_mut()
            .zip(1..)
        {
            let mut info = TransInfo::all_in(slot).next().unwrap_or_default();
            let (xid, is_needed) = (info.fxid.xid(), needed >> number & 1 == 1);
            let is_open = !self.was_committed(xid);
            info.urec_ptr = self.slot_pointers.get(&xid).copied().unwrap_or(info.urec_ptr);
            if is_open && !is_needed {
                info.fxid = FullXid(0);
            }
            // The slot may have had other holders since the moment.
            if info.fxid == FullXid(0) && (self.later_records > 1 || self.has_unfinished) {
                info.urec_ptr = UndoPtr(0);
            }
            *slot = info.to_bytes();
        }
    }
}
