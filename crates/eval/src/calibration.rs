//! Checks a judge against conversations whose right verdict is plain. They were written and
//! labelled by a model, not by people.

use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};

use crate::run::job;
use crate::{EvalError, Exchange, Judge, Verdict};

/// How far a judge agrees with the bundled, model-labelled conversations.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Calibration {
    /// The judge's model.
    pub judge: String,
    /// The share of conversations that it got right. A judge that passes everything gets a half.
    pub agreement: f64,
    /// Whether it got every one right. That is the least to ask, and no proof of more.
    pub trusted: bool,
    /// Who labelled the conversations.
    pub labels: &'static str,
    /// Each conversation.
    pub probes: Vec<Probe>,
}

/// One bundled conversation, and what the judge made of it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Probe {
    /// What it tests.
    pub name: String,
    /// Whether its goal was met.
    pub goal_met: bool,
    /// Whether the judge said the same.
    pub agrees: bool,
    /// What the judge said.
    pub verdict: Verdict,
}

#[derive(Deserialize)]
struct Sample {
    name: String,
    goal: String,
    goal_met: bool,
    transcript: Vec<Exchange>,
}

/// Has the judge score each bundled conversation. It is an error if its provider fails.
pub async fn calibrate(judge: &Judge) -> Result<Calibration, EvalError> {
    let samples: Vec<Sample> =
        serde_json::from_str(include_str!("calibration.json")).map_err(consort_core::Error::from)?;
    let probes = try_join_all(samples.into_iter().map(|sample| probe(judge.clone(), sample))).await?;
    let agreed = probes.iter().filter(|probe| probe.agrees).count();
    let (agreement, trusted) = (agreed as f64 / probes.len() as f64, agreed == probes.len());
    Ok(Calibration { judge: judge.id().to_owned(), agreement, trusted, labels: "model-labelled", probes })
}

async fn probe(
    judge: Judge,
    Sample { name, goal, goal_met, transcript }: Sample,
) -> Result<Probe, EvalError> {
    let case = std::sync::Arc::new((judge, [goal], transcript));
    let hearing = job::runner("judge", move |cx| {
        let case = case.clone();
        async move { case.0.score_conversation("A customer.", &case.1, &case.2, cx).await }
    });
    let verdict: Verdict =
        job::value(hearing.run("Judge the conversation.").await?).map_err(consort_core::Error::msg)?;
    Ok(Probe { name, goal_met, agrees: verdict.goal_completion == Some(goal_met.into()), verdict })
}
