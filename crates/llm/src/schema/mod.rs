//! JSON Schemas for tools' arguments and for constrained replies.

mod dialect;
mod portable;
mod repair;
pub(crate) mod walk;

use std::fmt;
use std::sync::{Arc, OnceLock};

use jsonschema::Validator;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use crate::{ErrorKind, ModelError};

const MEANINGS: &str = "x-meanings";

/// A JSON Schema that can check values. It is cheap to clone, and never fetches a `$ref`.
///
/// It may use the keywords of draft 4, draft 7, 2020-12 and OpenAPI 3.0.
#[derive(Clone)]
pub struct Schema(Arc<Inner>, Option<TypeCheck>);

/// Whether a value deserialises as the Rust type that a reply is meant for.
type TypeCheck = fn(&Value) -> serde_json::Result<()>;

struct Inner {
    json: Value,
    is_lenient: bool,
    normalized: OnceLock<Value>,
    validator: OnceLock<Result<Validator, InvalidSchema>>,
    portable: OnceLock<Value>,
}

/// Why some JSON is not a schema.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("not a valid JSON Schema: {0}")]
pub struct InvalidSchema(String);

impl Schema {
    /// Checks that `json` is a schema.
    pub fn new(json: Value) -> Result<Self, InvalidSchema> {
        let schema = Self::unchecked(json);
        schema.get_validator()?;
        Ok(schema)
    }

    /// For a schema that the program itself has put together. It is compiled on first use, and if it
    /// is not valid, no value meets it.
    pub fn unchecked(json: Value) -> Self {
        Self::from_json(json, false)
    }

    /// For a schema from a third party, such as an MCP server, that validates values itself.
    /// Keywords that are invalid or ambiguous are not enforced.
    pub fn lenient(json: Value) -> Self {
        Self::from_json(json, true)
    }

    fn from_json(json: Value, is_lenient: bool) -> Self {
        let (normalized, validator, portable) = Default::default();
        Self(Arc::new(Inner { json, is_lenient, normalized, validator, portable }), None)
    }

    /// Makes [`parse`](Self::parse) also reject a reply that meets the schema but is no `T`, such as 300 for a `u8`.
    #[must_use]
    pub fn require_type<T: DeserializeOwned>(self) -> Self {
        Self(self.0, Some(|value| T::deserialize(value).map(drop)))
    }

    /// The schema of a Rust type, which replies must also [deserialise as](Self::require_type).
    pub fn of<T: JsonSchema + DeserializeOwned>() -> Self {
        let settings = SchemaSettings::draft2020_12().with(|settings| {
            (settings.inline_subschemas, settings.meta_schema) = (true, None);
        });
        let mut schema = settings.into_generator().into_root_schema_for::<T>();
        schema.remove("title");
        Self::unchecked(schema.to_value()).require_type::<T>()
    }

