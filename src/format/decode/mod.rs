//! The field reader. A parser names each field as it reads it, so that one parser serves two uses.
//! The scans record nothing, and the hex view records each field's name, byte range and value.

mod leaf;
mod reader;
mod trace;

pub use leaf::{FlagNames, Leaf, join_fields, leaf_at};
pub(crate) use leaf::{element, flags};
pub use reader::Reader;
pub use trace::{RecordedField, Recorder, Silent, Trace};
