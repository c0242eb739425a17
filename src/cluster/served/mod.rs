//! A cluster that is read through its running server.

mod control;
mod holders;

use std::{path::PathBuf, sync::Arc};

pub use holders::holders_now;
use serde::Deserialize;

use super::{
    Activity, Checksums, Cluster, Context, Engine, Input, JobError, Relation, StoredFile,
    catalog::SharedCatalogs, postmaster::Postmaster, transactions::Transactions,
};
use crate::{
    base::{
        dialect::Dialect,
        finding::Journal,
        types::{Fork, Oid, Quoted, named},
    },
    format::{control::ControlFile, filenode_map::FilenodeMap, page::BLOCK_SIZE},
    server,
    server::Readers,
    source::{Buffers, Files, Source},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Via {
    /// pg_read_binary_file: every database, WAL and undo, as of the last checkpoint
    Files,
    /// get_raw_page: the pages of one database, as they are now
    Pageinspect,
}

named!(Via { Files => "files", Pageinspect => "pageinspect" });

/// A server, and a way to its pages that this role may take.
pub struct Served {
    pub readers: Arc<Readers>,
    /// `None` where the files are read.
    get_raw_page: Option<String>,
}

impl Served {
    /// Takes the first of `ways` that is open. The error names what each lacks.
    pub fn open(readers: &Arc<Readers>, ways: &[Via]) -> Result<Self, JobError> {
        let mut lacks = Vec::new();
        for way in ways {
            let outcome = match way {
                Via::Files => may_read_files(readers)?.map(|()| None),
                Via::Pageinspect => get_raw_page(readers)?.map(Some),
            };
            match outcome {
                Ok(get_raw_page) => return Ok(Self { readers: readers.clone(), get_raw_page }),
                Err(lack) => lacks.push(lack),
            }
        }
        let (causes, remedies): (Vec<_>, Vec<_>) = lacks.into_iter().unzip();
        Err(JobError::Unsuitable {
            name: readers.login.to_string(),
            cause: format!("cannot be read: {}", causes.join(", and ")),
            advice: remedies.join("\n"),
        })
    }

    pub fn via(&self) -> Via {
        if self.get_raw_page.is_some() { Via::Pageinspect } else { Via::Files }
    }

    pub(super) fn cluster(&self, input: &Input) -> Result<Cluster, JobError> {
        // Only some roles may see it. It matters where the server is on this machine.
        let sql = "SELECT setting FROM pg_settings WHERE name = 'data_directory'";
        let rows = self.readers.query(sql, &[])?;
        let path = rows.first().map_or(PathBuf::new(), |row| row.get::<_, &str>(0).into());
        if self.via() == Via::Files {
            return Cluster::of_files(Arc::new(Files::new(&self.readers)), &path, input);
        }
        let (dialect, control, context) = self.present(&input.journal)?;
        let shared = SharedCatalogs::read(&context, dialect);
        Ok(Cluster { path, dialect, control: Some(control), backup: None, context, shared })
    }

    /// Tables by the path, engine and size of each, with no catalog read. Their transactions are as
    /// the server knows them now, wherever their pages come from.
    pub fn tables(&self, tables: &[(&str, Engine, u64)]) -> Result<Vec<Relation>, JobError> {
        let (.., context) = self.present(&Arc::default())?;
        let segment_len = u64::from(context.segment_blocks) * BLOCK_SIZE as u64;
        let table = |&(path, engine, len): &(&str, Engine, u64)| {
            let file = |segment| StoredFile {
                fork: Fork::Main,
                segment,
                path: if segment == 0 { path.into() } else { format!("{path}.{segment}") },
            };
            let files = (0..len.div_ceil(segment_len) as u32).map(file).collect();
            Relation { engine: Some(engine), ..Relation::anonymous(&context, path.into(), files) }
        };
        Ok(tables.iter().map(table).collect())
    }

    /// This moment stands in for a checkpoint: a page with an older LSN has not changed since.
    fn present(
        &self,
        journal: &Arc<Journal>,
    ) -> Result<(Dialect, ControlFile, Arc<Context>), JobError> {
        let (dialect, control, now) = control::ask(&self.readers)?;
        let source: Arc<dyn Source> = match &self.get_raw_page {
            Some(call) => Arc::new(Buffers::new(&self.readers, call, control.relseg_size)),
            None => Arc::new(Files::new(&self.readers)),
        };
        let context = Context {
            is_lone: false,
            dialect: Some(dialect),
            activity: Activity::detect(Some(&control), false, Postmaster::Running),
            is_in_use: true,
            is_buffered: true,
            checksums: if control.data_checksum_version == 0 {
                Checksums::Off
            } else {
                Checksums::Stale
            },
            redo: Some(now.redo),
            segment_blocks: control.relseg_size,
            zheap_slots: None,
            transactions: Arc::new(Transactions::ask(&self.readers, now)?),
            wal: Arc::default(),
            undo: None,
            journal: journal.clone(),
            source,
        };
        Ok((dialect, control, Arc::new(context)))
    }
}

/// What is missing, and what would supply it.
type Lack = (String, String);

fn may_read_files(readers: &Readers) -> Result<Result<(), Lack>, server::ServerError> {
    let row = readers.row(
        "SELECT current_user::text,
             array(SELECT f FROM unnest($1) f WHERE NOT has_function_privilege(f, 'EXECUTE'))",
        &[(&&Files::FUNCTIONS[..], postgres::types::Type::TEXT_ARRAY)],
    )?;
    let (role, barred): (&str, Vec<&str>) = (row.get(0), row.get(1));
    let names: Vec<_> = barred.iter().flat_map(|function| function.split('(').next()).collect();
    let (role, database) = (Quoted(role), Quoted(readers.login.dbname()));
    let grants = barred
        .iter()
        .map(|function| format!("\n  GRANT EXECUTE ON FUNCTION {function} TO {role};"));
    Ok(match barred.is_empty() {
        true => Ok(()),
        false => Err((
            format!("role {role} lacks EXECUTE on {}", names.join(", ")),
            format!(
                "Log in as a superuser, or have one run the statements below in {database}.\n\
                 They let {role} read every file of the cluster: every table, and the password hashes.{}",
                grants.collect::<String>()
            ),
        )),
    })
}

/// The call in SQL. Its block number is an `int8` only from pageinspect 1.9 on.
fn get_raw_page(readers: &Readers) -> Result<Result<String, Lack>, server::ServerError> {
    let found = readers.query(
        "SELECT format('%s.get_raw_page(name, fork, block::%s)', extnamespace::regnamespace,
             proargtypes[2]::regtype)
         FROM pg_extension e JOIN pg_depend ON refobjid = e.oid AND refclassid = e.tableoid
             JOIN pg_proc p ON p.oid = objid AND classid = p.tableoid
         WHERE extname = 'pageinspect' AND proname = 'get_raw_page' AND pronargs = 3",
        &[],
    )?;
    let Some(call) = found.first().map(|row| row.get::<_, String>(0)) else {
        let database = Quoted(readers.login.dbname());
        let remedy = "pgstrata installs nothing. A superuser can run CREATE EXTENSION pageinspect.";
        return Ok(Err((format!("pageinspect is not installed in {database}"), remedy.into())));
    };
    // Only trying tells, since hosted services have rules of their own.
    let trial = format!("SELECT {call} FROM (SELECT 'pg_am', 'main', 0) r (name, fork, block)");
    match readers.query(&trial, &[]) {
        Ok(_) => Ok(Ok(call)),
        Err(error @ server::ServerError::Refused { .. }) => {
            let remedy = "pageinspect serves only superusers, or on a hosted service their equals.";
            Ok(Err((format!("pageinspect says: {}", error.cause()), remedy.into())))
        }
        Err(error) => Err(error),
    }
}

/// What `pg_filenode.map` would tell.
pub fn filenode_map(readers: &Readers) -> Result<FilenodeMap, server::ServerError> {
    #[derive(Deserialize)]
    struct Mapping {
        oid: Oid,
        filenode: Oid,
    }
    let mappings: Vec<Mapping> = readers.records(
        "SELECT oid::int8, pg_relation_filenode(oid)::int8 AS filenode FROM pg_class
         WHERE relfilenode = 0 AND pg_relation_filenode(oid) IS NOT NULL",
        &[],
    )?;
    Ok(mappings.into_iter().map(|mapping| (mapping.oid, mapping.filenode)).collect())
}
