//! Chooses the function that prints each scalar type.

use super::{
    Printer, buffer::put, byte_search::ByteSet, float, geometry, network, number, string, system,
    text_search, time,
};
use crate::{
    base::{
        dialect::Dialect,
        finding::{Defect, defect},
        types::{Lsn, Tid},
    },
    datum::Scalar,
    format::decode::{Leaf, Reader},
};

impl Printer {
    /// A fast path for the values that no output format needs to quote: the types whose text has only digits,
    /// letters and a few signs, and text that is ASCII, is not empty and has no control character, backslash, comma or quote. For any
    /// other value, it prints nothing and returns false.
    #[inline(always)]
    pub fn print_plain(self, scalar: Scalar, bytes: &[u8], out: &mut Vec<u8>) -> bool {
        use Scalar::{
            Bool, Cidr, Date, Float4, Float8, Inet, Int2, Int4, Int8, Numeric, Text, Time,
            Timestamp, TimestampTz, Uuid,
        };
        const UNUSUAL: ByteSet<3> = ByteSet::new(0x80, 0x1F, *b"\\,\"");
        match (scalar, bytes.len()) {
            (Int4, 4) => number::print_integer(<i32 as Leaf>::from_le(bytes), out),
            (Int8, 8) => number::print_integer(<i64 as Leaf>::from_le(bytes), out),
            (Bool, 1) if bytes[0] < 2 => out.push(b"ft"[usize::from(bytes[0])]),
            (Uuid, 16) => string::print_uuid(bytes, out),
            (Float8, 8) => float::print(<f64 as Leaf>::from_le(bytes), out),
            (Float4, 4) => float::print(<f32 as Leaf>::from_le(bytes), out),
            // These print nothing if they fail.
            (Numeric, _) => return number::print_numeric(bytes, out).is_ok(),
            (Date, 4) => return time::print_date(Leaf::from_le(bytes), out).is_ok(),
            (Timestamp, 8) => {
                return time::print_timestamp(Leaf::from_le(bytes), false, out).is_ok();
            }
            (TimestampTz, 8) => {
                return time::print_timestamp(Leaf::from_le(bytes), true, out).is_ok();
            }
            (Int2 | Time | Inet | Cidr, _) => return self.print_scalar(scalar, bytes, out).is_ok(),
            (Text, 1..) if !UNUSUAL.is_in(bytes) => out.extend_from_slice(bytes),
            _ => return false,
        }
        true
    }

    /// Appends the text of a value of a scalar type.
    pub(super) fn print_scalar(
        self,
        scalar: Scalar,
        bytes: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<(), Defect> {
        match scalar {
            Scalar::Bool => match read_fixed::<u8>(bytes)? {
                byte @ 2.. => {
                    return Err(defect!(ValueInvalid, "a bool is {byte}, but must be 0 or 1"));
                }
                byte => out.push(if byte == 1 { b't' } else { b'f' }),
            },
            Scalar::Int2 => number::print_integer(read_fixed::<i16>(bytes)?, out),
            Scalar::Int4 => number::print_integer(read_fixed::<i32>(bytes)?, out),
            Scalar::Int8 => number::print_integer(read_fixed::<i64>(bytes)?, out),
            Scalar::Unsigned4 => number::print_integer(read_fixed::<u32>(bytes)?, out),
            Scalar::Unsigned8 => number::print_integer(read_fixed::<u64>(bytes)?, out),
            Scalar::Float4 => float::print(read_fixed::<f32>(bytes)?, out),
            Scalar::Float8 => float::print(read_fixed::<f64>(bytes)?, out),
            Scalar::Numeric => number::print_numeric(bytes, out)?,
            Scalar::Money => number::print_money(read_fixed(bytes)?, out),
            Scalar::Char => self.print_char(read_fixed(bytes)?, out),
            Scalar::Name => out
                .extend(self.verify_text(bytes.split(|&byte| byte == 0).next().unwrap_or(bytes))?),
            Scalar::Text => out.extend_from_slice(self.verify_text(bytes)?),
            Scalar::Xml => string::print_xml(self.verify_text(bytes)?, out),
            Scalar::Bytea => string::print_bytea(bytes, out),
            Scalar::Bits => string::print_bits(bytes, out)?,
            Scalar::Uuid => string::print_uuid(bytes, out),
            Scalar::Tsvector => self.print_tsvector(bytes, out)?,
            Scalar::Tsquery => self.print_tsquery(bytes, out)?,
            Scalar::TsvectorKey => text_search::print_signature(bytes, out)?,
            Scalar::Jsonpath => self.print_jsonpath(bytes, out)?,
            Scalar::Int2Vector => system::print_vector::<i16>(bytes, out)?,
            Scalar::OidVector => system::print_vector::<u32>(bytes, out)?,
            Scalar::Snapshot => system::print_snapshot(bytes, out)?,
            Scalar::Ndistinct => self.print_ndistinct(bytes, out)?,
            Scalar::Dependencies => self.print_dependencies(bytes, out)?,
            Scalar::Jsonb => self.print_jsonb(bytes, out)?,
            Scalar::Date => time::print_date(read_fixed(bytes)?, out)?,
            Scalar::Time => time::print_time(read_fixed(bytes)?, out)?,
            Scalar::TimeTz => time::print_time_with_zone(&mut Reader::new(bytes), out)?,
            Scalar::Timestamp => time::print_timestamp(read_fixed(bytes)?, false, out)?,
            Scalar::TimestampTz => time::print_timestamp(read_fixed(bytes)?, true, out)?,
            Scalar::Interval => time::print_interval(&mut Reader::new(bytes), self.dialect, out)?,
            Scalar::Inet | Scalar::Cidr => network::print_inet(bytes, scalar == Scalar::Cidr, out)?,
            Scalar::Macaddr => network::print_macaddr(bytes, out),
            Scalar::Tid => put!(out, "{}", read_fixed::<Tid>(bytes)?),
            Scalar::Lsn if self.dialect.is_some_and(Dialect::prints_lsns_with_leading_zeros) => {
                let Lsn(lsn) = read_fixed(bytes)?;
                put!(out, "{:X}/{:08X}", lsn >> 32, lsn as u32)
            }
            Scalar::Lsn => put!(out, "{}", read_fixed::<Lsn>(bytes)?),
            Scalar::Point => geometry::print_pattern("(_,_)", bytes, out)?,
            Scalar::Line => geometry::print_pattern("{_,_,_}", bytes, out)?,
            Scalar::Lseg => geometry::print_pattern("[(_,_),(_,_)]", bytes, out)?,
            Scalar::Box => geometry::print_pattern("(_,_),(_,_)", bytes, out)?,
            Scalar::Circle => geometry::print_pattern("<(_,_),_>", bytes, out)?,
            Scalar::Path => geometry::print_path(bytes, out)?,
            Scalar::Polygon => geometry::print_polygon(bytes, out)?,
        }
        Ok(())
    }
}

/// Reads a value of fixed length, which must fill `bytes` exactly.
#[inline]
pub fn read_fixed<V: Leaf>(bytes: &[u8]) -> Result<V, Defect> {
    match bytes.len() {
        len if len == V::LEN => Ok(V::from_le(bytes)),
        len => {
            Err(defect!(ValueInvalid, "the value has {len} bytes, but its type needs {}", V::LEN))
        }
    }
}
