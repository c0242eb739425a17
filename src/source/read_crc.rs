//! The CRC-32C of a file, computed from reads that have another purpose. A backup's files are then read
//! only once, for their pages and for its manifest.

use std::{collections::BTreeMap, ops::Range, sync::Mutex};

/// A shorter read starts no run. That bounds the number of runs, and leaves out random access.
const MIN_RUN_LEN: usize = 128 << 10;

/// The runs of a file that have been read. By its end, each has its start and its CRC.
#[derive(Default)]
pub struct ReadCrcs(Mutex<BTreeMap<u64, (u64, u32)>>);

impl ReadCrcs {
    /// Takes note of bytes that have been read.
    pub(super) fn add(&self, offset: u64, bytes: &[u8]) {
        let runs = || self.0.lock().expect("no holder panics");
        let before = runs().remove(&offset);
        if let Some((start, crc)) = before.or((bytes.len() >= MIN_RUN_LEN).then_some((offset, 0))) {
            let crc = crc32c::crc32c_append(crc, bytes);
            runs().insert(offset + bytes.len() as u64, (start, crc));
        }
    }

    /// Cuts the first `len` bytes into consecutive ranges. A range that has been read has its CRC.
    pub fn take(&self, len: u64) -> Vec<(Range<u64>, Option<u32>)> {
        let runs = std::mem::take(&mut *self.0.lock().expect("no holder panics"));
        let (mut ranges, mut done) = (Vec::new(), 0);
        for (end, (start, crc)) in runs {
            if done <= start && end <= len {
                ranges.extend([(done..start, None), (start..end, Some(crc))]);
                done = end;
            }
        }
        ranges.push((done..len, None));
        ranges
    }
}

#[test]
fn reads_in_any_order_give_the_crc_of_the_whole() {
    let random = &mut fastrand::Rng::with_seed(1);
    let file: Vec<_> = std::iter::repeat_with(|| random.u8(..)).take(16 * MIN_RUN_LEN).collect();
    for _ in 0..20 {
        let crcs = ReadCrcs::default();
        for _ in 0..random.usize(1..12) {
            let start = MIN_RUN_LEN * random.usize(..15);
            crcs.add(start as u64, &file[start..][..MIN_RUN_LEN * random.usize(1..3)]);
        }
        let ranges = crcs.take(file.len() as u64);
        assert!(ranges.iter().any(|(_, crc)| crc.is_some()));
        let whole = ranges.into_iter().fold(0, |before, (range, crc)| {
            let bytes = &file[range.start as usize..range.end as usize];
            crc32c::crc32c_combine(before, crc.unwrap_or(crc32c::crc32c(bytes)), bytes.len())
        });
        assert_eq!(whole, crc32c::crc32c(&file));
    }
}
