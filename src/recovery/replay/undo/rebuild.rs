//! Making the bytes of the undo that an outline has.

use std::{io, mem, ops::ControlFlow};

use foldhash::HashMap;

use super::{
    events::UndoEvents,
    outline::{LogOutline, MAX_WRITE_LEN, UndoOutline, may_write_undo},
    segments::{RebuiltSegments, UndoParts, UndoSorter},
    stored::stored_record,
};
use crate::{
    base::{
        pipeline::{self, BATCH_LEN, Outlet},
        sort::Sort,
        types::{BlockNumber, Fork, Locator, LsnRange, UndoPtr},
    },
    format::{
        page::{Page, PageBytes},
        wal::{data::RecordData, record::WalRecord},
        zheap::{
            tuple::ITEM_RULES,
            undo::NewUndoRecord,
            undo_log::{SEGMENT_LEN, UndoSegmentName},
        },
    },
    recovery::{
        redo::{PageAddress, zheap::undo_records::LoggedUndo},
        replay::zheap_pages::ZheapPages,
    },
    wal::{RecordFetcher, RecordVisitor, Scanned, WalCoverage},
};

/// Which records to make.
#[derive(Clone, Copy)]
pub enum WantedUndo {
    All,
    /// Those that have a byte in this segment, and maybe some more.
    Segment(UndoSegmentName),
    /// Those of each log's last write.
    LastWrites,
}

/// Makes the `wanted` records in about `memory` bytes. Fails if a temporary file cannot be written.
pub fn rebuild(
    pages: ZheapPages,
    events: &UndoEvents,
    outline: &UndoOutline,
    wanted: WantedUndo,
    memory: u64,
) -> io::Result<RebuiltSegments> {
    let lsns = match wanted {
        WantedUndo::Segment(UndoSegmentName { log, start }) => events.logs[&log].lsns_of(
            start.saturating_sub(MAX_WRITE_LEN)..start + SEGMENT_LEN + MAX_WRITE_LEN,
            outline.lsns,
        ),
        _ => outline.lsns,
    };
    let (maker, mut sorter) =
        (UndoMaker { pages, events, outline, wanted, lsns }, UndoSorter::new(memory));
    let overwritten = match wanted {
        WantedUndo::LastWrites => maker.fetch_last_writes(&mut sorter)?,
        _ => maker.read_wal(&mut sorter)?,
    };
    maker.replay_pages(overwritten, &mut sorter)?;
    sorter.finish()
}

/// For each file and group of 64 blocks, a bit for each block.
type BlockSet = HashMap<(Locator, BlockNumber), u64>;

struct UndoMaker<'a> {
    pages: ZheapPages<'a>,
    events: &'a UndoEvents,
    outline: &'a UndoOutline,
    wanted: WantedUndo,
    /// All the records whose undo is wanted lie in here.
    lsns: LsnRange,
}

/// One thread's pass over the WAL. It makes the undo that needs no page, and notes the pages that the rest needs.
struct WalPass<'a> {
    maker: &'a UndoMaker<'a>,
    writer: UndoWriter,
    overwritten: BlockSet,
}

impl<'a> WalPass<'a> {
    fn new(maker: &'a UndoMaker<'a>) -> Self {
        Self { maker, writer: UndoWriter::default(), overwritten: BlockSet::default() }
    }

    #[inline]
    fn add(&mut self, record: &WalRecord) -> Option<()> {
        let main = RecordData::of(record);
        let undo = LoggedUndo::of(record, main.as_ref().ok()?)?;
        let log = self.maker.log_if_wanted(undo.pointer())?;
        match undo.saved_version().map(|saved| (saved.logged, saved.tid.block)) {
            Some((None, block)) => {
                let file = record.block(0)?.locator;
                *self.overwritten.entry((file, block / u64::BITS)).or_default() |=
                    1 << (block % u64::BITS)
            }
            saved => {
                let tuple = saved.and_then(|saved| saved.0).unwrap_or_default();
                self.writer.add(self.maker, record, &undo, tuple, log)
            }
        }
        Some(())
    }
}

impl RecordVisitor for WalPass<'_> {
    type Batch = (UndoParts, BlockSet);

    #[inline]
    fn visit(&mut self, record: &WalRecord) -> ControlFlow<()> {
        if may_write_undo(record) {
            self.add(record);
        }
        Self::until_full(self.writer.parts.0.len())
    }

    fn take(&mut self) -> Self::Batch {
        (mem::take(&mut self.writer.parts), mem::take(&mut self.overwritten))
    }
}

impl UndoMaker<'_> {
    /// The log of the write that has this [`LoggedUndo::pointer`], if the write is wanted.
    #[inline]
    fn log_if_wanted(&self, pointer: UndoPtr) -> Option<&LogOutline> {
        let (log, offset) = (self.outline.logs.get(&pointer.log())?, pointer.offset());
        let is_wanted = match self.wanted {
            WantedUndo::All => true,
            WantedUndo::Segment(name) => {
                name.log == pointer.log()
                    && name.start < offset + MAX_WRITE_LEN
                    && offset < name.start + SEGMENT_LEN + MAX_WRITE_LEN
            }
            WantedUndo::LastWrites => log.last.is_some_and(|(last, _)| last.pointer == pointer),
        };
        (is_wanted && log.has(offset)).then_some(log)
    }

    /// Makes the undo that needs no page. Returns the pages that the rest needs.
    fn read_wal(&self, sorter: &mut UndoSorter) -> io::Result<BlockSet> {
        let (wal, mut overwritten) = (self.pages.wal.with_own_journal(), BlockSet::default());
        let (coverage, pass) = (&mut WalCoverage::default(), || WalPass::new(self));
        let flow = wal.scan(self.lsns, coverage, &(), pass, |scanned| {
            let Scanned::Batch((parts, blocks)) = scanned else { return ControlFlow::Continue(()) };
            for (group, bits) in blocks {
                *overwritten.entry(group).or_default() |= bits;
            }
            sorter.add(&parts).map_or_else(ControlFlow::Break, ControlFlow::Continue)
        });
        flow.break_value().map_or(Ok(overwritten), Err)
    }

    /// Like [`Self::read_wal`], but reads only the last record of each log.
    fn fetch_last_writes(&self, sorter: &mut UndoSorter) -> io::Result<BlockSet> {
        let (mut fetcher, mut pass) = (RecordFetcher::new(self.pages.wal), WalPass::new(self));
        for (last, _) in self.outline.logs.values().filter_map(|log| log.last) {
            if let Ok(record) = fetcher.get_by_start(last.lsn) {
                pass.add(&record);
            }
        }
        sorter.add(&pass.writer.parts)?;
        Ok(pass.overwritten)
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
        let main = RecordData::of(record);
        let undo = LoggedUndo::of(record, main.as_ref().ok()?)?;
        let saved = undo
            .saved_version()
            .filter(|saved| saved.logged.is_none() && saved.tid.block == block)?;
        let (pointer, log) = (saved.urec_ptr, self.log_if_wanted(saved.urec_ptr)?);
        let tuple = page
            .map(Page::new)
            .and_then(|page| page.normal_item(page.line_pointer(saved.tid.lp)?, ITEM_RULES));
        match tuple {
            Some(tuple) => writer.add(self, record, &undo, tuple, log),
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
        log: &LogOutline,
    ) {
        let begins = log.transactions.binary_search(&undo.first_pointer(true).offset()).is_ok();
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
