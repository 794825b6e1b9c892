use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::{Arc, OnceLock};

use consort_agent::ToolPolicy;
use consort_llm::http::Headers;
use consort_llm::{Schema, ToolSpec};
use serde_json::Value;
use url::Url;

use crate::document::parse_document;
use crate::operation::{OperationSource, list_operations};
use crate::tool::Server;
use crate::{InvalidDocument, OpenApiTool};

/// An OpenAPI document, and how its server is reached.
#[must_use]
pub struct OpenApi {
    document: Value,
    base_url: Option<String>,
    headers: Headers,
    header_names: Vec<String>,
    selected_ids: Option<Vec<String>>,
}

/// The tools of an [`OpenApi`] document.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OpenApiTools {
    /// In the document's order.
    pub tools: Vec<OpenApiTool>,
    /// The id of each operation that cannot be a tool, with the reason, such as a body that is a file.
    pub skipped: Vec<(String, String)>,
}

impl OpenApi {
    /// Parses JSON or YAML. A `$ref` must lead into the same document.
    pub fn parse(text: &str) -> Result<Self, InvalidDocument> {
        let (base_url, headers, header_names, selected_ids) = Default::default();
        Ok(Self {
            document: parse_document(text).map_err(InvalidDocument)?,
            base_url,
            headers,
            header_names,
            selected_ids,
        })
    }

    /// Sets the URL that paths are appended to. The default is the document's first server.
    pub fn base_url(self, base_url: &str) -> Self {
        Self { base_url: Some(base_url.to_owned()), ..self }
    }

    /// Adds a header to each request. See [`Headers::add_header`].
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.add_header(name, value);
        self.header_names.push(name.to_owned());
        self
    }

    /// Makes tools of only these operations, each named by its `operationId` or its tool's name. None of them is skipped.
    pub fn operations(self, ids: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { selected_ids: Some(ids.into_iter().map(Into::into).collect()), ..self }
    }

    /// Makes one tool for each operation.
    pub fn build_tools(&self) -> Result<OpenApiTools, InvalidDocument> {
        let mut built = OpenApiTools { tools: Vec::new(), skipped: Vec::new() };
        let mut servers = HashMap::new();
        for (name, source) in self.select_operations().map_err(InvalidDocument)? {
            let (operation, schema) = match source.read_operation(&self.document, &self.header_names) {
                Ok(read) => read,
                Err(problem) => {
                    built.skipped.push((source.id, problem));
                    continue;
                }
            };
            let base_url = self.read_base_url(&source).map_err(InvalidDocument)?;
            let create_server = || {
                Arc::new(Server {
                    base_url: base_url.clone(),
                    headers: self.headers.clone(),
                    client: OnceLock::new(),
                })
            };
            let is_read_only = source.method.is_safe();
            built.tools.push(OpenApiTool {
                spec: ToolSpec::new(name, source.create_description(), Schema::lenient(schema)),
                operation_id: source.id,
                policy: ToolPolicy::default().idempotent(is_read_only).approval(!is_read_only),
                operation: Arc::new(operation),
                server: servers.entry(base_url.clone()).or_insert_with(create_server).clone(),
            });
        }
        match built.skipped.first() {
            Some((id, problem)) if self.selected_ids.is_some() || built.tools.is_empty() => {
                Err(InvalidDocument(format!("the operation `{id}` cannot be a tool: {problem}")))
            }
            None if built.tools.is_empty() => {
                Err(InvalidDocument("there is no operation to make a tool of".into()))
            }
            _ => Ok(built),
        }
    }

    /// Each with its tool's name, which does not depend on the selection.
    fn select_operations(&self) -> Result<Vec<(String, OperationSource<'_>)>, String> {
        let sources = list_operations(&self.document)?;
        let mut names =
            ToolSpec::assign_portable_names(&Vec::from_iter(sources.iter().map(|source| &*source.id)));
        let mut used_names = HashSet::new();
        for name in &mut names {
            // Real documents repeat ids.
            while !used_names.insert(name.clone()) {
                *name = ToolSpec::hashed_name(name);
            }
        }
        let mut operations: Vec<_> = names.into_iter().zip(sources).collect();
        if let Some(ids) = &self.selected_ids {
            let has_id =
                |(name, source): &(String, OperationSource<'_>), id: &String| name == id || source.id == *id;
            if let Some(id) = ids.iter().find(|id| !operations.iter().any(|operation| has_id(operation, id)))
            {
                return Err(format!("the document has no operation `{id}`"));
            }
            operations.retain(|operation| ids.iter().any(|id| has_id(operation, id)));
        }
        Ok(operations)
    }

    /// The error does not quote the URL, which may hold a secret.
    fn read_base_url(&self, source: &OperationSource<'_>) -> Result<Url, String> {
        let url = self.base_url.clone().or_else(|| source.find_server_url(&self.document));
        match url
            .and_then(|url| Url::parse(&url).ok())
            .filter(|url| ["http", "https"].contains(&url.scheme()))
        {
            Some(url) if url.username().is_empty() && url.password().is_none() => Ok(url),
            Some(_) => {
                Err("`base_url` has a user or a password; give an `Authorization` header instead".into())
            }
            None if self.base_url.is_some() => {
                Err("`base_url` must be a URL that begins with http:// or https://".into())
            }
            None => Err("the document names no server with an absolute URL; give `base_url`".into()),
        }
    }
}

impl fmt::Debug for OpenApi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OpenApi").field("title", &self.document["info"]["title"]).finish_non_exhaustive()
    }
}
