//! A zip: its members by its central directory, or by their local headers where that is lost.

mod entry;
mod local;
mod storage;

use std::{collections::BTreeMap, io, sync::Arc};

use rawzip::{MAX_CENTRAL_DIRECTORY_RECORD_SIZE, ZipArchive, ZipFileHeaderRecord, ZipLocator};

use self::{
    entry::{ZipEntry, decode_name},
    local::LocalHeader,
    storage::ZipStorage,
};
use super::{
    ArchiveError,
    damage::{DamageLog, MAX_TRUNCATED_MEMBER_LEN},
    index::ArchiveIndex,
    members::{ArchiveMember, MemberTree, normalize},
    spool::Spool,
};
use crate::source::ReadAt;

/// Starts the first part of a split zip.
const SPLIT_MAGIC: &[u8] = b"PK\x07\x08";

struct ZipFile(Arc<dyn ReadAt>);

impl rawzip::ReaderAt for ZipFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.0.read_at(buffer, offset)
    }
}

/// Whether `head` is the start of a zip, or of the first part of a split zip.
pub fn has_magic(head: &[u8]) -> bool {
    head.starts_with(local::MAGIC) || head.starts_with(SPLIT_MAGIC)
}

fn locate_directory(file: &Arc<dyn ReadAt>, len: u64) -> Option<ZipArchive<ZipFile>> {
    let mut buffer = vec![0; rawzip::RECOMMENDED_BUFFER_SIZE];
    ZipLocator::new().locate_in_reader(ZipFile(file.clone()), &mut buffer, len).ok()
}

/// Whether the file ends in a zip's central directory, whatever it starts with.
pub fn has_directory(file: &Arc<dyn ReadAt>, len: u64) -> bool {
    locate_directory(file, len).is_some()
}

/// The first part of a split zip has no directory, and the last has a disk number above 0.
fn is_split(file: &dyn ReadAt, directory: Option<&ZipArchive<ZipFile>>) -> io::Result<bool> {
    let mut head = [0; 6];
    file.read_at(&mut head, directory.map_or(0, ZipArchive::eocd_offset))?;
    Ok(match directory {
        // zip64 may leave the number to a record of its own.
        Some(_) => !matches!(u16::from_le_bytes([head[4], head[5]]), 0 | u16::MAX),
        None => head.starts_with(SPLIT_MAGIC),
    })
}

/// Lists the members. If the central directory is damaged or missing, that is reported, and the
/// local headers are used too.
pub fn index(
    file: Arc<dyn ReadAt>,
    file_len: u64,
    spool: Arc<Spool>,
    damage: &Arc<DamageLog>,
) -> Result<ArchiveIndex, ArchiveError> {
    let directory = locate_directory(&file, file_len);
    if is_split(&*file, directory.as_ref())? {
        return Err(ArchiveError::unsupported(
            "one part of a split zip",
            "Join the parts with `zip -s 0 FILE.zip --out whole.zip`, and name the result.",
        ));
    }
    let mut entries = BTreeMap::new();
    let fault = match &directory {
        Some(directory) => read_directory(directory, file_len, &mut entries),
        None => Some("is truncated before its central directory".into()),
    };
    if let Some(fault) = &fault {
        for entry in local::walk(&file, file_len) {
            entries.entry(entry.offset).or_insert(entry);
        }
        if entries.is_empty() {
            return Err(ArchiveError::DamagedAtStart(format!("the zip {fault}")));
        }
        damage.report(format_args!("the zip {fault}; files and links may be lost"));
    }

    let (mut members, mut storage) =
        (MemberTree::default(), ZipStorage::new(file, file_len, spool, damage));
    for mut entry in entries.into_values() {
        let (path, compression) = (normalize(&entry.name), entry.compression()?);
        if !entry.is_plausible() {
            damage.report(format_args!("the zip has invalid sizes for {path}, which is lost"));
        } else if entry.name.ends_with('/') {
            members.insert(path, ArchiveMember::Folder);
        } else {
            if entry.offset.saturating_add(entry.stored_len) > file_len {
                entry.len = entry.len.min(MAX_TRUNCATED_MEMBER_LEN);
            }
            let (content, is_link) = (entry.content(), entry.is_link);
            storage.add(entry, compression);
            let member = match is_link {
                true => ArchiveMember::Link(storage.read_link(content)),
                false => ArchiveMember::File(content),
            };
            members.insert(path, member);
        }
    }
    Ok(ArchiveIndex { members, storage: Box::new(storage) })
}

/// Adds the valid entries of the central directory, by offset. Returns the first fault, in words
/// that follow "the zip".
fn read_directory(
    directory: &ZipArchive<ZipFile>,
    file_len: u64,
    entries: &mut BTreeMap<u64, ZipEntry>,
) -> Option<String> {
    let file = &*directory.get_ref().0;
    let mut buffer = vec![0; MAX_CENTRAL_DIRECTORY_RECORD_SIZE];
    let (mut records, mut fault) = (directory.entries(&mut buffer), None);
    loop {
        let record = match records.next_entry() {
            Ok(Some(record)) => record,
            Ok(None) => break,
            Err(_) => return Some("has a damaged central directory".into()),
        };
        match entry_of(&record, file, file_len) {
            Some(entry) => drop(entries.insert(entry.offset, entry)),
            None => {
                let name = decode_name(record.file_path().as_bytes());
                fault.get_or_insert_with(|| format!("has a damaged header for {name}"));
            }
        }
    }
    // Without zip64, the count wraps at 65536. The first member is checked too, because a truncated
    // zip may end in the directory of another zip that it contains.
    let is_counted = entries.len() as u16 == directory.entries_hint() as u16;
    let has_first = LocalHeader::read(file, 0).is_none_or(|first| entries.contains_key(&first.end));
    let is_whole = is_counted && has_first;
    fault.or((!is_whole).then(|| "has a central directory that lacks members".into()))
}

/// The directory has no checksum, so it must agree with the member's local header.
fn entry_of(record: &ZipFileHeaderRecord, file: &dyn ReadAt, file_len: u64) -> Option<ZipEntry> {
    let offset = Some(record.local_header_offset()).filter(|&offset| offset < file_len)?;
    let local = LocalHeader::read(file, offset)?;
    let entry = ZipEntry {
        name: decode_name(record.file_path().as_bytes()),
        offset: local.end,
        stored_len: record.compressed_size_hint(),
        len: record.uncompressed_size_hint(),
        method: record.compression_method(),
        crc: Some(record.crc32()),
        is_encrypted: record.flags().is_encrypted(),
        is_link: record.mode().is_symlink(),
    };
    let is_same = (&local.name, local.method, local.is_encrypted())
        == (&entry.name, entry.method, entry.is_encrypted)
        && (local.has_descriptor() || local.len == entry.len);
    let is_within = entry.offset.saturating_add(entry.stored_len) <= file_len;
    (is_same && is_within).then_some(entry)
}
