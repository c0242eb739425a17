//! What happens to the fields that a `Reader` reads: they are either ignored or recorded.

use std::{cell::RefCell, fmt, ops::Range};

use serde::Serialize;

use super::Leaf;
use crate::base::sort::Sort;

/// Receives each field that a [`Reader`](super::Reader) reads. In every method, `place` is the
/// field's byte range in the page or record.
pub trait Trace: Copy {
    /// Receives a single value.
    fn leaf(self, name: &'static str, place: Range<usize>, value: impl Leaf);

    /// Receives bytes that are not interpreted, such as padding.
    #[inline]
    fn span(self, _name: &'static str, _place: Range<usize>) {}

    /// Receives an array of values.
    #[inline]
    fn list(
        self,
        name: &'static str,
        place: Range<usize>,
        _: impl ExactSizeIterator<Item = impl Leaf>,
    ) {
        self.span(name, place);
    }

    /// Receives a string, without its NUL or padding.
    #[inline]
    fn text(self, name: &'static str, place: Range<usize>, _: &[u8]) {
        self.span(name, place);
    }
}

/// A [`Trace`] that records nothing, and so costs nothing at run time.
#[derive(Clone, Copy)]
pub struct Silent;

impl Trace for Silent {
    #[inline]
    fn leaf(self, _: &'static str, _: Range<usize>, _: impl Leaf) {}
}

/// A named range of bytes.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RecordedField {
    /// The structure that the field is part of, such as `header` or `tuple[3]`.
    pub group: String,
    pub name: &'static str,
    pub offset: usize,
    pub len: usize,
    pub value: Option<String>,
}

/// Records every field, for the hex view. A reference to it is a [`Trace`].
#[derive(Default)]
pub struct Recorder {
    group: RefCell<String>,
    fields: RefCell<Vec<RecordedField>>,
}

impl Recorder {
    /// Sets the group of the fields that are read next, and returns the trace to read them with.
    pub fn group(&self, group: impl fmt::Display) -> &Self {
        self.group.replace(group.to_string());
        self
    }

    fn record(&self, name: &'static str, bytes: Range<usize>, value: Option<String>) {
        if !bytes.is_empty() {
            let group = self.group.borrow().clone();
            self.fields.borrow_mut().push(RecordedField {
                group,
                name,
                offset: bytes.start,
                len: bytes.len(),
                value,
            });
        }
    }

    /// Returns the fields in byte order. Each range of `0..len` that no field covers becomes a
    /// field with the name `gap`.
    pub fn finish(self, len: usize, gap: &'static str) -> Vec<RecordedField> {
        let mut fields = self.fields.into_inner();
        fields.order_by_key(|field| field.offset);
        let filler = |bytes: Range<usize>| {
            (!bytes.is_empty()).then(|| RecordedField {
                group: String::new(),
                name: gap,
                offset: bytes.start,
                len: bytes.len(),
                value: None,
            })
        };
        let mut whole = Vec::with_capacity(fields.len());
        let mut covered = 0;
        for field in fields {
            whole.extend(filler(covered..field.offset));
            covered = covered.max(field.offset + field.len);
            whole.push(field);
        }
        whole.extend(filler(covered..len));
        whole
    }
}

impl Trace for &Recorder {
    fn leaf(self, name: &'static str, place: Range<usize>, value: impl Leaf) {
        self.record(name, place, Some(value.to_string()));
    }

    fn span(self, name: &'static str, place: Range<usize>) {
        self.record(name, place, None);
    }
}
