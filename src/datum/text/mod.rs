//! Values as PostgreSQL prints them, with DateStyle ISO, IntervalStyle postgres, time zone UTC,
//! lc_monetary C and bytea_output hex.

mod container;
mod float;
mod geometry;
mod jsonb;
mod network;
mod number;
mod string;
mod time;

pub(super) use number::Numeric;
pub use number::integer;
pub use string::{any_byte, is_special};
pub(super) use time::Interval;

use super::{Encoding, Form, Scalar, Type};
use crate::{
    base::{
        dialect::Dialect,
        finding::{Defect, defect},
        types::{Lsn, Tid},
    },
    format::decode::{Leaf, Reader},
};

/// The server can make no longer text. A few bytes can stand for many, so each loop checks it.
const MOST_TEXT_LEN: usize = 1 << 30;

/// Appends to a buffer, as `write!` does where that cannot fail.
macro_rules! put {
    ($out:expr, $($format:tt)+) => {
        std::io::Write::write_fmt($out, format_args!($($format)+)).expect("a Vec takes any bytes")
    };
}
use put;

#[derive(Clone, Copy)]
pub struct Printer {
    pub encoding: Encoding,
    /// The newest stands in for one that is unknown.
    pub dialect: Option<Dialect>,
}

impl Printer {
    /// A shortcut to `print` for the commonest values, whose text is ASCII, is not empty, and has
    /// nothing that `is_special`. Says whether this was one.
    #[inline(always)]
    pub fn print_plain(scalar: Scalar, bytes: &[u8], out: &mut Vec<u8>) -> bool {
        // Signed, so that the comparison for control bytes finds those beyond ASCII too.
        let is_unusual = |byte: u8| (byte.cast_signed() < 0x20) | string::is_punctuation(byte);
        match (scalar, bytes.len()) {
            (Scalar::Int4, 4) => number::integer(<i32 as Leaf>::from_le(bytes), out),
            (Scalar::Int8, 8) => number::integer(<i64 as Leaf>::from_le(bytes), out),
            (Scalar::Text, 1..) if !any_byte(bytes, is_unusual) => out.extend_from_slice(bytes),
            _ => return false,
        }
        true
    }

    /// Appends a value's text, in the database's encoding. `bytes` is without any varlena header.
    pub fn print(self, type_: &Type, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
        match &type_.form {
            Form::Scalar(scalar) => self.scalar(*scalar, bytes, out)?,
            Form::Domain { base, .. } => self.print(base, bytes, out)?,
            Form::Enum(labels) => {
                let oid: u32 = whole(bytes)?;
                let label = labels.iter().find(|(own, _)| *own == oid);
                out.extend(
                    &label
                        .ok_or_else(|| {
                            defect!(
                                ValueInvalid,
                                "pg_enum has no label with OID {oid} for this type"
                            )
                        })?
                        .1,
                );
            }
            Form::Array(element) => self.array(element, bytes, out)?,
            Form::Composite { fields, .. } => self.composite(fields, bytes, out)?,
            Form::Range { subtype, .. } => self.range(subtype, bytes, out)?,
            Form::Multirange(range) => self.multirange(range, bytes, out)?,
            Form::Unknown => string::bytea(bytes, out),
        }
        check_len(out)
    }

    fn scalar(self, scalar: Scalar, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
        match scalar {
            Scalar::Bool => match whole::<u8>(bytes)? {
                byte @ 2.. => return Err(defect!(ValueInvalid, "a bool is {byte}")),
                byte => out.push(if byte == 1 { b't' } else { b'f' }),
            },
            Scalar::Int2 => number::integer(whole::<i16>(bytes)?, out),
            Scalar::Int4 => number::integer(whole::<i32>(bytes)?, out),
            Scalar::Int8 => number::integer(whole::<i64>(bytes)?, out),
            Scalar::Unsigned4 => number::integer(whole::<u32>(bytes)?, out),
            Scalar::Unsigned8 => number::integer(whole::<u64>(bytes)?, out),
            Scalar::Float4 => float::print(whole::<f32>(bytes)?, out),
            Scalar::Float8 => float::print(whole::<f64>(bytes)?, out),
            Scalar::Numeric => number::numeric(bytes, out)?,
            Scalar::Money => number::money(whole(bytes)?, out),
            Scalar::Char => self.char(whole(bytes)?, out),
            Scalar::Name => out
                .extend(self.verify_text(bytes.split(|&byte| byte == 0).next().unwrap_or(bytes))?),
            Scalar::Text => out.extend(self.verify_text(bytes)?),
            Scalar::Xml => string::xml(self.verify_text(bytes)?, out),
            Scalar::Bytea => string::bytea(bytes, out),
            Scalar::Bits => string::bits(bytes, out)?,
            Scalar::Uuid => string::uuid(bytes, out),
            Scalar::Tsvector => self.tsvector(bytes, out)?,
            Scalar::Jsonb => self.jsonb(bytes, out)?,
            Scalar::Date => time::date(whole(bytes)?, out)?,
            Scalar::Time => time::time(whole(bytes)?, out)?,
            Scalar::TimeTz => time::time_with_zone(&mut Reader::new(bytes), out)?,
            Scalar::Timestamp => time::timestamp(whole(bytes)?, b"", out)?,
            Scalar::TimestampTz => time::timestamp(whole(bytes)?, b"+00", out)?,
            Scalar::Interval => time::interval(&mut Reader::new(bytes), self.dialect, out)?,
            Scalar::Inet | Scalar::Cidr => network::inet(bytes, scalar == Scalar::Cidr, out)?,
            Scalar::Macaddr => network::macaddr(bytes, out),
            Scalar::Tid => put!(out, "{}", whole::<Tid>(bytes)?),
            Scalar::Lsn => put!(out, "{}", whole::<Lsn>(bytes)?),
            Scalar::Point => geometry::fill("(_,_)", bytes, out)?,
            Scalar::Line => geometry::fill("{_,_,_}", bytes, out)?,
            Scalar::Lseg => geometry::fill("[(_,_),(_,_)]", bytes, out)?,
            Scalar::Box => geometry::fill("(_,_),(_,_)", bytes, out)?,
            Scalar::Circle => geometry::fill("<(_,_),_>", bytes, out)?,
            Scalar::Path => geometry::path(bytes, out)?,
            Scalar::Polygon => geometry::polygon(bytes, out)?,
        }
        Ok(())
    }
}

/// A value of fixed length.
#[inline(always)]
fn whole<V: Leaf>(bytes: &[u8]) -> Result<V, Defect> {
    match bytes.len() {
        len if len == V::LEN => Ok(V::from_le(bytes)),
        len => Err(defect!(ValueInvalid, "it has {len} bytes, and its type {}", V::LEN)),
    }
}

fn check_len(out: &[u8]) -> Result<(), Defect> {
    if out.len() <= MOST_TEXT_LEN {
        Ok(())
    } else {
        Err(defect!(ValueInvalid, "its text would pass 1 GB"))
    }
}
