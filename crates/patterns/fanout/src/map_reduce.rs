use std::sync::Arc;

use consort_agent::pattern::{Session, SessionUpdate, Team};
use consort_agent::{AgentHandle, Assignment, BuildError, Context, Error, Failure, MemberOutput, Result};
use consort_core::{Command, END, EventData, Graph, State};

use crate::Split;
use crate::reduce::reduce;

const SPLIT: &str = "(split)";
const REDUCE: &str = "(reduce)";

/// Cuts the task into subtasks, has a worker do each from a fresh start, and combines the results.
///
/// Every subtask runs, and the result's `parts` has them in their order.
#[derive(Debug)]
#[must_use]
pub struct MapReduce {
    team: Team,
    job: Job,
    concurrency: usize,
}

#[derive(Debug)]
struct Job {
    name: String,
    workers: Vec<String>,
    split: Split,
    reducer: Option<AgentHandle>,
    subtasks: u32,
    max_failures: usize,
}

impl MapReduce {
    /// Subtasks are dealt to the workers in rotation.
    pub fn new(name: &str, split: Split, workers: impl IntoIterator<Item = AgentHandle>) -> Self {
        let team = Team::new("map_reduce", name, workers);
        let job = Job {
            name: name.to_owned(),
            workers: team.names(),
            split,
            reducer: None,
            subtasks: 3,
            max_failures: 0,
        };
        Self { team, job, concurrency: 8 }
    }

    /// Has an agent write the answer from the results. Without one, they are joined.
    pub fn reducer(mut self, reducer: AgentHandle) -> Self {
        self.job.reducer = Some(reducer);
        self
    }

    /// Tells a mapper about how many subtasks to write. The default is 3.
    pub fn subtasks(mut self, subtasks: u32) -> Self {
        self.team.require(self.job.has_mapper(), "`subtasks` is a hint to a mapper, and it has none");
        self.job.subtasks = subtasks;
        self
    }

    /// Runs at most this many subtasks at once. The default is 8.
    pub fn concurrency(self, concurrency: usize) -> Self {
        Self { concurrency, ..self }
    }

    /// Goes on without up to this many subtasks, which become the result's `failures`. One more
    /// fails the run, and a resume runs those that have no result. The default is 0.
    pub fn max_failures(mut self, max_failures: usize) -> Self {
        self.job.max_failures = max_failures;
        self
    }

    /// Checks the team, and reports every mistake in it.
    pub fn build(self) -> Result<AgentHandle, BuildError> {
        let (mut team, job) = (self.team, Arc::new(self.job));
        team.require_limit("concurrency", self.concurrency);
        team.require_limit("subtasks", job.subtasks);
        team.require_limit("tokens", if let Split::Tokens(tokens) = job.split { tokens } else { 1 });
        if let Split::Mapper(mapper) = &job.split
            && !job.reducer.as_ref().is_some_and(|reducer| reducer.is(mapper))
        {
            team.require_no_tools("mapper", mapper);
        }
        let (splitting, reducing) = (job.clone(), job.clone());
        let mut graph = Graph::builder()
            .start_at(SPLIT)
            .node(SPLIT, move |session, cx| splitting.clone().split(session, cx))
            .routes(SPLIT, &job.workers)
            .node(REDUCE, move |session, cx| reducing.clone().reduce(session, cx))
            .edge(REDUCE, END)
            .concurrency(self.concurrency)
            .tolerate(&job.workers, job.max_failures, |session: &Session, index, error| {
                Session::update().failures(vec![Failure::new(
                    &session.plan[index].member,
                    &session.plan[index].id,
                    error,
                )])
            });
        for worker in team.members() {
            let (name, worker, job) = (worker.name().to_owned(), worker.clone(), job.clone());
            graph = graph.edge(&name, REDUCE).worker(&name, move |index, session, cx| {
                job.clone().work(worker.clone(), index, session, cx)
            });
        }
        team.build(graph)
    }
}

impl Job {
    fn has_mapper(&self) -> bool {
        matches!(self.split, Split::Mapper(_))
    }

    async fn split(self: Arc<Self>, session: Arc<Session>, mut cx: Context) -> Result<Command<Session>> {
        let subtasks = self.split.subtasks(&session, self.subtasks, &mut cx).await?;
        if subtasks.is_empty() {
            return Err(Error::new("invalid_task", "the task has no subtasks in it"));
        }
        if subtasks.len() > crate::split::MOST_SUBTASKS {
            return Err(Error::new(
                "invalid_task",
                "the task has more than a million subtasks; split it into larger pieces",
            ));
        }
        let plan: Vec<_> = self
            .workers
            .iter()
            .cycle()
            .zip(subtasks)
            .map(|(worker, (id, task))| Assignment::new(worker, id, task))
            .collect();
        Ok(Session::update().assign_tasks(plan))
    }

    async fn work(
        self: Arc<Self>,
        worker: AgentHandle,
        index: usize,
        session: Arc<Session>,
        mut cx: Context,
    ) -> Result<SessionUpdate> {
        let Assignment { id, task, .. } = &session.plan[index];
        cx.send_event(|| EventData::Subtask { id: id.clone(), number: index + 1, total: session.plan.len() });
        let input = if self.has_mapper() {
            let so_far = session.given.previous_output().map(|text| format!("\n\nThe work so far: {text}"));
            format!(
                "The whole task: {}{}\n\nDo only this part of it: {task}",
                session.task,
                so_far.unwrap_or_default()
            )
        } else {
            task.clone()
        };
        let reply = Session::dispatch_privately(&worker, session.given.delegate(input), &mut cx)
            .await
            .map_err(|error| error.context(format_args!("subtask {id}")))?;
        Ok(Session::update().parts(vec![MemberOutput::new(worker.name(), id, task, &reply)]).count(reply))
    }

    async fn reduce(self: Arc<Self>, session: Arc<Session>, mut cx: Context) -> Result<SessionUpdate> {
        let reply = match &self.reducer {
            Some(reducer) => {
                reduce(reducer, self.has_mapper().then_some(&session.task), &session, &mut cx).await?
            }
            None => session.parts.iter().map(|part| &*part.output).collect::<Vec<_>>().join("\n\n").into(),
        };
        Ok(session.record_merged_answer(&self.name, reply))
    }
}
