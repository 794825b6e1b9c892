//! The keys of one entry under `models`.

use consort_llm::http::Headers;
use consort_llm::providers::{Profile, Reasoning, Settings, TokenCommand};
use consort_llm::{Patience, Price, Sampling};
use serde_json::{Map, Value, json};

use crate::team_file::keys::REASONING_LEVELS;
use crate::yaml::command::Command;
use crate::yaml::{Fields, Item, describe_unknown, read_variable_name};

/// What Anthropic charges for writing to its cache, as a multiple of the price of input.
const ANTHROPIC_CACHE_WRITE: f64 = 1.25;

/// A model's entry under `models`, if it has one.
pub(super) struct ModelFields<'f, 'a>(pub(super) Option<&'f mut Fields<'a>>);

impl<'a> ModelFields<'_, 'a> {
    pub(super) fn get(&mut self, key: &'static str) -> Option<Item<'a>> {
        self.0.as_mut()?.get(key)
    }
}

pub(super) fn read_sampling(fields: &mut ModelFields<'_, '_>) -> Sampling {
    let mut sampling = Sampling::default();
    sampling.temperature = fields.get("temperature").and_then(|item| item.number(2.0));
    sampling.top_p = fields.get("top_p").and_then(|item| item.number(1.0));
    sampling.seed = fields.get("seed").and_then(Item::read_integer);
    sampling.max_tokens = fields.get("max_tokens").and_then(Item::count);
    sampling
}

pub(super) fn read_server_settings(fields: &mut ModelFields<'_, '_>, mut idle_timer: Patience) -> Settings {
    if let Some(timeout) = fields.get("timeout").and_then(Item::read_duration) {
        idle_timer = idle_timer.with_limit(timeout);
    }
    let sampling = read_sampling(fields);
    let max_tokens = sampling.max_tokens.unwrap_or(0);
    let mut settings = read_connection(fields).patience(idle_timer).sampling(sampling);
    if let Some(item) = fields.get("profile") {
        settings = read_profile(item, settings);
    }
    if let Some(item) = fields.get("context_window") {
        match item.count() {
            Some(window) if window > max_tokens => settings = settings.context_window(window),
            Some(_) => {
                _ = item.fail::<()>(
                    "the window holds the request and the reply, so it must be larger than `max_tokens`",
                )
            }
            None => {}
        }
    }
    if let Some(reasoning) = fields.get("reasoning").and_then(read_reasoning) {
        settings = settings.reasoning(reasoning);
    }
    for (key, value) in fields.get("extra_body").and_then(Item::read_entries).unwrap_or_default() {
        if let Some((key, value)) = key.text().zip(value.json()) {
            settings = settings.extra_body(key, value);
        }
    }
    settings
}

/// Header names with their unexpanded values.
pub(crate) fn read_headers(map: Option<Item<'_>>) -> Vec<(&str, &str)> {
    let entries = map.and_then(Item::read_entries).unwrap_or_default().into_iter();
    let read_header = |(key, item)| {
        let (name, value, mut headers) = (Item::text(key)?, Item::text(item)?, Headers::default());
        headers.add_header(name, value);
        headers.check_syntax().map_or_else(|problem| key.fail(problem), |()| Some((name, value)))
    };
    entries.filter_map(read_header).collect()
}

pub(super) fn read_price(item: Item<'_>, provider: &str) -> Option<Price> {
    let mut fields = item.fields()?;
    let [input, output, cached, cache_write] =
        [fields.require("input"), fields.require("output"), fields.get("cached"), fields.get("cache_write")]
            .map(|item| item?.number(f64::INFINITY));
    let mut price = Price::per_million(input?, output?);
    if let Some(cached) = cached {
        price = price.cached(cached);
    }
    if let Some(cache_write) =
        cache_write.or((provider == "anthropic").then_some(input? * ANTHROPIC_CACHE_WRITE))
    {
        price = price.cache_write(cache_write);
    }
    Some(price)
}

fn read_connection(fields: &mut ModelFields<'_, '_>) -> Settings {
    let mut settings = Settings::default();
    if let Some(url) = fields.get("base_url").and_then(Item::text) {
        settings = settings.base_url(url);
    }
    let key_variable = fields.get("api_key_env");
    if let Some(name) = key_variable.and_then(read_variable_name) {
        settings = settings.key_variable(name);
    }
    if let Some(Command { words, directory }) = fields.get("token_command").and_then(Command::read) {
        key_variable
            .and_then(|item| item.fail::<()>("`token_command` replaces the API key; remove `api_key_env`"));
        settings = settings.token_command(
            TokenCommand::new(words[0], words[1..].iter().copied()).working_directory(directory),
        );
    }
    for (name, value) in read_headers(fields.get("headers")) {
        settings = settings.header(name, value);
    }
    settings
}

/// A server's name, or a map of overrides with an optional `server`.
fn read_profile(item: Item<'_>, mut settings: Settings) -> Settings {
    let (mut server, mut overrides) = (Some(item).filter(|item| !item.is_map()), Map::new());
    for (key, value) in
        Some(item).filter(|item| item.is_map()).and_then(Item::read_entries).unwrap_or_default()
    {
        match key.text() {
            Some("server") => server = Some(value),
            _ => overrides.extend(read_profile_override(key, value)),
        }
    }
    if let Some(name) = server.and_then(|item| item.read_choice("profile", &Profile::list_server_names())) {
        settings = settings.server(name);
    }
    let overrides = Value::Object(overrides);
    settings.edit_profile(move |profile| {
        // Each override has been checked on the default profile.
        if let Ok(changed) = profile.with_overrides(&overrides) {
            *profile = changed;
        }
    })
}

fn read_profile_override(key: Item<'_>, item: Item<'_>) -> Option<(String, Value)> {
    let (name, value, defaults) = (key.text()?, item.json()?, json!(Profile::default()));
    let known_keys: Vec<_> = defaults.as_object()?.keys().map(String::as_str).chain(["server"]).collect();
    if !known_keys.contains(&name) {
        return key.fail(describe_unknown("key", name, &known_keys));
    }
    match Profile::default().with_overrides(&json!({name: value})) {
        Ok(_) => Some((name.to_owned(), value)),
        Err(error) => item.fail(error),
    }
}

fn read_reasoning(item: Item<'_>) -> Option<Reasoning> {
    if item.text()?.starts_with(|first: char| first.is_ascii_digit()) {
        return item.count().map(Reasoning::Tokens);
    }
    let level = item.read_choice("level of reasoning", &REASONING_LEVELS)?;
    Some(if level == "off" { Reasoning::Off } else { Reasoning::Effort(level.to_owned()) })
}
