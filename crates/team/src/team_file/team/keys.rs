//! The keys of each pattern.

use crate::team_file::keys::{GUARD, RESPONDER};
use crate::yaml::Type::*;
use crate::yaml::{Key, Section, TEXTS, Type};

/// An agent's name, or an inline team.
pub(crate) static MEMBER: [Type; 15] = [
    Text,
    Fields(&HANDOFF),
    Fields(&SWARM),
    Fields(&ROUTER),
    Fields(&HIERARCHY),
    Fields(&SEQUENCE),
    Fields(&ROUND_ROBIN),
    Fields(&RANDOM),
    Fields(&MANUAL),
    Fields(&BLACKBOARD),
    Fields(&SUPERVISOR),
    Fields(&PARALLEL),
    Fields(&ENSEMBLE),
    Fields(&MAP_REDUCE),
    Fields(&GRAPH),
];

static TEAM: Section = Section {
    name: "team",
    base: None,
    keys: &[
        Key::optional("name", Text, "Its name in paths, which a nested team must have."),
        Key::optional(
            "description",
            Text,
            "What routers and peers are told about it, by default its members' descriptions.",
        ),
        Key::optional(
            "guard",
            Fields(&TEAM_GUARD),
            "Which messages the team answers, whichever member is active.",
        ),
    ],
};

static TEAM_GUARD: Section = Section {
    name: "team_guard",
    base: Some(&GUARD),
    keys: &[Key::optional("model", Text, "The model that decides, by default the file's.")],
};

static HANDOFF: Section = Section {
    name: "handoff",
    base: Some(&TEAM),
    keys: &[
        Key::required(
            "agents",
            List(&AnyOf(&MEMBER)),
            "Its members: agents' names, or inline teams with a `name`.",
        ),
        Key::optional("entry", Text, "The member that a new thread begins with, by default the first."),
        Key::optional(
            "connections",
            Map(&List(&AnyOf(&[Text, Fields(&CONNECTION)]))),
            "Whom each member may transfer to, by default all the others.",
        ),
        Key::optional("max_turns", Count, "The most turns that the members take. Default: `10`."),
        Key::optional(
            "stop_when",
            Fields(&STOP_CONDITION),
            "One condition that ends the team, checked after each turn.",
        ),
        Key::optional("pattern", Keyword(&["handoff"]), "How the members work together."),
    ],
};

static SWARM: Section = Section {
    name: "swarm",
    base: Some(&TEAM),
    keys: &[
        Key::required(
            "agents",
            List(&AnyOf(&MEMBER)),
            "Its members: agents' names, or inline teams with a `name`.",
        ),
        Key::optional("entry", Text, "The member that begins each run, by default the first."),
        Key::optional(
            "connections",
            Map(&List(&AnyOf(&[Text, Fields(&CONNECTION)]))),
            "Whom each member may pass the work to, by default nobody.",
        ),
        Key::optional(
            "triggers",
            List(&Fields(&TRIGGER)),
            "The first whose text is in a reply picks who is next.",
        ),
        Key::optional("max_turns", Count, "The most turns that the members take. Default: `10`."),
        Key::optional(
            "stop_when",
            Fields(&STOP_CONDITION),
            "One condition that ends the team, checked after each turn.",
        ),
        Key::required("pattern", Keyword(&["swarm"]), "How the members work together."),
    ],
};

static ROUTER: Section = Section {
    name: "router",
    base: Some(&TEAM),
    keys: &[
        Key::required(
            "agents",
            List(&AnyOf(&MEMBER)),
            "Its members: agents' names, or inline teams with a `name`.",
        ),
        Key::optional("router", Text, "An agent that picks from the members' names and descriptions."),
        Key::optional(
            "rules",
            List(&Fields(&RULE)),
            "In place of `router`: the first rule that matches the task picks the member.",
        ),
        Key::optional(
            "default",
            Text,
            "The member for when no rule matches, or the router gives no usable choice.",
        ),
        Key::required("pattern", Keyword(&["router"]), "How the members work together."),
    ],
};

static HIERARCHY: Section = Section {
    name: "hierarchy",
    base: Some(&TEAM),
    keys: &[
        Key::required("root", Fields(&TREE), "The top of the tree, from which a task descends by its tags."),
        Key::optional("max_depth", Count, "The most levels that a task descends. Default: `5`."),
        Key::required("pattern", Keyword(&["hierarchy"]), "How the members work together."),
    ],
};

static SEQUENCE: Section = Section {
    name: "sequence",
    base: Some(&TEAM),
    keys: &[
        Key::required(
            "agents",
            List(&AnyOf(&MEMBER)),
            "Its members: agents' names, or inline teams with a `name`.",
        ),
        Key::optional(
            "stop_when",
            Fields(&STOP_CONDITION),
            "One condition that ends the team, checked after each turn.",
        ),
        Key::required("pattern", Keyword(&["sequence"]), "How the members work together."),
    ],
};

