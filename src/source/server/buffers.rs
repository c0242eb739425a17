//! One database's pages as the server has them now, through pageinspect's `get_raw_page`. They
//! appear under the paths of their files, and no other file appears.

use std::{
    collections::{BTreeSet, HashSet},
    io,
    sync::{Arc, Mutex, OnceLock},
};

use postgres::{error::SqlState, types::Type};

use super::{StatCache, copy_into};
use crate::{
    format::{file_name::FileName, page::BLOCK_SIZE},
    server::{Parameter, ReaderPool, ServerError},
    source::{ReadAt, Source, Stat, Throttle, join},
};

/// The path and size of each fork. `pg_relation_size` takes a lock, so the size is null for a
/// relation that has an AccessExclusiveLock on it.
const RELATIONS: &str = "
    WITH locked AS MATERIALIZED (
        SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND relation IS NOT NULL
            AND database IN (0, (SELECT oid FROM pg_database WHERE datname = current_database())))
    SELECT pg_relation_filepath(oid) || CASE fork WHEN 'main' THEN '' ELSE '_' || fork END,
        CASE WHEN oid NOT IN (TABLE locked) THEN pg_relation_size(oid, fork) END, fork = 'main'
    FROM pg_class, unnest('{main,fsm,vm,init}'::text[]) fork
    WHERE relpersistence = 'p' OR relpersistence = 'u' AND NOT pg_is_in_recovery()";

const FOLDER: Stat = Stat { len: 0, is_folder: true };

/// One database's relations, read from the server's shared buffers as if they were files.
pub struct ServerBuffers {
    page_query: Arc<PageQuery>,
    sizes: StatCache,
    throttle: Throttle,
    paths: OnceLock<Result<BTreeSet<String>, ServerError>>,
}

/// The query that reads pages, shared by all the open files.
struct PageQuery {
    readers: Arc<ReaderPool>,
    statement: String,
    segment_blocks: u32,
    /// Files whose relation hit `lock_timeout`. They are not tried again, since each try would
    /// wait.
    locked: Mutex<HashSet<String>>,
}

impl ServerBuffers {
    /// `get_raw_page` is the SQL that calls that function with the columns `name`, `fork` and
    /// `block`.
    pub fn new(
        readers: &Arc<ReaderPool>,
        get_raw_page: &str,
        segment_blocks: u32,
        throttle: &Throttle,
    ) -> Self {
        let statement = format!(
            "SELECT {get_raw_page} FROM (SELECT pg_filenode_relation($1, $2)::text, $3) r (name, fork),
                 unnest($4) block"
        );
        let page_query = PageQuery {
            readers: readers.clone(),
            statement,
            segment_blocks,
            locked: Mutex::default(),
        };
        Self {
            page_query: Arc::new(page_query),
            sizes: StatCache::default(),
            throttle: throttle.clone(),
            paths: OnceLock::new(),
        }
    }

    /// The paths of all files and of the folders above them. The server is asked only once.
    fn paths(&self) -> io::Result<&BTreeSet<String>> {
        let list_paths = || {
            let mut paths = BTreeSet::new();
            let segment_len = u64::from(self.page_query.segment_blocks) * BLOCK_SIZE as u64;
            for row in self.page_query.readers.query(RELATIONS, &[])? {
                let Some(first) = row.get::<_, Option<&str>>(0) else { continue };
                let (len, is_main) = (row.get::<_, Option<i64>>(1), row.get::<_, bool>(2));
                let count = len.map_or(0, |len| (len as u64).div_ceil(segment_len));
                for segment in 0..count.max(is_main.into()) {
                    let path =
                        if segment == 0 { first.into() } else { format!("{first}.{segment}") };
                    let len = len.map(|len| (len as u64 - segment * segment_len).min(segment_len));
                    self.sizes
                        .extend(len.map(|len| (path.clone(), Stat { len, is_folder: false })));
                    paths.insert(path);
                }
                for (end, _) in first.match_indices('/') {
                    self.sizes.extend(
                        paths.insert(first[..end].into()).then(|| (first[..end].into(), FOLDER)),
                    );
                }
            }
            Ok(paths)
        };
        Ok(self.paths.get_or_init(list_paths).as_ref().map_err(ServerError::clone)?)
    }
}

