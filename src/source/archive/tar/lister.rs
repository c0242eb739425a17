//! From the headers of a tar to its members, and to findings where some may be lost.

use std::{collections::HashMap, io::Read, mem, sync::Arc};

use tar::Header;

use super::{
    blocks::{BLOCK_LEN, Blocks, Gap},
    extensions::Extensions,
    sparse::{self, SparseMap},
};
use crate::source::{
    archive::{
        ArchiveError,
        damage::{CUT_MEMBER_LEN, DamageLog, is_credible},
        members::{Content, MAX_PATH_LEN, Member, Members, normalize, relation_file},
        spool::Spool,
    },
    join,
};

const BLOCK: u64 = BLOCK_LEN as u64;

/// A file that has no header this early is no tar.
const FIRST_HEADER_LIMIT: u64 = 1 << 20;

/// Of pax records or a dumpdir. It has room for a folder of millions of files.
const MAX_EXTENSION_LEN: u64 = 128 << 20;

/// In all the sparse maps of an archive, which take 24 bytes of memory for each.
const MAX_SPARSE_RUNS: usize = 16 << 20;

/// More zeros than this after the last member are padding only if they fill up a record.
const PADDING_LEN: u64 = 2 << 20;

pub struct Lister<'a> {
    pub blocks: Blocks<'a>,
    pub members: Members,
    pub sparse_maps: HashMap<u64, Arc<SparseMap>>,
    sparse_runs: usize,
    /// `None` for a plain tar, which needs none.
    spool: Option<&'a Spool>,
    damage: &'a DamageLog,
    extensions: Extensions,
    last_path: Option<String>,
    /// The files of the cluster that a dumpdir lists as left out.
    unchanged: Vec<String>,
}

