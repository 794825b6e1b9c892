use axum::extract::{FromRequestParts, Query};
use axum::http::request::Parts;
use consort_agent::inspect::ThreadFilter;

use crate::http::ApiError;

/// A request's query parameters. Each must be taken, or be a filter.
pub(super) struct Parameters(pub(super) Vec<(String, String)>);

impl<S: Send + Sync> FromRequestParts<S> for Parameters {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        Query::try_from_uri(&parts.uri)
            .map(|Query(pairs)| Self(pairs))
            .map_err(|error| ApiError::for_parameter("query", error.body_text()))
    }
}

impl Parameters {
    pub(super) fn take_count(&mut self, name: &str) -> Result<Option<usize>, ApiError> {
        self.take_text(name)
            .map(|text| text.parse().map_err(|_| ApiError::for_parameter(name, "must be a whole number")))
            .transpose()
    }

    /// Fails if one has not been taken. `expected` lists those that are valid.
    pub(super) fn check_all_taken(&self, expected: &str) -> Result<(), ApiError> {
        self.0.first().map_or(Ok(()), |(name, _)| {
            Err(ApiError::for_parameter(name, format_args!("is not a parameter; expected {expected}")))
        })
    }

    pub(super) fn into_filter(self) -> Result<ThreadFilter, ApiError> {
        let mut filter = ThreadFilter::default();
        for (name, value) in &self.0 {
            filter
                .add_condition(name, value)
                .map_err(|error| ApiError::for_parameter(name, error.problem))?;
        }
        Ok(filter)
    }

    pub(super) fn take_text(&mut self, name: &str) -> Option<String> {
        self.0.extract_if(.., |(given_name, _)| given_name == name).last().map(|(_, value)| value)
    }
}
