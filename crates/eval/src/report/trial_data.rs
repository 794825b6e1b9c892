//! The page's data: an index of all trials, and the trials in chunks that its script parses on demand.

use std::io::{self, Write};

use base64::prelude::BASE64_STANDARD;
use base64::write::EncoderWriter;
use flate2::Compression;
use flate2::write::DeflateEncoder;
use indexmap::IndexSet;
use serde_json::json;

use crate::format::truncate_text;
use crate::{Grade, Results, Trial};

const CHUNK_SIZE: usize = 100;
/// Later chunks are compressed, because a browser must read the whole file before the page works.
const MAX_PLAIN_BYTES: usize = 4 << 20;
const MAX_REASON_BYTES: usize = 160;

pub(super) fn write_trial_data(teams: &[&Results], to: &mut impl Write) -> io::Result<()> {
    let names: IndexSet<_> =
        teams.iter().flat_map(|team| team.scores.scenarios().map(|(name, ..)| name)).collect();
    let list_tallies = |name: &str| -> Vec<_> {
        teams
            .iter()
            .map(|team| team.scores.get_tally(name).unwrap_or_default())
            .map(|tally| [tally.passed, tally.scored - tally.passed, tally.missing])
            .collect()
    };
    let mut trials: Vec<_> = teams
        .iter()
        .enumerate()
        .flat_map(|(team_index, team)| team.trials.iter().map(move |trial| (team_index, trial)))
        .collect();
    // Errors come first, because they are the easiest to overlook.
    trials.sort_by_key(|(_, trial)| (trial.status.is_scored(), trial.status == Grade::Passed));
    let create_row = |(team_index, trial): &(usize, &Trial)| {
        let reason = truncate_text(trial.reasons.first().map_or("", String::as_str), MAX_REASON_BYTES);
        (*team_index, names.get_index_of(&*trial.scenario), trial.trial, trial.status, reason, trial.label)
    };
    let index = (
        Vec::from_iter(
            teams.iter().map(|team| json!({"name": team.info.team, "storeOptions": team.info.store_options})),
        ),
        Vec::from_iter(names.iter().map(|name| (name, list_tallies(name)))),
        Vec::from_iter(trials.iter().map(create_row)),
        CHUNK_SIZE,
    );
    write_json_element("id=\"index\"", &serde_json::to_string(&index)?, to)?;

    let mut byte_count = 0;
    for chunk in trials.chunks(CHUNK_SIZE) {
        let json = serde_json::to_string(&Vec::from_iter(chunk.iter().map(|(_, trial)| trial)))?;
        byte_count += json.len();
        if byte_count <= MAX_PLAIN_BYTES {
            write_json_element("class=\"chunk\"", &json, to)?;
        } else {
            write!(to, "<script type=\"application/octet-stream\" class=\"chunk\">")?;
            let mut encoder =
                DeflateEncoder::new(EncoderWriter::new(&mut *to, &BASE64_STANDARD), Compression::fast());
            encoder.write_all(json.as_bytes())?;
            encoder.finish()?.finish()?;
            writeln!(to, "</script>")?;
        }
    }
    Ok(())
}

/// With no `<` in it, no text can end the element.
fn write_json_element(attribute: &str, json: &str, to: &mut impl Write) -> io::Result<()> {
    writeln!(to, "<script type=\"application/json\" {attribute}>{}</script>", json.replace('<', "\\u003c"))
}
