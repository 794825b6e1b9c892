//! The simulated user and the judge: `model`, `user_model`, `judge_model`, `judge` and `criteria`.

use consort_eval::{Criterion, Judge, Suite};

use crate::team_file::models::Models;
use crate::yaml::{Fields, Item, set_if_given};

const MAX_DESCRIPTION_BYTES: u64 = 1 << 20;

/// What kinds of conversation a suite has.
pub(super) struct Conversations {
    pub(super) has_simulated: bool,
    /// Anything but cases.
    pub(super) has_dialogues: bool,
}

pub(super) fn read_examiners(
    mut suite: Suite,
    file: &mut Fields<'_>,
    models: &mut Models<'_>,
    conversations: Conversations,
) -> (Suite, Option<Judge>) {
    let (root, shared_model) = (file.item(), file.get("model"));
    let [user_model, judge_model] = ["user_model", "judge_model"].map(|key| file.get(key).or(shared_model));
    suite = suite.model_settings(
        models.format_output_settings(user_model),
        models.format_output_settings(judge_model),
    );
    // The built-in model is not touched unless it plays the user.
    if conversations.has_simulated || user_model.is_some() {
        suite = set_if_given(suite, models.for_agent(root, user_model), Suite::user);
    }

    let (is_enabled, criteria) =
        (file.get("judge").and_then(Item::read_boolean).unwrap_or(true), file.get("criteria"));
    let is_needed = is_enabled && (suite.needs_judge() || criteria.is_some() && conversations.has_dialogues);
    let has_goals = conversations.has_dialogues || file.get("goals").is_some();
    if let Some(criteria) = criteria.filter(|_| !(is_needed && has_goals) && root.get_problem_count() == 0) {
        criteria.fail::<()>("nothing is judged, so `criteria` would be ignored: that needs a judge, and scenarios, transcripts, threads or `goals`");
    }
    if is_needed && judge_model.is_none() {
        root.fail_unlocated::<()>("this suite needs a judge, and the built-in model is too small to be one; name one with `judge_model`, or set `judge: false`");
    }
    let criteria =
        criteria.and_then(Item::read_entries).unwrap_or_default().into_iter().filter_map(read_criterion);
    let model = judge_model.and_then(|choice| models.for_agent(root, Some(choice))).filter(|_| is_enabled);
    let judge = model.map(|model| criteria.fold(Judge::new(model), Judge::criterion));
    (set_if_given(suite, judge.clone(), Suite::judge), judge)
}

fn read_criterion((name, item): (Item<'_>, Item<'_>)) -> Option<Criterion> {
    if !item.is_map() {
        return Some(Criterion::new(name.text()?, item.text()?));
    }
    let mut fields = item.fields()?;
    let (description, min_score) = (fields.require("description"), fields.get("min").and_then(Item::count));
    Some(set_if_given(
        Criterion::new(name.text()?, &read_description(description?)?),
        min_score,
        Criterion::at_least,
    ))
}

/// Text, or `{file}`.
fn read_description(item: Item<'_>) -> Option<String> {
    if !item.is_map() {
        return item.text().map(String::from);
    }
    item.fields()?.require("file")?.read_named_file(MAX_DESCRIPTION_BYTES)
}
