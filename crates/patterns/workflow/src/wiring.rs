//! What follows from the steps' signatures: who takes each event, and which join belongs to which fan-out.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use consort_core::{END, Link, START, Shape};

use crate::builder::Declared;
use crate::events::{Kind, STOP};
use crate::paths::{Joins, feeders_of, firing_order, joins_of, renewers_of};
use crate::step::{How, Join, Need};
use crate::{Accepted, Event, Rejected};

pub(crate) struct Wiring {
    pub(crate) steps: Vec<Declared>,
    pub(crate) names: Arc<[String]>,
    pub(crate) events: HashMap<&'static str, Route>,
    /// For each step that gathers all of a fan-out, the steps that can still bring it something.
    pub(crate) feeders: Vec<HashSet<usize>>,
    /// The steps, in an order in which they can first fire.
    order: Vec<usize>,
    /// In that order: the steps that pair events in a loop, each with those that it waits for.
    pub(crate) pairers: Vec<(usize, HashSet<usize>)>,
    pub(crate) shape: Shape,
}

/// Where one type of event goes.
pub(crate) struct Route {
    pub(crate) name: &'static str,
    /// The steps that it can fire, or that it can be the missing event of.
    pub(crate) takers: Vec<usize>,
    pub(crate) gatherers: Vec<usize>,
    /// If it is returned in a list: the joins of that fan-out.
    pub(crate) joins: Vec<usize>,
}

impl Declared {
    pub(crate) fn join(&self) -> Option<(Kind, Join)> {
        self.signature
            .needs
            .iter()
            .find_map(|need| if let How::Join(join) = need.how { Some((need.kinds[0], join)) } else { None })
    }

    fn takes(&self, event: &str, how: impl Fn(How) -> bool) -> bool {
        self.signature.needs.iter().any(|need| how(need.how) && need.accepts(event))
    }

    pub(crate) fn gathers(&self, event: &str) -> bool {
        self.takes(event, |how| matches!(how, How::Join(_)))
    }

    pub(crate) fn is_fired_by(&self, event: &str) -> bool {
        self.join().is_none() && self.takes(event, |how| how == How::Latest)
    }

    pub(crate) fn emits(&self, event: &str) -> bool {
        self.signature.emits.iter().any(|(kind, _)| kind.name == event)
    }

    pub(crate) fn triggers(&self) -> impl Iterator<Item = &Need> {
        self.signature.needs.iter().filter(|need| need.how != How::Optional)
    }
}

impl Wiring {
    pub(crate) fn new(
        name: &str,
        steps: Vec<Declared>,
        start: Kind,
        stop: Kind,
        problems: &mut Vec<String>,
    ) -> Self {
        let mut kinds = vec![start, stop];
        for step in &steps {
            let taken = step.signature.needs.iter().flat_map(|need| &need.kinds);
            for kind in taken.chain(step.signature.emits.iter().map(|(kind, _)| kind)) {
                match kinds.iter().find(|known| known.name == kind.name) {
                    None => kinds.push(*kind),
                    Some(known) if known == kind => {}
                    Some(known) => problems.push(format!(
                        "`{}` uses `{}`, where the workflow has `{}`",
                        step.name, kind.rust_name, known.rust_name
                    )),
                }
            }
        }
        let which = |test: &dyn Fn(&Declared) -> bool| {
            (0..steps.len()).filter(|index| test(&steps[*index])).collect()
        };
        let route = |Kind { name, .. }: &Kind| {
            let (takers, gatherers) = (
                which(&|step| step.takes(name, |how| how == How::Latest)),
                which(&|step| step.gathers(name)),
            );
            let joins =
                if is_listed(name, &steps) { Vec::from_iter(joins_of(name, &steps).own) } else { Vec::new() };
            (*name, Route { name, takers, gatherers, joins })
        };
        let (events, feeders) = (
            kinds.iter().map(route).collect(),
            (0..steps.len()).map(|join| feeders_of(join, &steps)).collect(),
        );
        let (names, shape) =
            (steps.iter().map(|step| step.name.clone()).collect(), shape_of(name, &steps, start));
        let order = firing_order(start.name, &steps, |_| true);
        let pairers =
            order.iter().filter_map(|step| Some((*step, renewers_of(*step, &steps, &order)?))).collect();
        let wiring = Self { steps, names, events, feeders, order, pairers, shape };
        wiring.check_stops(&kinds, start, problems);
        wiring.check_events(&kinds[2..], start, problems);
        wiring.check_steps(problems);
        wiring
    }

