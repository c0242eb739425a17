//! What grows with a job, kept in nameless files in `$TMPDIR` so that memory does not.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    os::unix::fs::FileExt,
};

/// Bytes that are appended, and read back once all are there.
#[derive(Default)]
pub struct Scratch {
    file: Option<BufWriter<File>>,
    len: u64,
}

impl Scratch {
    /// Gives where they start.
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<u64> {
        let file = match &mut self.file {
            Some(file) => file,
            absent => absent.insert(BufWriter::with_capacity(1 << 16, tempfile::tempfile()?)),
        };
        file.write_all(bytes)?;
        self.len += bytes.len() as u64;
        Ok(self.len - bytes.len() as u64)
    }

    pub fn finish(&mut self) -> io::Result<()> {
        self.file.iter_mut().try_for_each(Write::flush)
    }

    pub fn read(&self, start: u64, len: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; len];
        self.file
            .as_ref()
            .ok_or(io::ErrorKind::UnexpectedEof)?
            .get_ref()
            .read_exact_at(&mut bytes, start)?;
        Ok(bytes)
    }
}

/// A key and a value, big-endian so that the bytes sort as the numbers do.
type Entry = [u8; 12];

/// 12 MB.
const ENTRIES_IN_MEMORY: usize = 1 << 20;

/// Of a run on disk, the first key of each group of this many stays in memory.
const GROUP_ENTRIES: usize = 256;

fn key_of(entry: &Entry) -> u32 {
    u32::from_be_bytes(*entry.first_chunk().expect("an entry starts with one"))
}

/// Sorted entries on disk.
struct Run {
    start: u64,
    first_keys: Vec<u32>,
    last_key: u32,
}

/// From a number to any number of others.
#[derive(Default)]
pub struct MultiMap {
    latest: Vec<Entry>,
    runs: Vec<Run>,
    scratch: Scratch,
}

impl MultiMap {
    pub fn insert(&mut self, key: u32, value: u64) -> io::Result<()> {
        let entry = (u128::from(key) << 64 | u128::from(value)).to_be_bytes();
        self.latest.push(*entry.last_chunk().expect("it is longer"));
        if self.latest.len() == ENTRIES_IN_MEMORY {
            self.latest.sort_unstable();
            self.runs.push(Run {
                start: self.scratch.append(self.latest.as_flattened())?,
                first_keys: self.latest.iter().step_by(GROUP_ENTRIES).map(key_of).collect(),
                last_key: key_of(&self.latest[ENTRIES_IN_MEMORY - 1]),
            });
            self.latest.clear();
        }
        Ok(())
    }

    /// Must come between the last insertion and the first lookup.
    pub fn finish(&mut self) -> io::Result<()> {
        self.latest.sort_unstable();
        self.scratch.finish()
    }

    /// In rising order, if they were inserted so.
    pub fn get(&self, key: u32) -> io::Result<Vec<u64>> {
        let mut values = Vec::new();
        let mut search = |entries: &[Entry]| {
            let own = entries[entries.partition_point(|entry| key_of(entry) < key)..]
                .iter()
                .take_while(|entry| key_of(entry) == key);
            values.extend(own.map(|entry| {
                u64::from_be_bytes(*entry.last_chunk().expect("an entry ends with one"))
            }));
        };
        for Run { start, first_keys, .. } in
            self.runs.iter().filter(|run| (run.first_keys[0]..=run.last_key).contains(&key))
        {
            let first = first_keys.partition_point(|&first| first < key).saturating_sub(1);
            let groups = first_keys.partition_point(|&first| first <= key) - first;
            let group_len = GROUP_ENTRIES * size_of::<Entry>();
            search(
                self.scratch
                    .read(start + (first * group_len) as u64, groups * group_len)?
                    .as_chunks()
                    .0,
            );
        }
        search(&self.latest);
        Ok(values)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_are_found_on_disk_as_in_memory() {
        let (mut map, count) = (MultiMap::default(), ENTRIES_IN_MEMORY as u64 * 5 / 2);
        (0..count).for_each(|nth| map.insert((nth % 3001 * 2) as u32, nth).unwrap());
        map.finish().unwrap();
        assert_eq!(map.runs.len(), 2);
        for remainder in [0, 1, 1500, 3000] {
            assert_eq!(
                map.get(remainder as u32 * 2).unwrap(),
                (remainder..count).step_by(3001).collect::<Vec<_>>()
            );
            assert!(map.get(remainder as u32 * 2 + 1).unwrap().is_empty());
        }
    }
}
