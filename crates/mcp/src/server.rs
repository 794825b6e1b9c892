use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use consort_agent::{CommandLine, Context, Error, Result, Tool, ToolPolicy, Toolset, Workspace};
use consort_llm::http::Headers;
use consort_llm::{Schema, ToolSpec};

use crate::connection::{Connection, SharedConnection};
use crate::listing::{ListedTool, Listing};
use crate::startup::{Address, Handshake};
use crate::tool::McpTool;

/// A server's tools, for [`LlmAgent::toolset`](consort_agent::LlmAgent::toolset).
///
/// It is started or reached when it is first needed, and again if it has died. Clones share one
/// connection, except that each [`Workspace`] has its own.
#[derive(Clone)]
#[must_use]
pub struct McpServer {
    pub(crate) name: String,
    address: Address,
    connection: Arc<SharedConnection>,
    offered: Selection,
    prefix: String,
    policy: ToolPolicy,
    /// By the names of the tools that they apply to.
    policy_edits: Vec<(Selection, PolicyEdit)>,
}

type PolicyEdit = Arc<dyn Fn(ToolPolicy) -> ToolPolicy + Send + Sync>;

/// Some of a server's tools, by the server's own names for them. `true` is all, and `false` none.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    is_all: bool,
    names: Vec<String>,
}

impl McpServer {
    /// A program that speaks the protocol on its standard input and output.
    pub fn stdio(name: &str, command: CommandLine) -> Self {
        Self::at(name, Address::Stdio(command))
    }

    /// A server at this address. `token_variable` names the environment variable with its bearer token.
    pub fn http(name: &str, url: &str, token_variable: Option<&str>) -> Self {
        Self::at(
            name,
            Address::Http {
                url: url.to_owned(),
                token_variable: token_variable.map(String::from),
                headers: Headers::default(),
            },
        )
    }

    /// Adds a header to each request to an [`http`](Self::http) server. See [`Headers::add_header`].
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        if let Address::Http { headers, .. } = &mut self.address {
            headers.add_header(name, value);
        }
        self
    }

    /// Offers only these of its tools.
    pub fn only(self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { offered: Selection::from_iter(tools), ..self }
    }

    /// Asks a person before each call of these tools.
    pub fn approval(self, tools: impl Into<Selection>) -> Self {
        self.edit_policy(tools, |policy| policy.approval(true))
    }

    /// Says that a call of these tools that was cut short is safe to repeat. The server's own hints are not trusted for that.
    pub fn idempotent(self, tools: impl Into<Selection>) -> Self {
        self.edit_policy(tools, |policy| policy.idempotent(true))
    }

    /// Changes the policy of these tools. A name that the server does not have fails the turn.
    pub fn edit_policy(
        mut self,
        tools: impl Into<Selection>,
        edit: impl Fn(ToolPolicy) -> ToolPolicy + Send + Sync + 'static,
    ) -> Self {
        self.policy_edits.push((tools.into(), Arc::new(edit)));
        self
    }

    /// Puts this before each tool's name, to tell two servers' tools apart.
    pub fn prefix(self, prefix: &str) -> Self {
        Self { prefix: prefix.to_owned(), ..self }
    }

    /// Sets how long a call may take. The default is 30 seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { policy: self.policy.timeout(timeout), ..self }
    }

    /// Sets the policy of all its tools. [`approval`](Self::approval) and [`idempotent`](Self::idempotent) add to it.
    pub fn with_policy(self, policy: ToolPolicy) -> Self {
        Self { policy, ..self }
    }

    pub(crate) async fn connect(&self, handshake: Handshake, cx: &Context) -> Result<Arc<Connection>> {
        let own = cx
            .extension::<Workspace>()
            .map(|workspace| workspace.resource(&format!("mcp:{:p}", self.connection)));
        let connection =
            own.as_ref().unwrap_or(&self.connection).get_or_open(&self.address, handshake, cx).await;
        connection.map_err(|problem| self.unavailable(problem))
    }

    fn at(name: &str, address: Address) -> Self {
        let (connection, policy_edits, prefix, policy) = Default::default();
        Self {
            name: name.to_owned(),
            address,
            connection,
            offered: true.into(),
            policy_edits,
            prefix,
            policy,
        }
    }

    fn unavailable(&self, problem: String) -> Error {
        Error::new(
            consort_llm::ErrorKind::Transient.code(),
            format_args!("the MCP server `{}` {problem}", self.name),
        )
    }

    /// Returns JSON text, which a thread stores only once however many turns list it.
    async fn fetch_listing(&self, cx: &Context) -> Result<String> {
        let mut listing = self.connect(Handshake::Any, cx).await?.fetch_listing().await;
        if listing.is_err() {
            // It may have exited while it was idle.
            listing = self.connect(Handshake::Any, cx).await?.fetch_listing().await;
        }
        let mut listing = listing.map_err(|problem| self.unavailable(problem))?;
        let names: Vec<_> = listing.tools.iter().map(|tool| &*tool.name).collect();
        let mut selected_names = self
            .policy_edits
            .iter()
            .map(|(selection, _)| selection)
            .chain([&self.offered])
            .flat_map(|selection| &selection.names);
        // A misspelt name under `approval` would let the tool run without one.
        if let Some(name) = selected_names.find(|name| !names.contains(&name.as_str())) {
            let problem =
                format!("the MCP server `{}` has no tool `{name}`; it has {}", self.name, names.join(", "));
            return Err(Error::new(consort_llm::ErrorKind::BadRequest.code(), problem));
        }
        listing.tools.retain(|tool| self.offered.has(&tool.name));
        Ok(serde_json::to_string(&listing)?)
    }

    fn build_policy(&self, tool: &str) -> ToolPolicy {
        let edits = self.policy_edits.iter().filter(|(selection, _)| selection.has(tool));
        edits.fold(self.policy.clone(), |policy, (_, edit)| edit(policy))
    }
}

