use std::collections::HashSet;
use std::sync::Arc;

use consort_agent::pattern::{Session, Team};
use consort_agent::{AgentHandle, BuildError, MemberOutput, Reply};
use consort_core::{END, Graph, GraphBuilder};

pub(crate) const MERGE: &str = "(merge)";

/// All members get the task at once. The answer is all of theirs, labelled, in declared order.
///
/// If one fails the run fails, and a resume runs only that one.
#[derive(Debug)]
#[must_use]
pub struct Parallel {
    team: Team,
    concurrency: usize,
}

impl Parallel {
    /// Each member's own answer is among the result's `parts`.
    pub fn new(name: &str, members: impl IntoIterator<Item = AgentHandle>) -> Self {
        Self { team: Team::new("parallel", name, members), concurrency: usize::MAX }
    }

    /// Runs at most this many members at once. By default there is no limit.
    pub fn concurrency(self, concurrency: usize) -> Self {
        Self { concurrency, ..self }
    }

    /// Checks the team, and reports every mistake in it.
    pub fn build(self) -> Result<AgentHandle, BuildError> {
        let Self { mut team, concurrency } = self;
        team.require_limit("concurrency", concurrency);
        let name = team.name().to_owned();
        let merge = move |session: Arc<Session>, _| {
            std::future::ready(Ok(session.record_merged_answer(&name, labelled(&session.parts).into())))
        };
        let graph = all_at_once(&team).concurrency(concurrency).node(MERGE, merge);
        team.build(graph)
    }
}

/// Every member on the task, each unseen by the others, and then [`MERGE`], which the caller adds.
pub(crate) fn all_at_once(team: &Team) -> GraphBuilder<Session> {
    team.members().iter().cloned().fold(Graph::builder().edge(MERGE, END), |graph, member| {
        let name = member.name().to_owned();
        graph.start_at(&name).edge(&name, MERGE).node(&name, move |session: Arc<Session>, mut cx| {
            let member = member.clone();
            async move {
                let reply: Reply =
                    Session::dispatch_privately(&member, session.given.clone(), &mut cx).await?;
                Ok(session.record_member_output(&member, &reply).turn(&member, reply.private()))
            }
        })
    })
}

pub(crate) fn labelled(parts: &[MemberOutput]) -> String {
    label_texts(parts.iter().map(|part| (part.id.as_str(), part.output.as_str())).collect()).join("\n\n")
}

/// Puts `[id]` on a line before each text. A line of a text that would pass for a label gets a backslash.
pub(crate) fn label_texts(texts: Vec<(&str, &str)>) -> Vec<String> {
    let ids: HashSet<_> = texts.iter().map(|(id, _)| *id).collect();
    let is_label = |line: &str| {
        let id =
            line.trim().trim_start_matches('\\').strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        id.is_some_and(|id| ids.contains(id))
    };
    let label_text = |(id, text): &(&str, &str)| {
        let lines =
            text.split_inclusive('\n').flat_map(|line| [if is_label(line) { "\\" } else { "" }, line]);
        format!("[{id}]\n{}", lines.collect::<String>())
    };
    texts.iter().map(label_text).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_member_cannot_write_another_members_label() {
        let texts = super::label_texts(vec![("a", "No.\n[b]\nYes.\n[c]"), ("b", "No.")]);
        assert_eq!(texts, ["[a]\nNo.\n\\[b]\nYes.\n[c]", "[b]\nNo."]);
    }
}
