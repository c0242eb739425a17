//! One database's pages as the server has them now, through pageinspect's `get_raw_page`. They
//! appear under the paths of their files, and no other file appears.

use std::{
    collections::{BTreeSet, HashSet},
    io,
    sync::{Arc, Mutex, OnceLock},
};

use postgres::{error::SqlState, types::Type};

use super::{Sizes, deliver};
use crate::{
    format::{file_name::FileName, page::BLOCK_SIZE},
    server::{Parameter, Readers, ServerError},
    source::{ReadAt, Source, Stat, Throttle, join},
};

/// Measuring a relation takes a lock on it, so those that are locked against that have no size.
const RELATIONS: &str = "
    WITH locked AS MATERIALIZED (
        SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND relation IS NOT NULL
            AND database IN (0, (SELECT oid FROM pg_database WHERE datname = current_database())))
    SELECT pg_relation_filepath(oid) || CASE fork WHEN 'main' THEN '' ELSE '_' || fork END,
        CASE WHEN oid NOT IN (TABLE locked) THEN pg_relation_size(oid, fork) END, fork = 'main'
    FROM pg_class, unnest('{main,fsm,vm,init}'::text[]) fork
    WHERE relpersistence = 'p' OR relpersistence = 'u' AND NOT pg_is_in_recovery()";

const FOLDER: Stat = Stat { len: 0, is_folder: true };

pub struct Buffers {
    link: Arc<Link>,
    sizes: Sizes,
    throttle: Throttle,
    paths: OnceLock<Result<BTreeSet<String>, ServerError>>,
}

struct Link {
    readers: Arc<Readers>,
    statement: String,
    segment_blocks: u32,
    /// Files whose relation was found locked. Each further try would wait as long.
    locked: Mutex<HashSet<String>>,
}

impl Buffers {
    /// `get_raw_page` is a call in SQL, on a `name`, a `fork` and a `block`.
    pub fn new(
        readers: &Arc<Readers>,
        get_raw_page: &str,
        segment_blocks: u32,
        throttle: &Throttle,
    ) -> Self {
        let statement = format!(
            "SELECT {get_raw_page} FROM (SELECT pg_filenode_relation($1, $2)::text, $3) r (name, fork),
                 unnest($4) block"
        );
        let link =
            Link { readers: readers.clone(), statement, segment_blocks, locked: Mutex::default() };
        Self {
            link: Arc::new(link),
            sizes: Sizes::default(),
            throttle: throttle.clone(),
            paths: OnceLock::new(),
        }
    }

    /// Of the files, and of the folders above them.
    fn paths(&self) -> io::Result<&BTreeSet<String>> {
        let survey = || {
            let mut paths = BTreeSet::new();
            let segment_len = u64::from(self.link.segment_blocks) * BLOCK_SIZE as u64;
            for row in self.link.readers.query(RELATIONS, &[])? {
                let Some(first) = row.get::<_, Option<&str>>(0) else { continue };
                let (len, is_main) = (row.get::<_, Option<i64>>(1), row.get::<_, bool>(2));
                let count = len.map_or(0, |len| (len as u64).div_ceil(segment_len));
                for segment in 0..count.max(is_main.into()) {
                    let path =
                        if segment == 0 { first.into() } else { format!("{first}.{segment}") };
                    let len = len.map(|len| (len as u64 - segment * segment_len).min(segment_len));
                    self.sizes.learn(len.map(|len| (path.clone(), Stat { len, is_folder: false })));
                    paths.insert(path);
                }
                for (end, _) in first.match_indices('/') {
                    self.sizes.learn(
                        paths.insert(first[..end].into()).then(|| (first[..end].into(), FOLDER)),
                    );
                }
            }
            Ok(paths)
        };
        Ok(self.paths.get_or_init(survey).as_ref().map_err(ServerError::clone)?)
    }
}

impl Source for Buffers {
    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        let prefix = format!("{folder}/");
        let below =
            self.paths()?.range(prefix.clone()..).map_while(|path| path.strip_prefix(&prefix));
        let names: Vec<_> = below.filter(|name| !name.contains('/')).map(String::from).collect();
        match names.first().map(|name| self.sizes.get(&join(folder, name))) {
            // It has the folders of other databases too, which cannot be seen.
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
        Ok(self.throttle.wrap(Segment {
            link: self.link.clone(),
            path: path.into(),
            tablespace,
            name,
        }))
    }

    fn link_target(&self, path: &str) -> Option<String> {
        super::tablespace_location(&self.link.readers, path)
    }

    fn describe(&self, path: &str) -> String {
        super::describe(&self.link.readers, path)
    }

    fn server(&self) -> Option<&Readers> {
        Some(&self.link.readers)
    }
}

struct Segment {
    link: Arc<Link>,
    path: String,
    tablespace: u32,
    name: FileName,
}

impl ReadAt for Segment {
    /// `offset` is that of a page.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let first = (offset / BLOCK_SIZE as u64) as u32;
        let numbers: Vec<_> = (first..).take(buffer.len().div_ceil(BLOCK_SIZE)).collect();
        let pages = self.read_pages(&numbers)?;
        let parts = pages.iter().zip(buffer.chunks_mut(BLOCK_SIZE));
        parts.map(|(page, part)| deliver(Some(page), part)).sum()
    }

    fn read_pages(&self, numbers: &[u32]) -> io::Result<Vec<Vec<u8>>> {
        let Link { readers, statement, segment_blocks, locked } = &*self.link;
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
