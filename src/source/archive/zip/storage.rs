//! Reading a zip's members. Each is compressed by itself, so none costs anything until it is needed.

use std::{
    collections::{HashMap, VecDeque},
    io,
    sync::{Arc, Mutex, OnceLock},
};

use super::entry::ZipEntry;
use crate::source::{
    Decompressed, ReadAt,
    archive::{
        damage::DamageLog,
        extent::Extent,
        index::MemberStorage,
        members::{Content, MAX_PATH_LEN},
        spool::Spool,
    },
    compressed::Packing,
    sequential::Onward,
};

/// A scan opens a file again for each few megabytes, and must find its decoder where it left it.
const KEPT_DECODERS: usize = 32;

struct ZipMember {
    entry: ZipEntry,
    packing: Packing,
    /// Set once it was spooled unasked, or passed over for that.
    considered: OnceLock<()>,
    /// Set once its CRC was compared.
    verified: OnceLock<()>,
}

pub struct ZipStorage {
    file: Arc<dyn ReadAt>,
    file_len: u64,
    /// By the offset of their data.
    members: HashMap<u64, ZipMember>,
    /// With the offset of each one's member. The one that was used last comes last.
    decoders: Mutex<VecDeque<(u64, Arc<Decompressed>)>>,
    spool: Arc<Spool>,
    damage: Arc<DamageLog>,
}

impl ZipStorage {
    pub fn new(
        file: Arc<dyn ReadAt>,
        file_len: u64,
        spool: Arc<Spool>,
        damage: &Arc<DamageLog>,
    ) -> Self {
        let (members, decoders) = Default::default();
        Self { file, file_len, members, decoders, spool, damage: damage.clone() }
    }

    pub fn add(&mut self, entry: ZipEntry, packing: Packing) {
        let (considered, verified) = Default::default();
        self.members.insert(entry.offset, ZipMember { entry, packing, considered, verified });
    }

    /// A link's target is its content. If that is damaged, opening it gives the finding.
    pub fn read_link(&self, content: Content) -> String {
        let mut target = [0; MAX_PATH_LEN];
        let len = self.open(content).read_at(&mut target, 0).unwrap_or(0);
        String::from_utf8_lossy(&target[..len]).into_owned()
    }

    fn new_decoder(&self, member: &ZipMember) -> Arc<Decompressed> {
        let start = member.entry.offset;
        let len = member.entry.stored_len.min(self.file_len.saturating_sub(start));
        let stored = Extent { backing: self.file.clone(), start, len, readable_len: len };
        Arc::new(Decompressed::with_packing(Arc::new(stored), member.packing))
    }

    fn kept_decoder(&self, member: &ZipMember) -> Arc<Decompressed> {
        let mut decoders = self.decoders.lock().expect("no holder panics");
        let place = decoders.iter().position(|&(offset, _)| offset == member.entry.offset);
        let kept = place.and_then(|place| decoders.remove(place));
        let decoder = kept.map_or_else(|| self.new_decoder(member), |(_, decoder)| decoder);
        if decoders.len() == KEPT_DECODERS {
            decoders.pop_front();
        }
        decoders.push_back((member.entry.offset, decoder.clone()));
        decoder
    }

    /// Spools what would have been spooled of a compressed tar as it was listed.
    fn consider(&self, member: &ZipMember) {
        member.considered.get_or_init(|| {
            let ZipMember { entry, packing, .. } = member;
            if *packing != Packing::Plain && self.spool.is_worth_spooling(&entry.name, entry.len) {
                self.spool(entry.content());
            }
        });
    }

    /// A reader may never reach the end of a member, so the CRC is compared before the first read.
    fn verify(&self, entry: &ZipEntry, bytes: &Extent) {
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

fn crc_of(bytes: &Extent) -> io::Result<u32> {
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
    fn open(&self, content: Content) -> Arc<dyn ReadAt> {
        let member = &self.members[&content.offset];
        self.consider(member);
        let bytes = self.spool.open(content).unwrap_or_else(|| {
            let len = content.len;
            Extent { backing: self.kept_decoder(member), start: 0, len, readable_len: len }
        });
        member.verified.get_or_init(|| self.verify(&member.entry, &bytes));
        Arc::new(bytes)
    }

    fn is_streamed(&self, content: Content) -> bool {
        let member = &self.members[&content.offset];
        self.consider(member);
        member.packing != Packing::Plain && content.len > 0 && !self.spool.holds(content)
    }

    fn spool(&self, content: Content) {
        let file = self.new_decoder(&self.members[&content.offset]);
        self.spool.add(content, Onward { file, offset: 0 }).ok();
    }
}
