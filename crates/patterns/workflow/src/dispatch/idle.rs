//! What happens when nothing is running and no step has returned `Stop`.

use consort_core::{Error, Result};

use super::Dispatcher;
use crate::step::{How, Need};

impl Dispatcher<'_> {
    /// Fires a join that was waiting only for parked steps, or fails with which step waits for what.
    pub(crate) fn unblock(&mut self) -> Result<()> {
        let blocked = self.gatherings.keys().rfind(|(_, step)| self.joins_all(*step)).copied();
        let is_miswired = self.lacking().any(|(_, branch, need)| self.is_out_of_reach(branch, need));
        blocked.filter(|_| !is_miswired).map(|key| self.fire_join(key)).ok_or_else(|| self.stalled())
    }

    /// Each parked step and its branch, with each event that it lacks.
    fn lacking(&self) -> impl Iterator<Item = (usize, usize, &Need)> {
        self.parked.keys().flat_map(move |&(step, branch)| {
            let needs = self.wiring.steps[step].signature.needs.iter();
            needs
                .filter(move |need| need.how == How::Latest && self.latest(branch, need).is_none())
                .map(move |need| (step, branch, need))
        })
    }

    /// The event has been returned, but only in fan-outs that this branch is no part of.
    fn is_out_of_reach(&self, branch: usize, need: &Need) -> bool {
        let homes = || self.homes.iter().filter(|(event, _)| need.accepts(event));
        let is_around = |listed| {
            self.outwards(branch).any(|around| self.fans[self.branches[around].fan].listed == listed)
        };
        homes().next().is_some() && !homes().any(|(_, listed)| is_around(*listed))
    }

    fn stalled(&self) -> Error {
        let steps = &self.wiring.steps;
        let lacking = self.lacking().map(|(step, branch, need)| {
            let names: Vec<_> = need.kinds.iter().map(|kind| kind.name).collect();
            let hint = if self.is_out_of_reach(branch, need) {
                ", which is in another fan-out and must be joined first"
            } else {
                ""
            };
            format!("`{}` waits for `{}`{hint}", steps[step].name, names.join("` or `"))
        });
        let gathering = self.gatherings.iter().filter_map(|((_, step), gathering)| {
            Some(format!(
                "`{}` waits for more `{}` than its {}",
                steps[*step].name,
                steps[*step].join()?.0.name,
                gathering.events.len()
            ))
        });
        let mut said = std::collections::HashSet::new();
        let waits: Vec<_> = lacking.chain(gathering).filter(|wait| said.insert(wait.clone())).collect();
        let waits =
            if waits.is_empty() { "every step that fired has finished".to_owned() } else { waits.join("; ") };
        Error::new("stalled", format_args!("nothing is left to do, and no step returned `Stop`: {waits}"))
    }
}