#[async_trait]
impl Toolset for McpServer {
    async fn tools(&self, mut cx: Context) -> Result<Vec<Arc<dyn Tool>>> {
        let connection_context = cx.child("connect");
        let list_tools = async || {
            let fetch_listing = Box::pin(self.fetch_listing(&connection_context));
            match consort_agent::find_interceptor(&connection_context) {
                Some(interceptor) => interceptor.list_tools(&self.name, fetch_listing).await,
                None => fetch_listing.await,
            }
        };
        let stored = cx.effect("list", &self.name, list_tools).await?;
        let Listing { tools, instructions } = Listing::parse_stored(&stored)?;
        let server = Arc::new(self.clone());
        let instructions: Option<Arc<str>> = instructions
            .map(|text| format!("The MCP server `{}` says of its tools:\n{text}", self.name).into());
        let create_tool = |ListedTool { name, description, mut parameters }| {
            if parameters["type"] != "object" {
                parameters["type"] = "object".into();
            }
            let spec =
                ToolSpec::new(format!("{}{name}", self.prefix), description, Schema::lenient(parameters));
            let (policy, instructions) = (self.build_policy(&name), instructions.clone());
            Arc::new(McpTool { server: server.clone(), name, spec, policy, instructions }) as Arc<dyn Tool>
        };
        Ok(tools.into_iter().map(create_tool).collect())
    }
}

impl Selection {
    /// Whether it includes `tool`.
    pub fn has(&self, tool: &str) -> bool {
        self.is_all || self.names.iter().any(|name| name == tool)
    }
}

impl From<bool> for Selection {
    fn from(is_all: bool) -> Self {
        Self { is_all, names: Vec::new() }
    }
}

impl<T: Into<String>> FromIterator<T> for Selection {
    fn from_iter<I: IntoIterator<Item = T>>(names: I) -> Self {
        Self { is_all: false, names: names.into_iter().map(Into::into).collect() }
    }
}

/// Without the address, which may hold a secret.
impl fmt::Debug for McpServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("McpServer").field(&self.name).finish()
    }
}
