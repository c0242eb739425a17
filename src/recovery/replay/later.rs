//! What a running server does after the end of the replay.
//!
//! The server goes on writing pages while they are read, so a page on disk can be too new. The first
//! record that changed such a page after the end of the replay has an image of the page. That image
//! shows the same rows to the same transactions as the page that is wanted, unless the record removed
//! or froze rows for a transaction that had not yet committed.

use std::{convert::Infallible, io, ops::ControlFlow};

use foldhash::{HashMap, HashSet};

use crate::{
    base::{
        scratch::Scratch,
        types::{BlockNumber, Fork, Locator, Lsn, LsnRange, Oid, Xid},
    },
    format::{
        page::{BLOCK_SIZE, Page, PageBytes},
        wal::{
            data::{
                RecordData,
                transaction::Ending,
                undo::{RollbackFlags, XlZundoPage},
            },
            kind::{Heap2Op, RecordKind, StorageOp, TpdOp, XlogOp, ZUndoOp},
            record::{BlockRef, RecordLayout, WalRecord},
        },
    },
    recovery::redo::{PageAddress, PageUse, redo},
    wal::{Wal, WalCoverage},
};

const WAL_REMOVED: &str = "the server removed WAL that was still needed";
const NO_ROOM: &str = "a temporary file in $TMPDIR could not be written";

/// The first record that changed a page.
#[derive(Clone, Copy)]
struct FirstChange {
    lsns: LsnRange,
    /// The offset and the length of its copy. `None` if it needs the page's earlier contents.
    copy: Option<(u64, usize)>,
    initializes_page: bool,
}

/// The WAL after the end of the replay, as far as it has been read.
pub struct LaterChanges {
    wal: Wal,
    read_to: Lsn,
    /// Why some of this WAL could not be read or copied.
    pub failure: Option<&'static str>,
    first_changes: HashMap<(Locator, BlockNumber), FirstChange>,
    copies: Scratch,
    /// The fewest blocks that a truncation kept.
    truncations: HashMap<Locator, BlockNumber>,
    /// The zheap pages that lost their LSN and maybe the trace of an open transaction.
    wiped: HashSet<(Locator, BlockNumber)>,
    dropped_files: HashSet<Locator>,
    dropped_databases: HashSet<Oid>,
    /// The next xid at the end of the replay, and at its start.
    next_xids: Option<[Xid; 2]>,
    /// The first commit of a transaction that was open at the end of the replay.
    first_commit: Option<Lsn>,
    /// The same, of a transaction that was already open at the redo point.
    first_long_commit: Option<Lsn>,
}

/// The tables' pages whose LSN the record sets.
fn changed_pages<'a>(record: &WalRecord<'a>) -> impl Iterator<Item = &'a BlockRef> {
    let kind = record.record_type.kind;
    let is_of_table = matches!(
        kind,
        RecordKind::Heap(_) | RecordKind::Heap2(_) | RecordKind::Xlog(_) | RecordKind::Sequence(_)
    ) || record.record_type.rmgr.is_of_zheap();
    // Without checksums, setting PD_ALL_VISIBLE alone needs no image and leaves the LSN as it is.
    let only_sets_flag = move |block: &BlockRef| {
        (kind == RecordKind::Heap2(Heap2Op::Visible) || cleans_up(kind))
            && PageUse::of(block) == PageUse::Edits
            && block.data_length == 0
    };
    (record.blocks().iter()).filter(move |block| {
        is_of_table
            && block.fork == Fork::Main
            && !block.locator.is_undo()
            && !only_sets_flag(block)
    })
}

/// Whether records of this kind remove or freeze tuples.
fn cleans_up(kind: RecordKind) -> bool {
    use Heap2Op::{
        Clean, FreezePage, OldFreezePage, Prune, PruneOnAccess, PruneVacuumCleanup, PruneVacuumScan,
    };
    matches!(
        kind,
        RecordKind::Heap2(
            Clean
                | Prune
                | PruneOnAccess
                | PruneVacuumScan
                | PruneVacuumCleanup
                | FreezePage
                | OldFreezePage
        )
    )
}

