//! Where events can lead, worked out from the steps' signatures alone.

use std::collections::{BTreeSet, HashSet};

use crate::builder::Declared;
use crate::step::{How, Join};

/// The joins that follow a fan-out.
#[derive(Default)]
pub(crate) struct Joins {
    pub(crate) own: BTreeSet<usize>,
    /// Those of the fan-outs inside its branches.
    pub(crate) inner: BTreeSet<usize>,
}

/// Follows the listed event onwards. Each further list goes one level in, and each join one out.
pub(crate) fn joins_of(listed: &'static str, steps: &[Declared]) -> Joins {
    let (mut joins, mut seen, mut pending) = (Joins::default(), HashSet::new(), vec![(listed, 0)]);
    while let Some((event, depth)) = pending.pop() {
        if depth > steps.len() || !seen.insert((event, depth)) {
            continue;
        }
        for (index, step) in steps.iter().enumerate() {
            match (step.gathers(event), depth) {
                (true, 0) => _ = joins.own.insert(index),
                (true, _) => {
                    joins.inner.insert(index);
                    pending.extend(onwards(step, depth - 1));
                }
                (false, _) if step.is_fired_by(event) => pending.extend(onwards(step, depth)),
                (false, _) => {}
            };
        }
    }
    joins
}

fn onwards(step: &Declared, depth: usize) -> impl Iterator<Item = (&'static str, usize)> {
    step.signature.emits.iter().map(move |(kind, listed)| (kind.name, depth + usize::from(*listed)))
}

/// For a join of all: the steps that can still bring it something.
pub(crate) fn feeders_of(join: usize, steps: &[Declared]) -> HashSet<usize> {
    let gathered = steps[join].join().filter(|(_, how)| *how == Join::All).map(|(kind, _)| kind.name);
    leading_to(Vec::from_iter(gathered), steps, |index| index != join)
}

/// The steps from which one of these events can come, by way of only those that are `allowed`.
fn leading_to(mut wanted: Vec<&str>, steps: &[Declared], allowed: impl Fn(usize) -> bool) -> HashSet<usize> {
    let mut found = HashSet::new();
    while let Some(event) = wanted.pop() {
        for (index, step) in steps.iter().enumerate() {
            if allowed(index) && step.emits(event) && found.insert(index) {
                wanted.extend(step.triggers().flat_map(|need| &need.kinds).map(|kind| kind.name));
            }
        }
    }
    found
}

/// The steps in an order in which they can first fire, without those that never can.
pub(crate) fn firing_order(
    start: &'static str,
    steps: &[Declared],
    allowed: impl Fn(&Declared) -> bool,
) -> Vec<usize> {
    let (mut seen, mut order) = (HashSet::from([start]), Vec::new());
    let can_fire = |step: &Declared, seen: &HashSet<_>| {
        allowed(step) && step.triggers().all(|need| need.kinds.iter().any(|kind| seen.contains(kind.name)))
    };
    while let Some(next) =
        (0..steps.len()).find(|index| !order.contains(index) && can_fire(&steps[*index], &seen))
    {
        seen.extend(steps[next].signature.emits.iter().map(|(kind, _)| kind.name));
        order.push(next);
    }
    order
}

/// If a step is in a loop that renews several of its events: the steps before it in a round.
/// It waits for them, or it would pair one round's event with another's.
pub(crate) fn renewers_of(step: usize, steps: &[Declared], order: &[usize]) -> Option<HashSet<usize>> {
    let needs = steps[step].triggers().filter(|need| need.how == How::Latest);
    let needs: Vec<Vec<_>> = needs.map(|need| need.kinds.iter().map(|kind| kind.name).collect()).collect();
    let renewed: Vec<_> = needs
        .into_iter()
        .filter(|events| leading_to(events.clone(), steps, |_| true).contains(&step))
        .collect();
    let earlier = order.split(|index| *index == step).next()?;
    (renewed.len() > 1 && steps[step].join().is_none())
        .then(|| leading_to(renewed.concat(), steps, |index| earlier.contains(&index)))
}
