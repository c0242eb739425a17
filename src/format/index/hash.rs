//! Hash index pages.

use serde::Serialize;

use super::{ITEM_RULES, IndexTuple};
use crate::{
    base::{
        finding::{Code, Defect, defect},
        types::{BlockNumber, INVALID_BLOCK, Oid, Tid},
    },
    format::{
        decode::{Reader, Recorder, Silent, Trace, flags, join_fields},
        integrity::read_magic,
        page::{BLOCK_SIZE, HEADER_LEN, LinePointer, MAXALIGN, Page},
    },
};

const SPECIAL_LEN: usize = 16;
pub const DEFAULT_FILLFACTOR: u8 = 75;

/// The bytes of a page that are available for items and their line pointers.
pub const PAGE_CAPACITY: usize = BLOCK_SIZE - HEADER_LEN - SPECIAL_LEN;

/// The bytes that each entry takes: a tuple header, a hash code, padding and a line pointer.
pub const ENTRY_LEN: usize = 20;

/// The length in bytes of the bitmap in a bitmap page.
pub const BITMAP_LEN: usize = 4096;

const BITMAP_BITS: u32 = BITMAP_LEN as u32 * 8;

const PAGE_ID: u16 = 0xFF80;
const MAGIC: u32 = 0x0644_0640;
const VERSION: u32 = 4;
const MAX_SPLITPOINTS: usize = 98;
const MAX_BITMAPS: usize = 1024;

flags! {
    /// The flags in `hasho_flag`.
    HashPageFlags: u16 {
        LH_OVERFLOW_PAGE = 0x0001,
        LH_BUCKET_PAGE = 0x0002,
        LH_BITMAP_PAGE = 0x0004,
        LH_META_PAGE = 0x0008,
        LH_BUCKET_BEING_POPULATED = 0x0010,
        LH_BUCKET_BEING_SPLIT = 0x0020,
        LH_BUCKET_NEEDS_SPLIT_CLEANUP = 0x0040,
        LH_PAGE_HAS_DEAD_TUPLES = 0x0080,
    }
}

/// The type that a hash page's own flags give it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HashPageType {
    Meta,
    Bucket,
    Overflow,
    Bitmap,
    /// A freed overflow page, or one set aside for a future bucket.
    Unused,
}

/// `HashPageOpaqueData`: the special space of a hash index page.
#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct HashSpecial {
    /// The previous page of the bucket. On a bucket's first page, it is instead the highest bucket
    /// number at the time when the bucket was last split.
    pub hasho_prevblkno: BlockNumber,
    pub hasho_nextblkno: BlockNumber,
    pub hasho_bucket: u32,
    pub hasho_flag: HashPageFlags,
    pub hasho_page_id: u16,
}

impl HashSpecial {
    /// For a page that is the last of its chain.
    pub fn new(hasho_prevblkno: BlockNumber, hasho_bucket: u32, hasho_flag: HashPageFlags) -> Self {
        let (hasho_nextblkno, hasho_page_id) = (INVALID_BLOCK, PAGE_ID);
        Self { hasho_prevblkno, hasho_nextblkno, hasho_bucket, hasho_flag, hasho_page_id }
    }

    /// The special space, as it is stored.
    pub fn to_bytes(self) -> [u8; SPECIAL_LEN] {
        let words =
            [self.hasho_prevblkno, self.hasho_nextblkno, self.hasho_bucket].map(u32::to_le_bytes);
        let halves = [self.hasho_flag.bits(), self.hasho_page_id].map(u16::to_le_bytes);
        join_fields(&[words.as_flattened(), halves.as_flattened()])
    }

    /// Reads the special space. `None` for a page of another access method.
    pub fn of(page: &Page, trace: impl Trace) -> Option<Self> {
        let r = &mut Reader::traced(page.bytes, trace).window(page.special());
        (page.special().len() == SPECIAL_LEN)
            .then(|| Self::read(r).ok())?
            .filter(|special| special.hasho_page_id == PAGE_ID)
    }

    fn read(r: &mut Reader<impl Trace>) -> Result<Self, Defect> {
        Ok(Self {
            hasho_prevblkno: r.field("hasho_prevblkno")?,
            hasho_nextblkno: r.field("hasho_nextblkno")?,
            hasho_bucket: r.field("hasho_bucket")?,
            hasho_flag: r.field("hasho_flag")?,
            hasho_page_id: r.field("hasho_page_id")?,
        })
    }

