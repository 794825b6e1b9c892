//! A scratch folder, a mock model, and the programs under test.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use consort_bench::measure::peak_megabytes;
use tempfile::TempDir;
use tokio::process::Command;

use crate::mock::Mock;

pub(crate) struct Desk {
    pub(crate) mock: Mock,
    folder: TempDir,
}

/// A process, from its start to its exit.
pub(crate) struct Timed {
    pub(crate) output: String,
    pub(crate) seconds: f64,
    pub(crate) megabytes: f64,
}

impl Timed {
    pub(crate) fn json(&self) -> Result<serde_json::Value> {
        serde_json::from_str(&self.output).with_context(|| format!("not JSON: {}", self.output))
    }
}

/// A path from the folder that this program is in.
pub(crate) fn beside(path: &str) -> Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name(path))
}

impl Desk {
    /// The folder is beside the binary, because a temporary one may be in memory, where syncing is free.
    pub(crate) fn new(delay: Duration) -> Result<Self> {
        Ok(Self { mock: Mock::start(delay)?, folder: tempfile::tempdir_in(beside("")?)? })
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: impl ToString) -> Result<()> {
        Ok(std::fs::write(self.path(name), contents.to_string())?)
    }

    /// `line` is split at spaces.
    pub(crate) fn program(&self, program: &Path, line: &str) -> Command {
        let mut command = Command::new(program);
        command.args(line.split(' ')).current_dir(&self.folder).stdin(Stdio::null()).kill_on_drop(true);
        // With nothing inherited, no peer finds a key or an address for its telemetry.
        command.env_clear().env("HOME", self.folder.path()).env("CONSORT_DB", "threads.db");
        command.env("OPENAI_BASE_URL", &self.mock.url).env("OPENAI_API_KEY", "none");
        command
    }

    pub(crate) fn command(&self, line: &str) -> Result<Command> {
        Ok(self.program(&beside("consort")?, line))
    }

    pub(crate) async fn timed(&self, line: &str) -> Result<Timed> {
        time(&mut self.command(line)?).await
    }
}

pub(crate) async fn time(command: &mut Command) -> Result<Timed> {
    let started = Instant::now();
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (process, mut megabytes) = (child.id().context("it has exited")?, 0.0);
    // What the kernel reports at exit includes the parent's peak, so it is sampled.
    let watch = async {
        loop {
            tokio::time::sleep(Duration::from_millis(1)).await;
            megabytes = peak_megabytes(process).unwrap_or(megabytes);
            tokio::time::sleep(started.elapsed() / 50).await;
        }
    };
    let ended = tokio::select! { ended = child.wait_with_output() => ended?, ended = watch => ended };
    let seconds = started.elapsed().as_secs_f64();
    ensure!(ended.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&ended.stderr));
    Ok(Timed { output: String::from_utf8(ended.stdout)?, seconds, megabytes })
}
