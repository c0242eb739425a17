//! Lending the client library a socket to log in over, and getting it back with any TLS around it.

use std::{
    error, io,
    pin::Pin,
    sync::mpsc::{self, Sender},
    task::{Context, Poll},
};

use postgres_openssl::TlsConnector;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_postgres::{
    Config, NoTls,
    tls::{ChannelBinding, TlsConnect, TlsStream},
};

pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {}

impl<S: AsyncRead + AsyncWrite + Unpin + Send + 'static> Stream for S {}

/// Gives the stream of a session that is ready for its first statement.
pub async fn log_in(
    config: &Config,
    socket: Box<dyn Stream>,
    tls: Option<TlsConnector>,
) -> Result<Box<dyn Stream>, postgres::Error> {
    let (owner, returned) = mpsc::channel();
    let socket = Lent { stream: Some(socket), owner: owner.clone() };
    // A connection that is dropped without ever being polled says no goodbye.
    match tls {
        Some(tls) => drop(config.connect_raw(socket, LendingTls { tls, owner }).await?),
        None => drop(config.connect_raw(socket, NoTls).await?),
    }
    Ok(returned.try_recv().expect("the outermost stream has come back"))
}

/// A stream that goes back to its owner when it is dropped.
struct Lent<S: Stream> {
    stream: Option<S>,
    owner: Sender<Box<dyn Stream>>,
}

impl<S: Stream> Lent<S> {
    fn stream(&mut self) -> Pin<&mut S> {
        Pin::new(self.stream.as_mut().expect("it is here until the drop"))
    }
}

impl<S: Stream> Drop for Lent<S> {
    fn drop(&mut self) {
        if let Some(stream) = self.stream.take() {
            self.owner.send(Box::new(stream)).ok();
        }
    }
}

impl<S: Stream> AsyncRead for Lent<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        self.stream().poll_read(cx, buffer)
    }
}

impl<S: Stream> AsyncWrite for Lent<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.stream().poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.stream().poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.stream().poll_shutdown(cx)
    }
}

impl<S: Stream + TlsStream> TlsStream for Lent<S> {
    fn channel_binding(&self) -> ChannelBinding {
        self.stream.as_ref().map_or_else(ChannelBinding::none, S::channel_binding)
    }
}

struct LendingTls {
    tls: TlsConnector,
    owner: Sender<Box<dyn Stream>>,
}

impl<S: Stream> TlsConnect<S> for LendingTls {
    type Stream = Lent<postgres_openssl::TlsStream<S>>;
    type Error = Box<dyn error::Error + Send + Sync>;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Stream, Self::Error>>>>;

    fn connect(self, socket: S) -> Self::Future {
        let Self { tls, owner } = self;
        Box::pin(async move { Ok(Lent { stream: Some(tls.connect(socket).await?), owner }) })
    }
}
