//! Exporting a table's rows in the chosen format, to standard output or to a file.

use std::{
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use super::{
    copy::{CopyFormat, CopyWriter, LeadingColumns},
    json::row::JsonRows,
    sql,
};
use crate::{
    access::shared::rows::WantedVersions,
    analysis::rows::{OnDamage, RowsOptions, RowsSummary, TableExport},
    base::progress::Progress,
    cluster::{Relation, saving::ExportFolder},
    datadir::JobError,
};

/// The value of `rows --format`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ExportFormat {
    /// COPY's text format.
    Text,
    /// CSV with a header.
    Csv,
    /// CREATE TABLE and the data, for psql.
    Sql,
}

/// Writes the rows of tables, as the options of `rows` ask.
pub struct Exporter {
    pub format: ExportFormat,
    /// Whether to write JSON Lines, whatever `format` is.
    pub is_json: bool,
    pub with_ctid: bool,
    /// Whether other tables may be exported beside this one, as with `--output`.
    pub is_one_of_many: bool,
}

impl Exporter {
    /// Writes one table's rows, with the CSV header or the SQL script around them.
    pub fn write(
        &self,
        job: &TableExport,
        options: &RowsOptions,
        progress: &dyn Progress,
        out: &mut dyn Write,
    ) -> io::Result<RowsSummary> {
        if self.is_json {
            return job.run(options, &JsonRows, progress, |bytes| out.write_all(bytes));
        }
        let leading = LeadingColumns {
            ctid: self.with_ctid,
            state: matches!(options.wanted, WantedVersions::All),
        };
        let has_one_column = leading.columns().count() + job.schema.shown.len() == 1;
        let mut copy = CopyWriter {
            format: CopyFormat::Text,
            leading,
            on_damage: options.on_damage,
            statement: Vec::new(),
            has_one_column,
        };
        let mut ending = String::new();
        if self.format == ExportFormat::Csv {
            copy.format = CopyFormat::Csv;
            out.write_all(&copy.header(&job.schema))?;
        } else if self.format == ExportFormat::Sql {
            let keeps_not_null = matches!(options.wanted, WantedVersions::Visible)
                && options.on_damage != OnDamage::Null;
            let script_options =
                sql::ScriptOptions { leading, keeps_not_null, is_one_of_many: self.is_one_of_many };
            let script = sql::LoadScript::new(&job.relation.identity, &job.schema, script_options);
            write!(out, "{}{}", script.preamble, script.copy)?;
            (copy.format, copy.statement, ending) =
                (CopyFormat::Sql, script.copy.into_bytes(), script.ending);
        }
        let summary = job.run(options, &copy, progress, |bytes| out.write_all(bytes))?;
        out.write_all(ending.as_bytes()).map(|()| summary)
    }

    /// Writes one table's rows to `path` in `folder`. The summary that is returned has that path.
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

    /// The path in `folder` for a table's rows: `DATABASE.SCHEMA.TABLE.EXTENSION`. Names are
    /// percent-encoded, so that no path leads out of the folder, or is the same for two tables.
    pub fn file_for(&self, table: &Relation, folder: &Path) -> PathBuf {
        let encode = |c: char| match c.is_alphanumeric() || "_- ".contains(c) {
            true => c.to_string(),
            false => c.to_string().bytes().map(|byte| format!("%{byte:02X}")).collect(),
        };
        let (identity, number) = (
            &table.identity,
            table.identity.oid.or(table.filenode).unwrap_or_default().to_string(),
        );
        // Where damaged catalogs lack a name, use a number, so that two tables still differ.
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
            ExportFormat::Text => "copy",
            ExportFormat::Csv => "csv",
            ExportFormat::Sql => "sql",
        };
        folder.join(format!("{stem}.{extension}"))
    }
}
