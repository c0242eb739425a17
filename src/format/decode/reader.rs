use std::ops::Range;

use memchr::memchr;

use super::{Leaf, Silent, Trace};
use crate::base::finding::{Defect, defect};

/// A cursor that reads named fields. It does without nom, whose integer parsers are several times slower.
#[derive(Clone, Copy)]
pub struct Reader<'a, T = Silent> {
    bytes: &'a [u8],
    /// The end of `bytes` that has not been read.
    rest: &'a [u8],
    /// Where `bytes` starts in the page or record that the trace describes.
    origin: usize,
    trace: T,
}

impl<'a> Reader<'a> {
    #[inline(always)]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self::traced(bytes, Silent)
    }
}

impl<'a, T: Trace> Reader<'a, T> {
    #[inline(always)]
    pub fn traced(bytes: &'a [u8], trace: T) -> Self {
        Self { bytes, rest: bytes, origin: 0, trace }
    }

    /// A reader of part of the same bytes, cut to those that exist.
    #[inline(always)]
    pub fn window(&self, range: Range<usize>) -> Self {
        let end = range.end.min(self.bytes.len());
        let start = range.start.min(end);
        let bytes = &self.bytes[start..end];
        Self { bytes, rest: bytes, origin: self.origin + start, trace: self.trace }
    }

    #[inline(always)]
    pub fn position(&self) -> usize {
        self.bytes.len() - self.rest.len()
    }

    #[inline(always)]
    pub fn remaining(&self) -> &'a [u8] {
        self.rest
    }

    #[inline(always)]
    pub fn field<V: Leaf>(&mut self, name: &'static str) -> Result<V, Defect> {
        let (range, bytes) = self.advance(name, V::LEN)?;
        let value = V::from_le(bytes);
        self.trace.leaf(name, range, value);
        Ok(value)
    }

    /// A field of a C struct that the compiler aligned to its own size.
    #[inline(always)]
    pub fn aligned<V: Leaf>(&mut self, name: &'static str) -> Result<V, Defect> {
        self.align(V::LEN)?;
        self.field(name)
    }

    /// A field that only some versions or flags call for.
    pub fn aligned_if<V: Leaf>(
        &mut self,
        present: bool,
        name: &'static str,
    ) -> Result<Option<V>, Defect> {
        present.then(|| self.aligned(name)).transpose()
    }

    /// The same in a packed structure.
    #[inline(always)]
    pub fn field_if<V: Leaf>(
        &mut self,
        present: bool,
        name: &'static str,
    ) -> Result<Option<V>, Defect> {
        present.then(|| self.field(name)).transpose()
    }

    #[inline(always)]
    pub fn bytes(&mut self, name: &'static str, len: usize) -> Result<&'a [u8], Defect> {
        let (range, bytes) = self.advance(name, len)?;
        self.trace.span(name, range);
        Ok(bytes)
    }

    /// Everything that is left.
    pub fn rest(&mut self, name: &'static str) -> &'a [u8] {
        self.bytes(name, self.remaining().len()).unwrap_or_default()
    }

    /// `count` leaves in a row, decoded when they are asked for, so a wild count allocates nothing.
    pub fn array<V: Leaf>(
        &mut self,
        name: &'static str,
        count: usize,
    ) -> Result<impl ExactSizeIterator<Item = V> + Clone + use<'a, V, T>, Defect> {
        let (range, bytes) = self.advance(name, count.saturating_mul(V::LEN))?;
        let values = bytes.chunks_exact(V::LEN).map(V::from_le);
        self.trace.list(name, range, values.clone());
        Ok(values)
    }

    /// Passes over an array. Only the trace hears of it.
    pub fn list<V: Leaf>(&mut self, name: &'static str, count: usize) -> Result<(), Defect> {
        self.array::<V>(name, count).map(drop)
    }

    /// The same for as many leaves as are left.
    pub fn list_to_end<V: Leaf>(&mut self, name: &'static str) -> Result<(), Defect> {
        self.list::<V>(name, self.remaining().len() / V::LEN)
    }

    /// The same for an array that follows its length, of 32 bits.
    pub fn counted<V: Leaf>(
        &mut self,
        count_name: &'static str,
        name: &'static str,
    ) -> Result<(), Defect> {
        let count: u32 = self.aligned(count_name)?;
        self.list::<V>(name, count as usize)
    }

    /// Passes over fields of one type, each aligned as in a C struct. Only the trace hears of them.
    pub fn each<V: Leaf>(&mut self, names: &[&'static str]) -> Result<(), Defect> {
        names.iter().try_for_each(|name| self.aligned::<V>(name).map(drop))
    }

    /// A string in a field of `len` bytes, up to its first NUL.
    pub fn padded_string(&mut self, name: &'static str, len: usize) -> Result<&'a [u8], Defect> {
        let (range, field) = self.advance(name, len)?;
        let text = &field[..memchr(0, field).unwrap_or(len)];
        self.trace.text(name, range, text);
        Ok(text)
    }

    /// A string and the NUL that ends it.
    pub fn c_string(&mut self, name: &'static str) -> Result<&'a [u8], Defect> {
        let rest = self.remaining();
        self.padded_string(name, memchr(0, rest).unwrap_or(rest.len()) + 1)
    }

    /// Skips to a multiple of `alignment` from the start of this reader.
    #[inline(always)]
    pub fn align(&mut self, alignment: usize) -> Result<(), Defect> {
        let padding = self.position().next_multiple_of(alignment) - self.position();
        self.bytes("padding", padding).map(drop)
    }

    #[inline(always)]
    fn advance(
        &mut self,
        name: &'static str,
        len: usize,
    ) -> Result<(Range<usize>, &'a [u8]), Defect> {
        let start = self.origin + self.position();
        let Some((bytes, rest)) = self.rest.split_at_checked(len) else {
            return Err(cut_short(name, start, len, self.rest.len()));
        };
        self.rest = rest;
        Ok((start..start + len, bytes))
    }
}

#[cold]
#[inline(never)]
fn cut_short(name: &str, start: usize, len: usize, left: usize) -> Defect {
    defect!(Truncated, "{name} needs {len} bytes at byte {start}, and {left} are left")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::decode::Recorder;

    #[test]
    fn a_cut_structure_keeps_the_fields_before_the_cut() {
        let recorder = Recorder::default();
        let mut reader = Reader::traced(&[9, 9, 1, 0, 7], &recorder).window(2..5);
        assert_eq!(reader.field::<u16>("first"), Ok(1));
        let defect = reader.field::<u32>("second").unwrap_err();
        assert_eq!(defect.message(), "second needs 4 bytes at byte 4, and 1 are left");

        let fields = recorder.finish(5, "gap");
        let layout: Vec<_> = fields.iter().map(|f| (f.name, f.offset, f.len)).collect();
        assert_eq!(layout, [("gap", 0, 2), ("first", 2, 2), ("gap", 4, 1)]);
    }
}
