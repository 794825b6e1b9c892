//! Builds what the benchmarks time, and with `--peers` installs the peers under the target folder.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::{cargo, run, services, target_folder};

const PEERS: &str = "crates/bench-cli/peers";

pub(crate) fn run_all(arguments: &[String]) -> Result<()> {
    let target = target_folder()?;
    // Alone, so that it has no feature that only the others ask for.
    run(&mut cargo("build --locked --release --package consort-bench"))?;
    run(&mut cargo(
        "build --locked --release --package consort-cli --package consort-bench-cli --all-features",
    ))?;
    if arguments.iter().any(|argument| argument == "--peers") {
        run(&mut on_rust_peers("build --locked --release", &target))?;
        services::install_python(&target.join("peers/python"), &format!("{PEERS}/python/requirements.txt"))?;
    }
    run(Command::new(target.join("release/consort-bench-cli")).args(arguments))
}

pub(crate) fn lint_rust_peers() -> Result<()> {
    let target = target_folder()?;
    run(&mut on_rust_peers("fmt --check", &target))?;
    run(&mut on_rust_peers("clippy --locked -- --deny warnings", &target))
}

fn on_rust_peers(arguments: &str, target: &Path) -> Command {
    let mut command = cargo(arguments);
    command.current_dir(format!("{PEERS}/rust")).env("CARGO_TARGET_DIR", target.join("peers"));
    command
}
