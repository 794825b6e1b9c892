//! Shows a run's events on standard error as it goes on.

use std::collections::VecDeque;
use std::io::{self, IsTerminal};
use std::sync::Arc;

use consort_core::{Event, EventData, TurnId};
use indicatif::{ProgressBar, ProgressStyle};

use super::text::{brief, harmless, indented, tell, write_error_stream};

/// With more subtasks than this, a bar takes the place of their text.
const FEW_SUBTASKS: usize = 8;

pub(crate) struct Progress {
    /// Text is streamed only to a terminal: in a log, it would double the answer.
    streams: bool,
    /// The replies being written. Only the first is followed live, and the others wait their turn.
    replies: VecDeque<Writing>,
    is_mid_line: bool,
    /// The latest reply, if nothing has been shown after it.
    last_shown: String,
    loading: Option<(String, ProgressBar)>,
    subtasks: Option<ProgressBar>,
}

struct Writing {
    turn_id: Option<TurnId>,
    path: Arc<[String]>,
    text: String,
    shown: usize,
    is_over: bool,
}

impl Progress {
    pub(crate) fn new() -> Self {
        let (replies, is_mid_line, last_shown, loading, subtasks) = Default::default();
        Self { streams: io::stderr().is_terminal(), replies, is_mid_line, last_shown, loading, subtasks }
    }

    pub(crate) fn show(&mut self, event: &Event) {
        let agent = event.path.last().map_or("", String::as_str);
        if matches!(
            event.data,
            EventData::Cost { .. }
                | EventData::Retry { .. }
                | EventData::AgentEnd { .. }
                | EventData::AgentStopped { .. }
        ) {
            self.writing(event).into_iter().for_each(|reply| reply.is_over = true);
            self.catch_up();
        }
        match &event.data {
            EventData::Loading { stage, done, total } => self.show_loading(stage, *done, *total),
            EventData::Subtask { number, total, .. } if *total > FEW_SUBTASKS => {
                self.show_subtask(*number as u64, *total as u64)
            }
            EventData::Text { text, .. } if self.streams && self.subtasks.is_none() => {
                self.stream(event, text)
            }
            EventData::Handoff { from, to, reason } => {
                self.line(format!("{from} → {to}: {}", brief(reason)).trim_end_matches(": "))
            }
            EventData::ToolCall { tool, arguments, .. } => {
                self.line(&format!("{agent} calls {} {}", brief(tool), brief(&arguments.to_string())))
            }
            EventData::ToolResult { text, .. } => self.line(&format!("  {}", brief(text))),
            EventData::Retry { error, .. } => self.line(&format!("{agent} tries again: {}", indented(error))),
            EventData::Compacted { left_out, cut_results, summarized } => {
                let action = if *summarized { "summarised" } else { "left out" };
                self.line(&format!(
                    "{agent} fits its window: {left_out} entries {action}, {cut_results} results cut"
                ));
            }
            EventData::RequestChanged { .. } => {
                self.line(&format!("{agent}: its request has changed since; keeping the recorded reply"))
            }
            EventData::Lagged { .. } if self.subtasks.is_none() => self.line("(some progress was skipped)"),
            EventData::Merge { .. } => {
                self.subtasks.take().into_iter().for_each(|bar| bar.finish_and_clear())
            }
            _ => {}
        }
    }

    /// Returns the text that is last on the screen.
    pub(crate) fn finish(mut self) -> String {
        self.replies.iter_mut().for_each(|reply| reply.is_over = true);
        self.catch_up();
        self.end_line();
        self.subtasks.iter().for_each(ProgressBar::finish_and_clear);
        self.last_shown
    }

    fn writing(&mut self, event: &Event) -> Option<&mut Writing> {
        self.replies.iter_mut().find(|reply| !reply.is_over && reply.turn_id == event.turn_id)
    }

