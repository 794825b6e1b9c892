//! Workflows, as their users see them.

#![expect(clippy::unwrap_used, reason = "helpers of tests may panic too")]

mod building;
mod durable;
mod joins;

use std::time::Duration;

use consort_workflow::Event;
use serde::{Deserialize, Serialize};

macro_rules! events {
    ($($name:ident)*) => {$(
        #[derive(Event, Clone, Debug, Serialize, Deserialize)]
        struct $name(u64);
    )*};
}
events!(A B C D E);

async fn sleep(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}
