//! Refuses requests that a foreign web page could have sent.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;

use super::ApiError;

/// What a request's `Host` may be, beside loopback. Any other name could be a web page's own, pointed at this machine.
#[derive(Default)]
pub(crate) struct Hosts {
    pub(crate) names: Vec<String>,
    pub(crate) any_address: bool,
}

pub(crate) async fn check_origin(
    State(hosts): State<Arc<Hosts>>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    hosts.check_request(&request)?;
    Ok(next.run(request).await)
}

impl Hosts {
    fn check_request(&self, request: &Request) -> Result<(), ApiError> {
        let get_text = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
        let host =
            get_text(header::HOST).or(request.uri().authority().map(Authority::as_str)).unwrap_or_default();
        if !host.parse().is_ok_and(|host: Authority| self.is_allowed(host.host())) {
            return Err(ApiError::new(
                StatusCode::FORBIDDEN,
                "foreign_host",
                "this server does not answer to that host; `--allow-host` adds one",
            ));
        }
        if get_text(header::ORIGIN).is_some_and(|origin| {
            !origin.split_once("://").is_some_and(|(_, origin)| origin.eq_ignore_ascii_case(host))
        }) {
            return Err(ApiError::new(
                StatusCode::FORBIDDEN,
                "foreign_origin",
                "pages of other origins may not call this server",
            ));
        }
        Ok(())
    }

    fn is_allowed(&self, host: &str) -> bool {
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        address.is_ok_and(|address| self.any_address || address.is_loopback())
            || self
                .names
                .iter()
                .map(String::as_str)
                .chain(["localhost"])
                .any(|name| name.eq_ignore_ascii_case(host))
    }
}
