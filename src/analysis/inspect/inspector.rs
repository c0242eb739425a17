//! Turning a fork's pages into views, on every core.

use std::{
    io, mem,
    ops::{ControlFlow, Range},
};

use super::{
    Body, BtreeBody, FieldView, FsmBody, HashBody, HeapBody, OtherIndexBody, PageKind, PageSink,
    PageView, PointerView, Target, TpdBody, VmBody, ZheapBody, heap, kind::Family, sink::Batch,
};
use crate::{
    analysis::scan,
    base::{
        finding::Findings,
        pipeline,
        pipeline::{Outlet, Spares},
        types::{BlockNumber, Fork},
    },
    cluster::{Block, Engine, Faults, ForkFiles, PageReader, StatusReader},
    datadir::ChecksumVerdict,
    format::{
        checksum,
        decode::{Recorder, Silent, Trace},
        page::Page,
        zheap::MetaPage,
    },
    table::{PageRows, Schema, Values},
};

pub struct Inspector<'a> {
    target: &'a Target<'a>,
    family: Family,
    with_fields: bool,
    schema: Option<&'a Schema>,
}

/// What one thread needs to tell the state of rows.
struct Readers<'a> {
    statuses: StatusReader<'a>,
    zheap: PageRows<'a>,
    values: Option<Values<'a>>,
}

impl<'a> Inspector<'a> {
    pub fn new(target: &'a Target<'a>, schema: Option<&'a Schema>, with_fields: bool) -> Self {
        let (fork, family) = (&target.files, Family::of(&target.files));
        if family.engine == Some(Engine::Zheap) {
            ForkFiles::prefetch([fork].into_iter());
            fork.relation.logs.undo().inspect(|undo| undo.prefetch());
        }
        Self { target, family, with_fields, schema }
    }

    /// Has `render` add each readable page to a batch, and gives those to `write` in order, which must
    /// empty them. A view comes without its values, and with the means to read them.
    pub fn render<T: Default + Send, E: Send>(
        &self,
        render: impl Fn(&mut PageView, Option<&mut Values>, &mut T) + Sync,
        mut write: impl FnMut(&mut T) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let fork = &self.target.files;
        let spares = Spares::default();
        let produce = |blocks: Range<BlockNumber>, faults: &mut Faults| {
            let mut pages = PageReader::new(fork, blocks.clone());
            let (mut readers, mut output) = (self.readers(), spares.take());
            for block in blocks {
                let read = pages.read(block, faults);
                if let Some(mut view) = self.view(block, read, &mut readers, faults) {
                    render(&mut view, readers.values.as_mut(), &mut output);
                }
            }
            output
        };
        scan::map_in_order(fork, self.target.blocks.clone(), produce, |mut batch| {
            write(&mut batch).map(|()| spares.add(batch))
        })
    }

    /// As `render`, for bytes. They are written as they come, so a page's output may be of any size.
    pub fn stream(
        &self,
        render: impl Fn(&mut PageView, Option<&mut Values>, &mut PageSink) + Sync,
        out: &mut impl io::Write,
    ) -> io::Result<()> {
        let (fork, spares) = (&self.target.files, Spares::default());
        let work = |pieces: &mut dyn Iterator<Item = (Range<BlockNumber>, Outlet<Batch>)>| {
            let (mut pages, mut readers) = (PageReader::new(fork, 0..0), self.readers());
            for (blocks, outlet) in pieces {
                let (mut sink, mut faults) = (PageSink::new(outlet, &spares), Faults::new(fork));
                pages.expect(blocks.clone());
                for block in blocks {
                    if !sink.is_open() {
                        return;
                    }
                    let read = pages.read(block, &mut faults);
                    if let Some(mut view) = self.view(block, read, &mut readers, &mut faults) {
                        render(&mut view, readers.values.as_mut(), &mut sink);
                    }
                    sink.add_findings(mem::take(&mut faults.findings));
                    sink.flush_if_full();
                }
                sink.close();
            }
        };
        let blocks = self.target.blocks.clone();
        // A thread that gets no piece would still cost memory.
        let most_threads = if fork.is_streamed() { 1 } else { rayon::current_num_threads() };
        let threads = scan::pieces(fork, blocks.clone()).take(most_threads).count();
        let mut all = Faults::new(fork);
        let flow = pipeline::run(scan::pieces(fork, blocks), threads.max(1), work, |mut batch| {
            all.findings.extend(mem::take(&mut batch.findings));
            let written = out.write_all(&batch.bytes);
            spares.add(pipeline::emptied(mem::take(&mut batch.bytes)));
            written.map_or_else(ControlFlow::Break, ControlFlow::Continue)
        });
        all.submit();
        flow.break_value().map_or(Ok(()), Err)
    }

