//! The connection that renews this process's leases, ends those of dead owners, and receives notifications.

use std::sync::Arc;
use std::time::Duration;

use consort_core::store::{DEFAULT_LEASE_TIMEOUT, Notifications, StoreError};
use tokio::sync::{broadcast, watch};
use tokio::time::Instant;
use tokio_postgres::{Client, Error};

use crate::address::Address;
use crate::connection::{Connection, STATEMENT_TIMEOUT, connect};
use crate::failure::{Failure, run_with_timeout};
use crate::notifications::Reassembler;

const MAX_INTERVAL: Duration = Duration::from_secs(1);
const RECONNECT_INTERVAL: Duration = Duration::from_millis(200);
/// Short, so that a silent connection is replaced well before the leases expire.
const RENEWAL_TIMEOUT: Duration = Duration::from_secs(3);
/// After an outage, how long other owners get to reconnect before their expired leases are ended.
const RECONNECT_GRACE: Duration = Duration::from_secs(6);
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

/// Returns the other owners on this machine. A locked row is skipped, so that two renewals cannot deadlock.
const RENEW: &str = "WITH renewed AS (
        INSERT INTO consort_owners VALUES ($1, clock_timestamp() + make_interval(secs => $2), $3, $4) ON CONFLICT (owner) DO UPDATE SET expires = excluded.expires
    ), expired AS (
        DELETE FROM consort_owners WHERE owner IN (
            SELECT owner FROM consort_owners WHERE $5 AND owner <> $1 AND expires < clock_timestamp()
            AND pg_postmaster_start_time() < clock_timestamp() - make_interval(secs => $6) FOR UPDATE SKIP LOCKED)
    ) SELECT owner, process_id FROM consort_owners WHERE machine = $3 AND owner <> $1";

/// The heartbeat ends when this is dropped.
pub(crate) struct Heartbeat {
    settings: watch::Sender<Settings>,
    is_listening: watch::Receiver<bool>,
    notifications: broadcast::Sender<Arc<str>>,
}

#[derive(Clone, Copy)]
struct Settings {
    lease_timeout: Duration,
    has_subscriber: bool,
}

struct HeartbeatTask {
    address: Arc<Address>,
    owner: i32,
    machine: Option<String>,
    channel: String,
    settings: watch::Receiver<Settings>,
    is_listening: watch::Sender<bool>,
    notifications: broadcast::Sender<Arc<str>>,
    last_reconnect: Option<Instant>,
}

impl Heartbeat {
    /// Returns once `owner` is registered.
    pub(crate) async fn start(
        address: Arc<Address>,
        owner: i32,
        channel: &str,
        connection: Connection,
    ) -> Result<Self, StoreError> {
        let settings =
            watch::Sender::new(Settings { lease_timeout: DEFAULT_LEASE_TIMEOUT, has_subscriber: false });
        let (is_listening, notifications) = (watch::Sender::new(false), broadcast::Sender::new(1024));
        let heartbeat =
            Self { is_listening: is_listening.subscribe(), notifications: notifications.clone(), settings };
        let (machine, channel, settings) =
            (read_machine_id(), channel.to_owned(), heartbeat.settings.subscribe());
        let task = HeartbeatTask {
            address,
            owner,
            machine,
            channel,
            settings,
            is_listening,
            notifications,
            last_reconnect: None,
        };
        run_with_timeout(STATEMENT_TIMEOUT, task.renew_leases(&connection))
            .await
            .map_err(|failure| task.address.convert_failure(failure))?;
        tokio::spawn(task.run(connection));
        Ok(heartbeat)
    }

    pub(crate) fn set_lease_timeout(&self, lease_timeout: Duration) {
        self.settings.send_modify(|settings| settings.lease_timeout = lease_timeout);
    }

    pub(crate) async fn subscribe(&self) -> Notifications {
        let receiver = self.notifications.subscribe();
        self.settings.send_modify(|settings| settings.has_subscriber = true);
        // During an outage, listening begins with the next connection.
        let _ = tokio::time::timeout(
            PROBE_TIMEOUT,
            self.is_listening.clone().wait_for(|is_listening| *is_listening),
        )
        .await;
        receiver
    }
}

impl HeartbeatTask {
    async fn run(mut self, mut connection: Connection) {
        while self.serve_connection(connection).await.is_err() {
            self.is_listening.send_replace(false);
            connection = loop {
                tokio::time::sleep(RECONNECT_INTERVAL).await;
                if self.settings.has_changed().is_err() {
                    return;
                }
                if let Ok(connection) = connect(&self.address).await {
                    break connection;
                }
            };
            self.last_reconnect = Some(Instant::now());
        }
    }

