//! The input file of a batch.

use std::collections::HashSet;
use std::path::Path;

use consort_dispatch::BatchRow;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

use crate::expression::Template;
use crate::table::{Columns, Row, RowSource, normalize_name, read_table_text};
use crate::{FileError, Problem};

/// In a template, all columns by their names, for those that are not identifiers.
const ROW_VARIABLE: &str = "row";
const COLUMNS: Columns<4> = Columns {
    names: ["input", "id", "custom_id", "context"],
    required_count: 1,
    is_extra: |_| true,
    is_unsupported: |_| false,
    find_substitute: |_| Ok(None),
    max_rows: 1_000_000,
};

/// Reads JSON Lines, a JSON array or CSV, and reports each bad row with its line.
///
/// A row's id is `id` or `custom_id`, its task is `input` or else `template` rendered over its columns, and its thread's
/// context is `context`, if that is a JSON object.
pub fn read_batch_rows(path: impl AsRef<Path>, template: Option<&str>) -> Result<Vec<BatchRow>, FileError> {
    let path = path.as_ref();
    let convert_error = |problem| FileError {
        path: path.to_owned(),
        problems: vec![Problem { place: None, message: format!("its template: {problem}") }],
    };
    let template = template.map(Template::parse).transpose().map_err(convert_error)?;
    let variable_names: Vec<_> =
        template.iter().flat_map(Template::list_paths).map(|path| normalize_name(&path[0])).collect();
    let source = template.as_ref().map(|template| normalize_name(template.get_source())).unwrap_or_default();
    let is_column = |name: &str| {
        COLUMNS.names.contains(&name)
            || variable_names.iter().any(|variable| variable == name)
            || ['\'', '"'].iter().any(|quote| source.contains(&format!("[{quote}{name}{quote}]")))
    };
    let columns = Columns { required_count: usize::from(template.is_none()), ..COLUMNS };
    let (mut rows, mut ids) = (Vec::new(), HashSet::new());
    columns.parse_rows_with_header(
        path,
        &read_table_text(path)?,
        &is_column,
        |Row { cells, source, .. }| {
            let [_, id, custom_id, context] = cells;
            let (fields, raw_fields) = read_fields(&source)?;
            let find_field = |name: &str| {
                fields.iter().find(|(key, _)| normalize_name(key) == name).map(|(_, value)| value)
            };
            let task = match (&template, find_field("input")) {
                (Some(template), _) => {
                    let mut variables = fields.clone();
                    variables.entry(ROW_VARIABLE).or_insert_with(|| fields.clone().into());
                    template
                        .render_text(&variables.into())
                        .map_err(|error| format!("in the template, {}", error.reason().message))?
                }
                (None, Some(Value::String(text))) => text.clone(),
                (None, None | Some(Value::Null)) => String::new(),
                (None, Some(value)) => value.to_string(),
            };
            if task.trim().is_empty() {
                return Err("its task is empty".into());
            }
            let mut row = BatchRow::new(task).with_columns(raw_fields);
            if let Some((name, id)) =
                [("id", id), ("custom_id", custom_id)].into_iter().find(|(_, id)| !id.text.is_empty())
            {
                if !ids.insert(id.text.to_string()) {
                    return Err(format!("an earlier row has the id `{}` too", id.text));
                }
                let number = find_field(name).filter(|id| id.is_i64() || id.is_u64());
                row = row.with_id(number.cloned().unwrap_or_else(|| id.text.into()));
            }
            if let Ok(context) = serde_json::from_str(&context.text) {
                row = row.with_context(Value::Object(context));
            }
            rows.push(row);
            Ok(())
        },
    )?;
    Ok(rows)
}

/// Returns the columns parsed, and as JSON in which numbers stay as they were written.
fn read_fields(source: &RowSource<'_>) -> Result<(Map<String, Value>, Box<RawValue>), String> {
    let parsed = match source {
        RowSource::Json(json) => {
            serde_json::from_str(json).and_then(|fields| Ok((fields, serde_json::from_str(json)?)))
        }
        RowSource::Csv { header, record } => {
            let mut fields = Map::new();
            for (name, text) in
                header.iter().map(str::trim).zip(record.iter()).filter(|(name, _)| !name.is_empty())
            {
                if fields.insert(name.to_owned(), text.trim().replace("\r\n", "\n").into()).is_some() {
                    return Err(format!("there are two columns `{name}`"));
                }
            }
            to_raw_value(&fields).map(|raw_fields| (fields, raw_fields))
        }
    };
    parsed.map_err(|error| error.to_string())
}
