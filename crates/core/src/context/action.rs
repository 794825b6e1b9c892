//! Work that must not happen twice.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Context;
use super::effect::{DropGuard, Lookup, wait_to_be_dropped};
use crate::journal::{Digest, Head, Record, Slot};
use crate::{Error, ErrorCode, Question, Result};

/// What is known of an [action](Context::action).
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Attempt<T> {
    /// It ran to its end.
    Finished(T),
    /// It was started, and a crash, a cancel or a timeout hid how it ended. It was not run again.
    InDoubt,
}

impl Context {
    /// Like [`effect`](Self::effect), for work that must not happen twice, such as a payment.
    ///
    /// The intent is durable before `work` starts, so an interrupted action comes back as
    /// [`Attempt::InDoubt`]. So does one whose error ended the run, because an error does not show that
    /// nothing happened. To try again, call this again.
    ///
    /// A resume finds an action by how many called `name` came before it here, and fails if `request`
    /// differs. A new action waits for an `approval` if the resume has skipped a recorded one, which it may repeat.
    pub async fn action<T, F>(
        &mut self,
        name: &str,
        request: &(impl Serialize + ?Sized),
        work: impl FnOnce() -> F,
    ) -> Result<Attempt<T>>
    where
        T: Serialize + DeserializeOwned,
        F: Future<Output = Result<T>>,
    {
        let digest = self.begin_lookup(request)?;
        let (path, order) = self.allocate_path(name);
        let may_be_repeat = self.scope.frame.may_find_records() && self.run().has_content_keys && {
            let mut slots = self.run().slots.lock();
            slots.mark_matched(&path);
            slots.has_unmatched_action(&path)
        };
        let Lookup { path, digest, slot } = self.look_up(path, digest, request)?;
        match slot {
            Some(Slot::Began(recorded) | Slot::Effect(recorded, _)) if Some(recorded) != digest => {
                Err(Error::new(
                    ErrorCode::RequestChanged,
                    format_args!(
                        "`{name}` was already started here with another request; undo the change, give each action its own `cx.child(key)`, or abandon the run"
                    ),
                ))
            }
            Some(Slot::Began(_)) => Ok(Attempt::InDoubt),
            Some(Slot::Effect(_, value)) => value.read().map(Attempt::Finished),
            Some(Slot::Dropped(after_ms)) => Err(wait_to_be_dropped(name, after_ms).await),
            _ => {
                if may_be_repeat {
                    let request = serde_json::to_value(request).unwrap_or_default();
                    Box::pin(confirm_action(name, request, self.create_child_at(None, path.clone(), order)))
                        .await?;
                }
                let guard = DropGuard::new(self.run(), &path, digest);
                let result = self.execute_action(&path, digest, work).await;
                guard.disarm();
                result.map(Attempt::Finished)
            }
        }
    }

    /// Whether this thread is a fork, and its origin started an action with this `request` after the
    /// step that it was forked at.
    pub fn is_repeat_of_origin(&self, request: &(impl Serialize + ?Sized)) -> bool {
        let actions = &self.run().origin_actions;
        !actions.is_empty() && Digest::of(request).is_ok_and(|digest| actions.contains(&digest))
    }

    async fn execute_action<T, F>(
        &self,
        path: &str,
        digest: Option<Digest>,
        work: impl FnOnce() -> F,
    ) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
        F: Future<Output = Result<T>>,
    {
        if let Some(request) = digest {
            self.scope.frame.record(|| Ok(Record::bare(Head::Began { path: path.to_owned(), request })))?;
            self.run().commit().await?;
        }
        let result = self.record_result(path, digest, work().await).await;
        if result.as_ref().is_err_and(|error| !error.is_halt()) {
            // Recorded at once, where an effect's error waits to see whether the run continues.
            self.scope.check_can_proceed()?;
            self.run().commit().await?;
        }
        result
    }
}

async fn confirm_action(name: &str, request: Value, mut cx: Context) -> Result<()> {
    let prompt = format!(
        "Run {name} {request}? This resume has skipped an action that was started earlier, so this may repeat it."
    );
    let question = Question::with_schema(
        "approval",
        prompt,
        json!({"type": "string", "pattern": r"^(approve|reject(:[\s\S]*)?)$"}),
    )
    .about(json!({"tool": name, "arguments": request}))
    .hint("`approve`, or `reject`, which fails the run");
    if cx.ask::<String>(question).await? == "approve" {
        return Ok(());
    }
    Err(Error::new(
        ErrorCode::RequestChanged,
        format_args!("`{name}` was rejected as a possible repeat; undo the change, or abandon the run"),
    ))
}
