use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::format::truncate_text;
use crate::{Grade, Results, Trial, digest};

const MAX_NAME_BYTES: usize = 200;
const MAX_MESSAGE_BYTES: usize = 200;
const MAX_DESCRIPTION_BYTES: usize = 4000;
/// CI systems refuse large files, so later failures have only the start of their reasons.
const MAX_DETAILED_FAILURES: usize = 500;

pub(crate) fn write_junit(title: &str, teams: &[&Results], to: impl Write) -> io::Result<()> {
    let mut report = Report::new(sanitize_text(title));
    for results in teams {
        let class_name =
            sanitize_text(&format!("{}.{}", format_class_part(title), format_class_part(&results.info.team)));
        let mut cases = Vec::from_iter(results.has_gate().then(|| create_gate_case(results)));
        let mut failure_count = 0;
        for trial in &results.trials {
            failure_count += usize::from(trial.status != Grade::Passed);
            cases.push(create_trial_case(
                trial,
                &results.info.store_options,
                failure_count <= MAX_DETAILED_FAILURES,
            ));
        }
        cases.iter_mut().for_each(|case| _ = case.set_classname(&*class_name));
        let mut suite = TestSuite::new(class_name);
        suite.add_test_cases(cases);
        report.add_test_suite(suite);
    }
    report.serialize(to).map_err(io::Error::other)
}

fn create_gate_case(results: &Results) -> TestCase {
    let Some(reason) = results.find_gate_miss() else {
        return TestCase::new("gate", TestCaseStatus::success());
    };
    let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
    status.set_message(sanitize_text(&reason)).set_description(sanitize_text(&reason));
    TestCase::new("gate", status)
}

fn create_trial_case(trial: &Trial, store_options: &str, is_detailed: bool) -> TestCase {
    let mut status = TestCaseStatus::success();
    if trial.status != Grade::Passed {
        status = TestCaseStatus::non_success(if trial.status == Grade::Failed {
            NonSuccessKind::Failure
        } else {
            NonSuccessKind::Error
        });
        let message = truncate_text(&trial.reasons.join("; "), MAX_MESSAGE_BYTES);
        let description = if is_detailed { describe_trial(trial, store_options) } else { message.clone() };
        status
            .set_type(trial.status.to_string())
            .set_message(sanitize_text(&message))
            .set_description(sanitize_text(&description));
    }
    let mut name = truncate_text(&trial.scenario, MAX_NAME_BYTES);
    if name != trial.scenario {
        name += &digest(&trial.scenario);
    }
    let mut case = TestCase::new(sanitize_text(&format!("{name} #{}", trial.trial)), status);
    case.set_time(Duration::try_from_secs_f64(trial.seconds).unwrap_or_default());
    case
}

/// The reasons come first, because GitLab shows only this text.
fn describe_trial(trial: &Trial, store_options: &str) -> String {
    let mut text = trial.reasons.join("\n") + "\n\n";
    if !trial.thread.is_empty() {
        text += &format!("consort threads show {}{store_options}\n", trial.thread);
    }
    for exchange in trial.transcript.iter() {
        if !exchange.user.is_empty() {
            text += &format!("user: {}\n", exchange.user);
        }
        text += &format!("team: {}\n", exchange.reply.as_deref().unwrap_or("(no reply)"));
    }
    truncate_text(&text, MAX_DESCRIPTION_BYTES)
}

/// A dot separates a package from its class, so a file's name loses its extension and its other dots.
fn format_class_part(name: &str) -> String {
    let is_file = Path::new(name)
        .extension()
        .is_some_and(|extension| ["yaml", "yml", "json"].iter().any(|known| extension == *known));
    name.rsplit_once('.').filter(|_| is_file).map_or(name, |(stem, _)| stem).replace('.', "_")
}

/// quick-junit drops control characters, but not these two, which XML forbids as well.
fn sanitize_text(text: &str) -> String {
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