impl LaterChanges {
    /// Reads nothing yet. `end` is the end of the replay. [`Self::page_after_first_change`] needs
    /// `next_xids`: the next xid at that end, and at the start of the replay.
    pub fn new(wal: Wal, end: Lsn, next_xids: Option<[Xid; 2]>) -> Self {
        Self {
            wal,
            next_xids,
            read_to: end,
            failure: None,
            first_changes: HashMap::default(),
            copies: Scratch::default(),
            truncations: HashMap::default(),
            wiped: HashSet::default(),
            dropped_files: HashSet::default(),
            dropped_databases: HashSet::default(),
            first_commit: None,
            first_long_commit: None,
        }
    }

    /// Reads what the server has added. The server logs a change before it makes the change on
    /// disk, so afterwards everything that was seen in the files is explained.
    pub fn catch_up(&mut self) {
        let mut wal = self.wal.with_own_journal();
        if self.failure.is_some() || wal.refresh_from(self.read_to).is_err() {
            return self.failure = self.failure.or(Some(WAL_REMOVED));
        }
        let range = LsnRange { start_lsn: self.read_to, end_lsn: wal.end_of_files() };
        let is_wanted = |record: &WalRecord| {
            changed_pages(record).next().is_some()
                || matches!(
                    record.record_type.kind,
                    RecordKind::Transaction(_)
                        | RecordKind::Storage(StorageOp::Truncate)
                        | RecordKind::Database(_)
                )
        };
        let mut coverage = WalCoverage::default();
        let ControlFlow::Continue(()) =
            wal.each_in_order::<Infallible>(range, &mut coverage, &(), is_wanted, |record| {
                self.failure = self.failure.or(self.add(record).err().map(|_| NO_ROOM));
                ControlFlow::Continue(())
            });
        coverage.report(&wal, range, true);
        self.failure = (self.failure.or(self.copies.finish().err().map(|_| NO_ROOM)))
            .or((!coverage.is_unbroken()).then_some(WAL_REMOVED));
        let end = coverage.extent.map_or(range.start_lsn, |extent| extent.end_lsn);
        self.read_to = coverage.hole.unwrap_or(end);
    }

    fn add(&mut self, record: &WalRecord) -> io::Result<()> {
        for block in changed_pages(record) {
            let key = (block.locator, block.block);
            if !self.first_changes.contains_key(&key) {
                let copy = match PageUse::of(block) {
                    PageUse::Replaces => {
                        Some((self.copies.append(record.bytes)?, record.bytes.len()))
                    }
                    _ => None,
                };
                let lsns = LsnRange { start_lsn: record.start, end_lsn: record.end };
                let change = FirstChange { lsns, copy, initializes_page: block.will_init };
                self.first_changes.insert(key, change);
            }
        }
        let wiped = match record.record_type.kind {
            RecordKind::Tpd(TpdOp::FreePage) if self.first_long_commit.is_some() => record.block(1),
            RecordKind::ZUndo(ZUndoOp::Page) => record.block(0).filter(|_| {
                XlZundoPage::read(&mut record.main_data())
                    .is_ok_and(|own| own.flags.contains(RollbackFlags::INIT_PAGE))
            }),
            _ => None,
        };
        self.wiped.extend(wiped.map(|block| (block.locator, block.block)));
        if let Some(ending) = Ending::of(record) {
            self.dropped_files.extend(ending.dropped);
            let commit = |nth: usize| {
                let began_before = ending.xid.precedes(self.next_xids?[nth]);
                (ending.is_commit && began_before).then_some(record.start)
            };
            (self.first_commit, self.first_long_commit) =
                (self.first_commit.or(commit(0)), self.first_long_commit.or(commit(1)));
        } else if record.blocks().is_empty() {
            match RecordData::of(record) {
                Ok(RecordData::StorageTruncate(truncate)) => {
                    let kept = self.truncations.entry(truncate.rlocator).or_insert(truncate.blkno);
                    *kept = truncate.blkno.min(*kept);
                }
                Ok(RecordData::DatabaseDrop(drop)) => self.dropped_databases.extend([drop.db_id]),
                _ => {}
            }
        }
        Ok(())
    }

