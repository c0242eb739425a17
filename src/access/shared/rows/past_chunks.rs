//! The chunks of a TOAST table that the WAL has. A chunk never changes, so any record or image with
//! it will do.

use std::{
    io,
    sync::{Arc, OnceLock},
};

use super::{chunk::ToastChunk, tuple_layout::TupleLayout};
use crate::{
    base::{
        finding::Defect,
        scratch::MultiMap,
        types::{BlockNumber, Locator, Lsn, Oid},
    },
    format::wal::record::{BlockRef, WalRecord},
    recovery::{PageInWal, WalPast},
    wal::RecordFetcher,
};

/// Finds chunks in the records of one file. The first search reads all those records.
pub struct PastChunks {
    past: Arc<WalPast>,
    file: Locator,
    layout: TupleLayout,
    /// Maps a `chunk_id` to the LSN of each record that has some of its chunks.
    records: OnceLock<Result<MultiMap, Defect>>,
}

impl PastChunks {
    /// Reads nothing yet.
    pub fn new(past: Arc<WalPast>, file: Locator, layout: TupleLayout) -> Self {
        Self { past, file, layout, records: OnceLock::new() }
    }

    /// A fetcher for [`Self::visit`].
    pub fn fetcher(&self) -> RecordFetcher<'_> {
        RecordFetcher::new(&self.past.wal)
    }

    /// The records that have chunks of a value. After an OID wraparound, two values can have had one
    /// id. So the last records before `moment` come first, and then those after it.
    pub fn records_of(&self, id: Oid, moment: Lsn) -> Result<Vec<Lsn>, Defect> {
        let defect = |error| Defect::from_io(&error);
        let map = self.records.get_or_init(|| self.map_records().map_err(defect));
        let found = map.as_ref().map_err(Defect::clone)?.get(id.0).map_err(defect)?;
        let mut records: Vec<_> = found.into_iter().map(Lsn).collect();
        records.sort_unstable_by_key(|lsn| (*lsn >= moment, lsn.0.abs_diff(moment.0)));
        Ok(records)
    }

    /// Visits the chunks in the record at `start`.
    pub fn visit(
        &self,
        start: Lsn,
        fetcher: &mut RecordFetcher,
        mut visit: impl FnMut(ToastChunk),
    ) -> Result<(), Defect> {
        let record = fetcher.get_by_start(start)?;
        let own = record.blocks().iter().filter(|block| block.locator == self.file);
        own.for_each(|block| visit_chunks(&record, block, self.layout, &mut visit));
        Ok(())
    }

    fn map_records(&self) -> io::Result<MultiMap> {
        let (mut map, mut ids) = (MultiMap::default(), Vec::new());
        self.past.each_record_of(self.file, 0..BlockNumber::MAX, true, &mut |record, block| {
            visit_chunks(record, block, self.layout, &mut |chunk| ids.push(chunk.chunk_id));
            ids.dedup();
            ids.drain(..).try_for_each(|id| map.insert(id.0, record.start.0))
        })?;
        map.finish().map(|()| map)
    }
}

fn visit_chunks(
    record: &WalRecord,
    block: &BlockRef,
    layout: TupleLayout,
    visit: &mut dyn FnMut(ToastChunk),
) {
    let mut page = PageInWal::default();
    page.apply(record, block);
    let chunk = |(_, tuple)| ToastChunk::read(layout.columns(tuple).ok()?);
    page.tuples().filter_map(chunk).for_each(visit);
}
