//! Finding single tuples at many moments.
//!
//! Only the records that write tuples are applied. On heap, a transaction's
//! old and new tuples all stay on their pages until it commits. So a reader that goes from commit to
//! commit never needs a page to go back, and applies each record once.

use std::{collections::BTreeMap, io, mem, ops::Range};

use foldhash::HashMap;

use super::{file::PastFile, scan::WalPast};
use crate::{
    base::{
        finding::Defect,
        scratch::SpillingLog,
        types::{BlockNumber, Fork, Locator, Lsn, LsnRange, OffsetNumber, Tid},
    },
    datadir::Checksums,
    format::{
        page::{BLOCK_SIZE, Page},
        wal::{
            data::RecordData,
            image::restore_image,
            record::{BlockRef, WalRecord},
        },
    },
    recovery::{
        loose_tuples::{LooseTuples, added_and_ended},
        redo::{PageAddress, zheap::undo_records::LoggedUndo},
        replay::{
            index::{PageEffect, PagedFile, RecordRef, read_ahead},
            reading::is_damaged,
        },
    },
    wal::RecordFetcher,
};

/// About what the tuples of one page take in memory.
const PAGE_MEMORY: u64 = 12 << 10;
/// A page that took this many records is saved when it must leave the memory.
const COSTLY_RECORDS: u32 = 16;

type PageKey = (Locator, BlockNumber);

/// How far the tuples of one page have been followed.
#[derive(Clone, Copy, Default)]
struct TupleProgress {
    /// The time in which the block was neither cut off nor removed.
    life: LsnRange,
    /// The records that start before this LSN have been applied.
    through: Lsn,
    records: u32,
}

#[derive(Default)]
struct FollowedPage {
    progress: TupleProgress,
    tuples: LooseTuples,
    /// Tuples from a later copy of the page, by the record that wrote them. That record may leave out
    /// what it shares with an old tuple that is lost.
    later: BTreeMap<(Lsn, OffsetNumber), Vec<u8>>,
}

/// Finds tuples, and keeps the pages that it used last.
pub struct TupleFinder<'a> {
    past: &'a WalPast,
    fetcher: RecordFetcher<'a>,
    /// The pages that were used lately, and those that were used before them.
    recent: HashMap<PageKey, FollowedPage>,
    older: HashMap<PageKey, FollowedPage>,
    max_recent: usize,
    saved: HashMap<PageKey, (TupleProgress, Range<u64>)>,
    saved_tuples: SpillingLog,
}

impl<'a> TupleFinder<'a> {
    /// A finder that keeps about `memory` bytes of pages.
    pub fn new(past: &'a WalPast, memory: u64) -> Self {
        let (recent, older, saved, saved_tuples) = Default::default();
        let (fetcher, max_recent) =
            (RecordFetcher::new(&past.wal), (memory / PAGE_MEMORY / 2).max(4) as usize);
        Self { past, fetcher, recent, older, max_recent, saved, saved_tuples }
    }

    /// The tuple that is at `tid` just after the record at `lsns.start_lsn`. It must stay there until
    /// `lsns.end_lsn`. `None` if neither the WAL nor the disk has it. Its header's xmax means nothing.
    pub fn find(
        &mut self,
        file: Locator,
        tid: Tid,
        lsns: LsnRange,
    ) -> Result<Option<&[u8]>, Defect> {
        let key = (file, tid.block);
        let is_ready = |page: &FollowedPage| {
            let TupleProgress { life, through, .. } = page.progress;
            life.start_lsn <= lsns.start_lsn && lsns.start_lsn < through && through <= lsns.end_lsn
        };
        if !self.recent.get(&key).is_some_and(is_ready) {
            self.follow(key, lsns).map_err(|error| Defect::from_io(&error))?;
        }
        Ok(self.recent[&key].tuples.get(tid.lp))
    }

    /// The known tuples of a block at the end of `lsns`, or else when the block was cut off within `lsns`.
    pub fn all_of(
        &mut self,
        file: Locator,
        block: BlockNumber,
        lsns: LsnRange,
    ) -> io::Result<impl Iterator<Item = (OffsetNumber, &[u8])>> {
        self.follow((file, block), lsns)?;
        Ok(self.recent[&(file, block)].tuples.iter())
    }

