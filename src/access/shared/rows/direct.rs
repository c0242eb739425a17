//! The fast path for printing a row: values go from the tuple straight into the line of output.
//!
//! It handles only an undamaged row with no compressed or TOASTed value. Any other row goes through
//! [`RowValues`](super::RowValues), which can also say what is wrong with a value.

use super::{schema::Schema, values::LARGE_LEN};
use crate::datum::{
    Attribute, Columns, Encoding, Printer, Scalar, TypeForm, TypeStorage, Varlena, any_byte,
    is_special,
};

/// How an output format separates, quotes and surrounds the fields of a row.
pub trait FieldSyntax {
    /// The byte that follows each field.
    fn delimiter(&self) -> u8;
    /// Appends a NULL.
    fn null(&self, out: &mut Vec<u8>);
    /// Appends `text` in quoted or escaped form. Called only if [`Self::needs_quoting`].
    fn quote(&self, text: &[u8], out: &mut Vec<u8>);

    /// Whether `text` cannot be written as it is. Not called for a value that
    /// [`Printer::print_plain`] prints.
    #[inline]
    fn needs_quoting(&self, text: &[u8]) -> bool {
        text.is_empty() || any_byte(text, is_special)
    }

    /// Appends what comes before a field, whether or not it is NULL. `attribute` counts from 0.
    #[inline]
    fn begin(&self, _attribute: usize, _out: &mut Vec<u8>) {}

    /// Appends what comes after a field that is not NULL.
    #[inline]
    fn end(&self, _out: &mut Vec<u8>) {}
}

/// What the loop over a row needs to know about one column, kept together for speed.
struct ColumnPlan<'a> {
    storage: TypeStorage,
    is_shown: bool,
    scalar: Option<Scalar>,
    attribute: &'a Attribute,
}

/// One thread's printer of the rows that need no decompression, TOAST or conversion.
pub struct DirectWriter<'a> {
    plans: Vec<ColumnPlan<'a>>,
    printer: Printer,
    /// A reused buffer for a text that is being quoted.
    unquoted: Vec<u8>,
}

impl<'a> DirectWriter<'a> {
    /// `None` if no column is shown, or if the shown columns are repeated or not in stored order.
    pub fn new(schema: &'a Schema) -> Option<Self> {
        let plan = |(nth, attribute): (usize, &'a Attribute)| ColumnPlan {
            storage: attribute.storage,
            is_shown: schema.shown.contains(&nth),
            scalar: match attribute.type_.base().form {
                TypeForm::Scalar(scalar) => Some(scalar),
                _ => None,
            },
            attribute,
        };
        (!schema.shown.is_empty() && schema.shown.is_sorted_by(|a, b| a < b)).then(|| Self {
            plans: schema.attributes.iter().enumerate().map(plan).collect(),
            printer: schema.printer,
            unquoted: Vec::new(),
        })
    }

    /// Appends the fields, with a delimiter after each. Returns false, and appends nothing, if the
    /// row needs the slow path.
    #[inline(always)]
    pub fn write(
        &mut self,
        columns: Columns,
        fields: &impl FieldSyntax,
        out: &mut Vec<u8>,
    ) -> bool {
        let start = out.len();
        let is_written = self.try_write(columns, fields, out).is_some();
        if !is_written {
            out.truncate(start);
        }
        is_written
    }

    #[inline(always)]
    fn try_write(
        &mut self,
        mut columns: Columns,
        fields: &impl FieldSyntax,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        let (delimiter, max_len) = (fields.delimiter(), out.len() + LARGE_LEN);
        for (nth, plan) in self.plans.iter().enumerate() {
            let bytes =
                match columns.value_or_missing(plan.storage, &plan.attribute.missing).ok()? {
                    _ if !plan.is_shown => continue,
                    Some(Varlena::Plain(bytes)) => Some(bytes),
                    Some(_) => return None,
                    None => None,
                };
            fields.begin(nth, out);
            match (bytes, plan.scalar) {
                (None, _) => fields.null(out),
                (Some(bytes), Some(scalar)) if Printer::print_plain(scalar, bytes, out) => {}
                (Some(bytes), _) => {
                    let start = out.len();
                    self.printer.print(&plan.attribute.type_, bytes, out).ok()?;
                    let text = &out[start..];
                    let needs_converting =
                        self.printer.encoding != Encoding::UTF8 && !text.is_ascii();
                    if needs_converting || out.len() > max_len {
                        return None;
                    }
                    if fields.needs_quoting(text) {
                        self.unquoted.clear();
                        self.unquoted.extend_from_slice(text);
                        out.truncate(start);
                        fields.quote(&self.unquoted, out);
                    }
                }
            }
            if bytes.is_some() {
                fields.end(out);
            }
            out.push(delimiter);
        }
        (columns.natts() <= self.plans.len() && columns.remaining().is_empty()).then_some(())
    }
}
