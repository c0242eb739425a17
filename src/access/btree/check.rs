//! The check of a btree page: by itself, against its right sibling, and against its children.
//!
//! Between them these cover the whole tree, with no walk from the root that damage could stop.

use std::cmp::Ordering;

use super::check_integers::IntegerLeaf;
use crate::{
    access::shared::check::{
        CheckedIndex, EntryRules, IndexCheck, IndexPageCheck, Inquiry, KeyColumns, LinkMark, Probe,
        Suspect, check_overlaps,
    },
    base::{
        finding::{Defect, defect},
        types::{BlockNumber, OffsetNumber, Tid},
    },
    cluster::PageReader,
    format::{
        decode::Silent,
        index::{
            ITEM_RULES,
            btree::{BtreeMetaPage, BtreePageFlags, BtreePageType, BtreeSpecial, BtreeTuple},
        },
        page::{LinePointer, LpState, Page},
    },
};

/// A tuple that is sound by itself.
struct Item<'p> {
    lp: OffsetNumber,
    tuple: BtreeTuple<'p>,
    digest: Option<u64>,
    /// The lowest and the highest heap TID that it sorts by. A pivot may have none.
    tids: Option<(Tid, Tid)>,
    is_killed: bool,
}

/// The check of a btree, with its metapage unless that is damaged.
pub struct BtreeIndexCheck(Option<BtreeMetaPage>);

impl BtreeIndexCheck {
    /// `first` is the index's block 0, if it can be read.
    pub fn new(first: Option<Page>) -> Self {
        Self(first.and_then(|page| BtreeMetaPage::of(&page, Silent).ok()))
    }
}

impl IndexCheck for BtreeIndexCheck {
    fn entry_rules(&self) -> EntryRules {
        EntryRules { stores_keys: true, stores_nulls: true, has_linked_splits: true }
    }

    fn page_check<'a>(&'a self, index: &'a CheckedIndex<'a>) -> Box<dyn IndexPageCheck<'a> + 'a> {
        Box::new(BtreeCheck::new(index, self.0))
    }
}

struct BtreeCheck<'a> {
    index: &'a CheckedIndex<'a>,
    meta: Option<BtreeMetaPage>,
    neighbours: PageReader<'a>,
}

impl<'a> BtreeCheck<'a> {
    pub fn new(index: &'a CheckedIndex<'a>, meta: Option<BtreeMetaPage>) -> Self {
        Self { index, meta, neighbours: PageReader::random(index.fork) }
    }

    fn check_metapage(&mut self, page: &Page, inquiry: &mut Inquiry) {
        let meta = match BtreeMetaPage::of(page, Silent) {
            Ok(meta) => meta,
            Err(defect) => return inquiry.suspect(defect),
        };
        let marks = &self.index.marks;
        let roots = [
            ("its link to the root", meta.btm_root, meta.btm_level),
            ("its link to the fast root", meta.btm_fastroot, meta.btm_fastlevel),
        ];
        marks.set(meta.btm_root, LinkMark::HAS_PARENT);
        // A root that was splitting at a crash has lost its flag, and has no parent yet.
        let root_flags = BtreePageFlags::BTP_ROOT | BtreePageFlags::BTP_INCOMPLETE_SPLIT;
        let is_empty = roots.iter().all(|&(_, root, _)| root == 0);
        for (link, root, level) in roots.into_iter().filter(|_| !is_empty) {
            let Some((_, special)) =
                follow(self.index, link, root, level, &mut self.neighbours, inquiry)
            else {
                continue;
            };
            if root == meta.btm_root && !special.btpo_flags.intersects(root_flags) {
                marks.dispute(link, root, "which is not marked as the root", inquiry);
            }
        }
    }

