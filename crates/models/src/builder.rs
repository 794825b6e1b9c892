use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;

use consort_llm::providers::{ServerModel, Settings};
use consort_llm::{Cached, ChatModel, Limited, Price, Priced, Retrying, Sampling, ThinkTags};

use crate::providers::{create_client, has_think_tags, read_address_variables};
use crate::{InvalidModel, LocalModels, get_built_in_model_id};

/// The model that `provider/name` means in a team file, with its default retries, timeout and profile.
pub fn build_model(id: &str) -> Result<Arc<dyn ChatModel>, InvalidModel> {
    ModelBuilder::new(id).build()
}

/// The small model that runs in the process. It needs the feature `local`.
pub fn build_built_in_model() -> Result<Arc<dyn ChatModel>, InvalidModel> {
    build_model(&get_built_in_model_id()?)
}

/// A model with the settings of an entry under `models` in a team file.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ModelBuilder {
    id: String,
    settings: Settings,
    sampling: Option<Sampling>,
    price: Option<Price>,
    retries: Option<usize>,
    concurrency: Option<NonZeroU32>,
    requests_per_minute: Option<NonZeroU32>,
    tokens_per_minute: Option<NonZeroU32>,
    cache: Option<(PathBuf, String)>,
    local_models: LocalModels,
    base_directory: PathBuf,
}

impl ModelBuilder {
    /// For the model `provider/name`.
    pub fn new(id: &str) -> Self {
        Self { id: id.to_owned(), ..Self::default() }
    }

    /// Sets how its server is reached: the address, the key, the timeout and the profile.
    pub fn settings(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    /// Sets how tokens are picked.
    pub fn sampling(self, sampling: Sampling) -> Self {
        Self { sampling: Some(sampling), ..self }
    }

    /// Replaces the listed price.
    pub fn price(self, price: Price) -> Self {
        Self { price: Some(price), ..self }
    }

    /// Sets how often a failed call is tried again.
    pub fn retries(self, retries: usize) -> Self {
        Self { retries: Some(retries), ..self }
    }

    /// Limits the calls that are in flight at once.
    pub fn concurrency(self, limit: NonZeroU32) -> Self {
        Self { concurrency: Some(limit), ..self }
    }

    /// Limits the rate of requests.
    pub fn requests_per_minute(self, limit: NonZeroU32) -> Self {
        Self { requests_per_minute: Some(limit), ..self }
    }

    /// Limits the rate of tokens.
    pub fn tokens_per_minute(self, limit: NonZeroU32) -> Self {
        Self { tokens_per_minute: Some(limit), ..self }
    }

    /// Keeps replies in `directory`. They are reused only for the same `settings_key`, so change that
    /// whenever a setting or the server changes.
    pub fn cache(self, directory: impl Into<PathBuf>, settings_key: impl Into<String>) -> Self {
        Self { cache: Some((directory.into(), settings_key.into())), ..self }
    }

    /// For a `local/` model: shares weights through `local_models`, and resolves a relative path from `base_directory`.
    pub fn local_models(self, local_models: &LocalModels, base_directory: impl Into<PathBuf>) -> Self {
        Self { local_models: local_models.clone(), base_directory: base_directory.into(), ..self }
    }

    /// Whether the cost of its calls will be known.
    pub fn has_price(&self) -> bool {
        let has_listed_price = |client: Arc<dyn ServerModel>| {
            let profile = client.get_profile();
            profile.price.is_some() || profile.reports_cost
        };
        self.price.is_some() || self.create_server_client().is_ok_and(has_listed_price)
    }

    /// Checks the settings, and wraps the client in its limits, then its retries, then its cache.
    pub fn build(&self) -> Result<Arc<dyn ChatModel>, InvalidModel> {
        let mut retrying = Retrying::new(self.apply_limits(self.create_base_model()?));
        if let Some(retries) = self.retries {
            retrying = retrying.retries(retries);
        }
        Ok(match &self.cache {
            Some((directory, key)) => {
                Arc::new(Cached::new(retrying, directory, format!("{key}{}", read_address_variables())))
            }
            None => Arc::new(retrying),
        })
    }

    fn split_id(&self) -> Result<(&str, &str), InvalidModel> {
        let parts = self.id.split_once('/').filter(|(_, name)| !name.trim().is_empty());
        parts.ok_or_else(|| InvalidModel::MalformedId(self.id.clone()))
    }

    fn create_base_model(&self) -> Result<Arc<dyn ChatModel>, InvalidModel> {
        let (provider, name) = self.split_id()?;
        if provider == "local" {
            let sampling = self.sampling.clone().unwrap_or_default();
            let model = ThinkTags(self.local_models.create_model(&self.base_directory, name, sampling)?);
            return Ok(match self.price {
                Some(price) => Arc::new(Priced::new(model, price)),
                None => Arc::new(model),
            });
        }
        let client = self.create_server_client()?;
        client.check_settings().map_err(|cause| InvalidModel::Setting { id: self.id.clone(), cause })?;
        let client: Arc<dyn ChatModel> = client;
        Ok(if has_think_tags(provider) { Arc::new(ThinkTags(client)) } else { client })
    }

    fn create_server_client(&self) -> Result<Arc<dyn ServerModel>, InvalidModel> {
        let ((provider, name), mut settings) = (self.split_id()?, self.settings.clone());
        if let Some(sampling) = &self.sampling {
            settings = settings.sampling(sampling.clone());
        }
        if let Some(price) = self.price {
            settings = settings.price(price);
        }
        create_client(provider, name, settings)
            .ok_or_else(|| InvalidModel::UnknownProvider(provider.to_owned()))
    }

    fn apply_limits(&self, model: Arc<dyn ChatModel>) -> Arc<dyn ChatModel> {
        if [self.concurrency, self.requests_per_minute, self.tokens_per_minute] == [None; 3] {
            return model;
        }
        let mut limited = Limited::new(model);
        if let Some(limit) = self.concurrency {
            limited = limited.concurrency(limit);
        }
        if let Some(limit) = self.requests_per_minute {
            limited = limited.requests_per_minute(limit);
        }
        if let Some(limit) = self.tokens_per_minute {
            limited = limited.tokens_per_minute(limit);
        }
        Arc::new(limited)
    }
}
