//! Some servers leave a model's reasoning in its text, between `<think>` tags.

use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::describe_as;
use crate::{ChatModel, ErrorKind, ModelError, Observer, Part, Progress, Request, Response};

const OPEN_TAG: &str = "<think>";
const CLOSE_TAG: &str = "</think>";

/// A model whose opening `<think>` block becomes reasoning, in its stream and in its reply. So does
/// the text before a lone `</think>`, whose opening tag was part of the prompt. Other tags are text.
#[derive(Clone, Debug)]
pub struct ThinkTags<M>(pub M);

#[async_trait]
impl<M: ChatModel> ChatModel for ThinkTags<M> {
    describe_as!(0);

    async fn chat(&self, request: &Request, observer: &dyn Observer) -> Result<Response, ModelError> {
        let splitter = Mutex::new(StreamSplitter::default());
        let relay = |progress: Progress<'_>| match progress {
            Progress::Text(text) => splitter.lock().push_text(text, observer),
            Progress::Retry { .. } => {
                *splitter.lock() = StreamSplitter::default();
                observer.observe(progress);
            }
            _ => observer.observe(progress),
        };
        let mut response = self.0.chat(request, &relay).await?;
        let mut splitter = splitter.into_inner();
        splitter.flush_buffer(observer);

        let parts = &mut response.message.parts;
        if let Some(index) = parts.iter().position(|part| matches!(part, Part::Text(_)))
            && let Part::Text(text) = &parts[index]
            && let Some((reasoning, answer)) = split_reasoning(text)
        {
            let (reasoning, answer) = (reasoning.to_owned(), answer.trim_start().to_owned());
            let answer = (!answer.is_empty()).then_some(Part::Text(answer));
            parts.splice(index..=index, [Part::Reasoning(reasoning)].into_iter().chain(answer));
            if !splitter.has_reasoning {
                let error = ModelError::new(ErrorKind::BadOutput, "the text before `</think>` was reasoning");
                observer.observe(Progress::Retry { attempt: 1, delay: Duration::ZERO, error: &error });
                observer.observe(Progress::Text(&response.message.text()));
            }
        }
        Ok(response)
    }
}

fn split_reasoning(text: &str) -> Option<(&str, &str)> {
    match text.trim_start().strip_prefix(OPEN_TAG) {
        Some(rest) => Some(rest.split_once(CLOSE_TAG).unwrap_or((rest, ""))),
        None => split_at_lone_close_tag(text),
    }
}

/// Splits at a `</think>` that has no opening tag, unless it is quoted, part of a sentence, or
/// inside JSON or a code fence.
pub(crate) fn split_at_lone_close_tag(text: &str) -> Option<(&str, &str)> {
    let (before, after) = text.split_once(CLOSE_TAG)?;
    let is_literal = before.contains(OPEN_TAG)
        || before.trim_start().starts_with('{')
        || before.matches("```").count() % 2 == 1
        || (before.ends_with([' ', '`', '"', '\'', '(']) && !after.starts_with("\n\n"));
    (!is_literal).then_some((before, after))
}

#[derive(Default)]
struct StreamSplitter {
    state: State,
    /// Text that may turn out to be part of a tag.
    buffer: String,
    has_reasoning: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Start,
    Reasoning,
    AfterReasoning,
    Answer,
}

impl StreamSplitter {
    fn push_text(&mut self, text: &str, observer: &dyn Observer) {
        self.buffer += text;
        if self.state == State::Start {
            let start = self.buffer.trim_start();
            if let Some(rest) = start.strip_prefix(OPEN_TAG) {
                (self.buffer, self.state) = (rest.to_owned(), State::Reasoning);
            } else if OPEN_TAG.starts_with(start) {
                return;
            } else if split_at_lone_close_tag(start).is_some() {
                self.state = State::Reasoning;
            } else {
                self.state = State::Answer;
            }
        }
        if self.state == State::Reasoning {
            self.has_reasoning = true;
            let partial_tag_length = (0..CLOSE_TAG.len())
                .rfind(|length| self.buffer.ends_with(&CLOSE_TAG[..*length]))
                .unwrap_or(0);
            let end = self.buffer.find(CLOSE_TAG).unwrap_or(self.buffer.len() - partial_tag_length);
            let rest = self.buffer.split_off(end);
            self.flush_buffer(observer);
            let Some(answer) = rest.strip_prefix(CLOSE_TAG) else {
                self.buffer = rest;
                return;
            };
            (self.buffer, self.state) = (answer.to_owned(), State::AfterReasoning);
        }
        if self.state == State::AfterReasoning {
            self.buffer = self.buffer.trim_start().to_owned();
            if !self.buffer.is_empty() {
                self.state = State::Answer;
            }
        }
        self.flush_buffer(observer);
    }

    fn flush_buffer(&mut self, observer: &dyn Observer) {
        if !self.buffer.is_empty() {
            observer.observe(match self.state {
                State::Reasoning => Progress::Thought(&self.buffer),
                _ => Progress::Text(&self.buffer),
            });
            self.buffer.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_are_found_at_any_chunk_size() {
        for (text, expected_reasoning, expected_answer) in [
            (" <think>a </b é</think>\n\nSo <think>.", "a </b é", "So <think>."),
            ("<thin ice", "", "<thin ice"),
            ("<think>cut </thi", "cut </thi", ""),
            ("Plain.", "", "Plain."),
        ] {
            for chunk_size in 1..=text.len() {
                let streamed = Mutex::new((String::new(), String::new()));
                let observer = |progress: Progress<'_>| match progress {
                    Progress::Thought(chunk) => streamed.lock().0 += chunk,
                    Progress::Text(chunk) => streamed.lock().1 += chunk,
                    _ => {}
                };
                let mut splitter = StreamSplitter::default();
                for chunk in text.chars().collect::<Vec<_>>().chunks(chunk_size) {
                    splitter.push_text(&String::from_iter(chunk), &observer);
                }
                splitter.flush_buffer(&observer);
                let expected = (expected_reasoning.into(), expected_answer.into());
                assert_eq!(streamed.into_inner(), expected, "{text:?} in chunks of {chunk_size}");
            }
        }
    }

    #[test]
    fn a_lone_close_tag_ends_reasoning_unless_it_is_literal() {
        for (text, expected_answer) in [
            ("Owed more.\n</think>\n\nYou get $5.", Some("\n\nYou get $5.")),
            ("Owed more.</think>You get $5.", Some("You get $5.")),
            ("Owed more. </think>\n\nYou get $5.", Some("\n\nYou get $5.")),
            ("Close it with </think> at the end.", None),
            ("Write `</think>` there.", None),
            ("Like this:\n```\n</think>\n```", None),
            (r#"{"tag": "a</think>"}"#, None),
        ] {
            assert_eq!(split_at_lone_close_tag(text).map(|(_, answer)| answer), expected_answer, "{text}");
        }
    }
}
