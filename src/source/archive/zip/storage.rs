//! Reading a zip's members. Each is compressed by itself, so none costs anything until it is needed.

use std::{
    collections::HashMap,
    io,
    sync::{Arc, OnceLock},
};

use super::entry::ZipEntry;
use crate::source::{
    Decompressed, ReadAt,
    archive::{
        damage::DamageLog,
        file_range::FileRange,
        index::MemberStorage,
        members::{MAX_PATH_LEN, MemberData},
        spool::Spool,
    },
    compressed::StreamCompression,
    recently_used::RecentlyUsed,
    sequential::SequentialReader,
};

/// A scan reopens a file every few megabytes. A kept decoder continues instead of starting again.
const KEPT_DECODERS: usize = 32;

struct ZipMember {
    entry: ZipEntry,
    compression: StreamCompression,
    /// Set once it has been decided whether to spool the member without a `prefetch`.
    considered: OnceLock<()>,
    /// Set once the member's CRC has been checked.
    verified: OnceLock<()>,
}

/// Decompresses a zip's members on demand, and checks each one's CRC when it is first opened.
pub struct ZipStorage {
    file: Arc<dyn ReadAt>,
    file_len: u64,
    /// By the offset of their data.
    members: HashMap<u64, ZipMember>,
    /// By the offsets of their members.
    decoders: RecentlyUsed<u64, Arc<Decompressed>>,
    spool: Arc<Spool>,
    damage: Arc<DamageLog>,
}

impl ZipStorage {
    /// Starts without members.
    pub fn new(
        file: Arc<dyn ReadAt>,
        file_len: u64,
        spool: Arc<Spool>,
        damage: &Arc<DamageLog>,
    ) -> Self {
        let (members, decoders) = (HashMap::new(), RecentlyUsed::new(KEPT_DECODERS));
        Self { file, file_len, members, decoders, spool, damage: damage.clone() }
    }

    /// Registers a member. Nothing is read.
    pub fn add(&mut self, entry: ZipEntry, compression: StreamCompression) {
        let (considered, verified) = Default::default();
        self.members.insert(entry.offset, ZipMember { entry, compression, considered, verified });
    }

    /// Reads a symbolic link's target, which is stored as its data. Damage to it is reported.
    pub fn read_link(&self, content: MemberData) -> String {
        let mut target = [0; MAX_PATH_LEN];
        let len = self.open(content).and_then(|file| file.read_at(&mut target, 0)).unwrap_or(0);
        String::from_utf8_lossy(&target[..len]).into_owned()
    }

    fn new_decoder(&self, member: &ZipMember) -> Arc<Decompressed> {
        let start = member.entry.offset;
        let len = member.entry.stored_len.min(self.file_len.saturating_sub(start));
        let stored = FileRange { backing: self.file.clone(), start, len, readable_len: len };
        Arc::new(Decompressed::with_compression(Arc::new(stored), member.compression))
    }

    /// Spools the member if listing a compressed tar would have spooled it.
    fn spool_if_worthwhile(&self, member: &ZipMember) {
        member.considered.get_or_init(|| {
            let ZipMember { entry, compression, .. } = member;
            if *compression != StreamCompression::Plain
                && self.spool.is_worth_spooling(&entry.name, entry.len)
            {
                self.spool(entry.content());
            }
        });
    }

    /// A reader may never reach the end of a member, so the CRC is compared before the first read.
    fn verify(&self, entry: &ZipEntry, bytes: &FileRange) {
        let name = &entry.name;
        match (crc_of(bytes), entry.crc) {
            (Ok(crc), Some(stated)) if crc != stated => self.damage.report(format_args!(
                "{name} does not match its CRC in the zip, so any of its bytes may be wrong"
            )),
            (Ok(_), _) => {}
            (Err(cause), _) => self.damage.report(format_args!(
                "{name} cannot be read to its end in the zip ({cause}), so any of its bytes may be wrong"
            )),
        }
    }
}

fn crc_of(bytes: &FileRange) -> io::Result<u32> {
    let (mut crc, mut offset) = (flate2::Crc::new(), 0);
    let mut buffer = vec![0; bytes.len.min(1 << 18) as usize];
    while offset < bytes.len {
        let len = bytes.read_at(&mut buffer, offset)?;
        crc.update(&buffer[..len]);
        offset += len as u64;
    }
    Ok(crc.sum())
}

impl MemberStorage for ZipStorage {
    fn open(&self, content: MemberData) -> io::Result<Arc<dyn ReadAt>> {
        let member = &self.members[&content.offset];
        self.spool_if_worthwhile(member);
        let (len, new) = (content.len, || io::Result::Ok((self.new_decoder(member), 1)));
        let bytes = match self.spool.open(content) {
            Some(spooled) => spooled,
            None => FileRange {
                backing: self.decoders.get_or_make(content.offset, new)?,
                start: 0,
                len,
                readable_len: len,
            },
        };
        member.verified.get_or_init(|| self.verify(&member.entry, &bytes));
        Ok(Arc::new(bytes))
    }

    fn is_streamed(&self, content: MemberData) -> bool {
        let member = &self.members[&content.offset];
        self.spool_if_worthwhile(member);
        member.compression != StreamCompression::Plain
            && content.len > 0
            && !self.spool.holds(content)
    }

    fn spool(&self, content: MemberData) {
        let file = self.new_decoder(&self.members[&content.offset]);
        self.spool.add(content, SequentialReader { file, offset: 0 }).ok();
    }
}
