//! Reads `profiles.json`, and finds the rows for a server and a model.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::Profile;
use crate::providers::merge_json;

const TABLE_JSON: &str = include_str!("profiles.json");

#[expect(clippy::expect_used, reason = "the table is a constant, and every provider test loads it")]
static TABLE: LazyLock<Table> = LazyLock::new(|| Table::parse().expect("profiles.json is invalid"));

struct Table {
    servers: Vec<ServerRow>,
    models: Vec<ModelRow>,
}

/// A row has every field of the row that it `extends`, unless it sets that field itself.
#[derive(Deserialize)]
pub(in crate::providers) struct ServerRow {
    pub(in crate::providers) name: String,
    /// The wire format. A client considers only the rows of its own.
    format: String,
    /// Exact host names, or `*.suffix`.
    #[serde(default)]
    hosts: Vec<String>,
    path_contains: Option<String>,
    /// Empty if each customer has an address of their own.
    pub(in crate::providers) url: String,
    /// The path for an address that has none.
    pub(in crate::providers) default_path: Option<String>,
    pub(in crate::providers) url_variable: String,
    /// The first that is set is used.
    pub(in crate::providers) key_variables: Vec<String>,
    /// The `vendor` of the model rows that apply.
    #[serde(default)]
    model_vendor: String,
    /// `false` if this server's prices can differ from the vendor's list prices.
    pub(in crate::providers) list_prices: Option<bool>,
    profile: Profile,
}

#[derive(Deserialize)]
struct ModelRow {
    vendor: String,
    ids: Vec<String>,
    /// Overrides of the server's profile.
    profile: Value,
}

impl Table {
    fn parse() -> Result<Self, serde_json::Error> {
        #[derive(Deserialize)]
        struct Rows {
            servers: Vec<Value>,
            models: Vec<ModelRow>,
        }
        let Rows { mut servers, models } = serde_json::from_str(TABLE_JSON)?;
        for index in 0..servers.len() {
            let parent = servers[..index].iter().find(|row| row["name"] == servers[index]["extends"]);
            if let Some(mut merged) = parent.cloned() {
                merge_json(&mut merged, &servers[index]);
                servers[index] = merged;
            }
        }
        Ok(Self { servers: serde_json::from_value(servers.into())?, models })
    }
}

impl ServerRow {
    /// Whether `url` is on one of this vendor's own hosts.
    pub(in crate::providers) fn has_host(&self, url: &Url) -> bool {
        let host = url.host_str().unwrap_or_default();
        self.hosts.iter().any(|pattern| match pattern.strip_prefix('*') {
            Some(suffix) => host.ends_with(suffix),
            None => host == pattern,
        })
    }

    /// The row with `name` among those of this row's wire format.
    pub(in crate::providers) fn find_sibling_by_name(&self, name: &str) -> Option<&'static Self> {
        find_server(name).filter(|row| row.format == self.format)
    }

    /// The most specific row for `url` among those of this row's wire format.
    pub(in crate::providers) fn find_sibling_by_url(&self, url: &Url) -> Option<&'static Self> {
        TABLE.servers.iter().filter(|row| row.format == self.format).rfind(|row| match &row.path_contains {
            Some(path) => url.path().contains(path) && (row.hosts.is_empty() || row.has_host(url)),
            None => row.has_host(url),
        })
    }

    pub(in crate::providers) fn build_profile(&self, model_name: &str) -> Profile {
        // Vertex writes a snapshot's date after `@`.
        let id = model_name.trim_start_matches("models/").replace('@', "-");
        let row = TABLE.models.iter().find(|row| row.vendor == self.model_vendor && row.ids.contains(&id));
        row.and_then(|row| self.profile.with_overrides(&row.profile).ok())
            .unwrap_or_else(|| self.profile.clone())
    }
}

pub(in crate::providers) fn find_server(name: &str) -> Option<&'static ServerRow> {
    TABLE.servers.iter().find(|row| row.name == name)
}

/// As [`find_server`] for a `name` in this crate's source, or else the first row.
pub(in crate::providers) fn get_server(name: &str) -> &'static ServerRow {
    find_server(name).unwrap_or(&TABLE.servers[0])
}

pub(super) fn list_server_names() -> Vec<&'static str> {
    TABLE.servers.iter().map(|row| row.name.as_str()).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_row_is_valid_unique_and_has_a_listed_source() {
        let json: Value = serde_json::from_str(TABLE_JSON).unwrap();
        for row in ["servers", "models"].iter().flat_map(|key| json[key].as_array().unwrap()) {
            let sources = row["sources"].as_array().unwrap();
            assert!(!sources.is_empty(), "{row}");
            assert!(sources.iter().all(|name| json["sources"][name.as_str().unwrap()].is_string()), "{row}");
            Profile::default().with_overrides(&row["profile"]).unwrap();
        }
        let mut seen_ids = HashSet::new();
        for ModelRow { vendor, ids, .. } in &TABLE.models {
            assert!(TABLE.servers.iter().any(|server| server.model_vendor == *vendor), "{vendor}");
            assert!(ids.iter().all(|id| seen_ids.insert((vendor, id))), "{ids:?}");
        }
    }
}
