//! Values as PostgreSQL prints them, with DateStyle ISO, IntervalStyle postgres, time zone UTC,
//! lc_monetary C and bytea_output hex.

mod buffer;
mod byte_search;
mod extension;
mod float;
mod geometry;
mod jsonb;
mod jsonpath;
mod network;
mod number;
mod printer;
mod scalar;
mod string;
mod system;
mod text_search;
mod time;
mod tree;
mod value;

pub use byte_search::{ByteSet, SPECIAL_IN_COPY, UNSAFE_IN_JSON};
pub(super) use number::Numeric;
pub use number::print_integer;
pub use printer::Printer;
pub(super) use time::IntervalValue;
