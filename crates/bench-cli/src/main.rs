//! Times Consort through the library, the command line and HTTP, and prints one table. `cargo xtask bench` builds
//! the programs that it needs beside it, and passes its arguments on.

mod batch;
mod browser;
mod cluster;
mod desk;
mod eval;
mod idle;
mod local;
mod mock;
mod protocols;
mod scale;
mod serve;
mod side_by_side;
mod table;

use std::path::Path;

use anyhow::{bail, ensure};

const USAGE: &str = "usage: cargo xtask bench [--peers] [WORKLOAD...] | browser | local MODEL.gguf | cluster POSTGRES_URL TEMPORAL_ADDRESS";

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (flags, words): (Vec<_>, Vec<_>) =
        arguments.iter().map(String::as_str).partition(|word| *word == "--peers");
    let mut names: Vec<_> = side_by_side::names()
        .chain(scale::names())
        .chain(["trials", "batch", "serve", "protocols", "idle"])
        .collect();
    names.dedup();
    match words[..] {
        ["cluster", postgres, temporal] => {
            table::head();
            cluster::commits(postgres).await?;
            cluster::scaling(postgres, temporal).await
        }
        ["browser"] => {
            table::head();
            browser::measure_pages().await
        }
        ["local", gguf] => {
            ensure!(Path::new(gguf).is_file(), "there is no file {gguf}");
            table::head();
            local::beside_llama_cpp(gguf.as_ref()).await
        }
        _ if words.iter().all(|word| names.contains(word)) => {
            table::head();
            let is_wanted = |name: &str| words.is_empty() || words.contains(&name);
            side_by_side::run(&is_wanted, !flags.is_empty()).await?;
            scale::run(&is_wanted).await?;
            if is_wanted("trials") {
                eval::concurrent_trials().await?;
            }
            if is_wanted("batch") {
                batch::measure_batches().await?;
            }
            if is_wanted("protocols") {
                protocols::measure_first_tokens().await?;
            }
            if is_wanted("idle") {
                idle::measure_idle_server().await?;
            }
            if is_wanted("serve") { serve::under_load().await } else { Ok(()) }
        }
        _ => bail!("{USAGE}\nworkloads: {}", names.join(" ")),
    }
}
