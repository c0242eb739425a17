//! A connection for benchmark clients. It writes to the socket directly, and discards all rows.
//!
//! The client library's queue and task cost a tenth of the throughput of short queries. The library
//! still logs in, and its codec still writes and parses the messages.

use std::{
    fmt::{Display, Write},
    io,
};

use bytes::BytesMut;
use postgres::{error::SqlState, fallible_iterator::FallibleIterator};
use postgres_protocol::{
    IsNull,
    message::{
        backend::{ErrorResponseBody, Message},
        frontend,
    },
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{ServerError, transport::Transport};

const READ_LEN: usize = 8192;

/// A session that has logged in.
pub struct WireSession {
    stream: Box<dyn Transport>,
    outgoing: BytesMut,
    incoming: BytesMut,
    statement_count: u32,
}

/// A statement that the server has prepared, for the session that prepared it.
#[derive(Clone)]
pub struct PreparedStatement {
    name: String,
    pub parameter_count: usize,
}

impl WireSession {
    /// `stream` must be logged in, and ready for its first statement.
    pub(super) fn new(stream: Box<dyn Transport>) -> Self {
        Self { stream, outgoing: BytesMut::new(), incoming: BytesMut::new(), statement_count: 0 }
    }

    /// Runs any number of statements as a simple query. `COPY FROM STDIN` fails.
    pub async fn run(&mut self, sql: &str) -> Result<(), ServerError> {
        frontend::query(sql, &mut self.outgoing)?;
        self.exchange().await.map(drop)
    }

    /// Prepares one statement. The server infers the types of its parameters.
    pub async fn prepare(&mut self, sql: &str) -> Result<PreparedStatement, ServerError> {
        self.statement_count += 1;
        let name = format!("s{}", self.statement_count);
        frontend::parse(&name, sql, [], &mut self.outgoing)?;
        frontend::describe(b'S', &name, &mut self.outgoing)?;
        frontend::sync(&mut self.outgoing);
        Ok(PreparedStatement { name, parameter_count: self.exchange().await? })
    }

    /// Runs a prepared statement. Parameters are sent as text, so that they fit any type.
    pub async fn execute(
        &mut self,
        statement: &PreparedStatement,
        parameters: impl Iterator<Item = impl Display>,
    ) -> Result<(), ServerError> {
        let as_text = |value, out: &mut BytesMut| Ok(write!(out, "{value}").map(|()| IsNull::No)?);
        frontend::bind("", &statement.name, [], parameters, as_text, [], &mut self.outgoing)
            .map_err(|_| {
                ServerError::settings("a statement has too many variables", "Split it in two.")
            })?;
        frontend::execute("", 0, &mut self.outgoing)?;
        frontend::sync(&mut self.outgoing);
        self.exchange().await.map(drop)
    }

    /// Sends the buffered messages, and reads up to ReadyForQuery. Returns the number of parameters
    /// if a statement was described, and otherwise 0.
    async fn exchange(&mut self) -> Result<usize, ServerError> {
        let mut outcome = Ok(0);
        loop {
            match Message::parse(&mut self.incoming)? {
                None => self.transfer().await?,
                Some(Message::ReadyForQuery(_)) => return outcome,
                Some(Message::ErrorResponse(body)) => outcome = Err(refusal_in(&body)?),
                Some(Message::ParameterDescription(body)) => {
                    outcome = Ok(body.parameters().count()?);
                }
                Some(Message::CopyInResponse(_)) => {
                    frontend::copy_fail("a script has no data to send", &mut self.outgoing)?;
                    frontend::sync(&mut self.outgoing);
                }
                Some(_) => {}
            }
        }
    }

    async fn transfer(&mut self) -> io::Result<()> {
        self.stream.write_all_buf(&mut self.outgoing).await?;
        self.stream.flush().await?;
        self.incoming.reserve(READ_LEN);
        match self.stream.read_buf(&mut self.incoming).await? {
            0 => Err(io::Error::other("connection closed")),
            _ => Ok(()),
        }
    }
}

/// Parses an ErrorResponse. Returns `Ok` if the session goes on, and `Err` if the error ends it.
fn refusal_in(body: &ErrorResponseBody) -> Result<ServerError, ServerError> {
    let field = |tag: u8| {
        let found = body.fields().find(|field| Ok(field.type_() == tag))?;
        let text =
            found.map(|field| String::from_utf8_lossy(field.value_bytes()).replace('\n', " "));
        io::Result::Ok(text.unwrap_or_default())
    };
    match ServerError::reported(&field(b'V')?, SqlState::from_code(&field(b'C')?), field(b'M')?) {
        refusal @ ServerError::Refused { .. } => Ok(refusal),
        loss => Err(loss),
    }
}
