//! The field reader. A parser names each field as it reads it, so one parser serves both the scans,
//! which record nothing, and the hex view, which records every name, range and value.

mod leaf;
mod reader;
mod trace;

pub use leaf::{FlagNames, Leaf, leaf_at};
pub(crate) use leaf::{element, flags};
pub use reader::Reader;
pub use trace::{Field, Recorder, Silent, Trace};
