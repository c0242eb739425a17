//! The map of a file in a block incremental backup: which backup has each block, and where.
//!
//! Blocks are compressed and encrypted in groups, which pgBackRest calls super blocks. The map is a list of runs. Each
//! run names one backup, and lists consecutive blocks of the file that this backup has.

use std::collections::BTreeMap;

use super::manifest::BlockLayout;
use crate::base::finding::{Defect, defect};

/// A group is decoded in memory. pgBackRest's default is 1 MB.
const MAX_GROUP_LEN: u64 = 256 << 20;

/// Some blocks that are stored together.
#[derive(Clone, Copy)]
pub struct BlockGroup {
    /// An index into the manifest's references.
    pub reference: usize,
    pub bundle: Option<u64>,
    pub offset: u64,
    pub stored_len: u64,
    /// The bytes in its blocks.
    pub len: u64,
}

/// Where one block of the file is.
pub struct MappedBlock<'a> {
    /// An index into [`BlockPlaces::groups`].
    pub group: usize,
    /// How many blocks come before it in that group.
    pub position: u64,
    /// The first bytes of its XXH3 hash of 128 bits.
    pub checksum: &'a [u8],
}

/// A decoded map.
pub struct BlockPlaces {
    pub groups: Vec<BlockGroup>,
    /// Each block's group and position.
    places: Vec<(u32, u32)>,
    checksums: Vec<u8>,
    checksum_len: usize,
}

/// The unread bytes of a map.
struct MapInput<'a>(&'a [u8]);

fn damaged(what: &str) -> Defect {
    defect!(ArchiveDamaged, "its block map is damaged: {what}")
}

impl MapInput<'_> {
    /// Seven bits in each byte, the lowest first.
    fn number(&mut self) -> Result<u64, Defect> {
        let len = self
            .0
            .iter()
            .take(10)
            .position(|byte| byte & 0x80 == 0)
            .ok_or_else(|| damaged("a number has no end"))?
            + 1;
        let bytes = self.0.split_off(..len).expect("it has that many");
        Ok(bytes.iter().rev().fold(0, |number, byte| number << 7 | u64::from(byte & 0x7F)))
    }

    fn number_if(&mut self, is_present: bool) -> Result<Option<u64>, Defect> {
        is_present.then(|| self.number()).transpose()
    }

    /// A number whose three lowest bits are flags.
    fn flagged(&mut self) -> Result<(u64, [bool; 3]), Defect> {
        self.number().map(|number| (number >> 3, [1, 2, 4].map(|bit| number & bit != 0)))
    }
}

impl BlockPlaces {
    /// `map` must be decrypted. Fails unless it has the blocks of a file of `file_len` bytes.
    pub fn read(map: &[u8], layout: BlockLayout, file_len: u64) -> Result<Self, Defect> {
        let (input, BlockLayout { block_len, checksum_len, .. }) = (&mut MapInput(map), layout);
        if block_len == 0 || !(1..=16).contains(&checksum_len) || input.number()? & 1 != 0 {
            return Err(damaged("it has an unknown version or an invalid block size"));
        }
        let mut whole =
            Self { groups: Vec::new(), places: Vec::new(), checksums: Vec::new(), checksum_len };
        // For each backup so far: its latest group, and the position after the latest block in that group.
        let (mut latest, mut last_stored_len) = (BTreeMap::<u64, (usize, u64)>::new(), 0_u64);
        loop {
            let (reference, [is_last_run, second_flag, third_flag]) = input.flagged()?;
            let known = latest.get(&reference).copied();
            let (mut next, mut has_more_groups) = match known {
                None => {
                    let (bundle, offset) =
                        (input.number_if(second_flag)?, input.number_if(third_flag)?.unwrap_or(0));
                    (
                        BlockGroup {
                            reference: reference as usize,
                            bundle,
                            offset,
                            stored_len: 0,
                            len: block_len,
                        },
                        true,
                    )
                }
                // The run goes on within the group at which this backup's last run ended.
                Some((group, position)) if second_flag => {
                    latest.insert(
                        reference,
                        (group, whole.add_blocks(input, (group, position), None)?),
                    );
                    last_stored_len = whole.groups[group].stored_len;
                    (whole.groups[group], !third_flag)
                }
                Some((group, _)) => {
                    let (before, gap) =
                        (whole.groups[group], input.number_if(third_flag)?.unwrap_or(0));
                    (BlockGroup { offset: before.offset.saturating_add(gap), ..before }, true)
                }
            };
            while has_more_groups {
                let (size, [is_last_group, has_new_len, is_partly_used]) = input.flagged()?;
                next.offset = next.offset.saturating_add(next.stored_len);
                // After the first, each stored length is a difference, with its sign in the lowest bit.
                let difference = (size >> 1) ^ (size & 1).wrapping_neg();
                next.stored_len = if last_stored_len == 0 {
                    size
                } else {
                    last_stored_len.wrapping_add(difference)
                };
                if let Some(blocks) = input.number_if(has_new_len)? {
                    let rest = input.number_if(blocks & 1 != 0)?.unwrap_or(0);
                    next.len = (blocks >> 1).saturating_mul(block_len).saturating_add(rest);
                }
                if next.len.max(next.stored_len / 2) > MAX_GROUP_LEN {
                    return Err(damaged("a super block is larger than 256 MB"));
                }
                let (group, count) =
                    (whole.groups.len(), (!is_partly_used).then(|| next.len.div_ceil(block_len)));
                whole.groups.push(next);
                latest.insert(reference, (group, whole.add_blocks(input, (group, 0), count)?));
                (last_stored_len, has_more_groups) = (next.stored_len, !is_last_group);
            }
            if is_last_run {
                break;
            }
        }
        (whole.places.len() as u64 == file_len.div_ceil(block_len))
            .then_some(whole)
            .ok_or_else(|| damaged("it has another number of blocks than the file"))
    }

    /// Reads the checksums of blocks from `position` on in `group`. Without `count`, the map says how many there are,
    /// and how many are skipped before them. Returns the position after them.
    fn add_blocks(
        &mut self,
        input: &mut MapInput,
        (group, position): (usize, u64),
        count: Option<u64>,
    ) -> Result<u64, Defect> {
        let (count, skipped) = match count {
            Some(count) => (count, 0),
            None => {
                let number = input.number()?;
                ((number >> 1) + 1, input.number_if(number & 1 != 0)?.unwrap_or(0))
            }
        };
        let checksums = input
            .0
            .split_off(..(count as usize).saturating_mul(self.checksum_len))
            .ok_or_else(|| damaged("it ends early"))?;
        let first = position.saturating_add(skipped);
        let end = u32::try_from(first.saturating_add(count))
            .map_err(|_| damaged("a block is outside its super block"))?;
        self.checksums.extend(checksums);
        self.places.extend((first as u32..end).map(|position| (group as u32, position)));
        Ok(end.into())
    }

    /// `None` beyond the end of the file.
    pub fn block(&self, number: usize) -> Option<MappedBlock<'_>> {
        let &(group, position) = self.places.get(number)?;
        let checksum = &self.checksums[number * self.checksum_len..][..self.checksum_len];
        Some(MappedBlock { group: group as usize, position: position.into(), checksum })
    }
}
