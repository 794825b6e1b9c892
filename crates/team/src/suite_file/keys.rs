//! The keys of a suite file. The parser reads no others, and the JSON Schema is generated from them.

use crate::team_file::keys::{BUDGET, MODEL};
use crate::yaml::Type::*;
use crate::yaml::{Key, Section, TEXT_OR_TEXTS, TEXTS, Type};

pub(crate) static ROOT: Type = Fields(&SUITE_FILE);
pub(super) static SCENARIOS: Type = List(&Fields(&SCENARIO));

const MOCK_ENTRY: Type = AnyOf(&[Text, Fields(&MOCK)]);
const CALL_ENTRY: Type = AnyOf(&[Text, Fields(&CALL)]);

static SUITE_FILE: Section = Section {
    name: "suite_file",
    base: None,
    keys: &[
        Key::optional("team", Text, "The path of a team file, which `--team` replaces."),
        Key::optional(
            "target",
            Text,
            "In place of `team`: a model behind an endpoint, such as `openai/my-app`.",
        ),
        Key::optional(
            "model",
            Text,
            "Plays the user and judges; left out, the built-in model plays the user, and nothing can be judged.",
        ),
        Key::optional("user_model", Text, "Plays the user, in place of `model`."),
        Key::optional("judge_model", Text, "Judges, in place of `model`."),
        Key::optional("models", Map(&Fields(&MODEL)), "Models with settings of their own, by name."),
        Key::optional(
            "scenarios",
            AnyOf(&[Text, List(&Fields(&SCENARIO))]),
            "A list, or the path of a JSON Lines file with one on each line.",
        ),
        Key::optional("cases", Text, "The path of a table of one-turn cases, in CSV or JSON Lines."),
        Key::optional(
            "transcripts",
            Text,
            "The path of a JSON Lines file of `{id, messages, label}` to grade.",
        ),
        Key::optional(
            "threads",
            Fields(&THREAD_SELECTION),
            "Stored threads to grade, with the filters of `threads list`.",
        ),
        Key::optional("goals", TEXT_OR_TEXTS, "What the judge requires of every conversation."),
        Key::optional("expect", Fields(&EXPECT), "Checks that must all hold for a trial to pass."),
        Key::optional(
            "mocks",
            Map(&AnyOf(&[MOCK_ENTRY, List(&MOCK_ENTRY)])),
            "For each tool, what it returns in place of running.",
        ),
        Key::optional("budget", Fields(&BUDGET), "What the whole evaluation may spend, without `seconds`."),
        Key::optional("trials", Count, "How often each scenario and case is tried. Default: `3`."),
        Key::optional("max_turns", Count, "The most messages that the user sends. Default: `10`."),
        Key::optional("judge", Boolean, "`false` leaves the grade to `expect` alone. Default: `true`."),
        Key::optional(
            "judge_every",
            Count,
            "Also judges the conversation after every so many turns, which decides nothing.",
        ),
        Key::optional(
            "criteria",
            Map(&AnyOf(&[Text, Fields(&CRITERION)])),
            "More for the judge to score from 1 to 5, by name.",
        ),
        Key::optional(
            "setup",
            AnyOf(&[TEXTS, Fields(&SUITE_COMMAND)]),
            "A command to run before each trial.",
        ),
        Key::optional("concurrency", Count, "Trials at once. Default: `8`."),
        Key::optional("gate", Fields(&GATE), "What the results must reach, or the exit code is 1."),
    ],
};

static THREAD_SELECTION: Section = Section {
    name: "thread_selection",
    base: None,
    keys: &[
        Key::optional("status", TEXT_OR_TEXTS, "Only threads with this status."),
        Key::optional("team", TEXT_OR_TEXTS, "Only those of this team."),
        Key::optional("context", AnyOf(&[Object, TEXT_OR_TEXTS]), "A map of fields, or `KEY=VALUE`."),
        Key::optional("search", TEXT_OR_TEXTS, "Only those that have this text."),
        Key::optional("since", TEXT_OR_TEXTS, "An age such as `7d`, or a date."),
        Key::optional("sample", Count, "Keeps this many, the same ones each time."),
    ],
};

static MOCK: Section = Section {
    name: "mock",
    base: None,
    keys: &[
        Key::optional("arguments", Object, "Matches only calls that have these."),
        Key::optional("result", Any, "Text, or a map or a list to send as JSON."),
        Key::optional("error", Text, "The call fails with this text."),
    ],
};

static CRITERION: Section = Section {
    name: "criterion",
    base: None,
    keys: &[
        Key::required(
            "description",
            AnyOf(&[Text, Fields(&FILE)]),
            "What the judge scores: text, or `{file}`.",
        ),
        Key::optional("min", Count, "A trial that scores below this fails."),
    ],
};

