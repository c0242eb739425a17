//! Shows a hash index page, with the same columns as pageinspect.

use serde::Serialize;

use crate::{
    access::shared::item_views::PointerView,
    base::types::{BlockNumber, OffsetNumber, Tid},
    cluster::Faults,
    format::{
        decode::{FlagNames, Recorder, Silent},
        index::{
            TupleInfo, hash,
            hash::{HashEntry, HashMetaPage, HashPageFlags, HashPageType, HashSpecial},
        },
        page::{LinePointer, LpState, Page},
    },
};

/// The contents of a hash index page.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct HashBody {
    pub items: Vec<HashItem>,
    pub stats: HashStats,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub meta: Option<HashMetaPage>,
    /// For a bitmap page, the numbers of the clear bits. Each stands for an overflow page that can
    /// be reused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub free_bits: Option<Vec<u16>>,
}

/// The columns of `hash_page_stats()`.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct HashStats {
    pub live_items: usize,
    pub dead_items: usize,
    pub free_size: usize,
    #[serde(flatten)]
    pub special: HashSpecial,
    pub flag_names: FlagNames<HashPageFlags>,
}

/// One entry of a hash index. The columns of `hash_page_items()` come first, and are null if the
/// item is damaged.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct HashItem {
    pub itemoffset: OffsetNumber,
    pub ctid: Option<Tid>,
    /// The hash code.
    pub data: Option<u32>,
    pub itemlen: Option<usize>,
    pub dead: bool,
    pub moved_by_split: Option<bool>,
    #[serde(flatten)]
    pub pointer: PointerView,
}

impl HashBody {
    /// Decodes a page, and reports its damaged items. `None` if the special space is not a hash
    /// index's, or names no valid page type.
    pub fn read(
        block: BlockNumber,
        page: &Page,
        recorder: Option<&Recorder>,
        faults: &mut Faults,
    ) -> Option<Self> {
        let special = HashSpecial::of(page, Silent)?;
        recorder.inspect(|recorder| hash::annotate(page, recorder));
        let page_type = special.page_type()?;
        let read_item = |(lp, pointer): (OffsetNumber, LinePointer)| {
            let entry = HashEntry::at(page, pointer)
                .map_err(|defect| faults.report(block, Some(lp), defect))
                .ok();
            HashItem {
                itemoffset: lp,
                ctid: entry.map(|entry| entry.ctid()),
                data: entry.map(|entry| entry.hash),
                itemlen: entry.map(|entry| entry.tuple.bytes.len()),
                dead: pointer.state() == LpState::Dead,
                moved_by_split: entry
                    .map(|entry| entry.tuple.t_info.contains(TupleInfo::INDEX_AM_RESERVED_BIT)),
                pointer: (lp, pointer).into(),
            }
        };
        let items: Vec<_> = page
            .line_pointers()
            .filter(|_| matches!(page_type, HashPageType::Bucket | HashPageType::Overflow))
            .map(read_item)
            .collect();
        let dead_items = items.iter().filter(|item| item.dead).count();
        let meta = (page_type == HashPageType::Meta).then(|| {
            HashMetaPage::of(page, Silent).map_err(|defect| faults.report(block, None, defect)).ok()
        });
        let free_bits = (page_type == HashPageType::Bitmap).then(|| {
            let bits = (0..).map_while(|bit: u16| Some((bit, hash::is_in_use(page, bit.into())?)));
            bits.filter(|(_, is_in_use)| !is_in_use).map(|(bit, _)| bit).collect()
        });
        let flag_names = FlagNames(special.hasho_flag);
        let stats = HashStats {
            live_items: items.len() - dead_items,
            dead_items,
            free_size: page.free_space(),
            special,
            flag_names,
        };
        Some(Self { items, stats, meta: meta.flatten(), free_bits })
    }
}