    fn check_sibling(&mut self, special: &BtreeSpecial, items: &[Item], inquiry: &mut Inquiry<'a>) {
        let (index, link, next) = (self.index, "its link to the next page", special.btpo_next);
        let is_splitting = special.btpo_flags.contains(BtreePageFlags::BTP_INCOMPLETE_SPLIT);
        index.marks.set(
            next,
            if is_splitting {
                LinkMark::HAS_LEFT | LinkMark::HAS_PARENT
            } else {
                LinkMark::HAS_LEFT
            },
        );
        let Some((sibling, theirs)) =
            follow(index, link, next, special.btpo_level, &mut self.neighbours, inquiry)
        else {
            return;
        };
        if theirs.btpo_prev != inquiry.block {
            let problem =
                format!("whose link to the previous page leads to block {}", theirs.btpo_prev);
            return index.marks.dispute(link, next, &problem, inquiry);
        }
        // A page that is being deleted has passed its keys to the right.
        let is_leaf = special.btpo_flags.contains(BtreePageFlags::BTP_LEAF);
        let may_be_leaving =
            if is_leaf { special.page_type() == BtreePageType::HalfDead } else { items.len() <= 2 };
        let first =
            theirs.data_items(&sibling).nth(usize::from(!is_leaf)).filter(|_| !may_be_leaving);
        let first =
            first.and_then(|(lp, pointer)| read_item(index, &sibling, &theirs, lp, pointer).ok());
        if first.is_some_and(|first| is_out_of_order(index, self.meta, &items[0], &first, false)) {
            let defect = defect!(
                IndexOrderWrong,
                "its high key is not below the first key of the next page, block {next}"
            );
            inquiry.raise(Suspect::new(inquiry.block, defect).at(1).against(index.fork, next));
        }
    }

    /// Each child's high key is the very tuple that follows its downlink.
    fn check_children(
        &mut self,
        special: &BtreeSpecial,
        high_key: Option<&Item>,
        downlinks: &[Item],
        inquiry: &mut Inquiry<'a>,
    ) {
        let index = self.index;
        let bounds = downlinks.iter().skip(1).map(Some).chain([high_key]);
        for (Item { lp, tuple, .. }, bound) in downlinks.iter().zip(bounds) {
            let (link, block) = (&format!("the downlink at lp {lp}"), tuple.tuple.t_tid.block);
            index.marks.set(block, LinkMark::HAS_PARENT);
            let Some((child, theirs)) =
                follow(index, link, block, special.btpo_level - 1, &mut self.neighbours, inquiry)
            else {
                continue;
            };
            if theirs.page_type() == BtreePageType::HalfDead {
                // Unless this page is being deleted with it.
                if downlinks.len() > 1 {
                    index.marks.dispute(link, block, "which is half dead", inquiry);
                }
                continue;
            }
            let own = child
                .line_pointer(1)
                .filter(|_| theirs.has_high_key())
                .map(|pointer| BtreeTuple::at(&child, pointer));
            let agrees = match (own, bound) {
                _ if theirs.btpo_flags.contains(BtreePageFlags::BTP_INCOMPLETE_SPLIT) => true,
                (Some(Ok(own)), Some(bound)) => {
                    own.key() == bound.tuple.key()
                        && own.pivot_heap_tid() == bound.tuple.pivot_heap_tid()
                }
                (Some(Err(_)), _) | (None, None) => true,
                _ => false,
            };
            if !agrees {
                let defect = defect!(
                    IndexHighKeyWrong,
                    "the high key of block {block} is not the bound that this downlink gives it"
                );
                inquiry
                    .raise(Suspect::new(inquiry.block, defect).at(*lp).against(index.fork, block));
            }
        }
    }

