//! Work on every core whose results must come in order, and may be too large to wait whole.

use std::{
    iter,
    ops::ControlFlow,
    sync::{
        Mutex,
        mpsc::{self, Receiver, SyncSender},
    },
    thread,
};

use rayon::prelude::*;

/// About as many bytes as a batch should hold. Each batch wakes the writer, which costs a worker time.
pub const BATCH_LEN: usize = 1 << 20;

/// How many batches of a piece may wait for their turn: enough for all that a usual piece gives.
const WAITING_BATCHES: usize = 8;

/// Where a piece's batches go. Sending waits while too many do, and fails once nobody wants more.
pub type Outlet<B> = SyncSender<B>;

/// Emptied batches on their way back. Faulting in a new one's memory takes as long as filling it.
#[derive(Default)]
pub struct Spares<B>(Mutex<Vec<B>>);

impl<B: Default> Spares<B> {
    pub fn take(&self) -> B {
        self.0.lock().expect("no holder panics").pop().unwrap_or_default()
    }

    pub fn add(&self, emptied: B) {
        self.0.lock().expect("no holder panics").push(emptied);
    }
}

/// With room for a usual batch at most, so that one huge value's memory is not kept.
pub fn emptied<T>(mut items: Vec<T>) -> Vec<T> {
    items.clear();
    items.shrink_to(2 * BATCH_LEN);
    items
}

/// Each of `threads` runs `work` once, on the pieces that it draws. `consume` gets the batches of the
/// first piece, then those of the second, and so on.
pub fn run<P, B: Send, E>(
    pieces: impl Iterator<Item = P> + Send,
    threads: usize,
    work: impl Fn(&mut dyn Iterator<Item = (P, Outlet<B>)>) + Sync,
    consume: impl FnMut(B) -> ControlFlow<E>,
) -> ControlFlow<E> {
    let (order, turns) = mpsc::sync_channel::<Receiver<B>>(threads);
    let queue = Mutex::new(Some((pieces, order)));
    let next = || {
        let mut queue = queue.lock().expect("no holder panics");
        let (pieces, order) = queue.as_mut()?;
        let (outlet, turn) = mpsc::sync_channel(WAITING_BATCHES);
        let piece = pieces.next().filter(|_| order.send(turn).is_ok());
        queue.take_if(|_| piece.is_none());
        Some((piece?, outlet))
    };
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| work(&mut iter::from_fn(next)));
        }
        turns.into_iter().flatten().try_for_each(consume)
    })
}

/// For pieces with one small result each, of which only a few for each thread exist at once. Unlike
/// [`run`] it starts no thread, so it suits many short jobs, and work that is already in a pool.
pub fn in_order<P: Send, T: Send, E: Send>(
    mut pieces: impl Iterator<Item = P>,
    one_at_a_time: bool,
    produce: impl Fn(P) -> T + Sync,
    mut consume: impl FnMut(T) -> Result<(), E> + Send,
) -> Result<(), E> {
    let wave_len = if one_at_a_time { 1 } else { rayon::current_num_threads() * 4 };
    let mut ready = Vec::new();
    loop {
        let wave: Vec<_> = pieces.by_ref().take(wave_len).collect();
        if wave.is_empty() && ready.is_empty() {
            return Ok(());
        }
        let drain = || ready.drain(..).try_for_each(&mut consume);
        let (consumed, next) =
            rayon::join(drain, || wave.into_par_iter().with_max_len(1).map(&produce).collect());
        consumed?;
        ready = next;
    }
}
