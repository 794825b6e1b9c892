//! Divides a table's text into rows.

use std::borrow::Cow;
use std::path::Path;

use csv::{ReaderBuilder, StringRecord};
use indexmap::IndexMap;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::columns::{Columns, Layout, normalize_name};
use crate::yaml::read_file;
use crate::{FileError, Problem};

const MAX_TABLE_BYTES: u64 = 256 << 20;
const MAX_PROBLEMS: usize = 20;
/// How many rows of titles may stand above the header.
const MAX_HEADER_INDEX: usize = 20;
/// A table of one column has no separator, and its commas are text.
const NO_SEPARATOR: u8 = 0;

#[derive(Default)]
pub(crate) struct Cell<'a> {
    /// Trimmed, and empty if the cell is.
    pub(crate) text: Cow<'a, str>,
    /// Whether `text` is a JSON array or object from a JSON file.
    pub(crate) is_json: bool,
}

pub(crate) struct Row<'a, const N: usize> {
    /// In the order of [`Columns::names`].
    pub(crate) cells: [Cell<'a>; N],
    /// Those that are not empty, each with the name of its column.
    pub(crate) extra_cells: Vec<(&'a str, Cell<'a>)>,
    pub(crate) source: RowSource<'a>,
}

/// A row as its file has it.
pub(crate) enum RowSource<'a> {
    Json(&'a str),
    Csv { header: &'a StringRecord, record: &'a StringRecord },
}

/// Gets a row, or its problem, with its line number. It returns whether to continue.
type RowVisitor<'a, const N: usize> = dyn FnMut(u64, Result<Row<'_, N>, String>) -> bool + 'a;

pub(crate) fn read_table_text(path: &Path) -> Result<String, FileError> {
    read_file(path, MAX_TABLE_BYTES)
}

