//! The database that a run works in. It is the only thing on a server that pgstrata changes.

use std::{
    thread,
    time::{Duration, Instant},
};

use postgres::{Client, error::SqlState};

use super::{LiveError, LiveEvent, Result};
use crate::{base::types::sql, server, server::Login};

/// How long to retry dropping a database that is in use. zheap's undo workers stay connected for
/// ten seconds after their last job.
const IN_USE_TIMEOUT: Duration = Duration::from_secs(90);

/// How long to wait for a server that is restarting after a crash.
const RESTART_TIMEOUT: Duration = Duration::from_secs(5);

const RETRY: Duration = Duration::from_millis(200);

/// The temporary database of a run, which has a random name.
pub struct RunDatabase {
    /// The login to the database that the user named.
    outside: Login,
    pub name: String,
}

impl RunDatabase {
    /// Chooses the name. The database is not created yet.
    pub fn new(outside: Login) -> Self {
        Self { outside, name: format!("pgstrata_{:08x}", rand::random::<u32>()) }
    }

    /// The login to the temporary database.
    pub fn login(&self) -> Login {
        self.outside.to_database(&self.name)
    }

    /// Creates the database from template0. `client` must be connected to another database.
    pub fn create(&self, client: &mut Client) -> Result<()> {
        let create = format!("CREATE DATABASE {} TEMPLATE template0", sql::identifier(&self.name));
        client.batch_execute(&create).map_err(|error| match server::ServerError::from(error) {
            error if error.code().is_some() => LiveError::unsuitable(
                format!("database {} cannot be created: {}", self.name, error.cause()),
                "Log in to a primary as a role with CREATEDB, or leave out --server to use a throwaway cluster.",
            ),
            error => error.into(),
        })
    }

    /// Terminates this role's sessions in the database, which rolls back their transactions.
    pub fn end_sessions(&self, client: &mut Client) -> Result<(), postgres::Error> {
        client.batch_execute(&format!(
            "SELECT pg_catalog.pg_terminate_backend(pid) FROM pg_catalog.pg_stat_activity
             WHERE datname = {} AND usename = session_user AND backend_type = 'client backend'",
            sql::literal(&self.name)
        ))
    }

    /// The SQL that drops the database. It is also shown to the user if the cleanup fails.
    pub fn drop_statement(&self) -> String {
        format!("DROP DATABASE IF EXISTS {}", self.name)
    }

    /// Drops the database, and retries while it is in use. It reconnects if `client` no longer
    /// works.
    pub fn remove(
        &self,
        client: Client,
        emit: &dyn Fn(LiveEvent),
    ) -> Result<(), server::ServerError> {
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
                Some(&SqlState::OBJECT_IN_USE) if start.elapsed() < IN_USE_TIMEOUT => {
                    emit(LiveEvent::Stage(format!(
                        "Waiting for the server's workers to leave {}",
                        self.name
                    )));
                }
                None if start.elapsed() < RESTART_TIMEOUT => client = self.outside.connect(),
                _ => return Err(error),
            }
            thread::sleep(RETRY);
        }
    }
}
