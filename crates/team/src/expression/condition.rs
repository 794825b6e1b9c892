//! Conditions in the Common Expression Language, where comparing values of different types is an error and never false.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators};
use cel::{Env, ExecutionError, IdedExpr, RuntimeOptions};
use consort_core::{Error, ErrorCode, Result};
use serde_json::Value;

use super::Names;
use crate::yaml::{Item, describe_unknown};

const MAX_CONDITION_BYTES: usize = 1024;
const MAX_NESTING_DEPTH: u16 = 32;
/// In a debug build, the parser needs more than a default thread has to reach its depth limit.
const PARSER_STACK_BYTES: usize = 32 << 20;
const MAX_ITERATIONS: u64 = 100_000;
const COMPARISONS: [&str; 6] = [
    operators::EQUALS,
    operators::NOT_EQUALS,
    operators::LESS,
    operators::LESS_EQUALS,
    operators::GREATER,
    operators::GREATER_EQUALS,
];

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut environment = Env::stdlib();
    environment.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
    Arc::new(environment)
});

pub(crate) struct Condition {
    source: String,
    expression: IdedExpr,
}

impl Condition {
    pub(crate) fn read(item: Item<'_>) -> Option<Self> {
        Self::parse(item.text()?).map_or_else(|problem| item.fail(problem), Some)
    }

    fn parse(source: &str) -> Result<Self, String> {
        if source.len() > MAX_CONDITION_BYTES {
            return Err(format!("the condition is longer than {MAX_CONDITION_BYTES} bytes"));
        }
        std::thread::scope(|scope| {
            let parser = std::thread::Builder::new().stack_size(PARSER_STACK_BYTES);
            let result =
                parser.spawn_scoped(scope, || Self::parse_on_this_thread(source)).map(|parser| parser.join());
            result
                .map_err(|error| format!("the condition cannot be parsed: {error}"))?
                .unwrap_or_else(|_| Err("the condition is not valid".to_owned()))
        })
    }

    fn parse_on_this_thread(source: &str) -> Result<Self, String> {
        let expression =
            ENVIRONMENT.parser().max_recursion_depth(MAX_NESTING_DEPTH).parse(source).map_err(|errors| {
                let hint = if source.contains("{{") {
                    "write it without `{{ }}`"
                } else {
                    "expected one such as `a.b > 100 && !(a.c == 'text' || a.d)`"
                };
                match errors.errors.first() {
                    Some(error) if error.msg.to_lowercase().contains("recursion") => {
                        format!("the condition is nested more than {MAX_NESTING_DEPTH} levels deep")
                    }
                    error => format!(
                        "the condition is not valid at its column {}; {hint}",
                        error.map_or(1, |error| error.pos.1)
                    ),
                }
            })?;
        Ok(Self { source: source.trim().to_owned(), expression })
    }

    /// Each unknown name, and each comparison that the schemas rule out.
    pub(crate) fn list_problems(&self, names: &Names) -> Vec<String> {
        let mut checker = Checker { names, local_names: Vec::new(), problems: Vec::new() };
        checker.check_expression(&self.expression);
        checker.problems
    }

    pub(crate) fn evaluate(&self, variables: &Value) -> Result<bool> {
        let mut context = cel::Context::with_env(ENVIRONMENT.clone());
        for (name, value) in variables.as_object().into_iter().flatten() {
            context.add_variable_from_value(name, convert_value(value));
        }
        let problem = match context.resolve(&self.expression) {
            Ok(cel::Value::Bool(result)) => return Ok(result),
            Ok(value) => format!("it gives a value of the type {}, and not true or false", value.type_of()),
            Err(ExecutionError::NoSuchKey(name)) => {
                format!("there is no field `{name}`; test for one with `has(a.b)`")
            }
            Err(error) => error.to_string(),
        };
        Err(Error::new(
            ErrorCode::Expression,
            format_args!("the condition `{}` cannot be evaluated: {problem}", self.source),
        ))
    }
}

/// Whole numbers become signed, as literals are, so that the two can be added.
fn convert_value(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(value) => cel::Value::Bool(*value),
        Value::Number(number) => number
            .as_i64()
            .map_or_else(|| cel::Value::Float(number.as_f64().unwrap_or(f64::NAN)), cel::Value::Int),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(convert_value).collect::<Vec<_>>().into(),
        Value::Object(fields) => fields
            .iter()
            .map(|(name, value)| (name.clone(), convert_value(value)))
            .collect::<HashMap<_, _>>()
            .into(),
    }
}

struct Checker<'a> {
    names: &'a Names,
    /// The variables of the enclosing macros, such as `x` in `list.all(x, x.ok)`.
    local_names: Vec<&'a str>,
    problems: Vec<String>,
}

