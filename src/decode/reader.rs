use std::ops::Range;

use nom::{Parser, bytes::complete::take_till};

use super::{Leaf, Silent, Trace};
use crate::finding::{Defect, defect};

/// A cursor that reads named fields. Fixed-size leaves are read directly, because nom's integer
/// parsers are several times slower; the variable parts go through [`Reader::parse`].
#[derive(Clone, Copy)]
pub struct Reader<'a, T = Silent> {
    bytes: &'a [u8],
    position: usize,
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
        Self { bytes, position: 0, origin: 0, trace }
    }

    /// A reader of part of the same bytes, cut to those that exist.
    #[inline(always)]
    pub fn window(&self, range: Range<usize>) -> Self {
        let end = range.end.min(self.bytes.len());
        let start = range.start.min(end);
        Self {
            bytes: &self.bytes[start..end],
            position: 0,
            origin: self.origin + start,
            trace: self.trace,
        }
    }

    pub fn position(&self) -> usize {
        self.position
    }

    pub fn remaining(&self) -> &'a [u8] {
        &self.bytes[self.position..]
    }

    #[inline(always)]
    pub fn field<V: Leaf>(&mut self, name: &'static str) -> Result<V, Defect> {
        let (range, bytes) = self.advance(name, V::LEN)?;
        let value = V::from_le(bytes);
        self.trace.field(name, range, Some(&value));
        Ok(value)
    }

    /// A field of a C struct that the compiler aligned to its own size.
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

    #[inline(always)]
    pub fn bytes(&mut self, name: &'static str, len: usize) -> Result<&'a [u8], Defect> {
        let (range, bytes) = self.advance(name, len)?;
        self.trace.field(name, range, None);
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
        let bytes = self.bytes(name, count.saturating_mul(V::LEN))?;
        Ok(bytes.chunks_exact(V::LEN).map(V::from_le))
    }

    /// A string in a field of `len` bytes, up to its first NUL.
    pub fn padded_string(&mut self, name: &'static str, len: usize) -> Result<&'a [u8], Defect> {
        let field = self.bytes(name, len)?;
        Reader::new(field).parse(name, take_till(|byte| byte == 0))
    }

    /// A field whose length only its contents tell.
    pub fn parse<O>(
        &mut self,
        name: &'static str,
        mut parser: impl Parser<&'a [u8], Output = O, Error = ()>,
    ) -> Result<O, Defect> {
        let input = self.remaining();
        let (rest, output) = parser.parse(input).map_err(|_| {
            defect!(ValueInvalid, "{name} at byte {} is malformed", self.origin + self.position)
        })?;
        self.bytes(name, input.len() - rest.len())?;
        Ok(output)
    }

    /// Skips to a multiple of `alignment` from the start of this reader.
    pub fn align(&mut self, alignment: usize) -> Result<(), Defect> {
        let padding = self.position.next_multiple_of(alignment) - self.position;
        self.bytes("padding", padding).map(drop)
    }

    #[inline(always)]
    fn advance(
        &mut self,
        name: &'static str,
        len: usize,
    ) -> Result<(Range<usize>, &'a [u8]), Defect> {
        let start = self.origin + self.position;
        let remaining = self.remaining();
        let Some(bytes) = remaining.get(..len) else {
            return Err(cut_short(name, start, len, remaining.len()));
        };
        self.position += len;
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
    use crate::decode::Recorder;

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
