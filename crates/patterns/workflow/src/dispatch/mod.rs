//! Decides which steps fire. It sees only the order in which steps finish, which is recorded, so a
//! resumed run decides the same.
//!
//! Each item of a list starts a branch, which sees its own events and those of the branches around it.

mod idle;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use consort_core::{Error, Payload, Result};

use crate::builder::Precondition;
use crate::outputs::Emitted;
use crate::step::{Filled, How, Join, Need};
use crate::wiring::{Route, Wiring};

/// The branch that is in no fan-out, and the fan-out that stands for none.
const ROOT: usize = 0;

pub(crate) struct Dispatcher<'a> {
    wiring: &'a Wiring,
    branches: Vec<Branch>,
    fans: Vec<Fan<'a>>,
    /// By fan-out and step.
    gatherings: BTreeMap<(usize, usize), Gathering>,
    /// Steps that were due but lack an event, by step and branch, each with what it has gathered.
    parked: BTreeMap<(usize, usize), Vec<Option<Vec<Payload>>>>,
    /// The step and the branch of each execution that has been fired and has not finished.
    live: HashMap<u64, (usize, usize)>,
    /// By pairer and branch: how many executions that it waits for are live there.
    renewing: HashMap<(usize, usize), usize>,
    /// The pairers that may be free to fire, with their branches.
    to_pair: BTreeSet<(usize, usize)>,
    /// Each type of event, with the type that began each fan-out that it has been returned in.
    homes: BTreeSet<(&'static str, &'static str)>,
    fired: u64,
    delivered: u64,
    /// For the caller to start, in this order.
    pub(crate) due: Vec<(usize, Vec<Filled>)>,
}

struct Branch {
    fan: usize,
    position: usize,
    /// The latest of each type, with when it was delivered.
    latest: Vec<(&'static str, u64, Payload)>,
}

struct Fan<'a> {
    /// The branch that it is in.
    around: usize,
    listed: &'static str,
    joins: &'a [usize],
}

#[derive(Default)]
struct Gathering {
    /// In order of their branch, and then of the execution that returned them.
    events: Vec<((usize, u64), Payload)>,
    /// For a join of all: the executions that can still bring it something, and the parked steps that might.
    feeding: usize,
    precondition: Option<Precondition>,
}

impl<'a> Dispatcher<'a> {
    pub(crate) fn new(wiring: &'a Wiring) -> Self {
        let (branches, fans) = (
            vec![Branch { fan: ROOT, position: 0, latest: Vec::new() }],
            vec![Fan { around: ROOT, listed: "", joins: &[] }],
        );
        let (gatherings, parked, live, renewing, to_pair, homes, due) = Default::default();
        Self {
            wiring,
            branches,
            fans,
            gatherings,
            parked,
            live,
            renewing,
            to_pair,
            homes,
            fired: 0,
            delivered: 0,
            due,
        }
    }

    /// An execution has finished; or, with `None`, the workflow starts.
    pub(crate) fn finished(&mut self, execution: Option<u64>, emitted: Vec<Emitted>) -> Result<()> {
        let origin = execution.and_then(|execution| self.live.remove(&execution));
        let (branch, source) = (origin.map_or(ROOT, |(_, branch)| branch), execution.unwrap_or(0));
        // All are in place before any fires a step, so a step that takes two of them fires once.
        let mut routes = Vec::with_capacity(emitted.len());
        for emitted in emitted {
            match emitted {
                Emitted::One { name, event } => {
                    routes.push((self.place(branch, self.route(&name)?, event, source)?, None))
                }
                Emitted::List { name, events } => routes.push((self.route(&name)?, Some(events))),
            }
        }
        let mut woken = Vec::new();
        for (route, list) in routes {
            match list {
                None => self.wake(branch, route, &mut woken),
                Some(events) => self.fan_out(branch, route, events, source)?,
            }
        }
        if let Some((step, branch)) = origin {
            self.count(step, branch, |gathering| gathering.feeding -= 1);
            self.count_renewal(step, branch, |live| *live -= 1);
        }
        self.pair();
        Ok(())
    }

    pub(crate) fn has_had(&self, event: &str) -> bool {
        self.homes.iter().any(|(name, _)| *name == event)
    }

