//! A running server's files, through `pg_read_binary_file`.

use std::{io, sync::Arc};

use postgres::{Row, types::Type};

use super::{StatCache, copy_into};
use crate::{
    format::page::BLOCK_SIZE,
    server::ReaderPool,
    source::{ReadAt, Source, Stat, Throttle, join},
};

/// The most bytes that one call asks for. The server holds the whole result in memory.
const MAX_READ_LEN: usize = 4 << 20;

/// A server's data directory as it is on disk. Pages may be older than those in shared buffers.
pub struct ServerFiles {
    readers: Arc<ReaderPool>,
    sizes: StatCache,
    throttle: Throttle,
}

impl ServerFiles {
    /// The functions on which the role needs the EXECUTE privilege.
    pub const FUNCTIONS: [&str; 3] = [
        "pg_read_binary_file(text, bigint, bigint, boolean)",
        "pg_ls_dir(text, boolean, boolean)",
        "pg_stat_file(text, boolean)",
    ];

    /// Does not check the role's privileges.
    pub fn new(readers: &Arc<ReaderPool>, throttle: &Throttle) -> Self {
        Self { readers: readers.clone(), sizes: StatCache::default(), throttle: throttle.clone() }
    }
}

fn or_top(path: &str) -> &str {
    if path.is_empty() { "." } else { path }
}

fn stat_in(row: &Row) -> Option<Stat> {
    let len = row.get::<_, Option<i64>>("size")?;
    Some(Stat { len: len as u64, is_folder: row.get("isdir") })
}

// Every call passes `missing_ok`, so that a missing file leaves no error in the server's log.
impl Source for ServerFiles {
    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        let rows = self.readers.query(
            "SELECT name, size, isdir FROM pg_ls_dir($1, true, true) name,
                 pg_stat_file($1 || '/' || nullif(name, '..'), true)",
            &[(&or_top(folder), Type::TEXT)],
        )?;
        if rows.is_empty() {
            return Err(io::ErrorKind::NotFound.into());
        }
        let entries =
            rows.iter().filter_map(|row| Some((row.get::<_, &str>("name"), stat_in(row)?)));
        let entries: Vec<_> = entries.filter(|(name, _)| *name != ".").collect();
        self.sizes.extend(entries.iter().map(|&(name, stat)| (join(folder, name), stat)));
        Ok(entries.into_iter().map(|(name, _)| name.into()).collect())
    }

    fn stat(&self, path: &str) -> io::Result<Stat> {
        if let Some(stat) = self.sizes.get(path) {
            return Ok(stat);
        }
        let sql = "SELECT size, isdir FROM pg_stat_file($1, true)";
        stat_in(&self.readers.row(sql, &[(&or_top(path), Type::TEXT)])?)
            .ok_or(io::ErrorKind::NotFound.into())
    }

    fn open(&self, path: &str) -> io::Result<Arc<dyn ReadAt>> {
        Ok(self.throttle.wrap(File { readers: self.readers.clone(), path: path.into() }))
    }

    fn link_target(&self, path: &str) -> Option<String> {
        super::tablespace_location(&self.readers, path)
    }

    fn describe(&self, path: &str) -> String {
        super::describe(&self.readers, path)
    }

    fn server(&self) -> Option<&ReaderPool> {
        Some(&self.readers)
    }
}

struct File {
    readers: Arc<ReaderPool>,
    path: String,
}

impl File {
    fn read(&self, offsets: &[i64], len: usize) -> io::Result<Vec<Row>> {
        Ok(self.readers.query(
            "SELECT pg_read_binary_file($1, start, $3, true) FROM unnest($2) start",
            &[(&self.path, Type::TEXT), (&offsets, Type::INT8_ARRAY), (&(len as i64), Type::INT8)],
        )?)
    }
}

impl ReadAt for File {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let mut filled = 0;
        for part in buffer.chunks_mut(MAX_READ_LEN) {
            let rows = self.read(&[(offset + filled as u64) as i64], part.len())?;
            let len = copy_into(rows.first().and_then(|row| row.get(0)), part)?;
            filled += len;
            if len < part.len() {
                break;
            }
        }
        Ok(filled)
    }

    fn read_pages(&self, numbers: &[u32]) -> io::Result<Vec<Vec<u8>>> {
        let offsets: Vec<_> = numbers.iter().map(|&n| i64::from(n) * BLOCK_SIZE as i64).collect();
        super::pages_in(&self.read(&offsets, BLOCK_SIZE)?)
    }
}
