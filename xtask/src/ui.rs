//! Builds the page of `consort serve`. The bundle is committed, so that installing with cargo needs no Node.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::run;
use crate::services::node;

const DIRECTORY: &str = "crates/server/ui";
const OUTPUTS: [&str; 3] = ["dist/app.js", "dist/app.css", "dist/licenses.txt"];

/// `services` is where Node is installed.
pub(crate) fn build_bundle(services: &Path) -> Result<()> {
    run(node(services, "npm")?.args(["ci", "--silent"]).current_dir(DIRECTORY))?;
    run(node(services, "npm")?.args(["run", "--silent", "build"]).current_dir(DIRECTORY))
}

pub(crate) fn check_bundle(services: &Path) -> Result<()> {
    let read_outputs = || {
        OUTPUTS
            .iter()
            .map(|name| std::fs::read(Path::new(DIRECTORY).join(name)))
            .collect::<Result<Vec<_>, _>>()
    };
    let committed = read_outputs()?;
    build_bundle(services)?;
    ensure!(
        committed == read_outputs()?,
        "{DIRECTORY}/dist was out of date, and has been built again; commit it"
    );
    Ok(())
}
