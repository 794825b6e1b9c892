//! The in-process model beside llama.cpp, with the same GGUF file, threads and requests.

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use consort_agent::{LlmAgent, Runner, from_fn};
use consort_bench::messages::message;
use consort_handoff::Router;
use consort_llm::providers::{OpenAi, Settings};
use consort_llm::{ChatModel, Request, Sampling};
use consort_local::LocalModel;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::desk::{Desk, beside};
use crate::table::{self, median};

const WORKLOADS: [&str; 3] =
    ["a token of a new prompt", "a token of a reply", "a routing decision among eight"];
const TOPICS: [&str; 8] =
    ["refunds", "delivery", "passwords", "invoices", "damage", "sizes", "discounts", "opening hours"];

pub(crate) async fn beside_llama_cpp(gguf: &Path) -> Result<()> {
    let (desk, gguf) = (Desk::new(Duration::ZERO)?, std::path::absolute(gguf)?);
    let port = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
    let threads = std::thread::available_parallelism()?;
    let mut llama = desk.program(
        &beside("../services/llama/bin/llama-server")?,
        &format!("--offline --host 127.0.0.1 --port {port} -c 4096 -np 1 -t {threads} -m"),
    );
    let mut llama = llama
        .arg(&gguf)
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .context("llama-server is installed by `cargo xtask services`")?;
    let (mut log, mut built_for) =
        (BufReader::new(llama.stderr.take().context("no pipe")?).lines(), String::new());
    while let Some(line) = log.next_line().await?.filter(|line| !line.contains("server is listening")) {
        built_for.extend(line.split_once("CPU :").map(|(_, sets)| sets.replace(" = 1 |", "")));
    }
    tokio::spawn(async move { while let Ok(Some(_)) = log.next_line().await {} });
    table::row("`local`: instruction sets", "chosen as it runs", format!("llama.cpp:{built_for}"));

    let (local, settings) =
        (LocalModel::path(gguf), Settings::default().base_url(format!("http://127.0.0.1:{port}/v1")));
    let ours = measure(|sampling| local.clone().sampling(sampling)).await?;
    let theirs = measure(|sampling| OpenAi::with("llama", settings.clone().sampling(sampling))).await?;
    for (workload, (ours, theirs)) in WORKLOADS.into_iter().zip(ours.into_iter().zip(theirs)) {
        table::row(
            format!("`local`: {workload}"),
            table::time(ours),
            format!("llama.cpp: {}, **{:.2}×**", table::time(theirs), theirs / ours),
        );
    }
    Ok(())
}

/// The seconds for each of the workloads.
async fn measure<M: ChatModel>(with: impl Fn(Sampling) -> M) -> Result<[f64; 3]> {
    let model = |most| {
        let mut sampling = Sampling::default();
        (sampling.max_tokens, sampling.temperature) = (Some(most), Some(0.0));
        with(sampling)
    };
    let ask = async |text: &str, most| {
        let (model, started) = (model(most), Instant::now());
        let usage = model.chat(&Request::new([text]), &()).await?.usage;
        let read = usage.input_tokens.context("no usage")? - usage.cached_tokens;
        anyhow::Ok(
            [read, usage.output_tokens.unwrap_or(0)]
                .map(|tokens| started.elapsed().as_secs_f64() / tokens as f64),
        )
    };
    // This loads the model, and leaves the prompt in its cache.
    let story = "Tell a long story about a lighthouse.";
    ask(story, 1).await?;
    let (reply, prompt) = (ask(story, 32).await?[1], ask(&message(0)[..600], 1).await?[0]);

    let specialist = |topic: &'static str| {
        from_fn(&topic.replace(' ', "_"), move |_, _| async move { Ok(topic) })
            .described(&format!("Questions about {topic}."))
    };
    let router = Router::new("desk", TOPICS.map(specialist))
        .by_agent(LlmAgent::new("router", model(64)).build()?)
        .build()?;
    let mut decisions = Vec::new();
    for topic in &TOPICS[..4] {
        let started = Instant::now();
        let report = Runner::new(router.clone())
            .run(format!("Hello, I have a question about {topic}. Can you help?"))
            .await?;
        ensure!(report.output.is_some(), "no decision: {report:?}");
        decisions.push(started.elapsed().as_secs_f64());
    }
    // The first has no prefix to reuse.
    Ok([prompt, reply, median(decisions.split_off(1))])
}
