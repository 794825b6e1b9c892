//! Checks the crates' dependencies against the layers in `docs/architecture.md`.

use anyhow::{Result, ensure};
use cargo_metadata::{DependencyKind, MetadataCommand};

const HTTP: &[&str] = &["reqwest", "hyper", "axum"];
const SQL: &[&str] = &["rusqlite", "tokio-postgres", "consort-checkpoint", "consort-postgres"];
const INFERENCE: &[&str] = &["candle-core", "consort-local"];
const PATTERNS: &[&str] =
    &["consort-handoff", "consort-turns", "consort-fanout", "consort-steps", "consort-workflow"];
const TERMINAL: &[&str] = &["clap", "indicatif", "rustyline", "axum"];
/// Stands for any feature of `consort-llm` that brings in a provider.
const PROVIDERS: &[&str] = &["consort-llm/provider", "consort-models"];

struct Layer {
    crates: &'static [&'static str],
    must_not_know: &'static [&'static [&'static str]],
}

/// A crate may depend only on the layers below its own.
const LAYERS: &[Layer] = &[
    Layer { crates: &["consort-cli"], must_not_know: &[] },
    Layer { crates: &["consort"], must_not_know: &[TERMINAL] },
    Layer { crates: &["consort-server", "consort-temporal"], must_not_know: &[SQL, INFERENCE, PROVIDERS] },
    Layer { crates: &["consort-team"], must_not_know: &[TERMINAL] },
    Layer {
        crates: &["consort-dispatch", "consort-eval"],
        must_not_know: &[HTTP, SQL, INFERENCE, PROVIDERS, PATTERNS],
    },
    Layer { crates: PATTERNS, must_not_know: &[HTTP, SQL, INFERENCE, PROVIDERS] },
    Layer {
        crates: &["consort-a2a", "consort-mcp", "consort-openapi"],
        must_not_know: &[SQL, INFERENCE, PROVIDERS],
    },
    Layer { crates: &["consort-agent"], must_not_know: &[HTTP, SQL, INFERENCE, PROVIDERS] },
    Layer { crates: &["consort-models"], must_not_know: &[SQL, &["consort-core"]] },
    Layer {
        crates: &["consort-checkpoint", "consort-local", "consort-postgres"],
        must_not_know: &[PROVIDERS],
    },
    Layer { crates: &["consort-core"], must_not_know: &[HTTP, SQL, INFERENCE, &["consort-llm"]] },
    Layer { crates: &["consort-llm"], must_not_know: &[SQL, INFERENCE] },
    Layer { crates: &["consort-macros"], must_not_know: &[] },
];

pub(crate) fn check() -> Result<()> {
    let mut problems = Vec::new();
    for package in
        MetadataCommand::new().no_deps().exec()?.packages.iter().filter(|package| package.publish.is_none())
    {
        let mut uses = Vec::new();
        for dependency in
            package.dependencies.iter().filter(|dependency| dependency.kind != DependencyKind::Development)
        {
            let has_provider = dependency.uses_default_features
                || dependency.features.iter().any(|feature| feature != "testing" && feature != "http-client");
            uses.push(&*dependency.name);
            uses.extend((dependency.name == "consort-llm" && has_provider).then_some(PROVIDERS[0]));
        }
        problems.extend(violations(&package.name, &uses));
    }
    ensure!(problems.is_empty(), "the layering is broken:\n{}", problems.join("\n"));
    Ok(())
}

fn violations(package: &str, uses: &[&str]) -> Vec<String> {
    let depth = |name: &str| LAYERS.iter().position(|layer| layer.crates.contains(&name));
    let Some(own) = depth(package) else { return vec![format!("{package} is in no layer")] };
    let is_forbidden = |used: &&&str| {
        depth(used).is_some_and(|depth| depth <= own)
            || LAYERS[own].must_not_know.iter().any(|group| group.contains(used))
    };
    uses.iter().filter(is_forbidden).map(|used| format!("{package} must not depend on {used}")).collect()
}

#[cfg(test)]
mod tests {
    use super::violations;

    #[test]
    fn upward_sideways_and_forbidden_dependencies_are_caught() {
        assert_eq!(violations("consort-agent", &["consort-core", "consort-llm", "serde"]), [""; 0]);
        assert_eq!(
            violations("consort-agent", &["consort-handoff", "consort-checkpoint", "consort-llm/provider"])
                .len(),
            3
        );
        assert_eq!(violations("consort-local", &["consort-checkpoint"]).len(), 1);
        assert_eq!(violations("consort-core", &["consort-llm", "reqwest"]).len(), 2);
        assert_eq!(violations("consort-new", &[]), ["consort-new is in no layer"]);
    }
}
