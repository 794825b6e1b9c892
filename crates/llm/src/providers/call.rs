//! One model call: the request is sent, corrected if the server rejects a feature, and its reply decoded.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt, TryStreamExt};
use serde_json::Value;
use sse_stream::SseByteStream;
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};
use tokio_util::io::StreamReader;

use super::endpoint::Endpoint;
use super::format::{BodyContext, Framing, WireFormat};
use super::profile::adaptation;
use super::reply::Reply;
use super::{Profile, failure, history, merge_json};
use crate::wrappers::think::split_at_lone_close_tag;
use crate::{ErrorKind, ModelError, Observer, Progress, Redactor, Request, Response, http};

const MAX_REPLY_BYTES: usize = 64 << 20;
/// More than the number of corrections that one request can need.
const MAX_ATTEMPTS: usize = 8;

impl Endpoint {
    pub(super) async fn call_model(
        &self,
        request: &Request,
        observer: &dyn Observer,
    ) -> Result<Response, ModelError> {
        let mut redactor = Redactor::default();
        let call = async {
            // The command has its own timeout, and its delay is not the server's.
            if let Some(command) = &self.settings.token_command {
                command.get_token(None).await?;
            }
            let timer = self.settings.patience.begin(observer);
            timer.over(self.call_with_corrections(request, &timer, &mut redactor)).await
        };
        call.await.map_err(|mut error| {
            error.message = format!("{}: {}", self.id, redactor.redact(&error.message));
            error
        })
    }

    async fn call_with_corrections(
        &self,
        request: &Request,
        observer: &dyn Observer,
        redactor: &mut Redactor,
    ) -> Result<Response, ModelError> {
        let base_url =
            self.base_url.as_ref().map_err(|message| ModelError::new(ErrorKind::BadRequest, message))?;
        self.check_settings()?;
        *redactor = http::create_url_redactor(base_url);
        redactor.add_secret_fields(&self.settings.extra_body);

        let mut profile = self.adapted_profile.lock().clone();
        let (mut attempt, mut omits_optional_media, mut keeps_corrections) = (1, false, true);
        loop {
            let format = (self.provider.select_format)(&profile);
            let context = BodyContext::new(
                &self.id,
                base_url.path(),
                &self.settings,
                &profile,
                request,
                omits_optional_media,
            )?;
            let mut body = (format.build_body)(&context);
            merge_json(&mut body, &Value::Object(self.settings.extra_body.clone()));
            let error = match self.post_body(base_url, format, &profile, body, redactor).await {
                Ok(response) => {
                    if attempt > 1 && keeps_corrections {
                        *self.adapted_profile.lock() = profile.clone();
                    }
                    return self.decode_response(response, format, &profile, request, observer).await;
                }
                Err(error) => error,
            };
            let is_rejection = matches!(
                error.kind,
                ErrorKind::BadRequest | ErrorKind::Overflow | ErrorKind::UnsupportedAttachment
            );
            if !is_rejection || attempt == MAX_ATTEMPTS {
                return Err(error);
            }
            if let Some(adapted) = adaptation::adapt_profile(&context, &error.message) {
                keeps_corrections &= !adaptation::is_request_specific(&error.message);
                profile = Arc::new(adapted);
            } else if error.kind != ErrorKind::Overflow && history::has_optional_media(&context.messages) {
                omits_optional_media = true;
            } else {
                return Err(error);
            }
            attempt += 1;
        }
    }

    async fn decode_response(
        &self,
        response: reqwest::Response,
        format: &WireFormat,
        profile: &Profile,
        request: &Request,
        observer: &dyn Observer,
    ) -> Result<Response, ModelError> {
        let mut chunks = split_into_chunks(response, format.framing).await?;
        let (mut decoder, mut reply) = ((format.create_decoder)(), Reply::new(observer, profile));
        while let Some(chunk) = chunks.next().await {
            let has_more = match chunk {
                Ok(chunk) if chunk.trim().is_empty() => true,
                Ok(chunk) => {
                    observer.observe(Progress::Alive);
                    decoder.add_chunk(&chunk, &mut reply).map_err(|error| reply.attach_usage(error))?
                }
                // Only the usage can still have been to come.
                Err(_) if reply.finish.is_some() => false,
                Err(error) => return Err(reply.attach_usage(error)),
            };
            if !has_more {
                break;
            }
        }
        decoder.finish_reply(&mut reply).map_err(|error| reply.attach_usage(error))?;
        let response = reply.into_response(&self.id, request)?;
        if !profile.implicit_think_tag && split_at_lone_close_tag(&response.message.text()).is_some() {
            Arc::make_mut(&mut self.adapted_profile.lock()).implicit_think_tag = true;
        }
        Ok(response)
    }
}

/// Some gateways ignore `stream`, or report an error under status 200. Their JSON body is one chunk.
async fn split_into_chunks(
    response: reqwest::Response,
    framing: Framing,
) -> Result<BoxStream<'static, Result<String, ModelError>>, ModelError> {
    let mut body = limit_body(response).boxed();
    let first_bytes =
        body.try_next().await.map_err(|error| failure::classify_read_error(&error))?.unwrap_or_default();
    let is_json = first_bytes.trim_ascii_start().starts_with(b"{");
    let body = stream::iter([Ok(first_bytes)]).chain(body);
    Ok(match framing {
        Framing::Lines => FramedRead::new(StreamReader::new(body), LinesCodec::new())
            .map_err(|error| match error {
                LinesCodecError::Io(error) => failure::classify_read_error(&error),
                error => failure::create_interruption_error(error),
            })
            .boxed(),
        Framing::ServerSentEvents if is_json => {
            let parts: Vec<_> =
                body.try_collect().await.map_err(|error| failure::classify_read_error(&error))?;
            stream::iter([Ok(String::from_utf8_lossy(&parts.concat()).into_owned())]).boxed()
        }
        Framing::ServerSentEvents => SseByteStream::new(body)
            .map_ok(|event| event.data.unwrap_or_default())
            .map_err(|error| failure::classify_read_error(&error))
            .boxed(),
    })
}

/// Its errors are [`ModelError`]s inside I/O errors.
fn limit_body(response: reqwest::Response) -> impl Stream<Item = std::io::Result<Bytes>> {
    let mut byte_count = 0;
    response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|error| {
            std::io::Error::other(failure::create_interruption_error(http::get_root_cause(
                &error.without_url(),
            )))
        })?;
        byte_count += chunk.len();
        if byte_count > MAX_REPLY_BYTES {
            let message = format!("the reply is larger than {} MiB", MAX_REPLY_BYTES >> 20);
            return Err(std::io::Error::other(ModelError::new(ErrorKind::BadRequest, message)));
        }
        Ok(chunk)
    })
}
