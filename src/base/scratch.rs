//! Data that grows with the size of a job. It goes into unnamed files in `$TMPDIR`, so that memory
//! use stays bounded.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    ops::Range,
    os::unix::fs::FileExt,
};

/// An error that says that `error` came from a temporary file, and not from the file that is being read.
pub fn scratch_failure(error: &io::Error) -> io::Error {
    io::Error::other(format!("a file in $TMPDIR failed: {error}"))
}

/// A temporary file that is first appended to and then read. The first append creates it.
#[derive(Default)]
pub struct Scratch {
    file: Option<BufWriter<File>>,
    len: u64,
}

impl Scratch {
    /// Appends `bytes`, and returns their offset in the file.
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<u64> {
        let file = match &mut self.file {
            Some(file) => file,
            absent => absent.insert(BufWriter::with_capacity(1 << 16, tempfile::tempfile()?)),
        };
        file.write_all(bytes)?;
        self.len += bytes.len() as u64;
        Ok(self.len - bytes.len() as u64)
    }

    /// Flushes the file. Call it after the last append and before the first read.
    pub fn finish(&mut self) -> io::Result<()> {
        self.file.iter_mut().try_for_each(Write::flush)
    }

    /// How many bytes have been appended.
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Reads `len` bytes from the offset `start`. Several threads may read at once.
    pub fn read(&self, start: u64, len: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; len];
        self.flushed()?.read_exact_at(&mut bytes, start)?;
        Ok(bytes)
    }

    /// Replaces bytes that were appended before the last [`Self::finish`].
    pub fn overwrite(&self, start: u64, bytes: &[u8]) -> io::Result<()> {
        self.flushed()?.write_all_at(bytes, start)
    }

    fn flushed(&self) -> io::Result<&File> {
        Ok(self.file.as_ref().ok_or(io::ErrorKind::UnexpectedEof)?.get_ref())
    }
}

/// Like [`Scratch`], but it needs no file while it is small.
#[derive(Default)]
pub struct SpillingLog {
    spilled: Scratch,
    /// The bytes after those in `spilled`.
    newest: Vec<u8>,
    /// How many bytes beyond the usual it keeps in memory, until it first needs its file.
    extra_memory: usize,
}

impl SpillingLog {
    const MAX_IN_MEMORY: usize = 1 << 20;

    /// A log that needs no file for about its first `len` bytes.
    pub fn keeping(len: usize) -> Self {
        Self { extra_memory: len, ..Self::default() }
    }

    /// Appends `bytes`, and returns where they are. They can be read at once.
    #[inline]
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<Range<u64>> {
        let start = self.len();
        if self.newest.len() + bytes.len() <= Self::MAX_IN_MEMORY + self.extra_memory {
            self.newest.extend_from_slice(bytes);
        } else {
            self.spilled.append(&self.newest)?;
            self.spilled.append(bytes)?;
            self.spilled.finish()?;
            self.newest.clear();
            self.newest.shrink_to(Self::MAX_IN_MEMORY);
            self.extra_memory = 0;
        }
        Ok(start..self.len())
    }

    /// How many bytes have been appended.
    pub fn len(&self) -> u64 {
        self.spilled.len() + self.newest.len() as u64
    }

    /// Replaces some of the bytes of one earlier append.
    pub fn overwrite(&mut self, start: u64, bytes: &[u8]) -> io::Result<()> {
        let Some(offset) = start.checked_sub(self.spilled.len()) else {
            return self.spilled.overwrite(start, bytes);
        };
        self.newest[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    /// Reads bytes that were appended.
    pub fn read(&self, place: Range<u64>) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.read_into(place, &mut bytes).map(|()| bytes)
    }

    /// Like [`Self::read`], and appends the bytes to `out`.
    #[inline]
    pub fn read_into(&self, Range { start, end }: Range<u64>, out: &mut Vec<u8>) -> io::Result<()> {
        let (border, first) = (self.spilled.len(), out.len());
        if start < border {
            out.resize(first + (end.min(border) - start) as usize, 0);
            self.spilled.flushed()?.read_exact_at(&mut out[first..], start)?;
        }
        let position = |at: u64| at.saturating_sub(border) as usize;
        out.extend_from_slice(&self.newest[position(start)..position(end)]);
        Ok(())
    }
}

/// A 4-byte key and an 8-byte value, both big-endian so that the bytes sort as the numbers do.
type MultiMapEntry = [u8; 12];

/// This many entries (12 MB) are collected in memory, then sorted and written to disk as one run.
const ENTRIES_IN_MEMORY: usize = 1 << 20;

/// A run on disk is read in groups of this many entries. Each group's first key stays in memory.
const GROUP_ENTRIES: usize = 256;

fn key_of(entry: &MultiMapEntry) -> u32 {
    u32::from_be_bytes(*entry.first_chunk().expect("an entry starts with its key"))
}

/// The location and the keys of `ENTRIES_IN_MEMORY` sorted entries in the scratch file.
struct SortedRun {
    start: u64,
    first_keys: Vec<u32>,
    last_key: u32,
}

/// A map from a `u32` key to any number of `u64` values, which spills to disk.
#[derive(Default)]
pub struct MultiMap {
    in_memory: Vec<MultiMapEntry>,
    runs: Vec<SortedRun>,
    scratch: Scratch,
}

impl MultiMap {
    /// Adds a value for `key`. Fails only if the temporary file cannot be written.
    pub fn insert(&mut self, key: u32, value: u64) -> io::Result<()> {
        let entry = (u128::from(key) << 64 | u128::from(value)).to_be_bytes();
        self.in_memory.push(*entry.last_chunk().expect("a u128 is longer than an entry"));
        if self.in_memory.len() == ENTRIES_IN_MEMORY {
            self.in_memory.sort_unstable();
            self.runs.push(SortedRun {
                start: self.scratch.append(self.in_memory.as_flattened())?,
                first_keys: self.in_memory.iter().step_by(GROUP_ENTRIES).map(key_of).collect(),
                last_key: key_of(&self.in_memory[ENTRIES_IN_MEMORY - 1]),
            });
            self.in_memory.clear();
        }
        Ok(())
    }

    /// Prepares the map for lookups. Call it after the last `insert` and before the first `get`.
    pub fn finish(&mut self) -> io::Result<()> {
        self.in_memory.sort_unstable();
        self.scratch.finish()
    }

    /// The values of `key`. They are in ascending order if they were inserted in ascending order.
    pub fn get(&self, key: u32) -> io::Result<Vec<u64>> {
        let mut values = Vec::new();
        let mut search = |entries: &[MultiMapEntry]| {
            let matching = entries[entries.partition_point(|entry| key_of(entry) < key)..]
                .iter()
                .take_while(|entry| key_of(entry) == key);
            values.extend(matching.map(|entry| {
                u64::from_be_bytes(*entry.last_chunk().expect("an entry ends with its value"))
            }));
        };
        for SortedRun { start, first_keys, .. } in
            self.runs.iter().filter(|run| (run.first_keys[0]..=run.last_key).contains(&key))
        {
            let first = first_keys.partition_point(|&first| first < key).saturating_sub(1);
            let groups = first_keys.partition_point(|&first| first <= key) - first;
            let group_len = GROUP_ENTRIES * size_of::<MultiMapEntry>();
            search(
                self.scratch
                    .read(start + (first * group_len) as u64, groups * group_len)?
                    .as_chunks()
                    .0,
            );
        }
        search(&self.in_memory);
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
