//! What every record has: a header, references to blocks with their images and data, and main data.

use std::ops::Range;

use super::kind::WalRecordType;
use crate::{
    base::{
        dialect::Dialect,
        finding::{Defect, defect},
        types::{BlockNumber, Fork, Locator, Lsn, LsnRange, Xid, named},
    },
    format::{
        decode::{Reader, Recorder, Silent, Trace, flags},
        page::BLOCK_SIZE,
    },
};

/// `SizeOfXLogRecord`.
pub const HEADER_LEN: usize = 24;

/// No server can allocate a longer record.
pub const MAX_LEN: usize = 1 << 30;

const MAX_BLOCK_ID: u8 = 32;
const ID_TOPLEVEL_XID: u8 = 252;
const ID_ORIGIN: u8 = 253;
const ID_DATA_LONG: u8 = 254;
const ID_DATA_SHORT: u8 = 255;

const FORK_MASK: u8 = 0x0F;

/// `XLogRecord`: the fixed header that every record begins with.
#[derive(Clone, Copy, Debug, Default)]
pub struct WalRecordHeader {
    pub xl_tot_len: u32,
    pub xl_xid: Xid,
    pub xl_prev: Lsn,
    pub xl_info: u8,
    pub xl_rmid: u8,
    pub xl_crc: u32,
}

impl WalRecordHeader {
    /// Decodes a header. Nothing in it is checked.
    #[inline(always)]
    pub fn of(bytes: &[u8; HEADER_LEN]) -> Self {
        Self::read(&mut Reader::new(bytes)).expect("it is all there")
    }

    #[inline(always)]
    fn read(r: &mut Reader<impl Trace>) -> Result<Self, Defect> {
        Ok(Self {
            xl_tot_len: r.field("xl_tot_len")?,
            xl_xid: r.field("xl_xid")?,
            xl_prev: r.field("xl_prev")?,
            xl_info: r.field("xl_info")?,
            xl_rmid: r.field("xl_rmid")?,
            xl_crc: r.aligned("xl_crc")?,
        })
    }
}

flags! {
    /// `fork_flags` of a block reference. The low four bits are the fork.
    ForkFlags: u8 {
        HAS_IMAGE = 0x10,
        HAS_DATA = 0x20,
        WILL_INIT = 0x40,
        SAME_REL = 0x80,
    }
}

/// How `wal_compression` compressed a full-page image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageCompression {
    Pglz,
    Lz4,
    Zstd,
}

named!(ImageCompression { Pglz => "pglz", Lz4 => "lz4", Zstd => "zstd" });

/// How a full-page image is stored. It leaves out the hole between the line pointers and the items.
#[derive(Clone, Copy, Debug)]
pub struct BlockImage {
    pub length: u16,
    pub hole_offset: u16,
    pub hole_length: u16,
    pub compression: Option<ImageCompression>,
    /// Whether replay restores the image. It does not for one that `wal_consistency_checking`
    /// added.
    pub is_applied: bool,
}

impl BlockImage {
    #[inline(always)]
    fn read(r: &mut Reader<impl Trace>, dialect: Dialect) -> Result<Self, Defect> {
        let (length, hole_offset): (u16, u16) = (r.field("length")?, r.field("hole_offset")?);
        let bimg_info: u8 = r.field("bimg_info")?;
        let has = |bit: u8| bimg_info & bit != 0;
        let (is_applied, compression) = if dialect.images_name_their_compression() {
            let methods = [
                (0x04, ImageCompression::Pglz),
                (0x08, ImageCompression::Lz4),
                (0x10, ImageCompression::Zstd),
            ];
            (has(0x02), methods.into_iter().find(|&(bit, _)| has(bit)).map(|(_, method)| method))
        } else {
            (has(0x04), has(0x02).then_some(ImageCompression::Pglz))
        };
        let hole_length = match compression {
            Some(_) => r.field_if(has(0x01), "hole_length")?.unwrap_or(0),
            None => (BLOCK_SIZE as u16).wrapping_sub(length),
        };
        if usize::from(hole_offset) + usize::from(hole_length) > BLOCK_SIZE {
            return Err(defect!(
                WalRecordDamaged,
                "an image's hole, {hole_length} bytes at {hole_offset}, is outside the page"
            ));
        }
        Ok(Self { length, hole_offset, hole_length, compression, is_applied })
    }
}

