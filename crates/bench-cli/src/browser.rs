//! How soon Chromium shows the page of `consort serve`, and an evaluation's report.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::process::Command;

use crate::desk::{Desk, beside, time};
use crate::serve::{Served, TOKEN};
use crate::{eval, scale, table};

const REQUEST_COUNT: usize = 21;

pub(crate) async fn measure_pages() -> Result<()> {
    let desk = Desk::new(Duration::ZERO)?;
    scale::store_threads(&desk, 1, 2000).await?;
    let server = Served::start(&desk).await?;
    table::row(
        "The page: a thread of 2,000 turns",
        open_page(&format_page_url(&server, "&thread=t0"), "Show earlier").await?,
        "",
    );
    for thread_count in [100, 100_000] {
        let desk = Desk::new(Duration::ZERO)?;
        scale::store_threads(&desk, thread_count, 1).await?;
        let (server, mut seconds) = (Served::start(&desk).await?, Vec::new());
        for _ in 0..REQUEST_COUNT {
            let start_time = Instant::now();
            server.get("/api/threads?limit=51").await?;
            seconds.push(start_time.elapsed().as_secs_f64());
        }
        let opening = open_page(&format_page_url(&server, ""), "Older").await?;
        table::row(
            format!("The page: a list of {thread_count} threads"),
            format!("{opening}; its request alone: {}", table::time(table::median(seconds))),
            "",
        );
    }
    let desk = Desk::new(Duration::ZERO)?;
    eval::check_transcripts(&desk, 10_000).await?;
    table::row(
        "The report of 10,000 transcripts",
        open_page(&format!("file://{}", desk.path("out/report.html").display()), "passed").await?,
        "",
    );
    Ok(())
}

fn format_page_url(server: &Served, route: &str) -> String {
    server.url.replace("/v1", &format!("/#token={TOKEN}{route}"))
}

async fn open_page(url: &str, expected_text: &str) -> Result<String> {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("browser/open_page.py");
    let result = time(
        Command::new(beside("../services/python/bin/python")?)
            .arg("-B")
            .arg(script)
            .args([url, expected_text]),
    )
    .await?
    .json()?;
    Ok(format!(
        "{}; requests: {}",
        table::time(result["seconds"].as_f64().unwrap_or(f64::NAN)),
        result["requests"]
    ))
}