static ROUND_ROBIN: Section = Section {
    name: "round_robin",
    base: Some(&TEAM),
    keys: &[
        Key::required(
            "agents",
            List(&AnyOf(&MEMBER)),
            "Its members: agents' names, or inline teams with a `name`.",
        ),
        Key::optional("max_turns", Count, "The most turns that the members take. Default: `10`."),
        Key::optional(
            "stop_when",
            Fields(&STOP_CONDITION),
            "One condition that ends the team, checked after each turn.",
        ),
        Key::required("pattern", Keyword(&["round_robin"]), "How the members work together."),
    ],
};

static RANDOM: Section = Section {
    name: "random",
    base: Some(&TEAM),
    keys: &[
        Key::required(
            "agents",
            List(&AnyOf(&MEMBER)),
            "Its members: agents' names, or inline teams with a `name`.",
        ),
        Key::optional("seed", Integer, "Makes the picks repeat."),
        Key::optional("max_turns", Count, "The most turns that the members take. Default: `1`."),
        Key::optional(
            "stop_when",
            Fields(&STOP_CONDITION),
            "One condition that ends the team, checked after each turn.",
        ),
        Key::required("pattern", Keyword(&["random"]), "How the members work together."),
    ],
};

static MANUAL: Section = Section {
    name: "manual",
    base: Some(&TEAM),
    keys: &[
        Key::required(
            "agents",
            List(&AnyOf(&MEMBER)),
            "Its members: agents' names, or inline teams with a `name`.",
        ),
        Key::optional("max_turns", Count, "The most turns that the members take. Default: `10`."),
        Key::optional(
            "stop_when",
            Fields(&STOP_CONDITION),
            "One condition that ends the team, checked after each turn.",
        ),
        Key::required("pattern", Keyword(&["manual"]), "How the members work together."),
    ],
};

static BLACKBOARD: Section = Section {
    name: "blackboard",
    base: Some(&TEAM),
    keys: &[
        Key::required(
            "agents",
            List(&AnyOf(&MEMBER)),
            "Its members: agents' names, or inline teams with a `name`.",
        ),
        Key::optional("max_rounds", Count, "The most rounds. Default: `5`."),
        Key::optional(
            "stop_when",
            Fields(&STOP_CONDITION),
            "One condition that ends the team, checked after each turn.",
        ),
        Key::required("pattern", Keyword(&["blackboard"]), "How the members work together."),
    ],
};

static SUPERVISOR: Section = Section {
    name: "supervisor",
    base: Some(&TEAM),
    keys: &[
        Key::required(
            "agents",
            List(&AnyOf(&MEMBER)),
            "Its members: agents' names, or inline teams with a `name`.",
        ),
        Key::required("supervisor", Text, "The agent that plans, delegates and answers."),
        Key::optional(
            "rules",
            List(&Fields(&RULE)),
            "Rules that pick each round's worker, so that the supervisor only writes the answer.",
        ),
        Key::optional("max_rounds", Count, "The most rounds. Default: `5`."),
        Key::optional(
            "stop_when",
            Fields(&STOP_CONDITION),
            "One condition that ends the team, checked after each turn.",
        ),
        Key::required("pattern", Keyword(&["supervisor"]), "How the members work together."),
    ],
};

static PARALLEL: Section = Section {
    name: "parallel",
    base: Some(&TEAM),
    keys: &[
        Key::required(
            "agents",
            List(&AnyOf(&MEMBER)),
            "Its members: agents' names, or inline teams with a `name`.",
        ),
        Key::optional("concurrency", Count, "Members at once, by default all."),
        Key::required("pattern", Keyword(&["parallel"]), "How the members work together."),
    ],
};

static ENSEMBLE: Section = Section {
    name: "ensemble",
    base: Some(&TEAM),
    keys: &[
        Key::required(
            "agents",
            List(&AnyOf(&MEMBER)),
            "Its members: agents' names, or inline teams with a `name`.",
        ),
        Key::optional("timeout", Duration, "Members that take longer are cancelled."),
        Key::optional(
            "merge",
            AnyOf(&[Keyword(&["join", "vote", "longest"]), Fields(&MERGE)]),
            "How the answers become one: `join`, `vote`, `longest` or `{agent: name}`. Default: `join`.",
        ),
        Key::required("pattern", Keyword(&["ensemble"]), "How the members work together."),
    ],
};

static MAP_REDUCE: Section = Section {
    name: "map_reduce",
    base: Some(&TEAM),
    keys: &[
        Key::required(
            "agents",
            List(&AnyOf(&MEMBER)),
            "Its members: agents' names, or inline teams with a `name`.",
        ),
        Key::optional("mapper", Text, "An agent that writes the subtasks."),
        Key::optional("subtasks", Count, "How many subtasks the mapper is asked for. Default: `3`."),
        Key::optional(
            "split",
            AnyOf(&[Keyword(&["lines", "paragraphs", "jsonl"]), Fields(&SPLIT)]),
            "In place of `mapper`, how to cut the task: `lines`, `paragraphs`, `jsonl` or `{tokens: N}`.",
        ),
        Key::optional(
            "reducer",
            AnyOf(&MEMBER),
            "An agent or inline team that writes the output from the results, which are otherwise joined.",
        ),
        Key::optional("concurrency", Count, "Subtasks at once. Default: `8`."),
        Key::optional(
            "max_failures",
            Integer,
            "How many subtasks may fail before the run does. Default: `0`.",
        ),
        Key::required("pattern", Keyword(&["map_reduce"]), "How the members work together."),
    ],
};

