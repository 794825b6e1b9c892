//! Installs real servers and official clients under the target folder. Their tests start and stop them.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::{run, target_folder};

/// Each has a folder of its own, because Ollama crashes if it finds llama.cpp's libraries.
const PACKAGES: [(&str, &[&str]); 5] = [
    ("llama", &["llama.cpp=*=cpu*"]),
    ("nginx", &["nginx"]),
    ("ollama", &["ollama=*=cpu*"]),
    ("postgres", &["postgresql"]),
    ("temporal", &["temporalio-cli"]),
];
const REQUIREMENTS: &str = "crates/cli/tests/services/python/requirements.txt";
const NODE_CLIENTS: &str = "crates/cli/tests/services/node";

/// Returns the folder that they are in.
pub(crate) fn install() -> Result<PathBuf> {
    let root = install_node()?;
    PACKAGES.into_iter().try_for_each(|(folder, packages)| create(&root.join(folder), packages))?;
    install_python(&root.join("python"), REQUIREMENTS)?;
    run(node(&root, "npm")?.args(["install", "--silent", "--no-package-lock"]).current_dir(NODE_CLIENTS))?;
    Ok(root)
}

/// Installs only Node and the scripts' linters. It returns what [`install`] does.
pub(crate) fn install_node() -> Result<PathBuf> {
    let root = target_folder()?.join("services");
    create(&root.join("node"), &["nodejs=22"])?;
    if !root.join("node/bin/biome").exists() {
        run(node(&root, "npm")?
            .args([
                "install",
                "--global",
                "--silent",
                "@biomejs/biome@2.6.12",
                "typescript@7.1.2",
                "--prefix",
            ])
            .arg(root.join("node")))?;
    }
    Ok(root)
}

pub(crate) fn install_python(folder: &Path, requirements: &str) -> Result<()> {
    create(folder, &["python=3.12", "pip"])?;
    let install = "-m pip install --quiet --root-user-action=ignore --requirement";
    run(Command::new(folder.join("bin/python")).args(install.split(' ')).arg(requirements))
}

fn create(folder: &Path, packages: &[&str]) -> Result<()> {
    if folder.join("bin").exists() {
        return Ok(());
    }
    let mut create = Command::new("micromamba");
    create.args(["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"]).arg(folder);
    run(create.args(packages)).context("cannot install a service, which needs micromamba")
}

pub(crate) fn lint_scripts(root: &Path) -> Result<()> {
    crate::ui::check_bundle(root)?;
    for (directory, project) in
        [("crates/server", "crates/server/ui"), ("crates/eval", "crates/eval"), (NODE_CLIENTS, NODE_CLIENTS)]
    {
        run(node(root, "biome")?.args(["check", "--error-on-warnings"]).current_dir(directory))?;
        run(node(root, "tsc")?.args(["--project", project]))?;
    }
    let programs = root.join("python/bin");
    run(Command::new(programs.join("ruff")).args(["format", "--check", "crates"]))?;
    run(Command::new(programs.join("ruff")).args(["check", "crates"]))?;
    run(&mut Command::new(programs.join("mypy")))?;
    // The peers are not installed here, so what they export has no type.
    let untyped_peers =
        "--ignore-missing-imports --no-site-packages --allow-subclassing-any --allow-untyped-decorators";
    run(Command::new(programs.join("mypy"))
        .args(untyped_peers.split(' '))
        .arg("crates/bench-cli/peers/python"))
}

/// These programs look for Node on the path.
pub(crate) fn node(root: &Path, program: &str) -> Result<Command> {
    let (programs, path) = (root.join("node/bin"), std::env::var_os("PATH").unwrap_or_default());
    let mut command = Command::new(programs.join(program));
    command.env("PATH", std::env::join_paths([programs].into_iter().chain(std::env::split_paths(&path)))?);
    Ok(command)
}
