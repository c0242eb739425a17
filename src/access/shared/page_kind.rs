//! Identifies the kind of a page, and the access method of a fork.

use std::fmt;

use crate::{
    base::{
        finding::defect,
        types::{BlockNumber, Fork, serialize_as_text},
    },
    cluster::{Block, Engine, Faults, ForkFiles, PageReader, RelationKind},
    format::{
        decode::Silent,
        index::{btree, hash, other},
        page::{BLOCK_SIZE, Page},
        sequence, zheap,
        zheap::{ZheapMetaPage, tpd},
    },
};

/// How many blocks are searched for a page that shows a fork's access method, when the catalogs do
/// not name it.
const MAX_SAMPLED_BLOCKS: usize = 128;

/// What a page is used for, judged from its fork, its header and its special space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PageKind {
    /// All zeros.
    New,
    /// The page header is invalid.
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
    /// A valid page of an access method that pgstrata does not decode.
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
    /// The kind of a valid page in the main fork. A btree page can look like a TPD page, and a GIN
    /// page like a sequence. The `expected` access method decides those cases.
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
                let hash_page = || hash::HashSpecial::of(page, Silent)?.page_type().map(Self::Hash);
                let tpd =
                    || tpd::TpdSpecial::of(page, Silent).is_some_and(is_tpd).then_some(Self::Tpd);
                let btree = || {
                    btree::BtreeSpecial::of(page, Silent)
                        .map(|special| Self::Btree(special.page_type()))
                };
                other::OtherIndexMethod::of(page)
                    .map(Self::OtherIndex)
                    .or_else(hash_page)
                    .or_else(tpd)
                    .or_else(btree)
                    .unwrap_or(Self::Other)
            }
        }
    }

    /// The access method that has pages of this kind. `None` if the kind does not show one.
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
    /// `None` for an extension's access method.
    pub engine: Option<Engine>,
    /// Whether the catalogs name the access method. A page of another access method is then damage.
    is_from_catalogs: bool,
    /// The number of transaction slots on each zheap page.
    pub zheap_slots: Option<usize>,
}

impl ForkFormat {
    /// Takes the access method from the catalogs, or else from the first valid page. A fork with no
    /// valid page is assumed to be heap.
    pub fn of(fork: &ForkFiles) -> Self {
        let relation = fork.relation;
        // Only its `pg_class` row names a table's access method, and that row may be lost.
        let has_lost_am = matches!(relation.kind, Some(RelationKind::Table | RelationKind::Toast))
            && relation.am.is_none()
            && relation.engine.is_none();
        let mut format = Self {
            engine: relation.engine,
            is_from_catalogs: relation.kind.is_some() && !has_lost_am,
            zheap_slots: relation.logs.zheap_slots,
        };
        let mut is_known = format.is_from_catalogs;
        let (mut pages, mut ignored) = (PageReader::random(fork), Faults::new(fork));
        for block in fork.blocks().take(MAX_SAMPLED_BLOCKS) {
            if is_known && (format.engine != Some(Engine::Zheap) || format.zheap_slots.is_some()) {
                break;
            }
            if let Block::Sound(page) = pages.read(block, &mut ignored) {
                format.engine = if is_known {
                    format.engine
                } else {
                    PageKind::by_contents(&page, None).engine()
                };
                format.zheap_slots = format.zheap_slots.or(zheap::slots_of(&page));
                is_known = true;
            }
        }
        Self { engine: if is_known { format.engine } else { Some(Engine::Heap) }, ..format }
    }

    /// The kind of a page. Reports to `faults` a page that does not belong to the relation's access
    /// method.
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
            None if self.is_from_catalogs => return PageKind::Other,
            Some(engine) if self.is_from_catalogs && kind.engine() != Some(engine) => {
                faults.report(
                    block,
                    None,
                    defect!(
                        PageKindWrong,
                        "the page's kind is {kind}, but the relation's access method is {engine}"
                    ),
                );
            }
            _ => {}
        }
        kind
    }
}

/// The access method of a fork, as [`ForkFormat::of`] finds it.
pub fn engine_of(fork: &ForkFiles) -> Option<Engine> {
    ForkFormat::of(fork).engine
}
