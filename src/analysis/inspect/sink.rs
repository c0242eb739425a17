//! Where the output for a run of pages goes: on to the writer, in batches of bounded size.

use std::{mem, sync::mpsc};

use crate::base::{
    finding::Findings,
    pipeline::{BATCH_LEN, Outlet, Spares},
};

#[derive(Default)]
pub(super) struct Batch {
    pub bytes: Vec<u8>,
    pub findings: Findings,
    /// Its sender waits until this is dropped.
    receipt: Option<mpsc::Sender<()>>,
}

/// Collects one thread's output. A batch may end anywhere, even within a value.
pub struct PageSink<'a> {
    batch: Batch,
    spares: &'a Spares<Vec<u8>>,
    /// `None` once nobody wants more.
    outlet: Option<Outlet<Batch>>,
}

impl<'a> PageSink<'a> {
    pub(super) fn new(outlet: Outlet<Batch>, spares: &'a Spares<Vec<u8>>) -> Self {
        let batch = Batch { bytes: spares.take(), ..Batch::default() };
        Self { batch, spares, outlet: Some(outlet) }
    }

    /// The output since the last flush.
    #[inline(always)]
    pub fn bytes(&mut self) -> &mut Vec<u8> {
        &mut self.batch.bytes
    }

    /// False once the output cannot be written, as when a pipe is closed.
    pub fn is_open(&self) -> bool {
        self.outlet.is_some()
    }

    /// To be called often enough that the bytes do not pile up.
    pub fn flush_if_full(&mut self) {
        if self.batch.bytes.len() >= BATCH_LEN {
            self.flush();
        }
    }

    /// Returns when all output up to here has been written, that of earlier pages too.
    pub fn wait_until_written(&mut self) {
        let (receipt, dropped) = mpsc::channel();
        self.batch.receipt = Some(receipt);
        self.flush();
        dropped.recv().ok();
    }

    pub(super) fn add_findings(&mut self, findings: Findings) {
        self.batch.findings.extend(findings);
    }

    pub(super) fn close(mut self) {
        self.send(Vec::new());
    }

    fn flush(&mut self) {
        self.send(self.spares.take());
    }

    fn send(&mut self, next: Vec<u8>) {
        let batch = mem::replace(&mut self.batch, Batch { bytes: next, ..Batch::default() });
        self.outlet.take_if(|outlet| outlet.send(batch).is_err());
    }
}
