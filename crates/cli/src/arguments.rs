//! The command line. Its doc comments are the help.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};
use consort_core::Answer;
use serde_json::Value;

/// Runs teams of LLM agents, durably.
#[derive(Debug, Parser)]
#[command(
    version,
    after_help = "Exit codes: 0 done, 1 failed, 2 bad usage or a bad file, 3 waiting, 4 limit, 130 cancelled."
)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) store: StoreOptions,
}

#[derive(Debug, Args)]
pub(crate) struct StoreOptions {
    /// The store: an SQLite file, or postgres://... [default: $CONSORT_DB, or consort/threads.db in your data folder]
    #[arg(long, global = true, value_name = "STORE")]
    pub(crate) db: Option<PathBuf>,
    /// How long this process may be frozen or cut off from the store before others take its threads [default: 15s; for a worker, 10s]
    #[arg(long, global = true, value_name = "TIME", value_parser = parse_lease_timeout, hide_short_help = true)]
    pub(crate) lease_timeout: Option<Duration>,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Write a starter team and its suite
    #[command(after_help = "Example: consort init desk")]
    Init {
        /// Where to write them
        #[arg(default_value = ".")]
        folder: PathBuf,
    },
    /// Run a team on a task
    #[command(after_help = "Example: consort run support.yaml \"I was charged twice for order A1\"")]
    Run(Run),
    /// Go on after a crash, a failure, a cancel, a limit or a question
    #[command(after_help = "Example: consort resume t1 --answer approve")]
    Resume(Resume),
    /// Run a team on each row of a table
    #[command(
        after_help = "Example: consort batch extract.yaml --input rows.jsonl --output results.jsonl --max-usd 5"
    )]
    Batch(Batch),
    /// Talk to a team in the terminal
    #[command(after_help = "Example: consort chat support.yaml --thread t1")]
    Chat(Conversation),
    /// Report every mistake in a team or suite file, without calling a model
    #[command(after_help = "Example: consort check support.yaml")]
    Check {
        /// The team or suite file
        file: PathBuf,
        /// Also list the unfinished threads that this team could not resume, and exit 1 if there are any
        #[arg(long)]
        threads: bool,
        /// Check this team's threads [default: those of the file's name or, if it has none, all]
        #[arg(long, value_name = "NAME", requires = "threads")]
        team: Option<String>,
    },
    /// Draw a team
    #[command(after_help = "Example: consort graph support.yaml --format svg > team.svg")]
    Graph {
        /// The team file
        file: PathBuf,
        /// What to print
        #[arg(long, value_enum, default_value = "mermaid")]
        format: Drawing,
    },
    /// Run a thread again with no model and no tool, to see whether the team still makes the same requests
    #[command(after_help = "Example: consort replay t1 --team edited.yaml")]
    Replay {
        /// The ids of threads, or files that `threads export` wrote
        #[arg(required = true, value_name = "THREAD_OR_EXPORT")]
        sources: Vec<String>,
        /// Use this team file, and not the one that the thread last ran with
        #[arg(long, value_name = "FILE")]
        team: Option<PathBuf>,
    },
    /// Evaluate a team with simulated users, checks and a judge
    #[command(after_help = "Example: consort eval support.eval.yaml --out results")]
    Eval(Eval),
    /// Summarise an evaluation, or a table of task_id, trial and reward
    #[command(after_help = "Example: consort score results")]
    Score {
        /// An --out folder, or a table as CSV, JSON or JSON Lines
        file: PathBuf,
        /// Print one summary object
        #[arg(long)]
        json: bool,
    },
    /// Say whether B is better than A, scenario by scenario
    #[command(after_help = "Example: consort compare results/old results/new --margin 0.05")]
    Compare {
        /// The baseline: an --out folder, or a table
        a: PathBuf,
        /// The candidate
        b: PathBuf,
        /// Also fail unless B is shown to be no more than this far below A, such as 0.05
        #[arg(long, value_name = "M", value_parser = share)]
        margin: Option<f64>,
        /// Write a report.html of both in this directory
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
        /// Print one object
        #[arg(long)]
        json: bool,
    },
    /// Serve teams as OpenAI-compatible models, with a page to watch and steer them
    #[command(after_help = "Example: consort serve support.yaml --port 8400")]
    Serve(Serve),
    /// Run the threads and trials that `--temporal` sends
    #[command(
        after_help = "Example: consort worker support.yaml support.eval.yaml --temporal 127.0.0.1:7233"
    )]
    Worker(Worker),
    /// Offer a team as one tool to an MCP client, over standard input and output
    #[command(after_help = "Example: consort mcp support.yaml")]
    Mcp {
        /// The team file
        file: PathBuf,
    },
    /// Look after the stored threads
    #[command(subcommand, after_help = "Example: consort threads show t1")]
    Threads(Threads),
    /// Total the calls, tokens, cost and latency of the stored threads
    #[command(after_help = "Example: consort usage --since 7d --group-by model")]
    Usage {
        /// What each row is about; `tool` counts tool calls, and the others model calls
        #[arg(long, value_enum, default_value = "agent")]
        group_by: Grouping,
        #[command(flatten)]
        filter: FilterOptions,
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Print the JSON Schema of team and suite files, for an editor
    #[command(after_help = "Example: consort schema > consort.schema.json")]
    Schema,
    /// Print a shell's completion script
    #[command(after_help = "Example: source <(consort completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Debug, Args)]
pub(crate) struct Conversation {
    /// The team file
    pub(crate) file: PathBuf,
    /// Continue this conversation, or start it under this id
    #[arg(long, value_name = "ID")]
    pub(crate) thread: Option<String>,
    /// Use this model in place of the file's default, such as ollama/qwen3:8b
    #[arg(long)]
    pub(crate) model: Option<String>,
    /// Who and what the thread is about: a JSON object for tools and templates
    #[arg(long, value_name = "JSON", value_parser = json_object)]
    pub(crate) context: Option<Value>,
    /// Store nothing, so the run cannot be resumed
    #[arg(long, conflicts_with = "thread")]
    pub(crate) no_store: bool,
}

#[derive(Debug, Args)]
#[command(mut_arg("temporal", |address| address.conflicts_with_all(["no_store", "model", "events"])))]
pub(crate) struct Run {
    #[command(flatten)]
    pub(crate) temporal: Temporal,
    #[command(flatten)]
    pub(crate) conversation: Conversation,
    /// What to do; `-` reads it from standard input
    pub(crate) task: String,
    /// Send a text file, an image or a PDF with the task; `-` is standard input. Can be repeated
    #[arg(long, value_name = "FILE")]
    pub(crate) attach: Vec<PathBuf>,
    #[command(flatten)]
    pub(crate) format: Format,
}

#[derive(Debug, Args)]
#[command(mut_arg("temporal", |address| address.conflicts_with_all(["model", "events"])))]
pub(crate) struct Resume {
    #[command(flatten)]
    pub(crate) temporal: Temporal,
    /// The thread's id [default: the thread that was last at work]
    pub(crate) thread: Option<String>,
    /// Answer the open question; where several are open, give ID=VALUE for each
    #[arg(long, value_name = "VALUE", value_parser = answer, requires = "thread")]
    pub(crate) answer: Vec<Answer>,
    /// Give the run up
    #[arg(long, requires = "thread", conflicts_with_all = ["answer", "team", "model"])]
    pub(crate) abandon: bool,
    /// Use this team file, and not the one that the run started with
    #[arg(long, value_name = "FILE")]
    pub(crate) team: Option<PathBuf>,
    /// Use this model in place of the file's default
    #[arg(long)]
    pub(crate) model: Option<String>,
    #[command(flatten)]
    pub(crate) format: Format,
}

#[derive(Debug, Args)]
#[command(mut_arg("temporal", |address| address.conflicts_with("model")))]
pub(crate) struct Batch {
    /// The team file
    pub(crate) file: PathBuf,
    /// The rows, as JSON Lines or CSV, each with an `input` and perhaps an `id`
    #[arg(long, value_name = "FILE")]
    pub(crate) input: PathBuf,
    /// The results, as JSON Lines. Rows that it has as done are skipped, unless they or the team have changed
    #[arg(long, value_name = "FILE")]
    pub(crate) output: PathBuf,
    /// How many rows run at once
    #[arg(long, value_name = "N", default_value = "8")]
    pub(crate) concurrency: std::num::NonZeroUsize,
    /// Stop once this command has spent this many US dollars
    #[arg(long, value_name = "X", value_parser = parse_cost)]
    pub(crate) max_usd: Option<f64>,
    /// Render each row's task from its columns, in place of `input`
    #[arg(long, value_name = "JINJA")]
    pub(crate) template: Option<String>,
    /// Use this model in place of the file's default
    #[arg(long)]
    pub(crate) model: Option<String>,
    #[command(flatten)]
    pub(crate) temporal: Temporal,
}

#[derive(Debug, Args)]
pub(crate) struct Eval {
    #[command(flatten)]
    pub(crate) temporal: Temporal,
    /// The suite file
    #[arg(required_unless_present = "calibrate")]
    pub(crate) suite: Option<PathBuf>,
    /// The directory for the reports. An evaluation there that has work left is resumed; a finished one runs again
    #[arg(long, value_name = "DIR", required_unless_present = "calibrate")]
    pub(crate) out: Option<PathBuf>,
    /// Evaluate this team file, and not the suite's own; repeat it to rank several
    #[arg(long, value_name = "FILE")]
    pub(crate) team: Vec<PathBuf>,
    /// Evaluate only the scenario with this name; repeat it for several
    #[arg(long, value_name = "NAME", conflicts_with = "rejudge")]
    pub(crate) only: Vec<String>,
    /// Record each trial's model and tool calls in this directory, or replay them from it
    #[arg(long, value_name = "DIR", conflicts_with_all = ["rejudge", "calibrate"])]
    pub(crate) cassette: Option<PathBuf>,
    /// What the cassette replays, and what it records
    #[arg(long, value_name = "MODE", requires = "cassette", default_value = "once")]
    pub(crate) record_mode: RecordModeOption,
    /// Check and judge the saved conversations again, and run no team
    #[arg(long)]
    pub(crate) rejudge: bool,
    /// Test the suite's judge, or with no suite the built-in model, on conversations whose verdict is plain
    #[arg(long, conflicts_with_all = ["rejudge", "team"])]
    pub(crate) calibrate: bool,
    /// Print one summary object
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
#[value(rename_all = "snake_case")]
pub(crate) enum RecordModeOption {
    /// Only replay, and call nothing external
    None,
    /// Record the trials that have no file, and replay the others
    Once,
    /// Replay the recorded calls, and record the others
    NewEpisodes,
    /// Record every trial again
    All,
}

#[derive(Debug, Args)]
pub(crate) struct Serve {
    /// The team files. Each is a model, named after its file
    #[arg(required = true)]
    pub(crate) files: Vec<PathBuf>,
    /// The port; 0 takes a free one
    #[arg(long, default_value_t = 8400)]
    pub(crate) port: u16,
    /// The address to listen on. Any but loopback needs CONSORT_TOKEN
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1")]
    pub(crate) host: std::net::IpAddr,
    /// A name by which clients reach the server, such as that of a proxy in front of it
    #[arg(long, value_name = "NAME")]
    pub(crate) allow_host: Vec<String>,
    /// Use this model in place of the files' default
    #[arg(long)]
    pub(crate) model: Option<String>,
    /// The most messages that may be running or queued [default: 2048]
    #[arg(long, value_name = "N")]
    pub(crate) max_runs: Option<std::num::NonZeroUsize>,
    /// The most messages that may wait for one thread [default: 16]
    #[arg(long, value_name = "N")]
    pub(crate) max_queued: Option<usize>,
    /// The largest request, in bytes [default: 8 MiB]
    #[arg(long, value_name = "BYTES")]
    pub(crate) max_body: Option<usize>,
    /// The format of the log lines on standard error
    #[arg(long, value_enum, default_value = "text")]
    pub(crate) log: LogFormat,
    /// Post to this URL whenever a run waits or ends, signed with CONSORT_WEBHOOK_SECRET
    #[arg(long, value_name = "URL")]
    pub(crate) webhook: Option<String>,
    /// How long runs may go on after SIGTERM. The rest are left to another server, or the next start
    #[arg(long, value_name = "TIME", default_value = "3s", value_parser = humantime::parse_duration)]
    pub(crate) grace: Duration,
}

#[derive(Debug, Args)]
#[command(mut_arg("temporal", |address| address.required(true)))]
pub(crate) struct Worker {
    /// The team and suite files that it can run
    #[arg(required = true)]
    pub(crate) files: Vec<PathBuf>,
    /// How many runs and trials it does at once
    #[arg(long, value_name = "N", default_value = "32")]
    pub(crate) concurrency: std::num::NonZeroUsize,
    /// Where trials' folders go [default: consort-trials in your cache folder]
    #[arg(long, value_name = "DIR")]
    pub(crate) trial_dir: Option<PathBuf>,
    /// How long its work may continue after SIGTERM. The rest is left to another worker
    #[arg(long, value_name = "TIME", default_value = "3s", value_parser = humantime::parse_duration)]
    pub(crate) grace: Duration,
    #[command(flatten)]
    pub(crate) temporal: Temporal,
}

#[derive(Debug, Args)]
pub(crate) struct Temporal {
    /// The Temporal server through which workers get the work, such as 127.0.0.1:7233
    #[arg(long, value_name = "ADDRESS")]
    pub(crate) temporal: Option<String>,
    /// Its task queue
    #[arg(long, value_name = "NAME", default_value = "consort", requires = "temporal")]
    pub(crate) task_queue: String,
}

#[derive(Clone, Copy, Debug, Default, Args)]
pub(crate) struct Format {
    /// Print one result object, whatever the status
    #[arg(long)]
    pub(crate) json: bool,
    /// Print events as JSON Lines
    #[arg(long)]
    pub(crate) events: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum Drawing {
    Mermaid,
    Dot,
    Svg,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum Grouping {
    Agent,
    Model,
    Tool,
    Team,
    Day,
}

#[derive(Debug, Args)]
pub(crate) struct FilterOptions {
    /// Only threads with this status: running, interrupted, waiting, done, limit, cancelled, failed or abandoned
    #[arg(long)]
    pub(crate) status: Option<String>,
    /// Only those of this team: its file's name, without the extension
    #[arg(long, value_name = "NAME")]
    pub(crate) team: Option<String>,
    /// Only those whose context has this value. Can be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    pub(crate) context: Vec<String>,
    /// Only those with this text in a message, a reply or a tool call, in any case
    #[arg(long, value_name = "TEXT")]
    pub(crate) search: Option<String>,
    /// Only those that were active within this age, such as 7d, or since this date, such as 2027-01-31
    #[arg(long, value_name = "AGE_OR_DATE")]
    pub(crate) since: Option<String>,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Threads {
    /// List the threads, latest first
    #[command(after_help = "Example: consort threads list --status waiting --context customer=c42")]
    List {
        #[command(flatten)]
        filter: FilterOptions,
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Print a thread's conversation, steps and status
    #[command(after_help = "Example: consort threads show t1")]
    Show {
        /// The thread's id
        id: String,
        /// Print the latest run's result object
        #[arg(long)]
        json: bool,
    },
    /// Print a thread as a scenario with fixed messages, for a suite file
    #[command(after_help = "Example: consort threads scenario t1 --json >> scenarios.jsonl")]
    Scenario {
        /// The thread's id
        id: String,
        /// Print one line of JSON, and not YAML
        #[arg(long)]
        json: bool,
    },
    /// List a thread's model calls; with --json, each request and reply too
    #[command(after_help = "Example: consort threads calls t1 --json")]
    Calls {
        /// The thread's id
        id: String,
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Copy a thread up to one of its steps, and print the copy's id
    #[command(after_help = "Example: consort threads fork t1 --at 2 --to t2")]
    Fork {
        /// The thread's id
        id: String,
        /// The last step to keep, as `threads show` numbers them
        #[arg(long, value_name = "STEP")]
        at: usize,
        /// The copy's id [default: a new one]
        #[arg(long, value_name = "ID")]
        to: Option<String>,
        /// Print the copy's result object
        #[arg(long)]
        json: bool,
    },
    /// Write a thread to a file, for a regression test or another store
    #[command(after_help = "Example: consort threads export t1 t1.thread")]
    Export {
        /// The thread's id
        id: String,
        /// The file to create
        file: PathBuf,
    },
    /// Store an exported thread, and print its id
    #[command(after_help = "Example: consort threads import t1.thread --to t2")]
    Import {
        /// The exported file
        file: PathBuf,
        /// The thread's id [default: a new one]
        #[arg(long, value_name = "ID")]
        to: Option<String>,
    },
    /// Move threads to another store, with their ids
    #[command(after_help = "Example: consort threads move --to postgres://consort@db.example/consort")]
    Move {
        /// The threads' ids [default: all]
        ids: Vec<String>,
        /// The store to move them to
        #[arg(long, value_name = "STORE")]
        to: PathBuf,
    },
    /// Delete threads, and erase their text
    #[command(after_help = "Example: consort threads rm t1 t2")]
    Rm {
        /// The threads' ids
        #[arg(required = true)]
        ids: Vec<String>,
    },
    /// List the messages that servers have queued for a thread, or withdraw one
    #[command(after_help = "Example: consort threads queue t1 --withdraw 5c1f0a9e3b7d2468")]
    Queue {
        /// The thread's id
        id: String,
        /// Delete the message with this id, unless it has started
        #[arg(long, value_name = "MESSAGE", conflicts_with = "json")]
        withdraw: Option<String>,
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Rewrite the store, so that no removed text stays in its files. Writers wait meanwhile
    #[command(after_help = "Example: consort threads vacuum --db postgres://consort@db.example/consort")]
    Vacuum,
    /// Delete finished threads, and erase their text
    #[command(group = clap::ArgGroup::new("selection").required(true))]
    #[command(after_help = "Example: consort threads prune --older-than 30d")]
    Prune {
        /// Only those that finished longer ago than this, such as 30d
        #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration, group = "selection")]
        older_than: Option<Duration>,
        /// Every finished thread
        #[arg(long, group = "selection")]
        all: bool,
    },
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or("expected a number from 0 to 1, such as 0.05")
}

fn parse_cost(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|usd: &f64| *usd > 0.0 && usd.is_finite())
        .ok_or("expected a number above 0, such as 2.5")
}

fn json_object(text: &str) -> Result<Value, String> {
    let expected = |error| format!(r#"expected a JSON object, such as {{"customer": "c42"}}: {error}"#);
    serde_json::from_str(text).map(Value::Object).map_err(expected)
}

/// An answer's own text may have `=` in it, so only what looks like a question's id is taken for one.
fn answer(text: &str) -> Result<Answer, std::convert::Infallible> {
    Ok(match text.split_once('=') {
        Some((id, value)) if id.len() == 12 && id.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
            Answer::to(id, value)
        }
        _ => Answer::new(text),
    })
}

fn parse_lease_timeout(text: &str) -> Result<Duration, String> {
    let timeout = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    if (1..=86_400).contains(&timeout.as_secs()) {
        Ok(timeout)
    } else {
        Err("it must be from 1s to 1d".to_owned())
    }
}
