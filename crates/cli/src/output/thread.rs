//! Stored threads, for people to read.

use consort_agent::{Activity, Report, Task};
use consort_core::store::ThreadInfo;
use consort_core::{AnsweredQuestion, END, History, START, Status};
use consort_llm::{Media, Part};
use serde::Serialize;

use super::result::ask;
use super::text::{brief, harmless, indented};

#[derive(Serialize)]
pub(crate) struct Row {
    thread: String,
    status: String,
    updated: String,
    team: Option<String>,
}

impl From<ThreadInfo> for Row {
    fn from(ThreadInfo { id, status, updated, busy, team, .. }: ThreadInfo) -> Self {
        let status =
            if status == Status::Running && !busy { "interrupted".to_owned() } else { status.to_string() };
        Self { thread: id, team, status, updated: humantime::format_rfc3339_seconds(updated).to_string() }
    }
}

pub(crate) fn table(rows: impl Iterator<Item = Row>) -> String {
    super::text::table(
        ["THREAD", "STATUS", "UPDATED", "TEAM"],
        rows.map(|row| [row.thread, row.status, row.updated, row.team.unwrap_or_default()]),
    )
}

pub(crate) fn describe(history: &History, report: &Report) -> String {
    let mut lines = Vec::new();
    if let Some(origin) = history.get_origin() {
        lines.push(format!("(a fork of `{}` at step {})", brief(&origin.thread), origin.step));
    }
    // A thread that a graph wrote has steps, but no conversation.
    for run in history.runs() {
        if let Ok(task) = run.input::<Task>() {
            lines.push(said("user", &task.text()));
            lines.extend(task.parts.iter().filter_map(Part::as_media).map(describe_attachment));
        }
        let activity = Activity::of(run).unwrap_or_default();
        activity.iter().for_each(|done| push_activity(done, &mut lines));
        let ended = Report::of_run(history.thread(), run).ok();
        lines.extend(run.list_answered_questions().unwrap_or_default().iter().map(describe_answer));
        for failure in ended.iter().flat_map(|report| &report.failures) {
            lines.push(said(&format!("({} failed)", brief(&failure.agent)), &failure.error));
        }
        // The latest run's error is printed last.
        if !history.runs().last().is_some_and(|last| std::ptr::eq(last, run)) {
            lines.extend(
                ended
                    .as_ref()
                    .and_then(|report| report.error.as_ref())
                    .map(|error| said("(the run stopped)", error)),
            );
        }
        let speaker = if ended.as_ref().is_some_and(Report::is_rejected) { "(guard)" } else { "answer" };
        let answer = ended.and_then(|report| report.output).filter(|answer| !answer.is_empty());
        let is_shown =
            |answer: &String| matches!(activity.last(), Some(Activity::Said { text, .. }) if text == answer);
        lines.extend(answer.filter(|answer| !is_shown(answer)).map(|answer| said(speaker, &answer)));
    }
    lines.extend(report.partial.iter().map(|turn| said(&format!("{} (partial)", turn.agent), &turn.text)));
    lines.push("\nsteps:".to_owned());
    for step in history.steps() {
        let what = match step.nodes.first().map(String::as_str) {
            Some(START) => format!("(run {} starts)", step.run),
            Some(END) => format!("(run {} is done)", step.run),
            _ => step.nodes.join(", "),
        };
        lines.push(format!("{:>4}  {what}", step.number));
    }
    let tokens = report.usage.tokens().map(|tokens| format!(" and {tokens} tokens")).unwrap_or_default();
    lines.push(format!(
        "\nlatest run: {} ({}), {} model call{}{tokens}",
        report.status,
        report.stop_reason,
        report.usage.calls,
        if report.usage.calls == 1 { "" } else { "s" }
    ));
    lines.extend(report.error.as_deref().map(indented));
    lines.extend(report.waiting.iter().map(|open| format!("[{}] {}", open.question.id, ask(open))));
    harmless(&lines.join("\n"))
}

fn push_activity(done: &Activity, lines: &mut Vec<String>) {
    match done {
        Activity::Said { agent, text } => lines.push(said(agent, text)),
        Activity::Tool(call) => {
            lines.push(format!("{} calls {} {}", call.agent, brief(&call.tool), call.arguments));
            if let Some(original) = &call.original_arguments {
                lines.push(format!("  (changed from {original})"));
            }
            lines.extend(call.result.iter().map(|result| said(&format!("  {}", brief(&call.tool)), result)));
        }
        Activity::Handoff(handoff) => lines.push(format!("{} → {}", handoff.from, handoff.to)),
        _ => {}
    }
}

fn describe_attachment(media: &Media) -> String {
    let byte_count = media.base64.trim_end_matches('=').len() * 3 / 4;
    format!(
        "  (attached: {}, {}, {byte_count} bytes)",
        brief(media.name.as_deref().unwrap_or("no name")),
        brief(&media.media_type)
    )
}

fn describe_answer(AnsweredQuestion { question, answer, time, .. }: &AnsweredQuestion) -> String {
    let answer = answer.as_str().map_or_else(|| answer.to_string(), String::from);
    let asked = said(&format!("(question: {})", brief(&question.kind)), &question.prompt);
    format!(
        "{asked}\n{}",
        said(&format!("  answered at {}", humantime::format_rfc3339_seconds(*time)), &answer)
    )
}

fn said(speaker: &str, text: &str) -> String {
    format!("{speaker}: {}", indented(text))
}
