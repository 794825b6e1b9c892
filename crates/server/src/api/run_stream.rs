//! Follows a run for a client, in any protocol.

use axum::response::Response;
use axum::response::sse::Event;
use consort_agent::Report;
use consort_dispatch::{Progress, TextChunk, Ticket};
use futures_util::{StreamExt, stream};

use crate::http::{ApiError, create_event_stream};

/// Converts a run's progress to one protocol's events. Each method returns their `data`.
pub(super) trait StreamFormat: Send + 'static {
    fn format_start(&mut self) -> Vec<String>;

    fn format_text(&mut self, chunk: TextChunk) -> Vec<String>;

    /// See [`Progress::Event`].
    fn format_event(&mut self, _event: &consort_core::Event) -> Vec<String> {
        Vec::new()
    }

    fn format_end(&mut self, ticket: &Ticket, result: Result<Report, ApiError>) -> Vec<String>;
}

pub(super) struct FollowedRun {
    pub(super) ticket: Ticket,
    /// The report of a run that had stopped before the response began.
    report: Option<Box<Report>>,
}

impl FollowedRun {
    pub(super) fn new(ticket: Ticket) -> Self {
        Self { ticket, report: None }
    }

    /// Until its run starts, a queued message can still be refused with an HTTP status.
    pub(super) async fn wait_for_start(mut ticket: Ticket) -> Result<Self, ApiError> {
        let progress =
            ticket.wait_for_progress().await.map_err(|error| ApiError::from(error).forbid_retry())?;
        Ok(Self {
            ticket,
            report: if let Progress::Stopped(report) = progress { Some(report) } else { None },
        })
    }

    pub(super) async fn wait_for_report(self) -> Result<Report, ApiError> {
        match self.report {
            Some(report) => Ok(*report),
            None => Ok(self.ticket.wait_for_report().await?),
        }
    }

    pub(super) fn into_stream(self, mut format: impl StreamFormat) -> Response {
        let first_events = stream::iter(format.format_start());
        let later_events = stream::unfold(Some((self, format)), |state| async move {
            let (mut run, mut format) = state?;
            let progress = match run.report.take() {
                Some(report) => Ok(Progress::Stopped(report)),
                None => run.ticket.wait_for_progress().await,
            };
            let events = match progress {
                Ok(Progress::Stopped(report)) => {
                    return Some((format.format_end(&run.ticket, Ok(*report)), None));
                }
                Err(error) => return Some((format.format_end(&run.ticket, Err(error.into())), None)),
                Ok(Progress::Text(chunk)) => format.format_text(chunk),
                Ok(Progress::Event(event)) => format.format_event(&event),
                Ok(_) => Vec::new(),
            };
            Some((events, Some((run, format))))
        });
        create_event_stream(
            first_events.chain(later_events.flat_map(stream::iter)).map(|data| Event::default().data(data)),
        )
    }
}
