//! Has an agent make one answer of many results, in levels if they overflow its context.

use consort_agent::pattern::Session;
use consort_agent::{AgentHandle, Context, Error, RejectOversizedTask, Reply, Result};
use consort_llm::ErrorKind;

use crate::parallel::label_texts;

const MOST_LEVELS: u32 = 20;
/// A segment of journal paths, so it is stored.
const DIVISIBLE: &str = "divisible";

/// The reducer's own refusals say how much fits, so no window or tokenizer need be known here.
pub(crate) async fn reduce(
    reducer: &AgentHandle,
    task: Option<&str>,
    session: &Session,
    cx: &mut Context,
) -> Result<Reply> {
    let opening = task.map(|task| format!("Task: {task}\n\n")).unwrap_or_default();
    let failed: Vec<_> = session.failures.iter().map(|failure| &*failure.id).collect();
    let closing = if failed.is_empty() {
        String::new()
    } else {
        format!("\n\nThese subtasks failed, and have no result: {}.", failed.join(", "))
    };
    let mut results = label_texts(session.parts.iter().map(|part| (&*part.id, &*part.output)).collect());
    let mut tokens = 0;
    for _ in 0..MOST_LEVELS {
        let (mut rest, mut fit, mut replies) = (&results[..], results.len(), Vec::new());
        while !rest.is_empty() || replies.is_empty() {
            let batch = &rest[..fit.min(rest.len())];
            let prompt =
                format!("{opening}Results to combine into one answer:\n\n{}{closing}", batch.join("\n\n"));
            let is_divisible = batch.len() > 1;
            let reply = match is_divisible {
                true => dispatch_divisible(reducer, prompt, cx).await,
                false => Session::dispatch_privately(reducer, prompt, cx).await,
            };
            match reply {
                Err(error) if error.has_code(ErrorKind::Overflow) => {
                    if !is_divisible {
                        let label =
                            batch.first().and_then(|result| result.lines().next()).unwrap_or_default();
                        return Err(error.context(format_args!("the result {label} alone is too long")));
                    }
                    fit = batch.len().div_ceil(2);
                }
                reply => {
                    replies.push(reply?);
                    rest = &rest[batch.len()..];
                }
            }
        }
        tokens += replies.iter().map(|reply| reply.tokens).sum::<u64>();
        if let [only] = &mut replies[..] {
            only.tokens = tokens;
            return Ok(std::mem::take(only));
        }
        let ids: Vec<_> = (1..=replies.len()).map(|number| format!("summary {number}")).collect();
        let shorter =
            label_texts(ids.iter().zip(&replies).map(|(id, reply)| (&**id, &*reply.text)).collect());
        let size = |texts: &[String]| texts.iter().map(String::len).sum::<usize>();
        if shorter.len() == results.len() && size(&shorter) >= size(&results) {
            break;
        }
        results = shorter;
    }
    let problem = format!(
        "the summaries of `{}` do not get short enough to combine; ask it for shorter ones, or give it a larger window",
        reducer.name()
    );
    Err(Error::new(ErrorKind::Overflow.code(), problem))
}

/// Fails as `context_overflow`, without a request, if `task` exceeds the reducer's known window.
async fn dispatch_divisible(reducer: &AgentHandle, task: String, cx: &mut Context) -> Result<Reply> {
    let mut cx = cx.child(DIVISIBLE);
    cx.provide(RejectOversizedTask);
    Session::dispatch_privately(reducer, task, &mut cx).await
}