static GRAPH: Section = Section {
    name: "graph",
    base: Some(&TEAM),
    keys: &[
        Key::required("pattern", Keyword(&["graph"]), "How the members work together."),
        Key::required(
            "steps",
            Map(&AnyOf(&[Fields(&AGENT_STEP), Fields(&TOOL_STEP), Fields(&ASK_STEP), Fields(&WAIT_STEP)])),
            "The steps, by name. Execution starts at the first.",
        ),
        Key::optional("output", Any, "A template for the team's answer, by default the last step's text."),
        Key::optional("step_limit", Count, "The most steps in one run. Default: `50`."),
    ],
};

static STEP: Section = Section {
    name: "step",
    base: None,
    keys: &[
        Key::optional(
            "next",
            AnyOf(&[Text, List(&AnyOf(&[Text, Fields(&TRANSITION)]))]),
            "A step or `end`, a list of steps to run concurrently, or a list of `{when, to}`.",
        ),
        Key::optional(
            "for_each",
            AnyOf(&[Text, List(&Any)]),
            "A list, or an expression that gives one. The step runs for each `item`.",
        ),
        Key::optional("concurrency", Count, "Items at once. Default: `8`."),
    ],
};

static AGENT_STEP: Section = Section {
    name: "agent_step",
    base: Some(&STEP),
    keys: &[
        Key::required("agent", AnyOf(&MEMBER), "An agent or an inline team."),
        Key::optional(
            "input",
            Text,
            "A template for its task, by default the team's task and the previous step's text.",
        ),
    ],
};

static TOOL_STEP: Section = Section {
    name: "tool_step",
    base: Some(&STEP),
    keys: &[
        Key::required("tool", Text, "A tool to call with no model."),
        Key::optional("arguments", AnyOf(&[Text, Object]), "Its arguments, whose strings are templates."),
    ],
};

static ASK_STEP: Section = Section {
    name: "ask_step",
    base: Some(&STEP),
    keys: &[
        Key::required("ask", Text, "A template for a question, whose answer is the step's text."),
        Key::optional("responder", RESPONDER, "Who may answer. Default: `operator`."),
        Key::optional("timeout", Duration, "After this, the step's text is empty."),
    ],
};

static WAIT_STEP: Section = Section {
    name: "wait_step",
    base: Some(&STEP),
    keys: &[Key::required("wait", Duration, "How long the run waits, with no process.")],
};

static TRANSITION: Section = Section {
    name: "transition",
    base: None,
    keys: &[
        Key::optional("when", Text, "A condition. Without one, the entry always matches."),
        Key::required("to", Text, "A step, or `end`."),
    ],
};

static TRIGGER: Section = Section {
    name: "trigger",
    base: None,
    keys: &[
        Key::required("text", Text, "The text to look for in a reply."),
        Key::required("to", Text, "The member who is next."),
    ],
};

static MERGE: Section = Section {
    name: "merge",
    base: None,
    keys: &[Key::required("agent", AnyOf(&MEMBER), "The agent or inline team that merges the answers.")],
};

static SPLIT: Section = Section {
    name: "split",
    base: None,
    keys: &[Key::required("tokens", Count, "The size of a piece, at four bytes a token.")],
};

static CONNECTION: Section = Section {
    name: "connection",
    base: None,
    keys: &[
        Key::required("to", Text, "The member to pass to."),
        Key::optional("description", Text, "When to pass to it."),
    ],
};

static RULE: Section = Section {
    name: "rule",
    base: None,
    keys: &[
        Key::required("match", Text, "A regular expression."),
        Key::required("to", Text, "The member that it picks."),
    ],
};

static TREE: Section = Section {
    name: "tree",
    base: None,
    keys: &[
        Key::required("agent", AnyOf(&MEMBER), "The agent or inline team that runs where no child matches."),
        Key::optional("tags", TEXTS, "Whole words, in any case, that lead a task to this node."),
        Key::optional(
            "children",
            List(&Fields(&TREE)),
            "The nodes below, of which the first with a tag in the task is taken.",
        ),
    ],
};

static STOP_CONDITION: Section = Section {
    name: "stop_condition",
    base: None,
    keys: &[
        Key::optional("mentions", Text, "A reply has this text, in this case, and not inside a longer word."),
        Key::optional("says", Text, "A whole reply, trimmed, is this text."),
        Key::optional("max_messages", Count, "There have been this many replies."),
        Key::optional("tokens", Count, "The replies have used this many tokens."),
        Key::optional("any", List(&Fields(&STOP_CONDITION)), "One of these conditions is met."),
        Key::optional("all", List(&Fields(&STOP_CONDITION)), "Each of these conditions has been met."),
    ],
};
