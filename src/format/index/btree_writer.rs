//! Writes a whole btree of version 4 from its entries in order. It neither deduplicates entries nor
//! truncates pivots.

use super::{
    TUPLE_HEADER_LEN, TupleInfo,
    btree::{BtreeMetaPage, BtreePageFlags, BtreeSpecial, MAGIC, PIVOT_HAS_HEAP_TID, SPECIAL_LEN},
    btree_tuples::header,
};
use crate::{
    base::{
        dialect::Dialect,
        finding::{Defect, defect},
        types::{BlockNumber, Tid},
    },
    format::{
        decode::Leaf,
        page::{
            BLOCK_SIZE, HEADER_LEN, LinePointer, MAXALIGN, PageBytes, edit::PageEditor, maxalign,
        },
    },
};

/// Each page keeps room for a high key with a key of this many bytes. That leaves it 90% full.
const MAX_KEY_LEN: usize = 768;

const PAGE_ROOM: usize = BLOCK_SIZE
    - HEADER_LEN
    - SPECIAL_LEN
    - (TUPLE_HEADER_LEN + MAX_KEY_LEN + MAXALIGN + LinePointer::LEN);

/// A key, with the heap TID that follows it in the order.
#[derive(Clone, Default)]
struct KeyWithTid {
    key: Vec<u8>,
    tid: Option<Tid>,
}

/// The rightmost page of one level.
#[derive(Default)]
struct OpenLevel {
    block: BlockNumber,
    btpo_prev: BlockNumber,
    /// The pivot that will lead to the page.
    lower_bound: KeyWithTid,
    items: Vec<Vec<u8>>,
    len: usize,
}

/// Takes the entries of an index, and passes on each page that is finished.
pub struct BtreeWriter<'a> {
    write: &'a mut dyn FnMut(BlockNumber, &mut PageBytes),
    key_count: u16,
    flags: TupleInfo,
    levels: Vec<OpenLevel>,
    block_count: BlockNumber,
    last: KeyWithTid,
}

impl<'a> BtreeWriter<'a> {
    /// For keys of `key_count` columns, none of which is NULL.
    pub fn new(
        key_count: u16,
        has_varwidth: bool,
        write: &'a mut dyn FnMut(BlockNumber, &mut PageBytes),
    ) -> Self {
        let flags = if has_varwidth { TupleInfo::INDEX_VAR_MASK } else { TupleInfo::empty() };
        Self {
            write,
            key_count,
            flags,
            levels: Vec::new(),
            block_count: 1,
            last: KeyWithTid::default(),
        }
    }

    /// Adds the next entry. `key` has its columns as they are stored. Fails if that is too long.
    pub fn add(&mut self, key: &[u8], tid: Tid) -> Result<(), Defect> {
        if key.len() > MAX_KEY_LEN {
            return Err(defect!(IndexTupleInvalid, "a key has more than {MAX_KEY_LEN} bytes"));
        }
        let mut key = key.to_vec();
        key.resize(maxalign(key.len()), 0);
        let item = [&header(tid, self.flags, TUPLE_HEADER_LEN + key.len())[..], &key].concat();
        if self.is_full(0, &item) {
            let tid = self.last.tid.filter(|_| self.last.key == key);
            self.finish_page(0, Some(KeyWithTid { key: key.clone(), tid }))?;
        }
        self.push(0, item);
        self.last = KeyWithTid { key, tid: Some(tid) };
        Ok(())
    }

    fn is_full(&self, level: usize, item: &[u8]) -> bool {
        self.levels
            .get(level)
            .is_some_and(|open| open.len + item.len() + LinePointer::LEN > PAGE_ROOM)
    }

    fn allocate(&mut self) -> BlockNumber {
        self.block_count += 1;
        self.block_count - 1
    }

    fn push(&mut self, level: usize, item: Vec<u8>) {
        if level == self.levels.len() {
            let block = self.allocate();
            self.levels.push(OpenLevel { block, ..OpenLevel::default() });
        }
        self.levels[level].len += item.len() + LinePointer::LEN;
        self.levels[level].items.push(item);
    }