    /// The page's type, or `None` if the flags of more than one type are set.
    pub fn page_type(&self) -> Option<HashPageType> {
        match self.hasho_flag.bits() & 0x0F {
            0 => Some(HashPageType::Unused),
            1 => Some(HashPageType::Overflow),
            2 => Some(HashPageType::Bucket),
            4 => Some(HashPageType::Bitmap),
            8 => Some(HashPageType::Meta),
            _ => None,
        }
    }

    /// The bucket's next overflow page, or `None` on its last page.
    pub fn next(&self) -> Option<BlockNumber> {
        Some(self.hasho_nextblkno).filter(|&block| block != INVALID_BLOCK)
    }
}

/// The metapage of a hash index. The fields are named as in `hash_metapage_info()`.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct HashMetaPage {
    pub magic: u32,
    pub version: u32,
    pub ntuples: f64,
    /// The average number of entries per bucket above which a bucket is split.
    pub ffactor: u16,
    pub bsize: u16,
    pub bmsize: u16,
    pub bmshift: u16,
    pub maxbucket: u32,
    pub highmask: u32,
    pub lowmask: u32,
    pub ovflpoint: u32,
    pub firstfree: u32,
    pub nmaps: u32,
    pub procid: Oid,
    /// For each split point, the number of overflow and bitmap pages that were allocated up to its
    /// end.
    pub spares: Vec<u32>,
    /// The blocks of the bitmap pages.
    pub mapp: Vec<BlockNumber>,
}

impl HashMetaPage {
    /// The metapage of a new index that expects `tuples` entries, before it has a bitmap page.
    pub fn new(tuples: f64, procid: Oid, ffactor: u16) -> Self {
        let wanted = ((tuples / f64::from(ffactor)) as u64).min(1 << 30);
        let maxbucket = allocated_buckets(wanted) as u32 - 1;
        let (phase, highmask) = (phase_of(maxbucket), (maxbucket + 2).next_power_of_two() - 1);
        Self {
            magic: MAGIC,
            version: VERSION,
            ntuples: 0.0,
            ffactor,
            bsize: PAGE_CAPACITY as u16,
            bmsize: BITMAP_LEN as u16,
            bmshift: BITMAP_BITS.ilog2() as u16,
            maxbucket,
            highmask,
            lowmask: highmask >> 1,
            ovflpoint: phase as u32,
            firstfree: 0,
            nmaps: 0,
            procid,
            // One page is set aside for the first bitmap.
            spares: (0..MAX_SPLITPOINTS).map(|nth| (nth == phase).into()).collect(),
            mapp: vec![0; MAX_BITMAPS],
        }
    }

    /// The bytes after the page header, with their padding.
    pub fn to_bytes(&self) -> Vec<u8> {
        let Self { maxbucket, highmask, lowmask, ovflpoint, firstfree, nmaps, procid, .. } = *self;
        let words = [maxbucket, highmask, lowmask, ovflpoint, firstfree, nmaps, procid.0];
        let mut bytes = [self.magic, self.version].map(u32::to_le_bytes).concat();
        bytes.extend(self.ntuples.to_le_bytes());
        bytes.extend(
            [self.ffactor, self.bsize, self.bmsize, self.bmshift].map(u16::to_le_bytes).concat(),
        );
        for array in [&words[..], &self.spares, &self.mapp] {
            bytes.extend(array.iter().flat_map(|word| word.to_le_bytes()));
        }
        bytes.resize(bytes.len().next_multiple_of(MAXALIGN), 0);
        bytes
    }

    /// Reads a metapage, and checks only its magic number. [`Self::verify`] checks the rest.
    pub fn of(page: &Page, trace: impl Trace) -> Result<Self, Defect> {
        let r = &mut Reader::traced(page.bytes, trace).window(HEADER_LEN..BLOCK_SIZE);
        let magic = read_magic(r, "hashm_magic", MAGIC, Code::MetapageInvalid)?;
        let meta = Self {
            magic,
            version: r.field("hashm_version")?,
            ntuples: r.field("hashm_ntuples")?,
            ffactor: r.field("hashm_ffactor")?,
            bsize: r.field("hashm_bsize")?,
            bmsize: r.field("hashm_bmsize")?,
            bmshift: r.field("hashm_bmshift")?,
            maxbucket: r.field("hashm_maxbucket")?,
            highmask: r.field("hashm_highmask")?,
            lowmask: r.field("hashm_lowmask")?,
            ovflpoint: r.field("hashm_ovflpoint")?,
            firstfree: r.field("hashm_firstfree")?,
            nmaps: r.field("hashm_nmaps")?,
            procid: r.field("hashm_procid")?,
            spares: r.array("hashm_spares", MAX_SPLITPOINTS)?.collect(),
            mapp: r.array("hashm_mapp", MAX_BITMAPS)?.collect(),
        };
        r.align(MAXALIGN)?;
        Ok(meta)
    }

