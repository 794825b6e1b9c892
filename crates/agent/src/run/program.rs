//! An agent as the outermost program of a thread: each run answers one message of a conversation.

use consort_core::{
    Context, Error, ErrorCode, History, Lifetime, Outcome, Past, Program, Result, RunLog, Shape, Status, Work,
};
use consort_llm::Part;
use parking_lot::Mutex;

use super::notes;
use crate::tool::ClientTools;
use crate::{AgentHandle, Report, Task, Transcript};

impl Program for AgentHandle {
    type Input = Task;
    type Output = ();
    type Report = Report;

    const REPORTS_FROM_HISTORY: bool = true;

    fn name(&self) -> Option<&str> {
        Some(self.name())
    }

    fn shape(&self) -> Shape {
        self.shape()
    }

    fn begin(&self, task: Task, past: Past<'_>, mut cx: Context) -> Result<Work<()>> {
        if task.parts.iter().all(|part| matches!(part, Part::Text(text) if text.trim().is_empty())) {
            return Err(Error::new("empty_task", "the task is empty; say what the agents should do"));
        }
        match past.current.map_or_else(|| self.check_context(cx.thread_context()), |_| Ok(())) {
            // The team may be what is wrong, so the message is kept for a resume.
            Err(error) if error.has_code(ErrorCode::Expression) => {
                return Ok(Box::pin(std::future::ready(Err(error))));
            }
            Err(error) if past.earlier.is_empty() => return Err(error),
            _ => {}
        }
        if !task.client_tools.is_empty() {
            cx.provide(ClientTools::new(&task.client_tools, self.shape()));
        }
        let transcript = read_conversation(past.earlier, &cx)?.with(task.into_entries());
        let reply = self.call_in_order(transcript, &mut cx);
        Ok(Box::pin(async move { notes::note_reply(&mut cx, &reply.await?) }))
    }

    fn recall(&self, _: &History) -> Result<()> {
        Ok(())
    }

    fn report(&self, outcome: Outcome<()>, history: &History) -> Report {
        match (Report::of(history), outcome) {
            // If the store failed, the history in memory says more than was stored.
            (Ok(Report { turns, handoffs, usage, partial, .. }), Outcome::Failed(reason)) => Report {
                turns,
                handoffs,
                usage,
                partial,
                ..Report::bare(history.thread(), Status::Failed, Some(&reason))
            },
            (Ok(report), _) => report,
            (Err(error), _) => Report::bare(history.thread(), Status::Failed, Some(error.reason())),
        }
    }
}

/// The conversation of the first `run_count` runs of a thread that is being replayed.
#[derive(Default)]
struct ReplayedConversation {
    run_count: usize,
    transcript: Transcript,
}

/// A replay takes a thread's runs in order, and reads each only once.
fn read_conversation(earlier: &[RunLog], cx: &Context) -> Result<Transcript> {
    if !cx.is_replay() {
        return Transcript::of(earlier);
    }
    let cache = cx.get_or_create_singleton("", Lifetime::Thread, |_: Vec<()>| {
        Mutex::<ReplayedConversation>::default()
    })?;
    let ReplayedConversation { run_count, transcript } = &mut *cache.lock();
    transcript.append(&Transcript::of(earlier.get(*run_count..).unwrap_or_default())?);
    *run_count = earlier.len();
    Ok(transcript.clone())
}
