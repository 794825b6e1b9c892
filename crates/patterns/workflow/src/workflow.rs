//! Runs a workflow: by itself, inside other work, or as an agent.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use consort_agent::{AgentHandle, Guard, Input, Reply, from_fn};
use consort_core::{Context, Error, History, Outcome, Past, Program, Race, Result, Shape, Work};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::dispatch::Dispatcher;
use crate::events::STOP;
use crate::outputs::Emitted;
use crate::step::{Filled, Supply};
use crate::wiring::Wiring;
use crate::{Conversation, Event, Rejected, StepOutput, Stop, UserMessage, WorkflowBuilder};

const RESULT: &str = "result";

/// Steps that are wired by the events which they take and return. It begins with an `S`, and its
/// result is the `T` of the first [`Stop`]. It is cheap to clone, and a [`Runner`](crate::Runner) runs it.
pub struct Workflow<S = UserMessage, T = String> {
    wiring: Arc<Wiring>,
    types: PhantomData<fn(S) -> T>,
}

impl<S: Event, T: Clone + Serialize + DeserializeOwned + Send + Sync + 'static> Workflow<S, T> {
    /// Starts describing a workflow.
    pub fn builder(name: &str) -> WorkflowBuilder<S, T> {
        WorkflowBuilder::new(name)
    }

    /// Its steps, and the events between them.
    pub fn shape(&self) -> &Shape {
        &self.wiring.shape
    }

    /// Runs it as part of a larger run. `start` is not stored: the caller must come up with the same one again.
    pub async fn invoke(&self, start: S, cx: &mut Context) -> Result<T> {
        self.drive(start, cx).await.map(|(result, _)| result)
    }

    /// The result, and whether its guard rejected the message.
    async fn drive(&self, start: S, cx: &mut Context) -> Result<(T, bool)> {
        let (wiring, mut cx) =
            (&*self.wiring, cx.create_keyed_child("workflow", &(&self.wiring.shape.name, &start), &())?);
        let place = cx.get_journal_path();
        let start_step = |step: usize, (number, events): (u64, Vec<Filled>), cx: Context| {
            let step = &wiring.steps[step];
            let work = if number > step.max_runs {
                let (name, most) = (&step.name, step.max_runs);
                Err(cx.limit(
                    "max_runs",
                    format_args!("step `{name}` has run {most} times; raise its `max_runs`, and resume"),
                ))
            } else {
                (step.call)(Supply {
                    events: events.into_iter(),
                    dependencies: &step.dependencies,
                    place: &place,
                    cx,
                })
            };
            work.unwrap_or_else(|error| Box::pin(std::future::ready(Err(error))))
        };
        let mut race = Race::new(
            &mut cx,
            wiring.names.clone(),
            wiring.steps.iter().map(|step| step.concurrency),
            start_step,
        )?;
        let (mut dispatcher, mut runs, mut first) =
            (Dispatcher::new(wiring), vec![0; wiring.steps.len()], Vec::new());
        start.emit(&mut first);
        dispatcher.finished(None, first)?;
        loop {
            for (step, events) in dispatcher.due.drain(..) {
                runs[step] += 1;
                race.add(step, (runs[step], events));
            }
            match race.next().await? {
                None => dispatcher.unblock()?,
                Some((execution, emitted)) => match emitted.iter().find_map(result) {
                    None => dispatcher.finished(Some(execution), emitted)?,
                    Some(stop) => {
                        race.cancel_remaining().await;
                        return stop
                            .into_item()
                            .map(|Stop(result)| (result, dispatcher.has_had(Rejected::NAME)));
                    }
                },
            }
        }
    }
}

impl<S, T> Workflow<S, T> {
    pub(crate) fn of(wiring: Wiring) -> Self {
        Self { wiring: Arc::new(wiring), types: PhantomData }
    }
}

fn result(emitted: &Emitted) -> Option<consort_core::Payload> {
    if let Emitted::One { name, event } = emitted { (name == STOP).then(|| event.clone()) } else { None }
}

impl<T: Clone + Serialize + DeserializeOwned + Send + Sync + 'static> Workflow<UserMessage, T> {
    /// The workflow as a member of any team. A result that is not text is the reply's `data`.
    /// If its guard rejected the message, its result ends the whole run.
    pub fn into_agent(self) -> AgentHandle {
        let shape = self.shape().clone();
        let respond = move |input: Input, mut cx: Context| {
            let workflow = self.clone();
            async move {
                let start = UserMessage(input.task());
                cx.provide(Conversation(input.transcript));
                let mut reply = Reply::default();
                let (result, is_rejected) = workflow.drive(start, &mut cx).await?;
                match serde_json::to_value(result)? {
                    Value::Null => {}
                    Value::String(text) => reply.text = text,
                    data => (reply.text, reply.data) = (data.to_string(), Some(data)),
                }
                if is_rejected { Err(Guard::rejection(reply.text, &mut cx)) } else { Ok(reply) }
            }
        };
        from_fn(&shape.name.clone(), respond).shaped(shape)
    }
}

impl<S: Event, T: Clone + Serialize + DeserializeOwned + Send + Sync + 'static> Program for Workflow<S, T> {
    type Input = S;
    type Output = T;
    type Report = Outcome<T>;

    fn shape(&self) -> Shape {
        self.wiring.shape.clone()
    }

    fn begin(&self, start: S, _: Past<'_>, mut cx: Context) -> Result<Work<T>> {
        let workflow = self.clone();
        Ok(Box::pin(async move {
            let result = workflow.invoke(start, &mut cx).await?;
            let result = cx.convert_to_stored(result)?;
            cx.note(RESULT, &result).map(|()| result)
        }))
    }

    fn recall(&self, history: &History) -> Result<T> {
        let note = history.runs().last().and_then(|run| run.notes(RESULT).pop());
        note.ok_or_else(|| Error::msg("this thread's latest run was not a workflow's"))?.read()
    }

    fn report(&self, outcome: Outcome<T>, _: &History) -> Outcome<T> {
        outcome
    }
}

impl<S, T> Clone for Workflow<S, T> {
    fn clone(&self) -> Self {
        Self { wiring: self.wiring.clone(), types: PhantomData }
    }
}

impl<S, T> fmt::Debug for Workflow<S, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Workflow").field(&self.wiring.names).finish()
    }
}
