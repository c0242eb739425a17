//! The pass over the WAL for `--from-wal`. It copies each table's records, and the chunks of its
//! TOAST table, to scratch files in `$TMPDIR`.

use std::{collections::HashMap, ops::ControlFlow, sync::Arc};

use super::{
    export::SourceTable,
    wal_deletes::{SharedWal, TableRecords, WalDeletes},
};
use crate::{
    access::shared::rows::ToastChunk,
    base::{
        scratch::Scratch,
        types::{Fork, LsnRange, XidStatus},
    },
    cluster::{Input, Selection, output_folder::unwritable},
    datadir::JobError,
    format::wal::{
        data::transaction::{Ending, end_time},
        record::{BlockRef, WalRecord},
    },
    recovery::{PageInWal, deleted_by},
    wal::{WalCoverage, WalRequest},
};

/// Reads the WAL once, and gives each of `sources` its records and TOAST chunks. Returns the range
/// that was read, or `None` if the WAL has no records.
pub(super) fn search_wal(
    sources: &mut [&mut SourceTable],
    request: &WalRequest,
    selection: &Selection,
    input: &Input,
) -> Result<Option<LsnRange>, JobError> {
    let cluster = selection.cluster.as_ref().ok_or(JobError::NoInput)?;
    let wal = cluster.open_wal(input, request.clone())?;
    // Maps a file to the index of its table in `sources`, and whether it is the TOAST table's file.
    let mut files = HashMap::new();
    for (nth, source) in sources.iter().enumerate() {
        files.extend(source.relation.locator().map(|file| (file, (nth, false))));
        files.extend(
            source
                .schema
                .toast
                .as_ref()
                .and_then(|toast| toast.relation.locator())
                .map(|file| (file, (nth, true))),
        );
    }
    let owner = |block: &BlockRef| files.get(&block.locator).filter(|_| block.fork == Fork::Main);
    let is_wanted = |record: &WalRecord| {
        end_time(record).is_some() || record.blocks().iter().any(|block| owner(block).is_some())
    };

    let mut records: Vec<TableRecords> = sources.iter().map(|_| TableRecords::default()).collect();
    let (mut outcomes, mut coverage, mut bytes) =
        (HashMap::new(), WalCoverage::default(), Scratch::default());
    let mut store = |record: &WalRecord| {
        if let Some(ending) = Ending::of(record) {
            let status = if ending.is_commit { XidStatus::Committed } else { XidStatus::Aborted };
            for xid in ending.xids() {
                outcomes.entry(xid).and_modify(|outcome| *outcome = Some(status));
            }
        }
        let is_delete = deleted_by(record).is_some();
        outcomes.extend(is_delete.then_some((record.header.xl_xid, None)));
        record.blocks().iter().try_for_each(|block| match owner(block) {
            Some(&(nth, false)) => {
                records[nth].has_delete |= is_delete;
                records[nth].add(record, block.block, &mut bytes)
            }
            // Chunks are never updated, so each of their records can be replayed by itself.
            Some(&(nth, true)) => {
                sources[nth].schema.toast_mut().into_iter().try_for_each(|toast| {
                    let mut page = PageInWal::default();
                    page.apply(record, block);
                    let layout = toast.layout;
                    let mut chunks = page
                        .tuples()
                        .filter_map(|(_, bytes)| ToastChunk::read(layout.columns(bytes).ok()?));
                    chunks.try_for_each(|chunk| toast.wal_chunks.add(&chunk))
                })
            }
            None => Ok(()),
        })
    };
    input.progress.begin("Searching the WAL", wal.len_within(wal.extent()));
    let flow =
        wal.each_in_order(wal.extent(), &mut coverage, input.progress, is_wanted, |record| {
            store(record).map_or_else(ControlFlow::Break, ControlFlow::Continue)
        });
    let no_room = |cause| unwritable(&std::env::temp_dir(), &cause);
    flow.break_value().map_or(Ok(()), Err).map_err(no_room)?;
    bytes.finish().map_err(no_room)?;
    coverage.report(&wal, wal.extent(), true);

    let shared = Arc::new(SharedWal {
        dialect: wal.writer.dialect,
        outcomes,
        gap_ends: coverage.gap_ends,
        bytes,
    });
    for (source, mut records) in sources.iter_mut().zip(records) {
        records.by_block.finish().map_err(no_room)?;
        source
            .schema
            .toast_mut()
            .into_iter()
            .try_for_each(|toast| toast.wal_chunks.finish())
            .map_err(no_room)?;
        source.wal_deletes = Some(WalDeletes { records, shared: shared.clone() });
    }
    Ok(coverage.extent)
}
