//! The columns of promptfoo's and Inspect's data sets.

use consort_eval::Expect;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::cases::list_texts;
use crate::table::Cell;

const EXPECTED: &str = "__expected";

/// A threshold or a transform would change the result, so other keys are errors.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Assertion<'a> {
    r#type: String,
    #[serde(borrow)]
    value: Option<&'a RawValue>,
    #[serde(rename = "metric")]
    _metric: Option<String>,
}

pub(super) fn is_dataset_column(name: &str) -> bool {
    let is_expected = name
        .strip_prefix(EXPECTED)
        .is_some_and(|number| number.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_'));
    is_expected || ["target", "assert", "vars", "options", "context", "__prefix", "__suffix"].contains(&name)
}

pub(super) fn is_unsupported_column(name: &str) -> bool {
    let is_note = ["__description", "__metric"].contains(&name) || name.starts_with("__metadata");
    name.starts_with("__") && !is_note
        || ["_expected", "targets", "choices", "files", "sandbox"].contains(&name)
}

/// promptfoo has no `input`: each of its other columns is a variable of a prompt that is kept elsewhere.
pub(super) fn find_input_column(header: &[String]) -> Result<Option<usize>, String> {
    if !header.iter().any(|name| name.starts_with(EXPECTED)) {
        return Ok(header.iter().position(|name| name == "vars"));
    }
    let is_variable =
        |(_, name): &(usize, &String)| !name.is_empty() && !name.starts_with("__") && *name != "id";
    let (indices, names): (Vec<_>, Vec<_>) =
        header.iter().enumerate().filter(is_variable).map(|(index, name)| (index, name.as_str())).unzip();
    if indices.len() > 1 { Err(describe_ambiguous_input(&names)) } else { Ok(indices.first().copied()) }
}

pub(super) fn render_input(input: &Cell<'_>, extra_cells: &[(&str, Cell<'_>)]) -> Result<String, String> {
    let get_text = |name: &str| {
        extra_cells.iter().find(|(column, _)| *column == name).map_or("", |(_, cell)| &cell.text)
    };
    let mut text = input.text.clone();
    if !text.is_empty() && text == get_text("vars") {
        let variables: IndexMap<String, &RawValue> =
            serde_json::from_str(&input.text).map_err(|_| "`vars` must be a JSON object")?;
        let only_variable = variables.values().next().filter(|_| variables.len() == 1);
        let names: Vec<_> = variables.keys().map(String::as_str).collect();
        let variable = Cell::from_json(
            variables.get("input").or(only_variable).ok_or_else(|| describe_ambiguous_input(&names))?,
        );
        if variable.is_json || variable.text.starts_with("file://") {
            return Err(format!(
                "the variable {} needs promptfoo to expand it; write the text itself",
                variable.text
            ));
        }
        text = variable.text;
    }
    let parts = [get_text("__prefix"), &text, get_text("__suffix")];
    Ok(parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" "))
}

pub(super) fn add_checks(mut expect: Expect, extra_cells: &[(&str, Cell<'_>)]) -> Result<Expect, String> {
    for (name, cell) in extra_cells {
        if name.starts_with(EXPECTED) {
            expect = expect
                .parse_promptfoo_cell(&cell.text)
                .map_err(|problem| format!("in `{name}`, {problem}"))?;
        } else if *name == "options" && cell.is_json && cell.text != "{}" {
            return Err("`options` would be ignored; put their effect in the input and the checks".into());
        } else if *name == "target" {
            let targets = list_texts(cell, |_| false)?;
            if !targets.is_empty() {
                expect = expect.contains_any(&targets);
            }
        } else if *name == "assert" {
            let assertions: Vec<Assertion<'_>> = serde_json::from_str(&cell.text)
                .map_err(|error| format!("`assert` must be a list of `type` and `value`: {error}"))?;
            for Assertion { r#type: kind, value, .. } in assertions {
                let values = list_texts(&value.map(Cell::from_json).unwrap_or_default(), |_| false)?;
                expect = expect
                    .add_promptfoo_assertion(&kind, &values)
                    .map_err(|problem| format!("in `assert`, {problem}"))?;
            }
        }
    }
    Ok(expect)
}

fn describe_ambiguous_input(names: &[&str]) -> String {
    format!(
        "the message must be one variable, but there are `{}`; put the whole message in one called `input`",
        names.join("`, `")
    )
}