    /// A pivot tuple. One with an empty key is minus infinity.
    fn pivot(&self, KeyWithTid { key, tid }: &KeyWithTid, downlink: BlockNumber) -> Vec<u8> {
        let (count, flags) =
            if key.is_empty() { (0, TupleInfo::empty()) } else { (self.key_count, self.flags) };
        let trailer = tid
            .map(|tid| [&[0; MAXALIGN - Tid::LEN][..], &tid.to_bytes()].concat())
            .unwrap_or_default();
        let t_tid = Tid { block: downlink, lp: count | tid.map_or(0, |_| PIVOT_HAS_HEAP_TID) };
        let len = TUPLE_HEADER_LEN + key.len() + trailer.len();
        [&header(t_tid, flags | TupleInfo::INDEX_AM_RESERVED_BIT, len)[..], key, &trailer].concat()
    }

    /// Writes the open page of `level`. Without a `high_key`, it is the last page of that level.
    fn finish_page(&mut self, level: usize, high_key: Option<KeyWithTid>) -> Result<(), Defect> {
        let is_root = high_key.is_none() && level + 1 == self.levels.len();
        let btpo_next = if high_key.is_some() { self.allocate() } else { 0 };
        let high_item = high_key.as_ref().map(|key| self.pivot(key, 0));
        let next = OpenLevel {
            block: btpo_next,
            btpo_prev: self.levels[level].block,
            lower_bound: high_key.unwrap_or_default(),
            ..OpenLevel::default()
        };
        let OpenLevel { block, btpo_prev, lower_bound, items, .. } =
            std::mem::replace(&mut self.levels[level], next);
        let mut btpo_flags = BtreePageFlags::empty();
        btpo_flags.set(BtreePageFlags::BTP_LEAF, level == 0);
        btpo_flags.set(BtreePageFlags::BTP_ROOT, is_root);
        let special = BtreeSpecial {
            btpo_prev,
            btpo_next,
            btpo_level: level as u32,
            btpo_flags,
            btpo_cycleid: 0,
        };
        let bytes = &mut [0; BLOCK_SIZE];
        let mut page = PageEditor::init(bytes, &special.to_bytes());
        high_item.iter().chain(&items).try_for_each(|item| page.append(item))?;
        (self.write)(block, bytes);
        if is_root {
            return Ok(());
        }
        let mut downlink = self.pivot(&lower_bound, block);
        if self.is_full(level + 1, &downlink) {
            self.finish_page(level + 1, Some(lower_bound))?;
            downlink = self.pivot(&KeyWithTid::default(), block);
        }
        self.push(level + 1, downlink);
        Ok(())
    }

    /// Writes the last page of each level, and the metapage.
    pub fn finish(mut self, dialect: Dialect) -> Result<(), Defect> {
        let (mut btm_root, mut level) = (0, 0);
        while level < self.levels.len() {
            btm_root = self.levels[level].block;
            self.finish_page(level, None)?;
            level += 1;
        }
        let btm_level = level.saturating_sub(1) as u32;
        let meta = BtreeMetaPage {
            btm_magic: MAGIC,
            btm_version: 4,
            btm_root,
            btm_level,
            btm_fastroot: btm_root,
            btm_fastlevel: btm_level,
            cleanup: Some((0, -1.0)),
            btm_allequalimage: dialect.has_btree_deduplication().then_some(false),
        };
        let special = BtreeSpecial {
            btpo_prev: 0,
            btpo_next: 0,
            btpo_level: 0,
            btpo_flags: BtreePageFlags::BTP_META,
            btpo_cycleid: 0,
        };
        let bytes = &mut [0; BLOCK_SIZE];
        PageEditor::init(bytes, &special.to_bytes()).set_contents(&meta.to_bytes())?;
        (self.write)(0, bytes);
        Ok(())
    }
}
