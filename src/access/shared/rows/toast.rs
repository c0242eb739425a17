//! Values that lie in a TOAST table. Its index is not needed: the first value asked for sets off one
//! pass that notes which pages have which.

use std::{
    io,
    ops::Range,
    sync::{Arc, OnceLock},
};

use fixedbitset::FixedBitSet;

use super::tuple_layout::TupleLayout;
use crate::{
    base::{
        finding::{Defect, defect},
        scratch::{MultiMap, Scratch},
        types::{BlockNumber, Fork, Oid, Tid},
    },
    cluster::{Block, Faults, ForkFiles, PageReader, Relation},
    datum::{Attribute, Columns, ToastPointer, Varlena, built_in},
    format::{
        page::{BLOCK_SIZE, Page},
        tuples_in,
    },
};

/// `TOAST_MAX_CHUNK_SIZE`, which all but a value's last chunk have.
pub const CHUNK_LEN: usize = 1996;

pub struct Chunk<'a> {
    pub chunk_id: Oid,
    pub chunk_seq: u32,
    pub chunk_data: &'a [u8],
}

impl<'a> Chunk<'a> {
    pub fn read(mut c: Columns<'a>) -> Option<Self> {
        let (chunk_id, chunk_seq) = (c.fixed("chunk_id").ok()?, c.fixed("chunk_seq").ok()?);
        match c.varlena("chunk_data", 4).ok()?? {
            Varlena::Plain(chunk_data) if c.remaining().is_empty() => {
                Some(Self { chunk_id, chunk_seq, chunk_data })
            }
            _ => None,
        }
    }
}

/// Chunks that were found elsewhere than in the table.
#[derive(Default)]
pub struct SpareChunks {
    /// From a value to where each chunk starts in `data`, above its length in 16 bits.
    places: MultiMap,
    data: Scratch,
}

impl SpareChunks {
    pub fn add(&mut self, chunk: &Chunk) -> io::Result<()> {
        let bytes = [&chunk.chunk_seq.to_le_bytes(), chunk.chunk_data].concat();
        self.places.insert(chunk.chunk_id.0, self.data.append(&bytes)? << 16 | bytes.len() as u64)
    }

    pub fn finish(&mut self) -> io::Result<()> {
        self.places.finish().and_then(|()| self.data.finish())
    }
}

/// Finds the tuples with these columns that no line pointer of a page names. The last argument tells
/// whether the page's header is ruined.
pub type CarveChunks = fn(&[Attribute], &ForkFiles, BlockNumber, &Page, bool) -> Vec<Range<usize>>;

pub struct Toast {
    pub relation: Arc<Relation>,
    pub layout: TupleLayout,
    /// `None` where tuples cannot be found without their line pointers.
    carve: Option<CarveChunks>,
    /// Whether to search its pages' free space too.
    pub carves: bool,
    pub spare: SpareChunks,
    /// From a value to runs of blocks: the first, above their number.
    runs: OnceLock<io::Result<MultiMap>>,
    chunk_columns: Vec<Attribute>,
}

impl Toast {
    pub fn new(relation: Arc<Relation>, layout: TupleLayout, carve: Option<CarveChunks>) -> Self {
        let chunk_columns = built_in::columns("oid, int4, bytea").expect("they are built in");

        Self {
            relation,
            layout,
            carve,
            carves: false,
            spare: SpareChunks::default(),
            runs: OnceLock::new(),
            chunk_columns,
        }
    }