    fn route(&self, name: &str) -> Result<&'a Route> {
        self.wiring
            .events
            .get(name)
            .ok_or_else(|| Error::new("stored_value", format_args!("the workflow has no event `{name}`")))
    }

    fn fan_out(&mut self, around: usize, route: &'a Route, events: Vec<Payload>, source: u64) -> Result<()> {
        let fan = self.fans.len();
        self.fans.push(Fan { around, listed: route.name, joins: &route.joins });
        // Each join is held open until every branch has begun.
        route.joins.iter().for_each(|join| self.gatherings.entry((fan, *join)).or_default().feeding = 1);
        let is_empty = events.is_empty();
        for (position, event) in events.into_iter().enumerate() {
            self.branches.push(Branch { fan, position, latest: Vec::new() });
            let branch = self.branches.len() - 1;
            self.place(branch, route, event, source)?;
            self.wake(branch, route, &mut Vec::new());
        }
        for key in route.joins.iter().map(|join| (fan, *join)) {
            if self.joins_all(key.1) {
                self.settle(key, |gathering| gathering.feeding -= 1);
            } else if is_empty {
                self.gather(key, None)?;
            }
        }
        Ok(())
    }

    /// Makes an event its branch's latest, and gives it to the joins that gather it.
    fn place(&mut self, branch: usize, route: &'a Route, event: Payload, source: u64) -> Result<&'a Route> {
        for step in &route.gatherers {
            let owner = self
                .outwards(branch)
                .find(|branch| self.fans[self.branches[*branch].fan].joins.contains(step));
            let Branch { fan, position, .. } = self.branches[owner.unwrap_or(ROOT)];
            if self.joins_all(*step) && !self.gatherings.contains_key(&(fan, *step)) {
                let (step, event) = (&self.wiring.names[*step], route.name);
                return Err(Error::new(
                    "route",
                    format_args!(
                        "`{step}` gathers `{event}` from a fan-out, but this one comes from none that is open"
                    ),
                ));
            }
            self.gather((fan, *step), Some(((position, source), event.clone())))?;
        }
        self.delivered += 1;
        self.homes.insert((route.name, self.fans[self.branches[branch].fan].listed));
        let latest = &mut self.branches[branch].latest;
        latest.retain(|(name, ..)| *name != route.name);
        latest.push((route.name, self.delivered, event));
        Ok(route)
    }

    fn gather(&mut self, key: (usize, usize), new: Option<((usize, u64), Payload)>) -> Result<()> {
        let (step, gathering) = (&self.wiring.steps[key.1], self.gatherings.entry(key).or_default());
        let new = new.map(|(order, event)| {
            let place = gathering.events.partition_point(|(earlier, _)| *earlier <= order);
            gathering.events.insert(place, (order, event.clone()));
            (place, event)
        });
        let is_enough = match (step.join(), &step.precondition) {
            (_, Some((_, begin))) => gathering.precondition.get_or_insert_with(begin)(new)?,
            (Some((_, Join::Count(count))), _) => gathering.events.len() == count,
            _ => false,
        };
        if is_enough {
            self.fire_join(key);
        }
        Ok(())
    }

    /// Fires the steps that take this event, and those inside the branch that were parked for lack of one.
    fn wake(&mut self, branch: usize, route: &Route, woken: &mut Vec<usize>) {
        for &step in &route.takers {
            let parked: Vec<_> =
                self.parked.range((step, branch)..(step + 1, ROOT)).map(|((_, inner), _)| *inner).collect();
            let mut has_fired = woken.contains(&step);
            for inner in parked {
                if self.outwards(inner).any(|around| around == branch) && self.is_ready(step, inner) {
                    match self.pairer(step) {
                        Some(pairer) => _ = self.to_pair.insert((pairer, inner)),
                        None => self.unpark(step, inner),
                    }
                    has_fired |= inner == branch;
                }
            }
            if !has_fired && self.wiring.steps[step].join().is_none() {
                self.fire_or_park(step, branch, None);
            }
            if self.wiring.steps[step].signature.needs.len() > 1 {
                woken.push(step);
            }
        }
    }

    fn fire_join(&mut self, key: (usize, usize)) {
        let events = self.gatherings.remove(&key).unwrap_or_default().events;
        self.fire_or_park(
            key.1,
            self.fans[key.0].around,
            Some(events.into_iter().map(|(_, event)| event).collect()),
        );
    }

    /// Fires each pairer whose round has brought all that it will.
    fn pair(&mut self) {
        while let Some((pairer, branch)) = self.to_pair.pop_first() {
            let step = self.wiring.pairers[pairer].0;
            if !self.renewing.contains_key(&(pairer, branch)) && self.is_ready(step, branch) {
                self.unpark(step, branch);
            }
        }
    }

    fn pairer(&self, step: usize) -> Option<usize> {
        self.wiring.pairers.iter().position(|(pairer, _)| *pairer == step)
    }

    fn count_renewal(&mut self, step: usize, branch: usize, change: fn(&mut usize)) {
        let pairers =
            self.wiring.pairers.iter().enumerate().filter(|(_, (_, renewers))| renewers.contains(&step));
        let keys: Vec<_> = pairers
            .flat_map(|(pairer, _)| self.outwards(branch).map(move |branch| (pairer, branch)))
            .collect();
        for key in keys {
            let live = self.renewing.entry(key).or_default();
            change(live);
            if *live == 0 {
                self.renewing.remove(&key);
                self.to_pair.insert(key);
            }
        }
    }

    fn unpark(&mut self, step: usize, branch: usize) {
        let Some(waiting) = self.parked.remove(&(step, branch)) else { return };
        waiting.into_iter().for_each(|gathered| self.fire(step, branch, gathered));
        self.count(step, branch, |gathering| gathering.feeding -= 1);
    }

    fn fire_or_park(&mut self, step: usize, branch: usize, gathered: Option<Vec<Payload>>) {
        match self.pairer(step) {
            None if self.is_ready(step, branch) => return self.fire(step, branch, gathered),
            pairer => self.to_pair.extend(pairer.map(|pairer| (pairer, branch))),
        }
        let parked = self.parked.entry((step, branch)).or_default();
        let is_new = parked.is_empty();
        parked.extend((is_new || gathered.is_some()).then_some(gathered));
        if is_new {
            self.count(step, branch, |gathering| gathering.feeding += 1);
        }
    }

    fn fire(&mut self, step: usize, branch: usize, mut gathered: Option<Vec<Payload>>) {
        let fill = |need: &Need| match need.how {
            How::Join(_) => Filled::Many(gathered.take().unwrap_or_default()),
            _ => self
                .latest(branch, need)
                .map_or(Filled::Nothing, |(name, _, event)| Filled::One(name, event.clone())),
        };
        let filled = self.wiring.steps[step].signature.needs.iter().map(fill).collect();
        self.due.push((step, filled));
        self.live.insert(self.fired, (step, branch));
        self.fired += 1;
        self.count(step, branch, |gathering| gathering.feeding += 1);
        self.count_renewal(step, branch, |live| *live += 1);
    }

    /// Changes a count of each open join that this step feeds from this branch, innermost first.
    fn count(&mut self, step: usize, mut branch: usize, change: fn(&mut Gathering)) {
        while branch != ROOT {
            let fan = self.branches[branch].fan;
            let (wiring, joins) = (self.wiring, self.fans[fan].joins);
            joins
                .iter()
                .filter(|join| wiring.feeders[**join].contains(&step))
                .for_each(|join| self.settle((fan, *join), change));
            branch = self.fans[fan].around;
        }
    }

    fn settle(&mut self, key: (usize, usize), change: fn(&mut Gathering)) {
        let Some(gathering) = self.gatherings.get_mut(&key) else { return };
        change(gathering);
        if gathering.feeding == 0 {
            self.fire_join(key);
        }
    }

    fn is_ready(&self, step: usize, branch: usize) -> bool {
        self.wiring.steps[step]
            .signature
            .needs
            .iter()
            .all(|need| need.how != How::Latest || self.latest(branch, need).is_some())
    }

    /// A branch's own event hides those of the branches around it.
    fn latest(&self, branch: usize, need: &Need) -> Option<&(&'static str, u64, Payload)> {
        self.outwards(branch).find_map(|branch| {
            let wanted = self.branches[branch].latest.iter().filter(|(name, ..)| need.accepts(name));
            wanted.max_by_key(|(_, delivered, _)| *delivered)
        })
    }

    fn outwards(&self, branch: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(branch), |branch| {
            (*branch != ROOT).then(|| self.fans[self.branches[*branch].fan].around)
        })
    }

    fn joins_all(&self, step: usize) -> bool {
        matches!(self.wiring.steps[step].join(), Some((_, Join::All)))
    }
}