    /// Returns `Ok` once the store has been dropped.
    async fn serve_connection(&mut self, mut connection: Connection) -> Result<(), Failure> {
        // A renewal that a crash of the server loses is sent again after it.
        run_with_timeout(RENEWAL_TIMEOUT, connection.client.batch_execute("SET synchronous_commit = off"))
            .await?;
        let mut reassembler = Reassembler::default();
        loop {
            let Settings { lease_timeout, has_subscriber } = *self.settings.borrow_and_update();
            run_with_timeout(RENEWAL_TIMEOUT, self.renew_leases(&connection)).await?;
            if has_subscriber && !*self.is_listening.borrow() {
                run_with_timeout(
                    RENEWAL_TIMEOUT,
                    connection.client.batch_execute(&format!("LISTEN {}", self.channel)),
                )
                .await?;
                self.is_listening.send_replace(true);
            }
            let next_renewal = Instant::now() + MAX_INTERVAL.min(lease_timeout / 10);
            loop {
                tokio::select! {
                    () = tokio::time::sleep_until(next_renewal) => break,
                    changed = self.settings.changed() => if changed.is_ok() { break } else { return Ok(()) },
                    notification = connection.notifications.recv() => {
                        // If the connection has ended, the next renewal fails.
                        let Some(notification) = notification else { break };
                        // It fails only if the subscribers have gone.
                        let _ = reassembler.add_fragment(notification.payload()).map(|payload| self.notifications.send(payload));
                    }
                }
            }
        }
    }

    async fn renew_leases(&self, Connection { client, .. }: &Connection) -> Result<(), Error> {
        let (timeout_seconds, process_id) =
            (self.settings.borrow().lease_timeout.as_secs_f64(), std::process::id().cast_signed());
        let may_expire_others = self.last_reconnect.is_none_or(|time| time.elapsed() > RECONNECT_GRACE);
        let statement = client.prepare_cached(RENEW).await?;
        let neighbours = client
            .query(
                &statement,
                &[
                    &self.owner,
                    &timeout_seconds,
                    &self.machine,
                    &process_id,
                    &may_expire_others,
                    &RECONNECT_GRACE.as_secs_f64(),
                ],
            )
            .await?;
        let dead_owners: Vec<i32> =
            neighbours.iter().filter(|row| has_exited(row.get(1))).map(|row| row.get(0)).collect();
        if !dead_owners.is_empty() {
            client.execute("DELETE FROM consort_owners WHERE owner = ANY($1)", &[&dead_owners]).await?;
        }
        Ok(())
    }
}

/// Opens a connection, and checks that its session is its own. `other_client` is a second connection to the server.
pub(crate) async fn open_session(
    address: &Address,
    owner: i32,
    other_client: &Client,
) -> Result<Connection, StoreError> {
    let mut connection = connect(address).await.map_err(|failure| address.convert_failure(failure))?;
    match run_with_timeout(PROBE_TIMEOUT, wait_for_probe(&mut connection, owner, other_client)).await {
        Err(Failure::Timeout(_)) => Err(StoreError::Backend(format!(
            "PostgreSQL at {} delivers no notifications, as behind a pooler in transaction mode; connect directly, or in session mode",
            address.label
        ))),
        result => result.map(|()| connection).map_err(|failure| address.convert_failure(failure)),
    }
}

/// A pooler in transaction mode takes an idle client's session away, so this never returns behind one.
async fn wait_for_probe(connection: &mut Connection, owner: i32, other_client: &Client) -> Result<(), Error> {
    connection.client.batch_execute(&format!("LISTEN consort_probe_{owner}")).await?;
    other_client.batch_execute(&format!("NOTIFY consort_probe_{owner}")).await?;
    connection.notifications.recv().await;
    Ok(())
}

/// Equal for processes that can see each other's ids. `None` outside Linux.
fn read_machine_id() -> Option<String> {
    let boot_id = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    Some(format!("{} {}", boot_id.trim(), std::fs::read_link("/proc/self/ns/pid").ok()?.display()))
}

#[cfg(target_os = "linux")]
fn has_exited(process_id: i32) -> bool {
    let process = rustix::process::Pid::from_raw(process_id.max(0));
    process.is_some_and(|process| rustix::process::test_kill_process(process) == Err(rustix::io::Errno::SRCH))
}

#[cfg(not(target_os = "linux"))]
fn has_exited(_: i32) -> bool {
    false
}
