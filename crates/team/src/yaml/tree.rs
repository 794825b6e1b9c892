//! Parses YAML into a tree of located values.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::granit_parser::ErrorKind;
use serde_saphyr::{
    Error, ExternalMessageSource, Location, MessageFormatter, NonFiniteFloatPolicy, Options, Spanned,
    UserMessageFormatter,
};

const LIMITS: &str =
    "64 levels, 50,000 aliases, and a million values or 64 MiB of text once aliases are expanded";

pub(super) type Node = Spanned<Kind>;

pub(super) enum Kind {
    Scalar(Value),
    /// Text in which variables have been expanded, and the number or boolean that it spells, or else itself.
    Expanded {
        text: String,
        value: Value,
        is_quoted: bool,
    },
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

pub(super) fn parse(text: &str) -> Result<Node, (Option<Location>, String)> {
    let mut options = Options::default();
    // So that `no` and `inf` are words, as in YAML 1.2 and JSON.
    (options.strict_booleans, options.non_finite_float_policy) = (true, NonFiniteFloatPolicy::AsString);
    options.reject_unsupported_tags = true;
    if let Some(budget) = &mut options.budget {
        (budget.max_depth, budget.max_aliases, budget.max_events) = (64, 50_000, 1_000_000);
        (budget.max_merge_keys, budget.max_total_scalar_bytes) = (50_000, 64 << 20);
        // Sharing one block among many agents is normal here. The limit on events still bounds the tree.
        budget.enforce_alias_anchor_ratio = false;
    }
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let message = UserMessageFormatter.format_message(error.without_snippet());
        if is_past_limit(&error) {
            return (error.location(), format!("this is past the limits for YAML, which are {LIMITS}"));
        }
        let hint = match () {
            () if text.trim_start().starts_with("```") => "; remove the Markdown fence around it",
            () if text.contains(":\u{a0}") => {
                "; a no-break space follows a colon, so replace it with a plain one"
            }
            () if text.contains("\n\u{a0}") => {
                "; a line is indented with no-break spaces, so replace them with plain ones"
            }
            () if text
                .lines()
                .find(|line| !line.trim().is_empty())
                .is_some_and(|line| !line.contains([':', '#', '{', '-'])) =>
            {
                "; put `#` in front of a title"
            }
            () if message.contains("mapping values") => "; put quotes around text that has `: ` in it",
            () => "",
        };
        (error.location(), format!("this is not valid YAML: {message}{hint}"))
    })
}

fn is_past_limit(error: &Error) -> bool {
    match error.original_error() {
        Error::Budget { .. }
        | Error::AliasReplayLimitExceeded { .. }
        | Error::AliasExpansionLimitExceeded { .. }
        | Error::AliasReplayStackDepthExceeded { .. } => true,
        Error::ExternalMessage { source, .. } => {
            matches!(&**source, ExternalMessageSource::Parser(error) if *error.kind() == ErrorKind::RecursionLimitExceeded)
        }
        _ => false,
    }
}

impl<'de> Deserialize<'de> for Kind {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyKind)
    }
}

struct AnyKind;

macro_rules! visit_scalars {
    ($($method:ident: $type:ty),*) => {
        $(fn $method<E>(self, value: $type) -> Result<Kind, E> {
            Ok(Kind::Scalar(value.into()))
        })*
    };
}

impl<'de> Visitor<'de> for AnyKind {
    type Value = Kind;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text, a number, a list or a map")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_u128<E>(self, value: u128) -> Result<Kind, E> {
        Ok(Kind::Scalar((value as f64).into()))
    }

    fn visit_i128<E>(self, value: i128) -> Result<Kind, E> {
        Ok(Kind::Scalar((value as f64).into()))
    }

    fn visit_unit<E>(self) -> Result<Kind, E> {
        Ok(Kind::Scalar(Value::Null))
    }

    fn visit_none<E>(self) -> Result<Kind, E> {
        Ok(Kind::Scalar(Value::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Kind, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Kind::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Kind, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect::<Result<_, _>>().map(Kind::Map)
    }
}
