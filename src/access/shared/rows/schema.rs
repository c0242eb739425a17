//! A relation's columns, with all that is needed to print them.

use super::toast::Toast;
use crate::datum::{Attribute, Printer};

pub struct Schema {
    /// In the order stored, dropped ones included.
    pub attributes: Vec<Attribute>,
    /// False where the user described only the leading columns.
    pub is_whole: bool,
    /// Which of the attributes are printed, in the order that they are.
    pub shown: Vec<usize>,
    pub printer: Printer,
    pub toast: Option<Box<Toast>>,
}

impl Schema {
    pub fn new(attributes: Vec<Attribute>, printer: Printer) -> Self {
        let is_stored = |&nth: &usize| !attributes[nth].is_dropped && !attributes[nth].is_virtual;
        let shown = (0..attributes.len()).filter(is_stored).collect();
        Self { attributes, is_whole: true, shown, printer, toast: None }
    }

    pub fn shown(&self) -> impl ExactSizeIterator<Item = &Attribute> + Clone {
        self.shown.iter().map(|&nth| &self.attributes[nth])
    }
}
