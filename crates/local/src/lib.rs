#![doc = include_str!("../README.md")]

mod cache;
mod config;
mod convert;
mod engine;
mod generate;
mod gguf;
mod hub;
mod llama;
mod prefixes;
mod prompts;
mod respond;
mod source;

mod vocabulary;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use consort_llm::{
    AttachmentSupport, ChatModel, ErrorKind, ModelError, Observer, Progress, Request, Response, Sampling,
};
pub use convert::Precision;
use tokio::sync::{Mutex, mpsc};

use crate::engine::Engine;
use crate::source::Source;

/// The built-in model: a starter, good for trying things and not for production.
pub const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolLM2-1.7B-Instruct";

/// A Llama or Qwen model that runs on this machine's processor, one call at a time.
///
/// Nothing is fetched or loaded until the first call. Clones share the loaded weights.
#[derive(Clone)]
pub struct LocalModel {
    id: String,
    source: Source,
    precision: Precision,
    cache: Option<PathBuf>,
    sampling: Sampling,
    engine: Arc<Mutex<Option<Engine>>>,
}

impl LocalModel {
    /// A model from the Hugging Face Hub, named `owner/name`, or `owner/name/file.gguf` for one GGUF file.
    pub fn hub(repository: &str) -> Self {
        Self::new(repository, Source::Hub(repository.to_owned()))
    }

    /// A GGUF file, or a folder with one, or a folder with `config.json`, `tokenizer.json`, `tokenizer_config.json` and safetensors weights.
    pub fn path(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self::new(&path.file_name().unwrap_or_default().to_string_lossy(), Source::Folder(path.clone()))
    }

    /// Sets how tokens are picked. By default the likeliest is, and a reply has at most 1,024.
    #[must_use]
    pub fn sampling(self, sampling: Sampling) -> Self {
        Self { sampling, ..self }
    }

    /// Sets how far the weights are quantised.
    #[must_use]
    pub fn precision(self, precision: Precision) -> Self {
        Self { precision, engine: Arc::default(), ..self }
    }

    /// Keeps quantised weights here, and not in `CONSORT_CACHE` or the user's cache folder.
    #[must_use]
    pub fn cache(self, folder: impl Into<PathBuf>) -> Self {
        Self { cache: Some(folder.into()), ..self }
    }

    /// Fetches and loads it now, and not at the first call.
    pub async fn load(&self, observer: &dyn Observer) -> Result<(), ModelError> {
        self.with_engine(observer, |_, _| Ok(())).await
    }

    fn new(name: &str, source: Source) -> Self {
        let (precision, cache, sampling, engine) = Default::default();
        Self { id: format!("local/{name}"), source, precision, cache, sampling, engine }
    }

    /// Runs `work` on the engine, which is loaded first if need be, and relays its news.
    async fn with_engine<T: Send + 'static>(
        &self,
        observer: &dyn Observer,
        work: impl FnOnce(&mut Engine, &News) -> Result<T> + Send + 'static,
    ) -> Result<T, ModelError> {
        let (news, mut inbox) = mpsc::unbounded_channel();
        let relay = |item: Item| match item {
            Item::Text(text) => observer.observe(Progress::Text(&text)),
            Item::Loading(stage, done, total) => {
                observer.observe(Progress::Loading { stage: &stage, done, total })
            }
        };
        let mut working = std::pin::pin!(async {
            observer.observe(Progress::Queued);
            let (news, mut slot) = (News(news), self.engine.clone().lock_owned().await);
            observer.observe(Progress::Dequeued);
            let engine = match slot.take() {
                Some(engine) => engine,
                None => cache::load(&self.source, self.precision, self.cache.as_deref(), &news).await?,
            };
            blocking(move || work(slot.insert(engine), &news)).await
        });
        let result = loop {
            tokio::select! {
                result = &mut working => break result,
                Some(item) = inbox.recv() => relay(item),
            }
        };
        std::iter::from_fn(|| inbox.try_recv().ok()).for_each(relay);
        result.map_err(|Failure(kind, message)| ModelError::new(kind, format_args!("{}: {message}", self.id)))
    }
}

impl Default for LocalModel {
    fn default() -> Self {
        Self::hub(DEFAULT_MODEL)
    }
}

#[async_trait]
impl ChatModel for LocalModel {
    fn id(&self) -> &str {
        &self.id
    }

    /// Another model's is not known until it has been fetched, and a request must not depend on that.
    fn context_window(&self) -> Option<u32> {
        matches!(&self.source, Source::Hub(name) if name == DEFAULT_MODEL).then_some(8192)
    }

    async fn chat(&self, request: &Request, observer: &dyn Observer) -> Result<Response, ModelError> {
        let (model, mut request) = (self.clone(), request.clone());
        for message in &mut request.messages {
            AttachmentSupport::default()
                .adapt_message(message)
                .map_err(|error| ModelError::new(error.kind, format_args!("{}: {error}", self.id)))?;
        }
        self.with_engine(observer, move |engine, news| {
            respond::respond(engine, &model.id, &request, &model.sampling, news)
        })
        .await
    }
}

impl fmt::Debug for LocalModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LocalModel").field(&self.id).finish()
    }
}

/// Carries progress from the thread that computes to the caller, and tells it when the caller has gone.
#[derive(Clone)]
struct News(mpsc::UnboundedSender<Item>);

enum Item {
    Text(String),
    Loading(String, u64, u64),
}

impl News {
    fn send(&self, item: Item) -> Result<()> {
        self.0.send(item).or_else(|_| self.still_wanted())
    }

    fn still_wanted(&self) -> Result<()> {
        if self.0.is_closed() { Err(Failure::new("the call was dropped")) } else { Ok(()) }
    }
}

type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug)]
struct Failure(ErrorKind, String);

impl Failure {
    fn new(message: impl fmt::Display) -> Self {
        Self(ErrorKind::BadRequest, message.to_string())
    }

    fn context(self, context: impl fmt::Display) -> Self {
        Self(self.0, format!("{context}: {}", self.1))
    }
}

impl<E: fmt::Display> From<E> for Failure {
    fn from(error: E) -> Self {
        // Candle puts a backtrace under its messages.
        Self::new(error.to_string().lines().next().unwrap_or_default())
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}
