//! Exporting a table's rows in the chosen format, to standard output or to a file.

use std::{
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use super::{
    copy::{CopyFormat, CopyWriter, LeadingColumns},
    json::row::JsonRows,
    restore::{LARGE_OBJECT_TABLES, MAKE_LARGE_OBJECTS},
    sql,
};
use crate::{
    access::shared::rows::WantedVersions,
    analysis::rows::{OnDamage, RowsOptions, RowsSummary, TableExport},
    base::progress::Progress,
    cluster::{DatabaseEntry, Relation, saving::ExportFolder},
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
    /// Whether a script only loads rows, into a table that exists.
    pub is_data_only: bool,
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
            let script_options = sql::ScriptOptions {
                leading,
                keeps_not_null,
                is_one_of_many: self.is_one_of_many,
                is_data_only: self.is_data_only,
            };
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
        folder: &ExportFolder,
        path: &Path,
    ) -> Result<RowsSummary, JobError> {
        folder.save(path, |file| {
            let mut out = BufWriter::new(file);
            let summary = self.write(job, options, progress, &mut out)?;
            out.flush().map(|()| RowsSummary { path: Some(path.display().to_string()), ..summary })
        })
    }

    /// Writes a script that makes the large objects again, from `jobs` for the two catalogs in
    /// [`LARGE_OBJECT_TABLES`]. The summary counts the objects, and is complete if their pages are too.
    pub fn save_large_objects(
        &self,
        jobs: &[(TableExport, &RowsOptions)],
        progress: &dyn Progress,
        folder: &ExportFolder,
        path: &Path,
    ) -> Result<RowsSummary, JobError> {
        folder.save(path, |file| {
            let (mut out, (start, end), mut summaries) =
                (BufWriter::new(file), sql::frame("", "", true), Vec::new());
            out.write_all(start.as_bytes())?;
            for ((job, options), (table, columns, _)) in jobs.iter().zip(LARGE_OBJECT_TABLES) {
                let statement = format!("COPY {table} FROM stdin;\n");
                write!(out, "CREATE TEMPORARY TABLE {table} ({columns});\n{statement}")?;
                let copy = CopyWriter {
                    format: CopyFormat::Sql,
                    leading: LeadingColumns { ctid: false, state: false },
                    on_damage: options.on_damage,
                    statement: statement.into_bytes(),
                    has_one_column: false,
                };
                summaries.push(job.run(options, &copy, progress, |bytes| out.write_all(bytes))?);
                out.write_all(b"\\.\n")?;
            }
            write!(out, "{MAKE_LARGE_OBJECTS}{end}")?;
            let complete = summaries.iter().all(|summary| summary.complete);
            out.flush().map(|()| RowsSummary { complete, ..summaries.swap_remove(0) })
        })
    }

    /// How many rows of a file will load, and how many it leaves out because they have a damaged value.
    pub fn written_and_left_out(&self, summary: &RowsSummary, options: &RowsOptions) -> (u64, u64) {
        let (rows, damaged) = (summary.counts.rows, summary.counts.damaged_rows);
        match options.on_damage {
            OnDamage::Skip => (rows, damaged),
            OnDamage::Mark if self.format == ExportFormat::Sql => {
                (rows.saturating_sub(damaged), damaged)
            }
            _ => (rows, 0),
        }
    }

    /// The path in `folder` for a table's rows: `DATABASE.SCHEMA.TABLE.EXTENSION`. Names are
    /// percent-encoded, so that no path leads out of the folder, or is the same for two tables.
    pub fn file_for(&self, table: &Relation, folder: &Path) -> PathBuf {
        let (identity, number) = (
            &table.identity,
            table.identity.oid.or(table.filenode).unwrap_or_default().to_string(),
        );
        // Where damaged catalogs lack a name, use a number, so that two tables still differ.
        let database = identity.database.clone().or(table.database_oid.map(|oid| oid.to_string()));
        let schema = identity.schema.clone().or(identity.name.as_ref().map(|_| number.clone()));
        let names = [&database, &schema, &identity.name].into_iter().flatten();
        let stem = names.map(|name| encode(name)).collect::<Vec<_>>().join(".");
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

/// The path in `folder` for a script that is about a whole database: `DATABASE.PURPOSE.sql`.
pub fn database_file(database: &DatabaseEntry, purpose: &str, folder: &Path) -> PathBuf {
    let name = database.name.as_deref().map_or(database.oid.to_string(), encode);
    folder.join(format!("{name}.{purpose}.sql"))
}

fn encode(name: &str) -> String {
    let encode = |c: char| match c.is_alphanumeric() || "_- ".contains(c) {
        true => c.to_string(),
        false => c.to_string().bytes().map(|byte| format!("%{byte:02X}")).collect(),
    };
    name.chars().map(encode).collect()
}