    /// An object whose one field names one of these options, each given with what it means. A small
    /// local model learns from the meanings. Other models must be told them in the prompt.
    pub fn choice<'a>(field: &str, options: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let meanings: Map<_, _> =
            options.into_iter().map(|(name, meaning)| (name.to_owned(), meaning.into())).collect();
        let fields = json!({field: {"type": "string", "enum": meanings.keys().collect::<Vec<_>>()}});
        Self::unchecked(
            json!({"type": "object", "properties": fields, "required": [field], "additionalProperties": false, MEANINGS: meanings}),
        )
    }

    /// The field and the options of a [`choice`](Self::choice).
    pub fn as_choice(&self) -> Option<(&str, Vec<(&str, &str)>)> {
        let options = self.json().get(MEANINGS)?.as_object()?.iter();
        let options =
            options.map(|(name, meaning)| Some((&**name, meaning.as_str()?))).collect::<Option<_>>()?;
        Some((self.json()["required"][0].as_str()?, options))
    }

    /// The schema as it was given.
    pub fn json(&self) -> &Value {
        &self.0.json
    }

    /// The schema that values are checked against, in JSON Schema 2020-12.
    pub fn normalized(&self) -> &Value {
        self.0.normalized.get_or_init(|| {
            let schema = dialect::convert_to_2020_12(&self.0.json);
            if self.0.is_lenient { repair::repair_schema(schema) } else { schema }
        })
    }

    /// Whether it describes an object, as a tool's parameters must.
    pub fn is_object(&self) -> bool {
        self.portable()["type"] == "object"
    }

    /// The schema in the form that most servers understand: references inlined unless they recur,
    /// `allOf` merged, `anyOf` for `oneOf`, `enum` for `const`, `items` on every array, and no
    /// formats on numbers.
    pub fn portable(&self) -> &Value {
        self.0.portable.get_or_init(|| portable::build_portable_schema(self.normalized()))
    }

    /// The schemas directly inside the JSON of one schema.
    pub fn list_subschemas(schema: &mut Map<String, Value>) -> impl Iterator<Item = &mut Value> {
        schema.iter_mut().flat_map(|(keyword, value)| walk::get_subschemas(keyword, value))
    }

    /// Says what is wrong with a value, if anything.
    pub fn check(&self, value: &Value) -> Result<(), String> {
        let validator = self.get_validator().map_err(|error| error.to_string())?;
        let problems: Vec<_> = validator.iter_errors(value).take(5).map(format_validation_error).collect();
        if problems.is_empty() { Ok(()) } else { Err(problems.join("; ")) }
    }

    /// Reads a reply that was constrained to this schema. The JSON may be in a Markdown code fence.
    pub fn parse<T: DeserializeOwned>(&self, text: &str) -> Result<T, ModelError> {
        let to_error = |problem: String| ModelError::new(ErrorKind::BadOutput, problem);
        let value = serde_json::from_str(Self::extract_fenced_json(text).unwrap_or(text))
            .map_err(|error| to_error(format!("the reply is not JSON ({error})")))?;
        let to_mismatch = |problem: String| to_error(format!("the reply misses its schema: {problem}"));
        self.check(&value).map_err(to_mismatch)?;
        if let Some(check_type) = self.1 {
            check_type(&value).map_err(|error| to_mismatch(error.to_string()))?;
        }
        serde_json::from_value(value).map_err(|error| to_mismatch(error.to_string()))
    }

    /// The JSON inside the only Markdown code fence of `text`. `None` if `text` is JSON itself.
    pub fn extract_fenced_json(text: &str) -> Option<&str> {
        let is_json = |text: &str| serde_json::from_str::<IgnoredAny>(text).is_ok();
        let (fenced, _) = text.split_once("```")?.1.rsplit_once("```")?;
        let language_length = if fenced.get(..4)?.eq_ignore_ascii_case("json") { 4 } else { 0 };
        Some(fenced[language_length..].trim()).filter(|json| is_json(json) && !is_json(text))
    }

    fn get_validator(&self) -> Result<&Validator, InvalidSchema> {
        let compile = || {
            // `format` is an assertion up to draft 7, and an annotation from then on.
            let asserts_formats = !self.0.is_lenient
                && self.0.json["$schema"].as_str().is_some_and(|dialect| dialect.contains("draft-0"));
            let options = jsonschema::options().should_validate_formats(asserts_formats);
            options.build(self.normalized()).map_err(|error| InvalidSchema(format_validation_error(error)))
        };
        self.0.validator.get_or_init(compile).as_ref().map_err(Clone::clone)
    }
}

fn format_validation_error(error: jsonschema::ValidationError<'_>) -> String {
    match error.instance_path().as_str() {
        "" => error.to_string(),
        path => format!("at {path}, {error}"),
    }
}

impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        self.json() == other.json()
    }
}

impl Serialize for Schema {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json().serialize(serializer)
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Schema({})", self.json())
    }
}
