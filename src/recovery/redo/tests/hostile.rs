//! Records and pages with a few wrong bytes. A record's CRC is checked before redo, so these stand
//! for records with a valid CRC.

use crate::{
    base::types::LsnRange,
    format::{
        decode::Silent,
        page::PageBytes,
        wal::record::{self, RecordLayout, WalRecord},
    },
    recovery::redo::{PageAddress, redo_alone},
};

/// Counts how redo ends. A panic fails the test.
pub struct HostileRedo {
    random: fastrand::Rng,
    pub applied: u32,
    pub refused: u32,
}

impl Default for HostileRedo {
    fn default() -> Self {
        Self { random: fastrand::Rng::with_seed(20), applied: 0, refused: 0 }
    }
}

impl HostileRedo {
    /// Redoes 60 damaged copies of `record` and `page`.
    pub fn try_copies(&mut self, record: &WalRecord, address: PageAddress, page: &PageBytes) {
        let (random, mut layout) = (&mut self.random, RecordLayout::default());
        // The data of the blocks and the main data are not at a fixed place after an image.
        let data = record.blocks().iter().filter_map(|block| record.block_data(block.id, Silent));
        let starts: Vec<_> = (data.chain([record.main_data()]))
            .filter_map(|r| record.bytes.element_offset(r.remaining().first()?))
            .chain([record::HEADER_LEN])
            .collect();
        for _ in 0..60 {
            let (mut bytes, mut hostile_page) = (record.bytes.to_vec(), *page);
            for _ in 0..random.usize(1..4) {
                // Counts and line pointers are near the start and the end of the data.
                let target = match random.u8(..4) {
                    0 => &mut hostile_page[..64],
                    1 => &mut hostile_page[..],
                    _ => &mut bytes[starts[random.usize(..starts.len())]..],
                };
                let near = random.usize(..target.len().min(80));
                let places =
                    [near, near / 4, target.len() - 1 - near / 4, random.usize(..target.len())];
                target[places[random.usize(..4)]] = [0, 1, 0xFF, random.u8(..)][random.usize(..4)];
            }
            let extent = LsnRange { start_lsn: record.start, end_lsn: record.end };
            let hostile = WalRecord::from_copy(&bytes, extent, &mut layout, record.dialect);
            match hostile.map(|hostile| redo_alone(&hostile, address, &mut hostile_page)) {
                Some(Ok(())) => self.applied += 1,
                Some(Err(_)) => self.refused += 1,
                None => {}
            }
        }
    }
}
