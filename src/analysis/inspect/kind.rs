//! Telling what a page is.

use crate::{
    cluster::{Block, Engine, Faults, ForkFiles, PageReader},
    decode::Silent,
    finding::defect,
    format::{
        page::{BLOCK_SIZE, Page},
        sequence,
        zheap::{self, MetaPage, tpd},
    },
    types::{BlockNumber, Fork, named},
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
    Fsm,
    Vm,
    /// Sound, but of no access method that is decoded.
    Other,
}

named!(PageKind {
    New => "new",
    Damaged => "damaged",
    Heap => "heap",
    Sequence => "sequence",
    Zheap => "zheap",
    ZheapMeta => "zheap_meta",
    Tpd => "tpd",
    Fsm => "fsm",
    Vm => "vm",
    Other => "other",
});

impl PageKind {
    /// Of a sound page in the main fork of a relation that is `expected` to be of some engine.
    fn by_contents(page: &Page, expected: Option<Engine>) -> Self {
        let is_tpd = |special: tpd::Special| {
            expected.map_or_else(|| special.is_convincing(page), |engine| engine == Engine::Zheap)
        };
        match page.special().len() {
            0 if MetaPage::of(page, Silent).is_some() => Self::ZheapMeta,
            0 => Self::Heap,
            len if zheap::slots_in_special(len).is_some() => Self::Zheap,
            _ if sequence::is_sequence_page(page) => Self::Sequence,
            _ if tpd::Special::of(page, Silent).is_some_and(is_tpd) => Self::Tpd,
            _ => Self::Other,
        }
    }

    fn engine(self) -> Option<Engine> {
        match self {
            Self::Heap | Self::Sequence => Some(Engine::Heap),
            Self::Zheap | Self::ZheapMeta | Self::Tpd => Some(Engine::Zheap),
            _ => None,
        }
    }
}

/// What all the pages of one fork have in common.
pub(super) struct Family {
    pub engine: Option<Engine>,
    /// Whether the catalogs name the engine, so that a page of another is a fault.
    is_catalogued: bool,
    pub zheap_slots: Option<usize>,
}

impl Family {
    /// What the catalogs say, or else what the pages look like. Files with no page in use pass for heap.
    pub fn of(fork: &ForkFiles) -> Self {
        let relation = fork.relation;
        let mut family = Self {
            engine: relation.engine,
            is_catalogued: relation.kind.is_some(),
            zheap_slots: relation.context.zheap_slots,
        };
        let mut is_known = family.is_catalogued;
        let (mut pages, mut ignored) = (PageReader::new(fork, 0..0), Faults::new(fork));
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
                family.zheap_slots =
                    family.zheap_slots.or(zheap::slots_in_special(page.special().len()));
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
            Some(engine)
                if self.is_catalogued
                    && kind.engine() != Some(engine)
                    && (engine.is_table() || kind.engine().is_some()) =>
            {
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
    Family::of(fork).engine
}
