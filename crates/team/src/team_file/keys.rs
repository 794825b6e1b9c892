//! The keys of a team file. The parser reads no others, and the JSON Schema is generated from them.

use super::team::MEMBER;
use crate::yaml::Type::*;
use crate::yaml::{Key, Section, TEXT_OR_TEXTS, TEXTS, Type};

pub(crate) static ROOT: Type = Fields(&TEAM_FILE);

const INSTRUCTION_PART: Type = AnyOf(&[Text, Fields(&INSTRUCTION_SOURCE)]);
const SELECTION: Type = AnyOf(&[Boolean, TEXTS]);
const APPROVAL_SETTING: Type = AnyOf(&[SELECTION, Fields(&APPROVAL)]);
pub(super) const RESPONDER: Type = Keyword(&["operator", "user"]);

static TEAM_FILE: Section = Section {
    name: "team_file",
    base: None,
    keys: &[
        Key::optional(
            "model",
            Text,
            "The default model, as `provider/name` or a name from `models`; left out, it is the built-in one.",
        ),
        Key::optional("models", Map(&Fields(&MODEL)), "Models with settings of their own, by name."),
        Key::optional("record_requests", Boolean, "Whether each model request is stored. Default: `true`."),
        Key::optional("budget", Fields(&BUDGET), "What one run may spend."),
        Key::optional(
            "tools",
            Map(&AnyOf(&[Fields(&COMMAND_TOOL), Fields(&AGENT_TOOL), Fields(&OPENAPI_TOOL)])),
            "Commands, REST APIs and agents that agents can call, by name.",
        ),
        Key::optional(
            "mcp",
            Map(&AnyOf(&[Fields(&STDIO_SERVER), Fields(&HTTP_SERVER)])),
            "MCP servers, by name.",
        ),
        Key::optional(
            "agents",
            Map(&AnyOf(&[Fields(&AGENT), Fields(&REMOTE_AGENT)])),
            "The agents, by name.",
        ),
        Key::optional(
            "team",
            AnyOf(&MEMBER),
            "A team, or one agent's name, which a file with only one agent can leave out.",
        ),
        Key::optional(
            "include",
            TEXT_OR_TEXTS,
            "Other team files, whose agents, tools, models and servers are added.",
        ),
    ],
};

pub(crate) static BUDGET: Section = Section {
    name: "budget",
    base: None,
    keys: &[
        Key::optional("calls", Count, "Answered model calls."),
        Key::optional("tokens", Count, "Input and output tokens."),
        Key::optional("seconds", Positive, "Time at work, without waiting and downtime."),
        Key::optional("usd", Positive, "Cost in US dollars, for which every model in use needs a `price`."),
    ],
};

static AGENT: Section = Section {
    name: "agent",
    base: None,
    keys: &[
        Key::optional(
            "instructions",
            AnyOf(&[INSTRUCTION_PART, List(&INSTRUCTION_PART)]),
            "The system prompt: text, one part or a list of parts.",
        ),
        Key::optional(
            "description",
            Text,
            "What routers and peers are told about it, by default the instructions.",
        ),
        Key::optional("model", Text, "Its model, by default the file's."),
        Key::optional(
            "tools",
            TEXTS,
            "The tools, REST APIs and MCP servers that it may call, with `server/tool` for one tool of several.",
        ),
        Key::optional("output", Object, "A JSON Schema that its answer must meet."),
        Key::optional("guard", Fields(&GUARD), "Which messages it answers."),
        Key::optional("output_guard", Fields(&GUARD), "Which of its own texts may be shown."),
        Key::optional(
            "compaction",
            Keyword(&["trim", "summarize"]),
            "What it does when the conversation outgrows its window. Default: `trim`.",
        ),
        Key::optional("max_steps", Count, "The most model calls in one turn. Default: `25`."),
        Key::optional(
            "tool_choice",
            Text,
            "`auto`, `required` or a tool's name, for the first model call of each turn.",
        ),
    ],
};

