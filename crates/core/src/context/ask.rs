use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Context;
use super::identity::hash_value;
use crate::journal::{Body, Digest, Head, Record, Slot};
use crate::stored_names::path;
use crate::{Error, EventData, Question, Result};

/// A question at its path. Without an `answer`, it is recorded and has its id.
struct Asked<T> {
    answer: Option<T>,
    path: String,
    order: Vec<u64>,
}

impl Context {
    /// Returns the answer if there is one. Otherwise the run ends as
    /// [`Outcome::Waiting`](crate::Outcome::Waiting), once the work beside this has gone as far as it can.
    ///
    /// An answer holds only for the very question that it was given to. If the prompt or the payload
    /// is different on resume, that is a new question.
    pub async fn ask<T: DeserializeOwned>(&mut self, mut question: Question) -> Result<T> {
        let Asked { answer, order, .. } = self.look_up_answer(&mut question)?;
        answer.ok_or_else(|| self.open_question(question, order))
    }

    /// As [`ask`](Self::ask), but with a `timeout` the question has a [`deadline`](Question::deadline). After that it takes
    /// no answer, and a resume returns `None`. A server resumes the run then.
    pub async fn ask_with_timeout<T: DeserializeOwned>(
        &mut self,
        mut question: Question,
        timeout: Option<Duration>,
    ) -> Result<Option<T>> {
        if let Some(timeout) = timeout {
            question.set_deadline(self.remember_deadline(path::DEADLINE, timeout)?);
        }
        let Asked { answer, path, order } = self.look_up_answer(&mut question)?;
        let outcome_path = format!("{path}/{}", path::OUTCOME);
        if answer.is_some() || self.run().get_slot(&outcome_path).is_some() {
            Ok(answer)
        } else if question.is_overdue() && !self.is_replay() {
            self.scope.frame.record_value(|| Head::Kept { path: outcome_path }, 1u8).map(|_| None)
        } else {
            Err(self.open_question(question, order))
        }
    }

    fn look_up_answer<T: DeserializeOwned>(&mut self, question: &mut Question) -> Result<Asked<T>> {
        self.scope.check_can_proceed()?;
        let compute_hashes = || Ok((hash_value(&(&question.prompt, &question.payload))?, String::new()));
        let (path, order) = self.allocate_keyed_path(&question.kind, compute_hashes)?;
        question.path = self.path().to_vec();
        let mut attempt = 0;
        loop {
            let identity = (self.run().number, &path, &question.prompt, &question.payload, attempt);
            question.id = Digest::of(&identity)?.hex()[..12].to_owned();
            match self.run().get_slot(&question.id) {
                Some(Slot::Kept(answer)) => match serde_json::from_value(answer.read::<Value>()?) {
                    Ok(answer) => return Ok(Asked { answer: Some(answer), path, order }),
                    // The schema let through what the type does not, so ask again.
                    Err(_) => attempt += 1,
                },
                Some(_) => break,
                None => {
                    let head = Head::Asked { id: question.id.clone() };
                    self.scope.frame.record(|| Ok(Record::new(head, Body::of(&*question)?)))?;
                    break;
                }
            }
        }
        Ok(Asked { answer: None, path, order })
    }

    fn open_question(&self, question: Question, order: Vec<u64>) -> Error {
        self.send_event(|| EventData::Question(Box::new(question.clone())));
        self.run().record_question(&self.scope.path(), order, question)
    }
}
