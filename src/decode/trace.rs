use std::{cell::RefCell, fmt, ops::Range};

use serde::Serialize;

/// Hears of each field that a [`Reader`](super::Reader) reads.
pub trait Trace: Copy {
    fn field(self, name: &'static str, bytes: Range<usize>, value: Option<&dyn fmt::Display>);
}

/// Records nothing, and compiles away.
#[derive(Clone, Copy)]
pub struct Silent;

impl Trace for Silent {
    #[inline(always)]
    fn field(self, _: &'static str, _: Range<usize>, _: Option<&dyn fmt::Display>) {}
}

/// A named range of bytes.
#[derive(Clone, Debug, Serialize)]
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

    /// Names a range that no parser reads, such as free space.
    pub fn span(&self, name: &'static str, bytes: Range<usize>) {
        self.field(name, bytes, None);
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
    fn field(self, name: &'static str, bytes: Range<usize>, value: Option<&dyn fmt::Display>) {
        if !bytes.is_empty() {
            self.fields.borrow_mut().push(Field {
                group: self.group.borrow().clone(),
                name,
                offset: bytes.start,
                len: bytes.len(),
                value: value.map(ToString::to_string),
            });
        }
    }
}
