//! Values as PostgreSQL prints them, with DateStyle ISO, IntervalStyle postgres, time zone UTC,
//! lc_monetary C and bytea_output hex.

mod buffer;
mod byte_search;
mod float;
mod geometry;
mod jsonb;
mod network;
mod number;
mod printer;
mod scalar;
mod string;
mod time;
mod value;

pub use byte_search::{any_byte, is_special};
pub(super) use number::Numeric;
pub use number::print_integer;
pub use printer::Printer;
pub(super) use time::IntervalValue;
