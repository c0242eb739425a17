//! Records which chunks a TOAST table has, without their data, so that TOAST pointers can be
//! checked.

use super::fork_result::ForkCheckResult;
use crate::{
    access::shared::rows::{CHUNK_LEN, ToastChunk},
    base::{
        finding::{Defect, defect},
        scratch::MultiMap,
        types::{Count, Oid},
    },
    cluster::{ForkFiles, Relation},
    datum::ToastPointer,
};

/// A table's TOAST table, if it has one.
#[derive(Clone, Copy)]
pub enum CheckedToast<'a> {
    Absent,
    /// The TOAST table, with its chunks if they were read.
    Present(&'a Relation, Option<&'a ToastChunks>),
}

/// Consecutive chunks of one value. All but the last have the full chunk size.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ChunkRun {
    first: u32,
    count: u16,
    last_len: u16,
}

impl ChunkRun {
    fn end(self) -> u64 {
        u64::from(self.first) + u64::from(self.count)
    }

    fn packed(self) -> u64 {
        u64::from(self.first) << 32 | u64::from(self.count) << 16 | u64::from(self.last_len)
    }

    fn unpacked(word: u64) -> Self {
        Self { first: (word >> 32) as u32, count: (word >> 16) as u16, last_len: word as u16 }
    }
}

/// The chunks in one thread's run of blocks. A run of blocks has too few chunks to overflow the
/// `u16` in a [`ChunkRun`].
#[derive(Default)]
pub struct ChunkRuns(Vec<(Oid, ChunkRun)>);

impl ChunkRuns {
    /// Records a chunk. It extends the last run if it is the next chunk of the same value.
    pub fn add(&mut self, chunk: &ToastChunk) {
        let last_len = chunk.chunk_data.len() as u16;
        match self.0.last_mut() {
            Some((id, run))
                if *id == chunk.chunk_id
                    && run.end() == u64::from(chunk.chunk_seq)
                    && usize::from(run.last_len) == CHUNK_LEN =>
            {
                *run = ChunkRun { count: run.count + 1, last_len, ..*run };
            }
            _ => self
                .0
                .push((chunk.chunk_id, ChunkRun { first: chunk.chunk_seq, count: 1, last_len })),
        }
    }
}

/// The chunks of a TOAST table, while the table is being scanned.
#[derive(Default)]
pub struct ToastChunksBuilder {
    runs: MultiMap,
    /// Whether a temporary file could not be written.
    has_failed: bool,
}

impl ToastChunksBuilder {
    /// Adds the chunks that one thread found.
    pub fn extend(&mut self, runs: ChunkRuns) {
        let inserted =
            runs.0.into_iter().try_for_each(|(id, run)| self.runs.insert(id.0, run.packed()));
        self.has_failed |= inserted.is_err();
    }

    /// Ends the scan of the TOAST table in `fork`, which gave `result`. `None` if a temporary file
    /// could not be written.
    pub fn finish(mut self, fork: &ForkFiles, result: &ForkCheckResult) -> Option<ToastChunks> {
        self.runs.finish().ok().filter(|()| !self.has_failed)?;
        Some(ToastChunks {
            runs: self.runs,
            table: fork.relation.label(),
            is_damaged: !result.findings.is_empty() || fork.missing_blocks > 0,
            has_skipped_pages: result.skipped > 0,
            has_recent_pages: result.recent > 0,
        })
    }
}

/// All the chunks of a TOAST table, by the OID of their value.
pub struct ToastChunks {
    runs: MultiMap,
    /// The TOAST table's name, for messages.
    table: String,
    /// Whether the TOAST table has findings or missing blocks, which explain any missing chunk.
    pub is_damaged: bool,
    pub has_skipped_pages: bool,
    pub has_recent_pages: bool,
}

impl ToastChunks {
    /// Fails unless the value that `pointer` names has each of its chunks once, with the right
    /// length.
    pub fn verify(&self, pointer: ToastPointer) -> Result<(), Defect> {
        let (table, id, len) = (&self.table, pointer.va_valueid, pointer.stored_len());
        let mut runs = self.runs.get(id.0).map_err(|error| {
            defect!(ReadFailed, "a temporary file in $TMPDIR could not be read: {error}")
        })?;
        runs.sort_unstable();
        let count = len.div_ceil(CHUNK_LEN) as u64;
        let missing = |seq| {
            defect!(
                ToastChunkMissing,
                "chunk {seq} of TOAST value {id} is missing from {table}; the value needs {}",
                Count(count, "chunk")
            )
        };
        let mut next = 0;
        for run in runs.into_iter().map(ChunkRun::unpacked) {
            let (last, last_len) = (run.end() - 1, usize::from(run.last_len));
            let expected_len = len.saturating_sub(last as usize * CHUNK_LEN).min(CHUNK_LEN);
            let problem = if last >= count {
                format!(
                    "a chunk with number {last}, but its {len} bytes need only {}",
                    Count(count, "chunk")
                )
            } else if u64::from(run.first) > next {
                return Err(missing(next));
            } else if u64::from(run.first) < next {
                format!("chunk {} twice", run.first)
            } else if last_len != expected_len {
                format!(
                    "{last_len} bytes in chunk {last}, but that chunk must have {expected_len} bytes"
                )
            } else {
                next = run.end();
                continue;
            };
            return Err(defect!(ToastChunkInvalid, "TOAST value {id} in {table} has {problem}"));
        }
        if next < count { Err(missing(next)) } else { Ok(()) }
    }
}
