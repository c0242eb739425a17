//! Deleted rows that only the WAL still has. One pass over it files each table's records by block in
//! `$TMPDIR`; the scan then replays a page at a time.

use std::{collections::HashMap, io, ops::ControlFlow, sync::Arc};

use super::SourceTable;
use crate::{
    access::{
        TableMethod,
        shared::rows::{Chunk, Deletions, Origin, RowCollector, Version},
    },
    base::{
        dialect::Dialect,
        finding::Defect,
        scratch::{MultiMap, Scratch},
        types::{BlockNumber, Fork, Lsn, LsnRange, OffsetNumber, Tid, Xid, XidStatus},
    },
    cluster::{Input, RowState, Selection, output_folder::unwritable},
    datadir::JobError,
    format::{
        decode::leaf_at,
        wal::{
            data::transaction::{Ending, end_time},
            record::{BlockRef, Layout, Record},
        },
    },
    recovery::{PageReplay, deleted_by},
    wal::{WalCoverage, WalRequest},
};

/// Before each record in the scratch file: its LSN and its length.
const PREFIX_LEN: usize = 12;

/// What holds for all the tables.
struct Shared {
    dialect: Dialect,
    /// Of each transaction that deleted from them, where the WAL has its end.
    outcomes: HashMap<Xid, Option<XidStatus>>,
    gap_ends: Vec<Lsn>,
    bytes: Scratch,
}

/// One table's records.
#[derive(Default)]
struct Records {
    /// Where each is in the shared bytes.
    by_block: MultiMap,
    block_count: BlockNumber,
}

pub(super) struct Logged {
    records: Records,
    shared: Arc<Shared>,
}

impl Records {
    fn add(&mut self, record: &Record, block: BlockNumber, bytes: &mut Scratch) -> io::Result<()> {
        let start = bytes.append(
            &[&record.start.0.to_le_bytes()[..], &record.header.xl_tot_len.to_le_bytes()].concat(),
        )?;
        bytes.append(record.bytes)?;
        self.block_count = self.block_count.max(block.saturating_add(1));
        self.by_block.insert(block, start)
    }
}

/// Gives the WAL that was covered.
pub(super) fn gather(
    leaves: &mut [&mut SourceTable],
    request: &WalRequest,
    selection: &Selection,
    input: &Input,
) -> Result<Option<LsnRange>, JobError> {
    let cluster = selection.cluster.as_ref().ok_or(JobError::NoInput)?;
    let wal = cluster.open_wal(input, request.clone())?;
    // From a file to its leaf, and whether it is the TOAST table's.
    let mut files = HashMap::new();
    for (nth, leaf) in leaves.iter().enumerate() {
        files.extend(leaf.relation.locator().map(|file| (file, (nth, false))));
        files.extend(
            leaf.schema
                .toast
                .as_ref()
                .and_then(|toast| toast.relation.locator())
                .map(|file| (file, (nth, true))),
        );
    }
    let owner = |block: &BlockRef| files.get(&block.locator).filter(|_| block.fork == Fork::Main);
    let is_wanted = |record: &Record| {
        end_time(record).is_some() || record.blocks().iter().any(|block| owner(block).is_some())
    };

    let mut records: Vec<Records> = leaves.iter().map(|_| Records::default()).collect();
    let (mut outcomes, mut coverage, mut bytes) =
        (HashMap::new(), WalCoverage::default(), Scratch::default());
    let mut file = |record: &Record| {
        if let Some(ending) = Ending::of(record) {
            let status = if ending.is_commit { XidStatus::Committed } else { XidStatus::Aborted };
            for xid in ending.xids() {
                outcomes.entry(xid).and_modify(|outcome| *outcome = Some(status));
            }
        }
        outcomes.extend(deleted_by(record).map(|_| (record.header.xl_xid, None)));
        record.blocks().iter().try_for_each(|block| match owner(block) {
            Some(&(nth, false)) => records[nth].add(record, block.block, &mut bytes),
            // Chunks never change, so no record of theirs depends on another.
            Some(&(nth, true)) => leaves[nth].schema.toast.iter_mut().try_for_each(|toast| {
                let mut page = PageReplay::default();
                page.apply(record, block);
                let layout = toast.layout;
                let mut chunks = page
                    .tuples
                    .values()
                    .filter_map(|bytes| Chunk::read(layout.columns(bytes).ok()?));
                chunks.try_for_each(|chunk| toast.spare.add(&chunk))
            }),
            None => Ok(()),
        })
    };
    input.progress.begin("Searching the WAL", wal.len_within(wal.extent()));
    let flow =
        wal.each_in_order(wal.extent(), &mut coverage, input.progress, is_wanted, |record| {
            file(record).map_or_else(ControlFlow::Break, ControlFlow::Continue)
        });
    let no_room = |cause| unwritable(&std::env::temp_dir(), &cause);
    flow.break_value().map_or(Ok(()), Err).map_err(no_room)?;
    bytes.finish().map_err(no_room)?;
    coverage.report(&wal, wal.extent(), true);

    let shared = Arc::new(Shared {
        dialect: wal.writer.dialect,
        outcomes,
        gap_ends: coverage.gap_ends,
        bytes,
    });
    for (leaf, mut records) in leaves.iter_mut().zip(records) {
        records.by_block.finish().map_err(no_room)?;
        leaf.schema.toast.iter_mut().try_for_each(|toast| toast.spare.finish()).map_err(no_room)?;
        leaf.logged = Some(Logged { records, shared: shared.clone() });
    }
    Ok(coverage.extent)
}