    fn stream(&mut self, event: &Event, text: &str) {
        match self.writing(event) {
            Some(reply) => reply.text += text,
            None => self.replies.push_back(Writing {
                turn_id: event.turn_id,
                path: event.path.clone(),
                text: text.to_owned(),
                shown: 0,
                is_over: false,
            }),
        }
        self.catch_up();
    }

    fn catch_up(&mut self) {
        while let Some(mut reply) = self.replies.pop_front() {
            if reply.shown < reply.text.len() {
                if !self.is_mid_line {
                    self.end_line();
                    write_error_stream(&format!(
                        "{}: ",
                        harmless(reply.path.last().map_or("", String::as_str))
                    ));
                }
                write_error_stream(&harmless(&indented(&reply.text[reply.shown..])));
                (reply.shown, self.is_mid_line) = (reply.text.len(), true);
            }
            if !reply.is_over {
                return self.replies.push_front(reply);
            }
            self.end_line();
            self.last_shown = reply.text;
        }
    }

    pub(crate) fn show_loading(&mut self, stage: &str, done: u64, total: u64) {
        const WORTH_SHOWING: u64 = 8 << 20;
        if self.loading.as_ref().is_none_or(|(shown, _)| shown != stage)
            && (total == 0 || total > WORTH_SHOWING)
        {
            self.end_line();
            let template =
                if total == 0 { "{msg}" } else { "{msg} [{wide_bar}] {bytes}/{total_bytes}, {eta} left" };
            let bar = bar(total, template).with_message(harmless(&format!("model: {stage}")));
            if bar.is_hidden() {
                tell(bar.message());
            }
            self.loading = Some((stage.to_owned(), bar));
        }
        match &self.loading {
            Some((_, bar)) if done == total && total > 0 => bar.finish_and_clear(),
            Some((_, bar)) => bar.set_position(done),
            None => {}
        }
    }

    /// A log gets a line at each tenth.
    fn show_subtask(&mut self, number: u64, total: u64) {
        let bar =
            self.subtasks.get_or_insert_with(|| bar(total, "subtasks [{wide_bar}] {pos}/{len}, {eta} left"));
        if bar.is_hidden() && number * 10 / total > bar.position() * 10 / total {
            tell(format_args!("subtask {number} of {total}"));
        }
        bar.set_position(number.max(bar.position()));
    }

    fn line(&mut self, line: &str) {
        self.end_line();
        self.last_shown.clear();
        match &self.subtasks {
            Some(bar) => bar.suspend(|| tell(line)),
            None => tell(line),
        }
    }

    fn end_line(&mut self) {
        self.loading.take().into_iter().for_each(|(_, bar)| bar.finish_and_clear());
        if std::mem::take(&mut self.is_mid_line) {
            write_error_stream("\n");
        }
    }
}

/// Shows how far an evaluation has come. A log gets a line at each tenth.
pub(crate) fn trial_bar(team: &str) -> impl FnMut(consort_eval::Progress<'_>) + Send + use<> {
    let bar = bar(0, "{msg} [{wide_bar}] {pos}/{len} trials, {eta} left").with_message(harmless(team));
    let bar = bar.with_finish(indicatif::ProgressFinish::AndClear);
    move |consort_eval::Progress { done, total, reused, .. }| {
        if done == 0 {
            let saved = if reused > 0 { format!(", and {reused} saved") } else { String::new() };
            tell(format_args!("{}: trials to do: {total}{saved}", bar.message()));
            bar.set_length(total as u64);
            return bar.enable_steady_tick(std::time::Duration::from_secs(1));
        }
        bar.set_position(done as u64);
        if bar.is_hidden()
            && bar.elapsed().as_secs() > 0
            && done < total
            && done * 10 / total > (done - 1) * 10 / total
        {
            let left = bar.elapsed().mul_f64((total - done) as f64 / done as f64);
            tell(format_args!("{done} of {total} trials, about {} left", indicatif::HumanDuration(left)));
        }
    }
}

fn bar(total: u64, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(total).with_style(style.progress_chars("=> "))
}
