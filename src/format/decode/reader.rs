//! The cursor that parsers read their fields with.

use std::ops::Range;

use memchr::memchr;

use super::{Leaf, Silent, Trace};
use crate::base::finding::{Defect, defect};

/// A cursor that reads named fields, and reports each of them to a [`Trace`]. Reading past the end
/// gives a `truncated` defect that names the field.
///
/// It does not use nom, whose integer parsers are several times slower.
#[derive(Clone, Copy)]
pub struct Reader<'a, T = Silent> {
    bytes: &'a [u8],
    /// The part of `bytes` that has not been read yet.
    rest: &'a [u8],
    /// Where `bytes` starts in the page or record that the trace describes.
    origin: usize,
    trace: T,
}

impl<'a> Reader<'a> {
    /// A reader that records nothing.
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self::traced(bytes, Silent)
    }
}

impl<'a, T: Trace> Reader<'a, T> {
    /// A reader that reports each field to `trace`.
    #[inline]
    pub fn traced(bytes: &'a [u8], trace: T) -> Self {
        Self { bytes, rest: bytes, origin: 0, trace }
    }

    /// A new reader for `range` of this reader's bytes. The range is shortened if it passes the
    /// end.
    #[inline]
    pub fn window(&self, range: Range<usize>) -> Self {
        let end = range.end.min(self.bytes.len());
        let start = range.start.min(end);
        let bytes = &self.bytes[start..end];
        Self { bytes, rest: bytes, origin: self.origin + start, trace: self.trace }
    }

    /// How many bytes have been read since the start of this reader or window.
    #[inline]
    pub fn position(&self) -> usize {
        self.bytes.len() - self.rest.len()
    }

    /// The bytes that have not been read. The position does not change.
    #[inline]
    pub fn remaining(&self) -> &'a [u8] {
        self.rest
    }

    /// Reads a field at the current position, without aligning it.
    #[inline(always)]
    pub fn field<V: Leaf>(&mut self, name: &'static str) -> Result<V, Defect> {
        let (range, bytes) = self.advance(name, V::LEN)?;
        let value = V::from_le(bytes);
        self.trace.leaf(name, range, value);
        Ok(value)
    }

    /// Skips padding, and reads a field of a C struct that is aligned to its own size.
    #[inline]
    pub fn aligned<V: Leaf>(&mut self, name: &'static str) -> Result<V, Defect> {
        self.align(V::LEN)?;
        self.field(name)
    }

    /// Reads an aligned field if `present` is true. Use it for a field that depends on the version
    /// or on a flag.
    pub fn aligned_if<V: Leaf>(
        &mut self,
        present: bool,
        name: &'static str,
    ) -> Result<Option<V>, Defect> {
        present.then(|| self.aligned(name)).transpose()
    }

    /// Reads a field without aligning it, if `present` is true.
    #[inline]
    pub fn field_if<V: Leaf>(
        &mut self,
        present: bool,
        name: &'static str,
    ) -> Result<Option<V>, Defect> {
        present.then(|| self.field(name)).transpose()
    }

    /// Reads `len` bytes without interpreting them.
    #[inline]
    pub fn bytes(&mut self, name: &'static str, len: usize) -> Result<&'a [u8], Defect> {
        let (range, bytes) = self.advance(name, len)?;
        self.trace.span(name, range);
        Ok(bytes)
    }

    /// Reads all the remaining bytes as one field.
    pub fn rest(&mut self, name: &'static str) -> &'a [u8] {
        self.bytes(name, self.remaining().len()).unwrap_or_default()
    }

    /// Reads an array of `count` values. They are decoded lazily, so a damaged count cannot cause a
    /// large allocation.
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

    /// Skips an array of `count` values, and reports it to the trace.
    pub fn list<V: Leaf>(&mut self, name: &'static str, count: usize) -> Result<(), Defect> {
        self.array::<V>(name, count).map(drop)
    }

    /// Skips an array that fills the remaining bytes, and reports it to the trace.
    pub fn list_to_end<V: Leaf>(&mut self, name: &'static str) -> Result<(), Defect> {
        self.list::<V>(name, self.remaining().len() / V::LEN)
    }

    /// Skips an aligned field of type `V` for each name, and reports the fields to the trace.
    pub fn each<V: Leaf>(&mut self, names: &[&'static str]) -> Result<(), Defect> {
        names.iter().try_for_each(|name| self.aligned::<V>(name).map(drop))
    }

    /// Reads a field of `len` bytes, and returns the part before its first NUL.
    pub fn padded_string(&mut self, name: &'static str, len: usize) -> Result<&'a [u8], Defect> {
        let (range, field) = self.advance(name, len)?;
        let text = &field[..memchr(0, field).unwrap_or(len)];
        self.trace.text(name, range, text);
        Ok(text)
    }

    /// Reads a string and the NUL that ends it, and returns the string.
    pub fn c_string(&mut self, name: &'static str) -> Result<&'a [u8], Defect> {
        let rest = self.remaining();
        self.padded_string(name, memchr(0, rest).unwrap_or(rest.len()) + 1)
    }

    /// Skips to a multiple of `alignment` from the start of this reader.
    #[inline]
    pub fn align(&mut self, alignment: usize) -> Result<(), Defect> {
        let padding = self.position().next_multiple_of(alignment) - self.position();
        self.bytes("padding", padding).map(drop)
    }

    #[inline]
    fn advance(
        &mut self,
        name: &'static str,
        len: usize,
    ) -> Result<(Range<usize>, &'a [u8]), Defect> {
        let start = self.origin + self.position();
        let Some((bytes, rest)) = self.rest.split_at_checked(len) else {
            return Err(truncated_field(name, start, len, self.rest.len()));
        };
        self.rest = rest;
        Ok((start..start + len, bytes))
    }
}

#[cold]
#[inline(never)]
fn truncated_field(name: &str, start: usize, len: usize, left: usize) -> Defect {
    let end = start + left;
    defect!(Truncated, "{name} needs {len} bytes at byte {start}, but the data ends at byte {end}")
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
        assert_eq!(defect.message(), "second needs 4 bytes at byte 4, but the data ends at byte 5");

        let fields = recorder.finish(5, "gap");
        let layout: Vec<_> = fields.iter().map(|f| (f.name, f.offset, f.len)).collect();
        assert_eq!(layout, [("gap", 0, 2), ("first", 2, 2), ("gap", 4, 1)]);
    }
}
