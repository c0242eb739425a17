//! A tuple's values as text in UTF-8. One that cannot be read costs no other.

use super::{schema::Schema, toast::ToastReader};
use crate::{
    base::finding::{Code, Defect, defect},
    cluster::RowState,
    datum::{Attribute, Columns, Encoding, Scalar, TypeForm, TypeStorage, Varlena},
};

/// A value from this size on gets a buffer of its own, and is never copied.
pub const LARGE_LEN: usize = 1 << 20;

/// It owns nothing: dropping the one before cost a third of an export's time.
#[derive(Clone, Copy)]
enum Cell {
    Null,
    /// From where to where in `text`.
    Text(usize, usize),
    /// Which of `large`.
    LargeText(usize),
    LargeBytes(usize),
    Unread,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Value<'a> {
    Null,
    Text(&'a [u8]),
    /// A large `bytea`, not yet in hex.
    Bytes(&'a [u8]),
    /// It is damaged, or was too large for the caller.
    Unread,
}

/// Holds one row at a time, reusing its memory.
pub struct RowValues<'a> {
    pub schema: &'a Schema,
    toast: Option<ToastReader<'a>>,
    is_shown: Vec<bool>,
    /// By attribute.
    cells: Vec<Cell>,
    /// All the small values.
    text: Vec<u8>,
    large: Vec<Vec<u8>>,
    /// Each with the index of its attribute.
    pub defects: Vec<(usize, Defect)>,
    pub has_unread: bool,
}

impl<'a> RowValues<'a> {
    pub fn new(schema: &'a Schema) -> Self {
        let count = schema.attributes.len();
        Self {
            schema,
            toast: schema.toast.as_ref().map(|toast| toast.reader()),
            is_shown: (0..count).map(|nth| schema.shown.contains(&nth)).collect(),
            cells: vec![Cell::Null; count],
            text: Vec::new(),
            defects: Vec::new(),
            has_unread: false,
            large: Vec::new(),
        }
    }

    /// In the order shown.
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = Value<'_>> {
        self.schema.shown.iter().map(|&nth| match self.cells[nth] {
            Cell::Null => Value::Null,
            Cell::Text(start, end) => Value::Text(&self.text[start..end]),
            Cell::LargeText(nth) => Value::Text(&self.large[nth]),
            Cell::LargeBytes(nth) => Value::Bytes(&self.large[nth]),
            Cell::Unread => Value::Unread,
        })
    }

    /// All the values in one piece, unless some are large.
    #[inline(always)]
    pub fn joined(&self) -> Option<&[u8]> {
        self.large.is_empty().then_some(&self.text)
    }

    /// Reads a whole tuple. `admits_large` is asked before each large value is fetched.
    #[inline(always)]
    pub fn read(&mut self, mut columns: Columns, admits_large: &mut dyn FnMut() -> bool) {
        self.read_leading(&mut columns, admits_large);
        let (count, left) = (self.cells.len(), columns.remaining().len());
        if (columns.natts() > count && self.schema.is_whole || columns.natts() <= count && left > 0)
            && !self.has_lost_its_way()
        {
            self.distrust(columns);
        }
    }

    /// The same for a version that may be uncommitted, and so have columns that its transaction added.
    #[inline]
    pub fn read_version(
        &mut self,
        mut columns: Columns,
        state: Option<RowState>,
        admits_large: &mut dyn FnMut() -> bool,
    ) {
        match state {
            Some(RowState::Aborted | RowState::Inserting) if columns.natts() > self.cells.len() => {
                self.read_leading(&mut columns, admits_large)
            }
            _ => self.read(columns, admits_large),
        }
    }

