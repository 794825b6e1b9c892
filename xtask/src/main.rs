//! Repository tasks: `cargo xtask ci | lint | ui | bench | crash | release`.

mod bench;
mod layers;
mod release;
mod services;
mod ui;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

const USAGE: &str = "usage: cargo xtask TASK
  ci        lint, then every test and doc test; --services adds those against real servers
  services  only those
  lint      rustfmt, clippy, the layering check and rustdoc
  ui        build the page of `consort serve` from its TypeScript
  bench     time every workload, or those that are named; --peers adds the peers
  crash     kill the binary 1,000 times at random moments; --cluster: simulate 10,000 schedules, and send 10,000 messages to three failing servers
  release --dry-run  check versions, package every crate, try its README, and install the binary from the packages";

const EVERYTHING: &str = "--locked --workspace --all-features";

fn main() -> Result<()> {
    std::env::set_current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."))?;
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match &*arguments.join(" ") {
        "ci" => ci(),
        "ci --services" => ci().and_then(|()| test_services()),
        "services" => test_services(),
        "lint" => lint(),
        "ui" => ui::build_bundle(&services::install_node()?),
        line if line.split(' ').next() == Some("bench") => bench::run_all(&arguments[1..]),
        "release --dry-run" => release::dry_run(),
        "crash" => run(cargo(&format!("test {EVERYTHING} --test cli crash:: -- --nocapture"))
            .env("CONSORT_KILLS", "1000")),
        "crash --cluster" => {
            services::install()?;
            run(cargo(&format!("test {EVERYTHING} --test dispatch simulation:: -- --nocapture"))
                .env("CONSORT_SCHEDULES", "10000"))?;
            run(cargo(&format!("test {EVERYTHING} --test services cluster_crash:: -- --nocapture"))
                .env("CONSORT_MESSAGES", "10000"))
        }
        _ => bail!(USAGE),
    }
}

fn ci() -> Result<()> {
    lint().and_then(|()| run(&mut cargo(&format!("test {EVERYTHING} --no-fail-fast"))))
}

fn test_services() -> Result<()> {
    services::lint_scripts(&services::install()?)?;
    bench::lint_rust_peers()?;
    run(&mut cargo(&format!("test {EVERYTHING} --test services")))
}

fn lint() -> Result<()> {
    run(&mut cargo("fmt --all --check"))?;
    layers::check()?;
    run(&mut cargo(&format!("clippy {EVERYTHING} --all-targets --test services -- --deny warnings")))?;
    // Code that only a build without the built-in model has.
    run(&mut cargo("clippy --locked --package consort-cli --no-default-features -- --deny warnings"))?;
    run(cargo(&format!("doc {EVERYTHING} --no-deps")).env("RUSTDOCFLAGS", "--deny warnings"))
}

fn target_folder() -> Result<PathBuf> {
    Ok(cargo_metadata::MetadataCommand::new().no_deps().exec()?.target_directory.into())
}

fn cargo(arguments: &str) -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.args(arguments.split(' '));
    // `cargo run` set these for this package. Build scripts that watch them would run again.
    for (name, _) in std::env::vars_os() {
        if name
            .to_str()
            .is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
        {
            command.env_remove(name);
        }
    }
    command
}

fn run(command: &mut Command) -> Result<()> {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    ensure!(command.status().with_context(|| format!("cannot start `{line}`"))?.success(), "`{line}` failed");
    Ok(())
}
