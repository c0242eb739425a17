//! The options that describe a relation without catalogs, for the commands that show a row's
//! values.

use std::{ffi::OsString, slice};

use crate::{
    analysis::schemas::SchemaOverrides,
    cluster::{Input, Selection},
    datadir::JobError,
    datum::{Attribute, Encoding, built_in},
};

/// The value of `--columns`. It is a type of its own, because clap takes a `Vec` for a repeated
/// option.
#[derive(Clone)]
struct ColumnList(Vec<Attribute>);

/// `--columns`, `--toast` and `--encoding`.
#[derive(Clone, clap::Args)]
#[group(skip)]
pub struct ValueOptions {
    /// The table's columns in order, for a file that no catalog describes, such as 'id int, name text'
    #[arg(long, value_name = "TYPES", value_parser = |text: &str| built_in::columns(text).map(ColumnList))]
    columns: Option<ColumnList>,

    /// The file of the table's TOAST table
    #[arg(long, value_name = "FILE")]
    toast: Option<OsString>,

    /// The encoding of the table's text [default: the database's encoding]
    #[arg(long, value_name = "NAME")]
    encoding: Option<Encoding>,
}

impl ValueOptions {
    /// What these options say in place of the catalogs. Fails if the file of `--toast` is not
    /// found.
    pub fn overrides(
        &self,
        selection: &Selection,
        input: &Input,
    ) -> Result<SchemaOverrides, JobError> {
        let toast = self
            .toast
            .as_ref()
            .map(|toast| input.find(selection, slice::from_ref(toast)))
            .transpose()?;
        Ok(SchemaOverrides {
            columns: self.columns.clone().map(|columns| columns.0),
            encoding: self.encoding,
            toast: toast.and_then(|mut found| found.pop()).map(|selected| selected.relation),
        })
    }
}
