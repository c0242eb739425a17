//! Telling what a page is.

use crate::{
    cluster::{Block, Engine, Faults, ForkFiles, PageReader, Relation},
    finding::defect,
    format::{
        page::{BLOCK_SIZE, Page},
        sequence,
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
    Fsm => "fsm",
    Vm => "vm",
    Other => "other",
});

impl PageKind {
    /// Also reports a page that is not of its relation's engine.
    pub(super) fn of(
        page: &Page,
        fork: Fork,
        relation: &Relation,
        faults: &mut Faults,
        block: BlockNumber,
    ) -> Self {
        if page.is_new() {
            return Self::New;
        }
        if page.header.verify(BLOCK_SIZE).is_err() {
            return Self::Damaged;
        }
        let kind = match fork {
            Fork::Fsm => return Self::Fsm,
            Fork::Vm => return Self::Vm,
            Fork::Main | Fork::Init => Self::by_contents(page),
        };
        match relation.engine {
            // An extension's pages may look like anything.
            None if relation.kind.is_some() => Self::Other,
            Some(engine)
                if kind.engine() != Some(engine)
                    && (engine.is_table() || kind.engine().is_some()) =>
            {
                faults.report(
                    block,
                    None,
                    defect!(PageKindWrong, "a page of kind {kind} lies in a {engine} relation"),
                );
                kind
            }
            _ => kind,
        }
    }

    fn by_contents(page: &Page) -> Self {
        if page.special().is_empty() {
            Self::Heap
        } else if sequence::is_sequence_page(page) {
            Self::Sequence
        } else {
            Self::Other
        }
    }

    fn engine(self) -> Option<Engine> {
        matches!(self, Self::Heap | Self::Sequence).then_some(Engine::Heap)
    }
}

/// What the catalogs say, or else what the pages look like. Files with no page in use pass for heap.
pub fn engine_of(fork: &ForkFiles) -> Option<Engine> {
    if fork.relation.kind.is_some() {
        return fork.relation.engine;
    }
    let mut pages = PageReader::new(fork, 0..0);
    let mut ignored = Faults::new(fork);
    let mut blocks =
        fork.segments.iter().flat_map(|segment| segment.blocks.clone()).take(SNIFF_BLOCKS);
    let first_kind = blocks.find_map(|block| match pages.read(block, &mut ignored) {
        Block::Sound(page) => Some(PageKind::by_contents(&page)),
        _ => None,
    });
    first_kind.map_or(Some(Engine::Heap), PageKind::engine)
}
