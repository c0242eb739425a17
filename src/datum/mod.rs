//! Tuple bytes to columns, and columns to text.

pub mod array;
mod columns;
mod encoding;
pub mod pglz;
mod varlena;

pub use columns::{Columns, NAME_LEN};
pub use encoding::Encoding;
pub use varlena::Varlena;
