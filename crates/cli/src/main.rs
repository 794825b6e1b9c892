//! The `consort` command: arguments in, text out.

mod arguments;
mod commands;
mod failure;
mod output;
mod signals;
#[cfg(feature = "otlp")]
mod telemetry;

use std::process::ExitCode;

use clap::Parser;

use crate::arguments::Arguments;
use crate::failure::Failure;

/// A busy server spends a fifth of its time in glibc's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Tokio's default is too small for the deepest team in a debug build.
const STACK: usize = 8 << 20;

fn main() -> ExitCode {
    let Arguments { command, store } = Arguments::parse();
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(STACK).build();
    let result = runtime.map_err(Failure::failed).and_then(|runtime| {
        #[cfg(feature = "otlp")]
        let _exporter = telemetry::start()?;
        let result = runtime.block_on(commands::execute(command, &store));
        // Long enough for tasks to be dropped, which ends their programs. A cancelled local model may
        // still be in the middle of a batch, and nothing needs its result.
        runtime.shutdown_timeout(std::time::Duration::from_millis(100));
        result
    });
    ExitCode::from(result.unwrap_or_else(|failure| failure.print()))
}
