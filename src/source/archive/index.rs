//! The first pass over an archive: list its members, and spool the small ones if it is compressed.

use std::{
    io::{self, Read},
    sync::Arc,
};

use tar::{Entries, Entry, EntryType};

use super::{
    ArchiveError,
    members::{Content, Member, Members, normalize, parent_and_name},
    spool::{self, Spool},
};
use crate::{
    finding::{Defect, defect},
    format::{file_name::FileName, wal::file_name::SegmentName},
    progress::Progress,
    source::{Decompressed, Onward, ReadAt},
    types::Fork,
};

/// The size of a `pg_xact` segment. No control file is larger, short of a huge prepared transaction.
const CONTROL_FILE_LEN: u64 = 256 << 10;

/// Other files up to this size, which most catalogs are, are spooled until the budget is spent.
const SMALL_FILE_LEN: u64 = 2 << 20;
const SMALL_FILE_BUDGET: u64 = 256 << 20;

/// A member that the archive cuts off is believed up to the size of a relation segment.
const CUT_MEMBER_LEN: u64 = 1 << 30;

const TAR_BLOCK_LEN: u64 = 512;

pub const SPARSE_UNREAD: &str =
    "it is a sparse member that cannot be read in place; unpack the archive";

pub struct Index {
    pub members: Members,
    pub readable_len: u64,
    pub defect: Option<Defect>,
}

pub fn build(
    file: Arc<dyn ReadAt>,
    file_len: u64,
    stream: &Decompressed,
    spool: &Spool,
    progress: &dyn Progress,
) -> Result<Index, ArchiveError> {
    let file = Onward { file, offset: 0 };
    let mut lister = Lister {
        members: Members::default(),
        spool,
        spools: stream.is_compressed(),
        last: None,
        end: 0,
    };
    let (outcome, readable_len) = if stream.is_compressed() {
        progress.begin("Listing the archive", file_len);
        let raw = Watched { reader: file, on_read: |len| progress.advance(len) };
        let mut readable_len = 0;
        let mut tar = tar::Archive::new(Watched {
            reader: stream.decompress(raw)?,
            on_read: |len| readable_len += len,
        });
        let listed = lister.list(tar.entries()?);
        // The compressor's own checksum comes after the last member.
        let outcome =
            listed.and_then(|()| io::copy(&mut tar.into_inner(), &mut io::sink()).map(drop));
        (outcome, readable_len)
    } else {
        (lister.list(tar::Archive::new(file).entries_with_seek()?), file_len)
    };

    let Lister { mut members, last, end, .. } = lister;
    if members.is_empty() {
        return Err(ArchiveError::NotTar);
    }
    let defect = match (last, outcome) {
        (Some((path, content)), _)
            if !content.is_sparse && content.offset.saturating_add(content.len) > readable_len =>
        {
            let defect = defect!(
                ArchiveDamaged,
                "the archive breaks off inside {path}; the files after it are lost"
            );
            members.insert(
                path,
                Member::File(Content { len: content.len.min(CUT_MEMBER_LEN), ..content }),
            );
            Some(defect)
        }
        (last, Err(error)) => {
            let after = last.map_or_else(|| "its first folders".into(), |(path, _)| path);
            Some(defect!(ArchiveDamaged, "the archive cannot be read after {after}: {error}"))
        }
        // A whole archive ends with blocks of zeros.
        (Some((path, _)), Ok(())) if readable_len < end.saturating_add(TAR_BLOCK_LEN) => {
            Some(defect!(
                ArchiveDamaged,
                "the archive breaks off after {path}; any files after it are lost"
            ))
        }
        (_, Ok(())) => None,
    };
    Ok(Index { members, readable_len, defect })
}

struct Lister<'a> {
    members: Members,
    spool: &'a Spool,
    spools: bool,
    last: Option<(String, Content)>,
    /// Where the data of the last member ends.
    end: u64,
}

impl Lister<'_> {
    fn list(&mut self, mut entries: Entries<impl Read>) -> io::Result<()> {
        entries.try_for_each(|entry| self.add(entry?))
    }

    fn add(&mut self, mut entry: Entry<impl Read>) -> io::Result<()> {
        self.end = entry.raw_file_position().saturating_add(entry.header().entry_size()?);
        let mut path = normalize(&String::from_utf8_lossy(&entry.path_bytes()));
        let target =
            || String::from_utf8_lossy(&entry.link_name_bytes().unwrap_or_default()).into_owned();
        let member = match entry.header().entry_type() {
            EntryType::Directory => Member::Folder,
            EntryType::Symlink => Member::Link(target()),
            EntryType::Link => match self.members.get(&normalize(&target())) {
                Some(original) => original.clone(),
                None => return Ok(()),
            },
            kind @ (EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse) => {
                let is_sparse = kind == EntryType::GNUSparse;
                let mut content =
                    Content { offset: entry.raw_file_position(), len: entry.size(), is_sparse };
                if let Some(real_path) = pax_sparse_name(&mut entry)? {
                    (path, content.is_sparse) = (real_path, true);
                } else if content.len > 0
                    && (is_sparse || self.spools && self.is_worth_spooling(&path, content.len))
                {
                    // A member that could not be spooled is read from the stream, or fails there.
                    self.spool.add(content, &mut entry).ok();
                }
                self.last = Some((path.clone(), content));
                Member::File(content)
            }
            _ => return Ok(()),
        };
        self.members.insert(path, member);
        Ok(())
    }

    fn is_worth_spooling(&self, path: &str, len: u64) -> bool {
        let (folder, name) = parent_and_name(path);
        let folder = parent_and_name(folder).1;
        let holds_relations = folder == "global" || folder.parse::<u32>().is_ok();
        let is_small = len <= SMALL_FILE_LEN && spool::spent() < SMALL_FILE_BUDGET;
        match FileName::parse(name).filter(|_| holds_relations) {
            // The maps are read beside their table, and are a few thousandths of its size.
            Some(name) => is_small || matches!(name.fork, Fork::Fsm | Fork::Vm),
            None => {
                SegmentName::parse(name).is_none()
                    && (is_small || len <= CONTROL_FILE_LEN || folder == "pg_twophase")
            }
        }
    }
}

/// The true name of a sparse member in pax form, whose data the tar library does not expand.
fn pax_sparse_name(entry: &mut Entry<impl Read>) -> io::Result<Option<String>> {
    let mut extensions = entry.pax_extensions()?.into_iter().flatten().flatten();
    let name = extensions.find(|extension| extension.key_bytes() == b"GNU.sparse.name");
    Ok(name.map(|name| normalize(&String::from_utf8_lossy(name.value_bytes()))))
}

struct Watched<R, F> {
    reader: R,
    on_read: F,
}

impl<R: Read, F: FnMut(u64)> Read for Watched<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.reader.read(buffer).inspect(|&len| (self.on_read)(len as u64))
    }
}
