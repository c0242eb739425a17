//! A few connections that threads share, on which every statement is in a read-only transaction.

use std::sync::{Mutex, MutexGuard, OnceLock};

use postgres::{
    Client, Row,
    types::{ToSql, Type},
};
use serde::de::DeserializeOwned;

use super::{Login, ServerError};

/// Nothing outlives the transaction, so a pooler may hand the session to another client. No
/// function of a user's can stand in for the server's, and no statement queues for long behind DDL.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY; \
                     SET LOCAL search_path = pg_catalog, pg_temp; SET LOCAL lock_timeout = '1s'; \
                     SET LOCAL max_parallel_workers_per_gather = 0; SET LOCAL jit = off";

pub type Parameter<'a> = (&'a (dyn ToSql + Sync), Type);

pub struct Readers {
    pub login: Login,
    /// Each is opened when the ones before it are busy.
    slots: Vec<Mutex<Option<Client>>>,
    loss: OnceLock<ServerError>,
}

impl Readers {
    pub fn new(login: Login, first: Client, most: usize) -> Self {
        let clients = [Some(first)].into_iter().chain(std::iter::repeat_with(|| None));
        Self { login, slots: clients.take(most).map(Mutex::new).collect(), loss: OnceLock::new() }
    }

    pub fn open(login: Login, most: usize) -> Result<Self, ServerError> {
        login.connect().map(|first| Self::new(login, first, most))
    }

    /// Why the server can no longer be asked anything.
    pub fn loss(&self) -> Option<&ServerError> {
        self.loss.get()
    }

    /// The parameters' types are given, which saves a round trip.
    pub fn query(&self, sql: &str, parameters: &[Parameter]) -> Result<Vec<Row>, ServerError> {
        self.loss().cloned().map_or(Ok(()), Err)?;
        let mut slot = self.slot();
        let outcome = match slot.as_mut().map(|client| read_only(client, sql, parameters)) {
            // Servers and firewalls end sessions that have been idle.
            None | Some(Err(ServerError::Lost { .. })) => self
                .login
                .connect()
                .map_err(|error| ServerError::Lost { cause: error.cause().into() })
                .and_then(|client| read_only(slot.insert(client), sql, parameters)),
            Some(outcome) => outcome,
        };
        if let Err(error @ ServerError::Lost { .. }) = &outcome {
            self.loss.get_or_init(|| error.clone());
        }
        outcome
    }

    /// Of a statement that gives one row.
    pub fn row(&self, sql: &str, parameters: &[Parameter]) -> Result<Row, ServerError> {
        self.query(sql, parameters)?
            .pop()
            .ok_or_else(|| ServerError::Unexpected { cause: "no row".into() })
    }

    /// Each row as a struct with its columns' names. An OID or an xid must be cast to a number.
    pub fn records<T: DeserializeOwned>(
        &self,
        sql: &str,
        parameters: &[Parameter],
    ) -> Result<Vec<T>, ServerError> {
        self.query(&as_json(sql), parameters)?.iter().map(from_json).collect()
    }

    pub fn record<T: DeserializeOwned>(
        &self,
        sql: &str,
        parameters: &[Parameter],
    ) -> Result<T, ServerError> {
        from_json(&self.row(&as_json(sql), parameters)?)
    }

    /// Where the server has no room for one more connection, threads take turns on the first.
    fn slot(&self) -> MutexGuard<'_, Option<Client>> {
        let free = self.slots.iter().find_map(|slot| slot.try_lock().ok());
        let connected = free.and_then(|mut slot| {
            if slot.is_none() {
                *slot = Some(self.login.connect().ok()?);
            }
            Some(slot)
        });
        connected.unwrap_or_else(|| self.slots[0].lock().expect("no holder panics"))
    }
}

fn as_json(sql: &str) -> String {
    format!("SELECT to_json(answer)::text FROM ({sql}) answer")
}

fn from_json<T: DeserializeOwned>(row: &Row) -> Result<T, ServerError> {
    serde_json::from_str(row.get(0))
        .map_err(|cause| ServerError::Unexpected { cause: cause.to_string() })
}

fn read_only(
    client: &mut Client,
    sql: &str,
    parameters: &[Parameter],
) -> Result<Vec<Row>, ServerError> {
    let rows = client.batch_execute(BEGIN).and_then(|()| client.query_typed(sql, parameters));
    // Not ROLLBACK, whose count is often monitored.
    let ended = client.batch_execute("COMMIT");
    Ok(rows.and_then(|rows| ended.map(|()| rows))?)
}
