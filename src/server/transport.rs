//! Logging in over a socket that the caller keeps, so that it can send its own messages afterwards.
//!
//! tokio-postgres never gives back a stream that it owns, and its OpenSSL connector cannot encrypt a
//! borrowed one. So TLS is set up here first, and the library then borrows the stream to authenticate.

use std::{
    convert::Infallible,
    future::{self, Ready},
    io,
};

use bytes::BytesMut;
use postgres_openssl::TlsConnector;
use postgres_protocol::message::frontend;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpStream, UnixStream},
};
use tokio_postgres::{
    Config,
    config::{SslMode, SslNegotiation},
    tls::{ChannelBinding, TlsConnect, TlsStream},
};

/// A byte stream to a server: a socket, with or without TLS around it.
pub trait Transport: AsyncRead + AsyncWrite + Unpin + Send + 'static {
    /// What SCRAM-SHA-256-PLUS binds the login to. A stream without TLS has nothing.
    fn tls_binding(&self) -> ChannelBinding {
        ChannelBinding::none()
    }
}

impl Transport for TcpStream {}

impl Transport for UnixStream {}

impl Transport for postgres_openssl::TlsStream<Box<dyn Transport>> {
    fn tls_binding(&self) -> ChannelBinding {
        self.channel_binding()
    }
}

/// The step at which [`log_in`] failed.
pub enum HandshakeError {
    /// The socket failed while the server was asked for TLS.
    Io(io::Error),
    /// The server does not offer TLS, or the TLS handshake failed.
    Tls(String),
    /// The startup message or the authentication failed.
    Startup(postgres::Error),
}

/// Sets up TLS as `config` asks, and logs in. The stream is then ready for its first statement.
pub async fn log_in(
    config: &Config,
    socket: Box<dyn Transport>,
    tls: Option<TlsConnector>,
) -> Result<Box<dyn Transport>, HandshakeError> {
    let (mut stream, is_encrypted) = negotiate_tls(config, socket, tls).await?;
    // In both cases the library sends no SSLRequest. With `Direct`, it takes the stream from
    // `AlreadyEncrypted`, and asks that stream for the channel binding.
    let mut config = config.clone();
    match is_encrypted {
        true => config.ssl_mode(SslMode::Require).ssl_negotiation(SslNegotiation::Direct),
        false => config.ssl_mode(SslMode::Disable),
    };
    // The library's connection is dropped without being polled, so it sends no Terminate message.
    let connection = config.connect_raw(&mut *stream, AlreadyEncrypted).await;
    connection.map(drop).map_err(HandshakeError::Startup)?;
    Ok(stream)
}

/// Returns the stream to log in over, and whether it is encrypted.
async fn negotiate_tls(
    config: &Config,
    mut socket: Box<dyn Transport>,
    tls: Option<TlsConnector>,
) -> Result<(Box<dyn Transport>, bool), HandshakeError> {
    let mode = config.get_ssl_mode();
    let is_direct = config.get_ssl_negotiation() == SslNegotiation::Direct;
    if let Some(tls) = tls.filter(|_| mode != SslMode::Disable)
        && (is_direct || request_tls(&mut *socket).await.map_err(HandshakeError::Io)?)
    {
        return match tls.connect(socket).await {
            Ok(stream) => Ok((Box::new(stream), true)),
            Err(error) => Err(HandshakeError::Tls(error.to_string())),
        };
    }
    match mode {
        SslMode::Disable | SslMode::Prefer => Ok((socket, false)),
        _ => Err(HandshakeError::Tls("server does not support TLS".into())),
    }
}

/// Sends an SSLRequest, and returns whether the server agrees to TLS.
///
/// It reads exactly one byte, so that no unencrypted byte after it can pass for part of the session.
async fn request_tls(socket: &mut dyn Transport) -> io::Result<bool> {
    let (mut request, mut answer) = (BytesMut::new(), [0]);
    frontend::ssl_request(&mut request);
    socket.write_all(&request).await?;
    socket.read_exact(&mut answer).await?;
    Ok(answer == *b"S")
}

/// A TLS connector that returns its stream unchanged, because the handshake is already done.
struct AlreadyEncrypted;

impl<'a> TlsConnect<&'a mut dyn Transport> for AlreadyEncrypted {
    type Stream = &'a mut dyn Transport;
    type Error = Infallible;
    type Future = Ready<Result<Self::Stream, Infallible>>;

    fn connect(self, stream: Self::Stream) -> Self::Future {
        future::ready(Ok(stream))
    }
}

impl TlsStream for &mut dyn Transport {
    fn channel_binding(&self) -> ChannelBinding {
        self.tls_binding()
    }
}
