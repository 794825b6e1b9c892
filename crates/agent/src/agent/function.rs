//! Agents that are functions.

use async_trait::async_trait;
use consort_core::{Context, Result};
use consort_llm::Message;

use crate::run::notes;
use crate::stored_names::path;
use crate::{Agent, AgentHandle, Entry, Input, Reply, ReplyMode};

/// An agent from an async function that returns text or a [`Reply`].
pub fn from_fn<F, R>(name: &str, respond: impl Fn(Input, Context) -> F + Send + Sync + 'static) -> AgentHandle
where
    F: Future<Output = Result<R>> + Send + 'static,
    R: Into<Reply> + 'static,
{
    AgentHandle::new(FnAgent { name: name.to_owned(), respond })
}

struct FnAgent<F> {
    name: String,
    respond: F,
}

#[async_trait]
impl<F, Fut, R> Agent for FnAgent<F>
where
    F: Fn(Input, Context) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<R>> + Send + 'static,
    R: Into<Reply> + 'static,
{
    fn name(&self) -> &str {
        &self.name
    }

    async fn respond(&self, input: Input, mut cx: Context) -> Result<Reply> {
        let is_turn = !matches!(input.reply_mode, ReplyMode::Decision { .. });
        let mut reply: Reply = (self.respond)(input, cx.child(path::FUNCTION)).await?.into();
        if !is_turn {
            return Ok(reply);
        }
        if reply.entries.is_empty() && !reply.text.is_empty() {
            reply.entries.push(Entry::said(&self.name, Message::assistant(&reply.text)));
            notes::note_entry(&mut cx, &reply.entries[0])?;
        }
        notes::note_turn(&mut cx, &reply.text)?;
        Ok(reply)
    }
}

/// Stores the entries and the text of `reply` as a turn, for an [`Agent`] that builds its own entries.
pub fn record_turn(reply: &Reply, cx: &mut Context) -> Result<()> {
    reply.entries.iter().try_for_each(|entry| notes::note_entry(cx, entry))?;
    notes::note_turn(cx, &reply.text)
}
