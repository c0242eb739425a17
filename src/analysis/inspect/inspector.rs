//! Decodes a fork's pages into views, in parallel.

use std::{
    io, mem,
    ops::{ControlFlow, Range},
};

use super::InspectedFork;
use crate::{
    access::{
        AccessMethod,
        shared::{
            item_views::PointerView,
            page_kind::{ForkFormat, PageKind},
            rows::{RowValues, Schema},
        },
        view::{FieldView, FsmBody, InspectedPage, PageBody, PageInspector, PageView, VmBody},
    },
    base::{
        finding::Findings,
        pipeline,
        pipeline::{Outlet, OutputBatch, OutputSink, SpareBuffers},
        types::{BlockNumber, Fork},
    },
    cluster::{Block, Engine, Faults, PageReader},
    datadir::ChecksumVerdict,
    format::{checksum, decode::Recorder},
};

/// Decodes the chosen pages of one fork, and passes their views to a caller that renders them.
pub struct ForkInspector<'a> {
    target: &'a InspectedFork<'a>,
    format: ForkFormat,
    with_fields: bool,
    schema: Option<&'a Schema>,
}

/// The number of blocks that one thread renders at a time.
const PIECE_BLOCKS: u32 = 32;

/// Receives one thread's rendered pages, with the findings about those pages.
pub type PageSink<'a> = OutputSink<'a, Findings>;

/// What one thread keeps from page to page.
struct ThreadReaders<'a> {
    /// The inspector for the access method of the last page. A damaged fork may have pages of
    /// several access methods.
    method: Option<(Engine, PageInspector<'a>)>,
    values: Option<RowValues<'a>>,
}

impl<'a> ForkInspector<'a> {
    /// Without `schema`, no column values are read. `with_fields` adds the name and byte range of
    /// every field to each view.
    pub fn new(
        target: &'a InspectedFork<'a>,
        schema: Option<&'a Schema>,
        with_fields: bool,
    ) -> Self {
        let (fork, format) = (&target.files, ForkFormat::of(&target.files));
        if let Some(method) = format.engine.and_then(|engine| AccessMethod::of(engine).table()) {
            method.prepare_reading(&[fork]);
        }
        Self { target, format, with_fields, schema }
    }

