//! `jsonb`. It may nest as deep as the server's stack allowed, so the walk keeps its own.

use super::{Printer, check_len, number};
use crate::{
    base::finding::{Defect, defect},
    datum::Varlena,
    format::decode::{Reader, leaf_at},
};

/// The low bits of a container's header count its members, and those of an entry measure its value.
const LOW_BITS: u32 = 0x0FFF_FFFF;
const IS_SCALAR: u32 = 0x1000_0000;
const IS_OBJECT: u32 = 0x2000_0000;
const IS_ARRAY: u32 = 0x4000_0000;

/// Such an entry gives where its value ends, and the others its length.
const HAS_OFFSET: u32 = 0x8000_0000;

/// Successive values of a container.
#[derive(Clone, Copy)]
struct Members<'a> {
    entries: &'a [u8],
    data: &'a [u8],
    offset: usize,
}

enum Member<'a> {
    String(&'a [u8]),
    Numeric(&'a [u8]),
    Word(&'static [u8]),
    Container(&'a [u8]),
}

impl<'a> Members<'a> {
    fn next(&mut self) -> Result<Member<'a>, Defect> {
        let malformed =
            || defect!(ValueInvalid, "a jsonb entry names bytes that its container does not have");
        let entry: u32 = leaf_at(self.entries.split_off(..4).ok_or_else(malformed)?, 0);
        let start = self.offset;
        self.offset = (entry & LOW_BITS) as usize + if entry & HAS_OFFSET == 0 { start } else { 0 };
        let from = |start| self.data.get(start..self.offset).ok_or_else(malformed);
        Ok(match entry >> 28 & 7 {
            0 => Member::String(from(start)?),
            1 => Member::Numeric(from(start.next_multiple_of(4))?),
            2 => from(start).map(|_| Member::Word(b"false"))?,
            3 => from(start).map(|_| Member::Word(b"true"))?,
            4 => from(start).map(|_| Member::Word(b"null"))?,
            5 => Member::Container(from(start.next_multiple_of(4))?),
            other => return Err(defect!(ValueInvalid, "jsonb has no type {other}")),
        })
    }
}

/// A container that is being printed. An object has all its keys before its values.
struct Open<'a> {
    keys: Option<Members<'a>>,
    values: Members<'a>,
    closer: &'static [u8],
    has_printed: bool,
}

impl<'a> Open<'a> {
    fn new(bytes: &'a [u8], out: &mut Vec<u8>) -> Result<Self, Defect> {
        let r = &mut Reader::new(bytes);
        let header: u32 = r.field("a jsonb header")?;
        let count = (header & LOW_BITS) as usize;
        let (opener, closer, key_count): (&[u8], &[u8], _) = match header & !LOW_BITS {
            IS_OBJECT => (b"{", b"}", count),
            IS_ARRAY => (b"[", b"]", 0),
            flags if flags == IS_ARRAY | IS_SCALAR && count == 1 => (b"", b"", 0),
            _ => {
                return Err(defect!(
                    ValueInvalid,
                    "no jsonb container has the header {header:#010x}"
                ));
            }
        };
        let entries = r.bytes("jsonb entries", 4 * (key_count + count))?;
        let keys = Members { entries, data: r.remaining(), offset: 0 };
        let mut values = keys;
        (0..key_count).try_for_each(|_| values.next().map(drop))?;
        out.extend(opener);
        Ok(Self { keys: (key_count > 0).then_some(keys), values, closer, has_printed: false })
    }
}

impl Printer {
    pub(super) fn jsonb(self, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
        let mut stack = vec![Open::new(bytes, out)?];
        while let Some(open) = stack.last_mut() {
            if open.values.entries.is_empty() {
                out.extend(open.closer);
                stack.pop();
                continue;
            }
            if std::mem::replace(&mut open.has_printed, true) {
                out.extend(b", ");
            }
            if let Some(keys) = &mut open.keys {
                let Member::String(key) = keys.next()? else {
                    return Err(defect!(ValueInvalid, "a jsonb key is not a string"));
                };
                string(self.verify_text(key)?, out);
                out.extend(b": ");
            }
            match open.values.next()? {
                Member::String(text) => string(self.verify_text(text)?, out),
                Member::Word(word) => out.extend(word),
                Member::Container(bytes) => stack.push(Open::new(bytes, out)?),
                Member::Numeric(bytes) => match Varlena::at(bytes) {
                    Some((Varlena::Plain(numeric), _)) => number::numeric(numeric, out)?,
                    _ => return Err(defect!(ValueInvalid, "a jsonb number is malformed")),
                },
            }
            check_len(out)?;
        }
        Ok(())
    }
}

fn string(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    for piece in text.split_inclusive(|&byte| byte < b' ' || byte == b'"' || byte == b'\\') {
        out.extend(piece);
        let escape = match out.pop().expect("no piece is empty") {
            byte @ (b'"' | b'\\') => byte,
            0x08 => b'b',
            0x0C => b'f',
            b'\n' => b'n',
            b'\r' => b'r',
            b'\t' => b't',
            control @ ..b' ' => {
                super::put!(out, "\\u{control:04x}");
                continue;
            }
            plain => {
                out.push(plain);
                continue;
            }
        };
        out.extend([b'\\', escape]);
    }
    out.push(b'"');
}
