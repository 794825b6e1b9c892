//! Posts each stop of a run to a URL, signed as in Standard Webhooks.

use std::time::{Duration, UNIX_EPOCH};
use std::{fmt, io};

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use consort_dispatch::{Notification, Notifier};
use consort_llm::http;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, Url};
use serde_json::json;
use sha2::Sha256;
use tokio::sync::Semaphore;

const SECRET_PREFIX: &str = "whsec_";
/// The standard's minimum.
const MIN_KEY_BYTES: usize = 24;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// A backlog must not use up the server's file descriptors.
const MAX_CONCURRENT_REQUESTS: usize = 32;

/// A receiver of `{type, thread, status}`, for [`Server::webhook`](crate::Server::webhook).
pub struct Webhook {
    url: Url,
    signer: Hmac<Sha256>,
    client: Client,
    permits: Semaphore,
}

impl Webhook {
    /// `secret` is `whsec_` and at least 24 bytes in base64.
    pub fn new(url: &str, secret: &str) -> io::Result<Self> {
        let url = Url::parse(url).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.ok_or_else(|| io::Error::other("the webhook must be an HTTP or HTTPS URL"))?;
        let key = STANDARD
            .decode(secret.trim().trim_start_matches(SECRET_PREFIX))
            .ok()
            .filter(|key| key.len() >= MIN_KEY_BYTES);
        let signer = key.and_then(|key| Hmac::new_from_slice(&key).ok()).ok_or_else(|| {
            io::Error::other(format!("the webhook's secret must be `{SECRET_PREFIX}` and at least {MIN_KEY_BYTES} bytes in base64, as from `openssl rand -base64 32`"))
        })?;
        Ok(Self {
            client: http::build_client(&url).map_err(io::Error::other)?,
            url,
            signer,
            permits: Semaphore::new(MAX_CONCURRENT_REQUESTS),
        })
    }

    /// A new random secret.
    pub fn generate_secret() -> String {
        format!(
            "{SECRET_PREFIX}{}",
            STANDARD.encode([(); 2].map(|()| uuid::Uuid::new_v4().into_bytes()).concat())
        )
    }

    fn compute_signature(&self, id: &str, timestamp: u64, body: &str) -> String {
        let signature = self.signer.clone().chain_update(format!("{id}.{timestamp}.{body}")).finalize();
        format!("v1,{}", STANDARD.encode(signature.into_bytes()))
    }
}

#[async_trait]
impl Notifier for Webhook {
    async fn notify(&self, Notification { id, thread, status, .. }: &Notification) -> Result<(), String> {
        let _permit = self.permits.acquire().await;
        let body = json!({"type": format!("run.{status}"), "thread": thread, "status": status}).to_string();
        let timestamp = UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs());
        let request = self
            .client
            .post(self.url.clone())
            .timeout(REQUEST_TIMEOUT)
            .header(CONTENT_TYPE, "application/json");
        let request = request.header("webhook-id", id).header("webhook-timestamp", timestamp);
        let request = request.header("webhook-signature", self.compute_signature(id, timestamp, &body));
        let status = request
            .body(body)
            .send()
            .await
            .map_err(|error| http::describe_send_error(&self.url, error))?
            .status();
        if status.is_success() { Ok(()) } else { Err(format!("the receiver responded with HTTP {status}")) }
    }
}

/// Without the URL, which may hold a secret.
impl fmt::Debug for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Webhook").finish_non_exhaustive()
    }
}
