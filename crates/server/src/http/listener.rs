//! A server on a port of its own.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use axum::serve::ListenerExt;
use tokio::net::{TcpListener, TcpSocket};
use tokio_util::sync::CancellationToken;

use crate::{Server, Service};

/// The usual 128 would turn a burst of clients away.
const BACKLOG: u32 = 4096;
/// How long clients get to read their last reply.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

/// A server that has its port.
#[derive(Debug)]
pub struct Listening {
    service: Service,
    listener: TcpListener,
    address: SocketAddr,
}

impl Server {
    /// Takes the port, and [starts](Self::start). An address other than loopback needs a chat token.
    pub async fn listen(mut self, address: SocketAddr) -> io::Result<Listening> {
        if !address.ip().is_loopback() && self.chat_token.is_none() {
            return Err(io::Error::other(format!(
                "anyone who can reach {} could run the teams; set CONSORT_TOKEN",
                address.ip()
            )));
        }
        self.hosts.any_address = !address.ip().is_loopback();
        let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
        socket.set_reuseaddr(cfg!(unix))?;
        let listener = socket.bind(address).and_then(|()| socket.listen(BACKLOG));
        let listener = listener
            .map_err(|error| io::Error::new(error.kind(), format!("cannot listen on {address}: {error}")))?;
        Ok(Listening { address: listener.local_addr()?, listener, service: self.start().await? })
    }
}

impl Listening {
    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// What it serves.
    pub fn service(&self) -> &Service {
        &self.service
    }

    /// Serves until `stop`, and then [shuts down](Service::shut_down).
    pub async fn serve_until(self, stop: impl Future<Output = ()>, grace: Duration) -> io::Result<()> {
        let (listener, closing) =
            (self.listener.tap_io(|stream| _ = stream.set_nodelay(true)), CancellationToken::new());
        let serving = axum::serve(listener, self.service.router())
            .with_graceful_shutdown(closing.clone().cancelled_owned());
        let serving = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(serving.into_future()));
        stop.await;
        closing.cancel();
        self.service.shut_down(grace).await;
        tokio::time::timeout(DRAIN_TIMEOUT, serving).await.map_or(Ok(()), |served| served?)
    }
}
