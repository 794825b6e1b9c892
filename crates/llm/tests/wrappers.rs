//! The wrappers, over the scripted model and a paused clock.

#![expect(clippy::unwrap_used, reason = "helpers of tests may panic too")]

use std::num::NonZeroU32;
use std::time::Duration;

use consort_llm::testing::{Scripted, ScriptedModel};
use consort_llm::{Cached, ChatModel, ErrorKind, Fallback, IdleTimeout, Limited, Patience, Request};
use futures_util::future::join_all;
use tokio::time::Instant;

const SECOND: Duration = Duration::from_secs(1);

fn slow(seconds: u32) -> ScriptedModel {
    ScriptedModel::from_fn(move |_| Scripted::text("Done.").after(SECOND * seconds))
}

async fn ask(model: &dyn ChatModel, text: &str) -> Result<String, ErrorKind> {
    model
        .chat(&Request::new([text]), &())
        .await
        .map(|response| response.message.text())
        .map_err(|error| error.kind)
}

/// The second in which each of so many calls at once ends.
async fn ends(model: &dyn ChatModel, calls: usize) -> Vec<u64> {
    let start = Instant::now();
    join_all((0..calls).map(async |_| ask(model, "Hi").await.map(|_| start.elapsed().as_secs()).unwrap()))
        .await
}

#[tokio::test(start_paused = true)]
async fn limits_pace_calls_in_order() {
    let limit = |number| NonZeroU32::new(number).unwrap();
    assert_eq!(ends(&Limited::new(slow(5)).concurrency(limit(2)), 5).await, [5, 5, 10, 10, 15]);
    assert_eq!(ends(&Limited::new(slow(5)).requests_per_minute(limit(30)), 3).await, [5, 7, 9]);
    // Each call uses 110 tokens.
    assert_eq!(ends(&Limited::new(slow(0)).tokens_per_minute(limit(600)), 3).await, [0, 11, 22]);
}

#[tokio::test(start_paused = true)]
async fn a_queue_at_the_server_is_not_silence_but_a_stuck_call_is() {
    let patience = Patience::new(SECOND * 10);
    let one_at_a_time = Limited::new(slow(8)).concurrency(NonZeroU32::MIN);
    assert_eq!(ends(&IdleTimeout::new(one_at_a_time, patience.clone()), 20).await.pop(), Some(160));

    let stuck = ScriptedModel::from_fn(|_| Scripted::parts(Vec::new()).after(SECOND * 999));
    let (stuck, busy, start) =
        (IdleTimeout::new(stuck, patience.clone()), IdleTimeout::new(slow(1), patience), Instant::now());
    tokio::select! {
        result = ask(&stuck, "Hi") => assert_eq!(result, Err(ErrorKind::Transient)),
        _ = async { while ask(&busy, "Hi").await.is_ok() {} } => panic!("the busy model failed"),
    }
    assert!(start.elapsed() <= SECOND * 21);
}

#[tokio::test]
async fn a_fallback_covers_outages_and_not_mistakes() {
    for (kind, result) in [
        (ErrorKind::Transient, Ok("Done.")),
        (ErrorKind::Quota, Ok("Done.")),
        (ErrorKind::Auth, Err(ErrorKind::Auth)),
        (ErrorKind::BadRequest, Err(ErrorKind::BadRequest)),
        (ErrorKind::Refusal, Ok("Done.")),
        (ErrorKind::NotFound, Ok("Done.")),
        (ErrorKind::UnsupportedAttachment, Ok("Done.")),
    ] {
        assert_eq!(
            ask(&Fallback::new(ScriptedModel::new([Scripted::error(kind)]), slow(0)), "Hi").await,
            result.map(String::from)
        );
    }
    let billed = Fallback::new(ScriptedModel::new([Scripted::error(ErrorKind::BadOutput).billed()]), slow(0));
    assert_eq!(billed.chat(&Request::new(["Hi"]), &()).await.unwrap().usage.tokens(), Some(220));
}

#[tokio::test]
async fn the_cache_keeps_only_usable_replies_to_the_same_request_and_settings() {
    let folder = tempfile::tempdir().unwrap();
    let model = ScriptedModel::new([
        "".into(),
        Scripted::text("Cut").cut_off(),
        "One.".into(),
        "Two.".into(),
        "Three.".into(),
    ]);
    let cached = |settings| Cached::new(model.clone(), folder.path().join("cache"), settings);
    for (settings, text, reply) in [
        ("", "a", ""),
        ("", "a", "Cut"),
        ("", "a", "One."),
        ("", "a", "One."),
        ("", "b", "Two."),
        ("warm", "a", "Three."),
    ] {
        assert_eq!(ask(&cached(settings), text).await.unwrap(), reply);
    }
    assert_eq!(cached("").chat(&Request::new(["b"]), &()).await.unwrap().usage.usd, Some(0.0));
}