    /// Reads without asking what follows the last column.
    #[inline(always)]
    pub fn read_leading(&mut self, columns: &mut Columns, admits_large: &mut dyn FnMut() -> bool) {
        self.clear();
        let printer = self.schema.printer;
        for (nth, attribute) in self.schema.attributes.iter().enumerate() {
            let value = match columns.value_or_missing(attribute.storage, &attribute.missing) {
                Ok(value) => value,
                Err(defect) => return self.lose_from(nth, defect.with_code(Code::RowMalformed)),
            };
            let Some(value) = value.filter(|_| self.is_shown[nth]) else {
                self.cells[nth] = Cell::Null;
                continue;
            };
            let start = self.text.len();
            let printed = match value {
                Varlena::Plain(bytes) => printer.print(&attribute.type_, bytes, &mut self.text),
                _ => match self.print_toasted(value, attribute, admits_large) {
                    Ok(Some(cell)) => {
                        self.cells[nth] = cell;
                        self.convert(nth);
                        continue;
                    }
                    small => small.map(drop),
                },
            };
            if let Err(defect) = printed {
                self.text.truncate(start);
                self.defects.push((nth, defect));
                (self.cells[nth], self.has_unread) = (Cell::Unread, true);
                continue;
            }
            self.cells[nth] = Cell::Text(start, self.text.len());
            if printer.encoding != Encoding::UTF8 {
                self.convert(nth);
            }
        }
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.text.clear();
        if !self.large.is_empty() || !self.defects.is_empty() {
            self.cells.fill(Cell::Null);
            self.large.clear();
            self.defects.clear();
        }
        self.has_unread = false;
    }

    /// `None` when it is small, and has been added to the text.
    #[inline(never)]
    fn print_toasted(
        &mut self,
        value: Varlena,
        attribute: &Attribute,
        admits_large: &mut dyn FnMut() -> bool,
    ) -> Result<Option<Cell>, Defect> {
        let bytes = match (value, &mut self.toast) {
            // Many values that are not large by themselves can add up.
            (Varlena::External(pointer), _)
                if self.text.len() + pointer.raw_len() >= LARGE_LEN && !admits_large() =>
            {
                self.has_unread = true;
                return Ok(Some(Cell::Unread));
            }
            (Varlena::External(pointer), Some(toast)) => toast.fetch(pointer)?,
            (Varlena::External(pointer), None) => {
                return Err(defect!(
                    ToastChunkMissing,
                    "it is value {} of a TOAST table that is not at hand",
                    pointer.va_valueid
                ));
            }
            (inline, _) => inline.inline()?.into_owned(),
        };
        let printer = self.schema.printer;
        if bytes.len() < LARGE_LEN {
            return printer.print(&attribute.type_, &bytes, &mut self.text).map(|()| None);
        }
        let (cell, large): (fn(_) -> _, _) = match attribute.type_.base().form {
            TypeForm::Scalar(Scalar::Bytea) | TypeForm::Unknown => (Cell::LargeBytes, bytes),
            TypeForm::Scalar(Scalar::Text) => {
                printer.verify_text(&bytes)?;
                (Cell::LargeText, bytes)
            }
            _ => {
                let mut text = Vec::new();
                printer.print(&attribute.type_, &bytes, &mut text)?;
                (Cell::LargeText, text)
            }
        };
        self.large.push(large);
        Ok(Some(cell(self.large.len() - 1)))
    }

    /// Every server encoding keeps ASCII as it is, so a value can be converted once it is printed.
    #[inline(never)]
    fn convert(&mut self, nth: usize) {
        let encoding = self.schema.printer.encoding;
        let mut converted = |text: &[u8]| {
            encoding.convert(text).unwrap_or_else(|escaped| {
                let name = encoding.name().unwrap_or("an unknown encoding");
                self.defects.push((
                    nth,
                    defect!(
                        TextUnconverted,
                        "bytes that cannot be converted from {name} are written as \\xNN"
                    ),
                ));
                escaped
            })
        };
        match self.cells[nth] {
            _ if encoding == Encoding::UTF8 => {}
            Cell::Text(start, end) if !self.text[start..end].is_ascii() => {
                let text = converted(&self.text[start..end]);
                self.text.splice(start..end, text.into_bytes());
                self.cells[nth] = Cell::Text(start, self.text.len());
            }
            Cell::LargeText(nth) if !self.large[nth].is_ascii() => {
                self.large[nth] = converted(&self.large[nth]).into_bytes();
            }
            _ => {}
        }
    }

