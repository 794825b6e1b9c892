//! `cases:`, a table of one-turn cases.

use std::collections::HashMap;
use std::path::Path;

use consort_eval::{Expect, Scenario, ToolPattern, parse_input_messages};
use consort_llm::Message;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::datasets;
use super::names::Names;
use crate::FileError;
use crate::table::{Cell, Columns, Row, read_table_text};
use crate::yaml::set_if_given;

const COLUMNS: Columns<12> = Columns {
    names: [
        "input",
        "agent",
        "handoffs",
        "tools",
        "tools_in_order",
        "not_tools",
        "contains",
        "not_contains",
        "matches",
        "rubric",
        "id",
        "required",
    ],
    required_count: 1,
    is_extra: datasets::is_dataset_column,
    is_unsupported: |name| {
        name.starts_with("expect")
            || datasets::is_unsupported_column(name)
            || ["schema", "check", "max_turns", "max_tokens", "max_usd", "mocks", "goals"].contains(&name)
    },
    find_substitute: datasets::find_input_column,
    max_rows: 1_000_000,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ToolEntry {
    name: String,
    #[serde(default)]
    arguments: Map<String, Value>,
}

/// Unless the suite `has_own_checks`, a row with no check is an error.
pub(super) fn read_cases(
    path: &Path,
    names: &Names,
    has_own_checks: bool,
) -> Result<Vec<Scenario>, FileError> {
    let (mut cases, mut name_counts) = (Vec::new(), HashMap::new());
    COLUMNS.parse_rows(path, &read_table_text(path)?, |Row { cells, extra_cells, .. }| {
        let [input, check_cells @ .., id, required] = cells;
        let expect = datasets::add_checks(read_checks(check_cells, names)?, &extra_cells)?;

        let (history, input) = read_input(&input, &extra_cells)?;
        if let Some(problem) = expect.list_problems().pop() {
            return Err(problem);
        }
        if expect.is_empty() && !has_own_checks {
            return Err(describe_unchecked_case());
        }
        // By its input and not its row, so that results still pair up when rows are moved.
        let name = if id.text.is_empty() { &input } else { &*id.text };
        let name = match *name_counts.entry(name.to_owned()).and_modify(|count| *count += 1).or_insert(1) {
            1 => name.to_owned(),
            count if id.text.is_empty() => format!("{name} ({count})"),
            _ => return Err(format!("an earlier row has the id `{name}` too")),
        };
        let context = extra_cells
            .iter()
            .find(|(column, _)| *column == "context")
            .and_then(|(_, cell)| serde_json::from_str(&cell.text).ok());
        let case = Scenario::case(&name, &input)
            .history(history)
            .expect(expect)
            .required(parse_flag(&required.text)?);
        cases.push(set_if_given(case, context.map(Value::Object), Scenario::context));
        Ok(())
    })?;
    Ok(cases)
}

/// `cells` are those of the columns from `agent` to `rubric`.
fn read_checks(cells: [Cell<'_>; 9], names: &Names) -> Result<Expect, String> {
    let [agent, handoffs, tools, in_order, not_tools, contains, not_contains, matches, rubric] = cells;
    let mut expect = Expect::new();
    if !agent.text.is_empty() {
        names.check(&agent.text)?;
        expect = expect.agent(&agent.text);
    }
    let handoffs = list_texts(&handoffs, |character| ",;|\n".contains(character))?;
    if !handoffs.is_empty() {
        handoffs.iter().try_for_each(|name| names.check(name))?;
        expect = expect.handoffs(handoffs);
    }
    let (tools, in_order) = (list_tools(&tools, names)?, list_tools(&in_order, names)?);
    if !tools.is_empty() {
        expect = expect.tools(tools);
    }
    if !in_order.is_empty() {
        expect = expect.tools_in_order(in_order);
    }
    expect = expect.not_tools(list_tools(&not_tools, names)?);
    type AddCheck = fn(Expect, &str) -> Expect;
    for (cell, add_check) in [
        (contains, Expect::contains as AddCheck),
        (not_contains, Expect::not_contains),
        (matches, Expect::matches),
    ] {
        expect = list_texts(&cell, |character| character == '\n')?
            .iter()
            .fold(expect, |expect, text| add_check(expect, text));
    }
    Ok(list_texts(&rubric, |_| false)?.iter().fold(expect, |expect, sentence| expect.rubric(sentence)))
}

fn describe_unchecked_case() -> String {
    format!(
        "this case has no check, so it would pass on any reply; fill one of `{}`, or give the suite `expect` or `goals`",
        COLUMNS.names[1..10].join("`, `")
    )
}

/// Returns the earlier messages, and the user's.
fn read_input(input: &Cell<'_>, extra_cells: &[(&str, Cell<'_>)]) -> Result<(Vec<Message>, String), String> {
    let messages = input.is_json.then(|| serde_json::from_str::<Vec<Value>>(&input.text).ok()).flatten();
    let (history, text) =
        match messages.filter(|messages| messages.iter().any(|message| message.get("content").is_some())) {
            Some(messages) => {
                parse_input_messages(&messages).map_err(|problem| format!("in `input`, {problem}"))?
            }
            None => (Vec::new(), datasets::render_input(input, extra_cells)?),
        };
    if text.trim().is_empty() {
        Err("its `input` is empty".into())
    } else {
        Ok((history, text.replace("\r\n", "\n")))
    }
}

