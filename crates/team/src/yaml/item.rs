//! Reads one value as a type. Where that fails, the problem is reported and the result is `None`.

use std::fmt::Display;
use std::path::Path;
use std::time::Duration;

use consort_agent::BuildError;
use consort_llm::Schema;
use serde_json::{Value, json};

use super::tree::{Kind, Node};
use super::{Document, Problem, Type, read_file};

#[derive(Clone, Copy)]
pub(crate) struct Item<'a> {
    pub(super) node: &'a Node,
    pub(super) document: &'a Document,
    pub(super) declared: &'static Type,
}

impl<'a> Item<'a> {
    pub(crate) fn fail<T>(self, message: impl Display) -> Option<T> {
        self.document.report(Some(self.node.defined), message.to_string());
        None
    }

    /// For what only `check` reports, and is no error.
    pub(crate) fn warn(self, message: impl Display) {
        self.document.warnings.borrow_mut().push(Problem::new(Some(self.node.defined), message.to_string()));
    }

    /// For a likely mistake that `check` rejects, and a run can tolerate.
    pub(crate) fn fail_if_strict(self, message: impl Display) {
        if self.document.is_strict {
            self.fail::<()>(message);
        }
    }

    /// For a problem that is not in the file's text.
    pub(crate) fn fail_unlocated<T>(self, message: impl Display) -> Option<T> {
        self.document.report(None, message.to_string());
        None
    }

    /// Reports a builder's problems here.
    pub(crate) fn report_build_errors<T>(self, built: Result<T, BuildError>) -> Option<T> {
        built.map_err(|error| error.problems().iter().for_each(|problem| _ = self.fail::<()>(problem))).ok()
    }

    /// How many problems the whole file has shown until now.
    pub(crate) fn get_problem_count(self) -> usize {
        self.document.problems.borrow().len()
    }

