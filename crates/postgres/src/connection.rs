//! Opens connections to the writable server, and pools those that run single statements.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use deadpool::managed::{self, Metrics, Object, PoolError, RecycleError, RecycleResult};
use deadpool_postgres::ClientWrapper;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_postgres::types::ToSql;
use tokio_postgres::{AsyncMessage, Client, Config, NoTls, Notification, Row};

use crate::address::Address;
use crate::failure::{Failure, run_with_timeout};

/// For each host, with the handshake.
const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Longer than the server's `statement_timeout`, so that a statement which is given up here cannot commit later.
pub(crate) const STATEMENT_TIMEOUT: Duration = Duration::from_secs(30);
/// Commits are durable, and a client that freezes in a transaction loses its row locks within five seconds.
const SESSION_SETTINGS: &str =
    "SET synchronous_commit = on; SET default_transaction_isolation = 'read committed';
    SET statement_timeout = '25s'; SET idle_in_transaction_session_timeout = '5s'";

/// Dropping it closes it, even if a statement is unanswered.
pub(crate) struct Connection {
    pub(crate) client: ClientWrapper,
    /// Ends when the connection does.
    pub(crate) notifications: mpsc::UnboundedReceiver<Notification>,
}

/// Skips standbys, and hosts that do not complete the handshake.
pub(crate) async fn connect(address: &Address) -> Result<Connection, Failure> {
    let (first_index, host_count) = (address.preferred_index.load(Ordering::Relaxed), address.configs.len());
    let mut last_failure = Failure::Timeout(Duration::ZERO);
    for index in (first_index..first_index + host_count).map(|index| index % host_count) {
        let config = &address.configs[index];
        let timeout = config.get_connect_timeout().copied().unwrap_or(DEFAULT_CONNECT_TIMEOUT);
        match run_with_timeout(timeout, connect_to_host(address, config)).await {
            Ok(connection) => {
                address.preferred_index.store(index, Ordering::Relaxed);
                return Ok(connection);
            }
            Err(failure) => last_failure = failure,
        }
    }
    Err(last_failure)
}

async fn connect_to_host(address: &Address, config: &Config) -> Result<Connection, tokio_postgres::Error> {
    let (sender, notifications) = mpsc::unbounded_channel();
    let (client, task) = match &address.tls {
        Some(tls) => spawn_driver(config.connect(tls.clone()).await?, sender),
        None => spawn_driver(config.connect(NoTls).await?, sender),
    };
    let client = ClientWrapper::new(client, task);
    client.batch_execute(SESSION_SETTINGS).await?;
    Ok(Connection { client, notifications })
}

fn spawn_driver<S, T>(
    (client, mut driver): (Client, tokio_postgres::Connection<S, T>),
    sender: mpsc::UnboundedSender<Notification>,
) -> (Client, JoinHandle<()>)
where
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    T: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    let task = tokio::spawn(async move {
        while let Some(Ok(message)) = std::future::poll_fn(|cx| driver.poll_message(cx)).await {
            if let AsyncMessage::Notification(notification) = message {
                // The connection may be closing.
                let _ = sender.send(notification);
            }
        }
    });
    (client, task)
}

pub(crate) type Pool = managed::Pool<Manager>;

pub(crate) struct Manager(pub(crate) Arc<Address>);

impl managed::Manager for Manager {
    type Type = Connection;
    type Error = Failure;

    async fn create(&self) -> Result<Connection, Failure> {
        connect(&self.0).await
    }

    async fn recycle(&self, connection: &mut Connection, _: &Metrics) -> RecycleResult<Failure> {
        if connection.client.is_closed() { Err(RecycleError::message("it is closed")) } else { Ok(()) }
    }
}

pub(crate) async fn query_once(
    pool: &Pool,
    sql: &str,
    values: &[&(dyn ToSql + Sync)],
) -> Result<Vec<Row>, Failure> {
    let connection = pool.get().await.map_err(|error| match error {
        PoolError::Backend(failure) => failure,
        // The pool is never closed, and has no timeouts or hooks.
        _ => Failure::Timeout(Duration::ZERO),
    })?;
    let client = &connection.client;
    let result = run_with_timeout(STATEMENT_TIMEOUT, async {
        client.query(&client.prepare_cached(sql).await?, values).await
    })
    .await;
    if result.is_err() {
        // It may be silent, or its server may have become a standby.
        drop(Object::take(connection));
    }
    result
}
