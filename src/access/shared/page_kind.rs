//! Telling what a page is.

use std::fmt;

use crate::{
    base::{
        finding::defect,
        types::{BlockNumber, Fork, serialize_as_text},
    },
    cluster::{Block, Engine, Faults, ForkFiles, Kind, PageReader},
    format::{
        decode::Silent,
        index::{btree, hash, other},
        page::{BLOCK_SIZE, Page},
        sequence, zheap,
        zheap::{ZheapMetaPage, tpd},
    },
};

/// How many blocks of a nameless file are searched for one that shows its engine.
const SNIFF_BLOCKS: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PageKind {
    New,
    /// Its header is wrong.
    Damaged,
    Heap,
    Sequence,
    Zheap,
    ZheapMeta,
    Tpd,
    Btree(btree::BtreePageType),
    Hash(hash::HashPageType),
    OtherIndex(other::OtherIndexMethod),
    Fsm,
    Vm,
    /// Sound, but of no access method that is decoded.
    Other,
}

impl fmt::Display for PageKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match *self {
            Self::New => "new",
            Self::Damaged => "damaged",
            Self::Heap => "heap",
            Self::Sequence => "sequence",
            Self::Zheap => "zheap",
            Self::ZheapMeta => "zheap_meta",
            Self::Tpd => "tpd",
            Self::Btree(btree::BtreePageType::Meta) => "btree_meta",
            Self::Btree(btree::BtreePageType::Root) => "btree_root",
            Self::Btree(btree::BtreePageType::Internal) => "btree_internal",
            Self::Btree(btree::BtreePageType::Leaf) => "btree_leaf",
            Self::Btree(btree::BtreePageType::HalfDead) => "btree_half_dead",
            Self::Btree(btree::BtreePageType::Deleted) => "btree_deleted",
            Self::Hash(hash::HashPageType::Meta) => "hash_meta",
            Self::Hash(hash::HashPageType::Bucket) => "hash_bucket",
            Self::Hash(hash::HashPageType::Overflow) => "hash_overflow",
            Self::Hash(hash::HashPageType::Bitmap) => "hash_bitmap",
            Self::Hash(hash::HashPageType::Unused) => "hash_unused",
            Self::OtherIndex(method) => Engine::from(method).name(),
            Self::Fsm => "fsm",
            Self::Vm => "vm",
            Self::Other => "other",
        })
    }
}

serialize_as_text!(PageKind);

impl PageKind {
    /// Of a sound page in the main fork. Two pairs of kinds can look alike, and the engine that is
    /// `expected` then decides: btree and TPD, and GIN and a sequence.
    fn by_contents(page: &Page, expected: Option<Engine>) -> Self {
        let is_tpd = |special: tpd::TpdSpecial| {
            expected
                .map_or_else(|| special.looks_like_tpd_page(page), |engine| engine == Engine::Zheap)
        };
        match page.special().len() {
            0 if ZheapMetaPage::of(page, Silent).is_some() => Self::ZheapMeta,
            0 => Self::Heap,
            len if zheap::slots_in_special(len).is_some() => Self::Zheap,
            _ if sequence::is_sequence_page(page) && expected != Some(Engine::Gin) => {
                Self::Sequence
            }
            _ => {
                let marked = || hash::HashSpecial::of(page, Silent)?.page_type().map(Self::Hash);
                let tpd =
                    || tpd::TpdSpecial::of(page, Silent).is_some_and(is_tpd).then_some(Self::Tpd);
                let btree = || {
                    btree::BtreeSpecial::of(page, Silent)
                        .map(|special| Self::Btree(special.page_type()))
                };
                other::OtherIndexMethod::of(page)
                    .map(Self::OtherIndex)
                    .or_else(marked)
                    .or_else(tpd)
                    .or_else(btree)
                    .unwrap_or(Self::Other)
            }
        }
    }

    /// The access method that has such pages.
    pub fn engine(self) -> Option<Engine> {
        match self {
            Self::Heap | Self::Sequence => Some(Engine::Heap),
            Self::Zheap | Self::ZheapMeta | Self::Tpd => Some(Engine::Zheap),
            Self::Btree(_) => Some(Engine::Btree),
            Self::Hash(_) => Some(Engine::Hash),
            Self::OtherIndex(method) => Some(method.into()),
            Self::New | Self::Damaged | Self::Fsm | Self::Vm | Self::Other => None,
        }
    }
}

/// What all the pages of one fork have in common.
pub struct ForkFormat {
    pub engine: Option<Engine>,
    /// Whether the catalogs name the engine, so that a page of another is a fault.
    is_catalogued: bool,
    pub zheap_slots: Option<usize>,
}

impl ForkFormat {
    /// What the catalogs say, or else what the pages look like. Files with no page in use pass for heap.
    pub fn of(fork: &ForkFiles) -> Self {
        let relation = fork.relation;
        // Only `pg_class` has a table's access method, and that row may be lost.
        let has_lost_am = matches!(relation.kind, Some(Kind::Table | Kind::Toast))
            && relation.am.is_none()
            && relation.engine.is_none();
        let mut family = Self {
            engine: relation.engine,
            is_catalogued: relation.kind.is_some() && !has_lost_am,
            zheap_slots: relation.logs.zheap_slots,
        };
        let mut is_known = family.is_catalogued;
        let (mut pages, mut ignored) = (PageReader::random(fork), Faults::new(fork));
        for block in
            fork.segments.iter().flat_map(|segment| segment.blocks.clone()).take(SNIFF_BLOCKS)
        {
            if is_known && (family.engine != Some(Engine::Zheap) || family.zheap_slots.is_some()) {
                break;
            }
            if let Block::Sound(page) = pages.read(block, &mut ignored) {
                family.engine = if is_known {
                    family.engine
                } else {
                    PageKind::by_contents(&page, None).engine()
                };
                family.zheap_slots = family.zheap_slots.or(zheap::slots_of(&page));
                is_known = true;
            }
        }
        Self { engine: if is_known { family.engine } else { Some(Engine::Heap) }, ..family }
    }

    /// Also reports a page that is not of its relation's engine.
    pub fn kind_of(
        &self,
        page: &Page,
        fork: Fork,
        block: BlockNumber,
        faults: &mut Faults,
    ) -> PageKind {
        let kind = match fork {
            _ if page.is_new() => return PageKind::New,
            _ if page.header.verify(BLOCK_SIZE).is_err() => return PageKind::Damaged,
            Fork::Fsm => return PageKind::Fsm,
            Fork::Vm => return PageKind::Vm,
            Fork::Main | Fork::Init => PageKind::by_contents(page, self.engine),
        };
        match self.engine {
            // An extension's pages may look like anything.
            None if self.is_catalogued => return PageKind::Other,
            Some(engine) if self.is_catalogued && kind.engine() != Some(engine) => {
                faults.report(
                    block,
                    None,
                    defect!(PageKindWrong, "a page of kind {kind} lies in a {engine} relation"),
                );
            }
            _ => {}
        }
        kind
    }
}

pub fn engine_of(fork: &ForkFiles) -> Option<Engine> {
    ForkFormat::of(fork).engine
}
