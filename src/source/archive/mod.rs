//! A tar of a data directory, read in place. Member names never become paths on disk.

mod index;
mod members;
mod spool;

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use self::{
    members::{Content, Member, Members},
    spool::Spool,
};
use super::{Decompressed, ReadAt, Source, Stat, join};
use crate::{finding::Journal, progress::Progress, types::printable};

#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error(
        "it is neither a folder nor a tar archive (plain, gzip, lz4 or zstd).\n\
         Give -D a data directory or a tar of one. Name a single relation file without -D."
    )]
    NotTar,
    #[error(
        "the archive holds no data directory: no folder in it has PG_VERSION and global.\n\
         Ask for a tar of the folder that `SHOW data_directory` names."
    )]
    NoCluster,
    #[error("the archive holds several data directories.\nAdd one to the path after -D: {}", printable(&.0.join(", ")))]
    SeveralClusters(Vec<String>),
}

pub struct Archive {
    path: PathBuf,
    members: Members,
    /// The folder in the archive that is the data directory.
    root: String,
    stream: Decompressed<'static>,
    /// How much of the stream could be read. It falls short only in a damaged archive.
    readable_len: u64,
    spool: Spool,
}

impl Archive {
    /// Opens the one data directory at or below `within`.
    pub fn open(
        path: &Path,
        within: &str,
        journal: &Journal,
        progress: &dyn Progress,
    ) -> Result<Self, ArchiveError> {
        let stream = Decompressed::new(Arc::new(File::open(path)?))?;
        let spool = Spool::default();
        let index = index::build(File::open(path)?, &stream, &spool, progress)?;
        if let Some(defect) = index.defect {
            journal.report(defect.in_file(path.display().to_string()));
        }
        let mut roots = index.members.data_directories();
        roots.retain(|root| Path::new(root).starts_with(within));
        let root = match roots.as_slice() {
            [] => return Err(ArchiveError::NoCluster),
            [root] => root.clone(),
            [root, ..] if root == within => root.clone(),
            _ => return Err(ArchiveError::SeveralClusters(roots)),
        };
        Ok(Self {
            path: path.into(),
            members: index.members,
            root,
            stream,
            readable_len: index.readable_len,
            spool,
        })
    }

    fn find(&self, path: &str) -> io::Result<(String, &Member)> {
        self.members.resolve(&join(&self.root, path)).ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    fn content(&self, path: &str) -> io::Result<Content> {
        match self.find(path)?.1 {
            Member::File(content) => Ok(*content),
            _ => Err(io::ErrorKind::IsADirectory.into()),
        }
    }

    /// The content of a file that only a pass over the compressed stream reaches.
    fn unspooled(&self, path: &str) -> Option<Content> {
        let content = self.content(path).ok()?;
        let is_slow =
            self.stream.is_compressed() && content.len > 0 && self.spool.find(content).is_none();
        is_slow.then_some(content)
    }
}

impl Source for Archive {
    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        match self.find(folder)? {
            (path, Member::Folder) => Ok(self.members.children(&path)),
            _ => Err(io::ErrorKind::NotADirectory.into()),
        }
    }

    fn stat(&self, path: &str) -> io::Result<Stat> {
        Ok(match self.find(path)?.1 {
            Member::File(content) => Stat { len: content.len, is_folder: false },
            _ => Stat { len: 0, is_folder: true },
        })
    }

    fn open(&self, path: &str) -> io::Result<Box<dyn ReadAt + '_>> {
        let content = self.content(path)?;
        let len = content.len;
        Ok(Box::new(match self.spool.find(content) {
            Some(start) => Extent { backing: &self.spool, start, len, readable_len: len },
            None if content.is_sparse => return Err(io::Error::other(index::SPARSE_UNREAD)),
            None => {
                let readable_len = self.readable_len.saturating_sub(content.offset);
                Extent { backing: &self.stream, start: content.offset, len, readable_len }
            }
        }))
    }

    fn link_target(&self, path: &str) -> Option<String> {
        self.members.link_target(&join(&self.root, path))
    }

    fn describe(&self, path: &str) -> String {
        join(&self.path.display().to_string(), &join(&self.root, path))
    }

    fn stream_position(&self, path: &str) -> Option<u64> {
        self.unspooled(path).map(|content| content.offset)
    }

    fn prefetch(&self, paths: &[String]) {
        let mut wanted: Vec<_> = paths.iter().filter_map(|path| self.unspooled(path)).collect();
        wanted.retain(|content| {
            !content.is_sparse && content.offset + content.len <= self.readable_len
        });
        wanted.sort_by_key(|content| content.offset);
        for content in wanted {
            // A file that does not fit is read from the stream instead.
            self.spool.add(content, self.stream.reader_from(content.offset)).ok();
        }
    }
}

/// One member's bytes within the stream or the spool.
struct Extent<'a> {
    backing: &'a dyn ReadAt,
    start: u64,
    len: u64,
    readable_len: u64,
}

impl ReadAt for Extent<'_> {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let len = self.len.saturating_sub(offset).min(buffer.len() as u64);
        if len > 0 && offset + len > self.readable_len {
            return Err(io::Error::other("the archive breaks off before this part of the file"));
        }
        self.backing.read_at(&mut buffer[..len as usize], self.start + offset)
    }
}
