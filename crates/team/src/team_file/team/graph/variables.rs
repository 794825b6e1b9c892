//! What a graph's templates and conditions can read: its schema when the file is loaded, and its values in a run.

use consort_agent::Result;
use consort_steps::Scope;
use serde_json::{Map, Value, json};

use crate::expression::{Names, Template, ValueTemplate, create_variables};
use crate::team_file::team::AgentResolver;
use crate::yaml::Item;

const STEPS: &str = "steps";

pub(super) fn describe_variables<'a>(
    steps: &[(&str, Item<'a>, Item<'a>)],
    agents: &dyn AgentResolver<'a>,
) -> Names {
    let describe_step = |settings: Item<'a>| {
        let mut properties = json!({"text": {"type": "string"}});
        match (settings.find_value("agent"), settings.find_value("tool")) {
            (Some(agent), _) if !agent.is_map() => {
                if let Some(schema) = agent.text().and_then(|name| agents.find_output_schema(name)) {
                    properties["data"] = schema.portable().clone();
                }
            }
            (None, None) => {}
            _ => properties["data"] = json!({}),
        }
        if settings.find_value("for_each").is_some() {
            properties = json!({"text": {"type": "string"}, "data": {"type": "array"}, "results": {"type": "array", "items": {"properties": properties}}});
        }
        json!({"properties": properties})
    };
    let properties: Value =
        steps.iter().map(|(name, _, settings)| (*name, describe_step(*settings))).collect();
    Names::for_prompt()
        .with_variable(STEPS, json!({"properties": properties}))
        .with_variable("previous", json!({"type": "string"}))
}

/// Only the steps that `is_read` accepts are copied, because this runs for each item of a list.
pub(super) fn create_step_variables(scope: &Scope<'_>, is_read: impl Fn(&str) -> bool) -> Value {
    let mut variables = create_variables(scope.context, scope.task, scope.now);
    let steps: Map<_, _> = scope
        .steps
        .iter()
        .filter(|(name, _)| is_read(name))
        .map(|(name, result)| (name.to_string(), json!(result)))
        .collect();
    variables[STEPS] = steps.into();
    variables["previous"] = scope.previous.as_str().into();
    if let Some(item) = scope.item {
        variables["item"] = item.clone();
    }
    variables
}

pub(super) fn render_in_scope(
    template: ValueTemplate,
) -> impl Fn(&Scope<'_>) -> Result<Value> + Send + Sync + 'static {
    let paths = template.list_paths();
    move |scope| template.render_value(&create_step_variables(scope, |step| reads_step(&paths, step)))
}

pub(super) fn render_text_in_scope(
    template: Template,
) -> impl Fn(&Scope<'_>) -> Result<String> + Send + Sync + 'static {
    move |scope| {
        template.render_text(&create_step_variables(scope, |step| reads_step(template.list_paths(), step)))
    }
}

fn reads_step(paths: &[Vec<String>], step: &str) -> bool {
    // With two names, the second may be a method, as in `steps.items()`.
    paths.iter().any(|path| path[0] == STEPS && (path.len() < 3 || path[1] == step))
}
