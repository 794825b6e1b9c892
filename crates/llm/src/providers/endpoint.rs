//! One model on one server: its address, its credentials and its profile.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use reqwest::Client;
use url::Url;

use super::credentials::{ApiKey, read_variable};
use super::format::WireFormat;
use super::profile::table::{self, ServerRow};
use super::{InvalidSetting, Profile, Settings};

/// The fields that carry the conversation, and the name that the profile was looked up by.
const RESERVED_BODY_FIELDS: [&str; 7] =
    ["contents", "input", "messages", "model", "stream", "system", "tools"];

/// What a `provider/` prefix means.
pub(super) struct Provider {
    pub(super) prefix: &'static str,
    /// The row of the profile table for an address that no row matches.
    pub(super) default_server: &'static str,
    pub(super) select_format: fn(&Profile) -> &'static WireFormat,
    /// Completes an address as the vendor's own tools would.
    pub(super) complete_url: fn(&str) -> String,
    /// The fix for a server that cannot be reached.
    pub(super) connection_hint: &'static str,
}

impl Provider {
    pub(super) const fn new(
        prefix: &'static str,
        default_server: &'static str,
        select_format: fn(&Profile) -> &'static WireFormat,
    ) -> Self {
        Self {
            prefix,
            default_server,
            select_format,
            complete_url: str::to_owned,
            connection_hint: "check that the server is up",
        }
    }
}

pub(super) struct Endpoint {
    /// `provider/name`, which every error begins with.
    pub(super) id: String,
    pub(super) provider: Provider,
    pub(super) settings: Settings,
    /// The error names `url_source`.
    pub(super) base_url: Result<Url, String>,
    pub(super) url_source: &'static str,
    pub(super) api_key: ApiKey,
    /// As configured.
    pub(super) profile: Arc<Profile>,
    /// With the corrections that the server's rejections have led to.
    pub(super) adapted_profile: Mutex<Arc<Profile>>,
    /// Built on first use, because loading the system's certificates takes milliseconds.
    pub(super) client: OnceLock<Result<Client, String>>,
}

impl Endpoint {
    pub(super) fn new(provider: Provider, model_name: &str, settings: Settings) -> Self {
        let default_server = table::get_server(provider.default_server);
        let url_source =
            if settings.base_url.is_some() { "the model's `base_url`" } else { &default_server.url_variable };
        let address = settings.base_url.clone().or_else(|| read_variable(&default_server.url_variable));
        let address = (provider.complete_url)(address.as_deref().unwrap_or(&default_server.url));
        let mut base_url = Url::parse(&address)
            .ok()
            .filter(|url| ["http", "https"].contains(&url.scheme()))
            .ok_or_else(|| format!("{url_source} must be an address that begins with http:// or https://"));

        let detected_server = base_url.as_ref().ok().and_then(|url| default_server.find_sibling_by_url(url));
        let named_server =
            settings.server.as_ref().and_then(|name| default_server.find_sibling_by_name(name));
        let server = named_server.or(detected_server).unwrap_or(default_server);
        if let (Ok(url), Some(path)) = (&mut base_url, &server.default_path)
            && url.path() == "/"
        {
            url.set_path(path);
        }
        let host_owner =
            detected_server.filter(|server| base_url.as_ref().is_ok_and(|url| server.has_host(url)));
        let profile = Arc::new(build_profile(server, model_name, &settings));
        Self {
            id: format!("{}/{model_name}", provider.prefix),
            provider,
            base_url,
            url_source,
            api_key: find_api_key(&settings, default_server, host_owner),
            adapted_profile: Mutex::new(profile.clone()),
            profile,
            settings,
            client: OnceLock::new(),
        }
    }

    pub(super) fn get_model_name(&self) -> &str {
        &self.id[self.provider.prefix.len() + 1..]
    }

    /// Servers count the longest reply against the window too.
    pub(super) fn get_request_window(&self) -> Option<u32> {
        let reply_tokens = self.settings.sampling.max_tokens.unwrap_or(0);
        self.profile.context_window.map(|window| window.saturating_sub(reply_tokens).max(window / 8))
    }

    /// Reads no environment variable, so it needs no key.
    pub(super) fn check_settings(&self) -> Result<(), InvalidSetting> {
        let Settings { base_url, server, headers, extra_body, reasoning, sampling, .. } = &self.settings;
        if let (Some(_), Err(message)) = (base_url, &self.base_url) {
            return Err(InvalidSetting::new("base_url", message));
        }
        if let Some(name) = server
            && table::get_server(self.provider.default_server).find_sibling_by_name(name).is_none()
        {
            let message = format!(
                "there is no profile `{name}` for `{}/` models; remove it, or change the provider",
                self.provider.prefix
            );
            return Err(InvalidSetting::new("profile", message));
        }
        if let Some(field) = RESERVED_BODY_FIELDS.iter().find(|field| extra_body.contains_key(**field)) {
            let message = format!("`extra_body` cannot set `{field}`, which the client fills in; remove it");
            return Err(InvalidSetting::new("extra_body", message));
        }
        headers.check_syntax().map_err(|message| InvalidSetting::new("headers", message))?;
        self.profile.resolve_reasoning(reasoning.as_ref(), sampling).map(drop)
    }

    pub(super) fn build_url(&self, base_url: &Url, format: &WireFormat) -> Url {
        let mut url = base_url.clone();
        let mut path = (format.build_path)(base_url.path(), self.get_model_name());
        // Some addresses include the API's version, and some do not.
        let last_segment = base_url.path().trim_end_matches('/').rsplit('/').next();
        if path.len() > 1 && path[0].starts_with('v') && last_segment == Some(&path[0]) {
            path.remove(0);
        }
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        for (key, value) in format.query {
            url.query_pairs_mut().append_pair(key, value);
        }
        url
    }
}

fn build_profile(server: &ServerRow, model_name: &str, settings: &Settings) -> Profile {
    let mut profile = server.build_profile(model_name);
    if let Some(price) = settings.price {
        profile.price =
            Some(profile.price.map_or(price, |list_price| price.with_cache_ratios_of(list_price)));
        (profile.long_context_price, profile.reports_cost) = (None, false);
    } else if server.list_prices == Some(false) {
        (profile.price, profile.long_context_price) = (None, None);
    }
    for edit in &settings.profile_editors {
        edit(&mut profile);
    }
    profile
}

/// With a `base_url`, a vendor's variable is read only if the address is on that vendor's own host.
fn find_api_key(settings: &Settings, default_server: &ServerRow, host_owner: Option<&ServerRow>) -> ApiKey {
    let server = if settings.base_url.is_some() { host_owner } else { Some(default_server) };
    let variables = server.map_or(&[][..], |server| &server.key_variables);
    let vendor_variable = variables.iter().find(|name| read_variable(name).is_some()).or(variables.first());
    let variable = settings.key_variable.as_ref().or(vendor_variable);
    ApiKey {
        value: settings.key.clone().or_else(|| read_variable(variable?).map(Into::into)),
        source: variable
            .map_or("the variable that the model's `api_key_env` names", String::as_str)
            .to_owned(),
        is_required: settings.key_variable.is_some() || (host_owner.is_some() && settings.headers.is_empty()),
    }
}

impl std::fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Endpoint").field(&self.id).finish()
    }
}