    /// Renders the pages in parallel, and writes them in block order.
    ///
    /// `render` adds one readable page to a batch. The view has no column values yet, and the
    /// second argument can read them. `write` receives each batch, and must empty it.
    pub fn render<T: Default + Send + 'static, E: Send>(
        &self,
        render: impl Fn(&mut PageView, Option<&mut RowValues>, &mut T) + Sync,
        mut write: impl FnMut(&mut T) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let fork = &self.target.files;
        let produce = |blocks: Range<BlockNumber>| {
            let (mut pages, mut faults) =
                (PageReader::new(fork, blocks.clone()), Faults::new(fork));
            let (mut readers, mut output) = (self.readers(), T::default());
            for block in blocks {
                let read = pages.read(block, &mut faults);
                if let Some(mut view) = self.view(block, read, &mut readers, &mut faults) {
                    render(&mut view, readers.values.as_mut(), &mut output);
                }
            }
            (output, faults.findings)
        };
        let mut all = Faults::new(fork);
        let outcome =
            pipeline::in_order(self.pieces(), self.threads(), produce, |(mut batch, findings)| {
                all.findings.extend(findings);
                write(&mut batch)
            });
        all.submit();
        outcome
    }

    /// Like [`Self::render`], for output that is bytes. The bytes are written as they are produced,
    /// so the output for one page may be of any size.
    pub fn stream(
        &self,
        render: impl Fn(&mut PageView, Option<&mut RowValues>, &mut PageSink) + Sync,
        out: &mut impl io::Write,
    ) -> io::Result<()> {
        let (fork, spares) = (&self.target.files, SpareBuffers::default());
        let work = |pieces: &mut dyn Iterator<
            Item = (Range<BlockNumber>, Outlet<OutputBatch<Findings>>),
        >| {
            let (mut pages, mut readers) = (PageReader::random(fork), self.readers());
            let (mut sink, mut faults) = (PageSink::new(&spares), Faults::new(fork));
            for (blocks, outlet) in pieces {
                sink.open(outlet);
                pages.expect(blocks.clone());
                for block in blocks {
                    if !sink.is_open() {
                        return;
                    }
                    let read = pages.read(block, &mut faults);
                    if let Some(mut view) = self.view(block, read, &mut readers, &mut faults) {
                        render(&mut view, readers.values.as_mut(), &mut sink);
                    }
                    sink.info().extend(mem::take(&mut faults.findings));
                    sink.flush_if_full();
                }
                sink.close();
            }
        };

        let mut all = Faults::new(fork);
        let flow = pipeline::run(self.pieces(), self.threads(), work, |mut batch| {
            all.findings.extend(mem::take(&mut batch.info));
            let written = out.write_all(&batch.bytes);
            spares.recycle(mem::take(&mut batch.bytes));
            written.map_or_else(ControlFlow::Break, ControlFlow::Continue)
        });
        all.submit();
        flow.break_value().map_or(Ok(()), Err)
    }

    /// Calls `make` with the view of one page, including its values, and returns the findings about
    /// the page without reporting them. The result is `None` if the page cannot be read.
    pub fn page<T>(
        &self,
        block: BlockNumber,
        make: impl FnOnce(&PageView) -> T,
    ) -> (Option<T>, Findings) {
        let fork = &self.target.files;
        let (mut pages, mut faults) = (PageReader::random(fork), Faults::new(fork));
        let read = pages.read(block, &mut faults);
        let readers = &mut self.readers();
        let mut view = self.view(block, read, readers, &mut faults);
        view.iter_mut().for_each(|view| view.add_values(readers.values.as_mut()));
        (view.as_ref().map(make), faults.findings)
    }

    fn pieces(&self) -> impl Iterator<Item = Range<BlockNumber>> + Send {
        self.target.files.runs(self.target.blocks.clone(), PIECE_BLOCKS)
    }

    /// At most one thread for each piece, because an idle thread would still use memory.
    fn threads(&self) -> usize {
        self.pieces().take(self.target.files.reader_threads()).count().max(1)
    }

    fn readers(&self) -> ThreadReaders<'a> {
        ThreadReaders { method: None, values: self.schema.map(RowValues::new) }
    }

    /// `None` for a page with nothing to show but its header.
    fn body<'p>(
        &self,
        inspected: InspectedPage<'p, '_>,
        readers: &mut ThreadReaders<'a>,
        faults: &mut Faults,
    ) -> Option<PageBody<'p>> {
        let InspectedPage { kind, block, page, recorder } = inspected;
        let engine = match kind {
            PageKind::Fsm => return Some(PageBody::Fsm(FsmBody::read(block, &page, recorder))),
            PageKind::Vm => return Some(PageBody::Vm(VmBody::read(block, &page, recorder))),
            PageKind::Other => {
                return Some(PageBody::Plain {
                    items: page.line_pointers().map(PointerView::from).collect(),
                });
            }
            // The access method may still be able to read a page whose header is invalid.
            PageKind::Damaged => {
                self.format.engine.filter(|_| self.target.read_as == Fork::Main)?
            }
            _ => kind.engine()?,
        };
        readers.method.take_if(|(last, _)| *last != engine);
        let new = || (engine, AccessMethod::of(engine).inspector(&self.target.files, &self.format));
        readers.method.get_or_insert_with(new).1(inspected, faults)
    }

    fn view<'p>(
        &'p self,
        block: BlockNumber,
        read: Block<'p>,
        readers: &mut ThreadReaders<'a>,
        faults: &mut Faults,
    ) -> Option<PageView<'p>> {
        let InspectedFork { files, read_as, .. } = self.target;
        let (page, relation) = (read.page()?, files.relation);
        // A damaged page has already been reported once. Its items are shown, but are not reported
        // too.
        let mut ignored = faults.fresh();
        let faults = if matches!(read, Block::Damaged(_)) { &mut ignored } else { faults };
        let kind = self.format.kind_of(&page, *read_as, block, faults);
        let recorder = self.with_fields.then(Recorder::default);
        let body = self.body(
            InspectedPage { kind, block, page, recorder: recorder.as_ref() },
            readers,
            faults,
        );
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
            body: body.unwrap_or(PageBody::Plain { items: Vec::new() }),
            fields: recorder.map(|recorder| {
                page.annotate_header(&recorder);
                FieldView::all(recorder, page.bytes)
            }),
            page,
        })
    }
}
