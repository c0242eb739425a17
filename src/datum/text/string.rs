//! Strings of characters, of bytes and of bits, and the types that are made of them.

use nom::{
    IResult, Parser,
    branch::alt,
    bytes::complete::{tag, take_until},
    character::complete::{multispace0, multispace1},
    combinator::opt,
    sequence::{delimited, preceded},
};

use super::{Printer, buffer::put};
use crate::{
    base::{
        dialect::Dialect,
        finding::{Defect, defect},
    },
    format::decode::Reader,
};

impl Printer {
    /// Appends a value of the one-byte type `"char"`.
    pub(super) fn print_char(self, byte: u8, out: &mut Vec<u8>) {
        match byte {
            0 => {}
            0x80.. if self.dialect.is_none_or(Dialect::prints_high_chars_in_octal) => {
                put!(out, "\\{byte:03o}")
            }
            _ => out.push(byte),
        }
    }
}

fn print_hex(bytes: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + 2 * bytes.len(), 0);
    const_hex::encode_to_slice(bytes, &mut out[start..]).expect("there is room for just that");
}

/// Appends bytes in the hex format of `bytea`, such as `\x01ff`.
pub fn print_bytea(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend(b"\\x");
    print_hex(bytes, out);
}

/// Appends the 16 bytes of a `uuid`, in the usual five groups of hex digits.
pub fn print_uuid(bytes: &[u8], out: &mut Vec<u8>) {
    let Ok(bytes) = <&[u8; 16]>::try_from(bytes) else { return print_hex(bytes, out) };
    let mut digits = [0; 32];
    const_hex::encode_to_slice(bytes, &mut digits).expect("there is room for just that");
    let (mut text, mut done) = ([b'-'; 36], 0);
    for (nth, len) in [8, 4, 4, 4, 12].into_iter().enumerate() {
        text[done + nth..][..len].copy_from_slice(&digits[done..][..len]);
        done += len;
    }
    out.extend_from_slice(&text);
}

/// Appends a `bit` or `varbit` value as zeros and ones.
pub fn print_bits(bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
    let r = &mut Reader::new(bytes);
    let (count, bits) = (r.field::<u32>("bit_len")? as usize, r.remaining());
    if count.div_ceil(8) != bits.len() {
        return Err(defect!(
            ValueInvalid,
            "the bit string says that it has {count} bits, but it has {} bytes for them",
            bits.len()
        ));
    }
    out.extend((0..count).map(|nth| b'0' + (bits[nth / 8] >> (7 - nth % 8) & 1)));
    Ok(())
}

/// Appends an `xml` value as `xml_out` does. The XML declaration is printed without its encoding,
/// and is left out if its version is 1.0 and it has no `standalone`.
pub fn print_xml(text: &[u8], out: &mut Vec<u8>) {
    let (rest, (version, standalone)) =
        parse_xml_declaration(text).unwrap_or((text, (b"1.0", None)));
    if version == b"1.0" && standalone.is_none() {
        return out.extend(rest.strip_prefix(b"\n").unwrap_or(rest));
    }
    out.extend([b"<?xml version=\"", version, b"\""].concat());
    out.extend(
        standalone.into_iter().flat_map(|answer| [b" standalone=\"", answer, b"\""].concat()),
    );
    out.extend([b"?>", rest].concat());
}

/// The values of `version` and of `standalone`.
type XmlDeclaration<'a> = (&'a [u8], Option<&'a [u8]>);

fn parse_xml_declaration(text: &[u8]) -> IResult<&[u8], XmlDeclaration<'_>, ()> {
    let quoted = |quote| delimited(tag(quote), take_until(quote), tag(quote));
    let attribute = |name| {
        preceded(
            (multispace1, tag(name), multispace0, tag("="), multispace0),
            alt((quoted("\""), quoted("'"))),
        )
    };
    let attributes =
        (attribute("version"), preceded(opt(attribute("encoding")), opt(attribute("standalone"))));
    delimited(tag("<?xml"), attributes, (multispace0, tag("?>"))).parse(text)
}
