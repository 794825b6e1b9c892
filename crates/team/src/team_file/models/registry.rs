//! The models that a file has named, and which of them each agent gets.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use consort_llm::{ChatModel, Fallback};
use consort_models::{LocalModels, get_built_in_model_id};
use serde_json::{Value, json};

use super::create::{Model, ModelFactory};
use crate::yaml::{Item, describe_unknown, merge_entries};

pub(crate) struct Models<'a> {
    factory: ModelFactory<'a>,
    /// Those of `models:`, and each other one once it has been named. `None` is one with a problem.
    known: HashMap<String, Option<Model>>,
    declared: Vec<&'a str>,
    used_names: HashSet<String>,
    settings: HashMap<&'a str, Value>,
    /// `None` until an agent needs the built-in model.
    default: Option<Option<Model>>,
    requires_prices: bool,
}

impl<'a> Models<'a> {
    fn new(requires_prices: bool, local_models: &'a LocalModels) -> Self {
        Self {
            factory: ModelFactory::new(local_models),
            used_names: HashSet::new(),
            known: HashMap::new(),
            declared: Vec::new(),
            settings: HashMap::new(),
            default: None,
            requires_prices,
        }
    }

    pub(crate) fn read(
        maps: impl IntoIterator<Item = Item<'a>>,
        requires_prices: bool,
        local_models: &'a LocalModels,
    ) -> Self {
        let (mut models, mut outer) = (Self::new(requires_prices, local_models), Vec::new());
        for (name, key, settings) in merge_entries("a model", maps) {
            let model = settings.fields().and_then(|mut fields| {
                outer.extend(fields.get("fallbacks").map(|fallbacks| (name, fallbacks)));
                // A key that is itself `provider/name` needs no `model`.
                let id = if name.contains('/') {
                    fields.get("model").or(Some(key))
                } else {
                    fields.require("model")
                };
                let model = id.and_then(|id| {
                    models
                        .factory
                        .create_model(id.text()?, id.directory(), Some(&mut fields))
                        .map_or_else(|problem| id.fail(problem), Some)
                });
                model.or_else(|| {
                    fields.skip_unknown_key_check();
                    None
                })?
            });
            models.known.insert(name.to_owned(), model);
            models.declared.push(name);
            models.settings.extend(settings.json().map(|json| (name, json)));
        }
        let whole: Vec<_> = outer
            .into_iter()
            .map(|(name, fallbacks)| (name.to_owned(), models.with_fallbacks(name, fallbacks)))
            .collect();
        models.known.extend(whole);
        models
    }

    pub(crate) fn choose_default(
        &mut self,
        in_file: Option<Item<'_>>,
        replacement: Option<&str>,
        root: Item<'_>,
    ) {
        self.default = in_file.map(|item| self.resolve_name(item));
        if let Some(name) = replacement {
            self.default = Some(self.get_or_create_model(name, root).unwrap_or_else(|problem| {
                root.fail_unlocated(format_args!("the model given for this run: {problem}"))
            }));
        }
    }

    /// The model that `choice` names, or else the default.
    pub(crate) fn for_agent(
        &mut self,
        agent: Item<'_>,
        choice: Option<Item<'_>>,
    ) -> Option<Arc<dyn ChatModel>> {
        let Model { chat, unpriced } = match (choice, &self.default) {
            (Some(choice), _) => self.resolve_name(choice)?,
            (None, Some(default)) => default.clone()?,
            (None, None) => get_built_in_model_id()
                .map_err(|error| error.to_string())
                .and_then(|id| self.get_or_create_model(&id, agent))
                .unwrap_or_else(|problem| agent.fail(problem))?,
        };
        if let Some(unpriced) = unpriced.filter(|_| self.requires_prices) {
            return choice.unwrap_or(agent).fail(format_args!(
                "the budget has `usd`, but {unpriced} has no price; give it one under `models`"
            ));
        }
        Some(chat)
    }

    /// The settings that `models:` gives the model which `choice` names, as text.
    pub(crate) fn format_settings(&self, choice: Option<Item<'_>>) -> String {
        self.settings_without(choice, &[])
    }

    /// Only the settings that change what it writes, wherever it is served.
    pub(crate) fn format_output_settings(&self, choice: Option<Item<'_>>) -> String {
        self.settings_without(
            choice,
            &[
                "api_key_env",
                "base_url",
                "cache",
                "concurrency",
                "headers",
                "model",
                "price",
                "requests_per_minute",
                "retries",
                "timeout",
                "token_command",
                "tokens_per_minute",
            ],
        )
    }

    fn settings_without(&self, choice: Option<Item<'_>>, keys: &[&str]) -> String {
        let settings = choice.and_then(|choice| self.settings.get(choice.text()?)?.as_object());
        let kept: BTreeMap<_, _> =
            settings.into_iter().flatten().filter(|(key, _)| !keys.contains(&&***key)).collect();
        json!(kept).to_string()
    }

    fn resolve_name(&mut self, item: Item<'_>) -> Option<Model> {
        self.get_or_create_model(item.text()?, item).unwrap_or_else(|problem| item.fail(problem))
    }

    pub(crate) fn is_used(&self, name: &str) -> bool {
        self.used_names.contains(name)
    }

    /// A path in `name` starts from the file of `item`.
    fn get_or_create_model(&mut self, name: &str, item: Item<'_>) -> Result<Option<Model>, String> {
        self.used_names.insert(name.to_owned());
        if !self.known.contains_key(name) {
            if !name.contains('/') && !self.declared.is_empty() {
                return Err(format!(
                    "{} (or write `provider/name`)",
                    describe_unknown("model", name, &self.declared)
                ));
            }
            let model = self.factory.create_model(name, item.directory(), None)?;
            self.known.insert(name.to_owned(), model);
        }
        Ok(self.known.get(name).cloned().flatten())
    }

    /// A fallback's own fallbacks are not followed, so two models can back each other up.
    fn with_fallbacks(&mut self, name: &str, fallbacks: Item<'_>) -> Option<Model> {
        let add_fallback = |first: Model, second: Model| Model {
            unpriced: first.unpriced.or(second.unpriced),
            chat: Arc::new(Fallback::new(first.chat, second.chat)),
        };
        Some(
            fallbacks
                .read_one_or_each(|item| self.resolve_name(item))?
                .into_iter()
                .fold(self.known.get(name)?.clone()?, add_fallback),
        )
    }
}