    fn has_lost_its_way(&self) -> bool {
        self.defects.iter().any(|(_, defect)| defect.code() == Code::RowMalformed)
    }

    /// Nothing after a wrong length can be found.
    #[cold]
    fn lose_from(&mut self, first: usize, defect: Defect) {
        self.cells[first..].fill(Cell::Unread);
        self.has_unread |= self.is_shown[first..].contains(&true);
        self.defects.retain(|(nth, _)| *nth < first);
        self.defects.push((first, defect));
    }

    /// The columns do not add up to the tuple, and any length among them may be why.
    #[cold]
    fn distrust(&mut self, columns: Columns) {
        let (natts, count, left) = (columns.natts(), self.cells.len(), columns.remaining().len());
        if natts > count {
            return self.lose_from(
                0,
                defect!(RowMalformed, "the tuple has {natts} columns, and its table {count}"),
            );
        }
        let had_default = |column: &Attribute| column.missing.is_some() || column.is_dropped;
        if columns.ends_in_zeros() && self.schema.attributes[..natts].iter().any(had_default) {
            return;
        }
        let first = self.schema.attributes[..natts]
            .iter()
            .position(|attribute| attribute.storage.len == TypeStorage::VARLENA);
        self.lose_from(
            first.unwrap_or(0),
            defect!(RowMalformed, "{left} bytes are left after the last column"),
        );
    }
}

// A row that outlives its reader.
/// `values` has null for each column in `unread`.
#[derive(Clone, Debug, Default, serde::Serialize, schemars::JsonSchema)]
pub struct OwnedValues {
    #[serde(serialize_with = "as_map")]
    #[schemars(with = "Option<std::collections::BTreeMap<String, Option<String>>>")]
    pub values: Option<Vec<(String, Option<String>)>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unread: Vec<String>,
}

impl OwnedValues {
    /// With only the first characters of each value.
    pub fn abridged(&self, most: usize) -> Self {
        let start = |text: &String| text.chars().take(most).collect();
        let pair =
            |(name, value): &(String, Option<String>)| (name.clone(), value.as_ref().map(start));
        let values = self.values.as_ref().map(|values| values.iter().map(pair).collect());
        Self { values, unread: self.unread.clone() }
    }

    /// The columns that differ, of those that could be read in both.
    pub fn changed_since(&self, before: &Self) -> Option<Vec<String>> {
        let pairs = self.values.as_ref()?.iter().zip(before.values.as_ref()?);
        let names = pairs.filter(|(now, then)| now != then).map(|((name, _), _)| name);
        Some(
            names
                .filter(|name| !self.unread.contains(name) && !before.unread.contains(name))
                .cloned()
                .collect(),
        )
    }
}

fn as_map<S: serde::Serializer>(
    values: &Option<Vec<(String, Option<String>)>>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    match values {
        Some(values) => serializer.collect_map(values.iter().map(|(name, value)| (name, value))),
        None => serializer.serialize_none(),
    }
}

impl From<&RowValues<'_>> for OwnedValues {
    fn from(row: &RowValues) -> Self {
        let pairs = || row.schema.shown().map(|attribute| attribute.name.clone()).zip(row.iter());
        let text = |value| match value {
            Value::Text(text) => Some(String::from_utf8_lossy(text).into_owned()),
            Value::Bytes(bytes) => Some(format!("\\x{}", const_hex::encode(bytes))),
            Value::Null | Value::Unread => None,
        };
        Self {
            values: Some(pairs().map(|(name, value)| (name, text(value))).collect()),
            unread: pairs()
                .filter(|(_, value)| *value == Value::Unread)
                .map(|(name, _)| name)
                .collect(),
        }
    }
}
