//! Reads one operation: its parameters, its body, and the schema of its tool's arguments.

use consort_llm::ToolSpec;
use reqwest::Method;
use serde_json::{Map, Value, json};

use crate::document::follow_references;
use crate::schema::SchemaExtractor;

pub(crate) const BODY_ARGUMENT: &str = "body";
const METHODS: [(&str, Method); 7] = [
    ("get", Method::GET),
    ("head", Method::HEAD),
    ("options", Method::OPTIONS),
    ("post", Method::POST),
    ("put", Method::PUT),
    ("patch", Method::PATCH),
    ("delete", Method::DELETE),
];
/// No model may set these.
const RESERVED_HEADERS: [&str; 8] = [
    "accept",
    "authorization",
    "content-length",
    "content-type",
    "cookie",
    "host",
    "idempotency-key",
    "transfer-encoding",
];
/// Azure OpenAI's limit.
const MAX_DESCRIPTION_LENGTH: usize = 1024;
const MAX_ARGUMENT_NAME_LENGTH: usize = 64;

/// An operation as the document has it.
pub(crate) struct OperationSource<'a> {
    /// Its `operationId`, or else its method and path.
    pub(crate) id: String,
    pub(crate) method: Method,
    path: &'a str,
    path_item: &'a Value,
    fields: &'a Value,
}

/// How a tool's arguments become a request.
#[derive(Debug)]
pub(crate) struct Operation {
    pub(crate) method: Method,
    pub(crate) path: String,
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) body_format: Option<(String, BodyFormat)>,
}

#[derive(Debug)]
pub(crate) struct Parameter {
    pub(crate) name: String,
    pub(crate) argument_name: String,
    pub(crate) location: Location,
    pub(crate) style: Style,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Location {
    Path,
    Query,
    Header,
}

/// How a list or an object is written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Style {
    /// One pair for each item or field.
    Exploded,
    Delimited(&'static str),
    /// As `name[field]=value`.
    DeepObject,
    Json,
}

/// In order of preference.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum BodyFormat {
    Json,
    /// With the fields that the document encodes as deep objects.
    Form(Vec<String>),
    Text,
}

pub(crate) fn list_operations(document: &Value) -> Result<Vec<OperationSource<'_>>, String> {
    let mut operations = Vec::new();
    for (path, path_item) in
        document["paths"].as_object().into_iter().flatten().filter(|(path, _)| path.starts_with('/'))
    {
        let path_item = follow_references(document, path_item)?;
        for (key, method) in METHODS {
            let Some(fields) = path_item.get(key).filter(|fields| fields.is_object()) else { continue };
            let words =
                path.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty());
            let id = match fields["operationId"].as_str().filter(|id| !id.is_empty()) {
                Some(id) => id.to_owned(),
                None => [key].into_iter().chain(words).collect::<Vec<_>>().join("_"),
            };
            operations.push(OperationSource { id, method, path, path_item, fields });
        }
    }
    Ok(operations)
}

