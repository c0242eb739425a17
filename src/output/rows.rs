//! A table's rows in the format that was asked for, with whatever comes before and after them.

use std::{
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use super::{
    copy::{Copy, Dialect, Leading},
    json::row::JsonRows,
    sql,
};
use crate::{
    access::shared::rows::Wanted,
    analysis::rows::{OnDamage, RowsOptions, RowsSummary, TableExport},
    base::progress::Progress,
    cluster::{Relation, saving::ExportFolder},
    datadir::JobError,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// COPY's text format.
    Text,
    /// CSV with a header.
    Csv,
    /// CREATE TABLE and the data, for psql.
    Sql,
}

pub struct Export {
    pub format: Format,
    /// It overrides `format`.
    pub is_json: bool,
    pub with_ctid: bool,
    pub is_one_of_many: bool,
}

impl Export {
    pub fn write(
        &self,
        job: &TableExport,
        options: &RowsOptions,
        progress: &dyn Progress,
        out: &mut impl Write,
    ) -> io::Result<RowsSummary> {
        if self.is_json {
            return job.run(options, &JsonRows, progress, |bytes| out.write_all(bytes));
        }
        let leading =
            Leading { ctid: self.with_ctid, state: matches!(options.wanted, Wanted::All) };
        let has_one_column = leading.columns().count() + job.schema.shown.len() == 1;
        let mut copy = Copy {
            dialect: Dialect::Text,
            leading,
            on_damage: options.on_damage,
            statement: Vec::new(),
            has_one_column,
        };
        let mut ending = String::new();
        if self.format == Format::Csv {
            copy.dialect = Dialect::Csv;
            out.write_all(&copy.header(&job.schema))?;
        } else if self.format == Format::Sql {
            let keeps_not_null =
                matches!(options.wanted, Wanted::Visible) && options.on_damage != OnDamage::Null;
            let manner =
                sql::Manner { leading, keeps_not_null, is_one_of_many: self.is_one_of_many };
            let frame = sql::Frame::new(&job.relation.identity, &job.schema, manner);
            write!(out, "{}{}", frame.preamble, frame.copy)?;
            (copy.dialect, copy.statement, ending) =
                (Dialect::Sql, frame.copy.into_bytes(), frame.ending);
        }
        let summary = job.run(options, &copy, progress, |bytes| out.write_all(bytes))?;
        out.write_all(ending.as_bytes()).map(|()| summary)
    }

    pub fn save(
        &self,
        job: &TableExport,
        options: &RowsOptions,
        progress: &dyn Progress,
        folder: &mut ExportFolder,
        path: &Path,
    ) -> Result<RowsSummary, JobError> {
        folder.save(path, |file| {
            let mut out = BufWriter::new(file);
            let summary = self.write(job, options, progress, &mut out)?;
            out.flush().map(|()| RowsSummary { path: Some(path.display().to_string()), ..summary })
        })
    }

    /// `DATABASE.SCHEMA.TABLE.EXTENSION`. No name can lead out of the folder, or collide with another.
    pub fn file_for(&self, table: &Relation, folder: &Path) -> PathBuf {
        let encode = |c: char| match c.is_alphanumeric() || "_- ".contains(c) {
            true => c.to_string(),
            false => c.to_string().bytes().map(|byte| format!("%{byte:02X}")).collect(),
        };
        let (identity, number) = (
            &table.identity,
            table.identity.oid.or(table.filenode).unwrap_or_default().to_string(),
        );
        // Numbers stand in for what damaged catalogs do not name, so that two tables still differ.
        let database = identity.database.clone().or(table.database_oid.map(|oid| oid.to_string()));
        let schema = identity.schema.clone().or(identity.name.as_ref().map(|_| number.clone()));
        let names = [&database, &schema, &identity.name].into_iter().flatten();
        let stem = names
            .map(|name| name.chars().map(encode).collect::<String>())
            .collect::<Vec<_>>()
            .join(".");
        let stem = if identity.name.is_some() && stem.len() < 240 {
            stem
        } else {
            format!("{}.{number}", table.database_oid.unwrap_or_default())
        };
        let extension = match self.format {
            _ if self.is_json => "jsonl",
            Format::Text => "copy",
            Format::Csv => "csv",
            Format::Sql => "sql",
        };
        folder.join(format!("{stem}.{extension}"))
    }
}
