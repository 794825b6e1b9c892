//! The keys that all kinds of tool share: `approval`, `return_direct`, `idempotent` and `timeout`.

use std::sync::Arc;
use std::time::Duration;

use consort_agent::{Responder, ToolPolicy};
use serde_json::{Value, json};

use crate::expression::{Condition, Names};
use crate::yaml::{Fields, Item};

/// A setting that is `true`, `false`, or a list of the tools for which it is true.
#[derive(Clone)]
pub(super) enum Selection<'a> {
    All(bool),
    Only(Vec<Item<'a>>),
}

pub(super) struct PolicySettings<'a> {
    pub(super) approval: Option<Approval<'a>>,
    pub(super) return_direct: Option<Selection<'a>>,
    pub(super) idempotent: Option<Selection<'a>>,
    pub(super) timeout: Option<Duration>,
}

pub(super) struct Approval<'a> {
    /// `None` for a map without `tools`.
    pub(super) selection: Option<Selection<'a>>,
    pub(super) rule: ApprovalRule,
    condition_item: Option<Item<'a>>,
}

#[derive(Clone, Default)]
pub(super) struct ApprovalRule {
    condition: Option<Arc<Condition>>,
    responder: Responder,
    timeout: Option<Duration>,
}

impl<'a> PolicySettings<'a> {
    /// Without `has_attempts`, as for an agent, there is no `idempotent` and no `timeout`.
    pub(super) fn read(fields: &mut Fields<'a>, has_attempts: bool) -> Self {
        let (approval, return_direct) = (
            fields.get("approval").and_then(Approval::read),
            fields.get("return_direct").and_then(Selection::read),
        );
        let [idempotent, timeout] =
            ["idempotent", "timeout"].map(|key| has_attempts.then(|| fields.get(key)).flatten());
        Self {
            approval,
            return_direct,
            idempotent: idempotent.and_then(Selection::read),
            timeout: timeout.and_then(Item::read_duration),
        }
    }

    /// The items that name tools.
    pub(super) fn list_tool_items(&self) -> impl Iterator<Item = Item<'a>> {
        let selections = [
            self.approval.as_ref().and_then(|approval| approval.selection.as_ref()),
            self.return_direct.as_ref(),
            self.idempotent.as_ref(),
        ];
        selections.into_iter().flatten().flat_map(|selection| {
            if let Selection::Only(items) = selection { items.clone() } else { Vec::new() }
        })
    }

    /// The policy of an entry that is one tool, whose arguments have the schema `parameters`.
    pub(super) fn build_single_policy(&self, parameters: &Value) -> ToolPolicy {
        if let Some(item) = self.list_tool_items().next() {
            item.fail::<()>("this entry is one tool, so the setting takes no list of tools; write `true`");
        }
        self.check_condition(|| parameters.clone());
        self.build_policy(ToolPolicy::default(), true, &|_| true)
    }

    /// Changes `policy` for the tool whose names `has_name` accepts. An `approval` map that lists no tools is meant for those that `may_write`.
    pub(super) fn build_policy(
        &self,
        mut policy: ToolPolicy,
        may_write: bool,
        has_name: &dyn Fn(&str) -> bool,
    ) -> ToolPolicy {
        if let Some(Approval { selection, rule, .. }) = &self.approval {
            policy = match selection {
                Some(selection) if !selection.includes_tool(has_name) => policy.approval(false),
                _ => rule.apply_to_policy(policy, may_write || selection.is_some()),
            };
        }
        if let Some(selection) = &self.return_direct {
            policy = policy.return_direct(selection.includes_tool(has_name));
        }
        if let Some(selection) = &self.idempotent {
            let is_idempotent = selection.includes_tool(has_name)
                || matches!(selection, Selection::Only(_)) && policy.is_idempotent();
            policy = policy.idempotent(is_idempotent);
        }
        match self.timeout {
            Some(timeout) => policy.timeout(timeout),
            None => policy,
        }
    }

    /// A model may send arguments that the schema does not list, and then the condition requires approval. So only `check` rejects those.
    pub(super) fn check_condition(&self, get_parameters: impl FnOnce() -> Value) {
        let Some(Approval {
            rule: ApprovalRule { condition: Some(condition), .. },
            condition_item: Some(item),
            ..
        }) = &self.approval
        else {
            return;
        };
        let names = Names::new(&["arguments", "context"]);
        condition.list_problems(&names).iter().for_each(|problem| _ = item.fail::<()>(problem));
        condition
            .list_problems(&names.with_variable("arguments", get_parameters()))
            .iter()
            .for_each(|problem| item.fail_if_strict(problem));
    }
}

impl<'a> Selection<'a> {
    fn read(item: Item<'a>) -> Option<Self> {
        if item.is_list() {
            item.read_each(|item| item.text().map(|_| item)).map(Self::Only)
        } else {
            item.read_boolean().map(Self::All)
        }
    }

    fn includes_tool(&self, has_name: &dyn Fn(&str) -> bool) -> bool {
        match self {
            Self::All(is_included) => *is_included,
            Self::Only(items) => items.iter().filter_map(|item| item.text()).any(has_name),
        }
    }
}

impl<'a> Approval<'a> {
    fn read(item: Item<'a>) -> Option<Self> {
        if !item.is_map() {
            return Some(Self {
                selection: Some(Selection::read(item)?),
                rule: ApprovalRule::default(),
                condition_item: None,
            });
        }
        let mut fields = item.fields()?;
        let condition_item = fields.get("when");
        let rule = ApprovalRule {
            condition: condition_item.and_then(Condition::read).map(Arc::new),
            responder: fields.get("responder").and_then(read_responder).unwrap_or_default(),
            timeout: fields.get("timeout").and_then(Item::read_duration),
        };
        Some(Self { selection: fields.get("tools").and_then(Selection::read), rule, condition_item })
    }
}

impl ApprovalRule {
    /// `default` decides if there is no condition, or if it cannot be evaluated.
    pub(super) fn apply_to_policy(&self, policy: ToolPolicy, default: bool) -> ToolPolicy {
        let mut policy = policy.responder(self.responder).approval(default && self.condition.is_none());
        if let Some(timeout) = self.timeout {
            policy = policy.approval_timeout(timeout);
        }
        let Some(condition) = self.condition.clone() else { return policy };
        policy.approval_when(move |arguments, context| {
            let context = if context.is_null() { &json!({}) } else { context };
            condition.evaluate(&json!({"arguments": arguments, "context": context})).unwrap_or(default)
        })
    }
}

pub(super) fn read_responder(item: Item<'_>) -> Option<Responder> {
    item.read_keyword("responder", [("operator", Responder::Operator), ("user", Responder::User)])
}