    /// The directory that the file's paths start from.
    pub(crate) fn directory(self) -> &'a Path {
        &self.document.directory
    }

    pub(crate) fn is_in_file_of(self, other: Self) -> bool {
        std::ptr::eq(self.document, other.document)
    }

    pub(crate) fn is_null(self) -> bool {
        matches!(self.node.value, Kind::Scalar(Value::Null))
    }

    pub(crate) fn is_list(self) -> bool {
        matches!(self.node.value, Kind::List(_))
    }

    /// A list, or one item that stands for a list of itself.
    pub(crate) fn read_one_or_each<T>(self, mut read: impl FnMut(Self) -> Option<T>) -> Option<Vec<T>> {
        if self.is_list() { self.read_each(read) } else { read(self).map(|only| vec![only]) }
    }

    /// The file that this names.
    pub(crate) fn path(self) -> Option<std::path::PathBuf> {
        self.text().map(|path| self.document.path.parent().unwrap_or(Path::new("")).join(path))
    }

    /// The text of the file that this names, with the same line ends on every platform.
    pub(crate) fn read_named_file(self, max_bytes: u64) -> Option<String> {
        let path = self.path()?;
        let text = self.report_included_errors(read_file(&path, max_bytes))?;
        self.add_sources([std::path::absolute(path).ok()?]);
        Some(text.replace("\r\n", "\n"))
    }

    pub(crate) fn add_sources(self, paths: impl IntoIterator<Item = std::path::PathBuf>) {
        self.document.sources.borrow_mut().extend(paths);
    }

    /// The value of `key`, if this is a map that has one. It reports nothing.
    pub(crate) fn find_value(self, key: &str) -> Option<Self> {
        let Kind::Map(entries) = &self.node.value else { return None };
        let (_, node) =
            entries.iter().find(|(name, _)| matches!(&name.value, Kind::Scalar(name) if name == key))?;
        Some(self.to(node, &Type::Any)).filter(|value| !value.is_null())
    }

    /// Reports here what is wrong with another file.
    pub(crate) fn report_included_errors<T>(self, read: Result<T, super::FileError>) -> Option<T> {
        read.map_err(|error| error.to_string().lines().for_each(|problem| _ = self.fail::<()>(problem))).ok()
    }

    pub(crate) fn is_map(self) -> bool {
        matches!(self.node.value, Kind::Map(_))
    }

    /// Any scalar, exactly as it was written: `007` and `1.10` stay so.
    pub(crate) fn text(self) -> Option<&'a str> {
        let span = self.node.defined.span();
        let written =
            || self.document.text.get(span.byte_offset()? as usize..)?.get(..span.byte_len()? as usize);
        match &self.node.value {
            Kind::Scalar(Value::String(text)) | Kind::Expanded { text, .. } => Some(text),
            Kind::Scalar(_) => written().filter(|text| !text.is_empty()).or_else(|| self.expected("text")),
            _ => self.expected("text (put quotes around text that starts with a bracket or has `: ` in it)"),
        }
    }

    /// Text that is one of `valid`, which are names of `what`.
    pub(crate) fn read_choice(self, what: &str, valid: &[&str]) -> Option<&'a str> {
        let name = self.text()?;
        if valid.contains(&name) { Some(name) } else { self.fail(describe_unknown(what, name, valid)) }
    }

    /// The meaning of one of these words.
    pub(crate) fn read_keyword<T, const N: usize>(self, what: &str, meanings: [(&str, T); N]) -> Option<T> {
        let word = self.read_choice(what, &meanings.each_ref().map(|(word, _)| *word))?;
        meanings.into_iter().find(|(known, _)| *known == word).map(|(_, meaning)| meaning)
    }

    pub(crate) fn read_boolean(self) -> Option<bool> {
        self.scalar().and_then(Value::as_bool).or_else(|| self.expected("`true` or `false`"))
    }

    /// A whole number from 0.
    pub(crate) fn read_integer<T: TryFrom<u64>>(self) -> Option<T> {
        let number = self.scalar().and_then(Value::as_u64).or_else(|| self.expected("a whole number"))?;
        number.try_into().ok().or_else(|| self.fail(format_args!("{number} is too large")))
    }

    /// A whole number from 1.
    pub(crate) fn count<T: TryFrom<u64>>(self) -> Option<T> {
        if self.scalar().is_some_and(|number| number == 0) {
            self.expected("a number from 1")
        } else {
            self.read_integer()
        }
    }

    /// A number from 0 to `most`.
    pub(crate) fn number(self, most: f64) -> Option<f64> {
        let number = self.scalar().and_then(Value::as_f64).filter(|number| (0.0..=most).contains(number));
        number.or_else(|| {
            self.expected(if most.is_finite() {
                format!("a number from 0 to {most}")
            } else {
                "a number from 0, such as 2.5".into()
            })
        })
    }

    pub(crate) fn read_positive_number(self) -> Option<f64> {
        self.scalar()
            .and_then(Value::as_f64)
            .filter(|number| *number > 0.0)
            .or_else(|| self.expected("a number above 0, such as 2.5"))
    }

    /// Such as `30s` or `2m`. A bare number is seconds.
    pub(crate) fn read_duration(self) -> Option<Duration> {
        let duration = match self.scalar() {
            Some(Value::String(text)) => humantime::parse_duration(text).ok(),
            other => {
                other.and_then(Value::as_f64).and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
            }
        };
        duration
            .filter(|duration| !duration.is_zero())
            .or_else(|| self.expected("a length of time, such as `30s` or `2m`"))
    }

    pub(crate) fn list(self) -> Option<Vec<Self>> {
        match &self.node.value {
            Kind::List(nodes) => {
                Some(nodes.iter().map(|node| self.to(node, self.declared.get_item_type())).collect())
            }
            _ => self.expected("a list, such as `[a, b]`"),
        }
    }

    /// A list in which every item can be read. The problems of all are reported.
    pub(crate) fn read_each<T>(self, read: impl FnMut(Self) -> Option<T>) -> Option<Vec<T>> {
        self.list()?.into_iter().map(read).collect::<Vec<_>>().into_iter().collect()
    }

    /// A map's keys and values, where the keys are the user's own names.
    pub(crate) fn read_entries(self) -> Option<Vec<(Self, Self)>> {
        match &self.node.value {
            Kind::Map(entries) => Some(
                entries
                    .iter()
                    .map(|(key, value)| {
                        (self.to(key, &Type::Text), self.to(value, self.declared.get_value_type()))
                    })
                    .collect(),
            ),
            Kind::Scalar(Value::Null) => Some(Vec::new()),
            _ => self.expected("a map of `key: value`"),
        }
    }

    pub(crate) fn schema(self) -> Option<Schema> {
        self.read_entries()?;
        Schema::new(self.schema_json()?).map_or_else(|error| self.fail(error), Some)
    }

    pub(crate) fn json(self) -> Option<Value> {
        match &self.node.value {
            Kind::Scalar(Value::Number(_)) if self.text().is_some_and(is_code) => {
                self.text().map(Value::from)
            }
            Kind::Expanded { text, is_quoted: true, .. } => Some(text.clone().into()),
            Kind::Scalar(value) | Kind::Expanded { value, .. } => Some(value.clone()),
            Kind::List(_) => self.read_each(Self::json).map(Value::Array),
            Kind::Map(_) => self
                .read_entries()?
                .into_iter()
                .map(|(key, value)| Some((key.text()?, value.json()?)))
                .collect(),
        }
    }

    /// As JSON, but where a schema expects text, `1.10` stays text.
    fn schema_json(self) -> Option<Value> {
        if !self.is_map() {
            return if self.is_list() {
                self.read_each(Self::schema_json).map(Value::Array)
            } else {
                self.json()
            };
        }
        let entries = self.read_entries()?;
        let is_of_text = entries.iter().any(|(key, kind)| {
            key.text() == Some("type")
                && kind.json().is_some_and(|kind| kind == "string" || kind == json!(["string", "null"]))
        });
        let member = |(key, value): (Self, Self)| {
            let value = match key.text()? {
                "enum" | "const" | "default" | "examples" if is_of_text => value.json_of_texts(),
                "description" | "title" | "pattern" if value.scalar().is_some_and(Value::is_number) => {
                    value.json_of_texts()
                }
                "required" if value.is_list() => value.json_of_texts(),
                _ => value.schema_json(),
            };
            key.text().zip(value)
        };
        entries.into_iter().map(member).collect()
    }

    fn json_of_texts(self) -> Option<Value> {
        match &self.node.value {
            Kind::List(_) => self.read_each(Self::json_of_texts).map(Value::Array),
            Kind::Scalar(Value::Null) | Kind::Map(_) => self.json(),
            Kind::Scalar(_) | Kind::Expanded { .. } => self.text().map(Value::from),
        }
    }

    fn scalar(self) -> Option<&'a Value> {
        if let Kind::Scalar(value) | Kind::Expanded { value, .. } = &self.node.value {
            Some(value)
        } else {
            None
        }
    }

    fn to(self, node: &'a Node, declared: &'static Type) -> Self {
        Self { node, declared, ..self }
    }

    /// Whether it is the kind of value that `declared` describes. What is inside a list or a map is not checked.
    pub(super) fn has_type(self, declared: &'static Type) -> bool {
        let is_match = |variant: &Type| match variant {
            Type::Any => true,
            Type::Boolean => self.scalar().is_some_and(Value::is_boolean),
            Type::Integer | Type::Count | Type::Number(_) | Type::Positive => {
                self.scalar().is_some_and(Value::is_number)
            }
            Type::Keyword(words) => {
                self.scalar().and_then(Value::as_str).is_some_and(|word| words.contains(&word))
            }
            Type::List(_) => self.is_list(),
            Type::Object | Type::Map(_) | Type::Fields(_) => self.is_map(),
            _ => self.scalar().is_some(),
        };
        declared.find_in_variants(&|variant| is_match(variant).then_some(())).is_some()
    }

    fn expected<T>(self, wanted: impl Display) -> Option<T> {
        let found = match &self.node.value {
            Kind::Scalar(Value::Null) => "nothing".to_owned(),
            Kind::Scalar(Value::String(text)) if text.len() > 30 => "text".to_owned(),
            Kind::Scalar(value) => value.to_string(),
            Kind::Expanded { .. } => "another value once its variables were expanded".to_owned(),
            Kind::List(_) => "a list".to_owned(),
            Kind::Map(_) => "a map".to_owned(),
        };
        self.fail(format_args!("expected {wanted}, but found {found}"))
    }
}

