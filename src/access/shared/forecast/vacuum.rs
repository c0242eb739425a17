//! Plain VACUUM under any horizon: which dead rows it removes, and where it cuts the file.

use crate::{
    access::shared::space::DeadTuple,
    base::types::{BlockNumber, Xid},
};

/// The dead rows that the same holders keep.
#[derive(Clone, Copy, Debug, Default)]
pub struct Layer {
    pub rows: u64,
    pub len: u64,
    pub aligned_len: u64,
    /// One past the last block with any.
    pub end: BlockNumber,
}

impl Layer {
    fn with(self, other: &Self) -> Self {
        Self {
            rows: self.rows + other.rows,
            len: self.len + other.len,
            aligned_len: self.aligned_len + other.aligned_len,
            end: self.end.max(other.end),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct DeadRows {
    /// By the number of holders' xids that do not follow their `xmax`.
    layers: Vec<Layer>,
    pub oldest_xmax: Option<Xid>,
    /// The pages with a dead row or a dead line pointer, and one past the last of them.
    pub pages: u64,
    pub end: BlockNumber,
}

fn depth(marks: &[Xid], xid: Xid) -> usize {
    marks.partition_point(|&mark| !xid.precedes(mark))
}

impl DeadRows {
    /// Those of one page, whose tuples start at multiples of `alignment`.
    #[inline(always)]
    pub fn add(&mut self, rows: &[DeadTuple], alignment: usize, block: BlockNumber, marks: &[Xid]) {
        for rows in rows.chunk_by(|row, next| row.xmax == next.xmax) {
            let (xmax, slack) = (rows[0].xmax, alignment as u64 - 1);
            let mut layer = Layer { end: block + 1, ..Layer::default() };
            for len in rows.iter().map(|row| u64::from(row.len)) {
                layer.rows += u64::from(len > 0);
                layer.len += len;
                layer.aligned_len += (len + slack) & !slack;
            }
            if let Some(xmax) = xmax.filter(|_| layer.rows > 0) {
                self.oldest_xmax = Some(self.oldest_xmax.map_or(xmax, |oldest| oldest.older(xmax)));
            }
            self.add_layer(xmax.map_or(0, |xmax| depth(marks, xmax)), &layer);
        }
    }

    #[inline(always)]
    fn add_layer(&mut self, depth: usize, layer: &Layer) {
        if self.layers.len() <= depth {
            self.layers.resize(depth + 1, Layer::default());
        }
        self.layers[depth] = self.layers[depth].with(layer);
    }

    pub fn append(&mut self, later: &Self) {
        later.layers.iter().enumerate().for_each(|(depth, layer)| self.add_layer(depth, layer));
        self.oldest_xmax = self.oldest_xmax.into_iter().chain(later.oldest_xmax).reduce(Xid::older);
        (self.pages, self.end) = (self.pages + later.pages, self.end.max(later.end));
    }

    pub fn all(&self) -> Layer {
        self.layers.iter().fold(Layer::default(), Layer::with)
    }

    /// `horizon` must be one of `marks`.
    pub fn pinned_by(&self, horizon: Option<Xid>, marks: &[Xid]) -> Layer {
        let first = horizon.map_or(usize::MAX, |horizon| depth(marks, horizon));
        self.layers.iter().skip(first).fold(Layer::default(), Layer::with)
    }
}

/// VACUUM passes over this many all-visible pages in a row without reading them.
const SKIPPED_RUN: u32 = 32;

/// A shorter tail is not worth the lock, unless it is a sixteenth of the table.
const LEAST_TAIL: u32 = 1000;

/// The blocks that are left of `blocks`, when those from `kept` on are empty.
pub fn truncated(
    blocks: BlockNumber,
    kept: BlockNumber,
    mut is_all_visible: impl FnMut(BlockNumber) -> bool,
) -> BlockNumber {
    // It decides by the last rows that it read, which are further back if it skipped the very last.
    let before = (0..kept)
        .rev()
        .take(LEAST_TAIL as usize)
        .take_while(|&block| is_all_visible(block))
        .count() as u32;
    let after = (kept..blocks)
        .take(SKIPPED_RUN as usize)
        .take_while(|&block| is_all_visible(block))
        .count() as u32;
    let tail = blocks - if before + after >= SKIPPED_RUN { kept - before } else { kept };
    if tail >= LEAST_TAIL || tail >= blocks / 16 { kept } else { blocks }
}