/// A record's reference to a block that it changes.
#[derive(Clone, Copy, Debug)]
pub struct BlockRef {
    pub id: u8,
    pub locator: Locator,
    pub fork: Fork,
    pub block: BlockNumber,
    /// Whether replay initialises the page, and so does not need its old contents.
    pub will_init: bool,
    pub image: Option<BlockImage>,
    pub data_length: u16,
    /// Where the block's image starts, counted from the end of the headers. Its data follows the
    /// image.
    offset: u32,
}

impl BlockRef {
    /// The bytes of the block's image as it is stored, or zero if there is none.
    #[inline]
    pub fn image_len(&self) -> usize {
        self.image.map_or(0, |image| image.length.into())
    }
}

/// Where a record's parts are. A reader reuses one for all its records, so that reading does not
/// allocate.
#[derive(Debug, Default)]
pub struct RecordLayout {
    pub blocks: Vec<BlockRef>,
    /// The replication origin that the change came from.
    pub origin: Option<u16>,
    /// The top-level transaction. Only a subtransaction's first record has it, and only when
    /// `wal_level` is `logical`.
    pub toplevel_xid: Option<Xid>,
    /// The bytes of all the record's images, as they are stored.
    pub image_len: usize,
    pub main_data_len: usize,
    headers_end: usize,
}

impl RecordLayout {
    /// Decodes the headers of the record that `r` holds whole, as `DecodeXLogRecord` does. Fails if
    /// they contradict the record's length.
    #[inline(always)]
    pub fn read(&mut self, mut r: Reader<impl Trace>, dialect: Dialect) -> Result<(), Defect> {
        let r = &mut r;
        WalRecordHeader::read(r)?;
        self.blocks.clear();
        (self.origin, self.toplevel_xid) = (None, None);
        let (mut payload_len, mut image_len, mut main_data_len) = (0, 0, 0);
        while r.remaining().len() > payload_len + main_data_len {
            match r.field::<u8>("id")? {
                id @ ..=MAX_BLOCK_ID => {
                    let (image, data) = self.read_block(r, id, payload_len as u32, dialect)?;
                    (payload_len, image_len) = (payload_len + image + data, image_len + image);
                }
                ID_DATA_SHORT => main_data_len = r.field::<u8>("data_length")?.into(),
                ID_DATA_LONG => main_data_len = r.field::<u32>("data_length")? as usize,
                ID_ORIGIN => self.origin = Some(r.field("origin")?),
                ID_TOPLEVEL_XID => self.toplevel_xid = Some(r.field("toplevel_xid")?),
                id => {
                    return Err(defect!(WalRecordDamaged, "block id {id} is above {MAX_BLOCK_ID}"));
                }
            }
        }
        (self.image_len, self.main_data_len, self.headers_end) =
            (image_len, main_data_len, r.position());
        let (claimed, left) = (payload_len + main_data_len, r.remaining().len());
        if claimed != left {
            return Err(defect!(
                WalRecordDamaged,
                "its parts claim {claimed} bytes, and {left} are left"
            ));
        }
        Ok(())
    }

    /// Adds a block reference, and returns the lengths of the block's image and data.
    #[inline(always)]
    fn read_block(
        &mut self,
        r: &mut Reader<impl Trace>,
        id: u8,
        offset: u32,
        dialect: Dialect,
    ) -> Result<(usize, usize), Defect> {
        let previous = self.blocks.last();
        let flags: ForkFlags = r.field("fork_flags")?;
        let invalid = || invalid_reference(id, flags);
        let fork = Fork::from_number(flags.bits() & FORK_MASK);
        let fork = fork
            .filter(|_| previous.is_none_or(|previous| previous.id < id))
            .ok_or_else(invalid)?;
        let data_length = r.field("data_length")?;
        let image = match flags.contains(ForkFlags::HAS_IMAGE) {
            true => Some(BlockImage::read(r, dialect)?),
            false => None,
        };
        // Read member by member. Read as one leaf, it goes through memory and stalls the processor.
        let Locator { reltablespace, reldatabase, relfilenode } =
            match flags.contains(ForkFlags::SAME_REL) {
                true => previous.ok_or_else(invalid)?.locator,
                false => Locator {
                    reltablespace: r.field("spcOid")?,
                    reldatabase: r.field("dbOid")?,
                    relfilenode: r.field("relNumber")?,
                },
            };
        let (locator, block) =
            (Locator { reltablespace, reldatabase, relfilenode }, r.field("block")?);
        let will_init = flags.contains(ForkFlags::WILL_INIT);
        self.blocks.push(BlockRef {
            id,
            locator,
            fork,
            block,
            will_init,
            image,
            data_length,
            offset,
        });
        Ok((image.map_or(0, |image| image.length.into()), data_length.into()))
    }
}

