//! Arrays, strings and runs of tuples that stay in the record's bytes until they are used.

use std::{iter::Map, marker::PhantomData, slice::ChunksExact};

use super::visit::{FieldVisitor, Visit};
use crate::{
    base::finding::Defect,
    format::decode::{Leaf, Reader, Trace},
};

/// An array of values of fixed size. Each is decoded when it is asked for.
#[derive(Clone, Copy)]
pub struct LeafArray<'a, V> {
    bytes: &'a [u8],
    element: PhantomData<V>,
}

impl<'a, V: Leaf> LeafArray<'a, V> {
    /// The elements in order.
    pub fn iter(self) -> impl ExactSizeIterator<Item = V> + use<'a, V> {
        self.bytes.chunks_exact(V::LEN).map(V::from_le)
    }

    /// Whether it has no element.
    pub fn is_empty(self) -> bool {
        self.bytes.is_empty()
    }
}

impl<V> Default for LeafArray<'_, V> {
    fn default() -> Self {
        Self { bytes: &[], element: PhantomData }
    }
}

impl<'a, V: Leaf> IntoIterator for LeafArray<'a, V> {
    type Item = V;
    type IntoIter = Map<ChunksExact<'a, u8>, fn(&[u8]) -> V>;

    fn into_iter(self) -> Self::IntoIter {
        self.bytes.chunks_exact(V::LEN).map(V::from_le)
    }
}

impl<V: Leaf> Visit for LeafArray<'_, V> {
    fn visit(&self, name: &'static str, visitor: &mut impl FieldVisitor) {
        visitor.list(name, self.iter());
    }
}

/// A string without its NUL, in the encoding of the server that wrote it.
#[derive(Clone, Copy)]
pub struct LoggedText<'a>(pub &'a [u8]);

impl Visit for LoggedText<'_> {
    fn visit(&self, name: &'static str, visitor: &mut impl FieldVisitor) {
        visitor.text(name, self.0);
    }
}

/// Items of varying length, such as tuples, that fill the rest of a block's data. Iterating decodes
/// them one by one, and stops after the first that is cut short.
#[derive(Clone)]
pub struct PackedItems<'a, V> {
    rest: Reader<'a>,
    read: fn(&mut Reader<'a>) -> Result<V, Defect>,
}

impl<'a, V> PackedItems<'a, V> {
    /// The items in the bytes that `r` has left. `r` stays where it is. This never fails, but
    /// `layout!` expects a `Result`.
    pub(super) fn rest_of(
        r: &Reader<'a, impl Trace>,
        read: fn(&mut Reader<'a>) -> Result<V, Defect>,
    ) -> Result<Self, Defect> {
        Ok(Self { rest: Reader::new(r.remaining()), read })
    }
}

impl<V> Iterator for PackedItems<'_, V> {
    type Item = Result<V, Defect>;

    fn next(&mut self) -> Option<Self::Item> {
        self.rest.remaining().first()?;
        Some((self.read)(&mut self.rest).inspect_err(|_| self.rest = Reader::new(&[])))
    }
}

/// Like raw bytes, these items are not printed.
impl<V> Visit for PackedItems<'_, V> {
    fn visit(&self, _: &'static str, _: &mut impl FieldVisitor) {}
}

/// Methods of [`Reader`] that give views. They have the form that `layout!` calls.
pub trait ReadView<'a> {
    /// An array of `count` elements.
    fn view<V: Leaf>(
        &mut self,
        name: &'static str,
        count: impl Into<u32>,
    ) -> Result<LeafArray<'a, V>, Defect>;

    /// An array of as many elements as are left.
    fn view_to_end<V: Leaf>(&mut self, name: &'static str) -> Result<LeafArray<'a, V>, Defect>;

    /// All the bytes that are left.
    fn bytes_to_end(&mut self, name: &'static str) -> Result<&'a [u8], Defect>;

    /// A string in a field of `len` bytes.
    fn padded_text(&mut self, name: &'static str, len: usize) -> Result<LoggedText<'a>, Defect>;

    /// A string that ends with a NUL.
    fn c_text(&mut self, name: &'static str) -> Result<LoggedText<'a>, Defect>;
}

impl<'a, T: Trace> ReadView<'a> for Reader<'a, T> {
    fn view<V: Leaf>(
        &mut self,
        name: &'static str,
        count: impl Into<u32>,
    ) -> Result<LeafArray<'a, V>, Defect> {
        let before = self.remaining();
        self.list::<V>(name, count.into() as usize)?;
        Ok(array_between(before, self.remaining()))
    }

    fn view_to_end<V: Leaf>(&mut self, name: &'static str) -> Result<LeafArray<'a, V>, Defect> {
        let before = self.remaining();
        self.list_to_end::<V>(name)?;
        Ok(array_between(before, self.remaining()))
    }

    fn bytes_to_end(&mut self, name: &'static str) -> Result<&'a [u8], Defect> {
        Ok(self.rest(name))
    }

    fn padded_text(&mut self, name: &'static str, len: usize) -> Result<LoggedText<'a>, Defect> {
        self.padded_string(name, len).map(LoggedText)
    }

    fn c_text(&mut self, name: &'static str) -> Result<LoggedText<'a>, Defect> {
        self.c_string(name).map(LoggedText)
    }
}

/// The array that a reader passed over, given the bytes that it had left before and after.
fn array_between<'a, V>(before: &'a [u8], after: &[u8]) -> LeafArray<'a, V> {
    LeafArray { bytes: &before[..before.len() - after.len()], element: PhantomData }
}
