//! Suite files, and the tables that go with them.

mod cases;
mod datasets;
mod examiners;
pub(crate) mod keys;
mod mocks;
mod names;
mod recorded;
mod scenarios;
mod scores;

use std::path::{Path, PathBuf};

use consort_agent::{AgentHandle, BuildError, LlmAgent, Runner};
use consort_eval::{Gate, Judge, Scenario, Suite, ThreadSelection};
use consort_llm::{ModelError, Observer};
use consort_models::{LocalModels, read_address_variables};

use self::examiners::{Conversations, read_examiners};
use self::names::Names;
use self::scenarios::Reader;
pub use self::scores::read_scores;
use crate::team_file::LoadOptions;
use crate::team_file::budget::read_budget;
use crate::team_file::models::Models;
use crate::yaml::{Document, Fields, Item, set_if_given};
use crate::{FileError, TeamFile};

/// A suite file, checked and ready to run. Loading one calls no model and needs no key.
#[derive(Debug)]
#[non_exhaustive]
pub struct SuiteFile {
    /// Its scenarios, cases and examiners.
    pub suite: Suite,
    /// Its judge, if anything is judged.
    pub judge: Option<Judge>,
    /// What the results must reach, if it says.
    pub gate: Option<Gate>,
    /// The stored threads to add to `suite`, with [`ThreadSelection::load_scenarios`].
    pub threads: Option<ThreadSelection>,
    /// Whom to evaluate. There is none if all conversations are recorded.
    pub contenders: Vec<Contender>,
    local_models: LocalModels,
}

/// A team, or an agent behind an endpoint.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Contender {
    /// The file's path as it was given, or the endpoint's model.
    pub name: String,
    /// The team file, unless it is an endpoint.
    pub file: Option<PathBuf>,
    /// Runs it, within its budget.
    pub runner: Runner<AgentHandle>,
    /// For [`Evaluation::resuming`](consort_eval::Evaluation::resuming).
    pub version: String,
    /// Of its agents and tools.
    names: Vec<String>,
    has_servers: bool,
}

impl SuiteFile {
    /// Reads a suite and its team, and reports every error in them. Any `teams` replace its own.
    pub fn load(path: impl AsRef<Path>, teams: &[PathBuf]) -> Result<Self, FileError> {
        let document = Document::read(path.as_ref(), &keys::ROOT)?.expand_variables()?;
        let file = read_suite_file(document.root(), teams);
        document.finish(file)
    }

    /// Whether this file is meant as a suite, and not as a team.
    pub fn is_suite(path: impl AsRef<Path>) -> bool {
        let is_telling = |(key, _): &(Item<'_>, Item<'_>)| {
            matches!(
                key.text(),
                Some(
                    "scenarios"
                        | "cases"
                        | "scenario"
                        | "target"
                        | "trials"
                        | "gate"
                        | "transcripts"
                        | "threads"
                )
            )
        };
        Document::read(path.as_ref(), &keys::ROOT).is_ok_and(|document| {
            document.root().read_entries().is_some_and(|keys| keys.iter().any(is_telling))
        })
    }

    /// Loads the local models now, so that no trial's time includes that.
    pub async fn load_models(&self, observer: &dyn Observer) -> Result<(), ModelError> {
        self.local_models.load_all(observer).await
    }
}

impl Contender {
    fn of_file(path: &Path, requires_prices: bool, local_models: &LocalModels) -> Result<Self, FileError> {
        let team = TeamFile::load_with_options(
            path,
            &LoadOptions { requires_prices, ..LoadOptions::default() },
            local_models,
        )?;
        Ok(Self {
            name: path.display().to_string(),
            file: Some(path.to_owned()),
            runner: team.runner(),
            version: team.version() + &read_address_variables(),
            has_servers: team.has_servers,
            names: team.names,
        })
    }

    fn of_target(target: Item<'_>, models: &mut Models<'_>) -> Option<Self> {
        let (name, model) = (target.text()?, models.for_agent(target, Some(target))?);
        let version = [model.id(), &models.format_settings(Some(target)), &read_address_variables()].concat();
        let agent = target.report_build_errors(LlmAgent::new("target", model).build())?;
        Some(Self {
            name: name.to_owned(),
            file: None,
            runner: Runner::new(agent),
            version,
            names: Vec::new(),
            has_servers: false,
        })
    }
}