impl Source for ServerBuffers {
    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        let prefix = format!("{folder}/");
        let below =
            self.paths()?.range(prefix.clone()..).map_while(|path| path.strip_prefix(&prefix));
        let names: Vec<_> = below.filter(|name| !name.contains('/')).map(String::from).collect();
        match names.first().map(|name| self.sizes.get(&join(folder, name))) {
            // Other databases' folders cannot be seen, so a list of folders would be incomplete.
            Some(Some(Stat { is_folder: true, .. })) => Err(io::ErrorKind::Unsupported.into()),
            Some(_) => Ok(names),
            None => Err(io::ErrorKind::NotFound.into()),
        }
    }

    fn stat(&self, path: &str) -> io::Result<Stat> {
        let is_listed = self.paths()?.contains(path);
        let kind = if is_listed { io::ErrorKind::ResourceBusy } else { io::ErrorKind::NotFound };
        self.sizes.get(path).ok_or(kind.into())
    }

    fn open(&self, path: &str) -> io::Result<Arc<dyn ReadAt>> {
        let parts: Vec<_> = path.split('/').collect();
        let (tablespace, name) = match parts[..] {
            ["base", _, name] => (Some(1663), name),
            ["global", name] => (Some(1664), name),
            ["pg_tblspc", oid, _, _, name] => (oid.parse().ok(), name),
            _ => (None, ""),
        };
        let (tablespace, name) =
            tablespace.zip(FileName::parse(name)).ok_or(io::ErrorKind::NotFound)?;
        Ok(self.throttle.wrap(BufferedSegment {
            page_query: self.page_query.clone(),
            path: path.into(),
            tablespace,
            name,
        }))
    }

    fn link_target(&self, path: &str) -> Option<String> {
        super::tablespace_location(&self.page_query.readers, path)
    }

    fn describe(&self, path: &str) -> String {
        super::describe(&self.page_query.readers, path)
    }

    fn server(&self) -> Option<&ReaderPool> {
        Some(&self.page_query.readers)
    }
}

struct BufferedSegment {
    page_query: Arc<PageQuery>,
    path: String,
    tablespace: u32,
    name: FileName,
}

impl ReadAt for BufferedSegment {
    /// `offset` must be at the start of a page.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let first = (offset / BLOCK_SIZE as u64) as u32;
        let numbers: Vec<_> = (first..).take(buffer.len().div_ceil(BLOCK_SIZE)).collect();
        let pages = self.read_pages(&numbers)?;
        let parts = pages.iter().zip(buffer.chunks_mut(BLOCK_SIZE));
        parts.map(|(page, part)| copy_into(Some(page), part)).sum()
    }

    fn read_pages(&self, numbers: &[u32]) -> io::Result<Vec<Vec<u8>>> {
        let PageQuery { readers, statement, segment_blocks, locked } = &*self.page_query;
        let locked = || locked.lock().expect("no holder panics");
        if locked().contains(&self.path) {
            return Err(io::ErrorKind::ResourceBusy.into());
        }
        let start = i64::from(self.name.segment) * i64::from(*segment_blocks);
        let blocks: Vec<_> = numbers.iter().map(|&number| start + i64::from(number)).collect();
        let parameters: [Parameter; 4] = [
            (&self.tablespace, Type::OID),
            (&self.name.stem.filenode.0, Type::OID),
            (&self.name.fork.name(), Type::TEXT),
            (&blocks, Type::INT8_ARRAY),
        ];
        match readers.query(statement, &parameters) {
            Ok(rows) => super::pages_in(&rows),
            // The block is past the end, so the relation has been truncated.
            Err(error) if error.code() == Some(&SqlState::INVALID_PARAMETER_VALUE) => match numbers
            {
                [] | [_] => Ok(Vec::new()),
                _ => self.read_pages(&numbers[..1]),
            },
            Err(error) => {
                if error.code() == Some(&SqlState::LOCK_NOT_AVAILABLE) {
                    locked().insert(self.path.clone());
                }
                Err(error.into())
            }
        }
    }
}
