//! Leases a runner's thread, checks the request against its history, and begins a run or a resume.

use std::sync::Arc;

use tracing::Span;

use super::execution::Execution;
use super::{Program, Runner};
use crate::context::{Run, Scope};
use crate::journal::{Body, FORMAT, Head, Labels, Record, now_ms};
use crate::question::match_answers;
use crate::stored_names::{CONTINUE, PAUSE, label};
use crate::task::catch_panic;
use crate::threads::lease::{LeasedThread, create_opening_record};
use crate::{Answer, Context, Error, History, Outcome, Past, Question, RunError, RunLog, Status, trace};

impl<P: Program> Runner<P> {
    /// Starts a new run, and returns when it stops. An unfinished run before it is left as it is,
    /// unless that one is waiting for an answer.
    pub async fn run(&self, input: impl Into<P::Input>) -> Result<P::Report, RunError> {
        // Boxed, so that a long run does not keep the memory that preparing it took.
        let finishing = Box::pin(self.prepare_run(input.into())).await?.finish();
        Ok(finishing.await.1)
    }

    /// Stores the start of a new run and does none of it, for another process to [`resume`](Self::resume).
    pub async fn submit(&self, input: impl Into<P::Input>) -> Result<(), RunError> {
        self.stored()?;
        self.prepare_run(input.into()).await?.release_unstarted().await
    }

    /// As [`submit`](Self::submit), for what [`answer`](Self::answer) would do.
    pub async fn submit_answers(&self, answers: Vec<Answer>) -> Result<(), RunError> {
        self.prepare_resume(answers).await?.release_unstarted().await
    }

    /// Continues the latest run, past any pause. If it is done, returns its result again.
    pub async fn resume(&self) -> Result<P::Report, RunError> {
        self.answer([]).await
    }

    /// Answers open questions and [resumes](Self::resume). The questions left open keep their ids.
    pub async fn answer(&self, answers: impl IntoIterator<Item = Answer>) -> Result<P::Report, RunError> {
        let answers = answers.into_iter().collect();
        let execution = Box::pin(self.prepare_resume(answers)).await?;
        Ok(execution.finish().await.1)
    }

    pub(crate) async fn lease_thread(&self) -> Result<LeasedThread, RunError> {
        let leased = LeasedThread::claim(self.stored()?, &self.thread.id).await?;
        match &self.context {
            Some(given) if !leased.history.runs().is_empty() && given != leased.history.context() => {
                Err(RunError::ContextChanged(self.thread.id.clone()))
            }
            _ => Ok(leased),
        }
    }

    pub(super) async fn prepare_run(&self, input: P::Input) -> Result<Execution<P>, RunError> {
        let context = self.context.clone().unwrap_or_default();
        if self.store.is_none() {
            let mut history = History::empty(&self.thread.id);
            history.push(create_opening_record(&context, None)?)?;
            return self
                .begin(LeasedThread { history, journal: None }, input, None, self.create_span(None))
                .await;
        }
        self.thread.check_task()?;
        let mut leased = self.lease_thread().await?;
        if self.runs_before.is_some_and(|runs| runs != leased.history.runs().len()) {
            return Err(RunError::Overtaken(self.thread.id.clone()));
        }
        match leased.history.runs().last() {
            None => leased.push(create_opening_record(&context, None)?)?,
            Some(run) if run.status() == Status::Waiting => {
                return Err(RunError::Waiting(self.thread.id.clone()));
            }
            Some(_) => {}
        }
        let shape = serde_json::to_string(&self.program.shape()).map_err(Error::from)?;
        let defaults = catch_panic(|| self.program.encode_defaults(leased.history.runs()))?.map(Into::into);
        let (body, input) = Body::encode_and_decode(&input)?;
        let span = self.create_span(None);
        let head = Head::Started {
            at: now_ms(),
            shape,
            labels: self.create_labels(&span),
            format: FORMAT,
            defaults,
        };
        self.begin(leased, input, Some(Record::new(head, body)), span).await
    }

    pub(super) async fn prepare_resume(&self, answers: Vec<Answer>) -> Result<Execution<P>, RunError> {
        let mut leased = self.lease_thread().await?;
        let run = leased.latest_run()?;
        let open = run.questions()?;
        let answers = if answers.is_empty() && run.status() == Status::Waiting {
            answer_pauses(&open)
        } else {
            answers
        };
        let answers = match_answers(&open, answers)?;
        match run.status() {
            Status::Abandoned => return Err(RunError::Abandoned(self.thread.id.clone())),
            Status::Done => {
                let outcome = match run.get_rejection() {
                    Some(explanation) => Outcome::Rejected(explanation.to_owned()),
                    None => Outcome::Done(catch_panic(|| self.program.recall(&leased.history))?),
                };
                let report = self.program.report(outcome, &leased.history);
                return leased.close().await.map(|_| Execution::AlreadyDone(report));
            }
            _ => run.check_shape(&self.program.shape())?,
        }
        let (input, span) = (run.input()?, self.create_span(Some(run)));
        leased.push(Record::bare(Head::Resumed { at: now_ms(), labels: self.create_labels(&span) }))?;
        for (id, value) in answers {
            leased.push(Record::new(Head::Answered { id }, Body::of(&value)?))?;
        }
        self.begin(leased, input, None, span).await
    }

    fn create_span(&self, resumed_run: Option<&RunLog>) -> Span {
        let parent = self.labels.get(label::TRACE_PARENT).map(String::as_str);
        trace::create_run_span(self.program.name(), &self.thread.id, parent, resumed_run)
    }

    fn create_labels(&self, span: &Span) -> Labels {
        let mut labels = self.labels.clone();
        labels.extend(trace::get_traceparent(span).map(|value| (label::SPAN.to_owned(), value)));
        labels
    }

    /// `started` opens a new run; without it the latest one resumes, if there is one.
    async fn begin(
        &self,
        leased: LeasedThread,
        input: P::Input,
        started: Option<Record>,
        span: Span,
    ) -> Result<Execution<P>, RunError> {
        let LeasedThread { history, journal } = leased;
        let defaults = match &started {
            Some(Record { head: Head::Started { defaults: Some(defaults), .. }, .. }) => Some(&defaults[..]),
            _ => None,
        };
        let past = match history.runs().split_last() {
            Some((current, earlier)) if started.is_none() => Past::for_resume(earlier, current),
            _ => Past { earlier: history.runs(), current: None, defaults },
        };
        let mut run = Run::new(&history, past);
        (run.journal, run.subscribers, run.cancel) =
            (journal, self.thread.get_senders(), self.cancel.clone());
        run.store.clone_from(&self.store);
        let run = Arc::new(run);
        let cx = Context::from_scope(Scope::root(run.clone(), self.extensions.clone()));
        let work = trace::instrument_work(catch_panic(|| self.program.begin(input, past, cx))?, span);
        *run.history.lock() = P::REPORTS_FROM_HISTORY.then(|| Box::new(history));
        let is_deferred = self.defers_start && started.is_some();
        started.map_or(Ok(()), |started| run.record(started, false))?;
        if let Some(journal) = run.journal.as_ref().filter(|_| !is_deferred) {
            journal.commit().await?;
        }
        Ok(Execution::Ready { program: self.program.clone(), run, work })
    }
}

fn answer_pauses(open: &[Question]) -> Vec<Answer> {
    let pauses = open.iter().filter(|question| question.kind == PAUSE);
    pauses.map(|pause| Answer::to(&pause.id, CONTINUE)).collect()
}
