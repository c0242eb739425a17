//! How a decoded struct passes its fields to a printer.

use serde::Serialize;

use crate::format::decode::Leaf;

/// The value of a field, which can be written as text or as JSON.
pub trait FieldValue: Serialize {
    /// Appends the value as text.
    fn append_to(&self, text: &mut String);
}

impl<V: Leaf> FieldValue for V {
    #[inline]
    fn append_to(&self, text: &mut String) {
        self.push_to(text);
    }
}

/// Receives the fields of a record in order, under the names that `wal dump` prints.
pub trait FieldVisitor {
    /// Receives a field of fixed size.
    fn value(&mut self, name: &'static str, value: impl FieldValue);

    /// Receives an array, even an empty one.
    fn list(&mut self, name: &'static str, values: impl ExactSizeIterator<Item = impl FieldValue>);

    /// Receives a string, in the encoding of the server that wrote it.
    fn text(&mut self, name: &'static str, text: &[u8]);
}

/// A decoded struct, or one of its fields.
pub trait Visit {
    /// Passes a field to `visitor` under `name`. A struct passes each of its fields instead.
    fn visit(&self, name: &'static str, visitor: &mut impl FieldVisitor);
}

impl<V: Leaf> Visit for V {
    #[inline]
    fn visit(&self, name: &'static str, visitor: &mut impl FieldVisitor) {
        visitor.value(name, *self);
    }
}

impl<V: Visit> Visit for Option<V> {
    #[inline]
    fn visit(&self, name: &'static str, visitor: &mut impl FieldVisitor) {
        if let Some(field) = self {
            field.visit(name, visitor);
        }
    }
}

/// Tuples and other raw bytes are not printed.
impl Visit for &[u8] {
    #[inline]
    fn visit(&self, _: &'static str, _: &mut impl FieldVisitor) {}
}