    fn follow(&mut self, key: PageKey, lsns: LsnRange) -> io::Result<()> {
        let is_usable = |page: &FollowedPage| {
            let TupleProgress { life, through, .. } = page.progress;
            (life.start_lsn..life.end_lsn).contains(&lsns.start_lsn) && through <= lsns.end_lsn
        };
        let known = self.take(key)?.filter(is_usable);
        let is_new = known.is_none();
        let mut page = known.unwrap_or_else(|| {
            let life = self.file(key, lsns.start_lsn).life_of(key.1);
            let progress = TupleProgress { life, through: life.start_lsn, records: 0 };
            FollowedPage { progress, ..FollowedPage::default() }
        });
        let end_lsn = lsns.end_lsn.min(page.progress.life.end_lsn);
        let mut refs = self.writes(key, LsnRange { start_lsn: page.progress.through, end_lsn })?;
        if is_new && !refs.first().is_some_and(|first| first.replaces_page()) {
            let base = self.load_base(key, lsns.start_lsn, end_lsn, &mut page)?;
            refs.retain(|one| one.start >= base);
        }
        self.each_record(key, &refs, &mut |record, block| {
            page.apply(record, block);
        })?;
        page.progress.through = end_lsn;
        if self.recent.len() == self.max_recent {
            self.make_room()?;
        }
        self.recent.insert(key, page);
        Ok(())
    }