/// Why a header gave no member.
enum Problem {
    /// What is wrong with the member.
    Damaged(&'static str),
    LaterVolume,
}

impl<'a> Lister<'a> {
    pub fn new(blocks: Blocks<'a>, spool: Option<&'a Spool>, damage: &'a DamageLog) -> Self {
        let (members, sparse_maps, sparse_runs, extensions, last_path, unchanged) =
            Default::default();
        Self {
            blocks,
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

    pub fn list(&mut self) -> Result<(), ArchiveError> {
        let (mut gap, mut next) = self.blocks.next_header(FIRST_HEADER_LIMIT);
        if next.is_none() {
            return Err(match &self.blocks.failure {
                Some(cause) => ArchiveError::DamagedAtStart(cause.to_string()),
                None => ArchiveError::NotArchive,
            });
        }
        while let Some(header) = next {
            self.report_gap(&gap);
            match self.add(&header) {
                Ok(end) if self.blocks.position < end => return self.finish(Some("inside")),
                Ok(_) => {}
                Err(Problem::Damaged(fault)) => {
                    let place = self.place("after");
                    self.damage.report(format_args!("the member {place} {fault}, and is lost"));
                    self.extensions = Extensions::default();
                    // Its data is passed over without a second finding.
                    (gap, next) = self.blocks.next_header(u64::MAX);
                    gap = Gap { leading_zero_blocks: 0, has_data: false, ..gap };
                    if next.is_none() {
                        return self.finish((gap.trailing_zero_blocks == 0).then_some("after"));
                    }
                    continue;
                }
                Err(Problem::LaterVolume) => {
                    return Err(ArchiveError::unsupported(
                        "a later volume of a multi-volume tar",
                        "Unpack all the volumes with `tar -x -M -f FIRST -f SECOND`, and name the folder.",
                    ));
                }
            }
            self.blocks.skip_to(self.blocks.position.next_multiple_of(BLOCK));
            (gap, next) = self.blocks.next_header(u64::MAX);
        }
        // A whole archive ends with blocks of zeros.
        let is_cut = gap.leading_zero_blocks == 0 && !gap.has_data;
        if !is_cut {
            self.report_ending(&gap);
        }
        self.finish(is_cut.then_some("after"))
    }

    /// `preposition` is "after" or "inside".
    fn place(&self, preposition: &str) -> String {
        self.last_path
            .as_ref()
            .map_or("at its start".into(), |path| format!("{preposition} {path}"))
    }

    /// Of a gap that a header follows. tar would stop at zeros there, and say nothing.
    fn report_gap(&mut self, gap: &Gap) {
        if gap.has_data || gap.leading_zero_blocks > 0 {
            let (place, resumed) = (self.place("after"), self.blocks.position - BLOCK);
            let fault = if gap.has_data { "a damaged header" } else { "an end mark or zeros" };
            self.damage.report(format_args!(
                "the archive has {fault} {place}, and goes on at byte {resumed}; any files between are lost"
            ));
            self.extensions = Extensions::default();
        }
    }

    /// Of what follows the last member.
    fn report_ending(&self, gap: &Gap) {
        let place = self.place("after");
        // Other bytes may follow the end mark. If they end in another, the first was a zeroed header.
        let is_appendix = gap.leading_zero_blocks >= 2 && gap.trailing_zero_blocks < 2;
        let zeros_len = gap.leading_zero_blocks * BLOCK;
        let largest_record = 1_u64 << self.blocks.position.trailing_zeros().min(30);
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

    /// `cut` tells whether the archive broke off "inside" or "after" the last member.
    fn finish(&mut self, cut: Option<&str>) -> Result<(), ArchiveError> {
        let cause = self.blocks.failure.as_ref().map(ToString::to_string);
        if self.members.is_empty() {
            return Err(ArchiveError::DamagedAtStart(cause.unwrap_or("it holds none".into())));
        }
        match (cut.map(|preposition| self.place(preposition)), cause) {
            (Some(place), None) => self.damage.report(format_args!(
                "the archive breaks off {place}; any files after it are lost"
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
        // A full archive that was joined to the incremental one has them.
        match self.unchanged.iter().find(|path| self.members.get(path).is_none()) {
            Some(path) => Err(ArchiveError::Incremental(path.clone())),
            None => Ok(()),
        }
    }

    /// Reads a member or an extension to its end, and gives where that should be.
    fn add(&mut self, header: &Header) -> Result<u64, Problem> {
        // A volume label leaves its size blank.
        let is_blank = header.as_old().size.iter().all(|byte| matches!(byte, 0 | b' '));
        let size = if is_blank { Ok(0) } else { header.entry_size() };
        let size = size.map_err(|_| Problem::Damaged("has an invalid size"))?;
        match header.entry_type().as_byte() {
            kind @ (b'L' | b'K' | b'x' | b'X' | b'g') => self.add_extension(kind, size),
            b'M' => Err(Problem::LaterVolume),
            b'V' => Ok(self.skip(size)),
            _ => self.add_member(header, size),
        }
    }

    fn skip(&mut self, len: u64) -> u64 {
        let end = self.blocks.position.saturating_add(len);
        self.blocks.skip_to(end);
        end
    }

    fn read_extension(&mut self, len: u64) -> Result<Vec<u8>, Problem> {
        let mut bytes = Vec::new();
        if len <= MAX_EXTENSION_LEN {
            self.blocks.by_ref().take(len).read_to_end(&mut bytes).ok();
        }
        let is_whole = bytes.len() as u64 == len;
        is_whole.then_some(bytes).ok_or(Problem::Damaged("has an extended header of a wrong size"))
    }

    fn add_extension(&mut self, kind: u8, len: u64) -> Result<u64, Problem> {
        let bytes = self.read_extension(len)?;
        let name = || bytes.split(|&byte| byte == 0).next().map(<[u8]>::to_vec);
        let malformed = Problem::Damaged("has a malformed pax header");
        match kind {
            b'L' => self.extensions.path = name(),
            b'K' => self.extensions.link_target = name(),
            b'g' => {
                let mut global = Extensions::default();
                global.add_pax(&bytes).ok_or(malformed)?;
                if global.is_continued {
                    return Err(Problem::LaterVolume);
                }
            }
            _ => self.extensions.add_pax(&bytes).ok_or(malformed)?,
        }
        self.extensions.is_pending |= kind != b'g';
        Ok(self.blocks.position)
    }

    fn add_member(&mut self, header: &Header, size: u64) -> Result<u64, Problem> {
        let mut extensions = mem::take(&mut self.extensions);
        let size = extensions.size.unwrap_or(size);
        let name = extensions.sparse.path.clone().or(extensions.path.take());
        let name = name.unwrap_or_else(|| header.path_bytes().into());
        let target = extensions.link_target.take();
        let target = target.unwrap_or_else(|| header.link_name_bytes().unwrap_or_default().into());
        if name.len().max(target.len()) > MAX_PATH_LEN {
            return Err(Problem::Damaged("has a name that is too long"));
        }
        let path = normalize(&String::from_utf8_lossy(&name));
        let target = String::from_utf8_lossy(&target).into_owned();
        let (member, end) = match header.entry_type().as_byte() {
            // tar takes no data after a hard link or a folder, whatever its size says.
            b'1' => {
                let original = self.members.get(&normalize(&target)).cloned();
                let missing = Problem::Damaged("is a hard link to a file that is not there");
                (original.ok_or(missing)?, self.blocks.position)
            }
            b'5' => (Member::Folder, self.blocks.position),
            b'2' => (Member::Link(target), self.skip(size)),
            // Devices and pipes.
            b'3' | b'4' | b'6' => return Ok(self.skip(size)),
            b'D' => {
                extensions.dumpdir = Some(self.read_extension(size)?);
                (Member::Folder, self.blocks.position)
            }
            _ if name.ends_with(b"/") => (Member::Folder, self.skip(size)),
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
        extensions: &mut Extensions,
    ) -> Result<(Member, u64), Problem> {
        let is_sparse = header.entry_type().is_gnu_sparse() || extensions.sparse.is_present();
        let (mut len, mut stored_len) = (size, size);
        if is_sparse {
            let read = self.read_sparse_map(header, size, extensions).filter(|(map, len)| {
                is_credible(path, *len, map.stored_len)
                    && self.sparse_runs + map.run_count() <= MAX_SPARSE_RUNS
            });
            let map;
            (map, len) = read.ok_or(Problem::Damaged("has an invalid sparse map"))?;
            stored_len = map.stored_len;
            self.sparse_runs += map.run_count();
            self.sparse_maps.insert(self.blocks.position, Arc::new(map));
        }
        let offset = self.blocks.position;
        let end = offset.saturating_add(stored_len);
        if let Some(spool) = self.spool.filter(|spool| spool.is_worth_spooling(path, stored_len)) {
            // A member that could not be spooled is read from the stream, or fails there.
            spool.add(Content { offset, len: stored_len }, &mut self.blocks).ok();
        }
        self.blocks.skip_to(end);
        if self.blocks.position < end {
            len = len.min(CUT_MEMBER_LEN.max(self.blocks.position - offset));
        }
        Ok((Member::File(Content { offset, len }), end))
    }

    /// With the length of the file. The member's data comes next.
    fn read_sparse_map(
        &mut self,
        header: &Header,
        size: u64,
        extensions: &mut Extensions,
    ) -> Option<(SparseMap, u64)> {
        let pax = &mut extensions.sparse;
        let (numbers, len, stored_len) = if !pax.is_present() {
            let header = header.as_gnu()?;
            (sparse::read_gnu_map(header, &mut self.blocks)?, header.real_size().ok()?, size)
        } else if pax.major == 0 {
            (mem::take(&mut pax.numbers), pax.len?, size)
        } else {
            let end = self.blocks.position.checked_add(size).filter(|_| pax.major == 1)?;
            let numbers = sparse::read_leading_map(&mut self.blocks, end)?;
            (numbers, pax.len?, end.checked_sub(self.blocks.position)?)
        };
        Some((SparseMap::new(&numbers, len, stored_len)?, len))
    }

    /// A dumpdir marks with `N` what did not change since the last dump, but also what `--exclude`
    /// left out. So only the files count that no backup of a cluster leaves out.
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