struct Deleted {
    lp: OffsetNumber,
    xmax: Xid,
    tuple: Option<Vec<u8>>,
}

impl Logged {
    pub fn block_count(&self) -> BlockNumber {
        self.records.block_count
    }

    /// Offers the rows that were deleted from the page at hand, other than `known`. Gives their number.
    pub fn recover(
        &self,
        method: &dyn TableMethod,
        known: &Deletions,
        out: &mut RowCollector,
    ) -> u64 {
        let block = out.block;
        let deleted = self.replay(method, out).unwrap_or_else(|error| {
            out.faults.report(block, None, Defect::from_io(&error));
            Vec::new()
        });
        let mut recovered = 0;
        let mut deleted = deleted.into_iter().peekable();
        while let Some(Deleted { lp, xmax, tuple }) = deleted.next() {
            // A row on the page whose deleter is unknown was the last at its place.
            let is_last = deleted.peek().is_none_or(|next| next.lp != lp);
            let status = self
                .shared
                .outcomes
                .get(&xmax)
                .copied()
                .flatten()
                .unwrap_or_else(|| out.statuses.status(xmax));
            if status != XidStatus::Committed
                || known.iter().any(|&(own, deleter)| {
                    own == lp && deleter.map_or(is_last, |deleter| deleter == xmax)
                })
            {
                continue;
            }

            let (ctid, xmin) =
                (Some(Tid { block, lp }), tuple.as_ref().and_then(|bytes| method.xmin_of(bytes)));
            let version = Version {
                ctid,
                state: RowState::Deleted,
                xmin,
                xmax: Some(xmax),
                is_frozen: false,
                origin: Origin::Wal,
            };
            match tuple {
                Some(bytes) => {
                    recovered += 1;
                    out.offer(version, || method.layout().columns(&bytes));
                }
                None => {
                    out.counts().unrecovered_deletes +=
                        u64::from(out.wanted.takes(&version, out.statuses))
                }
            }
        }
        recovered
    }

    /// In the order of their line pointers.
    fn replay(&self, method: &dyn TableMethod, out: &mut RowCollector) -> io::Result<Vec<Deleted>> {
        let (Shared { dialect, gap_ends, .. }, block) = (&*self.shared, out.block);
        let (mut page, mut layout, mut deleted, mut gaps_passed) =
            (PageReplay::default(), Layout::default(), Vec::<Deleted>::new(), 0);
        for start in self.records.by_block.get(block)? {
            let prefix = self.shared.bytes.read(start, PREFIX_LEN)?;
            let (lsn, len): (Lsn, u32) = (leaf_at(&prefix, 0), leaf_at(&prefix, 8));
            let bytes = self.shared.bytes.read(start + PREFIX_LEN as u64, len as usize)?;
            let extent = LsnRange { start_lsn: lsn, end_lsn: lsn };
            let record = Record::again(&bytes, extent, &mut layout, *dialect)
                .ok_or(io::ErrorKind::InvalidData)?;
            // In WAL that is lost, a line pointer may have passed to another row.
            let gaps = gap_ends.iter().filter(|&&end| end <= lsn).count();
            if std::mem::replace(&mut gaps_passed, gaps) != gaps {
                page.tuples.clear();
            }
            for reference in record.blocks().iter().filter(|reference| {
                (reference.block, reference.fork) == (block, Fork::Main)
                    && !reference.locator.is_undo()
            }) {
                // An image may show rows that were deleted before this WAL begins.
                for lp in
                    page.apply(&record, reference).into_iter().filter(|_| reference.image.is_some())
                {
                    let version = method.version_of(
                        &page.tuples[&lp],
                        Tid { block, lp },
                        Origin::Wal,
                        out.statuses,
                    );
                    if let Some(xmax) = version
                        .filter(|version| version.state == RowState::Deleted)
                        .and_then(|version| version.xmax)
                    {
                        add(
                            &mut deleted,
                            Deleted { lp, xmax, tuple: page.tuples.get(&lp).cloned() },
                        );
                    }
                }
            }
            if let Some((Tid { lp, .. }, logged)) =
                deleted_by(&record).filter(|(tid, _)| tid.block == block)
            {
                add(
                    &mut deleted,
                    Deleted {
                        lp,
                        xmax: record.header.xl_xid,
                        tuple: page.tuples.get(&lp).cloned().or(logged),
                    },
                );
            }
            deleted.retain(|row| {
                !page
                    .tuples
                    .get(&row.lp)
                    .is_some_and(|now| method.undoes_delete(&record, row.tuple.as_deref(), now))
            });
        }
        deleted.sort_by_key(|row| row.lp);
        Ok(deleted)
    }
}

fn add(deleted: &mut Vec<Deleted>, row: Deleted) {
    match deleted.iter_mut().find(|known| (known.lp, known.xmax) == (row.lp, row.xmax)) {
        Some(known) => known.tuple = row.tuple.or(known.tuple.take()),
        None => deleted.push(row),
    }
}