    fn file(&self, (locator, _): PageKey, at: Lsn) -> PastFile<'a> {
        PastFile::new(self.past, locator, Fork::Main, at)
    }

    /// The records within `lsns` that write tuples to the page, from the last that has it whole.
    fn writes(&self, (file, block): PageKey, lsns: LsnRange) -> io::Result<Vec<RecordRef>> {
        let mut writes = Vec::new();
        self.past.index.visit_block(
            PagedFile::Fork(file, Fork::Main),
            block,
            lsns,
            &mut |refs| {
                for one in refs.iter().filter(|one| one.effect() != PageEffect::Edits) {
                    writes.truncate(if one.replaces_page() { 0 } else { usize::MAX });
                    writes.push(*one);
                }
            },
        )?;
        Ok(writes)
    }

    fn each_record(
        &mut self,
        (locator, block): PageKey,
        refs: &[RecordRef],
        visit: &mut dyn FnMut(&WalRecord, &BlockRef),
    ) -> io::Result<()> {
        let address = PageAddress { locator, fork: Fork::Main, block };
        for (nth, one) in refs.iter().enumerate() {
            let record = self.fetcher.get(one.start, one.len(), || read_ahead(&refs[nth..]))?;
            let own = record.blocks().iter().find(|own| PageAddress::of(own) == address);
            own.into_iter().for_each(|own| visit(&record, own));
        }
        Ok(())
    }

    /// Gives `page` the tuples that no record before `end_lsn` has, from the disk or from a later
    /// image. Returns the LSN from which records must be applied.
    fn load_base(
        &mut self,
        key: PageKey,
        at: Lsn,
        end_lsn: Lsn,
        page: &mut FollowedPage,
    ) -> io::Result<Lsn> {
        let (file, life) = (self.file(key, at), page.progress.life);
        if let Some(original) = file.original() {
            let lsns = LsnRange { start_lsn: original.at, end_lsn: Lsn(original.at.0 + 1) };
            self.follow((original.locator, key.1), lsns)?;
            page.tuples = self.recent[&(original.locator, key.1)].tuples.clone();
            return Ok(life.start_lsn);
        }
        let later_whole = file.plan(key.1..key.1 + 1)?[0].later_whole;
        let base = match (self.stored(&file, key.1, life, later_whole.is_some())?, later_whole) {
            (Some((lsn, tuples)), _) if lsn <= end_lsn => {
                page.tuples = tuples;
                return Ok(lsn);
            }
            (_, Some(whole)) => {
                let mut image = FollowedPage::default();
                self.each_record(key, &[whole], &mut |record, block| image.apply(record, block))?;
                Some((Lsn(whole.start.0 + 1), image.tuples))
            }
            (stored, None) => stored,
        };
        let Some((lsn, mut tuples)) = base else { return Ok(life.start_lsn) };
        let (mut refs, mut writers) = (Vec::new(), BTreeMap::new());
        let lsns = LsnRange { end_lsn: lsn, ..life };
        self.past.index.visit_block(
            PagedFile::Fork(key.0, Fork::Main),
            key.1,
            lsns,
            &mut |some| refs.extend(some.iter().filter(|one| one.effect() != PageEffect::Edits)),
        )?;
        let mut overwritten = Vec::new();
        self.each_record(key, &refs, &mut |record, block| {
            overwritten
                .extend(saved_tuple(record, block).filter(|(lp, _)| !writers.contains_key(lp)));
            writers
                .extend(added_and_ended(record, block).0.into_iter().map(|lp| (lp, record.start)))
        })?;
        for (lp, start) in writers {
            page.later.extend(tuples.get(lp).map(|tuple| ((start, lp), tuple.to_vec())));
            tuples.remove(lp);
        }
        overwritten.into_iter().for_each(|(lp, tuple)| tuples.insert(lp, &[&tuple]));
        page.tuples = tuples;
        Ok(life.start_lsn)
    }

    /// The tuples of the page on disk, and the LSN up to which they have the WAL's changes.
    fn stored(
        &self,
        file: &PastFile,
        block: BlockNumber,
        life: LsnRange,
        has_image: bool,
    ) -> io::Result<Option<(Lsn, LooseTuples)>> {
        let (trust, mut bytes) = (self.past.disk.trust, [[0; BLOCK_SIZE]]);
        // Without checksums, a page that a crash tore looks sound.
        let may_be_torn = has_image && !trust.is_shut_down() && trust.checksums() != Checksums::On;
        if may_be_torn
            || file.read_stored(block, &mut bytes)? == 0
            || is_damaged(&bytes[0], block, trust)
        {
            return Ok(None);
        }
        let (page, wal_end) = (Page::new(&bytes[0]), self.past.lsns.end_lsn);
        Ok(match page.header.pd_lsn {
            lsn if page.is_new() || lsn > life.end_lsn || Lsn(0) < lsn && lsn < life.start_lsn => {
                None
            }
            // A rollback that empties a zheap page clears its LSN.
            Lsn(0) if has_image && page.line_pointer_count() == 0 => None,
            lsn if lsn <= wal_end => Some((lsn, LooseTuples::of(&page))),
            _ => self.past.later.as_ref().and_then(|later| {
                let address = PageAddress { locator: file.locator, fork: Fork::Main, block };
                later.lock().expect("no holder panics").with_first_change(
                    address,
                    |record, image| {
                        let own =
                            record.blocks().iter().find(|own| PageAddress::of(own) == address)?;
                        let mut tuples = LooseTuples::of(&Page::new(image));
                        added_and_ended(record, own).0.into_iter().for_each(|lp| tuples.remove(lp));
                        saved_tuple(record, own)
                            .into_iter()
                            .for_each(|(lp, tuple)| tuples.insert(lp, &[&tuple]));
                        Some((Lsn(wal_end.0 + 1), tuples))
                    },
                )
            }),
        })
    }

    fn take(&mut self, key: PageKey) -> io::Result<Option<FollowedPage>> {
        if let Some(page) = self.recent.remove(&key).or_else(|| self.older.remove(&key)) {
            return Ok(Some(page));
        }
        let Some((progress, place)) = self.saved.remove(&key) else { return Ok(None) };
        let tuples = LooseTuples::from_bytes(&self.saved_tuples.read(place)?);
        Ok(Some(FollowedPage { progress, tuples, later: BTreeMap::new() }))
    }

    fn make_room(&mut self) -> io::Result<()> {
        mem::swap(&mut self.recent, &mut self.older);
        for (key, FollowedPage { progress, tuples, later }) in self.recent.drain() {
            if progress.records >= COSTLY_RECORDS && later.is_empty() {
                let place = self.saved_tuples.append(&tuples.to_bytes())?;
                self.saved.insert(key, (progress, place));
            }
        }
        Ok(())
    }
}

/// The old tuple that a zheap record has whole, if that tuple was on `block`.
fn saved_tuple(record: &WalRecord, block: &BlockRef) -> Option<(OffsetNumber, Vec<u8>)> {
    let main = RecordData::of(record).ok()?;
    let saved = LoggedUndo::of(record, &main)?
        .saved_version()
        .filter(|saved| saved.tid.block == block.block)?;
    Some((saved.tid.lp, saved.logged?.to_vec()))
}

impl FollowedPage {
    fn apply(&mut self, record: &WalRecord, block: &BlockRef) {
        self.progress.records = self.progress.records.saturating_add(1);
        if let Some(image) = restore_image(record, block) {
            // A damaged image leaves the page without tuples.
            self.tuples =
                image.map(|image| LooseTuples::of(&Page::new(&image))).unwrap_or_default();
            return self.later.clear();
        } else if block.will_init {
            self.tuples = LooseTuples::default();
        }
        self.tuples.apply(record, block);
        while let Some(next) = self.later.first_entry().filter(|next| next.key().0 <= record.start)
        {
            let ((_, lp), tuple) = next.remove_entry();
            self.tuples.insert(lp, &[&tuple]);
        }
    }
}
