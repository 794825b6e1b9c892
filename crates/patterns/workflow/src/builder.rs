//! Describing a workflow. Mistakes are collected, and [`WorkflowBuilder::build`] reports them together.

use std::any::{TypeId, type_name};
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use consort_agent::{Guard, GuardDecision};
use consort_core::{BuildError, Context, EventData, Payload, Result, Work};
use consort_llm::ChatModel;

use crate::events::Kind;
use crate::outputs::Emitted;
use crate::step::{Dependencies, Signature, Supply};
use crate::wiring::Wiring;
use crate::{Accepted, Either, Event, Rejected, Step, Stop, UserMessage, Workflow};

/// A workflow being described. The settings of a step follow the [`step`](Self::step) that adds it.
#[must_use]
pub struct WorkflowBuilder<S, T> {
    name: String,
    steps: Vec<Declared>,
    dependencies: Dependencies,
    problems: Vec<String>,
    types: PhantomData<fn(S) -> T>,
}

pub(crate) struct Declared {
    pub(crate) name: String,
    pub(crate) signature: Signature,
    pub(crate) call: Box<Call>,
    pub(crate) dependencies: Dependencies,
    pub(crate) precondition: Option<(Kind, Box<dyn Fn() -> Precondition + Send + Sync>)>,
    pub(crate) concurrency: usize,
    pub(crate) max_runs: u64,
}

type Call = dyn Fn(Supply<'_>) -> Result<Work<Vec<Emitted>>> + Send + Sync;
/// Is told of each new event and its place among the others, and says whether they are enough.
pub(crate) type Precondition = Box<dyn FnMut(Option<(usize, Payload)>) -> Result<bool> + Send>;

impl<S: Event, T> WorkflowBuilder<S, T>
where
    Stop<T>: Event,
{
    pub(crate) fn new(name: &str) -> Self {
        let (steps, dependencies, problems) = Default::default();
        Self { name: name.to_owned(), steps, dependencies, problems, types: PhantomData }
    }

    /// Adds a step, named after its function.
    pub fn step<P, F: Step<P>>(mut self, step: F) -> Self {
        let path = type_name::<F>();
        let name = path.split('<').next().unwrap_or(path).rsplit("::").next().unwrap_or(path).to_owned();
        let (signature, call, dependencies) =
            (F::signature(), Box::new(move |supply: Supply<'_>| step.call(supply)), Dependencies::new());
        self.steps.push(Declared {
            name,
            signature,
            call,
            dependencies,
            precondition: None,
            concurrency: 16,
            max_runs: 10_000,
        });
        self
    }

    /// Adds the step `guard`, which takes the [`UserMessage`] and returns [`Accepted`] or [`Rejected`].
    pub fn guard(mut self, guard: Guard, model: Arc<dyn ChatModel>) -> Self {
        self.problems.extend(guard.problem());
        let guard = Arc::new(guard);
        let check = move |UserMessage(message): UserMessage, mut cx: Context| {
            let (guard, model) = (guard.clone(), model.clone());
            async move {
                let GuardDecision { accept, reason, .. } = guard.check(&*model, &message, &mut cx).await?;
                cx.send_event(|| EventData::Thought { text: reason.clone() });
                Ok(if accept { Either::Left(Accepted(reason)) } else { Either::Right(Rejected(reason)) })
            }
        };
        self.step(check).named("guard")
    }

    /// Gives every step a dependency, or the workflow's configuration, for [`Dep`](crate::Dep).
    pub fn provide<D: Send + Sync + 'static>(mut self, dependency: D) -> Self {
        self.dependencies.insert(TypeId::of::<D>(), Arc::new(dependency));
        self
    }

    /// Renames the last step. A closure must be given a name.
    pub fn named(self, name: &str) -> Self {
        self.last(|step| step.name = name.to_owned())
    }

    /// Gives only the last step its configuration, for [`Dep`](crate::Dep).
    pub fn configure<D: Send + Sync + 'static>(self, configuration: D) -> Self {
        self.last(|step| _ = step.dependencies.insert(TypeId::of::<D>(), Arc::new(configuration)))
    }

    /// Lets at most this many executions of the last step run at once. The default is 16.
    pub fn concurrency(self, concurrency: usize) -> Self {
        self.last(|step| step.concurrency = concurrency)
    }

    /// Ends the run as the limit `max_runs` if the last step is fired more often than this. The default is 10,000.
    pub fn max_runs(self, max_runs: u64) -> Self {
        self.last(|step| step.max_runs = max_runs)
    }

    /// The precondition of the last step, which takes [`Collected<E>`](crate::Collected). It is
    /// checked as each event comes, and must depend on nothing that changes.
    pub fn until<E: Event>(self, is_enough: impl Fn(&[E]) -> bool + Send + Sync + 'static) -> Self {
        let is_enough = Arc::new(is_enough);
        let begin = move || -> Precondition {
            let (is_enough, mut events) = (is_enough.clone(), Vec::new());
            Box::new(move |new| {
                new.into_iter().try_for_each(|(place, event): (usize, Payload)| {
                    event.into_item().map(|event| events.insert(place, event))
                })?;
                Ok(is_enough(&events))
            })
        };
        self.last(|step| step.precondition = Some((Kind::of::<E>(), Box::new(begin))))
    }

    /// Works out the wiring, and reports every mistake in it.
    pub fn build(mut self) -> Result<Workflow<S, T>, BuildError> {
        for step in &mut self.steps {
            self.dependencies
                .iter()
                .for_each(|(id, shared)| _ = step.dependencies.entry(*id).or_insert_with(|| shared.clone()));
        }
        let wiring =
            Wiring::new(&self.name, self.steps, Kind::of::<S>(), Kind::of::<Stop<T>>(), &mut self.problems);
        BuildError::check(self.problems).map(|()| Workflow::of(wiring))
    }

    fn last(mut self, set: impl FnOnce(&mut Declared)) -> Self {
        match self.steps.last_mut() {
            Some(step) => set(step),
            None => self.problems.push("a step's setting comes before any step".to_owned()),
        }
        self
    }
}

impl<S, T> fmt::Debug for WorkflowBuilder<S, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkflowBuilder").field("name", &self.name).finish_non_exhaustive()
    }
}
