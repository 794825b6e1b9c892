//! The checks of promptfoo's and Inspect's data sets.

use super::Expect;
use super::text::{TextPattern, fold_text, normalize_text};

/// The assertions that can be checked here.
const SUPPORTED_TYPES: &str = "equals, contains, icontains, contains-any, contains-all, icontains-any, icontains-all, starts-with, regex, is-json and llm-rubric";
/// promptfoo's assertions that may stand in a cell without a colon, or with a space after it.
const OTHER_TYPES: &[&str] = &[
    "answer-relevance",
    "bleu",
    "classifier",
    "cost",
    "eval",
    "factuality",
    "finish-reason",
    "fn",
    "g-eval",
    "gleu",
    "guardrails",
    "javascript",
    "latency",
    "levenshtein",
    "max-score",
    "meteor",
    "moderation",
    "perplexity",
    "perplexity-score",
    "pi",
    "python",
    "rouge-n",
    "ruby",
    "search-rubric",
    "select-best",
    "similar",
    "tool-call-f1",
    "webhook",
    "word-count",
];
const TYPE_PREFIXES: &[&str] =
    &["contains-", "icontains-", "is-", "context-", "model-graded-", "trace-", "conversation-"];

type ReplyPredicate = Box<dyn Fn(&str) -> bool + Send + Sync>;

impl Expect {
    /// The last reply contains one of `targets`, in any letter case, as Inspect's `includes` scorer requires.
    pub fn contains_any(self, targets: &[String]) -> Self {
        let folded: Vec<_> = targets.iter().map(|target| fold_text(target)).collect();
        let claim = format!("the reply contains \"{}\"", targets.join("\" or \""));
        self.add_reply_check(
            &claim,
            Box::new(move |reply| {
                let reply = fold_text(reply);
                folded.iter().any(|target| reply.contains(target))
            }),
        )
    }

    /// Adds one cell of promptfoo's `__expected` column, such as `icontains: two years`. Text with no type is `equals`.
    pub fn parse_promptfoo_cell(self, cell: &str) -> Result<Self, String> {
        let (prefix, value) = cell.split_once(':').unwrap_or((cell, ""));
        let name = prefix.strip_prefix("not-").unwrap_or(prefix).split('(').next().unwrap_or_default();
        let is_type = ["equals", "contains", "icontains", "starts-with", "regex", "llm-rubric", "grade"]
            .contains(&name)
            || OTHER_TYPES.contains(&name)
            || !name.contains(' ') && TYPE_PREFIXES.iter().any(|start| name.starts_with(start))
            || cell.starts_with("file://");
        match (is_type, name.ends_with("-any") || name.ends_with("-all")) {
            (false, _) => self.add_promptfoo_assertion("equals", &[cell.to_owned()]),
            (true, true) => self.add_promptfoo_assertion(
                prefix,
                &value.split(',').map(|item| item.trim().to_owned()).collect::<Vec<_>>(),
            ),
            (true, false) => self.add_promptfoo_assertion(prefix, &[value.trim().to_owned()]),
        }
    }

    /// Adds a promptfoo assertion of the type `kind`, such as `not-contains`. The error says why it cannot be checked.
    pub fn add_promptfoo_assertion(self, kind: &str, values: &[String]) -> Result<Self, String> {
        let (name, is_negated) = kind.strip_prefix("not-").map_or((kind, false), |name| (name, true));
        let normalize = if name.starts_with("icontains") { fold_text } else { normalize_text };
        let texts: Vec<_> =
            values.iter().map(|value| normalize(value)).filter(|text| !text.is_empty()).collect();
        if let Some(value) = values.iter().find(|value| value.starts_with("file://") || value.contains("{{"))
        {
            return Err(format!(
                "the value `{value}` needs promptfoo to load or render it; write the text itself"
            ));
        }
        let predicate: ReplyPredicate = match (name, &texts[..]) {
            ("llm-rubric" | "grade", [_]) if !is_negated => return Ok(self.rubric(&values.concat())),
            ("is-json", []) => Box::new(|reply| serde_json::from_str::<serde::de::IgnoredAny>(reply).is_ok()),
            ("regex", [_]) => {
                let pattern = TextPattern::compile(&values.concat())?;
                Box::new(move |reply| pattern.is_match(reply))
            }
            ("equals", [_]) => Box::new(move |reply| normalize(reply).trim() == texts[0].trim()),
            ("starts-with", [_]) => Box::new(move |reply| normalize(reply).starts_with(&texts[0])),
            ("contains" | "icontains", [_]) | ("contains-all" | "icontains-all", [_, ..]) => {
                Box::new(move |reply| {
                    let reply = normalize(reply);
                    texts.iter().all(|text| reply.contains(text))
                })
            }
            ("contains-any" | "icontains-any", [_, ..]) => Box::new(move |reply| {
                let reply = normalize(reply);
                texts.iter().any(|text| reply.contains(text))
            }),
            _ => {
                return Err(format!(
                    "the assertion `{kind}` with the value `{}` cannot be checked; supported are {SUPPORTED_TYPES}, and all but is-json need a value",
                    values.join(", ")
                ));
            }
        };
        let claim = format!("the reply meets `{kind}: {}`", values.join(", "));
        Ok(self.add_reply_check(&claim, Box::new(move |reply| predicate(reply) != is_negated)))
    }

    fn add_reply_check(self, claim: &str, predicate: ReplyPredicate) -> Self {
        self.that(claim, move |trial| trial.list_replies().last().is_some_and(&predicate))
    }
}