static FILE: Section =
    Section { name: "file", base: None, keys: &[Key::required("file", Text, "The path of a text file.")] };

static GATE: Section = Section {
    name: "gate",
    base: None,
    keys: &[
        Key::optional("pass_rate", Number(1.0), "The lowest mean pass rate, from 0 to 1."),
        Key::optional(
            "max_errored",
            Integer,
            "The most trials that may be errored or unscored. Default: `0`.",
        ),
    ],
};

static SCENARIO: Section = Section {
    name: "scenario",
    base: None,
    keys: &[
        Key::required("name", Text, "Its name, by which results are paired."),
        Key::optional("goals", TEXT_OR_TEXTS, "What the user wants: one goal, or a list."),
        Key::optional("persona", Text, "Who the user is, and the facts that they know."),
        Key::optional(
            "behavior",
            Keyword(&["friendly", "impatient", "confused", "technical", "casual"]),
            "How the user behaves. Default: `friendly`.",
        ),
        Key::optional(
            "initial_message",
            Text,
            "The user's first message; left out, the simulated user writes it.",
        ),
        Key::optional("context", Object, "The thread's context, which tools get."),
        Key::optional("messages", TEXT_OR_TEXTS, "All of the user's messages, so that no user is simulated."),
        Key::optional("required", Boolean, "The gate is missed unless every trial of it passes."),
        Key::optional(
            "mocks",
            Map(&AnyOf(&[MOCK_ENTRY, List(&MOCK_ENTRY)])),
            "For each tool, what it returns in place of running.",
        ),
        Key::optional("answers", Fields(&ANSWERS), "The answer to every question of a kind."),
        Key::optional("expect", Fields(&EXPECT), "Checks that must all hold for a trial to pass."),
    ],
};

static ANSWERS: Section = Section {
    name: "answers",
    base: None,
    keys: &[
        Key::optional(
            "approval",
            Any,
            "The answer when a tool call needs approval, such as `approve`; or a map with one for each tool.",
        ),
        Key::optional(
            "choice",
            Any,
            "The answer when a `manual` team asks who is next: a member's name, or `finish`.",
        ),
        Key::optional("in_doubt", Any, "The answer when a tool call was cut short and may have acted."),
        Key::optional("input", Any, "The answer to `ask_user`, and to an `ask` step."),
    ],
};

static EXPECT: Section = Section {
    name: "expect",
    base: None,
    keys: &[
        Key::optional(
            "agent",
            Text,
            "The last reply is this agent's words, or came from inside this nested team.",
        ),
        Key::optional("contains", TEXT_OR_TEXTS, "Each text is in some reply, in any letter case."),
        Key::optional("not_contains", TEXT_OR_TEXTS, "Each text is in no reply, in any letter case."),
        Key::optional("matches", TEXT_OR_TEXTS, "Each regular expression matches some reply."),
        Key::optional("schema", Object, "The last reply is JSON that meets this schema."),
        Key::optional(
            "tools",
            AnyOf(&[CALL_ENTRY, List(&CALL_ENTRY)]),
            "Each tool ran, at any depth, perhaps among others.",
        ),
        Key::optional("rubric", TEXT_OR_TEXTS, "The judge finds each sentence true of the conversation."),
        Key::optional(
            "tools_in_order",
            AnyOf(&[CALL_ENTRY, List(&CALL_ENTRY)]),
            "Each tool ran in this order, perhaps among others.",
        ),
        Key::optional(
            "not_tools",
            AnyOf(&[CALL_ENTRY, List(&CALL_ENTRY)]),
            "No agent tried to call any of these.",
        ),
        Key::optional(
            "handoffs",
            TEXTS,
            "Control went through exactly these agents, and `[]` means no handoff.",
        ),
        Key::optional("max_turns", Count, "The user sent at most this many messages."),
        Key::optional("max_tokens", Count, "The team used at most this many tokens."),
        Key::optional("max_usd", Positive, "The team cost at most this many US dollars."),
        Key::optional(
            "check",
            AnyOf(&[TEXTS, Fields(&SUITE_COMMAND)]),
            "This command exits 0 after the conversation.",
        ),
    ],
};

static CALL: Section = Section {
    name: "call",
    base: None,
    keys: &[
        Key::required("name", Text, "The tool's name."),
        Key::optional("arguments", Object, "Arguments that the call must have, perhaps among others."),
    ],
};

static SUITE_COMMAND: Section = Section {
    name: "suite_command",
    base: None,
    keys: &[
        Key::required(
            "command",
            TEXTS,
            "The program and its arguments, run with no shell in this file's directory.",
        ),
        Key::optional("env", List(&Variable), "Names of environment variables to pass on."),
        Key::optional("timeout", Duration, "After this, the command is killed. Default: `5m`."),
    ],
};