    pub fn reader(&self) -> ToastReader<'_> {
        ToastReader { toast: self, fork: None }
    }

    /// A value's first chunks on sound pages: each with its number, its place and its length.
    pub fn places_of(&self, id: Oid, most: usize) -> Vec<(u32, Tid, usize)> {
        let Some(fork) = ForkFiles::open(&self.relation, Fork::Main) else { return Vec::new() };
        let (mut pages, mut places) = (PageReader::random(&fork), Vec::new());
        for block in self.runs_of(&fork, id).unwrap_or_default().into_iter().flatten().take(most) {
            let Block::Sound(page) = pages.peek(block) else { continue };
            places.extend(tuples_in(&page).filter_map(|(lp, tuple)| {
                let chunk = Chunk::read(self.layout.columns(tuple).ok()?)?;
                (chunk.chunk_id == id).then_some((
                    chunk.chunk_seq,
                    Tid { block, lp },
                    chunk.chunk_data.len(),
                ))
            }));
        }
        places.sort_unstable();
        places.truncate(most);
        places
    }

    /// The blocks that have chunks of a value.
    fn runs_of(&self, fork: &ForkFiles, id: Oid) -> Result<Vec<Range<BlockNumber>>, Defect> {
        let map = self.runs.get_or_init(|| self.index(fork)).as_ref().map_err(failed)?;
        let runs = map.get(id.0).map_err(|error| failed(&error))?;
        let blocks =
            |run: u64| (run >> 32) as BlockNumber..(run >> 32) as BlockNumber + run as BlockNumber;
        Ok(runs.into_iter().map(blocks).collect())
    }

    /// Whatever their state: a row that can still be read needs its chunks, deleted or not.
    fn visit_chunks(
        &self,
        fork: &ForkFiles,
        block: BlockNumber,
        read: Block,
        mut visit: impl FnMut(Chunk),
    ) {
        let (Block::Sound(page) | Block::Damaged(page)) = read else { return };
        let is_ruined = page.header.verify(BLOCK_SIZE).is_err();
        let mut visit_tuple = |bytes| {
            self.layout.columns(bytes).ok().and_then(Chunk::read).into_iter().for_each(&mut visit)
        };
        if !is_ruined {
            tuples_in(&page).for_each(|(_, tuple)| visit_tuple(tuple));
        }
        if let Some(carve) = self.carve.filter(|_| is_ruined || self.carves) {
            let found = carve(&self.chunk_columns, fork, block, &page, is_ruined);
            found.into_iter().for_each(|range| visit_tuple(&page.bytes[range]));
        }
    }

    fn index(&self, fork: &ForkFiles) -> io::Result<MultiMap> {
        fork.allow_random_access();
        // Each value would cost a pass over the compressed archive.
        if fork.is_streamed() {
            return Err(io::Error::other("it has no room for the TOAST table; unpack the archive"));
        }
        let (mut map, mut faults) = (MultiMap::default(), Faults::new(fork));
        let mut pages = PageReader::new(fork, 0..fork.block_count());
        // The values on the page before, each with the block where its run began.
        let (mut open, mut present) = (Vec::<(Oid, BlockNumber, BlockNumber)>::new(), Vec::new());
        for block in fork
            .segments
            .iter()
            .flat_map(|segment| segment.blocks.clone())
            .chain([BlockNumber::MAX])
        {
            present.clear();
            if block < BlockNumber::MAX {
                self.visit_chunks(fork, block, pages.read(block, &mut faults), |chunk| {
                    present.push(chunk.chunk_id)
                });
            }
            for (id, first, last) in
                open.extract_if(.., |(id, _, last)| *last + 1 < block || !present.contains(id))
            {
                map.insert(id.0, u64::from(first) << 32 | u64::from(last - first + 1))?;
            }
            for &id in &present {
                match open.iter_mut().find(|run| run.0 == id) {
                    Some(run) => run.2 = block,
                    None => open.push((id, block, block)),
                }
            }
        }
        faults.submit();
        map.finish().map(|()| map)
    }
}

fn failed(error: &io::Error) -> Defect {
    defect!(ReadFailed, "$TMPDIR cannot be used: {error}")
}

/// A value that is being put together.
struct Assembly {
    bytes: Vec<u8>,
    present: FixedBitSet,
}

impl Assembly {
    /// A chunk of the wrong length is as one that is missing.
    fn add(&mut self, chunk_seq: u32, data: &[u8]) {
        let place = self
            .bytes
            .chunks_mut(CHUNK_LEN)
            .nth(chunk_seq as usize)
            .filter(|place| place.len() == data.len());
        if let Some(place) = place.filter(|_| !self.present.put(chunk_seq as usize)) {
            place.copy_from_slice(data);
        }
    }
}

/// One thread's.
pub struct ToastReader<'a> {
    toast: &'a Toast,
    fork: Option<Option<ForkFiles<'a>>>,
}

impl ToastReader<'_> {
    pub fn fetch(&mut self, pointer: ToastPointer) -> Result<Vec<u8>, Defect> {
        let (toast, id) = (self.toast, pointer.va_valueid);
        let fork =
            self.fork.get_or_insert_with(|| ForkFiles::open(&toast.relation, Fork::Main)).as_ref();
        let runs =
            fork.map(|fork| toast.runs_of(fork, id)).transpose()?.unwrap_or_default().into_iter();
        let spares = toast.spare.places.get(id.0).map_err(|error| failed(&error))?;

        // The claimed length is believed only as far as there are pages to hold it.
        let room =
            (runs.clone().map(|blocks| blocks.len()).sum::<usize>() + spares.len()) * BLOCK_SIZE;
        let (len, count) = (pointer.stored_len(), pointer.stored_len().div_ceil(CHUNK_LEN));
        let mut value =
            Assembly { bytes: vec![0; len.min(room)], present: FixedBitSet::with_capacity(count) };
        for (blocks, fork) in runs.zip(fork.into_iter().cycle()) {
            // The pass over the table has reported its pages.
            let (mut pages, mut faults) =
                (PageReader::new(fork, blocks.clone()), Faults::new(fork));
            for block in blocks {
                toast.visit_chunks(fork, block, pages.read(block, &mut faults), |chunk| {
                    if chunk.chunk_id == id {
                        value.add(chunk.chunk_seq, chunk.chunk_data);
                    }
                });
            }
        }
        for place in spares {
            let bytes = toast
                .spare
                .data
                .read(place >> 16, usize::from(place as u16))
                .map_err(|error| failed(&error))?;
            bytes
                .split_first_chunk()
                .into_iter()
                .for_each(|(&chunk_seq, data)| value.add(u32::from_le_bytes(chunk_seq), data));
        }
        match value.present.zeroes().next() {
            None => pointer.expand(value.bytes),
            Some(_) if fork.is_none() => Err(defect!(
                ToastChunkMissing,
                "its TOAST table's file {} is missing",
                toast.relation.describe_path()
            )),
            Some(first) => {
                let (lacking, table) = (value.present.count_zeroes(..), toast.relation.label());
                Err(defect!(
                    ToastChunkMissing,
                    "{table} lacks {lacking} of the {count} chunks of value {id}, from chunk {first}"
                ))
            }
        }
    }
}