    /// The number of buckets in use.
    pub fn buckets(&self) -> u64 {
        u64::from(self.maxbucket) + 1
    }

    /// Checks that the fields agree with each other. Call it before `block_of_bucket`, `role_of` or
    /// `blocks_in_use`, which may panic otherwise.
    pub fn verify(&self) -> Result<(), Defect> {
        let Self { maxbucket, highmask, lowmask, ovflpoint, nmaps, bmshift, .. } = *self;
        let spares = self.spares.get(..=ovflpoint as usize).filter(|spares| spares.is_sorted());
        let problem = match spares.and_then(<[u32]>::last) {
            None => format!(
                "hashm_spares is not in ascending order up to hashm_ovflpoint ({ovflpoint}), or has no such element"
            ),
            Some(_) if phase_of(maxbucket) != ovflpoint as usize => {
                format!("hashm_maxbucket {maxbucket} is not in split point {ovflpoint}")
            }
            Some(_)
                if lowmask != highmask >> 1
                    || highmask & highmask.wrapping_add(1) != 0
                    || !(lowmask..=highmask).contains(&maxbucket) =>
            {
                format!(
                    "the masks {lowmask:#x} and {highmask:#x} do not fit hashm_maxbucket {maxbucket}"
                )
            }
            Some(&pages)
                if u32::from(bmshift) != BITMAP_BITS.ilog2()
                    || nmaps as usize > MAX_BITMAPS
                    || pages.div_ceil(BITMAP_BITS) > nmaps =>
            {
                format!(
                    "{nmaps} bitmap pages with hashm_bmshift {bmshift} are not valid for {pages} overflow pages"
                )
            }
            Some(_) => return Ok(()),
        };
        Err(defect!(MetapageInvalid, "{problem}"))
    }

    /// `BUCKET_TO_BLKNO`: the block of a bucket's first page. `bucket` must be at most `maxbucket`.
    pub fn block_of_bucket(&self, bucket: u32) -> BlockNumber {
        bucket.wrapping_add(self.spares[phase_of(bucket) - 1]).wrapping_add(1)
    }

    /// What a block after the metapage must hold. The file grows in phases: each phase adds all its
    /// bucket pages at once, and then overflow and bitmap pages one at a time.
    pub fn role_of(&self, block: BlockNumber) -> HashBlockRole {
        let spares = |phase: usize| u64::from(self.spares[phase]);
        let block = u64::from(block);
        let phase = (1..=self.ovflpoint as usize)
            .find(|&phase| block <= buckets_after(phase) + spares(phase));
        match phase.and_then(|phase| Some((phase, block.checked_sub(1 + spares(phase - 1))?))) {
            Some((phase, bucket)) if bucket < buckets_after(phase) => {
                if bucket < self.buckets() {
                    HashBlockRole::Bucket(bucket as u32)
                } else {
                    HashBlockRole::Spare
                }
            }
            Some(_) if self.mapp[..self.nmaps as usize].contains(&(block as u32)) => {
                HashBlockRole::Bitmap
            }
            Some((phase, _)) => {
                let bit = (block - 1 - buckets_after(phase)) as u32;
                HashBlockRole::Overflow {
                    bitmap: self.mapp[(bit / BITMAP_BITS) as usize],
                    bit: (bit % BITMAP_BITS) as usize,
                }
            }
            None => HashBlockRole::Spare,
        }
    }

    /// The minimum number of blocks that the file must have.
    pub fn blocks_in_use(&self) -> u64 {
        let phase = self.ovflpoint as usize;
        let has_overflow = self.spares[phase] > self.spares[phase - 1];
        1 + u64::from(self.spares[phase])
            + if has_overflow { buckets_after(phase) } else { self.buckets() }
    }
}