impl<const N: usize> Columns<N> {
    /// Gives `add_row` each row of `text` that is not blank. Each distinct problem is reported once, at its first line.
    pub(crate) fn parse_rows(
        &self,
        path: &Path,
        text: &str,
        add_row: impl FnMut(Row<'_, N>) -> Result<(), String>,
    ) -> Result<(), FileError> {
        self.parse_rows_with_header(
            path,
            text,
            &|name| self.names.contains(&name) || (self.is_extra)(name),
            add_row,
        )
    }

    /// As [`parse_rows`](Self::parse_rows). In CSV, the header is the row with the most names that `is_column` accepts.
    pub(crate) fn parse_rows_with_header(
        &self,
        path: &Path,
        text: &str,
        is_column: &dyn Fn(&str) -> bool,
        mut add_row: impl FnMut(Row<'_, N>) -> Result<(), String>,
    ) -> Result<(), FileError> {
        let (mut problems, mut row_count) = (Vec::<Problem>::new(), 0);
        let mut visit_row = |line: u64, row: Result<Row<'_, N>, String>| {
            row_count += 1;
            if row_count > self.max_rows {
                problems.push(Problem {
                    place: None,
                    message: format!("it has more than {} rows; split it", self.max_rows),
                });
                return false;
            }
            if let Err(message) = row.and_then(&mut add_row)
                && problems.iter().all(|problem| problem.message != message)
            {
                problems.push(Problem { place: Some((line, 1)), message });
            }
            problems.len() < MAX_PROBLEMS
        };
        let result = match text.trim_start().chars().next() {
            Some('{') if text.trim().contains('\n') && serde_json::from_str::<IgnoredAny>(text).is_ok() => {
                Err("it is one JSON object; expected CSV, a JSON array, or JSON Lines with one object on each line".into())
            }
            Some('{') => self.parse_objects((1..).zip(text.lines()), &mut visit_row),
            Some('[') if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(text) => self.parse_objects(number_items(text, items), &mut visit_row),
            _ => self.parse_csv(text, is_column, &mut visit_row),
        };
        let file_problem = result.err().or((row_count == 0).then(|| "it has no rows".into()));
        problems.extend(file_problem.map(|message| Problem { place: None, message }));
        if problems.is_empty() { Ok(()) } else { Err(FileError { path: path.to_owned(), problems }) }
    }

    fn parse_objects<'a>(
        &self,
        lines: impl Iterator<Item = (u64, &'a str)>,
        visit_row: &mut RowVisitor<'_, N>,
    ) -> Result<(), String> {
        // Rows usually have the same keys, so the layout is kept.
        let (mut keys, mut layout) = (None::<Vec<String>>, Err(String::new()));
        for (line_number, line) in lines.filter(|(_, line)| !line.trim().is_empty()) {
            let fields = serde_json::from_str::<IndexMap<String, &RawValue>>(line);
            if let Ok(fields) = &fields
                && !keys.as_ref().is_some_and(|keys| fields.keys().eq(keys))
            {
                layout = self.resolve_header(fields.keys().map(String::as_str));
                keys = Some(fields.keys().cloned().collect());
            }
            let row = match (&fields, &layout) {
                (Err(error), _) => Err(format!(
                    "expected one JSON object on each line: {}",
                    error.to_string().replace(" at line 1 column", " at column")
                )),
                (_, Err(problem)) => Err(problem.clone()),
                (Ok(fields), Ok(layout)) => {
                    Ok(layout.create_row(RowSource::Json(line), |index| Cell::from_json(fields[index])))
                }
            };
            if !visit_row(line_number, row) {
                break;
            }
        }
        Ok(())
    }

    fn parse_csv(
        &self,
        text: &str,
        is_column: &dyn Fn(&str) -> bool,
        visit_row: &mut RowVisitor<'_, N>,
    ) -> Result<(), String> {
        let (separator, header_index, header) =
            find_header(text, is_column).ok_or_else(|| self.describe_missing(self.names[0]))?;
        let layout = self.resolve_header(header.iter())?;
        let mut records = read_records(text, separator)
            .skip(header_index + 1)
            .filter(|record| record.iter().any(|cell| !cell.trim().is_empty()))
            .peekable();
        while let Some(record) = records.next() {
            let (line, offset) =
                record.position().map_or((0, 0), |position| (position.line(), position.byte() as usize));
            let rest = text.get(offset..).unwrap_or_default();
            let describe_width = || format!("it has {} cells, and the header {}", record.len(), header.len());
            let row = if records.peek().is_none()
                && rest.trim().contains('\n')
                && rest.matches('"').count() % 2 == 1
            {
                Err("a quote that opens here is never closed".into())
            } else if record.iter().skip(header.len()).any(|cell| !cell.trim().is_empty()) {
                Err(format!(
                    "{}; put quotes around text that has {:?} in it",
                    describe_width(),
                    char::from(separator)
                ))
            } else if layout.indices[..self.required_count]
                .iter()
                .flatten()
                .any(|index| *index >= record.len())
            {
                Err(describe_width())
            } else {
                Ok(layout.create_row(RowSource::Csv { header: &header, record: &record }, |index| Cell {
                    text: record.get(index).unwrap_or_default().trim().into(),
                    is_json: false,
                }))
            };
            // The reader's position is before any blank lines that it skipped.
            let blank_line_count = rest
                .bytes()
                .take_while(|byte| matches!(byte, b'\r' | b'\n'))
                .filter(|byte| *byte == b'\n')
                .count();
            if !visit_row(line + blank_line_count as u64, row) {
                break;
            }
        }
        Ok(())
    }
}

/// Returns the separator, and the header with its index.
fn find_header(text: &str, is_column: &dyn Fn(&str) -> bool) -> Option<(u8, usize, StringRecord)> {
    let mut candidates = Vec::new();
    for separator in [b'\t', b';', b',', NO_SEPARATOR] {
        for (index, record) in read_records(text, separator).enumerate().take(MAX_HEADER_INDEX) {
            let known_count = record.iter().filter(|name| is_column(&normalize_name(name))).count();
            if known_count > 0 {
                candidates.push((
                    (known_count, record.len(), std::cmp::Reverse(index)),
                    (separator, index, record),
                ));
            }
        }
    }
    // A title may have a column's name in it, but not as many as the header.
    candidates.into_iter().max_by_key(|(rank, _)| *rank).map(|(_, header)| header)
}

impl<const N: usize> Layout<N> {
    fn create_row<'a>(&'a self, source: RowSource<'a>, get_cell: impl Fn(usize) -> Cell<'a>) -> Row<'a, N> {
        let extra_cells = self.extra_columns.iter().map(|(name, index)| (&**name, get_cell(*index)));
        Row {
            cells: self.indices.map(|index| index.map(&get_cell).unwrap_or_default()),
            extra_cells: extra_cells.filter(|(_, cell)| !cell.text.is_empty()).collect(),
            source,
        }
    }
}

impl<'a> Cell<'a> {
    /// Numbers stay as they were written.
    pub(crate) fn from_json(raw: &'a RawValue) -> Self {
        match raw.get() {
            "null" => Self::default(),
            json if json.starts_with('"') => Self {
                text: serde_json::from_str::<String>(json).unwrap_or_default().trim().to_owned().into(),
                is_json: false,
            },
            json => Self { text: json.into(), is_json: json.starts_with(['[', '{']) },
        }
    }
}

fn read_records(text: &str, separator: u8) -> impl Iterator<Item = StringRecord> {
    ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes())
        .into_records()
        .flatten()
}

/// Each item of the JSON array `text`, with the number of the line that it starts on.
fn number_items<'a>(text: &'a str, items: Vec<&'a RawValue>) -> impl Iterator<Item = (u64, &'a str)> {
    let (mut line, mut previous_offset) = (1, 0);
    items.into_iter().map(move |item| {
        let offset = item.get().as_ptr().addr() - text.as_ptr().addr();
        line += text[std::mem::replace(&mut previous_offset, offset)..offset].matches('\n').count() as u64;
        (line, item.get())
    })
}
