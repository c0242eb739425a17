//! Parallel work on rayon's threads, for tasks that are much larger than a page.
//!
//! Each use of a parallel iterator compiles to a lot of code. These functions pass rayon a `&dyn`
//! closure, so its code is compiled only once.

use std::{mem, sync::Mutex};

use rayon::prelude::*;

/// An item before its task has run, and its result afterwards. They share their memory.
enum TaskSlot<T, R> {
    Waiting(T),
    Running,
    Done(R),
}

/// Calls `work` on each item in parallel, and returns the results in the order of the items.
pub fn map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    // Only one task uses each slot, so no task ever waits for a lock.
    let slots: Vec<_> = items.into_iter().map(|item| Mutex::new(TaskSlot::Waiting(item))).collect();
    for_each_index(slots.len(), &|nth| {
        let slot = &mut *slots[nth].lock().expect("each slot is locked once");
        if let TaskSlot::Waiting(item) = mem::replace(slot, TaskSlot::Running) {
            *slot = TaskSlot::Done(work(item));
        }
    });
    let result = |slot: Mutex<_>| match slot.into_inner() {
        Ok(TaskSlot::Done(result)) => result,
        _ => unreachable!("every task has finished"),
    };
    slots.into_iter().map(result).collect()
}

/// A pool of one thread is the main thread itself. That thread may be waiting for the caller, and would
/// then never run the caller's tasks.
fn is_alone() -> bool {
    rayon::current_num_threads() == 1
}

fn for_each_index(count: usize, work: &(dyn Fn(usize) + Sync)) {
    if is_alone() {
        return (0..count).for_each(work);
    }
    (0..count).into_par_iter().for_each(work);
}

/// Runs two tasks, in parallel if a thread is free, and returns when both have finished.
pub fn join(first: &mut (dyn FnMut() + Send), second: &mut (dyn FnMut() + Send)) {
    if is_alone() {
        first();
        return second();
    }
    rayon::join(first, second);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_the_order_of_their_items() {
        let doubled = map(0..1000, |number: u32| number * 2);
        assert!(doubled.into_iter().eq((0..2000).step_by(2)));
    }
}