fn read_suite_file(root: Item<'_>, teams: &[PathBuf]) -> Option<SuiteFile> {
    let (mut file, local_models) = (root.fields()?, LocalModels::default());
    let budget = file.get("budget").and_then(|item| match read_budget(item)? {
        budget if budget.time.is_some() => {
            item.fail("a suite's budget has `calls`, `tokens` and `usd`, but no `seconds`")
        }
        budget => Some(budget),
    });
    let requires_prices = budget.is_some_and(|budget| budget.usd.is_some());
    let mut models = Models::read(file.get("models"), requires_prices, &local_models);
    let contenders = read_contenders(&mut file, teams, &mut models, |path| {
        Contender::of_file(path, requires_prices, &local_models)
    });
    let names = Names {
        known: contenders
            .iter()
            .flatten()
            .all(|contender| contender.file.is_some())
            .then(|| contenders.iter().flatten().flat_map(|contender| contender.names.clone()).collect()),
        has_servers: contenders
            .as_ref()
            .is_none_or(|contenders| contenders.iter().any(|contender| contender.has_servers)),
    };

    let goals = file.get("goals").and_then(|item| item.read_one_or_each(Item::text)).unwrap_or_default();
    let reader = Reader { directory: root.directory(), names, has_suite_goals: !goals.is_empty() };
    let expect = file.get("expect").and_then(|item| reader.expect(item)).unwrap_or_default();
    let (has_own_checks, expect_problems) = (!expect.is_empty() || !goals.is_empty(), expect.list_problems());
    let has_expect = !expect.is_empty();
    let mut scenarios = file.get("scenarios").and_then(|item| reader.scenarios(item)).unwrap_or_default();
    let transcripts = file.get("transcripts").and_then(recorded::read_transcripts);
    let threads = file.get("threads").and_then(recorded::read_thread_selection);
    let conversations = Conversations {
        has_simulated: scenarios.iter().any(Scenario::is_simulated),
        has_dialogues: !scenarios.is_empty() || transcripts.is_some() || threads.is_some(),
    };
    let cases = file.get("cases").and_then(|item| {
        item.report_included_errors(cases::read_cases(&item.path()?, &reader.names, has_own_checks))
    });
    scenarios.extend(cases.into_iter().chain(transcripts).flatten());
    let has_only_threads = scenarios.is_empty() && threads.is_some();

    let mut suite = goals.iter().copied().fold(Suite::new(scenarios).expect(expect), Suite::goal);
    suite = mocks::read_mocks(file.get("mocks"), &reader.names).into_iter().fold(suite, Suite::mock);
    let gate = file.get("gate").and_then(read_gate);
    suite = set_if_given(
        set_if_given(settings(suite, &mut file, &reader), budget, Suite::budget),
        gate,
        Suite::gate,
    );
    let (suite, judge) = read_examiners(suite, &mut file, &mut models, conversations);
    let is_judged = judge.is_some() && (!goals.is_empty() || file.get("criteria").is_some());
    drop((file, models));
    match (root.get_problem_count(), has_only_threads) {
        (0, false) => root.report_build_errors(suite.check()),
        // The rest is checked once the threads are loaded.
        (0, true) if has_expect || is_judged => root.report_build_errors(BuildError::check(expect_problems)),
        (0, true) => root.fail_unlocated("every thread would pass; add `expect`, or `goals` and a judge"),
        _ => None,
    }?;
    Some(SuiteFile { suite, judge, gate, threads, contenders: contenders?, local_models })
}

fn read_contenders(
    file: &mut Fields<'_>,
    teams: &[PathBuf],
    models: &mut Models<'_>,
    load_team: impl Fn(&Path) -> Result<Contender, FileError>,
) -> Option<Vec<Contender>> {
    let (root, team, target) = (file.item(), file.get("team"), file.get("target"));
    let [scenarios, cases, transcripts, threads] =
        ["scenarios", "cases", "transcripts", "threads"].map(|key| file.get(key).is_some());
    let load_own_team =
        |team: Item<'_>| team.report_included_errors(load_team(&team.path()?)).map(|only| vec![only]);
    if (transcripts || threads) && !scenarios && !cases {
        return match team.or(target) {
            None if teams.is_empty() => Some(Vec::new()),
            None => root.fail_unlocated(
                "its conversations have already happened, so no other team can be evaluated on it",
            ),
            // Its names still find the misspellings in `expect`.
            Some(item) if teams.is_empty() && team.is_some() => load_own_team(item),
            Some(item) => item.fail("recorded conversations run no team and no `target`"),
        };
    }
    match (team, target) {
        _ if !teams.is_empty() => teams.iter().map(|path| load_team(path)).collect::<Result<_, _>>().map_or_else(|error| root.fail_unlocated(error), Some),
        (Some(team), None) => load_own_team(team),
        (None, Some(target)) => Contender::of_target(target, models).map(|only| vec![only]),
        _ => root.fail("a suite with scenarios or cases needs one of `team` (a team file) and `target` (a model behind an endpoint)"),
    }
}

fn settings(suite: Suite, file: &mut Fields<'_>, reader: &Reader<'_>) -> Suite {
    let suite = set_if_given(suite, file.get("trials").and_then(Item::count), Suite::trials);
    let suite = set_if_given(suite, file.get("max_turns").and_then(Item::count), Suite::max_turns);
    let suite = set_if_given(suite, file.get("judge_every").and_then(Item::count), Suite::judge_every);
    let suite = set_if_given(suite, file.get("concurrency").and_then(Item::count), Suite::concurrency);
    set_if_given(suite, file.get("setup").and_then(|item| reader.command(item)), Suite::setup)
}

fn read_gate(item: Item<'_>) -> Option<Gate> {
    let mut fields = item.fields()?;
    let pass_rate = fields.get("pass_rate").and_then(|item| item.number(1.0)).unwrap_or(0.0);
    Some(Gate::new(pass_rate, fields.get("max_errored").and_then(Item::read_integer).unwrap_or(0)))
}