    fn check_events(&self, others: &[Kind], start: Kind, problems: &mut Vec<String>) {
        let taker = |event| self.steps.iter().find(|step| step.takes(event, |_| true));
        let emitter = |event| self.steps.iter().find(|step| step.emits(event));
        problems.extend(
            taker(start.name).is_none().then(|| format!("no step takes the start event `{}`", start.name)),
        );
        problems.extend(emitter(STOP).is_none().then(|| "no step returns `Stop`".to_owned()));
        problems.extend(
            taker(STOP).map(|step| format!("`{}` takes `Stop`, after which nothing runs", step.name)),
        );
        for Kind { name, .. } in others {
            match (emitter(name), taker(name)) {
                (Some(step), None) => {
                    problems.push(format!("`{}` returns `{name}`, which no step takes", step.name))
                }
                (None, Some(step)) => {
                    problems.push(format!("`{}` takes `{name}`, which no step returns", step.name))
                }
                _ => {}
            }
        }
        if problems.is_empty() {
            let stuck = (0..self.steps.len()).filter(|index| !self.order.contains(index));
            problems.extend(
                stuck.map(|index| format!("nothing leads to `{}` from the start", self.names[index])),
            );
        }
    }

    /// Stops that would end the run before what is meant to come first.
    fn check_stops(&self, kinds: &[Kind], start: Kind, problems: &mut Vec<String>) {
        let stops = |index: &usize| self.steps[*index].emits(STOP);
        let is_guard = |step: &Declared| step.emits(Rejected::NAME) && step.emits(Accepted::NAME);
        if self.steps.iter().any(is_guard) {
            for index in
                firing_order(start.name, &self.steps, |step| !is_guard(step)).into_iter().filter(stops)
            {
                problems.push(format!(
                    "`{}` can answer without the guard; make it, or a step before it, take `Accepted`",
                    self.names[index]
                ));
            }
        }
        for listed in kinds.iter().map(|kind| kind.name).filter(|name| is_listed(name, &self.steps)) {
            let Joins { own, inner } = joins_of(listed, &self.steps);
            for index in inner.iter().filter(|index| stops(index) && own.iter().all(|own| own == *index)) {
                problems.push(format!("`{}` gathers once for each `{listed}`, and its first `Stop` would lose the rest; give each level of fan-out a join", self.names[*index]));
            }
        }
    }

    fn check_steps(&self, problems: &mut Vec<String>) {
        for (index, step) in self.steps.iter().enumerate() {
            let mut require = |holds: bool, problem: &str| {
                problems.extend((!holds).then(|| format!("`{}` {problem}", step.name)))
            };
            let (join, precondition) = (step.join(), step.precondition.as_ref().map(|(kind, _)| *kind));
            require(!step.name.starts_with("{{"), "is no name for a step; give it one with `named`");
            require(!self.names[..index].contains(&step.name), "is the name of two steps");
            require(step.triggers().next().is_some(), "takes no event that could fire it");
            require(
                step.triggers().filter(|need| need.how != How::Latest).count() <= 1,
                "gathers two lists; gather each in a step of its own",
            );
            require(step.concurrency > 0 && step.max_runs > 0, "has a limit of 0, so it could never run");
            require(!matches!(join, Some((_, Join::Count(0)))), "gathers 0 events");
            require(
                precondition == join.filter(|(_, join)| *join == Join::Until).map(|(kind, _)| kind),
                "must take `Collected<E>` and have `until` for the same `E`, or neither",
            );
            require(
                !step.signature.emits.iter().any(|(kind, listed)| *listed && kind.name == STOP),
                "returns a list of `Stop`",
            );
            let has_fan_out = self.events.values().any(|route| route.joins.contains(&index));
            require(
                has_fan_out || !matches!(join, Some((_, Join::All))),
                "takes a `Vec`, but no fan-out leads to it",
            );
            for (_, missing) in
                step.signature.dependencies.iter().filter(|(id, _)| !step.dependencies.contains_key(id))
            {
                require(false, &format!("takes a `Dep<{missing}>`, which nothing provides"));
            }
        }
    }
}

fn is_listed(event: &str, steps: &[Declared]) -> bool {
    steps.iter().flat_map(|step| &step.signature.emits).any(|(kind, listed)| *listed && kind.name == event)
}

fn shape_of(name: &str, steps: &[Declared], start: Kind) -> Shape {
    let mut shape = Shape::new("workflow", name);
    shape.revisits_nodes = true;
    let emitted = steps
        .iter()
        .flat_map(|step| step.signature.emits.iter().map(|(kind, listed)| (&*step.name, kind.name, *listed)));
    for (from, event, listed) in [(START, start.name, false)].into_iter().chain(emitted) {
        let takers = steps.iter().filter(|step| step.takes(event, |_| true)).map(|step| &*step.name);
        let label = if listed { format!("each {event}") } else { event.to_owned() };
        shape
            .links
            .extend(takers.chain((event == STOP).then_some(END)).map(|to| Link::labelled(from, to, &label)));
    }
    for step in steps {
        let needs = step.signature.needs.iter().map(|need| {
            format!(
                "{:?} {}",
                need.how,
                need.kinds.iter().map(|kind| kind.name).collect::<Vec<_>>().join("|")
            )
        });
        shape.fields.insert(step.name.clone(), needs.collect::<Vec<_>>().join(", "));
        shape.nodes.push(Shape::new("step", &step.name));
    }
    // Steps are numbered as they are fired, which for one event is in declared order.
    shape
        .fields
        .insert("(order)".to_owned(), steps.iter().map(|step| &*step.name).collect::<Vec<_>>().join(", "));
    shape
}
