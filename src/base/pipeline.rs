//! Parallel work whose results come in order.
//!
//! The work is cut into pieces. Each thread draws the next piece and sends batches of its results to
//! that piece's [`Outlet`]. The calling thread consumes the first piece's batches, then the second's,
//! and so on. A thread that gets too far ahead waits, so memory stays bounded.

use std::{
    any::Any,
    iter,
    marker::PhantomData,
    mem,
    ops::ControlFlow,
    sync::{
        Mutex,
        mpsc::{self, Receiver, SyncSender},
    },
    thread,
};

/// About as many bytes as a batch should hold. Each batch wakes the consumer, which costs time.
pub const BATCH_LEN: usize = 1 << 20;

/// How many batches of a piece may wait for their turn: enough for all that a usual piece gives.
const WAITING_BATCHES: usize = 8;

/// A batch of any type. Channels compile to a lot of code, so all pipelines share one kind.
type AnyBatch = Box<dyn Any + Send>;

/// A batch on its way to the consumer.
struct SentBatch {
    batch: AnyBatch,
    /// Spares the consumer from waking once more, only to learn that the piece has ended.
    is_last: bool,
}

/// Where a piece's batches go.
pub struct Outlet<B>(SyncSender<SentBatch>, PhantomData<B>);

/// The consumer has stopped, and wants no more batches.
pub struct ConsumerStopped;

impl<B: Send + 'static> Outlet<B> {
    /// Waits while too many batches are waiting already.
    pub fn send(&self, batch: B) -> Result<(), ConsumerStopped> {
        send_any(&self.0, SentBatch { batch: Box::new(batch), is_last: false })
    }

    /// Like [`Self::send`], and ends the piece. Dropping the outlet ends it too.
    pub fn finish(self, batch: B) -> Result<(), ConsumerStopped> {
        send_any(&self.0, SentBatch { batch: Box::new(batch), is_last: true })
    }
}

#[inline(never)]
fn send_any(sender: &SyncSender<SentBatch>, batch: SentBatch) -> Result<(), ConsumerStopped> {
    sender.send(batch).map_err(|_| ConsumerStopped)
}

/// Each of `threads` runs `work` once, on the pieces that it draws. `consume` gets the batches in the
/// order of the pieces, and stops all the work by returning `Break`.
pub fn run<P, B: Send + 'static, E>(
    mut pieces: impl Iterator<Item = P> + Send,
    threads: usize,
    work: impl Fn(&mut dyn Iterator<Item = (P, Outlet<B>)>) + Sync,
    mut consume: impl FnMut(B) -> ControlFlow<E>,
) -> ControlFlow<E> {
    let pieces: Mutex<&mut (dyn Iterator<Item = P> + Send)> = Mutex::new(&mut pieces);
    let draw_and_work = |turns: &Turns| {
        work(&mut iter::from_fn(|| {
            // The lock keeps the turns in the order of the pieces.
            let mut pieces = pieces.lock().expect("no holder panics");
            let piece = pieces.next();
            let sender = turns.next(piece.is_some())?;
            Some((piece?, Outlet(sender, PhantomData)))
        }))
    };
    let mut flow = ControlFlow::Continue(());
    run_threads(threads, &draw_and_work, &mut |batch| {
        flow = consume(*batch.downcast().expect("an outlet takes only one type"));
        flow.is_continue()
    });
    flow
}

/// The queue in which the pieces wait for the consumer. It is `None` once it is closed.
struct Turns(Mutex<Option<SyncSender<Receiver<SentBatch>>>>);

impl Turns {
    /// A place in the queue for the next piece. If there is no piece, it closes the queue.
    fn next(&self, has_piece: bool) -> Option<SyncSender<SentBatch>> {
        let mut queue = self.0.lock().expect("no holder panics");
        let (sender, receiver) = mpsc::sync_channel(WAITING_BATCHES);
        queue.take_if(|queue| !has_piece || queue.send(receiver).is_err());
        queue.is_some().then_some(sender)
    }
}

/// Calls `consume` until it returns false.
fn run_threads(
    threads: usize,
    work: &(dyn Fn(&Turns) + Sync),
    consume: &mut dyn FnMut(AnyBatch) -> bool,
) {
    // With two spare places, a thread need not wait for the consumer to wake up.
    let (queue, receivers) = mpsc::sync_channel(threads + 2);
    let turns = Turns(Mutex::new(Some(queue)));
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| work(&turns));
        }
        // Returning drops the receivers, which frees any thread that is waiting to send.
        for piece in receivers {
            for SentBatch { batch, is_last } in piece {
                if !consume(batch) {
                    return;
                }
                if is_last {
                    break;
                }
            }
        }
    });
}

