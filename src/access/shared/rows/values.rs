//! Converts a tuple's values to UTF-8 text. A value that cannot be read does not affect the others.

use super::{schema::Schema, toast::ToastReader};
use crate::{
    base::{
        finding::{Code, Defect, defect},
        types::Lsn,
    },
    cluster::RowState,
    datum::{Attribute, Columns, Encoding, Scalar, TypeForm, TypeStorage, Varlena},
};

/// A value of this many bytes or more gets a buffer of its own, and is never copied.
pub const LARGE_LEN: usize = 1 << 20;

const MIN_UNCOPIED_LEN: usize = 1 << 10;

/// Where [`RowValues`] keeps one value. It owns no memory, because dropping the previous row's
/// values would take a third of an export's time.
#[derive(Clone, Copy)]
enum ValueLocation {
    Null,
    /// The start and the end in `text`.
    Text(usize, usize),
    /// An index into `large`.
    LargeText(usize),
    LargeBytes(usize),
    Unread,
}

/// One column of a row, ready to be printed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ColumnValue<'a> {
    Null,
    Text(&'a [u8]),
    /// A large `bytea`, not yet converted to hex.
    Bytes(&'a [u8]),
    /// The value is damaged, or the caller declined to fetch a large value.
    Unread,
}

/// The values of one row as text. Each `read` replaces the row and reuses the memory.
pub struct RowValues<'a> {
    pub schema: &'a Schema,
    toast: Option<ToastReader<'a>>,
    is_shown: Vec<bool>,
    /// One for each attribute.
    locations: Vec<ValueLocation>,
    /// The text of all the small values, end to end.
    text: Vec<u8>,
    large: Vec<Vec<u8>>,
    /// What is wrong with the values, each with the index of its attribute.
    pub defects: Vec<(usize, Defect)>,
    /// Whether any shown value is [`ColumnValue::Unread`].
    pub has_unread: bool,
}

impl<'a> RowValues<'a> {
    /// A reader for rows of `schema`. Each thread needs its own.
    pub fn new(schema: &'a Schema) -> Self {
        let count = schema.attributes.len();
        Self {
            schema,
            toast: schema.toast.as_ref().map(|toast| toast.reader()),
            is_shown: (0..count).map(|nth| schema.shown.contains(&nth)).collect(),
            locations: vec![ValueLocation::Null; count],
            text: Vec::new(),
            defects: Vec::new(),
            has_unread: false,
            large: Vec::new(),
        }
    }

    /// Says when the next rows were in use, for values that are taken from the WAL.
    pub fn set_moment(&mut self, moment: Lsn) {
        self.toast.iter_mut().for_each(|toast| toast.moment = moment);
    }