    /// With the high key first. `None` if anything is wrong with them. Where the entries
    /// `are_accepted` already, only the last is among them, to hold against the high key.
    fn sound_items<'p>(
        &self,
        page: &Page<'p>,
        special: &BtreeSpecial,
        are_accepted: bool,
        inquiry: &mut Inquiry<'a>,
    ) -> Option<Vec<Item<'p>>> {
        let (count, first) = (page.line_pointer_count(), usize::from(special.has_high_key()));
        let resume = if are_accepted { first.max(count.saturating_sub(1)) } else { first };
        let mut items = Vec::with_capacity(first + count - resume);
        if check_overlaps(page, ITEM_RULES, |_| true, inquiry) {
            for (lp, pointer) in
                page.line_pointers().take(first).chain(page.line_pointers().skip(resume))
            {
                match read_item(self.index, page, special, lp, pointer) {
                    Ok(item) => items.push(item),
                    Err(defect) => inquiry.item(lp, None, defect),
                }
            }
        }
        if !inquiry.has_damaged_items() {
            let is_leaf = special.btpo_flags.contains(BtreePageFlags::BTP_LEAF);
            // The first downlink has no key.
            let keys = &items[first + usize::from(!is_leaf)..];
            let is_wrong =
                |low, high, may_equal| is_out_of_order(self.index, self.meta, low, high, may_equal);
            if let Some([low, high]) =
                keys.array_windows().find(|[low, high]| is_wrong(low, high, false))
            {
                inquiry.item(
                    high.lp,
                    None,
                    defect!(IndexOrderWrong, "it does not sort after lp {}", low.lp),
                );
            } else if let Some(last) = keys
                .last()
                .filter(|last| special.has_high_key() && is_wrong(last, &items[0], is_leaf))
            {
                inquiry.item(
                    last.lp,
                    None,
                    defect!(IndexOrderWrong, "it sorts beyond the page's high key"),
                );
            }
        }
        inquiry.close(page, |suspect| suspect).then_some(items)
    }
}

impl<'a> IndexPageCheck<'a> for BtreeCheck<'a> {
    fn check(&mut self, page: &Page, probe: Option<&mut Probe<'a>>, inquiry: &mut Inquiry<'a>) {
        let (block, marks) = (inquiry.block, &self.index.marks);
        let special = match sound_special(page, block) {
            Ok(_) if block == 0 => return self.check_metapage(page, inquiry),
            Ok(special) if special.page_type() == BtreePageType::Deleted => return,
            Ok(special) => special,
            Err(defect) => return inquiry.suspect(defect),
        };
        let key_len = self
            .index
            .shape
            .as_ref()
            .and_then(KeyColumns::integer_len)
            .filter(|_| self.index.takes_shortcuts);
        let integers = key_len.and_then(|len| IntegerLeaf::of(page, &special, len));
        let Some(items) = self.sound_items(page, &special, integers.is_some(), inquiry) else {
            return;
        };
        let (high_key, data) = items.split_at(special.has_high_key().into());
        if special.btpo_prev != 0 {
            marks.set(block, LinkMark::NEEDS_LEFT);
        }
        match (special.page_type(), high_key) {
            // Its high key leads to the top of the branch that is being deleted with it.
            (BtreePageType::HalfDead, [top]) => {
                marks.set(top.tuple.tuple.t_tid.block, LinkMark::HAS_PARENT)
            }
            _ => marks.set(block, LinkMark::NEEDS_PARENT),
        };
        if special.has_high_key() {
            self.check_sibling(&special, &items, inquiry);
        }
        if special.btpo_level > 0 {
            self.check_children(&special, high_key.first(), data, inquiry);
        } else if let Some(probe) = probe {
            if let Some(leaf) = integers {
                return leaf.probe(probe, inquiry);
            }
            for &Item { lp, ref tuple, digest, is_killed, .. } in data {
                let mut entry = |tid| probe.entry(tid, (lp, is_killed), digest, inquiry);
                match tuple.is_posting() {
                    true => tuple.posting().for_each(entry),
                    false => entry(tuple.tuple.t_tid),
                }
            }
        }
    }
}

fn sound_special(page: &Page, block: BlockNumber) -> Result<BtreeSpecial, Defect> {
    let special = BtreeSpecial::of(page, Silent)
        .ok_or_else(|| defect!(PageKindWrong, "its special space is not that of a btree index"))?;
    let (flags, level, is_leaf) = (
        special.btpo_flags.bits(),
        special.btpo_level,
        special.btpo_flags.contains(BtreePageFlags::BTP_LEAF),
    );
    let least_items = usize::from(special.has_high_key()) + usize::from(!is_leaf);
    match (block, special.page_type()) {
        (0, BtreePageType::Meta) | (1.., BtreePageType::Deleted) => Ok(special),
        (0, _) => Err(defect!(MetapageInvalid, "btpo_flags {flags:#x} lacks BTP_META")),
        (_, BtreePageType::Meta) => {
            Err(defect!(PageKindWrong, "it is marked as a metapage, which only block 0 is"))
        }
        _ if is_leaf != (level == 0) => Err(defect!(
            PageKindWrong,
            "btpo_level is {level} with btpo_flags {flags:#x}, and only a leaf has level 0"
        )),
        _ if page.line_pointer_count() < least_items => Err(defect!(
            IndexTupleInvalid,
            "it has {} items, and such a page has at least {least_items}",
            page.line_pointer_count()
        )),
        _ => Ok(special),
    }
}

