use std::sync::Arc;

use consort_core::{Command, Context, EventData, Result, State};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::run::notes::{self, PrivateWork};
use crate::stored_names::path;
use crate::{AgentHandle, Assignment, Entry, Failure, Input, MemberOutput, Reply, Transcript};

/// The state of a team during one of its turns.
#[derive(State, Clone, Debug, Default)]
#[non_exhaustive]
pub struct Session {
    /// The conversation that the team was given.
    #[state(fixed)]
    pub given: Transcript,
    /// The text of the user's latest message in that.
    #[state(fixed)]
    pub task: Arc<str>,
    /// What the team has added to the conversation.
    #[state(append)]
    pub entries: Vec<Entry>,
    /// The text of each member's turn.
    #[state(append)]
    pub replies: Vec<String>,
    /// What each member or subtask answered.
    #[state(append)]
    pub parts: Vec<MemberOutput>,
    /// The members or subtasks that failed.
    #[state(append)]
    pub failures: Vec<Failure>,
    /// The work that was last handed out.
    pub plan: Vec<Assignment>,
    /// How many times work has been handed out.
    #[state(sum)]
    pub rounds: u32,
    /// The tokens that its members' turns have used.
    #[state(sum)]
    pub tokens: u64,
    /// The condition that ended it.
    #[state(reduce = keep_first)]
    pub stop_reason: Option<String>,
    answer: Answer,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Answer {
    text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    data: Option<Value>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    private: bool,
}

fn keep_first(first: &mut Option<String>, later: Option<String>) {
    *first = first.take().or(later);
}

impl Session {
    /// How many turns its members have taken.
    pub fn turns(&self) -> u32 {
        self.replies.len().try_into().unwrap_or(u32::MAX)
    }

    /// The conversation with all that the team has added.
    pub fn transcript(&self) -> Transcript {
        self.given.with(self.entries.iter().cloned())
    }

    /// Has a member take a turn. A resume finds it by its position among the dispatches of `cx`, so their order must be fixed.
    pub async fn dispatch(member: &AgentHandle, input: impl Into<Input>, cx: &mut Context) -> Result<Reply> {
        cx.send_event(|| EventData::Dispatch { agent: member.name().to_owned() });
        member.call_in_order(input, cx).await
    }

    /// As [`dispatch`](Self::dispatch), for work that the others are not to see even if the run is
    /// cut short and the conversation goes on from what was done.
    pub async fn dispatch_privately(
        member: &AgentHandle,
        input: impl Into<Input>,
        cx: &mut Context,
    ) -> Result<Reply> {
        let mut apart = cx.child(path::PRIVATE_WORK);
        apart.provide(PrivateWork);
        Self::dispatch(member, input, &mut apart).await
    }

    /// The update that adds an entry which no member's turn holds.
    pub fn add(entry: Entry, cx: &mut Context) -> Result<SessionUpdate> {
        notes::note_entry(cx, &entry).map(|()| Self::update().entries(vec![entry]))
    }

    /// The update for a member's answer to the team's own task.
    pub fn record_member_output(&self, member: &AgentHandle, reply: &Reply) -> SessionUpdate {
        Self::update().parts(vec![MemberOutput::new(member.name(), member.name(), &self.task, reply)])
    }

    /// The update for a member's turn that is the team's answer so far.
    pub fn record_answer(&self, member: &AgentHandle, reply: Reply) -> SessionUpdate {
        self.record_member_output(member, &reply).answer_with(&reply).turn(member, reply)
    }

    /// The update for an answer made of the `parts`. It joins the conversation as the team's own
    /// words, unless one of them was private.
    pub fn record_merged_answer(&self, team: &str, mut reply: Reply) -> SessionUpdate {
        reply.private |= self.parts.iter().any(|part| part.private);
        let update = Self::update().answer_with(&reply).tokens(reply.tokens);
        if reply.private { update } else { update.entries(vec![Entry::aside(team, Vec::new(), reply.text)]) }
    }

    pub(super) fn new(given: Transcript) -> Self {
        Self { task: given.task().into(), given, ..Self::default() }
    }

    pub(super) fn into_reply(self) -> Reply {
        let Self {
            entries,
            parts,
            failures,
            stop_reason,
            tokens,
            answer: Answer { text, data, private },
            ..
        } = self;
        Reply { text, data, private, entries, parts, failures, stop_reason, tokens, ..Reply::default() }
    }
}

impl SessionUpdate {
    /// Counts a member's turn, and adds it to the conversation. A team speaks as one member, and a
    /// [private](Reply::private) turn is seen only by whoever took it.
    pub fn turn(self, member: &AgentHandle, mut reply: Reply) -> Self {
        let (name, entries) = (member.name(), std::mem::take(&mut reply.entries));
        let is_plain = !entries.is_empty()
            && entries.iter().all(|entry| matches!(entry, Entry::Said { agent, .. } if agent == name));
        let entries = match (reply.private, is_plain) {
            (false, true) => entries,
            (false, false) => vec![Entry::aside(name, entries, reply.text.clone())],
            (true, _) => vec![Entry::aside(name, entries, String::new())],
        };
        self.entries(entries).count(reply)
    }

    /// Counts a member's turn, and leaves it out of the conversation.
    pub fn count(self, reply: Reply) -> Self {
        let update = self.replies(vec![reply.text]).tokens(reply.tokens);
        if reply.failures.is_empty() { update } else { update.failures(reply.failures) }
    }

    /// Assigns work: each assignment's member, which is a worker node, is sent its index in the `plan`.
    pub fn assign_tasks(self, plan: Vec<Assignment>) -> Command<Session> {
        let sends = (0usize..)
            .zip(&plan)
            .fold(Command::from(()), |sends, (index, work)| sends.and_send(work.member.clone(), [index]));
        sends.update(self.plan(plan).rounds(1))
    }

    /// Makes this reply the team's answer.
    pub fn answer_with(self, reply: &Reply) -> Self {
        self.answer(Answer { text: reply.text.clone(), data: reply.data.clone(), private: reply.private })
    }
}
