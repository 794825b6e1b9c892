//! The page's figures, which are rendered here. Its script renders the scenarios and the trials.

use std::collections::BTreeSet;
use std::io::{self, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use minijinja::value::Serde;
use minijinja::{Environment, Value, context};
use sha2::{Digest, Sha256};

use super::trial_data::write_trial_data;
use crate::format::{format_number, format_percent};
use crate::{Comparison, Results};

const SCRIPT: &str = include_str!("report.js");
const STYLE: &str = include_str!("report.css");

/// `teams` is best first.
pub(crate) fn write_html(title: &str, teams: &[&Results], mut to: impl Write) -> io::Result<()> {
    let mut environment = Environment::new();
    environment.add_filter("number", format_number);
    environment.add_filter("percent", format_percent);
    // The name's extension turns escaping on.
    let template = environment
        .template_from_named_str("report.html", include_str!("report.html"))
        .map_err(io::Error::other)?;
    let team_values: Vec<_> =
        (0..teams.len()).map(|rank| describe_team(teams[rank], teams[..rank].first().copied())).collect();
    let policy = format!(
        "default-src 'none'; base-uri 'none'; form-action 'none'; style-src {}; script-src {}",
        hash_source(STYLE),
        hash_source(SCRIPT)
    );
    let values =
        context!(title, policy, teams => team_values, style => Value::from_safe_string(STYLE.into()));
    template.render_captured_to(values, &mut to).map_err(io::Error::other)?;
    write_trial_data(teams, &mut to)?;
    writeln!(to, "<script type=\"module\">{SCRIPT}</script>\n</body>\n</html>")
}

/// `best` is the first team, unless `results` is that.
fn describe_team(results: &Results, best: Option<&Results>) -> Value {
    let describe_comparison = |comparison: &Comparison| context!(text => comparison.format_difference(), figures => Serde(comparison));
    let change = results.change.as_ref();
    context! {
        info => Serde(&results.info),
        summary => Serde(&results.summary),
        missing => results.summary.count_missing(),
        models => Serde(results.trials.iter().flat_map(|trial| &trial.models).collect::<BTreeSet<_>>()),
        has_gate => results.has_gate(),
        gate_miss => results.find_gate_miss(),
        previous => Serde(change.map(|change| &change.previous)),
        change => change.and_then(|change| change.comparison.as_ref()).map(describe_comparison),
        lead => best.and_then(|best| Comparison::compare_unchanged(results, best).ok()).as_ref().map(describe_comparison),
    }
}

fn hash_source(source: &str) -> String {
    // A checkout may have CRLF line endings, which the browser removes before it hashes.
    format!("'sha256-{}'", BASE64_STANDARD.encode(Sha256::digest(source.replace("\r\n", "\n"))))
}
