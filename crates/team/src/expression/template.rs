//! Jinja templates. An inserted value is never evaluated again, and an undefined one is an error.

use std::sync::LazyLock;
use std::time::SystemTime;

use consort_core::{Error, ErrorCode, Result};
use minijinja::value::Serde;
use minijinja::{Environment, ErrorKind, Output, State, UndefinedBehavior};
use serde_json::{Value, json};

use super::Names;
use crate::yaml::Item;

const MAX_TEMPLATE_BYTES: usize = 1 << 20;
/// One unit is one instruction, or 64 bytes of data.
const MAX_FUEL: u64 = 1_000_000;
const MAX_RECURSION_DEPTH: usize = 64;

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(MAX_FUEL));
    environment.set_recursion_limit(MAX_RECURSION_DEPTH);
    environment.set_formatter(write_value);
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment
});

#[derive(Clone)]
pub(crate) struct Template {
    source: String,
    /// Whether `source` is an expression with no braces.
    is_expression: bool,
    /// The variables that it reads, each with the fields that follow it.
    paths: Vec<Vec<String>>,
}

/// `context`, `task`, `today` and `now`.
pub(crate) fn create_variables(context: &Value, task: &str, now: SystemTime) -> Value {
    let now = humantime::format_rfc3339_seconds(now).to_string();
    let context = if context.is_null() { &json!({}) } else { context };
    json!({"context": context, "task": task, "today": now.split('T').next(), "now": now})
}

impl Template {
    pub(crate) fn parse(source: &str) -> Result<Self, String> {
        if source.len() > MAX_TEMPLATE_BYTES {
            return Err(format!("the template is larger than {} MiB", MAX_TEMPLATE_BYTES >> 20));
        }
        let template =
            ENVIRONMENT.template_from_str(source).map_err(|error| describe_error(&error, source))?;
        Ok(Self::from_paths(source, false, template.undeclared_variables(true)))
    }

    pub(crate) fn parse_expression(source: &str) -> Result<Self, String> {
        let expression =
            ENVIRONMENT.compile_expression(source).map_err(|error| describe_error(&error, source))?;
        Ok(Self::from_paths(source, true, expression.undeclared_variables(true)))
    }

    /// As [`parse`](Self::parse), but text that is exactly one `{{ … }}` keeps the type of its value.
    pub(crate) fn parse_typed(source: &str) -> Result<Self, String> {
        let template = Self::parse(source)?;
        let inner = source.trim().strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}"));
        let inner = inner.filter(|inner| !inner.starts_with(['-', '+']) && !inner.contains("{{"));
        Ok(inner.and_then(|inner| Self::parse_expression(inner).ok()).unwrap_or(template))
    }

    /// Reports at `item` a syntax error, and each name that `names` lacks.
    pub(crate) fn check_parsed(parsed: Result<Self, String>, item: Item<'_>, names: &Names) -> Option<Self> {
        let template = parsed.map_or_else(|problem| item.fail(problem), Some)?;
        let problems: Vec<_> =
            template.paths.iter().filter_map(|path| names.find_schema(path).err()).collect();
        problems.iter().for_each(|problem| _ = item.fail::<()>(problem));
        problems.is_empty().then_some(template)
    }

    pub(crate) fn read(item: Item<'_>, names: &Names) -> Option<Self> {
        Self::check_parsed(Self::parse(item.text()?), item, names)
    }

    pub(crate) fn get_source(&self) -> &str {
        &self.source
    }

    pub(crate) fn list_paths(&self) -> &[Vec<String>] {
        &self.paths
    }

    pub(crate) fn render_text(&self, variables: &Value) -> Result<String> {
        ENVIRONMENT
            .render_str(&self.source, Serde(variables))
            .map_err(|error| self.convert_error(&error, variables))
    }

    pub(crate) fn render_value(&self, variables: &Value) -> Result<Value> {
        if !self.is_expression {
            return self.render_text(variables).map(Value::String);
        }
        let value = ENVIRONMENT
            .compile_expression(&self.source)
            .and_then(|expression| expression.eval(Serde(variables)));
        let value = value.and_then(|value| {
            if value.is_undefined() { Err(ErrorKind::UndefinedError.into()) } else { Ok(value) }
        });
        Ok(serde_json::to_value(value.map_err(|error| self.convert_error(&error, variables))?)?)
    }

    /// Fails if it needs a field that `context` lacks. Other errors depend on the task.
    pub(crate) fn check_context(&self, context: &Value) -> Result<()> {
        let variables = create_variables(context, "", SystemTime::now());
        match ENVIRONMENT.render_str(&self.source, Serde(&variables)) {
            Err(error)
                if self
                    .list_undefined_paths(&error, &variables)
                    .iter()
                    .any(|path| path.starts_with("context.")) =>
            {
                Err(self.convert_error(&error, &variables))
            }
            _ => Ok(()),
        }
    }

    fn from_paths(source: &str, is_expression: bool, paths: impl IntoIterator<Item = String>) -> Self {
        let mut paths: Vec<Vec<_>> =
            paths.into_iter().map(|path| path.split('.').map(String::from).collect()).collect();
        paths.retain(|path| ENVIRONMENT.globals().all(|(name, _)| name != path[0]));
        paths.sort();
        Self { source: source.to_owned(), is_expression, paths }
    }

    /// Those on the line of `error` that have no value.
    fn list_undefined_paths(&self, error: &minijinja::Error, variables: &Value) -> Vec<String> {
        let line = error
            .line()
            .and_then(|number| self.source.lines().nth(number.checked_sub(1)?))
            .unwrap_or(&self.source);
        let is_undefined =
            |path: &&Vec<String>| path.iter().try_fold(variables, |value, name| value.get(name)).is_none();
        let paths = self.paths.iter().filter(is_undefined).map(|path| path.join("."));
        paths.filter(|path| error.kind() == ErrorKind::UndefinedError && line.contains(path)).collect()
    }

    fn convert_error(&self, error: &minijinja::Error, variables: &Value) -> Error {
        let message = match &self.list_undefined_paths(error, variables)[..] {
            [] => describe_error(error, &self.source),
            paths => format!(
                "`{}` is undefined; give it a value, or the template a `| default(...)`",
                paths.join("` or `")
            ),
        };
        Error::new(ErrorCode::Expression, message)
    }
}

/// Text is written as it is, and anything else as JSON.
fn write_value(
    output: &mut Output<'_>,
    _: &mut State<'_, '_>,
    value: &minijinja::Value,
) -> Result<(), minijinja::Error> {
    let convert_error =
        |error: serde_json::Error| minijinja::Error::new(ErrorKind::InvalidOperation, error.to_string());
    match value.as_str() {
        Some(text) => Ok(output.write_str(text)?),
        // Only an `if` with no `else` gets here undefined.
        None if value.is_undefined() => Ok(()),
        None => Ok(output.write_str(&serde_json::to_string(value).map_err(convert_error)?)?),
    }
}

fn describe_error(error: &minijinja::Error, source: &str) -> String {
    if error.kind() == ErrorKind::OutOfFuel {
        return format!("the template exceeds its limit of {MAX_FUEL} instructions, or 64 MB of text");
    }
    let detail = error.detail().map(|detail| format!(": {detail}")).unwrap_or_default();
    let excerpt = error
        .range()
        .and_then(|range| source.get(range))
        .map(str::trim)
        .filter(|text| (1..80).contains(&text.len()) && !text.contains('\n'));
    let excerpt = excerpt.map(|text| format!(" at `{text}`")).unwrap_or_default();
    format!("{}{detail}{excerpt}, on line {} of the template", error.kind(), error.line().unwrap_or(1))
}
