//! Prints how a run ended, and what can be done next.

use std::io::{self, IsTerminal};

use consort_agent::{OpenQuestion, Report};
use consort_core::Status;

use super::text::{brief, indented, print, print_json, tell};
use crate::arguments::Format;
use crate::failure::{Exit, exit_code};

/// `on_screen` is the text that was last streamed, which need not be shown twice.
pub(crate) fn show(report: &Report, format: Format, on_screen: &str) -> Exit {
    match &report.output {
        _ if format.json => print_json(report)?,
        Some(output) if format.events || output == on_screen && io::stdout().is_terminal() => {}
        Some(output) => print(output)?,
        None => {}
    }
    for failure in &report.failures {
        tell(format_args!(
            "warning: {} failed{}: {}",
            failure.agent,
            if failure.id == failure.agent { String::new() } else { format!(" on `{}`", failure.id) },
            brief(&failure.error)
        ));
    }
    match (report.status, &report.error) {
        (Status::Limit, Some(limit)) => tell(format_args!("stopped: {limit}")),
        (_, Some(error)) => tell(format_args!("error: {}", indented(error))),
        (Status::Cancelled, _) => tell(&report.stop_reason),
        _ => {}
    }
    Ok(exit_code(report.status))
}

pub(crate) fn show_next_step(report: &Report, options: &str) {
    let resume = resume_command(&report.thread) + options;
    for question in &report.waiting {
        let id = if report.waiting.len() > 1 { format!("{}=", question.question.id) } else { String::new() };
        tell(format_args!("{}\n  {resume} --answer {id}VALUE", ask(question)));
    }
    if report.status != Status::Done && report.waiting.is_empty() {
        tell(format_args!("to go on: {resume}"));
    }
}

pub(crate) fn ask(OpenQuestion { agent, question, .. }: &OpenQuestion) -> String {
    let hint = question.hint.as_ref().map(|hint| format!("\n  Answer {hint}.")).unwrap_or_default();
    format!("{agent} asks: {}{hint}", indented(&question.prompt))
}

/// A command that can be pasted into a shell, whatever the id has in it.
pub(crate) fn resume_command(thread: &str) -> String {
    format!("consort resume {}", shlex::try_quote(thread).unwrap_or_default())
}
