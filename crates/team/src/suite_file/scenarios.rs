//! `scenarios:`, and what they expect.

use std::path::Path;
use std::time::Duration;

use consort_agent::{BuildError, CommandTool, ToolQuestion};
use consort_eval::{Behavior, Expect, Scenario, ToolPattern};
use consort_llm::{Schema, ToolSpec};
use serde_json::{Value, json};

use super::mocks::read_mocks;
use super::names::{Names, UNSEEN};
use crate::yaml::command::{self, Command};
use crate::yaml::{Document, Item, read_variable_name, set_if_given};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(300);

pub(super) struct Reader<'a> {
    /// The suite's, in which commands run even if another file gives them.
    pub(super) directory: &'a Path,
    pub(super) names: Names,
    pub(super) has_suite_goals: bool,
}

impl Reader<'_> {
    /// A list, or the path of a JSON Lines file.
    pub(super) fn scenarios(&self, item: Item<'_>) -> Option<Vec<Scenario>> {
        if item.is_list() || item.is_map() {
            return item.read_each(|scenario| self.scenario(scenario));
        }
        let document =
            item.report_included_errors(Document::read_lines(&item.path()?, &super::keys::SCENARIOS))?;
        let scenarios = document.root().read_each(|scenario| self.scenario(scenario));
        item.report_included_errors(document.finish(scenarios))
    }

    /// `[program, arguments]`, or `{command, env, timeout}`.
    pub(super) fn command(&self, item: Item<'_>) -> Option<CommandTool> {
        let mut fields = item.is_map().then(|| item.fields()).flatten();
        let mut get = |key| fields.as_mut()?.get(key);
        let (variables, timeout) = (
            get("env").and_then(|item| item.read_each(read_variable_name)),
            get("timeout").and_then(Item::read_duration),
        );
        let words = fields.as_mut().map_or(Some(item), |fields| fields.require("command"));
        let command = Command { directory: self.directory.to_owned(), ..Command::read(words?)? };
        let version = command::compute_version(&json!(command.words).to_string(), &command.list_files());
        let spec = ToolSpec::new("command", version, Schema::unchecked(json!({"type": "object"})));
        Some(
            CommandTool::new(spec, command.to_command_line().env(variables.unwrap_or_default()))
                .timeout(timeout.unwrap_or(COMMAND_TIMEOUT)),
        )
    }

    fn scenario(&self, item: Item<'_>) -> Option<Scenario> {
        let mut fields = item.fields()?;
        let name = fields.require("name").and_then(Item::text);
        let messages = fields.get("messages");
        let goals = if messages.is_some() || self.has_suite_goals {
            fields.get("goals")
        } else {
            fields.require("goals")
        };
        let mut scenario = Scenario::new(name.unwrap_or_default());
        scenario = goals
            .and_then(|item| item.read_one_or_each(Item::text))
            .into_iter()
            .flatten()
            .fold(scenario, Scenario::goal);
        scenario = set_if_given(
            scenario,
            messages.and_then(|item| item.read_one_or_each(Item::text)),
            Scenario::messages,
        );
        scenario = set_if_given(scenario, fields.get("persona").and_then(Item::text), Scenario::persona);
        scenario = set_if_given(
            scenario,
            fields.get("behavior").and_then(|item| item.read_keyword("behavior", Behavior::ALL)),
            Scenario::behavior,
        );
        scenario = set_if_given(
            scenario,
            fields.get("initial_message").and_then(Item::text),
            Scenario::initial_message,
        );
        scenario = set_if_given(
            scenario,
            fields.get("context").and_then(|item| item.read_entries().and(item.json())),
            Scenario::context,
        );
        scenario =
            set_if_given(scenario, fields.get("required").and_then(Item::read_boolean), Scenario::required);
        scenario =
            set_if_given(scenario, fields.get("expect").and_then(|item| self.expect(item)), Scenario::expect);
        scenario = read_mocks(fields.get("mocks"), &self.names).into_iter().fold(scenario, Scenario::mock);
        for (kind, answer) in fields.get("answers").and_then(Item::read_entries).unwrap_or_default() {
            if let Some((kind, answer)) = self.read_answer(kind, answer) {
                scenario = scenario.answer(kind, answer);
            }
        }
        name?;
        item.report_build_errors(BuildError::check(scenario.problems())).map(|()| scenario)
    }

    fn read_answer<'a>(&self, kind: Item<'a>, answer: Item<'a>) -> Option<(&'a str, Value)> {
        let kind = kind.read_choice("kind of question", &["approval", "choice", "in_doubt", "input"])?;
        if let Some(question) = ToolQuestion::from_kind(kind)
            && answer.is_map()
        {
            for (key, value) in answer.read_entries()? {
                // A key that names a tool has that tool's answer. Any other may be an argument.
                match (self.names.is_known(key.text()?), question.check_answer(&value.json()?)) {
                    (true, Err(problem)) => value.fail(problem)?,
                    (false, Ok(())) if !value.is_map() => _ = self.name(key)?,
                    _ => {}
                }
            }
        }
        Some((kind, answer.json()?))
    }

    pub(super) fn expect(&self, item: Item<'_>) -> Option<Expect> {
        let mut fields = item.fields()?;
        let mut inside = |key| {
            fields
                .get(key)
                .and_then(|item| if self.names.known.is_some() { Some(item) } else { item.fail(UNSEEN) })
        };
        let expect =
            set_if_given(Expect::new(), inside("agent").and_then(|item| self.name(item)), Expect::agent);
        let expect = inside("handoffs")
            .and_then(|item| item.read_each(|item| self.name(item)))
            .into_iter()
            .fold(expect, Expect::handoffs);
        let mut tools = |key| inside(key).and_then(|item| item.read_one_or_each(|item| self.tool(item)));
        let expect = set_if_given(expect, tools("tools"), Expect::tools);
        let expect = set_if_given(expect, tools("tools_in_order"), Expect::tools_in_order);
        let expect = expect.not_tools(tools("not_tools").into_iter().flatten());
        let mut texts =
            |key| fields.get(key).and_then(|item| item.read_one_or_each(Item::text)).into_iter().flatten();
        let expect = texts("contains").fold(expect, Expect::contains);
        let expect = texts("not_contains").fold(expect, Expect::not_contains);
        let expect = texts("matches").fold(expect, Expect::matches);
        let expect = texts("rubric").fold(expect, Expect::rubric);
        let expect = set_if_given(expect, fields.get("schema").and_then(Item::schema), Expect::schema);
        let expect = set_if_given(expect, fields.get("max_turns").and_then(Item::count), Expect::max_turns);
        let expect = set_if_given(expect, fields.get("max_tokens").and_then(Item::count), Expect::max_tokens);
        let expect =
            set_if_given(expect, fields.get("max_usd").and_then(Item::read_positive_number), Expect::max_usd);
        Some(
            fields
                .get("check")
                .and_then(|item| self.command(item))
                .into_iter()
                .fold(expect, Expect::final_state),
        )
    }

    fn name<'a>(&self, item: Item<'a>) -> Option<&'a str> {
        self.names.check(item.text()?).map_or_else(|problem| item.fail(problem), |()| item.text())
    }

    /// A name, or `{name, arguments}`.
    fn tool(&self, item: Item<'_>) -> Option<ToolPattern> {
        let read_name = |item: Item<'_>| {
            self.names
                .check_tool(item.text()?)
                .map_or_else(|problem| item.fail(problem), |()| item.text().map(String::from))
        };
        if !item.is_map() {
            return read_name(item).as_deref().map(ToolPattern::from);
        }
        let mut fields = item.fields()?;
        let (name, arguments) = (fields.require("name"), fields.get("arguments"));
        Some(ToolPattern::with(
            &read_name(name?)?,
            arguments.map_or(Some(json!({})), |item| item.read_entries().and(item.json()))?,
        ))
    }
}
