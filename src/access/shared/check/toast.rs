//! Which chunks a TOAST table has, without their bytes.

use super::inquiry::Outcome;
use crate::{
    access::shared::rows::{CHUNK_LEN, Chunk},
    base::{
        finding::{Defect, defect},
        scratch::MultiMap,
        types::Oid,
    },
    cluster::{ForkFiles, Relation},
    datum::ToastPointer,
};

/// Where a table's large values are.
#[derive(Clone, Copy)]
pub enum Toasted<'a> {
    Nowhere,
    /// With its chunks, if they were read.
    In(&'a Relation, Option<&'a Chunks>),
}

/// Consecutive chunks of one value, all full but the last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Run {
    first: u32,
    count: u16,
    last_len: u16,
}

impl Run {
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

/// Those of one thread's blocks, which hold fewer chunks than a `u16` counts of any one value.
#[derive(Default)]
pub struct ChunkRuns(Vec<(Oid, Run)>);

impl ChunkRuns {
    pub fn add(&mut self, chunk: &Chunk) {
        let last_len = chunk.chunk_data.len() as u16;
        match self.0.last_mut() {
            Some((id, run))
                if *id == chunk.chunk_id
                    && run.end() == u64::from(chunk.chunk_seq)
                    && usize::from(run.last_len) == CHUNK_LEN =>
            {
                *run = Run { count: run.count + 1, last_len, ..*run };
            }
            _ => self.0.push((chunk.chunk_id, Run { first: chunk.chunk_seq, count: 1, last_len })),
        }
    }
}

#[derive(Default)]
pub struct ChunkIndex {
    runs: MultiMap,
    has_failed: bool,
}

impl ChunkIndex {
    pub fn extend(&mut self, runs: ChunkRuns) {
        let inserted =
            runs.0.into_iter().try_for_each(|(id, run)| self.runs.insert(id.0, run.packed()));
        self.has_failed |= inserted.is_err();
    }

    /// `None` if a temporary file failed.
    pub fn finish(mut self, fork: &ForkFiles, outcome: &Outcome) -> Option<Chunks> {
        self.runs.finish().ok().filter(|()| !self.has_failed)?;
        Some(Chunks {
            runs: self.runs,
            table: fork.relation.label(),
            is_damaged: !outcome.findings.is_empty() || fork.missing_blocks > 0,
            has_skipped_pages: outcome.skipped > 0,
            has_recent_pages: outcome.recent > 0,
        })
    }
}

pub struct Chunks {
    runs: MultiMap,
    table: String,
    pub is_damaged: bool,
    pub has_skipped_pages: bool,
    pub has_recent_pages: bool,
}

impl Chunks {
    pub fn verify(&self, pointer: ToastPointer) -> Result<(), Defect> {
        let (table, id, len) = (&self.table, pointer.va_valueid, pointer.stored_len());
        let mut runs = self
            .runs
            .get(id.0)
            .map_err(|error| defect!(ReadFailed, "a file in $TMPDIR failed: {error}"))?;
        runs.sort_unstable();
        let count = len.div_ceil(CHUNK_LEN) as u64;
        let missing = |seq| {
            defect!(ToastChunkMissing, "{table} lacks chunk {seq} of the {count} of value {id}")
        };
        let mut next = 0;
        for run in runs.into_iter().map(Run::unpacked) {
            let (last, last_len) = (run.end() - 1, usize::from(run.last_len));
            let expected_len = len.saturating_sub(last as usize * CHUNK_LEN).min(CHUNK_LEN);
            let problem = if last >= count {
                format!("a chunk {last}, and its {len} bytes need only {count}")
            } else if u64::from(run.first) > next {
                return Err(missing(next));
            } else if u64::from(run.first) < next {
                format!("chunk {} twice", run.first)
            } else if last_len != expected_len {
                format!("{last_len} bytes in chunk {last}, which must have {expected_len}")
            } else {
                next = run.end();
                continue;
            };
            return Err(defect!(ToastChunkInvalid, "value {id} of {table} has {problem}"));
        }
        if next < count { Err(missing(next)) } else { Ok(()) }
    }
}