    /// The value of the attribute with this index. It is NULL if the attribute is not shown.
    #[inline]
    pub fn get(&self, nth: usize) -> ColumnValue<'_> {
        match self.locations[nth] {
            ValueLocation::Null => ColumnValue::Null,
            ValueLocation::Text(start, end) => ColumnValue::Text(&self.text[start..end]),
            ValueLocation::LargeText(nth) => ColumnValue::Text(&self.large[nth]),
            ValueLocation::LargeBytes(nth) => ColumnValue::Bytes(&self.large[nth]),
            ValueLocation::Unread => ColumnValue::Unread,
        }
    }

    /// The values of the shown columns, in the order of printing.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = ColumnValue<'_>> {
        self.schema.shown.iter().map(|&nth| self.get(nth))
    }

    /// The text of all the values end to end, so that it can be searched in one pass. `None` if any
    /// value is large.
    #[inline]
    pub fn joined(&self) -> Option<&[u8]> {
        self.large.is_empty().then_some(&self.text)
    }

    /// Reads a tuple, and checks that its columns fill it exactly. `may_fetch_large` is called
    /// before each large TOASTed value is fetched, and the value is left unread if it returns
    /// false.
    #[inline]
    pub fn read(&mut self, mut columns: Columns, may_fetch_large: &mut dyn FnMut() -> bool) {
        self.read_leading(&mut columns, may_fetch_large);
        let (count, left) = (self.locations.len(), columns.remaining().len());
        if (columns.natts() > count && self.schema.is_whole || columns.natts() <= count && left > 0)
            && !self.is_malformed()
        {
            self.report_length_mismatch(columns);
        }
    }

    /// Like [`Self::read`], but an uncommitted version may have more columns than the table,
    /// because its transaction may have added them.
    #[inline]
    pub fn read_version(
        &mut self,
        mut columns: Columns,
        state: Option<RowState>,
        may_fetch_large: &mut dyn FnMut() -> bool,
    ) {
        match state {
            Some(RowState::Aborted | RowState::Inserting)
                if columns.natts() > self.locations.len() =>
            {
                self.read_leading(&mut columns, may_fetch_large)
            }
            _ => self.read(columns, may_fetch_large),
        }
    }

    /// Reads the schema's columns, and does not check what follows the last one.
    #[inline]
    pub fn read_leading(
        &mut self,
        columns: &mut Columns,
        may_fetch_large: &mut dyn FnMut() -> bool,
    ) {
        self.clear();
        let printer = self.schema.printer;
        for (nth, attribute) in self.schema.attributes.iter().enumerate() {
            let value = match columns.value_or_missing(attribute.storage, &attribute.missing) {
                Ok(value) => value,
                Err(defect) => {
                    return self.mark_unread_from(nth, defect.with_code(Code::RowMalformed));
                }
            };
            let Some(value) = value.filter(|_| self.is_shown[nth]) else {
                self.locations[nth] = ValueLocation::Null;
                continue;
            };
            let start = self.text.len();
            let printed = match value {
                Varlena::Plain(bytes) => printer.print(&attribute.type_, bytes, &mut self.text),
                _ => match self.print_toasted(value, attribute, may_fetch_large) {
                    Ok(Some(location)) => {
                        self.locations[nth] = location;
                        self.convert_to_utf8(nth);
                        continue;
                    }
                    small => small.map(drop),
                },
            };
            if let Err(defect) = printed {
                self.text.truncate(start);
                self.defects.push((nth, defect));
                (self.locations[nth], self.has_unread) = (ValueLocation::Unread, true);
                continue;
            }
            self.locations[nth] = ValueLocation::Text(start, self.text.len());
            if printer.encoding != Encoding::UTF8 {
                self.convert_to_utf8(nth);
            }
        }
    }

    /// Forgets the row, and frees its large values.
    #[inline]
    pub fn clear(&mut self) {
        self.text.clear();
        if !self.large.is_empty() || !self.defects.is_empty() {
            self.locations.fill(ValueLocation::Null);
            self.large.clear();
            self.defects.clear();
        }
        self.has_unread = false;
    }

    /// Prints a compressed or external value. Returns `None` if the value is small and was appended
    /// to `text`.
    #[inline(never)]
    fn print_toasted(
        &mut self,
        value: Varlena,
        attribute: &Attribute,
        may_fetch_large: &mut dyn FnMut() -> bool,
    ) -> Result<Option<ValueLocation>, Defect> {
        let len_so_far = self.text.len() + self.large.iter().map(Vec::len).sum::<usize>();
        let bytes = match (value, &mut self.toast) {
            // Many small values can add up to a large row, so the text so far counts too.
            (Varlena::External(pointer), _)
                if len_so_far + pointer.raw_len() >= LARGE_LEN && !may_fetch_large() =>
            {
                self.has_unread = true;
                return Ok(Some(ValueLocation::Unread));
            }
            (Varlena::External(pointer), Some(toast)) => toast.fetch(pointer)?,
            (Varlena::External(pointer), None) => {
                return Err(defect!(
                    ToastChunkMissing,
                    "the value is TOASTed (chunk_id {}), but no TOAST table was found or given with --toast",
                    pointer.va_valueid
                ));
            }
            (inline, _) => inline.inline()?.into_owned(),
        };
        let printer = self.schema.printer;
        let is_text = matches!(attribute.type_.base().form, TypeForm::Scalar(Scalar::Text));
        // A text that has a buffer of its own already is not copied, unless it is short.
        if bytes.len() < if is_text { MIN_UNCOPIED_LEN } else { LARGE_LEN } {
            return printer.print(&attribute.type_, &bytes, &mut self.text).map(|()| None);
        }
        let (location, large): (fn(_) -> _, _) = match attribute.type_.base().form {
            TypeForm::Scalar(Scalar::Bytea) | TypeForm::Unknown => {
                (ValueLocation::LargeBytes, bytes)
            }
            TypeForm::Scalar(Scalar::Text) => {
                printer.verify_text(&bytes)?;
                (ValueLocation::LargeText, bytes)
            }
            _ => {
                let mut text = Vec::new();
                printer.print(&attribute.type_, &bytes, &mut text)?;
                (ValueLocation::LargeText, text)
            }
        };
        self.large.push(large);
        Ok(Some(location(self.large.len() - 1)))
    }

    /// Converts a printed value from the database's encoding. This can follow printing, because
    /// every server encoding leaves ASCII unchanged.
    #[inline(never)]
    fn convert_to_utf8(&mut self, nth: usize) {
        let encoding = self.schema.printer.encoding;
        let mut converted = |text: &[u8]| {
            encoding.convert(text).unwrap_or_else(|escaped| {
                let name = encoding.name().unwrap_or("an unknown encoding");
                self.defects.push((
                    nth,
                    defect!(
                        TextUnconverted,
                        "some bytes cannot be converted from {name} to UTF-8, and are written as \\xNN"
                    ),
                ));
                escaped
            })
        };
        match self.locations[nth] {
            _ if encoding == Encoding::UTF8 => {}
            ValueLocation::Text(start, end) if !self.text[start..end].is_ascii() => {
                let text = converted(&self.text[start..end]);
                self.text.splice(start..end, text.into_bytes());
                self.locations[nth] = ValueLocation::Text(start, self.text.len());
            }
            ValueLocation::LargeText(nth) if !self.large[nth].is_ascii() => {
                self.large[nth] = converted(&self.large[nth]).into_bytes();
            }
            _ => {}
        }
    }

    fn is_malformed(&self) -> bool {
        self.defects.iter().any(|(_, defect)| defect.code() == Code::RowMalformed)
    }

    /// Marks column `first` and all later columns as unread. After a wrong length, their positions
    /// are unknown.
    #[cold]
    fn mark_unread_from(&mut self, first: usize, defect: Defect) {
        self.locations[first..].fill(ValueLocation::Unread);
        self.has_unread |= self.is_shown[first..].contains(&true);
        self.defects.retain(|(nth, _)| *nth < first);
        self.defects.push((first, defect));
    }

    /// Handles a tuple that is longer than its columns. The length of any variable-length value may
    /// be the wrong one, so all values from the first such column are marked as unread.
    #[cold]
    fn report_length_mismatch(&mut self, columns: Columns) {
        let (natts, count, left) =
            (columns.natts(), self.locations.len(), columns.remaining().len());
        if natts > count {
            return self.mark_unread_from(
                0,
                defect!(
                    RowMalformed,
                    "the tuple has {natts} columns, but the table has only {count}"
                ),
            );
        }
        let had_default = |column: &Attribute| column.missing.is_some() || column.is_dropped;
        if columns.ends_in_zeros() && self.schema.attributes[..natts].iter().any(had_default) {
            return;
        }
        let first = self.schema.attributes[..natts]
            .iter()
            .position(|attribute| attribute.storage.len == TypeStorage::VARLENA);
        self.mark_unread_from(
            first.unwrap_or(0),
            defect!(RowMalformed, "the tuple has {left} extra bytes after its last column"),
        );
    }
}
