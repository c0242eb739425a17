//! The options of the commands that show a row's values.

use std::{ffi::OsString, slice};

use crate::{
    analysis::schemas::Overrides,
    cluster::{Input, Selection},
    datadir::JobError,
    datum::{Attribute, Encoding, built_in},
};

/// A newtype, since clap would take a `Vec` for an option that is repeated.
#[derive(Clone)]
struct Columns(Vec<Attribute>);

#[derive(Clone, clap::Args)]
#[group(skip)]
pub struct Description {
    /// The columns of a file that no catalog describes, such as 'id int, name text'
    #[arg(long, value_name = "TYPES", value_parser = |text: &str| built_in::columns(text).map(Columns))]
    columns: Option<Columns>,

    /// The file of its TOAST table
    #[arg(long, value_name = "FILE")]
    toast: Option<OsString>,

    /// The encoding of its text [default: the database's]
    #[arg(long, value_name = "NAME")]
    encoding: Option<Encoding>,
}

impl Description {
    pub fn overrides(&self, selection: &Selection, input: &Input) -> Result<Overrides, JobError> {
        let toast = self
            .toast
            .as_ref()
            .map(|toast| input.find(selection, slice::from_ref(toast)))
            .transpose()?;
        Ok(Overrides {
            columns: self.columns.clone().map(|columns| columns.0),
            encoding: self.encoding,
            toast: toast.and_then(|mut found| found.pop()).map(|selected| selected.relation),
        })
    }
}
