use std::io::{self, Write};
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use serde_json::{Value, json};

use crate::{
    ChatModel, ErrorKind, Finish, Message, ModelError, Observer, Progress, Request, Response, Usage,
};

/// A model whose replies are kept in a folder, and given again for the very same request at no cost.
///
/// Only their owner can read the files. Nothing removes them.
#[derive(Clone, Debug)]
pub struct Cached<M> {
    model: M,
    folder: PathBuf,
    settings: String,
}

impl<M> Cached<M> {
    /// `settings` stands for whatever shapes a reply besides the model's id and the request, such as its temperature.
    pub fn new(model: M, folder: impl Into<PathBuf>, settings: impl Into<String>) -> Self {
        Self { model, folder: folder.into(), settings: settings.into() }
    }
}

impl<M: ChatModel> Cached<M> {
    fn get_entry_path(&self, request: &Request) -> PathBuf {
        let key = blake3::hash(json!([self.id(), self.settings, request]).to_string().as_bytes());
        self.folder.join(format!("{}.json", key.to_hex()))
    }
}

#[async_trait]
impl<M: ChatModel> ChatModel for Cached<M> {
    fn id(&self) -> &str {
        self.model.id()
    }

    fn context_window(&self) -> Option<u32> {
        self.model.context_window()
    }

    fn has_cached_reply(&self, request: &Request) -> bool {
        self.get_entry_path(request).is_file()
    }

    async fn chat(&self, request: &Request, observer: &dyn Observer) -> Result<Response, ModelError> {
        let path = self.get_entry_path(request);
        // A file that cannot be read is only a miss.
        if let Some(message) =
            tokio::fs::read(&path).await.ok().and_then(|kept| serde_json::from_slice::<Message>(&kept).ok())
        {
            observer.observe(Progress::Text(&message.text()));
            return Ok(Response {
                message,
                finish: Finish::Stop,
                usage: Usage { cache_hits: 1, usd: Some(0.0), ..Usage::NONE },
            });
        }
        let response = self.model.chat(request, observer).await?;
        if is_worth_keeping(request, &response) {
            let (folder, reply) = (self.folder.clone(), json!(response.message));
            let kept = tokio::task::spawn_blocking(move || keep(&folder, &path, &reply)).await;
            if let Err(error) = kept.map_err(io::Error::from).flatten() {
                let mut error = ModelError::new(
                    ErrorKind::BadRequest,
                    format_args!("cannot write to the cache {}: {error}", self.folder.display()),
                );
                *error.usage = Usage { calls: 0, ..response.usage };
                return Err(error);
            }
        }
        Ok(response)
    }
}

/// A reply that will be asked for again must not come back the same.
fn is_worth_keeping(request: &Request, Response { message, finish, .. }: &Response) -> bool {
    let text = message.text();
    let is_answer = !text.trim().is_empty()
        && request.schema.as_ref().is_none_or(|schema| schema.parse::<Value>(&text).is_ok());
    *finish == Finish::Stop && (is_answer || message.calls().next().is_some())
}

fn keep(folder: &Path, path: &Path, reply: &Value) -> io::Result<()> {
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(reply.to_string().as_bytes())?;
    Ok(file.persist(path).map(drop)?)
}
