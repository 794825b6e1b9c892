//! A batch's progress and summary, on standard error.

use std::path::Path;
use std::time::{Duration, Instant};

use consort_dispatch::BatchProgress;
use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};
use parking_lot::Mutex;

use super::text::{brief, tell};

/// Without a terminal, a line is printed this often.
const LOG_INTERVAL: Duration = Duration::from_secs(10);

pub(crate) struct BatchDisplay {
    bar: ProgressBar,
    start_time: Instant,
    last_log_time: Mutex<Instant>,
}

impl BatchDisplay {
    pub(crate) fn new() -> Self {
        let style = ProgressStyle::with_template("{bar:24} {wide_msg}")
            .unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
        Self { bar, start_time: Instant::now(), last_log_time: Instant::now().into() }
    }

    pub(crate) fn show_progress(&self, progress: &BatchProgress) {
        let finished_count = progress.done_count + progress.failed_count + progress.waiting_count;
        let remaining_count = progress.row_count - progress.skipped_count - finished_count;
        let format_line = || match finished_count {
            0 => format_counts(progress),
            _ => {
                let time_left =
                    self.start_time.elapsed().mul_f64(remaining_count as f64 / finished_count as f64);
                format!("{}, {} left", format_counts(progress), HumanDuration(time_left))
            }
        };
        let mut last_log_time = self.last_log_time.lock();
        if !self.bar.is_hidden() {
            self.bar.set_length(progress.row_count as u64);
            self.bar.set_position((progress.row_count - remaining_count) as u64);
            self.bar.set_message(format_line());
        } else if last_log_time.elapsed() >= LOG_INTERVAL {
            *last_log_time = Instant::now();
            tell(format_line());
        }
    }
}

/// `options` are those with which `resume` finds the store.
pub(crate) fn print_summary(progress: &BatchProgress, output: &Path, options: &str) {
    tell(format_args!("{}; the results are in {}", format_counts(progress), output.display()));
    if let Some(error) = &progress.first_error {
        tell(format_args!("the first error: {}", brief(error)));
    }
    if progress.waiting_count > 0 {
        tell(format_args!(
            "to see a waiting row's question, and how to answer it: consort resume THREAD{options}"
        ));
    }
    if progress.skipped_count + progress.done_count < progress.row_count {
        let cause = if progress.is_at_cost_limit { "stopped at --max-usd; " } else { "" };
        tell(format_args!("{cause}the same command continues with the rows that are not done"));
    }
}

fn format_counts(progress: &BatchProgress) -> String {
    let mut text =
        format!("{} of {} rows done", progress.skipped_count + progress.done_count, progress.row_count);
    if progress.skipped_count > 0 {
        text += &format!(" ({} unchanged)", progress.skipped_count);
    }
    text += &format!(", {} failed", progress.failed_count);
    if progress.waiting_count > 0 {
        text += &format!(", {} waiting", progress.waiting_count);
    }
    text + &progress.usd.map(|usd| format!(", ${usd:.4}")).unwrap_or_default()
}
