//! Writing a large `bytea` value in hex.

use crate::base::pipeline::OutputSink;

/// How many bytes are converted at a time.
const PART_LEN: usize = 1 << 15;

/// Writes two hex digits for each byte. They are sent on in parts, and never held in memory whole.
pub fn write_hex<I: Default + Send + 'static>(bytes: &[u8], sink: &mut OutputSink<I>) {
    for part in bytes.chunks(PART_LEN) {
        sink.bytes().extend_from_slice(const_hex::encode(part).as_bytes());
        sink.flush_if_full();
    }
}
