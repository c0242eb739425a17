//! The database that a run works in. It is the only thing on a server that pgstrata changes.

use std::{
    thread,
    time::{Duration, Instant},
};

use postgres::{Client, error::SqlState};

use super::{Event, LiveError, Result};
use crate::{base::types::sql, server, server::Login};

/// zheap's undo workers stay in a database for ten seconds after their last job.
const BUSY_PATIENCE: Duration = Duration::from_secs(90);

/// For a server that restarts after a crash.
const DOWN_PATIENCE: Duration = Duration::from_secs(5);

const RETRY: Duration = Duration::from_millis(200);

pub struct Workspace {
    /// To the database that the user named.
    outside: Login,
    pub name: String,
}

impl Workspace {
    /// Nothing is made yet.
    pub fn new(outside: Login) -> Self {
        Self { outside, name: format!("pgstrata_{:08x}", rand::random::<u32>()) }
    }

    pub fn login(&self) -> Login {
        self.outside.to_database(&self.name)
    }

    pub fn create(&self, client: &mut Client) -> Result<()> {
        let create = format!("CREATE DATABASE {} TEMPLATE template0", sql::identifier(&self.name));
        client.batch_execute(&create).map_err(|error| match server::ServerError::from(error) {
            error if error.code().is_some() => LiveError::unsuitable(
                format!("database {} cannot be made: {}", self.name, error.cause()),
                "Log in to a primary as a role with CREATEDB, or leave out --server to use a throwaway cluster.",
            ),
            error => error.into(),
        })
    }

    /// Those of this role, which also rolls back whatever they were doing.
    pub fn end_sessions(&self, client: &mut Client) -> Result<(), postgres::Error> {
        client.batch_execute(&format!(
            "SELECT pg_catalog.pg_terminate_backend(pid) FROM pg_catalog.pg_stat_activity
             WHERE datname = {} AND usename = session_user AND backend_type = 'client backend'",
            sql::literal(&self.name)
        ))
    }

    pub fn drop_statement(&self) -> String {
        format!("DROP DATABASE IF EXISTS {}", self.name)
    }

    /// `client` is used if it still works.
    pub fn remove(&self, client: Client, tell: &dyn Fn(Event)) -> Result<(), server::ServerError> {
        let (start, mut client) = (Instant::now(), Ok(client));
        loop {
            let outcome = client
                .as_mut()
                .map_err(|error: &mut server::ServerError| error.clone())
                .and_then(|client| {
                    self.end_sessions(client)?;
                    Ok(client.batch_execute(&self.drop_statement())?)
                });
            let Err(error) = outcome else { return Ok(()) };
            match error.code() {
                Some(&SqlState::OBJECT_IN_USE) if start.elapsed() < BUSY_PATIENCE => {
                    tell(Event::Stage(format!(
                        "Waiting for the server's workers to leave {}",
                        self.name
                    )));
                }
                None if start.elapsed() < DOWN_PATIENCE => client = self.outside.connect(),
                _ => return Err(error),
            }
            thread::sleep(RETRY);
        }
    }
}
