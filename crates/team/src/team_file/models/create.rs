//! From one entry under `models` to a model.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::path::Path;
use std::sync::Arc;

use consort_llm::{ChatModel, Patience};
use consort_models::{InvalidModel, LocalModels, ModelBuilder, list_providers};

use super::settings::{ModelFields, read_price, read_sampling, read_server_settings};
use crate::yaml::{Fields, Item, describe_unknown};

type SetLimit = fn(ModelBuilder, NonZeroU32) -> ModelBuilder;

const LIMITS: [(&str, SetLimit); 3] = [
    ("concurrency", ModelBuilder::concurrency),
    ("requests_per_minute", ModelBuilder::requests_per_minute),
    ("tokens_per_minute", ModelBuilder::tokens_per_minute),
];

#[derive(Clone)]
pub(super) struct Model {
    pub(super) chat: Arc<dyn ChatModel>,
    /// The id of a model in it that has no price.
    pub(super) unpriced: Option<String>,
}

/// What the models of one file share.
pub(super) struct ModelFactory<'a> {
    local_models: &'a LocalModels,
    /// By address, or else by provider.
    idle_timers: HashMap<String, Patience>,
}

impl<'a> ModelFactory<'a> {
    pub(super) fn new(local_models: &'a LocalModels) -> Self {
        Self { local_models, idle_timers: HashMap::new() }
    }

    /// The error is a problem with `id`. `None` means that a problem was reported at one of `fields`.
    pub(super) fn create_model(
        &mut self,
        id: &str,
        base_directory: &Path,
        fields: Option<&mut Fields<'_>>,
    ) -> Result<Option<Model>, String> {
        let mut fields = ModelFields(fields);
        let builder = self.read_builder(id, base_directory, &mut fields);
        match builder.build() {
            Ok(chat) => Ok(Some(Model { chat, unpriced: (!builder.has_price()).then(|| id.to_owned()) })),
            Err(InvalidModel::UnknownProvider(provider)) => {
                Err(describe_unknown("provider", &provider, &list_providers()))
            }
            Err(ref error @ InvalidModel::Setting { ref cause, .. })
                if let Some(item) = fields.get(cause.setting) =>
            {
                Ok(item.fail(error))
            }
            Err(error) => Err(error.to_string()),
        }
    }

    fn read_builder(
        &mut self,
        id: &str,
        base_directory: &Path,
        fields: &mut ModelFields<'_, '_>,
    ) -> ModelBuilder {
        let provider = id.split('/').next().unwrap_or(id);
        let mut builder = ModelBuilder::new(id).local_models(self.local_models, base_directory);
        if provider == "local" {
            builder = builder.sampling(read_sampling(fields));
        } else {
            let server = fields.get("base_url").and_then(Item::text).unwrap_or(provider);
            let idle_timer = self.idle_timers.entry(server.to_owned()).or_default().clone();
            builder = builder.settings(read_server_settings(fields, idle_timer));
        }
        if let Some(price) = fields.get("price").and_then(|item| read_price(item, provider)) {
            builder = builder.price(price);
        }
        for (key, set_limit) in LIMITS {
            if let Some(limit) = fields.get(key).and_then(Item::count).and_then(NonZeroU32::new) {
                builder = set_limit(builder, limit);
            }
        }
        if let Some(retries) = fields.get("retries").and_then(Item::read_integer) {
            builder = builder.retries(retries);
        }
        if let Some(directory) = fields.get("cache").and_then(Item::text) {
            let settings_key = format!("{:?}", fields.0.as_ref().and_then(|fields| fields.item().json()));
            builder = builder.cache(base_directory.join(directory), settings_key);
        }
        builder
    }
}