static REMOTE_AGENT: Section = Section {
    name: "remote_agent",
    base: None,
    keys: &[
        Key::required("a2a", Text, "The URL of an agent that another server offers by A2A."),
        Key::optional("token_env", Variable, "The name of the variable with its bearer token."),
        Key::optional("description", Text, "What routers and peers are told about it."),
        Key::optional("timeout", Duration, "How long a run waits for its task. Default: `10m`."),
    ],
};

static INSTRUCTION_SOURCE: Section = Section {
    name: "instruction_source",
    base: None,
    keys: &[
        Key::optional("file", Text, "A file that is read verbatim."),
        Key::optional("template", Text, "Jinja, with `context`, `task`, `today` and `now`."),
        Key::optional("template_file", Text, "A file with such a template."),
    ],
};

pub(super) static GUARD: Section = Section {
    name: "guard",
    base: None,
    keys: &[
        Key::optional("rule", Text, "What is allowed, in words."),
        Key::optional("accept", TEXTS, "Examples to accept."),
        Key::optional("reject", TEXTS, "Examples to reject."),
    ],
};

static APPROVAL: Section = Section {
    name: "approval",
    base: None,
    keys: &[
        Key::optional(
            "when",
            Text,
            "A condition on `arguments` and `context`. If it cannot be evaluated, approval is required.",
        ),
        Key::optional("responder", RESPONDER, "Who may approve. Default: `operator`."),
        Key::optional("timeout", Duration, "After this, the call is rejected."),
        Key::optional("tools", TEXTS, "For a REST API or an MCP server: the tools that this applies to."),
    ],
};

static TOOL: Section = Section {
    name: "tool",
    base: None,
    keys: &[
        Key::optional(
            "approval",
            APPROVAL_SETTING,
            "Ask a person before a call: `true`, a map, or for several tools a list of their names.",
        ),
        Key::optional(
            "return_direct",
            SELECTION,
            "A successful result ends the agent's turn, as its answer.",
        ),
    ],
};

static COMMAND_TOOL: Section = Section {
    name: "command_tool",
    base: Some(&TOOL),
    keys: &[
        Key::optional("description", Text, "What the model is told."),
        Key::optional("parameters", Object, "The JSON Schema of its arguments, with `type: object`."),
        Key::optional("env", List(&Variable), "Names of environment variables to pass on."),
        Key::optional(
            "idempotent",
            Boolean,
            "A call that was cut short is safe to repeat. Default: `false`.",
        ),
        Key::optional(
            "timeout",
            Duration,
            "After this, the command and all that it started are killed. Default: `30s`.",
        ),
        Key::required("command", TEXTS, "The program and its arguments, run with no shell."),
        Key::optional("cwd", Text, "The directory that the command runs in, by default this file's."),
    ],
};

static AGENT_TOOL: Section = Section {
    name: "agent_tool",
    base: Some(&TOOL),
    keys: &[
        Key::optional("description", Text, "What the model is told."),
        Key::required("agent", AnyOf(&MEMBER), "An agent or an inline team whose answer is the result."),
    ],
};

static REMOTE_TOOLS: Section = Section {
    name: "remote_tools",
    base: Some(&TOOL),
    keys: &[
        Key::optional(
            "idempotent",
            SELECTION,
            "`true`, or a list of tools: a call that was cut short is safe to repeat. Default: `false`.",
        ),
        Key::optional("timeout", Duration, "The time limit for one call. Default: `30s`."),
    ],
};

static OPENAPI_TOOL: Section = Section {
    name: "openapi_tool",
    base: Some(&REMOTE_TOOLS),
    keys: &[
        Key::required("openapi", Text, "The path of an OpenAPI 3 document, in JSON or YAML."),
        Key::optional(
            "base_url",
            Text,
            "The URL that paths are appended to, by default the document's first server.",
        ),
        Key::optional(
            "headers",
            Map(&Text),
            "Headers for each request. Their values are secrets, and may use `${VAR}`.",
        ),
        Key::optional("operations", TEXTS, "The ids of the operations to offer, by default all."),
    ],
};

