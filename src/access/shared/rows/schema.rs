//! A relation's columns, with everything that is needed to print their values.

use super::toast::ToastTable;
use crate::datum::{Attribute, Printer};

/// The columns of one relation, which of them to print, and where their TOASTed values are.
pub struct Schema {
    /// The columns in stored order, including dropped columns.
    pub attributes: Vec<Attribute>,
    /// False if tuples may have more columns than `attributes`: the user gave `--columns`, or
    /// `pg_attribute` has lost rows.
    pub is_whole: bool,
    /// The indexes into `attributes` of the columns to print, in the order of printing.
    pub shown: Vec<usize>,
    pub printer: Printer,
    pub toast: Option<Box<ToastTable>>,
}

impl Schema {
    /// A schema that shows every column that is neither dropped nor virtual, and has no TOAST
    /// table.
    pub fn new(attributes: Vec<Attribute>, printer: Printer) -> Self {
        let is_stored = |&nth: &usize| !attributes[nth].is_dropped && !attributes[nth].is_virtual;
        let shown = (0..attributes.len()).filter(is_stored).collect();
        Self { attributes, is_whole: true, shown, printer, toast: None }
    }

    /// The columns to print, in the order of printing.
    pub fn shown(&self) -> impl ExactSizeIterator<Item = &Attribute> + Clone {
        self.shown.iter().map(|&nth| &self.attributes[nth])
    }
}
