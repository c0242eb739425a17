//! The chunks in the blocks of a TOAST table that were read last. Neighbouring rows mostly have their values in
//! neighbouring blocks, so one read serves many values.

use std::ops::Range;

use super::chunk::ToastChunk;
use crate::base::types::{BlockNumber, Oid};

/// Receives each chunk of some blocks, in the order of the blocks.
type ChunkVisitor<'a> = &'a mut dyn FnMut(BlockNumber, ToastChunk);

struct KeptChunk {
    block: BlockNumber,
    chunk_id: Oid,
    chunk_seq: u32,
    /// Where its bytes are in the window's data.
    place: Range<usize>,
}

/// One thread's copy of the chunks in some consecutive blocks.
#[derive(Default)]
pub struct ChunkWindow {
    blocks: Range<BlockNumber>,
    chunks: Vec<KeptChunk>,
    data: Vec<u8>,
}

impl ChunkWindow {
    /// The most blocks that it holds.
    pub const BLOCKS: u32 = 32;

    /// Calls `read` unless it holds the `wanted` blocks. It reads ahead for as long as the requests move forward.
    pub fn cover(
        &mut self,
        wanted: &Range<BlockNumber>,
        read: impl FnOnce(Range<BlockNumber>, ChunkVisitor),
    ) {
        if self.blocks.start <= wanted.start && wanted.end <= self.blocks.end {
            return;
        }
        let is_next = (self.blocks.start..=self.blocks.end).contains(&wanted.start);
        let ahead = if is_next { (2 * self.blocks.len() as u32).min(Self::BLOCKS) } else { 0 };
        self.blocks = wanted.start..wanted.end.max(wanted.start.saturating_add(ahead));
        self.chunks.clear();
        self.data.clear();
        read(self.blocks.clone(), &mut |block, ToastChunk { chunk_id, chunk_seq, chunk_data }| {
            let place = self.data.len()..self.data.len() + chunk_data.len();
            self.data.extend_from_slice(chunk_data);
            self.chunks.push(KeptChunk { block, chunk_id, chunk_seq, place });
        });
    }

    /// Visits the number and the bytes of each chunk that the value `id` has in `blocks`.
    pub fn visit(&self, id: Oid, blocks: &Range<BlockNumber>, mut visit: impl FnMut(u32, &[u8])) {
        let first = self.chunks.partition_point(|chunk| chunk.block < blocks.start);
        let within = self.chunks[first..].iter().take_while(|chunk| chunk.block < blocks.end);
        within
            .filter(|chunk| chunk.chunk_id == id)
            .for_each(|chunk| visit(chunk.chunk_seq, &self.data[chunk.place.clone()]));
    }
}
