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

/// About as many bytes as a batch should hold.
pub const BATCH_LEN: usize = 1 << 18;

/// How many batches of a piece may wait for their turn: enough for all that a usual piece gives.
const WAITING_BATCHES: usize = 32;

/// Where a piece's batches go. Sending waits while too many do, and fails once nobody wants more.
pub type Outlet<B> = SyncSender<B>;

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