    /// What `make` makes of one page, if it can be read, and what is wrong with it.
    pub fn page<T>(
        &self,
        block: BlockNumber,
        make: impl FnOnce(&PageView) -> T,
    ) -> (Option<T>, Findings) {
        let fork = &self.target.files;
        let (mut pages, mut faults) = (PageReader::new(fork, 0..0), Faults::new(fork));
        let read = pages.read(block, &mut faults);
        let readers = &mut self.readers();
        let mut view = self.view(block, read, readers, &mut faults);
        view.iter_mut().for_each(|view| view.add_values(readers.values.as_mut()));
        (view.as_ref().map(make), faults.findings)
    }

    fn readers(&self) -> Readers<'a> {
        let fork = &self.target.files;
        Readers {
            statuses: fork.relation.statuses(),
            zheap: PageRows::new(fork),
            values: self.schema.map(Values::new),
        }
    }

    fn view<'p>(
        &'p self,
        block: BlockNumber,
        read: Block<'p>,
        readers: &mut Readers,
        faults: &mut Faults,
    ) -> Option<PageView<'p>> {
        let Target { files, read_as, .. } = self.target;
        let (page, relation) = (read.page()?, files.relation);
        // One fault is one finding: the items of a damaged page are shown, but not complained of.
        let mut ignored = faults.fresh();
        let faults = if matches!(read, Block::Damaged(_)) { &mut ignored } else { faults };
        let kind = self.family.kind_of(&page, *read_as, block, faults);
        let recorder = self.with_fields.then(Recorder::default);
        let body = self.body(kind, block, &page, recorder.as_ref(), readers, faults);
        let checksum_verdict = relation.trust().checksums().describe(&page, block);
        let computed_checksum = (kind != PageKind::New).then(|| match checksum_verdict {
            ChecksumVerdict::Valid => page.header.pd_checksum,
            _ => checksum::compute(page.bytes, block),
        });
        Some(PageView {
            relation: &relation.identity,
            path: relation.storage.record_path(files.path_of(block)?),
            fork: *read_as,
            block,
            kind,
            header: page.header.into(),
            checksum_verdict,
            computed_checksum,
            computed_checksum_unsigned: computed_checksum.map(i16::cast_unsigned),
            body: body.unwrap_or(Body::Plain { items: Vec::new() }),
            fields: recorder.map(|recorder| {
                page.annotate_header(&recorder);
                FieldView::all(recorder, page.bytes)
            }),
            page,
        })
    }

    /// `None` for a page with nothing to show but its header.
    fn body<'p>(
        &self,
        kind: PageKind,
        block: BlockNumber,
        page: &Page<'p>,
        recorder: Option<&Recorder>,
        readers: &mut Readers,
        faults: &mut Faults,
    ) -> Option<Body<'p>> {
        let (storage, logs) =
            (&self.target.files.relation.storage, &self.target.files.relation.logs);
        let statuses = &mut readers.statuses;
        // With its header ruined, a heap page may still have its line pointers.
        let is_salvageable = || {
            self.target.read_as == Fork::Main
                && self.family.engine == Some(Engine::Heap)
                && heap::has_plausible_pointers(page)
        };
        Some(match kind {
            PageKind::New => return None,
            PageKind::Damaged if !is_salvageable() => return None,
            PageKind::Heap | PageKind::Sequence | PageKind::Damaged => {
                Body::Heap(HeapBody::read(kind, block, page, recorder, statuses, faults))
            }
            PageKind::Zheap => Body::Zheap(ZheapBody::read(
                block,
                page,
                recorder,
                &mut readers.zheap,
                logs,
                faults,
            )),
            PageKind::ZheapMeta => {
                if let Some(recorder) = recorder {
                    MetaPage::of(page, recorder.group("metapage"));
                    recorder.group("").span("free space", page.gap());
                }
                Body::ZheapMeta { items: [], meta: MetaPage::of(page, Silent)? }
            }
            PageKind::Tpd => Body::Tpd(TpdBody::read(
                block,
                page,
                recorder,
                self.family.zheap_slots,
                logs,
                statuses,
                faults,
            )?),
            PageKind::Btree(_) => {
                Body::Btree(BtreeBody::read(block, page, recorder, storage.dialect, faults)?)
            }
            PageKind::Hash(_) => Body::Hash(HashBody::read(block, page, recorder, faults)?),
            PageKind::OtherIndex(_) => Body::OtherIndex(OtherIndexBody::read(page, recorder)?),
            PageKind::Fsm => Body::Fsm(FsmBody::read(block, page, recorder)),
            PageKind::Vm => Body::Vm(VmBody::read(block, page, recorder)),
            PageKind::Other => {
                Body::Plain { items: page.line_pointers().map(PointerView::from).collect() }
            }
        })
    }
}