    /// Calls `ask` with the first later record that changed a page, and the page after that record.
    /// `None` if the record does not have the whole page.
    pub fn with_first_change<T>(
        &mut self,
        address: PageAddress,
        ask: impl FnOnce(&WalRecord, &PageBytes) -> Option<T>,
    ) -> Option<T> {
        let key = (address.locator, address.block);
        if !self.first_changes.contains_key(&key) {
            self.catch_up();
        }
        let FirstChange { lsns, copy, initializes_page } = *self.first_changes.get(&key)?;
        // After a gap, an earlier change may have been missed.
        let (start, len) =
            copy.filter(|_| lsns.start_lsn < self.read_to && self.failure.is_none())?;
        let (bytes, mut layout) = (self.copies.read(start, len).ok()?, RecordLayout::default());
        let record = WalRecord::from_copy(&bytes, lsns, &mut layout, self.wal.writer.dialect)?;
        let mut page = [0; BLOCK_SIZE];
        // Redo cannot initialise a zheap page here. Such a page was empty, as a new page is.
        if !(initializes_page && record.record_type.rmgr.is_of_zheap()) {
            redo(&record, address, &mut page).ok()?;
        }
        ask(&record, &page)
    }

    /// The page after its first later change, if that shows the rows as they were before the change.
    /// `was_changed` says whether the replay changed the page.
    pub fn page_after_first_change(
        &mut self,
        address: PageAddress,
        was_changed: bool,
    ) -> Option<PageBytes> {
        let (start, kind, page) = self.with_first_change(address, |record, page| {
            Some((record.start, record.record_type.kind, *page))
        })?;
        // A transaction that began after the redo point is not on a page that the replay left alone.
        let commit = if was_changed { self.first_commit } else { self.first_long_commit };
        let is_unsafe = match kind {
            RecordKind::Xlog(XlogOp::Fpi) => Page::new(&page).line_pointer_count() > 0,
            kind => cleans_up(kind) && commit.is_some_and(|commit| commit < start),
        };
        (!is_unsafe).then_some(page)
    }

    /// Whether a transaction that was already open at the redo point committed before `lsn`.
    pub fn has_long_commit_before(&self, lsn: Lsn) -> bool {
        self.first_long_commit.is_some_and(|commit| commit < lsn)
    }

    /// Whether the file, or its database, was dropped.
    pub fn has_dropped(&self, file: Locator) -> bool {
        self.dropped_files.contains(&file) || self.dropped_databases.contains(&file.reldatabase)
    }

    /// Whether a drop or a truncation took the block away.
    pub fn has_removed(&self, file: Locator, block: BlockNumber) -> bool {
        self.has_dropped(file) || self.truncations.get(&file).is_some_and(|&kept| kept <= block)
    }

    /// The blocks that were cut off or wiped, and that may have had rows at the end of the replay.
    /// Only empty pages are cut off, so each of these was changed in between.
    pub fn emptied_blocks(&self, file: Locator) -> Vec<BlockNumber> {
        let kept = self.truncations.get(&file).copied();
        if kept.is_none() && self.wiped.is_empty() {
            return Vec::new();
        }
        let is_emptied =
            |block| kept.is_some_and(|kept| block >= kept) || self.wiped.contains(&(file, block));
        let had_rows = self.first_changes.iter().filter(|(_, change)| !change.initializes_page);
        let own = had_rows.filter(|((locator, block), _)| *locator == file && is_emptied(*block));
        own.map(|(&(_, block), _)| block).collect()
    }
}
