use std::{cell::RefCell, fmt, ops::Range};

use schemars::JsonSchema;
use serde::Serialize;

use super::Leaf;

/// Hears of each field that a [`Reader`](super::Reader) reads. `place` is where its bytes are.
pub trait Trace: Copy {
    fn leaf(self, name: &'static str, place: Range<usize>, value: impl Leaf);

    /// Bytes that are not interpreted, padding included.
    #[inline(always)]
    fn span(self, _name: &'static str, _place: Range<usize>) {}

    #[inline(always)]
    fn list(
        self,
        name: &'static str,
        place: Range<usize>,
        _: impl ExactSizeIterator<Item = impl Leaf>,
    ) {
        self.span(name, place);
    }

    #[inline(always)]
    fn text(self, name: &'static str, place: Range<usize>, _: &[u8]) {
        self.span(name, place);
    }
}

/// Records nothing, and compiles away.
#[derive(Clone, Copy)]
pub struct Silent;

impl Trace for Silent {
    #[inline(always)]
    fn leaf(self, _: &'static str, _: Range<usize>, _: impl Leaf) {}
}

/// A named range of bytes.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Field {
    /// The structure that it is part of, such as `header` or `tuple[3]`.
    pub group: String,
    pub name: &'static str,
    pub offset: usize,
    pub len: usize,
    pub value: Option<String>,
}

/// Keeps every field that is read through it.
#[derive(Default)]
pub struct Recorder {
    group: RefCell<String>,
    fields: RefCell<Vec<Field>>,
}

impl Recorder {
    /// Files the fields that follow under `group`.
    pub fn group(&self, group: impl fmt::Display) -> &Self {
        self.group.replace(group.to_string());
        self
    }

    fn record(&self, name: &'static str, bytes: Range<usize>, value: Option<String>) {
        if !bytes.is_empty() {
            let group = self.group.borrow().clone();
            self.fields.borrow_mut().push(Field {
                group,
                name,
                offset: bytes.start,
                len: bytes.len(),
                value,
            });
        }
    }

    /// The fields in byte order, with each range of `0..len` that none claims filled in as `gap`.
    pub fn finish(self, len: usize, gap: &'static str) -> Vec<Field> {
        let mut fields = self.fields.into_inner();
        fields.sort_by_key(|field| field.offset);
        let filler = |bytes: Range<usize>| {
            (!bytes.is_empty()).then(|| Field {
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
