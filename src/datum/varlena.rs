use std::borrow::Cow;

use crate::{
    base::{
        finding::{Defect, defect},
        types::Oid,
    },
    format::{decode::leaf_at, pglz},
};

/// The first two bytes of a pointer to a value in the TOAST table.
const EXTERNAL: u8 = 0x01;
const VARTAG_ONDISK: u8 = 18;
pub const TOAST_POINTER_LEN: usize = 18;

pub const VARLENA_HEADER_LEN: usize = 4;

/// The most that a one-byte header can count, itself included.
pub const MOST_SHORT_LEN: u32 = 127;

/// Above it are two bits for the method of compression.
const SIZE_MASK: u32 = 0x3FFF_FFFF;

/// Neither pglz nor LZ4 can expand by more, so a larger claim is refused before any allocation.
const MAX_EXPANSION: usize = 255;

/// `varatt_external`.
#[derive(Clone, Copy, Debug)]
pub struct ToastPointer {
    /// With the header that it would have.
    va_rawsize: u32,
    va_extinfo: u32,
    pub va_valueid: Oid,
    pub va_toastrelid: Oid,
}

impl ToastPointer {
    pub fn raw_len(self) -> usize {
        (self.va_rawsize as usize).saturating_sub(VARLENA_HEADER_LEN)
    }

    /// That of all its chunks together.
    pub fn stored_len(self) -> usize {
        (self.va_extinfo & SIZE_MASK) as usize
    }

    /// Whether the server could have written these sizes.
    pub fn verify(self) -> Result<(), Defect> {
        let (stored, raw, method) = (self.stored_len(), self.raw_len(), self.va_extinfo >> 30);
        if self.va_rawsize > SIZE_MASK || stored > raw {
            return Err(defect!(
                ValueInvalid,
                "its TOAST pointer stores {stored} bytes for a value of {raw}, which must be no fewer and below 1 GB"
            ));
        }
        if method > 1 {
            return Err(defect!(ValueInvalid, "compression method {method} is unknown"));
        }
        Ok(())
    }

    /// The value, from its chunks.
    pub fn expand(self, stored: Vec<u8>) -> Result<Vec<u8>, Defect> {
        let raw = if self.stored_len() < self.raw_len() { decompress(&stored)? } else { stored };
        match (raw.len(), self.raw_len()) {
            (len, claimed) if len == claimed => Ok(raw),
            (len, claimed) => Err(defect!(
                ValueInvalid,
                "the TOAST pointer claims {claimed} bytes, and the chunks give {len}"
            )),
        }
    }
}

/// A value as it lies in a tuple. One of fixed length is always plain.
#[derive(Clone, Copy, Debug)]
pub enum Varlena<'a> {
    Plain(&'a [u8]),
    /// From its length and method on.
    Compressed(&'a [u8]),
    External(ToastPointer),
}

impl<'a> Varlena<'a> {
    /// The one that `bytes` start with, and its length with its header.
    #[inline(always)]
    pub fn at(bytes: &'a [u8]) -> Option<(Self, usize)> {
        match *bytes {
            [EXTERNAL, tag, ..] => {
                let pointer = bytes.get(..TOAST_POINTER_LEN).filter(|_| tag == VARTAG_ONDISK)?;
                let (va_rawsize, va_extinfo) = (leaf_at(pointer, 2), leaf_at(pointer, 6));
                let pointer = ToastPointer {
                    va_rawsize,
                    va_extinfo,
                    va_valueid: leaf_at(pointer, 10),
                    va_toastrelid: leaf_at(pointer, 14),
                };
                Some((Self::External(pointer), TOAST_POINTER_LEN))
            }
            [first, ..] if first & 1 == 1 => {
                let len = usize::from(first >> 1);
                Some((Self::Plain(bytes.get(1..len)?), len))
            }
            _ => {
                let header = u32::from_le_bytes(*bytes.first_chunk()?);
                let len = (header >> 2) as usize;
                let body = bytes.get(VARLENA_HEADER_LEN..len)?;
                Some((
                    if header & 2 == 0 { Self::Plain(body) } else { Self::Compressed(body) },
                    len,
                ))
            }
        }
    }

    /// The value's own bytes, for one that is wholly in its tuple.
    pub fn inline(self) -> Result<Cow<'a, [u8]>, Defect> {
        match self {
            Self::Plain(bytes) => Ok(Cow::Borrowed(bytes)),
            Self::Compressed(bytes) => decompress(bytes).map(Cow::Owned),
            Self::External(_) => {
                Err(defect!(ValueInvalid, "a TOAST pointer stands where the value must be inline"))
            }
        }
    }
}

fn decompress(compressed: &[u8]) -> Result<Vec<u8>, Defect> {
    let (va_tcinfo, data) = compressed
        .split_first_chunk()
        .ok_or_else(|| defect!(ValueInvalid, "a compressed value has no length"))?;
    let va_tcinfo = u32::from_le_bytes(*va_tcinfo);
    let (method, raw_len) = (va_tcinfo >> 30, (va_tcinfo & SIZE_MASK) as usize);
    let raw = match method {
        _ if raw_len > data.len() * MAX_EXPANSION => None,
        0 => pglz::decompress(data, raw_len),
        1 => lz4_flex::block::decompress(data, raw_len).ok(),
        _ => return Err(defect!(ValueInvalid, "compression method {method} is unknown")),
    };
    raw.filter(|raw| raw.len() == raw_len).ok_or_else(|| {
        defect!(ValueInvalid, "{} compressed bytes do not give the {raw_len} claimed", data.len())
    })
}
