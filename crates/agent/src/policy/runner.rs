use std::sync::Arc;

use consort_core::{Program, Providable, Runner};

use crate::model_call::request_log::RecordRequests;
use crate::{Budget, Hook, Hooks, Interceptor, Meter};

/// Gives any [`Runner`] a budget and hooks, whether it runs an agent, a graph or a workflow.
pub trait RunnerPolicy: Sized {
    /// Limits what each run may spend on model calls, at any depth.
    #[must_use]
    fn budget(self, budget: Budget) -> Self;

    /// Also counts each model call against `meter`, which other runs may share.
    #[must_use]
    fn share_meter(self, meter: Arc<Meter>) -> Self;

    /// Runs `hook` around every model call and tool call, after the hooks that were added before it.
    #[must_use]
    fn hook(self, hook: impl Hook) -> Self;

    /// Has `interceptor` execute every model call and tool call, in place of any earlier one.
    #[must_use]
    fn intercept(self, interceptor: Arc<dyn Interceptor>) -> Self;

    /// Sets whether each model request is stored, as the hooks left it. The default is true. Turn
    /// it off if a hook adds secrets to requests.
    #[must_use]
    fn record_requests(self, is_enabled: bool) -> Self;
}

impl<P: Program> RunnerPolicy for Runner<P> {
    fn budget(self, budget: Budget) -> Self {
        self.provide(budget)
    }

    fn share_meter(self, meter: Arc<Meter>) -> Self {
        self.provide(meter)
    }

    fn hook(self, hook: impl Hook) -> Self {
        let hooks = self.get_extension::<Hooks>().as_deref().cloned().unwrap_or_default();
        self.provide(hooks.with(hook))
    }

    fn intercept(self, interceptor: Arc<dyn Interceptor>) -> Self {
        self.provide(interceptor)
    }

    fn record_requests(self, is_enabled: bool) -> Self {
        self.provide(RecordRequests(is_enabled))
    }
}

/// Named by the compiler when a [`Hook`] is passed to [`Runner::provide`], where it would never run.
/// Call [`RunnerPolicy::hook`] instead.
#[derive(Debug)]
pub enum UseHookInsteadOfProvide {}

impl<H: Hook> Providable<UseHookInsteadOfProvide, H> for () {}
