//! The table, in Markdown. A row is printed as soon as it is known.

#![expect(clippy::print_stdout, reason = "its output is its job")]

use std::fmt::Display;

pub(crate) fn head() {
    println!("| Workload | Consort | Beside |\n|---|---|---|");
}

pub(crate) fn row(workload: impl Display, ours: impl Display, beside: impl Display) {
    println!("| {workload} | {ours} | {beside} |");
}

pub(crate) fn time(seconds: f64) -> String {
    match seconds {
        ..0.01 => format!("{:.2} ms", seconds * 1e3),
        ..1.0 => format!("{:.0} ms", seconds * 1e3),
        _ => format!("{seconds:.2} s"),
    }
}

pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}