static SERVER: Section = Section {
    name: "server",
    base: Some(&REMOTE_TOOLS),
    keys: &[Key::optional("prefix", Text, "Goes before each tool's name, for servers whose names clash.")],
};

static STDIO_SERVER: Section = Section {
    name: "stdio_server",
    base: Some(&SERVER),
    keys: &[
        Key::optional("env", List(&Variable), "Names of environment variables to pass on."),
        Key::required("command", TEXTS, "The program and its arguments, run with no shell."),
        Key::optional("cwd", Text, "The directory that the command runs in, by default this file's."),
    ],
};

static HTTP_SERVER: Section = Section {
    name: "http_server",
    base: Some(&SERVER),
    keys: &[
        Key::optional("token_env", Variable, "The name of the variable with the bearer token for `url`."),
        Key::optional(
            "headers",
            Map(&Text),
            "Headers for each request. Their values are secrets, and may use `${VAR}`.",
        ),
        Key::required("url", Text, "The address of a server over streamable HTTP."),
    ],
};

pub(crate) static MODEL: Section = Section {
    name: "model",
    base: None,
    keys: &[
        Key::optional("model", Text, "The model as `provider/name`, unless the entry's own key is that."),
        Key::optional("base_url", Text, "The server, to which the vendor's own key is not sent."),
        Key::optional("api_key_env", Variable, "The name of the variable that holds the server's key."),
        Key::optional(
            "token_command",
            TEXTS,
            "In place of an API key: a command that prints a bearer token.",
        ),
        Key::optional(
            "headers",
            Map(&Text),
            "Headers for each request. Their values are secrets, and may use `${VAR}`.",
        ),
        Key::optional("extra_body", Object, "Fields to merge into each request's body."),
        Key::optional(
            "profile",
            AnyOf(&[Text, Object]),
            "The name of a server's profile, or overrides of its fields with an optional `server`.",
        ),
        Key::optional("context_window", Count, "The window of a server's model, in tokens."),
        Key::optional(
            "reasoning",
            AnyOf(&[Count, Keyword(&REASONING_LEVELS)]),
            "How much a server's model thinks: `off`, a level, or a number of tokens.",
        ),
        Key::optional("timeout", Duration, "How long the server may be silent. Default: `10m`."),
        Key::optional("temperature", Number(2.0), "How random its sampling is, from 0 to 2."),
        Key::optional("top_p", Number(1.0), "The share of probability that it samples from, from 0 to 1."),
        Key::optional("seed", Integer, "The seed for sampling, which Anthropic and Responses do not take."),
        Key::optional("max_tokens", Count, "The most tokens in one reply."),
        Key::optional("price", Fields(&PRICE), "US dollars for a million tokens."),
        Key::optional("retries", Integer, "How many times a call is tried again. Default: `3`."),
        Key::optional("concurrency", Count, "The most calls at once, within one process."),
        Key::optional("requests_per_minute", Count, "The most calls in a minute, within one process."),
        Key::optional("tokens_per_minute", Count, "The most tokens in a minute, within one process."),
        Key::optional(
            "fallbacks",
            TEXT_OR_TEXTS,
            "Models to try in order if this one is unavailable, retired or out of quota, refuses, or cannot take the request.",
        ),
        Key::optional(
            "cache",
            Text,
            "A directory from which the very same request is answered, for no tokens.",
        ),
    ],
};

pub(super) const REASONING_LEVELS: [&str; 7] = ["off", "minimal", "low", "medium", "high", "xhigh", "max"];

static PRICE: Section = Section {
    name: "price",
    base: None,
    keys: &[
        Key::required("input", Number(f64::INFINITY), "For input tokens."),
        Key::required("output", Number(f64::INFINITY), "For output tokens."),
        Key::optional(
            "cached",
            Number(f64::INFINITY),
            "For input tokens read from the provider's cache; without it, the cost of such a call is unknown.",
        ),
        Key::optional(
            "cache_write",
            Number(f64::INFINITY),
            "For tokens written to that cache, which for Anthropic is 1.25 times `input` by default.",
        ),
    ],
};
