//! Listing the members of a tar from its headers, and reporting where members may be lost.

use std::{collections::HashMap, io::Read, mem, sync::Arc};

use tar::Header;

use super::{
    extensions::TarExtensions,
    reader::{BLOCK_LEN, SkippedBlocks, TarReader},
    sparse::{self, SparseMap},
};
use crate::source::{
    archive::{
        ArchiveError,
        damage::{DamageLog, MAX_TRUNCATED_MEMBER_LEN, is_credible},
        members::{ArchiveMember, MAX_PATH_LEN, MemberData, MemberTree, normalize, relation_file},
        spool::Spool,
    },
    join,
};

const BLOCK: u64 = BLOCK_LEN as u64;

/// A file that has no header within this many bytes is not a tar.
const FIRST_HEADER_LIMIT: u64 = 1 << 20;

/// The limit for a pax header or a dumpdir. It has room for a folder of millions of files.
const MAX_EXTENSION_LEN: u64 = 128 << 20;

/// The limit for all the sparse maps of an archive together. Each run takes 24 bytes of memory.
const MAX_SPARSE_RUNS: usize = 16 << 20;

/// More zeros than this after the last member are padding only if they fill up a record.
const PADDING_LEN: u64 = 2 << 20;

/// The state of the one pass that lists a tar.
pub struct TarLister<'a> {
    pub reader: TarReader<'a>,
    pub members: MemberTree,
    pub sparse_maps: HashMap<u64, Arc<SparseMap>>,
    sparse_runs: usize,
    /// `None` for an uncompressed tar, which needs no spool.
    spool: Option<&'a Spool>,
    damage: &'a DamageLog,
    extensions: TarExtensions,
    last_path: Option<String>,
    /// The files of the cluster that a dumpdir lists as left out.
    unchanged: Vec<String>,
}

/// Why a header did not become a member.
enum HeaderProblem {
    /// What is wrong, in words that follow "the member".
    Damaged(&'static str),
    LaterVolume,
}

impl<'a> TarLister<'a> {
    /// `reader` must be at the start of the tar.
    pub fn new(reader: TarReader<'a>, spool: Option<&'a Spool>, damage: &'a DamageLog) -> Self {
        let (members, sparse_maps, sparse_runs, extensions, last_path, unchanged) =
            Default::default();
        Self {
            reader,
            members,
            sparse_maps,
            sparse_runs,
            spool,
            damage,
            extensions,
            last_path,
            unchanged,
        }
    }

    /// Reads the whole tar into `members` and `sparse_maps`. Damage is reported and skipped. Fails
    /// only if the archive as a whole cannot be used.
    pub fn list(&mut self) -> Result<(), ArchiveError> {
        let (mut gap, mut next) = self.reader.next_header(FIRST_HEADER_LIMIT);
        if next.is_none() {
            return Err(match &self.reader.failure {
                Some(cause) => ArchiveError::DamagedAtStart(cause.to_string()),
                None => ArchiveError::NotArchive,
            });
        }
        while let Some(header) = next {
            self.report_gap(&gap);
            match self.add(&header) {
                Ok(end) if self.reader.position < end => return self.finish(Some("inside")),
                Ok(_) => {}
                Err(HeaderProblem::Damaged(fault)) => {
                    let place = self.place("after");
                    self.damage.report(format_args!("the member {place} {fault}, and is lost"));
                    self.extensions = TarExtensions::default();
                    // Skip the member's data without a second finding.
                    (gap, next) = self.reader.next_header(u64::MAX);
                    gap = SkippedBlocks { leading_zero_blocks: 0, has_data: false, ..gap };
                    if next.is_none() {
                        return self.finish((gap.trailing_zero_blocks == 0).then_some("after"));
                    }
                    continue;
                }
                Err(HeaderProblem::LaterVolume) => {
                    return Err(ArchiveError::unsupported(
                        "a later volume of a multi-volume tar",
                        "Unpack all the volumes with `tar -x -M -f FIRST -f SECOND`, and name the folder.",
                    ));
                }
            }
            self.reader.skip_to(self.reader.position.next_multiple_of(BLOCK));
            (gap, next) = self.reader.next_header(u64::MAX);
        }
        // A complete archive ends with blocks of zeros.
        let is_cut = gap.leading_zero_blocks == 0 && !gap.has_data;
        if !is_cut {
            self.report_ending(&gap);
        }
        self.finish(is_cut.then_some("after"))
    }

    /// A position for a message, as in "after base/1/1259". `preposition` is "after" or "inside".
    fn place(&self, preposition: &str) -> String {
        self.last_path
            .as_ref()
            .map_or("at its start".into(), |path| format!("{preposition} {path}"))
    }

    /// Reports blocks that were skipped before a header. tar would stop silently at zeros there.
    fn report_gap(&mut self, gap: &SkippedBlocks) {
        if gap.has_data || gap.leading_zero_blocks > 0 {
            let (place, resumed) = (self.place("after"), self.reader.position - BLOCK);
            let fault = if gap.has_data { "a damaged header" } else { "an end mark or zeros" };
            self.damage.report(format_args!(
                "the archive has {fault} {place}, and continues at byte {resumed}; any files in between are lost"
            ));
            self.extensions = TarExtensions::default();
        }
    }

