//! Counting records and their bytes.

use crate::{base::types::counters, format::wal::record::WalRecord};

counters! {
    /// A number of records, and their sizes in bytes.
    WalAmount {
        count: u64,
        /// The bytes of the records, without their full-page images.
        record_size: u64,
        fpi_size: u64,
        fpi_count: u64,
    }
}

impl WalAmount {
    /// The amount of one record.
    #[inline]
    pub(super) fn of(record: &WalRecord) -> Self {
        let fpi_size = record.layout.image_len as u64;
        let images = || record.blocks().iter().filter(|block| block.image.is_some());
        let fpi_count = if fpi_size == 0 { 0 } else { images().count() as u64 };
        Self { count: 1, record_size: record.bytes.len() as u64 - fpi_size, fpi_size, fpi_count }
    }

    /// The bytes of the records together with their images.
    pub fn combined_size(self) -> u64 {
        self.record_size + self.fpi_size
    }
}