/// The entries of several files' maps of `what`. A name that two of them have is a problem.
pub(crate) fn merge_entries<'a>(
    what: &str,
    maps: impl IntoIterator<Item = Item<'a>>,
) -> Vec<(&'a str, Item<'a>, Item<'a>)> {
    let mut merged = indexmap::IndexMap::<&str, (Item<'_>, Item<'_>)>::new();
    for (key, value) in maps.into_iter().filter_map(Item::read_entries).flatten() {
        let Some(name) = key.text() else { continue };
        match merged.get(name) {
            Some((first, _)) => {
                _ = key.fail::<()>(format_args!(
                    "`{name}` is the name of {what} in {} too",
                    first.document.path.display()
                ))
            }
            None => _ = merged.insert(name, (key, value)),
        }
    }
    merged.into_iter().map(|(name, (key, value))| (name, key, value)).collect()
}

/// Digits with a zero in front, such as `007`, which no JSON number has.
fn is_code(written: &str) -> bool {
    written.len() > 1 && written.starts_with('0') && written.bytes().all(|byte| byte.is_ascii_digit())
}

/// Says that `name` is no `what`, and gives the nearest of the valid names.
pub(crate) fn describe_unknown(what: &str, name: &str, valid: &[&str]) -> String {
    const LISTED: usize = 16;
    let advice = match find_nearest(name, valid) {
        None => "there are none".to_owned(),
        Some((find_nearest, true)) => format!("did you mean `{find_nearest}`?"),
        Some((find_nearest, false)) if valid.len() > LISTED => format!("the nearest is `{find_nearest}`"),
        Some(_) => format!("expected `{}`", valid.join("`, `")),
    };
    format!("unknown {what} `{name}`; {advice}")
}

/// The nearest valid name, and whether it is near enough to have been meant.
pub(crate) fn find_nearest<'a>(name: &str, valid: &[&'a str]) -> Option<(&'a str, bool)> {
    let name: String = name.to_lowercase().chars().take(64).collect();
    let likeness = valid
        .iter()
        .map(|valid| (*valid, strsim::normalized_damerau_levenshtein(&name, &valid.to_lowercase())));
    likeness
        .rev()
        .max_by(|one, other| one.1.total_cmp(&other.1))
        .map(|(find_nearest, likeness)| (find_nearest, likeness >= 0.6))
}

impl Document {
    pub(crate) fn root(&self) -> Item<'_> {
        Item { node: &self.root, document: self, declared: self.root_type }
    }
}