fn parse_flag(text: &str) -> Result<bool, String> {
    match &*text.to_lowercase() {
        "true" | "yes" | "1" => Ok(true),
        "false" | "no" | "0" | "" => Ok(false),
        _ => Err(format!("`required` must be true or false, but is `{text}`")),
    }
}

pub(super) fn list_texts(cell: &Cell<'_>, is_separator: fn(char) -> bool) -> Result<Vec<String>, String> {
    let items = if cell.is_json {
        list_json_items(&cell.text)
    } else {
        cell.text.split(is_separator).map(|text| Cell { text: text.trim().into(), is_json: false }).collect()
    };
    let convert_item = |item: Cell<'_>| {
        if item.is_json {
            Err(format!("expected text or a list of texts, but found {}", item.text))
        } else {
            Ok(item.text.into_owned())
        }
    };
    items.into_iter().filter(|item| !item.text.is_empty()).map(convert_item).collect()
}

/// Names, or JSON with names and `{name, arguments}`. A CSV cell may hold that JSON too.
fn list_tools(cell: &Cell<'_>, names: &Names) -> Result<Vec<ToolPattern>, String> {
    let create_pattern = |name: &str| names.check_tool(name).map(|()| ToolPattern::from(name));
    if !cell.text.starts_with(['[', '{']) {
        return list_texts(cell, |character| character.is_whitespace() || ",;|".contains(character))?
            .iter()
            .map(|name| create_pattern(name))
            .collect();
    }
    let convert_item = |item: Cell<'_>| {
        if !item.is_json {
            return create_pattern(&item.text);
        }
        let ToolEntry { name, arguments } = serde_json::from_str(&item.text).map_err(|_| {
            format!("expected a tool's name or JSON with `name` and `arguments`, but found {}", item.text)
        })?;
        names.check_tool(&name).map(|()| ToolPattern::with(&name, arguments.into()))
    };
    list_json_items(&cell.text).into_iter().filter(|item| !item.text.is_empty()).map(convert_item).collect()
}

/// Anything but an array is a list of itself.
fn list_json_items(json: &str) -> Vec<Cell<'_>> {
    match serde_json::from_str::<Vec<&RawValue>>(json) {
        Ok(items) => items.into_iter().map(Cell::from_json).collect(),
        Err(_) => vec![Cell { text: json.into(), is_json: true }],
    }
}
