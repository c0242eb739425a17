//! Strings of characters, of bytes and of bits, and the types that are made of them.

use nom::{
    IResult, Parser,
    branch::alt,
    bytes::complete::{tag, take_until},
    character::complete::{multispace0, multispace1},
    combinator::opt,
    sequence::{delimited, preceded},
};

use super::{Printer, check_len, number::integer, put};
use crate::{
    base::{
        dialect::Dialect,
        finding::{Defect, defect},
    },
    datum::Encoding,
    format::decode::Reader,
};

/// Whether one of COPY's formats may have to escape it, or quote for it.
#[inline(always)]
pub fn is_special(byte: u8) -> bool {
    (byte < b' ') | is_punctuation(byte)
}

#[inline(always)]
pub(super) fn is_punctuation(byte: u8) -> bool {
    (byte == b'\\') | (byte == b',') | (byte == b'"')
}

/// A search that is vectorised to its very end, for short texts that seldom have a match.
#[inline(always)]
pub fn any_byte(bytes: &[u8], matches: impl Fn(u8) -> bool) -> bool {
    let Some(last) = bytes.last_chunk::<16>() else {
        return bytes.iter().any(|&byte| matches(byte));
    };
    let mut found = [0_u8; 16];
    mark_matches(last, &matches, &mut found);
    for chunk in bytes.as_chunks().0 {
        mark_matches(chunk, &matches, &mut found);
    }
    found != [0; 16]
}

#[inline(always)]
fn mark_matches(chunk: &[u8; 16], matches: &impl Fn(u8) -> bool, found: &mut [u8; 16]) {
    for (found, &byte) in found.iter_mut().zip(chunk) {
        *found |= 0_u8.wrapping_sub(matches(byte).into());
    }
}

impl Printer {
    /// No text holds a NUL, and a server checks the encoding of all that it stores.
    #[inline(always)]
    pub fn verify_text(self, bytes: &[u8]) -> Result<&[u8], Defect> {
        let is_plain = !any_byte(bytes, |byte| byte.cast_signed() <= 0);
        if is_plain { Ok(bytes) } else { self.verify_closely(bytes) }
    }

    fn verify_closely(self, bytes: &[u8]) -> Result<&[u8], Defect> {
        if let Some(position) = memchr::memchr(0, bytes) {
            return Err(defect!(ValueInvalid, "the text has a NUL at byte {position}"));
        }
        match (self.encoding == Encoding::UTF8).then(|| str::from_utf8(bytes)) {
            Some(Err(error)) => Err(defect!(
                ValueInvalid,
                "the text is not UTF-8 from byte {}",
                error.valid_up_to()
            )),
            _ => Ok(bytes),
        }
    }

    pub(super) fn char(self, byte: u8, out: &mut Vec<u8>) {
        match byte {
            0 => {}
            0x80.. if self.dialect.is_none_or(Dialect::prints_high_chars_in_octal) => {
                put!(out, "\\{byte:03o}")
            }
            _ => out.push(byte),
        }
    }

    pub(super) fn tsvector(self, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
        let r = &mut Reader::new(bytes);
        let size: u32 = r.field("size")?;
        let entries = r.array::<u32>("entries", size as usize)?;
        let strings = r.remaining();
        for (nth, entry) in entries.enumerate() {
            let (has_positions, len, start) =
                (entry & 1 == 1, (entry >> 1 & 0x7FF) as usize, (entry >> 12) as usize);
            let word = &mut Reader::new(strings);
            word.bytes("the lexemes before", start)?;
            out.extend(&b" '"[usize::from(nth == 0)..]);
            for &byte in self.verify_text(word.bytes("a lexeme", len)?)? {
                out.extend(matches!(byte, b'\'' | b'\\').then_some(byte).into_iter().chain([byte]));
            }
            out.push(b'\'');
            let npos = word.aligned_if::<u16>(has_positions, "npos")?.unwrap_or(0);
            for (nth, position) in word.array::<u16>("positions", npos.into())?.enumerate() {
                out.push(if nth == 0 { b':' } else { b',' });
                integer(position & 0x3FFF, out);
                out.extend([None, Some(b'C'), Some(b'B'), Some(b'A')][usize::from(position >> 14)]);
            }
            check_len(out)?;
        }
        Ok(())
    }
}

fn hex(bytes: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + 2 * bytes.len(), 0);
    const_hex::encode_to_slice(bytes, &mut out[start..]).expect("there is room for just that");
}

pub fn bytea(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend(b"\\x");
    hex(bytes, out);
}

pub fn uuid(mut bytes: &[u8], out: &mut Vec<u8>) {
    for len in [4, 2, 2, 2] {
        hex(bytes.split_off(..len).unwrap_or_default(), out);
        out.push(b'-');
    }
    hex(bytes, out);
}

pub fn bits(bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
    let r = &mut Reader::new(bytes);
    let (count, bits) = (r.field::<u32>("bit_len")? as usize, r.remaining());
    if count.div_ceil(8) != bits.len() {
        return Err(defect!(ValueInvalid, "{count} bits are claimed in {} bytes", bits.len()));
    }
    out.extend((0..count).map(|nth| b'0' + (bits[nth / 8] >> (7 - nth % 8) & 1)));
    Ok(())
}

/// The declaration loses its encoding, and goes altogether if nothing else in it matters.
pub fn xml(text: &[u8], out: &mut Vec<u8>) {
    let (rest, (version, standalone)) = declaration(text).unwrap_or((text, (b"1.0", None)));
    if version == b"1.0" && standalone.is_none() {
        return out.extend(rest.strip_prefix(b"\n").unwrap_or(rest));
    }
    out.extend([b"<?xml version=\"", version, b"\""].concat());
    out.extend(
        standalone.into_iter().flat_map(|answer| [b" standalone=\"", answer, b"\""].concat()),
    );
    out.extend([b"?>", rest].concat());
}

/// Its version, and whether it stands alone.
type Declaration<'a> = (&'a [u8], Option<&'a [u8]>);

fn declaration(text: &[u8]) -> IResult<&[u8], Declaration<'_>, ()> {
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
