mod batch;
mod chat;
mod eval;
mod filter;
mod init;
mod inspect;
mod mcp;
mod run;
mod score;
mod serve;
mod setup;
mod store;
mod task;
#[cfg_attr(not(feature = "temporal"), path = "without_temporal.rs")]
mod temporal;
mod threads;
mod transfer;
mod usage;

use clap::CommandFactory;

use crate::arguments::{Arguments, Command, StoreOptions};
use crate::failure::Exit;
use crate::output::text::print;

pub(crate) async fn execute(command: Command, store: &StoreOptions) -> Exit {
    match command {
        Command::Init { folder } => init::init(&folder),
        Command::Schema => print(format_args!("{:#}", consort_team::generate_schema())).map(|()| 0),
        Command::Completions { shell } => {
            // Not straight to standard output, where a closed pipe would make it panic.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "consort", &mut script);
            print(String::from_utf8_lossy(&script).trim_end()).map(|()| 0)
        }
        Command::Run(arguments) => run::run(arguments, store).await,
        Command::Resume(arguments) => run::resume(arguments, store).await,
        Command::Batch(arguments) => batch::run_batch(arguments, store).await,
        Command::Chat(arguments) => chat::chat(&arguments, store).await,
        Command::Check { file, threads: false, .. } => inspect::check(&file),
        Command::Check { file, team, .. } => inspect::check_threads(&file, team, store).await,
        Command::Usage { group_by, filter, json } => usage::print_usage(group_by, &filter, json, store).await,
        Command::Graph { file, format } => inspect::graph(&file, format),
        Command::Replay { sources, team } => inspect::replay(&sources, team.as_deref(), store).await,
        Command::Eval(arguments) => eval::eval(arguments, store).await,
        Command::Score { file, json } => score::score(&file, json),
        Command::Compare { a, b, margin, out, json } => score::compare(&a, &b, margin, out.as_deref(), json),
        Command::Serve(arguments) => serve::serve(arguments, store).await,
        Command::Worker(arguments) => temporal::work(arguments, store).await,
        Command::Mcp { file } => mcp::offer(&file, store).await,
        Command::Threads(command) => threads::execute(command, store).await,
    }
}