#[cold]
fn invalid_reference(id: u8, flags: ForkFlags) -> Defect {
    defect!(
        WalRecordDamaged,
        "block {id} is out of order, or its fork_flags {:#04x} name no file",
        flags.bits()
    )
}

/// A whole record with a valid CRC, without the page headers that interrupted it. An inner loop
/// passes a copy to the functions that it seldom calls, because a reference would force it to store
/// every record in memory.
#[derive(Clone, Copy)]
pub struct WalRecord<'a> {
    pub start: Lsn,
    /// Where the record's padding ends. For a segment switch, the end of the segment.
    pub end: Lsn,
    pub header: WalRecordHeader,
    pub record_type: WalRecordType,
    pub layout: &'a RecordLayout,
    pub bytes: &'a [u8],
    pub dialect: Dialect,
}

impl<'a> WalRecord<'a> {
    /// Decodes a copy of a record whose CRC was checked before. Other bytes may follow the record
    /// in `bytes`. `None` if the copy is cut short or malformed.
    pub fn from_copy(
        bytes: &'a [u8],
        extent: LsnRange,
        layout: &'a mut RecordLayout,
        dialect: Dialect,
    ) -> Option<Self> {
        let header = WalRecordHeader::of(bytes.first_chunk()?);
        let bytes = bytes.get(..header.xl_tot_len as usize)?;
        layout.read(Reader::new(bytes), dialect).ok()?;
        let record_type = WalRecordType::new(header.xl_rmid, header.xl_info, dialect);
        Some(Self {
            start: extent.start_lsn,
            end: extent.end_lsn,
            header,
            record_type,
            layout,
            bytes,
            dialect,
        })
    }

    /// The block references, in the order of their ids.
    #[inline]
    pub fn blocks(&self) -> &'a [BlockRef] {
        &self.layout.blocks
    }

    /// The block reference with this id, if the record has one.
    pub fn block(&self, id: u8) -> Option<&'a BlockRef> {
        self.blocks().iter().find(|block| block.id == id)
    }

    /// The block's image as it is stored: without its hole, and perhaps compressed.
    pub fn image_of(&self, block: &BlockRef) -> &'a [u8] {
        &self.bytes[self.image_range(block)]
    }

    fn image_range(&self, block: &BlockRef) -> Range<usize> {
        let start = self.layout.headers_end + block.offset as usize;
        start..start + block.image_len()
    }

    /// A reader of the main data. [`RecordData`](super::data::RecordData) decodes it.
    #[inline]
    pub fn main_data(&self) -> Reader<'a> {
        self.traced_main_data(Silent)
    }

    /// A reader of the main data that reports each field to `trace`.
    #[inline]
    pub fn traced_main_data<T: Trace>(&self, trace: T) -> Reader<'a, T> {
        let len = self.bytes.len();
        Reader::traced(self.bytes, trace).window(len - self.layout.main_data_len..len)
    }

    /// A reader of a block's data. `None` if the block has no data, as is usual when it has an
    /// image.
    pub fn block_data<T: Trace>(&self, id: u8, trace: T) -> Option<Reader<'a, T>> {
        let block = self.block(id).filter(|block| block.data_length > 0)?;
        let start = self.image_range(block).end;
        Some(
            Reader::traced(self.bytes, trace).window(start..start + usize::from(block.data_length)),
        )
    }

    /// Records the fields of the headers, and the places of the images, for the hex view.
    pub fn annotate_frame(&self, recorder: &Recorder) -> Result<(), Defect> {
        RecordLayout::default()
            .read(Reader::traced(self.bytes, recorder.group("headers")), self.dialect)?;
        for block in self.blocks() {
            recorder
                .group(format_args!("block[{}]", block.id))
                .span("image", self.image_range(block));
        }
        Ok(())
    }
}