/// [`run`] for pieces that have one result each. With one thread, the caller does all the work.
pub fn in_order<P, T: Send + 'static, E>(
    mut pieces: impl Iterator<Item = P> + Send,
    threads: usize,
    produce: impl Fn(P) -> T + Sync,
    mut consume: impl FnMut(T) -> Result<(), E>,
) -> Result<(), E> {
    if threads <= 1 {
        return pieces.try_for_each(|piece| consume(produce(piece)));
    }
    let work = |pieces: &mut dyn Iterator<Item = (P, Outlet<T>)>| {
        for (piece, outlet) in pieces {
            if outlet.finish(produce(piece)).is_err() {
                return;
            }
        }
    };
    let flow = run(pieces, threads, work, |result| {
        consume(result).map_or_else(ControlFlow::Break, ControlFlow::Continue)
    });
    flow.break_value().map_or(Ok(()), Err)
}

/// Some output, and what the consumer needs to know about it. It may end anywhere, even in a value.
#[derive(Default)]
pub struct OutputBatch<I> {
    pub bytes: Vec<u8>,
    pub info: I,
    /// The thread that sent the batch waits until this is dropped.
    receipt: Option<mpsc::Sender<()>>,
}

/// Buffers that the consumer has finished with. Faulting in a new buffer takes as long as filling it.
#[derive(Default)]
pub struct SpareBuffers(Mutex<Vec<Vec<u8>>>);

impl SpareBuffers {
    /// Keeps the buffer of a batch that has been written, but not the memory of one huge value.
    pub fn recycle(&self, mut bytes: Vec<u8>) {
        bytes.clear();
        bytes.shrink_to(2 * BATCH_LEN);
        self.0.lock().expect("no holder panics").push(bytes);
    }

    /// An empty buffer, which has been used before if there is such a one.
    pub fn take(&self) -> Vec<u8> {
        self.0.lock().expect("no holder panics").pop().unwrap_or_default()
    }
}

/// Collects one thread's output, and sends it on in batches of bounded size.
pub struct OutputSink<'a, I> {
    batch: OutputBatch<I>,
    spares: &'a SpareBuffers,
    /// `None` between pieces, and once the consumer has stopped.
    outlet: Option<Outlet<OutputBatch<I>>>,
    /// Whether all the pieces before this one have been written.
    has_turn: bool,
}

impl<I> Drop for OutputSink<'_, I> {
    fn drop(&mut self) {
        self.spares.recycle(mem::take(&mut self.batch.bytes));
    }
}

impl<'a, I: Default + Send + 'static> OutputSink<'a, I> {
    /// A sink that is not open yet.
    pub fn new(spares: &'a SpareBuffers) -> Self {
        let batch = OutputBatch { bytes: spares.take(), ..OutputBatch::default() };
        Self { batch, spares, outlet: None, has_turn: false }
    }

    /// Starts a piece.
    pub fn open(&mut self, outlet: Outlet<OutputBatch<I>>) {
        (self.outlet, self.has_turn) = (Some(outlet), false);
    }

    /// False once the consumer has stopped, as when a pipe is closed.
    pub fn is_open(&self) -> bool {
        self.outlet.is_some()
    }

    /// The output of the current batch.
    #[inline]
    pub fn bytes(&mut self) -> &mut Vec<u8> {
        &mut self.batch.bytes
    }

    /// What goes to the consumer with the current batch.
    #[inline]
    pub fn info(&mut self) -> &mut I {
        &mut self.batch.info
    }

    /// Call this often enough that the bytes do not pile up.
    #[inline]
    pub fn flush_if_full(&mut self) {
        if self.batch.bytes.len() >= BATCH_LEN {
            self.flush();
        }
    }

    /// Returns when all the output up to here has been written, that of earlier pieces too.
    pub fn wait_until_written(&mut self) {
        let (receipt, dropped) = mpsc::channel();
        self.batch.receipt = Some(receipt);
        self.flush();
        dropped.recv().ok();
        self.has_turn = true;
    }

    /// Returns when the consumer has reached this piece. Only one thread at a time gets past it, so
    /// that thread can afford a large value. Returns false if the consumer has stopped.
    pub fn wait_for_turn(&mut self) -> bool {
        if !self.has_turn {
            self.wait_until_written();
        }
        self.is_open()
    }

    /// Sends the last batch of the piece.
    pub fn close(&mut self) {
        let batch = self.take_batch();
        self.outlet.take().and_then(|outlet| outlet.finish(batch).ok());
    }

    #[inline(never)]
    fn flush(&mut self) {
        let batch = self.take_batch();
        self.outlet.take_if(|outlet| outlet.send(batch).is_err());
    }

    fn take_batch(&mut self) -> OutputBatch<I> {
        let next = OutputBatch { bytes: self.spares.take(), ..OutputBatch::default() };
        mem::replace(&mut self.batch, next)
    }
}
