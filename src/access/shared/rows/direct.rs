//! A tuple's values written straight into a line of output. This takes only a row that is sound and
//! wholly in its tuple, and leaves any other to `Values`, which can say what is wrong with it.

use super::{schema::Schema, values::LARGE_LEN};
use crate::datum::{
    Attribute, Columns, Encoding, Printer, Scalar, TypeForm, TypeStorage, Varlena, any_byte,
    is_special,
};

/// How a line separates and spells its fields.
pub trait Fields {
    fn delimiter(&self) -> u8;
    fn null(&self, out: &mut Vec<u8>);
    /// Appends a text that `needs_quoting`.
    fn quote(&self, text: &[u8], out: &mut Vec<u8>);

    /// It is not asked of a text that `Printer::print_plain` takes.
    #[inline(always)]
    fn needs_quoting(&self, text: &[u8]) -> bool {
        text.is_empty() || any_byte(text, is_special)
    }

    /// What comes before the value or the null of this attribute.
    #[inline(always)]
    fn begin(&self, _attribute: usize, _out: &mut Vec<u8>) {}

    /// What comes after a value that is not null.
    #[inline(always)]
    fn end(&self, _out: &mut Vec<u8>) {}
}

/// What each row asks about a column, side by side.
struct Step<'a> {
    storage: TypeStorage,
    is_shown: bool,
    scalar: Option<Scalar>,
    attribute: &'a Attribute,
}

pub struct Direct<'a> {
    steps: Vec<Step<'a>>,
    printer: Printer,
    unquoted: Vec<u8>,
}

impl<'a> Direct<'a> {
    /// `None` unless some columns are shown, once each and in the order stored.
    pub fn new(schema: &'a Schema) -> Option<Self> {
        let step = |(nth, attribute): (usize, &'a Attribute)| Step {
            storage: attribute.storage,
            is_shown: schema.shown.contains(&nth),
            scalar: match attribute.type_.base().form {
                TypeForm::Scalar(scalar) => Some(scalar),
                _ => None,
            },
            attribute,
        };
        (!schema.shown.is_empty() && schema.shown.is_sorted_by(|a, b| a < b)).then(|| Self {
            steps: schema.attributes.iter().enumerate().map(step).collect(),
            printer: schema.printer,
            unquoted: Vec::new(),
        })
    }

    /// Appends the fields with a delimiter after each, or else nothing.
    #[inline(always)]
    pub fn write(&mut self, columns: Columns, fields: &impl Fields, out: &mut Vec<u8>) -> bool {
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
        fields: &impl Fields,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        let (delimiter, most_len) = (fields.delimiter(), out.len() + LARGE_LEN);
        for (nth, step) in self.steps.iter().enumerate() {
            let bytes =
                match columns.value_or_missing(step.storage, &step.attribute.missing).ok()? {
                    _ if !step.is_shown => continue,
                    Some(Varlena::Plain(bytes)) => Some(bytes),
                    Some(_) => return None,
                    None => None,
                };
            fields.begin(nth, out);
            match (bytes, step.scalar) {
                (None, _) => fields.null(out),
                (Some(bytes), Some(scalar)) if Printer::print_plain(scalar, bytes, out) => {}
                (Some(bytes), _) => {
                    let start = out.len();
                    self.printer.print(&step.attribute.type_, bytes, out).ok()?;
                    let text = &out[start..];
                    let needs_converting =
                        self.printer.encoding != Encoding::UTF8 && !text.is_ascii();
                    if needs_converting || out.len() > most_len {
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
        (columns.natts() <= self.steps.len() && columns.remaining().is_empty()).then_some(())
    }
}
