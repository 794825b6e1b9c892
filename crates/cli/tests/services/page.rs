//! The page of `consort serve`, in Chromium. With `CONSORT_SCREENSHOTS` set to a directory, pictures are saved there.

use crate::process::{python, succeed};

fn run_browser_tests(script: &str) {
    succeed(python(script).env("CONSORT", env!("CARGO_BIN_EXE_consort")));
}

#[test]
fn actions_affect_only_what_was_shown() {
    run_browser_tests("page_actions.py");
}

#[test]
fn every_view_shows_what_happened() {
    run_browser_tests("page_views.py");
}