impl<'a> Checker<'a> {
    fn check_expression(&mut self, expression: &'a IdedExpr) {
        if let Some(path) = self.read_path(expression) {
            return self.problems.extend(self.names.find_schema(&path).err());
        }
        match &expression.expr {
            Expr::Select(select) => self.check_expression(&select.operand),
            Expr::List(list) => list.elements.iter().for_each(|element| self.check_expression(element)),
            Expr::Map(map) => {
                for entry in &map.entries {
                    if let EntryExpr::MapEntry(entry) = &entry.expr {
                        [&entry.key, &entry.value].into_iter().for_each(|part| self.check_expression(part));
                    }
                }
            }
            Expr::Call(call) => self.check_call(call),
            Expr::Comprehension(comprehension) => {
                self.check_expression(&comprehension.iter_range);
                self.local_names.extend([&*comprehension.iter_var, &*comprehension.accu_var]);
                self.check_expression(&comprehension.loop_step);
                self.local_names.truncate(self.local_names.len() - 2);
            }
            _ => {}
        }
    }

    fn check_call(&mut self, call: &'a CallExpr) {
        let name = &call.func_name;
        if name.starts_with(char::is_alphabetic) && ENVIRONMENT.function(name).is_none() {
            self.problems.push(describe_unknown(
                "function",
                name,
                &["size", "contains", "startsWith", "endsWith", "matches", "int", "double", "string"],
            ));
        }
        if let [left, right] = &call.args[..]
            && COMPARISONS.contains(&name.as_str())
        {
            let is_equality = COMPARISONS[..2].contains(&name.as_str());
            self.problems.extend(self.check_comparison(left, right, is_equality).or(self.check_comparison(
                right,
                left,
                is_equality,
            )));
        }
        call.target
            .as_deref()
            .into_iter()
            .chain(&call.args)
            .for_each(|operand| self.check_expression(operand));
    }

    fn check_comparison(&self, field: &'a IdedExpr, literal: &IdedExpr, is_equality: bool) -> Option<String> {
        let (path, Expr::Literal(literal)) = (self.read_path(field)?, &literal.expr) else { return None };
        let (schema, path) = (self.names.find_schema(&path).ok()?, path.join("."));
        let literal_type = match literal {
            LiteralValue::String(text) => match schema["enum"].as_array() {
                Some(values) if is_equality && !values.iter().any(|value| value == text.inner()) => {
                    let known: Vec<_> = values.iter().filter_map(Value::as_str).collect();
                    return Some(format!(
                        "for `{path}`, {}",
                        describe_unknown("value", text.inner(), &known)
                    ));
                }
                _ => "string",
            },
            LiteralValue::Int(_) | LiteralValue::UInt(_) | LiteralValue::Double(_) => "number",
            LiteralValue::Boolean(_) => "boolean",
            _ => return None,
        };
        let field_type = schema["type"].as_str()?.replace("integer", "number");
        (field_type != literal_type)
            .then(|| format!("`{path}` has the type {field_type}, and is compared with a {literal_type}"))
    }

    /// `None` unless it is a variable that is not local, with any fields.
    fn read_path(&self, expression: &'a IdedExpr) -> Option<Vec<&'a str>> {
        let (parent, field) = match &expression.expr {
            Expr::Ident(name) => {
                return (!self.local_names.contains(&name.as_str())).then(|| vec![name.as_str()]);
            }
            Expr::Select(select) => (&*select.operand, select.field.as_str()),
            Expr::Call(CallExpr { func_name, args, .. }) if func_name == operators::INDEX => {
                match &args[..] {
                    [parent, IdedExpr { expr: Expr::Literal(LiteralValue::String(field)), .. }] => {
                        (parent, field.inner())
                    }
                    _ => return None,
                }
            }
            _ => return None,
        };
        Some([self.read_path(parent)?, vec![field]].concat())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn evaluate(source: &str) -> Option<bool> {
        let variables = json!({"a": {"count": 150, "price": 99.5, "text": "5", "none": null, "ok": true, "list": [1, 2]}});
        Condition::parse(source).unwrap().evaluate(&variables).ok()
    }

    #[test]
    fn valid_conditions_give_their_value() {
        for source in [
            "a.count > 100",
            "a.price < 100",
            "a.count * 2 == 300",
            "a.ok && a.text == '5'",
            "!has(a.other)",
            "a.list.all(x, x < 3)",
            "size(a.list) == 2",
            "a.text.matches('^[0-9]$')",
            "a.none == null",
        ] {
            assert_eq!(evaluate(source), Some(true), "{source}");
            assert_eq!(evaluate(&format!("!({source})")), Some(false), "{source}");
            assert_eq!(Condition::parse(source).unwrap().list_problems(&Names::new(&["a"])), [""; 0]);
        }
    }

    #[test]
    fn missing_fields_mixed_types_and_unbounded_work_are_errors() {
        let list = "[0,1,2,3,4,5,6,7,8,9]";
        let nested_loops = format!("{}true{}", format!("{list}.all(x, ").repeat(7), ")".repeat(7));
        for source in [
            "a.other > 1",
            "a.text > 100",
            "a.none > 100",
            "100 < a.text",
            "a.count",
            "a.text",
            &nested_loops,
        ] {
            assert_eq!(evaluate(source), None, "{source}");
        }
    }

    #[test]
    fn long_or_deep_conditions_are_refused() {
        for source in [
            "a".repeat(2000),
            format!("{}a{}", "(".repeat(500), ")".repeat(500)),
            "a+".repeat(500) + "a",
            "a.".repeat(500) + "a",
        ] {
            assert!(Condition::parse(&source).is_err(), "{source}");
        }
    }
}
