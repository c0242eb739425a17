//! Making the undo that has not been discarded.

use std::{collections::BTreeMap, io, mem, ops::ControlFlow};

use foldhash::HashMap;

use super::{
    events::UndoEvents,
    segments::{RebuiltSegments, UndoParts, UndoSorter},
    stored::stored_record,
};
use crate::{
    base::{
        pipeline::{self, BATCH_LEN, Outlet},
        sort::Sort,
        types::{BlockNumber, Fork, Locator, Lsn, LsnRange, UndoPtr},
    },
    format::{
        page::{Page, PageBytes},
        wal::{
            data::RecordData,
            kind::{RecordKind, UndoLogOp, Zheap2Op, ZheapOp},
            record::WalRecord,
        },
        zheap::{
            tuple::ITEM_RULES,
            undo::{MIN_RECORD_LEN, NewUndoRecord},
            undo_log,
        },
    },
    recovery::{
        redo::{PageAddress, zheap::undo_records::LoggedUndo},
        replay::zheap_pages::ZheapPages,
    },
    wal::WalCoverage,
};

/// The part of one log that records of the WAL wrote, and that has not been discarded.
#[derive(Default)]
pub struct RebuiltLog {
    discard: u64,
    /// Whether the next record begins a transaction.
    is_attached: bool,
    /// The offsets of its first and its last record. `None` if it has no record.
    pub records: Option<(u64, u64)>,
    /// The offset of each transaction's first record, in order.
    pub transactions: Vec<u64>,
}

/// The undo that the WAL stands for.
pub struct RebuiltUndo {
    pub logs: BTreeMap<u32, RebuiltLog>,
    pub segments: RebuiltSegments,
}

impl RebuiltUndo {
    /// Makes the undo of the records before `at`. Fails if a temporary file cannot be written.
    pub fn new(pages: ZheapPages, events: &UndoEvents, at: Lsn, memory: u64) -> io::Result<Self> {
        let (mut logs, mut start_lsn) = (BTreeMap::new(), at);
        for (&number, log) in &events.logs {
            let discard = log.discard_at(at).unwrap_or(0);
            if let Some(kept) =
                log.writes.iter().find(|writes| writes.lsn < at && writes.last >= discard)
            {
                // The log's description tells whether its next record begins a transaction.
                let described = log.first_description().filter(|(_, meta)| meta.insert >= discard);
                start_lsn = described
                    .iter()
                    .fold(start_lsn.min(kept.lsn), |start, (lsn, _)| start.min(*lsn));
                logs.insert(number, RebuiltLog { discard, ..RebuiltLog::default() });
            }
        }
        let mut maker =
            UndoMaker { pages, events, logs, lsns: LsnRange { start_lsn, end_lsn: at } };
        let mut sorter = UndoSorter::new(memory);
        if !maker.logs.is_empty() {
            let overwritten = maker.read_wal(&mut sorter)?;
            maker.replay_pages(overwritten, &mut sorter)?;
        }
        Ok(Self { logs: maker.logs, segments: sorter.finish()? })
    }

    /// The offset after a log's last record. `None` if no record of it was kept.
    pub fn insert_of(&self, log: u32) -> Option<u64> {
        let (_, last) = self.logs.get(&log)?.records?;
        let made = self
            .segments
            .of_log(log)
            .next_back()
            .map(|(_, offsets)| undo_log::after_header(offsets.end));
        Some(made.filter(|&end| end > last).unwrap_or(undo_log::advance(last, MIN_RECORD_LEN)))
    }
}

/// For each file and group of 64 blocks, a bit for each block.
type BlockSet = HashMap<(Locator, BlockNumber), u64>;

struct UndoMaker<'a> {
    pages: ZheapPages<'a>,
    events: &'a UndoEvents,
    logs: BTreeMap<u32, RebuiltLog>,
    /// All the records whose undo is kept lie in here.
    lsns: LsnRange,
}

