//! A TCP proxy on loopback that can stop forwarding.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio_util::task::AbortOnDropHandle;

pub(crate) struct Proxy {
    pub(crate) port: u16,
    is_silent: Arc<AtomicBool>,
    _task: AbortOnDropHandle<()>,
}

impl Proxy {
    pub(crate) async fn start(target_port: u16) -> Self {
        let (listener, is_silent) =
            (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(AtomicBool::new(false)));
        let (port, flag) = (listener.local_addr().unwrap().port(), is_silent.clone());
        let task = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(forward_connection(client, target_port, flag.clone()));
            }
        });
        Self { port, is_silent, _task: AbortOnDropHandle::new(task) }
    }

    /// While it is silent, connections stay open and carry nothing. Afterwards they are closed.
    pub(crate) fn set_silent(&self, is_silent: bool) {
        self.is_silent.store(is_silent, Ordering::SeqCst);
    }
}

async fn forward_connection(
    mut client: TcpStream,
    target_port: u16,
    is_silent: Arc<AtomicBool>,
) -> std::io::Result<()> {
    let wait_until_silent_is = async |expected| {
        while is_silent.load(Ordering::SeqCst) != expected {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    let mut server = TcpStream::connect(("127.0.0.1", target_port)).await?;
    tokio::select! {
        biased;
        () = wait_until_silent_is(true) => wait_until_silent_is(false).await,
        _ = tokio::io::copy_bidirectional(&mut client, &mut server) => {}
    }
    Ok(())
}