    /// Reports anything after the last member that is not a normal end of the archive.
    fn report_ending(&self, gap: &SkippedBlocks) {
        let place = self.place("after");
        // Other bytes may follow the end mark. But if they end in a second end mark, the first one
        // was a zeroed header.
        let is_appendix = gap.leading_zero_blocks >= 2 && gap.trailing_zero_blocks < 2;
        let zeros_len = gap.leading_zero_blocks * BLOCK;
        let largest_record = 1_u64 << self.reader.position.trailing_zeros().min(30);
        if gap.has_data && !is_appendix || self.extensions.is_pending {
            self.damage.report(format_args!(
                "the archive has a damaged header {place}; any files after it are lost"
            ));
        } else if zeros_len > PADDING_LEN.max(largest_record + 2 * BLOCK) {
            self.damage.report(format_args!(
                "the archive has {zeros_len} bytes of zeros {place}, as an unfinished copy would; any files there are lost"
            ));
        }
    }

    /// Reports a truncated or unreadable end, and refuses an incremental tar. `cut` says whether
    /// the archive was truncated "inside" or "after" the last member.
    fn finish(&mut self, cut: Option<&str>) -> Result<(), ArchiveError> {
        let cause = self.reader.failure.as_ref().map(ToString::to_string);
        if self.members.is_empty() {
            return Err(ArchiveError::DamagedAtStart(
                cause.unwrap_or("no file was found in it".into()),
            ));
        }
        match (cut.map(|preposition| self.place(preposition)), cause) {
            (Some(place), None) => self.damage.report(format_args!(
                "the archive is truncated {place}; any files after it are lost"
            )),
            (Some(place), Some(cause)) => self.damage.report(format_args!(
                "the archive cannot be read {place} ({cause}); any files after it are lost"
            )),
            // The compressor's own checksum comes after the last member.
            (None, Some(cause)) => self.damage.report(format_args!(
                "the archive cannot be read to its end ({cause}), so any file in it may be wrong"
            )),
            (None, None) => {}
        }
        // The unchanged files are present if a full archive was concatenated with the incremental
        // one.
        match self.unchanged.iter().find(|path| self.members.get(path).is_none()) {
            Some(path) => Err(ArchiveError::Incremental(path.clone())),
            None => Ok(()),
        }
    }

    /// Reads a member or an extension header with its data. Returns the offset at which the data
    /// should end, which is past the position reached if the archive is truncated.
    fn add(&mut self, header: &Header) -> Result<u64, HeaderProblem> {
        // A volume label leaves its size blank.
        let is_blank = header.as_old().size.iter().all(|byte| matches!(byte, 0 | b' '));
        let size = if is_blank { Ok(0) } else { header.entry_size() };
        let size = size.map_err(|_| HeaderProblem::Damaged("has an invalid size"))?;
        match header.entry_type().as_byte() {
            kind @ (b'L' | b'K' | b'x' | b'X' | b'g') => self.add_extension(kind, size),
            b'M' => Err(HeaderProblem::LaterVolume),
            b'V' => Ok(self.skip(size)),
            _ => self.add_member(header, size),
        }
    }

    fn skip(&mut self, len: u64) -> u64 {
        let end = self.reader.position.saturating_add(len);
        self.reader.skip_to(end);
        end
    }

    fn read_extension(&mut self, len: u64) -> Result<Vec<u8>, HeaderProblem> {
        let mut bytes = Vec::new();
        if len <= MAX_EXTENSION_LEN {
            self.reader.by_ref().take(len).read_to_end(&mut bytes).ok();
        }
        let is_whole = bytes.len() as u64 == len;
        is_whole
            .then_some(bytes)
            .ok_or(HeaderProblem::Damaged("has an extended header of a wrong size"))
    }

    fn add_extension(&mut self, kind: u8, len: u64) -> Result<u64, HeaderProblem> {
        let bytes = self.read_extension(len)?;
        let name = || bytes.split(|&byte| byte == 0).next().map(<[u8]>::to_vec);
        let malformed = HeaderProblem::Damaged("has a malformed pax header");
        match kind {
            b'L' => self.extensions.path = name(),
            b'K' => self.extensions.link_target = name(),
            b'g' => {
                let mut global = TarExtensions::default();
                global.add_pax(&bytes).ok_or(malformed)?;
                if global.is_continued {
                    return Err(HeaderProblem::LaterVolume);
                }
            }
            _ => self.extensions.add_pax(&bytes).ok_or(malformed)?,
        }
        self.extensions.is_pending |= kind != b'g';
        Ok(self.reader.position)
    }

