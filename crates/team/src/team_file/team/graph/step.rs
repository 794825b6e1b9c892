//! One entry of `steps:`.

use consort_agent::{Error, Tool};
use consort_core::ErrorCode;
use consort_steps::{END, Step};
use serde_json::{Value, json};

use super::END_KEYWORD;
use super::variables::{create_step_variables, render_in_scope, render_text_in_scope};
use crate::expression::{Condition, Names, Template, ValueTemplate};
use crate::team_file::policy::read_responder;
use crate::team_file::team::{AgentResolver, read_member};
use crate::team_file::tools::AgentCapability;
use crate::yaml::{Fields, Item, set_if_given};

pub(super) struct StepReader<'a, 'b> {
    pub(super) agents: &'b dyn AgentResolver<'a>,
    pub(super) names: Names,
    /// What `next` may name.
    pub(super) targets: Vec<&'a str>,
}

/// A step that may run next, with its condition.
type Transition<'a> = (&'a str, Option<Condition>);

impl<'a> StepReader<'a, '_> {
    pub(super) fn read_step(&self, name: &'a str, settings: Item<'a>) -> Option<Step> {
        let mut fields = settings.fields()?;
        let (list, next) = (fields.get("for_each"), fields.get("next"));
        let concurrency = list.and_then(|_| fields.get("concurrency")).and_then(Item::count);
        if let Some(key) = fields.take_unasked("concurrency") {
            key.fail::<()>("`concurrency` counts the items of `for_each`, which this step does not have");
        }
        let items = list.and_then(|list| self.read_items(list));
        let item_names = list.map(|list| {
            self.names.clone().with_variable("item", self.find_item_schema(list).unwrap_or(json!({})))
        });
        let step = self.read_action(name, &mut fields, item_names.as_ref().unwrap_or(&self.names));
        let step = match next {
            Some(next) => self.add_transitions(step, next),
            None => step,
        };
        let step = set_if_given(step?, concurrency, Step::concurrency);
        let Some(render_items) = items.map(render_in_scope) else { return Some(step) };
        Some(step.for_each(move |scope| match render_items(scope)? {
            Value::Array(items) => Ok(items),
            _ => Err(Error::new(ErrorCode::Expression, "the value of `for_each` is not a list")),
        }))
    }

    fn read_action(&self, name: &'a str, fields: &mut Fields<'a>, names: &Names) -> Option<Step> {
        match ["agent", "tool", "ask", "wait"].map(|key| fields.get(key)) {
            [Some(agent), None, None, None] => {
                let input = fields.get("input").and_then(|input| Template::read(input, names));
                let step = Step::agent(read_member(agent, Some(name), self.agents)?);
                Some(set_if_given(step, input.map(render_text_in_scope), Step::input))
            }
            [None, Some(tool), None, None] => self.read_tool_call(tool, fields.get("arguments"), names),
            [None, None, Some(prompt), None] => {
                let (responder, timeout) = (
                    fields.get("responder").and_then(read_responder),
                    fields.get("timeout").and_then(Item::read_duration),
                );
                let step = Step::ask(render_text_in_scope(Template::read(prompt, names)?));
                Some(set_if_given(set_if_given(step, responder, Step::responder), timeout, Step::timeout))
            }
            [None, None, None, Some(duration)] => duration.read_duration().map(Step::wait),
            _ => {
                fields.skip_unknown_key_check();
                fields.item().fail("a step needs exactly one of `agent`, `tool`, `ask` and `wait`")
            }
        }
    }

    fn read_tool_call(&self, tool: Item<'a>, arguments: Option<Item<'a>>, names: &Names) -> Option<Step> {
        let capability = self.agents.resolve_tool(tool);
        let template = arguments.map_or(Some(ValueTemplate::Map(Vec::new())), |arguments| {
            ValueTemplate::read(arguments, names)
        })?;
        match capability? {
            AgentCapability::Server(server) if tool.text()?.contains('/') => {
                Some(Step::toolset(*server, render_in_scope(template)))
            }
            AgentCapability::Tools(ref tools) if let [only] = &tools[..] => {
                check_arguments(&template, only.spec().parameters.portable(), arguments.unwrap_or(tool));
                Some(Step::tool(only.clone(), render_in_scope(template)))
            }
            _ => tool.fail(format_args!("a step calls one tool; write `{}/TOOL`", tool.text()?)),
        }
    }

    /// A list, or an expression with or without braces.
    fn read_items(&self, list: Item<'a>) -> Option<ValueTemplate> {
        if list.is_list() || list.text()?.contains("{{") {
            return ValueTemplate::read(list, &self.names);
        }
        Template::check_parsed(Template::parse_expression(list.text()?), list, &self.names)
            .map(ValueTemplate::Template)
    }

    /// `None` unless `list` is a plain path.
    fn find_item_schema(&self, list: Item<'a>) -> Option<Value> {
        let path: Vec<_> = Some(list)
            .filter(|list| !list.is_list())?
            .text()?
            .trim_matches(['{', '}', ' '])
            .split('.')
            .collect();
        let schema = self.names.find_schema(&path).ok()?;
        match schema["type"].as_str() {
            Some(kind) if kind != "array" && !path.iter().any(|name| name.contains(['(', '|', '['])) => {
                list.fail(format_args!("`for_each` needs a list, and this has the type {kind}"))
            }
            _ => schema.get("items").cloned(),
        }
    }

    /// It reads `next` even without a `step`, so that all problems are reported.
    fn add_transitions(&self, step: Option<Step>, next: Item<'a>) -> Option<Step> {
        let items = next.read_one_or_each(Some)?;
        let transitions = next.read_one_or_each(|item| self.read_transition(item))?;
        if !items.iter().any(|item| item.is_map()) {
            return Some(transitions.into_iter().fold(step?, |step, (target, _)| step.next(target)));
        }
        if let Some(item) = items.iter().find(|item| !item.is_map()) {
            return item
                .fail("`next` has either names, which all run, or `{when, to}` entries; write `{to: NAME}`");
        }
        if let Some(item) = transitions
            .iter()
            .position(|(_, condition)| condition.is_none())
            .and_then(|index| items.get(index + 1))
        {
            return item.fail("this entry is never reached, because the one before it has no `when`");
        }
        Some(transitions.into_iter().fold(step?, |step, (target, condition)| match condition {
            Some(condition) => {
                step.next_if(target, move |scope| condition.evaluate(&create_step_variables(scope, |_| true)))
            }
            None => step.otherwise(target),
        }))
    }

    fn read_transition(&self, item: Item<'a>) -> Option<Transition<'a>> {
        let read_target = |item: Item<'a>| {
            item.read_choice("step", &self.targets).map(|name| if name == END_KEYWORD { END } else { name })
        };
        if !item.is_map() {
            return Some((read_target(item)?, None));
        }
        let mut fields = item.fields()?;
        let target = fields.require("to").and_then(read_target);
        let Some(when) = fields.get("when") else { return Some((target?, None)) };
        let condition = Condition::read(when)?;
        condition.list_problems(&self.names).iter().for_each(|problem| _ = when.fail::<()>(problem));
        Some((target?, Some(condition)))
    }
}

/// Reports a required argument that is missing. The values are checked when the call is made.
fn check_arguments(template: &ValueTemplate, parameters: &Value, item: Item<'_>) {
    match template {
        ValueTemplate::Map(entries) => {
            let required = parameters["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            for name in required.filter(|name| entries.iter().all(|(key, _)| key != name)) {
                item.fail::<()>(format_args!("the tool requires the argument `{name}`"));
            }
        }
        ValueTemplate::Template(_) => {}
        _ => _ = item.fail::<()>("expected a map of arguments, or one `{{ ... }}` that gives a map"),
    }
}
