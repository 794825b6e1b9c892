//! Checks and packages a release. It publishes nothing.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use cargo_metadata::{DependencyKind, MetadataCommand, Package};

use crate::{cargo, run};

pub(crate) fn dry_run() -> Result<()> {
    let metadata = MetadataCommand::new().no_deps().exec()?;
    let published: Vec<_> = metadata.packages.iter().filter(|package| package.publish.is_none()).collect();
    let version = published.first().context("nothing is published")?.version.to_string();
    check_changelog(&fs::read_to_string("CHANGELOG.md")?, &version)?;
    for package in &published {
        check_package(package, &version)?;
    }
    // One at a time, so that none leans on a feature that another asks for.
    for package in &published {
        let has_defaults = package.features.contains_key("default");
        for features in [""].into_iter().chain(has_defaults.then_some(" --no-default-features")) {
            run(&mut cargo(&format!("check --locked --package {}{features}", package.name)))?;
        }
    }
    // Cargo puts them in the order of their dependencies.
    run(cargo("package --locked --no-verify")
        .args(published.iter().flat_map(|package| ["--package", &package.name])))?;

    let (packages, mut patches) =
        (metadata.target_directory.join("package"), String::from("[patch.crates-io]\n"));
    for package in &published {
        let folder = format!("{}-{version}", package.name);
        run(Command::new("tar")
            .args(["--extract", "--touch", "--file", &format!("{folder}.crate")])
            .current_dir(&packages))?;
        for licence in ["LICENSE-APACHE", "LICENSE-MIT"] {
            let packaged = fs::read(packages.join(&folder).join(licence)).ok();
            ensure!(packaged == Some(fs::read(licence)?), "{folder} needs a link to {licence}");
        }
        if package.name != "consort-cli" {
            patches += &format!("{} = {{ path = {:?} }}\n", package.name, packages.join(folder));
        }
    }
    fs::write(packages.join("patches.toml"), patches)?;
    for package in &published {
        try_readme(packages.as_ref(), &format!("{}-{version}", package.name))
            .context(package.name.to_string())?;
    }
    let mut install = cargo("install --locked --force --config");
    install
        .arg(packages.join("patches.toml"))
        .arg("--path")
        .arg(packages.join(format!("consort-cli-{version}")));
    run(install.arg("--root").arg(&packages).arg("--target-dir").arg(&metadata.target_directory))
}

/// Makes a project of a package's README, outside the workspace, and runs it unless it needs a server or a model.
fn try_readme(packages: &Path, folder: &str) -> Result<()> {
    let readme = fs::read_to_string(packages.join(folder).join("README.md"))?;
    let block = |language: &str| Some(readme.split_once(&format!("```{language}\n"))?.1.split_once("```")?.0);
    let dependencies = block("toml").context("its README needs a block of dependencies")?;
    let (task, program) = (block("rust").map(|program| ("run", program)))
        .or(block("rust,no_run").map(|program| ("check", program)))
        .context("its README needs a program")?;

    let project = packages.join("readmes").join(folder);
    let manifest =
        format!("[workspace]\n\n[package]\nname = \"readme\"\nedition = \"2024\"\n\n{dependencies}");
    fs::create_dir_all(project.join("src"))?;
    fs::write(project.join("Cargo.toml"), manifest)?;
    fs::write(project.join("src/main.rs"), program)?;
    fs::copy("Cargo.lock", project.join("Cargo.lock"))?;
    let mut command = cargo(&format!("{task} --quiet --config profile.dev.debug=false --config"));
    command.arg(packages.join("patches.toml")).arg("--target-dir").arg(packages.join("readmes/target"));
    run(command.current_dir(project))
}

fn check_changelog(changelog: &str, version: &str) -> Result<()> {
    let latest =
        changelog.lines().filter_map(|line| line.strip_prefix("## ")).find(|title| *title != "Unreleased");
    ensure!(latest == Some(version), "the first version in CHANGELOG.md must be `## {version}`");
    Ok(())
}

fn check_package(package: &Package, version: &str) -> Result<()> {
    let name = &package.name;
    ensure!(package.version.to_string() == version, "{name} is at {}, and not {version}", package.version);
    ensure!(
        package.readme.is_some() && package.description.is_some(),
        "{name} needs a README and a description"
    );
    for ours in package
        .dependencies
        .iter()
        .filter(|used| used.path.is_some() && used.kind != DependencyKind::Development)
    {
        ensure!(ours.req.to_string() == format!("^{version}"), "{name} asks for {} {}", ours.name, ours.req);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::check_changelog;

    #[test]
    fn the_changelog_must_begin_with_the_version() {
        assert!(check_changelog("# Changelog\n\n## 0.2.0\n\n## 0.1.0\n", "0.2.0").is_ok());
        assert!(check_changelog("# Changelog\n\n## Unreleased\n\n## 0.2.0\n", "0.2.0").is_ok());
        assert!(check_changelog("# Changelog\n\n## Next\n\n## 0.2.0\n", "0.2.0").is_err());
    }
}
