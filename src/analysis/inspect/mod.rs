//! What is on a page: the answers of `page`.

mod heap;
mod kind;
mod maps;
mod regions;
mod target;

use std::ops::Range;

use serde::Serialize;

pub use heap::{HeapBody, HeapItem};
pub use kind::{PageKind, engine_of};
pub use maps::{FsmBody, VmBody};
pub use regions::Region;
pub use target::{BlockRange, Target};

use super::scan;
use crate::{
    cluster::{Block, ChecksumVerdict, Engine, Faults, ForkFiles, PageReader, StatusReader},
    decode::{Field, FlagNames, Recorder},
    format::{
        checksum,
        page::{BLOCK_SIZE, LinePointer, LpState, Page, PageFlags, PageHeader},
    },
    types::{BlockNumber, Fork, Identity, Lsn, OffsetNumber, Xid},
};

#[derive(Serialize)]
pub struct PageView<'a> {
    #[serde(flatten)]
    pub relation: &'a Identity,
    pub path: String,
    pub fork: Fork,
    pub block: BlockNumber,
    pub kind: PageKind,
    pub header: HeaderView,
    pub checksum_verdict: ChecksumVerdict,
    /// What `page_checksum()` gives, whether or not checksums are on.
    pub computed_checksum: Option<i16>,
    #[serde(flatten)]
    pub body: Body<'a>,
    /// Every byte range with its name, when asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fields: Option<Vec<FieldView<'a>>>,
    #[serde(skip)]
    pub page: Page<'a>,
}

/// The columns of `page_header()`.
#[derive(Serialize)]
pub struct HeaderView {
    pub lsn: Lsn,
    pub checksum: i16,
    pub flags: PageFlags,
    pub lower: u16,
    pub upper: u16,
    pub special: u16,
    pub pagesize: u16,
    pub version: u16,
    pub prune_xid: Xid,
    pub flag_names: FlagNames<PageFlags>,
}

impl From<PageHeader> for HeaderView {
    fn from(header: PageHeader) -> Self {
        Self {
            lsn: header.pd_lsn,
            checksum: header.pd_checksum,
            flags: header.pd_flags,
            lower: header.pd_lower,
            upper: header.pd_upper,
            special: header.pd_special,
            pagesize: header.page_size(),
            version: header.layout_version(),
            prune_xid: header.pd_prune_xid,
            flag_names: FlagNames(header.pd_flags),
        }
    }
}

/// Every kind of body has `items`.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Body<'a> {
    Heap(HeapBody<'a>),
    Fsm(FsmBody),
    Vm(VmBody),
    /// A page that is new, damaged, or of an access method that is not decoded.
    Plain {
        items: Vec<PointerView>,
    },
}

#[derive(Clone, Copy, Serialize)]
pub struct PointerView {
    pub lp: OffsetNumber,
    pub lp_off: u16,
    pub lp_flags: u8,
    pub lp_len: u16,
    pub lp_state: LpState,
}

impl From<(OffsetNumber, LinePointer)> for PointerView {
    fn from((lp, pointer): (OffsetNumber, LinePointer)) -> Self {
        Self {
            lp,
            lp_off: pointer.lp_off(),
            lp_flags: pointer.lp_flags(),
            lp_len: pointer.lp_len(),
            lp_state: pointer.state(),
        }
    }
}

#[derive(Serialize)]
pub struct FieldView<'a> {
    #[serde(flatten)]
    pub field: Field,
    pub bytes: Bytea<'a>,
}

/// Bytes as `bytea` prints them.
#[derive(Clone, Copy)]
pub struct Bytea<'a>(pub &'a [u8]);

impl Serialize for Bytea<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut text = const_hex::encode_prefixed(self.0);
        text.replace_range(..1, "\\");
        serializer.serialize_str(&text)
    }
}

pub struct Inspector<'a> {
    fork: &'a ForkFiles<'a>,
    read_as: Fork,
    blocks: Range<BlockNumber>,
    engine: Option<Engine>,
    with_fields: bool,
}

impl<'a> Inspector<'a> {
    pub fn new(target: &'a Target<'a>, with_fields: bool) -> Self {
        let Target { files: fork, read_as, blocks } = target;
        let engine = engine_of(fork);
        Self { fork, read_as: *read_as, blocks: blocks.clone(), engine, with_fields }
    }

    /// Has `render` turn each readable page into bytes, and gives them to `write` in order.
    pub fn render<E: Send>(
        &self,
        render: impl Fn(&PageView, &mut Vec<u8>) + Sync,
        write: impl FnMut(Vec<u8>) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let produce = |blocks: Range<BlockNumber>, faults: &mut Faults| {
            let mut pages = PageReader::new(self.fork, blocks.clone());
            let mut statuses = self.fork.relation.context.transactions.reader();
            let mut output = Vec::new();
            for block in blocks {
                let read = pages.read(block, faults);
                if let Some(view) = self.view(block, read, &mut statuses, faults) {
                    render(&view, &mut output);
                }
            }
            output
        };
        scan::map_in_order(self.fork, self.blocks.clone(), produce, write)
    }

    fn view<'p>(
        &'p self,
        block: BlockNumber,
        read: Block<'p>,
        statuses: &mut StatusReader,
        faults: &mut Faults,
    ) -> Option<PageView<'p>> {
        let (page, relation) = (read.page()?, self.fork.relation);
        // One fault is one finding: the items of a damaged page are shown, but not complained of.
        let mut ignored = faults.fresh();
        let faults = if matches!(read, Block::Damaged(_)) { &mut ignored } else { faults };
        let kind = PageKind::of(&page, self.read_as, relation, faults, block);
        let recorder = self.with_fields.then(Recorder::default);
        let body = self.body(kind, block, &page, recorder.as_ref(), statuses, faults);
        let with_bytes = |field: Field| FieldView {
            bytes: Bytea(&page.bytes[field.offset..][..field.len]),
            field,
        };
        Some(PageView {
            relation: &relation.identity,
            path: relation.context.record_path(self.fork.path_of(block)?),
            fork: self.read_as,
            block,
            kind,
            header: page.header.into(),
            checksum_verdict: relation.context.checksums.judge(&page, block),
            computed_checksum: (kind != PageKind::New)
                .then(|| checksum::compute(page.bytes, block)),
            body,
            fields: recorder.map(|recorder| {
                page.annotate_header(&recorder);
                recorder.finish(BLOCK_SIZE, "unclaimed").into_iter().map(with_bytes).collect()
            }),
            page,
        })
    }

    fn body<'p>(
        &self,
        kind: PageKind,
        block: BlockNumber,
        page: &Page<'p>,
        recorder: Option<&Recorder>,
        statuses: &mut StatusReader,
        faults: &mut Faults,
    ) -> Body<'p> {
        match kind {
            PageKind::Heap | PageKind::Sequence => {
                Body::Heap(HeapBody::read(kind, block, page, recorder, statuses, faults))
            }
            PageKind::Fsm => Body::Fsm(FsmBody::read(block, page, recorder)),
            PageKind::Vm => Body::Vm(VmBody::read(block, page, recorder)),
            // With its header ruined, a heap page may still have its line pointers.
            PageKind::Damaged
                if self.read_as == Fork::Main
                    && self.engine == Some(Engine::Heap)
                    && heap::has_plausible_pointers(page) =>
            {
                Body::Heap(HeapBody::read(kind, block, page, recorder, statuses, faults))
            }
            PageKind::Other => {
                Body::Plain { items: page.line_pointers().map(PointerView::from).collect() }
            }
            PageKind::New | PageKind::Damaged => Body::Plain { items: Vec::new() },
        }
    }
}
