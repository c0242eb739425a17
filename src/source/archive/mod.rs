//! A tar, read in place. Member names never become paths on disk.

mod index;
mod members;
mod spool;

use std::{io, sync::Arc};

use self::{
    members::{Content, Member, Members},
    spool::Spool,
};
use super::{Decompressed, Onward, ReadAt, Source, Stat, join};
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
    #[error(
        "it lies in a compressed archive, and cannot be copied to $TMPDIR.\n\
         Unpack the outer archive, and give -D the folder with base.tar."
    )]
    Nested,
    #[error("the archive holds several data directories.\nAdd one to the path after -D: {}", printable(&.0.join(", ")))]
    SeveralClusters(Vec<String>),
}

pub struct Archive {
    /// As the user would look for it.
    path: String,
    members: Members,
    /// The folder in the archive that paths start from.
    root: String,
    stream: Arc<Decompressed>,
    /// How much of the stream could be read. It falls short only in a damaged archive.
    readable_len: u64,
    spool: Arc<Spool>,
}

impl Archive {
    /// Opens a file of `holder`, which may be an archive too.
    pub fn open(
        holder: &dyn Source,
        path: &str,
        journal: &Journal,
        progress: &dyn Progress,
    ) -> Result<Self, ArchiveError> {
        holder.prefetch(&[path.into()]);
        if holder.stream_position(path).is_some() {
            return Err(ArchiveError::Nested);
        }
        let file = holder.open(path)?;
        let (stream, spool) = (Arc::new(Decompressed::new(file.clone())?), Arc::default());
        let index = index::build(file, holder.stat(path)?.len, &stream, &spool, progress)?;
        let path = holder.describe(path);
        journal.report_all(index.defect.map(|defect| defect.in_file(&path)));
        let index::Index { members, readable_len, .. } = index;
        Ok(Self { path, members, root: String::new(), stream, readable_len, spool })
    }

    pub fn folders_with(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
        self.members.folders_with(is_wanted)
    }

    /// Only what is in one of its folders.
    pub fn below(self, root: String) -> Self {
        Self { root, ..self }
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

    fn open(&self, path: &str) -> io::Result<Arc<dyn ReadAt>> {
        let content = self.content(path)?;
        let len = content.len;
        Ok(Arc::new(match self.spool.find(content) {
            Some(start) => Extent { backing: self.spool.clone(), start, len, readable_len: len },
            None if content.is_sparse => return Err(io::Error::other(index::SPARSE_UNREAD)),
            None => {
                let readable_len = self.readable_len.saturating_sub(content.offset);
                Extent { backing: self.stream.clone(), start: content.offset, len, readable_len }
            }
        }))
    }

    fn link_target(&self, path: &str) -> Option<String> {
        self.members.link_target(&join(&self.root, path))
    }

    fn describe(&self, path: &str) -> String {
        join(&self.path, &join(&self.root, path))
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
            self.spool
                .add(content, Onward { file: self.stream.clone(), offset: content.offset })
                .ok();
        }
    }
}

/// One member's bytes within the stream or the spool.
struct Extent {
    backing: Arc<dyn ReadAt>,
    start: u64,
    len: u64,
    readable_len: u64,
}

impl ReadAt for Extent {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let len = self.len.saturating_sub(offset).min(buffer.len() as u64);
        if len == 0 {
            return Ok(0);
        }
        if offset + len > self.readable_len {
            return Err(io::Error::other("the archive breaks off before this part of the file"));
        }
        self.backing.read_at(&mut buffer[..len as usize], self.start + offset)
    }
}
