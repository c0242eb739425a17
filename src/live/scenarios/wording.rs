//! The phrases that the conclusions of several scenarios share.

use crate::{
    cluster::Engine,
    live::{
        Measure, Quantity, Reading,
        measures::{TABLE_LEN_AFTER, TABLE_LEN_BEFORE, TPS},
    },
};

/// Splits the results into one slice for each engine.
pub fn by_engine(results: &[Reading]) -> impl Iterator<Item = &[Reading]> {
    results.chunk_by(|a, b| a.engine == b.engine)
}

/// This and the next three are the words for [`Quantity::against`].
pub const SIZE: [&str; 3] = ["smaller", "larger", "large"];

pub const SPEED: [&str; 3] = ["slower", "faster", "fast"];

pub const AMOUNT: [&str; 3] = ["less", "more", "much"];

pub const LENGTH: [&str; 3] = ["shorter", "longer", "long"];

/// Compares zheap's first result with heap's, as in "20% smaller than".
pub fn zheap_against_heap(
    results: &[Reading],
    measure: Measure,
    words: [&str; 3],
) -> Option<String> {
    let of = |engine| results.iter().find(|result| result.engine == Some(engine))?.get(measure);
    of(Engine::Zheap)?.against(of(Engine::Heap)?, words)
}

/// The commonest wait event with its share. `None` if there are too few samples to tell.
pub fn main_wait(result: &Reading) -> Option<String> {
    let (event, share) = *result.waits.ranked().first().filter(|_| result.waits.total() >= 20)?;
    Some(format!("{event} ({share} of the samples)"))
}

/// How the table's size changed, as in "grew by 7 MB to 20 MB".
pub fn growth(result: &Reading) -> Option<String> {
    let (before, after) = (result.get(TABLE_LEN_BEFORE)?, result.get(TABLE_LEN_AFTER)?);
    Some(match after.value - before.value {
        0.0 => format!("stayed at {after}"),
        ..0.0 => format!("shrank from {before} to {after}"),
        more => format!("grew by {} to {after}", Quantity { value: more, ..after }),
    })
}

/// A sentence such as "zheap was 20% faster than heap."
pub fn speed_comparison(results: &[Reading]) -> Option<String> {
    zheap_against_heap(results, TPS, SPEED).map(|speed| format!("zheap was {speed} heap."))
}
