//! The parameters of a step that are not events.

use std::any::{TypeId, type_name};
use std::sync::Arc;

use consort_agent::{Dep, Transcript, call_model};
use consort_core::{Context, Error, EventData, Lifetime, Result};
use consort_llm::{ChatModel, Request, ThinkTags};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::StepInput;
use crate::step::{Signature, Supply};

/// Values by key, which every step shares. Reads and writes are journalled.
#[derive(Debug)]
pub struct Values<const KEPT: bool> {
    prefix: String,
    cx: Context,
}

/// Values that are gone when the workflow stops.
pub type RunValues = Values<false>;
/// Values that are kept across the runs of a thread.
pub type ThreadValues = Values<true>;

/// Shows things to the user. That never affects what runs.
#[derive(Debug)]
pub struct Displayer(Context);

/// The whole conversation, if the workflow runs as an agent. Otherwise it is empty.
#[derive(Clone, Debug, Default)]
pub struct Conversation(pub Transcript);

impl<const KEPT: bool> Values<KEPT> {
    const LIFETIME: Lifetime = if KEPT { Lifetime::Thread } else { Lifetime::Run };

    /// The value, if it has been set.
    pub fn get<T: Serialize + DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>> {
        self.cx.get(Self::LIFETIME, &format!("{}{key}", self.prefix))
    }

    /// Sets it.
    pub fn set<T: Serialize + DeserializeOwned>(&mut self, key: &str, value: T) -> Result<()> {
        self.cx.set(Self::LIFETIME, &format!("{}{key}", self.prefix), value)
    }

    /// Changes it atomically, from its default if it has not been set, and returns the new value.
    pub fn update<T: Default + Serialize + DeserializeOwned>(
        &mut self,
        key: &str,
        change: impl FnOnce(T) -> T,
    ) -> Result<T> {
        self.cx
            .update(Self::LIFETIME, &format!("{}{key}", self.prefix), |old| change(old.unwrap_or_default()))
    }
}

impl Displayer {
    /// Sends a `thought` event.
    pub fn thought(&self, text: &str) {
        self.0.send_event(|| EventData::Thought { text: text.to_owned() });
    }

    /// Sends a `text` event.
    pub fn chunk(&self, text: &str) {
        self.0.send_event(|| EventData::Text { text: text.to_owned(), is_answer: false, is_message: false });
    }

    /// Streams a model's reply to the user, with its reasoning as thoughts, and returns the answer.
    /// The call is recorded and budgeted, and what it used is reported even if it fails.
    pub async fn stream(&mut self, model: &Arc<dyn ChatModel>, request: Request) -> Result<String> {
        call_model(&ThinkTags(model.clone()), request, &mut self.0).await.map(|reply| reply.text())
    }
}

impl<T: Send + Sync + 'static> StepInput for Dep<T> {
    fn describe(signature: &mut Signature) {
        signature.dependencies.push((TypeId::of::<T>(), type_name::<T>()));
    }

    fn take(supply: &mut Supply<'_>) -> Result<Self> {
        let dependency =
            supply.dependencies.get(&TypeId::of::<T>()).and_then(|found| found.clone().downcast().ok());
        dependency.map(Self).ok_or_else(|| Error::msg(format_args!("no `{}` was provided", type_name::<T>())))
    }
}

impl<const KEPT: bool> StepInput for Values<KEPT> {
    fn describe(_: &mut Signature) {}

    fn take(supply: &mut Supply<'_>) -> Result<Self> {
        Ok(Self {
            prefix: if KEPT { String::new() } else { format!("{}/", supply.place) },
            cx: supply.cx.child("values"),
        })
    }
}

impl StepInput for Displayer {
    fn describe(_: &mut Signature) {}

    fn take(supply: &mut Supply<'_>) -> Result<Self> {
        Ok(Self(supply.cx.child("display")))
    }
}

impl StepInput for Conversation {
    fn describe(_: &mut Signature) {}

    fn take(supply: &mut Supply<'_>) -> Result<Self> {
        Ok(supply.cx.extension::<Self>().as_deref().cloned().unwrap_or_default())
    }
}

impl StepInput for Context {
    fn describe(_: &mut Signature) {}

    fn take(supply: &mut Supply<'_>) -> Result<Self> {
        Ok(supply.cx.child("step"))
    }
}
