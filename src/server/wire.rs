//! Statements whose rows nobody reads, sent with no queue or task between the caller and the socket.
//!
//! The client library's own way cost a tenth of the throughput of short queries. It still logs in,
//! and its codec still writes and reads the messages.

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
pub struct Wire {
    stream: Box<dyn Transport>,
    outgoing: BytesMut,
    incoming: BytesMut,
    statement_count: u32,
}

#[derive(Clone)]
pub struct Statement {
    name: String,
    pub parameter_count: usize,
}

impl Wire {
    pub(super) fn new(stream: Box<dyn Transport>) -> Self {
        Self { stream, outgoing: BytesMut::new(), incoming: BytesMut::new(), statement_count: 0 }
    }

    /// Any number of statements, none of them `COPY FROM STDIN`.
    pub async fn run(&mut self, sql: &str) -> Result<(), ServerError> {
        frontend::query(sql, &mut self.outgoing)?;
        self.exchange().await.map(drop)
    }

    pub async fn prepare(&mut self, sql: &str) -> Result<Statement, ServerError> {
        self.statement_count += 1;
        let name = format!("s{}", self.statement_count);
        frontend::parse(&name, sql, [], &mut self.outgoing)?;
        frontend::describe(b'S', &name, &mut self.outgoing)?;
        frontend::sync(&mut self.outgoing);
        Ok(Statement { name, parameter_count: self.exchange().await? })
    }

    /// Parameters go as text, so that each can be of whatever type the server infers.
    pub async fn execute(
        &mut self,
        statement: &Statement,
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

    /// Sends what is waiting, and reads until the server is ready for more. Gives the number of
    /// parameters, if a statement was described.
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

/// Fails with any error that ends the session.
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
