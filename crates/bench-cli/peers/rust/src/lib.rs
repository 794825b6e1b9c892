//! What the peers' drivers share. Each takes `WORKLOAD N DB` and prints what `consort-bench` does.

#[path = "../../../../bench/src/measure.rs"]
pub mod measure;
#[path = "../../../../bench/src/messages.rs"]
pub mod messages;

use anyhow::{Context, Result};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePool, SqlitePoolOptions};

pub struct Job {
    pub workload: String,
    pub n: usize,
    pub db: String,
}

impl Job {
    pub fn from_arguments() -> Result<Self> {
        messages::message(0);
        let mut arguments = std::env::args().skip(1);
        let mut next = || arguments.next().context("expected WORKLOAD N DB");
        Ok(Self { workload: next()?, n: next()?.parse()?, db: next()? })
    }

    /// One connection in WAL mode that syncs each commit, as Consort's does. It is each peer's fastest durable setting.
    pub async fn pool(&self) -> Result<SqlitePool> {
        let options = SqliteConnectOptions::new()
            .filename(&self.db)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal);
        Ok(SqlitePoolOptions::new()
            .max_connections(1)
            .test_before_acquire(false)
            .connect_with(options)
            .await?)
    }

    pub fn report(&self, spent: measure::Spent) {
        println!("{}", spent.to_json(Some(self.db.as_ref())));
    }
}