    fn add_member(&mut self, header: &Header, size: u64) -> Result<u64, HeaderProblem> {
        let mut extensions = mem::take(&mut self.extensions);
        let size = extensions.size.unwrap_or(size);
        let name = extensions.sparse.path.clone().or(extensions.path.take());
        let name = name.unwrap_or_else(|| header.path_bytes().into());
        let target = extensions.link_target.take();
        let target = target.unwrap_or_else(|| header.link_name_bytes().unwrap_or_default().into());
        if name.len().max(target.len()) > MAX_PATH_LEN {
            return Err(HeaderProblem::Damaged("has a name that is too long"));
        }
        let path = normalize(&String::from_utf8_lossy(&name));
        let target = String::from_utf8_lossy(&target).into_owned();
        let (member, end) = match header.entry_type().as_byte() {
            // tar takes no data after a hard link or a folder, whatever its size says.
            b'1' => {
                let original = self.members.get(&normalize(&target)).cloned();
                let missing = HeaderProblem::Damaged("is a hard link to a file that is not there");
                (original.ok_or(missing)?, self.reader.position)
            }
            b'5' => (ArchiveMember::Folder, self.reader.position),
            b'2' => (ArchiveMember::Link(target), self.skip(size)),
            // Devices and pipes.
            b'3' | b'4' | b'6' => return Ok(self.skip(size)),
            b'D' => {
                extensions.dumpdir = Some(self.read_extension(size)?);
                (ArchiveMember::Folder, self.reader.position)
            }
            _ if name.ends_with(b"/") => (ArchiveMember::Folder, self.skip(size)),
            _ => self.add_file(&path, header, size, &mut extensions)?,
        };
        self.note_unchanged(&path, &extensions.dumpdir.unwrap_or_default());
        self.last_path = Some(path.clone());
        self.members.insert(path, member);
        Ok(end)
    }

    fn add_file(
        &mut self,
        path: &str,
        header: &Header,
        size: u64,
        extensions: &mut TarExtensions,
    ) -> Result<(ArchiveMember, u64), HeaderProblem> {
        let is_sparse = header.entry_type().is_gnu_sparse() || extensions.sparse.is_present();
        let (mut len, mut stored_len) = (size, size);
        if is_sparse {
            let read = self.read_sparse_map(header, size, extensions).filter(|(map, len)| {
                is_credible(path, *len, map.stored_len)
                    && self.sparse_runs + map.run_count() <= MAX_SPARSE_RUNS
            });
            let map;
            (map, len) = read.ok_or(HeaderProblem::Damaged("has an invalid sparse map"))?;
            stored_len = map.stored_len;
            self.sparse_runs += map.run_count();
            self.sparse_maps.insert(self.reader.position, Arc::new(map));
        }
        let offset = self.reader.position;
        let end = offset.saturating_add(stored_len);
        if let Some(spool) = self.spool.filter(|spool| spool.is_worth_spooling(path, stored_len)) {
            // A member that could not be spooled is read from the stream, or fails there.
            spool.add(MemberData { offset, len: stored_len }, &mut self.reader).ok();
        }
        self.reader.skip_to(end);
        if self.reader.position < end {
            len = len.min(MAX_TRUNCATED_MEMBER_LEN.max(self.reader.position - offset));
        }
        Ok((ArchiveMember::File(MemberData { offset, len }), end))
    }

    /// Returns the map and the file's length with its holes, and stops at the member's data. `None`
    /// if the map is invalid.
    fn read_sparse_map(
        &mut self,
        header: &Header,
        size: u64,
        extensions: &mut TarExtensions,
    ) -> Option<(SparseMap, u64)> {
        let pax = &mut extensions.sparse;
        let (numbers, len, stored_len) = if !pax.is_present() {
            let header = header.as_gnu()?;
            (sparse::read_gnu_map(header, &mut self.reader)?, header.real_size().ok()?, size)
        } else if pax.major == 0 {
            (mem::take(&mut pax.numbers), pax.len?, size)
        } else {
            let end = self.reader.position.checked_add(size).filter(|_| pax.major == 1)?;
            let numbers = sparse::read_leading_map(&mut self.reader, end)?;
            (numbers, pax.len?, end.checked_sub(self.reader.position)?)
        };
        Some((SparseMap::new(&numbers, len, stored_len)?, len))
    }

    /// Records the files that an incremental tar left out. A dumpdir marks unchanged files with
    /// `N`, but also files that `--exclude` matched. So only files that every backup needs are
    /// recorded.
    fn note_unchanged(&mut self, folder: &str, dumpdir: &[u8]) {
        const MAX_UNCHANGED: usize = 10_000;
        let names = dumpdir.split(|&byte| byte == 0).filter_map(|entry| entry.strip_prefix(b"N"));
        let needed = names.filter(|name| name.len() <= MAX_PATH_LEN).filter_map(|name| {
            let path = join(folder, &String::from_utf8_lossy(name));
            let is_relation = relation_file(&path).is_some_and(|file| file.stem.backend.is_none());
            let is_needed = is_relation || name == b"PG_VERSION";
            (is_needed && self.members.get(&path).is_none()).then_some(path)
        });
        self.unchanged.extend(needed.take(MAX_UNCHANGED - self.unchanged.len()));
    }
}
