//! The part of [`ChangeCollector`] that reads zheap's records.

use super::{
    logged::{ChangeCollector, LoggedEvent},
    tuple_change::{LoggedVersion, TupleChange},
};
use crate::{
    base::types::{Tid, UndoPtr},
    format::{
        page::Page,
        wal::{
            data::{
                BlockData, RecordData,
                zheap::{ZheapConfirmFlags, ZheapInsertFlags},
            },
            record::WalRecord,
        },
        zheap::tuple::ITEM_RULES,
    },
    recovery::{LoggedUndo, slots_after_rollback},
};

impl ChangeCollector<'_> {
    /// Adds a record of zheap's resource managers.
    pub(super) fn add_zheap(&mut self, record: &WalRecord) -> Option<()> {
        let (lsn, xid, image) = (record.start, record.header.xl_xid, self.add_images(record));
        let (first, main) = (record.block(0)?, RecordData::of(record).ok()?);
        let (file, at) = (first.locator, |lp| Tid { block: first.block, lp });
        let undo = LoggedUndo::of(record, &main);
        let (pointer, saved) = (
            undo.as_ref().map_or(UndoPtr(0), LoggedUndo::pointer),
            undo.and_then(|undo| undo.saved_version()),
        );
        // The transaction's own earlier version is not the old tuple of its first change.
        if let Some((tid, tuple)) = saved
            .as_ref()
            .filter(|saved| saved.prevxid != xid)
            .and_then(|saved| Some((saved.tid, saved.logged?)))
        {
            self.add_committed_tuple(file, tid, tuple);
        }
        let mut add = |new: Option<Tid>, logged: Option<LoggedVersion>| {
            let logged = logged.or_else(|| {
                let page = Page::new(image.as_ref()?);
                LoggedVersion::of_short(page.normal_item(page.line_pointer(new?.lp)?, ITEM_RULES)?)
            });
            let old = saved.as_ref().map(|saved| saved.tid);
            self.add_change(
                xid,
                TupleChange { lsn, file, old, new, logged, zheap_undo: Some(pointer) },
            )
        };
        let event = match (&main, BlockData::of(record, &main, 0).ok()?) {
            (RecordData::ZheapInsert(insert), data) => {
                let tuple = if let BlockData::ZheapTuple(tuple) = data {
                    LoggedVersion::of_short(tuple)
                } else {
                    None
                };
                add(Some(at(insert.offnum)), tuple);
                let is_speculative = insert.flags.contains(ZheapInsertFlags::IS_SPECULATIVE);
                is_speculative.then(|| {
                    LoggedEvent::Speculation(xid, (file, at(insert.offnum), pointer).into())
                })
            }
            (RecordData::ZheapMultiInsert(insert), data) => {
                let mut tuples =
                    if let BlockData::ZheapTuples(tuples) = data { Some(tuples) } else { None };
                for lp in insert.line_pointers() {
                    let tuple = tuples.as_mut().and_then(|tuples| tuples.next()?.ok());
                    add(Some(at(lp)), tuple.and_then(|own| LoggedVersion::of_short(own.tuple)));
                }
                None
            }
            (RecordData::ZheapDelete(_), _) => {
                add(None, None);
                None
            }
            (RecordData::ZheapUpdate(update), data) => {
                let tuple = match data {
                    BlockData::ZheapUpdatedTuple(new) => LoggedVersion::of_short(new.tuple)
                        .map(|tuple| tuple.sharing([new.prefixlen, new.suffixlen])),
                    _ => None,
                };
                add(Some(at(update.new_offnum)), tuple);
                None
            }
            (RecordData::ZheapConfirm(confirm), _)
                if confirm.flags != ZheapConfirmFlags::SUCCESS =>
            {
                Some(LoggedEvent::SpeculationFailed(lsn, (file, at(confirm.offnum)).into()))
            }
            (RecordData::UndoPage(_), _) => {
                for slot in slots_after_rollback(record, &main) {
                    let rollback = (file, first.block, lsn, slot.urec_ptr).into();
                    self.found.events.push(LoggedEvent::Rollback(slot.fxid.xid(), rollback));
                }
                None
            }
            _ => None,
        };
        self.found.events.extend(event);
        Some(())
    }
}
