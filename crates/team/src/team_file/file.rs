use std::path::{Path, PathBuf};

use consort_agent::{AgentHandle, Budget, Runner, RunnerPolicy};
use consort_models::LocalModels;

use super::agents::Agents;
use super::budget::read_budget;
use super::keys;
use super::models::Models;
use super::team::read_member;
use super::tools::Tools;
use crate::yaml::{Document, FileError, Item, command};

/// A team file, checked and ready to run. Loading one calls no model and needs no key.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TeamFile {
    /// The team, or the file's single agent.
    pub team: AgentHandle,
    /// What one run may spend.
    pub budget: Budget,
    /// Whether each model request is stored.
    pub record_requests: bool,
    pub(crate) text: String,
    /// Of its agents and tools.
    pub(crate) names: Vec<String>,
    /// Whether it has MCP servers, whose tools are not in `names`.
    pub(crate) has_servers: bool,
    /// Its prompt files, its OpenAPI documents, and the files that its commands name.
    pub(crate) sources: Vec<PathBuf>,
    warnings: Vec<String>,
}

#[derive(Default)]
pub(crate) struct LoadOptions<'a> {
    /// Replaces the default model.
    pub(crate) model: Option<&'a str>,
    /// Whether a model that has no price is an error.
    pub(crate) requires_prices: bool,
    pub(crate) is_strict: bool,
}

impl TeamFile {
    /// Reads a file, and reports every error in it.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, FileError> {
        Self::load_with_model(path, None)
    }

    /// As [`load`](Self::load), but `model` replaces the file's default model.
    pub fn load_with_model(path: impl AsRef<Path>, model: Option<&str>) -> Result<Self, FileError> {
        Self::load_with_options(
            path.as_ref(),
            &LoadOptions { model, ..LoadOptions::default() },
            &LocalModels::default(),
        )
    }

    /// As [`load_with_model`](Self::load_with_model), but each model must have a price, as a limit on cost needs.
    pub fn load_with_prices(path: impl AsRef<Path>, model: Option<&str>) -> Result<Self, FileError> {
        Self::load_with_options(
            path.as_ref(),
            &LoadOptions { model, requires_prices: true, is_strict: false },
            &LocalModels::default(),
        )
    }

    /// As [`load`](Self::load), but also rejects likely mistakes that a run can tolerate. Returns warnings, such as of unused agents.
    pub fn check(path: impl AsRef<Path>) -> Result<Vec<String>, FileError> {
        let options = LoadOptions { is_strict: true, ..LoadOptions::default() };
        Ok(Self::load_with_options(path.as_ref(), &options, &LocalModels::default())?.warnings)
    }

    /// Changes when the file does, or a file that it includes or names.
    pub fn version(&self) -> String {
        command::compute_version(&self.text, &self.sources)
    }

    /// A runner for the team, within its budget.
    pub fn runner(&self) -> Runner<AgentHandle> {
        Runner::new(self.team.clone()).budget(self.budget).record_requests(self.record_requests)
    }

    pub(crate) fn load_with_options(
        path: &Path,
        options: &LoadOptions<'_>,
        local_models: &LocalModels,
    ) -> Result<Self, FileError> {
        let mut document = Document::read(path, &keys::ROOT)?.expand_variables()?;
        document.is_strict = options.is_strict;
        let document = document.read_includes();
        let file = Self::read(&document, options, local_models);
        document.finish(file)
    }

    fn read(document: &Document, options: &LoadOptions<'_>, local_models: &LocalModels) -> Option<Self> {
        let documents = document.list_documents();
        let mut files: Vec<_> =
            documents.iter().map(|document| document.root().fields()).collect::<Option<_>>()?;
        // The value of a key in each file. Of an included file's `team` and `budget`, only the key is checked.
        let [
            includes,
            budgets,
            teams,
            defaults,
            record_settings,
            model_maps,
            tool_maps,
            server_maps,
            agent_maps,
        ] = ["include", "budget", "team", "model", "record_requests", "models", "tools", "mcp", "agents"]
            .map(|key| Vec::from_iter(files.iter_mut().map(|file| file.get(key))));
        let budget = budgets[0].and_then(read_budget).unwrap_or_default();
        let record_requests = !record_settings
            .into_iter()
            .flatten()
            .filter_map(Item::read_boolean)
            .any(|is_enabled| !is_enabled);

        let mut models = Models::read(
            model_maps.iter().flatten().copied(),
            options.requires_prices || budget.usd.is_some(),
            local_models,
        );
        models.choose_default(defaults[0], options.model, document.root());
        let tools = Tools::read(tool_maps.iter().flatten().copied(), server_maps.iter().flatten().copied());
        let included_defaults =
            defaults.iter().skip(1).flatten().copied().filter(|_| options.model.is_none()).collect();
        // A graph may have only tools.
        if includes[0].is_none() && teams[0].and_then(|team| team.find_value("steps")).is_none() {
            files[0].require("agents");
        }
        let agents = Agents::read(agent_maps.iter().flatten().copied(), included_defaults, models, tools);
        let only_agent = teams[0].is_none().then(|| agents.get_only_agent()).flatten();
        let team =
            only_agent.unwrap_or_else(|| read_member(files[0].require("team")?, Some("team"), &agents));
        agents.warn_of_unused_entries([agent_maps[0], tool_maps[0], server_maps[0], model_maps[0]]);
        Some(Self {
            team: team?,
            budget,
            record_requests,
            text: documents
                .iter()
                .map(|document| document.text().to_owned() + &document.join_expanded_values())
                .collect(),
            names: agents.names().map(String::from).chain(agents.tools.list_tool_names()).collect(),
            has_servers: server_maps.iter().any(Option::is_some),
            sources: documents.iter().flat_map(|document| document.sources.take()).collect(),
            warnings: document.list_warnings(),
        })
    }
}
