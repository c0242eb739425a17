//! A cluster that is read through its running server.

mod control;
mod filenode_map;
mod holders;
mod open;

use std::sync::Arc;

pub use filenode_map::filenode_map;
pub use holders::holders_now;

use super::{Cluster, Engine, Input, Relation, StoredFile};
use crate::{
    base::types::{Quoted, named},
    datadir::JobError,
    server,
    server::Readers,
    source::{Files, Throttle},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Via {
    /// pg_read_binary_file: every database, WAL and undo, as of the last checkpoint.
    Files,
    /// get_raw_page: the pages of one database, as they are now.
    Pageinspect,
}

named!(Via { Files => "files", Pageinspect => "pageinspect" });

/// A server, and a way to its pages that this role may take.
pub struct Served {
    pub readers: Arc<Readers>,
    /// `None` where the files are read.
    get_raw_page: Option<String>,
    throttle: Throttle,
}

impl Served {
    /// Takes the first of `ways` that is open. The error names what each lacks.
    pub fn open(
        readers: &Arc<Readers>,
        ways: &[Via],
        throttle: &Throttle,
    ) -> Result<Self, JobError> {
        let mut lacks = Vec::new();
        for way in ways {
            let outcome = match way {
                Via::Files => may_read_files(readers)?.map(|()| None),
                Via::Pageinspect => get_raw_page(readers)?.map(Some),
            };
            match outcome {
                Ok(get_raw_page) => {
                    return Ok(Self {
                        readers: readers.clone(),
                        get_raw_page,
                        throttle: throttle.clone(),
                    });
                }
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
