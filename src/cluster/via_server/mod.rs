//! A cluster that is read through its running server.

mod control;
mod filenode_map;
mod state;

use std::sync::Arc;

pub use filenode_map::filenode_map;

use crate::{
    base::types::{Quoted, named},
    datadir::JobError,
    server::{Readers, ServerError},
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
        let mut obstacles = Vec::new();
        for way in ways {
            let outcome = match way {
                Via::Files => check_file_functions(readers)?.map(|()| None),
                Via::Pageinspect => find_get_raw_page(readers)?.map(Some),
            };
            match outcome {
                Ok(get_raw_page) => {
                    return Ok(Self {
                        readers: readers.clone(),
                        get_raw_page,
                        throttle: throttle.clone(),
                    });
                }
                Err(obstacle) => obstacles.push(obstacle),
            }
        }
        let (causes, remedies): (Vec<_>, Vec<_>) =
            obstacles.into_iter().map(|Obstacle { cause, remedy }| (cause, remedy)).unzip();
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
struct Obstacle {
    cause: String,
    remedy: String,
}

fn check_file_functions(readers: &Readers) -> Result<Result<(), Obstacle>, ServerError> {
    let row = readers.row(
        "SELECT current_user::text,
             array(SELECT f FROM unnest($1) f WHERE NOT has_function_privilege(f, 'EXECUTE'))",
        &[(&&Files::FUNCTIONS[..], postgres::types::Type::TEXT_ARRAY)],
    )?;
    let (role, denied): (&str, Vec<&str>) = (row.get(0), row.get(1));
    let names: Vec<_> = denied.iter().flat_map(|function| function.split('(').next()).collect();
    let (role, database) = (Quoted(role), Quoted(readers.login.dbname()));
    let grants = denied
        .iter()
        .map(|function| format!("\n  GRANT EXECUTE ON FUNCTION {function} TO {role};"));
    Ok(match denied.is_empty() {
        true => Ok(()),
        false => Err(Obstacle {
            cause: format!("role {role} lacks EXECUTE on {}", names.join(", ")),
            remedy: format!(
                "Log in as a superuser, or have one run the statements below in {database}.\n\
                 They let {role} read every file of the cluster: every table, and the password hashes.{}",
                grants.collect::<String>()
            ),
        }),
    })
}

/// The call in SQL. Its block number is an `int8` only from pageinspect 1.9 on.
fn find_get_raw_page(readers: &Readers) -> Result<Result<String, Obstacle>, ServerError> {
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
        let cause = format!("pageinspect is not installed in {database}");
        return Ok(Err(Obstacle { cause, remedy: remedy.into() }));
    };
    // Only trying tells, since hosted services have rules of their own.
    let probe = format!("SELECT {call} FROM (SELECT 'pg_am', 'main', 0) r (name, fork, block)");
    match readers.query(&probe, &[]) {
        Ok(_) => Ok(Ok(call)),
        Err(error @ ServerError::Refused { .. }) => {
            let remedy = "pageinspect serves only superusers, or on a hosted service their equals.";
            let cause = format!("pageinspect says: {}", error.cause());
            Ok(Err(Obstacle { cause, remedy: remedy.into() }))
        }
        Err(error) => Err(error),
    }
}
