//! Parallel work on rayon's threads, for tasks that are much larger than a page.
//!
//! Each use of a parallel iterator compiles to a lot of code. These functions pass rayon a `&dyn`
//! closure, so its code is compiled only once.

use std::sync::Mutex;

use rayon::prelude::*;

/// Calls `work` on each item in parallel, and returns the results in the order of the items.
pub fn map<T: Send, R: Send>(items: Vec<T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    // Only one task uses each slot, so no task ever waits for a lock.
    let slots: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
    for_each_index(slots.len(), &|nth| {
        let (item, result) = &mut *slots[nth].lock().expect("each slot is locked once");
        *result = item.take().map(&work);
    });
    let results = slots.into_iter().map(|slot| slot.into_inner().ok().and_then(|slot| slot.1));
    results.map(|result| result.expect("every task has finished")).collect()
}

fn for_each_index(count: usize, work: &(dyn Fn(usize) + Sync)) {
    (0..count).into_par_iter().for_each(work);
}

/// Runs two tasks, in parallel if a thread is free, and returns when both have finished.
pub fn join(first: &mut (dyn FnMut() + Send), second: &mut (dyn FnMut() + Send)) {
    rayon::join(first, second);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_the_order_of_their_items() {
        let doubled = map((0..1000).collect(), |number: u32| number * 2);
        assert!(doubled.into_iter().eq((0..2000).step_by(2)));
    }
}
