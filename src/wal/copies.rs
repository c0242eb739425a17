//! Copies of records, for use after a scan has moved on.

use std::ops::ControlFlow;

use crate::{
    base::{dialect::Dialect, types::LsnRange},
    format::{
        decode::leaf_at,
        wal::record::{RecordLayout, WalRecord},
    },
};

/// The start and the end LSN that precede each record.
const EXTENT_LEN: usize = 16;

/// Whole records, one after another. The bytes can be stored, and be wrapped again.
#[derive(Default)]
pub struct RecordCopies(pub Vec<u8>);

impl RecordCopies {
    /// Appends a copy of `record`.
    #[inline]
    pub fn push(&mut self, record: &WalRecord) {
        self.0.extend([record.start.0, record.end.0].map(u64::to_le_bytes).as_flattened());
        self.0.extend(record.bytes);
    }

    /// Passes the records to `visit` in order, until it returns `Break`.
    pub fn each<E>(
        &self,
        dialect: Dialect,
        mut visit: impl FnMut(&WalRecord) -> ControlFlow<E>,
    ) -> ControlFlow<E> {
        let (mut layout, mut rest) = (RecordLayout::default(), self.0.as_slice());
        while let Some((extent, bytes)) = rest.split_at_checked(EXTENT_LEN) {
            let extent = LsnRange { start_lsn: leaf_at(extent, 0), end_lsn: leaf_at(extent, 8) };
            let record = WalRecord::from_copy(bytes, extent, &mut layout, dialect)
                .expect("it was read before");
            rest = &bytes[record.bytes.len()..];
            visit(&record)?;
        }
        ControlFlow::Continue(())
    }
}
