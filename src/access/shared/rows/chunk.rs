//! The rows of a TOAST table.

use crate::{
    base::types::Oid,
    datum::{Columns, Varlena},
};

/// `TOAST_MAX_CHUNK_SIZE`: the length of every chunk of a value except the last.
pub const CHUNK_LEN: usize = 1996;

/// One row of a TOAST table.
pub struct ToastChunk<'a> {
    pub chunk_id: Oid,
    pub chunk_seq: u32,
    pub chunk_data: &'a [u8],
}

impl<'a> ToastChunk<'a> {
    /// `None` if the columns are not exactly those of a TOAST table's row.
    pub fn read(mut columns: Columns<'a>) -> Option<Self> {
        let (chunk_id, chunk_seq) =
            (columns.fixed("chunk_id").ok()?, columns.fixed("chunk_seq").ok()?);
        match columns.varlena("chunk_data", 4).ok()?? {
            Varlena::Plain(chunk_data) if columns.remaining().is_empty() => {
                Some(Self { chunk_id, chunk_seq, chunk_data })
            }
            _ => None,
        }
    }
}
