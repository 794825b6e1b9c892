//! Tasks with no step barrier between them. The order in which they finish is recorded.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{PanicSafeWork, TaskGroup, Work, catch_panic_async, flatten_panic};
use crate::context::{Frame, Scope, TaskId};
use crate::journal::{Body, Head, Slot};
use crate::stored_names::path;
use crate::{Context, Error, ErrorCode, Result};

/// Runs jobs as they are added, and gives their results as they finish.
///
/// A resumed run gets the same results in the same order, without running those jobs again. So code
/// that adds jobs only in response to results takes the same course. Each job is in a lane, which
/// has a name and a limit on how many of its jobs run at once.
pub struct Race<J, T, F> {
    frame: Arc<Frame>,
    start: F,
    lanes: Vec<Lane<J>>,
    tasks: TaskGroup<(TaskId, u64), std::thread::Result<Result<T>>>,
    finished_jobs: VecDeque<FinishedJob<T>>,
    added_count: u64,
    finished: u64,
}

struct Lane<J> {
    /// In the order that they were added.
    waiting: VecDeque<WaitingJob<J>>,
    added_count: u64,
    free_slots: usize,
}

struct WaitingJob<J> {
    task: TaskId,
    number: u64,
    job: J,
}

/// With the job's number.
type FinishedJob<T> = ((TaskId, u64), std::thread::Result<Result<T>>);

impl<J, T, F> Race<J, T, F>
where
    T: Serialize + DeserializeOwned + Send + 'static,
    F: FnMut(usize, J, Context) -> Work<T>,
{
    /// `start` makes the work for a job, given its lane's index.
    pub fn new(
        cx: &mut Context,
        names: Arc<[String]>,
        limits: impl IntoIterator<Item = usize>,
        start: F,
    ) -> Result<Self> {
        let cx = cx.child(path::RACE);
        cx.scope().check_can_proceed()?;
        let frame = Arc::new(Frame { nodes: Some(names), ..cx.scope().to_frame() });
        let lanes = limits
            .into_iter()
            .map(|free_slots| Lane { waiting: VecDeque::new(), added_count: 0, free_slots })
            .collect();
        Ok(Self {
            frame,
            start,
            lanes,
            tasks: TaskGroup::new(&cx),
            finished_jobs: VecDeque::new(),
            added_count: 0,
            finished: 0,
        })
    }

    /// Adds a job, and returns its number. Jobs are numbered from 0.
    pub fn add(&mut self, lane: usize, job: J) -> u64 {
        let (number, jobs) = (self.added_count, &mut self.lanes[lane]);
        // Counted within its lane, so that adding a lane changes no recorded path.
        let step = if self.frame.run.has_content_keys { jobs.added_count } else { number };
        jobs.waiting.push_back(WaitingJob {
            task: TaskId { step, index: 0, node: lane as u32 },
            number,
            job,
        });
        jobs.added_count += 1;
        self.added_count += 1;
        number
    }

    /// The number and the result of the next job to finish, which is durable by then; or `None` if
    /// no job is left.
    ///
    /// After a failure or a rejection no job starts, and after a question or a limit the others continue. Either is
    /// returned only when nothing is left running.
    pub async fn next(&mut self) -> Result<Option<(u64, T)>> {
        self.frame.run.check_cancel()?;
        tokio::task::coop::consume_budget().await;
        if self.frame.may_find_records()
            && let Some(Slot::Kept(recorded)) = self.frame.run.get_slot(&self.next_path())
        {
            return self.restore_result(&recorded).await.map(Some);
        }
        loop {
            if self.finished_jobs.is_empty() {
                self.start_waiting().await;
            }
            let ((task, number), result) = match self.finished_jobs.pop_front() {
                Some(finished_jobs) => finished_jobs,
                None => match self.tasks.join_next().await? {
                    Some(finished_jobs) => finished_jobs,
                    None => return self.tasks.take_error().map_or(Ok(None), Err),
                },
            };
            self.lanes[task.node as usize].free_slots += 1;
            match self.frame.check(task, flatten_panic(result)) {
                Ok(value) => {
                    return self.record_result(task, value).await.map(|value| (number, value)).map(Some);
                }
                Err(error) => self.tasks.record_error(number, error),
            }
        }
    }

    /// Ends the race because it has been won. The other jobs are cancelled, and their questions withdrawn.
    pub async fn cancel_remaining(mut self) {
        self.tasks.abort_all().await;
        self.frame.run.withdraw_halts(&self.frame.path);
        if let Some(replay) = &self.frame.run.replay {
            for job in self.lanes.iter().flat_map(|lane| &lane.waiting) {
                replay.skip_scope(&self.frame.task_path(job.task));
            }
        }
    }

    async fn restore_result(&mut self, recorded: &Body) -> Result<(u64, T)> {
        let (lane_name, step, value): (Option<String>, u64, T) = if self.frame.run.has_content_keys {
            recorded.read()?
        } else {
            recorded.read().map(|(step, value)| (None, step, value))?
        };
        let names = self.frame.nodes.as_deref().unwrap_or_default();
        let mut lanes = self
            .lanes
            .iter_mut()
            .zip(names)
            .filter(|(_, name)| lane_name.as_ref().is_none_or(|expected| expected == *name));
        let job = lanes.find_map(|(lane, _)| {
            let index = lane.waiting.binary_search_by_key(&step, |job| job.task.step).ok()?;
            lane.waiting.remove(index)
        });
        let WaitingJob { task, number, job } = job.ok_or_else(|| {
            Error::new(
                ErrorCode::RequestChanged,
                "a job that had finished is no longer started; undo the change, or abandon the run",
            )
        })?;
        self.finished += 1;
        if self.frame.run.replay.is_none() {
            return Ok((number, value));
        }
        let result = flatten_panic(self.create_job_task(task, job).await);
        self.frame.check(task, result).map(|value| (number, value))
    }

    async fn start_waiting(&mut self) {
        for lane in 0..self.lanes.len() {
            while self.tasks.get_failure_count() == 0
                && !self.tasks.is_rejected()
                && self.lanes[lane].free_slots > 0
                && let Some(WaitingJob { task, number, job }) = self.lanes[lane].waiting.pop_front()
            {
                self.lanes[lane].free_slots -= 1;
                let work = self.create_job_task(task, job);
                let output = self.tasks.start((task, number), work).await;
                self.finished_jobs.extend(output);
            }
        }
    }

    fn create_job_task(&mut self, task: TaskId, job: J) -> PanicSafeWork<T> {
        let cx = Context::from_scope(Scope { frame: self.frame.clone(), task: Some(task) });
        catch_panic_async(|| (self.start)(task.node as usize, job, cx))
    }

    async fn record_result(&mut self, task: TaskId, mut value: T) -> Result<T> {
        let create_head = || Head::Kept { path: self.next_path() };
        if !self.frame.run.has_content_keys {
            value = self.frame.record_value(create_head, (task.step, value))?.1;
        } else if self.frame.records() {
            value = self
                .frame
                .record_value(create_head, (self.frame.node_name(task).to_owned(), task.step, value))?
                .2;
        }
        self.finished += 1;
        self.frame.run.commit().await.map(|()| value)
    }

    fn next_path(&self) -> String {
        format!("{}/{}", self.frame.path, self.finished)
    }
}

impl<J, T, F> fmt::Debug for Race<J, T, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Race({} of {} finished)", self.finished, self.added_count)
    }
}