impl UndoMaker<'_> {
    /// Finds where each transaction begins, and makes the undo that needs no page. Returns the other pages.
    fn read_wal(&mut self, sorter: &mut UndoSorter) -> io::Result<BlockSet> {
        let is_wanted = |record: &WalRecord| {
            use ZheapOp::{Delete, Insert, Lock, MultiInsert, Update};
            matches!(
                record.record_type.kind,
                RecordKind::Zheap(Insert | MultiInsert | Delete | Update | Lock)
                    | RecordKind::Zheap2(Zheap2Op::Unused)
                    | RecordKind::UndoLog(UndoLogOp::Attach | UndoLogOp::Meta)
            )
        };
        let (mut overwritten, mut writer) = (BlockSet::default(), UndoWriter::default());
        let (wal, lsns) = (self.pages.wal.with_own_journal(), self.lsns);
        let flow = wal.each_in_order(lsns, &mut WalCoverage::default(), &(), is_wanted, |record| {
            self.add(record, &mut overwritten, &mut writer);
            let added = writer.take_if_full().map_or(Ok(()), |parts| sorter.add(&parts));
            added.map_or_else(ControlFlow::Break, ControlFlow::Continue)
        });
        flow.break_value().map_or_else(|| sorter.add(&writer.parts), Err)?;
        Ok(overwritten)
    }

    #[inline]
    fn add(
        &mut self,
        record: &WalRecord,
        overwritten: &mut BlockSet,
        writer: &mut UndoWriter,
    ) -> Option<()> {
        let main = RecordData::of(record).ok()?;
        match &main {
            RecordData::UndoLogAttach(attach) => {
                self.logs.get_mut(&attach.logno)?.is_attached = true
            }
            RecordData::UndoLogMeta(known) => {
                self.logs.get_mut(&known.logno)?.is_attached = known.meta.is_first_rec
            }
            _ => {}
        }
        let undo = LoggedUndo::of(record, &main)?;
        let (last, log) = (undo.pointer().offset(), self.logs.get_mut(&undo.pointer().log())?);
        // Undo is discarded in whole transactions.
        let begins =
            mem::take(&mut log.is_attached) || undo.first_pointer(true).offset() == log.discard;
        let first = undo.first_pointer(begins).offset();
        let is_next = log.records.is_none_or(|(_, earlier)| earlier < first);
        (first >= log.discard && is_next).then_some(())?;
        log.records = Some((log.records.map_or(first, |(first, _)| first), last));
        log.transactions.extend(begins.then_some(first));
        match undo.saved_version().map(|saved| (saved.logged, saved.tid.block)) {
            Some((None, block)) => {
                let file = record.block(0)?.locator;
                *overwritten.entry((file, block / u64::BITS)).or_default() |=
                    1 << (block % u64::BITS)
            }
            saved => writer.add(
                self,
                record,
                &undo,
                saved.and_then(|saved| saved.0).unwrap_or_default(),
                begins,
            ),
        }
        Some(())
    }

    /// Makes the undo of the records that overwrote a tuple on one of `blocks`.
    fn replay_pages(&self, blocks: BlockSet, sorter: &mut UndoSorter) -> io::Result<()> {
        let mut groups: Vec<_> = blocks.into_iter().collect();
        groups.order_by_key(|&((file, group), _)| (file.relfilenode, group));
        let work = |groups: &mut dyn Iterator<
            Item = (((Locator, BlockNumber), u64), Outlet<_>),
        >| {
            for (((locator, group), bits), outlet) in groups {
                let mut writer = UndoWriter::default();
                let mut blocks = (0..u64::BITS).filter(|nth| bits >> nth & 1 == 1);
                let visited = blocks.try_for_each(|nth| {
                    let address =
                        PageAddress { locator, fork: Fork::Main, block: group * u64::BITS + nth };
                    self.pages.visit_before(address, self.lsns, &mut |record, page| {
                        self.add_overwritten(record, address.block, page, &mut writer);
                        writer.take_if_full().map(|parts| outlet.send(Ok(parts)));
                    })
                });
                if outlet.finish(visited.map(|()| writer.parts)).is_err() {
                    return;
                }
            }
        };
        let flow = pipeline::run(
            groups.into_iter(),
            rayon::current_num_threads(),
            work,
            |parts: io::Result<_>| {
                parts
                    .and_then(|parts| sorter.add(&parts))
                    .map_or_else(ControlFlow::Break, ControlFlow::Continue)
            },
        );
        flow.break_value().map_or(Ok(()), Err)
    }

    /// `page` is `block` before the record. If it is unknown, the undo is taken from the disk, or stays zeros.
    #[inline]
    fn add_overwritten(
        &self,
        record: &WalRecord,
        block: BlockNumber,
        page: Option<&PageBytes>,
        writer: &mut UndoWriter,
    ) -> Option<()> {
        let main = RecordData::of(record).ok()?;
        let undo = LoggedUndo::of(record, &main)?;
        let saved = undo
            .saved_version()
            .filter(|saved| saved.logged.is_none() && saved.tid.block == block)?;
        let (pointer, log) = (saved.urec_ptr, self.logs.get(&saved.urec_ptr.log())?);
        log.records.filter(|(first, last)| (first..=last).contains(&&pointer.offset()))?;
        let tuple = page
            .map(Page::new)
            .and_then(|page| page.normal_item(page.line_pointer(saved.tid.lp)?, ITEM_RULES));
        match tuple {
            Some(tuple) => writer.add(
                self,
                record,
                &undo,
                tuple,
                log.transactions.binary_search(&pointer.offset()).is_ok(),
            ),
            None => {
                let stored = stored_record(
                    self.pages.disk,
                    self.events,
                    pointer,
                    (record.header.xl_xid, saved.tid),
                );
                // An update that moves its row writes a second record, which needs no tuple.
                undo.make(&[], None, 0, &mut |own, new| {
                    if own != pointer {
                        writer.push(own, new)
                    }
                });
                writer.parts.add(pointer, &stored?);
            }
        }
        Some(())
    }
}

/// One thread's buffers.
#[derive(Default)]
struct UndoWriter {
    parts: UndoParts,
    record: Vec<u8>,
}

impl UndoWriter {
    #[inline]
    fn add(
        &mut self,
        maker: &UndoMaker,
        record: &WalRecord,
        undo: &LoggedUndo,
        saved: &[u8],
        begins: bool,
    ) {
        let epoch = begins.then(|| maker.pages.recent_xid.nearest(record.header.xl_xid).epoch());
        undo.make(saved, epoch, maker.pages.slots.unwrap_or(0) as u32, &mut |pointer, new| {
            self.push(pointer, new)
        });
    }

    fn push(&mut self, pointer: UndoPtr, new: &NewUndoRecord) {
        self.record.clear();
        new.push(&mut self.record);
        self.parts.add(pointer, &self.record);
    }

    fn take_if_full(&mut self) -> Option<UndoParts> {
        (self.parts.0.len() >= BATCH_LEN / 4).then(|| mem::take(&mut self.parts))
    }
}