impl OperationSource<'_> {
    pub(crate) fn create_description(&self) -> String {
        let mut texts: Vec<_> = ["summary", "description"]
            .iter()
            .filter_map(|key| self.fields[key].as_str())
            .map(str::trim)
            .collect();
        texts.dedup();
        match texts.join("\n\n").trim() {
            "" => format!("{} {}", self.method, self.path),
            text => text.chars().take(MAX_DESCRIPTION_LENGTH).collect(),
        }
    }

    /// The first server of the operation, its path or the document, with each variable's default.
    pub(crate) fn find_server_url(&self, document: &Value) -> Option<String> {
        let server =
            [self.fields, self.path_item, document].into_iter().find_map(|level| level["servers"].get(0))?;
        let mut url = server["url"].as_str()?.to_owned();
        for (name, variable) in server["variables"].as_object().into_iter().flatten() {
            url = url.replace(&format!("{{{name}}}"), &crate::encoding::format_scalar(&variable["default"]));
        }
        Some(url)
    }

    /// Returns it with the schema of its arguments. The error says why it cannot be a tool.
    pub(crate) fn read_operation(
        &self,
        document: &Value,
        configured_headers: &[String],
    ) -> Result<(Operation, Value), String> {
        let (mut properties, mut required, mut parameters) = (Map::new(), Vec::new(), Vec::new());
        let body = self.read_body(document)?;
        for fields in self.list_parameters(document)? {
            let name = fields["name"].as_str().ok_or("a parameter has no `name`")?;
            let Some(location) = self.read_location(name, fields, configured_headers)? else { continue };
            let mut argument_name = format_argument_name(name);
            while properties.contains_key(&argument_name) || body.is_some() && argument_name == BODY_ARGUMENT
            {
                argument_name = format_argument_name(&format!("_{argument_name}"));
            }
            let content = fields["content"].as_object().and_then(|content| content.values().next());
            properties
                .insert(argument_name.clone(), describe_schema(&content.unwrap_or(fields)["schema"], fields));
            if location == Location::Path || fields["required"] == true {
                required.push(argument_name.clone());
            }
            let style = if content.is_some() { Style::Json } else { read_style(fields, location)? };
            parameters.push(Parameter { name: name.to_owned(), argument_name, location, style });
        }
        for name in self.path.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)) {
            if !parameters
                .iter()
                .any(|parameter| parameter.location == Location::Path && parameter.name == name)
            {
                return Err(format!("its path has `{{{name}}}`, which is not among its parameters"));
            }
        }
        let body_format = body.map(|Body { media_type, format, schema, is_required }| {
            properties.insert(BODY_ARGUMENT.to_owned(), schema);
            if is_required {
                required.push(BODY_ARGUMENT.to_owned());
            }
            (media_type, format)
        });
        // An unknown argument is refused, because a filter that is dropped could widen a deletion.
        let schema = json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
        let operation =
            Operation { method: self.method.clone(), path: self.path.to_owned(), parameters, body_format };
        Ok((operation, SchemaExtractor::new(document).extract_schema(schema)?))
    }

    /// The operation's own replace those of its path.
    fn list_parameters<'a>(&'a self, document: &'a Value) -> Result<Vec<&'a Value>, String> {
        let mut parameters: Vec<&Value> = Vec::new();
        for parameter in [self.path_item, self.fields]
            .into_iter()
            .filter_map(|level| level["parameters"].as_array())
            .flatten()
        {
            let parameter = follow_references(document, parameter)?;
            parameters.retain(|earlier| ["name", "in"].iter().any(|key| earlier[key] != parameter[key]));
            parameters.push(parameter);
        }
        Ok(parameters)
    }

    /// `None` for a parameter that the model is not offered.
    fn read_location(
        &self,
        name: &str,
        fields: &Value,
        configured_headers: &[String],
    ) -> Result<Option<Location>, String> {
        let is_configured = |header: &str| {
            configured_headers.iter().any(|configured| configured.eq_ignore_ascii_case(header))
        };
        let is_reserved = RESERVED_HEADERS.contains(&&*name.to_ascii_lowercase());
        match (fields["in"].as_str().unwrap_or_default(), fields["required"] == true) {
            ("path", _) => Ok(self.path.contains(&format!("{{{name}}}")).then_some(Location::Path)),
            ("query", _) => Ok(Some(Location::Query)),
            ("header", true) if !is_reserved && !is_configured(name) => Ok(Some(Location::Header)),
            ("header", _) | (_, false) => Ok(None),
            ("cookie", true) if is_configured("cookie") => Ok(None),
            (location, true) => {
                Err(format!("its required parameter `{name}` is in `{location}`, which is not supported"))
            }
        }
    }

    fn read_body(&self, document: &Value) -> Result<Option<Body>, String> {
        let body = follow_references(document, &self.fields["requestBody"])?;
        let Some(content) =
            body["content"].as_object().filter(|content| !content.is_empty() && !self.method.is_safe())
        else {
            return Ok(None);
        };
        let formats = content.iter().filter_map(|(media_type, fields)| {
            Some((read_body_format(media_type, fields)?, media_type, fields))
        });
        let Some((format, media_type, fields)) =
            formats.min_by_key(|(format, media_type, _)| (format.clone(), *media_type != "application/json"))
        else {
            return Err(format!(
                "its body is {}, which is not supported",
                Vec::from_iter(content.keys().map(String::as_str)).join(" or ")
            ));
        };
        let schema = if format == BodyFormat::Text { &json!({"type": "string"}) } else { &fields["schema"] };
        let media_type = if media_type.contains('*') { "application/json" } else { media_type };
        Ok(Some(Body {
            media_type: media_type.to_owned(),
            format,
            schema: describe_schema(schema, body),
            is_required: body["required"] == true,
        }))
    }
}

struct Body {
    media_type: String,
    format: BodyFormat,
    schema: Value,
    is_required: bool,
}

fn read_body_format(media_type: &str, fields: &Value) -> Option<BodyFormat> {
    match media_type.split(';').next()?.trim() {
        "*/*" | "application/*" | "application/json" => Some(BodyFormat::Json),
        essence if essence.ends_with("+json") => Some(BodyFormat::Json),
        "application/x-www-form-urlencoded" => {
            let encodings = fields["encoding"].as_object().into_iter().flatten();
            Some(BodyFormat::Form(
                encodings
                    .filter(|(_, encoding)| encoding["style"] == "deepObject")
                    .map(|(name, _)| name.clone())
                    .collect(),
            ))
        }
        essence => (essence.starts_with("text/") && !essence.contains('*')).then_some(BodyFormat::Text),
    }
}

fn read_style(fields: &Value, location: Location) -> Result<Style, String> {
    let style =
        fields["style"].as_str().unwrap_or(if location == Location::Query { "form" } else { "simple" });
    match (style, fields["explode"].as_bool().unwrap_or(style == "form")) {
        ("deepObject", _) => Ok(Style::DeepObject),
        ("simple", _) | ("form", false) => Ok(Style::Delimited(",")),
        ("form" | "spaceDelimited" | "pipeDelimited", true) => Ok(Style::Exploded),
        ("spaceDelimited", false) => Ok(Style::Delimited("%20")),
        ("pipeDelimited", false) => Ok(Style::Delimited("%7C")),
        _ => Err(format!("its parameter {} has the style `{style}`, which is not supported", fields["name"])),
    }
}

/// `schema`, with the description of the parameter or the body that has it.
fn describe_schema(schema: &Value, owner: &Value) -> Value {
    let mut schema = if schema.is_object() { schema.clone() } else { json!({}) };
    if let Some(description) = owner["description"].as_str().filter(|text| !text.is_empty()) {
        schema["description"] = description.into();
    }
    schema
}

/// Anthropic refuses any other property name.
fn format_argument_name(name: &str) -> String {
    let portable_name =
        name.replace(|character: char| !character.is_ascii_alphanumeric() && !"_-.".contains(character), "_");
    if (1..=MAX_ARGUMENT_NAME_LENGTH).contains(&portable_name.len()) {
        portable_name
    } else {
        ToolSpec::hashed_name(name)
    }
}
