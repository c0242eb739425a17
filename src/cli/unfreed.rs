//! A wrapper for large values that are still in use when a command ends.

/// A value that is never dropped. Freeing every relation one by one would only delay the exit.
#[cfg(not(fuzzing))]
pub type Unfreed<T> = std::mem::ManuallyDrop<T>;

/// A fuzzer runs many commands in one process, so there the value is dropped as usual.
#[cfg(fuzzing)]
pub type Unfreed<T> = Box<T>;