/// What a block of a hash index must hold, according to the metapage.
#[derive(Clone, Copy, Debug)]
pub enum HashBlockRole {
    /// The first page of the bucket with this number.
    Bucket(u32),
    Bitmap,
    /// An overflow page. Bit `bit` of the page at block `bitmap` says whether it is in use.
    Overflow {
        bitmap: BlockNumber,
        bit: usize,
    },
    /// A page that is not in use yet, such as one that is reserved for a future bucket.
    Spare,
}

/// How many buckets have pages in the file after a split point phase. The number doubles in each
/// phase up to 512. After that, each doubling takes four phases.
fn buckets_after(phase: usize) -> u64 {
    match phase.checked_sub(10) {
        None => 1 << phase,
        Some(step) => (128 << (step / 4)) * (5 + step as u64 % 4),
    }
}

/// The split point phase that allocated a bucket's page. Phase 1 allocates buckets 0 and 1.
fn phase_of(bucket: u32) -> usize {
    (1..).find(|&phase| u64::from(bucket) < buckets_after(phase)).expect("the phases have no end")
}

/// `_hash_hashkey2bucket`: the bucket of a hash code in an index with `buckets` buckets. It is the
/// code's low bits, without the highest of them if that bucket does not exist yet.
#[inline]
pub fn bucket_of(hash: u32, buckets: u64) -> u64 {
    let mask = buckets.next_power_of_two() - 1;
    let bucket = u64::from(hash) & mask;
    if bucket < buckets { bucket } else { bucket & (mask >> 1) }
}

/// How many buckets have pages in the file when `buckets` buckets are in use.
pub fn allocated_buckets(buckets: u64) -> u64 {
    buckets_after(phase_of(u32::try_from(buckets.saturating_sub(1)).unwrap_or(u32::MAX)))
}

/// An index tuple of a hash index. It stores the key's hash code, and not the key.
#[derive(Clone, Copy, Debug)]
pub struct HashEntry<'a> {
    pub tuple: IndexTuple<'a>,
    pub hash: u32,
}

impl<'a> HashEntry<'a> {
    #[inline]
    fn read(r: &mut Reader<'a, impl Trace>) -> Result<Self, Defect> {
        Ok(Self { tuple: IndexTuple::read(r)?, hash: r.field("hash code")? })
    }

    /// Reads the entry that a line pointer points to, even if the line pointer is marked dead.
    #[inline]
    pub fn at(page: &Page<'a>, pointer: LinePointer) -> Result<Self, Defect> {
        Self::read(&mut Reader::new(page.item(pointer, ITEM_RULES)?))
    }

    /// The heap tuple that the entry points to.
    pub fn ctid(&self) -> Tid {
        self.tuple.t_tid
    }
}

/// The bitmap of a bitmap page. It has a bit for each overflow page, set while that page is in use.
fn bitmap<'a>(page: &Page<'a>, trace: impl Trace) -> &'a [u8] {
    Reader::traced(page.bytes, trace).window(HEADER_LEN..HEADER_LEN + BITMAP_LEN).rest("bitmap")
}

/// Whether bit `bit` of a bitmap page is set. `None` if the bitmap has no such bit.
pub fn is_in_use(page: &Page, bit: usize) -> Option<bool> {
    Some(bitmap(page, Silent).get(bit / 8)? >> (bit % 8) & 1 == 1)
}

/// Records the fields of a hash index page after its header, for the hex view.
pub fn annotate(page: &Page, recorder: &Recorder) {
    HashSpecial::of(page, recorder.group("special"));
    match HashSpecial::of(page, Silent).and_then(|special| special.page_type()) {
        Some(HashPageType::Meta) => drop(HashMetaPage::of(page, recorder.group("metapage"))),
        Some(HashPageType::Bitmap) => {
            bitmap(page, recorder.group("bitmap page"));
        }
        _ => {
            return page.annotate_items(recorder, "item", ITEM_RULES, |_, item| {
                HashEntry::read(item).and_then(|_| item.align(MAXALIGN))
            });
        }
    }
    recorder.group("").span("free space", page.gap());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_file_grows_by_halves_and_then_by_quarters() {
        let allocated = [0, 2, 3, 300, 512, 513, 640, 641, 1025].map(allocated_buckets);
        assert_eq!(allocated, [2, 2, 4, 512, 512, 640, 640, 768, 1280]);
    }
}
