use std::borrow::Cow;

use nom::{
    IResult, Parser,
    bytes::complete::take,
    number::complete::{le_u32, u8},
};

use super::pglz;
use crate::{
    decode::{Reader, Trace},
    finding::{Defect, defect},
};

/// The first byte of a pointer to a value that is stored elsewhere.
const EXTERNAL: u8 = 0x01;
const VARTAG_ONDISK: u8 = 18;
const TOAST_POINTER_LEN: usize = 16;

/// Neither pglz nor LZ4 can expand by more, so a larger claim is refused before any allocation.
const MAX_EXPANSION: usize = 255;

/// A value of variable length, as it lies in a tuple.
#[derive(Clone, Copy, Debug)]
pub enum Varlena<'a> {
    Plain(&'a [u8]),
    Compressed { va_tcinfo: u32, data: &'a [u8] },
    External,
}

impl<'a> Varlena<'a> {
    /// Padding is zero and a one-byte header never is, which tells whether the value was aligned.
    pub fn read(
        r: &mut Reader<'a, impl Trace>,
        name: &'static str,
        alignment: usize,
    ) -> Result<Self, Defect> {
        if r.remaining().first() == Some(&0) {
            r.align(alignment)?;
        }
        r.parse(name, Self::parse)
    }

    fn parse(input: &'a [u8]) -> IResult<&'a [u8], Self, ()> {
        let malformed = nom::Err::Error(());
        let (rest, first) = u8(input)?;
        if first == EXTERNAL {
            let (rest, (tag, _)) = (u8, take(TOAST_POINTER_LEN)).parse(rest)?;
            return if tag == VARTAG_ONDISK { Ok((rest, Self::External)) } else { Err(malformed) };
        }
        if first & 1 == 1 {
            return take((first >> 1) - 1).map(Self::Plain).parse(rest);
        }
        let (rest, header) = le_u32(input)?;
        let (rest, body) = take((header >> 2).checked_sub(4).ok_or(malformed)?).parse(rest)?;
        if header & 2 == 0 {
            return Ok((rest, Self::Plain(body)));
        }
        let (data, va_tcinfo) = le_u32(body)?;
        Ok((rest, Self::Compressed { va_tcinfo, data }))
    }

    /// The value's own bytes, for one that is wholly in its tuple.
    pub fn inline(self) -> Result<Cow<'a, [u8]>, Defect> {
        match self {
            Self::Plain(bytes) => Ok(Cow::Borrowed(bytes)),
            Self::Compressed { va_tcinfo, data } => decompress(va_tcinfo, data).map(Cow::Owned),
            Self::External => {
                Err(defect!(ValueInvalid, "a TOAST pointer stands where the value must be inline"))
            }
        }
    }
}

fn decompress(va_tcinfo: u32, data: &[u8]) -> Result<Vec<u8>, Defect> {
    let (method, raw_len) = (va_tcinfo >> 30, (va_tcinfo & 0x3FFF_FFFF) as usize);
    let raw = match method {
        _ if raw_len > data.len() * MAX_EXPANSION => None,
        0 => Some(pglz::decompress(data, raw_len)),
        1 => lz4_flex::block::decompress(data, raw_len).ok(),
        _ => return Err(defect!(ValueInvalid, "compression method {method} is unknown")),
    };
    raw.filter(|raw| raw.len() == raw_len).ok_or_else(|| {
        defect!(ValueInvalid, "{} compressed bytes do not give the {raw_len} claimed", data.len())
    })
}
