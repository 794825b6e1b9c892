//! Writes a reply token by token, within a JSON Schema if there is one.

use consort_llm::{Finish, Sampling};
use llguidance::Matcher;
use llguidance::api::TopLevelGrammar;
use serde_json::{Value, json};

use crate::engine::Session;
use crate::{Failure, Item, Result};

const LONGEST_REPLY: u32 = 1024;
/// Small models that always take the likeliest token fall into loops. A token that would repeat a
/// run of this many is made less likely.
const REPEATED_RUN: usize = 8;
const REPEAT_PENALTY: f32 = 5.0;

pub(crate) struct Generated {
    pub(crate) text: String,
    pub(crate) tokens: usize,
    pub(crate) finish: Finish,
}

/// With `stream`, the text is also sent to the caller as it comes.
pub(crate) fn generate(
    session: &mut Session<'_>,
    schema: Option<&Value>,
    sampling: &Sampling,
    stream: bool,
) -> Result<Generated> {
    let vocabulary = session.engine.vocabulary.clone();
    let mut grammar = schema.map(|schema| grammar(session, schema)).transpose()?;
    let mut random = sampling.seed.map_or_else(fastrand::Rng::new, fastrand::Rng::with_seed);
    let limit = session.room().min(sampling.max_tokens.unwrap_or(LONGEST_REPLY) as usize);
    let (mut tokens, mut bytes, mut sent) = (Vec::new(), Vec::new(), 0);
    let finish = loop {
        let known = tokens.len();
        // What the grammar leaves no choice about is read in one go, and not generated.
        tokens.extend(grammar.iter_mut().flat_map(Matcher::consume_ff_tokens));
        if tokens.len() == known {
            let mut logits = session.logits()?;
            discourage_loops(&mut logits, &tokens);
            if let Some(grammar) = &mut grammar {
                let allowed = grammar.compute_mask_or_eos()?;
                (0..)
                    .zip(&mut logits)
                    .filter(|(token, _)| !allowed.is_allowed(*token))
                    .for_each(|(_, logit)| *logit = f32::NEG_INFINITY);
            }
            let token = pick(&logits, sampling, &mut random);
            if vocabulary.ends.contains(&token) {
                break Finish::Stop;
            }
            grammar.iter_mut().try_for_each(|grammar| grammar.consume_token(token))?;
            tokens.push(token);
        }
        bytes.extend(tokens[known..].iter().flat_map(|token| vocabulary.bytes(*token)));
        // A token can end in the middle of a character.
        if stream && let Ok(text) = str::from_utf8(&bytes[sent..]) {
            session.news.send(Item::Text(text.to_owned()))?;
            sent = bytes.len();
        }
        if grammar.as_ref().is_some_and(Matcher::is_stopped) {
            break Finish::Stop;
        }
        if tokens.len() >= limit {
            break Finish::Length;
        }
        session.push(&tokens[known..])?;
    };
    if stream && sent < bytes.len() {
        session.news.send(Item::Text(String::from_utf8_lossy(&bytes[sent..]).into_owned()))?;
    }
    Ok(Generated { text: String::from_utf8_lossy(&bytes).into_owned(), tokens: tokens.len(), finish })
}

fn grammar(session: &Session<'_>, schema: &Value) -> Result<Matcher> {
    let mut schema = schema.clone();
    if let Some(schema) = schema.as_object_mut() {
        // Spaced as the model has seen JSON most often. Keywords that no grammar can express are
        // left to the caller's check.
        let layout = json!({"item_separator": ", ", "key_separator": ": ", "whitespace_flexible": false, "lenient": true});
        schema.insert("x-guidance".into(), layout);
    }
    let parser = session.engine.grammars.create_parser(TopLevelGrammar::from_json_schema(schema));
    Ok(Matcher::new(Ok(
        parser.map_err(|error| Failure::from(error).context("it cannot write to this schema"))?
    )))
}

fn discourage_loops(logits: &mut [f32], tokens: &[u32]) {
    let Some(recent) = tokens.last_chunk::<{ REPEATED_RUN - 1 }>() else { return };
    // The first repeat is free: lists and quotations have those.
    for run in tokens.windows(REPEATED_RUN).filter(|run| run.starts_with(recent)).skip(1) {
        logits[run[REPEATED_RUN - 1] as usize] -= REPEAT_PENALTY;
    }
}

fn pick(logits: &[f32], sampling: &Sampling, random: &mut fastrand::Rng) -> u32 {
    let ranked = (0..).zip(logits.iter().copied());
    let (best, highest) = ranked.clone().max_by(|one, other| one.1.total_cmp(&other.1)).unwrap_or_default();
    let Some(temperature) = sampling.temperature.filter(|temperature| *temperature > 0.0) else {
        return best;
    };
    let weigh = |(token, logit): (u32, f32)| (token, (f64::from(logit - highest) / temperature).exp());
    let mut weights: Vec<_> = ranked.map(weigh).filter(|(_, weight)| *weight > 1e-9).collect();
    weights.sort_unstable_by(|one, other| other.1.total_cmp(&one.1));
    let mut left =
        random.f64() * sampling.top_p.unwrap_or(1.0) * weights.iter().map(|(_, weight)| weight).sum::<f64>();
    let mut reaches = |weight: f64| {
        left -= weight;
        left <= 0.0
    };
    weights.into_iter().find(|(_, weight)| reaches(*weight)).map_or(best, |(token, _)| token)
}
