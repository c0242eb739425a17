//! A relation's columns, with everything that is needed to print their values.

use std::sync::Arc;

use super::toast::ToastTable;
use crate::{
    base::{finding::Defect, types::Oid},
    cluster::OperatorClass,
    datum::{Attribute, Printer, Type, Varlena, built_in},
    recovery::WalPast,
};

/// The columns of one relation, which of them to print, and where their TOASTed values are.
#[derive(Clone)]
pub struct Schema {
    /// The columns in stored order, including dropped columns.
    pub attributes: Vec<Attribute>,
    /// For a GiST, SP-GiST or BRIN index, the operator class of each key column, if it is known.
    pub classes: Vec<Option<OperatorClass>>,
    /// False if tuples may have more columns than `attributes`: the user gave `--columns`, or
    /// `pg_attribute` has lost rows.
    pub is_whole: bool,
    /// The indexes into `attributes` of the columns to print, in the order of printing.
    pub shown: Vec<usize>,
    pub printer: Printer,
    pub toast: Option<Arc<ToastTable>>,
}

impl Schema {
    /// A schema that shows every column that is neither dropped nor virtual, and has no TOAST
    /// table.
    pub fn new(attributes: Vec<Attribute>, printer: Printer) -> Self {
        let is_stored = |&nth: &usize| !attributes[nth].is_dropped && !attributes[nth].is_virtual;
        let shown = (0..attributes.len()).filter(is_stored).collect();
        Self { attributes, classes: Vec::new(), is_whole: true, shown, printer, toast: None }
    }

    /// The TOAST table, while no reader or other schema shares it.
    pub fn toast_mut(&mut self) -> Option<&mut ToastTable> {
        self.toast.as_mut().and_then(Arc::get_mut)
    }

    /// The same schema, whose TOASTed values are also looked for in `past`.
    pub fn with_chunks_of(&self, past: Arc<WalPast>) -> Self {
        Self {
            toast: self.toast.as_ref().map(|toast| Arc::new(toast.with_chunks_of(past))),
            ..self.clone()
        }
    }

    /// One value as UTF-8 text. Fails if it is malformed, or is in a TOAST table.
    pub fn print(&self, type_: &Type, value: Varlena) -> Result<String, Defect> {
        let (bytes, mut text) = (value.inline()?, Vec::new());
        // Some operator classes give their column this pseudo-type. A range starts with its own type.
        let rangetypid = bytes.first_chunk().filter(|_| type_.name == "anyrange");
        let range = rangetypid.and_then(|oid| built_in::by_oid(Oid(u32::from_le_bytes(*oid))));
        self.printer.print(range.as_deref().unwrap_or(type_), &bytes, &mut text)?;
        Ok(self.printer.encoding.decode(&text))
    }

    /// The columns to print, in the order of printing.
    pub fn shown(&self) -> impl ExactSizeIterator<Item = &Attribute> + Clone {
        self.shown.iter().map(|&nth| &self.attributes[nth])
    }
}