/// The page that a link leads to, if it is in the tree at `level`.
fn follow<'p>(
    index: &CheckedIndex,
    link: &str,
    target: BlockNumber,
    level: u32,
    pages: &'p mut PageReader,
    inquiry: &mut Inquiry,
) -> Option<(Page<'p>, BtreeSpecial)> {
    let page = index.marks.follow(link, target, pages, inquiry)?;
    let special = sound_special(&page, target).ok()?;
    let problem = match special.page_type() {
        BtreePageType::Meta => "which is the metapage".into(),
        BtreePageType::Deleted => "which is deleted".into(),
        _ if special.btpo_level != level => {
            format!("which is at level {}, not {level}", special.btpo_level)
        }
        _ => return Some((page, special)),
    };
    index.marks.dispute(link, target, &problem, inquiry);
    None
}

#[inline(always)]
fn read_item<'p>(
    index: &CheckedIndex,
    page: &Page<'p>,
    special: &BtreeSpecial,
    lp: OffsetNumber,
    pointer: LinePointer,
) -> Result<Item<'p>, Defect> {
    if !matches!(pointer.state(), LpState::Normal | LpState::Dead) {
        return Err(defect!(
            LinePointerInvalid,
            "it is {}, which no line pointer of a btree is",
            pointer.state()
        ));
    }
    let tuple = BtreeTuple::at(page, pointer)?;
    let (is_pivot, own) = (special.is_pivot(lp), tuple.tuple.t_tid);
    let tids = match (is_pivot, tuple.is_posting()) {
        (true, false) => tuple.pivot_heap_tid().map(|tid| (tid, tid)),
        (false, false) if tuple.count().is_none() => Some((own, own)),
        (false, true) if tuple.posting().is_sorted_by(|low, high| low < high) => {
            tuple.posting().next().zip(tuple.posting().last())
        }
        (false, true) => {
            return Err(defect!(IndexOrderWrong, "the TIDs of its posting list do not rise"));
        }
        (true, true) => {
            return Err(defect!(IndexTupleInvalid, "a posting list stands where a pivot must"));
        }
        (false, false) => {
            return Err(defect!(IndexTupleInvalid, "a pivot stands among the entries of a leaf"));
        }
    };
    // Before version 4, a pivot without a key does not say so.
    let is_described = !is_pivot || tuple.count().is_some() || !tuple.key().bytes.is_empty();
    let digest = match &index.shape {
        Some(shape) if is_described => shape.digest_tuple(&tuple)?,
        _ => None,
    };
    Ok(Item { lp, tuple, digest, tids, is_killed: pointer.state() == LpState::Dead })
}

/// From version 4 on, the heap TID is a last key column, so only a high key can equal another key.
#[inline(always)]
fn is_out_of_order(
    index: &CheckedIndex,
    meta: Option<BtreeMetaPage>,
    low: &Item,
    high: &Item,
    may_equal: bool,
) -> bool {
    let by_keys = match &index.shape {
        Some(shape) => shape.compare(&low.tuple, &high.tuple),
        None => (low.tuple.key() == high.tuple.key() && low.tids.is_some() && high.tids.is_some())
            .then_some(Ordering::Equal),
    };
    match by_keys {
        Some(Ordering::Greater) => true,
        Some(Ordering::Equal) if meta.is_some_and(|meta| meta.has_tids_in_keys()) => {
            let ordering =
                low.tids.map(|(_, highest)| highest).cmp(&high.tids.map(|(lowest, _)| lowest));
            ordering.is_gt() || ordering.is_eq() && !may_equal
        }
        _ => false,
    }
}
